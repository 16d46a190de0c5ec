/* The JIT files in a recording's folder of binaries. docs/format.md describes them. Threads: any.
 */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"

#define JIT_SAVED_FOLDER "binaries"

/* The lines that a recorder adds to a perf map. Numbers are decimal. */
#define JIT_MARK_TIME "#time "	 /* NS */
#define JIT_MARK_BATCH "#batch " /* WRITTEN_BY_NS ANEW ORPHAN_STAMP_NS */
#define JIT_MARK_END "#end "	 /* SIZE HASH */

struct jit_saved_name {
	char text[48];
};

enum jit_saved_kind {
	JIT_SAVED_MAP,
	JIT_SAVED_LATER_MAP, /* written after the recording */
	JIT_SAVED_DUMP,	     /* these are numbered from 1 */
	JIT_SAVED_DUMP_LIST, /* lines of NUMBER MAPPED_NS and a struct jit_writer */
};

static inline struct jit_saved_name jit_saved_name(
	enum jit_saved_kind kind, uint32_t pid, uint32_t number)
{
	struct jit_saved_name name;
	if (kind == JIT_SAVED_DUMP && number > 1)
		snprintf(name.text, sizeof(name.text), "jit-%u.%u.dump", pid, number);
	else if (kind == JIT_SAVED_DUMP || kind == JIT_SAVED_DUMP_LIST)
		snprintf(name.text, sizeof(name.text), "jit-%u.%s", pid,
			kind == JIT_SAVED_DUMP ? "dump" : "list");
	else
		snprintf(name.text, sizeof(name.text), "perf-%u.%s", pid,
			kind == JIT_SAVED_MAP ? "map" : "later.map");
	return name;
}
