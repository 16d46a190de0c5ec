/* Counts samples by thread and probe on each lane, and adds the lanes up. */
#include "capture/count/probe_hits.h"

#include "base/atomics.h"
#include "capture/capture.h"
#include "capture/track/tracker.h"
#include "perfdata/record_iter.h"

struct lane_hits {
	const struct probe_hits *hits;
	struct lane *lane;
	uint64_t counts[]; /* as the totals */
};

struct pc_error *probe_hits_init(struct probe_hits *hits)
{
	for (uint32_t i = 0; i < hits->plan->count; i++) {
		if (!hits->plan->items[i].is_sampled)
			continue;
		struct event_spec spec = *hits->plan->items[i].spec;
		spec.leader = spec.primary = (uint32_t)hits->events.count;
		spec.given &= EVENT_GIVEN_PRIVILEGE;
		spec.call_graph = NULL;
		spec.sample_read = false;
		spec.attr.sample_regs_intr = 0;
		PC_TRY_ALLOC(vec_push(&hits->events, spec) && vec_push(&hits->counters, i));
	}
	return NULL;
}

static size_t cell_count(const struct probe_hits *hits)
{
	return PC_MAX(hits->row_count, 1) * hits->events.count;
}

struct pc_error *probe_hits_begin(
	struct probe_hits *hits, const struct capture_setup *setup, const struct counts *rows)
{
	hits->row_count = rows->rows.count;
	for (size_t i = 0; i < hits->row_count; i++) {
		struct map_entry *entry =
			map_insert(&hits->row_of_thread, (uint32_t)rows->rows.items[i]->tid, NULL);
		PC_TRY_ALLOC(entry);
		entry->value = i;
	}
	PC_TRY_ALLOC(hits->totals = calloc(cell_count(hits), sizeof(uint64_t)));
	return event_layouts_init(&hits->layouts, setup);
}

struct pc_error *probe_hits_lane_open(
	const struct probe_hits *hits, struct lane *lane, void **ret_state)
{
	struct lane_hits *own = calloc(1, sizeof(*own) + cell_count(hits) * sizeof(uint64_t));
	PC_TRY_ALLOC(own);
	own->hits = hits;
	own->lane = lane;
	*ret_state = own;
	return NULL;
}

/* As with an inherited counter, a task that was born later counts for the thread that it came from.
 */
static size_t row_of(
	struct lane_hits *own, const struct sample_layout *layout, const struct perf_record *record)
{
	const struct map *rows = &own->hits->row_of_thread;
	uint32_t pid = load_u32(record->bytes + layout->pid_at);
	uint32_t tid = load_u32(record->bytes + layout->pid_at + 4);
	if (own->hits->row_count <= 1)
		return 0;
	const struct map_entry *row = map_find(rows, tid);
	if (row)
		return row->value;
	const struct task *task = tracker_lane_task(
		own->lane->tracker, pid, tid, load_u64(record->bytes + layout->time_at))
					  ->last_known;
	row = map_find(rows, task->elder_tid) ?: map_find(rows, task->elder_pid);
	return row ? row->value : 0;
}

struct pc_error *probe_hits_batch(void *state, struct batch batch)
{
	struct lane_hits *own = state;
	const struct probe_hits *hits = own->hits;
	record_for_each (record, batch.bytes, batch.size) {
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		size_t event = event_layouts_find(&hits->layouts, record->bytes);
		size_t row = row_of(own, &hits->layouts.items[event], record);
		own->counts[row * hits->events.count + event]++;
	}
	return NULL;
}

struct pc_error *probe_hits_lane_close(void *state)
{
	free(state);
	return NULL;
}

static struct pc_error *add_lane(void *context, struct lane *lane, void *state)
{
	struct probe_hits *hits = context;
	const struct lane_hits *own = state;
	for (size_t i = 0; i < cell_count(hits); i++)
		if (own->counts[i])
			shared_add(&hits->totals[i], own->counts[i]);
	for (size_t i = 0; i < hits->events.count; i++)
		shared_add(&hits->lost, lane->counts[i].lost);
	return NULL;
}

struct pc_error *probe_hits_read(struct probe_hits *hits, struct sink *sink, struct counts *counts)
{
	memset(hits->totals, 0, cell_count(hits) * sizeof(uint64_t));
	hits->lost = 0;
	PC_TRY(capture_visit_lanes(hits->layouts.setup->capture, sink, add_lane, hits));
	uint64_t on_ns = counts->elapsed_ns - PC_MIN(counts->paused_ns, counts->elapsed_ns);
	for (size_t row = 0; row < hits->row_count; row++)
		for (size_t i = 0; i < hits->events.count; i++)
			counts->rows.items[row]->readings[hits->counters.items[i]] =
				(struct reading){ hits->totals[row * hits->events.count + i], on_ns,
					on_ns, true };
	return NULL;
}

void probe_hits_deinit(struct probe_hits *hits)
{
	event_list_deinit(&hits->events);
	vec_deinit(&hits->counters);
	event_layouts_deinit(&hits->layouts);
	map_deinit(&hits->row_of_thread);
	free(hits->totals);
}
