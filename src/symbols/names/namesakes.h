/* Tells apart the functions of one binary whose names would read alike. Threads: one for each list.
 *
 * The rules depend on all the names in the binary, and never on which of them were sampled. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/** The key of a name that is to have a ring to itself. */
enum { NAMESAKES_ALONE };

/** Starts with one key of demangle_key() for each of count names, and replaces it by the number of
 * the next name with that key. The last leads back to the first, so each lies on a ring. */
PC_CHECKED struct pc_error *namesakes_link(uint32_t *keys, size_t count);

struct namesake {
	uint32_t number; /* the caller's: it rises with the address */
	const char *raw;
	uint16_t unit;	       /* as in struct symtab_entry */
	const char *unit_name; /* or NULL */
	const char *shown;     /* the result */
};

/** The names of one ring. A zeroed list is empty. */
struct namesakes {
	VEC_FIELDS(struct namesake);
	struct arena arena;
};

/** Sets the name to show of each, in the form that shown.h describes. It is the raw name itself, or
 * else lives as long as the list. If their texts would pass 64 MiB, all stay raw. */
PC_CHECKED struct pc_error *namesakes_tell_apart(struct namesakes *list);

void namesakes_deinit(struct namesakes *list);
