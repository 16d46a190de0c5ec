/* The table of sort keys, with how each compares and reads. */
#include "profile/sort.h"

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

static const struct {
	const char *name, *title;
	unsigned detail;
	const char *aliases[3];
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
	[SORT_DATA_ADDRESS] = { "daddr", "Data Address", PROFILE_DATA,
		{ "data_addr", "addr", "symbol_daddr" } },
	[SORT_STATE] = { "state", "State" },
	[SORT_DSO] = { "dso", "Shared Object" },
	[SORT_SYMBOL] = { "sym", "Symbol", 0, { "symbol" } },
	[SORT_SRCFILE] = { "srcfile", "Source File", PROFILE_LINES },
	[SORT_SRCLINE] = { "srcline", "Source:Line", PROFILE_LINES },
};

const char *sort_key_name(enum sort_key key)
{
	return keys[key].name;
}

const char *sort_key_title(enum sort_key key)
{
	return keys[key].title;
}

static struct pc_error *find_key(const char *name, enum sort_key *ret)
{
	PC_DEINIT(buf) struct buf known = { 0 };
	for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++) {
		const char *names[] = { keys[key].name, keys[key].aliases[0], keys[key].aliases[1],
			keys[key].aliases[2] };
		*ret = key;
		for (size_t i = 0; i < PC_COUNT(names) && names[i]; i++)
			if (strcasecmp(name, names[i]) == 0)
				return NULL;
		buf_printf(&known, ", %s", keys[key].name);
	}
	return pc_error_advise(
		pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "there is no sort key '%s'", name),
		"choose from overhead%s", buf_string(&known));
}

struct pc_error *sort_order_parse(const char *text, struct sort_order *ret)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(vec) struct string_vec names = { 0 };
	PC_TRY(parse_list(text, &arena, &names));
	*ret = (struct sort_order){ 0 };
	vec_for_each (name, &names) {
		if (strcasecmp(*name, "overhead") == 0) {
			ret->leading = ret->count;
			continue;
		}
		enum sort_key key;
		PC_TRY(find_key(*name, &key));
		if (!sort_order_has(ret, key))
			ret->keys[ret->count++] = key;
	}
	return NULL;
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
	unsigned detail = 0;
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

int sort_key_compare(const struct profile *profile, enum sort_key key, uint32_t a, uint32_t b)
{
	if (sort_key_is_of_frame(key))
		return compare_frames(profile, key, a, b);
	const struct profile_context *x = &profile->contexts.items[a];
	const struct profile_context *y = &profile->contexts.items[b];
	switch (key) {
	case SORT_PERIOD:
	case SORT_SAMPLES:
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
	case SORT_DATA_ADDRESS:
		return PC_COMPARE(x->data_address, y->data_address);
	case SORT_STATE:
		return PC_COMPARE(x->state, y->state);
	default:
		return compare_threads(profile, key, x->thread, y->thread);
	}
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

void sort_key_format(const struct profile *profile, enum sort_key key, uint32_t context,
	uint32_t frame, struct weight weight, struct buf *out)
{
	const struct profile_context *in = &profile->contexts.items[context];
	switch (key) {
	case SORT_PERIOD:
	case SORT_SAMPLES:
		buf_decimal(out, key == SORT_PERIOD ? weight.period : weight.samples, 12, ' ');
		break;
	case SORT_EVENT:
		buf_puts(out, profile->events.items[in->event].name);
		break;
	case SORT_CPU:
		buf_printf(out, "%03d", in->cpu);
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
	default:
		if (sort_key_is_of_frame(key))
			format_frame(profile, key, frame, out);
		else
			format_thread(profile, key, in->thread, out);
	}
}
