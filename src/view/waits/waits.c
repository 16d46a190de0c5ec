/* Orders the rows, says what the events could not tell, and has the report written. */
#include "base/amount.h"
#include "view/waits/parts.h"

const char *interrupt_word(enum interrupt_source source)
{
	static const char *const words[] = { [INTERRUPT_UNKNOWN] = NULL,
		[INTERRUPT_TIMER] = "timer",
		[INTERRUPT_DISK] = "disk",
		[INTERRUPT_NETWORK] = "network" };
	return words[source];
}

struct stack_part party_stack(const struct waits_page *page, const struct party_key *key)
{
	if (!key->clues)
		return (struct stack_part){ 0 };
	struct stack_part part = stack_whole(key->clues->stack);
	if (key->ender == ENDER_INTERRUPT)
		part = (struct stack_part){ part.frames, party_depth(key) };
	return stack_clipped(part, page->view->max_stack ?: UINT32_MAX);
}

static struct pc_error *name_row(
	void *context, const struct span_key *key, const struct span *span, struct buf *out)
{
	const struct waits_page *page = context;
	blocked_row_put_name(out, &page->report->ranking->rows.items[key->words[0]]);
	return NULL;
}

static void note_recording_lacks(unsigned sight, struct buf *notes)
{
	static const struct {
		unsigned sight;
		const char *line;
	} lacks[] = {
		{ SIGHT_STACKS, "no stacks, so causes are vague or unknown" },
		{ SIGHT_SYSCALLS, "no system calls, so locks have no symbols" },
		{ SIGHT_WAKERS,
			"no wake-ups, so nothing tells who ended a sleep, and each includes the "
			"wait for a CPU after it" },
	};
	for (size_t at = 0; at < PC_COUNT(lacks); at++)
		if (!(sight & lacks[at].sight))
			buf_printf(notes, "The recording has %s\n", lacks[at].line);
	if (notes->size)
		buf_puts(notes, "'percore waits record' stores all that is needed\n");
}

static void write_notes(const struct waits_page *page, struct buf *notes)
{
	const struct blocked_report *report = page->report;
	if (!report->source->is_live)
		note_recording_lacks(report->source->sight, notes);
	if (page->view->lack)
		buf_printf(notes,
			"Only switch records: causes, wakers and stacks are missing\n%s\n"
			"Each sleep includes the wait for a CPU after it\n",
			page->view->lack);
	if (!report->period->is_last && !page->shown.count)
		buf_puts(notes,
			"Waits that are still going on count when they end, or else in the last "
			"interval\n");
	if (report->ranking->coarse_waits) {
		buf_puts(notes, "Out of room: ");
		amount_put_count(notes, report->ranking->coarse_waits, "wait");
		buf_puts(notes, " counted under just the kind of cause (watch less, or use -I)\n");
	}
	if (report->unread_threads) {
		buf_puts(notes, "Out of room: sleeps from before the start are missing for ");
		amount_put_count(notes, report->unread_threads, "thread");
		buf_putc(notes, '\n');
	}
}

static void waits_page_deinit(struct waits_page *page)
{
	span_rows_deinit(&page->shown);
	span_rows_deinit(&page->idle);
}

struct pc_error *waits_view_write(void *context, const struct blocked_report *report)
{
	PC_DEINIT(waits_page) struct waits_page page = { context, report };
	PC_DEINIT(buf) struct buf notes = { 0 };
	PC_DEINIT(buf) struct buf out = { 0 };
	const struct span_rows_options options = { name_row, &page, SPAN_BY_TOTAL };
	PC_TRY(span_rows_make(report->ranking->shown, &options, &page.shown));
	PC_TRY(span_rows_make(report->ranking->idle, &options, &page.idle));
	write_notes(&page, &notes);
	page.head = (struct span_head){ report->period, report->source, report->ranking->shown,
		page.view->with_stacks ? report->names : NULL, buf_string(&notes) };
	PC_TRY(buf_check(&notes));
	PC_TRY((page.view->json ? waits_put_json : waits_put_text)(&page, &out));
	return buf_flush(&out, page.view->fd, "the output");
}
