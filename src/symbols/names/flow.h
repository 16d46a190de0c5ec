/* What a few bytes of machine code tell of the flow of control, on x86 and arm64. Threads: any. */
#pragma once

#include "base/macros.h"

/** Whether the instruction that ends at size surely runs on into what follows, perhaps over
 * padding. False for any that may return, jump or call, and on other machines. */
bool flow_runs_on(uint16_t machine, const uint8_t *code, size_t size);

/** Whether a whole instruction can be this one byte, and the last of a function. */
bool flow_may_be_return(uint16_t machine, uint8_t byte);

/** Whether code starts with the system call that ends a signal handler. */
bool flow_is_sigreturn(uint16_t machine, const uint8_t *code, size_t size);
