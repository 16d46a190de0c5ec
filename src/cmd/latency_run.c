/* Counts the calls of each function, and has them shown. */
#include "base/text.h"
#include "cmd/latency.h"
#include "perfdata/probe_fields.h"
#include "profile/input.h"
#include "symbols/names/demangle.h"
#include "symbols/names/shown.h"
#include "view/spans/view.h"

/* So many of the functions that were not called are named. */
enum { UNCALLED_NAMED = 5 };

struct timed_function {
	const char *name, *file; /* file is "" in the kernel */
	bool has_entry, has_return, is_wanted;
	bool shares_name; /* with one in another file */
};

struct latency {
	struct span_consumer consumer;
	const struct latency_args *args;
	const char *notes;
	const struct span_source *source;
	struct stack_names *names;
	struct timed_function *functions; /* as those of the source */
	bool lacks_stack_pointers;
	struct arena arena;
};

static struct latency *latency_of(const struct span_consumer *consumer)
{
	return PC_CONTAINER_OF((struct span_consumer *)consumer, struct latency, consumer);
}

/* The source names a function by its file, a colon and its own name. */
static struct timed_function *function_of(
	const struct latency *latency, const struct probe_fields *probe)
{
	const struct string_vec *known = &latency->source->functions;
	size_t name_at = probe->file_length + (probe->file_length > 0);
	for (size_t i = 0; i < known->count; i++)
		if (strlen(known->items[i]) == name_at + probe->function_length &&
			!memcmp(known->items[i], probe->file, probe->file_length) &&
			!memcmp(known->items[i] + name_at, probe->function, probe->function_length))
			return &latency->functions[i];
	return NULL;
}

static struct pc_error *describe_functions(struct latency *latency)
{
	const struct span_source *source = latency->source;
	struct arena *arena = &latency->arena;
	latency->functions =
		arena_alloc(arena, source->functions.count + 1, sizeof(*latency->functions));
	PC_TRY_ALLOC(latency->functions);
	vec_for_each (event, &source->input->header->events) {
		struct probe_fields probe;
		struct timed_function *function =
			probe_fields_init(&probe, event, source->arch) && !probe.within_function ?
			function_of(latency, &probe) :
			NULL;
		if (!function)
			continue;
		*(probe.is_return ? &function->has_return : &function->has_entry) = true;
		latency->lacks_stack_pointers |= !probe.has_registers;
		function->file = arena_text(arena, probe.file, probe.file_length);
		function->name = arena_text(arena, probe.function, probe.function_length);
		PC_TRY_ALLOC(function->file && function->name);
		if (!latency->args->span.profile.input.no_demangle)
			function->name = shown_name_of_typed(function->name, arena);
	}
	return NULL;
}

static bool is_paired(const struct timed_function *function)
{
	return function->has_entry && function->has_return;
}

static struct pc_error *choose_recorded(struct latency *latency, const char *typed)
{
	struct probe_request request;
	PC_TRY(latency_read_function(typed, &latency->arena, &request));
	const char *wanted = shown_name_of_typed(request.function, &latency->arena);
	struct nearest nearest = { .typed = wanted };
	bool found = false;
	for (size_t i = 0; i < latency->source->functions.count; i++) {
		struct timed_function *function = &latency->functions[i];
		if (!is_paired(function))
			continue;
		const char *name = function->name;
		const char *brief = arena_text(&latency->arena, name, shown_name_split(name).brief);
		PC_TRY_ALLOC(brief);
		nearest_offer(&nearest, brief, name);
		bool fits = (probe_name_fits(name, wanted) || probe_name_fits(brief, wanted)) &&
			(!request.path || strstr(function->file, text_base_name(request.path)));
		function->is_wanted |= fits;
		found |= fits;
	}
	if (found)
		return NULL;
	return nearest_advise(&nearest,
		pc_error_new(PC_ERROR_NOT_FOUND,
			PC_REMEDY("leave out the functions to see them all"),
			"the recording has no entry and return probe on '%s'", typed));
}

static struct pc_error *choose_functions(struct latency *latency)
{
	const struct span_source *source = latency->source;
	struct timed_function *functions = latency->functions,
			      *end = functions + source->functions.count;
	bool takes_all = source->is_live || !latency->args->functions.count, any = false;
	for (struct timed_function *function = functions; function < end; function++) {
		any |= is_paired(function);
		function->is_wanted = takes_all && is_paired(function);
		if (takes_all && function->name && !is_paired(function))
			notes_add(source->notes, NOTE_WARNING,
				"%s is left out: its %s has no probe", function->name,
				function->has_entry ? "return" : "entry");
	}
	if (!any)
		return pc_error_new(PC_ERROR_NOT_FOUND,
			PC_REMEDY("record with -e uprobe:PATH:FUNCTION -e uretprobe:PATH:FUNCTION"),
			"the recording has no function with both an entry and a return probe");
	for (size_t i = 0; !takes_all && i < latency->args->functions.count; i++)
		PC_TRY(choose_recorded(latency, latency->args->functions.items[i]));

	PC_DEINIT(map) struct map by_name = { 0 };
	for (struct timed_function *function = functions; function < end; function++) {
		if (!function->name || !function->is_wanted)
			continue;
		struct map_entry *entry = map_insert(
			&by_name, hash_bytes(function->name, strlen(function->name)), NULL);
		PC_TRY_ALLOC(entry);
		struct timed_function *namesake = entry->pointer;
		if (namesake)
			namesake->shares_name = function->shares_name = true;
		entry->pointer = function;
	}
	return NULL;
}

static void end(struct span_consumer *consumer)
{
	struct latency *latency = latency_of(consumer);
	stack_names_destroy(PC_MOVE(latency->names));
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	struct latency *latency = latency_of(consumer);
	latency->source = source;
	PC_TRY(describe_functions(latency));
	PC_TRY(choose_functions(latency));
	return stack_names_create(&latency->names);
}

static unsigned judge(
	const struct span_consumer *consumer, const struct span *span, struct span_key *key)
{
	key->words[0] = (uint64_t)span->number;
	return latency_of(consumer)->functions[span->number].is_wanted ? SPAN_COUNT : SPAN_IGNORED;
}

static struct pc_error *put_name(
	void *context, const struct span_key *key, const struct span *span, struct buf *out)
{
	const struct timed_function *function =
		&((struct latency *)context)->functions[key->words[0]];
	buf_puts(out, function->name);
	if (function->shares_name)
		buf_printf(out, " (%s)",
			function->file[0] ? text_base_name(function->file) : "kernel");
	return NULL;
}

static struct pc_error *json_row(void *context, const struct span_row *row, struct jsonw *json)
{
	const char *file = ((struct latency *)context)->functions[row->key.words[0]].file;
	jsonw_string(json, "file", file[0] ? file : NULL);
	return NULL;
}

static void put_uncalled(const struct latency *latency, struct buf *out)
{
	size_t count = 0;
	for (size_t i = 0; i < latency->source->functions.count; i++) {
		if (!latency->functions[i].is_wanted ||
			span_table_find(latency->source->table, &(struct span_key){ { i } }) ||
			++count > UNCALLED_NAMED)
			continue;
		buf_puts(out, count == 1 ? "No whole call was seen of " : ", ");
		text_put_printable(out, latency->functions[i].name);
	}
	if (count > UNCALLED_NAMED)
		buf_printf(out, " and %zu more", count - UNCALLED_NAMED);
	buf_puts(out, count ? ".\n" : "");
}

static struct pc_error *report(struct span_consumer *consumer, const struct span_period *period)
{
	static const struct span_view_ops ops = { .name = put_name, .json_row = json_row };
	struct latency *latency = latency_of(consumer);
	const struct span_args *args = &latency->args->span;
	const uint64_t *doubts = period->doubts.spans[SPAN_CALL];
	PC_DEINIT(buf) struct buf notes = { 0 };
	buf_puts(&notes, latency->notes);
	if (!period->number)
		put_uncalled(latency, &notes);
	if (doubts[SPAN_NO_RETURN])
		buf_puts(&notes,
			"A call also has no return if it is inside 64 others that are probed: the "
			"kernel follows no more.\n");
	if (latency->lacks_stack_pointers && (doubts[SPAN_NO_RETURN] || doubts[SPAN_UNFINISHED]))
		buf_puts(&notes,
			"Without stack pointers, a call that did not return may have taken the return "
			"of another: record with --intr-regs=sp.\n");
	const struct span_view view = { .ops = &ops,
		.context = latency,
		.names = latency->names,
		.command = "latency",
		.noun = "call",
		.name_title = "function",
		.notes = buf_string(&notes),
		.json = args->json,
		.histogram = args->histogram,
		.row_limit = args->row_limit,
		.fd = STDOUT_FILENO };
	return span_view_write(&view, latency->source, period);
}

struct pc_error *latency_run(struct invocation *call, struct latency_args *args,
	struct event_list *events, const char *notes)
{
	static const struct span_consumer_ops ops = {
		.begin = begin, .judge = judge, .report = report, .end = end
	};
	struct latency latency = { { &ops, SPAN_BIT(SPAN_CALL) }, args, notes };
	span_args_imply_stacks(&args->span);
	struct pc_error *error = span_args_run(call, &args->span, events, &latency.consumer);
	arena_deinit(&latency.arena);
	return error;
}
