/* A binary heap of spans, with the least slow at its root. */
#include "spans/slowest.h"

#include "base/vec.h"

int span_compare_slowness(const struct span *a, const struct span *b)
{
	return PC_COMPARE(span_length(b), span_length(a)) ?:
		PC_COMPARE(a->from_ns, b->from_ns)	  ?:
		PC_COMPARE(a->thread.tid, b->thread.tid)  ?:
		PC_COMPARE(a->cpu, b->cpu)		  ?:
		PC_COMPARE(a->kind, b->kind)		  ?:
							    PC_COMPARE(a->number, b->number);
}

static int compare_slow(const void *a, const void *b)
{
	const struct slow_span *x = a, *y = b;
	return span_compare_slowness(&x->span, &y->span) ?: span_key_compare(&x->key, &y->key);
}

bool slowest_init(struct slowest *slowest, size_t capacity)
{
	*slowest = (struct slowest){ .capacity = capacity };
	slowest_clear(slowest);
	return !capacity ||
		(slowest->items = reallocarray(NULL, capacity, sizeof(*slowest->items)));
}

void slowest_deinit(struct slowest *slowest)
{
	free(PC_MOVE(slowest->items));
}

void slowest_clear(struct slowest *slowest)
{
	slowest->count = 0;
	slowest->least_ns = slowest->capacity ? 0 : UINT64_MAX;
	slowest->is_sorted = false;
}

/* A list with the least slow first is a heap. */
static void reverse(struct slowest *slowest)
{
	for (size_t at = 0; at < slowest->count / 2; at++) {
		struct slow_span kept = slowest->items[at];
		slowest->items[at] = slowest->items[slowest->count - 1 - at];
		slowest->items[slowest->count - 1 - at] = kept;
	}
	slowest->is_sorted = false;
}

static void push(struct slowest *slowest, const struct slow_span *slow)
{
	struct slow_span *items = slowest->items;
	size_t at = slowest->count++;
	for (; at && compare_slow(slow, &items[(at - 1) / 2]) > 0; at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	items[at] = *slow;
}

static void replace_root(struct slowest *slowest, const struct slow_span *slow)
{
	struct slow_span *items = slowest->items;
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < slowest->count; at = child) {
		if (child + 1 < slowest->count &&
			compare_slow(&items[child + 1], &items[child]) > 0)
			child++;
		if (compare_slow(&items[child], slow) <= 0)
			break;
		items[at] = items[child];
	}
	items[at] = *slow;
}

void slowest_offer(struct slowest *slowest, const struct span_key *key, const struct span *span)
{
	if (!slowest->capacity)
		return;
	const struct slow_span slow = { *key, *span };
	if (slowest->is_sorted)
		reverse(slowest);
	if (slowest->count < slowest->capacity)
		push(slowest, &slow);
	else if (compare_slow(&slow, slowest->items) < 0)
		replace_root(slowest, &slow);
	if (slowest->count == slowest->capacity)
		slowest->least_ns = span_length(&slowest->items->span);
}

void slowest_sort(struct slowest *slowest)
{
	vec_sort(slowest, compare_slow);
	slowest->is_sorted = true;
}
