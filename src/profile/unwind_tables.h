/* The unwind tables of a run's objects, each compiled once and shared by all unwinders.
 *
 * Threads: any, all at once, except for destroying. Looking up takes no lock; in the background,
 * neither does asking.
 */
#pragma once

#include "base/error.h"

struct object;
struct unwind_table;
struct unwind_tables;

/** Once the tables take this much memory, further objects get none. */
#define UNWIND_TABLES_BYTE_LIMIT (1ULL << 30)

/** Opens an object's file or its debug file: a new descriptor, or -1. Called from any thread. */
typedef int unwind_tables_open_fn(void *context, const struct object *object, bool debug_file);

/** For a recording: whoever first needs a table compiles it, and others who need it wait. */
PC_CHECKED struct pc_error *unwind_tables_create(
	unwind_tables_open_fn *open_object, void *context, struct unwind_tables **ret);

/** For lanes: workers compile the tables, and look for debug files by themselves. One that hangs
 * on a file is left behind, but open_object must return in the end. For overdue_ns, see
 * object_jobs_options. */
PC_CHECKED struct pc_error *unwind_tables_create_in_background(unwind_tables_open_fn *open_object,
	void *context, uint64_t overdue_ns, struct unwind_tables **ret);

/** After this, neither open_object nor the objects are used. */
void unwind_tables_destroy(struct unwind_tables *tables);

/** Sets *ret to the table of an object that is not transient, or to NULL if it can have none. The
 * table lives as long as tables. False if a worker has yet to compile it; one has then been asked.
 */
bool unwind_tables_get(
	struct unwind_tables *tables, const struct object *object, const struct unwind_table **ret);

/** For a table that was asked for: whether it is still being compiled, and is overdue. */
bool unwind_tables_is_overdue(struct unwind_tables *tables, const struct object *object);

/** Sleeps until such a table is compiled or overdue. */
void unwind_tables_await(struct unwind_tables *tables, const struct object *object);
