/* Makes calls whose numbers and arguments are known, for probes. Its words are done in turn:
 *
 *   calls N     calls step(i, 2, 3, 4, 5, 6) for i from 1 to N; each returns i + 20
 *   threads N   three threads do calls N          forks N    three children do calls N
 *   sibling N   starts a thread that does threads N and calls N, once "wait" has ended
 *   deep N      descend() recurses to a depth of N
 *   naps N      nap() sleeps for 2 ms, N times    jumps N    leap() is left by longjmp, N times
 *   marks N     passes two sites of probed:tick N times each, and probed:guarded if it is watched
 *   slots N     passes probed:slots N times, whose arguments are on the stack
 *   others N    calls each function that has a twist N times
 *   wait        prints a line, and waits for one
 *
 * With -DLIBRARY it is a library, or a second unit, with a static twin() of its own.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static volatile long sink;

WHOLE static void twin(void)
{
	sink++;
}

#ifdef LIBRARY

WHOLE void step_in_library(void)
{
	twin();
	twin();
}

#else

__attribute__((weak)) void step_in_library(void);

/* A USDT site is a NOP and a note. BASE_ERROR makes the notes those of a file that prelink moved.
 */
#ifndef BASE_ERROR
#define BASE_ERROR "0"
#endif
#define NOTED_SITE(name, semaphore, arguments)                                       \
	"1: nop\n"                                                                   \
	".pushsection .note.stapsdt, \"\", %%note\n"                                 \
	".balign 4\n"                                                                \
	".4byte 8, 3f - 2f, 3\n"                                                     \
	".asciz \"stapsdt\"\n"                                                       \
	"2: .8byte 1b - " BASE_ERROR ", site_base - " BASE_ERROR ", " semaphore "\n" \
	".asciz \"probed\", \"" name "\", \"" arguments "\"\n"                       \
	"3: .balign 4\n"                                                             \
	".popsection"
#define SITE(name, semaphore, arguments, ...) \
	__asm__ volatile(NOTED_SITE(name, semaphore, arguments)::__VA_ARGS__)
__asm__(".pushsection .stapsdt.base, \"a\"\nsite_base: .byte 0\n.popsection");
__attribute__((section(".probes"))) volatile unsigned short watchers;

WHOLE long step(long a, long b, long c, long d, long e, long f)
{
	return sink = a + b + c + d + e + f;
}
extern __typeof__(step) _step __attribute__((alias("step")));

WHOLE long descend(long depth)
{
	sink = depth > 1 ? descend(depth - 1) : 0;
	return sink + 1;
}

WHOLE void nap(void)
{
	usleep(2000);
	sink++;
}

static jmp_buf landing;

WHOLE void leap(int leaves)
{
	if (leaves)
		longjmp(landing, 1);
	sink++;
}

WHOLE static void jump_and_return(void)
{
	if (!setjmp(landing))
		leap(1);
	leap(0);
}

WHOLE static void mark(long i)
{
	SITE("tick", "0", "-4@%0 8@%1 -4@%2", "r"((int)-i), "m"(sink), "n"(-7));
	SITE("tick", "0", "-4@%1 8@%0", "r"(i), "r"(100));
	if (watchers)
		SITE("guarded__site", "watchers - " BASE_ERROR, "8@%0", "r"(i));
}

/* The third slot lies below the stack pointer, and the last argument is reached by a pointer. */
WHOLE static void slots(long i)
{
#ifdef __x86_64__
	__asm__ volatile(
		"mov %0, %%rax\n"
		"lea -128(%%rsp), %%rsp\n"
		"push %%rbp\n"
		"mov %%rsp, %%rbp\n"
		"push %%rax\n"
		"push $-5\n"
		"push $70000\n" NOTED_SITE("slots", "0",
			"8@16(%%rsp) -4@-16(%%rbp) 8@-32(%%rbp) 4@(%%rsp) 8@8(%%rax)") "\n"
										       "leave\n"
										       "lea 128(%%rsp), %%rsp" ::
											       "r"(i)
		: "rax");
#else
	__asm__ volatile("stp x29, %0, [sp, -32]!\n"
			 "mov x29, sp\n"
			 "mov x9, -5\n"
			 "str x9, [sp, 16]\n" NOTED_SITE("slots", "0",
				 "8@[sp, 8] -4@[x29, 16] 8@[x29, -8]") "\n"
								       "ldr x29, [sp], 32" ::"r"(i)
			 : "x9");
#endif
}

/* At -O2 the compiler makes specialised.constprop.0, and moves the abort to split.cold. */
__attribute__((noinline)) static void specialised(long unused, long i)
{
	sink += unused * i;
}

WHOLE void split(long i)
{
	if (i < 0)
		abort();
	sink += i;
}

WHOLE static void chosen_code(void)
{
	sink++;
}

static __typeof__(&chosen_code) choose(void)
{
	return chosen_code;
}
void chosen(void) __attribute__((ifunc("choose")));

WHOLE static void others(long i)
{
	static size_t (*volatile measure)(const char *) = strlen;
	twin();
	specialised(5, i);
	split(i);
	chosen();
	sink += (long)measure("text");
	if (step_in_library)
		step_in_library();
}

static void *calls(void *count)
{
	for (long i = 1; i <= (long)count; i++)
		step(i, 2, 3, 4, 5, 6);
	return NULL;
}

static void threads(long count)
{
	pthread_t three[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&three[i], NULL, calls, (void *)count);
	for (int i = 0; i < 3; i++)
		pthread_join(three[i], NULL);
}

static void forks(long count)
{
	for (int i = 0; i < 3; i++) {
		pid_t pid = fork();
		if (pid < 0)
			exit(1);
		if (!pid)
			_exit(calls((void *)count) != NULL);
	}
	while (wait(NULL) > 0)
		;
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *sibling(void *count)
{
	pthread_mutex_lock(&gate);
	threads((long)count);
	return calls(count);
}

static void repeat(const char *word, long count)
{
	for (long i = 1; i <= count; i++) {
		if (!strcmp(word, "naps"))
			nap();
		else if (!strcmp(word, "jumps"))
			jump_and_return();
		else if (!strcmp(word, "marks"))
			mark(i);
		else if (!strcmp(word, "slots"))
			slots(i);
		else
			others(i);
	}
}

int main(int argc, char **argv)
{
	pthread_t other = 0;
	pthread_mutex_lock(&gate);
	for (char **word = argv + 1; *word; word += 2) {
		long count = word[1] ? atol(word[1]) : 0;
		if (!strcmp(*word, "wait")) {
			word--;
			puts("waiting");
			fflush(stdout);
			getchar();
			pthread_mutex_unlock(&gate);
		} else if (!strcmp(*word, "calls")) {
			calls((void *)count);
		} else if (!strcmp(*word, "threads")) {
			threads(count);
		} else if (!strcmp(*word, "forks")) {
			forks(count);
		} else if (!strcmp(*word, "sibling")) {
			pthread_create(&other, NULL, sibling, (void *)count);
		} else if (!strcmp(*word, "deep")) {
			descend(count);
		} else {
			repeat(*word, count);
		}
	}
	return other ? pthread_join(other, NULL) : 0;
}

#endif
