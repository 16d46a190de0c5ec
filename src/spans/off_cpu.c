/* Feeds the records of recordings to wait pairings, in time order and split by thread.
 *
 * The pieces of a rotated recording form a series, whose pairings go on from one piece to the next.
 * The lanes move to a new piece one by one, so near a seam the two pieces overlap in time. The
 * moves of the old piece that are not before the seam are therefore held back, and are given out
 * among those of the new piece.
 */
#include "spans/off_cpu.h"

#include "perfdata/order/by_thread.h"
#include "perfdata/timeline.h"
#include "spans/wait_pairing.h"

#define NO_INPUT UINT32_MAX

struct part {
	const struct series *series;
	struct wait_pairing pairing;
	struct sample_decoder decoder;
	VEC(struct move) held;	       /* in time order, from next_held on */
	size_t next_held, held_before; /* those below held_before are from earlier pieces */
	struct arena held_samples;
	uint64_t last_ns;
} __attribute__((aligned(PC_CACHE_LINE)));

struct series {
	const struct input *const *inputs;
	const struct wait_sink *sink;
	struct pairing_sight sight;
	struct part *parts;

	/* The piece that is being read. */
	uint32_t input;
	uint32_t migration_event;
	uint64_t start_ns, seam_ns;
};

static void series_deinit(struct series *series)
{
	for (size_t at = 0; series->parts && at < series->sink->parts; at++) {
		wait_pairing_deinit(&series->parts[at].pairing);
		sample_decoder_deinit(&series->parts[at].decoder);
		vec_deinit(&series->parts[at].held);
		arena_deinit(&series->parts[at].held_samples);
	}
	free(series->parts);
	vec_deinit(&series->sight.blind);
	vec_deinit(&series->sight.pauses);
}

static struct pc_error *pass_on(void *context, const struct paired_wait *paired)
{
	struct part *part = context;
	const struct series *series = part->series;
	const struct move *start = paired->start;
	const struct input *input = series->inputs[start->source];
	struct wait wait = { .input = start->source,
		.position = start->placed.position,
		.state = paired->is_preempted ? STATE_PREEMPTED : STATE_SLEEPING,
		.has_stack = start->kind == MOVE_SAMPLE && !paired->is_unknown,
		.is_unknown = paired->is_unknown };
	struct sample *sample = &part->decoder.sample;

	if (wait.has_stack)
		PC_TRY(recording_decode_sample(
			input->recording, &part->decoder, &start->placed, &wait.sample));
	else
		*sample = (struct sample){ .time = start->placed.time,
			.count = 1,
			.pid = start->pid,
			.tid = start->tid,
			.cpu = start->cpu };
	sample->event = input->wait_event;
	sample->period = paired->to_ns - paired->from_ns;
	wait.sample = sample;
	return series->sink->take(series->sink->context, (size_t)(part - series->parts), &wait);
}

/** Leaves *move as it is if the sample is of no interest. */
static void read_sample_move(
	const struct series *series, const struct placed_record *placed, struct move *move)
{
	const struct input *input = series->inputs[series->input];
	const struct perf_record *record = &placed->record;
	uint32_t event = perf_header_sample_event(input->header, record);
	if (event == HEADER_NO_EVENT ||
		(event != input->wait_event && event != series->migration_event))
		return;
	const struct sample_layout *layout = &input->header->events.items[event].layout;
	if (!layout->pid_at || record->size < layout->fixed_size)
		return;
	move->kind = event == input->wait_event ? MOVE_SAMPLE : MOVE_MIGRATE;
	move->pid = load_u32(record->bytes + layout->pid_at);
	move->tid = load_u32(record->bytes + layout->pid_at + 4);
	move->cpu = layout->cpu_at ? load_u32(record->bytes + layout->cpu_at) : SAMPLE_NO_ID;
}

static struct pc_error *read_other_move(
	const struct series *series, const struct placed_record *placed, struct move *move)
{
	struct sideband record;
	PC_TRY(recording_parse_sideband(series->inputs[series->input]->recording, placed, &record));
	/* A piece starts by describing the tasks that are there already, as if they forked. */
	if (record.kind == SIDEBAND_FORK &&
		(record.task.synthesized || placed->time < series->start_ns))
		return NULL;
	if (record.kind != SIDEBAND_SWITCH)
		move->kind = record.kind == SIDEBAND_FORK ? MOVE_FORK : MOVE_EXIT;
	else if (record.context_switch.out)
		move->kind = record.context_switch.preempted ? MOVE_PREEMPT : MOVE_SLEEP;
	else
		move->kind = MOVE_RETURN;
	move->pid = record.pid;
	move->tid = record.tid;
	move->cpu = record.cpu;
	return NULL;
}

/** The tid is 0 if the record is no move. */
static struct pc_error *read_move(
	const struct series *series, const struct placed_record *placed, struct move *ret)
{
	uint32_t type = placed->record.type;
	*ret = (struct move){ .source = series->input, .placed = *placed };
	if (type == PERF_RECORD_SAMPLE)
		read_sample_move(series, placed, ret);
	else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
		type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		return read_other_move(series, placed, ret);
	return NULL;
}

static struct pc_error *select_thread(
	void *context, const struct placed_record *placed, uint64_t *ret_tid)
{
	struct move move;
	PC_TRY(read_move(context, placed, &move));
	/* Thread 0 is every CPU's idle task, and a thread that is being reaped has no id. */
	*ret_tid = move.tid && move.tid != SAMPLE_NO_ID ? move.tid : THREAD_NONE;
	return NULL;
}

static struct pc_error *release_held(struct part *part, uint64_t until_ns)
{
	while (part->next_held < part->held_before &&
		part->held.items[part->next_held].placed.time <= until_ns)
		PC_TRY(wait_pairing_take(&part->pairing, &part->held.items[part->next_held++]));
	return NULL;
}

static struct pc_error *visit_record(
	void *context, size_t number, const struct placed_record *placed)
{
	const struct series *series = context;
	struct part *part = &series->parts[number];
	struct move move;

	PC_TRY(read_move(series, placed, &move));
	PC_TRY(release_held(part, placed->time));
	part->last_ns = PC_MAX(part->last_ns, placed->time);
	if (PC_LIKELY(placed->time < series->seam_ns))
		return wait_pairing_take(&part->pairing, &move);
	move.placed.record.bytes =
		arena_copy(&part->held_samples, placed->record.bytes, placed->record.size);
	PC_TRY_ALLOC(move.placed.record.bytes && vec_push(&part->held, move));
	return NULL;
}

/** An event that samples every migration, or HEADER_NO_EVENT. */
static uint32_t find_migration_event(const struct perf_header *header)
{
	for (uint32_t at = 0; at < header->events.count; at++) {
		const struct perf_event_attr *attr = &header->events.items[at].attr;
		if (attr->type == PERF_TYPE_SOFTWARE &&
			attr->config == PERF_COUNT_SW_CPU_MIGRATIONS && !attr->freq &&
			attr->sample_period == 1 && !attr->exclude_kernel)
			return at;
	}
	return HEADER_NO_EVENT;
}

/** Sets *ret if the kernel gave any sample of a leaving thread. */
static struct pc_error *look_for_samples(const struct input *input, bool *ret)
{
	PC_DEINIT(chunk_reader) struct chunk_reader reader = { .as_stored = true };
	if (input->header->events.items[input->wait_event].attr.exclude_kernel)
		return NULL;
	for (size_t chunk = 0; !*ret && chunk < input->recording->chunk_count; chunk++) {
		if (!recording_chunk_info(input->recording, chunk).samples)
			continue;
		PC_TRY(chunk_reader_load(&reader, input->recording, chunk));
		for (struct perf_record record;
			!*ret && record_iter_next(&reader.records, &record);)
			*ret = record.type == PERF_RECORD_SAMPLE &&
				perf_header_sample_event(input->header, &record) ==
					input->wait_event;
	}
	return NULL;
}

static struct pc_error *add_sight(struct pairing_sight *sight, const struct input *input)
{
	sight->misses_cpus |= blind_spots_miss_cpus(input->header, input->timeline);
	sight->has_migrations &= find_migration_event(input->header) != HEADER_NO_EVENT;
	PC_TRY(look_for_samples(input, &sight->has_samples));
	PC_TRY(blind_spots_add_pauses(&sight->pauses, input->timeline));
	return blind_spots_add_all(&sight->blind, input->recording, input->timeline);
}

static struct pc_error *read_piece(struct series *series, uint32_t number, bool is_first,
	bool is_last, struct thread_pool *pool)
{
	const struct input *input = series->inputs[number];
	const struct thread_work work = { select_thread, visit_record, series->sink->parts,
		series };

	series->input = number;
	series->migration_event =
		series->sight.misses_cpus ? find_migration_event(input->header) : HEADER_NO_EVENT;
	series->start_ns = is_first ? 0 : input->timeline->start->time_ns;
	series->seam_ns = is_last ? UINT64_MAX : input->timeline->end->time_ns;
	PC_TRY(recording_visit_by_thread(input->recording, WALK_AS_STORED, pool, &work));
	for (struct part *part = series->parts; part < series->parts + work.parts; part++) {
		PC_TRY(release_held(part, UINT64_MAX));
		part->held_before = part->held.count;
	}
	return NULL;
}

/** next takes each piece to the one that continues it. */
static struct pc_error *read_series(const struct input *const *inputs, const uint32_t *next,
	uint32_t first, struct thread_pool *pool, const struct wait_sink *sink)
{
	PC_DEINIT(series) struct series series = { inputs, sink, .sight.has_migrations = true };
	PC_TRY_ALLOC(series.parts = parallel_states((unsigned)sink->parts, sizeof(struct part)));
	struct part *parts_end = series.parts + sink->parts;
	for (struct part *part = series.parts; part < parts_end; part++) {
		part->series = &series;
		part->pairing = (struct wait_pairing){ &series.sight, pass_on, part };
	}
	for (uint32_t at = first; at != NO_INPUT; at = next[at])
		PC_TRY(add_sight(&series.sight, inputs[at]));
	blind_spots_settle(&series.sight.blind);
	blind_spots_settle(&series.sight.pauses);
	for (uint32_t at = first; at != NO_INPUT; at = next[at])
		PC_TRY(read_piece(&series, at, at == first, next[at] == NO_INPUT, pool));

	const struct input *last = inputs[series.input];
	uint64_t end_ns = last->timeline && last->timeline->end ? last->timeline->end->time_ns :
								  last->recording->totals.last_time;
	for (const struct part *part = series.parts; part < parts_end; part++)
		end_ns = PC_MAX(end_ns, part->last_ns);
	for (struct part *part = series.parts; part < parts_end; part++)
		PC_TRY(wait_pairing_finish(&part->pairing, end_ns));
	return NULL;
}

struct pc_error *off_cpu_read(const struct input *const *inputs, size_t count,
	struct thread_pool *pool, const struct wait_sink *sink)
{
	PC_AUTO_FREE uint32_t *next = calloc(count, sizeof(*next));
	PC_AUTO_FREE bool *continues = calloc(count, sizeof(*continues));
	PC_TRY_ALLOC(next && continues);
	for (size_t at = 0; at < count; at++) {
		next[at] = NO_INPUT;
		for (uint32_t other = 0; other < count && next[at] == NO_INPUT; other++) {
			if (!continues[other] && inputs[at]->has_waits &&
				inputs[other]->has_waits &&
				timeline_continues(inputs[at]->timeline, inputs[other]->timeline)) {
				next[at] = other;
				continues[other] = true;
			}
		}
	}
	for (uint32_t at = 0; at < count; at++)
		if (inputs[at]->has_waits && !continues[at])
			PC_TRY(read_series(inputs, next, at, pool, sink));
	return NULL;
}
