/* What each key does. */
#include <stdio.h>

#include "view/browser/state.h"

enum { SHIFT_STEP = 16, SEARCH_LIMIT = 200 };

/* True if the key is one that moves. */
static bool move(struct browser *browser, struct scroll *scroll, size_t count, int key)
{
	size_t last = PC_MAX(count, 1) - 1, page = PC_MAX(browser->page_rows, 2) - 1;
	if (key == INPUT_UP || key == 'k' || key == INPUT_PAGE_UP)
		scroll->cursor -= PC_MIN(scroll->cursor, key == INPUT_PAGE_UP ? page : 1);
	else if (key == INPUT_DOWN || key == 'j' || key == INPUT_PAGE_DOWN)
		scroll->cursor = PC_MIN(scroll->cursor + (key == INPUT_PAGE_DOWN ? page : 1), last);
	else if (key == INPUT_HOME || key == 'g' || key == INPUT_END || key == 'G')
		scroll->cursor = key == INPUT_HOME || key == 'g' ? 0 : last;
	else if (key == '<' || key == '>')
		browser->shift = key == '>' ? browser->shift + SHIFT_STEP :
					      browser->shift - PC_MIN(browser->shift, SHIFT_STEP);
	else
		return false;
	return true;
}

static bool has_lines(const struct browser *browser)
{
	return browser->outline.lines.count > 0;
}

/* From now on the cursor follows this line through refreshes. */
static void choose(struct browser *browser, size_t line)
{
	browser->scroll.cursor = line;
	browser->chosen = has_lines(browser) ? outline_id(&browser->outline, line) : 0;
}

static struct pc_error *start_over(struct browser *browser)
{
	browser->chosen = 0;
	browser->scroll = (struct scroll){ 0 };
	return browser_rebuild(browser);
}

static void search(struct browser *browser, size_t skip, bool backwards)
{
	size_t count = browser->outline.lines.count, numbers;
	for (size_t step = skip; browser->search.size && step < count + skip; step++) {
		size_t line = (browser->scroll.cursor + (backwards ? count - step % count : step)) %
			count;
		browser->text.size = 0;
		outline_put_line(&browser->outline, line, &browser->text, &numbers);
		if (strcasestr(
			    buf_string(&browser->text) + numbers, buf_string(&browser->search))) {
			choose(browser, line);
			return;
		}
	}
	if (browser->search.size)
		buf_printf(&browser->message, "Not found: %s", buf_string(&browser->search));
}

static void type(struct browser *browser, int key)
{
	struct buf *text = &browser->search;
	if (key == INPUT_ERASE) {
		while (text->size && (text->bytes[--text->size] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key < 256 && text->size < SEARCH_LIMIT) {
		buf_putc(text, (char)key);
	} else {
		browser->typing = false;
		return;
	}
	search(browser, 0, false);
}

static struct pc_error *fold(struct browser *browser, int key)
{
	struct outline *outline = &browser->outline;
	size_t line = browser->scroll.cursor;
	bool unfolded = outline_is_unfolded(outline, line);
	if (key == INPUT_LEFT && !unfolded)
		for (uint32_t depth = outline->lines.items[line].depth;
			depth && outline->lines.items[line].depth >= depth;)
			line--;
	choose(browser, line);
	if (browser->profile->detail & PROFILE_BRANCHES)
		buf_puts(&browser->message,
			"Branches have no call chains: see report --no-branch-stack");
	else if (!browser->profile->events.items[outline->event].has_chains)
		buf_puts(&browser->message, "These samples have no call chains: take them with -g");
	return outline_set_unfolded(
		outline, line, key == '\n' ? !unfolded : key == INPUT_RIGHT || key == '+');
}

static struct pc_error *enter_zoom(struct browser *browser, struct zoom_step step)
{
	size_t at = 0;
	while (at < browser->zoom_count && browser->zooms[at].kind != step.kind)
		at++;
	if (at < browser->zoom_count)
		step.came_from = browser->zooms[at].came_from;
	else
		browser->zoom_count++;
	browser->zooms[at] = step;
	return start_over(browser);
}

static struct pc_error *zoom_in(struct browser *browser, enum zoom_kind kind)
{
	const struct profile *profile = browser->profile;
	size_t line = browser->scroll.cursor;
	struct zoom_step step = { kind, .came_from = outline_id(&browser->outline, line) };
	const struct profile_context *context;
	PC_TRY(outline_main_context(&browser->outline, line, &context));
	const struct profile_thread *thread = &profile->threads.items[context->thread];
	uint32_t function = outline_function(&browser->outline, line);
	if ((kind == ZOOM_OBJECT && function == PROFILE_NONE) ||
		(kind == ZOOM_CPU && context->cpu < 0)) {
		buf_puts(&browser->message,
			kind == ZOOM_CPU ?
				"These samples do not say which CPU took them" :
				"This row is of no one object: press s to sort by symbol");
		return NULL;
	}
	step.number = kind == ZOOM_PROCESS ? thread->pid :
		kind == ZOOM_THREAD	   ? thread->tid :
					     (uint32_t)context->cpu;
	snprintf(step.name, sizeof(step.name), "%s",
		kind == ZOOM_OBJECT ?
			profile->objects.items[profile->functions.items[function].object].name :
			thread->comm);
	return enter_zoom(browser, step);
}

/* Zooms into the CPU that stands next to the present one in the strip. */
static struct pc_error *zoom_along(struct browser *browser, bool forwards)
{
	const struct zoom *zoom = &browser->outline.options.zoom;
	size_t count = browser->loads.count, at = forwards ? count - 1 : 0;
	if (!count)
		return NULL;
	for (size_t i = 0; zoom->by_cpu && i < count; i++)
		at = browser->loads.items[i].cpu == zoom->cpu ? i : at;
	int cpu = browser->loads.items[(at + (forwards ? 1 : count - 1)) % count].cpu;
	return enter_zoom(browser,
		(struct zoom_step){ ZOOM_CPU, (uint32_t)cpu, .came_from = browser->chosen });
}

static struct pc_error *zoom_out(struct browser *browser)
{
	if (!browser->zoom_count)
		return NULL;
	browser->chosen = browser->zooms[--browser->zoom_count].came_from;
	return browser_rebuild(browser);
}

static struct pc_error *next_order(struct browser *browser)
{
	static const struct sort_order orders[] = {
		{ { SORT_DSO, SORT_SYMBOL }, 2 },
		{ { SORT_COMM, SORT_DSO, SORT_SYMBOL }, 3 },
		{ { SORT_DSO }, 1 },
		{ { SORT_COMM }, 1 },
		{ { SORT_TGID }, 1 },
		{ { SORT_PID }, 1 },
		{ { SORT_CPU }, 1 },
	};
	const struct sort_order *given = &browser->options.report.order, *order;
	do {
		browser->order_number = (browser->order_number + 1) % (PC_COUNT(orders) + 1);
		order = browser->order_number ? &orders[browser->order_number - 1] : given;
	} while (order != given && order->count == given->count &&
		memcmp(order->keys, given->keys, order->count * sizeof(*order->keys)) == 0);
	browser->outline.options.order = *order;
	return start_over(browser);
}

static struct pc_error *next_event(struct browser *browser)
{
	const struct profile *profile = browser->profile;
	uint32_t event = browser->outline.event;
	do
		event = (event + 1) % profile->events.count;
	while (event != browser->outline.event && profile->events.items[event].is_dummy);
	if (event == browser->outline.event)
		buf_puts(&browser->message, "There is only this event");
	browser->outline.event = event;
	return browser_rebuild(browser);
}

static struct pc_error *take_line_key(struct browser *browser, int key)
{
	static const char zoom_keys[ZOOM_KINDS] = { 'p', 't', 'o', 'u' };
	for (enum zoom_kind kind = 0; kind < ZOOM_KINDS; kind++)
		if (key == zoom_keys[kind])
			return zoom_in(browser, kind);
	if (key == '\n' || key == '+' || key == '-' || key == INPUT_LEFT || key == INPUT_RIGHT)
		return fold(browser, key);
	if (key == 'a')
		return browser_open_annotation(browser);
	if (key == 'n' || key == 'N')
		search(browser, 1, key == 'N');
	else if (move(browser, &browser->scroll, browser->outline.lines.count, key))
		choose(browser, browser->scroll.cursor);
	if (key == INPUT_HOME || key == 'g')
		browser->chosen = 0;
	return NULL;
}

static struct pc_error *take_table_key(struct browser *browser, int key)
{
	struct outline *outline = &browser->outline;
	switch (key) {
	case '/':
		browser->typing = true;
		browser->search.size = 0;
		return NULL;
	case INPUT_ESCAPE:
	case INPUT_ERASE:
		return zoom_out(browser);
	case '[':
	case ']':
		return zoom_along(browser, key == ']');
	case 's':
		return next_order(browser);
	case 'e':
	case '\t':
		return next_event(browser);
	case 'c':
		outline->direction =
			outline->direction == CALLS_CALLERS ? CALLS_CALLEES : CALLS_CALLERS;
		return browser_rebuild(browser);
	case 'C':
		outline->options.children = !outline->options.children;
		return browser_rebuild(browser);
	case 'L':
		if (!outline->table.second)
			buf_puts(&browser->message,
				"These samples have no latency: see report --latency");
		outline->options.by_latency = !outline->options.by_latency;
		return browser_rebuild(browser);
	case ' ':
		browser->paused = browser->options.live && !browser->paused;
		return NULL;
	default:
		return has_lines(browser) ? take_line_key(browser, key) : NULL;
	}
}

struct pc_error *browser_take_key(struct browser *browser, int key)
{
	browser->message.size = 0;
	if (browser->sheet.size) {
		size_t hidden = browser_sheet_lines(browser) -
			PC_MIN(browser_sheet_lines(browser), browser->page_rows);
		if (!move(browser, &browser->sheet_scroll, hidden + 1, key))
			browser->sheet.size = browser->shift = 0;
	} else if (browser->typing) {
		type(browser, key);
	} else if (key == 'q') {
		browser->quit = true;
	} else if (key == '?' || key == 'h' || key == INPUT_HELP) {
		browser_open_help(browser);
	} else if (browser->profile) {
		return take_table_key(browser, key);
	}
	return NULL;
}
