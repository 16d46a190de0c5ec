/* Moves the members of a struct to and from JSON, by table. */
#include "perfdata/json_fields.h"

#include "base/cpuset.h"

void json_put_cpus(struct jsonw *json, const char *key, const struct cpuset *cpus)
{
	PC_DEINIT(buf) struct buf list = { 0 };
	cpuset_format(cpus, &list);
	jsonw_string(json, key, buf_string(&list));
	json->out->failed |= list.failed;
}

struct pc_error *json_get_cpus(const json_t *list, struct cpuset *ret)
{
	if (!json_is_string(list) || pc_failed(cpuset_parse(json_string_value(list), ret)))
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "a list of CPUs is malformed");
	return NULL;
}

static void put_field(const struct json_field *field, const void *member, struct jsonw *json)
{
	switch (field->type) {
	case JSON_FIELD_U64: /* readers hold whole numbers as signed ones */
		jsonw_u64(json, field->key, PC_MIN(*(const uint64_t *)member, (uint64_t)INT64_MAX));
		break;
	case JSON_FIELD_U32:
		jsonw_u64(json, field->key, *(const uint32_t *)member);
		break;
	case JSON_FIELD_INT:
		jsonw_i64(json, field->key, *(const int *)member);
		break;
	case JSON_FIELD_BOOL:
		jsonw_bool(json, field->key, *(const bool *)member);
		break;
	case JSON_FIELD_STRING:
		if (*(const char *const *)member)
			jsonw_string(json, field->key, *(const char *const *)member);
		break;
	case JSON_FIELD_CPUS:
		json_put_cpus(json, field->key, member);
		break;
	case JSON_FIELD_CHOICE:
		jsonw_string(json, field->key, field->names[*(const unsigned *)member]);
		break;
	}
}

void json_fields_put(const struct json_field *fields, const void *value, struct jsonw *json)
{
	for (const struct json_field *field = fields; field->key; field++)
		put_field(field, (const char *)value + field->offset, json);
}

static bool is_between(const json_t *item, json_int_t least, json_int_t most)
{
	return json_is_integer(item) && json_integer_value(item) >= least &&
		json_integer_value(item) <= most;
}

static bool fits(const struct json_field *field, const json_t *item)
{
	switch (field->type) {
	case JSON_FIELD_U64:
		return is_between(item, 0, INT64_MAX);
	case JSON_FIELD_U32:
		return is_between(item, 0, UINT32_MAX);
	case JSON_FIELD_INT:
		return is_between(item, INT32_MIN, INT32_MAX);
	case JSON_FIELD_BOOL:
		return json_is_boolean(item);
	default:
		return json_is_string(item);
	}
}

static struct pc_error *get_field(
	const struct json_field *field, const json_t *item, struct arena *arena, void *member)
{
	if (!fits(field, item))
		return pc_error_new(
			PC_ERROR_CORRUPT, PC_NO_REMEDY, "'%s' has an impossible value", field->key);
	switch (field->type) {
	case JSON_FIELD_U64:
		*(uint64_t *)member = (uint64_t)json_integer_value(item);
		break;
	case JSON_FIELD_U32:
		*(uint32_t *)member = (uint32_t)json_integer_value(item);
		break;
	case JSON_FIELD_INT:
		*(int *)member = (int)json_integer_value(item);
		break;
	case JSON_FIELD_BOOL:
		*(bool *)member = json_is_true(item);
		break;
	case JSON_FIELD_STRING:
		PC_TRY_ALLOC(*(const char **)member = arena_string(arena, json_string_value(item)));
		break;
	case JSON_FIELD_CPUS:
		return json_get_cpus(item, member);
	case JSON_FIELD_CHOICE: /* a name from a later version leaves the member as it is */
		for (unsigned at = 0; field->names[at]; at++)
			if (strcmp(field->names[at], json_string_value(item)) == 0)
				*(unsigned *)member = at;
		break;
	}
	return NULL;
}

struct pc_error *json_fields_get(
	const struct json_field *fields, const json_t *object, struct arena *arena, void *value)
{
	if (!json_is_object(object))
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "an object is missing");
	for (const struct json_field *field = fields; field->key; field++) {
		const json_t *item = json_object_get(object, field->key);
		if (item && !json_is_null(item))
			PC_TRY(get_field(field, item, arena, (char *)value + field->offset));
	}
	return NULL;
}
