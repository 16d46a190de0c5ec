/* How this process's namespaces change what it sees of other tasks. Threads: any. */
#pragma once

#include "sys/machine.h"

struct namespaces {
	bool hides_tasks;   /* the kernel gives the id 0 to all tasks outside our pid namespace */
	bool foreign_proc;  /* /proc numbers the tasks as another pid namespace does */
	bool shifted_clock; /* our CLOCK_MONOTONIC is not the one that samples carry */
};

/** What cannot be read counts as false. */
struct namespaces namespaces_read(const struct sys_roots *roots);

/** A process's CLOCK_MONOTONIC less the one that samples carry; 0 if that cannot be read. */
int64_t namespaces_clock_offset(const struct sys_roots *roots, uint32_t pid);
