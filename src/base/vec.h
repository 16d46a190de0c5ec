/* Growing arrays of any type. A zeroed one is empty; growth moves the items.
 *
 * The macros evaluate their vector argument more than once. Threads: one at a time.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define VEC_FIELDS(type) \
	type *items;     \
	size_t count, capacity

/** An unnamed vector type. For one that is passed around: struct foo_vec { VEC_FIELDS(foo); }. */
#define VEC(type)                 \
	struct {                  \
		VEC_FIELDS(type); \
	}

/** For the macros below: gives the array that *items_slot points to room for count + more. */
PC_CHECKED bool vec_grow(
	void *items_slot, size_t *capacity, size_t count, size_t more, size_t item_size);

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

/** Makes room for more items beyond count. False without memory, and then nothing changed. */
#define vec_reserve(vec, more)                                          \
	(PC_LIKELY((vec)->capacity - (vec)->count >= (size_t)(more)) || \
		vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count, more, VEC_ITEM_SIZE(vec)))

/** Appends one item. False without memory: write PC_TRY_ALLOC(vec_push(&vec, item)). */
#define vec_push(vec, ...) \
	(vec_reserve(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

/** Appends one zeroed item and points to it; NULL without memory. */
#define vec_add(vec)                                                                   \
	((__typeof__((vec)->items))(vec_reserve(vec, 1) ?                              \
			memset(&(vec)->items[(vec)->count++], 0, VEC_ITEM_SIZE(vec)) : \
			NULL))

/** Appends length items copied from an array. False without memory. */
#define vec_append(vec, from, length)                                                            \
	((length) == 0 ||                                                                        \
		(vec_reserve(vec, length) &&                                                     \
			(memcpy((vec)->items + (vec)->count, from, (length)*VEC_ITEM_SIZE(vec)), \
				(vec)->count += (length), true)))

/** Runs the next statement with item pointing to each element in turn. */
#define vec_for_each(item, vec)                                                                   \
	for (__auto_type item = (vec)->items; (vec)->count && item < (vec)->items + (vec)->count; \
		item++)

/** qsort(), also of an empty vector. */
#define vec_sort(vec, compare)                                                               \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : \
			    (void)0)

/** Frees the array of any vector, not what its items point to, and leaves it empty. */
static inline void vec_deinit(void *vec)
{
	VEC(void) any;
	memcpy(&any, vec, sizeof(any));
	free(any.items);
	memset(vec, 0, sizeof(any));
}

struct u32_vec {
	VEC_FIELDS(uint32_t);
};

/** It looks at every item, so it is for short lists. */
static inline bool u32_vec_has(const struct u32_vec *vec, uint32_t value)
{
	vec_for_each (item, vec)
		if (*item == value)
			return true;
	return false;
}

struct u64_vec {
	VEC_FIELDS(uint64_t);
};

/** Borrowed strings. */
struct string_vec {
	VEC_FIELDS(const char *);
};

/* Ascending orders for vec_sort() and bsearch(). */
int compare_u32(const void *a, const void *b);
int compare_u64(const void *a, const void *b);
int compare_string(const void *a, const void *b);
