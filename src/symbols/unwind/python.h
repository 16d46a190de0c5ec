/* With -X perf, CPython enters its interpreter through a generated trampoline for each Python
 * function. On x86-64 these have neither rules nor a frame pointer. Threads: as the builder. */
#pragma once

#include "symbols/unwind/table.h"

/** Sets builder->trampolined if the ELF file that fd has open is such a CPython. */
void python_find_interpreter(int fd, struct unwind_builder *builder);
