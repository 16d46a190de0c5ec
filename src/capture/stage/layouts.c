/* Tells a stage which event a record is from, and where its fields are. */
#include "capture/stage/layouts.h"

struct pc_error *event_layouts_init(
	struct event_layouts *layouts, const struct capture_setup *setup)
{
	const struct plan *plan = setup->plan;
	layouts->setup = setup;
	PC_TRY_ALLOC(layouts->items = calloc(plan->events.count, sizeof(*layouts->items)));
	size_t sampling = 0;
	for (size_t at = 0; at < plan->events.count; at++) {
		sample_layout_init(&layouts->items[at], &plan->events.items[at].attr);
		sampling += plan->events.items[at].role != ROLE_SIDEBAND;
	}
	layouts->id_at = sampling > 1 ? layouts->items[0].id_at : 0;
	return NULL;
}

void event_layouts_deinit(struct event_layouts *layouts)
{
	free(PC_MOVE(layouts->items));
}
