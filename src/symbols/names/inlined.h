/* The names to show for inlined functions, which have no symbols. Their namesakes are sought among
 * the mangled names in DWARF's strings, which takes one pass and reads no unit. Threads: one at a
 * time. */
#pragma once

#include "base/arena.h"

/** All of it lives in an arena. */
struct inlined_names;

/** strings is a run of terminated ones, and must outlive the result. NULL without memory. */
struct inlined_names *inlined_names_create(const char *strings, size_t size, struct arena *arena);

/** The name to show for a mangled one, or NULL without memory. One that does not point into the
 * strings may have unseen overloads, and so keeps its parameters. */
const char *inlined_names_show(struct inlined_names *names, const char *raw, struct arena *arena);
