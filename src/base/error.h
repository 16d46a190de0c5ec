/* Errors as values, each with a cause and, where there is one, a remedy.
 *
 * A function that can fail returns NULL, or an error that the caller owns. Only cmd/ prints one.
 * Threads: an error belongs to one thread at a time; these functions are safe from any.
 */
#pragma once

#include "base/macros.h"
#include "base/scope.h"

enum pc_error_code {
	PC_ERROR_NO_MEMORY,
	PC_ERROR_OS,	      /* a system call failed: see os_errno */
	PC_ERROR_USAGE,	      /* the command line asks for something malformed or impossible */
	PC_ERROR_CORRUPT,     /* input breaks its format */
	PC_ERROR_UNSUPPORTED, /* this machine, kernel or build lacks the feature */
	PC_ERROR_LIMIT,	      /* a stated limit was passed */
	PC_ERROR_NOT_FOUND,
};

struct pc_error {
	enum pc_error_code code;
	int os_errno;	     /* 0 unless the code is PC_ERROR_OS */
	const char *message; /* lower case, no full stop; may hold untrusted bytes */
	const char *remedy;  /* an instruction to the user, or NULL */
};

#define PC_REMEDY(text) (text)
#define PC_NO_REMEDY NULL

/** Makes an error; the remedy is copied. Never NULL: without memory it is pc_error_no_memory(). */
PC_CHECKED PC_NEVER_NULL PC_PRINTF(3, 4) struct pc_error *pc_error_new(
	enum pc_error_code code, const char *remedy, const char *format, ...);

/** Makes a PC_ERROR_OS whose message ends with the text of os_errno. */
PC_CHECKED PC_NEVER_NULL PC_PRINTF(3, 4) struct pc_error *pc_error_os(
	int os_errno, const char *remedy, const char *format, ...);

/** Allocates nothing. Destroying the result is allowed and does nothing. */
PC_CHECKED PC_NEVER_NULL struct pc_error *pc_error_no_memory(void);

/** Consumes error and returns it with "CONTEXT: " before its message. NULL stays NULL. */
PC_CHECKED PC_PRINTF(2, 3) struct pc_error *pc_error_wrap(
	struct pc_error *error, const char *format, ...);

/** Consumes error and returns it with this remedy in place of its own. NULL stays NULL. */
PC_CHECKED PC_PRINTF(2, 3) struct pc_error *pc_error_advise(
	struct pc_error *error, const char *format, ...);

/** Consumes both and returns the first that is not NULL: for clean-up that can itself fail. */
PC_CHECKED struct pc_error *pc_error_first(struct pc_error *first, struct pc_error *second);

void pc_error_destroy(struct pc_error *error);
PC_DEFINE_SCOPED(pc_error)

/** Consumes error and tells whether there was one: for attempts that have a fallback. */
static inline bool pc_failed(struct pc_error *error)
{
	if (!error)
		return false;
	pc_error_destroy(error);
	return true;
}

/** Passes a failure up to the caller. */
#define PC_TRY(call)                                  \
	do {                                          \
		struct pc_error *try_error_ = (call); \
		if (PC_UNLIKELY(try_error_))          \
			return try_error_;            \
	} while (0)

/** Returns "out of memory" unless an allocation gave a pointer, or true. */
#define PC_TRY_ALLOC(succeeded)                      \
	do {                                         \
		if (PC_UNLIKELY(!(succeeded)))       \
			return pc_error_no_memory(); \
	} while (0)
