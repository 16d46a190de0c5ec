/* A tree from addresses to the units, functions and inlined calls that hold them. Each level is
 * indexed when it is asked for. Threads: one at a time. */
#pragma once

#include "base/arena.h"
#include "symbols/binary.h"
#include "symbols/elf/dwarf_split.h"

enum { SCOPE_DEPTH_LIMIT = 256 };

struct span {
	uint64_t start, end;
	uint64_t reach; /* the furthest end of this and all spans before it */
	struct scope *scope;
};

/** A unit, a function or an inlined call, and where the scopes directly inside it are. */
struct scope {
	Dwarf_Die die;
	struct span *spans; /* by start, and then with the first entry last */
	size_t span_count;
	bool indexed;
	/* The rest is the user's, and zero at first. */
	bool named;
	struct source_frame call; /* its own name, and the place that it is called from */
	struct unit *unit;	  /* of a unit, once it is open */
};

/** It owns the scopes and their spans. A zeroed one is empty. */
struct scopes {
	struct scope root;
	VEC(struct scope *) units; /* those in root, each once */
	struct address_ranges ranges;
	VEC(struct span) gathered;
	struct arena arena;
	/* Any number of entries can point to one long list of ranges, so only as many are read as
	 * the DWARF has bytes. */
	uint64_t ranges_read, dwarf_bytes;
};

/** Whether ranges have been left out for that reason, so that scopes may be missing. */
static inline bool scopes_are_overrun(const struct scopes *scopes)
{
	enum { SPARE_RANGES = 1 << 18 };
	return scopes->ranges_read > scopes->dwarf_bytes + SPARE_RANGES;
}

/** Fills in root and units. dwarf is that of file. */
PC_CHECKED struct pc_error *scopes_index_units(
	struct scopes *scopes, const struct elf_file *file, Dwarf *dwarf);

/** Call it once for a split unit, before its scopes are indexed. */
void scopes_admit_split(struct scopes *scopes, const struct split_unit *split);

enum gathering {
	GATHER_FUNCTIONS,
	GATHER_ALL_FUNCTIONS, /* also those inside types and other functions, which is slower */
	GATHER_CALLS,
};

/** Replaces the spans of scope. split is closed unless the scope's entry lies in it. */
PC_CHECKED struct pc_error *scopes_index(struct scopes *scopes, const struct split_unit *split,
	struct scope *scope, enum gathering what);

/** The last of the scope's spans that holds the address, or NULL. */
const struct span *scope_span_at(const struct scope *scope, uint64_t address);

static inline struct scope *scope_at(const struct scope *scope, uint64_t address)
{
	const struct span *span = scope_span_at(scope, address);
	return span ? span->scope : NULL;
}

void scopes_deinit(struct scopes *scopes);
