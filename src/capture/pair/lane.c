/* One lane's pairing: from the ring into its own table, and loose steps into its queue. */
#include "base/clock.h"
#include "capture/engine/wakeup.h"
#include "capture/pair/state.h"
#include "capture/stage/filter.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"
#include "spans/syscall_run.h"

/** A lane waits for room in its queue in naps of this length, and takes at most so many. */
#define NAP_NS (200 * NS_PER_US)
#define NAP_LIMIT 2500

bool pair_follows(void *context, uint32_t pid, uint32_t tid, const struct task *task)
{
	const struct pair_sink *pair = context;
	if (pair->own_pid && pid == pair->own_pid)
		return false;
	return capture_follows_task(pair->setup, pid, tid, task);
}

static void find_task(
	void *context, uint32_t pid, uint32_t tid, uint64_t time_ns, struct step_task *ret)
{
	struct pair_lane *state = context;
	const struct tracker_cached_task *slot =
		tracker_lane_task(state->lane->tracker, pid, tid, time_ns);
	step_task_describe(ret, slot->last_known);
	ret->flags |= pair_follows(state->pair, pid, tid, slot->last_known) ? STEP_OF_TARGET : 0;
}

static const struct task *find_task_for_stack(
	void *tracker, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	return &tracker_lane_task(tracker, pid, tid, time_ns)->task;
}

static bool has_room(struct pair_lane *state)
{
	state->room_until = shared_observe(&state->tail) + PAIR_QUEUE_STEPS;
	return state->sent < state->room_until;
}

static bool await_room(struct pair_lane *state)
{
	const struct timespec nap = clock_timespec(NAP_NS);
	for (unsigned naps = 0; !has_room(state); naps++) {
		if (state->dropped.blind.until_ns || naps == NAP_LIMIT)
			return false;
		if (!naps) {
			shared_publish(&state->head, state->sent);
			wakeup_send(state->pair->wake_fd);
		}
		nanosleep(&nap, NULL);
	}
	return true;
}

static void drop(struct pair_lane *state, const struct step *step)
{
	struct step *dropped = &state->dropped;
	bool is_blind = step->kind == STEP_BLIND;
	if (!dropped->blind.until_ns)
		*dropped = (struct step){ step->time_ns, .cpu = (uint16_t)state->cpu,
			.kind = STEP_BLIND };
	dropped->time_ns = PC_MIN(dropped->time_ns, step->time_ns);
	dropped->blind.until_ns = PC_MAX(
		dropped->blind.until_ns, is_blind ? step->blind.until_ns : step->time_ns + 1);
	dropped->blind.lost_events += is_blind ? step->blind.lost_events : 1;
}

static void tell_of_dropped(struct pair_lane *state)
{
	if (!state->dropped.blind.until_ns || !has_room(state))
		return;
	state->queue[state->sent++ % PAIR_QUEUE_STEPS] = state->dropped;
	state->dropped.blind.until_ns = 0;
}

static void send(void *context, const struct step *step)
{
	struct pair_lane *state = context;
	if (PC_UNLIKELY(state->sent == state->room_until)) {
		tell_of_dropped(state);
		if (state->dropped.blind.until_ns || !await_room(state))
			return drop(state, step);
	}
	state->queue[state->sent++ % PAIR_QUEUE_STEPS] = *step;
}

static void send_blind(struct pair_lane *state, uint64_t until_ns, uint64_t lost)
{
	cpu_pairing_flush(&state->pairing);
	send(state,
		&(struct step){ state->seen_ns, .cpu = (uint16_t)state->cpu, .kind = STEP_BLIND,
			.blind = { until_ns, lost } });
	state->told_lost += lost;
}

/* The kernel writes it ahead of the first record that fits again. A tick may have found the loss
 * before that, by the kernel's count. */
static struct pc_error *take_loss(struct pair_lane *state, const struct perf_record *record)
{
	const struct perf_header *header = state->reader.events->header;
	struct sideband loss;
	PC_TRY(sideband_parse(&header->events.items[0].layout, record, &loss));
	cpu_pairing_flush(&state->pairing);
	state->recorded_lost += loss.lost.count;
	if (state->recorded_lost > state->told_lost)
		send_blind(state, loss.time, state->recorded_lost - state->told_lost);
	return NULL;
}

static void look_for_loss(struct pair_lane *state)
{
	const struct lane *lane = state->lane;
	uint64_t lost = 0;
	for (size_t at = 0; at < lane->setup->plan->events.count; at++)
		if (lane->setup->plan->events.items[at].role != ROLE_SIDEBAND)
			lost += lane->counts[at].lost;
	if (lost > state->told_lost)
		send_blind(state, clock_now_ns(), lost - state->told_lost);
}

static void hand_table_over(struct pair_lane *state)
{
	size_t handed = state->handed_tables;
	state->tables_until_ns[handed % state->table_count] = state->table_until_ns;
	state->pairing.table = state->tables[(handed + 1) % state->table_count];
	shared_publish(&state->handed_tables, handed + 1);
}

/** Makes the table that counts the one for this time, if it can. */
static void turn_tables(struct pair_lane *state, uint64_t time_ns)
{
	uint64_t start_ns = shared_observe(&state->pair->start_ns);
	uint64_t interval_ns = state->pair->request.interval_ns;
	if (!start_ns)
		return;
	state->table_until_ns = state->table_until_ns ?: start_ns + interval_ns;
	if (time_ns < state->table_until_ns)
		return;
	if (span_table_count(state->pairing.table) &&
		state->handed_tables + 1 - shared_observe(&state->returned_tables) <
			state->table_count)
		hand_table_over(state);
	state->table_until_ns = time_ns - (time_ns - start_ns) % interval_ns + interval_ns;
}

struct pc_error *pair_lane_batch(void *context, struct batch batch)
{
	struct pair_lane *state = context;
	if (state->reader.resolver)
		resolver_forget(state->reader.resolver);
	struct record_iter rest = record_iter_over(batch.bytes, batch.size);
	for (struct perf_record record, entry = { 0 }; record_iter_next(&rest, &record);) {
		struct step step;
		bool given;
		PC_TRY(step_reader_read(
			&state->reader, &record, (uint32_t)state->cpu, &step, &given));
		if (PC_UNLIKELY(!given)) {
			if (record.type == PERF_RECORD_LOST)
				PC_TRY(take_loss(state, &record));
			continue;
		}
		if (PC_UNLIKELY(step.time_ns >= state->table_until_ns))
			turn_tables(state, step.time_ns);
		const uint64_t sent = state->sent;
		cpu_pairing_take(&state->pairing, &step);
		state->seen_ns = step.time_ns;
		if (step.kind == STEP_SYSCALL)
			entry = record;
		else if (step.kind == STEP_SYSCALL_RETURN && state->sent == sent && entry.size &&
			entry.bytes + entry.size == record.bytes && !state->dropped.blind.until_ns)
			state->seen_ns = syscall_run_count(&state->reader, &state->pairing,
				&(struct syscall_pair){ &entry, &record, &step },
				state->table_until_ns, &rest);
	}
	return NULL;
}

static void publish(struct pair_lane *state, uint64_t mark_ns)
{
	bool has_news = state->head != state->sent;
	shared_publish(&state->head, state->sent);
	shared_publish(&state->mark_ns, mark_ns);
	if (has_news && state->pair->request.consumer->ops->preview)
		wakeup_send(state->pair->wake_fd);
}

struct pc_error *pair_lane_tick(void *context, uint64_t now_ns)
{
	struct pair_lane *state = context;
	struct lane *lane = state->lane;
	uint64_t mark_ns = lane->oldest_ns - PC_MIN(lane->held_back_ns, lane->oldest_ns);
	cpu_pairing_flush(&state->pairing);
	look_for_loss(state);
	tell_of_dropped(state);
	state->seen_ns = PC_MAX(state->seen_ns, mark_ns);
	if (mark_ns >= state->table_until_ns)
		turn_tables(state, mark_ns);
	publish(state,
		state->dropped.blind.until_ns ? PC_MIN(mark_ns, state->dropped.time_ns) : mark_ns);
	if (lane->wake_ns <= now_ns || lane->wake_ns > now_ns + state->pair->tick_ns)
		lane->wake_ns = now_ns + state->pair->tick_ns;
	return NULL;
}

struct pc_error *pair_lane_close(void *context)
{
	struct pair_lane *state = context;
	cpu_pairing_flush(&state->pairing);
	look_for_loss(state);
	hand_table_over(state);
	shared_publish(&state->head, state->sent);
	shared_publish(&state->is_closed, true);
	state->lane = NULL;
	return NULL;
}

static struct pc_error *make_tables(struct pair_lane *state)
{
	const struct pair_sink *pair = state->pair;
	state->table_count = pair->request.interval_ns ? PAIR_LANE_TABLES : 1;
	state->table_until_ns = pair->request.interval_ns ? 0 : UINT64_MAX;
	for (size_t at = 0; at < state->table_count; at++)
		PC_TRY(span_table_create(pair->lane_bytes / state->table_count,
			pair->request.slowest, &state->tables[at]));
	return NULL;
}

struct pc_error *pair_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct pair_sink *pair = PC_CONTAINER_OF(sink, struct pair_sink, sink);
	const struct span_request *request = &pair->request;
	/* The queue is left untouched, since many lanes never use it. */
	PC_SCOPED(pair_lane) struct pair_lane *state = aligned_alloc(PC_CACHE_LINE, sizeof(*state));
	PC_TRY_ALLOC(state);
	memset(state, 0, offsetof(struct pair_lane, queue));
	state->pair = pair;
	state->lane = lane;
	state->cpu = lane->cpu;
	state->seen_ns = state->mark_ns = lane->oldest_ns;
	PC_TRY(make_tables(state));
	if (pair->events.sight & SIGHT_STACKS) {
		PC_TRY(span_stacks_create(pair->lane_bytes, &state->stacks));
		PC_TRY(resolver_create(&pair->machine.input, &state->reader.resolver));
		resolver_follow(state->reader.resolver, find_task_for_stack, lane->tracker);
	}
	struct step_reader *reader = &state->reader;
	reader->events = &pair->events;
	reader->input = &pair->machine.input;
	reader->stacks = state->stacks;
	reader->max_depth = request->max_depth;
	reader->find_task = find_task;
	reader->context = state;
	reader->narrows = pair->narrows;
	reader->gives_switches = true;
	state->pairing.consumer = request->consumer;
	state->pairing.selection = &request->selection;
	state->pairing.send = send;
	state->pairing.context = state;
	state->pairing.table = state->tables[0];
	lane->wake_ns = lane->oldest_ns + pair->tick_ns;

	while (!shared_swap_if(&pair->lanes, &state->next, state))
		continue;
	*ret_state = PC_MOVE(state);
	return NULL;
}

void pair_lane_destroy(struct pair_lane *state)
{
	if (!state)
		return;
	for (size_t at = 0; at < state->table_count; at++)
		span_table_destroy(state->tables[at]);
	step_reader_deinit(&state->reader);
	resolver_destroy(state->reader.resolver);
	span_stacks_destroy(state->stacks);
	free(state);
}
