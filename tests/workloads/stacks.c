/* stacks KIND [DEPTH]: uses 200 ms of CPU time at the end of a known call chain.
 *
 *   plain     main > outer > middle > leaf; middle has a frame pointer and outer a realigned stack
 *   deep      main > recurse, DEPTH times > leaf
 *   signal    main > interrupted > (signal) > handler > leaf
 *   altstack  the same, with the handler on a stack of its own
 *   siginfo   the same, with the larger frame of SA_SIGINFO
 *   vdso      main > read_clock > clock_gettime and clock_getres, mostly in the vdso
 *   library   main > sort_numbers > qsort > compare > leaf
 *   jit       main > call_generated > code in anonymous memory > leaf
 *   thread    (a new thread) > in_thread > leaf
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "workload.h"

enum { BURN_NS = 200000000 };

static volatile sig_atomic_t handled;

static WHOLE void leaf(void)
{
	BURN_US(BURN_NS / 1000);
}

static WHOLE void middle(int size)
{
	volatile char *room = (char *)__builtin_alloca(size);
	room[0] = 0;
	leaf();
	KEEP_FRAME();
}

static WHOLE void outer(int size)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *room = (char *)__builtin_alloca(size);
	aligned[0] = room[0] = 0;
	middle(size + aligned[0]);
	KEEP_FRAME();
}

static WHOLE void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		leaf();
	KEEP_FRAME();
}

static WHOLE void handler(int number)
{
	leaf();
	handled = number;
}

static WHOLE void interrupted(void)
{
	while (!handled)
		;
}

/* The timer counts time in user mode, so that it fires in interrupted() and nowhere else. */
static void arrange_signal(int flags)
{
	static char stack[1 << 16];
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 50000 }, NULL);
}

static WHOLE void read_clock(void)
{
	struct timespec now;
	for (uint64_t end = thread_time_ns() + BURN_NS; thread_time_ns() < end;)
		for (int i = 0; i < 10000; i++) {
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
			clock_getres(CLOCK_MONOTONIC_COARSE, &now);
		}
}

static WHOLE int compare(const void *a, const void *b)
{
	leaf();
	return a == b;
}

static WHOLE void sort_numbers(void)
{
	int numbers[2] = { 0 };
	qsort(numbers, 2, sizeof(int), compare);
	KEEP_FRAME();
}

/* The generated function keeps a frame pointer, and calls its argument. */
static WHOLE void call_generated(void)
{
#ifdef __aarch64__
	static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
		0xd65f03c0 };
#elif defined __i386__
	static const uint8_t code[] = { 0x55, 0x89, 0xe5, 0x83, 0xec, 8, 0xff, 0x55, 8, 0xc9,
		0xc3 };
#else
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
		MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(leaf);
	KEEP_FRAME();
}

static WHOLE void *in_thread(void *nothing)
{
	leaf();
	return nothing;
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "plain";
	pthread_t thread;
	if (strcmp(kind, "signal") == 0 || strcmp(kind, "altstack") == 0) {
		arrange_signal(*kind == 'a' ? SA_ONSTACK : 0);
		interrupted();
	} else if (strcmp(kind, "siginfo") == 0) {
		arrange_signal(SA_SIGINFO);
		interrupted();
	} else if (strcmp(kind, "deep") == 0) {
		recurse(atoi(argv[2]));
	} else if (strcmp(kind, "vdso") == 0) {
		read_clock();
	} else if (strcmp(kind, "library") == 0) {
		sort_numbers();
	} else if (strcmp(kind, "jit") == 0) {
		call_generated();
	} else if (strcmp(kind, "thread") == 0) {
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
	} else {
		outer(argc);
	}
	return 0;
}
