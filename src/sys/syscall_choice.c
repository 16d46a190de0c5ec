#include "sys/syscall_choice.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>

#include "base/nearest.h"
#include "base/parse.h"
#include "base/text.h"
#include "sys/syscall_signatures.h"

static const char network_calls[] =
	"socket* bind connect listen accept* getsock* setsockopt getpeername send* recv* shutdown";

/* A class has the calls that match one of its globs, and those with an argument or a result of one
 * of its types. */
static const struct call_class {
	const char *name, *globs, *types;
} classes[] = {
	{ "file", "getcwd fsconfig", "path" },
	{ "desc", "pipe pipe2 *poll ppoll_time64 *select pselect6* close_range io_uring_* bpf",
		"fd at mmap_fd" },
	{ "network", network_calls },
	{ "net", network_calls },
	{ "process", "clone* *fork exec* exit* wait* *kill rt_*sigqueueinfo pidfd_send_signal" },
	{ "signal", "sig* rt_sig* rt_tgsigqueueinfo *kill pause pidfd_send_signal" },
	{ "ipc", "ipc msg* sem* shm*" },
	{ "memory",
		"brk mmap* munmap mremap *mprotect madvise mincore mlock* munlock* msync mbind mseal "
		"?et_mempolicy* m*_pages remap_file_pages shmat shmdt" },
	{ "creds", "?et[ug]id* ?et*[es][ug]id* ?etgroups* cap?et prctl" },
	{ "clock", "clock_?ettime* clock_getres* clock_adjtime* adjtimex ?ettimeofday time stime" },
	{ "stat", "stat stat64 oldstat" },
	{ "lstat", "lstat lstat64 oldlstat" },
	{ "fstat", "fstat fstat64 oldfstat *fstatat* statx" },
	{ "%stat", "stat [lf]stat *stat64 old*stat *fstatat* statx" },
	{ "statfs", "statfs statfs64" },
	{ "fstatfs", "fstatfs fstatfs64" },
	{ "%statfs", "*statfs* ustat" },
};

static bool matches_any(const char *globs, const char *name)
{
	for (const char *at = globs; at && *at; at += strspn(at, " ")) {
		char glob[32];
		int length = (int)strcspn(at, " ");
		snprintf(glob, sizeof(glob), "%.*s", length, at);
		if (fnmatch(glob, name, 0) == 0)
			return true;
		at += length;
	}
	return false;
}

static bool is_in_class(
	const struct call_class *class, const struct syscall_table *table, uint32_t number)
{
	const char *name = table->names[number];
	if (matches_any(class->globs, name))
		return true;
	struct syscall_signature signature;
	if (!class->types || !syscall_signature_of(table, number, &signature))
		return false;
	for (unsigned at = 0; at < signature.count; at++)
		if (matches_any(class->types, signature.arguments[at].type))
			return true;
	return matches_any(class->types, signature.result);
}

/* strace takes the names of its first classes without a %, and perf takes "file". */
static const struct call_class *find_class(const char *item)
{
	if (*item != '%' && !matches_any("file desc network process signal ipc memory", item))
		return NULL;
	for (size_t at = 0; at < PC_COUNT(classes); at++)
		if (strcmp(classes[at].name, item + (*item == '%')) == 0)
			return &classes[at];
	return NULL;
}

/* Gives whether any call matched. With neither a class nor an expression, the item is a glob. */
static bool mark_matches(const char *item, const struct call_class *class,
	const regex_t *expression, const char *arch, struct syscall_choice *marks)
{
	bool found = false;
	for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++) {
		const struct syscall_table *table = syscall_table_of(arch, is_32_bit);
		for (uint32_t number = 0; number < table->count; number++) {
			const char *name = table->names[number];
			bool matches = name &&
				(class ? is_in_class(class, table, number) :
						expression ?
					 regexec(expression, name, 0, NULL, 0) == 0 :
					 fnmatch(item, name, 0) == 0);
			marks->numbers[is_32_bit][number] |= matches;
			found |= matches;
		}
	}
	return found;
}

static struct pc_error *refuse(const char *item, const char *arch)
{
	if (strchr(item, '='))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("only trace= is taken; for status=failed, use --failure"),
			"'%s' does not choose system calls", item);
	if (strchr(item, ':'))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"for other events, use percore record -e, and then percore script"),
			"'%s' is an event, and only system calls are traced", item);
	struct nearest nearest = { .typed = item };
	for (size_t at = 0; at < PC_COUNT(classes); at++) {
		char name[32];
		snprintf(name, sizeof(name), "%%%s", classes[at].name);
		nearest_offer(&nearest, name, name);
	}
	const struct syscall_table *table = syscall_table_of(arch, false);
	if (*item == '%')
		return nearest_advise(&nearest,
			pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("'percore help trace' lists the classes"),
				"'%s' is no class of system calls", item));
	for (uint32_t number = 0; number < table->count; number++)
		if (table->names[number])
			nearest_offer(&nearest, table->names[number], table->names[number]);
	return nearest_advise(&nearest,
		pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"-s shows which calls a program makes; one without a name is syscall_N"),
			"no system call of %s %s '%s'", table->abi,
			strpbrk(item, "*?[") || *item == '/' ? "matches" : "is named", item));
}

static struct pc_error *mark_expression(
	const char *item, const char *arch, struct syscall_choice *marks)
{
	/* A bound such as {999} makes regcomp() take memory without limit, when it is nested. */
	regex_t expression;
	if (strchr(item, '{') || strlen(item) > 1024 ||
		regcomp(&expression, item + 1, REG_EXTENDED | REG_NOSUB) != 0)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("write an extended one of up to 1,024 bytes, without braces"),
			"'%s' is no regular expression", item + 1);
	bool found = mark_matches(item, NULL, &expression, arch, marks);
	regfree(&expression);
	return found ? NULL : refuse(item, arch);
}

static const char *after(const char *text, const char *prefix)
{
	return text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

static struct pc_error *mark(const char *item, const char *arch, struct syscall_choice *marks)
{
	const char *digits = after(item, "syscall_");
	if (isdigit((unsigned char)*digits)) {
		uint64_t number;
		PC_TRY(parse_u64(digits, 0, SYSCALL_NUMBER_LIMIT - 1, &number));
		marks->numbers[false][number] = true;
		marks->numbers[true][number] |=
			!syscall_name(syscall_table_of(arch, true), (int64_t)number);
		return NULL;
	}
	if (matches_any("all [*] raw_syscalls:[*]", item)) {
		memset(marks, true, sizeof(*marks));
		return NULL;
	}
	if (*item == '/')
		return mark_expression(item, arch, marks);
	/* As in strace, a leading ? allows a name that this architecture lacks. */
	bool is_optional = *item == '?' || strcmp(item, "none") == 0;
	const char *name =
		after(after(after(after(item, "?"), "syscalls:"), "sys_enter_"), "sys_exit_");
	bool found = mark_matches(name, find_class(name), NULL, arch, marks);
	return found || is_optional ? NULL : refuse(name, arch);
}

static struct pc_error *mark_list(const char *list, const char *arch, struct syscall_choice *kept,
	struct syscall_choice *left_out, bool *names_kept)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(vec) struct string_vec items = { 0 };
	char *text = arena_string(&arena, list);
	PC_TRY_ALLOC(text);
	for (char *at = text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	PC_TRY(parse_words(text, &arena, &items));
	bool leaves_out = false, has_item = false;
	vec_for_each (word, &items) {
		const char *item = after(after(after(*word, "trace="), "t="), "\\");
		leaves_out |= *item == '!';
		item = after(item, "!");
		if (!*item)
			continue;
		has_item = true;
		*names_kept |= !leaves_out;
		PC_TRY(mark(item, arch, leaves_out ? left_out : kept));
	}
	return has_item ?
		NULL :
		pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write, for example, -e openat,read"),
			"'%s' names no system call", list);
}

struct pc_error *syscall_choice_parse(
	const struct string_vec *lists, const char *arch, struct syscall_choice *ret)
{
	struct syscall_choice kept = { 0 }, left_out = { 0 };
	bool names_kept = false;
	vec_for_each (list, lists)
		PC_TRY(mark_list(*list, arch, &kept, &left_out, &names_kept));
	ret->others = (kept.others || !names_kept) && !left_out.others;
	for (int abi = 0; abi < 2; abi++)
		for (size_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
			ret->numbers[abi][number] = (kept.numbers[abi][number] || !names_kept) &&
				!left_out.numbers[abi][number];
	return NULL;
}

/* The kernel walks a filter for each event, so a long one costs more than it saves. */
#define FILTER_RANGE_LIMIT 64

/* A filter sees only numbers, so it must pass those of both ABIs. It must also pass the returns
 * that come under other numbers: -1 for sigreturn, and for an exec the number of execve in the new
 * program's ABI, or -1. */
void syscall_choice_put_filter(
	const struct syscall_choice *choice, const char *arch, struct buf *out)
{
	bool passes[SYSCALL_NUMBER_LIMIT + 1] = { 0 };
	bool has_exec = false, has_sigreturn = false;
	for (int abi = 0; abi < 2; abi++)
		for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
			if (!choice->numbers[abi][number])
				continue;
			const char *name = syscall_name(syscall_table_of(arch, abi), number);
			passes[number] = true;
			has_exec |= name && text_starts_with(name, "execve");
			has_sigreturn |= !name || text_ends_with(name, "sigreturn");
		}
	for (int abi = 0; abi < 2 && has_exec; abi++) {
		int number = syscall_number(syscall_table_of(arch, abi), "execve");
		if (number >= 0)
			passes[number] = true;
	}

	size_t start = out->size, ranges = 0;
	for (int first = 0, last; first < SYSCALL_NUMBER_LIMIT; first = last + 1) {
		for (last = first; passes[first] && passes[last + 1];)
			last++;
		if (!passes[first])
			continue;
		buf_puts(out, ranges++ ? " || " : "");
		if (first == last)
			buf_printf(out, "id == %d", first);
		else
			buf_printf(out, "(id >= %d && id <= %d)", first, last);
	}
	if (has_exec || has_sigreturn || !ranges)
		buf_printf(out, "%sid == -1", ranges ? " || " : "");
	if (choice->others || ranges > FILTER_RANGE_LIMIT)
		out->size = start;
}
