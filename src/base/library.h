/* Libraries that are loaded on first use, because linking them would slow every start. */
#pragma once

#include "base/error.h"

struct library_symbol {
	const char *name;
	size_t offset; /* of its function pointer in the caller's table */
};

/** A row for a member of the table that is named as the function is. */
#define LIBRARY_SYMBOL(table_type, function)              \
	{                                                 \
#function, offsetof(table_type, function) \
	}

/** Loads soname for the rest of the process, and fills table with its functions.
 * Errors: PC_ERROR_UNSUPPORTED, which names the Debian package to install. Threads: any. */
PC_CHECKED struct pc_error *library_load(const char *soname, const char *package,
	const struct library_symbol *symbols, size_t count, void *table);
