/* Tells a stage which event a record is from, and where its fields are. Threads: any, once made. */
#pragma once

#include "capture/sink.h"
#include "perfdata/sample.h"

struct event_layouts {
	const struct capture_setup *setup;
	struct sample_layout *items; /* one for each of the plan's events */
	uint8_t id_at;		     /* 0 if one event takes all the samples */
};

PC_CHECKED struct pc_error *event_layouts_init(
	struct event_layouts *layouts, const struct capture_setup *setup);
void event_layouts_deinit(struct event_layouts *layouts);

/** The index in the plan of the event that took a sample from a ring. */
static inline size_t event_layouts_find(const struct event_layouts *layouts, const uint8_t *sample)
{
	const struct map_entry *entry = layouts->id_at ?
		map_find(&layouts->setup->event_of_id, load_u64(sample + layouts->id_at)) :
		NULL;
	return entry ? entry->value : 0;
}
