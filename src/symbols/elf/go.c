/* Reads the table of functions that Go's runtime keeps for itself, and that stripping leaves.
 *
 * Its layout is the one of 64-bit programs since Go 1.18: a header, the names, and a list of
 * (start, place of a description) that ends with one more start. Starts count from runtime.text.
 */
#include "base/cursor.h"
#include "symbols/elf/file.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Since Go 1.26 only the runtime's description of the module says where runtime.text is. */
enum { MODULE_TEXT_AT = 22 * 8 };

struct go_header {
	uint32_t magic;
	uint8_t zeroes[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, text_address;
	uint64_t names_at, units_at, files_at, values_at, functions_at;
};

struct go_table {
	struct go_header header;
	struct cursor bytes; /* from the header to the end of the section */
	Elf_Scn *section;
	size_t offset; /* in the section */
};

static bool is_header(const struct go_header *header, size_t room)
{
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) &&
		!load_u16(header->zeroes) && header->pointer_size == 8 &&
		header->names_at >= sizeof(*header) && header->names_at < header->units_at &&
		header->units_at <= header->functions_at && header->functions_at < room;
}

static bool find_in_section(Elf_Scn *section, struct go_table *ret)
{
	const Elf_Data *data = elf_file_data(section);
	for (size_t at = 0; data && at + sizeof(ret->header) <= data->d_size; at += 8) {
		*ret = (struct go_table){ .section = section,
			.offset = at,
			.bytes = cursor_over(
				(const char *)data->d_buf + at, data->d_size - at, "Go's table") };
		memcpy(&ret->header, ret->bytes.at, sizeof(ret->header));
		if (is_header(&ret->header, cursor_left(&ret->bytes)))
			return true;
	}
	return false;
}

static bool find_table(const struct elf_file *file, struct go_table *ret)
{
	/* A C linker merges the table of a position-independent program with other data. */
	return find_in_section(elf_file_section(file, ".gopclntab"), ret) ||
		find_in_section(elf_file_section(file, ".data.rel.ro.gopclntab"), ret) ||
		(elf_file_section(file, ".go.buildinfo") &&
			find_in_section(elf_file_section(file, ".data.rel.ro"), ret));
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

static uint64_t pointer_at(const struct elf_file *file, Elf_Scn *section, size_t offset)
{
	const Elf_Data *data = elf_file_data(section);
	GElf_Shdr header;
	if (!data || offset + 8 > data->d_size || !gelf_getshdr(section, &header))
		return 0;
	return load_u64((const char *)data->d_buf + offset) ?:
		relocated_value(file, header.sh_addr + offset);
}

static struct pc_error *add_functions(
	const struct go_table *go, uint64_t text_address, struct symtab *table)
{
	const struct go_header *header = &go->header;
	size_t strings_at = table->strings.size, names_size = header->units_at - header->names_at;
	buf_add(&table->strings, go->bytes.at + header->names_at, names_size);
	buf_putc(&table->strings, '\0');
	PC_TRY(buf_check(&table->strings));

	struct cursor list = cursor_over(go->bytes.at + header->functions_at,
		cursor_left(&go->bytes) - header->functions_at, go->bytes.name);
	uint32_t start, end, place;
	PC_TRY(cursor_u32(&list, &start));
	for (uint64_t i = 0; i < header->function_count; i++, start = end) {
		struct cursor rest = list;
		struct {
			uint32_t start, name;
		} description;
		PC_TRY(cursor_u32(&list, &place));
		PC_TRY(cursor_u32(&list, &end));
		PC_TRY(cursor_seek(&rest, place));
		PC_TRY(cursor_copy(&rest, sizeof(description), &description));
		if (description.start != start || end < start || description.name >= names_size)
			return cursor_error(&list, "a function's two entries disagree");
		if (end > start)
			PC_TRY(symtab_add(table, text_address + start, end - start,
				strings_at + description.name, 0, false));
	}
	return NULL;
}

struct pc_error *elf_symbols_add_go(struct elf_symbols *symbols, const struct elf_file *file)
{
	struct go_table go;
	if (!find_table(file, &go))
		return NULL;
	uint64_t text_address =
		pointer_at(file, elf_file_section(file, ".go.module"), MODULE_TEXT_AT);
	if (!text_address)
		text_address = pointer_at(
			file, go.section, go.offset + offsetof(struct go_header, text_address));
	PC_SCOPED(pc_error)
	struct pc_error *error =
		text_address ? add_functions(&go, text_address, symbols->table) : NULL;
	return error && error->code == PC_ERROR_NO_MEMORY ? PC_MOVE(error) : NULL;
}
