/* Sort keys: the columns by which a histogram groups samples. Threads: any. */
#pragma once

#include "profile/profile.h"

enum sort_key {
	/* These tell nothing apart: as in perf, they show what a row adds up to. */
	SORT_PERIOD,
	SORT_SAMPLES,
	/* These tell contexts apart. */
	SORT_HOST,
	SORT_EVENT,
	SORT_COMM,
	SORT_PID, /* as in perf: a thread, shown as TID:NAME */
	SORT_TID,
	SORT_TGID, /* a process */
	SORT_CPU,
	SORT_SOCKET,
	SORT_DIE,
	SORT_CORE,
	SORT_NODE,
	SORT_TIME,
	SORT_DATA_ADDRESS,
	SORT_STATE,
	SORT_PARALLELISM,
	SORT_TYPED_FIELD, /* each stands for the next of the order's fields, until it is fitted */
	SORT_FIELD,	  /* plus a position in the profile's field_columns */
	SORT_LAST_FIELD = SORT_FIELD + FIELD_COLUMN_LIMIT - 1,
	/* These do so by the source of a branch, */
	SORT_DSO_FROM,
	SORT_SYMBOL_FROM,
	SORT_SRCLINE_FROM,
	SORT_ADDRESS_FROM,
	/* by traits, */
	SORT_MISPREDICT,
	SORT_CYCLES,
	SORT_IN_TRANSACTION,
	SORT_ABORT,
	SORT_OPERATION,
	SORT_LEVEL,
	SORT_SNOOP,
	SORT_TLB,
	SORT_LOCKED,
	SORT_BLOCKED,
	SORT_PHYSICAL_ADDRESS,
	SORT_DATA_PAGE_SIZE,
	SORT_CODE_PAGE_SIZE,
	SORT_LOCAL_WEIGHT,
	SORT_WEIGHT,
	SORT_LOCAL_INSTRUCTION_LATENCY,
	SORT_INSTRUCTION_LATENCY,
	SORT_LOCAL_STAGE_LATENCY,
	SORT_STAGE_LATENCY,
	/* and by the place of data. */
	SORT_DATA_OBJECT,
	SORT_VARIABLE,
	SORT_DATA_SYMBOL, /* as in perf: each address, shown by its variable */
	SORT_CACHE_LINE,
	/* These tell frames apart. */
	SORT_DSO,
	SORT_SYMBOL,
	SORT_SRCFILE,
	SORT_SRCLINE,
	SORT_INSTRUCTION,
	SORT_DSO_TO,
	SORT_SYMBOL_TO,
	SORT_SRCLINE_TO,
	SORT_ADDRESS_TO,
	SORT_KEY_COUNT,
};

/** What a key looks at. */
enum sort_subject { SUBJECT_CONTEXT, SUBJECT_SOURCE, SUBJECT_TRAITS, SUBJECT_PLACE, SUBJECT_FRAME };

/** Distinct keys, the most significant first. */
struct sort_order {
	enum sort_key keys[SORT_KEY_COUNT];
	unsigned count;
	unsigned leading; /* so many came before "overhead": they order the rows before weight does
			   */
	bool has_latency; /* "latency" was among the words, which counts as "overhead" does */
	bool by_latency;  /* and no "overhead" came before it */
	struct field_keys fields;
};

/** Reads a list such as "comm,dso,sym". A name that is no key is taken for a field, which only the
 * events can tell; it is kept in arena. Errors: PC_ERROR_USAGE, PC_ERROR_LIMIT. */
PC_CHECKED struct pc_error *sort_order_parse(
	const char *text, struct arena *arena, struct sort_order *ret);

/** The same, but the keys of branches and of memory accesses are allowed too. */
PC_CHECKED struct pc_error *sort_order_parse_any(
	const char *text, struct arena *arena, struct sort_order *ret);

/** Appends the names of the keys of plain samples, for a message. */
void sort_keys_put_names(struct buf *out);

/** The order with a key for each column that its fields come to in a profile that was read for
 * them. wanted has a bit for each column to keep; one stays even so, if no other key would. */
struct sort_order sort_order_fit(
	const struct sort_order *order, const struct profile *profile, uint64_t wanted);

/** For a profile without PROFILE_MEMORY, where symbol_daddr is another name of daddr. */
void sort_order_forgo_data_symbols(struct sort_order *order);

bool sort_order_has(const struct sort_order *order, enum sort_key key);

/** The enum profile_detail that these keys need. SORT_TIME needs a time bucket too. */
unsigned sort_order_detail(const struct sort_order *order);

unsigned sort_key_detail(enum sort_key key);
const char *sort_key_name(enum sort_key key); /* as it is typed; not for a field */

static inline bool sort_key_is_field(enum sort_key key)
{
	return key >= SORT_FIELD && key <= SORT_LAST_FIELD;
}

/** What stands above its column. That of a field has only letters, digits and _[]. */
const char *sort_key_title(const struct profile *profile, enum sort_key key);

/** A context's value under the key of a field, or NULL. */
static inline const struct field_value *sort_key_field(
	const struct profile *profile, enum sort_key key, const struct profile_context *context)
{
	return field_set_find(&profile->field_sets.items[context->fields], key - SORT_FIELD);
}

static inline bool sort_key_is_of_frame(enum sort_key key)
{
	return key >= SORT_DSO;
}

static inline enum sort_subject sort_key_subject(enum sort_key key)
{
	if (key < SORT_MISPREDICT)
		return key < SORT_DSO_FROM ? SUBJECT_CONTEXT : SUBJECT_SOURCE;
	return key < SORT_DATA_OBJECT ? SUBJECT_TRAITS :
		key < SORT_DSO	      ? SUBJECT_PLACE :
					SUBJECT_FRAME;
}

/** For a key of a branch's end: the key that says the same of any frame. Else the key itself. */
static inline enum sort_key sort_key_of_any_frame(enum sort_key key)
{
	const enum sort_key keys[] = { SORT_DSO, SORT_SYMBOL, SORT_SRCLINE, SORT_INSTRUCTION };
	if (key >= SORT_DSO_TO)
		return keys[key - SORT_DSO_TO];
	return sort_key_subject(key) == SUBJECT_SOURCE ? keys[key - SORT_DSO_FROM] : key;
}

/** As in perf, such a key makes a row for each value, and shows that times the row's samples. */
static inline bool sort_key_shows_sum(enum sort_key key)
{
	return key == SORT_WEIGHT || key == SORT_INSTRUCTION_LATENCY || key == SORT_STAGE_LATENCY;
}

static inline bool sort_key_has_address(enum sort_key key)
{
	return key == SORT_DATA_ADDRESS || key == SORT_DATA_SYMBOL || key == SORT_CACHE_LINE;
}

/** The address, the offset in a variable or the line by which such a key goes; for others, 0. */
uint64_t sort_key_address(
	const struct profile *profile, enum sort_key key, const struct profile_context *context);

/** The value of a key of traits that is a number or a flag. */
uint64_t sort_key_trait(enum sort_key key, const struct profile_traits *traits);

/** Appends the variable's name, or else that of the object in brackets, as untrusted bytes. */
void sort_format_variable(const struct profile_place *place, struct buf *out);

/** Orders two contexts by all but their sort_key_address(). */
int sort_key_compare_without_address(
	const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b);

/** Orders two frames, or two contexts, whichever the key tells apart. */
int sort_key_compare(const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b);

/** Appends the key's value for a context, a frame and their weight, as untrusted bytes. */
void sort_key_format(const struct profile *profile, enum sort_key key, uint32_t context,
	uint32_t frame, struct weight weight, struct buf *out);
