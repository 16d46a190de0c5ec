/* What trace shares with trace record. Threads: the main one. */
#pragma once

#include "cmd/command.h"

/** A return has the stack of its entry, so only the entry takes one. */
#define TRACE_EVENTS \
	"raw_syscalls:sys_enter,raw_syscalls:sys_exit/call-graph=no,name='raw_syscalls:sys_exit'/"

extern const struct command cmd_trace_record;

/** Fails, with the remedy, if this user would see no system calls. */
PC_CHECKED struct pc_error *trace_check_permission(void);
