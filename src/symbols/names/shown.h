/* The parts of a function's name as it is shown. Threads: any.
 *
 * A brief name is followed by what tells it from others in its binary, if any read alike: first its
 * parameters, and then a tag, as in "total(int){cart.cc}". No blank comes before a tag, since tools
 * that read script's text take a C name for one word. One more tag may name other functions that
 * have the same code. A stub has "@plt" last. */
#pragma once

#include "base/arena.h"

/** Where each part ends. One that is absent ends where the one before does. */
struct shown_name {
	size_t brief, parameters, tag;
};

struct shown_name shown_name_split(const char *name);

/** Whether what the user typed is the name, perhaps without its parameters or its tag. */
bool shown_name_matches(const char *name, const char *typed);

/** The brief name that a user means by a mangled one, in the arena; else typed itself. */
const char *shown_name_of_typed(const char *typed, struct arena *arena);
