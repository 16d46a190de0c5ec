/* Runs libiberty's demanglers within limits on their output and their stack. */
#include <pthread.h>
#include <setjmp.h>

#include "symbols/names/languages.h"

enum { STACK_LIMIT = 128 << 20 };

struct run {
	libiberty_fn *demangler;
	const char *name;
	int options;
	struct buf *out;
	size_t written;
	bool succeeded;
	jmp_buf too_long;
};

static void take_text(const char *text, size_t length, void *context)
{
	struct run *run = context;
	run->written += length;
	if (run->written > DEMANGLED_LIMIT)
		longjmp(run->too_long, 1);
	buf_add(run->out, text, length);
}

static void *run_here(void *context)
{
	struct run *run = context;
	if (setjmp(run->too_long) == 0)
		run->succeeded = run->demangler(run->name, run->options, take_text, run);
	return NULL;
}

static void run_on_thread(struct run *run, size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;
	if (pthread_attr_init(&attributes) != 0)
		return;
	if (pthread_attr_setstacksize(&attributes, stack_bytes) == 0 &&
		pthread_create(&thread, &attributes, run_here, run) == 0)
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

bool libiberty_run(
	libiberty_fn *demangler, const char *name, int options, size_t stack_bytes, struct buf *out)
{
	struct run run = { demangler, name, options, out };
	if (stack_bytes <= SPARE_STACK_BYTES)
		run_here(&run);
	else if (stack_bytes <= STACK_LIMIT)
		run_on_thread(&run, stack_bytes + (1 << 20));
	return run.succeeded;
}
