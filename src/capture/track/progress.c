/* Waiting for the tracker.
 *
 * The tracker clears pass_wanted before it reads the clock for a pass. So a thread that finds the
 * flag set can count on a pass that covers all that it has seen, and only the first of many has to
 * make a system call. Sleepers wait on a futex that counts announcements: one that reads the count,
 * finds its condition unmet and then sleeps cannot miss an announcement in between.
 */
#include "capture/track/progress.h"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

void progress_ask_for_pass(struct tracker_progress *progress, bool urgent)
{
	bool was_urgent = urgent && shared_swap(&progress->pass_is_urgent, true);
	bool was_wanted = shared_swap(&progress->pass_wanted, true);
	if (!was_wanted || (urgent && !was_urgent))
		eventfd_write(progress->wake_fd, 1);
}

void progress_raise_doubt(struct tracker_progress *progress, uint64_t from_ns)
{
	/* The end goes first, so whoever takes the start finds an end that is late enough. */
	for (uint64_t known_ns = 0, now_ns = clock_now_ns(); known_ns < now_ns;)
		if (shared_swap_if(&progress->doubt_until_ns, &known_ns, now_ns))
			break;
	from_ns = PC_MAX(from_ns, 1);
	for (uint64_t known_ns = 0; !known_ns || from_ns < known_ns;)
		if (shared_swap_if(&progress->doubt_ns, &known_ns, from_ns))
			break;
	progress_ask_for_pass(progress, true);
}

void progress_announce(struct tracker_progress *progress)
{
	shared_add(&progress->changes, 1);
	if (shared_add(&progress->sleepers, 0))
		syscall(SYS_futex, &progress->changes, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL,
			0);
}

static bool is_stalled(const struct tracker_progress *progress)
{
	return !shared_observe(&progress->running) ||
		shared_observe(&progress->complete_ns) < gauge_read(&progress->stalled_ns);
}

bool progress_await(struct tracker_progress *progress, bool urgent,
	bool (*is_met)(const void *context), const void *context)
{
	/* Time is counted in slices, so that a stop of the whole process is no stall. */
	enum { SLICES = 8 };
	const struct timespec slice = clock_timespec(TRACKER_WAIT_LIMIT_NS / SLICES);
	for (unsigned idle_slices = 0; idle_slices < SLICES; urgent = false) {
		uint32_t changes = shared_observe(&progress->changes);
		if (is_met(context))
			return true;
		if (is_stalled(progress))
			return false;
		progress_ask_for_pass(progress, urgent);
		shared_add(&progress->sleepers, 1);
		syscall(SYS_futex, &progress->changes, FUTEX_WAIT_PRIVATE, changes, &slice, NULL,
			0);
		shared_add(&progress->sleepers, -1U);
		idle_slices += shared_observe(&progress->changes) == changes;
	}
	gauge_set(&progress->stalled_ns, clock_now_ns());
	return false;
}

struct awaited_time {
	const struct tracker_progress *progress;
	uint64_t time_ns;
};

static bool is_complete(const void *context)
{
	const struct awaited_time *awaited = context;
	return shared_observe(&awaited->progress->complete_ns) > awaited->time_ns;
}

bool progress_await_time(struct tracker_progress *progress, bool urgent, uint64_t time_ns)
{
	return progress_await(
		progress, urgent, is_complete, &(struct awaited_time){ progress, time_ns });
}
