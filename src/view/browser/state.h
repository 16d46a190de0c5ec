/* What the files of the browser share. */
#pragma once

#include "base/arena.h"
#include "view/browser/browser.h"
#include "view/browser/outline.h"

enum zoom_kind { ZOOM_PROCESS, ZOOM_THREAD, ZOOM_OBJECT, ZOOM_CPU, ZOOM_KINDS };

/** It holds in any profile: an object goes by its name. */
struct zoom_step {
	enum zoom_kind kind;
	uint32_t number;
	char name[256];
	uint64_t came_from; /* the id of the line to go back to */
};

/** A position in a list that is longer than the screen. */
struct scroll {
	size_t cursor, top;
};

struct browser {
	struct browser_options options;
	struct terminal *terminal;
	const struct profile *profile;
	struct cpu_scene scene;
	struct cpu_loads loads;
	struct outline outline;
	struct scroll scroll;
	uint64_t chosen; /* the id of the line under the cursor; 0 while that rests at the top */
	size_t shift;	 /* columns scrolled off to the left */
	size_t page_rows;
	unsigned order_number;
	bool paused, quit;

	struct zoom_step zooms[ZOOM_KINDS];
	size_t zoom_count;

	bool typing;
	struct buf search;
	struct buf message; /* in place of the keys, until the next one */

	struct buf sheet; /* lines of help or of an annotation, which cover the table */
	struct scroll sheet_scroll;
	struct buf text;
};

/** draw.c */
void browser_draw(struct browser *browser);

/** keys.c */
PC_CHECKED struct pc_error *browser_take_key(struct browser *browser, int key);

/** browser.c: builds the table anew, and finds the chosen line in it. */
PC_CHECKED struct pc_error *browser_rebuild(struct browser *browser);

/* sheets.c: each fills browser->sheet, or says in browser->message why not. */
void browser_open_help(struct browser *browser);
PC_CHECKED struct pc_error *browser_open_annotation(struct browser *browser);
size_t browser_sheet_lines(const struct browser *browser);
