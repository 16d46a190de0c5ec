/* Writes pprof's profile.proto. Its tables may be written in any order, so each row goes out when
 * it is first used. */
#include "export/pprof.h"

#include <ctype.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "export/wire.h"

/* The numbers of the fields, message by message. */
enum {
	TOP_SAMPLE_TYPE = 1,
	TOP_SAMPLE,
	TOP_MAPPING,
	TOP_LOCATION,
	TOP_FUNCTION,
	TOP_STRING,
	TOP_TIME = 9,
	TOP_DURATION,
	TOP_PERIOD_TYPE,
	TOP_PERIOD,
	TOP_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum { STORE_DEPTH_LIMIT = 1000, STORE_NAME_LIMIT = 1000 };

struct encoder {
	const struct pprof_request *request;
	const struct profile *profile;
	struct buf *out; /* a lack of memory anywhere sticks to it */
	struct intern strings;
	struct map mappings, functions, locations;
	struct u32_vec columns; /* the events that have a pair of values */
	struct buf text, row, part, sample, numbers;
};

static void encoder_deinit(struct encoder *encoder)
{
	intern_deinit(&encoder->strings);
	map_deinit(&encoder->mappings);
	map_deinit(&encoder->functions);
	map_deinit(&encoder->locations);
	vec_deinit(&encoder->columns);
	buf_deinit(&encoder->text);
	buf_deinit(&encoder->row);
	buf_deinit(&encoder->part);
	buf_deinit(&encoder->sample);
	buf_deinit(&encoder->numbers);
}

static uint64_t string_id(struct encoder *encoder, const char *text)
{
	size_t known = encoder->strings.entries.count;
	uint32_t id = intern_string(&encoder->strings, text);
	encoder->out->failed |= id == INTERN_NONE;
	if (id != known)
		return id;
	text_put_utf8(&encoder->text, text);
	if (encoder->request->for_store && encoder->text.size > STORE_NAME_LIMIT) {
		encoder->text.size = STORE_NAME_LIMIT;
		while ((encoder->text.bytes[encoder->text.size] & 0xc0) == 0x80)
			encoder->text.size--; /* back to the start of a character */
	}
	wire_nest(encoder->out, TOP_STRING, &encoder->text);
	return id;
}

/* Sets *ret_id to the number of key in its table, and tells whether its row is still to write. */
static bool is_new(struct encoder *encoder, struct map *table, uint64_t key, uint64_t *ret_id)
{
	bool added = false;
	struct map_entry *entry = map_insert(table, key, &added);
	encoder->out->failed |= !entry;
	if (entry && added)
		entry->value = table->count;
	*ret_id = entry ? entry->value : 0;
	return entry && added;
}

static uint64_t mapping_id(struct encoder *encoder, uint32_t number)
{
	const struct profile_object *object = &encoder->profile->objects.items[number];
	uint64_t id;
	if (is_new(encoder, &encoder->mappings, number, &id)) {
		wire_number(&encoder->row, MAPPING_ID, id);
		wire_number(&encoder->row, MAPPING_FILE, string_id(encoder, object->path));
		wire_number(&encoder->row, MAPPING_BUILD_ID, string_id(encoder, object->build_id));
		wire_number(&encoder->row, MAPPING_HAS_FUNCTIONS, true);
		wire_nest(encoder->out, TOP_MAPPING, &encoder->row);
	}
	return id;
}

static uint64_t function_id(struct encoder *encoder, const struct profile_frame *frame)
{
	const struct profile_function *function =
		&encoder->profile->functions.items[frame->function];
	uint64_t file = string_id(encoder, frame->file ?: ""), id;
	if (is_new(encoder, &encoder->functions, file << 32 | frame->function, &id)) {
		wire_number(&encoder->row, FUNCTION_ID, id);
		wire_number(&encoder->row, FUNCTION_NAME, string_id(encoder, function->name));
		wire_number(&encoder->row, FUNCTION_FILE, file);
		wire_nest(encoder->out, TOP_FUNCTION, &encoder->row);
	}
	return id;
}

static uint64_t location_id(struct encoder *encoder, uint32_t number)
{
	const struct profile_frame *frame = &encoder->profile->frames.items[number];
	uint64_t id;
	if (is_new(encoder, &encoder->locations, number, &id)) {
		uint64_t mapping =
			mapping_id(encoder, profile_function_of(encoder->profile, number)->object);
		wire_number(&encoder->part, LINE_FUNCTION, function_id(encoder, frame));
		wire_number(&encoder->part, LINE_NUMBER, frame->line);
		wire_number(&encoder->row, LOCATION_ID, id);
		wire_number(&encoder->row, LOCATION_MAPPING, mapping);
		wire_nest(&encoder->row, LOCATION_LINE, &encoder->part);
		wire_nest(encoder->out, TOP_LOCATION, &encoder->row);
	}
	return id;
}

/* field says whether value is a string's id or a number. */
static void put_label(struct encoder *encoder, const char *key, unsigned field, uint64_t value)
{
	if (!value)
		return;
	wire_number(&encoder->part, LABEL_KEY, string_id(encoder, key));
	wire_number(&encoder->part, field, value);
	wire_nest(&encoder->sample, SAMPLE_LABEL, &encoder->part);
}

static void put_labels(struct encoder *encoder, const struct profile_context *context)
{
	const struct profile *profile = encoder->profile;
	const struct profile_thread *thread = &profile->threads.items[context->thread];
	put_label(encoder, "comm", LABEL_TEXT, string_id(encoder, thread->comm));
	put_label(encoder, "state", LABEL_TEXT,
		string_id(encoder, export_state_name(context->state) ?: ""));
	if (encoder->request->for_store)
		return;
	put_label(encoder, "pid", LABEL_NUMBER, (uint64_t)(int32_t)thread->pid);
	put_label(encoder, "tid", LABEL_NUMBER, (uint64_t)(int32_t)thread->tid);
	if (profile->inputs.count > 1)
		put_label(encoder, "host", LABEL_TEXT,
			string_id(encoder, profile->inputs.items[thread->input]->host));
}

static void put_sample(struct encoder *encoder, const struct profile_entry *entry)
{
	const struct profile_context *context = profile_context_of(encoder->profile, entry);
	const struct profile_stack *stack = profile_stack_of(encoder->profile, entry);
	uint32_t depth = stack->depth;
	if (encoder->request->for_store)
		depth = PC_MIN(depth, (uint32_t)STORE_DEPTH_LIMIT);
	for (uint32_t level = 0; level < depth; level++)
		wire_varint(&encoder->numbers, location_id(encoder, stack->frames[level]));
	wire_nest(&encoder->sample, SAMPLE_LOCATIONS, &encoder->numbers);
	vec_for_each (event, &encoder->columns) {
		wire_varint(
			&encoder->numbers, *event == context->event ? entry->weight.samples : 0);
		wire_varint(&encoder->numbers, *event == context->event ? entry->weight.period : 0);
	}
	wire_nest(&encoder->sample, SAMPLE_VALUES, &encoder->numbers);
	put_labels(encoder, context);
	wire_nest(encoder->out, TOP_SAMPLE, &encoder->sample);
}

static uint64_t put_type(
	struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
	uint64_t id = string_id(encoder, name);
	wire_number(&encoder->row, TYPE_NAME, id);
	wire_number(&encoder->row, TYPE_UNIT, string_id(encoder, unit));
	wire_nest(encoder->out, field, &encoder->row);
	return id;
}

void pprof_put_type_name(const struct export_job *job, uint32_t number, struct buf *out)
{
	const struct profile_event *event = &job->profile->events.items[number];
	if (event->in_ns && !event->off_cpu && number == job->event) {
		buf_puts(out, "cpu");
		return;
	}
	const char *parts[] = { event->name, event->weight.name };
	for (size_t i = 0; i < PC_COUNT(parts) && parts[i]; i++) {
		buf_puts(out, i ? "_" : "");
		for (const char *at = parts[i]; *at; at++)
			buf_putc(out, isalnum((unsigned char)*at) ? *at : '_');
	}
}

static void put_event_types(struct encoder *encoder, uint32_t number)
{
	const struct profile_event *event = &encoder->profile->events.items[number];
	const char *unit = event->in_ns || event->weight.unit == UNIT_NS ? "nanoseconds" :
		weight_unit_name(event->weight.unit)			 ?:
									   "count";
	bool is_main = number == encoder->request->job->event;
	PC_DEINIT(buf) struct buf name = { 0 };
	pprof_put_type_name(encoder->request->job, number, &name);
	size_t length = name.size;
	buf_puts(&name, "_samples");
	put_type(encoder, TOP_SAMPLE_TYPE, is_main ? "samples" : buf_string(&name), "count");
	name.size = PC_MIN(length, name.size);
	uint64_t id = put_type(encoder, TOP_SAMPLE_TYPE, buf_string(&name), unit);
	if (is_main) {
		put_type(encoder, TOP_PERIOD_TYPE, buf_string(&name), unit);
		wire_number(encoder->out, TOP_PERIOD,
			event->total.period / PC_MAX(event->total.samples, 1U));
		wire_number(encoder->out, TOP_DEFAULT_TYPE, id);
	}
	encoder->out->failed |= name.failed || !vec_push(&encoder->columns, number);
}

struct pc_error *pprof_encode(
	const struct pprof_request *request, struct buf *out, size_t *ret_count)
{
	const struct export_job *job = request->job;
	PC_DEINIT(encoder) struct encoder encoder = { request, job->profile, out };
	size_t start = out->size, count = 0;
	string_id(&encoder, "");
	for (uint32_t event = 0; event < job->profile->events.count; event++)
		if (event == job->event ||
			(job->all_events && job->profile->events.items[event].total.samples))
			put_event_types(&encoder, event);
	wire_number(out, TOP_TIME, request->wall_ns);
	wire_number(out, TOP_DURATION, request->duration_ns);
	while (count < request->entry_count && !out->failed) {
		put_sample(&encoder, &request->entries[count++]);
		if (count == request->max_entries ||
			(request->max_bytes && out->size - start >= request->max_bytes))
			break;
	}
	*ret_count = count;
	return buf_check(out);
}

struct pc_error *export_pprof(const struct export_job *job, struct outfile *output)
{
	const struct profile *profile = job->profile;
	PC_DEINIT(vec) VEC(struct profile_entry) entries = { 0 };
	PC_DEINIT(buf) struct buf message = { 0 };
	vec_for_each (entry, &profile->entries)
		if (export_wants(job, profile_context_of(profile, entry)->event))
			PC_TRY_ALLOC(vec_push(&entries, *entry));
	struct pprof_request request = { job, entries.items, entries.count };
	PC_TRY(export_wall_span(profile, &request.wall_ns, &request.duration_ns));
	size_t count = 0;
	PC_TRY(pprof_encode(&request, &message, &count));
	return wire_gzip(&output->buf, message.bytes, message.size);
}
