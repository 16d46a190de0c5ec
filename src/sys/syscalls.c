#include "sys/syscalls.h"

#include "base/text.h"
#include "syscall_names.h"

_Static_assert(X86_64_COUNT <= SYSCALL_NUMBER_LIMIT, "the limit covers x86-64");
_Static_assert(I386_COUNT <= SYSCALL_NUMBER_LIMIT, "the limit covers i386");
_Static_assert(ARM64_COUNT <= SYSCALL_NUMBER_LIMIT, "the limit covers arm64");

static const struct syscall_table x86_64_table = { "x86-64", x86_64_names, X86_64_COUNT };
static const struct syscall_table i386_table = { "i386", i386_names, I386_COUNT, true };
static const struct syscall_table arm64_table = { "arm64", arm64_names, ARM64_COUNT };
static const struct syscall_table arm_table = { "32-bit Arm", .is_32_bit = true };
static const struct syscall_table other_table = { "this architecture" };

const struct syscall_table *syscall_table_of(const char *arch, bool is_32_bit)
{
	if (!arch)
		return &other_table;
	if (strcmp(arch, "x86_64") == 0)
		return is_32_bit ? &i386_table : &x86_64_table;
	if (arch[0] == 'i' && text_ends_with(arch, "86"))
		return &i386_table;
	if (strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0)
		return is_32_bit ? &arm_table : &arm64_table;
	return text_starts_with(arch, "arm") ? &arm_table : &other_table;
}

void syscall_table_lack(const struct syscall_table *table, struct buf *out)
{
	buf_printf(out, "the system calls of %s go by their numbers: %s", table->abi,
		table->names ? "the kernel's header for them was missing when percore was built" :
			       "percore has names only for x86-64, i386 and arm64");
}

void syscall_put_name(struct buf *out, const struct syscall_table *table, int64_t number)
{
	const char *name = syscall_name(table, number);
	if (name)
		buf_puts(out, name);
	else
		buf_printf(out, "syscall_%lld", (long long)number);
}

int syscall_number(const struct syscall_table *table, const char *name)
{
	for (uint32_t number = 0; number < table->count; number++)
		if (table->names[number] && strcmp(table->names[number], name) == 0)
			return (int)number;
	return -1;
}

/* The headers for programs lack these, which are in the kernel's own linux/errno.h. */
static const struct kernel_error {
	int number;
	bool is_restart;
	const char *name, *text;
} kernel_errors[] = {
	{ 512, true, "ERESTARTSYS", "interrupted; made again unless a handler lacks SA_RESTART" },
	{ 513, true, "ERESTARTNOINTR", "interrupted; made again" },
	{ 514, true, "ERESTARTNOHAND", "interrupted; made again unless a handler runs" },
	{ 515, false, "ENOIOCTLCMD", "Unknown ioctl" },
	{ 516, true, "ERESTART_RESTARTBLOCK", "interrupted; resumed unless a handler runs" },
	{ 524, false, "ENOTSUPP", "Not supported by the driver" },
};

static const struct kernel_error *find_kernel_error(int error)
{
	for (size_t at = 0; at < PC_COUNT(kernel_errors); at++)
		if (kernel_errors[at].number == error)
			return &kernel_errors[at];
	return NULL;
}

bool syscall_error_is_restart(int error)
{
	const struct kernel_error *known = find_kernel_error(error);
	return known && known->is_restart;
}

void syscall_put_error_name(struct buf *out, int error)
{
	const struct kernel_error *known = find_kernel_error(error);
	if (known)
		buf_puts(out, known->name);
	else if (error > 0 && error < ERROR_COUNT && error_names[error])
		buf_puts(out, error_names[error]);
	else
		buf_printf(out, "errno_%d", error);
}

void syscall_put_error_text(struct buf *out, int error)
{
	const struct kernel_error *known = find_kernel_error(error);
	char room[64];
	buf_puts(out, known ? known->text : strerror_r(error, room, sizeof(room)));
}
