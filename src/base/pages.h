/* Huge pages for large tables, which then take far fewer page faults and TLB misses. */
#pragma once

#include "base/macros.h"

/** Asks for them for a block from malloc(), if it is large enough to gain. The kernel may refuse.
 * Gives the block back, and takes NULL. Threads: any. */
void *pages_prefer_huge(void *block);
