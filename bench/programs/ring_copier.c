/* ring_copier [-g] HZ COMMAND...: the least that a recorder can do, as a floor to measure against.
 *
 * It samples the command, with call chains for -g, and copies each CPU's ring to a file without
 * looking at it. The files have no header, and nothing is kept that would name the samples. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING_SIZE = 512 * 1024 };

struct ring {
	struct perf_event_mmap_page *page;
	int out;
};

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static int open_event(uint64_t hz, int chains, pid_t pid, int cpu)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_freq = hz,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			PERF_SAMPLE_PERIOD | (chains ? PERF_SAMPLE_CALLCHAIN : 0),
		.freq = 1,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.task = 1,
		.sample_id_all = 1,
		.exclude_kernel = geteuid() != 0,
		.exclude_callchain_kernel = geteuid() != 0,
	};
	return (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void copy(const struct ring *ring)
{
	struct perf_event_mmap_page *page = ring->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t tail = page->data_tail; tail < head;) {
		uint64_t at = tail % RING_SIZE, size = head - tail;
		ssize_t written = write(ring->out, (char *)page + page->data_offset + at,
			size < RING_SIZE - at ? size : RING_SIZE - at);
		check(written > 0, "write");
		tail += (uint64_t)written;
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

int main(int argc, char **argv)
{
	int gate[2], chains = argc > 1 && strcmp(argv[1], "-g") == 0;
	argc -= chains;
	argv += chains;
	check(argc > 2 && pipe2(gate, O_CLOEXEC) == 0, "usage: ring_copier [-g] HZ COMMAND...");
	pid_t child = fork();
	check(child >= 0, "fork");
	if (!child) {
		close(gate[1]);
		check(read(gate[0], gate, 1) == 0 && execvp(argv[2], argv + 2) == 0, argv[2]);
	}

	int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
	struct ring *rings = calloc((size_t)cpus, sizeof(*rings));
	struct pollfd *events = calloc((size_t)cpus, sizeof(*events));
	check(rings && events, "calloc");
	for (int cpu = 0; cpu < cpus; cpu++) {
		events[cpu] = (struct pollfd){
			open_event(strtoull(argv[1], NULL, 10), chains, child, cpu), POLLIN
		};
		check(events[cpu].fd >= 0, "perf_event_open");
		rings[cpu].page = mmap(NULL, RING_SIZE + (size_t)getpagesize(),
			PROT_READ | PROT_WRITE, MAP_SHARED, events[cpu].fd, 0);
		char name[32];
		snprintf(name, sizeof(name), "copy.%d", cpu);
		rings[cpu].out = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
		check(rings[cpu].page != MAP_FAILED && rings[cpu].out >= 0, name);
	}
	close(gate[1]);

	do {
		poll(events, (nfds_t)cpus, -1);
		for (int cpu = 0; cpu < cpus; cpu++)
			if (events[cpu].revents)
				copy(&rings[cpu]);
	} while (!(events[0].revents & POLLHUP));
	for (int cpu = 0; cpu < cpus; cpu++)
		copy(&rings[cpu]);
	int status;
	return waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}
