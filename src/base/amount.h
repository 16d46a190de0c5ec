/* Amounts as they stand in a sentence, whatever the locale. Threads: any. */
#pragma once

#include "base/buf.h"

/** "1 core", "1,024 cores". */
void amount_put_count(struct buf *out, uint64_t count, const char *noun);

/** "32 KiB", "35.8 MiB". */
void amount_put_size(struct buf *out, uint64_t bytes);

/** "1.23 s", "45.6 ms": three digits or so. */
void amount_put_time(struct buf *out, uint64_t ns);
