/* Help text, made from the command and option tables. Threads: any. */
#pragma once

#include "cmd/command.h"

/** Appends what `percore COMMAND --help` prints. */
void help_describe_command(const struct command *command, struct buf *out);
