/* One binary's unwind rules, compiled into a sorted array: eight bytes for each change of rule.
 *
 * Threads: a table is immutable, so any number may read it.
 */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "symbols/unwind/rule.h"

/** Rules reach over the first 4 GiB of a file, and there are at most this many rows of them. */
#define UNWIND_ROW_LIMIT (1U << 26)

struct unwind_table;

/** Opens the binary, or its separate debug file: a new descriptor, or -1. */
typedef int unwind_open_fn(void *context, bool debug_file);

/** Compiles .eh_frame and .debug_frame, and adds rules for stubs that linkers leave bare. It opens
 * the debug file only if most of the code has no rules without it. Damaged entries give no rules.
 * Errors: the binary cannot be opened, is no ELF file that we know, or passes the limit. */
PC_CHECKED struct pc_error *unwind_table_load(
	unwind_open_fn *open_file, void *context, struct unwind_table **ret);
void unwind_table_destroy(struct unwind_table *table);
PC_DEFINE_SCOPED(unwind_table)

/** The rule at a file offset, which lives as long as the table. Its kind may be CFA_NO_RULE. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t offset);

/** The rule for generated code that has called the function at a file offset, or NULL. */
const struct unwind_rule *unwind_table_find_caller(
	const struct unwind_table *table, uint64_t offset);

const struct unwind_arch *unwind_table_arch(const struct unwind_table *table);
size_t unwind_table_bytes(const struct unwind_table *table);

/* Building one. */

struct unwind_row {
	uint32_t offset, rule;
};

/** The rules for one stretch of code, mostly one function. */
struct unwind_span {
	uint32_t start, end;
	uint32_t first_row, row_count;
};

/** Code, by its address in the binary's own headers and by its place in the file. */
struct unwind_segment {
	uint64_t address, offset, size;
};

/** A function, by its place in the file, whose generated callers all have one rule. */
struct unwind_trampolined {
	uint64_t start, size;
	struct unwind_rule caller;
};

/** Set arch and add the segments; leave the rest zero. Threads: one at a time. */
struct unwind_builder {
	const struct unwind_arch *arch;
	VEC(struct unwind_segment) segments;
	VEC(struct unwind_span) spans;
	VEC(struct unwind_row) rows;
	struct intern rules;
	struct unwind_trampolined trampolined;
	uint64_t covered_bytes;
	uint64_t bias; /* address minus offset, in the last span */
};

/** Starts the span of these addresses, unless they are not code: *ret_begun tells. Of two spans
 * that overlap, the one that starts lower is kept, or else the one that was begun first. */
PC_CHECKED struct pc_error *unwind_builder_begin(
	struct unwind_builder *builder, uint64_t address, uint64_t size, bool *ret_begun);

/** In the span that was begun last, rule holds from address on. Addresses must not fall. */
PC_CHECKED struct pc_error *unwind_builder_add(
	struct unwind_builder *builder, uint64_t address, const struct unwind_rule *rule);

/** The place in the file of an address; false if that is not code. */
bool unwind_builder_offset(const struct unwind_builder *builder, uint64_t address, uint64_t *ret);

/** The reverse. */
bool unwind_builder_address(const struct unwind_builder *builder, uint64_t offset, uint64_t *ret);

/** How many bytes from address on lie in its segment before any span; 0 inside one. */
uint64_t unwind_builder_gap(const struct unwind_builder *builder, uint64_t address);

PC_CHECKED struct pc_error *unwind_builder_finish(
	struct unwind_builder *builder, struct unwind_table **ret);
void unwind_builder_deinit(struct unwind_builder *builder);
