/* ELF files that are mapped straight out of another file, as libraries are out of a zip or an APK.
 * Such a file is stored unpacked, and starts on a page. Threads: any. */
#pragma once

#include "symbols/binary.h"

/** How far before the mapped code an ELF file may start. */
#define EMBEDDED_SEARCH_LIMIT (256U << 20)

/** The largest ELF file. It is copied into memory, and a sparse file can claim any size. */
#define EMBEDDED_SIZE_LIMIT (1U << 30)

/** Whether the file may hold several, so that each place in it must be an object of its own. */
static inline bool embedded_path_holds_several(const char *path)
{
	const char *end = path + binary_path_length(path), *suffix = end - PC_MIN(end - path, 4);
	return text_starts_with(suffix, ".apk") || text_starts_with(suffix, ".zip") ||
		text_starts_with(suffix, ".jar");
}

/** Whether fd is not ELF itself, but holds an ELF file whose code is at that offset. */
bool embedded_exists(int fd, uint64_t code_offset);

/** A new descriptor of that ELF file, changed so that its offsets are those of fd; else -1. */
int embedded_open(int fd, uint64_t code_offset);
