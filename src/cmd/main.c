/* Runs a subcommand; the one place that prints errors and notes, and ends the process. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/help.h"

/* A line that starts with a space keeps its break, so that a message can mark a position. */
static void put_message(struct buf *out, const char *prefix, const char *message)
{
	buf_puts(out, prefix);
	PC_AUTO_FREE char *copy = strstr(message, "\n ") ? strdup(message) : NULL;
	char *line = copy;
	for (char *end; line && (end = strstr(line, "\n ")); line = end + 1) {
		*end = '\0';
		text_put_printable(out, line);
		buf_putc(out, '\n');
	}
	text_put_printable(out, line ?: message);
	buf_putc(out, '\n');
}

/* One write for all of it, so that the lines of different threads do not mix. */
static void print_message(const char *prefix, const char *message, const char *remedy)
{
	PC_DEINIT(buf) struct buf out = { 0 };
	put_message(&out, prefix, message);
	if (remedy)
		put_message(&out, "  fix: ", remedy);
	static const char last_resort[] = "percore: out of memory\n";
	pc_error_destroy(file_write_all(STDERR_FILENO, out.failed ? last_resort : out.bytes,
		out.failed ? sizeof(last_resort) - 1 : out.size, "standard error"));
}

static void print_note(void *context, enum note_level level, const char *text)
{
	const struct invocation *call = context;
	if (level == NOTE_WARNING || !call->quiet)
		print_message(
			level == NOTE_WARNING ? "percore: warning: " : "percore: ", text, NULL);
}

static const char *command_name(const char *word)
{
	if (!word || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
		return "help";
	return strcmp(word, "--version") == 0 || strcmp(word, "-v") == 0 ? "version" : word;
}

static struct pc_error *refuse_operand(const struct command *command, const char *word)
{
	struct pc_error *error =
		pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "unexpected word '%s'", word);
	options_for_each (group, spec, &command->syntax)
		if (spec->name && strcmp(spec->name, "input") == 0 && access(word, F_OK) == 0)
			return pc_error_advise(error, "to read that recording, write -i %s", word);
	return pc_error_advise(error, "see 'percore %s --help'", command->name);
}

/* Takes the word that names one of parent's commands out of words, or gives NULL. As in perf, that
 * command's options may stand before it. Where parent runs programs itself, only a first word that
 * is the whole name counts. */
static const struct command *take_subcommand(const struct command *parent, char **words)
{
	for (char **word = words; *word && strcmp(*word, "--") != 0; word++) {
		const struct command *found = command_find_within(parent, *word);
		if (parent->run && (!found || strcmp(command_last_word(found), *word) != 0))
			return NULL;
		for (; found && *word; word++)
			word[0] = word[1];
		if (found || words[0][0] != '-')
			return found;
	}
	return NULL;
}

static struct pc_error *refuse_subcommand(const struct command *parent, const char *word)
{
	PC_DEINIT(buf) struct buf remedy = { 0 };
	subcommands_for_each (command, parent)
		buf_printf(&remedy, "%s'percore %s'", remedy.size ? " or " : "use ", command->name);
	if (word && word[0] != '-')
		return pc_error_new(PC_ERROR_USAGE, buf_string(&remedy), "%s has no command '%s'",
			parent->name, word);
	return pc_error_new(
		PC_ERROR_USAGE, buf_string(&remedy), "%s needs one of its commands", parent->name);
}

static struct pc_error *run(struct invocation *call, struct option_memory *memory, int argc)
{
	int first = 1;
	if (argc > 1 && strcmp(call->command_line[1], "--no-pager") == 0) {
		setenv("PERF_PAGER", "cat", 1);
		first++;
	}
	const struct command *command;
	PC_TRY(command_find(
		command_name(first < argc ? call->command_line[first] : NULL), &command));

	size_t count = (size_t)PC_MAX(argc - first - 1, 0);
	call->operands = arena_alloc(&memory->arena, count + 1, sizeof(char *));
	PC_TRY_ALLOC(call->operands);
	for (size_t i = 0; i < count; i++)
		call->operands[i] = call->command_line[first + 1 + i];
	if (command->subcommands)
		command = take_subcommand(command, call->operands) ?: command;
	const char *word = call->operands[0];
	if (!command->run && (!word || strcmp(command_name(word), "help") != 0))
		return refuse_subcommand(command, word);
	void *args = arena_alloc(&memory->arena, 1, command->args_size);
	PC_TRY_ALLOC(args);
	if (command->defaults)
		memcpy(args, command->defaults, command->args_size);

	bool help;
	PC_TRY(options_parse(&command->syntax, call->operands, memory, args, &help));
	if (help || !command->run) {
		PC_DEINIT(buf) struct buf out = { 0 };
		help_describe_command(command, &out);
		return command_print(&out);
	}
	if (call->operands[0] && !command->takes_operands && !command->syntax.stop_at_operand)
		return refuse_operand(command, call->operands[0]);
	return command->run(call, args);
}

static void die_of(int signal_number)
{
	/* The workload's core file is the one that matters; ours would replace it. */
	prctl(PR_SET_DUMPABLE, 0);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, signal_number);
	signal(signal_number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(signal_number);
}

/* A file that got the number of a closed stream would get our messages too. The stand-ins fail as
 * closed streams do, and the workload does not inherit them. */
static void hold_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) != fd)
			return;
}

int main(int argc, char **argv)
{
	hold_closed_streams();
	PC_DEINIT(option_memory) struct option_memory memory = { 0 };
	struct invocation call = {
		.command_line = argv,
		.arena = &memory.arena,
		.memory = &memory,
		.as_perf = argc > 0 && strcmp(text_base_name(argv[0]), "perf") == 0,
	};
	const struct notes notes = { print_note, &call };
	call.notes = &notes;

	PC_SCOPED(pc_error) struct pc_error *error = run(&call, &memory, argc);
	thread_pool_destroy(call.pool);
	if (error) {
		print_message("percore: error: ", error->message, error->remedy);
		if (!call.exit_status)
			call.exit_status =
				error->code == PC_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
	}
	if (call.exit_signal) {
		die_of(call.exit_signal);
		return 128 + call.exit_signal;
	}
	return call.exit_status;
}
