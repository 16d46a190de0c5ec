/* Any text as a timeline: what parses must parse again once it has been written out. */
#include "perfdata/outages.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	PC_SCOPED(timeline) struct timeline *timeline = NULL;
	PC_SCOPED(timeline) struct timeline *again = NULL;
	PC_DEINIT(vec) struct outages outages = { 0 };
	PC_DEINIT(buf) struct buf text = { 0 };
	if (pc_failed(timeline_parse((const char *)bytes, size, &timeline)))
		return 0;
	vec_for_each (entry, &timeline->entries) {
		timeline_place_at(timeline, entry->cpu, entry->time_ns);
		timeline_encode(entry, &text);
	}
	if (pc_failed(outages_find(timeline, &outages)) ||
		pc_failed(timeline_parse(text.bytes, text.size, &again)) ||
		again->entries.count != timeline->entries.count)
		abort();
	return 0;
}
