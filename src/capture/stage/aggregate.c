/* The stage that turns an interval's samples of one thread and stack into one.
 *
 * The key is the record itself, without what differs between samples that are alike.
 */
#include "capture/stage/aggregate.h"

#include "base/intern.h"
#include "capture/stage/layouts.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"

enum { PASS_BYTES = 1 << 16 };

/* Fields of one word that come after the weight, and fields that cannot be added up. */
#define AFTER_WEIGHT                                                                              \
	(PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_PHYS_ADDR | SAMPLE_CGROUP | \
		SAMPLE_DATA_PAGE_SIZE | SAMPLE_CODE_PAGE_SIZE)
#define UNSUMMABLE (PERF_SAMPLE_READ | PERF_SAMPLE_REGS_INTR | SAMPLE_AUX | SAMPLE_WEIGHT_STRUCT)

struct aggregate_stage {
	struct sink sink;
	struct event_layouts layouts;
};

struct sum {
	uint64_t first_ns, period, count;
	uint32_t event;
	uint32_t others_before; /* the bytes of other records that came before its first sample */
};

struct aggregate_lane {
	const struct event_layouts *layouts;
	struct lane *lane;
	const struct outlet *next;
	uint64_t due_ns;
	struct intern keys;
	/* These have all their room from the start, which costs memory only as far as it is used.
	 */
	VEC(struct sum) sums; /* numbered as the keys are */
	struct buf others;    /* they wait too, so that the file stays in order */
	struct buf key, out;
};

static void store_u64(char *at, uint64_t value)
{
	memcpy(at, &value, sizeof(value));
}

static size_t weight_at(const struct sample_layout *layout, size_t record_size)
{
	return record_size -
		8 * (1 + (size_t)__builtin_popcountll(layout->sample_type & AFTER_WEIGHT));
}

static struct pc_error *pass_on(struct aggregate_lane *state, size_t least)
{
	if (state->out.size < least)
		return NULL;
	struct batch batch = { (const uint8_t *)state->out.bytes, state->out.size };
	state->out.size = 0;
	return outlet_pass(state->next, batch);
}

static void put_sum(struct aggregate_lane *state, uint32_t number)
{
	const struct sum *sum = &state->sums.items[number];
	const struct sample_layout *layout = &state->layouts->items[sum->event];
	size_t size = state->keys.entries.items[number].size;
	const void *key = intern_at(&state->keys, number);
	char *record = state->out.bytes + state->out.size;
	memcpy(record, key, size);
	store_u64(record + layout->time_at, sum->first_ns);
	store_u64(record + layout->period_at, sum->period);
	store_u64(record + weight_at(layout, size), sum->count);
	state->out.size += size;
	state->lane->counts[sum->event].samples += sum->count - 1; /* the sink counts the one */
}

static struct pc_error *put_others(struct aggregate_lane *state, size_t *done, size_t end)
{
	const struct batch others = { (const uint8_t *)state->others.bytes + *done, end - *done };
	*done = end;
	if (others.size > RECORD_SIZE_LIMIT) {
		PC_TRY(pass_on(state, 1));
		return outlet_pass(state->next, others);
	}
	buf_add(&state->out, others.bytes, others.size);
	return pass_on(state, PASS_BYTES);
}

static struct pc_error *put_all(struct aggregate_lane *state)
{
	size_t done = 0;
	for (uint32_t number = 0; number < state->sums.count; number++) {
		PC_TRY(put_others(state, &done, state->sums.items[number].others_before));
		put_sum(state, number);
		PC_TRY(pass_on(state, PASS_BYTES));
	}
	PC_TRY(put_others(state, &done, state->others.size));
	return pass_on(state, 1);
}

static struct pc_error *flush(void *context)
{
	struct aggregate_lane *state = context;
	if (!state->sums.count && !state->others.size)
		return NULL;
	struct pc_error *error = put_all(state);
	intern_clear(&state->keys);
	state->sums.count = state->others.size = 0;
	return error;
}

static struct pc_error *find_sum(struct aggregate_lane *state, size_t size, struct sum **ret)
{
	uint32_t number = intern_add(&state->keys, state->key.bytes, size);
	if (PC_UNLIKELY(number == INTERN_NONE)) {
		PC_TRY(flush(state));
		number = intern_add(&state->keys, state->key.bytes, size);
		PC_TRY_ALLOC(number != INTERN_NONE);
	}
	PC_TRY_ALLOC(number < state->sums.count || vec_add(&state->sums));
	*ret = &state->sums.items[number];
	return NULL;
}

static struct pc_error *add_sample(
	struct aggregate_lane *state, const struct perf_record *record, size_t event)
{
	const struct sample_layout *layout = &state->layouts->items[event];
	const uint8_t *at = record->bytes;
	uint64_t time_ns = load_u64(at + layout->time_at);
	const struct tracker_cached_task *slot = tracker_lane_task(state->lane->tracker,
		load_u32(at + layout->pid_at), load_u32(at + layout->pid_at + 4), time_ns);

	char *key = state->key.bytes;
	memcpy(key, at, record->size);
	store_u64(key + layout->time_at, slot->task.from);
	store_u64(key + layout->period_at, 0);
	store_u64(key + weight_at(layout, record->size), 0);

	struct sum *sum;
	PC_TRY(find_sum(state, record->size, &sum));
	if (!sum->count++) {
		sum->first_ns = time_ns;
		sum->event = (uint32_t)event;
		sum->others_before = (uint32_t)state->others.size;
	}
	sum->period += load_u64(at + layout->period_at);
	return NULL;
}

static struct pc_error *hold_other(struct aggregate_lane *state, const struct perf_record *record)
{
	buf_add(state->sums.count ? &state->others : &state->out, record->bytes, record->size);
	return state->others.size > AGGREGATE_LANE_BYTES ? flush(state) :
							   pass_on(state, PASS_BYTES);
}

static struct pc_error *on_batch(void *context, struct batch batch)
{
	struct aggregate_lane *state = context;
	const struct plan_event *events = state->lane->setup->plan->events.items;
	record_for_each (record, batch.bytes, batch.size) {
		bool is_sample = record->type == PERF_RECORD_SAMPLE;
		size_t event = is_sample ? event_layouts_find(state->layouts, record->bytes) : 0;
		/* Each off-CPU sample is paired with the switch that follows it. */
		PC_TRY(is_sample && events[event].role == ROLE_ASKED ?
				add_sample(state, record, event) :
				hold_other(state, record));
	}
	return pass_on(state, 1);
}

static struct pc_error *on_tick(void *context, uint64_t now_ns)
{
	struct aggregate_lane *state = context;
	uint64_t interval_ns = state->lane->setup->plan->needs.aggregate_ns;
	if (!state->due_ns)
		state->due_ns = now_ns + interval_ns;
	if (now_ns < state->due_ns) {
		if (state->sums.count)
			lane_holds(state->lane, state->sums.items[0].first_ns);
		return NULL;
	}
	state->due_ns += ((now_ns - state->due_ns) / interval_ns + 1) * interval_ns;
	return flush(state);
}

static struct aggregate_stage *stage_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct aggregate_stage, sink);
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	vec_for_each (event, &setup->plan->events)
		if (event->attr.sample_type & UNSUMMABLE)
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("leave out :S, or --aggregate"),
				"samples of %s carry counts, which cannot be added up",
				event->name);
	return event_layouts_init(&stage_of(sink)->layouts, setup);
}

static void aggregate_lane_destroy(struct aggregate_lane *state)
{
	if (!state)
		return;
	intern_deinit(&state->keys);
	vec_deinit(&state->sums);
	buf_deinit(&state->others);
	buf_deinit(&state->key);
	buf_deinit(&state->out);
	free(state);
}
PC_DEFINE_SCOPED(aggregate_lane)

static struct pc_error *on_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	PC_SCOPED(aggregate_lane) struct aggregate_lane *state = calloc(1, sizeof(*state));
	PC_TRY_ALLOC(state);
	state->layouts = &stage_of(sink)->layouts;
	state->lane = lane;
	state->next = next;
	PC_TRY_ALLOC(intern_init_fixed(&state->keys, AGGREGATE_LANE_BYTES) &&
		vec_reserve(&state->sums, state->keys.entries.capacity) &&
		buf_room(&state->others, AGGREGATE_LANE_BYTES + RECORD_SIZE_LIMIT) &&
		buf_room(&state->key, RECORD_SIZE_LIMIT) &&
		buf_room(&state->out, PASS_BYTES + RECORD_SIZE_LIMIT));
	*ret_state = PC_MOVE(state);
	return NULL;
}

static struct pc_error *on_lane_close(void *context)
{
	PC_SCOPED(aggregate_lane) struct aggregate_lane *state = context;
	return flush(state);
}

struct pc_error *aggregate_stage_create(uint64_t interval_ns, struct sink **ret)
{
	static const struct sink_ops ops = { .begin = on_begin,
		.lane_open = on_lane_open,
		.batch = on_batch,
		.tick = on_tick,
		.flush = flush,
		.cpu_changed = flush,
		.lane_close = on_lane_close };
	struct aggregate_stage *stage = calloc(1, sizeof(*stage));
	PC_TRY_ALLOC(stage);
	stage->sink.ops = &ops;
	stage->sink.needs =
		(struct capture_needs){ .live_tasks = true, .aggregate_ns = interval_ns };
	*ret = &stage->sink;
	return NULL;
}

void aggregate_stage_destroy(struct sink *sink)
{
	if (!sink)
		return;
	event_layouts_deinit(&stage_of(sink)->layouts);
	free(stage_of(sink));
}
