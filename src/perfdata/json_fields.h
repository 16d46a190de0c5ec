/* Tables that tie JSON keys to the members of a struct, for writing and for reading. Threads: any.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/jsonw.h"

enum json_field_type {
	JSON_FIELD_U64,
	JSON_FIELD_U32,
	JSON_FIELD_INT,
	JSON_FIELD_BOOL,
	JSON_FIELD_STRING, /* NULL is left out */
	JSON_FIELD_CPUS,   /* a struct cpuset, as a list */
	JSON_FIELD_CHOICE, /* an enum, as one of the row's names */
};

/** A table ends with a row without a key. */
struct json_field {
	const char *key;
	enum json_field_type type;
	size_t offset;
	const char *const *names; /* ends with NULL */
};

/** Writes the members of value into the object that is open. */
void json_fields_put(const struct json_field *fields, const void *value, struct jsonw *json);

/** Sets the members of value whose keys object has, with strings in arena.
 * Errors: PC_ERROR_CORRUPT for a value of the wrong type or range. */
PC_CHECKED struct pc_error *json_fields_get(
	const struct json_field *fields, const json_t *object, struct arena *arena, void *value);

struct cpuset;

void json_put_cpus(struct jsonw *json, const char *key, const struct cpuset *cpus);

/** Reads a string that holds a list of CPUs. Errors: PC_ERROR_CORRUPT. */
PC_CHECKED struct pc_error *json_get_cpus(const json_t *list, struct cpuset *ret);
