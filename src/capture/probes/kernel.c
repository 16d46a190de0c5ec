/* Turns a typed function of the kernel into places, by /proc/kallsyms. */
#include <fnmatch.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/probes/search.h"
#include "perfdata/probe_fields.h"
#include "symbols/kallsyms.h"

enum { KERNEL_NAME_BYTES = 512 };

struct kernel_search {
	struct probe_search *search;
	const struct probe_request *request;
	struct slice module; /* empty for any */
	const char *name;
	uint64_t offset;
	bool is_pattern;
	struct nearest nearest;
};

static struct pc_error *add_place(const struct kernel_search *wanted, const char *name,
	const char *symbol, struct event_probe where, struct probe_places *out)
{
	struct probe_place place = { name, where };
	struct probe_operand unknown[PROBE_ARGUMENT_COUNT];
	for (size_t i = 0; i < PROBE_ARGUMENT_COUNT; i++)
		unknown[i] = (struct probe_operand){ OPERAND_UNREADABLE };
	bool is_return = wanted->request->is_return;
	bool within = wanted->offset || strstr(symbol, ".cold");
	if (is_return && within)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"no return probe on %s: no call starts there", name);
	place.fields.sample_regs_intr = probe_function_registers(PROBE_ARCH, false);
	place.result_registers = probe_function_registers(PROBE_ARCH, true);
	probe_attr_describe(&place.fields,
		!within && probe_symbol_is_specialised(symbol) ? unknown : NULL, within);
	PC_TRY_ALLOC(name && vec_push(out, place));
	return NULL;
}

static bool is_function(const struct kernel_search *wanted, const struct kallsyms_line *line)
{
	const struct slice module = { line->module, line->module_length };
	return strchr("tTwW", line->type) && !slice_is(module, "bpf") &&
		!text_starts_with(line->name, "__pfx_") &&
		!text_starts_with(line->name, "__cfi_") &&
		(!wanted->module.length ||
			(module.length == wanted->module.length &&
				memcmp(module.at, wanted->module.at, module.length) == 0));
}

/* Static functions share names, so a place goes by its address wherever this user sees that. */
static struct pc_error *consider(
	struct kernel_search *wanted, const struct kallsyms_line *line, struct probe_places *out)
{
	char symbol[KERNEL_NAME_BYTES], name[KERNEL_NAME_BYTES];
	if (!is_function(wanted, line) ||
		!slice_copy(
			(struct slice){ line->name, line->name_length }, symbol, sizeof(symbol)))
		return NULL;
	slice_copy((struct slice){ symbol, probe_uncloned_length(symbol) }, name, sizeof(name));
	if (strcmp(symbol, wanted->name) != 0 &&
		(probe_symbol_is_part(symbol) || fnmatch(wanted->name, name, 0) != 0))
		return NULL;
	struct arena *arena = &wanted->search->arena;
	struct event_probe where = { NULL, line->address + wanted->offset };
	if (!line->address)
		PC_TRY_ALLOC(where.target = arena_string(arena, symbol));
	vec_for_each (other, out)
		if (other->where.offset == where.offset && out->count <= PROBE_PLACE_LIMIT &&
			(!where.target || strcmp(other->where.target ?: "", where.target) == 0))
			return NULL;
	const char *typed = wanted->request->function;
	return add_place(wanted,
		wanted->is_pattern ? arena_printf(arena, "%s%s", name,
					     wanted->offset ? strrchr(typed, '+') : "") :
				     typed,
		symbol, where, out);
}

static struct pc_error *not_found(struct kernel_search *wanted)
{
	const struct buf *text = &wanted->search->kallsyms;
	struct kallsyms_line line;
	char symbol[KERNEL_NAME_BYTES];
	for (const char *at = text->bytes; kallsyms_next(&at, text->bytes + text->size, &line);)
		if (is_function(wanted, &line) &&
			slice_copy((struct slice){ line.name, line.name_length }, symbol,
				sizeof(symbol)))
			nearest_offer(&wanted->nearest, symbol, symbol);
	return nearest_advise(&wanted->nearest,
		pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"it may be inlined, or its module not loaded; /proc/kallsyms lists "
				"the functions"),
			"the kernel has no function '%s'", wanted->request->function));
}

/* A pattern goes on without the functions that the kernel keeps probes out of. */
static void drop_refused(const struct kernel_search *wanted, struct probe_places *places)
{
	const struct probe_search *search = wanted->search;
	size_t kept = 0;
	vec_for_each (place, places)
		if (probe_opens_in_kernel(
			    search->roots->sys, place->where, wanted->request->is_return))
			places->items[kept++] = *place;
	if (!kept || kept == places->count)
		return;
	notes_add(search->notes, NOTE_WARNING,
		"'%s' goes on without %zu of its functions, where the kernel allows no probe",
		wanted->request->function, places->count - kept);
	places->count = kept;
}

static struct pc_error *find_by_name(struct kernel_search *wanted, struct probe_places *places)
{
	struct probe_search *search = wanted->search;
	struct buf *text = &search->kallsyms;
	const char *path = arena_printf(&search->arena, "%s/kallsyms", search->roots->proc);
	PC_TRY_ALLOC(path);
	if (!text->size)
		PC_TRY(file_load(AT_FDCWD, path, KALLSYMS_LIMIT, text));
	struct kallsyms_line line;
	for (const char *at = text->bytes; kallsyms_next(&at, text->bytes + text->size, &line);)
		PC_TRY(consider(wanted, &line, places));
	if (!places->count)
		return not_found(wanted);
	PC_TRY(probe_check_count(wanted->request, places->count));
	if (places->count > 1)
		drop_refused(wanted, places);
	probe_places_sort(places, 0);
	return NULL;
}

struct pc_error *probe_search_kernel(
	struct probe_search *search, const struct probe_request *request, struct probe_places *out)
{
	struct kernel_search wanted = { search, request };
	struct slice name = { request->function,
		probe_split_offset(request->function, &wanted.offset) };
	if (memchr(name.at, ':', name.length))
		wanted.module = slice_cut(&name, ':');
	PC_TRY_ALLOC(wanted.name = arena_text(&search->arena, name.at, name.length));
	wanted.nearest.typed = wanted.name;
	wanted.is_pattern = strpbrk(wanted.name, "*?[") != NULL;
	uint64_t address;
	if (text_starts_with(wanted.name, "0x")) {
		PC_TRY(parse_u64(wanted.name, 0, UINT64_MAX, &address));
		return add_place(&wanted, request->function, "",
			(struct event_probe){ NULL, address + wanted.offset }, out);
	}
	PC_DEINIT(vec) struct probe_places places = { 0 };
	PC_TRY(find_by_name(&wanted, &places));
	PC_TRY_ALLOC(vec_append(out, places.items, places.count));
	return NULL;
}
