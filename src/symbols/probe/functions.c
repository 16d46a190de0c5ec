/* Compares a typed text with each form of each function's name. */
#include "symbols/probe/functions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/parse.h"
#include "base/text.h"
#include "symbols/names/demangle.h"
#include "symbols/probe/instruction.h"

struct wanted {
	struct probe_file *file;
	const char *name;
	const char *version, *unit; /* or NULL */
	const char *word; /* a mangled name that lacks it cannot fit, and is not demangled */
	bool is_pattern, has_dotted_scopes;
	struct buf bare, brief, full, scratch; /* the forms of the name at hand */
};

static void wanted_deinit(struct wanted *wanted)
{
	buf_deinit(&wanted->bare);
	buf_deinit(&wanted->brief);
	buf_deinit(&wanted->full);
	buf_deinit(&wanted->scratch);
}

size_t probe_split_offset(const char *typed, uint64_t *ret_offset)
{
	const char *plus = strrchr(typed, '+');
	if (plus && plus > typed && !pc_failed(parse_u64(plus + 1, 0, UINT32_MAX, ret_offset)))
		return (size_t)(plus - typed);
	*ret_offset = 0;
	return strlen(typed);
}

static bool has_mark(const char *symbol, const char *mark)
{
	const char *found = strstr(symbol, mark);
	return found && strchr(".@", found[strlen(mark)]);
}

static bool is_cold(const char *symbol)
{
	return has_mark(symbol, ".cold");
}

bool probe_symbol_is_part(const char *symbol)
{
	return is_cold(symbol) || has_mark(symbol, ".part") || has_mark(symbol, ".resolver");
}

bool probe_symbol_is_specialised(const char *symbol)
{
	return has_mark(symbol, ".constprop") || has_mark(symbol, ".isra") ||
		has_mark(symbol, ".specialized") || has_mark(symbol, ".part");
}

size_t probe_uncloned_length(const char *symbol)
{
	static const char *const marks[] = { ".constprop", ".isra", ".lto_priv", ".llvm", ".__uniq",
		".specialized", ".localalias" };
	size_t length = strcspn(symbol, "@");
	for (size_t i = 0; i < PC_COUNT(marks) && !probe_symbol_is_part(symbol); i++)
		if (has_mark(symbol, marks[i]))
			length = PC_MIN(length, (size_t)(strstr(symbol, marks[i]) - symbol));
	return length;
}

static bool same_without_blanks(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* What follows the first "::" or "." outside brackets, or NULL. */
static const char *without_outer_scope(const char *name, bool by_dots)
{
	int depth = 0;
	for (const char *at = name; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (depth <= 0 &&
			(by_dots ? *at == '.' || *at == '/' : at[0] == ':' && at[1] == ':'))
			return at + (by_dots ? 1 : 2);
	}
	return NULL;
}

static enum name_fit fit_of_form(const struct wanted *wanted, const char *form)
{
	enum name_fit fit = FIT_NONE;
	for (const char *part = form; part;
		part = without_outer_scope(part, wanted->has_dotted_scopes)) {
		if (same_without_blanks(part, wanted->name))
			return part == form ? FIT_WHOLE_NAME : FIT_SHORT_NAME;
		if (wanted->is_pattern && fnmatch(wanted->name, part, 0) == 0)
			fit = FIT_PATTERN;
	}
	return fit;
}

bool probe_name_fits(const char *name, const char *typed)
{
	return fit_of_form(&(struct wanted){ .name = typed, .is_pattern = true }, name) != FIT_NONE;
}

/* "Box<int>::get" becomes "Box::get", and "load[abi:cxx11]" becomes "load". */
static const char *without_arguments(const char *name, struct buf *out)
{
	const char *keyword = strstr(name, "operator");
	int depth = 0;
	out->size = 0;
	for (const char *at = name; *at; at++) {
		bool counts = !keyword || at < keyword || depth;
		depth += counts && (*at == '<' || *at == '[');
		if (!depth)
			buf_putc(out, *at);
		depth -= depth && (*at == '>' || *at == ']');
	}
	return buf_string(out);
}

/* The name without its qualifiers, as in "total(int)" for "total(int) const". */
static const char *without_qualifiers(const char *name, struct buf *out)
{
	const char *bracket = strrchr(name, ')');
	out->size = 0;
	buf_add(out, name, bracket ? (size_t)(bracket + 1 - name) : strlen(name));
	return buf_string(out);
}

static void put_forms(struct wanted *wanted, const char *symbol)
{
	wanted->bare.size = wanted->brief.size = wanted->full.size = 0;
	buf_add(&wanted->bare, symbol, probe_uncloned_length(symbol));
	demangle_symbol(buf_string(&wanted->bare), NAME_BRIEF, &wanted->brief);
	demangle_symbol(buf_string(&wanted->bare), NAME_PARAMETERS, &wanted->full);
}

static enum name_fit better(enum name_fit a, enum name_fit b)
{
	return PC_MAX(a, b);
}

static enum name_fit fit_of(struct wanted *wanted, const char *symbol)
{
	size_t length = strcspn(symbol, "@");
	if (strlen(wanted->name) == length && memcmp(symbol, wanted->name, length) == 0)
		return FIT_WHOLE_NAME;
	if (probe_symbol_is_part(symbol) || !strstr(symbol, wanted->word))
		return FIT_NONE;
	put_forms(wanted, symbol);
	const char *brief = buf_string(&wanted->brief), *full = buf_string(&wanted->full);
	enum name_fit fit = fit_of_form(wanted, brief);
	if (!demangle_may_apply(symbol))
		return fit;
	if (wanted->name[0] == '_')
		fit = better(fit, fit_of_form(wanted, buf_string(&wanted->bare)));
	if (!strchr(wanted->name, '('))
		return better(fit, fit_of_form(wanted, without_arguments(brief, &wanted->scratch)));
	fit = better(fit, fit_of_form(wanted, full));
	return better(fit, fit_of_form(wanted, without_qualifiers(full, &wanted->scratch)));
}

/* An old version serves only old programs, and often calls the new one: both would count twice. */
static bool has_wanted_version(const struct wanted *wanted, const char *symbol, uint64_t address)
{
	const struct probe_file *file = wanted->file;
	const char *old = map_pointer(&file->old_versions, probe_file_version_key(symbol, address));
	const struct map_entry *current =
		map_find(&file->exported, hash_bytes(symbol, strcspn(symbol, "@")));
	bool is_current = current && current->value == address;
	if (wanted->version && wanted->version[0] == '@')
		return is_current;
	if (wanted->version)
		return old && strcmp(old, wanted->version) == 0;
	return !old || !current || is_current;
}

static bool is_candidate(const struct wanted *wanted, const struct symtab_entry *entry)
{
	const struct symtab *table = &wanted->file->symbols;
	const char *symbol = symtab_name(table, entry),
		   *unit = symtab_unit_name(table, entry->unit);
	uint64_t offset;
	return !text_ends_with(symbol, "@plt") && symbol[0] != '[' &&
		(!wanted->unit || (unit && strcmp(text_base_name(unit), wanted->unit) == 0)) &&
		has_wanted_version(wanted, symbol, entry->start) &&
		probe_file_offset(wanted->file, entry->start, true, &offset);
}

static struct function_match match_of(
	const struct probe_file *file, const char *symbol, const struct symtab_entry *entry)
{
	const struct map_entry *exported =
		map_find(&file->exported, hash_bytes(symbol, strcspn(symbol, "@")));
	return (struct function_match){
		.symbol = symbol,
		.address = entry->start,
		.within_function = entry->label || is_cold(symbol),
		.is_specialised = probe_symbol_is_specialised(symbol),
		.is_exported = exported && exported->value == entry->start,
		.is_indirect = map_find(&file->indirect, entry->start) != NULL,
	};
}

static int compare_addresses(const void *a, const void *b)
{
	return PC_COMPARE(((const struct function_match *)a)->address,
		((const struct function_match *)b)->address);
}

/* The names that a table shows come before their aliases, and so win. */
static struct pc_error *collect(struct wanted *wanted, struct function_matches *out)
{
	PC_DEINIT(map) struct map seen = { 0 };
	const struct probe_file *file = wanted->file;
	const struct symtab_entry *entry;
	for (size_t cursor = 0; (entry = probe_file_next_symbol(file, &cursor));) {
		const char *symbol = symtab_name(&file->symbols, entry);
		enum name_fit fit = fit_of(wanted, symbol);
		if (!fit || fit < out->fit || (fit == FIT_PATTERN && entry->label) ||
			!is_candidate(wanted, entry))
			continue;
		if (fit > out->fit) {
			out->fit = fit;
			out->count = 0;
			map_clear(&seen);
		}
		bool added;
		PC_TRY_ALLOC(map_insert(&seen, entry->start, &added));
		PC_TRY_ALLOC(!added || vec_push(out, match_of(file, symbol, entry)));
	}
	vec_sort(out, compare_addresses);
	return NULL;
}

/* Overloads get their parameters. The values in shapes are the hashes of the longer forms, or 0
 * once two differ. */
static struct pc_error *name_matches(struct wanted *wanted, struct function_matches *matches)
{
	PC_DEINIT(map) struct map shapes = { 0 };
	for (int naming = 0; naming < 2; naming++) {
		vec_for_each (match, matches) {
			put_forms(wanted, match->symbol);
			const struct buf *brief = &wanted->brief, *full = &wanted->full;
			PC_TRY(buf_check(brief) ?: buf_check(full));
			bool added;
			struct map_entry *shape =
				map_insert(&shapes, hash_bytes(brief->bytes, brief->size), &added);
			PC_TRY_ALLOC(shape);
			uint64_t hash = hash_bytes(full->bytes, full->size);
			shape->value = added || shape->value == hash ? hash : 0;
			const struct buf *name =
				shape->value && !strchr(wanted->name, '(') ? brief : full;
			if (naming)
				PC_TRY_ALLOC(match->name = arena_text(&wanted->file->arena,
						     name->bytes, name->size));
		}
	}
	return NULL;
}

/* The last identifier before any brackets. An operator's is not spelled in a mangled name. */
static struct pc_error *choose_word(struct wanted *wanted)
{
	const char *name = wanted->name;
	size_t end = strcspn(name, "(<[*?{\\"), start = end;
	while (start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
		start--;
	if (strstr(name, "operator") || text_starts_with(name, "std"))
		start = end;
	PC_TRY_ALLOC(wanted->word = arena_text(&wanted->file->arena, name + start, end - start));
	return NULL;
}

static struct pc_error *set_name(struct wanted *wanted, const char *name, size_t length)
{
	PC_TRY_ALLOC(wanted->name = arena_text(&wanted->file->arena, name, length));
	wanted->is_pattern = strpbrk(wanted->name, "*?[") != NULL;
	return choose_word(wanted);
}

static struct pc_error *read_wanted(struct wanted *wanted, const char *typed, size_t length)
{
	char *name = arena_text(&wanted->file->arena, typed, length);
	PC_TRY_ALLOC(name);
	char *brace = strrchr(name, '{'), *mark = strchr(name, '@');
	/* A closure is a part of a path, as in "f::{closure#0}". */
	if (brace && brace > name && !strchr(":{", brace[-1]) && name[length - 1] == '}') {
		*brace = name[length - 1] = '\0';
		wanted->unit = text_base_name(brace + 1);
	}
	if (mark) {
		*mark = '\0';
		wanted->version = mark + 1;
	}
	return set_name(wanted, name, strlen(name));
}

/* Where the name starts in "long shop::weigh<int>(int)", as nm -C shows an instance. */
static const char *after_return_type(const char *typed)
{
	const char *start = typed;
	int depth = 0;
	for (const char *at = typed; *at; at++) {
		if (!depth &&
			(text_starts_with(at, "operator") ||
				(*at == '(' && !text_starts_with(at, "(anonymous"))))
			return start;
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		start = !depth && *at == ' ' ? at + 1 : start;
	}
	return typed;
}

/* What fits nothing may have a return type, or the "()" that prose puts after any function. */
static struct pc_error *collect_leniently(struct wanted *wanted, struct function_matches *out)
{
	PC_TRY(collect(wanted, out));
	const char *name = after_return_type(wanted->name);
	if (!out->count && name != wanted->name && *name != '(') {
		PC_TRY(set_name(wanted, name, strlen(name)));
		PC_TRY(collect(wanted, out));
	}
	if (!out->count && strlen(wanted->name) > 2 && text_ends_with(wanted->name, "()")) {
		PC_TRY(set_name(wanted, wanted->name, strlen(wanted->name) - 2));
		PC_TRY(collect(wanted, out));
	}
	return NULL;
}

/* A breakpoint in the middle of an instruction would corrupt the program. */
static struct pc_error *move_within(
	const struct probe_file *file, uint64_t offset, struct function_match *match)
{
	struct probe_function function = { 0 };
	if (!probe_file_function_at(file, match->address, &function) || offset >= function.size)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"%s is only %" PRIu64 " bytes long", match->name, function.size);
	PC_DEINIT(buf) struct buf code = { 0 };
	PC_TRY(probe_file_read(file, match->address, function.size, &code));
	uint64_t at = 0, before = 0;
	for (struct instruction instruction; at < offset; at += instruction.size) {
		before = at;
		if (at >= code.size ||
			!instruction_decode(file->elf.header.e_machine,
				(const uint8_t *)code.bytes + at, code.size - at, 0, &instruction))
			return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("probe a place before that"),
				"cannot tell where the instructions of %s start after +%#" PRIx64,
				match->name, at);
	}
	if (at != offset)
		return pc_error_advise(pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
					       "no instruction starts at %s+%#" PRIx64
					       ", so a probe there would corrupt the program",
					       match->name, offset),
			"the nearest are at +%#" PRIx64 " and +%#" PRIx64, before, at);
	match->address += offset;
	match->within_function = true;
	match->is_indirect = false;
	return NULL;
}

static struct pc_error *find_address(
	struct wanted *wanted, uint64_t address, struct function_matches *out, uint64_t *offset)
{
	struct probe_file *file = wanted->file;
	struct probe_function function;
	uint64_t unused;
	if (!probe_file_offset(file, address, true, &unused) ||
		!probe_file_function_at(file, address, &function))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("give an address as nm or objdump -d shows it"),
			"%s has no function at %#" PRIx64, file->options.path, address);
	const struct symtab_entry entry = { function.start };
	PC_TRY_ALLOC(vec_push(out, match_of(file, function.name, &entry)));
	out->items->is_indirect = false;
	out->fit = FIT_WHOLE_NAME;
	*offset = address - function.start;
	if (function.name[0])
		return name_matches(wanted, out);
	PC_TRY_ALLOC(out->items->name = arena_printf(&file->arena, "%#" PRIx64, function.start));
	return NULL;
}

struct pc_error *probe_file_find_functions(
	struct probe_file *file, const char *typed, struct function_matches *out)
{
	PC_DEINIT(wanted) struct wanted wanted = { file, .has_dotted_scopes = file->is_go };
	uint64_t offset, address;
	PC_TRY(read_wanted(&wanted, typed, probe_split_offset(typed, &offset)));
	if (strncasecmp(typed, "0x", 2) == 0) {
		PC_TRY(parse_u64(wanted.name, 0, INT64_MAX, &address));
		PC_TRY(find_address(&wanted, address + offset, out, &offset));
	} else {
		PC_TRY(collect_leniently(&wanted, out));
		PC_TRY(name_matches(&wanted, out));
	}
	for (size_t i = 0; offset && i < out->count; i++) {
		struct function_match *match = &out->items[i];
		PC_TRY(move_within(file, offset, match));
		PC_TRY_ALLOC(match->name = arena_printf(
				     &file->arena, "%s+%#" PRIx64, match->name, offset));
	}
	return NULL;
}

void probe_file_offer_names(const struct probe_file *file, struct nearest *nearest)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	const struct symtab_entry *entry;
	for (size_t cursor = 0; (entry = probe_file_next_symbol(file, &cursor));) {
		const char *symbol = symtab_name(&file->symbols, entry);
		if (text_ends_with(symbol, "@plt") || is_cold(symbol))
			continue;
		name.size = 0;
		demangle_symbol(symbol, NAME_BRIEF, &name);
		const char *brief = buf_string(&name), *last = brief;
		for (const char *next; (next = without_outer_scope(last, file->is_go));)
			last = next;
		bool is_part_of_it = probe_symbol_is_part(symbol) &&
			text_starts_with(symbol, nearest->typed) &&
			symbol[strlen(nearest->typed)] == '.';
		if (is_part_of_it)
			nearest_offer(nearest, nearest->typed, symbol);
		else
			nearest_offer(nearest, strpbrk(nearest->typed, ":.") ? brief : last, brief);
	}
}
