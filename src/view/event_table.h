/* The entries of `percore list`, as text or as JSON. Threads: one at a time. */
#pragma once

#include "base/jsonw.h"
#include "capture/count/access.h"
#include "sys/event/catalog.h"

enum event_table_form { EVENT_TABLE_TEXT, EVENT_TABLE_JSON, EVENT_TABLE_NAMES };

/** Start with the first three fields set, and the rest zero. */
struct event_table {
	enum event_table_form form;
	bool details;
	struct jsonw json; /* its buffer takes every form */
	size_t count;
	enum catalog_section section;
};

struct event_row {
	const struct catalog_entry *entry;
	enum event_access access;
	const struct event_spec *spec; /* NULL if it has not been resolved */
	const char *format;	       /* a tracepoint's, or NULL */
};

/** Rows come section by section. */
void event_table_add(struct event_table *table, const struct event_row *row);
void event_table_finish(struct event_table *table);

/** Sets *ret if word names a section, as "sw" does. */
bool event_table_find_section(const char *word, enum catalog_section *ret);
