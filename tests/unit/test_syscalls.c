/* The tables of system calls, their signatures, and the lists that choose them. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/hash.h"
#include "support/check.h"
#include "sys/syscall_choice.h"
#include "sys/syscall_signatures.h"
#include "view/trace/call_text.h"
#include "view/trace/constants.h"

static const struct syscall_table *table_or_skip(const char *arch, bool is_32_bit)
{
	const struct syscall_table *table = syscall_table_of(arch, is_32_bit);
	if (!table->count)
		skip();
	return table;
}

static void each_abi_has_its_own_numbers(void **state)
{
	struct utsname host;
	uname(&host);
	assert_string_equal(
		syscall_name(syscall_table_of(host.machine, false), SYS_openat), "openat");
	assert_int_equal(syscall_number(table_or_skip("aarch64", false), "mmap"), 222);
	assert_int_equal(syscall_number(table_or_skip("aarch64", false), "newfstatat"), 79);
	assert_int_equal(syscall_number(table_or_skip("aarch64", false), "open"), -1);
	assert_int_equal(syscall_number(table_or_skip("x86_64", false), "futex"), 202);
	assert_int_equal(syscall_number(table_or_skip("x86_64", true), "futex"), 240);
	assert_ptr_equal(syscall_table_of("i686", false), syscall_table_of("x86_64", true));
}

static void what_has_no_name_goes_by_its_number(void **state)
{
	PC_DEINIT(buf) struct buf out = { 0 };
	syscall_put_name(&out, syscall_table_of("aarch64", true), 3);
	syscall_put_name(&out, syscall_table_of(NULL, false), 0);
	syscall_put_name(&out, syscall_table_of("x86_64", false), INT64_MIN);
	syscall_put_error_name(&out, 4000);
	syscall_put_error_name(&out, EWOULDBLOCK);
	assert_string_equal(
		buf_string(&out), "syscall_3syscall_0syscall_-9223372036854775808errno_4000EAGAIN");
	assert_int_equal(syscall_error(0xfffffffe, true), ENOENT);
	assert_int_equal(syscall_error(0xfffffffe, false), 0);
	assert_int_equal(syscall_error(-4096, false), 0);
}

static bool is_listed(const char *list, const char *word)
{
	char spaced[SYSCALL_WORD_SIZE * 2];
	snprintf(spaced, sizeof(spaced), " %s ", word);
	return strstr(list, spaced);
}

/* A signature that is out of order would not be found, and a mistyped type would show in hex. */
static void arm64s_calls_have_signatures_of_known_types(void **state)
{
	const int newest_with_signature = 450;
	const char *never_implemented = " nfsservctl lookup_dcookie ";
	const char *types = " int unsigned long size hex pointer path fd at mode signal clone "
			    "open_mode mmap_fd fcntl_argument futex_time futex_other futex_third "
			    "protocol socket_option ";
	const struct syscall_table *table = table_or_skip("aarch64", false);
	for (int number = 0; number <= newest_with_signature; number++) {
		const char *name = syscall_name(table, number);
		struct syscall_signature signature;
		if (!name || is_listed(never_implemented, name))
			continue;
		if (!syscall_signature_of(table, number, &signature))
			fail_msg("%s has no signature", name);
		for (unsigned at = 0; at < signature.count; at++) {
			const char *type = signature.arguments[at].type;
			if (!is_listed(types, type) && !constant_set_find(type))
				fail_msg("%s has the unknown type %s", name, type);
		}
	}
}

static void any_call_with_any_arguments_makes_one_line(void **state)
{
	struct call_forms *forms;
	assert_ok(call_forms_create("x86_64", &forms));
	PC_DEINIT(buf) struct buf out = { 0 };
	for (uint64_t turn = 0, random = 1; turn < 20000; turn++) {
		struct traced_call call = { .span = { .number = (int64_t)(turn % 500) - 2,
						    .flags = turn / 500 % 2 ? SPAN_32_BIT : 0 } };
		for (size_t at = 0; at < STEP_ARGUMENTS; at++) {
			random = hash_u64(random);
			call.span.arguments[at] = random >> random % 64;
		}
		call.span.result = -(int64_t)call.span.arguments[0];
		out.size = 0;
		call_put_arguments(forms, &call, &out);
		assert_int_equal(out.bytes[out.size - 1], ')');
		call_put_result(forms, &call, &out);
		call_json(forms, &call, &(struct jsonw){ &out });
		assert_null(strchr(buf_string(&out), '\n'));
	}
	call_forms_destroy(forms);
}

static void assert_filter(const char *list, const char *expected)
{
	struct syscall_choice choice;
	PC_DEINIT(buf) struct buf filter = { 0 };
	assert_ok(syscall_choice_parse(&(struct string_vec){ &list, 1 }, "x86_64", &choice));
	syscall_choice_put_filter(&choice, "x86_64", &filter);
	assert_string_equal(buf_string(&filter), expected);
}

static void a_filter_passes_both_abis_and_renumbered_returns(void **state)
{
	table_or_skip("x86_64", true);
	assert_filter("read,write", "(id >= 0 && id <= 1) || (id >= 3 && id <= 4)");
	assert_filter("rt_sigreturn", "id == 15 || id == 173 || id == -1");
	assert_filter("execveat", "id == 11 || id == 59 || id == 322 || id == 358 || id == -1");
	assert_filter("!futex", "");
}

static void any_list_is_taken_or_refused(void **state)
{
	static const char *const parts[] = { "read", "!", ",", " ", "%", "file", "*", "[", "/", "(",
		"\\", "?", "trace=", "syscall_", "99999999999999999999", "7", ":", "{9}", "\xff" };
	PC_DEINIT(buf) struct buf text = { 0 };
	for (uint64_t turn = 0, random = 1; turn < 300; turn++) {
		text.size = 0;
		for (uint64_t count = turn % 6; count; count--)
			buf_puts(&text, parts[(random = hash_u64(random)) % PC_COUNT(parts)]);
		const char *list = buf_string(&text);
		struct syscall_choice choice;
		PC_SCOPED(pc_error)
		struct pc_error *error =
			syscall_choice_parse(&(struct string_vec){ &list, 1 }, "aarch64", &choice);
		assert_true(!error || error->code == PC_ERROR_USAGE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_abi_has_its_own_numbers),
		cmocka_unit_test(what_has_no_name_goes_by_its_number),
		cmocka_unit_test(arm64s_calls_have_signatures_of_known_types),
		cmocka_unit_test(any_call_with_any_arguments_makes_one_line),
		cmocka_unit_test(a_filter_passes_both_abis_and_renumbered_returns),
		cmocka_unit_test(any_list_is_taken_or_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
