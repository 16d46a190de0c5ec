/* packed FILE START:ADDRESS...: maps the libraries that start at those offsets in FILE, and calls
 * the function at that address in each, which takes 100 page faults for each library so far. Built
 * with -DNAME=function, it is such a library. */
#include <fcntl.h>
#include <stdio.h>

#include "workload.h"

#ifdef NAME
/* Nothing is relocated, so it calls only what it is given. */
void NAME(char *page, long count, int (*drop)(void *, size_t, int))
{
	while (count--) {
		*(volatile char *)page = 1;
		drop(page, 1, MADV_DONTNEED);
	}
}
#else
int main(int argc, char **argv)
{
	long size = sysconf(_SC_PAGESIZE);
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int at = 2; at < argc; at++) {
		char *colon;
		long offset = strtol(argv[at], &colon, 10);
		offset += strtol(colon + 1, NULL, 10);
		char *text = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			open(argv[1], O_RDONLY), offset / size * size);
		((void (*)(char *, long, void *))(text + offset % size))(
			page, 100L * (at - 1), madvise);
	}
	return 0;
}
#endif
