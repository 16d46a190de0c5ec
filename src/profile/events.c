/* Makes one list of the events of all inputs, and finds an event by its name. */
#include "profile/events.h"

#include "base/intern.h"
#include "base/text.h"
#include "perfdata/branch.h"
#include "perfdata/event_parts.h"
#include "perfdata/timeline.h"
#include "profile/waits.h"

static bool is_software(const struct header_event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static struct profile_event describe_event(const struct header_event *event, const char *name)
{
	bool off_cpu = text_starts_with(event->name, OFF_CPU_EVENT_NAME);
	return (struct profile_event){
		.name = name,
		.off_cpu = off_cpu,
		.in_ns = off_cpu || is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
			is_software(event, PERF_COUNT_SW_TASK_CLOCK),
		.in_cycles = event_counts_cycles(&event->attr, event->name),
		.has_branches = attr_records_branches(&event->attr),
		.has_accesses = event->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC),
		.has_chains = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN,
		.user_only = event->attr.exclude_kernel,
		.unwound = event->attr.exclude_callchain_user,
		.is_dummy = !off_cpu && is_software(event, PERF_COUNT_SW_DUMMY),
	};
}

struct pc_error *input_event_names(const struct input *input, const struct profile_request *request,
	struct arena *arena, const char ***ret)
{
	if (request->chosen_event && event_name_is_part(request->chosen_event))
		return event_parts_split_names(input->header,
			input->timeline && input->timeline->ever ? input->timeline->ever :
								   input->topology,
			arena, ret);
	if (request->joins_parts || request->chosen_event)
		return event_parts_join_names(input->header, arena, ret);
	return event_parts_split_names(input->header, NULL, arena, ret);
}

/** An event that one recording has twice stays two, or its samples would count double. The parts
 * of an event on a hybrid machine differ in their attrs: if they have one name, they become one.
 * So do the places of a probe. */
static uint32_t earlier_twins(
	const struct header_event *from, struct intern *attrs, uint32_t *twins)
{
	uint64_t key[] = { from->attr.type, from->attr.config, from->attr.bp_type,
		hash_bytes(from->name, strlen(from->name)) };
	uint32_t kind = intern_add(attrs, key, sizeof(key));
	return kind == INTERN_NONE ? INTERN_NONE : twins[kind]++;
}

struct listing {
	struct profile *profile;
	const struct profile_request *request;
	struct intern names, whole_names;
	struct u32_vec first_parts; /* by whole name */
	struct buf key;
};

static void listing_deinit(struct listing *listing)
{
	intern_deinit(&listing->names);
	intern_deinit(&listing->whole_names);
	vec_deinit(&listing->first_parts);
	buf_deinit(&listing->key);
}

static uint32_t number_name(struct intern *names, uint32_t twin, const char *name, struct buf *key)
{
	key->size = 0;
	buf_u32(key, twin);
	buf_puts(key, name);
	return twin == INTERN_NONE || key->failed ? INTERN_NONE :
						    intern_add(names, key->bytes, key->size);
}

/** relative is another of its parts, or the position that it gets itself. */
static struct pc_error *add_event(
	struct profile *profile, struct profile_event event, uint32_t relative)
{
	uint32_t number = event.first_part = (uint32_t)profile->events.count;
	if (relative != number) {
		event.first_part = profile->events.items[relative].first_part;
		struct profile_event *first = &profile->events.items[event.first_part];
		event.next_part = first->next_part;
		first->next_part = number;
	}
	PC_TRY_ALLOC(vec_push(&profile->events, event));
	return NULL;
}

static struct pc_error *list_events_of(struct listing *listing, size_t position)
{
	struct profile *profile = listing->profile;
	const struct input *input = profile->inputs.items[position];
	size_t count = input->header->events.count;
	const char **names, **whole_names;
	PC_TRY(input_event_names(input, listing->request, &profile->arena, &names));
	PC_TRY(event_parts_join_names(input->header, &profile->arena, &whole_names));
	uint32_t *numbers = arena_alloc(&profile->arena, count, sizeof(uint32_t));
	uint32_t *twins = arena_alloc(&profile->arena, count, sizeof(uint32_t));
	PC_TRY_ALLOC(numbers && twins);
	profile->event_numbers[position] = numbers;
	PC_DEINIT(intern) struct intern attrs = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		const struct header_event *event = &input->header->events.items[i];
		uint32_t twin = earlier_twins(event, &attrs, twins);
		numbers[i] = number_name(&listing->names, twin, names[i], &listing->key);
		uint32_t whole =
			number_name(&listing->whole_names, twin, whole_names[i], &listing->key);
		PC_TRY_ALLOC(numbers[i] != INTERN_NONE && whole != INTERN_NONE);
		if (whole == listing->first_parts.count)
			PC_TRY_ALLOC(vec_push(&listing->first_parts, numbers[i]));
		struct profile_event described = describe_event(event, names[i]);
		/* record adds this leader unasked. In perf's recordings it keeps its column. */
		described.is_dummy |=
			input->timeline && event_name_matches(event->name, "mem-loads-aux");
		described.leader = numbers[PC_MIN(event->leader, i)];
		if (numbers[i] == profile->events.count)
			PC_TRY(add_event(profile, described, listing->first_parts.items[whole]));
		profile->events.items[numbers[i]].has_chains |= described.has_chains;
		profile->events.items[numbers[i]].has_branches |= described.has_branches;
		profile->events.items[numbers[i]].has_accesses |= described.has_accesses;
	}
	return NULL;
}

struct pc_error *profile_list_events(struct profile *profile, const struct profile_request *request)
{
	PC_DEINIT(listing) struct listing listing = { profile, request };
	size_t inputs = profile->inputs.count;
	PC_TRY_ALLOC(
		profile->event_numbers = arena_alloc(&profile->arena, inputs, sizeof(uint32_t *)));
	for (size_t input = 0; input < inputs; input++)
		PC_TRY(list_events_of(&listing, input));
	return NULL;
}

const struct header_event *profile_recorded_event(
	const struct profile *profile, size_t input, uint32_t event)
{
	const struct perf_header *header = profile->inputs.items[input]->header;
	for (size_t i = 0; i < header->events.count; i++)
		if (profile->event_numbers[input][i] == event)
			return &header->events.items[i];
	return NULL;
}

/** 2 for the very event, 1 for one that will do, else 0. */
static int match_event(const struct profile_event *event, const char *name)
{
	if (!name)
		return event->total.samples ? 2 : !event->is_dummy;
	return strcmp(event->name, name) == 0 ? 2 : event_name_matches(event->name, name);
}

struct pc_error *profile_find_event(const struct profile *profile, const char *name, uint32_t *ret)
{
	PC_DEINIT(buf) struct buf known = { 0 };
	int best = 0;
	*ret = 0;
	for (uint32_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		if (match_event(event, name) > best) {
			best = match_event(event, name);
			*ret = i;
		}
		if (!event->is_dummy)
			buf_printf(&known, "%s%s", known.size ? ", " : "", event->name);
	}
	if (best && profile->events.items[*ret].weight.is_left_out)
		return pc_error_advise(pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY,
					       "%s lacks the field of --weight", name),
			"choose from %s", buf_string(&known));
	if (best || (!name && profile->events.count))
		return NULL;
	return pc_error_advise(pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY,
				       "the recording has no event '%s'", name ?: ""),
		"choose from %s", buf_string(&known));
}

static bool has_parts(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].first_part != i)
			return true;
	return false;
}

struct pc_error *profile_join_parts(const struct profile *profile, struct joined_profile *joined)
{
	struct profile *copy = &joined->profile;
	*copy = *profile;
	if (!has_parts(profile) || !profile->contexts.count)
		return NULL;
	struct profile_event *events = copy->events.items = arena_copy(
		&joined->arena, profile->events.items, profile->events.count * sizeof(*events));
	copy->contexts.items = arena_copy(&joined->arena, profile->contexts.items,
		profile->contexts.count * sizeof(struct profile_context));
	PC_TRY_ALLOC(events && copy->contexts.items);
	vec_for_each (context, &copy->contexts)
		context->event = events[context->event].first_part;
	vec_for_each (part, &copy->events) {
		struct profile_event *first = &events[part->first_part];
		if (first == part)
			continue;
		weight_add(&first->total, part->total);
		weight_add(&first->hidden, part->hidden);
		first->all_latency += part->all_latency;
		part->total = part->hidden = (struct weight){ 0 };
	}
	return NULL;
}
