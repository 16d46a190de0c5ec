/* Generated code belongs to a life: one process running one program, from a fork or an exec until
 * the next exec or its end. Threads: one writer fills it in; each member is published by itself. */
#pragma once

#include "symbols/jit/runtime.h"

/** The most jitdumps of one life. Later ones are passed over. */
#define JIT_DUMP_LIMIT 7

/** The most lives that one inherits code from, through forks. */
#define JIT_ANCESTOR_LIMIT 8

/** In the fork that restates a life, the time of a birth that came before the recording. */
#define JIT_BORN_UNSEEN 1

/** What /proc tells of a process that has mapped a jitdump. Each is 0 if it is not known. */
struct jit_writer {
	int64_t clock_offset_ns; /* of its time namespace */
	uint32_t inner_pid;	 /* what it calls itself */
	uint64_t started_ns;	 /* on CLOCK_MONOTONIC; it may be a tick too early */
};

/** Times are on the samples' clock, and 0 where that has not been seen to happen. */
struct jit_life {
	uint64_t born_ns;
	uint64_t ended_ns;     /* its pid went to another program or process */
	uint64_t succeeded_ns; /* the birth of the next life with its pid that generates code */
	uint64_t exit_ns;      /* of the last thread to exit, once the first one has */
	enum jit_runtime runtime;
	const char *dumps[JIT_DUMP_LIMIT]; /* the paths of those that it mapped; then NULL */
};
