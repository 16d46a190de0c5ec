/* stub: main > call_library > labs takes a page fault in labs's PLT stub. Needs -fno-builtin.
 *
 * A timer would not do: some processors never take its interrupt in a stub.
 */
#include "workload.h"

enum { LARGEST_PAGE = 1 << 16 };

extern char __executable_start[], etext[];

static volatile long sink;

/* It has its pages to itself, and drops the code on either side: linkers differ in where stubs go.
 */
static WHOLE __attribute__((aligned(LARGEST_PAGE))) void call_library(void)
{
	char *own = (char *)call_library, *rest = own + LARGEST_PAGE;
	madvise(__executable_start, (size_t)(own - __executable_start), MADV_DONTNEED);
	sink = labs(sink);
	madvise(rest, (size_t)(etext - rest), MADV_DONTNEED);
	sink = labs(sink);
	__asm__ volatile(".balign %c0" : : "i"(LARGEST_PAGE) : "memory");
}

int main(void)
{
	call_library();
	return 0;
}
