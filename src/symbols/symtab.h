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
	/** It reaches to the next symbol, and size is only the most that it may be. */
	bool open : 1;
	bool label : 1; /* it is open, local and of no type, and so may be a part of a function */
	bool variable : 1;
	uint16_t unit; /* the compilation unit of a local symbol, or one of those below */
};

enum { SYMTAB_UNIT_GLOBAL, SYMTAB_UNIT_UNKNOWN, SYMTAB_UNIT_FIRST };

enum { SYMTAB_RANK_WEAK, SYMTAB_RANK_LOCAL, SYMTAB_RANK_GLOBAL };

/** For a table in which the last of several names for one address wins. */
#define SYMTAB_RANK_LAST UINT8_MAX

struct symtab {
	VEC(struct symtab_entry) entries;
	VEC(struct symtab_entry) aliases; /* once it is finished: the names that are not shown */
	struct buf strings;		  /* terminated names */
	struct u32_vec unit_names;	  /* offsets in strings, from SYMTAB_UNIT_FIRST on */
	bool may_be_folded;		  /* its linker can fold equal functions into one */
};

/** Adds an entry with this size and name, unless the name lies past the 4 GiB that an offset can
 * reach. */
PC_CHECKED static PC_ALWAYS_INLINE struct pc_error *symtab_add_entry(
	struct symtab *table, struct symtab_entry entry, uint64_t size, size_t name)
{
	size = PC_MIN(size, UINT64_MAX - entry.start);
	if (name > UINT32_MAX)
		return NULL;
	struct symtab_entry *added = vec_add(&table->entries);
	PC_TRY_ALLOC(added);
	/* To set a bit field, gcc reads it. On a fresh page that would map the zero page, and the
	 * write would then stop every other thread to replace it. So the zeroing must come first.
	 */
	__asm__ volatile("" ::: "memory");
	/* Field by field, since gcc puts a copy of the whole together on the stack first. */
	*added = (struct symtab_entry){ entry.start, (uint32_t)PC_MIN(size, UINT32_MAX),
		(uint32_t)name, 0, entry.rank, entry.open, entry.label, entry.variable,
		entry.unit };
	return NULL;
}

/** The same for a global symbol. */
PC_CHECKED static inline struct pc_error *symtab_add(
	struct symtab *table, uint64_t start, uint64_t size, size_t name, uint8_t rank, bool open)
{
	return symtab_add_entry(
		table, (struct symtab_entry){ start, .rank = rank, .open = open }, size, name);
}

/** Numbers a unit, whose name is at an offset in strings. One without a name, or past the 65,000 or
 * so that can be numbered, is SYMTAB_UNIT_UNKNOWN. */
PC_CHECKED struct pc_error *symtab_add_unit(struct symtab *table, size_t name, uint16_t *ret);

/** Sorts, picks one name for each address, and closes the open entries. */
PC_CHECKED struct pc_error *symtab_finish(struct symtab *table);

struct symtab_place {
	const struct symtab_entry *holder; /* the innermost entry that holds it, or NULL */
	const struct symtab_entry *next;   /* the first that starts after it, or NULL */
};

struct symtab_place symtab_search(const struct symtab *table, uint64_t address);

static inline const struct symtab_entry *symtab_find(const struct symtab *table, uint64_t address)
{
	return symtab_search(table, address).holder;
}

/** For so many bytes from an address on, whose place this is, the holder stays the same. */
uint64_t symtab_alike_bytes(struct symtab_place place, uint64_t address);

struct symtab_aliases {
	const struct symtab_entry *items;
	size_t count;
};

/** The other names of the entry that starts there. One may repeat. Those of SYMTAB_RANK_LAST are
 * not kept. */
struct symtab_aliases symtab_aliases_at(const struct symtab *table, uint64_t start);

static inline const char *symtab_name(const struct symtab *table, const struct symtab_entry *entry)
{
	return table->strings.bytes + entry->name;
}

/** The unit's source file, or NULL. */
static inline const char *symtab_unit_name(const struct symtab *table, uint16_t unit)
{
	if (unit < SYMTAB_UNIT_FIRST)
		return NULL;
	return table->strings.bytes + table->unit_names.items[unit - SYMTAB_UNIT_FIRST];
}

/** The address of the first entry with this name. Aliases count only before finishing. */
bool symtab_address_of(const struct symtab *table, const char *name, uint64_t *ret);

void symtab_deinit(struct symtab *table);
