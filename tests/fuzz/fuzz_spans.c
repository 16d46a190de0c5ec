/* Any bytes as a recording, through the steps and the joiner to the text of each latency view. */
#include "as_file.h"
#include "base/clock.h"
#include "profile/input.h"
#include "spans/replay.h"
#include "sys/cgroup_paths.h"
#include "view/sched/latency.h"
#include "view/sched/map.h"
#include "view/sched/timehist.h"
#include "view/trace/trace.h"
#include "view/waits/waits.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void replay(struct input *input, struct span_consumer *consumer, uint64_t interval_ns)
{
	PC_SCOPED(cgroup_paths) struct cgroup_paths *cgroups = NULL;
	if (!consumer || pc_failed(cgroup_paths_create(NULL, &cgroups)))
		abort();
	const struct span_request request = { consumer, .interval_ns = interval_ns,
		.max_bytes = 1 << 20, .slowest = 3, .max_depth = 64, .cgroups = cgroups };
	pc_failed(span_replay(&request, &input, 1, NULL));
}

static void show_scheduler(struct input *input, int fd, bool json)
{
	static const struct cpuset all_cpus;
	static const struct sample_filter all_times;
	static const struct u32_vec all_pids;
	const struct sched_options options = { "sched", json ? SCHED_BY_CPU : SCHED_BY_THREAD, json,
		.histogram = true, .slowest = 3, .max_bytes = 1 << 20, &all_cpus, &all_times,
		&all_pids, .fd = fd };
	const struct latency_order order = { .count = 1 };
	const struct timehist_options lines = { .with_summary = true,
		.wakeups = true,
		.migrations = true,
		.pre_migration = true,
		.state = true,
		.next = true,
		.frames = 5 };
	const struct sched_map_options map = { .compact = true };
	PC_AUTO_FREE struct span_consumer *latency = sched_latency_create(&options, &order);
	PC_AUTO_FREE struct span_consumer *timehist = sched_timehist_create(&options, &lines);
	PC_AUTO_FREE struct span_consumer *columns = sched_map_create(&options, &map);
	replay(input, latency, NS_PER_S);
	replay(input, timehist, 0);
	replay(input, columns, 0);
}

static void show_calls_and_waits(struct input *input, int fd, bool json)
{
	const struct trace_options calls = {
		.fd = fd, .json = json, .with_lines = true, .with_summary = true
	};
	struct waits_view view = { json, .with_stacks = true, .fd = fd };
	const struct watcher_options waits = {
		.with_stacks = true, .slowest = 3, .report = waits_view_write, .context = &view
	};
	PC_SCOPED(trace_view) struct trace_view *trace = NULL;
	PC_SCOPED(watcher) struct watcher *watcher = NULL;
	if (pc_failed(trace_view_create(&calls, &trace)) ||
		pc_failed(watcher_create(&waits, &watcher)))
		abort();
	replay(input, trace_view_consumer(trace), 0);
	replay(input, watcher_consumer(watcher), json ? NS_PER_S : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct input_options options = { .symfs = EMPTY_SYMFS };
	PC_DEINIT(fuzz_file) struct fuzz_file file = fuzz_file_of(bytes, size);
	PC_SCOPED(input) struct input *input = NULL;

	if (pc_failed(input_open(file.path, &options, &input)))
		return 0;
	bool json = size && bytes[size - 1] & 1;
	show_scheduler(input, file.nowhere, json);
	show_calls_and_waits(input, file.nowhere, json);
	return 0;
}
