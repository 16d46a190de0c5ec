/* Any bytes as kallsyms, for the kernel and for a module. */
#include <assert.h>

#include "symbols/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(struct symtab *table, bool modules)
{
	uint64_t first_code;
	if (pc_failed(kallsyms_parse(table, modules, &first_code)) ||
		pc_failed(symtab_finish(table)))
		return;
	vec_for_each (entry, &table->entries) {
		assert(!entry->size || symtab_find(table, entry->start + entry->size - 1) == entry);
		assert(!strchr(symtab_name(table, entry), '\n'));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PC_DEINIT(symtab) struct symtab kernel = { 0 };
	PC_DEINIT(symtab) struct symtab module = { 0 };
	buf_add(&kernel.strings, data, size);
	check(&kernel, false);
	kallsyms_copy_module((const char *)data, size, "m", &module.strings);
	check(&module, true);
	return 0;
}
