/* Runs a latency view: over recordings, or on a capture that is fitted to its events. */
#include <limits.h>

#include "base/text.h"
#include "capture/pair/pair.h"
#include "cmd/span_options.h"
#include "cmd/stage_options.h"
#include "perfdata/recording.h"
#include "profile/resolve.h"
#include "spans/replay.h"
#include "sys/cgroup_paths.h"
#include "sys/perf_open.h"
#include "sys/topology.h"

#define DEFAULT_MAX_BYTES ((uint64_t)128 << 20)

struct inputs {
	VEC_FIELDS(struct input *);
};

static void inputs_deinit(struct inputs *inputs)
{
	vec_for_each (input, inputs)
		input_destroy(*input);
	vec_deinit(inputs);
}

struct pc_error *span_try_tracepoint(const char *name, bool on_whole_cpu)
{
	const struct sys_roots roots = SYS_ROOTS_HOST;
	PC_DEINIT(event_list) struct event_list events = { 0 };
	PC_TRY(event_list_parse(&events, roots.sys, name));
	struct perf_place place = PERF_PLACE(0, -1);
	if (on_whole_cpu) {
		struct cpuset online;
		PC_TRY(topology_read_online(&roots, &online));
		place = PERF_PLACE(-1, cpuset_next(&online, -1));
	}
	/* Closing a tracepoint takes tens of milliseconds, and root needs no proof for that. */
	struct perf_event_attr attr = geteuid() ? events.items[0].attr : perf_dummy_attr();
	attr.disabled = 1;
	attr.sample_type |= PERF_SAMPLE_RAW;
	PC_AUTO_CLOSE int fd = perf_open(&attr, place);
	return fd < 0 ? perf_open_error(&roots, errno, events.items[0].name, &attr, place) : NULL;
}

bool span_may_trace(struct pc_error **ret_why)
{
	*ret_why = span_try_tracepoint("sched:sched_switch", true);
	return !*ret_why;
}

static bool is_chosen_cgroup(void *paths, uint64_t id)
{
	return cgroup_paths_is_chosen(paths, id);
}

static struct pc_error *choose_cgroup(
	struct span_request *request, struct cgroup_paths *paths, const char *name)
{
	request->selection.keeps_cgroup = is_chosen_cgroup;
	request->selection.context = paths;
	return cgroup_paths_choose(paths, name);
}

static struct pc_error *note_cgroup(void *paths, const struct sideband *record)
{
	return record->kind == SIDEBAND_CGROUP ?
		cgroup_paths_add(paths, record->cgroup.id, record->cgroup.path) :
		NULL;
}

static struct pc_error *add_recorded_cgroups(
	const struct input *input, bool are_needed, struct cgroup_paths *paths)
{
	bool has_cgroups = false;
	vec_for_each (event, &input->header->events)
		has_cgroups |= (event->attr.sample_type & SAMPLE_CGROUP) != 0;
	if (!has_cgroups && are_needed)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("record with --all-cgroups"),
			"-G: the samples of %s do not tell their cgroups", input->path);
	return has_cgroups ? recording_visit_sideband(input->recording, note_cgroup, paths) : NULL;
}

static void use_filter(struct span_request *request, const struct sample_filter *filter)
{
	request->selection.filter = filter_is_empty(filter) ? NULL : filter;
	request->selection.has_cpus = !cpuset_is_empty(&filter->cpus);
}

static struct pc_error *check_for_files(const struct span_args *args)
{
	const struct capture_request *request = &args->request;
	const struct capture_target *target = &request->target;
	const char *remedy = PC_REMEDY("leave out one of them");
	const struct option_rule rules[] = {
		{ target_has_command(target), "-i reads a recording, and runs no command", remedy },
		{ target->user, "-u cannot be combined with -i: a recording does not tell users",
			PC_REMEDY("choose with -p or --comms") },
		{ request->timing.delay_ms, "-D cannot be combined with -i",
			PC_REMEDY("use --time") },
		{ request->sampling.ring_bytes, "-m cannot be combined with -i", remedy },
	};
	return options_check(rules, PC_COUNT(rules));
}

static struct pc_error *run_on_files(
	struct invocation *call, const struct span_args *args, struct span_request request)
{
	const struct capture_target *target = &args->request.target;
	PC_TRY(check_for_files(args));
	struct sample_filter filter = args->profile.filter;
	filter.cpus = target->cpus;
	filter.pids = target->pids;
	filter.tids = target->tids;
	use_filter(&request, &filter);

	PC_DEINIT(inputs) struct inputs inputs = { 0 };
	PC_SCOPED(cgroup_paths) struct cgroup_paths *cgroups = NULL;
	PC_TRY(cgroup_paths_create(NULL, &cgroups));
	PC_TRY_ALLOC(vec_reserve(&inputs, args->profile.inputs.count));
	vec_for_each (path, &args->profile.inputs) {
		struct profile_args one = args->profile;
		one.inputs = (struct string_vec){ path, 1 };
		PC_TRY(profile_args_open(call, &one, &inputs.items[inputs.count]));
		const struct input *input = inputs.items[inputs.count++];
		PC_TRY(input_check_filter(input, &filter));
		PC_TRY(add_recorded_cgroups(input, args->cgroup, cgroups));
	}
	request.cgroups = cgroups;
	if (args->cgroup)
		PC_TRY(choose_cgroup(&request, cgroups, args->cgroup));
	return span_replay(
		&request, inputs.items, inputs.count, profile_args_pool(call, &args->profile));
}

static bool is_of_scheduler(const struct event_spec *spec)
{
	return spec->tracepoint && text_starts_with(spec->tracepoint, "sched:");
}

/* A thread's own events never show its return to a CPU, nor a wake-up from outside. The kernel's
 * filter for a cgroup would hide the same, so the scheduler's samples tell their cgroups instead.
 */
static void fit_to_events(
	struct capture_request *request, struct event_list *events, const char *cgroup)
{
	struct capture_target *target = &request->target;
	bool has_scheduler = false, needs_whole_cpus = cgroup;
	vec_for_each (spec, events) {
		has_scheduler |= is_of_scheduler(spec);
		needs_whole_cpus |= is_of_scheduler(spec) ||
			(spec->kind != EVENT_TRACEPOINT && spec->kind != EVENT_SOFTWARE);
		spec->cgroup = is_of_scheduler(spec) ? NULL : cgroup;
	}
	bool chooses_tasks = target_chooses_tasks(target);
	target->all_cpus |= !chooses_tasks && (cgroup || !cpuset_is_empty(&target->cpus));
	target->cpus = (struct cpuset){ 0 };
	target->follow = needs_whole_cpus ? FOLLOW_CPU : target->follow;
	request->sampling.switch_events = !has_scheduler;
	request->sampling.sample_cgroup |= has_scheduler && cgroup;
	request->events = events;
}

static struct pc_error *run_live(struct invocation *call, const struct span_args *args,
	struct event_list *events, struct span_request request)
{
	const struct sys_roots roots = SYS_ROOTS_HOST;
	const struct option_rule rules[] = {
		{ args->profile.filter.times.count, "--time chooses from a recording",
			PC_REMEDY("add -i, or use -D") },
		{ args->profile.input.symfs, "--symfs is for a recording", PC_REMEDY("add -i") },
	};
	PC_TRY(options_check(rules, PC_COUNT(rules)));
	struct sample_filter filter = args->profile.filter;
	filter.cpus = args->request.target.cpus;
	use_filter(&request, &filter);

	struct capture_request capture = args->request;
	if (!events->count) {
		PC_TRY(event_list_parse(events, roots.sys, "dummy/period=1/u"));
		capture.sampling.call_graph.mode = CALL_GRAPH_NONE;
	}
	fit_to_events(&capture, events, args->cgroup);
	PC_SCOPED(cgroup_paths) struct cgroup_paths *cgroups = NULL;
	if (capture.sampling.sample_cgroup)
		PC_TRY(cgroup_paths_create(roots.proc, &cgroups));
	if (cgroups && args->cgroup)
		PC_TRY(choose_cgroup(&request, cgroups, args->cgroup));
	request.cgroups = cgroups;

	struct input_options names = args->profile.input;
	names.notes = call->notes;
	PC_SCOPED(pair_sink) struct pair_sink *pair = NULL;
	PC_DEINIT(stages) struct stages stages = { 0 };
	PC_SCOPED(plan) struct plan *plan = NULL;
	PC_TRY(pair_sink_create(&request, &names, &pair));
	PC_TRY(stages_init(&stages, &(struct stage_options){ 0 }, &capture, pair_sink_sink(pair),
		false, call->notes));
	PC_TRY(plan_create(&capture, stages.chain, stages.length, &roots, call->notes, &plan));
	PC_TRY(plan_check_cpus(plan, &filter.cpus));

	struct capture_result result = { 0 };
	struct pc_error *error = capture_run(plan, call->notes, &result);
	capture_pass_on_status(call, plan, &result);
	/* A reader that has seen enough, as head has, is no failure. */
	return error && error->os_errno == EPIPE && pc_failed(error) ? NULL : error;
}

struct pc_error *span_args_run(struct invocation *call, struct span_args *args,
	struct event_list *events, struct span_consumer *consumer)
{
	const struct span_request request = { .consumer = consumer,
		.interval_ns = args->interval_ns,
		.max_bytes = args->max_bytes ?: DEFAULT_MAX_BYTES,
		.slowest = args->slowest,
		.max_depth = PC_MIN(args->profile.max_stack ?: UINT_MAX, RESOLVE_DEPTH_LIMIT),
		.wants_stacks = args->request.sampling.call_graph.mode != CALL_GRAPH_NONE,
		.notes = call->notes };
	return span_args_read_files(args) ? run_on_files(call, args, request) :
					    run_live(call, args, events, request);
}
