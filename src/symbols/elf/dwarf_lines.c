/* Source lines and inlined functions, from DWARF. */
#include "symbols/elf/dwarf_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/elf/file.h"

enum { DEPTH_LIMIT = 256 };

struct span {
	uint64_t start, end;
	uint64_t reach; /* the furthest end of this and all spans before it */
	struct scope *scope;
};

/** A unit, a function or an inlined call, and where the scopes directly inside it are. */
struct scope {
	Dwarf_Die die;
	struct span *spans; /* by start */
	size_t span_count;
	bool indexed, deeply;
	bool named;
	struct source_frame call; /* its own name, and the place that it is called from */
};

struct dwarf_lines {
	struct elf_file own_file, shared_file;
	Dwarf *own, *shared;
	char *own_path; /* as libdw knows it, or NULL */
	bool is_split, lacks_split;
	struct scope root;
	VEC(struct span) gathered;
	struct map paths; /* libdw's relative name of a file -> its whole path */
	struct arena arena;
};

static struct pc_error *gather_ranges(struct dwarf_lines *lines, Dwarf_Die *die)
{
	struct scope *scope = NULL;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* Linkers leave the functions that they discard at 0 or 1. */
		if (start <= 1 || start >= end)
			continue;
		if (!scope) {
			scope = arena_alloc(&lines->arena, 1, sizeof(*scope));
			PC_TRY_ALLOC(scope);
			scope->die = *die;
		}
		PC_TRY_ALLOC(vec_push(&lines->gathered, (struct span){ start, end, 0, scope }));
	}
	return NULL;
}

enum gathering {
	GATHER_FUNCTIONS,
	GATHER_ALL_FUNCTIONS, /* also those inside types and other functions, which is slower */
	GATHER_CALLS,
};

static bool leads_to_more(enum gathering what, int tag)
{
	if (what == GATHER_CALLS)
		return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
			tag == DW_TAG_catch_block;
	return what == GATHER_ALL_FUNCTIONS || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static struct pc_error *gather(struct dwarf_lines *lines, Dwarf_Die *parent, enum gathering what)
{
	int wanted = what == GATHER_CALLS ? DW_TAG_inlined_subroutine : DW_TAG_subprogram;
	Dwarf_Die path[DEPTH_LIMIT];
	int depth = dwarf_child(parent, &path[0]) == 0 ? 0 : -1;
	while (depth >= 0) {
		Dwarf_Die *die = &path[depth];
		int tag = dwarf_tag(die);
		if (tag == wanted &&
			(dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)))
			PC_TRY(gather_ranges(lines, die));
		if (depth + 1 < DEPTH_LIMIT && leads_to_more(what, tag) &&
			dwarf_child(die, die + 1) == 0) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
			depth--;
	}
	return NULL;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	/* Of copies of one function the linker keeps the first, so a search must meet that first.
	 */
	return PC_COMPARE(a->start, b->start) ?:
		PC_COMPARE((uintptr_t)b->scope->die.addr, (uintptr_t)a->scope->die.addr);
}

/** Makes the gathered spans those of scope. */
static struct pc_error *settle(struct dwarf_lines *lines, struct scope *scope)
{
	vec_sort(&lines->gathered, compare_spans);
	uint64_t reach = 0;
	vec_for_each (span, &lines->gathered)
		span->reach = reach = PC_MAX(reach, span->end);
	size_t count = lines->gathered.count;
	if (count) {
		struct span *spans =
			arena_copy(&lines->arena, lines->gathered.items, count * sizeof(*spans));
		PC_TRY_ALLOC(spans);
		scope->spans = spans;
	}
	scope->span_count = count;
	scope->indexed = true;
	return NULL;
}

static struct scope *scope_at(const struct scope *scope, uint64_t address)
{
	size_t low = 0, high = scope->span_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (scope->spans[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low && scope->spans[low - 1].reach > address; low--)
		if (scope->spans[low - 1].end > address)
			return scope->spans[low - 1].scope;
	return NULL;
}

static struct pc_error *index_scope(
	struct dwarf_lines *lines, struct scope *scope, Dwarf_Die *contents, enum gathering what)
{
	lines->gathered.count = 0;
	PC_TRY(gather(lines, contents, what));
	return settle(lines, scope);
}

/* Not from .debug_aranges, which clang leaves out. */
static struct pc_error *index_units(struct dwarf_lines *lines)
{
	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *unit = NULL;
		dwarf_get_units(lines->own, unit, &unit, NULL, &type, &die, NULL) == 0;) {
		lines->is_split |= type == DW_UT_skeleton;
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			PC_TRY(gather_ranges(lines, &die));
	}
	return settle(lines, &lines->root);
}

/** Older versions of libdw hand out strings that run past the end of their section. */
static bool strings_are_terminated(const struct elf_file *file)
{
	static const char *const sections[] = { ".debug_str", ".debug_line_str", ".zdebug_str",
		".zdebug_line_str", ".debug_str.dwo", ".zdebug_str.dwo" };
	for (size_t i = 0; i < PC_COUNT(sections); i++) {
		const Elf_Data *data = elf_file_data(elf_file_section(file, sections[i]));
		if (data && ((const char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

static Dwarf *begin(struct elf_file *file, struct dwarf_input input)
{
	if (!elf_file_init(file, input.fd, input.mapped))
		return NULL;
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (dwarf && !strings_are_terminated(file)) {
		dwarf_end(dwarf);
		return NULL;
	}
	elf_cntl(file->elf, ELF_C_FDDONE); /* libdw has read all its sections */
	return dwarf;
}

struct pc_error *dwarf_lines_create(
	struct dwarf_input own, struct dwarf_input shared, struct dwarf_lines **ret)
{
	*ret = NULL;
	PC_SCOPED(dwarf_lines) struct dwarf_lines *lines = calloc(1, sizeof(*lines));
	PC_TRY_ALLOC(lines);
	lines->own = begin(&lines->own_file, own);
	lines->shared = begin(&lines->shared_file, shared);
	/* Left without its shared file, libdw would open whatever path the binary names. */
	if (!lines->own || (shared.fd >= 0 && !lines->shared))
		return NULL;
	if (lines->shared)
		dwarf_setalt(lines->own, lines->shared);
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", own.fd);
	lines->own_path = realpath(link, NULL);
	PC_TRY(index_units(lines));
	*ret = PC_MOVE(lines);
	return NULL;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->own);
	dwarf_end(lines->shared);
	elf_file_deinit(&lines->own_file);
	elf_file_deinit(&lines->shared_file);
	free(lines->own_path);
	vec_deinit(&lines->gathered);
	map_deinit(&lines->paths);
	arena_deinit(&lines->arena);
	free(lines);
}

static const char *string_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute value;
	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *ret)
{
	Dwarf_Attribute value;
	return dwarf_formudata(dwarf_attr(die, attribute, &value), ret) == 0;
}

/** The whole path of one of a unit's files; without memory, the name as it is. */
static const char *whole_path(struct dwarf_lines *lines, Dwarf_Die *unit, const char *name)
{
	if (!name || *name == '/')
		return name;
	struct map_entry *entry = map_insert(&lines->paths, (uintptr_t)name, NULL);
	if (entry && !entry->pointer) {
		const char *folder = string_of(unit, DW_AT_comp_dir);
		entry->pointer = folder && *folder == '/' ?
			arena_printf(&lines->arena, "%s/%s", folder, name) :
			(void *)name;
	}
	return entry && entry->pointer ? entry->pointer : name;
}

static const struct source_frame *call_of(
	struct dwarf_lines *lines, Dwarf_Die *unit, struct scope *scope)
{
	if (scope->named)
		return &scope->call;
	scope->named = true;
	Dwarf_Die *die = &scope->die;
	scope->call.function = string_of(die, DW_AT_linkage_name) ?:
		string_of(die, DW_AT_MIPS_linkage_name)		  ?:
								    string_of(die, DW_AT_name);
	Dwarf_Word number;
	Dwarf_Files *files;
	if (number_of(die, DW_AT_call_line, &number))
		scope->call.line = (uint32_t)number;
	if (number_of(die, DW_AT_call_file, &number) && dwarf_getsrcfiles(unit, &files, NULL) == 0)
		scope->call.file =
			whole_path(lines, unit, dwarf_filesrc(files, number, NULL, NULL));
	return &scope->call;
}

static struct source_frame line_at(struct dwarf_lines *lines, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;
	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ .line = (uint32_t)line,
		.file = whole_path(lines, unit, dwarf_linesrc(row, NULL, NULL)) };
}

/** False if a path leads to something that libdw must not open, such as a FIFO. */
static bool is_harmless(const char *folder, size_t folder_length, const char *name)
{
	PC_DEINIT(buf) struct buf path = { 0 };
	if (*name != '/') {
		buf_add(&path, folder, folder_length);
		buf_putc(&path, '/');
	}
	buf_puts(&path, name);
	struct stat status;
	if (stat(buf_string(&path), &status) < 0)
		return !path.failed;
	PC_AUTO_CLOSE int fd = -1;
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	return status.st_size &&
		!pc_failed(file_open_regular(AT_FDCWD, path.bytes, 0, NULL, &fd)) &&
		elf_file_init(&file, fd, true) && strings_are_terminated(&file);
}

/** Whether libdw may seek a .dwo file. It tries the paths that the binary names, unchecked. */
static bool may_seek_split(const struct dwarf_lines *lines, Dwarf_Die *unit, const char *name)
{
	const char *own = lines->own_path ?: "", *built_in = string_of(unit, DW_AT_comp_dir) ?: "";
	size_t folder_length = (size_t)(text_base_name(own) - own);
	PC_DEINIT(buf) struct buf package = { 0 };
	PC_DEINIT(buf) struct buf as_built = { 0 };
	buf_printf(&package, "%s.dwp", own);
	buf_printf(&as_built, "%s/%s", *name == '/' ? "" : built_in, name);
	return is_harmless("", 0, buf_string(&package)) && is_harmless(own, folder_length, name) &&
		is_harmless(
			own, folder_length, buf_string(&as_built) + (!*built_in && *name != '/'));
}

/** With -gsplit-dwarf, a unit keeps only its lines, and its functions are in a .dwo file. */
static Dwarf_Die contents_of(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	const char *name = string_of(unit, DW_AT_dwo_name) ?: string_of(unit, DW_AT_GNU_dwo_name);
	Dwarf_Die split = { 0 };
	if (!name)
		return *unit;
	if (may_seek_split(lines, unit, name) &&
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 &&
		split.addr)
		return split;
	lines->lacks_split = true;
	return *unit;
}

static struct pc_error *index_unit(
	struct dwarf_lines *lines, struct scope *unit, enum gathering what)
{
	Dwarf_Die contents = contents_of(lines, &unit->die);
	return index_scope(lines, unit, &contents, what);
}

bool dwarf_lines_is_split(const struct dwarf_lines *lines)
{
	return lines->is_split;
}

bool dwarf_lines_lacks_split(const struct dwarf_lines *lines)
{
	return lines->lacks_split;
}

static struct pc_error *function_at(
	struct dwarf_lines *lines, struct scope *unit, uint64_t address, struct scope **ret)
{
	if (!unit->indexed)
		PC_TRY(index_unit(lines, unit, GATHER_FUNCTIONS));
	*ret = scope_at(unit, address);
	if (*ret || unit->deeply)
		return NULL;
	unit->deeply = true;
	PC_TRY(index_unit(lines, unit, GATHER_ALL_FUNCTIONS));
	*ret = scope_at(unit, address);
	return NULL;
}

struct pc_error *dwarf_lines_find(
	struct dwarf_lines *lines, uint64_t address, struct source_frame_vec *out)
{
	out->count = 0;
	struct scope *unit = scope_at(&lines->root, address), *scope;
	if (!unit)
		return NULL;
	PC_TRY(function_at(lines, unit, address, &scope));
	struct scope *chain[DEPTH_LIMIT];
	size_t depth = 0;
	for (; scope && depth < DEPTH_LIMIT; scope = scope_at(scope, address)) {
		chain[depth++] = scope;
		if (!scope->indexed)
			PC_TRY(index_scope(lines, scope, &scope->die, GATHER_CALLS));
	}

	struct source_frame place = line_at(lines, &unit->die, address);
	if (!depth && place.file)
		PC_TRY_ALLOC(vec_push(out, place));
	while (depth--) {
		const struct source_frame *call = call_of(lines, &unit->die, chain[depth]);
		place.function = call->function;
		PC_TRY_ALLOC(vec_push(out, place));
		place = *call;
	}
	return NULL;
}
