/* Manual pages in roff, made from the command and option tables. Threads: any. */
#pragma once

#include "cmd/command.h"

/** Appends percore-COMMAND(1), or percore(1) for NULL. */
void manual_describe(const struct command *command, struct buf *out);
