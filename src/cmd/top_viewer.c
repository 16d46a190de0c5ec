/* Refreshes on time, into the browser or onto standard output. */
#include "cmd/top_viewer.h"

#include <limits.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "view/browser/browser.h"
#include "view/top.h"

#define FIRST_LOOK_NS (100 * NS_PER_MS)
enum { HELD_NOTES_LIMIT = 1 << 14, READER_PATIENCE_MS = 500 };

void top_viewer_note(void *context, enum note_level level, const char *text)
{
	struct top_viewer *viewer = context;
	pthread_mutex_lock(&viewer->lock);
	bool held = viewer->holds_notes;
	if (held && viewer->held_notes.size < HELD_NOTES_LIMIT)
		buf_printf(&viewer->held_notes, "%c%s%c", '0' + level, text, 0);
	pthread_mutex_unlock(&viewer->lock);
	if (!held)
		notes_add(viewer->printed_notes, level, "%s", text);
}

static void hold_notes(struct top_viewer *viewer, bool hold)
{
	pthread_mutex_lock(&viewer->lock);
	viewer->holds_notes = hold;
	const struct buf *held = &viewer->held_notes;
	for (size_t at = 0; at < held->size; at += strlen(held->bytes + at) + 1)
		notes_add(viewer->printed_notes, held->bytes[at] - '0', "%s", held->bytes + at + 1);
	buf_deinit(&viewer->held_notes);
	pthread_mutex_unlock(&viewer->lock);
}

static void put_head(void *context, struct buf *out)
{
	struct top_viewer *viewer = context;
	if (viewer->view)
		top_put_head(viewer->view, out);
	if (viewer->doubts.size)
		buf_add(out, viewer->doubts.bytes, viewer->doubts.size);
	pthread_mutex_lock(&viewer->lock);
	const struct buf *held = &viewer->held_notes;
	for (size_t at = 0; at < held->size; at += strlen(held->bytes + at) + 1) {
		text_put_printable(out, held->bytes + at + 1);
		buf_putc(out, '\n');
	}
	pthread_mutex_unlock(&viewer->lock);
}

static struct pc_error *load_offsets(void *context, struct profile **ret)
{
	const struct top_viewer *viewer = context;
	return live_rebuild(viewer->live, PROFILE_OFFSETS, ret);
}

/* Deadlines count from the start, and those that were missed are skipped. An early look comes
 * before them, unless it would be the only one. */
static uint64_t next_deadline_ns(const struct top_viewer *viewer)
{
	uint64_t start_ns = live_start_ns(viewer->live);
	if (!viewer->view)
		return start_ns +
			(viewer->iterations == 1 ? viewer->delay_ns :
						   PC_MIN(viewer->delay_ns, FIRST_LOOK_NS));
	return start_ns + ((clock_now_ns() - start_ns) / viewer->delay_ns + 1) * viewer->delay_ns;
}

static bool is_done(const struct top_viewer *viewer, uint64_t shown)
{
	return viewer->view && (viewer->view->last || shown == viewer->iterations);
}

/* In pieces that cannot block, so that a reader that has stopped does not outlast a signal. */
static struct pc_error *copy_to_output(const struct top_viewer *viewer, int fd)
{
	char piece[PIPE_BUF];
	for (size_t at = 0, size;; at += size) {
		PC_TRY(file_read_at(fd, piece, sizeof(piece), at, "the output", &size));
		if (!size)
			return NULL;
		while (!poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT }, 1, READER_PATIENCE_MS))
			if (live_is_interrupted(viewer->live))
				return NULL;
		PC_TRY(file_write_all(STDOUT_FILENO, piece, size, "the output"));
	}
}

static struct pc_error *print_view(struct top_viewer *viewer)
{
	PC_AUTO_CLOSE int fd = memfd_create("view", MFD_CLOEXEC);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make a buffer for the output");
	PC_TRY(live_refresh(viewer->live, &viewer->view));
	PC_TRY((viewer->output == TOP_JSON ? top_write_json : top_write_text)(
		viewer->view, &viewer->report, fd));
	return copy_to_output(viewer, fd);
}

static struct pc_error *print_views(struct top_viewer *viewer)
{
	for (uint64_t shown = 0; !is_done(viewer, shown); shown++) {
		uint64_t due_ns = next_deadline_ns(viewer), now_ns = clock_now_ns();
		const struct timespec wait = clock_timespec(due_ns - PC_MIN(due_ns, now_ns));
		ppoll(&(struct pollfd){ live_ended_fd(viewer->live), POLLIN }, 1, &wait, NULL);
		PC_TRY(print_view(viewer));
	}
	return NULL;
}

/* *ret_ended tells that the capture ended by itself, and not because the user left. */
static struct pc_error *browse_views(struct top_viewer *viewer, bool *ret_ended)
{
	const struct browser_options options = {
		.title = "percore top",
		.report = viewer->report,
		.live = true,
		.shared_terminal = viewer->has_command,
		.put_head = put_head,
		.load_offsets = load_offsets,
		.context = viewer,
	};
	PC_SCOPED(browser) struct browser *browser = NULL;
	PC_TRY(browser_create(&options, &browser));
	for (uint64_t shown = 0;; shown++) {
		enum browser_end end;
		PC_TRY(browser_run(
			browser, next_deadline_ns(viewer), live_ended_fd(viewer->live), &end));
		*ret_ended = end == BROWSER_WOKEN;
		if (end != BROWSER_DUE || is_done(viewer, shown))
			return NULL;
		browser_let_go(browser);
		PC_TRY(live_refresh(viewer->live, &viewer->view));
		viewer->doubts.size = 0;
		PC_TRY(top_put_doubts(viewer->view, "", &viewer->doubts));
		struct cpu_scene scene;
		top_scene(viewer->view, &scene);
		PC_TRY(browser_show(browser, viewer->view->profile, &scene));
	}
}

struct pc_error *top_viewer_run(void *context, struct live *live)
{
	struct top_viewer *viewer = context;
	viewer->live = live;
	if (viewer->output != TOP_BROWSER)
		return print_views(viewer);

	bool ended = false;
	hold_notes(viewer, true);
	struct pc_error *error = browse_views(viewer, &ended);
	hold_notes(viewer, false);
	buf_deinit(&viewer->doubts);
	if (error || !ended || live_is_interrupted(live))
		return error;
	/* The screen went with what was watched, so its last state stays behind as text. */
	viewer->report.row_limit = viewer->report.row_limit ?: TOP_TEXT_ROWS;
	viewer->report.chains.style = CHAINS_NONE;
	return print_view(viewer);
}
