/* Decides whether a function can bear a return probe.
 *
 * While a probed call lasts, its return address on the stack is the kernel's trampoline, and the
 * kernel keeps the true ones in a stack of its own for each thread. That harms three kinds of code:
 *
 * - What reads or keeps its return address, or has none. These are known by name.
 * - What walks the stack: Go's and OCaml's runtimes, and the unwinder of exceptions, which ends the
 *   program at a frame that it does not know.
 * - What switches stacks inside the call, since returns then come in another order.
 *
 * For exceptions and switches, the function's calls are followed through the file. It is refused if
 * they reach a throw, a panic or a switch. It is also refused if they reach a call that cannot be
 * followed, in a file that throws or catches. Nearly all C++ and Rust can reach a failed allocation
 * or a failed check in the standard library, which ends most programs anyway, so the walk does not
 * enter those.
 */
#include "symbols/probe/harm.h"

#include <fnmatch.h>

#include "base/text.h"
#include "symbols/names/demangle.h"
#include "symbols/probe/instruction.h"

enum { LONGEST_INSTRUCTION = 15 };

struct call_graph_facts {
	bool throws, catches, has_destructors, can_harm;
	struct map slot_names;	   /* the address of a slot in the GOT -> its symbol */
	struct map slot_addresses; /* the same -> the address that it gets */
	struct map harmless;	   /* the starts of functions that lead to no harm */
};

void call_graph_facts_destroy(struct call_graph_facts *facts)
{
	if (!facts)
		return;
	map_deinit(&facts->slot_names);
	map_deinit(&facts->slot_addresses);
	map_deinit(&facts->harmless);
	free(facts);
}

/* patterns has blanks between them. They are compared with the symbol up to any '@'. */
static bool is_one_of(const char *symbol, const char *patterns)
{
	char name[256], pattern[64];
	size_t length = strcspn(symbol, "@");
	*(char *)mempcpy(name, symbol, PC_MIN(length, sizeof(name) - 1)) = '\0';
	for (const char *at = patterns; *at; at += strspn(at, " ")) {
		length = strcspn(at, " ");
		*(char *)mempcpy(pattern, at, length) = '\0';
		if ((*at == '*' || *at == *name) && fnmatch(pattern, name, 0) == 0)
			return true;
		at += length;
	}
	return false;
}

#define SWITCHES "swapcontext setcontext *jump_fcontext ontop_fcontext"
#define THROWS                                                                     \
	"__cxa_throw _ZSt17rethrow_exception* _[ZR]*3std9panicking11begin_panic* " \
	"_[ZR]*3std5panic13resume_unwind* rust_panic"
/* What vector::at, stoi, a regex and a failed cast throw is meant to be caught. So is what the
 * functions of std::filesystem throw, which are those whose parameters end without an error_code.
 */
#define THROWS_IF_CAUGHT                                                                       \
	"_ZSt*__throw_out_of_range* _ZSt*__throw_invalid_argument* _ZSt*__throw_regex_error* " \
	"_ZSt*__throw_bad_any_cast* _ZSt*__throw_bad_optional_access* __cxa_bad_cast "         \
	"_ZNSt10filesystem*NS_*4pathE _ZNSt10filesystem*NS_*4pathES3_ "                        \
	"_ZNSt10filesystem*NS_*4pathE*_optionsE"
#define THREAD_EXITS "pthread_exit __pthread_exit thrd_exit"
#define PANICS "_[ZR]*4core9panicking9panic_fmt*"
#define LIBRARY_FAILURES                                                                       \
	"_Zn[wa]* _ZSt*__throw_* __cxa_* _Unwind_* _ZSt9terminatev _[ZR]*4core9panicking* "    \
	"_[ZR]*4core*_fail* _[ZR]*5alloc7raw_vec* _[ZR]*handle_alloc_error* _[ZR]*4core3fmt* " \
	"_[ZR]*3std2io* _[ZR]*3std3sys* _[ZR]*3std4time* _[ZR]*3std6thread*sleep* "            \
	"_[ZR]*panic_already* _[ZR]*panic_access_error* _[ZR]*5alloc3fmt*"
#define STANDARD_CXX \
	"_ZNS[tsaiod]* _ZNKS[tsaiod]* _ZSt* _Zd[la]* _ZN9__gnu_cxx* _ZT[hv]*NS[tsaiod]*"

static const char *reason_by_name(const char *symbol)
{
	static const struct {
		const char *names, *reason;
	} known[] = {
		{ "setjmp _setjmp sigsetjmp __sigsetjmp getcontext vfork __vfork",
			"it returns twice, and the second return would kill the program" },
		{ SWITCHES, "it returns on another stack, which would kill the program" },
		{ "_start __restore_rt __restore __start_context _dl_runtime_* _dl_start_user",
			"it is not called, so the probe would overwrite what is no return address" },
		{ "dlopen dlmopen dlsym dlvsym dl_iterate_phdr",
			"it finds its caller's library by its return address, and would search the "
			"wrong libraries" },
		{ "mcount _mcount __fentry__ __morestack __x86.get_pc_thunk.* __x86_*_thunk* backtrace",
			"it reads its return address, which the probe replaces" },
		{ "_Unwind_* __cxa_throw __cxa_rethrow " THREAD_EXITS,
			"it unwinds the stack, which the probe would make impossible" },
		{ "caml[A-Z]*",
			"OCaml's collector reads return addresses, and would crash on the probe's" },
	};
	for (size_t i = 0; i < PC_COUNT(known); i++)
		if (is_one_of(symbol, known[i].names))
			return known[i].reason;
	return NULL;
}

static const char *reason_by_any_name(const struct probe_file *file, uint64_t address)
{
	const struct symtab *table = &file->symbols;
	const struct symtab_entry *entry = symtab_find(table, address);
	const char *reason = entry ? reason_by_name(symtab_name(table, entry)) : NULL;
	struct symtab_aliases aliases = symtab_aliases_at(table, address);
	for (size_t i = 0; !reason && i < aliases.count; i++)
		reason = reason_by_name(symtab_name(table, &aliases.items[i]));
	bool is_nameless_start = !entry && address == file->elf.header.e_entry;
	return is_nameless_start ? reason_by_name("_start") : reason;
}

static void note_name(struct call_graph_facts *facts, const char *symbol)
{
	facts->throws |= is_one_of(symbol, "__cxa_throw");
	facts->catches |= is_one_of(symbol, "__cxa_begin_catch");
	facts->has_destructors |= is_one_of(symbol, "__gxx_personality_v0");
	facts->can_harm = facts->can_harm || facts->catches ||
		is_one_of(symbol, THROWS " " PANICS " " SWITCHES " " THREAD_EXITS);
}

static struct pc_error *note_slots(struct probe_file *file, Elf_Scn *section, size_t table_index)
{
	struct call_graph_facts *facts = file->calls;
	Elf_Scn *table = elf_getscn(file->elf.elf, table_index);
	Elf_Data *relocations = elf_file_data(section), *symbols = elf_file_data(table);
	GElf_Shdr header = { 0 };
	if (table)
		gelf_getshdr(table, &header);
	GElf_Rela item;
	for (int i = 0; relocations && i < INT32_MAX && gelf_getrela(relocations, i, &item); i++) {
		GElf_Sym symbol;
		int number = (int)GELF_R_SYM(item.r_info);
		char *name = number && symbols && gelf_getsym(symbols, number, &symbol) ?
			elf_strptr(file->elf.elf, header.sh_link, symbol.st_name) :
			NULL;
		struct map_entry *entry = map_insert(
			name ? &facts->slot_names : &facts->slot_addresses, item.r_offset, NULL);
		PC_TRY_ALLOC(entry);
		entry->value = (uint64_t)item.r_addend;
		if (name)
			note_name(facts, entry->pointer = name);
	}
	return NULL;
}

static struct pc_error *learn_facts(struct probe_file *file)
{
	if (file->calls)
		return NULL;
	PC_TRY_ALLOC(file->calls = calloc(1, sizeof(*file->calls)));
	const struct symtab_entry *entry;
	for (size_t cursor = 0; (entry = probe_file_next_symbol(file, &cursor));)
		note_name(file->calls, symtab_name(&file->symbols, entry));
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(&file->elf, &section, &header);)
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			PC_TRY(note_slots(file, section, header.sh_link));
	return NULL;
}

/* The instructions of one function, in turn. Data among them ends it early. */
struct reading {
	struct buf code;
	uint16_t machine;
	uint64_t start;
	size_t at;
	struct instruction instruction;
	bool follows_addition;
};

static void reading_deinit(struct reading *reading)
{
	buf_deinit(&reading->code);
}

static struct pc_error *reading_init(
	struct reading *reading, const struct probe_file *file, uint64_t start, uint64_t size)
{
	*reading = (struct reading){ .machine = file->elf.header.e_machine, .start = start };
	return probe_file_read(file, start, size, &reading->code);
}

static bool reading_next(struct reading *reading)
{
	reading->follows_addition = reading->instruction.adds;
	reading->at += reading->instruction.size;
	return reading->at < reading->code.size &&
		instruction_decode(reading->machine,
			(const uint8_t *)reading->code.bytes + reading->at,
			reading->code.size - reading->at, reading->start + reading->at,
			&reading->instruction);
}

struct walk {
	struct probe_file *file;
	struct map seen;
	VEC(struct probe_function) queue;
	const char *caller; /* the linker's name of the function that is being read */

	/* The first harm that was found: */
	const char *deed;   /* what can happen to the function */
	const char *effect; /* what the probe does then, if it does not end the program */
	const char *callee; /* the linker's name of what is called, or "" for a pointer */
	const char *reason; /* instead of deed, for a jump to a function that is known by name */
};

static void walk_deinit(struct walk *walk)
{
	map_deinit(&walk->seen);
	vec_deinit(&walk->queue);
}

static bool is_of_rusts_library(const char *symbol)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	demangle_symbol(symbol, NAME_BRIEF, &name);
	const char *path = buf_string(&name);
	return is_one_of(path + strspn(path, "<&"), "core::* std::* alloc::* hashbrown::*");
}

/* Whether the walk has to go on into a function of this name. */
static bool judge_name(struct walk *walk, const char *symbol)
{
	/* glibc ends the thread where it loses the stack, and runs only C's handlers from there. */
	if (walk->file->calls->has_destructors && is_one_of(symbol, THREAD_EXITS)) {
		walk->deed = "its thread can exit inside it";
		walk->effect = "keep its callers' destructors from running";
		walk->callee = symbol;
		return false;
	}
	bool throws = is_one_of(symbol, THROWS) ||
		(walk->file->calls->catches && is_one_of(symbol, THROWS_IF_CAUGHT)) ||
		(is_one_of(symbol, PANICS) && !is_of_rusts_library(walk->caller));
	if (!throws && !is_one_of(symbol, SWITCHES))
		return !is_one_of(symbol, LIBRARY_FAILURES);
	walk->deed = throws ? "an exception or a panic can pass through it" :
			      "it can switch to another stack";
	walk->callee = symbol;
	return false;
}

static struct pc_error *reach_function(struct walk *walk, struct probe_function function)
{
	bool added;
	PC_TRY_ALLOC(map_insert(&walk->seen, function.start, &added));
	if (added && !map_find(&walk->file->calls->harmless, function.start))
		PC_TRY_ALLOC(vec_push(&walk->queue, function));
	return NULL;
}

/* A library calls its own exported functions through stubs too. */
static struct pc_error *reach_import(struct walk *walk, const char *symbol)
{
	const struct probe_file *file = walk->file;
	if (!judge_name(walk, symbol))
		return NULL;
	const struct map_entry *own =
		map_find(&file->exported, hash_bytes(symbol, strcspn(symbol, "@")));
	struct probe_function function;
	if (own && probe_file_function_at(file, own->value, &function))
		return reach_function(walk, function);
	if ((file->calls->throws || file->calls->catches) && text_starts_with(symbol, "_Z") &&
		!is_one_of(symbol, STANDARD_CXX)) {
		walk->deed = "an exception from another library may pass through it";
		walk->callee = symbol;
	}
	return NULL;
}

static struct pc_error *reach_address(struct walk *walk, uint64_t address, bool inherits_return)
{
	struct probe_function function;
	if (!probe_file_function_at(walk->file, address, &function))
		return NULL;
	if (inherits_return && (walk->reason = reason_by_name(function.name))) {
		walk->callee = function.name;
		return NULL;
	}
	if (text_ends_with(function.name, "@plt"))
		return reach_import(walk, function.name);
	return judge_name(walk, function.name) ? reach_function(walk, function) : NULL;
}

/* The pointers of a C library that is linked in lead to more C. */
static void reach_unknown(struct walk *walk)
{
	bool is_in_c = walk->caller != walk->queue.items[0].name && walk->caller[0] &&
		!text_starts_with(walk->caller, "_Z");
	if (!walk->file->calls->throws || is_in_c)
		return;
	walk->deed = "its file throws exceptions, and one may pass through it";
	walk->callee = "";
}

/* Only a slot of the GOT keeps its value. One without a relocation has it in the file. */
static struct pc_error *reach_slot(struct walk *walk, uint64_t slot)
{
	const struct probe_file *file = walk->file;
	const char *symbol = map_pointer(&file->calls->slot_names, slot);
	if (symbol)
		return reach_import(walk, symbol);
	GElf_Shdr got;
	Elf_Scn *section = elf_file_section(&file->elf, ".got");
	if (!section || !gelf_getshdr(section, &got) || slot - got.sh_addr >= got.sh_size) {
		reach_unknown(walk);
		return NULL;
	}
	const struct map_entry *relocated = map_find(&file->calls->slot_addresses, slot);
	if (relocated)
		return reach_address(walk, relocated->value, false);
	PC_DEINIT(buf) struct buf word = { 0 };
	PC_TRY(probe_file_read(file, slot, sizeof(uint64_t), &word));
	return word.size == sizeof(uint64_t) ? reach_address(walk, load_u64(word.bytes), false) :
					       NULL;
}

static struct pc_error *follow_calls(
	struct walk *walk, struct probe_function function, bool is_root)
{
	PC_DEINIT(reading) struct reading reading = { 0 };
	PC_TRY(reading_init(&reading, walk->file, function.start, function.size));
	const struct instruction *instruction = &reading.instruction;
	walk->caller = function.name;
	while (!walk->callee && reading_next(&reading)) {
		if (instruction->flow == FLOW_DIRECT &&
			instruction->target - function.start >= function.size)
			PC_TRY(reach_address(
				walk, instruction->target, is_root && !instruction->is_call));
		else if (instruction->flow == FLOW_BY_SLOT)
			PC_TRY(reach_slot(walk, instruction->target));
		else if (instruction->flow == FLOW_INDIRECT &&
			(instruction->is_call || !reading.follows_addition))
			reach_unknown(walk);
	}
	return NULL;
}

static struct pc_error *refusal(const struct function_match *match, const char *reason)
{
	return pc_error_new(
		PC_ERROR_USAGE, PC_NO_REMEDY, "no return probe on %s: %s", match->name, reason);
}

static struct pc_error *explain(const struct walk *walk, const struct function_match *match)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	if (walk->reason) {
		buf_printf(&text, "it ends in a jump to %.*s: %s", (int)strcspn(walk->callee, "@"),
			walk->callee, walk->reason);
		return refusal(match, buf_string(&text));
	}
	buf_printf(&text, "%s (", walk->deed);
	demangle_symbol(
		*walk->caller ? walk->caller : "a function without a name", NAME_BRIEF, &text);
	buf_puts(&text, " calls ");
	PC_AUTO_FREE char *callee = strndup(walk->callee, strcspn(walk->callee, "@"));
	demangle_symbol(callee && *callee ? callee : "through a pointer", NAME_BRIEF, &text);
	buf_printf(&text, "), and the probe would then %s", walk->effect ?: "end the program");
	return pc_error_advise(refusal(match, buf_string(&text)),
		"if that never happens, force it: add --force to 'percore latency', or /force/ to "
		"the event");
}

static struct pc_error *check_calls(
	struct probe_file *file, const struct function_match *match, bool forced)
{
	struct probe_function root;
	if (!probe_file_function_at(file, match->address, &root))
		return NULL;
	PC_TRY(learn_facts(file));
	PC_DEINIT(walk) struct walk walk = { file };
	PC_TRY_ALLOC(map_insert(&walk.seen, root.start, NULL) && vec_push(&walk.queue, root));
	for (size_t next = 0; next < walk.queue.count; next++) {
		PC_TRY(follow_calls(&walk, walk.queue.items[next], !next));
		if (walk.reason || (walk.deed && !forced))
			return explain(&walk, match);
		if (forced || !file->calls->can_harm)
			return NULL;
	}
	vec_for_each (function, &walk.queue)
		PC_TRY_ALLOC(map_insert(&file->calls->harmless, function->start, NULL));
	return NULL;
}

/* A Go function's name starts with its package; those of the C functions of cgo have none. */
bool probe_is_in_go(const struct probe_file *file, const struct function_match *match)
{
	return file->is_go &&
		(!match->symbol[0] ||
			memchr(match->symbol, '.', probe_uncloned_length(match->symbol)));
}

struct pc_error *probe_check_return(
	struct probe_file *file, const struct function_match *match, bool forced)
{
	if (match->within_function)
		return refusal(match,
			"no call starts there, so the probe would overwrite what is no return address");
	if (probe_is_in_go(file, match))
		return pc_error_advise(
			refusal(match,
				"Go's runtime moves and walks its stacks, and would crash "
				"on the probe's return address"),
			"count its calls with -e uprobe:..., or sample it with 'percore record'");
	const char *reason = reason_by_any_name(file, match->address);
	return reason ? refusal(match, reason) : check_calls(file, match, forced);
}

struct pc_error *probe_check_instruction(
	const struct probe_file *file, const struct function_match *match, bool *ret_is_stepped)
{
	PC_DEINIT(reading) struct reading reading = { 0 };
	PC_TRY(reading_init(&reading, file, match->address, LONGEST_INSTRUCTION));
	bool is_known = reading_next(&reading);
	*ret_is_stepped = !reading.instruction.is_emulated;
	if (!is_known || !reading.instruction.refuses_probe)
		return NULL;
	return pc_error_new(PC_ERROR_USAGE,
		PC_REMEDY("probe its caller, or a later instruction with +OFFSET"),
		"no probe on %s: the kernel cannot safely step over the instruction there",
		match->name);
}

bool probe_start_is_repeated(const struct probe_file *file, const struct function_match *match)
{
	PC_DEINIT(reading) struct reading reading = { 0 };
	struct probe_function function;
	if (match->within_function || !probe_file_function_at(file, match->address, &function) ||
		pc_failed(reading_init(&reading, file, function.start, function.size)))
		return false;
	while (reading_next(&reading))
		if (reading.instruction.flow == FLOW_DIRECT && !reading.instruction.is_call &&
			reading.instruction.target == function.start)
			return true;
	return false;
}
