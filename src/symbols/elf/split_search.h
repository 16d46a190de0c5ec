/* The places where a binary's .dwo files and its package may be.
 * Threads: with the binary's lock. */
#pragma once

#include "symbols/elf/dwarf_split.h"
#include "symbols/files/cache_files.h"

struct split_search;

/** owner is the path of the file that holds the skeletons. It is borrowed, as is binary. */
PC_CHECKED struct pc_error *split_search_create(
	struct binary *binary, const char *owner, struct split_search **ret);
void split_search_destroy(struct split_search *search);
PC_DEFINE_SCOPED(split_search)

/** A file that may hold a unit. Start with a zeroed one. */
struct split_candidate {
	const struct split_file *file; /* NULL when there are no more */
	const char *path;	       /* it lives as long as the search */
	struct cache_name archived;    /* its name in an archive */
	size_t next_place;
	struct split_file *owned; /* the search keeps packages, but not .dwo files */
};

/** Moves on to the next file that exists, and that is not known to be of a later build. */
PC_CHECKED struct pc_error *split_search_next(struct split_search *search,
	const struct skeleton *skeleton, struct split_candidate *candidate);

void split_candidate_deinit(struct split_candidate *candidate);
