/* The path of every sample: from the ring to the first of the chain.
 *
 * A drain hands the chain what lies between the ring's tail and head, in place, and then gives that
 * room back to the kernel. Two things depart from this, both only in the plain recording of a
 * command.
 *
 * Inline sideband. Every inherited event costs the workload time at each fork, once for each CPU,
 * so the first event carries the sideband in place of an event of its own. The sink finds those
 * records among the samples and copies them to the tracker. The kernel cannot wake us for them, so
 * the lane drains every 50 ms while records flow, in time to open a short-lived process's files.
 * A full ring may now have dropped sideband too. It had room for any sideband record until it came
 * within SIDEBAND_BYTES_LIMIT of being full, so the tracker is told to doubt the time since the
 * last sample before that point. Before Linux 6.0 the kernel owns up to a loss only ahead of a
 * later record, so there a ring that came so near to full is taken to have lost some.
 *
 * Deferred writing. A write for each of those frequent drains would cost about as much as all the
 * rest of the recording. So the sink may only note where the records are: the drain moves its own
 * tail past them, but does not publish it, and so the kernel leaves them alone. deferred_bytes is
 * the distance between the two tails. The sink's flush hook writes them, and the tail is then
 * published. That happens once they fill a quarter of the ring or are 400 ms old, and at every
 * drain that is not lazy, so a visit and the end find nothing deferred. A record that wraps is
 * joined in the ring's one spare buffer, which is safe, as the ring cannot wrap again before a
 * flush. Relabeled records lie in a buffer that the next batch reuses, and are never deferred.
 */
#include "capture/engine/drain.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"
#include "perfdata/sample.h"

#define RECORD_BYTES_LIMIT 65536

/* A record gets its time a little before it shows in the ring; a virtual CPU can stall between. */
#define WRITE_DELAY_NS (50 * NS_PER_MS)

/* A sink may defer this part of a ring, for this long: a kill must cost less than a second. */
#define DEFERRED_FRACTION 4
#define DEFERRED_NS (400 * NS_PER_MS)

struct pc_error *outlet_pass(const struct outlet *next, struct batch batch)
{
	for (; next && next->sink && batch.size; next++)
		if (next->sink->ops->batch)
			return next->sink->ops->batch(next->state, batch);
	return NULL;
}

/* Tells whether any are new. */
static bool note_losses(struct lane_engine *engine)
{
	const struct plan *plan = engine->events.plan;
	bool grew = false;
	for (size_t i = 0; i < plan->events.count; i++) {
		grew |= engine->lane.counts[i].lost != engine->losses[i];
		engine->lane.counts[i].lost = engine->losses[i];
	}
	if (grew)
		shared_publish(&engine->has_new_losses, true);
	return grew;
}

static void doubt_inline_sideband(struct lane_engine *engine)
{
	if (engine->events.plan->inline_sideband)
		tracker_doubt(engine->shared->setup->tracker, engine->drained_ns);
}

/* Before Linux 6.0 a loss shows only as a record, which comes ahead of the next one that fits. */
static void count_lost_records(struct lane_engine *engine, struct batch batch)
{
	enum { ID_AT = 8, COUNT_AT = 16, LEAST_SIZE = 24 };
	record_for_each (record, batch.bytes, batch.size) {
		if (record->type != PERF_RECORD_LOST || record->size < LEAST_SIZE)
			continue;
		const struct map_entry *entry = map_find(
			&engine->shared->setup->event_of_id, load_u64(record->bytes + ID_AT));
		engine->losses[entry ? entry->value : 0] += load_u64(record->bytes + COUNT_AT);
	}
	note_losses(engine);
}

static struct pc_error *deliver(struct lane_engine *engine, struct batch batch)
{
	struct buf *scratch = &engine->scratch;
	if (relabel_is_needed(&engine->relabeling, batch.bytes, batch.size)) {
		/* A ring cannot be written to. */
		if (batch.bytes != (const uint8_t *)scratch->bytes) {
			scratch->size = 0;
			buf_add(scratch, batch.bytes, batch.size);
			PC_TRY(buf_check(scratch));
		}
		relabel_records(&engine->relabeling, (uint8_t *)scratch->bytes, batch.size);
		batch.bytes = (const uint8_t *)scratch->bytes;
	}
	if (!cpu_events_counts_losses(&engine->events))
		count_lost_records(engine, batch);
	return outlet_pass(engine->outlets, batch);
}

static bool can_defer(const struct lane_engine *engine)
{
	const struct outlet *first = engine->outlets;
	return engine->events.plan->inline_sideband && first->sink->ops->flush && !first[1].sink &&
		!engine->relabeling.event_of_id.count && !engine->relabeling.announced;
}

static struct pc_error *flush_deferred(struct lane_engine *engine)
{
	gauge_set(&engine->deferred_bytes, 0);
	PC_TRY(engine->outlets->sink->ops->flush(engine->outlets->state));
	ring_release(&engine->events.samples.ring, 0);
	return NULL;
}

/* No sideband was lost while the ring had room for it, which it had for so many of these bytes. */
static void note_time_before_overflow(struct lane_engine *engine, struct batch batch, uint64_t size)
{
	struct sample_layout layout;
	sample_layout_init(&layout, &engine->events.plan->events.items[0].attr);
	record_for_each (record, batch.bytes, batch.size) {
		if ((size_t)(record->bytes - batch.bytes) >= size)
			break;
		if (record->type == PERF_RECORD_SAMPLE)
			engine->drained_ns = load_u64(record->bytes + layout.time_at);
	}
}

static struct pc_error *drain_forward(
	struct lane_engine *engine, uint64_t now_ns, bool lazy, bool *ret_was_full)
{
	struct ring *ring = &engine->events.samples.ring;
	uint64_t head = ring_head(ring), old_tail = ring->tail - engine->deferred_bytes;
	uint64_t roomy_until = old_tail + ring->size - PC_MIN(ring->size, SIDEBAND_BYTES_LIMIT);
	if (!engine->deferred_bytes)
		engine->deferred_since_ns = now_ns;
	engine->lane.may_defer = can_defer(engine);
	while (ring->tail != head) {
		struct batch batch;
		PC_TRY(ring_peek(ring, head, &batch));
		if (engine->events.plan->inline_sideband && head > roomy_until &&
			ring->tail < roomy_until)
			note_time_before_overflow(engine, batch, roomy_until - ring->tail);
		PC_TRY(deliver(engine, batch));
		if (engine->lane.may_defer) {
			ring_skip(ring, batch.size);
			gauge_add(&engine->deferred_bytes, batch.size);
		} else {
			ring_release(ring, batch.size);
		}
	}
	if (engine->deferred_bytes &&
		(!lazy || engine->deferred_bytes >= ring->size / DEFERRED_FRACTION ||
			now_ns - engine->deferred_since_ns >= DEFERRED_NS))
		PC_TRY(flush_deferred(engine));
	uint64_t filled = ring_head(ring) - old_tail;
	if (old_tail + filled > roomy_until && !cpu_events_counts_losses(&engine->events))
		doubt_inline_sideband(engine);
	*ret_was_full = filled && filled + RECORD_BYTES_LIMIT >= ring->size;
	return NULL;
}

static struct pc_error *drain_backward(struct lane_engine *engine, uint64_t now_ns)
{
	struct event_ring *samples = &engine->events.samples;
	engine->scratch.size = 0;
	ioctl(samples->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	struct pc_error *error = ring_take_backward(&samples->ring, &engine->scratch);
	ioctl(samples->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
	PC_TRY(error);
	engine->lap_start_ns = now_ns;
	engine->lap_head = samples->ring.tail;
	return deliver(engine,
		(struct batch){ (const uint8_t *)engine->scratch.bytes, engine->scratch.size });
}

static struct pc_error *drain(struct lane_engine *engine, uint64_t now_ns, bool lazy)
{
	if (engine->broken)
		return NULL;
	bool may_have_lost = engine->events.samples.ring.page;
	struct pc_error *error = NULL;
	if (may_have_lost && engine->events.plan->request.sampling.overwrite)
		error = drain_backward(engine, now_ns);
	else if (may_have_lost)
		error = drain_forward(engine, now_ns, lazy, &may_have_lost);
	engine->broken = error;

	/* Asking costs a system call for each descriptor, so it needs a cause. */
	if (may_have_lost && cpu_events_counts_losses(&engine->events)) {
		cpu_events_read_losses(&engine->events, engine->losses);
		if (note_losses(engine))
			doubt_inline_sideband(engine);
	}
	engine->drained_ns = now_ns;
	engine->lane.oldest_ns = PC_MAX(engine->lane.oldest_ns, now_ns - WRITE_DELAY_NS);
	return error;
}

struct pc_error *lane_drain(struct lane_engine *engine, uint64_t now_ns)
{
	return drain(engine, now_ns, false);
}

struct pc_error *lane_drain_lazily(struct lane_engine *engine, uint64_t now_ns)
{
	return drain(engine, now_ns, true);
}

void lane_age_ring(struct lane_engine *engine, uint64_t now_ns)
{
	const struct ring *ring = &engine->events.samples.ring;
	uint64_t head = ring_head(ring);
	if (head == ring->tail)
		engine->lap_start_ns = now_ns;
	else if (engine->lap_head - head < ring->size)
		return;
	engine->lane.oldest_ns =
		PC_MAX(engine->lane.oldest_ns, engine->lap_start_ns - WRITE_DELAY_NS);
	engine->lap_start_ns = now_ns;
	engine->lap_head = head;
}
