/* The table of functions that Go's runtime keeps for itself, and that stripping leaves.
 *
 * Its layout is the one since Go 1.18: a header, then five parts. The last part starts with a list
 * of (start, place of a description) that ends with one more start. Starts count from runtime.text.
 * The runtime's description of the *module* lies elsewhere, among the variables.
 * A table borrows from its file. Threads: as the file.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/elf/file.h"

struct go_table {
	struct cursor names;	 /* of functions, each terminated */
	struct cursor units;	 /* for each file of each compilation unit, its place in files */
	struct cursor files;	 /* their paths, each terminated */
	struct cursor values;	 /* lists of numbers that change along a function's code */
	struct cursor functions; /* to the end of the section */
	uint32_t function_count; /* their list fits in functions */
	uint8_t instruction_size;
	bool is_before_1_20;
	uint64_t text_address;
	uint64_t module_address; /* 0 if it was not found */
};

/** False if the file is not a Go program that we can read. */
bool go_table_find(const struct elf_file *file, struct go_table *ret);

/** The word of the module at an index, less the load address; 0 if there is none. */
uint64_t go_table_module_word(
	const struct go_table *table, const struct elf_file *file, unsigned index);

struct go_function {
	uint32_t start, size;
	uint32_t name;		   /* its place in names */
	struct cursor description; /* at what follows the start and the name */
};

/** Where the function at an index starts. At function_count, where the last one ends. */
static inline uint32_t go_table_start(const struct go_table *table, uint32_t index)
{
	return load_u32(table->functions.at + 8 * (size_t)index);
}

/** index is below function_count. False if the function's entries are damaged. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *ret);
