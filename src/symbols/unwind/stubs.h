/* Rules for code that linkers, the kernel and the C library supply without call frame information.
 *
 * Add them after the binary's own rules, which then prevail. Threads: as the builder.
 */
#pragma once

#include "symbols/unwind/table.h"

struct stub_code {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

/** The rule for a function that has pushed this many bytes since it was called. */
struct unwind_rule stubs_pushed(const struct unwind_arch *arch, int32_t bytes);

/** A section of PLT stubs, in the layouts of bfd, lld and mold. */
PC_CHECKED struct pc_error *stubs_add_plt(struct unwind_builder *builder, struct stub_code code);

/** Looks through a small code section for arm64's way back from a signal handler. Add it before
 * the binary's rules: some kernels describe it, but not well enough to get past it. */
PC_CHECKED struct pc_error *stubs_add_sigreturn(
	struct unwind_builder *builder, struct stub_code code);

/** On x86-64, glibc gives the system call in clone() and clone3() no rule, since parent and child
 * need different ones. fd is the binary's file. */
PC_CHECKED struct pc_error *stubs_add_clone(struct unwind_builder *builder, int fd);

/** The entry point is an outermost frame; the dynamic linker's has no rule that says so. */
PC_CHECKED struct pc_error *stubs_add_entry(struct unwind_builder *builder, uint64_t address);
