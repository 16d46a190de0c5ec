/* The names of the flags and other constants that system calls take. Threads: any. */
#pragma once

#include "base/buf.h"

struct constant_set;

/** The set that a type of sys/syscall_signatures.h names, or NULL. */
const struct constant_set *constant_set_find(const char *type);

/** Appends "O_RDONLY|O_CLOEXEC". Bits without a name follow as a number. */
void constant_set_put(struct buf *out, const struct constant_set *set, uint64_t value, bool is_arm);

/** Appends "SIGINT", "SIGRT_3", or the number. */
void constant_put_signal(struct buf *out, int signal);
