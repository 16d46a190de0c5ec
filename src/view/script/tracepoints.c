/* Prints tracepoint fields: by compiled steps where the format allows, else through libtraceevent.
 * Both are given only data that fits the format.
 */
#include "view/script/tracepoints.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/text.h"
#include "config.h"
#include "perfdata/tracing_data.h"
#include "symbols/binary.h"

#if HAVE_TRACEEVENT
#include <event-parse.h>
#endif

/** What is learnt of a format when its first sample comes. It is immutable from then on. */
struct known_format {
	bool is_safe; /* the library survived it */
	struct trace_layout layout;
	struct trace_steps *steps; /* NULL if the library must print it */
};

struct tracepoint_formats {
	const struct perf_header *header;
	struct tracing_data data;
	const struct notes *notes;
	pthread_mutex_t parsing; /* guards the library's parser, which has global state, and: */
	struct map known;	 /* config -> struct known_format * */
};

/** How one printer prints one event. */
struct event_printer {
	bool is_ready;
	uint64_t config;
	const struct known_format *compiled; /* NULL unless it has steps */
	struct tep_event *parsed;	     /* otherwise; NULL if there is no usable format */
};

struct tracepoint_printer {
	struct tracepoint_formats *formats;
	struct kernel_namer namer;
#if HAVE_TRACEEVENT
	struct tep_handle *library;
	VEC(struct event_printer) events; /* as in the header */
	struct trace_seq text;
	struct buf data;
#endif
};

struct pc_error *tracepoint_formats_create(const struct perf_header *header,
	const struct notes *notes, struct tracepoint_formats **ret)
{
	struct tracepoint_formats *formats = *ret = calloc(1, sizeof(*formats));
	PC_TRY_ALLOC(formats);
	formats->header = header;
	formats->notes = notes;
	pthread_mutex_init(&formats->parsing, NULL);

	PC_SCOPED(pc_error)
	struct pc_error *error =
		tracing_data_parse(&header->features[FEATURE_TRACING_DATA], &formats->data);
	if (error && error->code != PC_ERROR_CORRUPT)
		return PC_MOVE(error);
	if (error)
		formats->data.formats.count = 0;
	if (error || !HAVE_TRACEEVENT)
		notes_add(notes, NOTE_WARNING, "tracepoint fields are shown as bytes: %s",
			error ? "the recording does not hold their formats" :
				"percore was built without libtraceevent");
	return NULL;
}

void tracepoint_formats_destroy(struct tracepoint_formats *formats)
{
	if (!formats)
		return;
	tracing_data_deinit(&formats->data);
	map_for_each (entry, &formats->known) {
		struct known_format *known = entry->pointer;
		trace_layout_deinit(&known->layout);
		trace_steps_destroy(known->steps);
		free(known);
	}
	map_deinit(&formats->known);
	pthread_mutex_destroy(&formats->parsing);
	free(formats);
}

static void put_as_bytes(const struct sample_extras *extras, struct buf *out)
{
	buf_puts(out, "raw=");
	for (uint32_t at = 0; at < extras->raw_size; at++)
		buf_hex(out, extras->raw[at], 2, '0');
}

#if HAVE_TRACEEVENT

/** The library reads a field by its declared type, which may be wider than its stated size. */
#define DATA_PADDING 64

enum { TRIAL_CPU_SECONDS = 2, TRIAL_WAIT_MS = 3000, TRIAL_ATTEMPTS = 4 };

enum trial_result { TRIAL_SURVIVED, TRIAL_DIED, TRIAL_SILENT };

static char *resolve_function(void *context, unsigned long long *address, char **module)
{
	struct tracepoint_printer *printer = context;
	struct symbol symbol;
	if (!printer->namer.name(printer->namer.context, *address, &symbol))
		return NULL;
	*address = symbol.start;
	*module = NULL;
	return (char *)symbol.name;
}

static struct pc_error *open_library(struct tracepoint_printer *printer)
{
	const struct tracing_data *data = &printer->formats->data;
	const enum tep_endian order =
		__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;
	PC_DEINIT(buf) struct buf strings = { 0 };

	tep_set_loglevel(TEP_LOG_NONE);
	printer->library = tep_alloc();
	PC_TRY_ALLOC(printer->library &&
		tep_set_function_resolver(printer->library, resolve_function, printer) == 0);
	tep_set_long_size(printer->library, data->long_size == 4 ? 4 : 8);
	tep_set_file_bigendian(printer->library, order);
	tep_set_local_bigendian(printer->library, order);

	/* Fields that point to the kernel's constant strings are printed through this list. */
	if (data->printk_formats.bytes) {
		buf_add(&strings, data->printk_formats.bytes, data->printk_formats.size);
		tep_parse_printk_formats(printer->library, buf_string(&strings));
	}
	return buf_check(&strings);
}

/** An event whose print format is not understood is kept, and prints its fields by name. */
static struct tep_event *load_format(
	struct tep_handle *library, const struct tracepoint_format *format)
{
	struct tep_event *event = NULL;
	tep_parse_format(library, &event, format->text.bytes, format->text.size, format->system);
	return tep_find_event(library, (int)format->id);
}

/** In a child: loads the format, prints a record of zeroes, and writes a byte if it survives. */
static _Noreturn void run_trial(
	struct tracepoint_printer *printer, const struct tracepoint_format *format, int verdict_fd)
{
	const struct rlimit cpu = { TRIAL_CPU_SECONDS, TRIAL_CPU_SECONDS };
	struct tep_record record = { .data = calloc(1, RECORD_SIZE_LIMIT + DATA_PADDING),
		.size = RECORD_SIZE_LIMIT };
	uint16_t type = (uint16_t)format->id;

	setrlimit(RLIMIT_CPU, &cpu);
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(STDERR_FILENO);
	tep_reset_function_resolver(printer->library); /* another thread may hold its locks */
	if (!record.data || !load_format(printer->library, format))
		_exit(1);
	memcpy(record.data, &type, sizeof(type));
	tep_print_event(printer->library, &printer->text, &record, "%s", TEP_PRINT_INFO);
	_exit(write(verdict_fd, "", 1) != 1);
}

static struct pc_error *try_format_once(struct tracepoint_printer *printer,
	const struct tracepoint_format *format, enum trial_result *ret)
{
	int ends[2];
	char verdict;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot check a tracepoint's format");
	PC_AUTO_CLOSE int from_child = ends[0];
	PC_AUTO_CLOSE int to_parent = ends[1];
	pid_t child = fork();
	if (child < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot check a tracepoint's format");
	if (!child)
		run_trial(printer, format, to_parent);
	pc_close(&to_parent);
	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ from_child, POLLIN }, 1, TRIAL_WAIT_MS)) <= 0)
		*ret = TRIAL_SILENT;
	else
		*ret = read(from_child, &verdict, 1) == 1 ? TRIAL_SURVIVED : TRIAL_DIED;
	kill(child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return NULL;
}

/* The library crashes on some damaged formats, so each is first tried in a process of its own.
 *
 * A child inherits the locks that other threads held at the fork. glibc's allocator frees its own,
 * but others do not, and the child then sleeps for ever in its first allocation. Silence thus says
 * nothing about the format, and a new child is tried. */
static struct pc_error *try_format(
	struct tracepoint_printer *printer, const struct tracepoint_format *format, bool *ret_safe)
{
	enum trial_result result = TRIAL_SILENT;
	for (int attempt = 0; result == TRIAL_SILENT && attempt < TRIAL_ATTEMPTS; attempt++)
		PC_TRY(try_format_once(printer, format, &result));
	*ret_safe = result == TRIAL_SURVIVED;
	return NULL;
}

static struct pc_error *learn_format(struct tracepoint_printer *printer,
	const struct tracepoint_format *format, struct known_format *known)
{
	PC_TRY(try_format(printer, format, &known->is_safe));
	if (!known->is_safe) {
		notes_add(printer->formats->notes, NOTE_WARNING,
			"the fields of %.*s are shown as bytes: its format cannot be used",
			(int)PC_MIN(format->name.size, 100), (const char *)format->name.bytes);
		return NULL;
	}
	struct tep_event *parsed = load_format(printer->library, format);
	if (!parsed ||
		pc_failed(trace_layout_init(&known->layout, format->text.bytes, format->text.size)))
		return NULL;
	return trace_steps_compile(parsed, &known->layout, &known->steps);
}

/** Needs the lock. */
static struct pc_error *prepare_event(
	struct tracepoint_printer *printer, struct event_printer *event)
{
	struct tracepoint_formats *formats = printer->formats;
	const struct tracepoint_format *format = tracing_data_find(&formats->data, event->config);
	if (!format)
		return NULL;
	if (!printer->library)
		PC_TRY(open_library(printer));
	struct known_format *known = map_pointer(&formats->known, event->config);
	if (!known) {
		PC_AUTO_FREE struct known_format *fresh = calloc(1, sizeof(*fresh));
		struct map_entry *entry =
			fresh ? map_insert(&formats->known, event->config, NULL) : NULL;
		PC_TRY_ALLOC(entry);
		entry->pointer = known = PC_MOVE(fresh);
		PC_TRY(learn_format(printer, format, known));
	}
	if (known->steps)
		event->compiled = known;
	else if (known->is_safe)
		event->parsed = tep_find_event(printer->library, (int)format->id) ?:
			load_format(printer->library, format);
	return NULL;
}

static struct pc_error *find_event(
	struct tracepoint_printer *printer, uint32_t number, const struct event_printer **ret)
{
	while (PC_UNLIKELY(printer->events.count <= number))
		PC_TRY_ALLOC(vec_add(&printer->events));
	struct event_printer *event = &printer->events.items[number];
	*ret = event;
	if (PC_LIKELY(event->is_ready))
		return NULL;
	event->is_ready = true;
	event->config = printer->formats->header->events.items[number].attr.config;
	pthread_mutex_lock(&printer->formats->parsing);
	struct pc_error *error = prepare_event(printer, event);
	pthread_mutex_unlock(&printer->formats->parsing);
	return error;
}

static bool fields_fit(const struct tep_format_field *field, const struct sample_extras *extras)
{
	for (; field; field = field->next) {
		uint64_t end = (uint64_t)(unsigned)field->offset + (unsigned)field->size;
		if (end > extras->raw_size)
			return false;
		if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
			continue;
		if (field->size != 4)
			return false;
		uint32_t place = load_u32(extras->raw + field->offset);
		uint64_t base = field->flags & TEP_FIELD_IS_RELATIVE ? end : 0;
		if (base + (place & 0xffff) + (place >> 16) > extras->raw_size)
			return false;
	}
	return true;
}

static struct pc_error *put_by_library(struct tracepoint_printer *printer,
	const struct tep_event *event, const struct sample *sample, struct buf *out, bool *ret_done)
{
	const struct sample_extras *extras = sample_extras(sample);
	if (!fields_fit(event->format.common_fields, extras) ||
		!fields_fit(event->format.fields, extras))
		return NULL;
	printer->data.size = 0;
	buf_add(&printer->data, extras->raw, extras->raw_size);
	buf_repeat(&printer->data, '\0', DATA_PADDING);
	PC_TRY(buf_check(&printer->data));

	struct tep_record record = {
		.data = printer->data.bytes, .size = (int)extras->raw_size, .cpu = (int)sample->cpu
	};
	trace_seq_reset(&printer->text);
	tep_print_event(printer->library, &printer->text, &record, "%s", TEP_PRINT_INFO);
	trace_seq_terminate(&printer->text);
	PC_TRY_ALLOC(printer->text.state == TRACE_SEQ__GOOD);
	text_put_printable(out, printer->text.buffer);
	*ret_done = true;
	return NULL;
}

static struct pc_error *put_fields(struct tracepoint_printer *printer, const struct sample *sample,
	struct buf *out, bool *ret_done)
{
	const struct event_printer *event;
	PC_TRY(find_event(printer, sample->event, &event));
	if (!sample->has_extras)
		return NULL;
	const struct trace_bytes raw = { sample->extras.raw, sample->extras.raw_size };
	if (raw.size < 2 || load_u16(raw.bytes) != event->config)
		return NULL;
	if (event->parsed)
		return put_by_library(printer, event->parsed, sample, out, ret_done);
	*ret_done =
		event->compiled && trace_layout_fits(&event->compiled->layout, raw.bytes, raw.size);
	if (*ret_done)
		trace_steps_run(event->compiled->steps, raw, &printer->namer, out);
	return NULL;
}

#endif

struct pc_error *tracepoint_printer_create(struct tracepoint_formats *formats,
	kernel_name_fn *name_address, void *context, struct tracepoint_printer **ret)
{
	struct tracepoint_printer *printer = *ret = calloc(1, sizeof(*printer));
	PC_TRY_ALLOC(printer);
	printer->formats = formats;
	printer->namer = (struct kernel_namer){ name_address, context };
#if HAVE_TRACEEVENT
	trace_seq_init(&printer->text);
#endif
	return NULL;
}

void tracepoint_printer_destroy(struct tracepoint_printer *printer)
{
	if (!printer)
		return;
#if HAVE_TRACEEVENT
	tep_free(printer->library);
	vec_deinit(&printer->events);
	trace_seq_destroy(&printer->text);
	buf_deinit(&printer->data);
#endif
	free(printer);
}

struct pc_error *tracepoint_put(
	struct tracepoint_printer *printer, const struct sample *sample, struct buf *out)
{
	bool done = false;
#if HAVE_TRACEEVENT
	PC_TRY(put_fields(printer, sample, out, &done));
#endif
	if (!done)
		put_as_bytes(sample_extras(sample), out);
	return NULL;
}
