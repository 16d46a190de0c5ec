/* The names of the functions that DWARF describes. Threads: one at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "base/arena.h"
#include "base/map.h"

/** Set shared, and leave the rest zero. It must not outlive the entries that it was asked about. */
struct dwarf_names {
	Dwarf *shared;	      /* dwz's file, or NULL */
	struct map children;  /* the address of an entry -> those directly inside it */
	struct map qualified; /* the address of a declaration -> its name */
	struct arena arena;
};

/** The linker's name of a function or an inlined call. If it has none, its name in the source, and
 * with in_scopes after those of the namespaces, types and functions around it, as C++ writes that.
 * NULL if it has no name. The string lives as long as names and the entry's file. */
const char *dwarf_names_of(struct dwarf_names *names, Dwarf_Die *function, bool in_scopes);

void dwarf_names_deinit(struct dwarf_names *names);

/** NULL if the entry itself lacks the attribute. */
static inline const char *dwarf_own_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute value;
	/* Asking whether it is there costs less than seeking it in vain. */
	return dwarf_hasattr(die, attribute) ?
		dwarf_formstring(dwarf_attr(die, attribute, &value)) :
		NULL;
}

static inline bool dwarf_own_number(Dwarf_Die *die, unsigned attribute, Dwarf_Word *ret)
{
	Dwarf_Attribute value;
	return dwarf_formudata(dwarf_attr(die, attribute, &value), ret) == 0;
}
