/* Compressed ELF images: MiniDebugInfo and kernel modules. Threads: any. */
#pragma once

#include "base/buf.h"

/** Neither a packed nor an unpacked image is larger. */
#define UNPACK_LIMIT (256U << 20)

/** Fills an empty out from gzip, zstd or, if this build has liblzma, xz. False for other or damaged
 * bytes, past the limit, and without memory. */
bool unpack_image(const void *packed, size_t size, struct buf *out);
