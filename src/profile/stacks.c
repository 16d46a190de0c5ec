/* An index, by hash, over stacks that are packed end to end. */
#include "profile/stacks.h"

#include "base/hash.h"
#include "base/pages.h"

enum { HEAD_WORDS = 2, FIRST_ITEMS = 256 };

/* It points at the words themselves, so that a hit costs two cache misses and not three. */
struct stack_slot {
	uint32_t hash;
	uint32_t start; /* in pairs of words, plus 1; 0 marks a free slot */
};

size_t stack_table_bytes(const struct stack_table *table)
{
	return (table->words.capacity + table->starts.capacity) * sizeof(uint32_t) +
		table->slot_count * sizeof(struct stack_slot);
}

static size_t room_left(const struct stack_table *table)
{
	if (!table->max_bytes)
		return SIZE_MAX;
	return table->max_bytes - PC_MIN(table->max_bytes, stack_table_bytes(table));
}

/** Doubles a vector, or takes what the cap still allows. */
static bool reserve(struct stack_table *table, struct u32_vec *vec, size_t more)
{
	if (vec->capacity - vec->count >= more)
		return true;
	size_t extra = PC_MAX(vec->capacity, more + FIRST_ITEMS);
	extra = PC_MIN(extra, room_left(table) / 2 / sizeof(uint32_t));
	if (vec->capacity + extra - vec->count < more)
		return false;
	uint32_t *items = reallocarray(vec->items, vec->capacity + extra, sizeof(*items));
	if (!items)
		return false;
	vec->items = pages_prefer_huge(items);
	vec->capacity += extra;
	return true;
}

static bool grow_index(struct stack_table *table)
{
	size_t count = PC_MAX(table->slot_count * 2, FIRST_ITEMS);
	if ((count - table->slot_count) * sizeof(struct stack_slot) > room_left(table))
		return false;
	struct stack_slot *slots = pages_prefer_huge(calloc(count, sizeof(*slots)));
	if (!slots)
		return false;
	for (size_t i = 0; i < table->slot_count; i++) {
		if (!table->slots[i].start)
			continue;
		size_t at = table->slots[i].hash & (count - 1);
		while (slots[at].start)
			at = (at + 1) & (count - 1);
		slots[at] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	return true;
}

static uint32_t insert(struct stack_table *table, const void *bytes, size_t size, uint32_t hash)
{
	size_t length = size / sizeof(uint32_t), total = HEAD_WORDS + pc_align_up(length, 2);
	if (table->count >= INT32_MAX || (table->words.count + total) / 2 >= UINT32_MAX)
		return STACK_NONE;
	if (table->count >= table->slot_count / 8 * 5 && !grow_index(table))
		return STACK_NONE;
	if (!reserve(table, &table->starts, 1) || !reserve(table, &table->words, total))
		return STACK_NONE;

	uint32_t start = (uint32_t)(table->words.count / 2);
	uint32_t *head = table->words.items + table->words.count;
	head[0] = table->count;
	head[1] = (uint32_t)length;
	if (size)
		memcpy(head + HEAD_WORDS, bytes, size);
	table->words.count += total;
	table->starts.items[table->starts.count++] = start;

	size_t mask = table->slot_count - 1, at = hash & mask;
	while (table->slots[at].start)
		at = (at + 1) & mask;
	table->slots[at] = (struct stack_slot){ hash, start + 1 };
	return table->count++;
}

static inline uint32_t find(
	const struct stack_table *table, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = table->slot_count - 1;
	for (size_t at = hash & mask; table->slots && table->slots[at].start;
		at = (at + 1) & mask) {
		if (table->slots[at].hash != hash)
			continue;
		const uint32_t *head =
			table->words.items + 2 * (size_t)(table->slots[at].start - 1);
		if (head[1] * sizeof(uint32_t) == size &&
			(!size || memcmp(head + HEAD_WORDS, bytes, size) == 0))
			return head[0];
	}
	return STACK_NONE;
}

uint32_t stack_table_find(const struct stack_table *table, const void *bytes, size_t size)
{
	return find(table, bytes, size, (uint32_t)hash_bytes(bytes, size));
}

uint32_t stack_table_add(struct stack_table *table, const void *bytes, size_t size)
{
	uint32_t hash = (uint32_t)hash_bytes(bytes, size), number = find(table, bytes, size, hash);
	return number != STACK_NONE ? number : insert(table, bytes, size, hash);
}

void stack_table_clear(struct stack_table *table)
{
	table->count = 0;
	table->words.count = table->starts.count = 0;
	if (table->slots)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
}

void stack_table_deinit(struct stack_table *table)
{
	vec_deinit(&table->words);
	vec_deinit(&table->starts);
	free(table->slots);
	*table = (struct stack_table){ 0 };
}
