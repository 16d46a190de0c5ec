/* Split DWARF. A program keeps only a *skeleton* of each unit, with its lines and addresses. The
 * rest is in a .dwo file, or in a *package* (.dwp) that holds many of those.
 *
 * libdw would open whatever paths a skeleton names, and reads packages only since elfutils 0.191.
 * So it is shown each unit as a file of its own, made of borrowed pieces, and the one thing that it
 * then cannot work out is done here: lists of address ranges. Threads: one at a time.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf/file.h"

/** It borrows from the program's file. */
struct skeleton {
	uint64_t id;
	const char *name;	 /* of the .dwo file */
	const char *folder;	 /* that the compiler ran in; may be NULL */
	uint64_t base;		 /* what ranges count from at first */
	struct cursor addresses; /* from the unit's first in .debug_addr */
	struct cursor ranges;	 /* DWARF 4: from the unit's first in .debug_ranges */
};

/** False if the unit is whole. */
bool skeleton_read(const struct elf_file *file, Dwarf_Die *unit, struct skeleton *ret);

struct split_file;

/** Reads a .dwo file or a package, and then no longer needs fd. *ret is NULL if it is neither. */
PC_CHECKED struct pc_error *split_file_create(int fd, bool mapped, struct split_file **ret);
bool split_file_is_package(const struct split_file *file);
void split_file_destroy(struct split_file *file);
PC_DEFINE_SCOPED(split_file)

/** It borrows from its split file and from the program's. A zeroed one is closed. */
struct split_unit {
	Dwarf_Die die;
	Dwarf *dwarf;
	struct elf_file pieces;
	struct skeleton skeleton;
	struct cursor entries, range_lists;
	Dwarf_Half version;
	uint8_t address_size, offset_size;
};

/** False if the file has no unit with the skeleton's id, or that is damaged. */
bool split_unit_init(
	struct split_unit *unit, const struct split_file *file, const struct skeleton *skeleton);
void split_unit_deinit(struct split_unit *unit);

struct address_range {
	uint64_t start, end;
};

struct address_ranges {
	VEC_FIELDS(struct address_range);
};

/** Appends the code of one of the unit's entries, up to any damage. Fails only without memory. */
PC_CHECKED struct pc_error *split_unit_ranges(
	const struct split_unit *unit, Dwarf_Die *die, struct address_ranges *out);
