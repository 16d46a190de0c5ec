#include "view/trace/summary.h"

#include "base/amount.h"
#include "base/text.h"
#include "view/spans/view.h"

/** The calls of one row that failed in one way. */
struct failures {
	const struct span_row *row;
};

struct writer {
	const struct trace_summary *summary;
	VEC(struct failures) failures;
};

static void writer_deinit(struct writer *writer)
{
	vec_deinit(&writer->failures);
}

static struct pc_error *put_name(
	void *context, const struct span_key *key, const struct span *span, struct buf *out)
{
	const struct writer *writer = context;
	syscall_put_name(out, call_forms_table(writer->summary->forms, key->words[KEY_IS_32_BIT]),
		(int64_t)key->words[KEY_NUMBER]);
	return NULL;
}

/* A process goes by the name of the thread that made the row's longest call. */
static void put_owner(void *context, const struct span_row *row, struct buf *out)
{
	const struct writer *writer = context;
	struct span_party owner = row->longest.thread;
	if (writer->summary->options->split == TRACE_BY_PROCESS)
		owner.tid = owner.pid;
	span_put_thread(out, &owner);
}

static int compare_keys(const void *a, const void *b)
{
	const struct failures *x = a, *y = b;
	return span_key_compare(&x->row->key, &y->row->key);
}

static int compare_counts(const void *a, const void *b)
{
	const struct failures *x = a, *y = b;
	return PC_COMPARE(y->row->count, x->row->count) ?: compare_keys(a, b);
}

static int compare_calls(const void *a, const void *b)
{
	const struct failures *x = a, *y = b;
	struct span_key key = x->row->key;
	key.words[KEY_ERROR] = y->row->key.words[KEY_ERROR];
	return span_key_compare(&key, &y->row->key);
}

static struct pc_error *json_row(void *context, const struct span_row *row, struct jsonw *json)
{
	const struct writer *writer = context;
	if (writer->summary->options->split == TRACE_BY_THREAD)
		span_json_thread(json, &row->longest.thread);
	if (writer->summary->options->split == TRACE_BY_PROCESS) {
		jsonw_string(json, "comm", row->longest.thread.name.text);
		jsonw_u64(json, "pid", row->longest.thread.pid);
	}

	const struct failures own = { row }, *all = writer->failures.items;
	const size_t count = writer->failures.count;
	const struct failures *each =
		count ? bsearch(&own, all, count, sizeof(own), compare_calls) : NULL;
	while (each && each > all && !compare_calls(&own, each - 1))
		each--;
	PC_DEINIT(buf) struct buf name = { 0 };
	jsonw_object(json, "errors_by_name");
	for (; each && each < all + count && !compare_calls(&own, each); each++) {
		name.size = 0;
		syscall_put_error_name(&name, (int)each->row->key.words[KEY_ERROR]);
		jsonw_u64(json, buf_string(&name), each->row->count);
	}
	jsonw_end_object(json);
	return buf_check(&name);
}

static struct pc_error *put_failures(void *context, struct buf *out)
{
	struct writer *writer = context;
	const struct trace_options *options = writer->summary->options;
	const size_t count = writer->failures.count;
	const size_t shown = PC_MIN(count, options->row_limit ?: SPAN_VIEW_ROWS);
	vec_sort(&writer->failures, compare_counts);
	PC_DEINIT(buf) struct buf number = { 0 };
	for (size_t at = 0, width = 0; at < shown; at++) {
		const struct span_row *row = writer->failures.items[at].row;
		number.size = 0;
		buf_grouped(&number, row->count);
		width = width ?: PC_MAX(number.size, strlen("count"));
		buf_printf(out, "%s  %*s  ", at ? "" : "\n# Errors\n", (int)width,
			buf_string(&number));
		PC_TRY(put_name(writer, &row->key, &row->longest, out));
		buf_puts(out, ": ");
		syscall_put_error_name(out, (int)row->key.words[KEY_ERROR]);
		buf_puts(out, " (");
		syscall_put_error_text(out, (int)row->key.words[KEY_ERROR]);
		buf_putc(out, ')');
		if (options->split != TRACE_IN_TOTAL) {
			buf_puts(out, " in ");
			put_owner(writer, row, out);
		}
		buf_putc(out, '\n');
	}
	if (shown < count) {
		buf_puts(out, "# Not shown: ");
		amount_put_count(out, count - shown, "more row");
		buf_puts(out, " (raise -E)\n");
	}
	return buf_check(&number);
}

static struct pc_error *put_slow(void *context, const struct slow_span *slow, struct buf *out)
{
	const struct writer *writer = context;
	const struct traced_call call = { slow->span };
	call_put_arguments(writer->summary->forms, &call, out);
	buf_puts(out, " = ");
	call_put_result(writer->summary->forms, &call, out);
	return NULL;
}

static struct pc_error *json_slow(void *context, const struct slow_span *slow, struct jsonw *json)
{
	const struct writer *writer = context;
	call_json(writer->summary->forms, &(struct traced_call){ slow->span }, json);
	return NULL;
}

struct pc_error *trace_summary_write(const struct trace_summary *summary,
	const struct span_source *source, const struct span_period *period)
{
	PC_DEINIT(writer) struct writer writer = { summary };
	for (size_t at = 0; at < span_table_count(source->table); at++) {
		const struct span_row *row = span_table_row(source->table, at);
		if (row->errors && !row->is_overflow)
			PC_TRY_ALLOC(vec_push(&writer.failures, (struct failures){ row }));
	}
	vec_sort(&writer.failures, compare_keys);

	static const struct span_view_ops ops = { .name = put_name,
		.json_row = json_row,
		.put_slow = put_slow,
		.json_slow = json_slow,
		.put_more = put_failures };
	const struct trace_options *options = summary->options;
	const struct span_column owner = { options->split == TRACE_BY_THREAD ? "thread" : "process",
		true, put_owner };
	const struct span_view view = {
		.ops = &ops,
		.context = &writer,
		.names = summary->names,
		.command = "trace",
		.noun = "system call",
		.name_title = "call",
		.columns = &owner,
		.column_count = options->split != TRACE_IN_TOTAL,
		.with_errors = true,
		.merge_names = true,
		.kept_words = KEY_ERROR,
		.order = options->order,
		.json = options->json,
		.histogram = options->histogram,
		.row_limit = options->row_limit,
		.fd = options->fd,
	};
	return span_view_write(&view, source, period);
}
