/* Makes one list each of the threads and the contexts of all tallies. */
#include "base/pages.h"
#include "base/parallel_radix_sort.h"
#include "base/parallel_sort.h"
#include "profile/events.h"
#include "profile/merge.h"
#include "profile/tally_task.h"

struct found_thread {
	struct profile_thread thread;
	uint64_t last_seen_ns;
	uint32_t *number; /* where its tally wants the profile's number for it */
};

static int compare_threads(const void *a, const void *b, void *context)
{
	const struct profile_thread *x = a, *y = b;
	return PC_COMPARE(x->input, y->input) ?:
		PC_COMPARE(x->pid, y->pid)    ?:
		PC_COMPARE(x->tid, y->tid)    ?:
						strcmp(x->comm, y->comm);
}

/** Adds the names of the one thread that starts at *at, and moves past them. */
static struct pc_error *add_thread(
	struct profile *profile, const struct found_thread **at, const struct found_thread *end)
{
	const struct found_thread *first = *at, *found = first;
	size_t start = profile->threads.count;
	uint64_t last_seen_ns = 0;
	const char *last_comm = NULL;
	for (; found < end && found->thread.tid == first->thread.tid &&
		found->thread.pid == first->thread.pid &&
		found->thread.input == first->thread.input;
		found++) {
		if (found == first || compare_threads(found - 1, found, NULL)) {
			struct profile_thread thread = found->thread;
			thread.comm = arena_string(&profile->arena, thread.comm);
			PC_TRY_ALLOC(thread.comm && vec_push(&profile->threads, thread));
		}
		*found->number = (uint32_t)profile->threads.count - 1;
		if (found->last_seen_ns >= last_seen_ns) {
			last_seen_ns = found->last_seen_ns;
			last_comm = profile->threads.items[*found->number].comm;
		}
	}
	for (size_t i = start; i < profile->threads.count; i++)
		profile->threads.items[i].last_comm = last_comm;
	*at = found;
	return NULL;
}

/** Fills numbers, by source and by the tally's thread. */
static struct pc_error *merge_threads(struct merge *merge, uint32_t **numbers)
{
	PC_DEINIT(vec) VEC(struct found_thread) all = { 0 };
	for (size_t source = 0; source < merge->sources.count; source++) {
		const struct tally *tally = merge->sources.items[source].tally;
		numbers[source] = arena_alloc(
			&merge->scratch, tally->threads.entries.count, sizeof(uint32_t));
		PC_TRY_ALLOC(numbers[source] && vec_reserve(&all, tally->threads.entries.count));
		for (uint32_t i = 0; i < tally->threads.entries.count; i++) {
			const struct tally_thread *thread = tally_thread_at(tally, i);
			all.items[all.count++] =
				(struct found_thread){ { .comm = thread->comm,
							       .pid = thread->pid,
							       .tid = thread->tid,
							       .input = tally->options.input },
					tally->last_seen_ns.items[i], &numbers[source][i] };
		}
	}
	if (!all.count)
		return NULL;
	PC_TRY(parallel_sort(
		all.items, all.count, sizeof(*all.items), compare_threads, NULL, merge->pool));
	for (const struct found_thread *at = all.items; at < all.items + all.count;)
		PC_TRY(add_thread(merge->profile, &at, all.items + all.count));
	return NULL;
}

struct found_context {
	struct profile_context context;
	uint32_t *number;
};

static int compare_contexts(const void *a, const void *b, void *context)
{
	const struct profile_context *x = a, *y = b;
	return PC_COMPARE(x->event, y->event)	   ?:
		PC_COMPARE(x->thread, y->thread)   ?:
		PC_COMPARE(x->time_ns, y->time_ns) ?:
		PC_COMPARE(x->cpu, y->cpu)	   ?:
		PC_COMPARE(x->traits, y->traits)   ?:
		PC_COMPARE(x->place, y->place)	   ?:
						     memcmp(x, y, sizeof(*x));
}

static void renumber_hardware(const struct merge *merge, const struct merge_source *source,
	struct profile_context *context)
{
	context->traits = source->traits[context->traits];
	if (merge->profile->detail & PROFILE_BRANCHES)
		context->source = source->frames[context->source];
	else if (source->places)
		context->place = source->places[context->place];
}

/** Gives a tally's context with the profile's numbers. threads is that of merge_threads(). */
static inline struct profile_context renumber(
	const struct merge *merge, uint32_t *const *threads, size_t position, uint32_t number)
{
	const struct merge_source *source = &merge->sources.items[position];
	struct profile_context context = *tally_context_at(source->tally, number);
	context.event = merge->profile->event_numbers[source->tally->options.input][context.event];
	/* perf's own offcpu-time does not say why a thread waited. */
	if (!context.state && merge->profile->events.items[context.event].off_cpu)
		context.state = STATE_SLEEPING;
	context.thread = threads[position][context.thread];
	if (merge->profile->detail & PROFILE_HARDWARE)
		renumber_hardware(merge, source, &context);
	else if (source->fields)
		context.fields = source->fields[context.fields];
	return context;
}

/** The contexts of all tallies are counted through, one tally after the other. */
struct numbering {
	const struct merge *merge;
	uint32_t *const *threads;
	size_t count;
	uint32_t *numbers; /* the profile's; each source's contexts are a part of this */
};

static struct pc_error *merge_any_contexts(const struct numbering *numbering)
{
	const struct merge *merge = numbering->merge;
	PC_DEINIT(vec) VEC(struct found_context) all = { 0 };
	PC_TRY_ALLOC(vec_reserve(&all, numbering->count));
	pages_prefer_huge(all.items);
	for (size_t position = 0; position < merge->sources.count; position++) {
		const struct merge_source *source = &merge->sources.items[position];
		for (uint32_t i = 0; i < source->tally->contexts.entries.count; i++)
			PC_TRY_ALLOC(vec_push(&all,
				(struct found_context){
					renumber(merge, numbering->threads, position, i),
					&source->contexts[i] }));
	}
	PC_TRY(parallel_sort(
		all.items, all.count, sizeof(*all.items), compare_contexts, NULL, merge->pool));
	struct profile *profile = merge->profile;
	vec_for_each (found, &all) {
		if (found == all.items || compare_contexts(found - 1, found, NULL))
			PC_TRY_ALLOC(vec_push(&profile->contexts, found->context));
		*found->number = (uint32_t)profile->contexts.count - 1;
	}
	return NULL;
}

/* Branches and accesses can have a context for each sample. Most requests leave many of its fields
 * blank, and what remains is short enough to be sorted by its digits, into the same order. */

/** A request with any other detail, and so with any new one, takes merge_any_contexts(). */
#define SHORT_DETAILS                                                                         \
	(DETAILS_OF_ADDRESSES | PROFILE_CPUS | PROFILE_DATA | PROFILE_HARDWARE |              \
		PROFILE_LATENCIES | PROFILE_INSTRUCTION_LATENCIES | PROFILE_STAGE_LATENCIES | \
		PROFILE_PHYSICAL | PROFILE_PLACES | PROFILE_CACHE_LINES)

enum { SLICE_CONTEXTS = 65536, SHORT_WORDS = 4 };

struct short_context {
	uint64_t data_address;
	uint32_t event, thread;
	int32_t cpu;
	uint32_t traits, place;
	uint32_t origin; /* in numbering->numbers */
};

struct shortening {
	const struct numbering *numbering;
	VEC(struct short_context) all;
};

static void shortening_deinit(struct shortening *shortening)
{
	vec_deinit(&shortening->all);
}

static PC_ALWAYS_INLINE uint64_t short_word(const void *item, unsigned word)
{
	const struct short_context *context = item;
	switch (word) {
	case 0: /* memcmp() starts with the lowest byte */
		return __builtin_bswap64(context->data_address);
	case 1:
		return (uint64_t)context->traits << 32 | context->place;
	case 2:
		return (uint64_t)((int64_t)context->cpu - INT32_MIN);
	default:
		return (uint64_t)context->event << 32 | context->thread;
	}
}

PC_DEFINE_RADIX_SORT(sort_short_contexts, struct short_context, short_word)

static struct pc_error *shorten_source(void *context, size_t position, unsigned worker)
{
	const struct shortening *shortening = context;
	const struct numbering *numbering = shortening->numbering;
	const struct merge_source *source = &numbering->merge->sources.items[position];
	uint32_t first = (uint32_t)(source->contexts - numbering->numbers);
	for (uint32_t i = 0; i < source->tally->contexts.entries.count; i++) {
		const struct profile_context whole =
			renumber(numbering->merge, numbering->threads, position, i);
		shortening->all.items[first + i] =
			(struct short_context){ whole.data_address, whole.event, whole.thread,
				whole.cpu, whole.traits, whole.place, first + i };
	}
	return NULL;
}

static struct pc_error *lengthen_slice(void *context, size_t slice, unsigned worker)
{
	const struct shortening *shortening = context;
	struct profile *profile = shortening->numbering->merge->profile;
	size_t end = PC_MIN((slice + 1) * SLICE_CONTEXTS, profile->contexts.count);
	for (size_t i = slice * SLICE_CONTEXTS; i < end; i++) {
		const struct short_context *from = &shortening->all.items[i];
		struct profile_context *to = &profile->contexts.items[i];
		*to = tally_plain_context(from->event, from->thread);
		to->data_address = from->data_address;
		to->cpu = from->cpu;
		to->state =
			profile->events.items[from->event].off_cpu ? STATE_SLEEPING : STATE_RUNNING;
		to->traits = from->traits;
		to->place = from->place;
	}
	return NULL;
}

static struct pc_error *merge_short_contexts(const struct numbering *numbering)
{
	const struct merge *merge = numbering->merge;
	PC_DEINIT(shortening) struct shortening shortening = { numbering };
	PC_TRY_ALLOC(vec_reserve(&shortening.all, numbering->count));
	pages_prefer_huge(shortening.all.items);
	shortening.all.count = numbering->count;
	PC_TRY(parallel_for(merge->sources.count, merge->pool, shorten_source, &shortening));
	PC_TRY(sort_short_contexts(&shortening.all, SHORT_WORDS, merge->pool));

	struct short_context *distinct = shortening.all.items;
	size_t count = 0;
	vec_for_each (each, &shortening.all) {
		if (!count ||
			memcmp(&distinct[count - 1], each,
				offsetof(struct short_context, origin)) != 0)
			distinct[count++] = *each;
		numbering->numbers[each->origin] = (uint32_t)count - 1;
	}
	merge->profile->contexts.count = count;
	return parallel_for((count + SLICE_CONTEXTS - 1) / SLICE_CONTEXTS, merge->pool,
		lengthen_slice, &shortening);
}

struct pc_error *merge_contexts(struct merge *merge)
{
	struct profile *profile = merge->profile;
	uint32_t **threads = arena_alloc(&merge->scratch, merge->sources.count, sizeof(uint32_t *));
	PC_TRY_ALLOC(threads);
	PC_TRY(profile_list_events(profile, merge->request));
	PC_TRY(merge_threads(merge, threads));

	struct numbering numbering = { merge, threads };
	vec_for_each (source, &merge->sources)
		numbering.count += source->tally->contexts.entries.count;
	uint32_t *numbers = arena_alloc(&merge->scratch, numbering.count, sizeof(uint32_t));
	PC_TRY_ALLOC(numbers && vec_reserve(&profile->contexts, numbering.count));
	pages_prefer_huge(profile->contexts.items);
	numbering.numbers = numbers;
	vec_for_each (source, &merge->sources) {
		source->contexts = numbers;
		numbers += source->tally->contexts.entries.count;
	}
	bool are_short = profile->detail & PROFILE_OWN_MEASURES &&
		!(profile->detail & ~SHORT_DETAILS) && !profile->time_bucket_ns &&
		numbering.count <= UINT32_MAX;
	return are_short ? merge_short_contexts(&numbering) : merge_any_contexts(&numbering);
}
