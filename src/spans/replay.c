/* Workers turn stretches of the time order into steps side by side, and one of them joins those of
 * the wave before.
 *
 * The lanes of a rotated recording move to a new piece one by one, so near a seam two pieces
 * overlap in time. The steps of the old piece that are not before the seam are therefore held back,
 * and are given out among those of the new piece.
 */
#include "spans/replay.h"

#include "perfdata/order/waves.h"
#include "perfdata/recording.h"
#include "perfdata/timeline.h"
#include "spans/blind_spots.h"
#include "spans/step_reader.h"
#include "tasks/tasks.h"

/* With this many, a slot's steps are still in the cache when they are joined. */
#define STRETCH_RECORDS 2048

struct step_vec {
	VEC_FIELDS(struct step);
};

struct slot {
	struct step_vec steps;
} __attribute__((aligned(PC_CACHE_LINE)));

struct worker {
	struct step_reader reader;
	struct span_stacks *stacks;
} __attribute__((aligned(PC_CACHE_LINE)));

struct replay {
	const struct span_request *request;
	struct thread_pool *pool;
	VEC(struct input *) pieces;	/* in their order */
	VEC(struct step_events) events; /* by piece */
	struct span_joiner *joiner;
	struct slot *slots;
	struct worker *workers;
	bool misses_cpus;
	uint64_t refused_stacks; /* that have been reported */

	/** Steps to give out among those that are read, in time order: blind spots, and what the
	 * piece before held back. */
	struct step_vec extra;
	size_t next_extra;
	uint64_t seam_ns;
	struct step_vec held;
};

static void replay_deinit(struct replay *replay)
{
	span_joiner_destroy(replay->joiner);
	for (size_t at = 0; replay->slots && at < waves_slot_count(replay->pool); at++)
		vec_deinit(&replay->slots[at].steps);
	for (size_t at = 0; replay->workers && at < thread_pool_jobs(replay->pool); at++) {
		step_reader_deinit(&replay->workers[at].reader);
		resolver_destroy(replay->workers[at].reader.resolver);
		span_stacks_destroy(replay->workers[at].stacks);
	}
	vec_for_each (events, &replay->events)
		step_events_deinit(events);
	free(replay->slots);
	free(replay->workers);
	vec_deinit(&replay->events);
	vec_deinit(&replay->pieces);
	vec_deinit(&replay->extra);
	vec_deinit(&replay->held);
}

static uint64_t start_of(const struct input *input)
{
	const struct timeline *timeline = input->timeline;
	return timeline && timeline->start ? timeline->start->time_ns :
					     input->recording->totals.first_time;
}

static uint64_t end_of(const struct input *input)
{
	const struct timeline *timeline = input->timeline;
	return timeline && timeline->end ? timeline->end->time_ns :
					   input->recording->totals.last_time;
}

static int compare_pieces(const void *a, const void *b)
{
	return PC_COMPARE(start_of(*(struct input *const *)a), start_of(*(struct input *const *)b));
}

static struct pc_error *order_pieces(
	struct replay *replay, struct input *const *inputs, size_t count)
{
	PC_TRY_ALLOC(vec_append(&replay->pieces, inputs, count));
	vec_sort(&replay->pieces, compare_pieces);
	for (size_t at = 0; at < count; at++) {
		const struct input *piece = replay->pieces.items[at];
		if (at &&
			!timeline_continues(
				replay->pieces.items[at - 1]->timeline, piece->timeline))
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY(
					"give one recording, or pieces of one that follow each other"),
				"%s does not go on where %s ends", piece->path,
				replay->pieces.items[at - 1]->path);
		if (!piece->recording->timed)
			return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("record with -T"),
				"%s has no times", piece->path);
		struct step_events *events = vec_add(&replay->events);
		PC_TRY_ALLOC(events);
		PC_TRY(pc_error_wrap(step_events_init(events, piece->header,
					     perf_header_string(piece->header, FEATURE_ARCH),
					     replay->request->consumer->kinds, false),
			"%s", piece->path));
	}
	return NULL;
}

static int compare_steps(const void *a, const void *b)
{
	const struct step *first = a, *second = b;
	return PC_COMPARE(first->time_ns, second->time_ns) ?:
		PC_COMPARE(first->blind.until_ns, second->blind.until_ns);
}

/* Neither recorder tells how many were lost in each spot, so a piece's first spot bears them all.
 */
static struct pc_error *add_blind_steps(struct replay *replay, const struct input *piece)
{
	const struct recording_totals *totals = &piece->recording->totals;
	PC_DEINIT(vec) struct blind_spots spots = { 0 };
	PC_TRY(blind_spots_add_all(&spots, piece->recording, piece->timeline));
	blind_spots_settle(&spots);
	uint64_t lost = piece->timeline ? piece->timeline->counts.lost :
					  PC_MAX(totals->lost_events, totals->lost_samples);
	/* A loss may lie wholly after the last sample. */
	if (!spots.count && lost)
		PC_TRY_ALLOC(vec_push(&spots, (struct blind_spot){ end_of(piece), end_of(piece) }));
	vec_for_each (spot, &spots) {
		const struct step step = { spot->from_ns, .kind = STEP_BLIND,
			.blind = { spot->to_ns, spot == spots.items ? lost : 0 } };
		PC_TRY_ALLOC(vec_push(&replay->extra, step));
	}
	return NULL;
}

static struct pc_error *add_offline_steps(struct replay *replay, const struct timeline *timeline)
{
	if (!timeline)
		return NULL;
	vec_for_each (entry, &timeline->entries) {
		const struct step step = { entry->time_ns, .cpu = (uint16_t)entry->cpu,
			.kind = STEP_OFFLINE };
		if (entry->kind == TIMELINE_OFFLINE && entry->cpu >= 0 && entry->cpu < CPUSET_LIMIT)
			PC_TRY_ALLOC(vec_push(&replay->extra, step));
	}
	return NULL;
}

static void find_task(
	void *context, uint32_t pid, uint32_t tid, uint64_t time_ns, struct step_task *ret)
{
	const struct input *input = context;
	struct task task;
	tasks_find_without_kernel(input->tasks, pid, tid, time_ns, &task);
	step_task_describe(ret, &task);
	ret->flags |= STEP_OF_TARGET;
}

static struct pc_error *prepare_worker(struct replay *replay, struct worker *worker, size_t piece)
{
	const struct span_request *request = replay->request;
	const struct step_events *events = &replay->events.items[piece];
	struct input *input = replay->pieces.items[piece];
	struct step_reader *reader = &worker->reader;
	if (events->sight & SIGHT_STACKS && !worker->stacks)
		PC_TRY(span_stacks_create(request->max_bytes / 2, &worker->stacks));
	step_reader_deinit(reader);
	resolver_destroy(reader->resolver);
	*reader = (struct step_reader){ .events = events,
		.input = input,
		.stacks = worker->stacks,
		.max_depth = request->max_depth,
		.find_task = find_task,
		.context = input,
		.gives_switches =
			request->consumer->kinds & SPANS_OF_SCHEDULER || replay->misses_cpus };
	recording_prepare_decoder(input->recording, &reader->decoder);
	return worker->stacks ? resolver_create(input, &reader->resolver) : NULL;
}

static struct pc_error *read_stretch(
	void *context, struct time_stretch *stretch, size_t slot, unsigned worker)
{
	struct replay *replay = context;
	struct step_reader *reader = &replay->workers[worker].reader;
	const struct recording *recording = reader->input->recording;
	struct step_vec *steps = &replay->slots[slot].steps;
	steps->count = 0;
	PC_TRY_ALLOC(vec_reserve(steps, stretch->count));
	struct step *step = steps->items;
	for (const struct placed_record *placed; (placed = time_stretch_next(stretch));) {
		bool given;
		struct pc_error *error = step_reader_read(reader, &placed->record,
			recording_position_cpu(recording, placed->position), step, &given);
		if (PC_UNLIKELY(error))
			return pc_error_wrap(error, "%s, at byte %ju",
				recording_position_name(recording, placed->position),
				(uintmax_t)position_offset(placed->position));
		step += given;
	}
	steps->count = (size_t)(step - steps->items);
	return NULL;
}

static struct pc_error *give_extra(struct replay *replay, uint64_t before_ns)
{
	for (; replay->next_extra < replay->extra.count; replay->next_extra++) {
		const struct step *step = &replay->extra.items[replay->next_extra];
		if (step->time_ns >= before_ns)
			break;
		PC_TRY(span_joiner_take(replay->joiner, step));
	}
	return NULL;
}

static struct pc_error *join_slots(void *context, size_t item, size_t first_slot, size_t slots)
{
	struct replay *replay = context;
	uint64_t last_ns = 0;
	for (size_t at = first_slot; at < first_slot + slots; at++) {
		const struct step_vec *steps = &replay->slots[at].steps;
		for (size_t number = 0; number < steps->count; number++) {
			const struct step *step = &steps->items[number];
			if (PC_UNLIKELY(step->time_ns >= replay->seam_ns)) {
				PC_TRY_ALLOC(vec_push(&replay->held, *step));
				continue;
			}
			if (PC_UNLIKELY(replay->next_extra < replay->extra.count))
				PC_TRY(give_extra(replay, step->time_ns));
			PC_TRY(span_joiner_take(replay->joiner, step));
			last_ns = step->time_ns;
		}
	}
	return last_ns ? span_joiner_advance(replay->joiner, last_ns) : NULL;
}

static size_t stretch_records(void *context)
{
	return STRETCH_RECORDS;
}

/* Both lists are in order, and steps of one time must stay in theirs. */
static struct pc_error *merge_held(struct replay *replay)
{
	const struct step_vec *extra = &replay->extra, *held = &replay->held;
	PC_DEINIT(vec) struct step_vec merged = { 0 };
	for (size_t one = replay->next_extra, other = 0;
		one < extra->count || other < held->count;) {
		bool takes_extra = other == held->count ||
			(one < extra->count &&
				extra->items[one].time_ns < held->items[other].time_ns);
		const struct step *step =
			takes_extra ? &extra->items[one++] : &held->items[other++];
		PC_TRY_ALLOC(vec_push(&merged, *step));
	}
	vec_deinit(&replay->extra);
	replay->extra = merged;
	merged = (struct step_vec){ 0 };
	replay->next_extra = replay->held.count = 0;
	return NULL;
}

static struct pc_error *read_piece(struct replay *replay, size_t piece)
{
	const struct input *input = replay->pieces.items[piece];
	const struct wave_work work = { read_stretch, join_slots, 1, stretch_records, replay };
	for (size_t at = 0; at < thread_pool_jobs(replay->pool); at++)
		PC_TRY(prepare_worker(replay, &replay->workers[at], piece));
	replay->seam_ns = piece + 1 < replay->pieces.count ? end_of(input) : UINT64_MAX;
	PC_TRY(recording_run_waves(input->recording, 0, replay->pool, &work));
	return merge_held(replay);
}

static void collect(void *context, struct span_table *table, struct span_period *period)
{
	struct replay *replay = context;
	uint64_t refused = 0;
	for (size_t at = 0; at < thread_pool_jobs(replay->pool); at++)
		if (replay->workers[at].stacks)
			refused += span_stacks_refused(replay->workers[at].stacks);
	period->doubts.refused_stacks = refused - replay->refused_stacks;
	replay->refused_stacks = refused;
}

static struct cpuset find_offline(const struct replay *replay)
{
	struct cpuset offline = { 0 };
	vec_for_each (piece, &replay->pieces) {
		if (!(*piece)->timeline)
			continue;
		vec_for_each (entry, &(*piece)->timeline->entries) {
			bool is_change =
				entry->kind == TIMELINE_ONLINE || entry->kind == TIMELINE_OFFLINE;
			if (is_change && entry->cpu >= 0 && entry->cpu < CPUSET_LIMIT)
				(entry->kind == TIMELINE_OFFLINE ? cpuset_add : cpuset_remove)(
					&offline, entry->cpu);
		}
	}
	return offline;
}

/* Our timeline starts before the events do. perf tells no start, and may have no sample. */
static uint64_t first_watched_ns(const struct input *input)
{
	return input->recording->totals.first_time ?: start_of(input);
}

static void warn_of_lacks(const struct replay *replay)
{
	const struct span_request *request = replay->request;
	const struct step_events *events = &replay->events.items[0];
	if (request->wants_stacks && !(events->sight & SIGHT_STACKS))
		notes_add(request->notes, NOTE_WARNING,
			"the recording has no stacks to show: record with -g");
	bool sees_leaving = !(request->consumer->kinds & SPANS_OF_SCHEDULER) &&
		events->sight & SIGHT_SWITCH_RECORDS;
	if (replay->misses_cpus && !events->has_migrations && !sees_leaving)
		notes_add(request->notes, NOTE_WARNING,
			"only some CPUs were recorded, so the times of threads that are not pinned to them "
			"may be missing or too long: record all CPUs, or add -e cpu-migrations/period=1/");
}

static struct pc_error *create_joiner(struct replay *replay)
{
	const struct input *first = replay->pieces.items[0];
	const struct input *last = replay->pieces.items[replay->pieces.count - 1];
	const struct timeline_entry *start = first->timeline ? first->timeline->start : NULL;
	struct span_joiner_options options = { .request = *replay->request,
		.input = first,
		.events = &replay->events.items[0],
		.targets_are_new =
			start && start->start.mode == TIMELINE_COMMAND && start->start.piece <= 1,
		.misses_cpus = replay->misses_cpus,
		.collect = collect,
		.context = replay };
	options.request.selection.first_ns = first->recording->totals.first_time;
	options.request.selection.last_ns = last->recording->totals.last_time;
	PC_TRY(span_joiner_create(&options, &replay->joiner));
	warn_of_lacks(replay);
	span_joiner_start(replay->joiner, first_watched_ns(first));
	return NULL;
}

struct pc_error *span_replay(const struct span_request *request, struct input *const *inputs,
	size_t count, struct thread_pool *pool)
{
	PC_DEINIT(replay) struct replay replay = { request, pool };
	PC_TRY(order_pieces(&replay, inputs, count));
	PC_TRY_ALLOC(replay.slots = parallel_states(
			     (unsigned)waves_slot_count(pool), sizeof(struct slot)));
	PC_TRY_ALLOC(
		replay.workers = parallel_states(thread_pool_jobs(pool), sizeof(struct worker)));
	vec_for_each (piece, &replay.pieces)
		replay.misses_cpus |= blind_spots_miss_cpus((*piece)->header, (*piece)->timeline);
	PC_TRY(create_joiner(&replay));
	vec_for_each (piece, &replay.pieces) {
		PC_TRY(add_blind_steps(&replay, *piece));
		PC_TRY(add_offline_steps(&replay, (*piece)->timeline));
	}
	vec_sort(&replay.extra, compare_steps);

	for (size_t piece = 0; piece < count; piece++)
		PC_TRY(read_piece(&replay, piece));
	PC_TRY(give_extra(&replay, UINT64_MAX));
	const struct input *last = replay.pieces.items[count - 1];
	const struct cpuset offline = find_offline(&replay);
	return span_joiner_finish(replay.joiner, end_of(last), last->tasks, &offline);
}
