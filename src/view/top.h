/* One refresh of top, as text and as JSON. Threads: the viewer's. */
#pragma once

#include "capture/live/live.h"
#include "view/cpu_strip.h"
#include "view/report/report.h"

void top_scene(const struct live_view *view, struct cpu_scene *ret);

/** Appends the line that says how far to trust the view: rate, losses, folded share and age. */
void top_put_head(const struct live_view *view, struct buf *out);

/** Appends a line, after prefix, for each fault of names or stacks that is worth saying. */
PC_CHECKED struct pc_error *top_put_doubts(
	const struct live_view *view, const char *prefix, struct buf *out);

/** The head, the CPUs and a table for each event. */
PC_CHECKED struct pc_error *top_write_text(
	const struct live_view *view, const struct report_options *options, int fd);

/** One object on one line. */
PC_CHECKED struct pc_error *top_write_json(
	const struct live_view *view, const struct report_options *options, int fd);
