/* The way for a lower layer to tell the user something that is no error.
 *
 * cmd/ supplies the sink and decides whether to print. Threads: any, so a sink must be thread-safe.
 */
#pragma once

#include "base/macros.h"

enum note_level {
	NOTE_INFO,    /* -q hides it */
	NOTE_WARNING, /* the result is incomplete or doubtful */
};

struct notes {
	/** text is one line without its newline, borrowed; it may hold untrusted bytes. */
	void (*emit)(void *context, enum note_level level, const char *text);
	void *context;
};

/** Sends one line, cut at 2 kB. notes may be NULL, which discards it. */
PC_PRINTF(3, 4)
void notes_add(const struct notes *notes, enum note_level level, const char *format, ...);
