/* The stack table: gives each distinct run of words a number, 0, 1, 2...
 *
 * A zeroed table is empty and has no cap. A run is whole 32-bit words: frame numbers, or a key
 * without padding followed by raw addresses. Keep counts in an array, by number.
 * Threads: one writer, or any number of readers.
 */
#pragma once

#include "base/vec.h"

#define STACK_NONE UINT32_MAX

struct stack_table {
	size_t max_bytes; /* the cap, or 0; set it while the table is empty */
	uint32_t count;

	struct u32_vec words;  /* for each stack: its number, its length, its words, padding */
	struct u32_vec starts; /* by number: where it is in words, in pairs of words */
	struct stack_slot *slots;
	size_t slot_count;
};

/** The number of these size bytes, which are copied in if new; a new one's number is the count so
 * far. STACK_NONE if a new one does not fit under the cap, or in memory. */
PC_CHECKED uint32_t stack_table_add(struct stack_table *table, const void *bytes, size_t size);

/** The number of these bytes, or STACK_NONE. */
uint32_t stack_table_find(const struct stack_table *table, const void *bytes, size_t size);

/** Borrows a stack, aligned to 8 bytes, until the table next changes. */
static inline const void *stack_table_at(
	const struct stack_table *table, uint32_t number, size_t *ret_size)
{
	const uint32_t *head = table->words.items + 2 * (size_t)table->starts.items[number];
	*ret_size = head[1] * sizeof(uint32_t);
	return head + 2;
}

/** Starts to fetch a stack into the cache. Unless it is inlined, gcc drops it as having no effect.
 */
static PC_ALWAYS_INLINE void stack_table_prefetch(const struct stack_table *table, uint32_t number)
{
	const uint32_t *head = table->words.items + 2 * (size_t)table->starts.items[number];
	__builtin_prefetch(head);
	__builtin_prefetch((const char *)head + PC_CACHE_LINE);
}

/** The memory that it holds. */
size_t stack_table_bytes(const struct stack_table *table);

/** Empties the table, and keeps its memory and its cap. */
void stack_table_clear(struct stack_table *table);
void stack_table_deinit(struct stack_table *table);
