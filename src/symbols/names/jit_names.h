/* The names of one runtime's functions. A zeroed table is empty.
 *
 * A mangled name is shown in brief until the runtime announces another function that reads alike.
 * From then on both are shown in full.
 * Threads: one writer. Any number may call jit_name_shown() beside it. */
#pragma once

#include "base/atomics.h"
#include "base/intern.h"

/** What the functions with one brief name share. */
struct jit_brief {
	const char *text;
	const char *first_full;
	bool overloaded; /* a gauge */
};

struct jit_names {
	struct intern fulls, brief_texts;
	VEC(struct jit_brief *) briefs; /* by the number of their text */
	struct arena arena;
};

/** The full name for one from a perf map or a jitdump: one pointer for each function, at whichever
 * tier it is compiled. A full name gives itself. Sets *ret_brief only if the name was mangled.
 * Ownership: both live as long as the table. NULL without memory. */
const char *jit_names_add(
	struct jit_names *names, const char *raw, const struct jit_brief **ret_brief);

/** brief may be NULL. */
static inline const char *jit_name_shown(const char *full, const struct jit_brief *brief)
{
	return brief && !gauge_read(&brief->overloaded) ? brief->text : full;
}

void jit_names_deinit(struct jit_names *names);
