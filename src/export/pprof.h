/* Encoding entries of a profile as pprof's protocol buffer. Threads: any. */
#pragma once

#include "export/export.h"

struct pprof_request {
	const struct export_job *job;	     /* its profile, and which events get columns */
	const struct profile_entry *entries; /* of those events */
	size_t entry_count;
	uint64_t wall_ns, duration_ns;

	/** For a store: samples carry the thread's name but not its ids, which would split equal
	 * stacks, and names and stacks are cut to what stores take. */
	bool for_store;
	size_t max_entries, max_bytes; /* each may be 0; passing max_bytes ends after that entry */
};

/** Appends one whole message, not compressed, of the first *ret_count entries. Its tables hold only
 * what those use, numbered from 1 in order. */
PC_CHECKED struct pc_error *pprof_encode(
	const struct pprof_request *request, struct buf *out, size_t *ret_count);

/** Appends an event's name as a sample type. Readers know CPU time as "cpu", and stores take only
 * letters, digits and '_'. */
void pprof_put_type_name(const struct export_job *job, uint32_t event, struct buf *out);
