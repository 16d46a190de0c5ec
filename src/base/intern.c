/* An index of numbers, by hash, over an array of copies. */
#include "base/intern.h"

#include "base/hash.h"
#include "base/pages.h"

enum { FIRST_SLOTS = 32 };

/* The hash is kept here too, so that looking for a new run touches nothing but the index. */
struct intern_slot {
	uint32_t hash;
	uint32_t number; /* plus 1; 0 marks a free slot */
};

static size_t most_entries(size_t slot_count)
{
	return slot_count / 8 * 5;
}

static inline struct intern_slot *probe(
	const struct intern *table, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = table->slot_count - 1, at = hash & mask;
	for (; table->slots[at].number; at = (at + 1) & mask) {
		if (table->slots[at].hash != hash)
			continue;
		const struct interned *entry = &table->entries.items[table->slots[at].number - 1];
		if (entry->size == size && (!size || memcmp(entry->bytes, bytes, size) == 0))
			break;
	}
	return &table->slots[at];
}

static void index_entry(struct intern *table, uint32_t number)
{
	uint32_t hash = table->entries.items[number].hash;
	size_t mask = table->slot_count - 1, at = hash & mask;
	while (table->slots[at].number)
		at = (at + 1) & mask;
	table->slots[at] = (struct intern_slot){ hash, number + 1 };
}

/* The index is built anew from the entries, so a fixed table's can grow where it lies. */
static bool grow_index(struct intern *table)
{
	enum { LOOK_AHEAD = 16 };
	size_t count = PC_MAX(table->slot_count * 2, FIRST_SLOTS);
	if (!table->block_end) {
		struct intern_slot *slots = reallocarray(NULL, count, sizeof(*slots));
		if (!slots)
			return false;
		free(table->slots);
		table->slots = pages_prefer_huge(slots);
	}
	table->slot_count = count;
	memset(table->slots, 0, count * sizeof(*table->slots));
	const struct interned *entries = table->entries.items;
	for (uint32_t number = 0; number < table->entries.count; number++) {
		if (number + LOOK_AHEAD < table->entries.count)
			__builtin_prefetch(
				&table->slots[entries[number + LOOK_AHEAD].hash & (count - 1)]);
		index_entry(table, number);
	}
	return true;
}

/** Room for one more entry, and for its copy of size bytes, a multiple of 8. */
static char *make_room(struct intern *table, size_t size)
{
	if (table->block_end) {
		const char *entries_end = (char *)(table->entries.items + table->entries.count);
		if (table->entries.count == table->entries.capacity ||
			(size_t)(table->lowest_copy - entries_end) < size + sizeof(struct interned))
			return NULL;
		return table->lowest_copy -= size;
	}
	if (table->entries.count == table->entries.capacity) {
		if (table->entries.count >= INT32_MAX / 2 || !vec_reserve(&table->entries, 1))
			return NULL;
		pages_prefer_huge(table->entries.items);
	}
	return arena_room(&table->arena, size);
}

uint32_t intern_prefetch(const struct intern *table, const void *bytes, size_t size)
{
	uint32_t hash = (uint32_t)hash_bytes(bytes, size);
	if (table->slot_count)
		__builtin_prefetch(&table->slots[hash & (table->slot_count - 1)]);
	return hash;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size)
{
	return intern_add_hashed(table, bytes, size, (uint32_t)hash_bytes(bytes, size));
}

uint32_t intern_add_hashed(struct intern *table, const void *bytes, size_t size, uint32_t hash)
{
	if (PC_UNLIKELY(size >= UINT32_MAX || (!table->slot_count && !grow_index(table))))
		return INTERN_NONE;
	struct intern_slot *slot = probe(table, bytes, size, hash);
	if (slot->number)
		return slot->number - 1;

	char *copy = make_room(table, pc_align_up(size + 1, 8));
	if (!copy)
		return INTERN_NONE;
	if (table->entries.count >= most_entries(table->slot_count)) {
		if (!grow_index(table))
			return INTERN_NONE;
		slot = probe(table, bytes, size, hash);
	}
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	table->entries.items[table->entries.count++] =
		(struct interned){ copy, (uint32_t)size, hash };
	*slot = (struct intern_slot){ hash, (uint32_t)table->entries.count };
	return slot->number - 1;
}

uint32_t intern_find(const struct intern *table, const void *bytes, size_t size)
{
	if (!table->slot_count)
		return INTERN_NONE;
	return probe(table, bytes, size, (uint32_t)hash_bytes(bytes, size))->number - 1;
}

bool intern_init_fixed(struct intern *table, size_t max_bytes)
{
	/* The index gets between an eighth and a quarter. */
	size_t slot_count = pc_ceil_pow2(max_bytes / 4 / sizeof(struct intern_slot) + 1) / 2;
	slot_count = PC_MIN(slot_count, 1U << 30);
	size_t index_bytes = slot_count * sizeof(struct intern_slot);
	size_t block_bytes = (max_bytes - index_bytes) / 8 * 8;
	table->slots = malloc(index_bytes);
	table->entries.items = malloc(block_bytes);
	if (!table->slots || !table->entries.items)
		return false;
	table->entries.capacity = most_entries(slot_count);
	table->lowest_copy = table->block_end = (char *)table->entries.items + block_bytes;
	return true;
}

void intern_clear(struct intern *table)
{
	/* It is likely to be filled as far again, so the index keeps the size that this took. */
	while (table->slot_count > FIRST_SLOTS &&
		table->entries.count < most_entries(table->slot_count / 2))
		table->slot_count /= 2;
	if (table->slot_count)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	table->entries.count = 0;
	table->lowest_copy = table->block_end;
	arena_deinit(&table->arena);
}

void intern_deinit(struct intern *table)
{
	vec_deinit(&table->entries);
	free(table->slots);
	arena_deinit(&table->arena);
	*table = (struct intern){ 0 };
}
