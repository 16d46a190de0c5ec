/* The terminal browser of report and top.
 *
 * It shows one page at a time, and keeps its cursor, zoom and unfolded rows from one to the next.
 * Call terminal_prepare() first. Threads: one at a time.
 */
#pragma once

#include "view/browser/terminal.h"
#include "view/cpu_strip.h"
#include "view/report/report.h"

struct browser;

struct browser_options {
	const char *title;
	struct report_options report; /* copied */
	bool live;		      /* pages follow one another, and can be paused */
	bool shared_terminal;	      /* a command may write on it too */

	/** Appends whole lines, safe for a terminal, that go above the table. */
	void (*put_head)(void *context, struct buf *out);
	/** Makes a profile of the page's samples with PROFILE_OFFSETS and PROFILE_CPUS, for
	 * annotating. */
	struct pc_error *(*load_offsets)(void *context, struct profile **ret);
	void *context;
};

/** Takes over the terminal until it is destroyed. */
PC_CHECKED struct pc_error *browser_create(
	const struct browser_options *options, struct browser **ret);
void browser_destroy(struct browser *browser);
PC_DEFINE_SCOPED(browser)

/** Borrows the profile, which needs PROFILE_CPUS, and the scene's topology, until browser_let_go().
 */
PC_CHECKED struct pc_error *browser_show(
	struct browser *browser, const struct profile *profile, const struct cpu_scene *scene);
void browser_let_go(struct browser *browser);

enum browser_end { BROWSER_QUIT, BROWSER_DUE, BROWSER_WOKEN };

/** Draws and takes keys until the user quits, wake_fd (or -1) is readable, or until_ns has come.
 * While the user has paused or is reading another screen, until_ns does not count. */
PC_CHECKED struct pc_error *browser_run(
	struct browser *browser, uint64_t until_ns, int wake_fd, enum browser_end *ret);
