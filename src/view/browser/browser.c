/* The browser's life: pages, and the loop that draws and reads keys. */
#include "base/clock.h"
#include "view/browser/state.h"

enum { TICK_MS = 200 };

struct pc_error *browser_create(const struct browser_options *options, struct browser **ret)
{
	PC_SCOPED(browser) struct browser *browser = calloc(1, sizeof(*browser));
	PC_TRY_ALLOC(browser);
	browser->options = *options;
	struct outline *outline = &browser->outline;
	outline->event = PROFILE_NONE;
	outline->options = options->report;
	outline->options.chains.style = CHAINS_NONE; /* trees are grown when they are unfolded */
	outline->options.color = false;
	bool callees = options->report.chains.order == CHAINS_BY_DEFAULT ?
		options->report.children :
		options->report.chains.order == CHAINS_CALLER_FIRST;
	outline->direction = callees ? CALLS_CALLEES : CALLS_CALLERS;
	PC_TRY(terminal_create(options->report.color, &browser->terminal));
	*ret = PC_MOVE(browser);
	return NULL;
}

void browser_destroy(struct browser *browser)
{
	if (!browser)
		return;
	terminal_destroy(browser->terminal);
	outline_deinit(&browser->outline);
	vec_deinit(&browser->loads);
	buf_deinit(&browser->search);
	buf_deinit(&browser->message);
	buf_deinit(&browser->sheet);
	buf_deinit(&browser->text);
	free(browser);
}

/* Objects of one name, such as a container's libc and the host's, lie side by side. */
static void zoom_into_objects(struct zoom *zoom, const struct profile *profile, const char *name)
{
	zoom->by_object = true;
	for (uint32_t i = 0; i < profile->objects.count; i++)
		if (strcmp(profile->objects.items[i].name, name) == 0 && !zoom->object_count++)
			zoom->object = i;
}

static struct zoom zoom_of(const struct browser *browser)
{
	struct zoom zoom = { 0 };
	for (const struct zoom_step *step = browser->zooms;
		step < browser->zooms + browser->zoom_count; step++) {
		if (step->kind == ZOOM_PROCESS) {
			zoom.by_pid = true;
			zoom.pid = step->number;
		} else if (step->kind == ZOOM_THREAD) {
			zoom.by_tid = true;
			zoom.tid = step->number;
		} else if (step->kind == ZOOM_CPU) {
			zoom.by_cpu = true;
			zoom.cpu = (int32_t)step->number;
		} else {
			zoom_into_objects(&zoom, browser->profile, step->name);
		}
	}
	return zoom;
}

struct pc_error *browser_rebuild(struct browser *browser)
{
	struct outline *outline = &browser->outline;
	outline->options.zoom = zoom_of(browser);
	PC_TRY(outline_build(outline, browser->profile));
	size_t found = browser->chosen ? outline_find(outline, browser->chosen) : 0;
	if (found != SIZE_MAX)
		browser->scroll.cursor = found;
	browser->scroll.cursor =
		PC_MIN(browser->scroll.cursor, PC_MAX(outline->lines.count, 1) - 1);
	return cpu_loads_find(browser->profile, outline->event, &browser->scene, &browser->loads);
}

struct pc_error *browser_show(
	struct browser *browser, const struct profile *profile, const struct cpu_scene *scene)
{
	browser->profile = profile;
	browser->scene = *scene;
	if (browser->outline.event == PROFILE_NONE &&
		(browser->options.live ||
			pc_failed(profile_find_event(profile, NULL, &browser->outline.event))))
		browser->outline.event = 0;
	if (browser->options.shared_terminal)
		terminal_spoil(browser->terminal);
	return browser_rebuild(browser);
}

void browser_let_go(struct browser *browser)
{
	outline_clear(&browser->outline);
	browser->profile = NULL;
}

struct pc_error *browser_run(
	struct browser *browser, uint64_t until_ns, int wake_fd, enum browser_end *ret)
{
	for (*ret = BROWSER_QUIT; !browser->quit;) {
		browser_draw(browser);
		PC_TRY(buf_check(&browser->text));
		uint64_t now_ns = clock_now_ns(), left_ms = TICK_MS;
		if (!browser->paused && !browser->sheet.size)
			left_ms = until_ns <= now_ns ?
				0 :
				PC_MIN((until_ns - now_ns) / NS_PER_MS + 1, TICK_MS);

		int key = terminal_read(browser->terminal, (int)left_ms, wake_fd);
		if (key == INPUT_WOKEN || (key == INPUT_NONE && !left_ms)) {
			*ret = key == INPUT_WOKEN ? BROWSER_WOKEN : BROWSER_DUE;
			break;
		}
		if (key == INPUT_GONE || key == INPUT_CONTROL('C'))
			break;
		if (key != INPUT_NONE)
			PC_TRY(browser_take_key(browser, key));
	}
	return NULL;
}
