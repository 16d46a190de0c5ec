/* The channel of --control: words in, one "ack" out for each. Threads: one at a time. */
#pragma once

#include "base/error.h"

enum control_word {
	CONTROL_NONE, /* no whole line is waiting */
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_SNAPSHOT,
	CONTROL_PING,
	CONTROL_STOP,
	CONTROL_UNKNOWN,
};

struct control {
	int fd, ack_fd; /* fd is -1 without a channel, or once its writer has gone */
	char line[64];
	size_t length;
};

#define CONTROL_CLOSED ((struct control){ .fd = -1, .ack_fd = -1 })

/** channel is "fifo:CTL[,ACK]" or "fd:CTL[,ACK]". Call control_deinit() even if this fails. */
PC_CHECKED struct pc_error *control_init(struct control *control, const char *channel);
void control_deinit(struct control *control);

/** Never blocks. control->line holds the word until the next call. */
enum control_word control_next(struct control *control);
void control_acknowledge(const struct control *control);
