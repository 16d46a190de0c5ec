/* Release by scope: a variable's destructor runs on every way out of its block.
 *
 * Give such a variable a value where it is declared, and keep goto out of its function.
 */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/** Follows the declaration of NAME_destroy(struct NAME *), which must accept NULL. */
#define PC_DEFINE_SCOPED(name)                                       \
	static inline void name##_destroy_scoped(struct name **slot) \
	{                                                            \
		name##_destroy(*slot);                               \
	}

/** Marks a struct NAME * that is destroyed when it leaves scope. */
#define PC_SCOPED(name) __attribute__((cleanup(name##_destroy_scoped)))

/** Marks a struct held by value, on which NAME_deinit() runs when it leaves scope. */
#define PC_DEINIT(name) __attribute__((cleanup(name##_deinit)))

/** Hands a scoped pointer to a new owner, and leaves NULL behind. */
#define PC_MOVE(pointer)                        \
	({                                      \
		__auto_type moved_ = (pointer); \
		(pointer) = NULL;               \
		moved_;                         \
	})

static inline void pc_free_scoped(void *slot)
{
	free(*(void **)slot);
}
#define PC_AUTO_FREE __attribute__((cleanup(pc_free_scoped)))

/** Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
static inline void pc_close(int *fd)
{
	if (*fd < 0)
		return;
	int saved = errno;
	close(*fd);
	errno = saved;
	*fd = -1;
}
#define PC_AUTO_CLOSE __attribute__((cleanup(pc_close)))

/** Hands a scoped descriptor to a new owner, and leaves -1 behind. */
static inline int pc_move_fd(int *fd)
{
	int moved = *fd;
	*fd = -1;
	return moved;
}
