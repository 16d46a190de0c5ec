/* Tells text that was copied onto huge pages from generated code.
 *
 * The kernel reports both as memory without a file, and it reports no unmapping. So a copy must be
 * told from code that has merely come to lie where a library was. A copy is made of whole huge
 * pages, and one of these holds:
 *
 * - It lies in the text of the program itself, which is never unloaded.
 * - It is all the huge pages that fit in a library's text, no more and no fewer.
 * - It starts where a file's text breaks off, or ends where that goes on. This is all that /proc
 *   shows of it, and a loader leaves no room for anything else there.
 */
#include "tasks/moved_text.h"

#include "base/text.h"
#include "tasks/objects.h"

#define HUGE_PAGE (2ULL << 20)

static uint64_t round_down(uint64_t address)
{
	return address & ~(HUGE_PAGE - 1);
}

static uint64_t round_up(uint64_t address)
{
	return round_down(address + HUGE_PAGE - 1);
}

/* Pages of hugetlbfs come in a file that is deleted at once. */
static bool may_be_copy(const struct mapping *mapping)
{
	return mapping && !((mapping->start | mapping->end) % HUGE_PAGE) &&
		mapping_may_be_listed(mapping) &&
		(object_form(mapping->object) == OBJECT_ANONYMOUS ||
			(strstr(mapping->object->path, "huge") &&
				text_ends_with(mapping->object->path, " (deleted)")));
}

static bool is_text(const struct mapping *mapping)
{
	return mapping && mapping->executable && mapping->object->id->kind == BINARY_FILE &&
		object_form(mapping->object) <= OBJECT_UNREAD && !mapping->shared &&
		!may_be_copy(mapping) && !object_entry_of(mapping->object)->is_dump;
}

static bool replaces(const struct mapping *copy, const struct mapping *text, const char *program)
{
	if (!program || strcmp(text->object->path, program) != 0)
		return copy->start == round_up(text->start) && copy->end == round_down(text->end);
	return copy->start >= round_down(text->start) && copy->end <= round_up(text->end);
}

static bool leads_into(const struct mapping *copy, const struct mapping *text)
{
	return copy->end == text->start && text->pgoff >= copy->end - copy->start;
}

/** The text that a mapping is a copy of, or that it is the missing part of; else NULL. */
static const struct mapping *find_original(
	const struct space *space, const struct mapping *copy, const char *program)
{
	const struct mapping *text = space_next(space, copy->start);
	/* Where other code has cut a file's text short, that does not break off for a copy. */
	if (text && text->executable && text->start < copy->end)
		return is_text(text) && replaces(copy, text, program) ? text : NULL;
	text = space_find(space, copy->start - 1);
	if (is_text(text) && text->end == copy->start)
		return text;
	text = space_find(space, copy->end);
	return is_text(text) && leads_into(copy, text) ? text : NULL;
}

static struct mapping as_part_of(const struct mapping *copy, const struct mapping *text)
{
	return (struct mapping){ copy->start, copy->end, mapping_offset(text, copy->start),
		text->object, .executable = true };
}

struct pc_error *moved_text_map(
	struct space_pool *pool, struct space **space, const char *program, struct mapping *mapping)
{
	if (may_be_copy(mapping)) {
		const struct mapping *text = find_original(*space, mapping, program);
		if (text)
			*mapping = as_part_of(mapping, text);
	} else if (!(mapping->start % HUGE_PAGE) && is_text(mapping)) {
		/* /proc lists the copy before the text that goes on from it. */
		const struct mapping *copy = space_find(*space, mapping->start - 1);
		if (may_be_copy(copy) && leads_into(copy, mapping)) {
			const struct mapping part = as_part_of(copy, mapping);
			PC_TRY(space_map(pool, space, &part));
		}
	}
	return space_map(pool, space, mapping);
}
