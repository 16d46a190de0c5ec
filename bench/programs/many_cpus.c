/* Preloaded into percore, this stands in for the kernel's side of perf events on any number of
 * CPUs.
 *
 * Events are eventfds, rings are plain memory, and one thread fills them: each CPU runs a made-up
 * process that is sampled, and that may fork children which exec, map four files and exit. All the
 * rest is percore's own code. Two real cores cannot keep up with hundreds, so the clock and every
 * timeout are slowed by a factor, and each thread meets the rates that it would on the real
 * machine.
 *
 *   MANY_CPUS="CPUS SAMPLE_HZ FORK_HZ WARM_SLOWDOWN SLOWDOWN TRACEPOINT"
 *
 * The rates are for each CPU. TRACEPOINT is the id of raw_syscalls:sys_enter, or 0.
 *
 * After a warm-up, in which the tracker's tables reach their steady size, it measures for half a
 * second. It then writes "samples N", "forks N" and a line "thread WAKEUPS CPU_NS CALLS NAME" for
 * each thread to the file many_cpus.out, and sends SIGTERM. Under callgrind only that time is
 * counted.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define NS_PER_S 1000000000ULL
#define TICK_NS (NS_PER_S / 4000)
#define SAMPLES_FROM_NS (NS_PER_S / 10 * 27)
#define SLOW_FROM_NS (3 * NS_PER_S + NS_PER_S / 10)
#define MEASURE_FROM_NS (3 * NS_PER_S + NS_PER_S / 4)
#define MEASURE_UNTIL_NS (MEASURE_FROM_NS + NS_PER_S / 2)

enum { FD_LIMIT = 1 << 16, CPU_LIMIT = 4096, PAGE = 4096, STACKS = 500, DEPTH = 12 };
enum { FIRST_PID = 5000000 }; /* above any real one */

#define CODE_AT 0x7f0000000000ULL
#define STACK_AT 0x7ffd00000000ULL

#define REAL(name)                                                              \
	({                                                                      \
		static __typeof__(name) *found;                                 \
		found ?: (found = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)); \
	})

struct event {
	struct perf_event_attr attr;
	int fd, cpu;
	uint64_t id;
	bool enabled;
	struct event *output;
	struct perf_event_mmap_page *page;
	uint64_t size, woken_at;
};

struct cpu {
	struct event *sampler, *sideband;
	uint32_t parent, running;
};

static struct {
	unsigned cpu_count, sample_hz, fork_hz, warm_slowdown, slowdown, tracepoint;
	uint64_t real_start_ns,
		real_switch_ns; /* the slowdown changes at the second; 0 until then */
	struct event *events[FD_LIMIT];
	struct cpu cpus[CPU_LIMIT];
	uint64_t next_id, samples, forks, dropped;
	uint32_t next_pid;
	bool started;
	int call_counters[FD_LIMIT]; /* by thread id, which is small in a pid namespace */
	struct {
		const char *path;
		uint64_t offset, size;
		uint64_t identity[3]; /* its build id, as a mapping's record has it */
	} library;
} machine = { .next_pid = FIRST_PID };

static uint64_t ns_of(const struct timespec *time)
{
	return (uint64_t)time->tv_sec * NS_PER_S + (uint64_t)time->tv_nsec;
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

static uint64_t real_now_ns(void)
{
	struct timespec now;
	REAL(clock_gettime)(CLOCK_MONOTONIC, &now);
	return ns_of(&now);
}

static unsigned slowdown(void)
{
	return __atomic_load_n(&machine.real_switch_ns, __ATOMIC_RELAXED) ? machine.slowdown :
									    machine.warm_slowdown;
}

static uint64_t now_ns(void)
{
	uint64_t real_ns = real_now_ns(), start_ns = machine.real_start_ns;
	uint64_t switch_ns = __atomic_load_n(&machine.real_switch_ns, __ATOMIC_RELAXED);
	if (!switch_ns || switch_ns > real_ns)
		switch_ns = real_ns;
	return start_ns + (switch_ns - start_ns) / machine.warm_slowdown +
		(real_ns - switch_ns) / machine.slowdown;
}

static void find_build_id(const char *at, const char *end)
{
	while (at < end) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
		const char *body = at + sizeof(*note) + ((note->n_namesz + 3) & ~3U);
		if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= 20) {
			machine.library.identity[0] = note->n_descsz;
			memcpy((char *)machine.library.identity + 4, body, note->n_descsz);
		}
		at = body + ((note->n_descsz + 3) & ~3U);
	}
}

/* The made-up processes map the C library, so that there are real names and unwind tables. */
static int find_library(struct dl_phdr_info *info, size_t size, void *unused)
{
	if (!strstr(info->dlpi_name, "/libc."))
		return 0;
	machine.library.path = realpath(info->dlpi_name, NULL);
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
		part++) {
		const char *start = (const char *)(info->dlpi_addr + part->p_vaddr);
		if (part->p_type == PT_NOTE)
			find_build_id(start, start + part->p_memsz);
		if (part->p_type != PT_LOAD || !(part->p_flags & PF_X))
			continue;
		machine.library.offset = part->p_offset & ~(uint64_t)(PAGE - 1);
		machine.library.size = part->p_filesz & ~(uint64_t)(PAGE - 1);
	}
	return machine.library.identity[0] != 0;
}

__attribute__((constructor)) static void read_settings(void)
{
	char *text = getenv("MANY_CPUS");
	unsigned *settings[] = { &machine.cpu_count, &machine.sample_hz, &machine.fork_hz,
		&machine.warm_slowdown, &machine.slowdown, &machine.tracepoint };
	for (size_t at = 0; text && at < sizeof(settings) / sizeof(*settings); at++)
		*settings[at] = (unsigned)strtoul(text, &text, 10);
	if (!machine.warm_slowdown || !machine.slowdown || machine.cpu_count > CPU_LIMIT)
		abort();
	machine.real_start_ns = real_now_ns();
}

/* Time. */

int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC || !machine.real_start_ns)
		return REAL(clock_gettime)(clock, time);
	*time = timespec_of(now_ns());
	return 0;
}

static struct event *event_of(int fd)
{
	return fd >= 0 && fd < FD_LIMIT ? machine.events[fd] : NULL;
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *pause, const sigset_t *mask)
{
	const struct timespec slow = timespec_of(pause ? ns_of(pause) * slowdown() : 0);
	return REAL(ppoll)(fds, count, pause ? &slow : NULL, mask);
}

/* A real event's wake-up is used up by the poll that reports it. */
int epoll_ctl(int epoll_fd, int operation, int fd, struct epoll_event *wanted)
{
	struct epoll_event edge = wanted ? *wanted : (struct epoll_event){ 0 };
	edge.events |= event_of(fd) ? EPOLLET : 0;
	return REAL(epoll_ctl)(epoll_fd, operation, fd, &edge);
}

int poll(struct pollfd *fds, nfds_t count, int ms)
{
	const struct timespec pause = timespec_of((uint64_t)ms * 1000000);
	return ppoll(fds, count, ms < 0 ? NULL : &pause, NULL);
}

int epoll_wait(int fd, struct epoll_event *events, int count, int ms)
{
	return REAL(epoll_wait)(fd, events, count, ms < 0 ? ms : ms * (int)slowdown());
}

int pthread_cond_timedwait(
	pthread_cond_t *cond, pthread_mutex_t *lock, const struct timespec *until)
{
	uint64_t from_ns = now_ns(), left_ns = ns_of(until) > from_ns ? ns_of(until) - from_ns : 0;
	const struct timespec slow = timespec_of(real_now_ns() + left_ns * slowdown());
	return REAL(pthread_cond_timedwait)(cond, lock, &slow);
}

/* Records. */

struct record {
	uint64_t words[1024];
	size_t count;
};

static void put(struct record *record, bool wanted, uint64_t word)
{
	if (wanted)
		record->words[record->count++] = word;
}

static void put_text(struct record *record, const char *text)
{
	size_t words = strlen(text) / 8 + 1;
	strncpy((char *)&record->words[record->count], text, words * 8);
	record->count += words;
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	return (uint64_t)second << 32 | first;
}

__attribute__((noinline)) static void write_record(
	struct event *event, struct record *record, uint32_t type, uint16_t misc)
{
	struct event *ring = event->output;
	size_t size = record->count * 8;
	record->words[0] = type | (uint64_t)misc << 32 | (uint64_t)size << 48;
	uint64_t head = ring->page->data_head;
	if (head + size - __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE) > ring->size) {
		machine.dropped++;
		return;
	}
	char *data = (char *)ring->page + PAGE;
	size_t at = head % ring->size, first = size < ring->size - at ? size : ring->size - at;
	memcpy(data + at, record->words, first);
	memcpy(data, (char *)record->words + first, size - first);
	__atomic_store_n(&ring->page->data_head, head + size, __ATOMIC_RELEASE);
	if (head + size - ring->woken_at >= ring->attr.wakeup_watermark) {
		ring->woken_at = head + size;
		eventfd_write(ring->fd, 1);
	}
}

static void put_origin(
	struct record *record, const struct event *event, uint32_t pid, uint64_t time)
{
	uint64_t type = event->attr.sample_type;
	put(record, type & PERF_SAMPLE_TID, pair(pid, pid));
	put(record, type & PERF_SAMPLE_TIME, time);
	put(record, type & PERF_SAMPLE_ID, event->id);
	put(record, type & PERF_SAMPLE_CPU, (uint64_t)event->cpu);
}

static void write_sideband(
	struct cpu *cpu, struct record *record, uint32_t pid, uint32_t type, uint16_t misc)
{
	put_origin(record, cpu->sideband, pid, now_ns());
	put(record, cpu->sideband->attr.sample_type & PERF_SAMPLE_IDENTIFIER, cpu->sideband->id);
	write_record(cpu->sideband, record, type, misc);
	record->count = 1;
}

static void write_task(struct cpu *cpu, uint32_t type, uint32_t pid)
{
	struct record record;
	record.count = 1;
	put(&record, true, pair(pid, cpu->parent));
	put(&record, true, pair(pid, cpu->parent));
	put(&record, true, 0);
	write_sideband(cpu, &record, pid, type, 0);
}

static void write_exec(struct cpu *cpu, uint32_t pid)
{
	const uint64_t *identity = machine.library.identity;
	struct record record;
	record.count = 1;
	put(&record, true, pair(pid, pid));
	put_text(&record, "made-up");
	write_sideband(cpu, &record, pid, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
	for (uint64_t place = 0; place < 4; place++) {
		const uint64_t words[] = { pair(pid, pid), CODE_AT + (place << 28),
			machine.library.size, machine.library.offset, identity[0], identity[1],
			identity[2], pair(PROT_READ | PROT_EXEC, MAP_PRIVATE) };
		for (size_t at = 0; at < sizeof(words) / sizeof(*words); at++)
			put(&record, true, words[at]);
		put_text(&record, machine.library.path);
		write_sideband(cpu, &record, pid, PERF_RECORD_MMAP2,
			PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID);
	}
	cpu->running = pid;
}

static void replace_child(struct cpu *cpu)
{
	if (cpu->running != cpu->parent)
		write_task(cpu, PERF_RECORD_EXIT, cpu->running);
	write_task(cpu, PERF_RECORD_FORK, machine.next_pid);
	write_exec(cpu, machine.next_pid++);
	machine.forks++;
}

static uint64_t address_of(uint64_t stack, uint64_t frame)
{
	return CODE_AT +
		((stack >> frame) * DEPTH + frame + 1) * 2654435761U % machine.library.size;
}

static void write_sample(struct cpu *cpu, uint64_t time)
{
	const struct perf_event_attr *attr = &cpu->sampler->attr;
	uint64_t type = attr->sample_type, stack = ++machine.samples * 40503 % 65521 % STACKS;
	struct record record;
	record.count = 1;
	put(&record, type & PERF_SAMPLE_IDENTIFIER, cpu->sampler->id);
	put(&record, type & PERF_SAMPLE_IP, address_of(stack, 0));
	put_origin(&record, cpu->sampler, cpu->running, time);
	put(&record, type & PERF_SAMPLE_PERIOD, NS_PER_S / machine.sample_hz);
	bool walks = type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user;
	put(&record, type & PERF_SAMPLE_CALLCHAIN, walks ? DEPTH + 1 : 0);
	put(&record, walks, (uint64_t)PERF_CONTEXT_USER);
	for (uint64_t frame = 0; walks && frame < DEPTH; frame++)
		put(&record, true, address_of(stack, frame));
	put(&record, type & PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_64);
	for (int number = 0; type & PERF_SAMPLE_REGS_USER && number < 64; number++) {
		bool is_ip = number == 8 || number == 32; /* on x86-64 and on arm64 */
		put(&record, attr->sample_regs_user >> number & 1,
			is_ip ? address_of(stack, 0) : STACK_AT);
	}
	if (type & PERF_SAMPLE_STACK_USER) {
		put(&record, true, attr->sample_stack_user);
		memset(&record.words[record.count], 0, attr->sample_stack_user);
		record.count += attr->sample_stack_user / 8;
		put(&record, true, attr->sample_stack_user);
	}
	write_record(cpu->sampler, &record, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
}

/* The run. */

static unsigned long number_in(const char *task, const char *file, const char *label)
{
	char path[300], text[4096] = "";
	snprintf(path, sizeof(path), "/proc/self/task/%s/%s", task, file);
	FILE *in = fopen(path, "re");
	if (in && fread(text, 1, sizeof(text) - 1, in) == 0)
		text[0] = '\0';
	if (in)
		fclose(in);
	const char *found = strstr(text, label);
	return found ? strtoul(found + strlen(label), NULL, 10) : 0;
}

/* Counts from the first time that it is asked about a thread. */
static unsigned long system_calls_of(const char *task)
{
	unsigned long tid = strtoul(task, NULL, 10), count = 0;
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, sizeof(attr), machine.tracepoint };
	if (!machine.tracepoint || tid >= FD_LIMIT)
		return 0;
	int *fd = &machine.call_counters[tid];
	if (!*fd)
		*fd = (int)REAL(syscall)(SYS_perf_event_open, &attr, tid, -1, -1, 0);
	if (REAL(read)(*fd, &count, sizeof(count)) < 0)
		abort();
	return count;
}

/* The figures at the start go out with a minus sign, so that the reader only has to add. */
static void list_threads(FILE *out, const char *sign)
{
	DIR *tasks = opendir("/proc/self/task");
	for (struct dirent *task; tasks && (task = readdir(tasks));) {
		char path[300], name[32] = "";
		snprintf(path, sizeof(path), "/proc/self/task/%s/comm", task->d_name);
		FILE *comm = task->d_name[0] == '.' ? NULL : fopen(path, "re");
		if (comm && fgets(name, sizeof(name), comm))
			fprintf(out, "thread %s%lu %s%lu %s%lu %s", sign,
				number_in(task->d_name, "status", "\nvoluntary_ctxt_switches:"),
				sign, number_in(task->d_name, "schedstat", ""), sign,
				strchr(name, '/') ? 0 : system_calls_of(task->d_name), name);
		if (comm)
			fclose(comm);
	}
	if (tasks)
		closedir(tasks);
	fprintf(out, "samples %s%lu\nforks %s%lu\ndropped %s%lu\n", sign,
		(unsigned long)machine.samples, sign, (unsigned long)machine.forks, sign,
		(unsigned long)machine.dropped);
}

/* How many of a CPU's events at this rate fall in a tick. The CPUs are out of step. */
static uint64_t due_in(uint64_t tick, unsigned cpu, unsigned hz)
{
	uint64_t at_ns = tick * TICK_NS + (uint64_t)cpu * 618033989 % NS_PER_S;
	return (at_ns + TICK_NS) * hz / NS_PER_S - at_ns * hz / NS_PER_S;
}

static void run_ticks(uint64_t start_ns, uint64_t from_ns, uint64_t until_ns)
{
	for (uint64_t tick = from_ns / TICK_NS; tick < until_ns / TICK_NS; tick++) {
		uint64_t time = now_ns(), due_ns = start_ns + tick * TICK_NS;
		if (time < due_ns) {
			const struct timespec pause = timespec_of((due_ns - time) * slowdown());
			nanosleep(&pause, NULL);
		}
		for (unsigned at = 0; at < machine.cpu_count; at++) {
			for (uint64_t n = due_in(tick, at, machine.fork_hz); n; n--)
				replace_child(&machine.cpus[at]);
			/* Each ring starts at another level, so that they do not all wake at once.
			 */
			if (tick * TICK_NS <
				SAMPLES_FROM_NS + (uint64_t)at * 61803399 % (NS_PER_S / 4))
				continue;
			for (uint64_t n = due_in(tick, at, machine.sample_hz); n; n--)
				write_sample(&machine.cpus[at], now_ns());
		}
	}
}

static void *run_made_up_kernel(void *unused)
{
	pthread_setname_np(pthread_self(), "made-up-kernel");
	FILE *out = fopen("many_cpus.out", "we");
	if (!out || !dl_iterate_phdr(find_library, NULL))
		abort();
	for (unsigned at = 0; at < machine.cpu_count; at++)
		write_exec(&machine.cpus[at], machine.cpus[at].parent = machine.next_pid++);
	uint64_t first_ns = machine.fork_hz ? 0 : SAMPLES_FROM_NS, start_ns = now_ns() - first_ns;
	run_ticks(start_ns, first_ns, SLOW_FROM_NS);
	__atomic_store_n(&machine.real_switch_ns, real_now_ns(), __ATOMIC_RELAXED);
	CALLGRIND_START_INSTRUMENTATION;
	run_ticks(now_ns() - SLOW_FROM_NS, SLOW_FROM_NS, MEASURE_FROM_NS);
	list_threads(out, "-");
	/* Unlike callgrind's own requests, these two commands act on all threads. */
	VALGRIND_MONITOR_COMMAND("zero");
	start_ns = now_ns() - MEASURE_FROM_NS;
	run_ticks(start_ns, MEASURE_FROM_NS, MEASURE_UNTIL_NS);
	fprintf(out, "late_ns %lu\n",
		(unsigned long)(now_ns() - start_ns - MEASURE_UNTIL_NS + TICK_NS));
	VALGRIND_MONITOR_COMMAND("dump");
	CALLGRIND_STOP_INSTRUMENTATION;
	list_threads(out, "");
	fclose(out);
	kill(getpid(), SIGTERM);
	return NULL;
}

/* Events. */

static void start_if_all_run(void)
{
	for (unsigned at = 0; at < machine.cpu_count; at++)
		if (!machine.cpus[at].sampler || !machine.cpus[at].sampler->enabled)
			return;
	sigset_t all, before;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!__atomic_exchange_n(&machine.started, true, __ATOMIC_ACQ_REL) &&
		pthread_create(&thread, NULL, run_made_up_kernel, NULL))
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static long open_event(const struct perf_event_attr *attr, int cpu)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	struct event *event = calloc(1, sizeof(*event));
	if (fd < 0 || fd >= FD_LIMIT || !event)
		abort();
	event->attr = *attr;
	event->fd = fd;
	event->cpu = cpu;
	event->id = __atomic_add_fetch(&machine.next_id, 1, __ATOMIC_RELAXED);
	machine.events[fd] = event;
	return fd;
}

long syscall(long number, ...)
{
	void *words[6];
	va_list args;
	va_start(args, number);
	for (int at = 0; at < 6; at++)
		words[at] = va_arg(args, void *);
	va_end(args);
	if (number == SYS_perf_event_open)
		return open_event(words[0], (int)(intptr_t)words[2]);
	struct timespec slow;
	if (number == SYS_futex && (int)(intptr_t)words[1] == FUTEX_WAIT_PRIVATE && words[3]) {
		slow = timespec_of(ns_of(words[3]) * slowdown());
		words[3] = &slow;
	}
	return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	va_start(args, request);
	void *argument = va_arg(args, void *);
	va_end(args);
	struct event *event = event_of(fd);
	if (!event)
		return REAL(ioctl)(fd, request, argument);
	if (request == PERF_EVENT_IOC_ID) {
		*(uint64_t *)argument = event->id;
	} else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
		struct cpu *cpu = &machine.cpus[event->cpu];
		event->output = event_of((int)(intptr_t)argument);
		*(event->attr.mmap ? &cpu->sideband : &cpu->sampler) = event;
	} else if (request == PERF_EVENT_IOC_ENABLE) {
		__atomic_store_n(&event->enabled, true, __ATOMIC_SEQ_CST);
		start_if_all_run();
	}
	return 0;
}

void *mmap64(void *at, size_t size, int rights, int flags, int fd, off64_t offset)
{
	struct event *event = event_of(fd);
	if (!event)
		return REAL(mmap64)(at, size, rights, flags, fd, offset);
	event->size = size - PAGE;
	event->page = REAL(mmap64)(at, size, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return event->page;
}

ssize_t read(int fd, void *bytes, size_t size)
{
	const struct event *event = event_of(fd);
	if (!event)
		return REAL(read)(fd, bytes, size);
	struct record record;
	uint64_t format = event->attr.read_format;
	record.count = 0;
	put(&record, true, 0);
	put(&record, format & PERF_FORMAT_TOTAL_TIME_ENABLED, real_now_ns());
	put(&record, format & PERF_FORMAT_TOTAL_TIME_RUNNING, real_now_ns());
	put(&record, format & PERF_FORMAT_ID, event->id);
	put(&record, format & PERF_FORMAT_LOST, 0);
	memcpy(bytes, record.words, record.count * 8);
	return (ssize_t)record.count * 8;
}

/* An event is never freed, for the thread that fills the rings may still point to it. */
int close(int fd)
{
	if (event_of(fd))
		machine.events[fd] = NULL;
	return REAL(close)(fd);
}
