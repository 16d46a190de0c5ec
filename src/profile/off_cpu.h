/* Time off the CPU, from switch records and the samples that were taken as threads left it.
 *
 * Threads: immutable once made.
 */
#pragma once

#include "base/parallel.h"
#include "profile/profile.h"

#define OFF_CPU_EVENT_NAME "offcpu-time"

struct sample;

/** From a thread's leaving a CPU to its return to any, or to the end of the recording. */
struct absence {
	uint64_t time_ns; /* of its sample, if it has one */
	uint64_t length_ns;
	uint32_t pid, tid, cpu;
	uint8_t state; /* enum thread_state */
	bool sampled;
};

struct off_cpu {
	uint32_t event;		      /* its position in the header */
	VEC(struct absence) absences; /* by thread and time */
	bool has_stacks;	      /* false where the kernel allowed only switch records */
};

/** Sets *ret to NULL if time off the CPU was not recorded in this way. */
PC_CHECKED struct pc_error *off_cpu_create(
	const struct input *input, struct thread_pool *pool, struct off_cpu **ret);
void off_cpu_destroy(struct off_cpu *off_cpu);
PC_DEFINE_SCOPED(off_cpu)

/** The absence that began with this sample of off_cpu->event: its length is the sample's true
 * period. NULL if the thread never came back because it ended, or if records were lost. */
const struct absence *off_cpu_find(const struct off_cpu *off_cpu, const struct sample *sample);
