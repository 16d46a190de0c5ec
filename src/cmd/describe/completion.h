/* Shell completion scripts, made from the command and option tables. Threads: any. */
#pragma once

#include "base/buf.h"

void completion_for_bash(struct buf *out);
void completion_for_zsh(struct buf *out);
void completion_for_fish(struct buf *out);
