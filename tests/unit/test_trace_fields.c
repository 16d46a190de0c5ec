/* Typed tracepoint fields, and compiled print formats against libtraceevent on random data.
 *
 * Arguments name more format files to compare, such as all of tracefs's.
 */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "config.h"
#include "support/check.h"
#include "symbols/binary.h"
#include "view/script/trace_steps.h"

#define HEAD                                                                     \
	"name: made_up\nID: 7\nformat:\n"                                        \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n" \
	"\tfield:s8 tiny;\toffset:2;\tsize:1;\tsigned:1;\n"                      \
	"\tfield:int pid;\toffset:4;\tsize:4;\tsigned:1;\n"                      \
	"\tfield:unsigned long state;\toffset:8;\tsize:8;\tsigned:0;\n"          \
	"\tfield:char comm[12];\toffset:16;\tsize:12;\tsigned:0;\n"              \
	"\tfield:short args[2];\toffset:28;\tsize:4;\tsigned:1;\n"               \
	"\tfield:__data_loc char[] path;\toffset:32;\tsize:4;\tsigned:0;\n"      \
	"\tfield:__rel_loc u32[] cpus;\toffset:36;\tsize:4;\tsigned:0;\n\nprint fmt: "

static void fields_are_read_by_their_types(void **state)
{
	struct {
		uint16_t type;
		int8_t tiny;
		int32_t pid;
		uint64_t state;
		char comm[12];
		int16_t args[2];
		uint16_t path_at, path_size, cpus_at, cpus_size;
		char path[4];
		uint32_t cpus[2];
	} data = { 7, -3, -70000, 1ULL << 40, "twelve bytes", { 5, -6 }, 40, 4, 4, 8, "/a",
		{ 1, UINT32_MAX } };
	const uint8_t *raw = (const uint8_t *)&data;
	const size_t size = 52;
	PC_DEINIT(trace_layout) struct trace_layout layout = { 0 };
	int64_t value = 0;

	assert_ok(trace_layout_init(&layout, HEAD, strlen(HEAD)));
	for (size_t cut = 0; cut <= size; cut++)
		assert_int_equal(trace_layout_fits(&layout, raw, cut), cut == size);
	assert_null(trace_layout_find(&layout, "tid"));
	assert_int_equal(trace_field_number(trace_layout_find(&layout, "tiny"), raw), -3);
	assert_int_equal(trace_field_number(trace_layout_find(&layout, "pid"), raw), -70000);
	assert_int_equal(trace_field_number(trace_layout_find(&layout, "state"), raw), 1ULL << 40);
	assert_int_equal(trace_field_text(trace_layout_find(&layout, "comm"), raw, size).size, 12);
	const struct trace_field *path = trace_layout_find(&layout, "path"),
				 *cpus = trace_layout_find(&layout, "cpus");
	assert_true(path->is_text && !cpus->is_text);
	assert_ptr_equal(trace_field_text(path, raw, size).bytes, data.path);
	assert_int_equal(trace_field_text(path, raw, size).size, 2);
	assert_true(trace_field_element(trace_layout_find(&layout, "args"), raw, size, 1, &value) &&
		value == -6);
	assert_true(trace_field_element(cpus, raw, size, 1, &value) && value == UINT32_MAX);
	assert_false(trace_field_element(cpus, raw, size, 2, &value));
}

static void damaged_fields_are_refused(void **state)
{
	static const char *const formats[] = { "", "\tfield:int a;",
		"\tfield:int a;\toffset:65536;\tsize:4;", "\tfield:a;\toffset:0;\tsize:4;",
		"\tfield:int [2];\toffset:0;\tsize:8;",
		"\tfield:__data_loc char[] a;\toffset:0;\tsize:2;" };
	for (size_t at = 0; at < PC_COUNT(formats); at++) {
		PC_DEINIT(trace_layout) struct trace_layout layout = { 0 };
		assert_pc_error(trace_layout_init(&layout, formats[at], strlen(formats[at])),
			PC_ERROR_CORRUPT, "field 1");
	}
}

static void numbers_read_as_printf_writes_them(void **state)
{
	PC_DEINIT(buf) struct buf ours = { 0 }, theirs = { 0 };
	uint64_t seed = 0, power = 1;
	for (int round = 0; round < 100000; round++) {
		unsigned long long value =
			round < 40 ? power - !(round % 2) : random_next(&seed) >> round % 64;
		int width = round % 23;
		power *= round % 2 ? 10 : 1;
		ours.size = theirs.size = 0;
		buf_decimal(&ours, value, (size_t)width, ' ');
		buf_hex(&ours, value, (size_t)width, '0');
		buf_printf(&theirs, "%*llu%0*llx", width, value, width, value);
		assert_string_equal(buf_string(&ours), buf_string(&theirs));
	}
}

#if HAVE_TRACEEVENT
#include <event-parse.h>

static bool name_address(void *context, uint64_t address, struct symbol *ret)
{
	*ret = (struct symbol){ .name = address % 5 ? "a_function" : "odd\n",
		.start = address & ~0xffULL };
	return address % 3;
}

static char *name_for_library(void *context, unsigned long long *address, char **module)
{
	struct symbol symbol;
	if (!name_address(NULL, *address, &symbol))
		return NULL;
	*address = symbol.start;
	*module = NULL;
	return (char *)symbol.name;
}

/** Numbers are often small, single bits or negative, and strings often plain, as real ones are. */
static void fill(const struct trace_layout *layout, uint8_t *raw, size_t size, uint64_t *seed)
{
	bool plain = random_next(seed) % 4;
	for (size_t at = 2; at < size; at++) {
		uint64_t dice = random_next(seed);
		raw[at] = (uint8_t)(dice % 12 == 0 ? 0 :
				plain		   ? ' ' + (dice >> 8) % 95 :
						     dice >> 8);
	}
	vec_for_each (field, &layout->fields) {
		uint64_t dice = random_next(seed), wide = random_next(seed);
		const uint64_t values[] = { 0, wide % 20, 1ULL << wide % 64, -(wide % 4),
			wide >> dice % 61 };
		size_t base = field->storage == TRACE_RELATIVE ? field->offset + 4U : 0;
		const uint16_t place[] = { (uint16_t)(layout->fixed_size + dice % 32 - base),
			(uint16_t)(wide % 32) };
		if (field->storage >= TRACE_DYNAMIC)
			memcpy(raw + field->offset, place, sizeof(place));
		else if (field->storage == TRACE_SCALAR && field->offset)
			memcpy(raw + field->offset, &values[dice % PC_COUNT(values)],
				field->element_size);
	}
}

static void compare_texts(struct tep_event *event, const struct trace_layout *layout,
	const struct trace_steps *steps, int rounds)
{
	const struct kernel_namer namer = { name_address };
	size_t size = layout->fixed_size + 64;
	PC_AUTO_FREE uint8_t *raw = calloc(1, size + 1);
	struct trace_seq text;
	uint64_t seed = 0;

	memcpy(raw, &(uint16_t){ (uint16_t)event->id }, 2);
	trace_seq_init(&text);
	while (rounds--) {
		PC_DEINIT(buf) struct buf ours = { 0 }, theirs = { 0 };
		fill(layout, raw, size, &seed);
		assert_true(trace_layout_fits(layout, raw, size));
		trace_steps_run(steps, (struct trace_bytes){ raw, size }, &namer, &ours);
		assert_true(ours.size <= 4 * (steps->fixed_room + steps->dynamic_strings * size));
		trace_seq_reset(&text);
		tep_print_event(event->tep, &text,
			&(struct tep_record){ .data = raw, .size = (int)size }, "%s",
			TEP_PRINT_INFO);
		trace_seq_terminate(&text);
		text_put_printable(&theirs, text.buffer);
		assert_string_equal(buf_string(&ours), buf_string(&theirs));
	}
	trace_seq_destroy(&text);
}

/** Tells whether the format could be compiled. */
static bool compare_with_library(const char *format, int rounds)
{
	PC_DEINIT(trace_layout) struct trace_layout layout = { 0 };
	PC_SCOPED(trace_steps) struct trace_steps *steps = NULL;
	struct tep_handle *library = tep_alloc();
	struct tep_event *event = NULL;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(library, 8);
	tep_set_function_resolver(library, name_for_library, NULL);
	assert_ok(trace_layout_init(&layout, format, strlen(format)));
	tep_parse_format(library, &event, format, strlen(format), "test");
	event = tep_get_first_event(library);
	if (event)
		assert_ok(trace_steps_compile(event, &layout, &steps));
	if (steps)
		compare_texts(event, &layout, steps, rounds);
	tep_free(library);
	return steps;
}

static void steps_print_what_the_library_does(void **state)
{
	static const char *const formats[] = {
		HEAD "\"no arguments: 100%% \\\"\\t\\\\ \"\n",
		HEAD
		"\"%d %i %u %x %hhd %hu %ld %Lu %zx\", REC->pid, REC->tiny, REC->pid, REC->state, REC->pid, REC->pid, REC->state, REC->state, REC->state\n",
		HEAD
		"\"%5d|%-5d|%05d|%#x|%#010llx|%X|%o|%.3d|%020llu|%16lx\", REC->pid, REC->pid, REC->pid, REC->pid, REC->state, REC->pid, REC->pid, REC->pid, REC->state, REC->state\n",
		HEAD
		"\"%s%s|%20s|%-20s|%3s\", REC->comm, __get_str(path), REC->comm, __get_str(path), \"a\"\n",
		HEAD "\"%p %ps %pS\", REC->state, REC->state, (void *)REC->state\n",
		HEAD "\"%d %d %u\", REC->args[0], REC->args[1], __get_dynamic_array_len(path)\n",
		HEAD
		"\"%llx %llx %llx %llx\", (u8)REC->state + 1, ~REC->pid, -REC->pid, REC->state / 1000 % 7 * 3\n",
		HEAD
		"\"%d %d %d %llx\", REC->pid < 3 && REC->tiny != 0, !REC->pid || REC->tiny >= 5, (REC->pid <= 2) == (REC->tiny > 1), (REC->state >> 3) | (1 << 4)\n",
		HEAD
		"\"%d %s\", REC->pid ? 1 : 2, REC->state & 1 ? (REC->pid ? \"a\" : REC->comm) : \"b\"\n",
		HEAD
		"\"%s|%4s\", __print_flags(REC->state, \"|\", { 3, \"AB\" }, { 1, \"A\" }, { 0, \"Z\" }, { 1 << 3, \"D\" }), __print_flags(REC->pid, \"\", { 1, \"A\" }, { UNKNOWN, \"U\" }, { 2, \"B\" })\n",
		HEAD
		"\"%-6s|\", __print_symbolic(REC->state, { 0, \"zero\" }, { 2, \"two\" }, { -1, \"less\" })\n",
	};
	for (size_t at = 0; at < PC_COUNT(formats); at++)
		if (!compare_with_library(formats[at], 2000))
			fail_msg("format %zu was not compiled", at);
}

static void other_formats_are_left_to_the_library(void **state)
{
	static const char *const formats[] = { HEAD "\"%d\", 1000 / REC->pid\n",
		HEAD "\"%d\", REC->args[2]\n", HEAD "\"%d\", REC->args[REC->pid]\n",
		HEAD "\"%d %d\", REC->pid\n", HEAD "\"%n\", REC->pid\n",
		HEAD "\"%999d\", REC->pid\n", HEAD "\"%s\", REC->state\n",
		HEAD "\"%pI4\", REC->comm\n", HEAD "\"%d\", REC->absent\n",
		HEAD "\"%\", REC->pid\n" };
	for (size_t at = 0; at < PC_COUNT(formats); at++)
		if (compare_with_library(formats[at], 0))
			fail_msg("format %zu was compiled", at);
}

static void the_named_files_print_as_by_the_library(void **state)
{
	for (char **path = *state; *path; path++) {
		PC_DEINIT(buf) struct buf format = { 0 };
		assert_ok(file_load(AT_FDCWD, *path, 1 << 20, &format));
		printf("%s %s\n",
			compare_with_library(buf_string(&format), 100) ? "compiled" : "left",
			*path);
	}
}
#endif

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_are_read_by_their_types),
		cmocka_unit_test(damaged_fields_are_refused),
		cmocka_unit_test(numbers_read_as_printf_writes_them),
#if HAVE_TRACEEVENT
		cmocka_unit_test(steps_print_what_the_library_does),
		cmocka_unit_test(other_formats_are_left_to_the_library),
		cmocka_unit_test_prestate(the_named_files_print_as_by_the_library, argv + 1),
#endif
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
