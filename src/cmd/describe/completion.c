/* Writes completion scripts for bash, zsh and fish. */
#include "cmd/describe/completion.h"

#include "cmd/command.h"

#define LIST_EVENTS "percore list --raw-dump 2>/dev/null"

#define commands_for_each(each) \
	for (const struct command *const *next = command_table, *each; (each = *next); next++)

typedef void command_writer_fn(struct buf *out, const struct command *command);

/* Calls put for each command that has options: one that only gathers others has none. */
static void put_each_runnable(struct buf *out, command_writer_fn *put)
{
	commands_for_each (command) {
		if (command->run)
			put(out, command);
		subcommands_for_each (part, command)
			put(out, part);
	}
}

static void put_subcommand_names(struct buf *out, const struct command *parent)
{
	subcommands_for_each (command, parent)
		buf_printf(out, " %s", command_last_word(command));
}

static void put_choices(struct buf *out, const char *choices)
{
	for (; *choices; choices++)
		buf_putc(out, *choices == '|' ? ' ' : *choices);
}

/* For the inside of single quotes. Each of special gets a backslash. */
static void put_quoted(struct buf *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			buf_putc(out, '\\');
		if (*text == '\'' && !strchr(special, '\''))
			buf_puts(out, "'\\'\'");
		else
			buf_putc(out, *text);
	}
}

static void put_bash_value(
	struct buf *out, const struct command *command, const struct option_spec *spec)
{
	static const char *const actions[] = {
		[COMPLETE_FILE] = "-f",
		[COMPLETE_FOLDER] = "-d",
		[COMPLETE_EVENT] = ("-P \"${word%\"${word##*,}\"}\" -W \"$(" LIST_EVENTS ")\""),
		[COMPLETE_PID] = "-W \"$(cd /proc && echo [0-9]*)\"",
		[COMPLETE_USER] = "-u",
	};
	buf_putc(out, '\t');
	if (spec->letter)
		buf_printf(out, "'%s:-%c'%s", command->name, spec->letter, spec->name ? "|" : "");
	if (spec->name)
		buf_printf(out, "'%s:--%s'", command->name, spec->name);
	if (spec->complete) {
		buf_printf(out, ") how=(%s)%s ;;\n", actions[spec->complete],
			spec->complete == COMPLETE_EVENT ? " word=${word##*,}" : "");
		return;
	}
	buf_puts(out, ") how=(-W '");
	put_choices(out, spec->choices ?: "");
	buf_puts(out, "') ;;\n");
}

static void put_bash_options(struct buf *out, const struct command *command)
{
	buf_printf(out, "\t'%s') options='--help", command->name);
	options_for_each (group, spec, &command->syntax)
		if (spec->name)
			buf_printf(out, " --%s", spec->name);
	buf_printf(out, "'%s ;;\n", command->syntax.stop_at_operand ? " how=(-c)" : "");
}

static void put_bash_values(struct buf *out, const struct command *command)
{
	options_for_each (group, spec, &command->syntax)
		if (spec->arg && !spec->implied)
			put_bash_value(out, command, spec);
}

void completion_for_bash(struct buf *out)
{
	buf_puts(out,
		"_percore() {\n"
		"\tlocal at=$COMP_CWORD word=${COMP_WORDS[COMP_CWORD]} how=(-f) options= each\n"
		"\t# bash cuts words at : and =, and replaces only the last piece.\n"
		"\twhile ((at > 1)) && [[ $word == :* || ${COMP_WORDS[at - 1]} == : ]]; do\n"
		"\t\tword=${COMP_WORDS[--at]}$word\n"
		"\tdone\n"
		"\tlocal before=${COMP_WORDS[at - 1]} kept=${word%\"${word##*:}\"}\n"
		"\t[[ $before != = ]] || before=${COMP_WORDS[at - 2]}\n"
		"\t[[ $word != = ]] || word=\n"
		"\tlocal name=${COMP_WORDS[1]}\n\tcase $name in\n");
	commands_for_each (command) {
		if (command->run) {
			subcommands_for_each (part, command)
				buf_printf(out,
					"\t%s) [[ $at == 2 || ${COMP_WORDS[2]} != %s ]] || name='%s' ;;&\n",
					command->name, command_last_word(part), part->name);
			continue;
		}
		buf_printf(out, "\t%s) options=--help; ((at == 2)) && how=(-W '", command->name);
		put_subcommand_names(out, command);
		buf_puts(out, "') || name+=\" ${COMP_WORDS[2]}\" ;;\n");
	}
	buf_puts(out, "\tesac\n\tcase $name in\n");
	put_each_runnable(out, put_bash_options);
	buf_puts(out,
		"\tesac\n\t# What follows the workload's name is its own.\n"
		"\tfor ((each = 2; each < at; each++)); do\n"
		"\t\t! type -P -- \"${COMP_WORDS[each]}\" >/dev/null || how=(-f)\n"
		"\tdone\n"
		"\t[[ $at != 1 && $before != help ]] || how=(-W '");
	commands_for_each (command)
		buf_printf(out, " %s", command->name);
	buf_puts(out,
		"')\n\t[[ $word != -* ]] || how=(-W \"$options\")\n"
		"\tcase $name:$before in\n");
	put_each_runnable(out, put_bash_values);
	buf_puts(out,
		"\tesac\n\tmapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$word\")\n"
		"\tCOMPREPLY=(\"${COMPREPLY[@]#\"$kept\"}\")\n}\n"
		"complete -o filenames -F _percore percore\n");
}

static void put_zsh_option(struct buf *out, const struct option_spec *spec, bool by_letter)
{
	static const char *const actions[] = {
		[COMPLETE_NOTHING] = " ",
		[COMPLETE_FILE] = "_files",
		[COMPLETE_FOLDER] = "_directories",
		[COMPLETE_EVENT] = ("{compset -P \"*,\"; compadd -- $(" LIST_EVENTS ")}"),
		[COMPLETE_PID] = "_pids",
		[COMPLETE_USER] = "_users",
	};
	if (by_letter)
		buf_printf(out, " \\\n\t'*-%c%s[", spec->letter,
			!spec->arg	      ? "" :
				spec->implied ? "-" :
						"+");
	else
		buf_printf(out, " \\\n\t'*--%s%s[", spec->name,
			!spec->arg	      ? "" :
				spec->implied ? "=-" :
						"=");
	put_quoted(out, spec->help, "[]:\\");
	buf_putc(out, ']');
	if (spec->arg) {
		buf_puts(out, spec->implied ? "::" : ":");
		put_quoted(out, spec->arg, ":");
		buf_puts(out, spec->choices ? ":(" : ":");
		put_choices(out, spec->choices ?: "");
		buf_puts(out, spec->choices ? ")" : actions[spec->complete]);
	}
	buf_putc(out, '\'');
}

static void put_zsh_menu(struct buf *out, const struct command *const *commands)
{
	buf_puts(out, "\tlocal -a subcommands=(\n");
	for (; *commands; commands++) {
		buf_printf(out, "\t\t'%s:", command_last_word(*commands));
		put_quoted(out, (*commands)->summary, "");
		buf_puts(out, "'\n");
	}
	buf_puts(out, "\t)\n\t_describe command subcommands\n\treturn\nfi\n");
}

static void put_zsh_arguments(struct buf *out, const struct command *command)
{
	buf_printf(out, "'%s') _arguments -s -S '--help[list the options]'", command->name);
	options_for_each (group, spec, &command->syntax) {
		if (spec->letter)
			put_zsh_option(out, spec, true);
		if (spec->name)
			put_zsh_option(out, spec, false);
	}
	if (command->syntax.stop_at_operand || command->takes_operands)
		buf_puts(out,
			command->syntax.stop_at_operand ? " '*::command:_normal'" :
							  " '*:file:_files'");
	buf_puts(out, " ;;\n");
}

void completion_for_zsh(struct buf *out)
{
	buf_puts(out,
		"#compdef percore\n"
		"if ((CURRENT == 2)) || [[ $words[CURRENT-1] == help && $PREFIX != -* ]]; then\n");
	put_zsh_menu(out, command_table);
	buf_puts(out, "shift words\n((CURRENT--))\nlocal name=$words[1]\n");
	commands_for_each (command) {
		if (command->run) {
			subcommands_for_each (part, command)
				buf_printf(out,
					"if [[ \"$name $words[2]\" == '%s' ]] && ((CURRENT > 2)); then\n"
					"\tshift words\n\t((CURRENT--))\n\tname='%s'\nfi\n",
					part->name, part->name);
			continue;
		}
		buf_printf(out, "if [[ $name == %s ]] && ((CURRENT == 2)); then\n", command->name);
		put_zsh_menu(out, command->subcommands);
		buf_printf(out,
			"if [[ $name == %s ]]; then\n"
			"\tshift words\n\t((CURRENT--))\n\tname+=\" $words[1]\"\nfi\n",
			command->name);
	}
	buf_puts(out, "case $name in\n");
	put_each_runnable(out, put_zsh_arguments);
	buf_puts(out, "esac\n");
}

/* Fish looks for a command's word anywhere in the line, where "record" may also be mem's. */
static void put_fish_condition(struct buf *out, const struct command *command)
{
	const char *word = command_last_word(command);
	buf_printf(out, "complete -c percore -n '__fish_seen_subcommand_from %s", word);
	commands_for_each (parent)
		subcommands_for_each (part, parent)
			if (strcmp(command_last_word(part), word) == 0)
				buf_printf(out, "; and %s__fish_seen_subcommand_from %s",
					part == command ? "" : "not ", parent->name);
	buf_putc(out, '\'');
}

static void put_fish_option(
	struct buf *out, const struct command *command, const struct option_spec *spec)
{
	static const char *const actions[] = {
		[COMPLETE_NOTHING] = " -x",
		[COMPLETE_FILE] = " -r -F",
		[COMPLETE_FOLDER] = " -x -a '(__fish_complete_directories)'",
		[COMPLETE_EVENT] = (" -x -a '(" LIST_EVENTS " | string split -n \" \")'"),
		[COMPLETE_PID] = " -x -a '(__fish_complete_pids)'",
		[COMPLETE_USER] = " -x -a '(__fish_complete_users)'",
	};
	put_fish_condition(out, command);
	if (spec->letter)
		buf_printf(out, " -s %c", spec->letter);
	if (spec->name)
		buf_printf(out, " -l %s", spec->name);
	if (spec->arg && !spec->implied)
		buf_puts(out, actions[spec->complete]);
	if (spec->choices) {
		buf_puts(out, " -a '");
		put_choices(out, spec->choices);
		buf_putc(out, '\'');
	}
	buf_puts(out, " -d '");
	put_quoted(out, spec->help, "'\\");
	buf_puts(out, "'\n");
}

static void put_fish_options(struct buf *out, const struct command *command)
{
	options_for_each (group, spec, &command->syntax)
		put_fish_option(out, command, spec);
}

static void put_fish_word(struct buf *out, const struct command *command)
{
	buf_printf(out, " -f -a %s -d '", command_last_word(command));
	put_quoted(out, command->summary, "'\\");
	buf_puts(out, "'\n");
}

void completion_for_fish(struct buf *out)
{
	commands_for_each (command) {
		buf_puts(out, "complete -c percore -n __fish_use_subcommand");
		put_fish_word(out, command);
		subcommands_for_each (part, command) {
			buf_printf(out,
				"complete -c percore -n '__fish_seen_subcommand_from %s; "
				"and not __fish_seen_subcommand_from",
				command->name);
			put_subcommand_names(out, command);
			buf_putc(out, '\'');
			put_fish_word(out, part);
		}
	}
	put_each_runnable(out, put_fish_options);
}
