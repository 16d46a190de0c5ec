/* The labels, the size limits and the JSON of the two servers' interfaces. */
#include "export/push/request.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/jsonw.h"
#include "base/text.h"
#include "export/pprof.h"
#include "export/wire.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* Pyroscope's, which are below Parca's. One more stack of 1,000 new names may follow the last byte
 * counted here, and the whole must stay under its burst of 2 MB. */
enum { NAME_LIMIT = 1024, VALUE_LIMIT = 2048, SAMPLE_LIMIT = 16000, BYTE_LIMIT = 900000 };

static bool has_label(const struct push_series *series, const char *name)
{
	vec_for_each (label, &series->labels)
		if (strcmp(label->name, name) == 0)
			return true;
	return false;
}

static const char *find_fault(const struct push_series *series, const char *name, const char *value)
{
	PC_DEINIT(buf) struct buf sent = { 0 };
	text_put_utf8(&sent, value);
	if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789")])
		return "its name must be letters, digits and _, and not start with a digit";
	if (text_starts_with(name, "__") || !strcmp(name, "comm") || !strcmp(name, "state"))
		return "that name is reserved";
	if (has_label(series, name))
		return "that name is given twice";
	if (!*value)
		return "its value is empty";
	if (strlen(name) > NAME_LIMIT || sent.size > VALUE_LIMIT)
		return "a name has at most 1,024 bytes, and a value 2,048";
	return NULL;
}

static struct pc_error *add_label(struct push_series *series, const char *name, const char *value)
{
	const char *fault = find_fault(series, name, value);
	if (fault)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write --label NAME=VALUE"),
			"the label '%.80s': %s", name, fault);
	struct push_label label = { name, arena_string(&series->arena, value) };
	PC_TRY_ALLOC(label.value && vec_push(&series->labels, label));
	return NULL;
}

static struct pc_error *add_labels(struct push_series *series, const struct push_options *options)
{
	if (options->labels.count > PUSH_LABEL_LIMIT)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "at most %d labels can be sent",
			PUSH_LABEL_LIMIT);
	vec_for_each (given, &options->labels) {
		size_t length = strcspn(*given, "=");
		const char *name = arena_text(&series->arena, *given, length);
		PC_TRY_ALLOC(name);
		PC_TRY(add_label(series, name, *given + length + ((*given)[length] == '=')));
	}
	struct utsname names;
	if (!has_label(series, "service_name"))
		PC_TRY(add_label(series, "service_name", options->service));
	if (!has_label(series, "host") && uname(&names) == 0 && names.nodename[0])
		PC_TRY(add_label(series, "host", names.nodename));
	return NULL;
}

struct pc_error *push_series_init(struct push_series *series, const struct push_options *options)
{
	size_t length = strlen(options->url);
	while (length && options->url[length - 1] == '/')
		length--;
	char *url = arena_text(&series->arena, options->url, length);
	PC_TRY_ALLOC(series->url = url);
	series->is_parca = text_ends_with(url, "/writeraw");
	if (text_ends_with(url, "/ingest")) /* the address that other agents are given */
		url[length - strlen("/ingest")] = '\0';
	if (!series->is_parca && !text_ends_with(url, PYROSCOPE_PATH))
		PC_TRY_ALLOC(series->url = arena_printf(&series->arena, "%s" PYROSCOPE_PATH, url));
	return add_labels(series, options);
}

void push_series_deinit(struct push_series *series)
{
	vec_deinit(&series->labels);
	arena_deinit(&series->arena);
}

static void put_label(struct jsonw *json, const char *name, const char *value)
{
	jsonw_object(json, NULL);
	jsonw_string(json, "name", name);
	jsonw_string(json, "value", value);
	jsonw_end_object(json);
}

static void put_body(const struct push_series *series, const char *name, const struct buf *profile,
	struct buf *out)
{
	struct jsonw json = { .out = out };
	jsonw_object(&json, NULL);
	if (series->is_parca)
		jsonw_bool(&json, "normalized", true);
	jsonw_array(&json, "series");
	jsonw_object(&json, NULL);
	if (series->is_parca)
		jsonw_object(&json, "labels");
	jsonw_array(&json, "labels");
	put_label(&json, "__name__", name);
	vec_for_each (label, &series->labels)
		put_label(&json, label->name, label->value);
	jsonw_end_array(&json);
	if (series->is_parca)
		jsonw_end_object(&json);
	jsonw_raw(&json, "samples", "[{\"rawProfile\":\"");
	wire_base64(out, profile->bytes, profile->size);
	buf_puts(out, "\"}]}]}");
}

static int compare_entries(const void *a, const void *b, void *context)
{
	const struct profile *profile = context;
	const struct profile_entry *left = a, *right = b;
	const struct profile_context *first = profile_context_of(profile, left);
	const struct profile_context *second = profile_context_of(profile, right);
	if (left->stack != right->stack)
		return PC_COMPARE(left->stack, right->stack);
	if (first->state != second->state)
		return PC_COMPARE(first->state, second->state);
	return strcmp(profile->threads.items[first->thread].comm,
		profile->threads.items[second->thread].comm);
}

struct entries {
	VEC_FIELDS(struct profile_entry);
};

/* Threads of one name become one. */
static struct pc_error *merge_entries(
	const struct profile *profile, uint32_t event, struct entries *out)
{
	vec_for_each (entry, &profile->entries)
		if (profile_context_of(profile, entry)->event == event)
			PC_TRY_ALLOC(vec_push(out, *entry));
	if (!out->count)
		return NULL;
	qsort_r(out->items, out->count, sizeof(*out->items), compare_entries, (void *)profile);
	size_t last = 0;
	for (size_t at = 1; at < out->count; at++) {
		if (compare_entries(&out->items[last], &out->items[at], (void *)profile) == 0)
			weight_add(&out->items[last].weight, out->items[at].weight);
		else
			out->items[++last] = out->items[at];
	}
	out->count = last + 1;
	return NULL;
}

static struct pc_error *make_for_event(const struct push_series *series,
	const struct export_job *job, push_request_fn *take, void *context)
{
	PC_DEINIT(vec) struct entries entries = { 0 };
	PC_DEINIT(buf) struct buf name = { 0 };
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_DEINIT(buf) struct buf packed = { 0 };
	PC_TRY(merge_entries(job->profile, job->event, &entries));
	pprof_put_type_name(job, job->event, &name);
	const char *type = strcmp(buf_string(&name), "cpu") ? buf_string(&name) : "process_cpu";
	PC_TRY(buf_check(&name));

	struct pprof_request request = { job, entries.items, entries.count, .for_store = true,
		.max_entries = SAMPLE_LIMIT, .max_bytes = BYTE_LIMIT };
	PC_TRY(export_wall_span(job->profile, &request.wall_ns, &request.duration_ns));
	while (request.entry_count) {
		size_t count = 0;
		text.size = packed.size = 0;
		PC_TRY(pprof_encode(&request, &text, &count));
		PC_TRY(wire_gzip(&packed, text.bytes, text.size));
		text.size = 0;
		put_body(series, type, &packed, &text);
		PC_TRY(buf_check(&text));
		PC_TRY(take(context, &text));
		request.entries += count;
		request.entry_count -= count;
		request.wall_ns += NS_PER_MS; /* so that no store takes a part for a repeat */
	}
	return NULL;
}

struct pc_error *push_requests_make(const struct push_series *series, const struct profile *profile,
	push_request_fn *take, void *context)
{
	for (uint32_t event = 0; event < profile->events.count; event++)
		PC_TRY(make_for_event(
			series, &(struct export_job){ profile, event }, take, context));
	return NULL;
}
