#include "view/trace/lines.h"

#include "base/digits.h"
#include "base/text.h"
#include "view/spans/figures.h"
#include "view/spans/stacks.h"

#define OUTPUT_NAME "the trace"

/** With so many waiting, lines are written with the names that they have. */
#define QUEUE_LIMIT (1 << 17)

/* perf's columns. */
enum { TIME_WIDTH = 10, LENGTH_WIDTH = 6, CALL_WIDTH = 70, STACK_INDENT = 39 };

static void put_milliseconds(struct buf *out, uint64_t ns, size_t width)
{
	const uint64_t us = ns / NS_PER_US + (ns % NS_PER_US >= NS_PER_US / 2);
	char *at = buf_room(out, width + 2 * (size_t)DIGITS_ROOM);
	if (!at)
		return;
	at = digits_decimal(at, us / 1000, width - strlen(".000"), ' ');
	*at++ = '.';
	buf_end_at(out, digits_decimal(at, us % 1000, 3, '0'));
}

static void put_time(struct trace_lines *lines, uint64_t time_ns)
{
	uint64_t start_ns = lines->options->full_times ? 0 : lines->start_ns;
	put_milliseconds(&lines->out, time_ns - PC_MIN(start_ns, time_ns), TIME_WIDTH);
}

static void put_head(struct trace_lines *lines, const struct span *span, enum line_kind kind)
{
	struct buf *out = &lines->out;
	if (span->outcome == SPAN_NO_START || kind == LINE_UNDER_WAY)
		buf_printf(out, "%*s", TIME_WIDTH, "?");
	else
		put_time(lines, span->from_ns);
	if (span->outcome == SPAN_WHOLE) {
		buf_puts(out, " (");
		put_milliseconds(out, span_length(span), LENGTH_WIDTH);
		buf_puts(out, " ms): ");
	} else {
		buf_puts(out, " (         ): ");
	}
	if (lines->options->with_cpus && kind != LINE_UNDER_WAY) {
		buf_putc(out, '[');
		buf_decimal(out, span->cpu, 3, '0');
		buf_puts(out, "] ");
	}
	if (!lines->options->without_comms) {
		text_put_printable(out, span->thread.name.text[0] ? span->thread.name.text : ":");
		buf_putc(out, '/');
	}
	buf_decimal(out, span->thread.tid, 0, ' ');
	buf_putc(out, ' ');
}

static void put_name(const struct trace_lines *lines, const struct span *span, struct buf *out)
{
	syscall_put_name(
		out, call_forms_table(lines->forms, span->flags & SPAN_32_BIT), span->number);
}

static void put_call(struct trace_lines *lines, const struct trace_line *line)
{
	struct buf *out = &lines->out;
	const struct span *span = &line->call.span;
	put_head(lines, span, line->kind);
	const size_t start = out->size;
	if (line->kind == LINE_CONTINUED || span->outcome == SPAN_NO_START)
		buf_puts(out, " ... [continued]: ");
	put_name(lines, span, out);
	call_put_arguments(lines->forms, &line->call, out);
	buf_repeat(out, ' ', CALL_WIDTH - PC_MIN(out->size - start, CALL_WIDTH - 1));
	if (span->outcome == SPAN_UNFINISHED) {
		buf_puts(out, "...");
	} else {
		buf_puts(out, "= ");
		call_put_result(lines->forms, &line->call, out);
	}
	if (span->outcome == SPAN_UNKNOWN)
		buf_puts(out, " (its return may have been missed)");
	buf_putc(out, '\n');
}

static void put_gap(struct trace_lines *lines, const struct span *gap)
{
	put_time(lines, gap->from_ns);
	buf_puts(&lines->out, " (         ): calls may be missing for ");
	span_put_length(&lines->out, span_length(gap), 0);
	buf_printf(&lines->out, " on CPU %u\n", gap->cpu);
}

static void json_call(struct trace_lines *lines, const struct traced_call *call, struct jsonw *json)
{
	static const char *const outcomes[SPAN_OUTCOMES] = { [SPAN_WHOLE] = "whole",
		[SPAN_NO_START] = "no_start",
		[SPAN_UNFINISHED] = "unfinished",
		[SPAN_NO_RETURN] = "no_return",
		[SPAN_UNKNOWN] = "unknown" };
	const struct span *span = &call->span;
	lines->scratch.size = 0;
	put_name(lines, span, &lines->scratch);
	jsonw_string(json, "name", buf_string(&lines->scratch));
	jsonw_string(json, "outcome", outcomes[span->outcome]);
	if (span->outcome != SPAN_NO_START)
		jsonw_u64(json, "from_ns", span->from_ns);
	if (call_has_result(span))
		jsonw_u64(json, "to_ns", span->to_ns);
	if (span->outcome == SPAN_WHOLE)
		jsonw_u64(json, "duration_ns", span_length(span));
	span_json_thread(json, &span->thread);
	jsonw_u64(json, "cpu", span->cpu);
	call_json(lines->forms, call, json);
}

static struct pc_error *put_line(struct trace_lines *lines, const struct trace_line *line)
{
	const struct span *span = &line->call.span;
	const struct named_stack *stack = NULL;
	if (span->thread.stack && line->kind != LINE_CONTINUED)
		PC_TRY(stack_names_get(lines->names, span->thread.stack, &stack));
	/* As a call begins, the kernel's frames are always the same. */
	const struct stack_part frames = stack ? stack_in_program(stack) : (struct stack_part){ 0 };
	if (lines->options->json) {
		struct jsonw json = { .out = &lines->out };
		jsonw_object(&json, NULL);
		if (line->kind == LINE_GAP) {
			jsonw_u64(&json, "gap_ns", span_length(span));
			jsonw_u64(&json, "from_ns", span->from_ns);
			jsonw_u64(&json, "cpu", span->cpu);
		} else {
			json_call(lines, &line->call, &json);
		}
		if (frames.depth)
			stack_json(&json, "stack", frames);
		jsonw_end_object(&json);
		jsonw_end_line(&json);
	} else if (line->kind == LINE_GAP) {
		put_gap(lines, span);
	} else {
		put_call(lines, line);
		stack_put_lines(&lines->out, frames, STACK_INDENT);
	}
	return buf_spill(&lines->out, lines->options->fd, OUTPUT_NAME);
}

static struct pc_error *put_and_release(struct trace_lines *lines, struct trace_line *line)
{
	struct pc_error *error = put_line(lines, line);
	traced_call_deinit(&line->call);
	return error;
}

struct pc_error *trace_lines_add(struct trace_lines *lines, struct trace_line *line)
{
	if (!line->ready_ns && lines->first == lines->queue.count)
		return put_and_release(lines, line);
	/* The written ones are dropped only when they are half, so that each line moves once. */
	if (lines->first > lines->queue.count / 2) {
		lines->queue.count -= lines->first;
		memmove(lines->queue.items, lines->queue.items + lines->first,
			lines->queue.count * sizeof(*line));
		lines->first = 0;
	}
	if (!vec_push(&lines->queue, *line)) {
		traced_call_deinit(&line->call);
		return pc_error_no_memory();
	}
	return lines->queue.count - lines->first > QUEUE_LIMIT ?
		put_and_release(lines, &lines->queue.items[lines->first++]) :
		NULL;
}

struct pc_error *trace_lines_write(struct trace_lines *lines, uint64_t time_ns)
{
	while (lines->first < lines->queue.count &&
		lines->queue.items[lines->first].ready_ns <= time_ns)
		PC_TRY(put_and_release(lines, &lines->queue.items[lines->first++]));
	return buf_check(&lines->scratch) ?:
					    buf_flush(&lines->out, lines->options->fd, OUTPUT_NAME);
}

void trace_lines_deinit(struct trace_lines *lines)
{
	while (lines->first < lines->queue.count)
		traced_call_deinit(&lines->queue.items[lines->first++].call);
	vec_deinit(&lines->queue);
	buf_deinit(&lines->out);
	buf_deinit(&lines->scratch);
}
