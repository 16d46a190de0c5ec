/* DWARF's call frame information, as .eh_frame and .debug_frame hold it. Threads: any. */
#pragma once

#include "symbols/unwind/table.h"

struct cfi_section {
	const void *bytes;
	size_t size;
	uint64_t address; /* in the binary's own headers */
	bool is_eh_frame;
};

/** Adds a span for each function. What is damaged is left out, so it fails only at a limit. */
PC_CHECKED struct pc_error *cfi_compile(
	const struct cfi_section *section, struct unwind_builder *builder);

/** Reads a pointer in a DW_EH_PE_* encoding. The cursor's input starts at this address. */
PC_CHECKED struct pc_error *cfi_read_pointer(
	struct cursor *cursor, uint8_t encoding, uint64_t address, uint64_t *ret);

/* Between the entries (cfi.c) and the programs in them (cfi_program.c). */

/** What the functions of one CIE have in common. */
struct cfi_common {
	const struct unwind_arch *arch;
	uint64_t section_address;
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_register;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	struct unwind_rule initial;
};

/** Runs a CIE's own program, which sets common->initial. */
PC_CHECKED struct pc_error *cfi_run_initial(struct cfi_common *common, struct cursor program);

/** Runs the program of a function that starts at address, and adds its rows to the builder. */
PC_CHECKED struct pc_error *cfi_run_function(const struct cfi_common *common, struct cursor program,
	uint64_t address, struct unwind_builder *builder);
