/* What each system call does to the table of a process's descriptors.
 *
 * Threads: any, once it is filled in.
 */
#pragma once

#include "spans/descriptors.h"
#include "sys/syscalls.h"

/** A call, apart from its arguments. */
struct descriptor_call {
	uint8_t role; /* 0 if it never changes the table; else only descriptor_effect_of() knows */
	uint8_t places; /* a bit for each argument that is a descriptor */
	bool returns_one;
	bool forks;
};

struct descriptor_calls {
	struct descriptor_call calls[2][SYSCALL_NUMBER_LIMIT]; /* [is_32_bit][number] */
	bool is_known[2];				       /* the ABI has a table of names */
};

void descriptor_calls_init(struct descriptor_calls *calls, const char *arch);

static inline struct descriptor_call descriptor_call_of(
	const struct descriptor_calls *calls, bool is_32_bit, int64_t number)
{
	return (uint64_t)number < SYSCALL_NUMBER_LIMIT ? calls->calls[is_32_bit][number] :
							 (struct descriptor_call){ 0 };
}

enum effect_kind {
	EFFECT_NONE,
	EFFECT_MAKE,	/* the result is a new descriptor */
	EFFECT_COPY,	/* the result is a copy of source */
	EFFECT_CLOSE,	/* it may close those in the range */
	EFFECT_FLAG,	/* it says whether those in the range survive an exec */
	EFFECT_ADDRESS, /* it gives the socket in the range an address */
	EFFECT_EXEC,
	EFFECT_FORK,	/* it may start a process with a copy of the table */
	EFFECT_UNSHARE, /* from now on, sharing a pid is not the same as sharing a table */
	EFFECT_EXIT,	/* it ends one thread */
};

struct descriptor_effect {
	enum effect_kind kind;
	bool has_range; /* for EFFECT_COPY: it replaces the descriptor in the range */
	uint32_t first, last;
	int source;
	bool survives_exec;	     /* the result, or those in the range */
	struct descriptor_name name; /* for EFFECT_MAKE; the text is static, or NULL */
};

struct descriptor_effect descriptor_effect_of(
	struct descriptor_call call, const uint64_t *arguments);

/** Whether numbers in the range may stand for other files, or for none, after the call. */
static inline bool descriptor_effect_replaces(const struct descriptor_effect *effect)
{
	return effect->has_range && effect->kind != EFFECT_FLAG && effect->kind != EFFECT_ADDRESS;
}
