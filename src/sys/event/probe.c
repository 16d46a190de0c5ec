/* Reads a typed probe, and makes a spec of each place that the finder gives for it. */
#include "sys/event/probe.h"

#include <ctype.h>

#include "base/text.h"
#include "sys/event/terms.h"
#include "sys/perf_open.h"

enum {
	CONFIG_IS_RETURN = 1,
	CONFIG_SEMAPHORE_AT = 32,
	KERNEL_ENOTSUPP = 524, /* the kernel's own code, which leaks out here */
};

static const struct prefix {
	const char *text;
	enum probe_family family;
	bool is_return;
	const char *form;
} prefixes[] = {
	{ "uprobe:", PROBE_FAMILY_USER, false, "PATH:FUNCTION" },
	{ "uretprobe:", PROBE_FAMILY_USER, true, "PATH:FUNCTION" },
	{ "kprobe:", PROBE_FAMILY_KERNEL, false, "FUNCTION" },
	{ "kretprobe:", PROBE_FAMILY_KERNEL, true, "FUNCTION" },
	{ "usdt:", PROBE_FAMILY_USDT, false, "PATH:PROVIDER:NAME" },
};

static const struct prefix *prefix_of_text(const char *text)
{
	for (size_t i = 0; i < PC_COUNT(prefixes); i++)
		if (strncasecmp(text, prefixes[i].text, strlen(prefixes[i].text)) == 0)
			return &prefixes[i];
	return NULL;
}

static const struct prefix *prefix_of_request(const struct probe_request *request)
{
	const struct prefix *prefix = prefixes;
	while (prefix->family != request->family || prefix->is_return != request->is_return)
		prefix++;
	return prefix;
}

bool probe_has_prefix(const char *text)
{
	return prefix_of_text(text) != NULL;
}

/* A slash may also be a part of a Go package, or of operator/. */
static bool starts_terms(const char *at)
{
	size_t word = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz_-");
	return *at == '/' && word &&
		(at[1 + word] == '=' ||
			(slice_is((struct slice){ at + 1, word }, "force") &&
				strchr(",/", at[1 + word])));
}

size_t probe_head_length(const char *text)
{
	const struct prefix *prefix = prefix_of_text(text);
	const char *at = text + strlen(prefix->text);
	if (prefix->family != PROBE_FAMILY_KERNEL)
		at = strchr(at, ':') ?: at;
	for (int depth = 0; *at && (depth || (!strchr(",}", *at) && !starts_terms(at))); at++) {
		if (text_starts_with(at, "operator"))
			at += strlen("operator") + strspn(at + strlen("operator"), " <>=-") - 1;
		else if (strchr("(<[{", *at))
			depth++;
		else if (depth && strchr(")>]}", *at))
			depth--;
	}
	return (size_t)(at - text);
}

static struct pc_error *find_pmu(
	struct event_source *source, enum probe_family family, const struct pmu **ret)
{
	const char *name = family == PROBE_FAMILY_KERNEL ? "kprobe" : "uprobe";
	PC_TRY(source_load_pmus(source));
	vec_for_each (pmu, &source->pmus) {
		*ret = pmu;
		if (strcmp(pmu->name, name) == 0)
			return NULL;
	}
	return pc_error_advise(
		pc_error_new(PC_ERROR_UNSUPPORTED, PC_NO_REMEDY, "this kernel has no %ss", name),
		"use a kernel that is built with CONFIG_%cPROBE_EVENTS", toupper(name[0]));
}

/* Gives 0 or an errno. The kernel checks the privilege before it looks at the place. */
static int try_place(const struct pmu *pmu, struct event_probe where, bool is_return)
{
	const struct perf_event_attr attr = { .size = sizeof(attr),
		.type = pmu->type,
		.config = is_return ? CONFIG_IS_RETURN : 0,
		.config1 = (uintptr_t)where.target,
		.config2 = where.offset,
		.disabled = 1 };
	PC_AUTO_CLOSE int fd = perf_open(&attr, PERF_PLACE(0, -1));
	return fd < 0 ? errno : 0;
}

struct pc_error *probe_check_access(const char *sys_root, enum probe_family family)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(event_source) struct event_source source = { sys_root, &arena };
	const struct pmu *pmu;
	PC_TRY(find_pmu(&source, family, &pmu));
	int os_errno = try_place(pmu, (struct event_probe){ 0 }, false);
	if (!perf_errno_is_denied(os_errno))
		return NULL;
	return pc_error_os(os_errno,
		PC_REMEDY("probes change the code of running programs, so they need root or "
			  "CAP_SYS_ADMIN: use sudo. 'percore record' samples without it"),
		"this user may not place probes");
}

bool probe_opens_in_kernel(const char *sys_root, struct event_probe where, bool is_return)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(event_source) struct event_source source = { sys_root, &arena };
	const struct pmu *pmu;
	return !pc_failed(find_pmu(&source, PROBE_FAMILY_KERNEL, &pmu)) &&
		!try_place(pmu, where, is_return);
}

struct pc_error *probe_explain(const struct event_spec *spec, struct pc_error *error)
{
	if (!spec || spec->kind != EVENT_PROBE)
		return error;
	if (error->os_errno == KERNEL_ENOTSUPP || error->os_errno == ENOEXEC) {
		pc_error_destroy(error);
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("probe its caller, or a later instruction with +OFFSET"),
			"cannot open %s: the kernel cannot step over the instruction there",
			spec->name);
	}
	if (error->os_errno != EINVAL && error->os_errno != EILSEQ)
		return error;
	return pc_error_advise(error, "%s",
		event_is_kernel_probe(spec) ?
			"the kernel allows no probe in the code that probes themselves need, or inside "
			"an instruction" :
			"another tool may have a probe there with another semaphore");
}

static struct pc_error *add_specs(struct event_source *source, const struct probe_request *request,
	const struct probe_places *places, struct event_spec blank, struct spec_vec *out)
{
	const struct pmu *pmu;
	const char *semaphores = NULL;
	PC_TRY(find_pmu(source, request->family, &pmu));
	PC_TRY(source_format(source, pmu, "ref_ctr_offset", &semaphores));
	struct event_spec spec = blank;
	vec_for_each (place, places) {
		if (place->semaphore_offset &&
			(!semaphores || place->semaphore_offset > UINT32_MAX))
			return pc_error_new(PC_ERROR_UNSUPPORTED, PC_NO_REMEDY,
				"%s has a semaphore, which takes Linux 4.20 and a file below 4 GiB",
				place->name);
		if (place == places->items || strcmp(place->name, place[-1].name) != 0) {
			spec.primary = (uint32_t)out->count;
			PC_TRY_ALLOC(spec.name = arena_printf(source->arena, "%s%s",
					     prefix_of_request(request)->text, place->name));
		}
		spec.kind = EVENT_PROBE;
		spec.pmu = pmu->name;
		spec.probe = place->where;
		spec.probe.caller_bytes = request->is_return ? 0 : place->where.caller_bytes;
		spec.attr.type = pmu->type;
		spec.attr.config = place->semaphore_offset << CONFIG_SEMAPHORE_AT |
			(request->is_return ? CONFIG_IS_RETURN : 0);
		spec.attr.config1 = place->fields.config1;
		spec.attr.config2 = place->fields.config2;
		spec.attr.bp_type = (uint32_t)out->count - spec.primary;
		spec.attr.sample_regs_intr = request->is_return ? place->result_registers :
								  place->fields.sample_regs_intr;
		PC_TRY_ALLOC(vec_push(out, spec));
	}
	return NULL;
}

static struct event_spec blank_spec(void)
{
	return (struct event_spec){
		.attr.size = sizeof(struct perf_event_attr), .unit = "", .scale = 1
	};
}

struct pc_error *event_list_add_probes(struct event_list *list, const char *sys_root,
	const struct probe_request *request, const struct probe_places *places)
{
	PC_DEINIT(event_source) struct event_source source = { sys_root, &list->arena };
	PC_DEINIT(vec) struct spec_vec specs = { 0 };
	PC_TRY(add_specs(&source, request, places, blank_spec(), &specs));
	uint32_t first = (uint32_t)list->count;
	vec_for_each (spec, &specs) {
		spec->primary += first;
		spec->leader = (uint32_t)list->count;
		PC_TRY_ALLOC(vec_push(list, *spec));
	}
	return NULL;
}

static struct pc_error *read_terms(struct event_source *source, const char *text,
	struct slice terms, struct probe_request *request, struct event_spec *spec)
{
	static const char *const allowed[] = { "period", "freq", "call-graph", "max-stack",
		"stack-size" };
	struct typed_term term;
	for (const char *start = terms.at; syntax_next_term(&terms, &term); start = terms.at) {
		bool known = false;
		for (size_t i = 0; i < PC_COUNT(allowed); i++)
			known |= slice_is(term.name, allowed[i]);
		if (known)
			PC_TRY(terms_apply(source, text, NULL,
				(struct slice){ start, (size_t)(terms.at - start) }, spec));
		else if (slice_is(term.name, "force") && !term.value.at)
			request->forced = true;
		else
			return syntax_error(text, term.name,
				PC_REMEDY(
					"it takes period, freq, call-graph, max-stack, stack-size and "
					"force"),
				"a probe has no term '%.*s'", SLICE_ARGS(term.name));
	}
	return NULL;
}

static struct slice without_quotes(struct slice text)
{
	text = slice_trimmed(text);
	bool quoted = text.length >= 2 && strchr("'\"", text.at[0]) &&
		text.at[text.length - 1] == text.at[0];
	return quoted ? (struct slice){ text.at + 1, text.length - 2 } : text;
}

/* Takes modifiers off the end. Where a name has two parts, the second may look like them. */
static struct slice take_modifiers(struct slice *function, enum probe_family family)
{
	const char *colon = memrchr(function->at, ':', function->length);
	if (!colon || colon == function->at || colon[-1] == ':')
		return (struct slice){ 0 };
	struct slice rest = { function->at, (size_t)(colon - function->at) };
	struct slice letters = { colon + 1, function->length - rest.length - 1 };
	if (!modifiers_are_valid(letters) ||
		(family == PROBE_FAMILY_USDT && !memchr(rest.at, ':', rest.length)))
		return (struct slice){ 0 };
	*function = rest;
	return letters;
}

struct pc_error *probe_resolve(struct event_source *source, const char *text,
	const struct typed_event *typed, struct spec_vec *out)
{
	const struct prefix *prefix = prefix_of_text(typed->head.at);
	struct probe_request request = { prefix->family, prefix->is_return };
	struct slice function = typed->head, path = { 0 };
	slice_cut(&function, ':');
	if (prefix->family != PROBE_FAMILY_KERNEL)
		path = without_quotes(slice_cut(&function, ':'));
	function = slice_trimmed(function);
	struct event_spec blank = blank_spec();
	PC_TRY(modifiers_apply(text, take_modifiers(&function, prefix->family), true, &blank));
	PC_TRY(modifiers_apply(text, typed->modifiers, true, &blank));
	PC_TRY(read_terms(source, text, typed->terms, &request, &blank));
	function = without_quotes(function);
	if (!function.length || (path.at && !path.length) || !source->finder)
		return pc_error_advise(syntax_error(text, typed->head, PC_NO_REMEDY, "%s",
					       source->finder ? "a part of this probe is missing" :
								"probes cannot be used here"),
			"write it as %s%s, for record, stat or top", prefix->text, prefix->form);
	PC_TRY_ALLOC(request.function = arena_text(source->arena, function.at, function.length));
	if (path.at)
		PC_TRY_ALLOC(request.path = arena_text(source->arena, path.at, path.length));

	PC_DEINIT(vec) struct probe_places places = { 0 };
	PC_TRY(probe_check_access(source->sys_root, request.family));
	PC_TRY(source->finder->find(source->finder, &request, &places));
	return add_specs(source, &request, &places, blank, out);
}
