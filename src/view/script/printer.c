/* Formats one record: the start of its line, then the fields of a sample in perf's order. */
#include "view/script/printer.h"

#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/digits.h"
#include "base/text.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"

#define NAME_WIDTH 16
#define ID_WIDTH 5

/** For the numbers that follow the name at the start of a line: there are at most eight. */
#define START_ROOM (8 * (size_t)DIGITS_ROOM)

struct pc_error *printer_init(struct printer *printer, const struct script_plan *plan)
{
	printer->plan = plan;
	return printer_refresh(printer, &(struct u32_vec){ 0 });
}

struct pc_error *printer_refresh(struct printer *printer, const struct u32_vec *ended)
{
	const struct input *input = printer->plan->input;
	size_t count = tasks_object_count(input->tasks) + 1, known = printer->binary_count;

	if (count > known) {
		struct binary **grown =
			reallocarray(printer->binaries, count, sizeof(struct binary *));
		PC_TRY_ALLOC(grown);
		memset(grown + known, 0, (count - known) * sizeof(struct binary *));
		printer->binaries = grown;
		printer->binary_count = count;
	}
	if (printer->resolver && !ended->count) {
		resolver_forget(printer->resolver);
		return NULL;
	}
	vec_for_each (object, ended)
		printer->binaries[*object] = NULL;
	printer->frames.text.size = 0;
	map_clear(&printer->frames.places);
	resolver_destroy(PC_MOVE(printer->resolver));
	return resolver_create(input, &printer->resolver);
}

void printer_deinit(struct printer *printer)
{
	resolver_destroy(printer->resolver);
	sample_decoder_deinit(&printer->decoder);
	tracepoint_printer_destroy(printer->tracepoints);
	wait_length_cache_deinit(&printer->wait_lengths);
	free(printer->binaries);
	map_deinit(&printer->frames.places);
	buf_deinit(&printer->frames.text);
	buf_deinit(&printer->name);
	buf_deinit(&printer->name_text);
	pc_error_destroy(printer->error);
}

bool printer_fail(struct printer *printer, struct pc_error *error)
{
	bool failed = error;
	printer->error = pc_error_first(printer->error, error);
	return failed;
}

/** Readers of call chains want a name of two characters or more that starts in column 0 and not
 * with '#', and they take the first number after a space for the thread's id. */
static void format_chained_name(const char *name, struct buf *out)
{
	if (name[0] == '#' || name[0] == ' ')
		buf_printf(out, "\\x%02x", *name++);
	text_put_printable(out, name[0] || out->size ? name : "[unnamed]");
	if (out->size == 1)
		buf_putc(out, ' ');
	for (size_t at = 1; at + 1 < out->size; at++)
		if (out->bytes[at] == ' ' && isdigit((unsigned char)out->bytes[at + 1]))
			out->bytes[at] = '_';
}

static void put_name(struct printer *printer, const char *name, bool chained, struct buf *out)
{
	struct buf *text = &printer->name_text;

	if (!printer->name.size || chained != printer->name_chained ||
		strcmp(name, printer->name.bytes) != 0) {
		printer->name.size = text->size = 0;
		printer->name_chained = chained;
		buf_add(&printer->name, name, strlen(name) + 1);
		if (chained) {
			format_chained_name(name, text);
		} else {
			buf_repeat(text, ' ', NAME_WIDTH - PC_MIN(text_width(name), NAME_WIDTH));
			text_put_printable(text, name);
		}
		buf_putc(text, ' ');
		printer_fail(printer, buf_check(text));
	}
	buf_add(out, text->bytes, text->size);
}

/* The functions that take `at` write into room that put_start() has made, and return the end. */

/** Ids are signed in the text, where -1 stands for none. */
static PC_ALWAYS_INLINE char *put_id(char *at, uint32_t id, size_t width, char padding)
{
	if (PC_UNLIKELY((int32_t)id < 0))
		return at +
			snprintf(at, DIGITS_ROOM, padding == '0' ? "%0*d" : "%*d", (int)width,
				(int32_t)id);
	return digits_decimal(at, id, width, padding);
}

static inline char *put_thread(char *at, const struct sample *sample, uint32_t fields)
{
	at = put_id(at, fields & FIELD_PID ? sample->pid : sample->tid, ID_WIDTH, ' ');
	if ((fields & FIELD_PID) && (fields & FIELD_TID)) {
		*at++ = '/';
		const char *padded_end = at + ID_WIDTH;
		for (at = put_id(at, sample->tid, 0, ' '); at < padded_end;)
			*at++ = ' ';
	}
	*at++ = ' ';
	return at;
}

static char *put_misc(char *at, uint32_t type, uint16_t misc)
{
	static const char *const modes[8] = { "", "K", "U", "H", "G", "g", "", "" };
	const char *mark = "";

	/* One bit has three names, and its meaning depends on the type. */
	if (misc & PERF_RECORD_MISC_SWITCH_OUT) {
		if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
			mark = "M";
		else if (type == PERF_RECORD_COMM)
			mark = "E";
		else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
			mark = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
	}
	const char *mode = modes[misc & PERF_RECORD_MISC_CPUMODE_MASK];
	return at + snprintf(at, DIGITS_ROOM, "%s%-*s", mode, 6 - (int)strlen(mode), mark);
}

static PC_ALWAYS_INLINE char *put_fraction(
	char *at, const struct printer *printer, uint64_t time_ns)
{
	*at++ = '.';
	if (printer->plan->options->nanoseconds)
		return digits_decimal(at, time_ns % NS_PER_S, 9, '0');
	return digits_decimal(at, time_ns % NS_PER_S / NS_PER_US, 6, '0');
}

static char *put_time_of_day(char *at, const struct printer *printer, uint64_t time_ns)
{
	uint64_t wall_ns = origin_wall_ns(&printer->plan->origin, time_ns);
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct tm local = { 0 };

	if (localtime_r(&seconds, &local))
		at += strftime(at, DIGITS_ROOM, "%F %T", &local);
	at = put_fraction(at, printer, wall_ns);
	*at++ = ' ';
	return at;
}

static inline char *put_time(char *at, struct printer *printer, uint64_t time_ns)
{
	const struct script_options *options = printer->plan->options;

	if ((options->relative_time || options->delta_time) && time_ns) {
		uint64_t base = printer->has_base_time ? printer->base_time : time_ns;
		printer->base_time = options->delta_time ? time_ns : base;
		printer->has_base_time = true;
		time_ns -= PC_MIN(base, time_ns); /* a stream may break its order */
	}
	at = put_fraction(digits_decimal(at, time_ns / NS_PER_S, 5, ' '), printer, time_ns);
	*at++ = ':';
	*at++ = ' ';
	return at;
}

/** Who, where and when. Other records borrow a sample's form for it. */
static void put_start(struct printer *printer, const struct sample *sample, const char *name,
	uint32_t type, struct buf *out)
{
	const struct event_plan *event = &printer->plan->events[sample->event];
	uint32_t fields = event->fields;

	if (fields & FIELD_COMM)
		put_name(printer, name, event->chained, out);
	char *at = buf_room(out, START_ROOM);
	if (!at)
		return;
	if (fields & (FIELD_PID | FIELD_TID))
		at = put_thread(at, sample, fields);
	if (fields & FIELD_CPU) {
		*at++ = '[';
		at = put_id(at, sample->cpu, 3, '0');
		*at++ = ']';
		*at++ = ' ';
	}
	if (fields & FIELD_MISC)
		at = put_misc(at, type, sample->misc);
	if (fields & FIELD_TOD)
		at = put_time_of_day(at, printer, sample->time);
	if (fields & FIELD_TIME)
		at = put_time(at, printer, sample->time);
	buf_end_at(out, at);
}

static bool name_kernel_address(void *context, uint64_t address, struct symbol *ret)
{
	struct printer *printer = context;
	struct frame frame = resolver_place(
		printer->resolver, &printer->decoder.sample, PERF_RECORD_MISC_KERNEL, address);
	return printer_find_symbol(printer, &frame, ret);
}

static void put_trace(struct printer *printer, const struct sample *sample, struct buf *out)
{
	if (!printer->tracepoints &&
		printer_fail(printer,
			tracepoint_printer_create(printer->plan->tracepoints, name_kernel_address,
				printer, &printer->tracepoints)))
		return;
	struct pc_error *error = tracepoint_put(printer->tracepoints, sample, out);
	if (PC_UNLIKELY(error))
		printer_fail(printer, error);
}

static void put_probe_fields(
	const struct probe_fields *probe, const struct sample *sample, struct buf *out)
{
	uint64_t value;
	for (enum probe_field field = 0; field < PROBE_FIELD_COUNT; field++) {
		if (!probe_field_read(probe, sample, field, &value))
			continue;
		buf_puts(out, probe_field_name(field));
		if (probe_field_is_signed(probe, field)) {
			buf_printf(out, "=%jd", (intmax_t)value);
		} else {
			buf_puts(out, "=0x");
			buf_hex(out, value, 0, ' ');
		}
		buf_putc(out, ' ');
	}
}

/** Only the address of a page fault is worth a name: other events touch data. */
static void put_data_address(
	struct printer *printer, const struct sample *sample, uint32_t fields, struct buf *out)
{
	const struct perf_event_attr *attr =
		&printer->plan->input->header->events.items[sample->event].attr;

	buf_hex(out, sample->addr, 16, ' ');
	if (attr->type != PERF_TYPE_SOFTWARE ||
		(attr->config != PERF_COUNT_SW_PAGE_FAULTS &&
			attr->config != PERF_COUNT_SW_PAGE_FAULTS_MIN &&
			attr->config != PERF_COUNT_SW_PAGE_FAULTS_MAJ))
		return;
	struct frame frame =
		resolver_place(printer->resolver, sample, PERF_RECORD_MISC_USER, sample->addr);
	if (fields & FIELD_SYM) {
		buf_putc(out, ' ');
		printer_put_symbol(printer, &frame, fields & FIELD_SYMOFF, out);
	}
	printer_put_object(printer, &frame, fields, out);
}

#define FIELDS_BEFORE_PLACE                                                         \
	(FIELD_TRACE | FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT | \
		FIELD_RETIRE_LAT | FIELD_CGROUP)

static void put_before_place(
	struct printer *printer, const struct sample *sample, uint32_t fields, struct buf *out)
{
	const struct sample_extras *extras = sample_extras(sample);

	const struct event_plan *event = &printer->plan->events[sample->event];
	if (fields & FIELD_TRACE && event_is_own_probe(event))
		put_probe_fields(&event->probe, sample, out);
	else if (fields & FIELD_TRACE)
		put_trace(printer, sample, out);
	if (fields & FIELD_ADDR)
		put_data_address(printer, sample, fields, out);
	if (fields & FIELD_DATA_SRC)
		put_data_source(extras->data_src, out);
	if (fields & FIELD_WEIGHT)
		buf_decimal(out, extras->weight, 16, ' ');
	if (fields & FIELD_INS_LAT)
		buf_decimal(out, extras->weight2, 16, ' ');
	if (fields & FIELD_RETIRE_LAT)
		buf_decimal(out, extras->weight3, 16, ' ');
	if (fields & FIELD_CGROUP) {
		buf_putc(out, ' ');
		text_put_printable(
			out, map_pointer(&printer->plan->cgroups, extras->cgroup) ?: "unknown");
	}
}

#define FIELDS_AFTER_PLACE                                                                 \
	(FIELD_IREGS | FIELD_UREGS | FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF | \
		FIELD_PHYS_ADDR | FIELD_DATA_PAGE_SIZE | FIELD_CODE_PAGE_SIZE)

static void put_after_place(
	struct printer *printer, const struct sample *sample, uint32_t fields, struct buf *out)
{
	const struct sample_extras *extras = sample_extras(sample);

	if (fields & FIELD_IREGS)
		put_registers(printer->plan->arch, &extras->intr_regs, out);
	if (fields & FIELD_UREGS)
		put_registers(printer->plan->arch, &extras->user_regs, out);
	printer_put_branches(printer, sample, fields, out);
	if (fields & FIELD_PHYS_ADDR)
		buf_hex(out, extras->phys_addr, 16, ' ');
	if (fields & FIELD_DATA_PAGE_SIZE)
		put_page_size(extras->data_page_size, out);
	if (fields & FIELD_CODE_PAGE_SIZE)
		put_page_size(extras->code_page_size, out);
}

static bool keeps_task(
	const struct script_plan *plan, const struct sample *sample, const char *name)
{
	const struct sample_filter *filter = plan->options->filter;
	const struct recording_totals *totals = &plan->input->recording->totals;
	return !plan->filters_samples ||
		(filter_keeps_cpu(filter, (int32_t)sample->cpu) &&
			filter_keeps_time(
				filter, sample->time, totals->first_time, totals->last_time) &&
			filter_keeps_thread(filter, sample->pid, sample->tid, name));
}

static bool keeps_function(struct printer *printer, const struct sample *sample)
{
	struct frame frame = resolver_place(printer->resolver, sample, sample->cpumode, sample->ip);
	struct symbol symbol = { .name = "[unknown]" };
	const char *object = "[unknown]";

	if (frame.object != OBJECT_NONE)
		object = tasks_object(printer->plan->input->tasks, frame.object)->name;
	if (printer->plan->options->filter->symbols.count &&
		!printer_find_symbol(printer, &frame, &symbol))
		symbol.name = "[unknown]";
	return filter_keeps_function(printer->plan->options->filter, object,
		printer_object_path(printer, &frame), symbol.name);
}

/** A sample of time off the CPU weighs as long as its thread stayed away. False if that is unknown.
 */
static bool find_period(
	struct printer *printer, const struct sample *sample, uint64_t position, uint64_t *ret)
{
	const struct script_plan *plan = printer->plan;
	*ret = sample->period;
	if (PC_LIKELY(!plan->waits) || sample->event != plan->input->wait_event)
		return true;
	return !printer_fail(printer,
		       wait_lengths_find(plan->waits, &printer->wait_lengths, position, ret)) &&
		*ret != WAIT_LENGTH_UNKNOWN;
}

static void put_sample(
	struct printer *printer, const struct sample *sample, uint64_t position, struct buf *out)
{
	const struct script_plan *plan = printer->plan;
	const struct event_plan *event = &plan->events[sample->event];
	uint32_t fields = event->fields;
	uint64_t period;

	if (!fields || !find_period(printer, sample, position, &period) ||
		(plan->filters_functions && !keeps_function(printer, sample)))
		return;
	const char *name = resolver_comm(printer->resolver, sample);
	if (!keeps_task(plan, sample, name))
		return;

	printer->printed_a_sample = true;
	put_start(printer, sample, name, PERF_RECORD_SAMPLE, out);
	if (fields & FIELD_PERIOD) {
		buf_decimal(out, period, 10, ' ');
		buf_putc(out, ' ');
	}
	if (fields & FIELD_EVENT)
		buf_add(out, event->label, event->label_size);
	if (fields & FIELDS_BEFORE_PLACE)
		put_before_place(printer, sample, fields, out);
	if (fields & FIELD_IP)
		printer_put_place(printer, sample, out);
	if (fields & FIELDS_AFTER_PLACE)
		put_after_place(printer, sample, fields, out);
	buf_putc(out, '\n');
}

static struct pc_error *put_other(
	struct printer *printer, const struct placed_record *placed, struct buf *out)
{
	struct sideband sideband;
	PC_TRY(recording_parse_sideband(printer->plan->input->recording, placed, &sideband));

	/* The name is that of the task that the record is about; the ids are its writer's. */
	struct sample start = { .event = sideband.event,
		.time = sideband.time,
		.cpu = sideband.cpu,
		.misc = sideband.misc,
		.pid = sideband.pid,
		.tid = sideband.tid };
	const char *name = resolver_comm(printer->resolver, &start);
	if (!keeps_task(printer->plan, &start, name))
		return NULL;
	if (printer->plan->input->header->events.items[sideband.event].layout.pid_back) {
		start.pid = sideband.writer_pid;
		start.tid = sideband.writer_tid;
	}
	put_start(printer, &start, name, sideband.type, out);
	put_sideband(&sideband, out);
	buf_putc(out, '\n');
	return NULL;
}

struct pc_error *printer_put_record(
	struct printer *printer, const struct placed_record *placed, struct buf *out)
{
	const struct sample *sample = NULL;

	if (placed->record.type == PERF_RECORD_SAMPLE)
		PC_TRY(recording_decode_sample(
			printer->plan->input->recording, &printer->decoder, placed, &sample));
	else
		PC_TRY(put_other(printer, placed, out));
	for (; sample; sample = sample_decode_next(&printer->decoder))
		put_sample(printer, sample, placed->position, out);
	return PC_MOVE(printer->error);
}
