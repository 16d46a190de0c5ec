/* The report as text: a line for each cause, and then the parties, the chains and the idlers. */
#include "base/text.h"
#include "base/amount.h"
#include "view/spans/view_parts.h"
#include "view/waits/parts.h"

/* What is shown without -E. */
enum { SHOWN_ROWS = 15, DETAILED_ROWS = 5, IDLE_ROWS = 5, SHOWN_PARTIES = 3 };

enum { LENGTH_WIDTH = 9, SITE_COLUMNS = 60 };

static void put_who(struct buf *out, const struct party_key *key)
{
	const char *source = interrupt_word(key->interrupt);
	if (key->is_rest)
		buf_puts(out, "others");
	else if (is_thread(key))
		text_put_printable(out, key->name.text[0] ? key->name.text : "?");
	else if (key->ender == ENDER_INTERRUPT)
		buf_printf(out, "%s%sinterrupt", source ?: "", source ? " " : "");
	else if (key->ender == ENDER_IDLE_CPU)
		buf_puts(out, "idle CPU");
	else
		buf_puts(out, key->ender == ENDER_NOBODY ? "nobody yet" : "unknown");
}

static void put_party(struct buf *out, const struct party_key *key, uint32_t thread_count)
{
	if (key->ender == ENDER_HOLDER)
		buf_puts(out, "nobody yet; it is held by ");
	if (thread_count == 1) {
		span_put_thread(
			out, &(struct span_party){ NULL, key->tid, key->pid, key->tid, key->name });
	} else {
		put_who(out, key);
		if (thread_count)
			buf_printf(out, " (%u threads)", thread_count);
	}
	if (key->site) {
		buf_puts(out, " in ");
		text_put_clipped(out, key->site, SITE_COLUMNS);
	}
}

static bool is_alike(const struct party_key *a, const struct party_key *b)
{
	return a->ender == b->ender && a->interrupt == b->interrupt &&
		memcmp(&a->name, &b->name, sizeof(a->name)) == 0;
}

/** Whether those like the first have under half of the time, so that its name would mislead. */
static bool are_various(struct parties parties, uint64_t total_ns)
{
	uint64_t alike_ns = 0;
	for (size_t at = 0; at < parties.count; at++)
		if (is_alike(&parties.items[at].key, &parties.items->key))
			alike_ns += parties.items[at].sums.total_ns;
	return alike_ns < total_ns / 2;
}

static void put_foremost(struct buf *out, struct parties parties)
{
	bool has_others = false;
	for (size_t at = 1; at < parties.count; at++)
		has_others |= !is_alike(&parties.items[at].key, &parties.items->key);
	if (parties.count && parties.items->key.ender == ENDER_HOLDER)
		buf_puts(out, "still held by ");
	if (parties.count)
		put_who(out, &parties.items->key);
	buf_puts(out, has_others ? ", ..." : "");
}

static void put_waiter_cell(void *page, const struct span_row *row, struct buf *out)
{
	put_foremost(out, page_row(page, row)->waiters);
}

static void put_waker_cell(void *page, const struct span_row *row, struct buf *out)
{
	const struct blocked_row *blocked = page_row(page, row);
	if (blocked->cause.reason == REASON_RUN_QUEUE &&
		are_various(blocked->wakers, row->total_ns))
		buf_puts(out, "various");
	else
		put_foremost(out, blocked->wakers);
}

static void put_idleness_cell(void *page, const struct span_row *row, struct buf *out)
{
	buf_puts(out, idleness_word(page_row(page, row)->idleness));
}

static bool knows_wakers(const struct waits_page *page)
{
	return page->report->source->sight & SIGHT_WAKERS;
}

static struct pc_error *put_table(const struct waits_page *page, bool is_idle, struct buf *out)
{
	static const struct span_view_ops ops = { 0 };
	const struct span_column columns[] = { { "waiter", true, put_waiter_cell },
		is_idle ? (struct span_column){ "idle as", true, put_idleness_cell } :
			  (struct span_column){ "ended by", true, put_waker_cell } };
	const struct span_view view = { &ops, (void *)page, .noun = "wait", .name_title = "cause",
		.columns = columns,
		.column_count = PC_COUNT(columns) - (!is_idle && !knows_wakers(page)),
		.histogram = page->view->histogram && !is_idle,
		.row_limit = page->view->row_limit ?:
			is_idle			   ? IDLE_ROWS :
						     SHOWN_ROWS,
		.fd = page->view->fd };
	return span_view_put_rows(&view, is_idle ? &page->idle : &page->shown, out);
}

static void put_parties(const struct waits_page *page, struct buf *out, const char *role,
	struct parties parties, size_t limit, uint64_t total_ns)
{
	const size_t stack_indent = 21;
	size_t shown = PC_MIN(parties.count, limit);
	for (const struct party *party = parties.items; party < parties.items + shown; party++) {
		buf_printf(out, "  %-8s %5.1f%%  ", party == parties.items ? role : "",
			total_ns ? 100 * (double)party->sums.total_ns / (double)total_ns : 100);
		put_party(out, &party->key, party->thread_count);
		buf_puts(out, ", ");
		amount_put_count(out, party->sums.count, "time");
		if (party + 1 == parties.items + shown && shown < parties.count)
			buf_printf(out, "; and %zu more", parties.count - shown);
		buf_putc(out, '\n');
		party_put_stack(page, &party->key, stack_indent, out);
	}
}

static struct pc_error *put_details(const struct waits_page *page, struct buf *out)
{
	unsigned row_limit = page->view->row_limit;
	size_t shown = PC_MIN(page->shown.count, row_limit ? row_limit : DETAILED_ROWS);
	size_t party_limit = PC_MAX(row_limit, SHOWN_PARTIES);
	if (shown)
		buf_printf(out, "\n# Who waited%s\n",
			knows_wakers(page) ? ", and who ended the wait" : "");
	for (size_t at = 0; at < shown && !page->shown.items[at].row->is_overflow; at++) {
		const struct named_row *named = &page->shown.items[at];
		const struct blocked_row *row = page_row(page, named->row);
		text_put_printable(out, named->name);
		if (row->partial) {
			buf_puts(out, "  (");
			amount_put_count(out, row->partial, "wait");
			buf_puts(out, " lasted beyond what was watched)");
		}
		buf_putc(out, '\n');
		put_parties(page, out, "waiter", row->waiters, party_limit, named->row->total_ns);
		if (knows_wakers(page))
			put_parties(page, out, "ended by", row->wakers, party_limit,
				named->row->total_ns);
		PC_TRY(buf_spill(out, page->view->fd, SPAN_OUTPUT_NAME));
	}
	return NULL;
}

static struct pc_error *put_wait(const struct waits_page *page, const struct wait *wait,
	bool is_first, bool is_last, struct buf *out)
{
	const size_t stack_indent = LENGTH_WIDTH + 6;
	const struct party_key waiter = party_of_waiter(wait, page->view->with_stacks);
	const struct party_key waker = party_of_waker(wait, page->view->with_stacks);
	PC_DEINIT(buf) struct buf name = { 0 };
	cause_put_name(&name, &wait->cause);
	span_put_length(out, wait_length(wait), LENGTH_WIDTH);
	buf_puts(out, is_first ? "  " : "    which waited: ");
	text_put_printable(out, buf_string(&name));
	if (is_first) {
		buf_puts(out, "  at ");
		span_put_time(out, wait->from_ns, 0);
		buf_puts(out, ", ");
		put_party(out, &waiter, 1);
	} else if (waiter.site) {
		buf_puts(out, ", in ");
		text_put_clipped(out, waiter.site, SITE_COLUMNS);
	}
	buf_putc(out, '\n');
	party_put_stack(page, &waiter, stack_indent, out);
	if (wait->ender == ENDER_UNKNOWN)
		return buf_check(&name);
	buf_repeat(out, ' ', LENGTH_WIDTH + 2);
	buf_puts(out, "  ended by ");
	put_party(out, &waker, is_thread(&waker));
	buf_puts(out, is_last ? "\n" : ",\n");
	party_put_stack(page, &waker, stack_indent, out);
	return buf_check(&name);
}

static struct pc_error *put_chains(const struct waits_page *page, struct buf *out)
{
	const struct slowest_chains *slowest = &page->report->ranking->slowest;
	if (slowest->count)
		buf_printf(out, "\n# The slowest waits%s\n",
			knows_wakers(page) ? ", and what their wakers waited for meanwhile" : "");
	vec_for_each (each, slowest) {
		const struct chain *chain = *each;
		for (uint32_t at = 0; at < chain->length; at++)
			PC_TRY(put_wait(page, &chain->waits[at], !at,
				at + 1 == chain->length && !chain->is_cut, out));
		if (chain->is_cut)
			buf_printf(out, "%*swhich waited too\n", LENGTH_WIDTH + 4, "");
		PC_TRY(buf_spill(out, page->view->fd, SPAN_OUTPUT_NAME));
	}
	return NULL;
}

struct pc_error *waits_put_text(const struct waits_page *page, struct buf *out)
{
	const struct span_period *period = page->report->period;
	struct span_sums shown = span_sum_rows(&page->shown, 0),
			 idle = span_sum_rows(&page->idle, 0);
	buf_puts(out, "# percore waits: ");
	amount_put_count(out, shown.count, "wait");
	buf_putc(out, ' ');
	span_put_period(out, period);
	if (shown.count) {
		buf_puts(out, "; together they took ");
		span_put_length(out, shown.total_ns, 0);
	}
	buf_putc(out, '\n');
	span_put_doubts(out, &page->head, "# ");
	PC_TRY(put_table(page, false, out));
	PC_TRY(put_details(page, out));
	PC_TRY(put_chains(page, out));
	if (idle.count) {
		buf_puts(out, "\n# Set apart as idle: ");
		amount_put_count(out, idle.count, "wait");
		buf_puts(out, " that took ");
		span_put_length(out, idle.total_ns, 0);
		buf_puts(out, " (--idle ranks them too)\n");
		PC_TRY(put_table(page, true, out));
	}
	if (period->number && !period->is_last)
		buf_putc(out, '\n');
	return NULL;
}
