/* napper COUNT MS: sleeps so many times in one nanosleep each. The stack is then nap, nap_inside
 * (inlined), nap_outside, "generated" and main. The generated code is listed in ./jit-PID.dump. */
#include <sys/syscall.h>

#include "jit_runtime.h"

/* Each makes a frame, and calls its argument. */
#ifdef __aarch64__
static const uint32_t caller[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#else
static const uint8_t caller[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif

static struct timespec length;
static volatile long naps;

static __attribute__((noinline)) void nap(void)
{
	naps += syscall(SYS_nanosleep, &length, NULL) == 0;
}

static inline __attribute__((always_inline)) void nap_inside(void)
{
	nap();
	naps++;
}

static void nap_outside(void)
{
	nap_inside();
}

int main(int argc, char **argv)
{
	char *heap = mmap(
		NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 3 || heap == MAP_FAILED)
		return 2;
	memcpy(heap, caller, sizeof(caller));
	__builtin___clear_cache(heap, heap + sizeof(caller));
	dumping = 1;
	open_log("w+");
	announce_code(heap, caller, sizeof(caller), "generated");
	fflush(log_file);
	length.tv_nsec = atol(argv[2]) * 1000000;
	for (long left = atol(argv[1]); left > 0; left--)
		((void (*)(void (*)(void)))heap)(nap_outside);
	return 0;
}
