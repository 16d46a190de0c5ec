/* Standard output on a terminal: colour, width and a pager. Threads: the main one. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/** A zeroed one is not running. Declare it PC_DEINIT(pager). */
struct pager {
	pid_t pid;
	int terminal_fd;
};

/** True on a terminal, unless NO_COLOR is set or TERM is dumb. Ask before pager_start(). */
bool output_wants_color(void);

/** If standard output is a terminal, sends it through $PERF_PAGER, $PAGER or less. Without a pager
 * it stays as it is. */
void pager_start(struct pager *pager);

/** Ends the output, and waits until the user leaves the pager. */
void pager_deinit(struct pager *pager);

/** Passes error on, unless it only says that the user left the pager early. */
PC_CHECKED struct pc_error *pager_excuse(const struct pager *pager, struct pc_error *error);
