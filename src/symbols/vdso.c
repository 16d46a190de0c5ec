/* Reads the vdso of this process, or of a 32-bit process that is started for the purpose. */
#include "symbols/vdso.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"

bool vdso_image(const void **ret, size_t *ret_size)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header || !header->e_shnum)
		return false;
	*ret = header;
	*ret_size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	return true;
}

#ifdef __x86_64__
enum { LOAD_ADDRESS = 0x8048000, IMAGE_LIMIT = 1 << 20, PRINTER_SECONDS = 5 };

/* The kernel shows the 32-bit vdso only to 32-bit processes, and those that are profiled may have
 * ended or changed theirs. This i386 program writes its own to standard output. It is spelled out
 * here so that building percore needs no 32-bit tools. It expects one argument and no environment.
 */
static const struct printer {
	Elf32_Ehdr header;
	Elf32_Phdr segment;
	uint8_t code[48];
} printer = {
	.header = { .e_ident = ELFMAG "\1\1\1", /* 32 bits, little-endian, version 1 */
		.e_type = ET_EXEC,
		.e_machine = EM_386,
		.e_version = EV_CURRENT,
		.e_entry = LOAD_ADDRESS + offsetof(struct printer, code),
		.e_phoff = offsetof(struct printer, segment),
		.e_ehsize = sizeof(Elf32_Ehdr),
		.e_phentsize = sizeof(Elf32_Phdr),
		.e_phnum = 1 },
	.segment = { .p_type = PT_LOAD,
		.p_vaddr = LOAD_ADDRESS,
		.p_filesz = sizeof(struct printer),
		.p_memsz = sizeof(struct printer),
		.p_flags = PF_R | PF_X },
	.code = "\x83\xc4\x10"	   /* add $16, %esp: to the auxiliary vector */
		"\x58\x59"	   /* next: pop %eax; pop %ecx */
		"\x85\xc0\x74\x17" /* test %eax, %eax; jz end */
		"\x83\xf8\x21"	   /* cmp $AT_SYSINFO_EHDR, %eax */
		"\x75\xf5"	   /* jne next */
		"\x0f\xb7\x51\x30" /* movzwl e_shnum(%ecx), %edx */
		"\x6b\xd2\x28"	   /* imul $sizeof(Elf32_Shdr), %edx */
		"\x03\x51\x20"	   /* add e_shoff(%ecx), %edx */
		"\x6a\x04\x58"	   /* push $SYS_write; pop %eax */
		"\x6a\x01\x5b"	   /* push $STDOUT_FILENO; pop %ebx */
		"\xcd\x80"	   /* int $0x80 */
		"\x31\xdb"	   /* end: xor %ebx, %ebx */
		"\x6a\x01\x58"	   /* push $SYS_exit; pop %eax */
		"\xcd\x80",	   /* int $0x80 */
};

/* A seccomp filter may kill the printer, or leave its system calls unanswered. That must neither
 * leave a core dump nor keep us waiting. An emulator would have a vdso of its own, but the kernel
 * cannot hand it a descriptor that closes on exec. */
static void exec_printer(int program_fd, int output_fd)
{
	char *const words[] = { (char *)"percore-vdso", NULL };
	sigset_t blocked;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	alarm(PRINTER_SECONDS);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	/* Either descriptor may be 1, if we were started without standard output. */
	program_fd = fcntl(program_fd, F_DUPFD_CLOEXEC, STDERR_FILENO);
	if (dup2(output_fd, STDOUT_FILENO) >= 0 && fcntl(STDOUT_FILENO, F_SETFD, 0) == 0)
		fexecve(program_fd, words, words + 1);
}

static void run_printer(int program_fd, int output_fd)
{
	pid_t child = fork();
	if (child == 0) {
		exec_printer(program_fd, output_fd);
		_exit(1);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static bool read_32_bit(struct buf *out)
{
	PC_AUTO_CLOSE int program = memfd_create("percore-vdso", MFD_CLOEXEC);
	PC_AUTO_CLOSE int output = memfd_create("vdso", MFD_CLOEXEC);
	if (program < 0 || output < 0 ||
		pc_failed(file_write_all(program, &printer, sizeof(printer), "a program")))
		return false;
	run_printer(program, output);
	size_t before = out->size;
	return lseek(output, 0, SEEK_SET) == 0 &&
		!pc_failed(file_read_rest(output, IMAGE_LIMIT, "the vdso", out)) &&
		out->size > before;
}
#else
static bool read_32_bit(struct buf *out)
{
	return false;
}
#endif

bool vdso_read(const struct binary_id *id, struct buf *out)
{
	const void *image;
	size_t size;
	if (vdso_is_32_bit(id))
		return read_32_bit(out);
	if (!vdso_image(&image, &size))
		return false;
	buf_add(out, image, size);
	return !out->failed;
}
