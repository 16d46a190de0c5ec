/* Reads a thread's status, syscall, stack and wchan. */
#include "sys/sleeper.h"

#include <sys/uio.h>

#include "base/file.h"
#include "sys/task_stat.h"

enum { TEXT_BYTES = 8192 };

static bool count_switches(int folder, uint64_t *ret)
{
	PC_DEINIT(buf) struct buf status = { 0 };
	const size_t limit = 1 << 20; /* it lists all groups */
	if (pc_failed(file_load(folder, "status", limit, &status)))
		return false;
	const char *text = buf_string(&status);
	*ret = strtoull(proc_find_value(text, "voluntary_ctxt_switches") ?: "", NULL, 10) +
		strtoull(proc_find_value(text, "nonvoluntary_ctxt_switches") ?: "", NULL, 10);
	return true;
}

/** "NUMBER", six arguments, "SP PC"; or "-1 SP PC" outside a call; or "running". */
void sleeper_parse_syscall(const char *text, struct sleeper *sleeper)
{
	char *at;
	sleeper->number = strtoll(text, &at, 10);
	if (at == text)
		return;
	sleeper->in_syscall = sleeper->number >= 0;
	for (size_t word = 0; sleeper->in_syscall && word < PC_COUNT(sleeper->arguments); word++)
		sleeper->arguments[word] = strtoull(at, &at, 16);
	sleeper->stack_pointer = strtoull(at, &at, 16);
	sleeper->program_counter = strtoull(at, &at, 16);
}

/** Lines read "[<0>] futex_wait+0x75/0x120". */
static void read_functions(int folder, struct buf *out)
{
	char text[TEXT_BYTES];
	if (file_read_small(folder, "stack", text, sizeof(text)) > 0) {
		for (const char *at = text; (at = strstr(at, ">] "));) {
			at += strlen(">] ");
			buf_add(out, at, strcspn(at, "+\n"));
			buf_putc(out, '\0');
		}
	} else if (file_read_small(folder, "wchan", text, sizeof(text)) > 1) {
		buf_add(out, text, strlen(text) + 1);
	}
}

bool sleeper_read(const struct sys_roots *roots, uint32_t pid, uint32_t tid, struct sleeper *ret)
{
	PC_AUTO_CLOSE int folder = -1;
	struct task_stat stat;
	if (pc_failed(sys_open_folder(roots->proc, &folder, "%u/task/%u", pid, tid)) ||
		!count_switches(folder, &ret->switches) || !task_stat_read(roots, pid, tid, &stat))
		return false;
	memcpy(ret->name, stat.comm, strnlen(stat.comm, sizeof(ret->name) - 1));
	ret->state = stat.state;
	if (ret->state == 'R')
		return true;
	char text[TEXT_BYTES];
	if (file_read_small(folder, "syscall", text, sizeof(text)) > 0)
		sleeper_parse_syscall(text, ret);
	read_functions(folder, &ret->functions);
	/* If it has run meanwhile, the files may tell of different sleeps. */
	uint64_t switches;
	if (!count_switches(folder, &switches))
		return false;
	if (switches != ret->switches || ret->functions.failed)
		ret->state = 'R';
	return true;
}

void sleeper_deinit(struct sleeper *sleeper)
{
	buf_deinit(&sleeper->functions);
}

size_t memory_read(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	/* The memory may end with the first page, and each part is read whole or not at all. */
	const size_t least_page = 4096;
	size_t first = PC_MIN(least_page - address % least_page, size);
	/* NOLINTBEGIN(performance-no-int-to-ptr): they are another process's addresses. */
	const struct iovec parts[] = { { (void *)(uintptr_t)address, first },
		{ (void *)(uintptr_t)(address + first), size - first } };
	/* NOLINTEND(performance-no-int-to-ptr) */
	ssize_t copied = process_vm_readv(
		(pid_t)tid, &(struct iovec){ bytes, size }, 1, parts, PC_COUNT(parts), 0);
	return copied > 0 ? (size_t)copied : 0;
}

uint32_t mutex_read_holder(uint32_t tid, uint64_t address)
{
	const uint32_t contended = 2;
	struct {
		uint32_t lock, count, owner;
	} mutex;
	bool is_read = memory_read(tid, address, &mutex, sizeof(mutex)) == sizeof(mutex);
	return is_read && mutex.lock == contended ? mutex.owner : 0;
}
