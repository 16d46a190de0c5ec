/* Lines up each thread's switches, from all CPUs, and pairs each leaving with the next return. */
#include "profile/off_cpu.h"

#include "base/parallel.h"
#include "base/parallel_sort.h"
#include "base/text.h"
#include "perfdata/recording.h"
#include "perfdata/timeline.h"

/** In the order that they have at one instant. */
enum move_kind { MOVE_FORK, MOVE_IN, MOVE_EXIT, MOVE_SAMPLE, MOVE_SLEEP, MOVE_PREEMPT };

struct move {
	uint64_t time_ns;
	uint32_t pid, tid, cpu, kind;
};

struct move_vec {
	VEC_FIELDS(struct move);
};

struct collector {
	struct chunk_reader reader;
	struct move_vec moves;
} __attribute__((aligned(PC_CACHE_LINE)));

struct collecting {
	const struct recording *recording;
	uint32_t event;
	struct thread_pool *pool;
	struct collector *collectors;
};

static void collecting_deinit(struct collecting *collecting)
{
	for (unsigned i = 0; collecting->collectors && i < thread_pool_jobs(collecting->pool);
		i++) {
		chunk_reader_deinit(&collecting->collectors[i].reader);
		vec_deinit(&collecting->collectors[i].moves);
	}
	free(collecting->collectors);
}

static struct pc_error *add_move(struct move_vec *moves, struct move move)
{
	/* Thread 0 is every CPU's idle task, and a thread that is being reaped has no id. */
	if (move.tid && move.tid != SAMPLE_NO_ID)
		PC_TRY_ALLOC(vec_push(moves, move));
	return NULL;
}

static struct pc_error *collect_sideband(void *moves, const struct sideband *record)
{
	struct move move = { record->time, record->pid, record->tid, record->cpu };
	if (record->kind == SIDEBAND_FORK || record->kind == SIDEBAND_EXIT)
		move.kind = record->kind == SIDEBAND_FORK ? MOVE_FORK : MOVE_EXIT;
	else if (record->kind != SIDEBAND_SWITCH)
		return NULL;
	else if (record->context_switch.out)
		move.kind = record->context_switch.preempted ? MOVE_PREEMPT : MOVE_SLEEP;
	else
		move.kind = MOVE_IN;
	return add_move(moves, move);
}

static struct pc_error *collect_record(const struct collecting *collecting,
	const struct placed_record *placed, struct move_vec *moves)
{
	const struct perf_header *header = &collecting->recording->header;
	uint32_t type = placed->record.type;
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
		struct sideband record;
		PC_TRY(recording_parse_sideband(collecting->recording, placed, &record));
		return collect_sideband(moves, &record);
	}
	if (type != PERF_RECORD_SAMPLE ||
		perf_header_sample_event(header, &placed->record) != collecting->event)
		return NULL;
	struct sample sample;
	PC_TRY(sample_parse(
		&header->events.items[collecting->event].layout, &placed->record, &sample));
	return add_move(moves,
		(struct move){ sample.time, sample.pid, sample.tid, sample.cpu, MOVE_SAMPLE });
}

static struct pc_error *collect_chunk(void *context, size_t chunk, unsigned worker)
{
	const struct collecting *collecting = context;
	struct collector *collector = &collecting->collectors[worker];
	PC_TRY(chunk_reader_load(&collector->reader, collecting->recording, chunk));
	for (struct placed_record placed; chunk_reader_next_record(&collector->reader, &placed);)
		PC_TRY(collect_record(collecting, &placed, &collector->moves));
	return NULL;
}

static int compare_moves(const void *a, const void *b, void *context)
{
	const struct move *x = a, *y = b;
	return PC_COMPARE(x->tid, y->tid)	   ?:
		PC_COMPARE(x->time_ns, y->time_ns) ?:
		PC_COMPARE(x->kind, y->kind)	   ?:
						     PC_COMPARE(x->cpu, y->cpu);
}

static struct pc_error *collect(const struct recording *recording, uint32_t event,
	struct thread_pool *pool, struct move_vec *moves)
{
	PC_DEINIT(collecting) struct collecting collecting = { recording, event, pool };
	PC_TRY_ALLOC(collecting.collectors =
			     parallel_states(thread_pool_jobs(pool), sizeof(struct collector)));
	PC_TRY(parallel_for(recording->chunk_count, pool, collect_chunk, &collecting));
	PC_TRY(recording_visit_sideband(recording, collect_sideband, moves));
	for (unsigned i = 0; i < thread_pool_jobs(pool); i++) {
		struct move_vec *found = &collecting.collectors[i].moves;
		PC_TRY_ALLOC(vec_append(moves, found->items, found->count));
		vec_deinit(found);
	}
	return parallel_sort(
		moves->items, moves->count, sizeof(struct move), compare_moves, NULL, pool);
}

/** One thread, as its moves go by. */
struct follower {
	const struct move *sample, *out; /* each while it waits for its other half */
	bool exited;
};

static struct pc_error *end_absence(
	struct off_cpu *off_cpu, const struct follower *thread, uint64_t end_ns)
{
	const struct move *out = thread->out;
	struct absence absence = {
		.time_ns = (thread->sample ?: out)->time_ns,
		.length_ns = end_ns - out->time_ns,
		.pid = out->pid,
		.tid = out->tid,
		.cpu = out->cpu,
		.state = out->kind == MOVE_PREEMPT ? STATE_PREEMPTED : STATE_SLEEPING,
		.sampled = thread->sample,
	};
	PC_TRY_ALLOC(vec_push(&off_cpu->absences, absence));
	return NULL;
}

/** Where a lost record breaks the pattern of out and in, the stretch is dropped, not guessed. */
static struct pc_error *follow(
	struct off_cpu *off_cpu, struct follower *thread, const struct move *move)
{
	if (move->kind == MOVE_FORK) {
		*thread = (struct follower){ 0 };
	} else if (move->kind == MOVE_IN) {
		if (thread->out)
			PC_TRY(end_absence(off_cpu, thread, move->time_ns));
		*thread = (struct follower){ .exited = thread->exited };
	} else if (move->kind == MOVE_SAMPLE) {
		off_cpu->has_stacks = true;
		thread->sample = move;
		thread->out = NULL;
	} else {
		bool exits = move->kind == MOVE_EXIT;
		*thread = (struct follower){ .sample = thread->out || exits ? NULL : thread->sample,
			.out = exits ? NULL : move,
			.exited = thread->exited || exits };
	}
	return NULL;
}

static struct pc_error *pair_moves(
	struct off_cpu *off_cpu, const struct move_vec *moves, uint64_t end_ns)
{
	vec_for_each (move, moves)
		end_ns = PC_MAX(end_ns, move->time_ns);
	struct follower thread = { 0 };
	vec_for_each (move, moves) {
		PC_TRY(follow(off_cpu, &thread, move));
		if (move + 1 < moves->items + moves->count && move[1].tid == move->tid)
			continue;
		if (thread.out && !thread.exited)
			PC_TRY(end_absence(off_cpu, &thread, end_ns));
		thread = (struct follower){ 0 };
	}
	return NULL;
}

/** perf's event of this name comes from BPF, and its periods are times already. */
static bool needs_pairing(const struct header_event *event)
{
	return text_starts_with(event->name, OFF_CPU_EVENT_NAME) &&
		event->attr.type == PERF_TYPE_SOFTWARE &&
		(event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
			event->attr.config == PERF_COUNT_SW_DUMMY);
}

struct pc_error *off_cpu_create(
	const struct input *input, struct thread_pool *pool, struct off_cpu **ret)
{
	const struct perf_header *header = input->header;
	uint32_t event = 0;
	while (event < header->events.count && !needs_pairing(&header->events.items[event]))
		event++;
	*ret = NULL;
	if (event == header->events.count)
		return NULL;

	PC_SCOPED(off_cpu) struct off_cpu *off_cpu = calloc(1, sizeof(*off_cpu));
	PC_TRY_ALLOC(off_cpu);
	off_cpu->event = event;
	PC_DEINIT(vec) struct move_vec moves = { 0 };
	PC_TRY(collect(input->recording, event, pool, &moves));
	const struct timeline_entry *end = input->timeline ? input->timeline->end : NULL;
	PC_TRY(pair_moves(
		off_cpu, &moves, end ? end->time_ns : input->recording->totals.last_time));
	*ret = PC_MOVE(off_cpu);
	return NULL;
}

void off_cpu_destroy(struct off_cpu *off_cpu)
{
	if (!off_cpu)
		return;
	vec_deinit(&off_cpu->absences);
	free(off_cpu);
}

static int compare_absences(const void *a, const void *b)
{
	const struct absence *x = a, *y = b;
	return PC_COMPARE(x->tid, y->tid) ?: PC_COMPARE(x->time_ns, y->time_ns);
}

const struct absence *off_cpu_find(const struct off_cpu *off_cpu, const struct sample *sample)
{
	if (!off_cpu->absences.count)
		return NULL;
	const struct absence wanted = { .time_ns = sample->time, .tid = sample->tid };
	return bsearch(&wanted, off_cpu->absences.items, off_cpu->absences.count, sizeof(wanted),
		compare_absences);
}
