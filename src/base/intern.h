/* Gives each distinct run of bytes (a name, or a key without padding) a number: 0, 1, 2...
 *
 * A zeroed table is empty. It keeps one copy of each, aligned to 8 bytes and followed by a zero
 * byte, that never moves. Threads: one writer, or any number of readers.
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
	VEC(struct interned) entries; /* by number */
	uint32_t *slots;	      /* number + 1, or 0 */
	size_t capacity;
	struct arena arena;
};

/** The number of these bytes, which are added if new. INTERN_NONE without memory. */
PC_CHECKED uint32_t intern_add(struct intern *table, const void *bytes, size_t size);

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

void intern_deinit(struct intern *table);
