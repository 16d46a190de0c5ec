/* A table from addresses to symbols. */
#include "symbols/symtab.h"

#include "base/radix_sort.h"

enum { NESTING_LIMIT = 64 };

static PC_ALWAYS_INLINE uint64_t start_of_entry(const void *entry, unsigned word)
{
	return ((const struct symtab_entry *)entry)->start;
}

/* The sort is stable, which the choice among aliases relies on. */
static struct pc_error *sort_entries(struct symtab *table)
{
	const struct symtab_entry *items = table->entries.items;
	size_t in_order = 1;
	while (in_order < table->entries.count &&
		items[in_order - 1].start <= items[in_order].start)
		in_order++;
	if (in_order < table->entries.count)
		PC_TRY_ALLOC(vec_radix_sort(&table->entries, start_of_entry, 1));
	return NULL;
}

/** Such as cfree@GLIBC_2.2.5, which is there only for old programs. */
static bool is_old_version(const char *name)
{
	const char *mark = strchr(name, '@');
	return mark && mark[1] != '@';
}

/** Whether later is the better of two names for one address: malloc, say, over __libc_malloc. */
static bool is_better(const struct symtab *table, const struct symtab_entry *later,
	const struct symtab_entry *earlier)
{
	if (later->open != earlier->open)
		return earlier->open;
	if (later->rank != earlier->rank || later->rank == SYMTAB_RANK_LAST)
		return later->rank >= earlier->rank;
	const char *a = symtab_name(table, later), *b = symtab_name(table, earlier);
	if (is_old_version(a) != is_old_version(b))
		return is_old_version(b);
	size_t a_marks = strspn(a, "_"), b_marks = strspn(b, "_");
	if (a_marks != b_marks)
		return a_marks < b_marks;
	return strcspn(a, "@") > strcspn(b, "@");
}

static void drop_aliases(struct symtab *table)
{
	struct symtab_entry *items = table->entries.items;
	size_t kept = 0;
	uint64_t covered_to = 0;
	for (size_t i = 0; i < table->entries.count; i++) {
		struct symtab_entry entry = items[i];
		if (entry.open && entry.start < covered_to)
			continue; /* a label inside a function */
		if (!kept || items[kept - 1].start != entry.start)
			items[kept++] = entry;
		else if (is_better(table, &entry, &items[kept - 1]))
			items[kept - 1] = entry;
		if (!entry.open)
			covered_to = PC_MAX(covered_to, entry.start + entry.size);
	}
	table->entries.count = kept;
}

static bool holds(const struct symtab_entry *entry, uint64_t address)
{
	return address - entry->start < entry->size;
}

/** The first that holds address among an entry and those around it; both are 1 + an index. */
static size_t holder_from(const struct symtab *table, size_t place, uint64_t address)
{
	for (unsigned depth = 0; place && depth < NESTING_LIMIT; depth++) {
		if (holds(&table->entries.items[place - 1], address))
			return place;
		place = table->entries.items[place - 1].outer;
	}
	return 0;
}

struct pc_error *symtab_finish(struct symtab *table)
{
	buf_putc(&table->strings, '\0');
	PC_TRY(buf_check(&table->strings));
	PC_TRY(sort_entries(table));
	drop_aliases(table);
	for (size_t i = 1; i < table->entries.count; i++) {
		struct symtab_entry *entry = &table->entries.items[i], *before = entry - 1;
		if (before->open && holds(before, entry->start))
			before->size = (uint32_t)(entry->start - before->start);
		entry->outer = (uint32_t)holder_from(table, i, entry->start);
	}
	return NULL;
}

static size_t count_up_to(const struct symtab *table, uint64_t address)
{
	size_t low = 0, high = table->entries.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (table->entries.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct symtab_entry *symtab_find(const struct symtab *table, uint64_t address)
{
	size_t place = holder_from(table, count_up_to(table, address), address);
	return place ? &table->entries.items[place - 1] : NULL;
}

uint64_t symtab_alike_bytes(const struct symtab *table, uint64_t address)
{
	const struct symtab_entry *items = table->entries.items;
	size_t next = count_up_to(table, address), place = holder_from(table, next, address);
	uint64_t end = next < table->entries.count ? items[next].start : UINT64_MAX;
	return (place ? PC_MIN(end, items[place - 1].start + items[place - 1].size) : end) -
		address;
}

bool symtab_address_of(const struct symtab *table, const char *name, uint64_t *ret)
{
	vec_for_each (entry, &table->entries) {
		if (strcmp(symtab_name(table, entry), name) == 0) {
			*ret = entry->start;
			return true;
		}
	}
	return false;
}

void symtab_deinit(struct symtab *table)
{
	vec_deinit(&table->entries);
	buf_deinit(&table->strings);
	*table = (struct symtab){ 0 };
}
