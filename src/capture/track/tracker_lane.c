/* A lane's side of the tracker. */
#include "base/atomics.h"
#include "capture/track/state.h"

/* A tracker that is stuck on a disk must not cost more samples than that. */
#define WAIT_LIMIT_NS (2 * NS_PER_S)

/* Past this much, set-aside records do not wait for the tracker to wake by itself. */
#define INBOX_WAKE_BYTES (256 << 10)

/* What tells one mapped file from another in a MMAP2: the build id, or the device and inode. */
enum { MMAP2_IDENTITY_AT = 40, MMAP2_IDENTITY_SIZE = 24 };

static struct lane_state *state_of(struct tracker_lane *lane)
{
	return PC_CONTAINER_OF(lane, struct lane_state, shown);
}

struct pc_error *tracker_lane_join(struct tracker *tracker, struct tracker_lane **ret)
{
	PC_AUTO_FREE struct lane_state *lane = calloc(1, sizeof(*lane));
	PC_TRY_ALLOC(lane);
	lane->tracker = tracker;
	pthread_mutex_lock(&tracker->inbox_lock);
	lane->oldest_ns = lane->seen_since_ns = clock_now_ns();
	bool added = vec_push(&tracker->lanes, lane);
	pthread_mutex_unlock(&tracker->inbox_lock);
	PC_TRY_ALLOC(added);
	*ret = &PC_MOVE(lane)->shown;
	return NULL;
}

void tracker_lane_leave(struct tracker_lane *shown)
{
	if (!shown)
		return;
	struct lane_state *lane = state_of(shown);
	struct tracker *tracker = lane->tracker;
	pthread_mutex_lock(&tracker->inbox_lock);
	for (size_t at = tracker->lanes.count; at-- > 0;)
		if (tracker->lanes.items[at] == lane)
			tracker->lanes.items[at] = tracker->lanes.items[--tracker->lanes.count];
	pthread_mutex_unlock(&tracker->inbox_lock);
	free(lane);
}

void tracker_lane_report_pid(struct tracker_lane *lane, uint32_t pid)
{
	struct tracker *tracker = state_of(lane)->tracker;
	lane->seen[pid % TRACKER_SEEN_SLOTS] = pid;
	if (!pid || pid == SAMPLE_NO_ID)
		return;
	pthread_mutex_lock(&tracker->inbox_lock);
	bool first = !tracker->inbox.sampled.count;
	if (!vec_push(&tracker->inbox.sampled, pid))
		tracker->inbox.failed = true;
	pthread_mutex_unlock(&tracker->inbox_lock);
	if (first && sweep_is_busy(tracker->sweep))
		tracker_wake(tracker);
}

/* Whether the records map a file that this lane has not met: only that cannot wait. */
static bool brings_new_file(struct lane_state *lane, const uint8_t *records, size_t size)
{
	bool found = false;
	for (size_t at = 0; at < size;) {
		struct perf_record record = perf_record_at(records + at);
		at += record.size;
		if (record.type != PERF_RECORD_MMAP2)
			continue;
		uint64_t hash = hash_bytes(record.bytes + MMAP2_IDENTITY_AT, MMAP2_IDENTITY_SIZE);
		/* Slots go in pairs, or two files that share one would wake it at every exec. */
		uint64_t *pair = &lane->familiar[hash % (TRACKER_SEEN_SLOTS / 2) * 2];
		if (pair[0] == hash || pair[1] == hash)
			continue;
		pair[1] = pair[0];
		pair[0] = hash;
		found = true;
	}
	return found;
}

void tracker_lane_sideband(struct tracker_lane *shown, const void *records, size_t size)
{
	struct lane_state *lane = state_of(shown);
	struct tracker *tracker = lane->tracker;
	pthread_mutex_lock(&tracker->inbox_lock);
	buf_add(&tracker->inbox.records, records, size);
	bool much = tracker->inbox.records.size > INBOX_WAKE_BYTES;
	pthread_mutex_unlock(&tracker->inbox_lock);
	if (brings_new_file(lane, records, size) || much)
		tracker_wake(tracker);
}

bool tracker_lane_sweep(struct tracker_lane *lane)
{
	return sweep_step(state_of(lane)->tracker->sweep);
}

/* Waits for a pass that begins after now. */
static void await_pass(struct tracker *tracker)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + WAIT_LIMIT_NS);
	pthread_mutex_lock(&tracker->inbox_lock);
	uint64_t wanted = tracker->passes_begun + 1;
	tracker_wake(tracker);
	while (tracker->running && tracker->passes_done < wanted &&
		pthread_cond_timedwait(&tracker->passed, &tracker->inbox_lock, &deadline) == 0)
		;
	pthread_mutex_unlock(&tracker->inbox_lock);
}

/* The lock orders this with the tracker's look at all lanes, which a plain store would not. */
static void come_back(struct lane_state *lane, uint64_t time_ns)
{
	pthread_mutex_lock(&lane->tracker->inbox_lock);
	shared_publish(&lane->oldest_ns, time_ns);
	pthread_mutex_unlock(&lane->tracker->inbox_lock);
}

const struct tracker_cached_task *tracker_lane_fetch(
	struct tracker_lane *shown, uint32_t pid, uint32_t tid, uint64_t time)
{
	struct lane_state *lane = state_of(shown);
	struct tracker *tracker = lane->tracker;
	if (lane->oldest_ns == UINT64_MAX)
		come_back(lane, time);
	tracker_lane_sampled(shown, pid);

	struct tracker_cached_task *slot = &shown->cached[tid % TRACKER_TASK_SLOTS];
	uint32_t *asked = &lane->asked[pid % TRACKER_SEEN_SLOTS];
	uint64_t complete_ns = shared_observe(&tracker->complete_to_ns);
	tasks_find(tracker->tasks, pid, tid, time, &slot->task);
	bool wanting = !slot->task.comm || tracker->options.owners;
	if (time >= complete_ns || (wanting && *asked != pid)) {
		*asked = pid;
		await_pass(tracker);
		complete_ns = shared_observe(&tracker->complete_to_ns);
		tasks_find(tracker->tasks, pid, tid, time, &slot->task);
	}
	slot->task.until = PC_MIN(slot->task.until, PC_MAX(complete_ns, time + 1));
	slot->ids = (uint64_t)pid << 32 | tid;
	slot->stamp = ++lane->stamp;
	lane->has_cached = true;
	return slot;
}

void tracker_lane_release(struct tracker_lane *shown, uint64_t oldest_ns)
{
	struct lane_state *lane = state_of(shown);
	for (size_t at = 0; lane->has_cached && at < TRACKER_TASK_SLOTS; at++)
		shown->cached[at].task.until = 0;
	lane->has_cached = false;
	/* Ids are used again. */
	if (oldest_ns > lane->seen_since_ns + NS_PER_S) {
		lane->seen_since_ns = PC_MIN(oldest_ns, clock_now_ns());
		memset(shown->seen, 0, sizeof(shown->seen));
		memset(lane->asked, 0, sizeof(lane->asked));
	}
	if (lane->oldest_ns == UINT64_MAX)
		come_back(lane, oldest_ns);
	else
		shared_publish(&lane->oldest_ns, oldest_ns);
}
