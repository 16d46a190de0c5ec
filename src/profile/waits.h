/* Time off the CPU as a profile takes it in. spans/ works it out, from switch records. */
#pragma once

#include "profile/profile.h"

#define OFF_CPU_EVENT_NAME "offcpu-time"

struct sample;

/** From a thread's leaving a CPU to its return to any, or to the end of what is known of it. */
struct wait {
	uint32_t input; /* the position of the one in which it began */
	/** It says who left when and where. Its period is the wait's length in ns. */
	const struct sample *sample;
	uint64_t position; /* of the sample's record, if has_stack */
	enum thread_state state;
	bool has_stack;
	/** The thread was out of sight, and may have done anything. Then state means nothing. */
	bool is_unknown;
};

struct wait_sink {
	/** Calls with different parts run side by side. The wait is borrowed. */
	struct pc_error *(*take)(void *context, size_t part, const struct wait *wait);
	size_t parts; /* 1 or more */
	void *context;
};

struct tally;

struct tally_vec {
	VEC_FIELDS(struct tally *);
};

/** Appends tallies of the inputs' waits, which the caller owns even after an error. */
PC_CHECKED struct pc_error *waits_count(struct input *const *inputs, size_t count,
	const struct profile_request *request, struct tally_vec *tallies, struct wait_totals *ret);
