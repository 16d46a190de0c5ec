/* The option parser, on perf's spellings. */
#include "base/buf.h"
#include "cmd/options.h"
#include "support/check.h"

struct args {
	bool all, no_inherit;
	enum tristate children;
	unsigned freq, detail;
	int level, delay;
	struct u32_vec pids;
	struct string_vec names;
	uint64_t step_ns;
	char *words[16];
	struct option_memory memory;
};

#define FIELD(name) .offset = offsetof(struct args, name)
static const struct option_spec specs[] = {
	{ .letter = 'a', .name = "all-cpus", .parse = option_flag, FIELD(all) },
	{ .letter = 'i', .name = "no-inherit", .parse = option_flag, FIELD(no_inherit) },
	{ .name = "children", .parse = option_tristate, FIELD(children) },
	{ .letter = 'F',
		.name = "freq",
		.arg = "N",
		.parse = option_unsigned,
		FIELD(freq),
		.least = 1 },
	{ .letter = 'd', .name = "detailed", .parse = option_count, FIELD(detail) },
	{ .letter = 'D',
		.name = "delay",
		.arg = "MS",
		.parse = option_milliseconds,
		FIELD(delay),
		.least = -1 },
	{ .letter = 'z', .arg = "N", .implied = "1", .parse = option_int, FIELD(level) },
	{ .letter = 'p', .name = "pid", .arg = "PID", .parse = option_id_list, FIELD(pids) },
	{ .letter = 'S', .arg = "NAMES", .parse = option_names, FIELD(names) },
	{ .name = "step", .arg = "TIME", .parse = option_seconds, FIELD(step_ns), .least = 1 },
	{ 0 },
};
static const struct option_group groups[] = { { .specs = specs }, { 0 } };
static const struct option_syntax syntax = { groups, "b,branch-any kcore", true };

static struct pc_error *parse(struct args *args, char *const *words)
{
	option_memory_deinit(&args->memory);
	*args = (struct args){ 0 };
	for (size_t i = 0; words[i]; i++)
		args->words[i] = words[i];
	bool help;
	return options_parse(&syntax, args->words, &args->memory, args, &help);
}
#define PARSE(...) parse(&args, (char *[]){ __VA_ARGS__, NULL })

static void every_spelling_of_a_value_works(void **state)
{
	struct args args = { 0 };
	char *const spellings[][3] = {
		{ "-F", "99" },
		{ "-F99" },
		{ "-F 99" },
		{ "-aF99" },
		{ "--freq", "99" },
		{ "--freq=99" },
		{ "--fr=99" },
	};
	for (size_t i = 0; i < PC_COUNT(spellings); i++) {
		assert_ok(parse(&args, spellings[i]));
		assert_int_equal(args.freq, 99);
	}
	assert_ok(PARSE(
		"-ddd", "-D", "-1", "-p", "1, 2", "--pid=3", "--no-children", "-i", "--inherit"));
	assert_true(args.detail == 3 && args.delay == -1 && args.pids.count == 3);
	assert_true(args.children == TRISTATE_OFF && !args.no_inherit);
	option_memory_deinit(&args.memory);
}

static void ids_may_come_from_pidof_or_pgrep(void **state)
{
	struct args args = { 0 };
	assert_ok(PARSE("-p", "1 2", "-p", "3\n4\n", "-p", "5 , 6"));
	assert_int_equal(args.pids.count, 6);
	for (uint32_t i = 0; i < 6; i++)
		assert_int_equal(args.pids.items[i], i + 1);
	option_memory_deinit(&args.memory);
}

static void a_comma_in_brackets_belongs_to_the_name(void **state)
{
	static const char *const names[] = { "std::map<int, pair<a, b> >::find", "a::operator<",
		"b::operator>", "operator<< <x, y>", "<fn(u8, u8) -> u8 as F>::call", "odd(",
		"main" };
	struct args args = { 0 };
	PC_DEINIT(buf) struct buf list = { 0 };
	for (size_t i = 0; i < PC_COUNT(names); i++)
		buf_printf(&list, "%s%s", i ? "," : "", names[i]);
	assert_ok(PARSE("-S", (char *)buf_string(&list)));
	assert_int_equal(args.names.count, PC_COUNT(names));
	for (size_t i = 0; i < PC_COUNT(names); i++)
		assert_string_equal(args.names.items[i], names[i]);
	option_memory_deinit(&args.memory);
}

static void milliseconds_take_units(void **state)
{
	struct args args = { 0 };
	assert_ok(PARSE("-D", "1.5s"));
	assert_int_equal(args.delay, 1500);
	assert_pc_error(PARSE("-D", "0.5"), PC_ERROR_USAGE, "not a whole number of milliseconds");
	assert_pc_error(PARSE("-D", "50d"), PC_ERROR_USAGE, "not a whole number of milliseconds");
	assert_pc_error(PARSE("-D", "-2"), PC_ERROR_USAGE, "not a length of time");
	assert_pc_error(PARSE("--step", "0"), PC_ERROR_USAGE, "too short");
	option_memory_deinit(&args.memory);
}

static void options_end_at_the_first_plain_word(void **state)
{
	struct args args = { 0 };
	assert_ok(PARSE("-z", "make", "-a", "--", "x"));
	assert_true(args.level == 1 && !args.all);
	assert_string_equal(args.words[0], "make");
	assert_string_equal(args.words[2], "--");
	assert_null(args.words[4]);
	option_memory_deinit(&args.memory);
}

static void mistakes_are_named(void **state)
{
	struct args args = { 0 };
	assert_pc_error(
		PARSE("-ab"), PC_ERROR_USAGE, "perf's option -b/--branch-any is not supported");
	assert_pc_error(PARSE("--kcore"), PC_ERROR_USAGE, "perf's option --kcore is not supported");
	assert_pc_error(PARSE("--no-kcore"), PC_ERROR_USAGE, "option --kcore is not supported");
	assert_pc_error(PARSE("--branch-a"), PC_ERROR_USAGE, "--branch-any is not supported");
	assert_pc_error(PARSE("--chidlren"), PC_ERROR_USAGE, "did you mean '--children'?");
	assert_pc_error(PARSE("--de"), PC_ERROR_USAGE, "--de could be --detailed or --delay");
	assert_pc_error(PARSE("-F"), PC_ERROR_USAGE, "-F needs a value");
	assert_pc_error(PARSE("-F", "0"), PC_ERROR_USAGE, "-F: '0' is not a whole number from 1");
	assert_pc_error(PARSE("--all-cpus=1"), PC_ERROR_USAGE, "takes no value");
	assert_pc_error(PARSE("-p", "1,,2"), PC_ERROR_USAGE, "empty item");
	option_memory_deinit(&args.memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_of_a_value_works),
		cmocka_unit_test(ids_may_come_from_pidof_or_pgrep),
		cmocka_unit_test(a_comma_in_brackets_belongs_to_the_name),
		cmocka_unit_test(milliseconds_take_units),
		cmocka_unit_test(options_end_at_the_first_plain_word),
		cmocka_unit_test(mistakes_are_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
