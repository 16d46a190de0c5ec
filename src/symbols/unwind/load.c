/* Finds the sources of unwind rules in an ELF file. */
#include <gelf.h>

#include "base/text.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/python.h"
#include "symbols/unwind/stubs.h"

enum { SECTION_SIZE_LIMIT = 1 << 30, SEGMENT_LIMIT = 64, VDSO_CODE_LIMIT = 1 << 14 };

struct source {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	size_t names;
};

static void source_deinit(struct source *source)
{
	elf_end(source->elf);
	pc_close(&source->fd);
}

/* It is read, not mapped: a file that shrinks meanwhile must not kill us. */
static bool source_open(struct source *source)
{
	elf_version(EV_CURRENT);
	source->elf = source->fd < 0 ? NULL : elf_begin(source->fd, ELF_C_READ, NULL);
	return source->elf && gelf_getehdr(source->elf, &source->header) &&
		source->header.e_ident[EI_CLASS] == ELFCLASS64 &&
		source->header.e_ident[EI_DATA] == ELFDATA2LSB &&
		elf_getshdrstrndx(source->elf, &source->names) == 0;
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
	if (!name)
		return ROLE_NONE;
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
	const struct source *source, enum section_role role, struct unwind_builder *builder)
{
	/* A linker writes up to four kinds of PLT, and one of each other section. */
	int left = role == ROLE_PLT ? 4 : 1;
	for (Elf_Scn *section = NULL; left && (section = elf_nextscn(source->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) ||
			role_of(elf_strptr(source->elf, source->names, header.sh_name), &header) !=
				role)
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

/* The bytes from an address to the end of its segment. */
static Elf_Data *loaded_from(const struct source *source, uint64_t address)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(source->elf, i, &segment); i++) {
		uint64_t into = address - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && into < segment.p_filesz)
			return elf_getdata_rawchunk(source->elf, (int64_t)(segment.p_offset + into),
				PC_MIN(segment.p_filesz - into, SECTION_SIZE_LIMIT), ELF_T_BYTE);
	}
	return NULL;
}

/* Without section headers, .eh_frame is found as a running program finds it. */
static struct pc_error *add_by_segment(
	const struct source *source, uint64_t index_address, struct unwind_builder *builder)
{
	const Elf_Data *index = loaded_from(source, index_address);
	if (!index || index->d_size < 4)
		return NULL;
	struct cursor cursor = cursor_over(index->d_buf, index->d_size, ".eh_frame_hdr");
	uint8_t encoding = cursor.at[1];
	uint64_t address;
	cursor.at += 4;
	if (pc_failed(cfi_read_pointer(&cursor, encoding, index_address, &address)))
		return NULL;
	const Elf_Data *frames = loaded_from(source, address);
	return frames ?
		cfi_compile(&(struct cfi_section){ frames->d_buf, frames->d_size, address, true },
			builder) :
		NULL;
}

struct pc_error *unwind_table_load(
	unwind_open_fn *open_file, void *context, struct unwind_table **ret)
{
	PC_DEINIT(source) struct source binary = { .fd = open_file(context, false) };
	PC_DEINIT(unwind_builder) struct unwind_builder builder = { 0 };
	if (source_open(&binary))
		builder.arch = unwind_arch_of_elf(binary.header.e_machine);
	if (!builder.arch)
		return pc_error_new(
			PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "there is no x86-64 or arm64 ELF file");

	uint64_t code_bytes = 0, index_address = 0;
	GElf_Phdr segment;
	for (int i = 0;
		builder.segments.count < SEGMENT_LIMIT && gelf_getphdr(binary.elf, i, &segment);
		i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			index_address = segment.p_vaddr;
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		code_bytes += segment.p_filesz;
		PC_TRY_ALLOC(vec_push(&builder.segments,
			(struct unwind_segment){
				segment.p_vaddr, segment.p_offset, segment.p_filesz }));
	}

	for (enum section_role role = 0; role < ROLE_NONE; role++)
		PC_TRY(add_sections(&binary, role, &builder));
	if (!builder.spans.count && index_address)
		PC_TRY(add_by_segment(&binary, index_address, &builder));
	if (builder.covered_bytes < code_bytes / 2) {
		PC_DEINIT(source) struct source debug = { .fd = open_file(context, true) };
		if (source_open(&debug))
			PC_TRY(add_sections(&debug, ROLE_DEBUG_FRAME, &builder));
	}
	PC_TRY(stubs_add_entry(&builder, binary.header.e_entry));
	python_find_interpreter(binary.fd, &builder);
	return unwind_builder_finish(&builder, ret);
}
