/* Finds the sources of unwind rules in an ELF file. */
#include "base/text.h"
#include "symbols/elf/file.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/python.h"
#include "symbols/unwind/stubs.h"

enum { SECTION_SIZE_LIMIT = 1 << 30, SEGMENT_LIMIT = 64, VDSO_CODE_LIMIT = 1 << 14 };

/* It is read, not mapped: a file that shrinks meanwhile must not kill us. */
static const struct unwind_arch *open_source(struct elf_file *file, int fd)
{
	if (!elf_file_init(file, fd, false) || file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	const struct unwind_arch *arch = unwind_arch_of_elf(file->header.e_machine);
	return arch && arch->word_size == elf_file_word_size(file) ? arch : NULL;
}

static Elf_Data *section_data(Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr packed;
	if (header->sh_type == SHT_NOBITS || header->sh_size > SECTION_SIZE_LIMIT)
		return NULL;
	if ((header->sh_flags & SHF_COMPRESSED) &&
		(!gelf_getchdr(section, &packed) || packed.ch_size > SECTION_SIZE_LIMIT ||
			elf_compress(section, 0, 0) < 0))
		return NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

/* In the order in which their rules prevail. */
enum section_role { ROLE_SMALL_TEXT, ROLE_EH_FRAME, ROLE_DEBUG_FRAME, ROLE_PLT, ROLE_NONE };

static enum section_role role_of(const char *name, const GElf_Shdr *header)
{
	if (strcmp(name, ".eh_frame") == 0)
		return ROLE_EH_FRAME;
	if (strcmp(name, ".debug_frame") == 0)
		return ROLE_DEBUG_FRAME;
	if (text_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0)
		return ROLE_PLT;
	return strcmp(name, ".text") == 0 && header->sh_size <= VDSO_CODE_LIMIT ? ROLE_SMALL_TEXT :
										  ROLE_NONE;
}

static struct pc_error *add_sections(
	const struct elf_file *file, enum section_role role, struct unwind_builder *builder)
{
	/* A linker writes up to four kinds of PLT, and one of each other section. */
	int left = role == ROLE_PLT ? 4 : 1;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; left && elf_file_next(file, &section, &header);) {
		if (role_of(elf_file_section_name(file, &header), &header) != role)
			continue;
		left--;
		const Elf_Data *data = section_data(section, &header);
		if (!data)
			continue;
		const struct stub_code code = { header.sh_addr, data->d_buf, data->d_size };
		const struct cfi_section cfi = { data->d_buf, data->d_size, header.sh_addr,
			role == ROLE_EH_FRAME };
		if (role == ROLE_SMALL_TEXT)
			PC_TRY(stubs_add_sigreturn(builder, code));
		else
			PC_TRY(role == ROLE_PLT ? stubs_add_plt(builder, code) :
						  cfi_compile(&cfi, builder));
	}
	return NULL;
}

struct pc_error *unwind_table_load(
	unwind_open_fn *open_file, void *context, struct unwind_table **ret)
{
	PC_AUTO_CLOSE int fd = open_file(context, false);
	PC_DEINIT(elf_file) struct elf_file binary = { 0 };
	PC_DEINIT(unwind_builder)
	struct unwind_builder builder = { .arch = open_source(&binary, fd) };
	if (!builder.arch)
		return pc_error_new(
			PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "there is no x86 or arm64 ELF file");

	uint64_t code_bytes = 0;
	GElf_Phdr segment;
	for (int i = 0;
		builder.segments.count < SEGMENT_LIMIT && gelf_getphdr(binary.elf, i, &segment);
		i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		code_bytes += segment.p_filesz;
		PC_TRY_ALLOC(vec_push(&builder.segments,
			(struct unwind_segment){
				segment.p_vaddr, segment.p_offset, segment.p_filesz }));
	}

	PC_DEINIT(elf_file) struct elf_file spare = { 0 };
	const struct elf_file *sections = elf_file_with_sections(&binary, &spare);
	for (enum section_role role = 0; role < ROLE_NONE; role++)
		PC_TRY(add_sections(sections, role, &builder));
	if (builder.covered_bytes < code_bytes / 2) {
		PC_AUTO_CLOSE int debug_fd = open_file(context, true);
		PC_DEINIT(elf_file) struct elf_file debug = { 0 };
		if (open_source(&debug, debug_fd) == builder.arch)
			PC_TRY(add_sections(&debug, ROLE_DEBUG_FRAME, &builder));
	}
	PC_TRY(stubs_add_clone(&builder, fd));
	PC_TRY(stubs_add_entry(&builder, binary.header.e_entry));
	python_find_interpreter(fd, &builder);
	return unwind_builder_finish(&builder, ret);
}
