/* A table as a list of lines, with the callers or callees of the rows that are unfolded.
 *
 * Lines are known by a hash of their names, so what is unfolded stays so in the next profile.
 * A zeroed outline is empty. Threads: one at a time.
 */
#pragma once

#include "base/map.h"
#include "view/report/columns.h"

struct outline_line {
	uint32_t row;
	uint32_t node;	/* in the row's tree; for the row itself, where its branches start */
	uint32_t depth; /* 0 for the row itself */
	uint64_t id;	/* 0 for a row until outline_id() has been asked */
};

struct outline {
	struct report_options options;
	enum call_direction direction;
	uint32_t event;
	struct table_plan plan;
	struct table table;
	struct columns columns;
	struct map trees;    /* by row: struct call_tree * */
	struct map unfolded; /* by id */
	VEC(struct outline_line) lines;
	struct buf scratch;
};

/** Builds the table by the outline's options, direction and event. It borrows the profile. */
PC_CHECKED struct pc_error *outline_build(struct outline *outline, const struct profile *profile);

/** Lets go of the profile, and keeps what is unfolded. */
void outline_clear(struct outline *outline);
void outline_deinit(struct outline *outline);

uint64_t outline_id(struct outline *outline, size_t line);

/** The line with that id, or SIZE_MAX. */
size_t outline_find(struct outline *outline, uint64_t id);

bool outline_is_unfolded(const struct outline *outline, size_t line);

/** Unfolding goes on for as long as a line has only one branch. */
PC_CHECKED struct pc_error *outline_set_unfolded(
	struct outline *outline, size_t line, bool unfolded);

/** The line's function, or PROFILE_NONE if the sort keys do not tell one. */
uint32_t outline_function(const struct outline *outline, size_t line);

/** The share of the line's own samples or, under a row, of its branch. */
double outline_percent(const struct outline *outline, size_t line);

/** Appends the line, safe for a terminal and without a newline. *ret_numbers is the length of the
 * part before the names. */
void outline_put_line(struct outline *outline, size_t line, struct buf *out, size_t *ret_numbers);
void outline_put_titles(struct outline *outline, struct buf *out);

/** The columns that a row's percentages fill. */
size_t outline_numbers_width(const struct outline *outline);

/** The context with the most of the row's samples: where a zoom into that row goes. */
PC_CHECKED struct pc_error *outline_main_context(
	const struct outline *outline, size_t line, const struct profile_context **ret);
