/* The states of a thread, and what each move makes of them.
 *
 * A thread's moves come in the order sample, leaving, return, again and again. A wait lasts from a
 * leaving to the next return. It is believed only where the thread cannot have run in between:
 *
 * - In a blind spot the thread may have returned and left again. So a wait is known up to the first
 *   blind spot that it meets, and the rest of it is unknown. A running thread may likewise have
 *   waited there, so that time is unknown too.
 * - If the order is broken, a move is missing. A wait that has no return is known only up to a
 * blind spot that explains this. Otherwise it is unknown, as is a sample without a leaving.
 * - If some CPUs are not watched, a wait is known only if the thread came back
 *   without a migration. The kernel reports that after the return, so the verdict waits for the
 *   thread's next move.
 *
 * A leaving without a sample, far from any blind spot, had its sample filtered out on purpose. Its
 * wait is left out too.
 */
#include "spans/wait_pairing.h"

enum phase { RUNNING, SAMPLED, AWAY, AWAY_FILTERED, RETURNED };

struct paired_thread {
	enum phase phase;
	bool has_exited; /* it may still wait for a moment, but its last leaving has no return */
	bool is_preempted;
	uint64_t since_ns;    /* when it was last seen to run, or when it left */
	uint64_t returned_ns; /* in RETURNED */
	struct move start;    /* its sample, or else its latest move */
	struct buf sample_bytes;
};

static struct pc_error *emit(struct wait_pairing *pairing, const struct paired_thread *thread,
	uint64_t from_ns, uint64_t to_ns, bool is_unknown)
{
	const struct paired_wait wait = { &thread->start, from_ns, PC_MAX(from_ns, to_ns),
		thread->is_preempted, is_unknown };
	return pairing->emit(pairing->context, &wait);
}

/** Ends a wait at end_ns. It is known until known_ns at the most. */
static struct pc_error *end_wait(struct wait_pairing *pairing, const struct paired_thread *thread,
	uint64_t known_ns, uint64_t end_ns)
{
	const struct pairing_sight *sight = pairing->sight;
	if (sight->has_samples && thread->start.kind != MOVE_SAMPLE)
		known_ns = 0;
	if (known_ns >= end_ns)
		return emit(pairing, thread, thread->since_ns, end_ns, false);
	if (known_ns > thread->since_ns)
		PC_TRY(emit(pairing, thread, thread->since_ns, known_ns, false));
	return emit(pairing, thread, PC_MAX(known_ns, thread->since_ns), end_ns, true);
}

static uint64_t seen_until(const struct wait_pairing *pairing, const struct paired_thread *thread)
{
	return pairing->sight->misses_cpus ?
		0 :
		blind_spots_clear_until(&pairing->sight->blind, thread->since_ns);
}

/** Gives the verdict on a wait in RETURNED, now that no migration can follow after now_ns. */
static struct pc_error *judge_return(struct wait_pairing *pairing, struct paired_thread *thread,
	uint64_t now_ns, bool has_migrated)
{
	bool is_true = !has_migrated &&
		!blind_spots_overlap(&pairing->sight->blind, thread->since_ns, now_ns);
	PC_TRY(end_wait(pairing, thread, is_true ? UINT64_MAX : 0, thread->returned_ns));
	thread->phase = RUNNING;
	thread->since_ns = thread->start.placed.time = thread->returned_ns;
	return NULL;
}

/** Ends the thread's phase, on any move but the one that goes on with its wait. */
static struct pc_error *end_phase(
	struct wait_pairing *pairing, const struct paired_thread *thread, uint64_t now_ns)
{
	if (thread->has_exited || thread->phase == AWAY_FILTERED)
		return NULL;
	if (thread->phase == RUNNING) {
		uint64_t unseen_ns =
			blind_spots_overlap(&pairing->sight->blind, thread->since_ns, now_ns);
		return unseen_ns ? emit(pairing, thread, now_ns - unseen_ns, now_ns, true) : NULL;
	}
	uint64_t known_ns = thread->phase == AWAY ? seen_until(pairing, thread) : 0;
	return end_wait(pairing, thread, known_ns < now_ns ? known_ns : 0, now_ns);
}

static void enter(struct paired_thread *thread, enum phase phase, const struct move *move)
{
	thread->phase = phase;
	thread->since_ns = move->placed.time;
	thread->start = *move;
}

static struct pc_error *take_sample(
	struct wait_pairing *pairing, struct paired_thread *thread, const struct move *move)
{
	PC_TRY(end_phase(pairing, thread, move->placed.time));
	enter(thread, SAMPLED, move);
	thread->sample_bytes.size = 0;
	buf_add(&thread->sample_bytes, move->placed.record.bytes, move->placed.record.size);
	thread->start.placed.record.bytes = (const uint8_t *)thread->sample_bytes.bytes;
	return buf_check(&thread->sample_bytes);
}

static struct pc_error *take_leaving(
	struct wait_pairing *pairing, struct paired_thread *thread, const struct move *move)
{
	const struct pairing_sight *sight = pairing->sight;
	uint64_t now_ns = move->placed.time;
	bool was_blind = blind_spots_overlap(&sight->blind, thread->since_ns, now_ns);

	/* A sample from before a whole blind spot may be that of an earlier leaving. */
	if (thread->phase == SAMPLED &&
		(!was_blind || blind_spots_clear_until(&sight->blind, now_ns) == now_ns)) {
		thread->phase = AWAY;
		thread->since_ns = now_ns;
	} else {
		PC_TRY(end_phase(pairing, thread, now_ns));
		enter(thread, sight->has_samples && !was_blind ? AWAY_FILTERED : AWAY, move);
	}
	thread->is_preempted = move->kind == MOVE_PREEMPT;
	return NULL;
}

static struct pc_error *take_return(
	struct wait_pairing *pairing, struct paired_thread *thread, const struct move *move)
{
	const struct pairing_sight *sight = pairing->sight;
	uint64_t now_ns = move->placed.time;

	if (thread->phase == AWAY && sight->misses_cpus && sight->has_migrations &&
		thread->start.kind == MOVE_SAMPLE) {
		thread->phase = RETURNED;
		thread->returned_ns = now_ns;
		return NULL;
	}
	if (thread->phase == AWAY)
		PC_TRY(end_wait(pairing, thread, seen_until(pairing, thread), now_ns));
	else
		PC_TRY(end_phase(pairing, thread, now_ns));
	enter(thread, RUNNING, move);
	return NULL;
}

static struct pc_error *find_thread(
	struct wait_pairing *pairing, const struct move *move, struct paired_thread **ret)
{
	const struct map_entry *known = map_find(&pairing->thread_by_tid, move->tid);
	if (PC_LIKELY(known)) {
		*ret = &pairing->threads.items[known->value];
		return NULL;
	}
	struct map_entry *entry = vec_reserve(&pairing->threads, 1) ?
		map_insert(&pairing->thread_by_tid, move->tid, NULL) :
		NULL;
	PC_TRY_ALLOC(entry);
	entry->value = pairing->threads.count;
	PC_TRY_ALLOC(*ret = vec_add(&pairing->threads));
	enter(*ret, RUNNING, move);
	/* A thread whose fork was not seen has lived through all the pauses so far. */
	uint64_t now_ns = move->placed.time;
	uint64_t paused_ns = move->kind == MOVE_FORK ?
		0 :
		blind_spots_overlap(&pairing->sight->pauses, 0, now_ns);
	return paused_ns ? emit(pairing, *ret, now_ns - paused_ns, now_ns, true) : NULL;
}

struct pc_error *wait_pairing_take(struct wait_pairing *pairing, const struct move *move)
{
	struct paired_thread *thread;
	PC_TRY(find_thread(pairing, move, &thread));
	if (thread->phase == RETURNED)
		PC_TRY(judge_return(
			pairing, thread, move->placed.time, move->kind == MOVE_MIGRATE));

	switch (move->kind) {
	case MOVE_SAMPLE:
		return take_sample(pairing, thread, move);
	case MOVE_SLEEP:
	case MOVE_PREEMPT:
		return take_leaving(pairing, thread, move);
	case MOVE_RETURN:
		return take_return(pairing, thread, move);
	case MOVE_MIGRATE:
		return NULL;
	default:
		PC_TRY(end_phase(pairing, thread, move->placed.time));
		enter(thread, RUNNING, move);
		thread->has_exited = move->kind == MOVE_EXIT;
		buf_deinit(&thread->sample_bytes);
		return NULL;
	}
}

struct pc_error *wait_pairing_finish(struct wait_pairing *pairing, uint64_t end_ns)
{
	vec_for_each (thread, &pairing->threads) {
		if (thread->phase == RETURNED)
			PC_TRY(judge_return(pairing, thread, end_ns, false));
		if (thread->phase == AWAY && !thread->has_exited)
			PC_TRY(end_wait(pairing, thread, seen_until(pairing, thread), end_ns));
		else
			PC_TRY(end_phase(pairing, thread, end_ns));
	}
	return NULL;
}

void wait_pairing_deinit(struct wait_pairing *pairing)
{
	vec_for_each (thread, &pairing->threads)
		buf_deinit(&thread->sample_bytes);
	vec_deinit(&pairing->threads);
	map_deinit(&pairing->thread_by_tid);
}
