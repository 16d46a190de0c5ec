/* Finds the namesakes of a binary's symbols, and of the functions that are inlined in it. */
#include "symbols/names/index.h"

#include "base/atomics.h"
#include "symbols/elf/dwarf_lines.h"
#include "symbols/names/ada.h"
#include "symbols/names/demangle.h"
#include "symbols/names/folded.h"
#include "symbols/names/inlined.h"
#include "symbols/names/namesakes.h"

/** It lives in the binary's arena. All but next is guarded by the binary's lock. */
struct name_index {
	uint32_t *next; /* by entry: see namesakes_link(); NULL if each name stands alone */
	struct ada_units ada_units;
	bool ada_sought;
	struct inlined_names *inlined; /* NULL until one is mangled */
};

/** NULL without memory. */
static uint32_t *link_symbols(const struct symtab *table, struct arena *arena)
{
	const struct symtab_entry *entries = table->entries.items;
	size_t count = table->entries.count;
	uint32_t *next = arena_room(arena, count * sizeof(*next));
	for (size_t i = 0; next && i < count; i++) {
		/* Names seldom lie in the order of their addresses. */
		enum { LOOK_AHEAD = 8 };
		if (i + LOOK_AHEAD < count)
			__builtin_prefetch(symtab_name(table, &entries[i + LOOK_AHEAD]));
		next[i] = entries[i].variable ?
			NAMESAKES_ALONE :
			(uint32_t)demangle_key(symtab_name(table, &entries[i]));
	}
	return next && !pc_failed(namesakes_link(next, count)) ? next : NULL;
}

/** The caller holds the binary's lock. NULL without memory. */
static struct name_index *make_index(struct binary *binary)
{
	if (binary->name_index)
		return binary->name_index;
	struct name_index *index = arena_alloc(&binary->arena, 1, sizeof(*index));
	if (!index)
		return NULL;
	/* The kernel's names stay as it prints them. Most that repeat there are copies of one
	 * inline function, and kallsyms does not tell which. */
	index->ada_sought = binary->id.kind != BINARY_FILE;
	if (binary->id.kind == BINARY_FILE && binary->table.entries.count &&
		!(index->next = link_symbols(&binary->table, &binary->arena)))
		return NULL;
	shared_publish(&binary->name_index, index);
	return index;
}

/** A name that is not mangled in any other way may be Ada's. The caller holds the binary's lock. */
static const char *decode_if_ada(struct binary *binary, struct name_index *index, const char *raw)
{
	if (!ada_may_have_encoded(raw))
		return raw;
	if (!index->ada_sought)
		index->ada_units = ada_units_find(&binary->table, &binary->arena);
	index->ada_sought = true;
	PC_DEINIT(buf) struct buf name = { 0 };
	if (!ada_units_hold(&index->ada_units, raw) || !ada_decode(raw, &name) || name.failed)
		return raw;
	return arena_text(&binary->arena, name.bytes, name.size) ?: raw;
}

/** The name to show, for as long as the binary lives. The caller holds the binary's lock. */
static const char *keep(
	struct binary *binary, struct name_index *index, const struct namesake *name)
{
	if (name->shown == name->raw)
		return decode_if_ada(binary, index, name->raw);
	return arena_string(&binary->arena, name->shown) ?: name->raw;
}

static struct pc_error *gather_symbols(
	const struct symtab *table, const uint32_t *next, uint32_t first, struct namesakes *out)
{
	uint32_t number = first;
	do {
		const struct symtab_entry *entry = &table->entries.items[number];
		struct namesake name = { number, symtab_name(table, entry), entry->unit,
			symtab_unit_name(table, entry->unit) };
		PC_TRY_ALLOC(vec_push(out, name));
		number = next ? next[number] : first;
	} while (number != first);
	return NULL;
}

/** The caller holds the binary's lock. */
static const char *add_folded(struct binary *binary, uint32_t number, const char *shown)
{
	if (binary->id.kind != BINARY_FILE)
		return shown;
	PC_DEINIT(buf) struct buf others = { 0 };
	folded_put_others(&binary->table, &binary->table.entries.items[number], &others);
	if (!others.size || others.failed)
		return shown;
	return arena_printf(&binary->arena, "%s{%s}", shown, buf_string(&others)) ?: shown;
}

/* Several threads name one binary's addresses at once, so they demangle outside the lock. */
const char *name_index_show(struct binary *binary, const struct symtab_entry *entry)
{
	struct name_index *index = shared_observe(&binary->name_index);
	if (!index) {
		pthread_mutex_lock(&binary->lock);
		index = make_index(binary);
		pthread_mutex_unlock(&binary->lock);
	}
	uint32_t number = (uint32_t)(entry - binary->table.entries.items);
	PC_DEINIT(namesakes) struct namesakes list = { 0 };
	if (!index ||
		pc_failed(gather_symbols(&binary->table, index->next, number, &list) ?:
				namesakes_tell_apart(&list)))
		return symtab_name(&binary->table, entry);
	pthread_mutex_lock(&binary->lock);
	vec_for_each (name, &list)
		if (!binary->names[name->number])
			shared_publish(&binary->names[name->number],
				add_folded(binary, name->number, keep(binary, index, name)));
	pthread_mutex_unlock(&binary->lock);
	return shared_observe(&binary->names[number]);
}

const char *binary_display_name(struct binary *binary, const char *raw)
{
	struct name_index *index = binary->store->options.no_demangle ? NULL : make_index(binary);
	if (!index)
		return raw;
	if (!demangle_may_apply(raw))
		return decode_if_ada(binary, index, raw);
	if (!index->inlined) {
		size_t size = 0;
		const char *strings =
			binary->lines ? dwarf_lines_strings(binary->lines, &size) : "";
		index->inlined = inlined_names_create(strings, size, &binary->arena);
	}
	return (index->inlined ? inlined_names_show(index->inlined, raw, &binary->arena) : NULL) ?:
		raw;
}
