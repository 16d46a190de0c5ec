/* huge_text [wait]: copies 2 MiB of its text into anonymous memory at the same address, and takes
 * 300 page faults there, in moved(). With an argument, it first prints a line and reads one. */
#include <string.h>

#include "workload.h"

enum { HUGE_PAGE = 2 << 20 };

__attribute__((section(".text.moved"), aligned(HUGE_PAGE))) WHOLE void moved(void)
{
	FAULT_PAGES(300);
}

__asm__(".pushsection .text.moved, \"ax\"\n.subsection 1\n.balign 2097152\n.popsection");

int main(int argc, char **argv)
{
	char *text = (char *)moved, *copy = malloc(HUGE_PAGE), byte;
	memcpy(copy, text, HUGE_PAGE);
	(void)mmap(text, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		-1, 0);
	memcpy(text, copy, HUGE_PAGE);
	free(copy);
	__builtin___clear_cache(text, text + HUGE_PAGE);
	mprotect(text, HUGE_PAGE, PROT_READ | PROT_EXEC);
	if (argc > 1 && (write(1, "\n", 1) < 0 || read(0, &byte, 1) < 0))
		return 1;
	moved();
	KEEP_FRAME();
	return 0;
}
