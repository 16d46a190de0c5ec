/* Recognises the tracepoints and probes that spans are made of, and compiles their formats. */
#include "spans/step_events.h"

#include <stdio.h>

#include "base/text.h"
#include "perfdata/tracing_data.h"

#define NAME_BYTES 128

struct choice {
	struct step_events *events;
	struct tracing_data tracing;
	const char *arch;
	unsigned kinds;
	bool is_live;
	bool has_waking, has_raw_syscalls;
};

static void choice_deinit(struct choice *choice)
{
	tracing_data_deinit(&choice->tracing);
}

static const struct tracepoint_format *format_of(
	const struct choice *choice, const struct header_event *event, char name[static NAME_BYTES])
{
	const struct tracepoint_format *format = event->attr.type == PERF_TYPE_TRACEPOINT ?
		tracing_data_find(&choice->tracing, event->attr.config) :
		NULL;
	name[0] = '\0';
	if (format)
		snprintf(name, NAME_BYTES, "%s:%.*s", format->system,
			(int)PC_MIN(format->name.size, NAME_BYTES),
			(const char *)format->name.bytes);
	return format;
}

static struct trace_field find(const struct step_event *event, const char *name)
{
	const struct trace_field *field = trace_layout_find(&event->trace, name);
	return field ? *field : (struct trace_field){ 0 };
}

/** Only one of 4 bytes or more. */
static struct trace_field find_number(const struct step_event *event, const char *name)
{
	struct trace_field field = find(event, name);
	return field.storage == TRACE_SCALAR && field.size >= sizeof(uint32_t) ?
		field :
		(struct trace_field){ 0 };
}

/* raw_syscalls has an array of arguments. The tracepoint of a single call has a field for each. */
static void find_arguments(struct step_event *event)
{
	struct trace_field array = find(event, "args");
	size_t count = 0;
	if (array.storage == TRACE_ARRAY && array.element_size) {
		struct trace_field element = array;
		element.size = array.element_size;
		for (; count < PC_MIN(array.size / element.size, STEP_ARGUMENTS); count++) {
			event->arguments[count] = element;
			element.offset += element.size;
		}
		return;
	}
	vec_for_each (field, &event->trace.fields)
		if (field->storage == TRACE_SCALAR && field->offset > event->number.offset &&
			count < STEP_ARGUMENTS)
			event->arguments[count++] = *field;
}

static void name_state(struct step_event *event, uint64_t bit, char letter)
{
	if (!bit || bit & (bit - 1) || bit >> STATE_BITS)
		return;
	if (letter == 'N')
		event->no_load_bit = bit;
	if (!letter || !strchr("SDTtXxZPI", letter))
		return;
	event->state_of_bit[__builtin_ctzll(bit)] = (uint8_t)(letter == 'x' ? LEAVE_DEAD : letter);
	event->state_mask |= bit;
}

/* Kernels differ in the bits of prev_state. The format's way of printing it lists them, each as in
 * { 0x02, "D" }. */
static struct pc_error *find_states(
	struct step_events *events, struct step_event *event, const struct header_blob *format)
{
	const char *text = arena_text(&events->arena, format->bytes, format->size);
	PC_TRY_ALLOC(text);
	for (const char *at = strchr(text, '{'); at; at = strchr(at + 1, '{')) {
		char *end;
		uint64_t bit = strtoull(at + 1, &end, 0);
		end += strspn(end, " ,");
		if (end[0] == '"' && end[1] && end[2] == '"')
			name_state(event, bit, end[1]);
	}
	for (unsigned bit = 0, named = event->state_mask != 0; !named && bit < 8; bit++)
		name_state(event, 1U << bit, "SDTtXZPI"[bit]);
	return NULL;
}

/** False if one that the steps need is missing. */
static bool find_fields(struct step_event *event)
{
	event->common_flags = find(event, "common_flags");
	event->common_pid = find_number(event, "common_pid");
	if (!event->common_pid.name)
		return false;
	switch (event->kind) {
	case STEP_SYSCALL:
	case STEP_SYSCALL_RETURN:
		event->number = find_number(event, "__syscall_nr");
		event->number = event->number.name ? event->number : find_number(event, "id");
		event->result = find_number(event, "ret");
		if (event->kind == STEP_SYSCALL)
			find_arguments(event);
		return event->number.name && (event->kind == STEP_SYSCALL || event->result.name);
	case STEP_SWITCH:
		event->common_pid = find_number(event, "prev_pid");
		event->name = find(event, "prev_comm");
		event->priority = find_number(event, "prev_prio");
		event->state = find_number(event, "prev_state");
		event->other_id = find_number(event, "next_pid");
		event->other_name = find(event, "next_comm");
		event->other_priority = find_number(event, "next_prio");
		return event->common_pid.name && event->priority.name && event->state.name &&
			event->other_id.name && event->other_priority.name;
	case STEP_WAKE:
	case STEP_MIGRATE:
		event->other_id = find_number(event, "pid");
		event->other_name = find(event, "comm");
		event->other_priority = find_number(event, "prio");
		event->to_cpu =
			find_number(event, event->kind == STEP_WAKE ? "target_cpu" : "dest_cpu");
		event->from_cpu =
			event->kind == STEP_WAKE ? event->to_cpu : find_number(event, "orig_cpu");
		return event->other_id.name && event->other_priority.name && event->to_cpu.name &&
			event->from_cpu.name;
	default:
		return true;
	}
}

static bool choose(struct step_event *event, enum step_kind kind)
{
	event->kind = (uint8_t)kind;
	return true;
}

static bool choose_scheduler_kind(
	const struct choice *choice, struct step_event *event, const char *name)
{
	if (strcmp(name, "sched:sched_switch") == 0)
		return choose(event, STEP_SWITCH);
	if (!(choice->events->sight & SIGHT_SCHEDULER))
		return false;
	if (strcmp(name, "sched:sched_migrate_task") == 0)
		return choose(event, STEP_MIGRATE);
	if (strcmp(name, "sched:sched_wakeup_new") == 0)
		event->flags = STEP_NEW_THREAD;
	/* sched_wakeup tells of the same wake-up later, and often on the CPU of the woken. */
	bool wakes = event->flags ||
		strcmp(name, choice->has_waking ? "sched:sched_waking" : "sched:sched_wakeup") == 0;
	return wakes && choose(event, STEP_WAKE);
}

static bool choose_syscall_kind(
	const struct choice *choice, struct step_event *event, const char *name)
{
	bool raw = choice->has_raw_syscalls;
	if (text_starts_with(name, raw ? "raw_syscalls:sys_enter" : "syscalls:sys_enter_"))
		return choose(event, STEP_SYSCALL);
	if (text_starts_with(name, raw ? "raw_syscalls:sys_exit" : "syscalls:sys_exit_"))
		return choose(event, STEP_SYSCALL_RETURN);
	return false;
}

static bool takes_every_hit(const struct header_event *event)
{
	return !event->attr.freq && event->attr.sample_period == 1 && !event->layout.aggregated;
}

static bool choose_software_kind(
	const struct choice *choice, struct step_event *event, const struct header_event *recorded)
{
	const struct perf_event_attr *attr = &recorded->attr;
	if (attr->type != PERF_TYPE_SOFTWARE || attr->exclude_kernel || !takes_every_hit(recorded))
		return false;
	if (attr->config == PERF_COUNT_SW_CPU_MIGRATIONS)
		return choose(event, STEP_MOVED);
	return choice->kinds & SPANS_OF_SCHEDULER &&
		attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES &&
		attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
		!(choice->events->sight & SIGHT_SCHEDULER) && choose(event, STEP_STACK);
}

/* Each hit would be taken twice. Events that a command adds come after the user's, which may have
 * filters, so the last one counts. Live, a command may split one tracepoint by filters. */
static bool is_repeated_later(const struct perf_header *header, const struct header_event *recorded)
{
	const struct header_event *end = header->events.items + header->events.count;
	for (const struct header_event *later = recorded + 1; later < end; later++)
		if (later->attr.type == recorded->attr.type &&
			later->attr.config == recorded->attr.config)
			return true;
	return false;
}

static bool choose_kind(const struct choice *choice, struct step_event *event,
	const struct header_event *recorded, const char *name)
{
	if (choice->kinds & SPAN_BIT(SPAN_CALL) &&
		probe_fields_init(&event->probe, recorded, choice->arch) &&
		event->probe.kind != PROBE_USDT && !event->probe.within_function)
		return choose(event, event->probe.is_return ? STEP_RETURN : STEP_CALL);
	/* A sleep tells in which system call it is. */
	if (choice->kinds & (SPAN_BIT(SPAN_SYSCALL) | SPAN_BIT(SPAN_SLEEP)) &&
		choose_syscall_kind(choice, event, name))
		return true;
	if (choice->kinds & SPANS_OF_SCHEDULER && choose_scheduler_kind(choice, event, name))
		return choice->is_live || !is_repeated_later(choice->events->header, recorded);
	return choose_software_kind(choice, event, recorded);
}

static struct pc_error *number_function(struct step_events *events, struct step_event *event)
{
	const struct probe_fields *probe = &event->probe;
	const char *name = arena_printf(&events->arena, "%.*s%s%.*s", (int)probe->file_length,
		probe->file, probe->file_length ? ":" : "", (int)probe->function_length,
		probe->function);
	PC_TRY_ALLOC(name);
	/* The probes of one function are listed close together, so the search starts at the end. */
	size_t after = events->functions.count;
	while (after && strcmp(events->functions.items[after - 1], name) != 0)
		after--;
	PC_TRY_ALLOC(after || vec_push(&events->functions, name));
	event->function = (uint32_t)(after ?: events->functions.count) - 1;
	return NULL;
}

static struct pc_error *check_recorded(
	const struct step_event *event, const struct header_event *recorded)
{
	uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	needed |= event->is_tracepoint ? PERF_SAMPLE_RAW : 0;
	if (!takes_every_hit(recorded))
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("record it with -c 1, and without --aggregate"),
			"only some hits of %s were recorded, so its starts and ends cannot be paired",
			recorded->name);
	if ((recorded->attr.sample_type & needed) != needed)
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("record it with -R -T"),
			"the samples of %s lack their thread, their time or their fields",
			recorded->name);
	return NULL;
}

static unsigned sight_of(const struct step_event *event)
{
	unsigned sight = event->layout->sample_type & PERF_SAMPLE_CALLCHAIN ? SIGHT_STACKS : 0;
	sight |= event->layout->sample_type & SAMPLE_CGROUP ? SIGHT_CGROUPS : 0;
	if (event->kind == STEP_SYSCALL_RETURN)
		return sight | SIGHT_SYSCALLS;
	if (event->kind == STEP_RETURN)
		return sight | SIGHT_CALLS;
	if (event->kind == STEP_MIGRATE)
		return sight | SIGHT_MIGRATIONS;
	return event->kind == STEP_WAKE && !event->flags ? sight | SIGHT_WAKERS : sight;
}

static struct pc_error *add_event(
	struct choice *choice, struct step_event *event, const struct header_event *recorded)
{
	struct step_events *events = choice->events;
	char name[NAME_BYTES];
	const struct tracepoint_format *format = format_of(choice, recorded, name);
	event->layout = &recorded->layout;
	events->sight |= recorded->attr.context_switch ? SIGHT_SWITCH_RECORDS : 0;
	if (!choose_kind(choice, event, recorded, name))
		return NULL;
	bool is_probe = event->kind == STEP_CALL || event->kind == STEP_RETURN;
	event->gives_steps = true;
	event->is_tracepoint = format && !is_probe;
	PC_TRY(check_recorded(event, recorded));
	events->sight |= sight_of(event);
	events->has_migrations |= event->kind == STEP_MOVED;
	if (!event->is_tracepoint)
		return is_probe ? number_function(events, event) : NULL;

	uint64_t varying = recorded->attr.sample_type & (SAMPLE_EXTRAS | PERF_SAMPLE_CALLCHAIN);
	event->is_plain = (varying & ~SAMPLE_CGROUP) == PERF_SAMPLE_RAW;
	PC_TRY(pc_error_wrap(
		trace_layout_init(&event->trace, format->text.bytes, format->text.size),
		"the format of %s", name));
	if (!find_fields(event))
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_NO_REMEDY,
			"the tracepoint %s lacks a field that it has in the kernels we know", name);
	return event->kind == STEP_SWITCH ? find_states(events, event, &format->text) : NULL;
}

struct pc_error *step_events_init(struct step_events *events, const struct perf_header *header,
	const char *arch, unsigned kinds, bool is_live)
{
	PC_DEINIT(choice)
	struct choice choice = { events, .arch = arch, .kinds = kinds, .is_live = is_live };
	events->header = header;
	if (header->features[FEATURE_TRACING_DATA].size)
		PC_TRY(tracing_data_parse(
			&header->features[FEATURE_TRACING_DATA], &choice.tracing));
	vec_for_each (recorded, &header->events) {
		char name[NAME_BYTES];
		format_of(&choice, recorded, name);
		choice.has_waking |= strcmp(name, "sched:sched_waking") == 0;
		choice.has_raw_syscalls |= text_starts_with(name, "raw_syscalls:");
		if (kinds & SPANS_OF_SCHEDULER && strcmp(name, "sched:sched_switch") == 0)
			events->sight |= SIGHT_SCHEDULER;
	}
	vec_for_each (recorded, &header->events) {
		struct step_event *event = vec_add(&events->events);
		PC_TRY_ALLOC(event);
		PC_TRY(add_event(&choice, event, recorded));
	}
	return NULL;
}

void step_events_deinit(struct step_events *events)
{
	vec_for_each (event, &events->events)
		trace_layout_deinit(&event->trace);
	vec_deinit(&events->events);
	vec_deinit(&events->functions);
	arena_deinit(&events->arena);
}
