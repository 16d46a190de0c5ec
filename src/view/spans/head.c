/* Puts a period and its doubts into words and keys. */
#include "view/spans/head.h"

#include "base/amount.h"
#include "base/text.h"
#include "spans/stack_names.h"
#include "view/spans/figures.h"
#include "view/spans/rows.h"

enum { UNNAMED_OBJECTS_SHOWN = 3 };

static const struct {
	const char *one, *many;
} kind_nouns[SPAN_KINDS] = {
	[SPAN_SYSCALL] = { "system call", "system calls" },
	[SPAN_CALL] = { "call", "calls" },
	[SPAN_SLEEP] = { "sleep", "sleeps" },
	[SPAN_CPU_WAIT] = { "wait for a CPU", "waits for a CPU" },
	[SPAN_RUN] = { "turn on a CPU", "turns on a CPU" },
};

static const struct {
	const char *key, *words;
} outcomes[SPAN_OUTCOMES] = {
	[SPAN_NO_START] = { "no_start", "whose start was not seen" },
	[SPAN_UNFINISHED] = { "unfinished", "still going on at the end" },
	[SPAN_NO_RETURN] = { "no_return", "that never returned" },
	[SPAN_UNKNOWN] = { "unknown", "during which events may be missing" },
};

static uint64_t since(uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

void span_put_period(struct buf *out, const struct span_period *period)
{
	buf_puts(out, "in ");
	if (!period->number) {
		span_put_length(out, since(period->from_ns, period->to_ns), 0);
		return;
	}
	buf_puts(out, "interval ");
	buf_decimal(out, period->number, 0, ' ');
	buf_printf(out, ", from %.3f s to %.3f s",
		(double)since(period->start_ns, period->from_ns) / 1e9,
		(double)since(period->start_ns, period->to_ns) / 1e9);
}

static bool is_recorded(const struct span_head *head)
{
	return head->source && !head->source->is_live;
}

static void put_losses(struct buf *out, const struct span_head *head, const char *prefix)
{
	const struct span_doubts *doubts = &head->period->doubts;
	if (doubts->lost_events) {
		buf_printf(out, "%sLost: ", prefix);
		amount_put_count(out, doubts->lost_events, "event");
		buf_printf(out, ", so counts and totals are too low (%s -m, or watch less)\n",
			is_recorded(head) ? "record with a larger" : "raise");
	}
	if (doubts->blind_ns) {
		buf_printf(out, "%sGaps: for ", prefix);
		span_put_length(out, doubts->blind_ns, 0);
		buf_puts(out, ", events may be missing on some CPU\n");
	}
}

static uint64_t count_of(const struct span_doubts *doubts, unsigned outcome)
{
	uint64_t count = 0;
	for (unsigned kind = 0; kind < SPAN_KINDS; kind++)
		count += doubts->spans[kind][outcome];
	return count;
}

static void put_unpaired(struct buf *out, const struct span_doubts *doubts, const char *prefix)
{
	bool in_list = false;
	for (unsigned outcome = SPAN_WHOLE + 1; outcome < SPAN_OUTCOMES; outcome++) {
		uint64_t left = count_of(doubts, outcome), all = left;
		if (!all)
			continue;
		buf_printf(out, in_list ? "; " : "%sNot counted: ", prefix);
		in_list = true;
		for (unsigned kind = 0; kind < SPAN_KINDS; kind++) {
			uint64_t count = doubts->spans[kind][outcome];
			if (!count)
				continue;
			buf_puts(out, left == all ? "" : left == count ? " and " : ", ");
			buf_grouped(out, count);
			buf_printf(out, " %s",
				count == 1 ? kind_nouns[kind].one : kind_nouns[kind].many);
			left -= count;
		}
		buf_printf(out, " %s", outcomes[outcome].words);
	}
	if (in_list)
		buf_putc(out, '\n');
}

static void put_lack_of_room(struct buf *out, const struct span_head *head, const char *prefix)
{
	const char *remedy = " (raise --max-memory)\n";
	const struct span_row *overflow = NULL;
	uint64_t coarse = 0;
	for (size_t at = 0; head->table && at < span_table_count(head->table); at++) {
		const struct span_row *row = span_table_row(head->table, at);
		overflow = row->is_overflow ? row : overflow;
		coarse += row->is_coarse;
	}
	if (overflow) {
		buf_printf(out, "%sOut of room: the row " SPAN_OVERFLOW_NAME " has a count of ",
			prefix);
		buf_grouped(out, overflow->count);
		buf_puts(out, " and a total of ");
		span_put_length(out, overflow->total_ns, 0);
		buf_printf(out, ", which may belong to any row%s", remedy);
	}
	if (coarse) {
		buf_printf(out, "%sOut of room: the percentiles of ", prefix);
		amount_put_count(out, coarse, "row");
		buf_printf(out, " may be more than 2%% off%s", remedy);
	}
	if (head->period->doubts.refused_stacks) {
		buf_printf(out, "%sOut of room: ", prefix);
		amount_put_count(out, head->period->doubts.refused_stacks, "stack");
		buf_printf(out, " left out%s", remedy);
	}
}

static void put_unnamed(struct buf *out, const struct stack_names *names, const char *prefix)
{
	size_t count = 0;
	for (const struct unnamed_object *object; (object = stack_names_unnamed(names, count));) {
		if (count++ >= UNNAMED_OBJECTS_SHOWN)
			continue;
		buf_printf(out, "%sNames are missing in ", prefix);
		text_put_printable(out, object->name);
		buf_puts(out, ": ");
		text_put_printable(out, object->problem);
		buf_putc(out, '\n');
	}
	if (count > UNNAMED_OBJECTS_SHOWN) {
		buf_printf(out, "%sNames are missing in ", prefix);
		amount_put_count(out, count - UNNAMED_OBJECTS_SHOWN, "more file");
		buf_putc(out, '\n');
	}
}

void span_put_doubts(struct buf *out, const struct span_head *head, const char *prefix)
{
	put_losses(out, head, prefix);
	put_unpaired(out, &head->period->doubts, prefix);
	put_lack_of_room(out, head, prefix);
	if (head->names && stack_names_many_are_broken(head->names))
		buf_printf(out,
			"%sStacks: many are broken, as in code without frame pointers; %s --call-graph dwarf\n",
			prefix, is_recorded(head) ? "record with" : "use");
	if (head->names)
		put_unnamed(out, head->names, prefix);
	for (const char *line = head->notes; line && *line;) {
		size_t length = strcspn(line, "\n");
		buf_printf(out, "%s%.*s\n", prefix, (int)length, line);
		line += length + (line[length] == '\n');
	}
}

static void json_notes(struct jsonw *json, const struct span_head *head)
{
	PC_DEINIT(buf) struct buf lines = { 0 };
	span_put_doubts(&lines, head, "");
	buf_string(&lines);
	json->out->failed |= lines.failed;
	jsonw_array(json, "notes");
	for (char *rest = lines.failed ? NULL : lines.bytes; rest && *rest;)
		jsonw_string(json, NULL, strsep(&rest, "\n"));
	jsonw_end_array(json);
}

void span_json_head(struct jsonw *json, const struct span_head *head)
{
	const struct span_period *period = head->period;
	if (period->number)
		jsonw_u64(json, "interval", period->number);
	jsonw_u64(json, "from_ns", period->from_ns);
	jsonw_u64(json, "to_ns", period->to_ns);
	jsonw_u64(json, "duration_ns", since(period->from_ns, period->to_ns));
	jsonw_u64(json, "elapsed_ns", since(period->start_ns, period->to_ns));
	jsonw_u64(json, "lost", period->doubts.lost_events);
	jsonw_u64(json, "gap_ns", period->doubts.blind_ns);
	uint64_t unpaired = 0;
	jsonw_object(json, "unpaired_by_cause");
	for (unsigned outcome = SPAN_WHOLE + 1; outcome < SPAN_OUTCOMES; outcome++) {
		jsonw_u64(json, outcomes[outcome].key, count_of(&period->doubts, outcome));
		unpaired += count_of(&period->doubts, outcome);
	}
	jsonw_end_object(json);
	jsonw_u64(json, "unpaired", unpaired);
	jsonw_u64(json, "dropped_stacks", period->doubts.refused_stacks);
	json_notes(json, head);
}
