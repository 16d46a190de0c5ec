/* A table from addresses to symbols: filled in any order, finished once, and then immutable.
 * A zeroed one is empty. Threads: one writer, or any number of readers. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct symtab_entry {
	uint64_t start;
	uint32_t size;
	uint32_t name;	/* an offset in strings */
	uint32_t outer; /* 1 + the index of the entry that encloses its start, or 0 */
	uint8_t rank;	/* of several names for one address, the highest rank is shown */
	bool open; /* it reaches to the next symbol, and size is only the most that it may be */
};

/** For a table in which the last of several names for one address wins. */
#define SYMTAB_RANK_LAST UINT8_MAX

struct symtab {
	VEC(struct symtab_entry) entries;
	struct buf strings; /* terminated names */
};

/** Passes over an entry whose name lies past the 4 GiB that an offset can reach. */
PC_CHECKED static inline struct pc_error *symtab_add(
	struct symtab *table, uint64_t start, uint64_t size, size_t name, uint8_t rank, bool open)
{
	size = PC_MIN(size, UINT64_MAX - start);
	struct symtab_entry entry = { .start = start,
		.size = (uint32_t)PC_MIN(size, UINT32_MAX),
		.name = (uint32_t)name,
		.rank = rank,
		.open = open };
	if (name <= UINT32_MAX)
		PC_TRY_ALLOC(vec_push(&table->entries, entry));
	return NULL;
}

/** Sorts, picks one name for each address, and closes the open entries. */
PC_CHECKED struct pc_error *symtab_finish(struct symtab *table);

/** The innermost entry that holds address, or NULL. */
const struct symtab_entry *symtab_find(const struct symtab *table, uint64_t address);

/** For so many bytes from address on, symtab_find() gives the same answer. */
uint64_t symtab_alike_bytes(const struct symtab *table, uint64_t address);

static inline const char *symtab_name(const struct symtab *table, const struct symtab_entry *entry)
{
	return table->strings.bytes + entry->name;
}

/** The address of the first entry with this name. Aliases are there only before finishing. */
bool symtab_address_of(const struct symtab *table, const char *name, uint64_t *ret);

void symtab_deinit(struct symtab *table);
