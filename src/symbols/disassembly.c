/* Runs objdump on machine code, and parses what it prints. */
#include "symbols/disassembly.h"

#include <elf.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/hex.h"

enum { OUTPUT_LIMIT = 1 << 30 };

static const char *machine_name(uint16_t machine)
{
	switch (machine) {
	case EM_X86_64:
		return "i386:x86-64";
	case EM_386:
		return "i386";
	case EM_AARCH64:
		return "aarch64";
	default:
		return NULL;
	}
}

/** Returns an errno, as posix_spawn() does. */
static int spawn(const char *const *words, int input_fd, int output_fd, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	int failure = posix_spawn_file_actions_init(&actions);
	if (failure)
		return failure;
	failure = posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
	for (int fd = STDOUT_FILENO; !failure && fd <= STDERR_FILENO; fd++)
		failure = posix_spawn_file_actions_adddup2(&actions, output_fd, fd);
	if (!failure)
		failure =
			posix_spawnp(ret, words[0], &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	return failure;
}

static struct pc_error *run(const char *const *words, int input_fd, struct buf *out)
{
	const char *remedy =
		PC_REMEDY("install binutils, or name an objdump for this code with --objdump");
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make a pipe");
	pid_t pid;
	int failure = spawn(words, input_fd, ends[1], &pid);
	pc_close(&ends[1]);
	struct pc_error *error = failure ? pc_error_os(failure, remedy, "cannot run %s", words[0]) :
					   file_read_rest(ends[0], OUTPUT_LIMIT, words[0], out);
	pc_close(&ends[0]);
	int status = 0;
	while (!failure && waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	if (error || !status)
		return error;
	const char *said = buf_string(out);
	const char *complaint = strstr(said, "objdump: ") ?: said;
	return pc_error_new(PC_ERROR_UNSUPPORTED, remedy, "%s failed: %.*s", words[0],
		(int)PC_MIN(strcspn(complaint, "\n"), 200), complaint);
}

static bool is_branch(const char *text, uint16_t machine)
{
	static const char *const x86[] = { "j", "call", "loop", "bnd ", "xbegin", NULL };
	static const char *const arm64[] = { "b ", "b.", "bl ", "cbz", "cbnz", "tbz", "tbnz",
		NULL };
	for (const char *const *start = machine == EM_AARCH64 ? arm64 : x86; *start; start++)
		if (text_starts_with(text, *start))
			return true;
	return false;
}

static uint64_t target_of(const char *text, uint16_t machine)
{
	const char *last = strrchr(text, ' '), *end = text + strlen(text);
	uint64_t target;
	if (!last || !text_starts_with(last, " 0x") || strstr(text, " # ") ||
		!is_branch(text, machine))
		return 0;
	last += 3;
	return hex_take(&last, end, &target) && last == end ? target : 0;
}

/** A line is "  ADDRESS:<tab>TEXT". */
static struct pc_error *parse_line(
	char *line, uint16_t machine, struct arena *arena, struct instructions *out)
{
	const char *at = line + strspn(line, " ");
	char *end = strstr(line, "//") ?: line + strlen(line);
	struct instruction instruction;
	if (!hex_take(&at, end, &instruction.address) || !text_starts_with(at, ":\t"))
		return NULL;
	at += 2;
	for (char *tab = line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	while (end > at && end[-1] == ' ')
		end--;
	instruction.text = arena_text(arena, at, (size_t)(end - at));
	PC_TRY_ALLOC(instruction.text);
	instruction.target = target_of(instruction.text, machine);
	PC_TRY_ALLOC(vec_push(out, instruction));
	return NULL;
}

struct pc_error *disassemble(const struct machine_code *code,
	const struct disassembly_options *options, struct arena *arena, struct instructions *out)
{
	const char *machine = machine_name(code->machine);
	if (!machine)
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_NO_REMEDY,
			"only x86 and arm64 code can be disassembled");
	PC_AUTO_CLOSE int fd = memfd_create("code", MFD_CLOEXEC);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make a file for objdump");
	PC_TRY(file_write_all(fd, code->bytes, code->size, "the file for objdump"));

	char shift[48];
	snprintf(shift, sizeof(shift), "--adjust-vma=0x%" PRIx64, code->address);
	const char *words[] = { options->objdump ?: "objdump", "-D", "-z", "-b", "binary", "-m",
		machine, "--no-show-raw-insn", shift, "/proc/self/fd/0",
		options->style ? "-M" : NULL, options->style, NULL };
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_TRY(run(words, fd, &text));
	buf_putc(&text, '\0');
	PC_TRY(buf_check(&text));
	char *rest = text.bytes;
	for (char *line; (line = strsep(&rest, "\n"));)
		PC_TRY(parse_line(line, code->machine, arena, out));
	return NULL;
}
