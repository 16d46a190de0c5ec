/* Rewrites samples that carry a stack into samples that carry a call chain. */
#include "capture/stage/unwind.h"

#include <sys/utsname.h>

#include "capture/stage/layouts.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"
#include "profile/unwinder.h"
#include "symbols/binary.h"
#include "sys/event/event.h"

enum { PASS_BYTES = 1 << 18 };

struct unwind_stage {
	struct sink sink;
	bool keep_raw;
	const struct notes *notes;
	const struct capture_setup *setup;
	struct utsname machine;
	struct event_layouts layouts;
	struct binary_store *binaries; /* for debug files */
	struct unwind_tables *tables;
	uint64_t past_copy, unwound; /* gauges, added to as lanes close */
};

struct lane_state {
	struct unwind_stage *stage;
	struct lane *lane;
	const struct outlet *next;
	struct tracker_lane *view;
	struct unwinder *unwinder;
	struct buf out;
	struct buf waiting; /* records, from waiting_from on */
	size_t waiting_from;
	uint64_t oldest_ns; /* of the first of them */
	uint64_t past_copy, unwound;
};

static void put_range(struct buf *out, const void *from, const void *to)
{
	buf_add(out, from, (size_t)((const char *)to - (const char *)from));
}

/* What follows the stack in a record: the number of bytes in use, then the remaining fields. */
static const uint8_t *after_stack(const struct sample_extras *extras)
{
	return extras->stack + load_u64(extras->stack - 8) + 8;
}

static void end_record(struct buf *out, size_t start, const struct perf_record *record,
	const struct sample *sample)
{
	put_range(out, after_stack(&sample->extras), record->bytes + record->size);
	uint16_t size = (uint16_t)(out->size - start);
	if (!out->failed)
		memcpy(out->bytes + start + offsetof(struct perf_event_header, size), &size,
			sizeof(size));
}

/* The sample as it is, less the part of the copy that the kernel did not fill. */
static void put_trimmed(
	struct buf *out, const struct perf_record *record, const struct sample *sample)
{
	const struct sample_extras *extras = &sample->extras;
	size_t start = out->size, kept = PC_MAX(pc_align_up(extras->stack_size, 8), 8);
	put_range(out, record->bytes, extras->stack - 8);
	buf_u64(out, kept);
	buf_add(out, extras->stack, kept);
	buf_u64(out, extras->stack_size);
	end_record(out, start, record, sample);
}

/* The sample with the user part added to its chain, and with neither registers nor stack. */
static void put_unwound(struct buf *out, const struct perf_record *record,
	const struct sample *sample, struct unwound user)
{
	size_t start = out->size;
	put_range(out, record->bytes, sample->callchain - 1);
	buf_u64(out, sample->depth + user.depth);
	buf_add(out, sample->callchain, sample->depth * sizeof(uint64_t));
	buf_add(out, user.chain, user.depth * sizeof(uint64_t));
	put_range(out, sample->callchain + sample->depth, sample->extras.user_regs.values - 1);
	buf_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
	buf_u64(out, 0);
	end_record(out, start, record, sample);
}

/* Cuts the chain if it would not fit in the record; a large tracepoint may leave little room. */
static void put_fitted(struct lane_state *state, const struct perf_record *record,
	const struct sample *sample, struct unwound user)
{
	size_t freed = (size_t)(after_stack(&sample->extras) -
		(const uint8_t *)sample->extras.user_regs.values);
	size_t room = (RECORD_SIZE_LIMIT - record->size + freed) / sizeof(uint64_t) - 1;
	if (user.depth > room)
		user = unwinder_shorten(state->unwinder, (uint32_t)room);
	put_unwound(&state->out, record, sample, user);
	state->unwound++;
	state->past_copy += user.outcome == UNWIND_PAST_COPY;
	state->lane->counts[sample->event].cut_stacks += user.outcome != UNWIND_WHOLE;
}

/* *ret_raw tells whether record is a sample with a stack, which is then parsed into *ret. */
static struct pc_error *parse_raw(const struct lane_state *state, const struct perf_record *record,
	struct sample *ret, bool *ret_raw)
{
	const struct unwind_stage *stage = state->stage;
	*ret_raw = false;
	if (record->type != PERF_RECORD_SAMPLE)
		return NULL;
	uint32_t event = (uint32_t)event_layouts_find(&stage->layouts, record->bytes);
	PC_TRY(sample_parse(&stage->layouts.items[event], record, ret));
	ret->event = event;
	*ret_raw = ret->callchain && sample_is_raw(ret);
	return NULL;
}

static struct unwound unwind(struct lane_state *state, const struct sample *sample)
{
	const struct task *task =
		&tracker_lane_task(state->view, sample->pid, sample->tid, sample->time)->task;
	return unwinder_run(state->unwinder, sample, task->space);
}

static struct pc_error *pass_on(struct lane_state *state, size_t least)
{
	PC_TRY(buf_check(&state->out) ?: buf_check(&state->waiting));
	if (state->out.size < least)
		return NULL;
	struct batch batch = { (const uint8_t *)state->out.bytes, state->out.size };
	state->out.size = 0;
	return outlet_pass(state->next, batch);
}

/* Goes on with the waiting records, until one must wait again and no more than most bytes do. */
static struct pc_error *retry(struct lane_state *state, size_t most)
{
	struct buf *waiting = &state->waiting;
	struct record_iter iter = record_iter_over(waiting->bytes, waiting->size);
	iter.at += state->waiting_from;
	for (struct perf_record record; record_iter_next(&iter, &record);) {
		struct sample sample;
		bool raw;
		PC_TRY(parse_raw(state, &record, &sample, &raw));
		struct unwound user = raw ? unwind(state, &sample) : (struct unwound){ 0 };
		if (user.outcome == UNWIND_NOT_YET && waiting->size - state->waiting_from <= most) {
			state->oldest_ns = sample.time;
			break;
		}
		if (!raw || (user.outcome == UNWIND_NOT_YET && state->stage->keep_raw))
			buf_add(&state->out, record.bytes, record.size);
		else
			put_fitted(state, &record, &sample, user);
		state->waiting_from += record.size;
		PC_TRY(pass_on(state, PASS_BYTES));
	}
	if (state->waiting_from == waiting->size)
		buf_deinit(waiting);
	else if (state->waiting_from)
		memmove(waiting->bytes, waiting->bytes + state->waiting_from,
			waiting->size -= state->waiting_from);
	state->waiting_from = 0;
	return NULL;
}

static struct pc_error *take_record(struct lane_state *state, const struct perf_record *record)
{
	struct sample sample;
	bool raw;
	PC_TRY(parse_raw(state, record, &sample, &raw));
	if (!raw) {
		buf_add(state->waiting.size ? &state->waiting : &state->out, record->bytes,
			record->size);
		return NULL;
	}
	if (!state->waiting.size) {
		struct unwound user = unwind(state, &sample);
		if (user.outcome != UNWIND_NOT_YET) {
			put_fitted(state, record, &sample, user);
			return NULL;
		}
		state->oldest_ns = sample.time;
	}
	put_trimmed(&state->waiting, record, &sample);
	return state->waiting.size > UNWIND_WAITING_BYTES - RECORD_SIZE_LIMIT * 2 ?
		retry(state, UNWIND_WAITING_BYTES * 3 / 4) :
		NULL;
}

static struct pc_error *on_batch(void *context, struct batch batch)
{
	struct lane_state *state = context;
	PC_TRY(retry(state, SIZE_MAX));
	record_for_each (record, batch.bytes, batch.size) {
		PC_TRY(take_record(state, record));
		PC_TRY(pass_on(state, PASS_BYTES));
	}
	return pass_on(state, 1);
}

static struct pc_error *on_tick(void *context, uint64_t now_ns)
{
	struct lane_state *state = context;
	PC_TRY(retry(state, SIZE_MAX));
	if (state->waiting.size)
		lane_holds(state->lane, state->oldest_ns);
	tracker_lane_release(state->view, state->waiting.size ? state->oldest_ns : now_ns);
	return pass_on(state, 1);
}

/* With no ring left to keep up with, the lane can wait for the tables. */
static struct pc_error *finish_waiting(struct lane_state *state)
{
	while (state->waiting.size) {
		unwind_tables_settle(state->stage->tables);
		PC_TRY(retry(state, SIZE_MAX));
	}
	return pass_on(state, 1);
}

/* A piece must get its own samples: the next has no names for processes that have ended. */
static struct pc_error *on_flush(void *context)
{
	struct lane_state *state = context;
	if (!state->lane->setup->plan->needs.restatable)
		return NULL;
	if (!state->stage->keep_raw)
		return finish_waiting(state);
	PC_TRY(retry(state, 0));
	return pass_on(state, 1);
}

static struct pc_error *on_cpu_changed(void *context)
{
	struct lane_state *state = context;
	if (state->lane->online)
		return NULL;
	PC_TRY(finish_waiting(state));
	tracker_lane_release(state->view, UINT64_MAX);
	return NULL;
}

static void lane_state_destroy(struct lane_state *state)
{
	if (!state)
		return;
	tracker_lane_leave(state->view);
	unwinder_destroy(state->unwinder);
	buf_deinit(&state->out);
	buf_deinit(&state->waiting);
	free(state);
}
PC_DEFINE_SCOPED(lane_state)

static struct pc_error *on_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct unwind_stage *stage = PC_CONTAINER_OF(sink, struct unwind_stage, sink);
	PC_SCOPED(lane_state) struct lane_state *state = calloc(1, sizeof(*state));
	PC_TRY_ALLOC(state);
	*state = (struct lane_state){ .stage = stage, .lane = lane, .next = next };
	PC_TRY(tracker_lane_join(stage->setup->tracker, &state->view));
	PC_TRY(unwinder_create(stage->machine.machine, stage->tables, &state->unwinder));
	*ret_state = PC_MOVE(state);
	return NULL;
}

static struct pc_error *on_lane_close(void *context)
{
	PC_SCOPED(lane_state) struct lane_state *state = context;
	PC_TRY(finish_waiting(state));
	gauge_add(&state->stage->past_copy, state->past_copy);
	gauge_add(&state->stage->unwound, state->unwound);
	return NULL;
}

static int open_object(void *context, const struct object *object, bool debug_file)
{
	const struct unwind_stage *stage = context;
	PC_AUTO_CLOSE int fd = -1;
	struct binary *binary;
	if (pc_failed(tracker_open_object(stage->setup->tracker, object, &fd)) || !debug_file)
		return pc_move_fd(&fd);
	if (pc_failed(binary_store_get(stage->binaries, object->id, &binary)))
		return -1;
	binary_offer(binary, fd);
	return binary_open_debug(binary);
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	struct unwind_stage *stage = PC_CONTAINER_OF(sink, struct unwind_stage, sink);
	stage->setup = setup;
	PC_TRY(event_layouts_init(&stage->layouts, setup));
	uname(&stage->machine);
	const struct binary_store_options lookup = { .live = true, .offline = true };
	PC_TRY(binary_store_create(&lookup, &stage->binaries));
	return unwind_tables_create(open_object, stage, true, &stage->tables);
}

static struct pc_error *on_end(struct sink *sink, bool failed)
{
	struct unwind_stage *stage = PC_CONTAINER_OF(sink, struct unwind_stage, sink);
	unwind_tables_destroy(PC_MOVE(stage->tables)); /* its thread uses the tracker */
	if (!failed && stage->past_copy > stage->unwound / 100)
		notes_add(stage->notes, NOTE_WARNING,
			"%.0f%% of the stacks were deeper than the copy and are cut; raise SIZE in "
			"--call-graph dwarf,SIZE, up to 65528",
			100.0 * (double)stage->past_copy / (double)stage->unwound);
	return NULL;
}

bool unwind_stage_is_needed(const struct capture_request *request)
{
	if (request->events)
		vec_for_each (spec, request->events)
			if (spec->call_graph && strcmp(spec->call_graph, "dwarf") == 0)
				return true;
	return request->sampling.call_graph.mode == CALL_GRAPH_DWARF;
}

struct pc_error *unwind_stage_create(
	bool keep_raw, const struct notes *notes, struct unwind_stage **ret)
{
	static const struct sink_ops ops = {
		.begin = on_begin,
		.end = on_end,
		.lane_open = on_lane_open,
		.batch = on_batch,
		.tick = on_tick,
		.flush = on_flush,
		.cpu_changed = on_cpu_changed,
		.lane_close = on_lane_close,
	};
	struct unwind_stage *stage = calloc(1, sizeof(*stage));
	PC_TRY_ALLOC(stage);
	*stage = (struct unwind_stage){ .sink = { &ops }, .keep_raw = keep_raw, .notes = notes };
	stage->sink.needs = (struct capture_needs){ .live_tasks = true, .unwinds_stacks = true };
	*ret = stage;
	return NULL;
}

void unwind_stage_destroy(struct unwind_stage *stage)
{
	if (!stage)
		return;
	unwind_tables_destroy(stage->tables);
	binary_store_destroy(stage->binaries);
	event_layouts_deinit(&stage->layouts);
	free(stage);
}

struct sink *unwind_stage_sink(struct unwind_stage *stage)
{
	return &stage->sink;
}
