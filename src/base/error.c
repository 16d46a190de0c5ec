/* Builds error values. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct pc_error no_memory = {
	.code = PC_ERROR_NO_MEMORY,
	.message = "out of memory",
	.remedy = "free some memory, or raise the limit (ulimit -v, or the cgroup's memory.max)",
};

struct pc_error *pc_error_no_memory(void)
{
	return (struct pc_error *)&no_memory;
}

/* One block holds the error and its strings. The message is head, or "head: tail". */
static struct pc_error *assemble(enum pc_error_code code, int os_errno, const char *head,
	const char *tail, const char *remedy)
{
	if (!head)
		return pc_error_no_memory();
	size_t message_size = strlen(head) + (tail ? 2 + strlen(tail) : 0) + 1;
	size_t remedy_size = remedy ? strlen(remedy) + 1 : 0;
	struct pc_error *error = malloc(sizeof(*error) + message_size + remedy_size);
	PC_TRY_ALLOC(error);

	char *message = (char *)(error + 1);
	snprintf(message, message_size, "%s%s%s", head, tail ? ": " : "", tail ? tail : "");
	*error = (struct pc_error){
		.code = code,
		.os_errno = os_errno,
		.message = message,
		.remedy = remedy ? memcpy(message + message_size, remedy, remedy_size) : NULL,
	};
	return error;
}

/* Sets text to the caller's formatted arguments, or to NULL without memory. */
#define FORMAT_ARGUMENTS(text, format)                    \
	do {                                              \
		va_list args;                             \
		va_start(args, format);                   \
		if (vasprintf(&(text), format, args) < 0) \
			(text) = NULL;                    \
		va_end(args);                             \
	} while (0)

struct pc_error *pc_error_new(enum pc_error_code code, const char *remedy, const char *format, ...)
{
	PC_AUTO_FREE char *text = NULL;
	FORMAT_ARGUMENTS(text, format);
	return assemble(code, 0, text, NULL, remedy);
}

struct pc_error *pc_error_os(int os_errno, const char *remedy, const char *format, ...)
{
	PC_AUTO_FREE char *text = NULL;
	char scratch[128];
	FORMAT_ARGUMENTS(text, format);
	return assemble(PC_ERROR_OS, os_errno, text, strerror_r(os_errno, scratch, sizeof(scratch)),
		remedy);
}

struct pc_error *pc_error_wrap(struct pc_error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	PC_SCOPED(pc_error) struct pc_error *old = error;
	PC_AUTO_FREE char *text = NULL;
	FORMAT_ARGUMENTS(text, format);
	return assemble(old->code, old->os_errno, text, old->message, old->remedy);
}

struct pc_error *pc_error_advise(struct pc_error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	PC_SCOPED(pc_error) struct pc_error *old = error;
	PC_AUTO_FREE char *text = NULL;
	FORMAT_ARGUMENTS(text, format);
	return assemble(old->code, old->os_errno, old->message, NULL, text);
}

struct pc_error *pc_error_first(struct pc_error *first, struct pc_error *second)
{
	if (!first)
		return second;
	pc_error_destroy(second);
	return first;
}

void pc_error_destroy(struct pc_error *error)
{
	if (error != &no_memory)
		free(error);
}
