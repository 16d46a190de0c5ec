/* One CPU's open events, and the rings that they write to.
 *
 * Each ring belongs to an idle event of our own, and the real events are pointed at it. So a ring
 * outlasts a trip offline and any task, and an event says nothing until it is connected.
 * Threads: one at a time.
 */
#pragma once

#include "base/map.h"
#include "capture/plan.h"
#include "sys/ring.h"

/** A lane is woken each time that this fraction of its ring has been written. */
#define TAP_WAKE_FRACTION 4

struct tap_event {
	int fd;
	int tid; /* -1 if it is CPU-wide */
	uint32_t event;
	uint64_t id;
};

struct tap_ring {
	struct ring ring;
	int fd;
};

struct tap {
	const struct plan *plan;
	int cpu;
	struct tap_ring samples, sideband;
	VEC(struct tap_event) opened;
	uint64_t *closed_lost; /* by event: what descriptors that are now closed had lost */
	uint64_t closed_sideband_lost;
};

/** How events are opened. */
enum tap_start { TAP_DISABLED, TAP_AT_EXEC, TAP_ENABLED };

PC_CHECKED struct pc_error *tap_init(struct tap *tap, const struct plan *plan, int cpu);
void tap_deinit(struct tap *tap);

/** Maps the rings that this CPU needs, anew. Errors: PC_ERROR_LIMIT if they cannot be locked;
 * ENODEV if the CPU is offline. */
PC_CHECKED struct pc_error *tap_map(struct tap *tap, uint64_t ring_bytes, uint64_t sideband_bytes);
void tap_unmap(struct tap *tap);

/** Opens the plan's events on a thread, or for -1 on the whole CPU. Sideband does not wait to be
 * enabled. Errors: ENODEV if the CPU is offline, ESRCH if the thread has gone. */
PC_CHECKED struct pc_error *tap_open(struct tap *tap, int tid, enum tap_start start);

/** Closes the events of one thread, which were never connected. */
void tap_close_thread(struct tap *tap, int tid);

/** Closes every event, and keeps its count of losses. The rings stay. */
void tap_close(struct tap *tap);

/** Points the sideband events, or all the others, at their ring. */
PC_CHECKED struct pc_error *tap_connect(struct tap *tap, bool sideband);

/** Starts or pauses all events but the sideband. */
void tap_enable(struct tap *tap, bool on);

/** Whether the kernel counts losses for us (6.0). If not, only LOST records tell of them. */
bool tap_counts_losses(const struct tap *tap);

/** Sets lost[event] to all that each event but the sideband has lost so far. */
void tap_read_losses(const struct tap *tap, uint64_t *lost);

/** The records that the sideband ring has lost so far, if the kernel counts them. */
uint64_t tap_sideband_losses(const struct tap *tap);
