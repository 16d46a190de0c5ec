/* Turns a typed function into places in programs and libraries. */
#include "capture/probes/search.h"

#include "base/text.h"
#include "perfdata/probe_fields.h"
#include "symbols/probe/harm.h"
#include "symbols/probe/indirect.h"

/* Of the functions that a pattern has to leave out, so many are named. */
enum { OMISSIONS_TOLD = 3 };

struct file_matches {
	struct searched_file *file;
	struct function_matches matches;
};

struct placing {
	struct probe_search *search;
	const struct probe_request *request;
	bool keeps_typed_name;
	struct searched_files files;
	VEC(struct file_matches) found;
	struct pc_error *first_refusal;
	size_t omissions;
};

static void placing_deinit(struct placing *placing)
{
	vec_for_each (found, &placing->found)
		vec_deinit(&found->matches);
	vec_deinit(&placing->found);
	vec_deinit(&placing->files);
	pc_error_destroy(placing->first_refusal);
}

struct pc_error *probe_check_count(const struct probe_request *request, size_t count)
{
	if (count <= PROBE_PLACE_LIMIT)
		return NULL;
	return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("narrow the pattern"),
		"'%s' stands for %zu places in the code, and the limit is %d", request->function,
		count, PROBE_PLACE_LIMIT);
}

static int compare_places(const void *first, const void *second)
{
	const struct probe_place *a = first, *b = second;
	return strcmp(a->name, b->name) ?: PC_COMPARE(a->where.offset, b->where.offset);
}

void probe_places_sort(struct probe_places *places, size_t first)
{
	if (places->count > first)
		qsort(places->items + first, places->count - first, sizeof(*places->items),
			compare_places);
}

/* Go on x86-64 passes its arguments in RAX, RBX, RCX, RDI, RSI and R8. */
static void describe_arguments(const struct probe_file *file, const struct function_match *match,
	struct perf_event_attr *fields)
{
	static const int16_t go_registers[PROBE_ARGUMENT_COUNT] = { 0, 1, 2, 5, 4, 16 };
	uint16_t machine = file->elf.header.e_machine;
	bool is_unknown = match->is_specialised || machine == EM_386;
	bool is_own = !match->within_function &&
		(is_unknown || (machine == EM_X86_64 && probe_is_in_go(file, match)));
	struct probe_operand arguments[PROBE_ARGUMENT_COUNT];
	fields->sample_regs_intr = probe_function_registers(PROBE_ARCH, false);
	for (size_t i = 0; is_own && i < PROBE_ARGUMENT_COUNT; i++) {
		arguments[i] =
			(struct probe_operand){ is_unknown ? OPERAND_UNREADABLE : OPERAND_REGISTER,
				8, false, is_unknown ? 0 : go_registers[i] };
		fields->sample_regs_intr |= (uint64_t)!is_unknown << go_registers[i];
	}
	probe_attr_describe(fields, is_own ? arguments : NULL, match->within_function);
}

static struct pc_error *add_place(struct placing *placing, const struct file_matches *found,
	const struct function_match *match, struct probe_places *out)
{
	const struct probe_request *request = placing->request;
	struct probe_search *search = placing->search;
	struct probe_file *file = found->file->file;
	if (request->is_return)
		PC_TRY(probe_check_return(file, match, request->forced));
	PC_TRY(probe_search_prepare(search, found->file));
	struct probe_place place = { .where.target = found->file->target,
		.where.caller_bytes =
			match->within_function ? 0 : (uint8_t)elf_file_word_size(&file->elf),
		.result_registers = probe_function_registers(PROBE_ARCH, true) };
	PC_TRY(probe_check_instruction(file, match, &place.is_stepped));
	if (!probe_file_offset(file, match->address, true, &place.where.offset))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "the code of %s is not in %s",
			match->name, file->options.path);
	if (probe_start_is_repeated(file, match))
		notes_add(search->notes, NOTE_WARNING,
			"%s can jump back to its first instruction%s, and each time counts as a call",
			match->name, probe_is_in_go(file, match) ? " when its stack grows" : "");

	bool as_typed = placing->keeps_typed_name && found->matches.fit != FIT_PATTERN;
	char *name = arena_printf(&search->arena, "%s:%s", request->path ?: file->options.path,
		as_typed ? request->function : match->name);
	PC_TRY_ALLOC(place.name = name);
	/* Readers take the first colon for the end of the path. */
	for (size_t i = 0; !request->path && file->options.path[i]; i++)
		name[i] = (char)(name[i] == ':' ? '_' : name[i]);
	describe_arguments(file, match, &place.fields);
	PC_TRY_ALLOC(vec_push(out, place));
	return NULL;
}

static struct pc_error *add_places(struct placing *placing, const struct file_matches *found,
	const struct function_match *match, struct probe_places *out)
{
	if (!match->is_indirect)
		return add_place(placing, found, match, out);
	PC_DEINIT(vec) struct function_matches chosen = { 0 };
	PC_TRY(probe_file_follow_indirect(found->file->file, match, &chosen));
	vec_for_each (code, &chosen) {
		bool is_matched_too = false;
		vec_for_each (other, &found->matches)
			is_matched_too |= other->address == code->address;
		if (!is_matched_too)
			PC_TRY(add_place(placing, found, code, out));
	}
	if (chosen.count == 1 && found->matches.fit != FIT_PATTERN)
		notes_add(placing->search->notes, NOTE_INFO,
			"%s is an IFUNC: probing the code that this CPU gets%s%s, which other names "
			"may share",
			match->name, chosen.items->symbol[0] ? ", " : "", chosen.items->symbol);
	return NULL;
}

/* A pattern goes on without the functions that cannot be probed. */
static struct pc_error *add_file(
	struct placing *placing, const struct file_matches *found, struct probe_places *out)
{
	vec_for_each (match, &found->matches) {
		PC_SCOPED(pc_error) struct pc_error *error = add_places(placing, found, match, out);
		if (!error)
			continue;
		if (found->matches.fit != FIT_PATTERN || error->code != PC_ERROR_USAGE)
			return PC_MOVE(error);
		if (placing->omissions++ < OMISSIONS_TOLD)
			notes_add(placing->search->notes, NOTE_WARNING, "%s", error->message);
		placing->first_refusal = pc_error_first(placing->first_refusal, PC_MOVE(error));
	}
	return NULL;
}

static struct pc_error *not_found(const struct placing *placing)
{
	const struct probe_request *request = placing->request;
	struct nearest nearest = { .typed = request->function };
	const struct searched_file *main_file = placing->files.items[0];
	vec_for_each (file, &placing->files) {
		probe_file_offer_names((*file)->file, &nearest);
		main_file = (*file)->is_program && !main_file->is_program ? *file : main_file;
	}
	const struct probe_file *file = main_file->file;
	bool is_stripped = !elf_file_section(&file->elf, ".symtab");
	struct pc_error *error = pc_error_new(
		placing->keeps_typed_name ? PC_ERROR_USAGE : PC_ERROR_NOT_FOUND,
		is_stripped ?
			"the file is stripped: install its debug symbols, or give an address" :
			"it may have been inlined everywhere; nm -C lists the functions",
		"there is no function '%s' in %s%s", request->function, file->options.path,
		request->path || placing->files.count == 1 ? "" : " or its libraries");
	return nearest_advise(&nearest, error);
}

/* Without a path, a name means what a call from the program would reach: a function of its own, or
 * else one that a library exports, or else one that a library keeps to itself. A pattern takes the
 * first two together. */
static int rank_of(const struct file_matches *found, const struct function_match *match)
{
	bool is_pattern = found->matches.fit == FIT_PATTERN;
	int reach = found->file->is_program && !is_pattern    ? 2 :
		found->file->is_program || match->is_exported ? 1 :
								0;
	return 3 * (is_pattern ? 0 : 1 + reach) +
		(is_pattern ? reach : (int)found->matches.fit - 1);
}

static void keep_best(struct placing *placing)
{
	int best = 0;
	vec_for_each (found, &placing->found)
		vec_for_each (match, &found->matches)
			best = PC_MAX(best, rank_of(found, match));
	vec_for_each (found, &placing->found) {
		size_t kept = 0;
		vec_for_each (match, &found->matches)
			if (rank_of(found, match) == best)
				found->matches.items[kept++] = *match;
		found->matches.count = kept;
	}
}

/* The libraries are not read if a program has the name. An address is always the program's. */
static struct pc_error *find_matches(struct placing *placing)
{
	const struct probe_request *request = placing->request;
	bool is_settled = false;
	for (int programs = 1; programs >= 0 && !is_settled; programs--) {
		vec_for_each (file, &placing->files) {
			if ((request->path || (*file)->is_program) != programs)
				continue;
			struct file_matches *found = vec_add(&placing->found);
			PC_TRY_ALLOC(found);
			found->file = *file;
			PC_TRY(probe_file_load((*file)->file, programs));
			PC_TRY(probe_file_find_functions(
				(*file)->file, request->function, &found->matches));
			is_settled |= found->matches.fit > FIT_PATTERN;
		}
	}
	if (!request->path)
		keep_best(placing);
	size_t count = 0;
	vec_for_each (found, &placing->found)
		count += found->matches.count;
	return count ? probe_check_count(request, count) : not_found(placing);
}

static void tell_of_namesakes(
	const struct placing *placing, const struct probe_places *places, size_t first)
{
	for (size_t at = first, end; at < places->count; at = end) {
		const char *name = places->items[at].name;
		for (end = at + 1; end < places->count && !strcmp(places->items[end].name, name);)
			end++;
		if (end - at > 1 && placing->found.items[0].matches.fit > FIT_PATTERN)
			notes_add(placing->search->notes, NOTE_INFO,
				"'%s' stands for %zu functions, or copies of one, which count together",
				strchr(name, ':') + 1, end - at);
	}
}

static struct pc_error *find_functions(struct probe_search *search,
	const struct probe_request *request, bool keeps_typed_name, struct probe_places *out)
{
	PC_DEINIT(placing) struct placing placing = { search, request, keeps_typed_name };
	if (request->path) {
		PC_TRY(probe_search_path(search, request->path, &placing.files));
	} else {
		PC_TRY(probe_search_list_target(search));
		PC_TRY_ALLOC(vec_append(
			&placing.files, search->of_target.items, search->of_target.count));
	}
	if (!placing.files.count)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write it as PATH:FUNCTION"),
			"found no program in which to look for '%s'", request->function);
	PC_TRY(find_matches(&placing));
	size_t first = out->count;
	vec_for_each (found, &placing.found)
		PC_TRY(add_file(&placing, found, out));
	if (out->count == first && placing.first_refusal)
		return PC_MOVE(placing.first_refusal);
	if (out->count == first)
		return not_found(&placing);
	if (placing.omissions)
		notes_add(search->notes, NOTE_WARNING, "'%s' goes on without %zu function%s",
			request->function, placing.omissions, placing.omissions == 1 ? "" : "s");
	probe_places_sort(out, first);
	tell_of_namesakes(&placing, out, first);
	return NULL;
}

struct pc_error *probe_search_functions(
	struct probe_search *search, const struct probe_request *request, struct probe_places *out)
{
	return find_functions(search, request, false, out);
}

struct pc_error *probe_search_find(
	struct probe_finder *finder, const struct probe_request *request, struct probe_places *out)
{
	struct probe_search *search = PC_CONTAINER_OF(finder, struct probe_search, finder);
	if (request->family == PROBE_FAMILY_KERNEL)
		return probe_search_kernel(search, request, out);
	if (request->family == PROBE_FAMILY_USDT)
		return probe_search_usdt(search, request, out);
	return find_functions(search, request, true, out);
}
