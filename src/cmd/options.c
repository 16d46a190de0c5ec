/* Matches the words of a command line against option tables. */
#include "cmd/options.h"

#include <stdio.h>

#include "base/nearest.h"
#include "base/text.h"

struct parser {
	const struct option_syntax *syntax;
	struct option_memory *memory;
	void *args;
	char **next;
	bool help;
};

struct match {
	const struct option_group *group;
	const struct option_spec *spec;
	bool negated;
};

static bool lists_word(const char *list, const char *word)
{
	for (size_t length; *list; list += length + strspn(list + length, " ")) {
		length = strcspn(list, " ");
		if (strncmp(list, word, length) == 0 && !word[length])
			return true;
	}
	return false;
}

const struct option_spec *option_group_skip(
	const struct option_group *group, const struct option_spec *spec)
{
	while (group->except && spec->name && lists_word(group->except, spec->name))
		spec++;
	return spec;
}

static struct pc_error *apply(
	struct parser *parser, struct match match, const char *typed, const char *text)
{
	const struct option_spec *spec = match.spec;
	if (!spec->arg && text)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "%s takes no value", typed);
	if (spec->arg && !text) {
		const char *next = *parser->next;
		if (next && (!spec->implied || (spec->takes_next && *next != '-')))
			text = *parser->next++;
		else if (spec->implied)
			text = spec->implied;
		else
			return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "%s needs a value: %s",
				typed, spec->arg);
	}
	const struct option_use use = { spec, text, match.negated, parser->memory };
	void *field = (char *)parser->args + match.group->offset + spec->offset;
	return pc_error_wrap(spec->parse(&use, field), "%s", typed);
}

enum likeness { EXACT, OPPOSITE, PREFIX };

static bool is_like(const char *full, const char *name, enum likeness likeness)
{
	if (likeness != OPPOSITE)
		return likeness == EXACT ? strcmp(full, name) == 0 : text_starts_with(full, name);
	return (text_starts_with(name, "no-") && strcmp(name + 3, full) == 0) ||
		(text_starts_with(full, "no-") && strcmp(full + 3, name) == 0);
}

/* The refusal for one of perf's options that we lack, or NULL if name is not among them. */
static struct pc_error *refuse_absent(
	const struct parser *parser, const char *name, enum likeness likeness)
{
	for (const char *at = parser->syntax->absent; at && *at; at += strspn(at, " ")) {
		size_t length = strcspn(at, " "), skip = length > 1 && at[1] == ',' ? 2 : 0;
		char full[NEAREST_NAME_SIZE];
		snprintf(full, sizeof(full), "%.*s", (int)(length - skip), at + skip);
		if ((skip && name[0] == at[0] && !name[1]) || is_like(full, name, likeness))
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("leave it out, or use perf for this"),
				"perf's option %s%.*s%s%s%s is not supported", skip ? "-" : "",
				skip ? 1 : 0, at, skip ? "/" : "", full[1] ? "--" : "-", full);
		at += length;
	}
	return NULL;
}

static struct pc_error *refuse_unknown(const struct parser *parser, const char *typed)
{
	struct nearest nearest = { .typed = typed + strspn(typed, "-") };
	options_for_each (group, spec, parser->syntax) {
		char spelling[NEAREST_NAME_SIZE];
		if (!spec->name || !nearest.typed[0] || !nearest.typed[1])
			continue;
		snprintf(spelling, sizeof(spelling), "--%s", spec->name);
		nearest_offer(&nearest, spec->name, spelling);
	}
	return nearest_advise(&nearest,
		pc_error_new(PC_ERROR_USAGE, PC_REMEDY("--help lists the options"),
			"unknown option %s", typed));
}

static struct match find_letter(const struct parser *parser, char letter)
{
	options_for_each (group, spec, parser->syntax)
		if (spec->letter == letter)
			return (struct match){ group, spec, false };
	return (struct match){ 0 };
}

static struct pc_error *parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters && !parser->help; letters++) {
		const char typed[] = { '-', *letters, '\0' };
		struct match match = find_letter(parser, *letters);
		if (match.spec && match.spec->arg)
			return apply(parser, match, typed, letters[1] ? letters + 1 : NULL);
		if (match.spec)
			PC_TRY(apply(parser, match, typed, NULL));
		else if (*letters == 'h')
			parser->help = true;
		else
			return refuse_absent(parser, typed + 1, EXACT) ?:
				refuse_unknown(parser, typed);
	}
	return NULL;
}

static bool is_named(
	const struct option_spec *spec, const char *full, const char *name, enum likeness likeness)
{
	bool has_opposite = !spec->arg && spec->parse != option_no_effect;
	return full && (likeness != OPPOSITE || has_opposite) && is_like(full, name, likeness);
}

/* Finds the first two rows with such a name. Those that yield count only if no other does. */
static void find_name(const struct parser *parser, const char *name, enum likeness likeness,
	struct match found[2])
{
	size_t count = 0;
	for (int yielding = 0; yielding < 2 && !count; yielding++) {
		options_for_each (group, spec, parser->syntax)
			if (count < 2 && spec->yields == yielding &&
				(is_named(spec, spec->name, name, likeness) ||
					is_named(spec, spec->alias, name, likeness)))
				found[count++] =
					(struct match){ group, spec, likeness == OPPOSITE };
	}
}

static struct pc_error *parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	const char *typed = arena_text(&parser->memory->arena, word, (size_t)(equals - word));
	PC_TRY_ALLOC(typed);
	const char *name = typed + 2;

	struct match found[2] = { 0 };
	find_name(parser, name, EXACT, found);
	if (!found[0].spec)
		find_name(parser, name, OPPOSITE, found);
	if (!found[0].spec && strcmp(name, "help") == 0) {
		parser->help = true;
		return NULL;
	}
	if (!found[0].spec && *name) {
		PC_TRY(refuse_absent(parser, name, EXACT));
		find_name(parser, name, PREFIX, found);
		if (found[1].spec)
			return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
				"%s could be --%s or --%s", typed, found[0].spec->name,
				found[1].spec->name);
		if (!found[0].spec)
			PC_TRY(refuse_absent(parser, name, OPPOSITE) ?:
					refuse_absent(parser, name, PREFIX));
	}
	if (!found[0].spec)
		return refuse_unknown(parser, typed);
	return apply(parser, found[0], typed, *equals ? equals + 1 : NULL);
}

struct pc_error *options_parse(const struct option_syntax *syntax, char **words,
	struct option_memory *memory, void *args, bool *ret_help)
{
	struct parser parser = { .syntax = syntax, .memory = memory, .args = args, .next = words };
	char **operands = words;
	bool ended = false;
	while (*parser.next && !parser.help) {
		char *word = *parser.next++;
		if (ended || word[0] != '-' || !word[1]) {
			*operands++ = word;
			ended |= syntax->stop_at_operand;
		} else if (strcmp(word, "--") == 0) {
			ended = true;
		} else {
			PC_TRY(word[1] == '-' ? parse_long(&parser, word) :
						parse_letters(&parser, word + 1));
		}
	}
	*operands = NULL;
	*ret_help = parser.help;
	return NULL;
}

struct pc_error *options_check(const struct option_rule *rules, size_t count)
{
	for (const struct option_rule *rule = rules; rule < rules + count; rule++)
		if (rule->broken)
			return pc_error_new(PC_ERROR_USAGE, rule->remedy, "%s", rule->message);
	return NULL;
}
