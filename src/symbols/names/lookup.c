/* Looking up symbols and addresses in a binary. */
#include "base/atomics.h"
#include "symbols/jit/files.h"
#include "symbols/names/demangle.h"
#include "symbols/store.h"

/** False if the name is to be shown as it is. */
static bool make_display_name(const struct binary *binary, const char *raw, struct buf *name)
{
	if (binary->store->options.no_demangle)
		return false;
	demangle_symbol(raw, NAME_BRIEF, name);
	return !name->failed && name->size && strcmp(buf_string(name), raw) != 0;
}

const char *binary_display_name(struct binary *binary, const char *raw)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	if (!make_display_name(binary, raw, &name))
		return raw;
	return arena_text(&binary->arena, name.bytes, name.size) ?: raw;
}

/* Several threads name one binary's addresses at once, so only the copy is made under the lock. */
static const char *name_of(struct binary *binary, const struct symtab_entry *entry)
{
	const char **slot = &binary->names[entry - binary->table.entries.items];
	const char *known = shared_observe(slot);
	if (PC_LIKELY(known))
		return known;
	const char *name = symtab_name(&binary->table, entry);
	PC_DEINIT(buf) struct buf shown = { 0 };
	if (make_display_name(binary, name, &shown)) {
		pthread_mutex_lock(&binary->lock);
		name = arena_text(&binary->arena, shown.bytes, shown.size) ?: name;
		pthread_mutex_unlock(&binary->lock);
	}
	return shared_swap_if(slot, &known, name) ? name : known;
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
	const struct symtab_entry *entry = to_table_address(binary, offset, &address) ?
		symtab_find(&binary->table, address) :
		NULL;
	if (!entry) {
		if (!gauge_read(&binary->missed))
			gauge_set(&binary->missed, true);
		return false;
	}
	*ret = symbol_at(name_of(binary, entry), offset - (address - entry->start), entry->size);
	return true;
}

uint64_t binary_alike_until(struct binary *binary, uint64_t offset)
{
	uint64_t address;
	if (binary->jit || !to_table_address(binary, offset, &address))
		return offset;
	uint64_t bytes = PC_MIN(symtab_alike_bytes(&binary->table, address), UINT64_MAX - offset);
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
	if (!shared_observe(&binary->bounds_sought)) {
		pthread_mutex_lock(&binary->lock);
		if (!binary->bounds_sought)
			load_elf_bounds(binary);
		shared_publish(&binary->bounds_sought, true);
		pthread_mutex_unlock(&binary->lock);
	}
	const struct symtab_entry *entry = symtab_find(&binary->bounds, address);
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
