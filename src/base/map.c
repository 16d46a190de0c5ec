/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

static struct map_entry *free_slot(const struct map *map, uint64_t key)
{
	if (!key)
		return &map->slots[map->capacity];
	size_t mask = map->capacity - 1, at = hash_u64(key) & mask;
	while (map->slots[at].key)
		at = (at + 1) & mask;
	return &map->slots[at];
}

static bool grow(struct map *map)
{
	struct map larger = *map;
	larger.capacity = map->capacity ? map->capacity * 2 : 16;
	larger.slots = calloc(larger.capacity + 1, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	map_for_each (entry, map)
		*free_slot(&larger, entry->key) = *entry;
	free(map->slots);
	*map = larger;
	return true;
}

struct map_entry *map_insert(struct map *map, uint64_t key, bool *added)
{
	struct map_entry *entry = map_find(map, key);
	if (added)
		*added = !entry;
	if (entry)
		return entry;
	if (map->count >= map->capacity / 2 && !grow(map))
		return NULL;
	entry = free_slot(map, key);
	*entry = (struct map_entry){ .key = key };
	map->has_zero |= !key;
	map->count++;
	return entry;
}

bool map_remove(struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);
	if (!entry)
		return false;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return true;
	}
	/* Later entries move into the hole, so that no tombstones pile up over a long run. */
	size_t mask = map->capacity - 1, hole = (size_t)(entry - map->slots);
	for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
		size_t home = hash_u64(map->slots[at].key) & mask;
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].key = 0;
	return true;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
	size_t at = previous ? (size_t)(previous - map->slots) + 1 : 0;
	for (; at < map->capacity; at++)
		if (map->slots[at].key)
			return &map->slots[at];
	return at == map->capacity && map->has_zero ? &map->slots[at] : NULL;
}

void map_clear(struct map *map)
{
	if (map->slots)
		memset(map->slots, 0, map->capacity * sizeof(*map->slots));
	map->count = 0;
	map->has_zero = false;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
