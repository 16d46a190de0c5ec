/* The screen and the keyboard, through ncurses.
 *
 * A process has one terminal. It is restored on destroying, and on any signal that kills.
 * Threads: one at a time, and any.
 */
#pragma once

#include "base/error.h"

struct terminal;

/** Keys beyond single bytes. */
enum {
	INPUT_NONE = -1, /* the time is up, or the size has changed */
	INPUT_WOKEN = -2,
	INPUT_GONE = -3,
	INPUT_UP = 256,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_HOME,
	INPUT_END,
	INPUT_ERASE,
	INPUT_HELP,
	INPUT_OTHER,
};
#define INPUT_CONTROL(letter) ((letter)&0x1f)
#define INPUT_ESCAPE 27

enum look {
	LOOK_PLAIN,
	LOOK_STRONG,
	LOOK_TITLE,
	LOOK_CHOSEN,
	LOOK_HOT,
	LOOK_WARM,
	LOOK_NOTE,
	LOOK_COUNT
};

/** Whether standard input and output are a terminal that we can draw on. */
bool terminal_is_usable(void);

/** Takes the character set from the environment. Call it first, while there is only one thread. */
void terminal_prepare(void);

PC_CHECKED struct pc_error *terminal_create(bool color, struct terminal **ret);
void terminal_destroy(struct terminal *terminal);

size_t terminal_columns(const struct terminal *terminal);
size_t terminal_rows(const struct terminal *terminal);
bool terminal_has_unicode(const struct terminal *terminal);

/** Draws length untrusted bytes from a column on, as far as they fit. A look with a background
 * fills the rest of the row. Returns the column after the text. */
size_t terminal_put(struct terminal *terminal, size_t row, size_t column, enum look look,
	const char *text, size_t length);

/** Shows what was drawn, and starts an empty screen. */
void terminal_show(struct terminal *terminal);

/** Has the next showing paint everything, for when something else has written there. */
void terminal_spoil(struct terminal *terminal);

/** Waits for a key, until timeout_ms have passed or wake_fd (which may be -1) is readable. It sees
 * to Ctrl-Z and Ctrl-L itself. */
int terminal_read(struct terminal *terminal, int timeout_ms, int wake_fd);
