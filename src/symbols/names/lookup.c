/* Looking up symbols and addresses in a binary. */
#include "base/atomics.h"
#include "symbols/jit/files.h"
#include "symbols/names/extent.h"
#include "symbols/names/index.h"
#include "symbols/store.h"

static const char *name_of(struct binary *binary, const struct symtab_entry *entry)
{
	if (binary->store->options.no_demangle)
		return symtab_name(&binary->table, entry);
	return shared_observe(&binary->names[entry - binary->table.entries.items]) ?:
		name_index_show(binary, entry);
}

static bool to_table_address(const struct binary *binary, uint64_t offset, uint64_t *ret)
{
	vec_for_each (segment, &binary->segments) {
		if (offset - segment->offset < segment->size) {
			*ret = offset - segment->offset + segment->address;
			return true;
		}
	}
	*ret = offset - binary->bias;
	return !binary->segments.count;
}

static struct symbol symbol_at(const char *name, uint64_t start, uint64_t size)
{
	return (struct symbol){ name, start, start + PC_MIN(size, UINT64_MAX - start) };
}

bool binary_find(struct binary *binary, uint64_t offset, struct symbol *ret)
{
	pc_error_destroy(binary_load(binary));
	if (binary->jit)
		return jit_files_find(binary, offset, ret);
	uint64_t address;
	struct extent extent = { 0 };
	if (to_table_address(binary, offset, &address))
		extent = extent_find(binary, (struct table_place){ offset, address });
	const struct symtab_entry *entry = extent.entry;
	if (!entry) {
		if (!gauge_read(&binary->missed))
			gauge_set(&binary->missed, true);
		return false;
	}
	*ret = symbol_at(name_of(binary, entry), offset - (address - entry->start), extent.size);
	return true;
}

uint64_t binary_alike_until(struct binary *binary, uint64_t offset)
{
	uint64_t address;
	if (binary->jit || !to_table_address(binary, offset, &address))
		return offset;
	uint64_t bytes = PC_MIN(extent_alike_bytes(binary, address), UINT64_MAX - offset);
	/* A distance to an edge that lies behind wraps around, and so does not count. */
	vec_for_each (segment, &binary->segments) {
		bytes = PC_MIN(bytes, segment->offset - offset ?: UINT64_MAX);
		bytes = PC_MIN(bytes, segment->offset + segment->size - offset ?: UINT64_MAX);
	}
	return offset + bytes;
}

bool binary_find_bounds(struct binary *binary, uint64_t offset, struct symbol *ret)
{
	pc_error_destroy(binary_load(binary));
	uint64_t address;
	if (!binary->segments.count || !to_table_address(binary, offset, &address))
		return false;
	const struct symtab_entry *entry = symtab_find(extent_bounds(binary), address);
	if (entry)
		*ret = symbol_at(NULL, offset - (address - entry->start), entry->size);
	return entry;
}

bool binary_to_elf_address(struct binary *binary, uint64_t offset, uint64_t *ret)
{
	if (binary->id.kind == BINARY_KERNEL && load_kernel_elf_bias(binary)) {
		*ret = offset - binary->elf_bias;
		return true;
	}
	return binary->segments.count && to_table_address(binary, offset, ret);
}

uint64_t binary_address(struct binary *binary, uint64_t offset)
{
	pc_error_destroy(binary_load(binary));
	if (binary->jit)
		return jit_files_address(binary, offset);
	bool lazy = binary->id.kind == BINARY_KERNEL;
	uint64_t address;
	if (lazy)
		pthread_mutex_lock(&binary->lock);
	bool known = binary_to_elf_address(binary, offset, &address);
	if (lazy)
		pthread_mutex_unlock(&binary->lock);
	return known ? address : offset;
}
