/* The thread of top that faces the user: it keeps time, and shows each view in one of three ways.
 */
#pragma once

#include <pthread.h>

#include "capture/live/live.h"
#include "view/report/report.h"

enum top_output { TOP_BROWSER, TOP_TEXT, TOP_JSON };

/** The rows of a table as text, unless the user says otherwise. */
#define TOP_TEXT_ROWS 25

/** Set the first group, and the lock to PTHREAD_MUTEX_INITIALIZER. */
struct top_viewer {
	enum top_output output;
	struct report_options report;
	uint64_t delay_ns;
	unsigned iterations; /* 0: until the end */
	bool has_command;
	const struct notes *printed_notes;

	struct live *live;
	const struct live_view *view;
	struct buf doubts; /* about that view, for the browser */

	pthread_mutex_t lock; /* for the notes that wait while the browser has the screen */
	bool holds_notes;
	struct buf held_notes; /* each is its level, its text and a zero byte */
};

/** A live_viewer_fn, with a struct top_viewer. */
struct pc_error *top_viewer_run(void *viewer, struct live *live);

/** For a struct notes with a struct top_viewer: prints, or waits until the browser is closed. */
void top_viewer_note(void *viewer, enum note_level level, const char *text);
