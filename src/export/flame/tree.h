/* The tree behind a flame graph: stacks merged from their roots, by name.
 *
 * For a comparison, one tree holds both profiles.
 * Threads: one at a time.
 */
#pragma once

#include "base/intern.h"
#include "export/export.h"
#include "export/flame/paths.h"

/** The page's script knows these by number. */
enum flame_kind {
	FLAME_ROOT,
	FLAME_THREAD,
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_INLINED,
	FLAME_UNNAMED, /* all of an object's addresses that have no symbol */
	FLAME_WAIT,    /* ends a stack that was off the CPU */
	FLAME_ELIDED,  /* stands for frames that flame_tree_prune() left out */
};

struct flame_label {
	const char *name;
	const char *object; /* where it was first seen, or "" */
	enum flame_kind kind;
	uint32_t first_number; /* before they were sorted */
};

struct flame_node {
	uint32_t parent, label;
};

/** One entry of a profile, at the node where its stack ends. */
struct flame_tip {
	uint32_t node;
	uint32_t context; /* in its own profile */
	struct weight weight;
};

struct flame_tree {
	VEC(struct flame_label) labels;
	/** Node 0 is the root. Each node is followed by its subtrees, in the order of their names.
	 */
	VEC(struct flame_node) nodes;
	VEC(struct flame_tip) tips;
	size_t baseline_tips; /* the first so many are the baseline's */

	struct intern label_keys;
	uint32_t elided_label;
	VEC(struct flame_path) paths;
	struct arena arena;
};

/** Fills in a zeroed tree, which borrows from the profiles. Without a baseline, the nodes under the
 * root are the threads' names. */
PC_CHECKED struct pc_error *flame_tree_build(const struct export_job *job, struct flame_tree *tree);

/** Keeps at most node_limit of the nodes with the most samples, or the largest periods. A stack
 * that goes beyond them keeps its leaf, after a FLAME_ELIDED node. */
PC_CHECKED struct pc_error *flame_tree_prune(
	struct flame_tree *tree, size_t node_limit, bool by_period, bool *ret_pruned);

/** Sets *ret to an array, by node, of the weight of tips first to end - 1 that end at it or, if
 * inclusive, below it. The caller frees it. */
PC_CHECKED struct pc_error *flame_tree_weigh(const struct flame_tree *tree, size_t first,
	size_t end, bool inclusive, struct weight **ret);

void flame_tree_deinit(struct flame_tree *tree);
