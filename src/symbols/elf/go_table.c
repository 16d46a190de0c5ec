/* Finds Go's table of functions, and the module that it belongs to. */
#include "symbols/elf/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define BUILD_INFO "\xff Go buildinf:"

/* A look-alike costs a search through the relocations or the variables, so few are tried. */
enum { CANDIDATE_LIMIT = 8 };

/* Indexes of words. The header's follow its first eight bytes. */
enum { HEADER_FUNCTION_COUNT, HEADER_TEXT = 2, HEADER_PARTS, HEADER_WORDS = 8 };
enum { MODULE_TABLE, MODULE_LIST_LENGTH = 17, MODULE_LIST_CAPACITY, MODULE_TEXT = 22 };

static uint64_t load_word(const struct elf_file *file, const uint8_t *words, size_t index)
{
	return elf_file_word_size(file) == 8 ? load_u64(words + 8 * index) :
					       load_u32(words + 4 * index);
}

/** What the dynamic linker would store at an address, less the load address; else 0. */
static uint64_t relocated_value(const struct elf_file *file, uint64_t address)
{
	GElf_Shdr header;
	GElf_Rela entry;
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);) {
		Elf_Data *data = header.sh_type == SHT_RELA ? elf_file_data(section) : NULL;
		for (int i = 0; data && i < INT32_MAX && gelf_getrela(data, i, &entry); i++)
			if (entry.r_offset == address && !GELF_R_SYM(entry.r_info))
				return (uint64_t)entry.r_addend;
	}
	return 0;
}

uint64_t go_table_module_word(
	const struct go_table *table, const struct elf_file *file, unsigned index)
{
	uint64_t address = table->module_address + index * elf_file_word_size(file);
	struct cursor bytes = elf_file_bytes_at(file, address);
	if (!table->module_address || cursor_left(&bytes) < elf_file_word_size(file))
		return 0;
	return load_word(file, bytes.at, 0) ?: relocated_value(file, address);
}

/** The module is known by the length of the list of functions, which needs no relocation. */
static void find_module(const struct elf_file *file, uint64_t table_address, struct go_table *table)
{
	size_t word_size = elf_file_word_size(file), candidates = 0;
	uint64_t length = table->function_count + 1ULL;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);) {
		const Elf_Data *data = header.sh_flags & SHF_WRITE ? elf_file_data(section) : NULL;
		for (size_t at = -header.sh_addr % word_size;
			data && at + MODULE_TEXT * word_size < data->d_size; at += word_size) {
			const uint8_t *words = (const uint8_t *)data->d_buf + at;
			if (load_word(file, words, MODULE_LIST_LENGTH) != length ||
				load_word(file, words, MODULE_LIST_CAPACITY) != length ||
				++candidates > CANDIDATE_LIMIT)
				continue;
			table->module_address = header.sh_addr + at;
			if (go_table_module_word(table, file, MODULE_TABLE) == table_address)
				return;
		}
	}
	table->module_address = 0;
}

static bool read_header(
	const struct elf_file *file, const uint8_t *bytes, size_t size, struct go_table *ret)
{
	size_t word_size = elf_file_word_size(file), end = size;
	size_t header_size = 8 + HEADER_WORDS * word_size;
	if (size < header_size ||
		(load_u32(bytes) != MAGIC_1_18 && load_u32(bytes) != MAGIC_1_20) ||
		load_u16(bytes + 4) || bytes[7] != word_size)
		return false;
	*ret = (struct go_table){ .instruction_size = bytes[6],
		.is_before_1_20 = load_u32(bytes) == MAGIC_1_18,
		.text_address = load_word(file, bytes + 8, HEADER_TEXT) };
	struct cursor *parts[] = { &ret->names, &ret->units, &ret->files, &ret->values,
		&ret->functions };
	for (size_t i = PC_COUNT(parts); i--;) {
		uint64_t start = load_word(file, bytes + 8, HEADER_PARTS + i);
		if (start < header_size || start > end)
			return false;
		*parts[i] = cursor_over(bytes + start, end - start, "Go's table");
		end = start;
	}
	uint64_t count = load_word(file, bytes + 8, HEADER_FUNCTION_COUNT);
	ret->function_count = (uint32_t)count;
	return count && count < UINT32_MAX && count * 8 + 4 <= cursor_left(&ret->functions);
}

/** Among other data there may be the table of an embedded program, which has no module here. */
static bool find_in_section(const struct elf_file *file, Elf_Scn *section, bool among_other_data,
	unsigned *candidates, struct go_table *ret)
{
	const Elf_Data *data = elf_file_data(section);
	GElf_Shdr header;
	if (!data || !gelf_getshdr(section, &header))
		return false;
	for (size_t at = -header.sh_addr % 4; at < data->d_size && *candidates < CANDIDATE_LIMIT;
		at += 4) {
		if (!read_header(file, (const uint8_t *)data->d_buf + at, data->d_size - at, ret))
			continue;
		++*candidates;
		uint64_t address = header.sh_addr + at;
		find_module(file, address, ret);
		/* Since Go 1.26 only the module says where runtime.text is. */
		ret->text_address =
			go_table_module_word(ret, file, MODULE_TEXT) ?: ret->text_address;
		if (ret->text_address && (ret->module_address || !among_other_data))
			return true;
	}
	return false;
}

static bool has_build_info(const struct elf_file *file)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; file->restored && elf_file_next(file, &section, &header);) {
		const Elf_Data *data = header.sh_flags & SHF_WRITE ? elf_file_data(section) : NULL;
		if (data && memmem(data->d_buf, data->d_size, BUILD_INFO, strlen(BUILD_INFO)))
			return true;
	}
	return elf_file_section(file, ".go.buildinfo");
}

bool go_table_find(const struct elf_file *file, struct go_table *ret)
{
	unsigned candidates = 0;
	Elf_Scn *section = elf_file_section(file, ".gopclntab") ?:
		elf_file_section(file, ".data.rel.ro.gopclntab");
	if (section)
		return find_in_section(file, section, false, &candidates, ret);
	if (!has_build_info(file))
		return false;
	/* A C linker merges the table of a position-independent program with other data. */
	if (!file->restored)
		return find_in_section(
			file, elf_file_section(file, ".data.rel.ro"), true, &candidates, ret);
	for (GElf_Shdr header; elf_file_next(file, &section, &header);)
		if (header.sh_type == SHT_PROGBITS &&
			find_in_section(file, section, true, &candidates, ret))
			return true;
	return false;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *ret)
{
	uint32_t place = load_u32(table->functions.at + 8 * (size_t)index + 4);
	uint32_t end = go_table_start(table, index + 1);
	ret->description = table->functions;
	if (pc_failed(cursor_seek(&ret->description, place)) ||
		pc_failed(cursor_u32(&ret->description, &ret->start)) ||
		pc_failed(cursor_u32(&ret->description, &ret->name)))
		return false;
	ret->size = end - ret->start;
	return ret->start == go_table_start(table, index) && end >= ret->start &&
		ret->name < cursor_left(&table->names);
}
