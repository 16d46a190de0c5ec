/* Finds the event ids in records, and replaces them. */
#include "capture/engine/relabel.h"

#include "perfdata/record_iter.h"

#define WORD sizeof(uint64_t)

void relabeling_init(struct relabeling *relabeling, const struct plan *plan,
	const uint64_t *stable_ids, const struct map *announced)
{
	*relabeling = (struct relabeling){ .plan = plan, .stable_ids = stable_ids };
	size_t candidates = 0;
	for (size_t i = 0; i < plan->events.count; i++) {
		const struct perf_event_attr *attr = &plan->events.items[i].attr;
		if (attr->type == PERF_TYPE_SOFTWARE && !event_is_clock(attr) &&
			attr->config != PERF_COUNT_SW_DUMMY &&
			(attr->sample_type & PERF_SAMPLE_IDENTIFIER)) {
			relabeling->stray_event = i;
			candidates++;
		}
	}
	relabeling->announced = candidates == 1 ? announced : NULL;
}

static bool is_stray(const struct relabeling *relabeling, uint64_t id)
{
	return relabeling->announced && !map_find(relabeling->announced, id);
}

bool relabel_is_needed(const struct relabeling *relabeling, const uint8_t *records, size_t size)
{
	if (relabeling->event_of_id.count || !relabeling->announced)
		return relabeling->event_of_id.count && size;
	/* This is on the path of every sample, so it does without the checks of a record_iter. */
	uint64_t known_id = 0;
	for (size_t at = 0; at + 2 * WORD <= size;) {
		const struct perf_record record = perf_record_at(records + at);
		uint64_t id = load_u64(record.bytes + WORD);
		if (PC_UNLIKELY(!record.size))
			break;
		at += record.size;
		if (PC_LIKELY(id == known_id) || record.type != PERF_RECORD_SAMPLE)
			continue;
		if (is_stray(relabeling, id))
			return true;
		known_id = id;
	}
	return false;
}

/* Gives the event whose id was in that word of the record, or NULL. The header is word 0. */
static const struct plan_event *replace(
	const struct relabeling *relabeling, uint8_t *record, size_t words, size_t word)
{
	if (word >= words)
		return NULL;
	const struct map_entry *entry =
		map_find(&relabeling->event_of_id, load_u64(record + word * WORD));
	if (!entry)
		return NULL;
	memcpy(record + word * WORD, &relabeling->stable_ids[entry->value], WORD);
	return &relabeling->plan->events.items[entry->value];
}

/* Each count that a sample carries is three words, or two without losses: value, id, losses. */
static void relabel_counts(const struct relabeling *relabeling, uint8_t *record, size_t words,
	const struct perf_event_attr *attr)
{
	const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	size_t at = 1 + (size_t)__builtin_popcountll(attr->sample_type & before);
	size_t stride = 1 + (size_t)__builtin_popcountll(attr->read_format & ~PERF_FORMAT_GROUP);
	uint64_t count = 1;
	if ((attr->read_format & PERF_FORMAT_GROUP) && at < words)
		count = load_u64(record + at++ * WORD);
	for (; count && at < words; count--, at += stride)
		replace(relabeling, record, words, at + 1);
}

static void relabel_record(
	const struct relabeling *relabeling, uint32_t type, uint8_t *record, size_t words)
{
	const struct plan_event *event = &relabeling->plan->events.items[0];
	bool identified = event->attr.sample_type & PERF_SAMPLE_IDENTIFIER;
	if (type == PERF_RECORD_SAMPLE) {
		if (identified)
			event = replace(relabeling, record, words, 1);
		if (!event && words > 1 && is_stray(relabeling, load_u64(record + WORD)))
			memcpy(record + WORD, &relabeling->stable_ids[relabeling->stray_event],
				WORD);
		if (event && (event->attr.sample_type & PERF_SAMPLE_READ))
			relabel_counts(relabeling, record, words, &event->attr);
		return;
	}
	if (identified)
		replace(relabeling, record, words, words - 1);
	if (type == PERF_RECORD_LOST)
		replace(relabeling, record, words, 1);
	if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
		replace(relabeling, record, words, 2);
		replace(relabeling, record, words, 3);
	}
}

void relabel_records(const struct relabeling *relabeling, uint8_t *records, size_t size)
{
	record_for_each (record, records, size)
		relabel_record(relabeling, record->type, records + (record->bytes - records),
			record->size / WORD);
}
