/* The lines of /proc/kallsyms. Threads: any. */
#pragma once

#include "symbols/symtab.h"

#define KALLSYMS_LIMIT (1U << 30)

/** Its strings are borrowed from the text, and are not terminated. */
struct kallsyms_line {
	uint64_t address;
	const char *name, *module; /* module is without brackets, and "bpf" for a BPF program */
	size_t name_length, module_length; /* 0: in the kernel itself */
	char type;
};

/** Reads the next well-formed line from *at, and moves *at past it. False at the end. */
bool kallsyms_next(const char **at, const char *end, struct kallsyms_line *ret);

/** Reads kallsyms under proc_root into out, or leaves it empty if this user sees no addresses. */
PC_CHECKED struct pc_error *kallsyms_read(const char *proc_root, struct buf *out);

/** The size of the kernel's own lines, which come before those of any module. */
size_t kallsyms_core_size(const char *text, size_t size);

/** Appends the lines of one module. */
void kallsyms_copy_module(const char *text, size_t size, const char *module, struct buf *out);

/** Adds an entry for each line of table->strings that is a module's (if modules) or the kernel's
 * own, and terminates the names in place. The caller finishes the table.
 * *ret_first_code is the lowest address of a function, or 0. */
PC_CHECKED struct pc_error *kallsyms_parse(
	struct symtab *table, bool modules, uint64_t *ret_first_code);
