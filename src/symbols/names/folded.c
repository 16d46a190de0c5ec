/* Tells functions that were folded into one from the several names of one function. */
#include "symbols/names/folded.h"

#include "base/intern.h"
#include "symbols/names/demangle.h"

static bool is_mangled(const char *raw)
{
	return raw[0] == '_' && (raw[1] == 'Z' || raw[1] == 'R');
}

/** C libraries give a function further names that are weak, internal or kept for old programs. */
static bool is_spare_name(const struct symtab *table, const struct symtab_entry *entry)
{
	const char *raw = symtab_name(table, entry);
	return !is_mangled(raw) &&
		(entry->rank == SYMTAB_RANK_WEAK || *raw == '_' || strchr(raw, '@'));
}

static bool add_brief(struct intern *briefs, const char *raw)
{
	PC_DEINIT(buf) struct buf brief = { 0 };
	demangle_symbol(raw, NAME_BRIEF, &brief);
	return intern_string(briefs, buf_string(&brief)) != INTERN_NONE && !brief.failed;
}

void folded_put_others(
	const struct symtab *table, const struct symtab_entry *entry, struct buf *out)
{
	const char *own = symtab_name(table, entry);
	struct symtab_aliases aliases = symtab_aliases_at(table, entry->start);
	if (!aliases.count || entry->open || is_spare_name(table, entry) ||
		!(table->may_be_folded || is_mangled(own)))
		return;
	/* The kinds of one constructor have one brief name, and so count once. */
	PC_DEINIT(intern) struct intern briefs = { 0 };
	out->failed |= !add_brief(&briefs, own);
	vec_for_each (alias, &aliases) {
		const char *name = symtab_name(table, alias);
		if (alias->open || alias->size != entry->size)
			continue;
		if (is_spare_name(table, alias))
			return;
		/* Such as open and open64. */
		if (!strstr(own, name) && !strstr(name, own))
			out->failed |= !add_brief(&briefs, name);
	}
	if (briefs.entries.count < 2)
		return;
	const char *first = intern_at(&briefs, 1);
	for (uint32_t i = 2; i < briefs.entries.count; i++)
		if (strcmp(intern_at(&briefs, i), first) < 0)
			first = intern_at(&briefs, i);
	buf_printf(out, "or %s", first);
	if (briefs.entries.count > 2)
		buf_printf(out, " and %zu more", briefs.entries.count - 2);
}
