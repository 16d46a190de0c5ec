/* Writes manual pages with the man macros. */
#include "cmd/describe/manual.h"

#include <ctype.h>

#include "config.h"

/* Hyphenation would split the names of options and events. */
#define AFTER_TITLE " 1 \"\" \"percore " PERCORE_VERSION "\" \"percore manual\"\n.nh\n.ad l\n"

static void put_roff(struct buf *out, const char *text, size_t length)
{
	for (const char *end = text + length; text < end; text++) {
		bool starts_line = out->size && out->bytes[out->size - 1] == '\n';
		if (starts_line && (*text == '.' || *text == '\''))
			buf_puts(out, "\\&");
		if (starts_line && *text == '\n')
			buf_puts(out, ".PP");
		if (*text == '\\' || *text == '-')
			buf_puts(out, *text == '-' ? "\\-" : "\\e");
		else
			buf_putc(out, *text);
	}
}

static void put_between(struct buf *out, const char *before, const char *text, const char *after)
{
	buf_puts(out, before);
	put_roff(out, text, strlen(text));
	buf_puts(out, after);
}

static void put_option(struct buf *out, const struct option_spec *spec)
{
	buf_puts(out, ".TP\n");
	if (spec->letter)
		buf_printf(out, "\\fB\\-%c\\fR%s", spec->letter, spec->name ? ", " : "");
	if (spec->name)
		put_between(out, "\\fB\\-\\-", spec->name, "\\fR");
	if (spec->alias)
		put_between(out, ", \\fB\\-\\-", spec->alias, "\\fR");
	if (spec->arg && spec->implied)
		put_between(out, spec->name ? "[=\\fI" : "[\\fI", spec->arg, "\\fR]");
	else if (spec->arg)
		put_between(out, " \\fI", spec->arg, "\\fR");
	put_between(out, "\n", spec->help, "\n");
	if (spec->manual)
		put_between(out, ".IP\n", spec->manual, "\n");
}

static void put_usage(const struct command *command, struct buf *out)
{
	for (const char *form = command->usage; form;) {
		size_t length = strcspn(form, "\n");
		put_between(out, "\\fBpercore ", command->name, "\\fR ");
		put_roff(out, form, length);
		form = form[length] ? form + length + 1 : NULL;
		buf_puts(out, form ? "\n.br\n" : "\n");
	}
}

static void put_options(const struct command *command, struct buf *out)
{
	options_for_each (group, spec, &command->syntax) {
		if (spec == option_group_skip(group, group->specs) && group->title &&
			strcmp(group->title, "Options") != 0)
			put_between(out, ".SS ", group->title, "\n");
		put_option(out, spec);
	}
}

static void put_examples(const struct command *command, const char *heading, struct buf *out)
{
	if (!command->examples)
		return;
	buf_puts(out, heading);
	put_between(out, ".nf\n", command->examples, "");
	buf_puts(out, out->size && out->bytes[out->size - 1] == '\n' ? ".fi\n" : "\n.fi\n");
}

static void put_capitals(struct buf *out, const char *before, const char *text, const char *after)
{
	buf_puts(out, before);
	for (; *text; text++)
		buf_putc(out, (char)toupper(*text));
	buf_puts(out, after);
}

static void describe_command(const struct command *command, struct buf *out)
{
	put_capitals(out, ".TH PERCORE\\-", command->name, AFTER_TITLE);
	put_between(out, ".SH NAME\npercore\\-", command->name, " \\- ");
	put_between(out, "", command->summary, "\n.SH SYNOPSIS\n");
	put_usage(command, out);
	put_between(out, ".SH DESCRIPTION\n", command->description, "\n");
	if (command->syntax.groups)
		buf_puts(out, ".SH OPTIONS\n");
	put_options(command, out);
	put_examples(command, ".SH EXAMPLES\n", out);
	subcommands_for_each (part, command) {
		put_capitals(out, ".SH ", part->name, "\n");
		put_usage(part, out);
		put_between(out, ".PP\n", part->description, "\n");
		put_options(part, out);
		put_examples(part, ".SS Examples\n", out);
	}
	buf_puts(out, ".SH SEE ALSO\n.BR percore (1)\n");
}

static const struct {
	const char *names, *meaning;
} variables[] = {
	{ "DEBUGINFOD_URLS", "servers to ask for missing binaries, debug files and sources" },
	{ "DEBUGINFOD_TIMEOUT", "seconds for which such a server may send nothing" },
	{ "NO_COLOR", "turns colours off" },
	{ "PERCORE_CACHE",
		"where recorded binaries are kept; by default percore in $XDG_CACHE_HOME or ~/.cache" },
	{ "PERCORE_CACHE_SIZE", "the size to which that cache is trimmed" },
	{ "PERCORE_EVENT_MIRROR", "where list --update finds the vendor's repository" },
	{ "PERCORE_EVENT_TABLES",
		"the folder of the vendors' tables; by default percore/events in $XDG_DATA_HOME or "
		"~/.local/share" },
	{ "PERCORE_PUSH_TOKEN", "the token for record --push" },
	{ "PERF_BUILDID_DIR", "perf's cache, which is searched too; by default ~/.debug" },
	{ "PERF_PAGER, PAGER", "shows long output on a terminal; by default less" },
};

static void describe_program(struct buf *out)
{
	buf_puts(out,
		".TH PERCORE" AFTER_TITLE
		".SH NAME\npercore \\- profile and count events, per CPU\n"
		".SH SYNOPSIS\n\\fBpercore\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
		".SH DESCRIPTION\n"
		"percore is a sampling profiler and event counter for Linux.\n"
		"It takes perf's command lines, and reads and writes perf's files.\n"
		"Each CPU has a thread, a ring and a file of its own.\n"
		".SH COMMANDS\n");
	for (const struct command *const *command = command_table; *command; command++) {
		put_between(out, ".TP\n\\fBpercore\\-", (*command)->name, "\\fR(1)\n");
		put_between(out, "", (*command)->summary, "\n");
	}
	buf_puts(out,
		".SH EXIT STATUS\n"
		"0 on success, 129 for a bad command line, and otherwise 1.\n"
		"A command that runs a workload ends as the workload did.\n"
		"\\fBpercore diff \\-\\-fail\\-above\\fR gives 3 if something grew.\n"
		".SH ENVIRONMENT\n");
	for (size_t i = 0; i < PC_COUNT(variables); i++) {
		put_between(out, ".TP\n\\fB", variables[i].names, "\\fR\n");
		put_between(out, "", variables[i].meaning, "\n");
	}
	put_between(out, ".SH SEE ALSO\nA tutorial, recipes and the full manual are in\n\\fI",
		PERCORE_DOC_FOLDER, "\\fR.\n");
}

void manual_describe(const struct command *command, struct buf *out)
{
	if (command)
		describe_command(command, out);
	else
		describe_program(out);
}
