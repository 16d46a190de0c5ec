/* Settles, once, how each event's samples are printed. */
#include <time.h>

#include "base/parallel.h"
#include "base/text.h"
#include "perfdata/event_parts.h"
#include "view/script/printer.h"

#define LABEL_WIDTH_LIMIT 256
#define FRAME_CACHE_MOST ((size_t)16 << 20)
#define FRAME_CACHE_LEAST ((size_t)2 << 20)
#define FRAME_CACHE_TOTAL ((size_t)128 << 20)
#define FRAME_FIELDS (FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_DSOFF | FIELD_SRCLINE)

/** Flame graph tools keep only the first event name that they see, so they would lose one kind of
 * core. The parts of an event therefore share a name, unless the user asked for the event field. */
static struct pc_error *make_labels(struct script_plan *plan, const struct event_fields *fields)
{
	const struct perf_header *header = plan->input->header;
	PC_DEINIT(buf) struct buf name = { 0 };
	const char **whole_names;
	size_t width = 0;

	PC_TRY(event_parts_join_names(header, &plan->arena, &whole_names));
	for (size_t at = 0; at < header->events.count; at++) {
		name.size = 0;
		text_put_printable(&name,
			fields[at].asked & FIELD_EVENT ? header->events.items[at].name :
							 whole_names[at]);
		plan->events[at].label = arena_string(&plan->arena, buf_string(&name));
		PC_TRY_ALLOC(plan->events[at].label && !name.failed);
		/* A dummy gives no samples, so its name need not widen every line. */
		if (!header_event_is_dummy(&header->events.items[at]))
			width = PC_MAX(width, name.size);
	}
	for (struct event_plan *event = plan->events; event < plan->events + header->events.count;
		event++) {
		event->label = arena_printf(
			&plan->arena, "%*s: ", (int)PC_MIN(width, LABEL_WIDTH_LIMIT), event->label);
		PC_TRY_ALLOC(event->label);
		event->label_size = strlen(event->label);
	}
	return NULL;
}

static struct pc_error *plan_events(struct script_plan *plan, uint32_t *ret_all_fields)
{
	const struct script_options *options = plan->options;
	const struct perf_header *header = plan->input->header;
	struct event_fields *fields =
		arena_alloc(&plan->arena, header->events.count, sizeof(*fields));

	plan->events = arena_alloc(&plan->arena, header->events.count, sizeof(*plan->events));
	PC_TRY_ALLOC(fields && plan->events);
	PC_TRY(field_choice_apply(&options->fields, plan->input->recording, fields));
	for (size_t at = 0; at < header->events.count; at++) {
		const struct perf_event_attr *attr = &header->events.items[at].attr;
		struct event_plan *event = &plan->events[at];
		bool unwound = sample_attr_is_raw(attr);

		event->fields = fields[at].shown;
		probe_fields_init(&event->probe, &header->events.items[at], plan->arch);
		if (attr->type == PERF_TYPE_TRACEPOINT ? !(attr->sample_type & PERF_SAMPLE_RAW) :
							 !event->probe.has_registers)
			event->fields &= ~FIELD_TRACE;
		event->chained = !options->hide_chains && (event->fields & FIELD_IP) &&
			(unwound || (attr->sample_type & PERF_SAMPLE_CALLCHAIN));
		event->chains_as_addresses = (event->fields & FIELD_BRSTACK) &&
			!(event->fields & (FIELD_SYM | FIELD_DSO | FIELD_SRCLINE));
		event->inlines = options->inlines == SCRIPT_INLINES_ON ||
			(options->inlines == SCRIPT_INLINES_DEFAULT && unwound && event->chained);
		event->frame_style =
			(event->fields & FRAME_FIELDS) << 2 | event->chained << 1 | event->inlines;
		/* A probe's fields need no tracepoint's format. */
		*ret_all_fields |= event->fields & ~(event_is_own_probe(event) ? FIELD_TRACE : 0);
	}
	return make_labels(plan, fields);
}

struct pc_error *script_plan_take_sideband(void *context, const struct sideband *sideband)
{
	struct script_plan *plan = context;
	if (sideband->kind != SIDEBAND_CGROUP || !plan->shows_cgroups)
		return NULL;
	struct map_entry *entry = map_insert(&plan->cgroups, sideband->cgroup.id, NULL);
	PC_TRY_ALLOC(entry && (entry->pointer = arena_string(&plan->arena, sideband->cgroup.path)));
	return NULL;
}

static struct pc_error *find_wall_clock(struct script_plan *plan)
{
	PC_TRY(origin_read(plan->input->recording, NULL, &plan->origin));
	if (!plan->origin.wall_ns)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("record with percore, or perf record -k mono"),
			"the recording does not tell the time of day");
	tzset();
	return NULL;
}

struct pc_error *script_plan_init(
	struct script_plan *plan, const struct input *input, const struct script_options *options)
{
	const struct sample_filter *filter = options->filter;
	size_t cache_share = FRAME_CACHE_TOTAL / thread_pool_jobs(options->pool);
	uint32_t all_fields = 0;

	plan->input = input;
	plan->options = options;
	plan->frame_cache_bytes = PC_MIN(PC_MAX(cache_share, FRAME_CACHE_LEAST), FRAME_CACHE_MOST);
	plan->arch = perf_header_string(input->header, FEATURE_ARCH) ?: "";
	plan->filters_functions = filter->dsos.count || filter->symbols.count;
	plan->filters_samples = !cpuset_is_empty(&filter->cpus) || filter->times.count ||
		filter->comms.count || filter->pids.count || filter->tids.count;
	PC_TRY(plan_events(plan, &all_fields));
	PC_TRY(wait_lengths_create(input, options->pool, &plan->waits));
	if (all_fields & FIELD_TOD)
		PC_TRY(find_wall_clock(plan));
	plan->shows_cgroups = all_fields & FIELD_CGROUP;
	if (plan->shows_cgroups)
		PC_TRY(recording_visit_sideband(input->recording, script_plan_take_sideband, plan));
	if (all_fields & FIELD_TRACE)
		PC_TRY(tracepoint_formats_create(
			input->header, options->notes, &plan->tracepoints));
	return NULL;
}

void script_plan_deinit(struct script_plan *plan)
{
	tracepoint_formats_destroy(plan->tracepoints);
	wait_lengths_destroy(plan->waits);
	origin_deinit(&plan->origin);
	map_deinit(&plan->cgroups);
	arena_deinit(&plan->arena);
}
