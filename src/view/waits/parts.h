/* What the text and the JSON of percore waits have in common. Only for this folder. */
#pragma once

#include "view/spans/view.h"
#include "view/waits/waits.h"

struct waits_page {
	const struct waits_view *view;
	const struct blocked_report *report;
	struct span_head head;
	struct span_rows shown, idle;
};

static inline const struct blocked_row *page_row(
	const struct waits_page *page, const struct span_row *row)
{
	return &page->report->ranking->rows.items[row->key.words[0]];
}

static inline bool is_thread(const struct party_key *key)
{
	return key->ender == ENDER_THREAD || key->ender == ENDER_HOLDER;
}

/** "timer", "disk" or "network"; NULL if it is not known. */
const char *interrupt_word(enum interrupt_source source);

/** Empty unless stacks are shown. */
struct stack_part party_stack(const struct waits_page *page, const struct party_key *key);

/** The same as lines of text, less the kernel's frames that tell nothing. */
void party_put_stack(
	const struct waits_page *page, const struct party_key *key, size_t indent, struct buf *out);

PC_CHECKED struct pc_error *waits_put_text(const struct waits_page *page, struct buf *out);
PC_CHECKED struct pc_error *waits_put_json(const struct waits_page *page, struct buf *out);
