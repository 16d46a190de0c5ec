/* Ada's names as GNAT encodes them. "pkg__work" is a valid C name too, so a name counts as Ada's
 * only if other symbols of its binary show that it has an Ada unit "pkg". Threads: any. */
#pragma once

#include "base/arena.h"
#include "symbols/symtab.h"

/** The library units at the top of a binary's hierarchies. A zeroed set is empty. */
struct ada_units {
	const uint64_t *hashes; /* sorted */
	size_t count;
};

/** False for most names, and cheap: ask it before the units are sought. */
bool ada_may_have_encoded(const char *raw);

/** Reads every name of the table. The result lives in the arena; without memory it is empty. */
struct ada_units ada_units_find(const struct symtab *table, struct arena *arena);

/** Whether the first part of a linker's name is one of the units. */
bool ada_units_hold(const struct ada_units *units, const char *raw);

/** Appends "pkg.work", or "pkg.work{2}" for its second overload. False if it is not valid. */
bool ada_decode(const char *raw, struct buf *out);
