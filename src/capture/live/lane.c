/* One lane's counting: from the ring into its own table. */
#include "capture/live/state.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"
#include "sys/topology.h"

static const struct task *find_task(void *tracker, uint32_t pid, uint32_t tid, uint64_t time)
{
	return &tracker_lane_task(tracker, pid, tid, time)->task;
}

static struct pc_error *count_sample(void *context, const struct sample *sample)
{
	struct live_lane *state = context;
	state->lane->counts[sample->event].busy_period += sample->tid ? sample->period : 0;
	if (PC_UNLIKELY(state->has_fields))
		return tally_add_derived(
			state->counting, state->resolver, sample, state->lane->cpu);
	return tally_add(state->counting, state->resolver, sample, sample->event, state->lane->cpu);
}

static struct pc_error *count_held(struct live_lane *state, enum jit_urgency urgency)
{
	return jit_backlog_retry(&state->backlog, state->resolver, urgency, count_sample, state);
}

static struct pc_error *take_sample(struct live_lane *state, const struct perf_record *record)
{
	struct lane *lane = state->lane;
	struct sample_decoder *decoder = &state->decoder;
	const struct sample *sample;
	PC_TRY(sample_decode(decoder, record, (uint32_t)lane->cpu, &sample));
	if (PC_UNLIKELY(decoder->record_event == HEADER_NO_EVENT))
		return pc_error_new(
			PC_ERROR_CORRUPT, PC_NO_REMEDY, "a sample comes from no known event");
	lane->counts[decoder->record_event].samples++;
	struct missing_names missing;
	for (; sample; sample = sample_decode_next(decoder))
		if (!resolver_lacks_jit_names(state->resolver, sample, false, &missing) ||
			!jit_backlog_add(&state->backlog, sample))
			PC_TRY(count_sample(state, sample));
	return NULL;
}

struct pc_error *live_lane_batch(void *context, struct batch batch)
{
	struct live_lane *state = context;
	resolver_forget(state->resolver);
	record_for_each (record, batch.bytes, batch.size) {
		if (PC_LIKELY(record->type == PERF_RECORD_SAMPLE))
			PC_TRY(take_sample(state, record));
		else if (record->type == PERF_RECORD_THROTTLE)
			state->lane->counts[0].throttled++;
	}
	return sample_decoder_prune(&state->decoder);
}

struct pc_error *live_lane_tick(void *context, uint64_t now_ns)
{
	struct live_lane *state = context;
	PC_TRY(count_held(state, JIT_NO_HURRY));
	if (state->backlog.held.size)
		lane_holds_unplaced(state->lane, jit_backlog_oldest_ns(&state->backlog));
	return NULL;
}

struct pc_error *live_lane_catch_up(struct live_lane *state)
{
	PC_TRY(count_held(state, JIT_FOR_REFRESH));
	lane_load_update(&state->load, state->lane);
	return NULL;
}

static struct live_counts counts_of(const struct lane *lane)
{
	struct live_counts sum = { 0 };
	for (size_t event = 0; event < lane->setup->plan->events.count; event++) {
		const struct lane_counts *tally = &lane->counts[event];
		sum.samples += tally->samples;
		sum.lost += tally->lost;
		sum.filtered += tally->filtered;
		sum.throttled += tally->throttled;
	}
	return sum;
}

void live_lane_swap(struct live_lane *state)
{
	struct tally *emptied = state->handed;
	state->handed = state->counting;
	state->counting = emptied;
	state->load.handed = state->load.counting;
	state->load.counting = (struct load_step){ 0 };
	state->counts = state->lane ? counts_of(state->lane) : state->last_counts;
}

/* A CPU that comes up has a place that nobody could read before. */
static struct pc_error *find_place(struct live_lane *state)
{
	if (!state->needs_place ||
		topology_place(state->input.topology, state->lane->cpu).socket >= 0)
		return NULL;
	topology_destroy(PC_MOVE(state->own_topology));
	state->input.topology = NULL;
	PC_TRY(topology_read(
		state->lane->setup->plan->roots, TOPOLOGY_PLACES, &state->own_topology));
	state->input.topology = state->own_topology;
	return NULL;
}

struct pc_error *live_lane_moved(void *context)
{
	struct live_lane *state = context;
	state->load.counting.moved = true;
	return find_place(state);
}

struct pc_error *live_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct live *live = PC_CONTAINER_OF(sink, struct live, sink);
	PC_SCOPED(live_lane) struct live_lane *state = calloc(1, sizeof(*state));
	PC_TRY_ALLOC(state);
	state->lane = lane;
	state->input = live->machine.input;
	state->decoder.header = live->machine.input.header;
	state->has_fields = live->options.request.detail & PROFILE_FIELDS;
	state->needs_place = live->options.request.detail & PROFILE_TOPOLOGY;
	const struct tally_options options = { &live->options.request,
		.max_bytes = live->lane_bytes };
	lane_load_init(&state->load, lane);
	PC_TRY(find_place(state));
	PC_TRY(resolver_create(&state->input, &state->resolver));
	resolver_follow(state->resolver, find_task, lane->tracker);
	PC_TRY(tally_create(&state->input, &options, &state->counting));
	PC_TRY(tally_create(&state->input, &options, &state->handed));

	pthread_mutex_lock(&live->lock);
	state->next = live->lanes;
	*ret_state = live->lanes = PC_MOVE(state);
	pthread_mutex_unlock(&live->lock);
	return NULL;
}

struct pc_error *live_lane_close(void *context)
{
	struct live_lane *state = context;
	struct pc_error *error = count_held(state, JIT_FOR_END);
	lane_load_update(&state->load, state->lane);
	state->last_counts = counts_of(PC_MOVE(state->lane));
	return error;
}

void live_lane_destroy(struct live_lane *state)
{
	if (!state)
		return;
	tally_destroy(state->counting);
	tally_destroy(state->handed);
	sample_decoder_deinit(&state->decoder);
	resolver_destroy(state->resolver);
	jit_backlog_deinit(&state->backlog);
	topology_destroy(state->own_topology);
	free(state);
}
