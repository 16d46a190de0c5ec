/* Any bytes as an ELF file and as call frame information; then the rules on a stack of them. */
#include <elf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/step.h"

enum { CODE_SIZE = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_rules(const struct unwind_table *table, const struct unwind_arch *arch,
	const uint8_t *data, size_t size)
{
	for (uint64_t offset = 0; offset < CODE_SIZE; offset += 61) {
		struct unwind_frame frame = { arch, data, 0, size, .pc_is_exact = true,
			.known = UINT32_MAX };
		memcpy(frame.registers, data, PC_MIN(size, sizeof(frame.registers)));
		frame.registers[arch->stack_register] = 0;
		for (int depth = 0; depth < 8; depth++)
			if ((arch->word_size == 8 ? unwind_step : unwind_step_32_bit)(
				    &frame, unwind_table_find(table, offset)) != STEP_CALLER)
				break;
	}
}

static int open_input(void *context, bool debug_file)
{
	return dup(*(int *)context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < SELFMAG)
		return 0;
	const struct unwind_arch *arch = unwind_arch_of_elf(data[0] & 4 ? EM_386 :
			data[0] & 1					? EM_X86_64 :
									  EM_AARCH64);
	PC_SCOPED(unwind_table) struct unwind_table *table = NULL;
	if (memcmp(data, ELFMAG, SELFMAG) == 0) {
		PC_AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
		pc_error_destroy(file_write_all(fd, data, size, "input") ?:
				unwind_table_load(open_input, &fd, &table));
	} else {
		PC_DEINIT(unwind_builder) struct unwind_builder builder = { .arch = arch };
		const struct cfi_section section = { data + 1, size - 1, CODE_SIZE / 2,
			data[0] & 2 };
		if (vec_push(&builder.segments, (struct unwind_segment){ .size = CODE_SIZE }))
			pc_error_destroy(cfi_compile(&section, &builder) ?:
					unwind_builder_finish(&builder, &table));
	}
	if (table)
		try_rules(table, unwind_table_arch(table), data, size);
	return 0;
}
