/* Gives sections back to a file that has lost their headers. They are found as the dynamic linker
 * and the unwinder of a running program find them: through the segments. */
#include <dwarf.h>

#include "base/cursor.h"
#include "symbols/elf/file.h"

enum { SEGMENT_LIMIT = 64, SECTION_SIZE_LIMIT = 1 << 30 };

#define TO_SEGMENT_END UINT64_MAX

struct restoring {
	const struct elf_file *file;
	struct elf_file *restored;
	GElf_Phdr segments[SEGMENT_LIMIT];
	int segment_count;
};

static const GElf_Phdr *segment_of_type(const struct restoring *restoring, uint32_t type)
{
	for (int i = 0; i < restoring->segment_count; i++)
		if (restoring->segments[i].p_type == type && restoring->segments[i].p_filesz)
			return &restoring->segments[i];
	return NULL;
}

/** What is loaded at an address, cut at the end of its segment; or NULL. */
static Elf_Data *loaded(
	const struct restoring *restoring, uint64_t address, uint64_t size, Elf_Type type)
{
	for (int i = 0; i < restoring->segment_count; i++) {
		const GElf_Phdr *segment = &restoring->segments[i];
		uint64_t into = address - segment->p_vaddr;
		if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
			continue;
		size = PC_MIN(size, segment->p_filesz - into);
		return elf_getdata_rawchunk(restoring->file->elf,
			(int64_t)(segment->p_offset + into), PC_MIN(size, SECTION_SIZE_LIMIT),
			type);
	}
	return NULL;
}

static struct cursor loaded_bytes(const struct restoring *restoring, uint64_t address)
{
	const Elf_Data *data =
		address ? loaded(restoring, address, TO_SEGMENT_END, ELF_T_BYTE) : NULL;
	return cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0, "a segment");
}

static size_t restore(
	const struct restoring *restoring, const char *name, Elf_Type type, GElf_Shdr header)
{
	header.sh_type = header.sh_type ?: SHT_PROGBITS;
	header.sh_flags |= SHF_ALLOC;
	return elf_file_add_section(restoring->restored, name, header,
		header.sh_size ? loaded(restoring, header.sh_addr, header.sh_size, type) : NULL);
}

/** The last symbol is the one that ends the chain of the highest bucket. */
static struct pc_error *count_by_gnu_hash(struct cursor table, size_t word_size, uint64_t *ret)
{
	struct {
		uint32_t buckets, first_symbol, filter_words, shift;
	} header;
	PC_TRY(cursor_copy(&table, sizeof(header), &header));
	PC_TRY(cursor_skip(&table, (uint64_t)header.filter_words * word_size));
	uint32_t highest = 0, value;
	for (uint32_t i = 0; i < header.buckets; i++) {
		PC_TRY(cursor_u32(&table, &value));
		highest = PC_MAX(highest, value);
	}
	*ret = PC_MAX(highest, header.first_symbol);
	if (!highest)
		return NULL;
	PC_TRY(cursor_skip(&table, (*ret - header.first_symbol) * sizeof(value)));
	do {
		PC_TRY(cursor_u32(&table, &value));
		++*ret;
	} while (!(value & 1));
	return NULL;
}

/** Only a hash table tells how many symbols there are. */
static uint64_t count_symbols(const struct restoring *restoring)
{
	const struct elf_file *file = restoring->restored;
	struct cursor table = loaded_bytes(restoring, elf_file_dynamic(file, DT_HASH));
	if (cursor_left(&table) >= 8)
		return load_u32(table.at + 4);
	uint64_t count;
	table = loaded_bytes(restoring, elf_file_dynamic(file, DT_GNU_HASH));
	return pc_failed(count_by_gnu_hash(table, elf_file_word_size(file), &count)) ? 0 : count;
}

static void restore_relocations(const struct restoring *restoring, const char *name,
	bool with_addends, int64_t address_tag, int64_t size_tag, size_t symbols)
{
	restore(restoring, name, with_addends ? ELF_T_RELA : ELF_T_REL,
		(GElf_Shdr){ .sh_type = with_addends ? SHT_RELA : SHT_REL,
			.sh_addr = elf_file_dynamic(restoring->restored, address_tag),
			.sh_size = elf_file_dynamic(restoring->restored, size_tag),
			.sh_link = (GElf_Word)symbols });
}

static void restore_dynamic(const struct restoring *restoring, const GElf_Phdr *segment)
{
	const struct elf_file *file = restoring->restored;
	restore(restoring, ".dynamic", ELF_T_DYN,
		(GElf_Shdr){ .sh_type = SHT_DYNAMIC,
			.sh_addr = segment->p_vaddr,
			.sh_size = segment->p_filesz });
	size_t names = restore(restoring, ".dynstr", ELF_T_BYTE,
		(GElf_Shdr){ .sh_type = SHT_STRTAB,
			.sh_addr = elf_file_dynamic(file, DT_STRTAB),
			.sh_size = elf_file_dynamic(file, DT_STRSZ) });
	GElf_Shdr symbols = { .sh_type = SHT_DYNSYM,
		.sh_addr = elf_file_dynamic(file, DT_SYMTAB),
		.sh_size = gelf_fsize(file->elf, ELF_T_SYM, count_symbols(restoring), EV_CURRENT),
		.sh_link = (GElf_Word)names };
	restore(restoring, ".dynsym", ELF_T_SYM, symbols);

	/* A GNU hash table that is empty does not count the imports, which relocations refer to. */
	symbols.sh_type = SHT_PROGBITS;
	symbols.sh_size = TO_SEGMENT_END;
	size_t imports = restore(restoring, "", ELF_T_SYM, symbols);
	restore_relocations(restoring, ".rela.dyn", true, DT_RELA, DT_RELASZ, imports);
	restore_relocations(restoring, ".rela.plt", elf_file_dynamic(file, DT_PLTREL) == DT_RELA,
		DT_JMPREL, DT_PLTRELSZ, imports);
}

/** .eh_frame has a terminator, so it needs no size. */
static void restore_frames(const struct restoring *restoring, const GElf_Phdr *index)
{
	restore(restoring, ".eh_frame_hdr", ELF_T_BYTE,
		(GElf_Shdr){ .sh_addr = index->p_vaddr, .sh_size = index->p_filesz });
	const Elf_Data *data =
		elf_file_data(elf_file_section(restoring->restored, ".eh_frame_hdr"));
	const uint8_t *head = data && data->d_size >= 8 ? data->d_buf : NULL;
	if (head && head[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		restore(restoring, ".eh_frame", ELF_T_BYTE,
			(GElf_Shdr){ .sh_size = TO_SEGMENT_END,
				.sh_addr = index->p_vaddr + 4 +
					(uint64_t)(int32_t)load_u32(head + 4) });
}

static void restore_segment(const struct restoring *restoring, const GElf_Phdr *segment)
{
	GElf_Shdr header = { .sh_addr = segment->p_vaddr, .sh_size = segment->p_filesz };
	if (!(segment->p_flags & PF_X)) {
		header.sh_flags = segment->p_flags & PF_W ? SHF_WRITE : 0;
		restore(restoring, header.sh_flags ? ".data" : ".rodata", ELF_T_BYTE, header);
		return;
	}
	header.sh_flags = SHF_EXECINSTR;
	size_t code = restore(restoring, ".text", ELF_T_BYTE, header);
	if (code && elf_file_find_plt(restoring->restored, code, &header.sh_addr, &header.sh_size))
		restore(restoring, ".plt", ELF_T_BYTE, header);
}

static bool has_lost_sections(const struct restoring *restoring)
{
	const struct elf_file *file = restoring->file;
	if (segment_of_type(restoring, PT_GNU_EH_FRAME) && !elf_file_section(file, ".eh_frame") &&
		!elf_file_section(file, ".text"))
		return true;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);)
		if ((header.sh_flags & SHF_EXECINSTR) && *elf_file_section_name(file, &header))
			return false;
	return true;
}

const struct elf_file *elf_file_with_sections(const struct elf_file *file, struct elf_file *spare)
{
	struct restoring restoring = { .file = file, .restored = spare };
	while (restoring.segment_count < SEGMENT_LIMIT &&
		gelf_getphdr(file->elf, restoring.segment_count,
			&restoring.segments[restoring.segment_count]))
		restoring.segment_count++;
	if (!has_lost_sections(&restoring) || !elf_file_init_empty(spare, file))
		return file;
	spare->restored = true;

	const GElf_Phdr *segment = segment_of_type(&restoring, PT_DYNAMIC);
	if (segment)
		restore_dynamic(&restoring, segment);
	segment = segment_of_type(&restoring, PT_GNU_EH_FRAME);
	if (segment)
		restore_frames(&restoring, segment);
	/* Segments that overlap could have the file read many times over. */
	uint64_t read_to = 0;
	for (int i = 0; i < restoring.segment_count; i++) {
		segment = &restoring.segments[i];
		if (segment->p_type != PT_LOAD || !segment->p_filesz || segment->p_offset < read_to)
			continue;
		restore_segment(&restoring, segment);
		read_to = segment->p_offset + segment->p_filesz;
	}
	return spare;
}
