/* Counts the waits that a request's reader gives, into a tally for each input and part. */
#include "profile/waits.h"

#include "perfdata/recording.h"
#include "profile/tally.h"

struct counter {
	struct resolver *resolver;
	struct tally *tally;
	struct wait_totals totals;
} __attribute__((aligned(PC_CACHE_LINE)));

struct counting {
	struct input *const *inputs;
	const struct profile_request *request;
	struct counter *counters; /* by input, then by part */
	size_t parts, count;
};

static void counting_deinit(struct counting *counting)
{
	for (size_t at = 0; counting->counters && at < counting->count; at++) {
		resolver_destroy(counting->counters[at].resolver);
		tally_destroy(counting->counters[at].tally);
	}
	free(counting->counters);
}

static struct pc_error *count_wait(void *context, size_t part, const struct wait *wait)
{
	const struct counting *counting = context;
	const struct input *input = counting->inputs[wait->input];
	const struct recording_totals *times = &input->recording->totals;
	const struct sample_filter *filter = counting->request->filter;
	const struct sample *sample = wait->sample;
	struct counter *counter = &counting->counters[wait->input * counting->parts + part];

	if (filter &&
		(!filter_keeps_cpu(filter, (int)sample->cpu) ||
			!filter_keeps_time(
				filter, sample->time, times->first_time, times->last_time)))
		return NULL;
	if (!counter->tally) {
		PC_TRY(resolver_create(input, &counter->resolver));
		PC_TRY(tally_create(input,
			&(struct tally_options){ counting->request, wait->input },
			&counter->tally));
	}
	if (!wait->is_unknown) {
		counter->totals.lack_stacks |= !wait->has_stack;
		return tally_add_wait(
			counter->tally, counter->resolver, sample, wait->state, wait->has_stack);
	}
	if (!filter ||
		filter_keeps_thread(
			filter, sample->pid, sample->tid, resolver_comm(counter->resolver, sample)))
		weight_add(&counter->totals.unknown, (struct weight){ 1, sample->period });
	return NULL;
}

struct pc_error *waits_count(struct input *const *inputs, size_t count,
	const struct profile_request *request, struct tally_vec *tallies, struct wait_totals *ret)
{
	size_t parts = thread_pool_jobs(request->pool);
	PC_DEINIT(counting)
	struct counting counting = { inputs, request, NULL, parts, count * parts };
	bool any = false;

	*ret = (struct wait_totals){ 0 };
	for (size_t at = 0; at < count; at++)
		any |= inputs[at]->has_waits;
	if (!any || !request->read_waits)
		return NULL;
	PC_TRY_ALLOC(counting.counters =
			     parallel_states((unsigned)counting.count, sizeof(struct counter)));
	PC_TRY(request->read_waits((const struct input *const *)inputs, count, request->pool,
		&(struct wait_sink){ count_wait, parts, &counting }));
	for (struct counter *counter = counting.counters;
		counter < counting.counters + counting.count; counter++) {
		if (!counter->tally)
			continue;
		weight_add(&ret->unknown, counter->totals.unknown);
		ret->lack_stacks |= counter->totals.lack_stacks;
		PC_TRY_ALLOC(vec_push(tallies, counter->tally));
		counter->tally = NULL;
	}
	return NULL;
}
