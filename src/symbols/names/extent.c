/* Which symbol an address belongs to. Nearly always that is the one which holds it; the other cases
 * read machine code or unwind rules, and so are looked into only once a sample has met them. */
#include "symbols/names/extent.h"

#include "base/atomics.h"
#include "base/text.h"
#include "symbols/code.h"
#include "symbols/names/flow.h"

enum {
	RUN_LIMIT = 1024, /* labels on either side of an address */
	RESTORER_BYTES = 32,
};

static bool is_file(const struct binary *binary)
{
	return binary->id.kind == BINARY_FILE || binary->id.kind == BINARY_VDSO;
}

/** The code at an address near the place. Where it cannot be read, it is empty. */
struct code {
	struct buf bytes;
	uint16_t machine;
};

static void code_deinit(struct code *code)
{
	buf_deinit(&code->bytes);
}

static struct code read_near(
	struct binary *binary, struct table_place place, uint64_t from, uint64_t to)
{
	struct code code = { 0 };
	uint64_t shift = place.offset - place.address;
	const struct symbol range = { .start = from + shift, .end = to + shift };
	if (pc_failed(code_read(binary, &range, &code.bytes, &code.machine)))
		code.bytes.size = 0;
	return code;
}

const struct symtab *extent_bounds(struct binary *binary)
{
	if (!shared_observe(&binary->bounds_sought)) {
		pthread_mutex_lock(&binary->lock);
		if (!binary->bounds_sought)
			load_elf_bounds(binary);
		shared_publish(&binary->bounds_sought, true);
		pthread_mutex_unlock(&binary->lock);
	}
	return &binary->bounds;
}

/* Labels */

static bool continues(const struct symtab_entry *entry)
{
	return entry->label && entry[-1].open && entry[-1].start + entry[-1].size == entry->start;
}

/** NASM calls a local label "PARENT.label". */
static bool is_child(
	const struct symtab *table, const char *name, const struct symtab_entry *parent)
{
	const char *parent_name = symtab_name(table, parent);
	struct symtab_aliases aliases = symtab_aliases_at(table, parent->start);
	for (size_t i = 0;; parent_name = symtab_name(table, &aliases.items[i++])) {
		if (text_starts_with(name, parent_name) && name[strlen(parent_name)] == '.')
			return true;
		if (i == aliases.count)
			return false;
	}
}

/** The function that an entry without a size is a part of, with all its parts.
 *
 * A label may as well start a function whose author gave it no type. So it joins the function
 * before it only if its name says so, or if that function's code runs on into it. */
static struct extent join_labels(
	struct binary *binary, struct table_place place, const struct symtab_entry *entry)
{
	const struct symtab *table = &binary->table;
	const struct symtab_entry *items = table->entries.items, *first = entry, *last = entry;
	while (first > items && entry - first < RUN_LIMIT && continues(first))
		first--;
	while (last + 1 < items + table->entries.count && last - entry < RUN_LIMIT &&
		continues(last + 1))
		last++;
	if (first == last)
		return (struct extent){ entry, entry->size };
	PC_DEINIT(code) struct code code = read_near(binary, place, first->start, last->start);
	const struct symtab_entry *head = first, *parent = first, *part = first + 1;
	for (; part <= last; part++) {
		if (is_child(table, symtab_name(table, part), parent))
			continue;
		parent = part;
		size_t before = part->start - first->start;
		if (!head->label && before <= code.bytes.size &&
			flow_runs_on(code.machine, (const uint8_t *)code.bytes.bytes, before))
			continue;
		if (part > entry)
			break;
		head = part;
	}
	return (struct extent){ head, part[-1].start + part[-1].size - head->start };
}

/** A symbol without a size reaches to the next, but stripping may have taken that away. Unwind
 * rules still show where another function starts. */
static uint64_t size_by_rules(struct binary *binary, const struct symtab_entry *entry)
{
	if (entry->size <= 1)
		return entry->size;
	const struct symtab_entry *next = symtab_search(extent_bounds(binary), entry->start).next;
	return next ? PC_MIN(entry->size, next->start - entry->start) : entry->size;
}

static struct extent find_open(
	struct binary *binary, struct table_place place, const struct symtab_entry *entry)
{
	uint64_t size = size_by_rules(binary, entry);
	if (place.address - entry->start >= size)
		return (struct extent){ 0 };
	struct extent whole = join_labels(binary, place, entry);
	if (size < entry->size)
		whole.size = entry->start + size - whole.entry->start;
	return whole;
}

/* Planted return addresses
 *
 * A caller is looked up by the byte before its return address. But the kernel makes a signal
 * handler return to the first byte of a restorer, and makecontext() does the like, so that the byte
 * before belongs to whatever the linker has put there. */

static bool starts_fibers(const char *name)
{
	return strcmp(name, "__start_context") == 0 || strcmp(name, "__startcontext") == 0;
}

/** The answer for the last byte before next, given the one that holds for any other use of it. */
static struct extent find_before(struct binary *binary, struct table_place place,
	const struct symtab_entry *next, struct extent plain)
{
	bool is_planted = starts_fibers(symtab_name(&binary->table, next));
	if (!is_planted && !next->open && next->size > RESTORER_BYTES)
		return plain;
	PC_DEINIT(code)
	struct code code = read_near(binary, place, place.address, place.address + RESTORER_BYTES);
	const uint8_t *bytes = (const uint8_t *)code.bytes.bytes;
	if (!code.bytes.size ||
		!(is_planted || flow_is_sigreturn(code.machine, bytes + 1, code.bytes.size - 1)))
		return plain;
	/* The function before may truly end with this byte, and then either name could be wrong. */
	if ((plain.entry && !plain.entry->open) || flow_may_be_return(code.machine, *bytes))
		return (struct extent){ 0 };
	return (struct extent){ next, next->size };
}

struct extent extent_find(struct binary *binary, struct table_place place)
{
	struct symtab_place found = symtab_search(&binary->table, place.address);
	struct extent extent = { found.holder, found.holder ? found.holder->size : 0 };
	if (!is_file(binary))
		return extent;
	if (found.holder && found.holder->open)
		extent = find_open(binary, place, found.holder);
	if (PC_UNLIKELY(found.next && found.next->start == place.address + 1))
		return find_before(binary, place, found.next, extent);
	return extent;
}

uint64_t extent_alike_bytes(struct binary *binary, uint64_t address)
{
	struct symtab_place found = symtab_search(&binary->table, address);
	uint64_t bytes = symtab_alike_bytes(found, address);
	if (!is_file(binary) || bytes <= 1)
		return bytes;
	/* The last byte may lie before a planted return address. */
	bytes--;
	const struct symtab_entry *entry = found.holder;
	uint64_t end = entry && entry->open ? entry->start + size_by_rules(binary, entry) : 0;
	return address < end ? PC_MIN(bytes, end - address) : bytes;
}
