/* The report as text, in perf's layout. Every line that is not a row starts with '#'. */
#include "base/text.h"
#include "base/parallel.h"
#include "view/report/cache_lines.h"
#include "view/report/chains.h"
#include "view/report/columns.h"
#include "view/report/hardware.h"
#include "view/report/head.h"
#include "view/report/hierarchy.h"

enum { SLICE_ROWS = 1024, BATCH_SLICES = 64 };

static struct pc_error *put_head(
	const struct profile *profile, const struct report_options *options, struct buf *out)
{
	PC_DEINIT(account) struct account account = { 0 };
	PC_TRY(account_take(profile, options->pool, &account));
	size_t start = out->size;
	head_put_account(profile, &account, "# ", out);
	PC_TRY(hardware_put_notes(profile, "# ", out));
	if (out->size > start)
		buf_puts(out, "#\n");
	if (options->summary && profile->detail & PROFILE_OWN_MEASURES)
		PC_TRY(hardware_put_summary(profile, options, out));
	else if (options->summary)
		PC_TRY(head_put_summary(profile, &account, options, out));
	buf_puts(out, "# Total Lost Samples: ");
	buf_decimal(out, account.lost - account.lost_records, 0, ' ');
	if (account.lost_records) {
		buf_puts(out, " (counted as such), and ");
		buf_decimal(out, account.lost_records, 0, ' ');
		buf_puts(out, " records that found their ring full");
	}
	buf_puts(out, "\n#\n");
	return NULL;
}

static void put_caption(const struct table *table, struct buf *out)
{
	const struct u32_vec *events = &table->plan->events;
	struct weight all = { 0 }, hidden = { 0 };
	vec_for_each (event, events) {
		weight_add(&all, table->profile->events.items[*event].total);
		weight_add(&hidden, table->profile->events.items[*event].hidden);
	}
	if (!table->options->relative)
		weight_add(&all, hidden);
	unsigned detail = table->profile->detail;
	buf_puts(out, detail & PROFILE_BRANCHES ? "# Branches: " : "# Samples: ");
	buf_decimal(out, all.samples, 0, ' ');
	buf_puts(out, events->count > 1 ? "  of events '" : "  of event '");
	vec_for_each (event, events) {
		buf_puts(out, event > events->items ? ", " : "");
		text_put_printable(out, table->profile->events.items[*event].name);
	}
	buf_puts(out,
		detail & PROFILE_MEMORY || table_weight(table) ? "'\n# Total weight: " :
								 "'\n# Event count (approx.): ");
	buf_decimal(out, all.period, 0, ' ');
	buf_puts(out, "\n#\n");
}

/** Rows without call chains can be very many, so workers format a batch of slices at a time. */
struct batch {
	const struct columns *columns;
	size_t first_row;
	struct buf texts[BATCH_SLICES];
};

static void batch_deinit(struct batch *batch)
{
	for (size_t i = 0; i < BATCH_SLICES; i++)
		buf_deinit(&batch->texts[i]);
}

static struct pc_error *format_slice(void *context, size_t slice, unsigned worker)
{
	struct batch *batch = context;
	const struct table *table = batch->columns->table;
	PC_DEINIT(columns) struct columns columns = *batch->columns;
	columns.cell = (struct buf){ 0 };
	struct buf text = batch->texts[slice];
	size_t first = batch->first_row + slice * SLICE_ROWS;
	columns_put_rows(
		&columns, first, PC_MIN(first + SLICE_ROWS, table->histogram->rows.count), &text);
	batch->texts[slice] = text;
	return NULL;
}

static struct pc_error *put_plain_rows(const struct columns *columns, size_t first_row, int fd)
{
	const struct table *table = columns->table;
	PC_DEINIT(batch) struct batch batch = { columns, first_row };
	for (size_t rows = table->histogram->rows.count; batch.first_row < rows;
		batch.first_row += BATCH_SLICES * SLICE_ROWS) {
		size_t slices = PC_MIN(
			(rows - batch.first_row + SLICE_ROWS - 1) / SLICE_ROWS, BATCH_SLICES);
		PC_TRY(parallel_for(slices, table->options->pool, format_slice, &batch));
		for (size_t i = 0; i < slices; i++)
			PC_TRY(buf_flush(&batch.texts[i], fd, REPORT_OUTPUT_NAME));
	}
	return NULL;
}

static struct pc_error *put_table(const struct profile *profile,
	const struct report_options *options, const struct table_plan *plan, struct buf *out,
	int fd)
{
	PC_DEINIT(table) struct table table = { 0 };
	PC_DEINIT(columns) struct columns columns = { 0 };
	PC_TRY(table_build(profile, options, plan, TABLE_ALL_KEYS, &table));
	columns_init(&columns, &table);
	if (!options->quiet) {
		put_caption(&table, out);
		columns_put_titles(&columns, out);
	}
	if (options->hierarchy)
		return hierarchy_put(&table, out, fd);
	for (size_t i = 0; i < table.trees.count; i++) {
		const struct histogram_row *row = &table.histogram->rows.items[i];
		if (!table_shows(&table, row))
			continue;
		columns_put_row(&columns, row, 0, out);
		PC_TRY(chains_put(&table, i, out, fd));
		PC_TRY(buf_spill(out, fd, REPORT_OUTPUT_NAME));
	}
	PC_TRY(buf_flush(out, fd, REPORT_OUTPUT_NAME));
	return put_plain_rows(&columns, table.trees.count, fd);
}

struct pc_error *report_put_tables(const struct profile *profile,
	const struct report_options *options, struct buf *out, int fd)
{
	PC_DEINIT(table_plans) struct table_plans plans = { 0 };
	PC_TRY(table_plans_make(profile, options, &plans));
	vec_for_each (plan, &plans) {
		buf_puts(out, plan > plans.items ? "\n\n" : "");
		PC_TRY(put_table(profile, options, plan, out, fd));
	}
	return NULL;
}

struct pc_error *report_write_text(
	const struct profile *profile, const struct report_options *options, int fd)
{
	PC_DEINIT(buf) struct buf out = { 0 };
	if (!options->quiet)
		PC_TRY(put_head(profile, options, &out));
	PC_TRY(options->line_limit ? cache_lines_put(profile, options, &out) :
				     report_put_tables(profile, options, &out, fd));
	return buf_flush(&out, fd, REPORT_OUTPUT_NAME);
}
