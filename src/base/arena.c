/* A bump allocator over a list of blocks. */
#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

enum { LEAST_BLOCK = 1024, LARGEST_BLOCK = 8 << 20 };

struct arena_block {
	struct arena_block *older;
	char bytes[];
};

static void *take(struct arena *arena, size_t size, size_t alignment)
{
	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size_t padding = -(uintptr_t)arena->next & (alignment - 1);
	if (arena->next && padding + size <= arena->left) {
		char *start = arena->next + padding;
		arena->next = start + size;
		arena->left -= padding + size;
		return start;
	}

	/* Blocks double, so that an arena of a few names stays small. */
	size_t room = PC_MIN(PC_MAX(arena->total_bytes, LEAST_BLOCK), LARGEST_BLOCK);
	room = PC_MAX(room, size);
	struct arena_block *block = pages_prefer_huge(malloc(sizeof(*block) + room));
	if (!block)
		return NULL;
	block->older = arena->blocks;
	arena->blocks = block;
	arena->total_bytes += room;
	if (room - size >= arena->left) {
		arena->next = block->bytes + size;
		arena->left = room - size;
	}
	return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t count, size_t item_size)
{
	size_t size;
	if (__builtin_mul_overflow(count, item_size, &size))
		return NULL;
	void *bytes = take(arena, size, 8);
	return bytes ? memset(bytes, 0, size) : NULL;
}

void *arena_room(struct arena *arena, size_t size)
{
	return take(arena, size, 8);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = take(arena, size, 8);
	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
	char *copy = take(arena, length + 1, 1);
	if (!copy)
		return NULL;
	copy[length] = '\0';
	return length ? memcpy(copy, text, length) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return arena_text(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	char *text;
	va_list args;
	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		return NULL;
	char *copy = arena_text(arena, text, (size_t)length);
	free(text);
	return copy;
}

void arena_adopt(struct arena *arena, struct arena *other)
{
	struct arena_block **last = &other->blocks;
	while (*last)
		last = &(*last)->older;
	*last = arena->blocks;
	arena->blocks = other->blocks;
	arena->total_bytes += other->total_bytes;
	*other = (struct arena){ 0 };
}

void arena_deinit(struct arena *arena)
{
	for (struct arena_block *block = arena->blocks, *older; block; block = older) {
		older = block->older;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
