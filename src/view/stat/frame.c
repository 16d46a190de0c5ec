/* Decides the columns: one for each typed event, or for each of its parts. */
#include "view/stat/metric.h"

static struct pc_error *add_column(struct stat_frame *frame, uint32_t event)
{
	const struct counter *counter = &frame->plan->items[event];
	const struct event_spec *spec = counter->spec;
	struct stat_column column = { spec->name, spec, event, counter->supported };
	frame->has_cgroups |= spec->cgroup != NULL;
	bool is_part = spec->primary != event || frame->next_part[event];
	if (frame->shape.no_merge && is_part)
		column.name = arena_printf(&frame->arena, "%s [%s]", spec->name, spec->pmu);
	for (uint32_t part = event; !frame->shape.no_merge && (part = frame->next_part[part]);)
		column.supported |= frame->plan->items[part].supported;
	PC_TRY_ALLOC(column.name && vec_push(&frame->columns, column));
	return NULL;
}

struct pc_error *stat_frame_init(
	struct stat_frame *frame, const struct counter_plan *plan, struct stat_shape shape)
{
	*frame = (struct stat_frame){ plan, shape };
	frame->next_part = arena_alloc(&frame->arena, plan->count + 1, sizeof(uint32_t));
	PC_TRY_ALLOC(frame->next_part);
	for (uint32_t event = (uint32_t)plan->count; event-- > 0;) {
		uint32_t primary = plan->items[event].spec->primary;
		if (primary == event)
			continue;
		frame->next_part[event] = frame->next_part[primary];
		frame->next_part[primary] = event;
	}
	for (uint32_t event = 0; event < plan->count; event++)
		if (shape.no_merge || plan->items[event].spec->primary == event)
			PC_TRY(add_column(frame, event));
	return metric_link_columns(frame);
}

void stat_frame_deinit(struct stat_frame *frame)
{
	vec_deinit(&frame->columns);
	arena_deinit(&frame->arena);
}
