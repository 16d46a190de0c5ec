/* Calls a few bytes of code in a file in memory, with both probes on them. */
#include "capture/probes/overhead.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "perfdata/record_iter.h"
#include "sys/event/probe.h"
#include "sys/perf_open.h"
#include "sys/ring.h"

enum { CALLS = 101, RING_BYTES = 1 << 16, CODE_BYTES = 8 };

/* Both return at once. The first starts with an instruction that the kernel emulates. */
#ifdef __x86_64__
/* push %rbp; pop %rbp; ret.  mov %rdi, %rax; ret. */
static const uint8_t codes[2][CODE_BYTES] = { { 0x55, 0x5d, 0xc3 }, { 0x48, 0x89, 0xf8, 0xc3 } };
#else
/* ret.  mov x0, x1; ret. */
static const uint32_t codes[2][CODE_BYTES / 4] = { { 0xd65f03c0 }, { 0xaa0103e0, 0xd65f03c0 } };
#endif

/* The events are on this thread alone, so no other process gets the breakpoint. */
static int open_probe(const char *sys_root, const char *path, bool is_return)
{
	struct probe_place place = { "", { path } };
	const struct probe_request request = { PROBE_FAMILY_USER, is_return };
	PC_DEINIT(event_list) struct event_list events = { 0 };
	if (pc_failed(event_list_add_probes(
		    &events, sys_root, &request, &(struct probe_places){ &place, 1 })))
		return -1;
	struct perf_event_attr attr = event_attr_to_open(events.items, events.items->attr);
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	return perf_open(&attr, PERF_PLACE(0, -1));
}

static uint64_t median(uint64_t *values)
{
	qsort(values, CALLS, sizeof(*values), compare_u64);
	return values[CALLS / 2];
}

static bool time_calls(void (*function)(void), struct ring *ring, struct probe_overhead *ret)
{
	uint64_t whole_ns[CALLS], between_ns[CALLS];
	for (size_t i = 0; i < CALLS; i++) {
		uint64_t start_ns = clock_now_ns();
		function();
		whole_ns[i] = clock_now_ns() - start_ns;
	}
	struct batch batch;
	size_t seen = 0;
	if (pc_failed(ring_peek(ring, ring_head(ring), &batch)))
		return false;
	record_for_each (record, batch.bytes, batch.size) {
		if (record->type != PERF_RECORD_SAMPLE || seen / 2 == CALLS)
			return false;
		uint64_t time_ns = load_u64(record->bytes + sizeof(struct perf_event_header));
		between_ns[seen / 2] = seen % 2 ? time_ns - between_ns[seen / 2] : time_ns;
		seen++;
	}
	if (seen / 2 != CALLS)
		return false;
	*ret = (struct probe_overhead){ median(whole_ns), median(between_ns) };
	return true;
}

static bool measure_at(const char *sys_root, int fd, void *code, struct probe_overhead *ret)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	PC_AUTO_CLOSE int entry_fd = open_probe(sys_root, path, false);
	PC_AUTO_CLOSE int return_fd = open_probe(sys_root, path, true);
	PC_DEINIT(ring) struct ring ring = { 0 };
	return entry_fd >= 0 && return_fd >= 0 &&
		!pc_failed(ring_init(&ring, entry_fd, RING_BYTES, false)) &&
		ioctl(return_fd, PERF_EVENT_IOC_SET_OUTPUT, entry_fd) == 0 &&
		time_calls((void (*)(void))code, &ring, ret);
}

bool probe_overhead_measure(const char *sys_root, bool is_stepped, struct probe_overhead *ret)
{
	PC_AUTO_CLOSE int fd = memfd_create("probed", MFD_CLOEXEC);
	if (fd < 0 || write(fd, codes[is_stepped], CODE_BYTES) != CODE_BYTES)
		return false;
	void *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (code == MAP_FAILED)
		return false;
	bool measured = measure_at(sys_root, fd, code, ret);
	munmap(code, CODE_BYTES);
	return measured;
}
