/* What options do to a list of events once it is parsed. */
#include "sys/event/event.h"

#include "base/file.h"
#include "sys/event/syntax.h"
#include "sys/event/terms.h"

struct pc_error *event_list_filter(struct event_list *list, const char *filter)
{
	bool any = false;
	for (size_t i = list->last_start; i < list->count; i++) {
		struct event_spec *spec = &list->items[i];
		if (spec->kind != EVENT_TRACEPOINT)
			continue;
		any = true;
		spec->filter = spec->filter ?
			arena_printf(&list->arena, "(%s) && (%s)", spec->filter, filter) :
			arena_string(&list->arena, filter);
		PC_TRY_ALLOC(spec->filter);
	}
	if (!any)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("write it as -e SYSTEM:TRACEPOINT --filter EXPRESSION"),
			"--filter must follow an -e that names a tracepoint");
	return NULL;
}

struct pc_error *event_list_set_cgroups(struct event_list *list, const char *names)
{
	bool single = !strchr(names, ',');
	struct slice rest = slice_of(names);
	vec_for_each (spec, list) {
		const struct event_spec *primary = &list->items[spec->primary];
		if (spec != primary)
			spec->cgroup = primary->cgroup;
		if (spec != primary || spec->cgroup)
			continue;
		struct slice name = single ? rest : slice_cut(&rest, ',');
		if (name.length)
			PC_TRY_ALLOC(spec->cgroup = arena_text(&list->arena, name.at, name.length));
	}
	if (!single && rest.length)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("give an event for each cgroup, as in -e cs,cs -G one,two"),
			"there are more cgroups than events");
	return NULL;
}

struct pc_error *event_list_restrict_to_user(struct event_list *list, size_t index)
{
	struct event_spec *spec = &list->items[index];
	if (spec->attr.exclude_kernel && spec->attr.exclude_hv)
		return NULL;
	spec->attr.exclude_kernel = spec->attr.exclude_hv = 1;
	const char *colon = strrchr(spec->name, ':'), *slash = strrchr(spec->name, '/');
	bool joined = (colon && modifiers_are_valid(slice_of(colon + 1))) ||
		(slash && (!slash[1] || modifiers_are_valid(slice_of(slash + 1))));
	const char *name = arena_printf(&list->arena, "%s%su", spec->name, joined ? "" : ":");
	PC_TRY_ALLOC(name);
	spec->name = name;
	return NULL;
}

struct pc_error *event_current_cpus(const struct event_spec *spec, struct cpuset *ret)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_TRY(file_load_value(AT_FDCWD, spec->cpus_path, &text));
	return cpuset_parse(buf_string(&text), ret);
}

void event_list_deinit(struct event_list *list)
{
	free(list->items);
	arena_deinit(&list->arena);
	*list = (struct event_list){ 0 };
}

void event_describe(const struct event_spec *spec, struct buf *out)
{
	const struct perf_event_attr *attr = &spec->attr;
	if (spec->kind == EVENT_PROBE) {
		buf_printf(out, "type=%u config=%#llx offset=%#llx", attr->type, attr->config,
			(unsigned long long)spec->probe.offset);
		return;
	}
	const struct {
		const char *name;
		unsigned long long value;
	} fields[] = {
		{ "config", attr->config },
		{ "config1", attr->config1 },
		{ "config2", attr->config2 },
		{ "bp_type", attr->bp_type },
		{ "exclude_user", attr->exclude_user },
		{ "exclude_kernel", attr->exclude_kernel },
		{ "exclude_hv", attr->exclude_hv },
		{ "exclude_idle", attr->exclude_idle },
		{ "exclude_host", attr->exclude_host },
		{ "exclude_guest", attr->exclude_guest },
		{ "precise_ip", attr->precise_ip },
		{ "pinned", attr->pinned },
		{ "exclusive", attr->exclusive },
	};
	buf_printf(out, "type=%u", attr->type);
	for (size_t i = 0; i < PC_COUNT(fields); i++)
		if (fields[i].value)
			buf_printf(out, fields[i].value < 10 ? " %s=%llu" : " %s=%#llx",
				fields[i].name, fields[i].value);
	if (spec->cpus) {
		buf_puts(out, " cpus=");
		cpuset_format(spec->cpus, out);
	}
}
