/* Whom a tracker follows, and what it has counted of them. */
#pragma once

#include "base/macros.h"

/** Which of a process's mappings are described. */
enum tracked_maps { TRACK_CODE_MAPS, TRACK_ALL_MAPS, TRACK_NO_MAPS };

enum tracker_scope {
	TRACK_COMMAND, /* all that matters starts under our eyes */
	TRACK_PIDS,    /* the given processes were there before, and their new descendants matter */
	TRACK_SYSTEM,
};

struct tracker_totals {
	uint64_t tasks_started;	    /* threads and processes, among those that we follow */
	uint64_t short_tasks;	    /* those of them that ended within short_task_ns */
	uint64_t barred_tasks;	    /* those whose events the kernel ended at an exec */
	uint64_t doubted_processes; /* that were sampled, and had names withheld for a time */
	uint64_t silent_processes;  /* about which /proc gave no answer in time */
};
