/* Reads ELF symbol tables, MiniDebugInfo among them. */
#include "base/text.h"
#include "symbols/elf/file.h"
#include "symbols/files/unpack.h"

/* The names of stubs follow a table's. With room for them, the table's need not be moved. */
enum { STUB_NAMES_BYTES = 16 << 10 };

/** One symbol table as it is read. */
struct reading {
	struct elf_symbols *symbols;
	const struct elf_file *file;
	bool complete;	     /* it has the local symbols too, so the next one ends a label */
	size_t only_section; /* or 0 */
	size_t strings_at, strings_size;
	uint16_t unit;	     /* of the local symbols that come next */
	struct buf unloaded; /* a flag for each section */
};

static void reading_deinit(struct reading *reading)
{
	buf_deinit(&reading->unloaded);
}

static uint8_t rank_of(const GElf_Sym *symbol)
{
	int binding = GELF_ST_BIND(symbol->st_info);
	if (binding == STB_WEAK)
		return SYMTAB_RANK_WEAK;
	return binding == STB_LOCAL ? SYMTAB_RANK_LOCAL : SYMTAB_RANK_GLOBAL;
}

/** In a section that is never loaded, a symbol's value is an offset that may look like any address.
 */
static bool is_unloaded(const struct reading *reading, size_t section)
{
	return section < reading->unloaded.size && reading->unloaded.bytes[section];
}

static struct pc_error *find_unloaded(struct reading *reading)
{
	GElf_Shdr header;
	buf_putc(&reading->unloaded, false);
	for (Elf_Scn *section = NULL; reading->unloaded.size < SHN_LORESERVE &&
		elf_file_next(reading->file, &section, &header);)
		buf_putc(&reading->unloaded, (char)!(header.sh_flags & SHF_ALLOC));
	return buf_check(&reading->unloaded);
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

/** Arm's "$x" and "$d" tell code from data. GNU as starts its local labels with ".L", and NASM
 * those of its macros with "..@". */
static bool is_assemblers_mark(const GElf_Sym *symbol, const char *name)
{
	return *name == '$' || (*name == '.' && GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

/** A hidden symbol was global until it was linked, and may be listed under any file. */
static uint16_t unit_of(const struct reading *reading, const GElf_Sym *symbol)
{
	bool is_static = GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
		GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
	return is_static ? reading->unit : SYMTAB_UNIT_GLOBAL;
}

static struct pc_error *add_symbol(struct reading *reading, const GElf_Sym *symbol)
{
	struct symtab *table = reading->symbols->table;
	size_t name_at = reading->strings_at + symbol->st_name;
	int type = GELF_ST_TYPE(symbol->st_info);
	if (type == STT_FILE && symbol->st_name < reading->strings_size)
		return symtab_add_unit(table, name_at, &reading->unit);
	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_NOTYPE)
		return NULL;
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
		is_unloaded(reading, symbol->st_shndx) ||
		symbol->st_name >= reading->strings_size ||
		(reading->only_section && symbol->st_shndx != reading->only_section))
		return NULL;

	const char *name = table->strings.bytes + name_at;
	if (!symbol->st_name || (type == STT_NOTYPE && is_assemblers_mark(symbol, name)))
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
	uint16_t unit = unit_of(reading, symbol);
	const struct symtab_entry entry = { symbol->st_value & ~(uint64_t)thumb,
		.rank = rank_of(symbol), .open = !symbol->st_size,
		.label = !symbol->st_size && type == STT_NOTYPE && unit != SYMTAB_UNIT_GLOBAL,
		.variable = type == STT_OBJECT, .unit = unit };
	return symtab_add_entry(table, entry, size, name_at);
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

/** gold, lld and mold can, and each signs its work. GNU ld cannot. */
static bool linker_can_fold(const struct elf_file *file)
{
	const Elf_Data *comment = elf_file_data(elf_file_section(file, ".comment"));
	return elf_file_section(file, ".note.gnu.gold-version") ||
		(comment &&
			(memmem(comment->d_buf, comment->d_size, "LLD ", strlen("LLD ")) ||
				memmem(comment->d_buf, comment->d_size, "mold ", strlen("mold "))));
}

/** libelf has put the table into our byte order, so a 64-bit symbol needs only to be copied. */
static inline bool read_symbol(Elf_Data *entries, bool is_64_bit, int index, GElf_Sym *ret)
{
	if (!is_64_bit)
		return gelf_getsym(entries, index, ret);
	if ((size_t)index >= entries->d_size / sizeof(*ret))
		return false;
	memcpy(ret, (const char *)entries->d_buf + (size_t)index * sizeof(*ret), sizeof(*ret));
	return true;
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
	PC_TRY_ALLOC(buf_room(&table->strings, names->d_size + STUB_NAMES_BYTES));
	buf_add(&table->strings, names->d_buf, names->d_size);
	buf_putc(&table->strings, '\0');
	PC_TRY(buf_check(&table->strings));
	PC_TRY_ALLOC(vec_reserve(&table->entries, entries->d_size / sizeof(Elf64_Sym)));

	PC_TRY(find_unloaded(reading));
	table->may_be_folded |= linker_can_fold(reading->file);

	bool is_64_bit =
		gelf_getclass(reading->file->elf) == ELFCLASS64 && entries->d_type == ELF_T_SYM;
	GElf_Sym symbol;
	for (int i = 1; i < INT32_MAX && read_symbol(entries, is_64_bit, i, &symbol); i++)
		PC_TRY(add_symbol(reading, &symbol));
	return NULL;
}

struct pc_error *elf_symbols_add(
	struct elf_symbols *symbols, const struct elf_file *file, uint32_t section_type)
{
	PC_DEINIT(reading)
	struct reading reading = { .symbols = symbols,
		.file = file,
		.unit = SYMTAB_UNIT_UNKNOWN,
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
