/* The unwind tables of a run's objects, each compiled once and shared by all unwinders.
 *
 * Threads: any, all at once, except for destroying. Looking up takes no lock.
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

/** With in_background a thread of its own compiles them, so that no caller is held up. */
PC_CHECKED struct pc_error *unwind_tables_create(unwind_tables_open_fn *open_object, void *context,
	bool in_background, struct unwind_tables **ret);
void unwind_tables_destroy(struct unwind_tables *tables);
PC_DEFINE_SCOPED(unwind_tables)

/** Sets *ret to the object's table, which lives as long as tables, or to NULL if it can have none.
 * False if the background thread has yet to compile it; it has then been asked to. */
bool unwind_tables_get(
	struct unwind_tables *tables, const struct object *object, const struct unwind_table **ret);

/** Waits until every table that was asked for is compiled. */
void unwind_tables_settle(struct unwind_tables *tables);
