/* The running kernel's vdso. All 64-bit processes share one, and 32-bit processes another.
 * Threads: any. */
#pragma once

#include "base/buf.h"
#include "symbols/binary.h"

static inline bool vdso_is_32_bit(const struct binary_id *id)
{
	return id->load_address && id->load_address <= UINT32_MAX;
}

/** Borrows its ELF image for the life of the process. False if there is none. */
bool vdso_image(const void **ret, size_t *ret_size);

/** Appends the ELF image of the vdso that is of id's kind. For the 32-bit one, which only x86-64
 * can give, this starts a process and waits for it, 5 s at most. False if there is none, or no
 * memory. */
bool vdso_read(const struct binary_id *id, struct buf *out);
