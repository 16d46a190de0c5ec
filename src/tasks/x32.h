/* x32 processes have a vdso of their own, which the kernel reports just as it does that of i386.
 * Threads: the writer of the tasks. */
#pragma once

#include "tasks/tasks.h"

/** If mapping is the vdso of a space that has x32's dynamic linker or libraries, moves its offsets
 * past the end of the i386 vdso, so that it gets none of the names there. */
void x32_set_vdso_apart(const struct space *space, struct mapping *mapping);
