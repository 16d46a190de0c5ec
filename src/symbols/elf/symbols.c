/* Reads ELF symbol tables, MiniDebugInfo among them. */
#include "base/text.h"
#include "symbols/elf/file.h"
#include "symbols/files/unpack.h"

/** One symbol table as it is read. */
struct reading {
	struct elf_symbols *symbols;
	const struct elf_file *file;
	bool complete;	     /* it has the local symbols too, so the next one ends a label */
	size_t only_section; /* or 0 */
	size_t strings_at, strings_size;
};

static uint8_t rank_of(const GElf_Sym *symbol)
{
	int binding = GELF_ST_BIND(symbol->st_info);
	if (binding == STB_WEAK)
		return 0;
	return binding == STB_LOCAL ? 1 : 2;
}

/** How far a symbol without a size may reach: 0 unless it is a label in code. */
static uint64_t room_for_label(const struct reading *reading, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_getscn(reading->file->elf, symbol->st_shndx);
	if (!section || !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		symbol->st_value - header.sh_addr >= header.sh_size)
		return 0;
	return reading->complete ? header.sh_addr + header.sh_size - symbol->st_value : 1;
}

static struct pc_error *add_symbol(const struct reading *reading, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_NOTYPE)
		return NULL;
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
		symbol->st_name >= reading->strings_size ||
		(reading->only_section && symbol->st_shndx != reading->only_section))
		return NULL;

	struct symtab *table = reading->symbols->table;
	size_t name_at = reading->strings_at + symbol->st_name;
	const char *name = table->strings.bytes + name_at;
	if (!symbol->st_name ||
		(type == STT_NOTYPE && (*name == '$' || text_starts_with(name, ".L"))))
		return NULL;
	if (type == STT_GNU_IFUNC) {
		bool added;
		struct map_entry *entry =
			map_insert(&reading->symbols->resolvers, symbol->st_value, &added);
		PC_TRY_ALLOC(entry);
		if (added || *name != '_')
			entry->value = name_at;
	}
	/* The lowest bit of a 32-bit Arm function's address tells its instruction set. */
	bool thumb = reading->file->header.e_machine == EM_ARM && type == STT_FUNC;
	uint64_t size = symbol->st_size ?: room_for_label(reading, symbol);
	if (!size)
		return NULL;
	return symtab_add(table, symbol->st_value & ~(uint64_t)thumb, size, name_at,
		rank_of(symbol), !symbol->st_size);
}

static size_t first_code_section(const struct elf_file *file)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);)
		if ((header.sh_flags & SHF_EXECINSTR) && header.sh_size &&
			!text_starts_with(elf_file_section_name(file, &header), ".init"))
			return elf_ndxscn(section);
	return SIZE_MAX;
}

static struct pc_error *add_table(struct reading *reading, Elf_Scn *section, size_t names_section)
{
	Elf_Data *entries = elf_file_data(section);
	Elf_Data *names = elf_file_data(elf_getscn(reading->file->elf, names_section));
	if (!entries || !names)
		return NULL;
	struct symtab *table = reading->symbols->table;
	reading->strings_at = table->strings.size;
	reading->strings_size = names->d_size;
	buf_add(&table->strings, names->d_buf, names->d_size);
	buf_putc(&table->strings, '\0');
	PC_TRY(buf_check(&table->strings));
	PC_TRY_ALLOC(vec_reserve(&table->entries, entries->d_size / sizeof(Elf64_Sym)));

	GElf_Sym symbol;
	for (int i = 1; i < INT32_MAX && gelf_getsym(entries, i, &symbol); i++)
		PC_TRY(add_symbol(reading, &symbol));
	return NULL;
}

struct pc_error *elf_symbols_add(
	struct elf_symbols *symbols, const struct elf_file *file, uint32_t section_type)
{
	struct reading reading = { .symbols = symbols,
		.file = file,
		.complete = section_type == SHT_SYMTAB,
		.only_section = file->header.e_type == ET_REL ? first_code_section(file) : 0 };
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);)
		if (header.sh_type == section_type)
			return add_table(&reading, section, header.sh_link);
	return NULL;
}

struct pc_error *elf_symbols_add_mini(struct elf_symbols *symbols, const struct elf_file *file)
{
	Elf_Data *packed = elf_file_data(elf_file_section(file, ".gnu_debugdata"));
	PC_DEINIT(buf) struct buf image = { 0 };
	PC_DEINIT(elf_file) struct elf_file inner = { 0 };
	if (!packed || !unpack_image(packed->d_buf, packed->d_size, &image) ||
		!elf_file_init_memory(&inner, image.bytes, image.size))
		return buf_check(&image);
	return elf_symbols_add(symbols, &inner, SHT_SYMTAB);
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
	map_deinit(&symbols->resolvers);
}
