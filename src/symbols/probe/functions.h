/* Finds the functions of a file that a typed text stands for. Threads: as the file. */
#pragma once

#include "base/nearest.h"
#include "symbols/probe/file.h"

/** How well a name fits what was typed, from the worst to the best. */
enum name_fit { FIT_NONE, FIT_PATTERN, FIT_SHORT_NAME, FIT_WHOLE_NAME };

/** Its strings belong to the file. */
struct function_match {
	const char *name;   /* to show: demangled, and alike for the copies of one function */
	const char *symbol; /* the linker's name of the code at address; "" if it has none */
	uint64_t address;
	bool within_function; /* a call does not start there, so it has no return address at hand */
	bool is_specialised;  /* the compiler has changed its parameters */
	bool is_exported;
	bool is_indirect; /* address is that of an IFUNC's resolver: see indirect.h */
};

/** A zeroed one is empty; release it with vec_deinit(). */
struct function_matches {
	VEC_FIELDS(struct function_match); /* in order of address, each once */
	enum name_fit fit;
};

/** Fills out with what fits best, which may be nothing. The file is loaded. typed is a linker's
 * name, a demangled one with or without its scope and parameters, or a pattern; it may end with
 * @VERSION, {SOURCE-FILE} or +OFFSET. Or it is an address, 0x....
 * Errors: PC_ERROR_USAGE for an offset or an address at which no instruction starts. */
PC_CHECKED struct pc_error *probe_file_find_functions(
	struct probe_file *file, const char *typed, struct function_matches *out);

/** Whether typed is a demangled name, its end after some scope, or a pattern for either. */
bool probe_name_fits(const char *name, const char *typed);

/** Offers the names of the file's functions, for "did you mean". */
void probe_file_offer_names(const struct probe_file *file, struct nearest *nearest);

/** Splits "NAME+OFFSET". Gives the length of NAME: all of typed if it has no offset. */
size_t probe_split_offset(const char *typed, uint64_t *ret_offset);

/** The length of a linker's name without what marks a compiler's copy of the whole function, such
 * as
 * ".isra.0". Parts of a function, such as ".cold", keep their marks. */
size_t probe_uncloned_length(const char *symbol);

/** Whether the compiler may have changed the parameters of this copy of a function. */
bool probe_symbol_is_specialised(const char *symbol);

/** Whether it is a part that a compiler has split off a function. */
bool probe_symbol_is_part(const char *symbol);
