/* The common kinds of option value. */
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "base/clock.h"
#include "base/cpuset.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "cmd/options.h"

#define NAME_FILE_PREFIX "file://"
#define NAME_FILE_LIMIT (16 << 20)

struct pc_error *option_own_vec(const struct option_use *use, void *vec)
{
	vec_for_each (owned, &use->memory->vectors)
		if (*owned == vec)
			return NULL;
	PC_TRY_ALLOC(vec_push(&use->memory->vectors, vec));
	return NULL;
}

void option_memory_deinit(struct option_memory *memory)
{
	vec_for_each (owned, &memory->vectors)
		vec_deinit(*owned);
	vec_deinit(&memory->vectors);
	arena_deinit(&memory->arena);
}

struct pc_error *option_flag(const struct option_use *use, void *field)
{
	*(bool *)field = !use->negated;
	return NULL;
}

struct pc_error *option_opposite_flag(const struct option_use *use, void *field)
{
	*(bool *)field = use->negated;
	return NULL;
}

struct pc_error *option_tristate(const struct option_use *use, void *field)
{
	*(enum tristate *)field = use->negated ? TRISTATE_OFF : TRISTATE_ON;
	return NULL;
}

struct pc_error *option_count(const struct option_use *use, void *field)
{
	unsigned *count = field;
	*count = use->negated ? 0 : *count + 1;
	return NULL;
}

struct pc_error *option_no_effect(const struct option_use *use, void *field)
{
	return NULL;
}

struct pc_error *option_string(const struct option_use *use, void *field)
{
	*(const char **)field = use->text;
	return NULL;
}

struct pc_error *option_strings(const struct option_use *use, void *field)
{
	struct string_vec *strings = field;
	PC_TRY(option_own_vec(use, strings));
	PC_TRY_ALLOC(vec_push(strings, use->text));
	return NULL;
}

static struct pc_error *load_names(const char *path, struct arena *arena, struct string_vec *out)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_TRY(file_load(AT_FDCWD, path, NAME_FILE_LIMIT, &text));
	size_t before = out->count;
	bool is_text = strlen(buf_string(&text)) == text.size;
	if (is_text)
		PC_TRY(parse_lines(buf_string(&text), arena, out));
	if (out->count == before)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write one name a line, in UTF-8"),
			"%s %s", path, is_text ? "holds no name" : "is not plain text");
	return NULL;
}

struct pc_error *option_names(const struct option_use *use, void *field)
{
	struct string_vec *names = field;
	PC_DEINIT(vec) struct string_vec items = { 0 };
	PC_TRY(option_own_vec(use, names));
	PC_TRY(parse_names(use->text, &use->memory->arena, &items));
	vec_for_each (item, &items) {
		if (text_starts_with(*item, NAME_FILE_PREFIX))
			PC_TRY(load_names(
				*item + strlen(NAME_FILE_PREFIX), &use->memory->arena, names));
		else
			PC_TRY_ALLOC(vec_push(names, *item));
	}
	return NULL;
}

static struct pc_error *parse_in_range(
	const struct option_spec *spec, const char *text, int64_t type_most, int64_t *ret)
{
	return parse_i64(text, spec->least, spec->most ?: type_most, ret);
}

struct pc_error *option_id_list(const struct option_use *use, void *field)
{
	struct u32_vec *ids = field;
	PC_DEINIT(vec) struct string_vec items = { 0 };
	PC_TRY(option_own_vec(use, ids));
	PC_TRY(parse_words(use->text, &use->memory->arena, &items));
	vec_for_each (item, &items) {
		int64_t id;
		PC_TRY(parse_in_range(use->spec, *item, INT32_MAX, &id));
		PC_TRY_ALLOC(vec_push(ids, (uint32_t)id));
	}
	return NULL;
}

struct pc_error *option_int(const struct option_use *use, void *field)
{
	int64_t value;
	PC_TRY(parse_in_range(use->spec, use->text, INT_MAX, &value));
	*(int *)field = (int)value;
	return NULL;
}

struct pc_error *option_unsigned(const struct option_use *use, void *field)
{
	int64_t value;
	PC_TRY(parse_in_range(use->spec, use->text, UINT_MAX, &value));
	*(unsigned *)field = (unsigned)value;
	return NULL;
}

struct pc_error *option_u64(const struct option_use *use, void *field)
{
	return parse_in_range(use->spec, use->text, INT64_MAX, field);
}

struct pc_error *option_percent(const struct option_use *use, void *field)
{
	size_t length = strlen(use->text);
	PC_AUTO_FREE char *number =
		strndup(use->text, length - (length > 1 && use->text[length - 1] == '%'));
	PC_TRY_ALLOC(number);
	return parse_double(number, (double)use->spec->least, (double)use->spec->most, field);
}

struct pc_error *option_size(const struct option_use *use, void *field)
{
	uint64_t *bytes = field;
	PC_TRY(parse_size(use->text, bytes));
	long long least = use->spec->least, most = use->spec->most ?: INT64_MAX;
	if ((long long)*bytes < least || (long long)*bytes > most)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "'%s' is %s of %lld bytes",
			use->text,
			(long long)*bytes < least ? "below the minimum" : "above the limit",
			(long long)*bytes < least ? least : most);
	return NULL;
}

struct pc_error *option_seconds(const struct option_use *use, void *field)
{
	uint64_t *time_ns = field;
	PC_TRY(parse_duration(use->text, NS_PER_S, time_ns));
	if (*time_ns < (uint64_t)use->spec->least)
		return pc_error_new(
			PC_ERROR_USAGE, PC_NO_REMEDY, "'%s' is too short a time", use->text);
	return NULL;
}

struct pc_error *option_milliseconds(const struct option_use *use, void *field)
{
	int64_t time_ms;
	if (pc_failed(parse_in_range(use->spec, use->text, UINT_MAX, &time_ms))) {
		uint64_t time_ns, most_ms = (uint64_t)use->spec->most ?: UINT_MAX;
		PC_TRY(parse_duration(use->text, NS_PER_MS, &time_ns));
		if (time_ns % NS_PER_MS || time_ns / NS_PER_MS > most_ms)
			return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write it as 500 or as 0.5s"),
				"'%s' is not a whole number of milliseconds up to %" PRIu64,
				use->text, most_ms);
		time_ms = (int64_t)(time_ns / NS_PER_MS);
	}
	*(unsigned *)field = (unsigned)time_ms;
	return NULL;
}

struct pc_error *option_choice(const struct option_use *use, void *field)
{
	size_t length = strlen(use->text);
	int position = 0;
	for (const char *at = use->spec->choices; *at; position++) {
		size_t choice_length = strcspn(at, "|");
		if (choice_length == length && strncasecmp(at, use->text, length) == 0) {
			*(int *)field = position;
			return NULL;
		}
		at += choice_length + (at[choice_length] == '|');
	}
	return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "'%s' is not one of %s", use->text,
		use->spec->choices);
}

struct pc_error *option_cpus(const struct option_use *use, void *field)
{
	PC_TRY(cpuset_parse(use->text, field));
	if (cpuset_is_empty(field))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "the list of CPUs is empty");
	return NULL;
}
