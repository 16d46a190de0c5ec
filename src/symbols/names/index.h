/* The names to show for a binary's symbols, which depend on its other symbols.
 *
 * The first name costs one pass over the table, which demangles nothing. After that, a name is
 * demangled together with the few that may read like it. Threads: any, all at once. */
#pragma once

#include "symbols/store.h"

/** Fills binary->names for an entry and its namesakes, and gives the entry's. Without memory, that
 * is the linker's name. The caller does not hold the binary's lock. */
const char *name_index_show(struct binary *binary, const struct symtab_entry *entry);
