/* Typed values in, and untrusted names out. */
#include <jansson.h>

#include "base/clock.h"
#include "base/cpuset.h"
#include "base/jsonw.h"
#include "base/parse.h"
#include "base/text.h"
#include "support/check.h"

static void sizes_and_times_take_units(void **state)
{
	uint64_t value;
	assert_ok(parse_size(" 1.5 MiB", &value));
	assert_int_equal(value, 3 << 19);
	assert_ok(parse_duration("0.1", NS_PER_S, &value));
	assert_int_equal(value, 100 * NS_PER_MS);
	assert_ok(parse_u64("010", 0, 99, &value));
	assert_int_equal(value, 10);
	assert_pc_error(parse_size("99999999999T", &value), PC_ERROR_USAGE, "not a size");
	assert_pc_error(parse_u64("-1", 0, UINT64_MAX, &value), PC_ERROR_USAGE, "whole number");
	assert_pc_error(parse_duration("1,5", NS_PER_S, &value), PC_ERROR_USAGE, "1.5s");
}

static void cpu_lists_survive_a_round_trip(void **state)
{
	struct cpuset set, again;
	for (uint64_t seed = 0, round = 0; round < 50; round++) {
		set = (struct cpuset){ 0 };
		for (int i = 0; i < 200; i++)
			cpuset_add(
				&set, (int)(random_next(&seed) % (round % 2 ? 300 : CPUSET_LIMIT)));
		PC_DEINIT(buf) struct buf text = { 0 };
		cpuset_format(&set, &text);
		assert_ok(cpuset_parse(buf_string(&text), &again));
		assert_true(cpuset_equal(&set, &again));
	}
	assert_pc_error(cpuset_parse("3-1", &set), PC_ERROR_USAGE, "not a list");
	assert_pc_error(cpuset_parse("0-99999999999", &set), PC_ERROR_LIMIT, "above the limit");
}

static void control_bytes_are_spelled_out(void **state)
{
	PC_DEINIT(buf) struct buf out = { 0 };
	text_put_printable(&out, "a\033[m\n\xff\xc2\x9b\xe6\x97\xa5");
	assert_string_equal(buf_string(&out), "a\\x1b[m\\x0a\\xff\\xc2\\x9b\xe6\x97\xa5");
	assert_int_equal(text_width("a\xe6\x97\xa5\n"), 7);
	assert_int_equal(text_put_clipped(&out, "ab\xe6\x97\xa5", 3), 2);
}

static void any_bytes_make_valid_json(void **state)
{
	for (uint64_t seed = 0, round = 0; round < 3000; round++) {
		uint64_t name[2] = { random_next(&seed), 0 };
		PC_DEINIT(buf) struct buf out = { 0 };
		struct jsonw json = { .out = &out };
		jsonw_object(&json, NULL);
		jsonw_string(&json, (const char *)name, (const char *)name);
		jsonw_i64(&json, "least", INT64_MIN);
		jsonw_end_object(&json);
		assert_null(strchr(buf_string(&out), '<'));
		json_t *parsed = json_loads(buf_string(&out), 0, NULL);
		assert_true(json_integer_value(json_object_get(parsed, "least")) == INT64_MIN);
		json_decref(parsed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_and_times_take_units),
		cmocka_unit_test(cpu_lists_survive_a_round_trip),
		cmocka_unit_test(control_bytes_are_spelled_out),
		cmocka_unit_test(any_bytes_make_valid_json),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
