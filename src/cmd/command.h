/* What a subcommand is, and what it is given. Threads: the main one, except for the notes. */
#pragma once

#include "base/buf.h"
#include "base/notes.h"
#include "base/parallel.h"
#include "cmd/options.h"

/** The status after a bad command line, as in perf. */
#define EXIT_USAGE 129

/** One run of a subcommand. */
struct invocation {
	char **operands;	   /* the words that are not options; ends with NULL */
	char *const *command_line; /* all of it as typed, from the program's name; ends with NULL */
	struct arena *arena;	   /* lives until the process ends */
	struct option_memory *memory; /* holds that arena, and what the options allocated */
	const struct notes *notes;    /* prints to standard error */
	struct thread_pool *pool;     /* made by command_pool(); main destroys it */
	bool as_perf;		      /* the program was called by perf's name */

	/* The command sets these. */
	bool quiet;	 /* hides NOTE_INFO; set it before any thread starts */
	int exit_status; /* if it is still 0 after an error, main chooses */
	int exit_signal; /* if not 0, the process ends by dying of this signal */
};

struct command {
	const char *name;
	const char *summary;	 /* one line, in lower case */
	const char *usage;	 /* what follows "percore NAME"; a newline starts another form */
	const char *description; /* paragraphs that a blank line parts; help wraps them */
	const char *examples;	 /* whole command lines, one a line; may be NULL */
	struct option_syntax syntax;
	bool takes_operands; /* else a plain word is refused; stop_at_operand implies it */
	size_t args_size;
	const void *defaults; /* args_size bytes, or NULL for zeroes */

	/** args is the struct that the option tables filled. main prints the error. */
	struct pc_error *(*run)(struct invocation *call, void *args);

	/** The commands that it gathers, which are named as in "mem record". Ends with NULL. If it
	 * only gathers, it has no options and no run. */
	const struct command *const *subcommands;
};

/** Runs the next statement for each command that parent gathers. */
#define subcommands_for_each(each, parent)                                            \
	for (const struct command *const *next_##each = (parent)->subcommands, *each; \
		next_##each && (each = *next_##each); next_##each++)

/** Every subcommand, in the order of help. Ends with NULL. */
extern const struct command *const command_table[];

/** The command of that name. Errors: PC_ERROR_USAGE, with the nearest name. */
PC_CHECKED struct pc_error *command_find(const char *name, const struct command **ret);

/** The one that parent gathers under this word, or its first three letters or more; or NULL. */
const struct command *command_find_within(const struct command *parent, const char *word);

/** "record" for both record and mem record. */
const char *command_last_word(const struct command *command);

/** The one pool of this run. The first call sets its size, as for thread_pool_create(). */
static inline struct thread_pool *command_pool(struct invocation *call, unsigned jobs)
{
	if (!call->pool)
		call->pool = thread_pool_create(jobs);
	return call->pool;
}

/** Writes out to standard output, and empties it. */
PC_CHECKED static inline struct pc_error *command_print(struct buf *out)
{
	return buf_flush(out, STDOUT_FILENO, "the output");
}
