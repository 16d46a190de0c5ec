/* Makes an input of a running capture. */
#include "capture/live/input.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/store/describe.h"
#include "capture/track/tracker.h"
#include "capture/track/workers/mount_guard.h"
#include "profile/live_jit.h"
#include "symbols/binary.h"

/* Its process may be in a container, or its file deleted: only the tracker can open it then. */
static void prepare_binary(void *context, const struct object *object, struct binary *binary)
{
	const struct live_input *live = context;
	if (!binary_wants_offer(binary))
		return;
	PC_AUTO_CLOSE int fd = -1;
	if (!pc_failed(tracker_open_object(live->tracker, object, &fd)))
		binary_offer(binary, fd);
}

static int open_regular(const void *path)
{
	int fd;
	return pc_failed(file_open_regular(AT_FDCWD, path, 0, NULL, &fd)) ? -1 : fd;
}

/* A path through a process's root crosses the mounts of that process. */
static bool is_safe_to_open(void *guard, const char *path)
{
	char *rest = NULL;
	unsigned long pid =
		text_starts_with(path, "/proc/") ? strtoul(path + strlen("/proc/"), &rest, 10) : 0;
	if (pid && text_starts_with(rest, "/root/"))
		return mount_guard_allows(
			guard, (uint32_t)pid, rest + strlen("/root"), open_regular, path);
	return mount_guard_allows(guard, (uint32_t)getpid(), path, open_regular, path);
}

struct pc_error *live_input_init(struct live_input *live, const struct capture_setup *setup,
	const struct input_options *names)
{
	live->tracker = setup->tracker;
	live->input = (struct input){
		.path = "the machine",
		.host = "localhost",
		.header = &live->header,
		.tasks = (struct tasks *)tracker_tasks(setup->tracker),
		.topology = setup->plan->topology,
		.prepare_binary = prepare_binary,
		.context = live,
	};
	PC_TRY(describe_events(setup, &live->header));
	PC_TRY(describe_fields(setup->plan, &live->header));
	PC_TRY(mount_guard_create(setup->plan->roots, &live->mount_guard));
	const struct binary_store_options store = {
		.vmlinux = names->vmlinux,
		.kallsyms = names->kallsyms,
		.no_demangle = names->no_demangle,
		.offline = true, /* a download would hold up every refresh */
		.live = true,
		.notes = names->notes,
		.is_safe_to_open = is_safe_to_open,
		.context = live->mount_guard,
	};
	PC_TRY(binary_store_create(&store, &live->input.binaries));
	return live_jit_create(live->input.binaries, &live->input.live_jit);
}

void live_input_stop(struct live_input *live)
{
	live_jit_stop(live->input.live_jit);
}

void live_input_deinit(struct live_input *live)
{
	if (live_jit_stop(live->input.live_jit)) {
		binary_store_destroy(live->input.binaries);
		mount_guard_destroy(live->mount_guard);
	}
	live_jit_destroy(live->input.live_jit);
	perf_header_deinit(&live->header);
}
