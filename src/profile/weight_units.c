/* Knows what some common fields count. Neither a format nor a register says so itself. */
#include <fnmatch.h>
#include <stdio.h>

#include "base/amount.h"
#include "profile/field_plan.h"

#define ALLOCATORS "?(__libc_|je_|tc_|mi_)"
#define TRANSFERS "@(read|write|pread|pwrite|pread64|pwrite64|send|recv|sendto|recvfrom)"
#define OTHER_TRANSFERS \
	"@(?(p)readv?(2)|?(p)writev?(2)|sendmsg|recvmsg|sendfile?(64)|splice|copy_file_range)"

/** Both are patterns for fnmatch(), with its extensions. */
struct known_unit {
	const char *where, *weight;
	enum weight_unit unit;
};

static const struct known_unit of_functions[] = {
	{ ALLOCATORS "@(malloc|valloc|pvalloc)", "arg1", UNIT_BYTES },
	{ "@(_Zn[wa]m*|operator new*|__rust_alloc|__rust_alloc_zeroed)", "arg1", UNIT_BYTES },
	{ "@(__kmalloc|vmalloc|vzalloc)?(_noprof)", "arg1", UNIT_BYTES },
	{ ALLOCATORS "calloc", "@(arg1\\*arg2|arg2\\*arg1)", UNIT_BYTES },
	{ ALLOCATORS "reallocarray", "@(arg2\\*arg3|arg3\\*arg2)", UNIT_BYTES },
	{ ALLOCATORS "@(realloc|aligned_alloc|memalign)", "arg2", UNIT_BYTES },
	{ "@(mmap|mmap64|munmap)", "arg2", UNIT_BYTES },
	{ ALLOCATORS "posix_memalign", "arg3", UNIT_BYTES },
	{ "?(__)@(memcpy|memmove|memset)*", "arg3", UNIT_BYTES },
	{ "?(vfs_|ksys_)" TRANSFERS, "@(arg3|retval)", UNIT_BYTES },
};

static const struct known_unit of_tracepoints[] = {
	{ "*", "@(bytes|nr_bytes|bytes_req|bytes_alloc)", UNIT_BYTES },
	{ "*", "*_ns", UNIT_NS },
	{ "sched:sched_stat_*", "@(runtime|delay)", UNIT_NS },
	{ "block:*", "nr_sector", UNIT_SECTORS },
	{ "net:*", "len", UNIT_BYTES },
	{ "syscalls:sys_enter_@(" TRANSFERS "|mmap|munmap)", "@(count|len|size)", UNIT_BYTES },
	{ "syscalls:sys_exit_@(" TRANSFERS "|" OTHER_TRANSFERS ")", "ret", UNIT_BYTES },
};

static enum weight_unit look_up(
	const struct known_unit *table, size_t count, const char *where, const char *weight)
{
	for (const struct known_unit *known = table; known < table + count; known++)
		if (fnmatch(known->where, where, FNM_EXTMATCH) == 0 &&
			fnmatch(known->weight, weight, FNM_EXTMATCH) == 0)
			return known->unit;
	return UNIT_UNKNOWN;
}

enum weight_unit weight_unit_of(const struct event_fields *fields, const char *weight)
{
	if (fields->factors[0].source != SOURCE_OPERAND)
		return look_up(
			of_tracepoints, PC_COUNT(of_tracepoints), fields->event->name, weight);
	char function[128];
	snprintf(function, sizeof(function), "%.*s",
		(int)PC_MIN(fields->probe.function_length, sizeof(function) - 1),
		fields->probe.function);
	return look_up(of_functions, PC_COUNT(of_functions), function, weight);
}

void event_weight_put_amount(const struct event_weight *weight, uint64_t sum, struct buf *out)
{
	if (weight->unit == UNIT_NS) {
		amount_put_time(out, sum);
		return;
	}
	buf_grouped(out, sum);
	if (weight->unit != UNIT_UNKNOWN)
		buf_printf(out, " %s", weight_unit_name(weight->unit));
}
