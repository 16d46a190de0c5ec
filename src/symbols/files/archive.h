/* Copies what names a binary into a recording's own folder. Threads: any. */
#pragma once

#include "symbols/files/cache.h"

/** Adds the binary's file, its symbols or its JIT files, and with debug_files its separate debug
 * files, unless the folder has them. Sets *ret_kept to false if there was nothing to be found. */
PC_CHECKED struct pc_error *archive_binary(
	struct binary *binary, struct cache *folder, bool debug_files, bool *ret_kept);
