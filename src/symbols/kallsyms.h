/* The lines of /proc/kallsyms. Threads: any. */
#pragma once

#include "base/macros.h"

/** Its strings are borrowed from the text, and are not terminated. */
struct kallsyms_line {
	uint64_t address;
	const char *name, *module; /* module is without brackets, and "bpf" for a BPF program */
	size_t name_length, module_length; /* 0: in the kernel itself */
	char type;
};

/** Reads the next well-formed line from *at, and moves *at past it. False at the end. */
bool kallsyms_next(const char **at, const char *end, struct kallsyms_line *ret);
