/* Packs files of tracefs in the layout that perf and trace-cmd share. */
#include "sys/event/tracing_data.h"

#include "base/file.h"
#include "base/text.h"
#include "sys/event/tracepoint.h"

#define FILE_LIMIT (16 << 20)

static void put_terminated(struct buf *out, const char *text)
{
	buf_add(out, text, strlen(text) + 1);
}

static struct pc_error *put_header_file(int tracefs_fd, const char *path, struct buf *out)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_TRY(file_load(tracefs_fd, path, FILE_LIMIT, &text));
	put_terminated(out, text_base_name(path));
	buf_u64(out, text.size);
	buf_add(out, text.bytes, text.size);
	return NULL;
}

/* The strings that tracepoints refer to by address. Readers can do without them. */
static void put_strings(int tracefs_fd, struct buf *out)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	if (pc_failed(file_load(tracefs_fd, "printk_formats", FILE_LIMIT, &text)))
		text.size = 0;
	buf_u32(out, (uint32_t)text.size);
	buf_add(out, text.bytes, text.size);
}

/* For an event that was given by its number. */
static struct pc_error *find_by_id(struct event_source *source, uint64_t id, const char **ret)
{
	PC_DEINIT(vec) struct string_vec all = { 0 };
	PC_TRY(tracepoint_match(source, "*", "*", &all));
	vec_for_each (name, &all) {
		uint64_t found;
		PC_TRY(tracepoint_id(source, *name, &found));
		*ret = *name;
		if (found == id)
			return NULL;
	}
	return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "no tracepoint has the number %llu",
		(unsigned long long)id);
}

/* Sorted, so that each system's events are together, and without repeats. */
static struct pc_error *collect_names(struct event_source *source, const struct event_spec *specs,
	size_t count, struct string_vec *out)
{
	for (const struct event_spec *spec = specs; spec < specs + count; spec++) {
		if (spec->kind != EVENT_TRACEPOINT)
			continue;
		const char *name = spec->tracepoint;
		if (!name)
			PC_TRY(find_by_id(source, spec->attr.config, &name));
		PC_TRY_ALLOC(vec_push(out, name));
	}
	vec_sort(out, compare_string);
	size_t kept = 0;
	vec_for_each (name, out)
		if (!kept || strcmp(out->items[kept - 1], *name) != 0)
			out->items[kept++] = *name;
	out->count = kept;
	return NULL;
}

static struct pc_error *put_formats(
	struct event_source *source, const char *const *names, size_t count, struct buf *out)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	buf_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++) {
		text.size = 0;
		PC_TRY(tracepoint_format(source, names[i], &text));
		buf_u64(out, text.size);
		buf_add(out, text.bytes, text.size);
	}
	return NULL;
}

/* The system named ftrace comes first and apart. */
static struct pc_error *put_systems(
	struct event_source *source, const struct string_vec *names, struct buf *out)
{
	PC_DEINIT(buf) struct buf others = { 0 };
	uint32_t other_count = 0;
	bool has_ftrace = false;
	for (size_t first = 0, end; first < names->count; first = end) {
		const char *const *run = &names->items[first];
		size_t length = strcspn(*run, ":");
		for (end = first + 1; end < names->count; end++)
			if (strncmp(names->items[end], *run, length + 1) != 0)
				break;
		bool ftrace = text_starts_with(*run, "ftrace:");
		if (!ftrace) {
			buf_add(&others, *run, length);
			buf_putc(&others, '\0');
			other_count++;
		}
		has_ftrace |= ftrace;
		PC_TRY(put_formats(source, run, end - first, ftrace ? out : &others));
	}
	if (!has_ftrace)
		buf_u32(out, 0);
	buf_u32(out, other_count);
	buf_add(out, others.bytes, others.size);
	return buf_check(&others);
}

struct pc_error *tracing_data_build(
	const char *sys_root, const struct event_spec *specs, size_t count, struct buf *out)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(event_source) struct event_source source = { sys_root, &arena };
	PC_DEINIT(vec) struct string_vec names = { 0 };
	PC_TRY(collect_names(&source, specs, count, &names));
	if (!names.count)
		return NULL;
	int fd;
	PC_TRY(source_tracefs(&source, &fd));

	buf_puts(out, "\x17\x08\x44tracing");
	put_terminated(out, "0.6");
	buf_putc(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	buf_putc(out, sizeof(long));
	buf_u32(out, (uint32_t)sysconf(_SC_PAGESIZE));
	PC_TRY(put_header_file(fd, "events/header_page", out));
	PC_TRY(put_header_file(fd, "events/header_event", out));
	PC_TRY(put_systems(&source, &names, out));
	buf_u32(out, 0); /* kernel symbols: the recording has its own */
	put_strings(fd, out);
	buf_u64(out, 0); /* names of tasks: likewise */
	return buf_check(out);
}
