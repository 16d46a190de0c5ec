/* The report as one line of JSON. */
#include "view/spans/view_parts.h"
#include "view/waits/parts.h"

static void json_party(const struct waits_page *page, struct jsonw *json,
	const struct party_key *key, bool has_ids)
{
	static const char *const kinds[] = { [ENDER_UNKNOWN] = "unknown",
		[ENDER_NOBODY] = "nobody",
		[ENDER_HOLDER] = "holder",
		[ENDER_THREAD] = "thread",
		[ENDER_INTERRUPT] = "interrupt",
		[ENDER_IDLE_CPU] = "idle_cpu" };
	jsonw_string(json, "kind", key->is_rest ? "others" : kinds[key->ender]);
	if (key->ender == ENDER_INTERRUPT)
		jsonw_string(json, "source", interrupt_word(key->interrupt));
	if (is_thread(key) && has_ids)
		span_json_thread(json,
			&(struct span_party){ NULL, key->tid, key->pid, key->tid, key->name });
	else if (is_thread(key))
		jsonw_string(json, "comm", key->name.text);
	if (key->site)
		jsonw_string(json, "function", key->site);
	struct stack_part stack = party_stack(page, key);
	if (stack.depth)
		stack_json(json, "stack", stack);
}

static struct pc_error *json_parties(
	const struct waits_page *page, const char *key, struct parties parties, struct jsonw *json)
{
	jsonw_array(json, key);
	for (size_t at = 0; at < parties.count; at++) {
		const struct party *party = &parties.items[at];
		jsonw_object(json, NULL);
		jsonw_u64(json, "count", party->sums.count);
		jsonw_u64(json, "total_ns", party->sums.total_ns);
		if (party->thread_count)
			jsonw_u64(json, "threads", party->thread_count);
		json_party(page, json, &party->key, party->thread_count);
		jsonw_end_object(json);
		PC_TRY(buf_spill(json->out, page->view->fd, SPAN_OUTPUT_NAME));
	}
	jsonw_end_array(json);
	return NULL;
}

static struct pc_error *json_row(void *context, const struct span_row *counted, struct jsonw *json)
{
	const struct waits_page *page = context;
	const struct blocked_row *row = page_row(page, counted);
	jsonw_string(json, "cause", reason_facts(row->cause.reason)->kind);
	jsonw_string(json, "program", row->program.text[0] ? row->program.text : NULL);
	jsonw_string(json, "idle_as", idleness_word(row->idleness));
	jsonw_u64(json, "partial", row->partial);
	jsonw_u64(json, "partial_ns", row->partial_ns);
	PC_TRY(json_parties(page, "waiters", row->waiters, json));
	return json_parties(page, "wakers", row->wakers, json);
}

static struct pc_error *json_wait(
	const struct waits_page *page, const struct wait *wait, struct jsonw *json)
{
	const struct party_key waiter = party_of_waiter(wait, page->view->with_stacks);
	const struct party_key waker = party_of_waker(wait, page->view->with_stacks);
	PC_DEINIT(buf) struct buf name = { 0 };
	cause_put_name(&name, &wait->cause);
	jsonw_string(json, "name", buf_string(&name));
	jsonw_string(json, "cause", reason_facts(wait->cause.reason)->kind);
	jsonw_u64(json, "duration_ns", wait_length(wait));
	jsonw_u64(json, "from_ns", wait->from_ns);
	jsonw_u64(json, "to_ns", wait->to_ns);
	jsonw_bool(json, "partial", wait->outcome != SPAN_WHOLE);
	jsonw_u64(json, "cpu", wait->cpu);
	json_party(page, json, &waiter, true);
	jsonw_object(json, "waker");
	json_party(page, json, &waker, true);
	jsonw_end_object(json);
	return buf_check(&name);
}

static struct pc_error *json_chain(
	const struct waits_page *page, const struct chain *chain, struct jsonw *json)
{
	jsonw_object(json, NULL);
	PC_TRY(json_wait(page, chain->waits, json));
	jsonw_array(json, "chain");
	for (uint32_t at = 1; at < chain->length; at++) {
		jsonw_object(json, NULL);
		PC_TRY(json_wait(page, &chain->waits[at], json));
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
	jsonw_bool(json, "chain_is_cut", chain->is_cut);
	jsonw_end_object(json);
	return buf_spill(json->out, page->view->fd, SPAN_OUTPUT_NAME);
}

struct pc_error *waits_put_json(const struct waits_page *page, struct buf *out)
{
	static const struct span_view_ops ops = { .json_row = json_row };
	const struct span_view view = { &ops, (void *)page, .histogram = page->view->histogram,
		.row_limit = page->view->row_limit, .fd = page->view->fd };
	struct span_sums shown = span_sum_rows(&page->shown, 0),
			 idle = span_sum_rows(&page->idle, 0);
	struct jsonw json = { .out = out };
	jsonw_object(&json, NULL);
	span_json_head(&json, &page->head);
	jsonw_u64(&json, "count", shown.count);
	jsonw_u64(&json, "total_ns", shown.total_ns);
	PC_TRY(span_view_json_rows(&view, &page->shown, "rows", &json));
	jsonw_u64(&json, "idle_count", idle.count);
	jsonw_u64(&json, "idle_ns", idle.total_ns);
	PC_TRY(span_view_json_rows(&view, &page->idle, "idle", &json));
	jsonw_array(&json, "slowest");
	vec_for_each (chain, &page->report->ranking->slowest)
		PC_TRY(json_chain(page, *chain, &json));
	jsonw_end_array(&json);
	jsonw_end_object(&json);
	jsonw_end_line(&json);
	return NULL;
}
