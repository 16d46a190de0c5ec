/* Makes one list each of the events, threads and contexts of all tallies. */
#include "base/clock.h"
#include "base/intern.h"
#include "base/parallel_sort.h"
#include "base/text.h"
#include "perfdata/header.h"
#include "profile/merge.h"
#include "profile/waits.h"

static bool is_software(const struct header_event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_clock(const struct header_event *event)
{
	return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
		is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

/** Of other events, only cycles come steadily enough for a frequency to hold. */
static uint64_t sample_ns_of(const struct header_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_cycles = attr->type == PERF_TYPE_HARDWARE &&
		(uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
	if (!attr->freq)
		return is_clock(event) ? attr->sample_period : 0;
	return attr->sample_freq && (is_cycles || is_clock(event)) ? NS_PER_S / attr->sample_freq :
								     0;
}

static struct profile_event describe_event(const struct header_event *event)
{
	bool off_cpu = text_starts_with(event->name, OFF_CPU_EVENT_NAME);
	return (struct profile_event){
		.name = event->name,
		.off_cpu = off_cpu,
		.in_ns = off_cpu || is_clock(event),
		.has_chains = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN,
		.user_only = event->attr.exclude_kernel,
		.unwound = event->attr.exclude_callchain_user,
		.sample_ns = sample_ns_of(event),
		.is_dummy = !off_cpu && is_software(event, PERF_COUNT_SW_DUMMY),
	};
}

/** An event that one recording has twice stays two, or its samples would count double. The parts
 * of an event on a hybrid machine have one name and differ in their attrs: they become one. */
static uint32_t earlier_twins(
	const struct perf_header *header, struct intern *attrs, uint32_t event, uint32_t *twins)
{
	const struct header_event *from = &header->events.items[event];
	uint64_t key[] = { from->attr.type, from->attr.config,
		hash_bytes(from->name, strlen(from->name)) };
	uint32_t kind = intern_add(attrs, key, sizeof(key));
	return kind == INTERN_NONE ? INTERN_NONE : twins[kind]++;
}

static struct pc_error *merge_events_of(struct merge *merge, size_t input, struct intern *names)
{
	struct profile *profile = merge->profile;
	const struct perf_header *header = profile->inputs.items[input]->header;
	uint32_t *numbers = arena_alloc(&merge->scratch, header->events.count, sizeof(uint32_t));
	uint32_t *twins = arena_alloc(&merge->scratch, header->events.count, sizeof(uint32_t));
	PC_TRY_ALLOC(numbers && twins);
	merge->events[input] = numbers;
	PC_DEINIT(intern) struct intern attrs = { 0 };
	PC_DEINIT(buf) struct buf key = { 0 };
	for (uint32_t i = 0; i < header->events.count; i++) {
		const struct header_event *event = &header->events.items[i];
		uint32_t twin = earlier_twins(header, &attrs, i, twins);
		key.size = 0;
		buf_u32(&key, twin);
		buf_puts(&key, event->name);
		PC_TRY_ALLOC(twin != INTERN_NONE && !key.failed);
		numbers[i] = intern_add(names, key.bytes, key.size);
		PC_TRY_ALLOC(numbers[i] != INTERN_NONE);
		struct profile_event described = describe_event(event);
		described.leader = numbers[PC_MIN(event->leader, i)];
		if (numbers[i] == profile->events.count)
			PC_TRY_ALLOC(vec_push(&profile->events, described));
		profile->events.items[numbers[i]].has_chains |= described.has_chains;
	}
	return NULL;
}

static struct pc_error *merge_events(struct merge *merge)
{
	size_t inputs = merge->profile->inputs.count;
	PC_TRY_ALLOC(merge->events = arena_alloc(&merge->scratch, inputs, sizeof(uint32_t *)));
	PC_DEINIT(intern) struct intern names = { 0 };
	for (size_t input = 0; input < inputs; input++)
		PC_TRY(merge_events_of(merge, input, &names));
	return NULL;
}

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
						     memcmp(x, y, sizeof(*x));
}

struct pc_error *merge_contexts(struct merge *merge)
{
	uint32_t **threads = arena_alloc(&merge->scratch, merge->sources.count, sizeof(uint32_t *));
	PC_TRY_ALLOC(threads);
	PC_TRY(merge_events(merge));
	PC_TRY(merge_threads(merge, threads));

	PC_DEINIT(vec) VEC(struct found_context) all = { 0 };
	vec_for_each (source, &merge->sources) {
		const struct tally *tally = source->tally;
		source->contexts = arena_alloc(
			&merge->scratch, tally->contexts.entries.count, sizeof(uint32_t));
		PC_TRY_ALLOC(source->contexts && vec_reserve(&all, tally->contexts.entries.count));
		for (uint32_t i = 0; i < tally->contexts.entries.count; i++) {
			struct profile_context context = *tally_context_at(tally, i);
			context.event = merge->events[tally->options.input][context.event];
			/* perf's own offcpu-time does not say why a thread waited. */
			if (!context.state && merge->profile->events.items[context.event].off_cpu)
				context.state = STATE_SLEEPING;
			context.thread = threads[source - merge->sources.items][context.thread];
			all.items[all.count++] =
				(struct found_context){ context, &source->contexts[i] };
		}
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
