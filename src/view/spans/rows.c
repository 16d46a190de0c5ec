/* Names a table's rows, merges those of one name, and sorts them. */
#include "view/spans/rows.h"

static int compare_names(const void *a, const void *b)
{
	const struct named_row *x = a, *y = b;
	return PC_COMPARE(x->row->is_overflow, y->row->is_overflow) ?:
		strcmp(x->name, y->name)			    ?:
		span_key_compare(&x->row->key, &y->row->key);
}

static int compare_ranks(const void *a, const void *b)
{
	const struct named_row *x = a, *y = b;
	return PC_COMPARE(x->row->is_overflow, y->row->is_overflow) ?:
		PC_COMPARE(y->rank, x->rank)			    ?:
		PC_COMPARE(y->row->total_ns, x->row->total_ns)	    ?:
								      compare_names(a, b);
}

static struct pc_error *name_rows(const struct span_rows_options *options, struct span_rows *rows)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	for (size_t at = 0; at < span_table_count(rows->table); at++)
		PC_TRY_ALLOC(
			vec_push(rows, (struct named_row){ "", span_table_row(rows->table, at) }));
	/* Naming may meet stacks, and what it finds wrong with them is told in that order. */
	vec_sort(rows, compare_names);
	vec_for_each (named, rows) {
		const struct span_row *row = named->row;
		name.size = 0;
		if (row->is_overflow)
			buf_puts(&name, SPAN_OVERFLOW_NAME);
		else
			PC_TRY(options->name(options->context, &row->key, &row->longest, &name));
		uint32_t number = intern_string(&rows->names, buf_string(&name));
		PC_TRY_ALLOC(number != INTERN_NONE);
		named->name = intern_at(&rows->names, number);
	}
	return buf_check(&name);
}

static struct pc_error *merge_rows(struct span_rows *rows, unsigned kept_words)
{
	PC_TRY(span_table_create(span_table_bytes_to_merge(rows->table), 0, &rows->merged));
	vec_sort(rows, compare_names);
	size_t count = 0;
	struct named_row first = { 0 };
	vec_for_each (named, rows) {
		bool is_new = !first.row || named->name != first.name || named->row->is_overflow ||
			memcmp(&named->row->key, &first.row->key, kept_words * sizeof(uint64_t)) !=
				0;
		if (is_new)
			first = *named;
		span_table_absorb_row(rows->merged, &first.row->key, rows->table, named->row);
		if (is_new)
			rows->items[count++] = (struct named_row){ first.name,
				span_table_row(rows->merged, span_table_count(rows->merged) - 1) };
	}
	rows->count = count;
	rows->table = rows->merged;
	return NULL;
}

static uint64_t rank_of(
	const struct span_table *table, const struct span_row *row, enum span_order order)
{
	switch (order) {
	case SPAN_BY_TOTAL:
		return row->total_ns;
	case SPAN_BY_COUNT:
		return row->count;
	case SPAN_BY_MEAN:
		return span_row_mean(row);
	case SPAN_BY_P50:
		return span_table_percentile(table, row, 0.5);
	case SPAN_BY_P99:
		return span_table_percentile(table, row, 0.99);
	case SPAN_BY_MAX:
		return row->max_ns;
	case SPAN_BY_ERRORS:
		return row->errors;
	case SPAN_BY_NAME:
		break;
	}
	return 0;
}

struct pc_error *span_rows_make(const struct span_table *table,
	const struct span_rows_options *options, struct span_rows *rows)
{
	rows->table = table;
	PC_TRY(name_rows(options, rows));
	if (options->merge_names && rows->names.entries.count < rows->count)
		PC_TRY(merge_rows(rows, options->kept_words));
	vec_for_each (named, rows)
		named->rank = rank_of(rows->table, named->row, options->order);
	vec_sort(rows, options->order == SPAN_BY_NAME ? compare_names : compare_ranks);
	return NULL;
}

void span_rows_deinit(struct span_rows *rows)
{
	vec_deinit(rows);
	span_table_destroy(PC_MOVE(rows->merged));
	intern_deinit(&rows->names);
}
