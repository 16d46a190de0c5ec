/* Picks the names that are closest to a mistyped one. Threads: one at a time. */
#pragma once

#include "base/error.h"

#define NEAREST_COUNT 3
#define NEAREST_NAME_SIZE 132 /* a longer name is never suggested */

/** Start with { .typed }, and the rest zero. */
struct nearest {
	const char *typed;
	size_t count;
	struct near_name {
		size_t distance;
		char name[NEAREST_NAME_SIZE];
	} best[NEAREST_COUNT];
};

/** Considers name, by how close likeness is to what was typed. */
void nearest_offer(struct nearest *nearest, const char *likeness, const char *name);

/** Consumes error, and gives it the best names as its remedy if any were close. */
PC_CHECKED struct pc_error *nearest_advise(const struct nearest *nearest, struct pc_error *error);
