/* A hash table from any 64-bit key to a number or a pointer. A zeroed one is empty.
 *
 * An insertion or removal moves entries, so a pointer to one is good only until then.
 * Threads: one writer, or any number of readers.
 */
#pragma once

#include "base/hash.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct map {
	struct map_entry *slots; /* key 0 marks a free slot, so key 0 itself is at [capacity] */
	size_t capacity, count;
	bool has_zero;
};

/** The entry for key, or NULL. */
static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
	if (PC_UNLIKELY(!key || !map->slots))
		return map->has_zero ? &map->slots[map->capacity] : NULL;
	size_t mask = map->capacity - 1;
	for (size_t at = hash_u64(key) & mask; map->slots[at].key; at = (at + 1) & mask)
		if (map->slots[at].key == key)
			return &map->slots[at];
	return NULL;
}

/** The pointer stored under key, or NULL. */
static inline void *map_pointer(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);
	return entry ? entry->pointer : NULL;
}

/** The entry for key, made with value 0 if it is new; NULL without memory. added may be NULL. */
PC_CHECKED struct map_entry *map_insert(struct map *map, uint64_t key, bool *added);

/** Tells whether key was there. */
bool map_remove(struct map *map, uint64_t key);

/** The entry that follows previous (NULL: the first), in no fixed order; NULL after the last. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

#define map_for_each(entry, map) \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

/** Empties the table and keeps its memory. */
void map_clear(struct map *map);
void map_deinit(struct map *map);
