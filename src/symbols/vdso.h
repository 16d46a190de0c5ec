/* The vdso of this process, which every 64-bit process on this kernel shares. Threads: any. */
#pragma once

#include "base/macros.h"

/** Borrows its ELF image for the life of the process. False if there is none. */
bool vdso_image(const void **ret, size_t *ret_size);
