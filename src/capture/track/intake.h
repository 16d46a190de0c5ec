/* The first part of the tracker: drains the sideband rings and the lanes' links, notices losses,
 * and gives the model all of it in time order.
 *
 * Threads: one at a time, except where a function says otherwise.
 */
#pragma once

#include "capture/track/lane_link.h"
#include "capture/track/model/model.h"
#include "capture/track/workers/mapping_ids.h"

struct intake_options {
	struct sample_layout layout;
	struct model *model;
	int epoll_fd; /* sideband events are added to it */
	/** Is given the records of each sideband ring as they arrive; may be NULL. */
	void (*write)(void *context, int cpu, const void *records, size_t size);
	/** Is given each CGROUP record, of which the model hears nothing; may be NULL. */
	struct pc_error *(*take_cgroup)(void *context, const struct perf_record *record);
	void *context;
	/** If set, records get their build ids from it, and write is given the links' too. */
	struct mapping_ids *mapping_ids;
};

struct intake;

PC_CHECKED struct pc_error *intake_create(
	const struct intake_options *options, struct intake **ret);

/** Also frees the links. */
void intake_destroy(struct intake *intake);

/** See tracker_watch(). Threads: any; it takes no lock. */
PC_CHECKED struct pc_error *intake_add_ring(
	struct intake *intake, int cpu, struct ring *ring, int fd, uint64_t id);

/** Takes over a link, unless it fails. Threads: any; it takes no lock. */
PC_CHECKED struct pc_error *intake_add_link(struct intake *intake, struct lane_link *link);

/** Lets go of a CPU's ring, after a last drain if that is asked for. */
PC_CHECKED struct pc_error *intake_remove_ring(struct intake *intake, int cpu, bool drain);

/** The least oldest_ns of all links, and at most now_ns. Also frees the links that were left. */
PC_CHECKED struct pc_error *intake_oldest_needed(
	struct intake *intake, uint64_t now_ns, uint64_t *ret_ns);

/** What a drain has found. */
struct intake_news {
	bool records, messages; /* from any source; from a link */
	uint64_t loss_ns;	/* since when records may be missing, or 0 */
};

/** Empties every source, and shows the model each record. One that is empty costs a comparison. */
PC_CHECKED struct pc_error *intake_drain(struct intake *intake, struct intake_news *ret);

/** Gives the model all that is older than mark_ns. */
PC_CHECKED struct pc_error *intake_release(struct intake *intake, uint64_t mark_ns);

/** From now on records are only written, and the model hears no more. */
void intake_bypass_model(struct intake *intake);

size_t intake_source_count(const struct intake *intake);

/** See tracker_take_losses(). Threads: any. */
struct tracker_losses intake_take_losses(struct intake *intake);
