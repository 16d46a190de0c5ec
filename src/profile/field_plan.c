/* Reads the names of fields as they are typed, and looks them up in formats and probes. */
#include "profile/field_plan.h"

#include <strings.h>

#include "base/parse.h"
#include "base/text.h"
#include "perfdata/tracing_data.h"
#include "profile/sort.h"

enum { LISTED_EVENTS = 8 };

#define WHOLE_FIELD UINT32_MAX

/** [EVENT.]NAME[[ELEMENT]][/FORM] */
struct field_name {
	const char *typed;
	const char *event; /* NULL or "" for any */
	const char *name;
	uint32_t element; /* or WHOLE_FIELD */
	struct field_form form;
};

#define for_each_event(fields, plan)                               \
	vec_for_each (input_, &(plan)->inputs)                     \
		for (struct event_fields *fields = input_->events; \
			fields < input_->events + input_->input->header->events.count; fields++)

static struct pc_error *read_form(const char *text, struct field_form *ret)
{
	static const struct {
		const char *name;
		struct field_form form;
	} forms[] = {
		{ "raw", { .raw = true } },
		{ "hex", { .raw = true, .hex = true } },
		{ "s32", { .raw = true, .bits = 32, .is_signed = true } },
		{ "u32", { .raw = true, .bits = 32 } },
		{ "s64", { .raw = true, .bits = 64, .is_signed = true } },
		{ "u64", { .raw = true, .bits = 64 } },
	};
	for (size_t i = 0; i < PC_COUNT(forms); i++) {
		*ret = forms[i].form;
		if (strcasecmp(text, forms[i].name) == 0)
			return NULL;
	}
	return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("use raw, hex, s32, u32, s64 or u64"),
		"'/%s' is no form of a field", text);
}

static struct pc_error *read_name(const char *typed, struct arena *arena, struct field_name *ret)
{
	char *text = arena_string(arena, typed + strspn(typed, " "));
	PC_TRY_ALLOC(text);
	for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
		*--end = '\0';
	*ret = (struct field_name){ typed, .element = WHOLE_FIELD };
	/* A probe's name has dots and slashes too, but only before its last colon. */
	char *dot = strrchr(text, '.');
	if (dot && !strchr(dot, ':')) {
		ret->event = text;
		*dot = '\0';
		text = dot + 1;
	}
	ret->name = text;
	char *slash = strchr(text, ':') ? NULL : strchr(text, '/');
	if (slash) {
		*slash = '\0';
		PC_TRY(read_form(slash + 1, &ret->form));
	}
	char *bracket = strchr(text, '[');
	if (bracket && text_ends_with(text, "]")) {
		uint64_t element;
		text[strlen(text) - 1] = '\0';
		*bracket = '\0';
		PC_TRY(pc_error_wrap(parse_u64(bracket + 1, 0, UINT16_MAX, &element), "%s", typed));
		ret->element = (uint32_t)element;
	}
	return NULL;
}

enum event_match { MATCH_NONE, MATCH_PART, MATCH_WHOLE };

static enum event_match match_event(
	const struct input_fields *input, const struct event_fields *fields, const char *wanted)
{
	const char *name = fields->event->name, *colon = strrchr(name, ':');
	uint64_t position;
	if (!wanted)
		return MATCH_WHOLE;
	if (*wanted == '%' && !pc_failed(parse_u64(wanted + 1, 1, HEADER_EVENT_LIMIT, &position)))
		return position - 1 == (uint64_t)(fields - input->events) ? MATCH_WHOLE :
									    MATCH_NONE;
	if (strcmp(name, wanted) == 0 || (colon && strcmp(colon + 1, wanted) == 0))
		return MATCH_WHOLE;
	return strstr(name, wanted) ? MATCH_PART : MATCH_NONE;
}

struct chosen_events {
	VEC_FIELDS(struct event_fields *);
};

/** Part of a name stands for all events that have it, unless it is the whole name of one. */
static struct pc_error *choose_events(
	const struct field_plan *plan, const struct field_name *name, struct chosen_events *out)
{
	for (enum event_match least = MATCH_WHOLE; least > MATCH_NONE && !out->count; least--)
		for_each_event (fields, plan)
			if (match_event(input_, fields, name->event) >= least)
				PC_TRY_ALLOC(vec_push(out, fields));
	if (out->count)
		return NULL;
	PC_DEINIT(buf) struct buf known = { 0 };
	unsigned listed = 0;
	for_each_event (fields, plan)
		if (!header_event_is_dummy(fields->event) && listed++ < LISTED_EVENTS)
			buf_printf(&known, "%s%s", known.size ? ", " : "", fields->event->name);
	return pc_error_advise(pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
				       "there is no event '%s' for '%s'", name->event, name->typed),
		"choose from %s%s", buf_string(&known), listed > LISTED_EVENTS ? ", ..." : "");
}

static struct field_reader reader_of_field(const struct trace_field *field)
{
	if (field->storage == TRACE_SCALAR && field->element_size)
		return (struct field_reader){ SOURCE_NUMBER, field };
	return (struct field_reader){ field->is_text ? SOURCE_TEXT : SOURCE_ARRAY, field };
}

static const struct trace_field *find_in_any_case(
	const struct trace_layout *layout, const char *name)
{
	vec_for_each (field, &layout->fields)
		if (strcasecmp(field->name, name) == 0)
			return field;
	return NULL;
}

static bool find_operand(const char *name, enum probe_field *ret)
{
	for (*ret = 0; *ret < PROBE_FIELD_COUNT; ++*ret)
		if (strcasecmp(name, probe_field_name(*ret)) == 0)
			return true;
	return false;
}

static bool has_element(const struct trace_field *field, uint32_t element)
{
	return field->storage != TRACE_SCALAR && field->element_size &&
		(field->storage != TRACE_ARRAY || !field->size ||
			element < field->size / field->element_size);
}

/** False if the event has no such field. */
static bool find_reader(
	const struct event_fields *fields, const struct field_name *name, struct field_reader *ret)
{
	const struct trace_field *field = trace_layout_find(&fields->layout, name->name) ?:
		find_in_any_case(&fields->layout, name->name);
	enum probe_field operand;
	if (field && name->element == WHOLE_FIELD)
		*ret = reader_of_field(field);
	else if (field && has_element(field, name->element))
		*ret = (struct field_reader){ SOURCE_NUMBER, field, name->element };
	else if (name->element == WHOLE_FIELD && find_operand(name->name, &operand) &&
		!probe_field_absence(&fields->probe, operand))
		*ret = (struct field_reader){ SOURCE_OPERAND, .operand = operand };
	else
		return false;
	ret->form = name->form;
	return true;
}

static bool has_operands(const struct event_fields *fields)
{
	for (enum probe_field operand = 0; operand < PROBE_FIELD_COUNT; operand++)
		if (!probe_field_absence(&fields->probe, operand))
			return true;
	return false;
}

static void put_own_fields(const struct event_fields *fields, struct buf *out)
{
	const char *between = " has ";
	vec_for_each (field, &fields->layout.fields) {
		if (trace_field_is_common(field))
			continue;
		buf_printf(out, "%s%s", between, field->name);
		if (field->storage == TRACE_ARRAY && !field->is_text && field->element_size &&
			field->size >= field->element_size)
			buf_printf(out, "[0..%d]", field->size / field->element_size - 1);
		between = ", ";
	}
	for (enum probe_field operand = 0; operand < PROBE_FIELD_COUNT; operand++) {
		if (probe_field_absence(&fields->probe, operand))
			continue;
		buf_printf(out, "%s%s", between, probe_field_name(operand));
		between = ", ";
	}
	if (*between == ' ')
		buf_puts(out, " has no fields of its own");
}

/** Lists the fields of those events, and why one that might be expected is missing. */
static void put_choices(
	const struct chosen_events *events, const struct field_name *name, struct buf *out)
{
	unsigned listed = 0;
	const char *last = "";
	enum probe_field operand;
	vec_for_each (each, events) {
		const struct event_fields *fields = *each;
		bool is_tracepoint = fields->event->attr.type == PERF_TYPE_TRACEPOINT;
		if ((!is_tracepoint && !fields->probe.kind) ||
			strcmp(last, fields->event->name) == 0 || listed++ >= LISTED_EVENTS)
			continue;
		last = fields->event->name;
		buf_printf(out, "%s%s", listed > 1 ? "; " : "", last);
		if (is_tracepoint && !fields->layout.fields.count) {
			buf_puts(out, " was recorded without its data or its format");
			continue;
		}
		put_own_fields(fields, out);
		if (fields->probe.kind && find_operand(name->name, &operand) &&
			probe_field_absence(&fields->probe, operand))
			buf_printf(out, " (%s)", probe_field_absence(&fields->probe, operand));
	}
	if (listed > LISTED_EVENTS)
		buf_puts(out, "; put EVENT. before the name to see those of another event");
}

static struct pc_error *no_such_field(
	const struct chosen_events *events, const struct field_name *name, bool is_key)
{
	PC_DEINIT(buf) struct buf remedy = { 0 };
	PC_DEINIT(buf) struct buf choices = { 0 };
	put_choices(events, name, &choices);
	if (is_key && !name->event) {
		buf_puts(&remedy, "choose from ");
		sort_keys_put_names(&remedy);
		buf_puts(&remedy, choices.size ? ", trace, trace_fields or a field: " : "; ");
	}
	buf_puts(&remedy,
		choices.size ? buf_string(&choices) : "only tracepoints and probes have fields");
	return pc_error_new(PC_ERROR_USAGE, buf_string(&remedy), "there is no %s '%s'",
		is_key && !name->event ? "sort key" : "field", name->typed);
}

/** name is copied. A second reader for one column and event is left out. */
static struct pc_error *add_key(struct field_plan *plan, unsigned key, const char *name,
	struct event_fields *fields, struct field_reader reader)
{
	while (reader.column < plan->columns.count &&
		strcmp(plan->columns.items[reader.column].name, name) != 0)
		reader.column++;
	if (reader.column == FIELD_COLUMN_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT,
			PC_REMEDY("sort by trace, or name one event, as in EVENT.*"),
			"a report can have at most %d columns of fields", FIELD_COLUMN_LIMIT);
	if (reader.column == plan->columns.count) {
		const struct field_column column = { arena_string(&plan->arena, name), key };
		PC_TRY_ALLOC(column.name && vec_push(&plan->columns, column));
	}
	if (fields->columns >> reader.column & 1)
		return NULL;
	fields->columns |= 1ULL << reader.column;
	reader.form.raw |= plan->request.raw || !plan->request.printing;
	PC_TRY_ALLOC(vec_push(&fields->keys, reader));
	return NULL;
}

/** The field's name as its event spells it. NULL without memory. */
static const char *name_of_reader(struct field_plan *plan, const struct field_reader *reader)
{
	if (reader->source == SOURCE_OPERAND)
		return probe_field_name(reader->operand);
	if (reader->source != SOURCE_NUMBER || reader->field->storage == TRACE_SCALAR)
		return reader->field->name;
	return arena_printf(&plan->arena, "%s[%u]", reader->field->name, reader->element);
}

static struct pc_error *add_all_fields(
	struct field_plan *plan, unsigned key, struct field_form form, struct event_fields *fields)
{
	vec_for_each (field, &fields->layout.fields) {
		struct field_reader reader = reader_of_field(field);
		reader.form = form;
		if (!trace_field_is_common(field))
			PC_TRY(add_key(plan, key, field->name, fields, reader));
	}
	for (enum probe_field operand = 0; operand < PROBE_FIELD_COUNT; operand++)
		if (!probe_field_absence(&fields->probe, operand))
			PC_TRY(add_key(plan, key, probe_field_name(operand), fields,
				(struct field_reader){
					SOURCE_OPERAND, .operand = operand, .form = form }));
	return NULL;
}

/** Sets *found if the event has what the key names. */
static struct pc_error *plan_key_of_event(struct field_plan *plan, unsigned key,
	const struct field_name *name, struct event_fields *fields, bool *found)
{
	bool has_data = fields->layout.fields.count;
	struct field_reader reader = { has_data ? SOURCE_RECORD : SOURCE_OPERANDS,
		.form = name->form };
	if (!has_data && !has_operands(fields))
		return NULL;
	if (strcmp(name->name, "*") == 0 || strcasecmp(name->name, "trace_fields") == 0) {
		PC_TRY(add_all_fields(plan, key, name->form, fields));
		*found |= fields->keys.count > 0;
		return NULL;
	}
	const char *column = "trace";
	if (strcasecmp(name->name, column) != 0) {
		if (!find_reader(fields, name, &reader))
			return NULL;
		PC_TRY_ALLOC(column = name_of_reader(plan, &reader));
	}
	*found = true;
	return add_key(plan, key, column, fields, reader);
}

static struct pc_error *plan_key(struct field_plan *plan, unsigned key)
{
	PC_DEINIT(vec) struct chosen_events events = { 0 };
	struct field_name name;
	bool found = false;
	PC_TRY(read_name(plan->request.keys.names[key], &plan->arena, &name));
	PC_TRY(choose_events(plan, &name, &events));
	vec_for_each (fields, &events)
		PC_TRY(plan_key_of_event(plan, key, &name, *fields, &found));
	return found ? NULL : no_such_field(&events, &name, true);
}

/** With a fixed period, the kernel samples every hit of a tracepoint that is to tell its period. */
static bool skips_hits(const struct perf_event_attr *attr)
{
	return attr->freq || (attr->sample_period > 1 && !(attr->sample_type & PERF_SAMPLE_PERIOD));
}

/** An event that has a weight already keeps it. *ret_missing is the first factor that the event
 * lacks, or count. */
static struct pc_error *plan_weight_of_event(struct field_plan *plan,
	const struct field_name *names, unsigned count, struct event_fields *fields,
	unsigned *ret_missing)
{
	struct field_reader factors[WEIGHT_FACTOR_LIMIT];
	const char *title = "";
	for (*ret_missing = 0; *ret_missing < count; ++*ret_missing) {
		struct field_reader *factor = &factors[*ret_missing];
		if (!find_reader(fields, &names[*ret_missing], factor))
			return NULL;
		if (!field_reader_is_number(factor))
			return pc_error_new(PC_ERROR_USAGE,
				factor->source == SOURCE_TEXT ?
					PC_REMEDY("give it to --sort") :
					PC_REMEDY("name one element, as in args[2]"),
				"%s of %s is not a number, so it cannot be a weight",
				factor->field->name, fields->event->name);
		const char *name = name_of_reader(plan, factor);
		PC_TRY_ALLOC(name &&
			(title = arena_printf(
				 &plan->arena, "%s%s%s", title, *title ? "*" : "", name)));
	}
	if (fields->factor_count)
		return NULL;
	memcpy(fields->factors, factors, count * sizeof(*factors));
	fields->factor_count = count;
	fields->weight = (struct event_weight){ title, weight_unit_of(fields, title),
		.skips_hits = skips_hits(&fields->event->attr) };
	return NULL;
}

/** A term is a field, or FIELD*FIELD. The first says of which events both are. */
static struct pc_error *plan_weight(struct field_plan *plan, const char *term)
{
	PC_DEINIT(vec) struct chosen_events events = { 0 };
	struct field_name names[WEIGHT_FACTOR_LIMIT];
	unsigned count = 0, furthest = 0;
	char *rest = arena_string(&plan->arena, term);
	PC_TRY_ALLOC(rest);
	for (const char *factor; (factor = strsep(&rest, "*"));) {
		if (count == WEIGHT_FACTOR_LIMIT || !factor[strspn(factor, " ")])
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("give one field, or two with * between them"),
				"'%s' is not a weight", term);
		PC_TRY(read_name(factor, &plan->arena, &names[count++]));
	}
	PC_TRY(choose_events(plan, &names[0], &events));
	vec_for_each (fields, &events) {
		unsigned missing;
		PC_TRY(plan_weight_of_event(plan, names, count, *fields, &missing));
		furthest = PC_MAX(furthest, missing);
	}
	return furthest == count ? NULL : no_such_field(&events, &names[furthest], false);
}

static struct pc_error *plan_weights(struct field_plan *plan)
{
	PC_DEINIT(vec) struct string_vec terms = { 0 };
	PC_TRY(pc_error_wrap(parse_list(plan->request.weight, &plan->arena, &terms), "--weight"));
	vec_for_each (term, &terms)
		PC_TRY(plan_weight(plan, *term));
	for_each_event (fields, plan)
		fields->weight.is_left_out = !fields->factor_count;
	return NULL;
}

static struct pc_error *describe_event(
	const struct tracing_data *formats, const char *arch, struct event_fields *fields)
{
	const struct perf_event_attr *attr = &fields->event->attr;
	probe_fields_init(&fields->probe, fields->event, arch);
	if (attr->type != PERF_TYPE_TRACEPOINT || !(attr->sample_type & PERF_SAMPLE_RAW))
		return NULL;
	const struct tracepoint_format *format = tracing_data_find(formats, attr->config);
	if (!format)
		return NULL;
	struct trace_layout *layout = &fields->layout;
	PC_TRY(pc_error_wrap(trace_layout_init(layout, format->text.bytes, format->text.size), "%s",
		fields->event->name));
	const char *use = "REC->common_";
	if (!memmem(format->text.bytes, format->text.size, use, strlen(use)))
		while (fields->unprinted_fields < layout->fields.count &&
			trace_field_is_common(&layout->fields.items[fields->unprinted_fields]))
			fields->unprinted_fields++;
	return NULL;
}

static struct pc_error *add_input(struct field_plan *plan, const struct input *input)
{
	const struct perf_header *header = input->header;
	PC_DEINIT(tracing_data) struct tracing_data formats = { 0 };
	struct event_fields *events =
		arena_alloc(&plan->arena, header->events.count, sizeof(*events));
	PC_TRY_ALLOC(events && vec_push(&plan->inputs, (struct input_fields){ input, events }));
	if (header->features[FEATURE_TRACING_DATA].size)
		PC_TRY(pc_error_wrap(
			tracing_data_parse(&header->features[FEATURE_TRACING_DATA], &formats), "%s",
			input->path));
	for (size_t i = 0; i < header->events.count; i++) {
		events[i].event = &header->events.items[i];
		PC_TRY(describe_event(
			&formats, perf_header_string(header, FEATURE_ARCH), &events[i]));
	}
	return NULL;
}

struct pc_error *field_plan_create(struct input *const *inputs, size_t count,
	const struct field_request *request, struct field_plan **ret)
{
	PC_SCOPED(field_plan) struct field_plan *plan = calloc(1, sizeof(*plan));
	PC_TRY_ALLOC(plan);
	plan->request = *request;
	for (size_t i = 0; i < count; i++)
		PC_TRY(add_input(plan, inputs[i]));
	for (unsigned key = 0; key < request->keys.count; key++)
		PC_TRY(plan_key(plan, key));
	if (request->weight)
		PC_TRY(plan_weights(plan));
	*ret = PC_MOVE(plan);
	return NULL;
}

void field_plan_destroy(struct field_plan *plan)
{
	if (!plan)
		return;
	for_each_event (fields, plan) {
		trace_layout_deinit(&fields->layout);
		vec_deinit(&fields->keys);
	}
	vec_for_each (input, &plan->inputs)
		if (input->printer)
			plan->request.printing->destroy(input->printer);
	vec_deinit(&plan->inputs);
	vec_deinit(&plan->columns);
	arena_deinit(&plan->arena);
	free(plan);
}
