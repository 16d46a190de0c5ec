/* Parses -F, and settles the fields of each event. */
#include "view/script/fields.h"

#include "base/parse.h"
#include "base/text.h"
#include "perfdata/probe_fields.h"

struct field_info {
	const char *name;
	enum script_field field;
	uint64_t needs;	    /* any of these bits of the sample type; 0 for none */
	const char *source; /* the option of record that provides it; in full if only perf has it */
};

#define ANY_WEIGHT (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT)

static const struct field_info field_table[] = {
	{ "comm", FIELD_COMM },
	{ "tid", FIELD_TID, PERF_SAMPLE_TID },
	{ "pid", FIELD_PID, PERF_SAMPLE_TID },
	{ "time", FIELD_TIME, PERF_SAMPLE_TIME, "-T" },
	{ "cpu", FIELD_CPU, PERF_SAMPLE_CPU, "--sample-cpu" },
	{ "event", FIELD_EVENT },
	{ "trace", FIELD_TRACE },
	{ "ip", FIELD_IP, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN },
	{ "sym", FIELD_SYM },
	{ "dso", FIELD_DSO },
	{ "dsoff", FIELD_DSOFF },
	{ "addr", FIELD_ADDR, PERF_SAMPLE_ADDR, "-d" },
	{ "symoff", FIELD_SYMOFF },
	{ "srcline", FIELD_SRCLINE },
	{ "period", FIELD_PERIOD },
	{ "iregs", FIELD_IREGS, PERF_SAMPLE_REGS_INTR, "--intr-regs" },
	{ "uregs", FIELD_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs" },
	{ "brstack", FIELD_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstacksym", FIELD_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstackoff", FIELD_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "data_src", FIELD_DATA_SRC, PERF_SAMPLE_DATA_SRC, "-d" },
	{ "weight", FIELD_WEIGHT, ANY_WEIGHT, "-W" },
	{ "ins_lat", FIELD_INS_LAT, SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "retire_lat", FIELD_RETIRE_LAT, SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "phys_addr", FIELD_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	{ "data_page_size", FIELD_DATA_PAGE_SIZE, SAMPLE_DATA_PAGE_SIZE, "--data-page-size" },
	{ "code_page_size", FIELD_CODE_PAGE_SIZE, SAMPLE_CODE_PAGE_SIZE, "--code-page-size" },
	{ "misc", FIELD_MISC },
	{ "tod", FIELD_TOD, PERF_SAMPLE_TIME, "-T" },
	{ "cgroup", FIELD_CGROUP, SAMPLE_CGROUP, "--all-cgroups" },
};

#define for_each_field(info)                              \
	for (const struct field_info *info = field_table; \
		info < field_table + PC_COUNT(field_table); info++)

static const char *const absent_fields[] = { "flags", "bpf-output", "brstackinsn", "brstackinsnlen",
	"brstackdisasm", "callindent", "insn", "disasm", "insnlen", "synth", "metric", "srccode",
	"ipc", "machine_pid", "vcpu", "brcntr" };

static const char *const class_names[CLASS_COUNT] = { "hw:", "sw:", "trace:", "raw:", "break:" };

static struct pc_error *unknown_field(const char *name)
{
	PC_DEINIT(buf) struct buf remedy = { 0 };
	buf_puts(&remedy, "choose from");
	for_each_field (info)
		buf_printf(&remedy, "%s %s", info == field_table ? "" : ",", info->name);
	for (size_t at = 0; at < PC_COUNT(absent_fields); at++)
		if (strcmp(name, absent_fields[at]) == 0)
			return pc_error_new(PC_ERROR_USAGE, buf_string(&remedy),
				"percore does not have perf's field '%s'", name);
	return pc_error_new(PC_ERROR_USAGE, buf_string(&remedy), "'%s' is not a field", name);
}

struct field_list {
	uint32_t plain, added, removed;
};

static struct pc_error *parse_item(const char *item, struct field_list *list)
{
	uint32_t *set = item[0] == '+' ? &list->added :
		item[0] == '-'	       ? &list->removed :
					 &list->plain;
	const char *name = set == &list->plain ? item : item + 1;
	for_each_field (info)
		if (strcmp(name, info->name) == 0) {
			list->added &= ~info->field;
			list->removed &= ~info->field;
			*set |= info->field;
			return NULL;
		}
	return unknown_field(name);
}

static struct pc_error *parse_fields(const char *text, struct field_list *list)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(vec) struct string_vec items = { 0 };

	PC_TRY(parse_list(text, &arena, &items));
	vec_for_each (item, &items)
		PC_TRY(parse_item(*item, list));
	if (list->plain && (list->added || list->removed))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("give every field a + or a -, or give none of them one"),
			"'%s' mixes a whole list with changes to the default", text);
	return NULL;
}

struct pc_error *field_choice_parse(struct field_choice *choice, const char *text)
{
	size_t first = 0, end = CLASS_COUNT;
	struct field_list list = { 0 };

	if (strchr(text, ':')) {
		while (first < CLASS_COUNT && !text_starts_with(text, class_names[first]))
			first++;
		if (first == CLASS_COUNT)
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("use hw:, sw:, trace:, raw: or break:"),
				"'%s' does not start with a kind of event", text);
		text += strlen(class_names[first]);
		end = first + 1;
	}
	/* An empty list hides one kind of event. */
	if (text[0] || end - first > 1)
		PC_TRY(parse_fields(text, &list));

	for (__auto_type kind = choice->classes + first; kind < choice->classes + end; kind++) {
		if (!list.added && !list.removed) {
			kind->replaces = true;
			kind->added = list.plain;
			kind->removed = 0;
		}
		kind->added = (kind->added | list.added) & ~list.removed;
		kind->removed = (kind->removed | list.removed) & ~list.added;
	}
	return NULL;
}

static enum field_class class_of(const struct perf_event_attr *attr)
{
	switch (attr->type) {
	case PERF_TYPE_SOFTWARE:
		return CLASS_SW;
	case PERF_TYPE_TRACEPOINT:
		return CLASS_TRACE;
	case PERF_TYPE_RAW:
		return CLASS_RAW;
	case PERF_TYPE_BREAKPOINT:
		return CLASS_BREAK;
	default:
		return CLASS_HW;
	}
}

static uint32_t default_fields(const struct header_event *event)
{
	const uint32_t start = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT;
	const uint32_t place = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO;
	const uint32_t memory = FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT |
		FIELD_PHYS_ADDR | FIELD_DATA_PAGE_SIZE | FIELD_CODE_PAGE_SIZE;
	enum field_class kind = class_of(&event->attr);

	if (kind == CLASS_TRACE)
		return start | FIELD_TRACE |
			(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? place : 0) |
			(event->layout.aggregated ? FIELD_PERIOD : 0);
	if (kind == CLASS_RAW && !event->layout.aggregated)
		return start | FIELD_PERIOD | place | memory;
	struct probe_fields probe;
	return start | FIELD_PERIOD | place |
		(probe_fields_init(&probe, event, NULL) ? FIELD_TRACE : 0);
}

static uint32_t fields_present(uint64_t sample_type)
{
	uint32_t present = 0;
	for_each_field (info)
		if (!info->needs || (sample_type & info->needs))
			present |= info->field;
	return present;
}

static struct pc_error *refuse_missing(
	const struct field_choice *choice, const struct perf_header *header, uint32_t missing)
{
	/* perf2bolt always asks for addresses, and goes on without them only if it reads this. */
	if (choice->as_perf && (missing & FIELD_ADDR))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("record with -d"),
			"Samples for '%s' event do not have ADDR attribute set. Cannot print 'addr' field.",
			header->events.items[0].name);
	for_each_field (info) {
		if (!(missing & info->field))
			continue;
		struct pc_error *error = pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"the recording's samples do not have the field '%s'", info->name);
		return info->source ? pc_error_advise(error, "record with %s", info->source) :
				      error;
	}
	return NULL;
}

struct pc_error *field_choice_apply(const struct field_choice *choice,
	const struct recording *recording, struct event_fields *ret)
{
	uint32_t asked_anywhere = 0, shown_anywhere = 0;

	for (size_t at = 0; at < recording->header.events.count; at++) {
		const struct header_event *event = &recording->header.events.items[at];
		__auto_type kind = &choice->classes[class_of(&event->attr)];
		uint32_t present = fields_present(event->attr.sample_type);
		uint32_t wanted = (kind->replaces ? 0 : default_fields(event)) | kind->added;

		/* A sample's file may tell its CPU. perf would not, so it is shown only on request.
		 */
		if (recording->has_cpu_files)
			present |= kind->added & FIELD_CPU;
		ret[at].asked = kind->added;
		ret[at].shown = wanted & present & ~kind->removed;
		if (ret[at].shown & FIELD_DSOFF)
			ret[at].shown |= FIELD_DSO;
		asked_anywhere |= ret[at].asked;
		shown_anywhere |= ret[at].shown;
	}
	return refuse_missing(choice, &recording->header, asked_anywhere & ~shown_anywhere);
}
