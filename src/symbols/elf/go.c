/* Names the functions of a stripped Go program. */
#include "symbols/elf/go_table.h"

struct pc_error *elf_symbols_add_go(struct elf_symbols *symbols, const struct elf_file *file)
{
	struct go_table go;
	if (!go_table_find(file, &go))
		return NULL;
	struct symtab *table = symbols->table;
	size_t strings_at = table->strings.size;
	buf_add(&table->strings, go.names.at, cursor_left(&go.names));
	buf_putc(&table->strings, '\0');
	PC_TRY(buf_check(&table->strings));

	struct go_function function;
	for (uint32_t i = 0; i < go.function_count && go_table_function(&go, i, &function); i++)
		if (function.size)
			PC_TRY(symtab_add(table, go.text_address + function.start, function.size,
				strings_at + function.name, 0, false));
	return NULL;
}
