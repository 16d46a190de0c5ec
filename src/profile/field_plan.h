/* Finds the fields that a request names among the events of its inputs.
 *
 * For the code that makes profiles. Threads: any number of tallies may read a plan, while one
 * thread at a time builds profiles with it.
 */
#pragma once

#include "perfdata/probe_fields.h"
#include "perfdata/trace_fields.h"
#include "profile/fields.h"
#include "profile/input.h"

enum field_source {
	SOURCE_NUMBER,	/* of a tracepoint: a scalar, or one element of an array */
	SOURCE_TEXT,	/* of a tracepoint */
	SOURCE_ARRAY,	/* of a tracepoint */
	SOURCE_RECORD,	/* all of a tracepoint */
	SOURCE_OPERAND, /* of a probe */
	SOURCE_OPERANDS /* all of a probe */
};

/** What follows a slash. */
struct field_form {
	bool raw, hex;
	uint8_t bits; /* if not 0, the number is cut to so many, and is_signed tells its sign */
	bool is_signed;
};

struct field_reader {
	enum field_source source;
	const struct trace_field *field;
	uint32_t element;
	enum probe_field operand;
	struct field_form form;
	uint32_t column;
};

/** In a tally's key, in place of the size of a field that the sample does not hold. */
#define FIELD_UNREAD UINT32_MAX

enum { WEIGHT_FACTOR_LIMIT = 2 };

struct event_fields {
	const struct header_event *event;
	struct trace_layout layout; /* without fields unless the samples have a tracepoint's data */
	uint32_t unprinted_fields;  /* so many of its first are common ones that its text lacks */
	struct probe_fields probe;

	VEC(struct field_reader) keys;
	uint64_t columns; /* a bit for each of theirs */
	struct field_reader factors[WEIGHT_FACTOR_LIMIT];
	unsigned factor_count; /* 0 if it has no weight */
	struct event_weight weight;
};

struct input_fields {
	const struct input *input;
	struct event_fields *events; /* as in its header */

	/* For merge_fields.c. The printer is made on first use. */
	void *printer;
	const struct profile *profile;
};

struct field_plan {
	struct field_request request;
	VEC(struct field_column) columns;
	VEC(struct input_fields) inputs;
	struct arena arena;
};

/** Borrows the inputs, and what the request points to. Errors: PC_ERROR_USAGE for a field that no
 * event has, with a list of those that there are; PC_ERROR_LIMIT. */
PC_CHECKED struct pc_error *field_plan_create(struct input *const *inputs, size_t count,
	const struct field_request *request, struct field_plan **ret);
void field_plan_destroy(struct field_plan *plan);
PC_DEFINE_SCOPED(field_plan)

static inline bool field_reader_is_number(const struct field_reader *reader)
{
	return reader->source == SOURCE_NUMBER || reader->source == SOURCE_OPERAND;
}

/** Whether the reader's number is an int64_t. */
static inline bool field_reader_is_signed(
	const struct event_fields *fields, const struct field_reader *reader)
{
	if (reader->form.bits)
		return reader->form.is_signed;
	return reader->source == SOURCE_OPERAND ?
		probe_field_is_signed(&fields->probe, reader->operand) :
		reader->field->is_signed;
}

/** What a weight of that name counts for the event, if that is known. */
enum weight_unit weight_unit_of(const struct event_fields *fields, const char *weight);
