/* The last step of a pairing: its functions. Threads: one for each pairing. */
#pragma once

#include "profile/pairing.h"

/** Fills in the functions of a pairing whose objects are listed. */
PC_CHECKED struct pc_error *pair_functions(struct pairing *pairing);

/** The length of the start of a name that stays the same from one build to the next. */
size_t pair_functions_stem(const char *name);
