/* next_room()(DEPTH) makes a random chain of DEPTH calls among 16 functions, and then calls
 * dead_end(), which the includer defines. */
#pragma once

#include "workload.h"

static void dead_end(void);

typedef void room_fn(int depth);
static room_fn *next_room(void);

static uint64_t seed = 1;

#define ROOM(name)                               \
	static WHOLE void room_##name(int depth) \
	{                                        \
		if (depth > 1)                   \
			next_room()(depth - 1);  \
		else                             \
			dead_end();              \
		KEEP_FRAME();                    \
	}
#define ROOMS(row) ROOM(row##0) ROOM(row##1) ROOM(row##2) ROOM(row##3)
#define DOORS(row) room_##row##0, room_##row##1, room_##row##2, room_##row##3

ROOMS(a)
ROOMS(b)
ROOMS(c)
ROOMS(d)

static room_fn *next_room(void)
{
	static room_fn *const doors[] = { DOORS(a), DOORS(b), DOORS(c), DOORS(d) };
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return doors[seed >> 60];
}
