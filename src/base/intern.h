/* Gives each distinct run of bytes (a name, a stack, a key without padding) a number: 0, 1, 2...
 *
 * A zeroed table is empty, and grows as needed. It keeps one copy of each run, aligned to 8 bytes
 * and followed by a zero byte, that never moves. Keep what belongs to a run in an array, by number.
 * Threads: one writer, or any number of readers.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define INTERN_NONE UINT32_MAX

struct interned {
	const char *bytes;
	uint32_t size, hash;
};

struct intern {
	VEC(struct interned) entries; /* by number; a fixed table never outgrows its capacity */
	struct intern_slot *slots;
	size_t slot_count;
	struct arena arena;

	/* Only in a fixed table. Its entries grow up from the start of one block, and its copies
	 * down from the end, so that long and short runs both fill it. */
	char *lowest_copy, *block_end;
};

/** Makes a zeroed table a fixed one: it takes max_bytes (4 KiB or more) of address space now,
 * touches them only as it fills, and never allocates again. False without memory. */
PC_CHECKED bool intern_init_fixed(struct intern *table, size_t max_bytes);

/** The number of these bytes, which are added if new. INTERN_NONE if they do not fit. */
PC_CHECKED uint32_t intern_add(struct intern *table, const void *bytes, size_t size);

/** intern_add() in two steps, for a caller that has other work to do while a large index is fetched
 * into the cache. The first gives the hash that the second takes. */
uint32_t intern_prefetch(const struct intern *table, const void *bytes, size_t size);
PC_CHECKED uint32_t intern_add_hashed(
	struct intern *table, const void *bytes, size_t size, uint32_t hash);

/** The number of these bytes, or INTERN_NONE. */
uint32_t intern_find(const struct intern *table, const void *bytes, size_t size);

PC_CHECKED static inline uint32_t intern_string(struct intern *table, const char *text)
{
	return intern_add(table, text, strlen(text));
}

static inline const char *intern_at(const struct intern *table, uint32_t number)
{
	return table->entries.items[number].bytes;
}

/** Empties the table, in time that follows what it held. A fixed one stays so. */
void intern_clear(struct intern *table);
void intern_deinit(struct intern *table);
