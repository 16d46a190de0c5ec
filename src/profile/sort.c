/* The table of sort keys, with how each compares and reads. */
#include "profile/sort.h"

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "profile/sort_hardware.h"

#define OF_PLACES (PROFILE_MEMORY | PROFILE_PLACES)

static const struct {
	const char *name, *title;
	unsigned detail;
	const char *aliases[2];
} keys[SORT_KEY_COUNT] = {
	[SORT_PERIOD] = { "period", "Period" },
	[SORT_SAMPLES] = { "sample", "Samples", 0, { "samples" } },
	[SORT_HOST] = { "host", "Host" },
	[SORT_EVENT] = { "event", "Event" },
	[SORT_COMM] = { "comm", "Command" },
	[SORT_PID] = { "pid", "    Pid:Command" },
	[SORT_TID] = { "tid", "    Tid:Command" },
	[SORT_TGID] = { "tgid", "Process", 0, { "process" } },
	[SORT_CPU] = { "cpu", "CPU", PROFILE_CPUS },
	[SORT_SOCKET] = { "socket", "Socket", PROFILE_TOPOLOGY },
	[SORT_DIE] = { "die", "Die", PROFILE_TOPOLOGY },
	[SORT_CORE] = { "core", "Core", PROFILE_TOPOLOGY },
	[SORT_NODE] = { "node", "Node", PROFILE_TOPOLOGY },
	[SORT_TIME] = { "time", "Time" },
	[SORT_DATA_ADDRESS] = { "daddr", "Data Address", PROFILE_DATA, { "data_addr", "addr" } },
	[SORT_STATE] = { "state", "State" },
	[SORT_PARALLELISM] = { "parallelism", "Parallelism", PROFILE_PARALLELISM },
	[SORT_TYPED_FIELD] = { .detail = PROFILE_FIELDS },
	[SORT_DSO] = { "dso", "Shared Object" },
	[SORT_SYMBOL] = { "sym", "Symbol", 0, { "symbol" } },
	[SORT_SRCFILE] = { "srcfile", "Source File", PROFILE_LINES },
	[SORT_SRCLINE] = { "srcline", "Source:Line", PROFILE_LINES },
	[SORT_INSTRUCTION] = { "symbol_iaddr", "Code Symbol", PROFILE_MEMORY | PROFILE_OFFSETS },

	[SORT_DSO_FROM] = { "dso_from", "Source Shared Object", PROFILE_BRANCHES },
	[SORT_DSO_TO] = { "dso_to", "Target Shared Object", PROFILE_BRANCHES },
	[SORT_SYMBOL_FROM] = { "symbol_from", "Source Symbol", PROFILE_BRANCHES, { "sym_from" } },
	[SORT_SYMBOL_TO] = { "symbol_to", "Target Symbol", PROFILE_BRANCHES, { "sym_to" } },
	[SORT_SRCLINE_FROM] = { "srcline_from", "From Source:Line",
		PROFILE_BRANCHES | PROFILE_LINES },
	[SORT_SRCLINE_TO] = { "srcline_to", "To Source:Line", PROFILE_BRANCHES | PROFILE_LINES },
	[SORT_ADDRESS_FROM] = { "addr_from", "Source Address", PROFILE_BRANCHES | PROFILE_OFFSETS },
	[SORT_ADDRESS_TO] = { "addr_to", "Target Address", PROFILE_BRANCHES | PROFILE_OFFSETS },
	[SORT_MISPREDICT] = { "mispredict", "Branch Mispredicted", PROFILE_BRANCHES },
	[SORT_CYCLES] = { "cycles", "Basic Block Cycles", PROFILE_BRANCHES | PROFILE_LATENCIES },
	[SORT_IN_TRANSACTION] = { "in_tx", "Branch in transaction", PROFILE_BRANCHES },
	[SORT_ABORT] = { "abort", "Transaction abort", PROFILE_BRANCHES },

	[SORT_OPERATION] = { "op", "Operation", PROFILE_MEMORY },
	[SORT_LEVEL] = { "mem", "Memory access", PROFILE_MEMORY },
	[SORT_SNOOP] = { "snoop", "Snoop", PROFILE_MEMORY },
	[SORT_TLB] = { "tlb", "TLB access", PROFILE_MEMORY, { "dtlb" } },
	[SORT_LOCKED] = { "locked", "Locked", PROFILE_MEMORY },
	[SORT_BLOCKED] = { "blocked", "Blocked", PROFILE_MEMORY },
	[SORT_PHYSICAL_ADDRESS] = { "phys_daddr", "Data Physical Address",
		PROFILE_MEMORY | PROFILE_PHYSICAL },
	[SORT_DATA_PAGE_SIZE] = { "data_page_size", "Data Page Size", PROFILE_MEMORY },
	[SORT_DATA_OBJECT] = { "dso_daddr", "Data Object", OF_PLACES },
	[SORT_VARIABLE] = { "variable", "Data Symbol", OF_PLACES },
	[SORT_DATA_SYMBOL] = { "symbol_daddr", "Data Symbol", OF_PLACES | PROFILE_DATA },
	[SORT_CACHE_LINE] = { "dcacheline", "Data Cacheline", OF_PLACES | PROFILE_CACHE_LINES },

	[SORT_CODE_PAGE_SIZE] = { "code_page_size", "Code Page Size", PROFILE_TRAITS },
	[SORT_LOCAL_WEIGHT] = { "local_weight", "Local Weight",
		PROFILE_TRAITS | PROFILE_LATENCIES },
	[SORT_WEIGHT] = { "weight", "Weight", PROFILE_TRAITS | PROFILE_LATENCIES },
	[SORT_LOCAL_INSTRUCTION_LATENCY] = { "local_ins_lat", "Local INSTR Latency",
		PROFILE_TRAITS | PROFILE_INSTRUCTION_LATENCIES },
	[SORT_INSTRUCTION_LATENCY] = { "ins_lat", "INSTR Latency",
		PROFILE_TRAITS | PROFILE_INSTRUCTION_LATENCIES },
	[SORT_LOCAL_STAGE_LATENCY] = { "local_p_stage_cyc", "Local Retire Latency",
		PROFILE_TRAITS | PROFILE_STAGE_LATENCIES, { "local_retire_lat" } },
	[SORT_STAGE_LATENCY] = { "p_stage_cyc", "Retire Latency",
		PROFILE_TRAITS | PROFILE_STAGE_LATENCIES, { "retire_lat" } },
};

unsigned sort_key_detail(enum sort_key key)
{
	return keys[key].detail;
}

const char *sort_key_name(enum sort_key key)
{
	return keys[key].name;
}

const char *sort_key_title(const struct profile *profile, enum sort_key key)
{
	if (!sort_key_is_field(key))
		return keys[key].title;
	const char *name = profile->field_columns.items[key - SORT_FIELD].name;
	return strcmp(name, "trace") == 0 ? "Trace output" : name;
}

void sort_keys_put_names(struct buf *out)
{
	buf_puts(out, "overhead, latency");
	for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++)
		if (keys[key].name && !(keys[key].detail & PROFILE_HARDWARE))
			buf_printf(out, ", %s", keys[key].name);
}

static enum sort_key find_key(const char *name)
{
	for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++) {
		const char *names[] = { keys[key].name, keys[key].aliases[0],
			keys[key].aliases[1] };
		for (size_t i = 0; i < PC_COUNT(names) && names[i]; i++)
			if (strcasecmp(name, names[i]) == 0)
				return key;
	}
	return SORT_TYPED_FIELD;
}

/** Each use of SORT_TYPED_FIELD is a key of its own. */
static void add_key(struct sort_order *order, enum sort_key key)
{
	if (key == SORT_TYPED_FIELD || !sort_order_has(order, key))
		order->keys[order->count++] = key;
}

struct pc_error *sort_order_parse_any(const char *text, struct arena *arena, struct sort_order *ret)
{
	PC_DEINIT(vec) struct string_vec names = { 0 };
	PC_TRY(parse_list(text, arena, &names));
	*ret = (struct sort_order){ 0 };
	bool has_share = false;
	vec_for_each (name, &names) {
		bool is_latency = strcasecmp(*name, "latency") == 0;
		if (is_latency || strcasecmp(*name, "overhead") == 0) {
			ret->leading = has_share ? ret->leading : ret->count;
			ret->by_latency |= is_latency && !has_share;
			ret->has_latency |= is_latency;
			has_share = true;
			continue;
		}
		enum sort_key key = find_key(*name);
		if (key == SORT_TYPED_FIELD && ret->fields.count == FIELD_KEY_LIMIT)
			return pc_error_new(PC_ERROR_LIMIT,
				PC_REMEDY("use trace_fields or EVENT.*"),
				"at most %d sort keys can be fields", FIELD_KEY_LIMIT);
		if (key == SORT_TYPED_FIELD)
			ret->fields.names[ret->fields.count++] = *name;
		add_key(ret, key);
	}
	return NULL;
}

struct pc_error *sort_order_parse(const char *text, struct arena *arena, struct sort_order *ret)
{
	PC_TRY(sort_order_parse_any(text, arena, ret));
	sort_order_forgo_data_symbols(ret);
	for (unsigned i = 0; i < ret->count; i++)
		if (keys[ret->keys[i]].detail & PROFILE_HARDWARE)
			return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("use it with percore report"),
				"only a report can sort by %s", keys[ret->keys[i]].name);
	if (sort_order_detail(ret) & PROFILE_PARALLELISM)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("use it with percore report"),
			"only a report can sort by latency or by parallelism");
	return NULL;
}

void sort_order_forgo_data_symbols(struct sort_order *order)
{
	const struct sort_order given = *order;
	order->count = order->leading = 0;
	for (unsigned i = 0; i < given.count; i++) {
		add_key(order,
			given.keys[i] == SORT_DATA_SYMBOL ? SORT_DATA_ADDRESS : given.keys[i]);
		if (i < given.leading)
			order->leading = order->count;
	}
}

struct sort_order sort_order_fit(
	const struct sort_order *order, const struct profile *profile, uint64_t wanted)
{
	struct sort_order fitted = { .has_latency = order->has_latency,
		.by_latency = order->by_latency };
	for (unsigned i = 0, typed = 0; i < order->count; i++) {
		if (order->keys[i] == SORT_TYPED_FIELD) {
			for (unsigned column = 0; column < profile->field_columns.count; column++)
				if (profile->field_columns.items[column].key == typed &&
					wanted >> column & 1)
					add_key(&fitted, SORT_FIELD + column);
			typed++;
		} else {
			add_key(&fitted, order->keys[i]);
		}
		if (i < order->leading)
			fitted.leading = fitted.count;
	}
	if (!fitted.count && profile->field_columns.count)
		add_key(&fitted, SORT_FIELD);
	return fitted;
}

bool sort_order_has(const struct sort_order *order, enum sort_key key)
{
	for (unsigned i = 0; i < order->count; i++)
		if (order->keys[i] == key)
			return true;
	return false;
}

unsigned sort_order_detail(const struct sort_order *order)
{
	unsigned detail = order->has_latency ? PROFILE_PARALLELISM : 0;
	for (unsigned i = 0; i < order->count; i++)
		detail |= keys[order->keys[i]].detail;
	return detail;
}

static int compare_objects(const struct profile *profile, uint32_t a, uint32_t b)
{
	return a == b ? 0 : strcmp(profile->objects.items[a].name, profile->objects.items[b].name);
}

static int compare_functions(const struct profile *profile, uint32_t a, uint32_t b)
{
	const struct profile_function *x = &profile->functions.items[a];
	const struct profile_function *y = &profile->functions.items[b];
	if (x->object == y->object)
		return PC_COMPARE(a, b);
	/* Two builds of one file pair up by name, in the order that each object has them. */
	return compare_objects(profile, x->object, y->object) ?:
		PC_COMPARE(x->named, y->named)		      ?:
		strcmp(x->name, y->name)		      ?:
								PC_COMPARE(x->inlined, y->inlined);
}

static int compare_frames(const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b)
{
	const struct profile_frame *x = &profile->frames.items[a], *y = &profile->frames.items[b];
	if (key == SORT_DSO)
		return compare_objects(profile, profile_function_of(profile, a)->object,
			profile_function_of(profile, b)->object);
	/* By offset alone, since with inlined functions a name may cover only a part. */
	if (key == SORT_INSTRUCTION)
		return PC_COMPARE(profile_function_of(profile, a)->object, profile_function_of(profile, b)->object) ?: PC_COMPARE(x->offset, y->offset);
	if (key == SORT_SYMBOL || (key == SORT_SRCLINE && !x->file && !y->file))
		return compare_functions(profile, x->function, y->function);
	return strcmp(x->file ?: "", y->file ?: "") ?:
		key == SORT_SRCFILE ? 0 :
				      PC_COMPARE(x->line, y->line);
}

static const char *host_of(const struct profile *profile, const struct profile_thread *thread)
{
	return profile->inputs.items[thread->input]->host;
}

static int compare_threads(const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b)
{
	const struct profile_thread *x = &profile->threads.items[a],
				    *y = &profile->threads.items[b];
	if (key == SORT_COMM)
		return strcmp(x->comm, y->comm);
	int hosts = x->input == y->input ? 0 : strcmp(host_of(profile, x), host_of(profile, y));
	if (hosts || key == SORT_HOST)
		return hosts;
	return key == SORT_TGID ? PC_COMPARE(x->pid, y->pid) : PC_COMPARE(x->tid, y->tid);
}

static bool event_has_field(const struct profile *profile, uint32_t event, enum sort_key key)
{
	return profile->events.items[event].field_columns >> (key - SORT_FIELD) & 1;
}

static int compare_fields(const struct profile *profile, enum sort_key key,
	const struct profile_context *a, const struct profile_context *b)
{
	const struct field_value *x = sort_key_field(profile, key, a),
				 *y = sort_key_field(profile, key, b);
	if (x && y)
		return x == y ? 0 : field_values_compare(x, y);
	return PC_COMPARE(!x, !y) ?:
				    PC_COMPARE(event_has_field(profile, b->event, key),
					    event_has_field(profile, a->event, key));
}

int sort_key_compare_without_address(
	const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b)
{
	const struct profile_context *x = &profile->contexts.items[a];
	const struct profile_context *y = &profile->contexts.items[b];
	if (sort_key_subject(key) == SUBJECT_SOURCE)
		return compare_frames(profile, sort_key_of_any_frame(key), x->source, y->source);
	if (sort_key_subject(key) == SUBJECT_TRAITS)
		return sort_compare_traits(profile, key, x->traits, y->traits);
	if (sort_key_subject(key) == SUBJECT_PLACE)
		return sort_compare_places(profile, key, x->place, y->place);
	if (sort_key_is_field(key))
		return compare_fields(profile, key, x, y);
	switch (key) {
	case SORT_PERIOD:
	case SORT_SAMPLES:
	case SORT_DATA_ADDRESS:
		return 0;
	case SORT_EVENT:
		return PC_COMPARE(x->event, y->event);
	case SORT_CPU:
		return PC_COMPARE(x->cpu, y->cpu);
	case SORT_SOCKET:
		return PC_COMPARE(x->socket, y->socket);
	case SORT_DIE:
		return PC_COMPARE(x->socket, y->socket) ?: PC_COMPARE(x->die, y->die);
	case SORT_CORE:
		return PC_COMPARE(x->socket, y->socket) ?:
			PC_COMPARE(x->die, y->die)	?:
							  PC_COMPARE(x->core, y->core);
	case SORT_NODE:
		return PC_COMPARE(x->node, y->node);
	case SORT_TIME:
		return PC_COMPARE(x->time_ns, y->time_ns);
	case SORT_STATE:
		return PC_COMPARE(x->state, y->state);
	case SORT_PARALLELISM:
		return PC_COMPARE(x->parallelism, y->parallelism);
	default:
		return compare_threads(profile, key, x->thread, y->thread);
	}
}

int sort_key_compare(const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b)
{
	if (sort_key_is_of_frame(key))
		return compare_frames(profile, sort_key_of_any_frame(key), a, b);
	int order = sort_key_compare_without_address(profile, key, a, b);
	if (order || !sort_key_has_address(key))
		return order;
	return PC_COMPARE(sort_key_address(profile, key, &profile->contexts.items[a]),
		sort_key_address(profile, key, &profile->contexts.items[b]));
}

static void format_frame(
	const struct profile *profile, enum sort_key key, uint32_t number, struct buf *out)
{
	const struct profile_frame *frame = &profile->frames.items[number];
	const struct profile_function *function = profile_function_of(profile, number);
	const struct profile_object *object = profile_object_of(profile, number);
	if (key == SORT_DSO) {
		buf_puts(out, object->name);
	} else if (key == SORT_SYMBOL) {
		buf_add(out, (char[]){ '[', object->level, ']', ' ' }, 4);
		buf_puts(out, function->name);
		if (function->inlined)
			buf_puts(out, " (inlined)");
	} else if (key == SORT_INSTRUCTION) {
		sort_format_instruction(profile, number, out);
	} else if (!frame->file) {
		buf_puts(out, key == SORT_SRCFILE ? "[unknown]" : function->name);
	} else {
		buf_puts(out, text_base_name(frame->file));
		if (key == SORT_SRCLINE)
			buf_printf(out, ":%u", frame->line);
	}
}

static void format_thread(
	const struct profile *profile, enum sort_key key, uint32_t number, struct buf *out)
{
	const struct profile_thread *thread = &profile->threads.items[number];
	if (key == SORT_HOST)
		buf_puts(out, host_of(profile, thread));
	else if (key == SORT_COMM)
		buf_puts(out, thread->comm);
	else if (key == SORT_TGID)
		buf_printf(out, "%7d", (int32_t)thread->pid);
	else
		buf_printf(out, "%7d:%s", (int32_t)thread->tid, thread->last_comm);
}

static void format_field(const struct profile *profile, enum sort_key key,
	const struct profile_context *in, struct buf *out)
{
	const struct field_value *value = sort_key_field(profile, key, in);
	if (value)
		buf_puts(out, value->text);
	else
		buf_puts(out, event_has_field(profile, in->event, key) ? "[unknown]" : "-");
}

static void format_context(const struct profile *profile, enum sort_key key,
	const struct profile_context *in, struct weight weight, struct buf *out)
{
	switch (key) {
	case SORT_PERIOD:
	case SORT_SAMPLES:
		buf_decimal(out, key == SORT_PERIOD ? weight.period : weight.samples, 12, ' ');
		break;
	case SORT_EVENT:
		buf_puts(out, profile->events.items[in->event].name);
		break;
	case SORT_CPU:
		buf_printf(out, "%.3d", in->cpu);
		break;
	case SORT_SOCKET:
		buf_printf(out, "%03d", in->socket);
		break;
	/* These count within their socket, so they are named as perf stat names them. */
	case SORT_DIE:
		buf_printf(out, "S%d-D%d", in->socket, in->die);
		break;
	case SORT_CORE:
		buf_printf(out, "S%d-D%d-C%d", in->socket, in->die, in->core);
		break;
	case SORT_NODE:
		buf_printf(out, "%03d", in->node);
		break;
	case SORT_TIME:
		buf_printf(out, "%llu.%06llu", in->time_ns / NS_PER_S,
			in->time_ns % NS_PER_S / NS_PER_US);
		break;
	case SORT_DATA_ADDRESS:
		buf_printf(out, "0x%016" PRIx64, in->data_address);
		break;
	case SORT_STATE:
		buf_puts(out, thread_state_name(in->state));
		break;
	case SORT_PARALLELISM:
		buf_decimal(out, in->parallelism, strlen(keys[key].title), ' ');
		break;
	case SORT_FIELD ... SORT_LAST_FIELD:
		format_field(profile, key, in, out);
		break;
	default:
		format_thread(profile, key, in->thread, out);
	}
}

void sort_key_format(const struct profile *profile, enum sort_key key, uint32_t context,
	uint32_t frame, struct weight weight, struct buf *out)
{
	const struct profile_context *in = &profile->contexts.items[context];
	switch (sort_key_subject(key)) {
	case SUBJECT_FRAME:
		format_frame(profile, sort_key_of_any_frame(key), frame, out);
		break;
	case SUBJECT_SOURCE:
		format_frame(profile, sort_key_of_any_frame(key), in->source, out);
		break;
	case SUBJECT_TRAITS:
		sort_format_traits(profile, key, in->traits, weight, out);
		break;
	case SUBJECT_PLACE:
		sort_format_place(profile, key, in, out);
		break;
	case SUBJECT_CONTEXT:
		format_context(profile, key, in, weight, out);
	}
}
