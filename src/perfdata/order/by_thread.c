/* Splits by thread in two steps. A worker puts one stretch in order, and links each record into the
 * list of its part. In the next wave, each part's worker follows its lists through the stretches.
 */
#include "perfdata/order/by_thread.h"

#define NO_LINK UINT32_MAX

struct link {
	const struct placed_record *placed;
	uint32_t next;
};

struct list {
	uint32_t first, last;
};

/** One stretch. The links are in time order. */
struct slot {
	VEC(struct link) links;
	struct list
		*lists; /* one for each part, and a last one of the records that all parts get */
} __attribute__((aligned(PC_CACHE_LINE)));

struct thread_split {
	struct thread_work work;
	struct slot *slots;
	size_t slot_count;
};

struct pc_error *thread_split_create(
	const struct thread_work *work, const struct thread_pool *pool, struct thread_split **ret)
{
	size_t slot_count = waves_slot_count(pool);
	PC_SCOPED(thread_split) struct thread_split *split = calloc(1, sizeof(*split));
	PC_TRY_ALLOC(split);
	PC_TRY_ALLOC(split->slots = parallel_states((unsigned)slot_count, sizeof(struct slot)));
	split->slot_count = slot_count;
	split->work = *work;
	*ret = PC_MOVE(split);
	return NULL;
}

void thread_split_destroy(struct thread_split *split)
{
	if (!split)
		return;
	for (size_t at = 0; at < split->slot_count; at++) {
		vec_deinit(&split->slots[at].links);
		free(split->slots[at].lists);
	}
	free(split->slots);
	free(split);
}

static struct pc_error *deal_stretch(
	void *context, struct time_stretch *stretch, size_t number, unsigned worker)
{
	const struct thread_split *split = context;
	const struct thread_work *work = &split->work;
	struct slot *slot = &split->slots[number];
	size_t lists_size = (work->parts + 1) * sizeof(struct list);

	slot->links.count = 0;
	slot->lists = slot->lists ?: malloc(lists_size);
	PC_TRY_ALLOC(slot->lists && vec_reserve(&slot->links, stretch->count));
	memset(slot->lists, 0xff, lists_size);
	for (const struct placed_record *placed; (placed = time_stretch_next(stretch));) {
		uint64_t tid = THREAD_NONE;
		PC_TRY(work->select(work->context, placed, &tid));
		if (tid == THREAD_NONE)
			continue;
		size_t part =
			tid == THREAD_ALL ? work->parts : thread_part((uint32_t)tid, work->parts);
		struct list *list = &slot->lists[part];
		uint32_t link = (uint32_t)slot->links.count++;
		slot->links.items[link] = (struct link){ placed, NO_LINK };
		*(list->first == NO_LINK ? &list->first : &slot->links.items[list->last].next) =
			link;
		list->last = link;
	}
	return NULL;
}

static struct pc_error *visit_part(void *context, size_t part, size_t first_slot, size_t slots)
{
	const struct thread_split *split = context;
	const struct thread_work *work = &split->work;

	for (size_t at = first_slot; at < first_slot + slots; at++) {
		const struct slot *slot = &split->slots[at];
		uint32_t own = slot->lists[part].first, common = slot->lists[work->parts].first;
		while (own != NO_LINK || common != NO_LINK) {
			uint32_t *earlier = own < common ? &own : &common;
			const struct link *link = &slot->links.items[*earlier];
			*earlier = link->next;
			PC_TRY(work->visit(work->context, part, link->placed));
		}
	}
	return NULL;
}

struct wave_work thread_split_work(struct thread_split *split)
{
	return (struct wave_work){ .take = deal_stretch,
		.finish = visit_part,
		.finish_items = split->work.parts,
		.context = split };
}
