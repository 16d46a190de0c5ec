/* A profile as a table, in CSV or JSON Lines: a row for each stack in each context. */
#include "base/clock.h"
#include "base/jsonw.h"
#include "base/text.h"
#include "export/export.h"
#include "perfdata/recording.h"

struct row {
	const struct profile *profile;
	const struct profile_entry *entry;
	const struct profile_context *context;
	const struct profile_thread *thread;
	const struct profile_stack *stack;
	uint64_t time_ns, unix_ms;
	struct buf *scratch;
};

typedef void row_fn(const struct row *row, struct buf *out);

static struct pc_error *put_rows(const struct export_job *job, row_fn *put, struct outfile *output)
{
	const struct profile *profile = job->profile;
	PC_DEINIT(buf) struct buf scratch = { 0 };
	PC_AUTO_FREE uint64_t *wall_offsets = NULL;
	PC_TRY(export_wall_offsets(profile, &wall_offsets));
	vec_for_each (entry, &profile->entries) {
		struct row row = { profile, entry, profile_context_of(profile, entry),
			.stack = profile_stack_of(profile, entry), .scratch = &scratch };
		if (!export_wants(job, row.context->event))
			continue;
		row.thread = &profile->threads.items[row.context->thread];
		const struct recording *recording =
			profile->inputs.items[row.thread->input]->recording;
		if (recording->timed)
			row.time_ns = profile->time_bucket_ns ? row.context->time_ns :
								recording->totals.first_time;
		if (wall_offsets[row.thread->input])
			row.unix_ms = (wall_offsets[row.thread->input] + row.time_ns) / NS_PER_MS;
		put(&row, &output->buf);
		PC_TRY(outfile_spill(output));
	}
	return buf_check(&scratch);
}

static void put_json_row(const struct row *row, struct buf *out)
{
	const struct profile *profile = row->profile;
	struct jsonw json = { .out = out };
	jsonw_object(&json, NULL);
	jsonw_u64(&json, "unix_ms", row->unix_ms);
	jsonw_u64(&json, "time_ns", row->time_ns);
	jsonw_string(&json, "host", profile->inputs.items[row->thread->input]->host);
	jsonw_string(&json, "event", profile->events.items[row->context->event].name);
	jsonw_string(&json, "state", export_state_name(row->context->state) ?: "running");
	jsonw_i64(&json, "cpu", row->context->cpu);
	jsonw_i64(&json, "pid", (int32_t)row->thread->pid);
	jsonw_i64(&json, "tid", (int32_t)row->thread->tid);
	jsonw_string(&json, "comm", row->thread->comm);
	jsonw_u64(&json, "samples", row->entry->weight.samples);
	jsonw_u64(&json, "period", row->entry->weight.period);
	jsonw_string(&json, "dso", profile_object_of(profile, row->stack->frames[0])->name);
	jsonw_string(&json, "symbol", profile_function_of(profile, row->stack->frames[0])->name);
	jsonw_array(&json, "stack");
	for (uint32_t level = row->stack->depth; level--;)
		jsonw_string(
			&json, NULL, profile_function_of(profile, row->stack->frames[level])->name);
	jsonw_end_array(&json);
	jsonw_end_object(&json);
	jsonw_end_line(&json);
}

struct pc_error *export_jsonl(const struct export_job *job, struct outfile *output)
{
	return put_rows(job, put_json_row, output);
}

/* Moves the printable text in scratch into a quoted cell. A spreadsheet runs a cell that starts as
 * a formula does, even in quotes, unless an apostrophe comes first. */
static void put_cell(struct buf *scratch, struct buf *out)
{
	const char *text = buf_string(scratch);
	char first = text[strspn(text, " ")];
	buf_puts(out, first && strchr("=+-@", first) ? ",\"'" : ",\"");
	for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
		buf_add(out, text, (size_t)(quote - text));
		buf_puts(out, "\"\"");
	}
	buf_puts(out, text);
	buf_putc(out, '"');
	scratch->size = 0;
}

static void put_text_cell(const struct row *row, const char *text, struct buf *out)
{
	text_put_printable(row->scratch, text);
	put_cell(row->scratch, out);
}

/* Leaves the cell empty for what is not known. */
static void put_id_cell(int32_t id, struct buf *out)
{
	buf_putc(out, ',');
	if (id >= 0)
		buf_decimal(out, (uint64_t)id, 0, ' ');
}

static void put_stack_cell(const struct row *row, struct buf *out)
{
	struct buf *scratch = row->scratch;
	for (uint32_t level = row->stack->depth; level--;) {
		size_t start = scratch->size;
		text_put_printable(scratch,
			profile_function_of(row->profile, row->stack->frames[level])->name);
		for (size_t at = start; at < scratch->size; at++)
			if (scratch->bytes[at] == ';')
				scratch->bytes[at] = ':';
		buf_puts(scratch, level ? ";" : "");
	}
	put_cell(scratch, out);
}

static void put_csv_row(const struct row *row, struct buf *out)
{
	const struct profile *profile = row->profile;
	buf_decimal(out, row->unix_ms, 0, ' ');
	buf_putc(out, ',');
	buf_decimal(out, row->time_ns, 0, ' ');
	put_text_cell(row, profile->inputs.items[row->thread->input]->host, out);
	put_text_cell(row, profile->events.items[row->context->event].name, out);
	put_text_cell(row, export_state_name(row->context->state) ?: "running", out);
	put_id_cell(row->context->cpu, out);
	put_id_cell((int32_t)row->thread->pid, out);
	put_id_cell((int32_t)row->thread->tid, out);
	put_text_cell(row, row->thread->comm, out);
	buf_putc(out, ',');
	buf_decimal(out, row->entry->weight.samples, 0, ' ');
	buf_putc(out, ',');
	buf_decimal(out, row->entry->weight.period, 0, ' ');
	put_text_cell(row, profile_object_of(profile, row->stack->frames[0])->name, out);
	put_text_cell(row, profile_function_of(profile, row->stack->frames[0])->name, out);
	put_stack_cell(row, out);
	buf_puts(out, "\r\n");
}

struct pc_error *export_csv(const struct export_job *job, struct outfile *output)
{
	buf_puts(&output->buf,
		"unix_ms,time_ns,host,event,state,cpu,pid,tid,comm,samples,period,dso,symbol,stack\r\n");
	return put_rows(job, put_csv_row, output);
}
