/* slow_table: takes 2,000 page faults at once, under 20 kB of stack, in a program that has so many
 * unwind rules that its table is not ready until long after. */
#include <string.h>

#include "workload.h"

__asm__(".text\n"
	".rept 400000\n"
	".cfi_startproc\n"
	"nop\n"
	".cfi_adjust_cfa_offset 8\n"
	"nop\n"
	".cfi_endproc\n"
	".endr\n");

int main(void)
{
	char room[20000];
	memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	FAULT_PAGES(2000);
	return 0;
}
