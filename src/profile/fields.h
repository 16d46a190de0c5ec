/* The fields of tracepoints and probes, as sort keys and as weights.
 *
 * A request names fields as the user typed them. Once the events are known, field_plan.h says how
 * each event gives each of them. A tally keeps only the bytes of the chosen fields, and each
 * distinct set of them becomes text once, in the merge. Threads: as for a profile.
 */
#pragma once

#include "base/buf.h"
#include "base/notes.h"

/** The most sort keys that name fields, and the most columns that they may come to. */
#define FIELD_KEY_LIMIT 16
#define FIELD_COLUMN_LIMIT 64

/** Each is "trace", "trace_fields" or [EVENT.]FIELD[/FORM]. */
struct field_keys {
	const char *names[FIELD_KEY_LIMIT];
	unsigned count;
};

struct perf_header;
struct sample;
struct symbol;

/** Names an address of the kernel that a field holds. */
typedef bool kernel_name_fn(void *context, uint64_t address, struct symbol *ret);

/** Prints tracepoints as script does, which is the job of a layer above. */
struct trace_printing {
	/** *ret is to be destroyed even after an error. */
	struct pc_error *(*create)(const struct perf_header *header, const struct notes *notes,
		kernel_name_fn *name_address, void *context, void **ret);
	struct pc_error *(*put)(void *printer, const struct sample *sample, struct buf *out);
	void (*destroy)(void *printer);
};

struct field_request {
	struct field_keys keys;
	const char *weight; /* NULL, or a list of fields and of products of two */
	bool raw;	    /* numbers are not shown as their tracepoint prints them */
	const struct trace_printing *printing; /* NULL has the effect of raw */
	const struct notes *notes;
};

/** Fields of one name share a column, whichever events have them. */
struct field_column {
	const char *name;
	unsigned key; /* the position in field_keys of the first that asks for it */
};

enum field_kind { FIELD_UNSIGNED, FIELD_SIGNED, FIELD_TEXT };

struct field_value {
	const char *text; /* as it is shown; untrusted */
	uint64_t number;  /* 0 for FIELD_TEXT */
	uint32_t column;
	enum field_kind kind;
};

/** What some samples have in the columns. One that they lack has no value here. */
struct field_set {
	const struct field_value *values;
	uint32_t count;
};

/** The set's value in a column, or NULL. */
static inline const struct field_value *field_set_find(const struct field_set *set, uint32_t column)
{
	for (uint32_t i = 0; i < set->count; i++)
		if (set->values[i].column == column)
			return &set->values[i];
	return NULL;
}

static inline int field_values_compare(const struct field_value *a, const struct field_value *b)
{
	const uint64_t sign = a->kind == FIELD_SIGNED ? 1ULL << 63 : 0;
	return PC_COMPARE(a->kind, b->kind)		       ?:
		PC_COMPARE(a->number ^ sign, b->number ^ sign) ?:
								 strcmp(a->text, b->text);
}

enum weight_unit { UNIT_UNKNOWN, UNIT_BYTES, UNIT_NS, UNIT_SECTORS };

/** NULL for UNIT_UNKNOWN. */
static inline const char *weight_unit_name(enum weight_unit unit)
{
	return (const char *[]){ NULL, "bytes", "ns", "sectors" }[unit];
}

/** Samples that a weight could not be taken from, and that weigh nothing. */
struct weight_faults {
	uint64_t negative; /* or 2^63 and more, which is how a register holds a negative number */
	uint64_t unread;   /* the sample does not hold the field */
};

static inline void weight_faults_add(struct weight_faults *sum, struct weight_faults more)
{
	sum->negative += more.negative;
	sum->unread += more.unread;
}

/** What an event's periods are, if they are not its own. */
struct event_weight {
	const char *name; /* NULL if they are its own */
	enum weight_unit unit;
	bool is_left_out; /* it has no such field, and so no samples in the profile */
	bool skips_hits;  /* not every hit of the event was sampled */
	struct weight_faults faults;
};

/** Appends a sum of such periods: "1,024 bytes", "45.6 ms", or a bare number. */
void event_weight_put_amount(const struct event_weight *weight, uint64_t sum, struct buf *out);
