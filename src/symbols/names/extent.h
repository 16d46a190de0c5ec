/* Which symbol an address belongs to where the symbol table alone would mislead: among an
 * assembler's labels, behind a symbol without a size, and before a return address that no call has
 * left. Threads: any, without the binary's lock. The binary is loaded. */
#pragma once

#include "symbols/store.h"

/** A byte of a binary, by its offset and by its address in the table. */
struct table_place {
	uint64_t offset, address;
};

struct extent {
	const struct symtab_entry *entry; /* NULL if the place has no name */
	uint64_t size;			  /* from the entry's start */
};

struct extent extent_find(struct binary *binary, struct table_place place);

/** For so many bytes from an address in the table on, extent_find() gives the same answer. */
uint64_t extent_alike_bytes(struct binary *binary, uint64_t address);

/** Where functions start and end by their unwind rules. Only the first call takes the lock. */
const struct symtab *extent_bounds(struct binary *binary);
