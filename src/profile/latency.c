/* Looks up the parallelism of samples, and divides their periods by it. */
#include "profile/latency.h"

#include "base/text.h"
#include "perfdata/origin.h"
#include "perfdata/recording.h"

/** Samples come nearly in order, so the step is mostly the last one, or one soon after it. */
unsigned parallelism_at(const struct parallelism_steps *steps, uint64_t time_ns, size_t *hint)
{
	const uint64_t *times = steps->times_ns.items;
	size_t count = steps->times_ns.count;
	if (!count)
		return 0;
	size_t low = times[*hint] <= time_ns ? *hint : 0, stride = 1;
	for (; low + stride < count && times[low + stride] <= time_ns; stride *= 2)
		low += stride;
	for (stride /= 2; stride; stride /= 2)
		if (low + stride < count && times[low + stride] <= time_ns)
			low += stride;
	*hint = low;
	return steps->threads.items[low];
}

static bool asks_for_switches(const struct input *input)
{
	vec_for_each (event, &input->header->events)
		if (event->attr.context_switch)
			return true;
	return false;
}

struct pc_error *latency_check_input(const struct input *input)
{
	const struct timeline_entry *start = input->timeline ? input->timeline->start : NULL;
	if (!asks_for_switches(input))
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_REMEDY("record with --latency"),
			"%s has no context switches, which latency and parallelism need",
			input->path);
	if (!input->recording->timed || (start && start->start.aggregate_ns))
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			start ? PC_REMEDY("record without --aggregate") :
				PC_REMEDY("record with -T"),
			"the samples of %s do not have their own times, which latency and parallelism need",
			input->path);
	return NULL;
}

/* Nothing but the command line tells --latency from --switch-events. perf 7.3 stores none of its
 * arguments, and takes the switches of tasks, though not those of whole CPUs, for the same. */
bool latency_was_recorded(const struct input *input)
{
	if (!asks_for_switches(input) || pc_failed(latency_check_input(input)))
		return false;
	PC_DEINIT(origin) struct origin origin = { 0 };
	if (pc_failed(origin_read(input->recording, NULL, &origin)))
		return false;
	if (origin.command_line.count == 1 && !input->timeline)
		return input->recording->totals.records[PERF_RECORD_SWITCH] > 0;
	vec_for_each (word, &origin.command_line) {
		if (strcmp(*word, "--") == 0)
			break;
		if (strlen(*word) > strlen("--") && text_starts_with("--latency", *word))
			return true;
	}
	return false;
}

/** Periods may be as small as 1. So what a division leaves over is passed on to the event's next
 * entry: each is then right to within 1, and so is their sum. */
static uint64_t divide_period(uint64_t period, unsigned threads, uint64_t *left_over)
{
	__uint128_t exact = ((__uint128_t)period << LATENCY_FRACTION_BITS) / threads + *left_over;
	*left_over = (uint64_t)exact & ((1ULL << LATENCY_FRACTION_BITS) - 1);
	return (uint64_t)(exact >> LATENCY_FRACTION_BITS);
}

struct pc_error *profile_weigh_by_latency(
	const struct profile *profile, struct joined_profile *weighed)
{
	struct profile *copy = &weighed->profile;
	*copy = *profile;
	copy->ns_per_period = NULL;
	size_t event_count = profile->events.count, entry_count = profile->entries.count;
	uint64_t *left_over = arena_alloc(&weighed->arena, event_count, sizeof(uint64_t));
	copy->events.items =
		arena_alloc(&weighed->arena, event_count, sizeof(struct profile_event));
	copy->entries.items =
		arena_alloc(&weighed->arena, entry_count + 1, sizeof(struct profile_entry));
	PC_TRY_ALLOC(left_over && copy->events.items && copy->entries.items);
	for (uint32_t i = 0; i < event_count; i++) {
		struct profile_event *event = &copy->events.items[i];
		*event = profile->events.items[i];
		if (!event_has_latency(profile, i))
			continue;
		event->weight =
			(struct event_weight){ "latency", event->in_ns ? UNIT_NS : UNIT_UNKNOWN };
		event->in_ns = event->in_cycles = false;
		event->time = (struct event_time){ 0 };
		event->total.period = 0;
		left_over[i] = LATENCY_HALF;
	}
	for (size_t i = 0; i < entry_count; i++) {
		struct profile_entry *entry = &copy->entries.items[i];
		*entry = profile->entries.items[i];
		const struct profile_context *context = profile_context_of(profile, entry);
		if (!event_has_latency(profile, context->event))
			continue;
		bool is_idle = !context->parallelism;
		entry->weight.period = is_idle ?
			0 :
			divide_period(entry->weight.period, context->parallelism,
				&left_over[context->event]);
		copy->events.items[context->event].total.period += entry->weight.period;
	}
	vec_for_each (event, &copy->events)
		if (event->hidden.samples && !event->off_cpu)
			event->hidden.period = event->all_latency -
				PC_MIN(event->all_latency, event->total.period);
	return NULL;
}
