/* First fit, starting with the groups that have most of a metric's events already. */
#include "sys/metric/groups.h"

/* Each try opens events, so the work for a metric is kept from growing with the groups. */
#define TRIES 3

/* Groups stay open between tries only while descriptors are plentiful. */
#define OPEN_LIMIT 128

static size_t count_missing(const struct u32_vec *set, const struct u32_vec *wanted)
{
	size_t missing = 0;
	vec_for_each (event, wanted)
		missing += !u32_vec_has(set, *event);
	return missing;
}

static struct pc_error *insert(
	const struct event_groups *groups, struct u32_vec *set, uint32_t event)
{
	if (u32_vec_has(set, event))
		return NULL;
	PC_TRY_ALLOC(vec_reserve(set, 1));
	const struct wanted_event *events = groups->events->items;
	size_t at = set->count++;
	for (; at && events[set->items[at - 1]].rank > events[event].rank; at--)
		set->items[at] = set->items[at - 1];
	set->items[at] = event;
	return NULL;
}

/* Software events need no counter, and go with the metric's core events if it has any. */
static uint32_t pmu_type_of(
	const struct event_groups *groups, const struct group_seats *seats, uint32_t index)
{
	const struct wanted_event *event = &groups->events->items[index];
	vec_for_each (seat, seats) {
		const struct wanted_event *other = &groups->events->items[seat->event];
		if (event->rank == RANK_SOFTWARE && other->parts.items->kind == EVENT_HARDWARE)
			event = other;
	}
	if (event->parts.items->kind != EVENT_HARDWARE)
		return event->parts.items->attr.type;
	return event->pmu ? event->pmu->type : PERF_TYPE_RAW;
}

static struct pc_error *try_fit(struct event_groups *groups, const struct u32_vec *set,
	struct trial_group *trial, bool *ret)
{
	size_t open = 0;
	vec_for_each (group, groups)
		open += group->trial.open.count;
	vec_for_each (group, groups)
		if (open > OPEN_LIMIT)
			trial_group_deinit(&group->trial);
	return wanted_events_fit(groups->events, set, trial, ret);
}

static struct pc_error *try_to_join(struct event_groups *groups, struct event_group *group,
	const struct u32_vec *set, bool *ret)
{
	PC_DEINIT(vec) struct u32_vec joined = { 0 };
	PC_TRY_ALLOC(vec_append(&joined, group->events.items, group->events.count));
	vec_for_each (event, set)
		PC_TRY(insert(groups, &joined, *event));
	*ret = joined.count == group->events.count;
	bool all_on_slots = true;
	vec_for_each (event, &joined)
		all_on_slots &= groups->events->items[*event].rank <= RANK_SHARE;
	/* Other events of that number might fit, on fixed counters, but trying takes time. */
	bool promising = !group->refused_size || joined.count < group->refused_size;
	if (!*ret && promising && (groups->grouping == GROUPING_SHARED || all_on_slots)) {
		PC_TRY(try_fit(groups, &joined, &group->trial, ret));
		group->refused_size = *ret ? group->refused_size : joined.count;
	}
	if (*ret) {
		struct u32_vec old = group->events;
		group->events = joined;
		joined = old;
	}
	return NULL;
}

/* Sets *ret to a group that now has all of the set, or to NO_GROUP. */
static struct pc_error *join_a_group(
	struct event_groups *groups, uint32_t pmu_type, const struct u32_vec *set, uint32_t *ret)
{
	*ret = NO_GROUP;
	PC_DEINIT(vec) struct u64_vec ranked = { 0 };
	for (size_t i = 0; groups->grouping != GROUPING_SEPARATE && i < groups->count; i++) {
		const struct event_group *group = &groups->items[i];
		uint64_t missing = count_missing(&group->events, set);
		if (group->pmu_type == pmu_type)
			PC_TRY_ALLOC(vec_push(
				&ranked, missing << 48 | (uint64_t)group->events.count << 32 | i));
	}
	vec_sort(&ranked, compare_u64);
	for (size_t i = 0; *ret == NO_GROUP && i < PC_MIN(ranked.count, TRIES); i++) {
		bool joined;
		uint32_t index = (uint32_t)ranked.items[i];
		PC_TRY(try_to_join(groups, &groups->items[index], set, &joined));
		*ret = joined ? index : NO_GROUP;
	}
	return NULL;
}

/* With must, the set is known to be able to run. */
static struct pc_error *seat_set(struct event_groups *groups, struct group_seats *seats,
	const struct u32_vec *set, bool must)
{
	uint32_t pmu_type = pmu_type_of(groups, seats, set->items[0]), index;
	PC_TRY(join_a_group(groups, pmu_type, set, &index));
	if (index == NO_GROUP) {
		bool fits = must || set->count == 1;
		PC_DEINIT(trial_group) struct trial_group trial = { 0 };
		if (!fits)
			PC_TRY(try_fit(groups, set, &trial, &fits));
		if (!fits)
			return NULL;
		index = (uint32_t)groups->count;
		struct event_group *group = vec_add(groups);
		PC_TRY_ALLOC(group && vec_append(&group->events, set->items, set->count));
		group->pmu_type = pmu_type;
		group->trial = trial;
		trial = (struct trial_group){ 0 };
	}
	vec_for_each (seat, seats)
		if (u32_vec_has(set, seat->event))
			seat->group = index;
	return NULL;
}

static struct pc_error *add_slots(struct event_groups *groups, struct group_seats *seats)
{
	for (size_t i = 0; i < seats->count; i++) {
		const struct wanted_event *event = &groups->events->items[seats->items[i].event];
		if (event->rank != RANK_SHARE)
			continue;
		struct group_seat slots = { .group = NO_GROUP };
		PC_TRY(wanted_events_find_slots(groups->events, event->pmu, &slots.event));
		PC_TRY_ALLOC(vec_push(seats, slots));
		break;
	}
	return NULL;
}

struct pc_error *event_groups_seat_together(struct event_groups *groups, struct group_seats *seats)
{
	PC_TRY(add_slots(groups, seats));
	PC_DEINIT(vec) struct u32_vec done = { 0 }, set = { 0 };
	for (size_t i = 0; groups->grouping != GROUPING_NONE && i < seats->count; i++) {
		uint32_t pmu_type = pmu_type_of(groups, seats, seats->items[i].event);
		if (u32_vec_has(&done, pmu_type))
			continue;
		PC_TRY_ALLOC(vec_push(&done, pmu_type));
		set.count = 0;
		vec_for_each (seat, seats)
			if (pmu_type_of(groups, seats, seat->event) == pmu_type)
				PC_TRY(insert(groups, &set, seat->event));
		PC_TRY(seat_set(groups, seats, &set, false));
	}
	return NULL;
}

/* Seats the events of some ranks that are still without a group, as one set. */
static struct pc_error *seat_ranks(struct event_groups *groups, struct group_seats *seats,
	enum event_rank least, enum event_rank most)
{
	PC_DEINIT(vec) struct u32_vec set = { 0 };
	vec_for_each (seat, seats) {
		enum event_rank rank = groups->events->items[seat->event].rank;
		if (seat->group == NO_GROUP && rank >= least && rank <= most)
			PC_TRY(insert(groups, &set, seat->event));
	}
	if (!set.count)
		return NULL;
	/* A core's event takes software events along, which binds them to its core type. */
	vec_for_each (seat, seats) {
		const struct wanted_event *event = &groups->events->items[seat->event];
		if (least == RANK_SOFTWARE && event->rank == RANK_COUNTER &&
			event->parts.items->kind == EVENT_HARDWARE) {
			PC_TRY(insert(groups, &set, seat->event));
			break;
		}
	}
	return seat_set(groups, seats, &set, true);
}

struct pc_error *event_groups_seat_apart(struct event_groups *groups, struct group_seats *seats)
{
	PC_TRY(seat_ranks(groups, seats, RANK_SLOTS, RANK_SHARE));
	PC_TRY(seat_ranks(groups, seats, RANK_SOFTWARE, RANK_SOFTWARE));
	vec_for_each (seat, seats)
		if (seat->group == NO_GROUP)
			PC_TRY(seat_set(groups, seats,
				&(struct u32_vec){ &(uint32_t){ seat->event }, 1, 1 }, true));
	return NULL;
}

void event_groups_deinit(struct event_groups *groups)
{
	vec_for_each (group, groups) {
		vec_deinit(&group->events);
		trial_group_deinit(&group->trial);
	}
	free(groups->items);
}
