/* What is known of one process's descriptors at one moment of the run.
 *
 * As in the kernel, several numbers in several processes may stand for one open file, so a name
 * that is read for one of them serves all. Without memory, things stay unknown.
 * Threads: one at a time.
 */
#pragma once

#include "spans/descriptor_links.h"

/** Higher descriptors get no names. */
#define DESCRIPTOR_LIMIT (1 << 20)

enum exec_fate { FATE_UNKNOWN, FATE_SURVIVES, FATE_CLOSED };

struct descriptor_slot {
	struct open_file *file; /* only while the number is known to be open; else NULL */
	uint64_t since_ns;	/* nothing has replaced it since */
	uint64_t last_name;	/* where calls are missed: the hash of the latest reading */
	uint32_t name_bytes;	/* its part of the tables' bytes */
	uint8_t fate;		/* enum exec_fate */
};

struct descriptor_table {
	VEC(struct descriptor_slot) slots; /* by number */
	uint64_t since_ns;		   /* of the numbers past those */
	size_t *bytes;			   /* a sum over all tables, which this one adds to */
};

/** The slot of a number, which is made if need be; NULL if it is out of range. */
struct descriptor_slot *descriptor_table_slot(struct descriptor_table *table, int64_t fd);

/** The slot's file, which is made if it has none; borrowed. NULL without memory. */
struct open_file *descriptor_slot_file(struct descriptor_slot *slot);

/** Has the slot stand for a file, which may be NULL, from time_ns on. */
void descriptor_table_set(struct descriptor_table *table, struct descriptor_slot *slot,
	struct open_file *file, uint64_t time_ns);

/** Names the slot's file, unless it has a name that says more. */
void descriptor_table_name(struct descriptor_table *table, struct descriptor_slot *slot,
	const struct descriptor_link *link);

void descriptor_table_forget(
	struct descriptor_table *table, uint32_t first, uint32_t last, uint64_t time_ns);
void descriptor_table_set_fate(
	struct descriptor_table *table, uint32_t first, uint32_t last, enum exec_fate fate);

/** Forgets all that is not known to survive. */
void descriptor_table_exec(struct descriptor_table *table, uint64_t time_ns);

/** Fills an empty table with the files that parent has had from since_ns on. */
void descriptor_table_inherit(
	struct descriptor_table *table, const struct descriptor_table *parent, uint64_t since_ns);

void descriptor_table_deinit(struct descriptor_table *table);

/** Adds an owner, and gives the file, which may be NULL. */
struct open_file *open_file_hold(struct open_file *file);
bool open_file_was_read(const struct open_file *file);
