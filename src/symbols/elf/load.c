/* Gathers a binary's symbols from its file, its debug file and its MiniDebugInfo. */
#include "config.h"

#include "symbols/elf/dwarf_lines.h"
#include "symbols/store.h"

static struct pc_error *add_debug_symbols(struct binary *binary, struct elf_symbols *symbols)
{
	PC_AUTO_CLOSE int fd = binary->debug.has_symtab ? located_open(&binary->debug) : -1;
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	if (!elf_file_init(&file, fd, binary->debug.stable))
		return NULL;
	return elf_symbols_add(symbols, &file, SHT_SYMTAB);
}

/** strip -x takes Go's functions from the table of a cgo program, and leaves C's. */
static bool lacks_go_symbols(const struct elf_file *file, const struct symtab *table)
{
	uint64_t address;
	return elf_file_section(file, ".go.buildinfo") &&
		!symtab_address_of(table, "runtime.main", &address);
}

static struct pc_error *add_dwarf_symbols(struct binary *binary, struct symtab *table)
{
	PC_SCOPED(dwarf_lines) struct dwarf_lines *lines = NULL;
	if (binary->id.kind == BINARY_FILE && (binary->file.has_dwarf || binary->debug.has_dwarf))
		PC_TRY(source_open_lines(binary, &lines));
	if (!lines)
		return NULL;
	PC_TRY(dwarf_lines_add_symbols(lines, table));
	if (dwarf_lines_is_overrun(lines))
		binary_complain(binary, DWARF_OVERRUN_TEXT);
	return NULL;
}

static struct pc_error *add_symbols(
	struct binary *binary, const struct elf_file *file, struct symtab *table)
{
	PC_DEINIT(elf_symbols) struct elf_symbols symbols = { .table = table };
	PC_TRY(elf_symbols_add(&symbols, file, SHT_SYMTAB));
	/* A symbol table that is there may still have lost its local symbols. */
	locate_debug(binary, !binary->file.has_symtab);
	PC_TRY(add_debug_symbols(binary, &symbols));
	if (!table->entries.count)
		PC_TRY(elf_symbols_add_mini(&symbols, file));
	if (!HAVE_LZMA && !table->entries.count && elf_file_section(file, ".gnu_debugdata"))
		binary_complain(
			binary, "it has MiniDebugInfo, but percore was built without liblzma");
	bool has_symtab = binary->file.has_symtab || binary->debug.has_symtab;
	if (!has_symtab && !table->entries.count)
		PC_TRY(add_dwarf_symbols(binary, table));
	binary->stripped = !table->entries.count && binary->id.kind == BINARY_FILE;
	PC_DEINIT(elf_file) struct elf_file spare = { 0 };
	file = elf_file_with_sections(file, &spare);
	if (!has_symtab)
		PC_TRY(elf_symbols_add(&symbols, file, SHT_DYNSYM));
	if (!has_symtab || lacks_go_symbols(file, table))
		PC_TRY(elf_symbols_add_go(&symbols, file));
	return elf_symbols_add_plt(&symbols, file);
}

static struct pc_error *read_file(
	struct binary *binary, struct symtab *table, struct elf_segments *segments)
{
	locate_file(binary);
	if (!binary->file.path)
		return NULL;
	PC_AUTO_CLOSE int fd = located_open(&binary->file);
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	if (!elf_file_init(&file, fd, binary->file.stable)) {
		binary_complain(binary, "it changed while it was being read, or a read failed");
		return NULL;
	}
	if (segments) {
		PC_TRY(elf_file_segments(&file, segments));
		if (!segments->count)
			return NULL;
	}
	return add_symbols(binary, &file, table);
}

struct pc_error *load_elf_symbols(struct binary *binary, struct symtab *table)
{
	return read_file(binary, table, NULL);
}

struct pc_error *load_elf(struct binary *binary)
{
	return read_file(binary, &binary->table, &binary->segments);
}

void load_elf_bounds(struct binary *binary)
{
	PC_AUTO_CLOSE int fd = located_open(&binary->file);
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	PC_DEINIT(elf_file) struct elf_file spare = { 0 };
	if (elf_file_init(&file, fd, binary->file.stable) &&
		pc_failed(
			elf_file_function_bounds(elf_file_with_sections(&file, &spare), &binary->bounds) ?:
				symtab_finish(&binary->bounds)))
		symtab_deinit(&binary->bounds);
}
