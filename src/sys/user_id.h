/* The users of this machine. Threads: any. */
#pragma once

#include "base/error.h"

/** The id of a user who is given by name or by number. Errors: PC_ERROR_USAGE. */
PC_CHECKED struct pc_error *user_find(const char *user, uint32_t *ret_uid);
