/* Finds libraries as the dynamic loader would, without running it. Threads: any. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/** Whether the last part of a path is that name, or a library that it is short for: "libc" stands
 * for libc.so.6 and libc-2.31.so, and "libpython3" for libpython3.11.so.1.0. */
bool library_has_short_name(const char *path, const char *name);

/** Appends the paths of the libraries that a program would start with in our environment, in the
 * loader's order. Those that are missing are left out. The strings are in arena. */
PC_CHECKED struct pc_error *libraries_of_program(
	const char *program, struct arena *arena, struct string_vec *out);

/** Sets *ret to the path of this machine's library with that short name, or to NULL. */
PC_CHECKED struct pc_error *library_find_installed(
	const char *name, struct arena *arena, const char **ret);
