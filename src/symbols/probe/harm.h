/* What a probe would do to the program around it, as far as its file shows. Threads: as the file.
 */
#pragma once

#include "symbols/probe/functions.h"

/** Errors: PC_ERROR_USAGE if the kernel cannot take a breakpoint on that instruction.
 * *ret_is_stepped tells that it will not emulate it. */
PC_CHECKED struct pc_error *probe_check_instruction(
	const struct probe_file *file, const struct function_match *match, bool *ret_is_stepped);

/** A return probe replaces the return address on the stack for as long as the call lasts.
 * Errors: PC_ERROR_USAGE, with the reason, if the program would not survive that. With forced, the
 * user vouches that no exception or switch of stacks passes through the function. */
PC_CHECKED struct pc_error *probe_check_return(
	struct probe_file *file, const struct function_match *match, bool forced);

/** Whether it is a Go function, which has its own calling convention. */
bool probe_is_in_go(const struct probe_file *file, const struct function_match *match);

/** Whether the function jumps back to its first instruction, so that one call hits a probe twice.
 */
bool probe_start_is_repeated(const struct probe_file *file, const struct function_match *match);

/** Accepts NULL. */
void call_graph_facts_destroy(struct call_graph_facts *facts);
