#include "spans/calls_under_way.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "sys/namespaces.h"
#include "sys/proc.h"
#include "sys/sleeper.h"

static bool read_file(uint32_t tid, const char *name, char *text, size_t size)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", tid, tid, name);
	return file_read_small(AT_FDCWD, path, text, size) > 0;
}

static bool read_call(uint32_t tid, struct span *span)
{
	char text[256];
	if (!read_file(tid, "syscall", text, sizeof(text)))
		return false;
	struct sleeper sleeper = { 0 };
	sleeper_parse_syscall(text, &sleeper);
	if (!sleeper.in_syscall)
		return false;
	span->number = sleeper.number;
	memcpy(span->arguments, sleeper.arguments, sizeof(span->arguments));
	bool is_64_bit = (sleeper.stack_pointer | sleeper.program_counter) >> 32;
	span->flags = SPAN_OF_TARGET | (is_64_bit ? 0 : SPAN_32_BIT);

	char *name = span->thread.name.text;
	if (read_file(tid, "comm", text, sizeof(text)))
		memcpy(name, text, PC_MIN(strcspn(text, "\n"), sizeof(span->thread.name) - 1));
	return sleeper.program_counter;
}

struct pc_error *calls_under_way_visit(const struct u32_vec *pids, const struct u32_vec *tids,
	call_under_way_fn *visit, void *context)
{
	const struct sys_roots roots = SYS_ROOTS_HOST;
	if (namespaces_read(&roots).foreign_proc)
		return NULL;
	const int64_t offset_ns = namespaces_clock_offset(&roots, (uint32_t)getpid());
	PC_DEINIT(vec) struct u32_vec all = { 0 };
	PC_TRY_ALLOC(vec_append(&all, tids->items, tids->count));
	vec_for_each (pid, pids)
		pc_error_destroy(proc_list_threads(&roots, *pid, &all));
	vec_sort(&all, compare_u32);
	vec_for_each (tid, &all) {
		struct span span = { .kind = SPAN_SYSCALL, .outcome = SPAN_UNFINISHED };
		struct proc_status status;
		if ((tid > all.items && *tid == tid[-1]) || !read_call(*tid, &span) ||
			pc_failed(proc_read_status(&roots, *tid, &status)))
			continue;
		span.from_ns = span.to_ns = clock_now_ns() - (uint64_t)offset_ns;
		span.thread.id = span.thread.tid = *tid;
		span.thread.pid = status.pid;
		PC_TRY(visit(context, &span));
	}
	return NULL;
}
