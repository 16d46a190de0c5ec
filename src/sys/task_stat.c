/* Reads a task's stat and schedstat files. */
#include "sys/task_stat.h"

#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

/* The numbers of the fields, as proc(5) counts them. */
enum {
	FIELD_PARENT = 4,
	FIELD_USER = 14,
	FIELD_SYSTEM,
	FIELD_CHILDREN_USER,
	FIELD_CHILDREN_SYSTEM,
	FIELD_THREADS = 20,
	FIELD_START = 22,
};

static bool load(const struct sys_roots *roots, uint32_t pid, uint32_t tid, const char *name,
	struct buf *out)
{
	char path[PATH_MAX];
	if (tid)
		snprintf(path, sizeof(path), "%s/%u/task/%u/%s", roots->proc, pid, tid, name);
	else
		snprintf(path, sizeof(path), "%s/%u/%s", roots->proc, pid, name);
	return !pc_failed(file_load_value(AT_FDCWD, path, out));
}

bool task_stat_read(
	const struct sys_roots *roots, uint32_t pid, uint32_t tid, struct task_stat *ret)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	if (!load(roots, pid, tid, "stat", &text))
		return false;
	/* The name before it may hold anything, brackets too. */
	char *at = strrchr(buf_string(&text), ')');
	if (!at || strlen(at) < strlen(") R "))
		return false;
	char state = at[2];
	at += strlen(") R");

	uint64_t fields[FIELD_START + 1] = { 0 };
	for (int i = FIELD_PARENT; i <= FIELD_START; i++)
		fields[i] = strtoull(at, &at, 10);
	if (tid)
		fields[FIELD_CHILDREN_USER] = fields[FIELD_CHILDREN_SYSTEM] = 0;
	uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	*ret = (struct task_stat){
		.state = state,
		.parent_pid = (uint32_t)fields[FIELD_PARENT],
		.thread_count = (uint32_t)fields[FIELD_THREADS],
		.user_ns = (fields[FIELD_USER] + fields[FIELD_CHILDREN_USER]) * tick_ns,
		.system_ns = (fields[FIELD_SYSTEM] + fields[FIELD_CHILDREN_SYSTEM]) * tick_ns,
		.start_ns = fields[FIELD_START] * tick_ns,
	};
	return true;
}

bool task_read_runtime(const struct sys_roots *roots, uint32_t pid, uint32_t tid, uint64_t *ret_ns)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	if (!load(roots, pid, tid, "schedstat", &text))
		return false;
	*ret_ns = strtoull(buf_string(&text), NULL, 10);
	return true;
}
