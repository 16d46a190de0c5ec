/* Source lines and inlined functions, from DWARF. */
#include "symbols/elf/dwarf_lines.h"

#include <dwarf.h>

#include "symbols/elf/dwarf_names.h"
#include "symbols/elf/dwarf_rows.h"
#include "symbols/elf/dwarf_scopes.h"
#include "symbols/elf/split_search.h"

/** What is read of a unit once an address has led into it. */
struct unit {
	struct scope functions; /* its entry is the split unit's, if that was found */
	Dwarf_Die *own;		/* the entry in the binary's own file */
	struct split_candidate split_file;
	struct split_unit split;
	bool is_cxx, lines_sought, indexed_deeply;
	const char *built_in; /* the folder that the compiler ran in, or NULL */
	struct dwarf_rows rows;
};

struct dwarf_lines {
	struct elf_file own_file, shared_file, shared_strings;
	Dwarf *own, *shared;
	struct split_search *search;
	const struct symtab *symbols;
	bool lacks_split;
	struct scopes scopes;
	struct dwarf_names names;
	struct arena arena;
};

/** Older versions of libdw hand out strings that run past the end of their section. */
static bool strings_are_terminated(const struct elf_file *file)
{
	static const char *const sections[] = { ".debug_str", ".debug_line_str" };
	for (size_t i = 0; i < PC_COUNT(sections); i++) {
		struct cursor strings = elf_file_debug_bytes(file, sections[i]);
		if (cursor_left(&strings) && strings.end[-1])
			return false;
	}
	return true;
}

static Dwarf *begin(struct elf_file *file, struct dwarf_input input)
{
	if (!elf_file_init(file, input.fd, input.mapped))
		return NULL;
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!strings_are_terminated(file))
		dwarf_end(PC_MOVE(dwarf));
	elf_cntl(file->elf, ELF_C_FDDONE); /* libdw has read all its sections */
	return dwarf;
}

/** libdw refuses a file that has nothing but strings, so those are shown to it beside a section
 * that is never read. */
static Dwarf *begin_strings(struct dwarf_lines *lines)
{
	const struct elf_file *file = &lines->shared_file;
	if (!file->elf || !strings_are_terminated(file))
		return NULL;
	const struct elf_piece pieces[] = {
		{ ".debug_str", elf_file_debug_bytes(file, ".debug_str") },
		{ ".debug_line", cursor_over("", 1, "a filler") },
	};
	if (!elf_file_init_pieces(&lines->shared_strings, pieces, PC_COUNT(pieces)))
		return NULL;
	return dwarf_begin_elf(lines->shared_strings.elf, DWARF_C_READ, NULL);
}

struct pc_error *dwarf_lines_create(const struct dwarf_sources *sources, struct dwarf_lines **ret)
{
	*ret = NULL;
	PC_SCOPED(split_search) struct split_search *search = sources->search;
	PC_SCOPED(dwarf_lines) struct dwarf_lines *lines = calloc(1, sizeof(*lines));
	PC_TRY_ALLOC(lines);
	lines->search = PC_MOVE(search);
	lines->symbols = sources->symbols;
	lines->own = begin(&lines->own_file, sources->own);
	lines->shared = lines->names.shared =
		begin(&lines->shared_file, sources->shared) ?: begin_strings(lines);
	/* Left without its shared file, libdw would open whatever path the binary names. */
	if (!lines->own || (sources->shared.fd >= 0 && !lines->shared))
		return NULL;
	if (lines->shared)
		dwarf_setalt(lines->own, lines->shared);
	PC_TRY(scopes_index_units(&lines->scopes, &lines->own_file, lines->own));
	*ret = PC_MOVE(lines);
	return NULL;
}

static void unit_deinit(struct unit *unit)
{
	split_unit_deinit(&unit->split);
	split_candidate_deinit(&unit->split_file);
	dwarf_rows_deinit(&unit->rows);
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	vec_for_each (scope, &lines->scopes.units)
		if ((*scope)->unit)
			unit_deinit((*scope)->unit);
	split_search_destroy(lines->search);
	dwarf_end(lines->own);
	dwarf_end(lines->shared);
	elf_file_deinit(&lines->own_file);
	elf_file_deinit(&lines->shared_strings);
	elf_file_deinit(&lines->shared_file);
	dwarf_names_deinit(&lines->names);
	scopes_deinit(&lines->scopes);
	arena_deinit(&lines->arena);
	free(lines);
}

/** Whether symbols with sizes start where the span does, and none of them has its size. */
static bool contradicts(const struct symtab *symbols, const struct span *span)
{
	const struct symtab_entry *symbol = symtab_find(symbols, span->start);
	uint64_t size = span->end - span->start;
	if (!symbol || symbol->open || symbol->start != span->start || symbol->size == size)
		return false;
	struct symtab_aliases aliases = symtab_aliases_at(symbols, span->start);
	for (size_t i = 0; i < aliases.count; i++)
		if (aliases.items[i].size == size)
			return false;
	return true;
}

/** A split unit of another build may have the right id, but seldom functions of the right sizes. */
static bool agrees_with_symbols(const struct dwarf_lines *lines, const struct scope *functions)
{
	for (size_t i = 0; lines->symbols && i < functions->span_count; i++)
		if (contradicts(lines->symbols, &functions->spans[i]))
			return false;
	return true;
}

/** Indexes the functions of a unit, which with -gsplit-dwarf are in another file. */
static struct pc_error *index_functions(struct dwarf_lines *lines, struct unit *unit)
{
	struct skeleton skeleton;
	while (skeleton_read(&lines->own_file, unit->own, &skeleton)) {
		PC_TRY(split_search_next(lines->search, &skeleton, &unit->split_file));
		lines->lacks_split |= !unit->split_file.file;
		if (!unit->split_file.file)
			break;
		if (!split_unit_init(&unit->split, unit->split_file.file, &skeleton))
			continue;
		unit->functions.die = unit->split.die;
		scopes_admit_split(&lines->scopes, &unit->split);
		PC_TRY(scopes_index(
			&lines->scopes, &unit->split, &unit->functions, GATHER_FUNCTIONS));
		if (agrees_with_symbols(lines, &unit->functions))
			return NULL;
		split_unit_deinit(&unit->split);
	}
	unit->functions.die = *unit->own;
	return scopes_index(&lines->scopes, &unit->split, &unit->functions, GATHER_FUNCTIONS);
}

static bool is_cxx(Dwarf_Die *unit)
{
	enum { CXX_17 = 0x2a, CXX_20 = 0x2b };
	Dwarf_Word language = 0;
	dwarf_own_number(unit, DW_AT_language, &language);
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
		language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
		language == CXX_17 || language == CXX_20;
}

static struct pc_error *read_lines(const struct dwarf_lines *lines, struct unit *unit)
{
	const struct elf_file *file = &lines->own_file;
	const struct line_sections sections = { elf_file_debug_bytes(file, ".debug_line"),
		elf_file_debug_bytes(file, ".debug_line_str"),
		elf_file_debug_bytes(file, ".debug_str") };
	Dwarf_Word offset;
	unit->lines_sought = true;
	unit->built_in = dwarf_own_string(unit->own, DW_AT_comp_dir);
	if (!dwarf_own_number(unit->own, DW_AT_stmt_list, &offset))
		return NULL;
	return dwarf_rows_read(&unit->rows, &sections, offset);
}

/** Makes scope->unit, once. */
static struct pc_error *open_unit(struct dwarf_lines *lines, struct scope *scope)
{
	if (scope->unit)
		return NULL;
	struct unit *unit = scope->unit = arena_alloc(&lines->arena, 1, sizeof(*unit));
	PC_TRY_ALLOC(unit);
	unit->own = &scope->die;
	PC_TRY(index_functions(lines, unit));
	unit->is_cxx = is_cxx(&unit->functions.die);
	return NULL;
}

static const char *file_path(struct dwarf_lines *lines, struct unit *unit, uint64_t number)
{
	return dwarf_files_path(&unit->rows.files, number, unit->built_in, &lines->arena);
}

static const struct source_frame *call_of(
	struct dwarf_lines *lines, struct unit *unit, struct scope *scope)
{
	if (scope->named)
		return &scope->call;
	scope->named = true;
	scope->call.function = dwarf_names_of(&lines->names, &scope->die, unit->is_cxx);
	Dwarf_Word number;
	if (dwarf_own_number(&scope->die, DW_AT_call_line, &number))
		scope->call.line = (uint32_t)number;
	if (dwarf_own_number(&scope->die, DW_AT_call_file, &number))
		scope->call.file = file_path(lines, unit, number);
	return &scope->call;
}

static struct pc_error *index_deeply(struct dwarf_lines *lines, struct unit *unit)
{
	if (unit->indexed_deeply)
		return NULL;
	unit->indexed_deeply = true;
	return scopes_index(&lines->scopes, &unit->split, &unit->functions, GATHER_ALL_FUNCTIONS);
}

/** Functions that the linker folded share their code. The lines are those of one of them, so its
 * inlined calls must be taken too. gcc's entries are not in the order of the lines, so it is known
 * as the last to be declared before the first of those lines. */
static struct scope *function_at(const struct unit *unit, uint64_t address)
{
	const struct span *found = scope_span_at(&unit->functions, address);
	if (!found || found == unit->functions.spans || found[-1].start != found->start)
		return found ? found->scope : NULL;
	const struct dwarf_row *first = dwarf_rows_first(&unit->rows, address);
	struct scope *best = found->scope;
	int best_line = 0, line;
	for (size_t i = (size_t)(found - unit->functions.spans) + 1; first && i--;) {
		const struct span *span = &unit->functions.spans[i];
		if (span->start != first->address)
			break;
		if (span->end > address && dwarf_decl_line(&span->scope->die, &line) == 0 &&
			line > best_line && (uint32_t)line <= first->line) {
			best = span->scope;
			best_line = line;
		}
	}
	return best;
}

struct pc_error *dwarf_lines_find(
	struct dwarf_lines *lines, uint64_t address, struct source_frame_vec *out)
{
	out->count = 0;
	struct scope *scope = scope_at(&lines->scopes.root, address);
	if (!scope)
		return NULL;
	PC_TRY(open_unit(lines, scope));
	struct unit *unit = scope->unit;
	if (!unit->lines_sought)
		PC_TRY(read_lines(lines, unit));
	if (!scope_at(&unit->functions, address))
		PC_TRY(index_deeply(lines, unit));
	struct scope *chain[SCOPE_DEPTH_LIMIT];
	size_t depth = 0;
	for (scope = function_at(unit, address); scope && depth < SCOPE_DEPTH_LIMIT;
		scope = scope_at(scope, address)) {
		chain[depth++] = scope;
		if (!scope->indexed)
			PC_TRY(scopes_index(&lines->scopes, &unit->split, scope, GATHER_CALLS));
	}
	/* The line may be that of an inlined call which is missing. */
	if (scopes_are_overrun(&lines->scopes))
		return NULL;

	const struct dwarf_row *row = dwarf_rows_find(&unit->rows, address);
	struct source_frame place = { .file = row ? file_path(lines, unit, row->file) : NULL,
		.line = row ? row->line : 0 };
	if (!depth && place.file)
		PC_TRY_ALLOC(vec_push(out, place));
	while (depth--) {
		const struct source_frame *call = call_of(lines, unit, chain[depth]);
		place.function = call->function;
		PC_TRY_ALLOC(vec_push(out, place));
		place = *call;
	}
	return NULL;
}

static struct pc_error *add_symbols_of(
	struct dwarf_lines *lines, struct unit *unit, struct symtab *out)
{
	PC_TRY(index_deeply(lines, unit));
	for (size_t i = 0; i < unit->functions.span_count; i++) {
		const struct span *span = &unit->functions.spans[i];
		const char *name = dwarf_names_of(&lines->names, &span->scope->die, unit->is_cxx);
		if (!name)
			continue;
		PC_TRY(symtab_add(
			out, span->start, span->end - span->start, out->strings.size, 0, false));
		buf_add(&out->strings, name, strlen(name) + 1);
	}
	return buf_check(&out->strings);
}

struct pc_error *dwarf_lines_add_symbols(struct dwarf_lines *lines, struct symtab *out)
{
	vec_for_each (scope, &lines->scopes.units)
		PC_TRY(open_unit(lines, *scope) ?: add_symbols_of(lines, (*scope)->unit, out));
	return NULL;
}

/* Units are closed one by one: the .dwo files of a large program need not fit in memory. */
struct pc_error *dwarf_lines_visit_split(
	struct dwarf_lines *lines, dwarf_split_fn *visit, void *context)
{
	vec_for_each (scope, &lines->scopes.units) {
		PC_DEINIT(unit) struct unit unit = { .own = &(*scope)->die };
		struct skeleton skeleton;
		if (skeleton_read(&lines->own_file, unit.own, &skeleton))
			PC_TRY(index_functions(lines, &unit));
		if (unit.split.dwarf)
			PC_TRY(visit(context, unit.split_file.path, unit.split_file.archived.text));
	}
	return NULL;
}

const char *dwarf_lines_strings(const struct dwarf_lines *lines, size_t *ret_size)
{
	struct cursor strings = elf_file_debug_bytes(&lines->own_file, ".debug_str");
	*ret_size = cursor_left(&strings);
	return (const char *)strings.at;
}

bool dwarf_lines_is_overrun(const struct dwarf_lines *lines)
{
	return scopes_are_overrun(&lines->scopes);
}

bool dwarf_lines_lacks_split(const struct dwarf_lines *lines)
{
	return lines->lacks_split;
}
