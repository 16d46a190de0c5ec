/* The stage that drops samples in the lane, and counts them as filtered. */
#include "capture/stage/filter.h"

#include "base/text.h"
#include "capture/stage/layouts.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"
#include "perfdata/sideband.h"
#include "symbols/binary.h"
#include "sys/event/event.h"

struct filter_stage {
	struct sink sink;
	struct rules rules; /* borrowed */
	const struct plan *narrowed;
	struct event_layouts layouts;
	uint64_t spared_events; /* a bit for each of the first 64 whose samples are all kept */
	bool by_thread, by_object;
	bool keeps_unmapped;
	bool keeps_mode[PERF_RECORD_MISC_CPUMODE_MASK + 1];
};

struct verdict {
	uint64_t stamp;
	bool keep;
};

enum { OBJECT_SLOTS = 1024, GATHER_BYTES = 1 << 18 };

/* A transient object's number is used again, but its serial is not. */
struct object_verdict {
	uint64_t serial;
	uint32_t number; /* plus 1; 0 marks a free slot */
	bool keep;
};

struct filter_lane {
	const struct filter_stage *stage;
	struct lane *lane;
	const struct outlet *next;
	struct verdict threads[TRACKER_TASK_SLOTS];
	struct object_verdict objects[OBJECT_SLOTS];
	size_t gathered_size;
	uint8_t gathered[GATHER_BYTES];
};

/* Whole processes are followed. With -t or -i, only the threads that an inherited event would reach
 * are wanted. */
static bool is_wanted_thread(const struct plan *plan, uint32_t tid, const struct task *task)
{
	if (plan->request.target.no_inherit && task->elder_tid != tid)
		return false;
	return !plan->tids.count || u32_vec_has(&plan->tids, task->elder_tid) ||
		u32_vec_has(&plan->pids, task->elder_pid);
}

bool capture_follows_task(
	const struct capture_setup *setup, uint32_t pid, uint32_t tid, const struct task *task)
{
	const struct plan *plan = setup->plan;
	if (plan->has_uid && task->uid != plan->uid)
		return false;
	/* Until its exec, the command is still a copy of us. */
	return !plan->follows_by_cpu ||
		(task->followed && is_wanted_thread(plan, tid, task) &&
			(task->start_seen || pid != (uint32_t)setup->workload_pid));
}

static bool keeps_thread(struct filter_lane *state, uint32_t pid, uint32_t tid,
	const struct tracker_cached_task *slot)
{
	struct verdict *verdict = &state->threads[tid % TRACKER_TASK_SLOTS];
	if (PC_UNLIKELY(verdict->stamp != slot->stamp)) {
		verdict->stamp = slot->stamp;
		verdict->keep = state->stage->narrowed ?
			capture_follows_task(state->lane->setup, pid, tid, slot->last_known) :
			rules_keep_thread(&state->stage->rules, pid, tid, slot->last_known);
	}
	return verdict->keep;
}

static bool keeps_address(
	struct filter_lane *state, const struct task *task, uint8_t cpumode, uint64_t address)
{
	const struct space *space = cpumode == PERF_RECORD_MISC_USER ? task->space : task->kernel;
	const struct mapping *mapping = space_find(space, address);
	if (!mapping)
		return state->stage->keeps_unmapped;
	bool is_jit = object_form(mapping->object) == OBJECT_ANONYMOUS && mapping->executable;
	const struct object *object = is_jit && task->jit ? task->jit : mapping->object;
	struct object_verdict *verdict = &state->objects[object->number % OBJECT_SLOTS];
	if (PC_UNLIKELY(
		    verdict->number != object->number + 1 || verdict->serial != object->id->serial))
		*verdict = (struct object_verdict){ object->id->serial, object->number + 1,
			rules_keep_object(&state->stage->rules, object) };
	return verdict->keep;
}

static bool keeps_sample(struct filter_lane *state, const struct sample_layout *layout,
	const struct perf_record *record)
{
	const struct filter_stage *stage = state->stage;
	uint8_t cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (!stage->keeps_mode[cpumode])
		return false;
	if (!stage->by_thread && !stage->by_object)
		return true;
	uint32_t pid = load_u32(record->bytes + layout->pid_at);
	uint32_t tid = load_u32(record->bytes + layout->pid_at + 4);
	const struct tracker_cached_task *slot = tracker_lane_task(
		state->lane->tracker, pid, tid, load_u64(record->bytes + layout->time_at));
	return keeps_thread(state, pid, tid, slot) &&
		(!stage->by_object ||
			keeps_address(state, slot->last_known, cpumode,
				load_u64(record->bytes + layout->ip_at)));
}

/* A thread's context switches go where its samples go. */
static bool keeps_switch(struct filter_lane *state, const struct perf_record *record)
{
	const struct sample_layout *layout = &state->stage->layouts.items[0];
	const uint8_t *ids = record->bytes + record->size - layout->pid_back;
	uint32_t pid = load_u32(ids), tid = load_u32(ids + 4);
	return keeps_thread(state, pid, tid,
		tracker_lane_task(state->lane->tracker, pid, tid, sideband_time(layout, record)));
}

static uint64_t busy_period_of(const struct sample_layout *layout, const struct perf_record *record)
{
	if (!load_u32(record->bytes + layout->pid_at + 4))
		return 0;
	return layout->period_at ? load_u64(record->bytes + layout->period_at) :
				   layout->fixed_period;
}

static bool keeps_record(struct filter_lane *state, const struct perf_record *record)
{
	const struct filter_stage *stage = state->stage;
	if (PC_LIKELY(record->type == PERF_RECORD_SAMPLE)) {
		size_t event = event_layouts_find(&stage->layouts, record->bytes);
		bool keep = (event < 64 && stage->spared_events >> event & 1) ||
			keeps_sample(state, &stage->layouts.items[event], record);
		state->lane->counts[event].filtered += !keep && !stage->narrowed;
		if (!keep && state->lane->setup->plan->needs.loads)
			state->lane->counts[event].busy_period +=
				busy_period_of(&stage->layouts.items[event], record);
		return keep;
	}
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	return !is_switch || !stage->by_thread || keeps_switch(state, record);
}

static struct pc_error *pass_gathered(struct filter_lane *state)
{
	const struct batch batch = { state->gathered, state->gathered_size };
	state->gathered_size = 0;
	return outlet_pass(state->next, batch);
}

/* Runs are gathered, since each one passed on by itself would cost the sink a write. */
static struct pc_error *gather(struct filter_lane *state, const uint8_t *run, size_t size)
{
	if (PC_UNLIKELY(state->gathered_size + size > GATHER_BYTES))
		PC_TRY(pass_gathered(state));
	if (PC_UNLIKELY(size > GATHER_BYTES))
		return outlet_pass(state->next, (struct batch){ run, size });
	memcpy(state->gathered + state->gathered_size, run, size);
	state->gathered_size += size;
	return NULL;
}

static struct pc_error *on_batch(void *context, struct batch batch)
{
	struct filter_lane *state = context;
	const uint8_t *run = batch.bytes;
	record_for_each (record, batch.bytes, batch.size) {
		if (keeps_record(state, record))
			continue;
		if (record->bytes > run)
			PC_TRY(gather(state, run, (size_t)(record->bytes - run)));
		run = record->bytes + record->size;
	}
	if (run == batch.bytes)
		return outlet_pass(state->next, batch);
	PC_TRY(gather(state, run, (size_t)(batch.bytes + batch.size - run)));
	return pass_gathered(state);
}

static struct filter_stage *stage_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct filter_stage, sink);
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	return event_layouts_init(&stage_of(sink)->layouts, setup);
}

static struct pc_error *on_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct filter_lane *state = calloc(1, sizeof(*state));
	PC_TRY_ALLOC(state);
	state->stage = stage_of(sink);
	state->lane = lane;
	state->next = next;
	*ret_state = state;
	return NULL;
}

static struct pc_error *on_lane_close(void *context)
{
	free(context);
	return NULL;
}

static struct pc_error *create(
	const struct rules *rules, const struct plan *narrowed, struct sink **ret)
{
	static const struct sink_ops ops = { .begin = on_begin,
		.lane_open = on_lane_open,
		.batch = on_batch,
		.lane_close = on_lane_close };
	struct filter_stage *stage = calloc(1, sizeof(*stage));
	PC_TRY_ALLOC(stage);
	stage->sink.ops = &ops;
	stage->sink.needs.live_tasks = rules->keys & ~RULE_BIT(RULE_MODE);
	stage->sink.needs.owners = rules->keys & RULE_BIT(RULE_UID);
	stage->rules = *rules;
	stage->narrowed = narrowed;
	stage->by_thread = narrowed || rules->keys & RULES_OF_THREAD;
	stage->by_object = rules->keys & RULE_BIT(RULE_DSO);
	stage->keeps_unmapped = rules_keep_object(rules, NULL);
	for (size_t mode = 0; mode < PC_COUNT(stage->keeps_mode); mode++)
		stage->keeps_mode[mode] = rules_keep_mode(rules, (uint8_t)mode);
	*ret = &stage->sink;
	return NULL;
}

struct pc_error *filter_stage_create(const struct rules *rules, struct sink **ret)
{
	return create(rules, NULL, ret);
}

struct pc_error *follow_stage_create(const struct plan *plan, struct sink **ret)
{
	PC_TRY(create(&(struct rules){ 0 }, plan, ret));
	for (size_t at = 0; plan->needs.narrows && at < PC_MIN(plan->events.count, 64); at++) {
		const struct event_spec *spec = plan->events.items[at].spec;
		if (!spec || !text_starts_with(spec->tracepoint ?: "", "raw_syscalls:"))
			stage_of(*ret)->spared_events |= 1ULL << at;
	}
	return NULL;
}

void filter_stage_destroy(struct sink *sink)
{
	if (!sink)
		return;
	event_layouts_deinit(&stage_of(sink)->layouts);
	free(stage_of(sink));
}
