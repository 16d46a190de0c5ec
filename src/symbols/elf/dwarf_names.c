/* Follows a function's entry to its declaration, and finds the scopes around that.
 *
 * gcc gives no linker's name to what is private to a unit and was always inlined, such as a lambda
 * or a member of a class in an unnamed namespace. By their bare names, many would be taken for one.
 */
#include "symbols/elf/dwarf_names.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/buf.h"
#include "base/text.h"
#include "base/vec.h"

enum { REFERENCE_LIMIT = 16, NESTING_LIMIT = 32, SCOPE_NAME_LIMIT = 4096 };

struct children {
	VEC_FIELDS(Dwarf_Die);
};

struct declaration {
	Dwarf_Die die;
	const char *linked, *name;
};

static bool follow(const struct dwarf_names *names, Dwarf_Die *die)
{
	Dwarf_Attribute link;
	if (!dwarf_attr(die, DW_AT_abstract_origin, &link) &&
		!dwarf_attr(die, DW_AT_specification, &link))
		return false;
	Dwarf_Die target;
	/* Older versions of libdw look for these in the wrong file. As data, they are checked. */
	if (link.form == DW_FORM_ref_sup4 || link.form == DW_FORM_ref_sup8) {
		link.form = link.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
		Dwarf_Word offset;
		if (dwarf_formudata(&link, &offset) != 0 ||
			!dwarf_offdie(names->shared, offset, &target))
			return false;
	} else if (!dwarf_formref_die(&link, &target)) {
		return false;
	}
	*die = target;
	return true;
}

/** With until_linked it stops at the linker's name, if there is one. */
static struct declaration declaration_of(
	const struct dwarf_names *names, const Dwarf_Die *die, bool until_linked)
{
	struct declaration found = { .die = *die };
	for (int i = 0; i < REFERENCE_LIMIT && (!i || follow(names, &found.die)); i++) {
		if (until_linked)
			found.linked = dwarf_own_string(&found.die, DW_AT_linkage_name) ?:
				dwarf_own_string(&found.die, DW_AT_MIPS_linkage_name);
		if (found.linked)
			break;
		found.name = found.name ?: dwarf_own_string(&found.die, DW_AT_name);
	}
	return found;
}

/** NULL without memory. */
static const struct children *children_of(struct dwarf_names *names, Dwarf_Die *parent)
{
	struct map_entry *entry = map_insert(&names->children, (uintptr_t)parent->addr, NULL);
	if (!entry || entry->pointer)
		return entry ? entry->pointer : NULL;
	struct children *children = entry->pointer = calloc(1, sizeof(*children));
	Dwarf_Die child;
	for (int end = dwarf_child(parent, &child); children && !end;
		end = dwarf_siblingof(&child, &child))
		if (!vec_push(children, child))
			break;
	return children;
}

/** Entries lie in the order of a walk through their tree, so die is under the last child that does
 * not lie after it. Gives the number of entries between its unit and it, outermost first. */
static size_t find_scopes(struct dwarf_names *names, Dwarf_Die *die, Dwarf_Die out[NESTING_LIMIT])
{
	Dwarf_Die unit, *parent = dwarf_diecu(die, &unit, NULL, NULL);
	for (size_t depth = 0; parent && depth < NESTING_LIMIT; parent = &out[depth++]) {
		const struct children *children = children_of(names, parent);
		if (!children || !children->count)
			break;
		const Dwarf_Die *child = children->items;
		for (size_t count = children->count; count > 1; count -= count / 2)
			child += child[count / 2].addr <= die->addr ? count / 2 : 0;
		if (child->addr == die->addr)
			return depth;
		out[depth] = *child;
	}
	return 0;
}

static void put_unnamed(Dwarf_Die *scope, const char *member, struct buf *out)
{
	if (dwarf_tag(scope) == DW_TAG_namespace) {
		buf_puts(out, "(anonymous namespace)");
		return;
	}
	Dwarf_Word line, column;
	buf_puts(out, text_starts_with(member, "operator()") ? "{lambda" : "{unnamed type");
	if (dwarf_own_number(scope, DW_AT_decl_line, &line))
		buf_printf(out, " at %" PRIu64, line);
	if (dwarf_own_number(scope, DW_AT_decl_column, &column))
		buf_printf(out, ":%" PRIu64, column);
	buf_putc(out, '}');
}

/** It goes outwards a scope at a time, since each may itself be declared in another place. */
static const char *qualify(struct dwarf_names *names, struct declaration inner)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	buf_puts(&name, inner.name);
	for (int level = 0; level < NESTING_LIMIT && name.size < SCOPE_NAME_LIMIT; level++) {
		Dwarf_Die scopes[NESTING_LIMIT];
		size_t count = find_scopes(names, &inner.die, scopes);
		while (count && dwarf_tag(&scopes[count - 1]) == DW_TAG_lexical_block)
			count--;
		if (!count)
			break;
		struct declaration outer = declaration_of(names, &scopes[count - 1], false);
		struct buf longer = { 0 };
		if (outer.name)
			buf_puts(&longer, outer.name);
		else
			put_unnamed(&outer.die, inner.name ?: "", &longer);
		buf_printf(&longer, "::%s", buf_string(&name));
		longer.failed |= name.failed;
		buf_deinit(&name);
		name = longer;
		inner = outer;
	}
	return name.failed ? NULL : arena_string(&names->arena, buf_string(&name));
}

const char *dwarf_names_of(struct dwarf_names *names, Dwarf_Die *function, bool in_scopes)
{
	struct declaration declaration = declaration_of(names, function, true);
	if (declaration.linked || !declaration.name || !in_scopes)
		return declaration.linked ?: declaration.name;
	struct map_entry *entry =
		map_insert(&names->qualified, (uintptr_t)declaration.die.addr, NULL);
	if (entry && !entry->pointer)
		entry->pointer = (void *)qualify(names, declaration);
	return entry && entry->pointer ? entry->pointer : declaration.name;
}

void dwarf_names_deinit(struct dwarf_names *names)
{
	map_for_each (entry, &names->children) {
		if (entry->pointer)
			vec_deinit((struct children *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&names->children);
	map_deinit(&names->qualified);
	arena_deinit(&names->arena);
}
