/* Counts samples by their fields and by their parallelism, and weighs them by a field.
 *
 * The key of a sample's fields starts with the positions of its input and its event, as two 32-bit
 * numbers. A part follows for each of the event's readers: a 32-bit size and so many bytes, or
 * FIELD_UNREAD alone. merge_fields.c reads them back.
 */
#include "profile/field_plan.h"
#include "profile/latency.h"
#include "profile/tally_task.h"

/** The sample's data, or none if that is not of the event's format. */
static struct trace_bytes data_of(const struct event_fields *fields, const struct sample *sample)
{
	const struct sample_extras *extras = sample_extras(sample);
	bool fits = fields->layout.fields.count && extras->raw_size >= sizeof(uint16_t) &&
		load_u16(extras->raw) == fields->event->attr.config &&
		trace_layout_fits(&fields->layout, extras->raw, extras->raw_size);
	return fits ? (struct trace_bytes){ extras->raw, extras->raw_size } :
		      (struct trace_bytes){ 0 };
}

static bool read_number(const struct event_fields *fields, const struct field_reader *reader,
	const struct sample *sample, struct trace_bytes data, uint64_t *ret)
{
	int64_t number = 0;
	if (reader->source == SOURCE_OPERAND) {
		if (!probe_field_read(&fields->probe, sample, reader->operand, ret))
			return false;
	} else if (data.bytes &&
		trace_field_element(
			reader->field, data.bytes, data.size, reader->element, &number)) {
		*ret = (uint64_t)number;
	} else {
		return false;
	}
	if (reader->form.bits == 32)
		*ret = reader->form.is_signed ? (uint64_t)(int64_t)(int32_t)*ret : (uint32_t)*ret;
	return true;
}

static void put_part(struct buf *key, const void *bytes, size_t size)
{
	buf_u32(key, (uint32_t)size);
	buf_add(key, bytes, size);
}

/** Leaves out what the text does not show, such as the thread's id and the stale bytes between
 * fields, so that samples which read alike mostly share a key. */
static void put_record(const struct event_fields *fields, struct trace_bytes data, struct buf *key)
{
	buf_u32(key, (uint32_t)data.size);
	size_t start = key->size;
	buf_repeat(key, '\0', data.size);
	if (key->failed)
		return;
	char *copy = key->bytes + start;
	memcpy(copy, data.bytes, sizeof(uint16_t));
	const struct trace_field *field = fields->layout.fields.items;
	for (field += fields->unprinted_fields;
		field < fields->layout.fields.items + fields->layout.fields.count; field++) {
		struct trace_bytes content = trace_field_bytes(field, data.bytes, data.size);
		memcpy(copy + field->offset, data.bytes + field->offset, field->size);
		memcpy(copy + (content.bytes - data.bytes), content.bytes, content.size);
	}
}

/** A pair of 64-bit numbers for each: which it is, and its value. */
static void put_operands(
	const struct event_fields *fields, const struct sample *sample, struct buf *key)
{
	uint64_t pairs[PROBE_FIELD_COUNT][2];
	size_t count = 0;
	for (enum probe_field operand = 0; operand < PROBE_FIELD_COUNT; operand++) {
		pairs[count][0] = operand;
		count += probe_field_read(&fields->probe, sample, operand, &pairs[count][1]);
	}
	put_part(key, pairs, count * sizeof(*pairs));
}

static void put_field(const struct event_fields *fields, const struct field_reader *reader,
	const struct sample *sample, struct trace_bytes data, struct buf *key)
{
	uint64_t number;
	if (field_reader_is_number(reader) && read_number(fields, reader, sample, data, &number)) {
		put_part(key, &number, sizeof(number));
	} else if (reader->source == SOURCE_OPERANDS) {
		put_operands(fields, sample, key);
	} else if (field_reader_is_number(reader) || !data.bytes) {
		buf_u32(key, FIELD_UNREAD);
	} else if (reader->source == SOURCE_RECORD) {
		put_record(fields, data, key);
	} else {
		struct trace_bytes content = reader->source == SOURCE_TEXT ?
			trace_field_text(reader->field, data.bytes, data.size) :
			trace_field_bytes(reader->field, data.bytes, data.size);
		put_part(key, content.bytes, content.size);
	}
}

/** False if they do not fit. */
static bool number_fields(struct tally *tally, const struct event_fields *fields,
	const struct sample *sample, struct trace_bytes data, uint32_t *ret)
{
	struct buf *key = &tally->field_key;
	key->size = 0;
	buf_u32(key, tally->options.input);
	buf_u32(key, sample->event);
	vec_for_each (reader, &fields->keys)
		put_field(fields, reader, sample, data, key);
	return !key->failed && tally_add_field_key(tally, key->bytes, key->size, ret);
}

/** A product that passes 2^63 is given as that, which the sum then shows. */
static uint64_t weigh(const struct event_fields *fields, const struct sample *sample,
	struct trace_bytes data, struct weight_faults *faults)
{
	uint64_t product = 1;
	for (unsigned i = 0; i < fields->factor_count; i++) {
		uint64_t factor;
		if (!read_number(fields, &fields->factors[i], sample, data, &factor)) {
			faults->unread += sample->count;
			return 0;
		}
		if (factor > INT64_MAX) {
			faults->negative += sample->count;
			return 0;
		}
		product = (uint64_t)PC_MIN((__uint128_t)product * factor, (__uint128_t)1 << 63);
	}
	return product;
}

/** Sets the parallelism, and tells whether the filter keeps it. It adds to the total either way. */
static bool see_parallelism(
	struct tally *tally, const struct sample *sample, struct profile_context *key)
{
	const struct sample_filter *filter = tally->options.request->filter;
	if (sample->tid) {
		/* The sample's own thread runs, whatever the records say. */
		unsigned threads =
			parallelism_at(tally->options.request->parallelism, sample->time, &tally->parallelism_hint) ?:
			1;
		key->parallelism = (uint16_t)threads;
		tally->events[sample->event].seen_latency +=
			((__uint128_t)sample->period << LATENCY_FRACTION_BITS) / threads;
	}
	return !filter || filter_keeps_parallelism(filter, key->parallelism);
}

struct pc_error *tally_add_derived(
	struct tally *tally, struct resolver *resolver, const struct sample *sample, int cpu)
{
	const struct field_plan *plan = tally->options.request->field_plan;
	const struct event_fields *fields =
		plan ? &plan->inputs.items[tally->options.input].events[sample->event] : NULL;
	struct tally_event *event = &tally->events[sample->event];
	const struct trace_bytes data =
		fields ? data_of(fields, sample) : (struct trace_bytes){ 0 };
	struct sample weighed;
	if (fields && fields->weight.is_left_out) {
		event->weight_faults.unread +=
			sample->count; /* for another input may have the field */
		return NULL;
	}
	if (fields && fields->factor_count) {
		weighed = *sample;
		weighed.period = weigh(fields, sample, data, &event->weight_faults);
		event->seen_weight += weighed.period;
		sample = &weighed;
	}
	struct tally_task *task = see_sample(tally, resolver, sample, sample->event,
		(struct weight){ sample->count, sample->period });
	struct profile_context key =
		tally_context_key(tally, sample, sample->event, task->thread, cpu);
	if ((tally->options.request->parallelism && !see_parallelism(tally, sample, &key)) ||
		task->hidden)
		return NULL;
	bool fits = !fields || !fields->keys.count ||
		number_fields(tally, fields, sample, data, &key.fields);
	return tally_count_stack(tally, task, resolver, sample, sample->event,
		fits ? tally_context_of_task(tally, task, &key) : INTERN_NONE);
}
