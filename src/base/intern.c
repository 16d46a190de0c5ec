/* An index of numbers, by hash, over an array of copies. */
#include "base/intern.h"

#include "base/hash.h"

static uint32_t *probe(const struct intern *table, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = table->capacity - 1, at = hash & mask;
	for (; table->slots[at]; at = (at + 1) & mask) {
		const struct interned *entry = &table->entries.items[table->slots[at] - 1];
		if (entry->hash == hash && entry->size == size &&
			(!size || memcmp(entry->bytes, bytes, size) == 0))
			break;
	}
	return &table->slots[at];
}

static bool grow(struct intern *table)
{
	size_t capacity = table->capacity ? table->capacity * 2 : 32;
	uint32_t *slots = calloc(capacity, sizeof(*slots));
	if (!slots)
		return false;
	for (uint32_t number = 0; number < table->entries.count; number++) {
		size_t at = table->entries.items[number].hash & (capacity - 1);
		while (slots[at])
			at = (at + 1) & (capacity - 1);
		slots[at] = number + 1;
	}
	free(table->slots);
	table->slots = slots;
	table->capacity = capacity;
	return true;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size)
{
	if (size >= UINT32_MAX || table->entries.count >= INT32_MAX)
		return INTERN_NONE;
	if (table->entries.count >= table->capacity / 2 && !grow(table))
		return INTERN_NONE;
	uint32_t hash = (uint32_t)hash_bytes(bytes, size);
	uint32_t *slot = probe(table, bytes, size, hash);
	if (*slot)
		return *slot - 1;

	char *copy = arena_alloc(&table->arena, size + 1, 1);
	if (!copy || !vec_push(&table->entries, (struct interned){ copy, (uint32_t)size, hash }))
		return INTERN_NONE;
	if (size)
		memcpy(copy, bytes, size);
	*slot = (uint32_t)table->entries.count;
	return *slot - 1;
}

uint32_t intern_find(const struct intern *table, const void *bytes, size_t size)
{
	if (!table->capacity)
		return INTERN_NONE;
	uint32_t slot = *probe(table, bytes, size, (uint32_t)hash_bytes(bytes, size));
	return slot ? slot - 1 : INTERN_NONE;
}

void intern_deinit(struct intern *table)
{
	vec_deinit(&table->entries);
	free(table->slots);
	arena_deinit(&table->arena);
	*table = (struct intern){ 0 };
}
