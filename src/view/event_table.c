/* Lays out the list of events. */
#include "view/event_table.h"

#include "base/text.h"

#define NAME_COLUMNS 44

static const struct {
	const char *word, *perf_word, *title;
} sections[CATALOG_SECTIONS] = {
	[CATALOG_HARDWARE] = { "hardware", "hw", "Hardware events" },
	[CATALOG_CACHE] = { "cache", "hwcache", "Cache events" },
	[CATALOG_SOFTWARE] = { "software", "sw", "Software events" },
	[CATALOG_TOOL] = { "tool", "tool", "Times, for stat only" },
	[CATALOG_PMU] = { "pmu", "pmu", "Events that the kernel lists for its PMUs" },
	[CATALOG_VENDOR] = { "vendor", "pfm", "The CPU maker's events" },
	[CATALOG_TRACEPOINT] = { "tracepoint", "tracepoint", "Tracepoints" },
	[CATALOG_USDT] = { "usdt", "sdt", "USDT sites, with their arguments" },
};

static const struct {
	const char *word, *remark;
} accesses[] = {
	[ACCESS_UNSUPPORTED] = { "unsupported", "[not supported] " },
	[ACCESS_DENIED] = { "denied", "[not for this user] " },
	[ACCESS_USER_SPACE] = { "user-space", "[user space only] " },
	[ACCESS_FULL] = { "full", "" },
};

bool event_table_find_section(const char *word, enum catalog_section *ret)
{
	for (*ret = 0; *ret < CATALOG_SECTIONS; ++*ret)
		if (strcmp(word, sections[*ret].word) == 0 ||
			strcmp(word, sections[*ret].perf_word) == 0)
			return true;
	return false;
}

/* A line of the format is: TAB field:TYPE NAME; TAB offset:... */
static void put_fields(const char *format, struct buf *out)
{
	for (const char *at = format; (at = strstr(at, "\tfield:"));) {
		at += strlen("\tfield:");
		int length = (int)strcspn(at, ";\n");
		if (!memmem(at, (size_t)length, " common_", strlen(" common_")))
			buf_printf(out, "      %.*s\n", length, at);
	}
}

static bool is_system_wide(const struct event_row *row)
{
	return row->entry->system_wide || (row->spec && row->spec->kind == EVENT_UNCORE);
}

static void put_text(struct event_table *table, const struct event_row *row, struct buf *out)
{
	const struct catalog_entry *entry = row->entry;
	if (!table->count || table->section != entry->section)
		buf_printf(
			out, "%s%s:\n", table->count ? "\n" : "", sections[entry->section].title);
	size_t start = out->size;
	buf_puts(out, "  ");
	text_put_printable(out, entry->name);
	if (entry->alias && !entry->pmu)
		buf_printf(out, " OR %s", entry->alias);
	buf_repeat(out, ' ', 2 + NAME_COLUMNS - PC_MIN(out->size - start, NAME_COLUMNS));
	buf_puts(out, accesses[row->access].remark);
	if (is_system_wide(row))
		buf_puts(out, "[system-wide] ");
	if (entry->of_core_type)
		buf_printf(out, "[%s] ", entry->pmu);
	if (entry->deprecated)
		buf_puts(out, "[deprecated] ");
	if (entry->precise_only)
		buf_puts(out, "[precise only] ");
	text_put_printable(out, entry->description ?: entry->terms ?: "");
	if (row->spec && row->spec->unit[0] && entry->section == CATALOG_PMU)
		buf_printf(out, " (%s)", row->spec->unit);
	while (!out->failed && out->bytes[out->size - 1] == ' ')
		out->size--;
	buf_putc(out, '\n');

	if (table->details && row->spec && row->spec->kind != EVENT_TOOL) {
		buf_puts(out, "      ");
		event_describe(row->spec, out);
		buf_putc(out, '\n');
	}
	if (row->format)
		put_fields(row->format, out);
}

static void put_json(struct event_table *table, const struct event_row *row)
{
	const struct catalog_entry *entry = row->entry;
	struct jsonw *json = &table->json;
	if (!table->count)
		jsonw_array(json, NULL);
	jsonw_object(json, NULL);
	jsonw_string(json, "name", entry->name);
	jsonw_string(json, "kind", sections[entry->section].word);
	jsonw_string(json, "access", accesses[row->access].word);
	jsonw_string(json, "alias", entry->alias);
	jsonw_string(json, "pmu", entry->pmu);
	jsonw_string(json, "description", entry->description);
	jsonw_string(json, "terms", entry->terms);
	jsonw_string(json, "unit", row->spec ? row->spec->unit : "");
	jsonw_bool(json, "system_wide", is_system_wide(row));
	jsonw_bool(json, "deprecated", entry->deprecated);
	jsonw_bool(json, "precise_only", entry->precise_only);
	if (row->format)
		jsonw_string(json, "format", row->format);
	jsonw_end_object(json);
}

void event_table_add(struct event_table *table, const struct event_row *row)
{
	struct buf *out = table->json.out;
	if (table->form == EVENT_TABLE_TEXT) {
		put_text(table, row, out);
	} else if (table->form == EVENT_TABLE_JSON) {
		put_json(table, row);
	} else {
		text_put_printable(out, row->entry->name);
		buf_putc(out, '\n');
	}
	table->section = row->entry->section;
	table->count++;
}

void event_table_finish(struct event_table *table)
{
	if (table->form != EVENT_TABLE_JSON)
		return;
	if (!table->count)
		jsonw_array(&table->json, NULL);
	jsonw_end_array(&table->json);
	jsonw_end_line(&table->json);
}
