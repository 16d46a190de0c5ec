/* percore help, and the text of --help. */
#include "cmd/help.h"

#include "cmd/describe/completion.h"
#include "cmd/describe/manual.h"

enum { PAGE_WIDTH = 80, HELP_COLUMN = 30 };

/* Appends words, wrapped at the page's edge. The line so far fills indent columns. */
static void put_wrapped(struct buf *out, const char *text, size_t indent)
{
	for (size_t column = indent; *text; text += strspn(text, " \n")) {
		size_t length = strcspn(text, " \n");
		if (column > indent && column + 1 + length > PAGE_WIDTH) {
			buf_putc(out, '\n');
			buf_repeat(out, ' ', indent);
			column = indent;
		} else if (column > indent) {
			buf_putc(out, ' ');
			column++;
		}
		buf_add(out, text, length);
		column += length;
		text += length;
		if (text[0] == '\n' && text[1] == '\n') {
			buf_puts(out, "\n\n");
			buf_repeat(out, ' ', indent);
			column = indent;
		}
	}
	buf_putc(out, '\n');
}

static void put_option(struct buf *out, const struct option_spec *spec)
{
	size_t start = out->size;
	if (spec->letter)
		buf_printf(out, "  -%c%s", spec->letter, spec->name ? ", " : "");
	else
		buf_repeat(out, ' ', 6);
	if (spec->name)
		buf_printf(out, "--%s", spec->name);
	if (spec->arg && spec->implied)
		buf_printf(out, "[%s%s]", spec->name ? "=" : "", spec->arg);
	else if (spec->arg)
		buf_printf(out, " %s", spec->arg);

	size_t used = out->size - start;
	if (used + 2 > HELP_COLUMN) {
		buf_putc(out, '\n');
		used = 0;
	}
	buf_repeat(out, ' ', HELP_COLUMN - used);
	put_wrapped(out, spec->help, HELP_COLUMN);
}

/* parent is the name of the command that gathers them, or empty. */
static void put_commands(struct buf *out, const struct command *const *commands, const char *parent)
{
	buf_puts(out, "\nCommands:\n");
	for (; *commands; commands++)
		buf_printf(out, "  %-14s%s\n", command_last_word(*commands), (*commands)->summary);
	buf_printf(out, "\n'percore %s%sCOMMAND --help' lists a command's options.\n", parent,
		*parent ? " " : "");
}

void help_describe_command(const struct command *command, struct buf *out)
{
	const char *lead = "Usage:";
	for (const char *form = command->usage; form; lead = "   or:") {
		int length = (int)strcspn(form, "\n");
		buf_printf(out, "%s percore %s %.*s\n", lead, command->name, length, form);
		form = form[length] ? form + length + 1 : NULL;
	}
	buf_putc(out, '\n');
	put_wrapped(out, command->description, 0);
	if (command->subcommands)
		put_commands(out, command->subcommands, command->name);

	options_for_each (group, spec, &command->syntax) {
		if (spec == option_group_skip(group, group->specs) && group->title)
			buf_printf(out, "\n%s:\n", group->title);
		put_option(out, spec);
	}
	if (command->examples)
		buf_puts(out, "\nExamples:\n");
	for (const char *line = command->examples; line && *line; line += strspn(line, "\n")) {
		int length = (int)strcspn(line, "\n");
		buf_printf(out, "  %.*s\n", length, line);
		line += length;
	}
}

static void describe_program(struct buf *out)
{
	buf_puts(out,
		"Usage: percore COMMAND [OPTIONS]\n\n"
		"A profiler and event counter for Linux, with perf's command lines and files.\n");
	put_commands(out, command_table, "");
}

enum help_format { HELP_TEXT, HELP_MAN, HELP_BASH, HELP_ZSH, HELP_FISH };

static struct pc_error *run_help(struct invocation *call, void *args)
{
	const struct command *command = NULL;
	if (call->operands[0])
		PC_TRY(command_find(call->operands[0], &command));
	/* One manual page describes all the commands that another gathers. */
	if (command && call->operands[1] && *(enum help_format *)args == HELP_TEXT)
		command = command_find_within(command, call->operands[1]) ?: command;

	PC_DEINIT(buf) struct buf out = { 0 };
	switch (*(enum help_format *)args) {
	case HELP_TEXT:
		if (command)
			help_describe_command(command, &out);
		else
			describe_program(&out);
		break;
	case HELP_MAN:
		manual_describe(command, &out);
		break;
	case HELP_BASH:
		completion_for_bash(&out);
		break;
	case HELP_ZSH:
		completion_for_zsh(&out);
		break;
	case HELP_FISH:
		completion_for_fish(&out);
		break;
	}
	return command_print(&out);
}

static const struct option_spec help_options[] = {
	{ .name = "format",
		.arg = "FORMAT",
		.choices = "text|man|bash|zsh|fish",
		.parse = option_choice,
		.help = "text, man for a manual page, or bash, zsh or fish for a completion script" },
	{ 0 },
};

const struct command cmd_help = {
	.name = "help",
	.summary = "list the commands, or one command's options",
	.usage = "[--format FORMAT] [COMMAND]",
	.description = "Lists the commands, or describes one of them.",
	.examples = "percore help --format man record | man -l -\n"
		    "source <(percore help --format bash)",
	.syntax.groups = (const struct option_group[]){ { "Options", help_options }, { 0 } },
	.takes_operands = true,
	.args_size = sizeof(enum help_format),
	.run = run_help,
};
