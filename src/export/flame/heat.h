/* The grid of a page's heat map: a row for each CPU, a column for each stretch of time.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/jsonw.h"
#include "base/map.h"
#include "profile/profile.h"

struct heat_row {
	uint32_t host; /* the first input from that host */
	int socket, cpu;
};

struct heat_grid {
	const struct profile *profile;
	VEC(struct heat_row) rows; /* by host, socket and CPU */
	uint32_t columns;	   /* 1 if times were not kept, or cannot be compared */
	uint64_t start_ns, column_ns;

	struct u32_vec hosts; /* by input */
	bool many_hosts;
	struct map row_by_cpu;
};

/** Fills in a zeroed grid, with columns that suit the rate of this event. */
PC_CHECKED struct pc_error *heat_grid_build(
	const struct profile *profile, uint32_t event, struct heat_grid *grid);

/** The cell of a context of the profile: row * columns + column. */
uint64_t heat_grid_cell(const struct heat_grid *grid, const struct profile_context *context);

/** Writes the rows, and the marks for offline stretches, gaps and losses, as a value of that key.
 */
PC_CHECKED struct pc_error *heat_grid_put_json(
	const struct heat_grid *grid, const char *key, struct jsonw *json);

void heat_grid_deinit(struct heat_grid *grid);
