/* Writes compact JSON into a buffer. Any bytes make a valid string, that is also safe inside an
 * HTML script element.
 *
 * Start with struct jsonw json = { .out = &buf }. key names a value inside an object, and is NULL
 * elsewhere. The buffer may be flushed between calls. Threads: one at a time.
 */
#pragma once

#include "base/buf.h"

struct jsonw {
	struct buf *out;
	bool after_value;
};

void jsonw_object(struct jsonw *json, const char *key);
void jsonw_end_object(struct jsonw *json);
void jsonw_array(struct jsonw *json, const char *key);
void jsonw_end_array(struct jsonw *json);

/** NULL gives null. Bytes that are not UTF-8 read as the four characters \xNN. */
void jsonw_string(struct jsonw *json, const char *key, const char *value);
void jsonw_u64(struct jsonw *json, const char *key, uint64_t value);
void jsonw_i64(struct jsonw *json, const char *key, int64_t value);
void jsonw_bool(struct jsonw *json, const char *key, bool value);

/** A number with so many decimals; null if it is not finite. */
void jsonw_double(struct jsonw *json, const char *key, double value, int decimals);

/** A value that is JSON already. */
void jsonw_raw(struct jsonw *json, const char *key, const char *value);

/** Ends a document with a newline. Another may follow, as in JSON Lines. */
void jsonw_end_line(struct jsonw *json);
