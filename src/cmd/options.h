/* Option tables: one row gives an option's parsing, help, manual entry and completion.
 *
 * The syntax is perf's: -F99, -F 99, -ag, --freq=99, --freq 99, any prefix of a long name that is
 * unique, and --no-NAME for a flag (or --NAME for a flag named no-NAME). Threads: the main one.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct option_spec;

/** Owns what parsing allocates, until the command has ended. */
struct option_memory {
	struct arena arena;
	VEC(void *) vectors;
};

/** One use of an option. */
struct option_use {
	const struct option_spec *spec;
	const char *text; /* lives as long as the process; NULL for a flag */
	bool negated;	  /* only for a flag */
	struct option_memory *memory;
};

/** Stores a use in field, which is at the row's offset. The caller adds the option's name to
 * errors. */
typedef struct pc_error *option_parse_fn(const struct option_use *use, void *field);

enum option_completion {
	COMPLETE_NOTHING, /* or the row's choices */
	COMPLETE_FILE,
	COMPLETE_FOLDER,
	COMPLETE_EVENT,
	COMPLETE_PID,
	COMPLETE_USER,
};

struct option_spec {
	const char *name;  /* the long name; may be NULL */
	const char *alias; /* a second long name, left out of help */
	const char *arg;   /* what help calls the value; NULL makes it a flag */
	const char *
		implied; /* if set, the value may be left out and is then this; it must be joined */
	const char *choices; /* "a|b|c": for option_choice, and for completion */
	const char *help;    /* one line, in lower case */
	const char *manual;  /* further sentences for the manual page; may be NULL */
	option_parse_fn *parse;
	size_t offset;
	int64_t least, most; /* for numbers; a most of 0 means the type's own limit */
	enum option_completion complete;
	char letter;	 /* may be 0 */
	bool takes_next; /* with implied: a next word that does not start with '-' is the value too
			  */
	bool yields;	 /* a prefix that fits another name too means that one, as it always has */
};

/** A table and the struct that it fills. Tables end with a row without a parse function. */
struct option_group {
	const char *title;
	const struct option_spec *specs;
	size_t offset;	    /* of that struct in the command's arguments */
	const char *except; /* the long names of rows that this command leaves out: "pid tid" */
};

/** A flag that may be given, negated, or left to a default. */
enum tristate { TRISTATE_UNSET, TRISTATE_OFF, TRISTATE_ON };

option_parse_fn option_flag;	      /* bool */
option_parse_fn option_opposite_flag; /* bool, which --no-NAME sets */
option_parse_fn option_tristate;      /* enum tristate */
option_parse_fn option_count;	      /* unsigned: how often it was given */
option_parse_fn option_no_effect; /* no field: for a perf option that cannot change our answer */
option_parse_fn option_string;	  /* const char * */
option_parse_fn option_strings;	  /* struct string_vec: one item for each use */
option_parse_fn option_names;	 /* struct string_vec: a list; file://PATH adds that file's lines */
option_parse_fn option_id_list;	 /* struct u32_vec: a list of numbers from least to most */
option_parse_fn option_int;	 /* int */
option_parse_fn option_unsigned; /* unsigned */
option_parse_fn option_u64;	 /* uint64_t */
option_parse_fn option_percent;	 /* double, up to most; a % may follow */
option_parse_fn option_size;	 /* uint64_t bytes */
option_parse_fn option_seconds;	 /* uint64_t ns; a bare number is in seconds */
option_parse_fn option_milliseconds; /* int or unsigned; a bare number is in milliseconds */
option_parse_fn option_choice;	     /* int or enum: the position among the row's choices */
option_parse_fn option_cpus;	     /* struct cpuset, which is then not empty */

/** For parse functions that fill a vector: has it released with the option memory. */
PC_CHECKED struct pc_error *option_own_vec(const struct option_use *use, void *vec);

struct option_syntax {
	const struct option_group *groups; /* ends with a row without specs; may be NULL */
	/** perf's options that we lack, which are refused by name: "b,branch-any kcore ...". */
	const char *absent;
	bool stop_at_operand; /* the first plain word starts a command line of its own */
};

/** Fills args from words, which ends with NULL. Moves the operands to its start, and ends them with
 * NULL. -h or --help ends parsing and sets *ret_help, unless a row has that name. */
PC_CHECKED struct pc_error *options_parse(const struct option_syntax *syntax, char **words,
	struct option_memory *memory, void *args, bool *ret_help);

/** A way in which options can contradict each other. */
struct option_rule {
	bool broken;
	const char *message, *remedy;
};

/** The first rule that is broken, as a PC_ERROR_USAGE. */
PC_CHECKED struct pc_error *options_check(const struct option_rule *rules, size_t count);

void option_memory_deinit(struct option_memory *memory);

/** The first row from spec on that the group does not leave out, or the end of its table. */
const struct option_spec *option_group_skip(
	const struct option_group *group, const struct option_spec *spec);

/** Runs the next statement for each row of each group. */
#define options_for_each(group, spec, syntax)                                                     \
	for (const struct option_group *group = (syntax)->groups; group && group->specs; group++) \
		for (const struct option_spec *spec = option_group_skip(group, group->specs);     \
			spec->parse; spec = option_group_skip(group, spec + 1))
