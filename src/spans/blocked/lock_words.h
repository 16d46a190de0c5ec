/* Whether a function's name says that it takes a lock. Threads: any. */
#pragma once

enum lock_likeness {
	LOCK_UNLIKE,
	LOCK_RELATED, /* it speaks of a lock, and may as well hold one: hold_lock, LockBuffer */
	LOCK_TAKER,   /* LockAcquire, wait_for_mutex, Mutex::lock, lock_shared */
};

/** Goes by the words of the function's own name, without its scope and its parameters. */
enum lock_likeness lock_likeness(const char *function);
