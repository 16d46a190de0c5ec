/* Finds the same functions in two profiles, across rebuilt and renamed binaries.
 *
 * Objects pair up by name, else by build id, else by the names of their sampled functions. In a
 * pair of objects, functions pair up by name, without the endings that compilers give to their
 * clones, and without what only one build adds to tell namesakes apart. Addresses without a name
 * mean nothing in another build, so they count as one function. Threads: immutable once made. It
 * borrows from both profiles.
 */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

struct paired_object {
	const char *names[SIDE_COUNT]; /* NULL on a side that lacks it */
	bool same_build;
};

struct paired_function {
	const char *name;
	uint32_t object; /* among the paired ones */
	bool inlined;
};

/** It lists what only one side has, too. */
struct pairing {
	const struct profile *profiles[SIDE_COUNT];
	VEC(struct paired_object) objects;
	VEC(struct paired_function) functions;
	uint32_t *object_of[SIDE_COUNT];   /* by that profile's object */
	uint32_t *function_of[SIDE_COUNT]; /* by that profile's function */

	struct intern function_keys;
	struct arena arena;
};

/** Fills in a zeroed pairing. */
PC_CHECKED struct pc_error *pairing_make(
	const struct profile *before, const struct profile *after, struct pairing *pairing);
void pairing_deinit(struct pairing *pairing);

/** The object's newest name. */
static inline const char *pairing_object_name(const struct pairing *pairing, uint32_t object)
{
	return pairing->objects.items[object].names[AFTER] ?:
		pairing->objects.items[object].names[BEFORE];
}
