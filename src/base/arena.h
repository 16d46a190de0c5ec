/* Memory for many small things that die together. A zeroed arena is empty.
 *
 * What it hands out never moves, and lives until arena_deinit(). Each call gives NULL without
 * memory. Threads: one at a time.
 */
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
	size_t total_bytes; /* taken from the allocator so far */
};

/** Zeroed room for count items, aligned to 8 bytes. */
PC_CHECKED void *arena_alloc(struct arena *arena, size_t count, size_t item_size);

/** The same for size bytes that are not zeroed. */
PC_CHECKED void *arena_room(struct arena *arena, size_t size);
PC_CHECKED void *arena_copy(struct arena *arena, const void *bytes, size_t size);

/** Copies exactly length bytes and adds a terminator. */
PC_CHECKED char *arena_text(struct arena *arena, const char *text, size_t length);
PC_CHECKED char *arena_string(struct arena *arena, const char *text);
PC_CHECKED PC_PRINTF(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/** Takes over all that other holds, and leaves other empty. */
void arena_adopt(struct arena *arena, struct arena *other);
void arena_deinit(struct arena *arena);
