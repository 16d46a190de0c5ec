/* The flame graph as one HTML page: its files from page/, around the data that model.js reads. */
#include "export/flame/heat.h"
#include "export/flame/tree.h"
#include "export/wire.h"
#include "profile/account.h"
#include "profile/cpu_time.h"

/* The build makes these from the files in page/. */
extern const char flame_page_html[], flame_page_css[], flame_page_js[];

/* What a browser still opens in a second or two, and what it opens at all. */
enum { NODE_LIMIT = 200000, TIP_LIMIT = 16000000 };

struct page {
	const struct export_job *job;
	struct flame_tree tree;
	struct heat_grid grid;
	bool pruned;
	struct buf numbers;
	struct jsonw json;
};

static void page_deinit(struct page *page)
{
	flame_tree_deinit(&page->tree);
	heat_grid_deinit(&page->grid);
	buf_deinit(&page->numbers);
}

/* Long columns of numbers travel as varints in base64, which a browser reads far faster. */
static void put_numbers(struct page *page, const char *key)
{
	jsonw_raw(&page->json, key, "\"");
	wire_base64(page->json.out, page->numbers.bytes, page->numbers.size);
	buf_putc(page->json.out, '"');
	page->numbers.size = 0;
}

static void put_nodes(struct page *page)
{
	struct jsonw *json = &page->json;
	jsonw_array(json, "labels");
	vec_for_each (label, &page->tree.labels) {
		jsonw_array(json, NULL);
		jsonw_string(json, NULL, label->name);
		jsonw_string(json, NULL, label->object);
		jsonw_u64(json, NULL, label->kind);
		jsonw_end_array(json);
	}
	jsonw_end_array(json);
	wire_varint(&page->numbers, page->tree.nodes.count);
	for (size_t at = 0; at < page->tree.nodes.count; at++) {
		wire_varint(&page->numbers, at - page->tree.nodes.items[at].parent);
		wire_varint(&page->numbers, page->tree.nodes.items[at].label);
	}
	put_numbers(page, "nodes");
}

/* A comparison has just two contexts, whose events are "before" and "after". */
static void put_contexts(struct page *page)
{
	const struct profile *profile = page->job->profile;
	if (page->job->baseline) {
		static const uint8_t both[] = { 2, 0, 0, 0, 1, 0, 0 };
		buf_add(&page->numbers, both, sizeof(both));
	} else {
		wire_varint(&page->numbers, profile->contexts.count);
		vec_for_each (context, &profile->contexts) {
			wire_varint(&page->numbers, context->event);
			wire_varint(&page->numbers, context->thread);
			wire_varint(&page->numbers, heat_grid_cell(&page->grid, context));
		}
	}
	put_numbers(page, "contexts");
}

/* For each context, the ns that NS_SCALE of its period stands for. Without cycles there are none.
 */
static void put_time_scales(struct page *page)
{
	enum { NS_SCALE = 1 << 20 };
	const struct profile *profile = page->job->profile;
	if (page->job->baseline || !profile->ns_per_period)
		return;
	for (size_t at = 0; at < profile->contexts.count; at++) {
		const struct profile_event *event =
			&profile->events.items[profile->contexts.items[at].event];
		double share = event->in_cycles ? event->time.counted_share : 1;
		wire_varint(&page->numbers,
			cpu_time_whole_ns(profile->ns_per_period[at] / share * NS_SCALE));
	}
	put_numbers(page, "timeScales");
}

/* The lowest bit beside the samples says that a period follows; else it is the last one again. */
static void put_tips(struct page *page)
{
	uint64_t period_each = 0;
	wire_varint(&page->numbers, page->tree.tips.count);
	for (size_t at = 0; at < page->tree.tips.count; at++) {
		const struct flame_tip *tip = &page->tree.tips.items[at];
		bool differs = tip->weight.period != tip->weight.samples * period_each;
		wire_varint(&page->numbers, tip->node);
		wire_varint(&page->numbers,
			page->job->baseline ? at >= page->tree.baseline_tips : tip->context);
		wire_varint(&page->numbers, tip->weight.samples << 1 | differs);
		if (differs) {
			wire_varint(&page->numbers, tip->weight.period);
			period_each = tip->weight.period / PC_MAX(tip->weight.samples, 1U);
		}
	}
	put_numbers(page, "tips");
}

static void put_event(struct jsonw *json, const struct profile_event *event, bool offered)
{
	jsonw_object(json, NULL);
	jsonw_string(json, "name", event->name);
	jsonw_bool(json, "inNs", event->in_ns);
	jsonw_string(json, "timeSource", time_source_name(event->time.source));
	jsonw_bool(json, "offCpu", event->off_cpu);
	jsonw_string(json, "weight", event->weight.name);
	jsonw_string(json, "unit", weight_unit_name(event->weight.unit));
	jsonw_bool(json, "offered", offered);
	jsonw_end_object(json);
}

static void put_choices(struct page *page)
{
	const struct export_job *job = page->job;
	const struct profile *profile = job->profile;
	struct jsonw *json = &page->json;
	jsonw_bool(json, "comparison", job->baseline != NULL);
	jsonw_u64(json, "firstEvent", job->baseline ? 1 : job->event);
	jsonw_array(json, "events");
	if (job->baseline)
		put_event(json, &job->baseline->events.items[job->baseline_event], true);
	for (uint32_t at = 0; at < profile->events.count; at++)
		if (at == job->event || !job->baseline)
			put_event(json, &profile->events.items[at],
				at == job->event ||
					(job->all_events &&
						profile->events.items[at].total.samples));
	jsonw_end_array(json);
	jsonw_array(json, "threads");
	for (size_t at = 0; !job->baseline && at < profile->threads.count; at++) {
		const struct profile_thread *thread = &profile->threads.items[at];
		jsonw_array(json, NULL);
		jsonw_string(json, NULL, thread->comm);
		jsonw_i64(json, NULL, (int32_t)thread->pid);
		jsonw_i64(json, NULL, (int32_t)thread->tid);
		jsonw_end_array(json);
	}
	jsonw_end_array(json);
}

/* What the picture cannot show, for the line under the title. */
static struct pc_error *put_caveats(struct page *page)
{
	const struct profile *profile = page->job->profile;
	PC_DEINIT(account) struct account account = { 0 };
	PC_TRY(account_take(profile, page->job->pool, &account));
	struct jsonw *json = &page->json;
	jsonw_object(json, "caveats");
	jsonw_u64(json, "lost", account.lost);
	jsonw_u64(json, "gapNs", account.gap_ns);
	jsonw_u64(json, "cut", account.cuts.total);
	jsonw_bool(json, "broken", account.broken_stacks > account.walked_stacks / 4);
	jsonw_bool(json, "incomplete", !account.complete);
	jsonw_bool(json, "userOnly", account.kernel_refused);
	jsonw_bool(json, "noChains", !profile->events.items[page->job->event].has_chains);
	jsonw_bool(json, "filtered", profile->filtered || account.filtered);
	const struct weight_faults *faults = &profile->events.items[page->job->event].weight.faults;
	jsonw_u64(json, "weightless", faults->negative + faults->unread);
	jsonw_bool(json, "pruned", page->pruned);
	jsonw_end_object(json);
	return NULL;
}

static struct pc_error *put_data(struct page *page)
{
	PC_DEINIT(buf) struct buf title = { 0 };
	PC_TRY(export_put_title(page->job, &title));
	jsonw_object(&page->json, NULL);
	jsonw_string(&page->json, "title", buf_string(&title));
	PC_TRY(put_caveats(page));
	put_choices(page);
	if (!page->job->baseline)
		PC_TRY(heat_grid_put_json(&page->grid, "heat", &page->json));
	put_nodes(page);
	put_contexts(page);
	put_time_scales(page);
	put_tips(page);
	jsonw_end_object(&page->json);
	return buf_check(&page->numbers);
}

/* Copies the page's text up to the next slot, and moves *rest past that slot. */
static void put_until_slot(const char **rest, struct buf *out)
{
	const char *slot = strstr(*rest, "{{");
	buf_add(out, *rest, (size_t)(slot - *rest));
	*rest = strstr(slot, "}}") + 2;
}

struct pc_error *export_flame_page(const struct export_job *job, struct outfile *output)
{
	if (job->profile->entries.count > TIP_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT,
			PC_REMEDY("pass --no-heat-map, or narrow it with --time, --cpu or --comms"),
			"a page holds at most %d distinct stacks by CPU and time, and this has %zu",
			TIP_LIMIT, job->profile->entries.count);
	struct buf *out = &output->buf;
	PC_DEINIT(page) struct page page = { .job = job, .json = { .out = out } };
	PC_TRY(flame_tree_build(job, &page.tree));
	bool is_weighed = job->profile->events.items[job->event].weight.name;
	PC_TRY(flame_tree_prune(&page.tree, NODE_LIMIT, is_weighed, &page.pruned));
	if (!job->baseline)
		PC_TRY(heat_grid_build(job->profile, job->event, &page.grid));

	const char *rest = flame_page_html;
	put_until_slot(&rest, out);
	buf_puts(out, flame_page_css);
	put_until_slot(&rest, out);
	PC_TRY(put_data(&page));
	put_until_slot(&rest, out);
	buf_puts(out, flame_page_js);
	buf_puts(out, rest);
	return NULL;
}
