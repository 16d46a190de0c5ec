/* Finds the other functions that share a symbol's code, as they do after a linker has folded equal
 * functions into one. Which of them ran cannot be known. Threads: any. */
#pragma once

#include "symbols/symtab.h"

/** Appends a tag's text such as "or hash_key and 2 more"; nothing if its other names are plain
 * aliases. */
void folded_put_others(
	const struct symtab *table, const struct symtab_entry *entry, struct buf *out);
