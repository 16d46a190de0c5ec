/* Builds and queries the header value. */
#include "perfdata/header.h"

#include "perfdata/attr_name.h"
#include "perfdata/leak.h"

static struct pc_error *copy_blob(
	struct arena *arena, const void *bytes, size_t size, struct header_blob *ret)
{
	const char *copy = arena_text(arena, size ? bytes : "", size);
	PC_TRY_ALLOC(copy);
	*ret = (struct header_blob){ copy, size };
	return NULL;
}

struct pc_error *perf_header_add_event(
	struct perf_header *header, const void *attr, size_t attr_size, const char *name)
{
	if (header->events.count >= HEADER_EVENT_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
			"a recording may have at most %d events", HEADER_EVENT_LIMIT);

	struct header_event event = {
		.named = name != NULL, .leader = (uint32_t)header->events.count, .group_size = 1
	};
	memcpy(&event.attr, attr, PC_MIN(attr_size, sizeof(event.attr)));
	sample_layout_init(&event.layout, &event.attr);
	PC_TRY(copy_blob(&header->arena, attr, attr_size, &event.stored_attr));
	event.name =
		name ? arena_string(&header->arena, name) : attr_name(&event.attr, &header->arena);
	PC_TRY_ALLOC(event.name && vec_push(&header->events, event));
	return NULL;
}

struct pc_error *perf_header_add_id(struct perf_header *header, uint32_t event, uint64_t id)
{
	struct map_entry *entry = map_insert(&header->event_by_id, id, NULL);
	PC_TRY_ALLOC(entry);
	entry->value = event;
	PC_TRY_ALLOC(vec_push(&header->events.items[event].ids, id));
	return NULL;
}

struct pc_error *perf_header_set_feature(
	struct perf_header *header, unsigned bit, const void *bytes, size_t size)
{
	return copy_blob(&header->arena, bytes, size, &header->features[bit]);
}

struct pc_error *feature_read_string(struct cursor *cursor, const char **ret)
{
	uint32_t size;
	struct cursor text;
	PC_TRY(cursor_u32(cursor, &size));
	PC_TRY(cursor_array(cursor, size, 1, &text));
	*ret = "";
	return size ? cursor_string(&text, ret) : NULL;
}

bool perf_header_copies_stacks(const struct perf_header *header)
{
	vec_for_each (event, &header->events)
		if (sample_attr_is_raw(&event->attr))
			return true;
	return false;
}

const char *perf_header_string(const struct perf_header *header, enum feature bit)
{
	const struct header_blob *blob = &header->features[bit];
	struct cursor cursor = cursor_over(blob->bytes, blob->size, "a feature");
	const char *text = NULL;
	return blob->bytes && !pc_failed(feature_read_string(&cursor, &text)) ? text : NULL;
}

/* Where such a record really ends depends on its event, so each is tried. */
static uint32_t event_of_lengthened(
	const struct perf_header *header, const struct perf_record *record, size_t back)
{
	uint8_t tried = 0;
	vec_for_each (event, &header->events) {
		if (event->layout.trailer_size == tried)
			continue;
		tried = event->layout.trailer_size;
		size_t size = leak_true_size(&event->layout, record);
		uint32_t found =
			perf_header_event_by_id(header, load_u64(record->bytes + size - back));
		if (found != HEADER_NO_EVENT &&
			header->events.items[found].layout.trailer_size == tried)
			return found;
	}
	return 0;
}

uint32_t perf_header_sideband_event(
	const struct perf_header *header, const struct perf_record *record)
{
	size_t back = header->events.items[0].layout.id_back;
	if (header->events.count == 1 || !back || record->size < RECORD_HEADER_SIZE + back)
		return 0;
	if (PC_UNLIKELY(leak_can_lengthen(record->type)))
		return event_of_lengthened(header, record, back);
	uint64_t id = load_u64(record->bytes + record->size - back);
	uint32_t event = perf_header_event_by_id(header, id);
	return event == HEADER_NO_EVENT ? 0 : event;
}

void perf_header_deinit(struct perf_header *header)
{
	vec_for_each (event, &header->events)
		vec_deinit(&event->ids);
	vec_deinit(&header->events);
	vec_deinit(&header->build_ids);
	map_deinit(&header->event_by_id);
	map_deinit(&header->cpu_by_id);
	arena_deinit(&header->arena);
	memset(header, 0, sizeof(*header));
}
