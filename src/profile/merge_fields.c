/* Turns each distinct key of fields into values with their text, and numbers those in their order.
 *
 * A format does not say what a number means, but its text often does: sched_switch prints a state
 * of 1 as "prev_state=S". So a number is shown as the word that follows its name in the text of a
 * record that holds nothing else. That word could depend on other fields, which the key does not
 * have. It is therefore believed only if it stays the same when all other numbers are changed.
 */
#include <inttypes.h>

#include "base/parallel_sort.h"
#include "base/text.h"
#include "perfdata/recording.h"
#include "profile/field_plan.h"
#include "profile/merge.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"

struct numbered_set {
	struct field_set set;
	uint32_t key; /* in rendering->keys */
};

struct rendering {
	struct profile *profile;
	struct field_plan *plan;
	struct intern keys; /* those of all tallies */
	VEC(struct numbered_set) sets;
	struct buf text, other_text, record;

	/* Of the key that is being read. */
	struct input_fields *input;
	uint32_t event;
};

static void rendering_deinit(struct rendering *rendering)
{
	intern_deinit(&rendering->keys);
	vec_deinit(&rendering->sets);
	buf_deinit(&rendering->text);
	buf_deinit(&rendering->other_text);
	buf_deinit(&rendering->record);
}

/** Live tasks may be asked only from a lane, so there the kernel's sampled objects must do. */
static bool name_kernel_address(void *context, uint64_t address, struct symbol *ret)
{
	const struct input_fields *fields = context;
	const struct input *input = fields->input;
	if (!input->recording) {
		vec_for_each (object, &fields->profile->objects)
			if (object->level == 'k' && object->binary &&
				binary_find((struct binary *)object->binary, address, ret))
				return true;
		return false;
	}
	struct task task;
	struct binary *binary;
	tasks_find(input->tasks, 0, 0, input->recording->totals.last_time, &task);
	const struct mapping *mapping = space_find(task.kernel, address);
	return mapping &&
		!pc_failed(binary_store_get(input->binaries, mapping->object->id, &binary)) &&
		!pc_failed(binary_load(binary)) &&
		binary_find(binary, mapping_offset(mapping, address), ret);
}

static const struct event_fields *fields_of(const struct rendering *rendering)
{
	return &rendering->input->events[rendering->event];
}

static struct pc_error *print_record(
	struct rendering *rendering, struct trace_bytes data, struct buf *out)
{
	const struct field_request *request = &rendering->plan->request;
	struct input_fields *input = rendering->input;
	input->profile = rendering->profile;
	if (!input->printer)
		PC_TRY(request->printing->create(input->input->header, request->notes,
			name_kernel_address, input, &input->printer));
	const struct sample sample = { .event = rendering->event,
		.has_extras = true,
		.extras = { .raw = data.bytes, .raw_size = (uint32_t)data.size } };
	return request->printing->put(input->printer, &sample, out);
}

/** Leaves in text only what follows "name=", up to the next blank. */
static void keep_word_after(const char *name, struct buf *text)
{
	const char *all = buf_string(text), *at = all;
	size_t length = strlen(name);
	while ((at = strstr(at, name)) && ((at > all && at[-1] != ' ') || at[length] != '='))
		at++;
	if (!at) {
		text->size = 0;
		return;
	}
	buf_drop_front(text, (size_t)(at - all) + length + 1);
	text->size = strcspn(buf_string(text), " ");
	text->size -= text->size && text->bytes[text->size - 1] == ',';
}

/** Prints a record in which all numbers but one are filler, and keeps that one's word. */
static struct pc_error *print_alone(struct rendering *rendering, const struct trace_field *wanted,
	uint64_t number, uint64_t filler, struct buf *out)
{
	const struct event_fields *fields = fields_of(rendering);
	struct buf *record = &rendering->record;
	const uint16_t type = (uint16_t)fields->event->attr.config;
	record->size = out->size = 0;
	buf_repeat(record, '\0', PC_MAX(fields->layout.fixed_size, sizeof(type)));
	PC_TRY(buf_check(record));
	vec_for_each (field, &fields->layout.fields)
		if (field->storage == TRACE_SCALAR)
			memcpy(record->bytes + field->offset, field == wanted ? &number : &filler,
				field->element_size);
	memcpy(record->bytes, &type, sizeof(type));
	PC_TRY(print_record(
		rendering, (struct trace_bytes){ (uint8_t *)record->bytes, record->size }, out));
	keep_word_after(wanted->name, out);
	return NULL;
}

static void put_number(uint64_t number, bool is_signed, bool hex, struct buf *out)
{
	buf_printf(out, hex ? "0x%" PRIx64 : is_signed ? "%" PRId64 : "%" PRIu64, number);
}

/** field is NULL for a register. Neither that nor a system call's argument has a type, but there
 * what passes 32 bits is seldom anything else. */
static bool is_address(const struct trace_field *field, uint64_t number)
{
	if (!field || field->storage != TRACE_SCALAR)
		return number > UINT32_MAX;
	return field->is_pointer || number > INT64_MAX;
}

static struct pc_error *show_number(
	struct rendering *rendering, const struct field_reader *reader, struct field_value *value)
{
	const struct trace_field *field = reader->field;
	struct buf *text = &rendering->text, *other = &rendering->other_text;
	if (field && field->storage == TRACE_SCALAR && !reader->form.raw) {
		PC_TRY(print_alone(rendering, field, value->number, 0, text));
		if (text->size)
			PC_TRY(print_alone(rendering, field, value->number, 1, other));
		if (text->size && strcmp(buf_string(text), buf_string(other)) == 0)
			return NULL;
		text->size = 0;
	}
	bool is_signed = value->kind == FIELD_SIGNED;
	put_number(value->number, is_signed,
		reader->form.hex ||
			(!reader->form.bits && !is_signed && is_address(field, value->number)),
		text);
	return NULL;
}

static void put_array(const struct trace_field *field, struct trace_bytes content, struct buf *out)
{
	size_t step = field->element_size ?: 1;
	buf_putc(out, '{');
	for (size_t at = 0; at + step <= content.size; at += step)
		buf_printf(
			out, "%s0x%" PRIx64, at ? "," : "", trace_load(content.bytes + at, step));
	buf_putc(out, '}');
}

static void put_raw_record(
	const struct event_fields *fields, struct trace_bytes data, struct buf *out)
{
	vec_for_each (field, &fields->layout.fields) {
		if (trace_field_is_common(field))
			continue;
		buf_printf(out, "%s%s=", out->size ? " " : "", field->name);
		struct trace_bytes text = trace_field_text(field, data.bytes, data.size);
		if (field->is_text) {
			buf_add(out, text.bytes, text.size);
		} else if (field->storage == TRACE_SCALAR && field->element_size) {
			uint64_t number = (uint64_t)trace_field_number(field, data.bytes);
			put_number(number, field->is_signed,
				!field->is_signed && is_address(field, number), out);
		} else {
			put_array(field, trace_field_bytes(field, data.bytes, data.size), out);
		}
	}
}

static void put_operands(
	const struct event_fields *fields, struct trace_bytes pairs, struct buf *out)
{
	for (size_t at = 0; at < pairs.size; at += 2 * sizeof(uint64_t)) {
		enum probe_field operand = (enum probe_field)load_u64(pairs.bytes + at);
		bool is_signed = probe_field_is_signed(&fields->probe, operand);
		buf_printf(out, "%s%s=", at ? " " : "", probe_field_name(operand));
		put_number(
			load_u64(pairs.bytes + at + sizeof(uint64_t)), is_signed, !is_signed, out);
	}
}

static struct pc_error *read_value(struct rendering *rendering, const struct field_reader *reader,
	struct trace_bytes part, struct field_value *ret)
{
	const struct event_fields *fields = fields_of(rendering);
	struct buf *text = &rendering->text;
	text->size = 0;
	*ret = (struct field_value){ .column = reader->column, .kind = FIELD_TEXT };
	if (field_reader_is_number(reader)) {
		ret->number = load_u64(part.bytes);
		ret->kind = field_reader_is_signed(fields, reader) ? FIELD_SIGNED : FIELD_UNSIGNED;
		PC_TRY(show_number(rendering, reader, ret));
	} else if (reader->source == SOURCE_TEXT) {
		buf_add(text, part.bytes, part.size);
	} else if (reader->source == SOURCE_ARRAY) {
		put_array(reader->field, part, text);
	} else if (reader->source == SOURCE_OPERANDS) {
		put_operands(fields, part, text);
	} else if (!trace_layout_fits(&fields->layout, part.bytes, part.size)) {
		buf_puts(text, "[unknown]"); /* fields that overlap may have spoilt the copy */
	} else if (reader->form.raw) {
		put_raw_record(fields, part, text);
	} else {
		PC_TRY(print_record(rendering, part, text));
	}
	ret->text = arena_string(&rendering->profile->arena, buf_string(text));
	PC_TRY_ALLOC(ret->text);
	return buf_check(text);
}

static struct pc_error *read_set(
	struct rendering *rendering, const uint8_t *key, struct field_set *ret)
{
	rendering->input = &rendering->plan->inputs.items[load_u32(key)];
	rendering->event = load_u32(key + sizeof(uint32_t));
	key += 2 * sizeof(uint32_t);
	const struct event_fields *fields = fields_of(rendering);
	struct field_value *values =
		arena_alloc(&rendering->profile->arena, fields->keys.count, sizeof(*values));
	PC_TRY_ALLOC(values);
	*ret = (struct field_set){ values };
	vec_for_each (reader, &fields->keys) {
		const struct trace_bytes part = { key + sizeof(uint32_t), load_u32(key) };
		key = part.bytes;
		if (part.size == FIELD_UNREAD)
			continue;
		key += part.size;
		PC_TRY(read_value(rendering, reader, part, &values[ret->count++]));
	}
	return NULL;
}

static int compare_sets(const void *a, const void *b, void *context)
{
	const struct field_set *x = a, *y = b;
	int order = PC_COMPARE(x->count, y->count);
	for (uint32_t i = 0; !order && i < x->count; i++)
		order = PC_COMPARE(x->values[i].column, y->values[i].column) ?:
			field_values_compare(&x->values[i], &y->values[i]);
	return order;
}

/** Gives each source's keys their numbers in rendering->keys, plus 1. */
static struct pc_error *gather_keys(struct merge *merge, struct rendering *rendering)
{
	vec_for_each (source, &merge->sources) {
		const struct intern *own = &source->tally->field_keys;
		PC_TRY_ALLOC(source->fields = arena_alloc(
				     &merge->scratch, own->entries.count + 1, sizeof(uint32_t)));
		for (uint32_t i = 0; i < own->entries.count; i++) {
			const struct interned *key = &own->entries.items[i];
			uint32_t number = intern_add_hashed(
				&rendering->keys, key->bytes, key->size, key->hash);
			PC_TRY_ALLOC(number != INTERN_NONE);
			source->fields[i + 1] = number + 1;
		}
	}
	return NULL;
}

static struct pc_error *number_sets(struct merge *merge, struct rendering *rendering)
{
	struct profile *profile = merge->profile;
	uint32_t *numbers =
		arena_alloc(&merge->scratch, rendering->sets.count + 1, sizeof(uint32_t));
	PC_TRY_ALLOC(numbers && vec_add(&profile->field_sets));
	PC_TRY(parallel_sort(rendering->sets.items, rendering->sets.count,
		sizeof(struct numbered_set), compare_sets, NULL, merge->pool));
	vec_for_each (found, &rendering->sets) {
		if (compare_sets(
			    &profile->field_sets.items[profile->field_sets.count - 1], found, NULL))
			PC_TRY_ALLOC(vec_push(&profile->field_sets, found->set));
		numbers[found->key + 1] = (uint32_t)profile->field_sets.count - 1;
	}
	vec_for_each (source, &merge->sources)
		for (uint32_t i = 1; i <= source->tally->field_keys.entries.count; i++)
			source->fields[i] = numbers[source->fields[i]];
	return NULL;
}

struct pc_error *merge_fields(struct merge *merge)
{
	struct profile *profile = merge->profile;
	PC_DEINIT(rendering) struct rendering rendering = { profile, merge->request->field_plan };
	vec_for_each (column, &rendering.plan->columns) {
		const char *name = arena_string(&profile->arena, column->name);
		PC_TRY_ALLOC(name &&
			vec_push(&profile->field_columns,
				(struct field_column){ name, column->key }));
	}
	PC_TRY(gather_keys(merge, &rendering));
	for (uint32_t key = 0; key < rendering.keys.entries.count; key++) {
		struct numbered_set *found = vec_add(&rendering.sets);
		PC_TRY_ALLOC(found);
		found->key = key;
		PC_TRY(read_set(
			&rendering, (const uint8_t *)intern_at(&rendering.keys, key), &found->set));
	}
	return number_sets(merge, &rendering);
}

static struct pc_error *describe_event(
	struct profile *profile, const struct event_fields *fields, struct profile_event *event)
{
	event->field_columns |= fields->columns;
	if (event->weight.name)
		return NULL; /* another input has the same event, and with the field */
	event->weight = fields->weight;
	if (fields->weight.name)
		PC_TRY_ALLOC(
			event->weight.name = arena_string(&profile->arena, fields->weight.name));
	return NULL;
}

struct pc_error *merge_field_events(struct merge *merge)
{
	struct profile *profile = merge->profile;
	const struct field_plan *plan = merge->request->field_plan;
	for (size_t input = 0; input < plan->inputs.count; input++)
		for (size_t i = 0; i < profile->inputs.items[input]->header->events.count; i++)
			PC_TRY(describe_event(profile, &plan->inputs.items[input].events[i],
				&profile->events.items[profile->event_numbers[input][i]]));
	vec_for_each (event, &profile->events) {
		event->weight.is_left_out &= !event->is_dummy;
		if (event->weight.is_left_out) {
			event->is_dummy = true;
			event->in_ns = event->in_cycles = event->off_cpu = false;
		}
	}
	__uint128_t sum = 0;
	vec_for_each (source, &merge->sources) {
		const struct tally *tally = source->tally;
		for (size_t i = 0; i < tally->input->header->events.count; i++) {
			uint32_t number = profile->event_numbers[tally->options.input][i];
			weight_faults_add(&profile->events.items[number].weight.faults,
				tally->events[i].weight_faults);
			sum += tally->events[i].seen_weight;
		}
	}
	if (sum > INT64_MAX)
		return pc_error_new(PC_ERROR_LIMIT,
			PC_REMEDY("if it is an address or an id, give it to --sort; "
				  "if it has 32 bits, add /u32 or /s32"),
			"the sum of %s passes 2^63", plan->request.weight);
	return NULL;
}
