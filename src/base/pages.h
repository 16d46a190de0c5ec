/* Huge pages for large tables, which then take far fewer page faults and TLB misses. */
#pragma once

#include "base/macros.h"

/** Asks for them for a block from malloc(), if it is large enough to gain. The kernel may refuse.
 * Gives the block back, and takes NULL. Threads: any. */
void *pages_prefer_huge(void *block);

/** Gives the kernel back the whole pages among these bytes, whose contents are then lost. */
void pages_discard(void *bytes, size_t size);

/** Makes malloc() keep what is freed, for the rest of the process. Work that goes through stages of
 * large tables then uses the same pages again, and does not fault in new ones. */
void pages_keep_freed(void);

/** After pages_keep_freed(): asks for huge pages for the next few dozen MiB that this thread
 * allocates, in blocks of any size. That may cost it 2 MiB, so call it once the work proves large.
 */
void pages_prefer_huge_heap(void);
