/* Sort keys: the columns by which a histogram groups samples. Threads: any. */
#pragma once

#include "profile/profile.h"

enum sort_key {
	/* These tell nothing apart: as in perf, they show what a row adds up to. */
	SORT_PERIOD,
	SORT_SAMPLES,
	/* These tell contexts apart. */
	SORT_HOST,
	SORT_EVENT,
	SORT_COMM,
	SORT_PID, /* as in perf: a thread, shown as TID:NAME */
	SORT_TID,
	SORT_TGID, /* a process */
	SORT_CPU,
	SORT_SOCKET,
	SORT_DIE,
	SORT_CORE,
	SORT_NODE,
	SORT_TIME,
	SORT_DATA_ADDRESS,
	SORT_STATE,
	/* These tell frames apart. */
	SORT_DSO,
	SORT_SYMBOL,
	SORT_SRCFILE,
	SORT_SRCLINE,
	SORT_KEY_COUNT,
};

/** Distinct keys, the most significant first. */
struct sort_order {
	enum sort_key keys[SORT_KEY_COUNT];
	unsigned count;
	unsigned leading; /* so many came before "overhead": they order the rows before weight does
			   */
};

/** Reads a list such as "comm,dso,sym". Errors: PC_ERROR_USAGE, which lists the keys. */
PC_CHECKED struct pc_error *sort_order_parse(const char *text, struct sort_order *ret);
bool sort_order_has(const struct sort_order *order, enum sort_key key);

/** The enum profile_detail that these keys need. SORT_TIME needs a time bucket too. */
unsigned sort_order_detail(const struct sort_order *order);

const char *sort_key_name(enum sort_key key);  /* as it is typed */
const char *sort_key_title(enum sort_key key); /* above its column */

static inline bool sort_key_is_of_frame(enum sort_key key)
{
	return key >= SORT_DSO;
}

/** Orders two frames, or two contexts, whichever the key tells apart. */
int sort_key_compare(const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b);

/** Appends the key's value for a context, a frame and their weight, as untrusted bytes. */
void sort_key_format(const struct profile *profile, enum sort_key key, uint32_t context,
	uint32_t frame, struct weight weight, struct buf *out);
