/* Unwind tables against libdw's reading of the same files, and steps on stacks made by hand. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>

#include "support/check.h"
#include "symbols/unwind/step.h"
#include "symbols/unwind/stubs.h"

static int open_path(void *path, bool debug_file)
{
	return debug_file ? -1 : open(path, O_RDONLY | O_CLOEXEC);
}

/* libdw spells "at the CFA plus N" as DW_OP_call_frame_cfa, then DW_OP_plus_uconst unless N is 0.
 */
static void compare_place(Dwarf_Frame *frame, int reg, const struct unwind_place *place)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	assert_int_equal(dwarf_frame_register(frame, reg, room, &ops, &count), 0);
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
		assert_int_equal(place->kind, PLACE_AT_CFA);
		assert_int_equal(place->offset, (int64_t)ops[1].number);
	} else if (count == 0) {
		assert_int_not_equal(place->kind, PLACE_AT_CFA);
	}
}

static void compare_rule(
	Dwarf_Frame *frame, const struct unwind_arch *arch, const struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	bool is_signal;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	assert_int_equal(rule->is_signal, is_signal);
	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (count == 1 && ops[0].atom == DW_OP_bregx) {
		assert_int_equal(rule->kind, CFA_REGISTER);
		assert_int_equal(rule->reg, ops[0].number);
		assert_int_equal(rule->offset, (int64_t)ops[0].number2);
	} else {
		assert_true(rule->kind == CFA_LOADED || rule->kind == CFA_PLT);
	}
	compare_place(frame, return_register, &rule->saved[SAVED_RETURN]);
	compare_place(frame, arch->saved_register[SAVED_FRAME], &rule->saved[SAVED_FRAME]);
}

static size_t compare_file(const char *path)
{
	PC_SCOPED(unwind_table) struct unwind_table *table = NULL;
	assert_ok(unwind_table_load(open_path, (void *)path, &table));
	PC_AUTO_CLOSE int fd = open_path((void *)path, false);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	GElf_Ehdr header;
	GElf_Phdr segment;
	assert_non_null(gelf_getehdr(elf, &header));
	size_t compared = 0;
	uint64_t seed = 1;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		for (int probe = 0; probe < 20000; probe++) {
			uint64_t into = random_next(&seed) % segment.p_filesz;
			PC_AUTO_FREE Dwarf_Frame *frame = NULL;
			if (dwarf_cfi_addrframe(cfi, segment.p_vaddr + into, &frame) != 0)
				continue;
			compare_rule(frame, unwind_arch_of_elf(header.e_machine),
				unwind_table_find(table, segment.p_offset + into));
			compared++;
		}
	}
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return compared;
}

static int compare_library(struct dl_phdr_info *library, size_t size, void *compared)
{
	if (strstr(library->dlpi_name, "/libc.so") || strstr(library->dlpi_name, "/ld-"))
		*(size_t *)compared += compare_file(library->dlpi_name);
	return 0;
}

static void rules_agree_with_libdw(void **state)
{
	size_t compared = compare_file("/proc/self/exe");
	dl_iterate_phdr(compare_library, &compared);
	assert_true(compared > 40000);
}

static void arm64_rules_agree_with_libdw(void **state)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";
	if (access(path, R_OK) != 0)
		skip();
	assert_true(compare_file(path) > 10000);
}

enum { STACK = 0x7000, FP = 29, LR = 30, SP = 31 };

static struct unwind_frame arm64_frame(const uint64_t *stack, size_t size)
{
	return (struct unwind_frame){
		.arch = unwind_arch_of_elf(EM_AARCH64),
		.stack = (const uint8_t *)stack,
		.stack_start = STACK,
		.stack_size = size,
		.pc_is_exact = true,
		.known = UINT32_MAX,
		.registers = { [FP] = STACK, [LR] = 0x1111, [SP] = STACK },
		.floor = STACK,
	};
}

static const struct unwind_rule arm64_leaf = { .kind = CFA_REGISTER, .reg = SP };

static void link_register_serves_only_the_first_frame(void **state)
{
	const uint64_t stack[2] = { 0 };
	struct unwind_frame frame = arm64_frame(stack, sizeof(stack));
	assert_int_equal(unwind_step(&frame, &arm64_leaf), STEP_CALLER);
	assert_int_equal(frame.pc, 0x1111);
	assert_int_equal(unwind_step(&frame, &arm64_leaf), STEP_LOST);
}

static void rules_resume_after_a_jit_frame_with_signed_addresses(void **state)
{
	const uint64_t stack[] = { STACK + 32, 0x002a000000002222, 0, 0, 0, 0x0013000000003333, 0,
		0 };
	const struct unwind_rule framed = { .kind = CFA_REGISTER,
		.reg = SP,
		.offset = 32,
		.saved = { { -24, PLACE_AT_CFA }, { -32, PLACE_AT_CFA } } };
	struct unwind_frame frame = arm64_frame(stack, sizeof(stack));
	assert_int_equal(unwind_step(&frame, NULL), STEP_CALLER);
	assert_int_equal(frame.pc, 0x2222);
	assert_int_equal(unwind_step(&frame, &framed), STEP_CALLER);
	assert_int_equal(frame.pc, 0x3333);
	assert_int_equal(frame.registers[SP], STACK + 64);
	assert_int_equal(unwind_step(&frame, &framed), STEP_PAST_COPY);
}

static void frame_pointer_that_points_down_is_not_followed(void **state)
{
	const uint64_t stack[] = { STACK, 0x2222 };
	struct unwind_frame frame = arm64_frame(stack, sizeof(stack));
	assert_int_equal(unwind_step(&frame, NULL), STEP_CALLER);
	assert_int_equal(unwind_step(&frame, NULL), STEP_LOST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_agree_with_libdw),
		cmocka_unit_test(arm64_rules_agree_with_libdw),
		cmocka_unit_test(link_register_serves_only_the_first_frame),
		cmocka_unit_test(rules_resume_after_a_jit_frame_with_signed_addresses),
		cmocka_unit_test(frame_pointer_that_points_down_is_not_followed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
