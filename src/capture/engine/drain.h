/* Moves a lane's records from its ring into its chain. Threads: the lane's own. */
#pragma once

#include "capture/engine/lane.h"

/** Hands on all that the ring holds, and brings the counts of lost samples up to date. */
PC_CHECKED struct pc_error *lane_drain(struct lane_engine *engine, uint64_t now_ns);

/** As lane_drain(), but a sink may defer a few records for a while: one large write costs much
 * less than the small ones of a lane that drains often for sideband. */
PC_CHECKED struct pc_error *lane_drain_lazily(struct lane_engine *engine, uint64_t now_ns);

/** For a ring that overwrites: moves oldest_ns past what has been overwritten. */
void lane_age_ring(struct lane_engine *engine, uint64_t now_ns);
