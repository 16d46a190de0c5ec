/* The one file that knows ncurses. */
#include "view/browser/terminal.h"

#include "config.h"

#if HAVE_NCURSES
#define NCURSES_NOMACROS
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "base/text.h"

static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGSEGV, SIGBUS,
	SIGILL, SIGFPE };

struct terminal {
	SCREEN *screen;
	bool unicode;
	attr_t looks[LOOK_COUNT];
	struct sigaction before[PC_COUNT(fatal_signals)];
	struct buf raw, safe;
};

bool terminal_is_usable(void)
{
	const char *name = getenv("TERM");
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && name && *name &&
		strcmp(name, "dumb") != 0;
}

/* endwin() is not strictly safe here, but the process is ending either way. */
static void restore_and_die(int number)
{
	endwin();
	raise(number);
}

static void catch_fatal_signals(struct terminal *terminal)
{
	const struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
	for (size_t i = 0; i < PC_COUNT(fatal_signals); i++)
		if (sigaction(fatal_signals[i], NULL, &terminal->before[i]) == 0 &&
			terminal->before[i].sa_handler == SIG_DFL)
			sigaction(fatal_signals[i], &action, NULL);
}

static void choose_looks(struct terminal *terminal, bool color)
{
	static const struct {
		attr_t plain;
		short text, ground;
	} looks[LOOK_COUNT] = {
		[LOOK_STRONG] = { A_BOLD, -1, -1 },
		[LOOK_TITLE] = { A_UNDERLINE, COLOR_BLACK, COLOR_GREEN },
		[LOOK_CHOSEN] = { A_REVERSE, COLOR_BLACK, COLOR_CYAN },
		[LOOK_HOT] = { A_BOLD, COLOR_RED, -1 },
		[LOOK_WARM] = { A_NORMAL, COLOR_GREEN, -1 },
		[LOOK_NOTE] = { A_NORMAL, COLOR_CYAN, -1 },
	};
	color = color && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (int look = LOOK_STRONG; look < LOOK_COUNT; look++)
		terminal->looks[look] = color && looks[look].text >= 0 &&
				init_pair((short)look, looks[look].text, looks[look].ground) == OK ?
			(attr_t)COLOR_PAIR(look) :
			looks[look].plain;
}

struct pc_error *terminal_create(bool color, struct terminal **ret)
{
	struct terminal *terminal = calloc(1, sizeof(*terminal));
	PC_TRY_ALLOC(terminal);
	terminal->unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	catch_fatal_signals(terminal); /* first, or ncurses would, and would exit with status 1 */
	terminal->screen = newterm(NULL, stdout, stdin);
	if (!terminal->screen) {
		terminal_destroy(terminal);
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("set TERM to xterm, or use --stdio"),
			"the terminal type '%s' is not known", getenv("TERM"));
	}
	raw();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(25);
	curs_set(0);
	choose_looks(terminal, color);
	*ret = terminal;
	return NULL;
}

void terminal_prepare(void)
{
	setlocale(LC_CTYPE, "");
}

void terminal_destroy(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->screen)
		endwin();
	for (size_t i = 0; i < PC_COUNT(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal->before[i], NULL);
	if (terminal->screen)
		delscreen(terminal->screen);
	buf_deinit(&terminal->raw);
	buf_deinit(&terminal->safe);
	free(terminal);
}

size_t terminal_columns(const struct terminal *terminal)
{
	return (size_t)getmaxx(stdscr);
}

size_t terminal_rows(const struct terminal *terminal)
{
	return (size_t)getmaxy(stdscr);
}

bool terminal_has_unicode(const struct terminal *terminal)
{
	return terminal->unicode;
}

size_t terminal_put(struct terminal *terminal, size_t row, size_t column, enum look look,
	const char *text, size_t length)
{
	size_t columns = terminal_columns(terminal);
	if (row >= terminal_rows(terminal) || column >= columns)
		return column;
	struct buf *raw_text = &terminal->raw, *safe = &terminal->safe;
	raw_text->size = safe->size = 0;
	for (size_t i = 0; i < length; i++) {
		if (terminal->unicode || (uint8_t)text[i] < 0x80)
			buf_putc(raw_text, text[i]);
		else
			buf_printf(raw_text, "\\x%02x", (uint8_t)text[i]);
	}
	size_t start = column;
	column += text_put_clipped(safe, buf_string(raw_text), columns - column);
	if (look == LOOK_TITLE || look == LOOK_CHOSEN)
		buf_repeat(safe, ' ', columns - column);
	wattrset(stdscr, (int)terminal->looks[look]);
	mvwaddstr(stdscr, (int)row, (int)start, buf_string(safe));
	return column;
}

void terminal_show(struct terminal *terminal)
{
	touchwin(stdscr);
	wrefresh(stdscr);
	werase(stdscr);
	untouchwin(stdscr); /* or reading a key would show the empty screen */
}

void terminal_spoil(struct terminal *terminal)
{
	clearok(curscr, TRUE);
}

static int translate(struct terminal *terminal, int key)
{
	static const int keys[][2] = {
		{ KEY_UP, INPUT_UP },
		{ KEY_DOWN, INPUT_DOWN },
		{ KEY_LEFT, INPUT_LEFT },
		{ KEY_RIGHT, INPUT_RIGHT },
		{ KEY_PPAGE, INPUT_PAGE_UP },
		{ KEY_NPAGE, INPUT_PAGE_DOWN },
		{ KEY_HOME, INPUT_HOME },
		{ KEY_END, INPUT_END },
		{ KEY_BACKSPACE, INPUT_ERASE },
		{ 127, INPUT_ERASE },
		{ '\b', INPUT_ERASE },
		{ KEY_ENTER, '\n' },
		{ '\r', '\n' },
		{ KEY_F(1), INPUT_HELP },
		{ KEY_RESIZE, INPUT_NONE },
	};
	if (key == INPUT_CONTROL('Z')) {
		/* SIGSTOP, since this thread blocks the others: it returns only once we go on. */
		endwin();
		raise(SIGSTOP);
	}
	if (key == INPUT_CONTROL('Z') || key == INPUT_CONTROL('L')) {
		terminal_spoil(terminal);
		return INPUT_NONE;
	}
	for (size_t i = 0; i < PC_COUNT(keys); i++)
		if (key == keys[i][0])
			return keys[i][1];
	return key < 256 ? key : INPUT_OTHER;
}

int terminal_read(struct terminal *terminal, int timeout_ms, int wake_fd)
{
	int key = wgetch(stdscr);
	if (key != ERR)
		return translate(terminal, key);
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { wake_fd, POLLIN } };
	poll(fds, PC_COUNT(fds), timeout_ms);
	if (fds[0].revents & ~POLLIN)
		return INPUT_GONE;
	if (fds[1].revents)
		return INPUT_WOKEN;

	/* SIGWINCH may have gone to another thread. */
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
		is_term_resized(size.ws_row, size.ws_col))
		resizeterm(size.ws_row, size.ws_col);
	key = wgetch(stdscr);
	return key == ERR ? INPUT_NONE : translate(terminal, key);
}

#else

bool terminal_is_usable(void)
{
	return false;
}

void terminal_prepare(void)
{
}

struct pc_error *terminal_create(bool color, struct terminal **ret)
{
	return pc_error_new(PC_ERROR_UNSUPPORTED,
		PC_REMEDY("use --stdio, or build with libncurses-dev"),
		"this build has no browser");
}

/* No terminal can exist, so these are never called. */

void terminal_destroy(struct terminal *terminal)
{
}

size_t terminal_columns(const struct terminal *terminal)
{
	return 0;
}

size_t terminal_rows(const struct terminal *terminal)
{
	return 0;
}

bool terminal_has_unicode(const struct terminal *terminal)
{
	return false;
}

size_t terminal_put(struct terminal *terminal, size_t row, size_t column, enum look look,
	const char *text, size_t length)
{
	return column;
}

void terminal_show(struct terminal *terminal)
{
}

void terminal_spoil(struct terminal *terminal)
{
}

int terminal_read(struct terminal *terminal, int timeout_ms, int wake_fd)
{
	return INPUT_GONE;
}

#endif
