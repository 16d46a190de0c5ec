/* Advises the kernel on large blocks. */
#include "base/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAST_BYTES = 4 << 20, LARGEST_KEPT_BYTES = 32 << 20 };

void *pages_prefer_huge(void *block)
{
	size_t size = malloc_usable_size(block);
	if (size < LEAST_BYTES)
		return block;
	/* Every page of it, or its mapping would be split and realloc() could no longer move it. */
	size_t before = (uintptr_t)block & ((size_t)sysconf(_SC_PAGESIZE) - 1);
	madvise((char *)block - before, before + size, MADV_HUGEPAGE);
	return block;
}

void pages_discard(void *bytes, size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes & (page - 1);
	if (size >= skipped + page)
		madvise((char *)bytes + skipped, (size - skipped) & ~(page - 1), MADV_DONTNEED);
}

void pages_keep_freed(void)
{
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BYTES);
	mallopt(M_TRIM_THRESHOLD, 256 << 20);
	mallopt(M_TOP_PAD, 4 << 20);
#endif
}

/* The advice stays with the addresses, and malloc() hands those out next. */
void pages_prefer_huge_heap(void)
{
	free(pages_prefer_huge(malloc(LARGEST_KEPT_BYTES - (1 << 20))));
}
