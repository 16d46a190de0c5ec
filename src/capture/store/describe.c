/* Makes the header that describes a capture. */
#include "capture/store/describe.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "config.h"
#include "perfdata/branch.h"
#include "perfdata/machine_features.h"
#include "perfdata/write/header.h"
#include "symbols/build_id.h"
#include "sys/event/tracing_data.h"

enum { DIRECTORY_VERSION = 1, CLOCK_DATA_VERSION = 1 };

/* Empties body. One that is empty already leaves the feature out. */
static struct pc_error *set_feature(struct perf_header *header, unsigned bit, struct buf *body)
{
	PC_TRY(buf_check(body));
	size_t size = body->size;
	body->size = 0;
	const struct header_blob *old = &header->features[bit];
	if (!size || (old->size == size && memcmp(old->bytes, body->bytes, size) == 0))
		return NULL;
	return perf_header_set_feature(header, bit, body->bytes, size);
}

struct pc_error *describe_events(const struct capture_setup *setup, struct perf_header *header)
{
	const struct plan *plan = setup->plan;
	for (uint32_t i = 0; i < plan->events.count; i++) {
		const struct plan_event *event = &plan->events.items[i];
		struct perf_event_attr attr = event->attr;
		/* What was read backwards is stored forwards. */
		attr.write_backward = 0;
		/* If the kernel does not give build ids, the tracker puts them in. */
		attr.build_id = attr.mmap2;
		if (plan->needs.aggregate_ns && event->role == ROLE_ASKED)
			attr.sig_data = ATTR_MARK_AGGREGATED;
		PC_TRY(perf_header_add_event(header, &attr, sizeof(attr), event->name));
		vec_for_each (id, &setup->ids[i])
			PC_TRY(perf_header_add_id(header, i, *id));
		if (event->leader != i) {
			header->events.items[i].leader = (uint32_t)event->leader;
			header->events.items[i].group_size = 0;
			header->events.items[event->leader].group_size++;
		}
	}
	return NULL;
}

static struct pc_error *add_kernel_build_id(const struct plan *plan, struct perf_header *header)
{
	struct build_id id = build_id_of_kernel(plan->roots->sys);
	struct header_build_id entry = { .path = "[kernel.kallsyms]",
		.pid = UINT32_MAX,
		.cpumode = PERF_RECORD_MISC_KERNEL,
		.size = (uint8_t)id.size };
	memcpy(entry.bytes, id.bytes, sizeof(entry.bytes));
	PC_TRY_ALLOC(!id.size || vec_push(&header->build_ids, entry));
	return NULL;
}

static void put_command_line(struct buf *out, char *const *words)
{
	uint32_t count = 0;
	while (words[count])
		count++;
	buf_u32(out, count);
	for (uint32_t i = 0; i < count; i++)
		feature_put_string(out, words[i]);
}

static struct pc_error *set_clock(struct perf_header *header, struct buf *body)
{
	struct timespec resolution = { .tv_nsec = 1 };
	clock_getres(CLOCK_MONOTONIC, &resolution);
	buf_u64(body, (uint64_t)resolution.tv_nsec);
	PC_TRY(set_feature(header, FEATURE_CLOCKID, body));

	buf_u32(body, CLOCK_DATA_VERSION);
	buf_u32(body, CLOCK_MONOTONIC);
	buf_u64(body, clock_read_ns(CLOCK_REALTIME));
	buf_u64(body, clock_now_ns());
	return set_feature(header, FEATURE_CLOCK_DATA, body);
}

static struct pc_error *put_tracing_data(const struct plan *plan, struct buf *out)
{
	PC_AUTO_FREE struct event_spec *specs = calloc(plan->events.count, sizeof(*specs));
	PC_TRY_ALLOC(specs);
	size_t count = 0;
	vec_for_each (event, &plan->events)
		if (event->spec && event->spec->kind == EVENT_TRACEPOINT)
			specs[count++] = *event->spec;
	return count ? tracing_data_build(plan->roots->sys, specs, count, out) : NULL;
}

struct pc_error *describe_fields(const struct plan *plan, struct perf_header *header)
{
	PC_DEINIT(buf) struct buf body = { 0 };
	PC_TRY(put_tracing_data(plan, &body));
	PC_TRY(set_feature(header, FEATURE_TRACING_DATA, &body));
	struct utsname machine = { 0 };
	uname(&machine);
	feature_put_string(&body, machine.machine);
	return set_feature(header, FEATURE_ARCH, &body);
}

/* With this flag, perf report starts in its mode for branches. */
static struct pc_error *flag_branches(const struct plan *plan, struct perf_header *header)
{
	uint64_t filter = plan->request.sampling.branch_filter;
	if (!filter || branch_entries_are_calls(filter))
		return NULL;
	return perf_header_set_feature(header, FEATURE_BRANCH_STACK, "", 0);
}

/* perf's --stitch-lbr needs to know how many entries the branch recorder holds. */
static void put_branch_depth(const struct plan *plan, struct buf *out)
{
	bool has_calls = false;
	vec_for_each (event, &plan->events)
		has_calls |= branch_entries_are_calls(event->attr.branch_sample_type);
	PC_AUTO_CLOSE int fd = -1;
	PC_DEINIT(buf) struct buf depth = { 0 };
	if (!has_calls ||
		pc_failed(sys_open_folder(plan->roots->sys, &fd, "bus/event_source/devices/cpu")) ||
		pc_failed(file_load_value(fd, "caps/branches", &depth)))
		return;
	buf_u32(out, 1);
	feature_put_string(out, "branches");
	feature_put_string(out, buf_string(&depth));
}

struct pc_error *describe_capture(const struct capture_setup *setup,
	const struct description_options *options, struct perf_header *header)
{
	PC_TRY(describe_events(setup, header));
	PC_TRY(add_kernel_build_id(setup->plan, header));
	PC_TRY(flag_branches(setup->plan, header));
	PC_TRY(describe_fields(setup->plan, header));

	PC_DEINIT(buf) struct buf body = { 0 };
	put_branch_depth(setup->plan, &body);
	PC_TRY(set_feature(header, FEATURE_CPU_PMU_CAPS, &body));
	feature_put_string(&body, "percore " PERCORE_VERSION);
	PC_TRY(set_feature(header, FEATURE_VERSION, &body));
	put_command_line(&body, options->command_line);
	PC_TRY(set_feature(header, FEATURE_CMDLINE, &body));
	if (options->directory)
		buf_u64(&body, DIRECTORY_VERSION);
	PC_TRY(set_feature(header, FEATURE_DIR_FORMAT, &body));
	if (options->compression)
		feature_put_compression(&body, options->compression);
	PC_TRY(set_feature(header, FEATURE_COMPRESSED, &body));
	return set_clock(header, &body);
}

struct pc_error *describe_machine(
	const struct sys_roots *roots, const struct topology *topology, struct perf_header *header)
{
	PC_DEINIT(arena) struct arena arena = { 0 };
	PC_DEINIT(buf) struct buf body = { 0 };
	struct host host;
	PC_TRY(host_read(roots, &arena, &host));
	for (unsigned bit = FEATURE_HOSTNAME; bit <= FEATURE_PMU_CAPS; bit++)
		if (machine_feature_encode(bit, &host, topology, &body))
			PC_TRY(set_feature(header, bit, &body));
	return NULL;
}
