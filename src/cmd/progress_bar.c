/* Draws the progress bar. */
#include "cmd/progress_bar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define FULL_BAR "##############################"

static void draw(void *context, const char *stage, uint64_t done, uint64_t total)
{
	struct progress_bar *bar = context;
	uint64_t now = clock_now_ns();
	if (now < bar->next_draw_ns)
		return;
	bar->next_draw_ns = now + 100 * NS_PER_MS;
	bar->drawn = true;
	int width = sizeof(FULL_BAR) - 1;
	double percent = 100.0 * (double)done / (double)PC_MAX(total, 1);
	/* The cursor goes back to the start, so that a note overwrites the bar. */
	fprintf(stderr, "%-8s [%-*.*s] %3.0f%%\033[K\r", stage, width, (int)(percent * width / 100),
		FULL_BAR, percent);
}

const struct progress *progress_bar_start(struct progress_bar *bar)
{
	const char *terminal = getenv("TERM");
	if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
		return NULL;
	*bar = (struct progress_bar){ { draw, bar }, clock_now_ns() + NS_PER_S };
	return &bar->progress;
}

void progress_bar_deinit(struct progress_bar *bar)
{
	if (bar->drawn)
		fputs("\033[K", stderr);
	bar->drawn = false;
}
