/* Finds CPython's interpreter loop, and the shape of the trampolines that call it. */
#include "symbols/unwind/python.h"

#include "base/text.h"
#include "symbols/elf/file.h"
#include "symbols/unwind/stubs.h"

/* sub $8, %rsp; call *%rcx. Later versions, and those for arm64, keep a frame pointer instead. */
#define FRAMELESS_CALL "\x48\x83\xec\x08\xff\xd1"
#define ENDBR64 "\xf3\x0f\x1e\xfa"

static bool find_symbol(const struct elf_file *file, const char *name, GElf_Sym *ret)
{
	Elf_Scn *section = elf_file_section(file, ".dynsym");
	Elf_Data *symbols = elf_file_data(section);
	GElf_Shdr header;
	if (!symbols || !gelf_getshdr(section, &header))
		return false;
	for (int i = 1; i < INT32_MAX && gelf_getsym(symbols, i, ret); i++)
		if (ret->st_shndx != SHN_UNDEF &&
			strcmp(elf_strptr(file->elf, header.sh_link, ret->st_name) ?: "", name) ==
				0)
			return true;
	return false;
}

void python_find_interpreter(int fd, struct unwind_builder *builder)
{
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	GElf_Sym pattern, loop;
	uint64_t pattern_at, loop_at;
	char code[sizeof(ENDBR64 FRAMELESS_CALL)] = { 0 };
	if (builder->arch->elf_machine != EM_X86_64 || !elf_file_init(&file, fd, false) ||
		!elf_file_section(&file, ".PyRuntime") ||
		!find_symbol(&file, "_Py_trampoline_func_start", &pattern) ||
		!find_symbol(&file, "_PyEval_EvalFrameDefault", &loop) ||
		!unwind_builder_offset(builder, pattern.st_value, &pattern_at) ||
		!unwind_builder_offset(builder, loop.st_value, &loop_at) ||
		pread(fd, code, sizeof(code) - 1, (off_t)pattern_at) < 0)
		return;
	if (text_starts_with(code, FRAMELESS_CALL) ||
		text_starts_with(code, ENDBR64 FRAMELESS_CALL))
		builder->trampolined = (struct unwind_trampolined){ .start = loop_at,
			.size = loop.st_size,
			.caller = stubs_pushed(builder->arch, 8) };
}
