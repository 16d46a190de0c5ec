/* From a sample to its thread's name and to frames: places in objects. It names no function.
 *
 * Threads: a resolver holds one worker's caches. Any number of them may share an input.
 */
#pragma once

#include "perfdata/stack_cut.h"
#include "profile/input.h"

struct object_slot;
struct sample;
struct resolver;
struct task;

/** The object of an address that lies in no mapping. */
#define OBJECT_NONE UINT32_MAX

/** The most frames of one sample: more than fit in a record. */
#define RESOLVE_DEPTH_LIMIT 8192

struct frame {
	uint64_t address; /* at run time, as the sample has it */
	uint64_t offset; /* what the object's binary is asked for; without an object, the address */
	uint32_t object; /* its number in the input's tasks, or OBJECT_NONE */
	uint8_t mode;	 /* PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_USER... */
	bool is_return;	 /* it follows a call: name it by offset - 1, which is inside the call */
};

/** Leaf first. Borrowed until the resolver's next resolver_chain(). */
struct frames {
	const struct frame *items;
	uint32_t count;
	enum stack_cut cut; /* CUT_NONE also if max_depth ended it first */
};

PC_CHECKED struct pc_error *resolver_create(const struct input *input, struct resolver **ret);
void resolver_destroy(struct resolver *resolver);
PC_DEFINE_SCOPED(resolver)

/** Gives a thread as it was at a time. The answer is copied, and is believed only from its `from`
 * until its `until`. */
typedef const struct task *resolver_task_fn(
	void *context, uint32_t pid, uint32_t tid, uint64_t time);

/** For live tasks, which may not have heard of a change yet: asks find_task instead of them. */
void resolver_follow(struct resolver *resolver, resolver_task_fn *find_task, void *context);

/** Drops what it has cached. For live tasks: call it before each batch. */
void resolver_forget(struct resolver *resolver);

/** What a sample waits for: that this slot leaves this state. */
struct missing_names {
	struct object_slot *slot;
	uint32_t state;
};

/** For live tasks: whether the sample has JIT code whose names are worth waiting for. They have
 * then been asked for; see live_jit_ask(). Placing it now would leave that code unnamed. */
bool resolver_lacks_jit_names(struct resolver *resolver, const struct sample *sample, bool hurried,
	struct missing_names *ret);

/** The name of the sample's thread at the sample's time; ":TID" if it has none. Borrowed until
 * the next call. */
const char *resolver_comm(struct resolver *resolver, const struct sample *sample);

/** Places any address of the sample's process, such as its ip or a branch target. */
struct frame resolver_place(
	struct resolver *resolver, const struct sample *sample, uint8_t mode, uint64_t address);

/** The sample's call chain without its context markers, at most max_depth (1 or more) frames of
 * it. A copied user stack is unwound here. A sample without a chain gives one frame, its ip. */
struct frames resolver_chain(
	struct resolver *resolver, const struct sample *sample, uint32_t max_depth);

/* For a caller that keeps answers itself. They hold for one thread while its task does, and until
 * the epoch changes. */

uint64_t resolver_epoch(const struct resolver *resolver);

/** The sample's thread at the sample's time. Borrowed until the next call. */
const struct task *resolver_task(struct resolver *resolver, const struct sample *sample);

/** Addresses that are all placed alike. It never holds a call chain's context marks. */
struct address_range {
	uint64_t start, size;
	uint64_t delta; /* from an address to its offset */
	uint32_t object;
};

/** As resolver_place(), and gives the range around the address. That is empty where each address
 * must be asked for: in JIT code, in a guest, and where nothing is mapped. */
struct frame resolver_place_in_range(struct resolver *resolver, const struct sample *sample,
	uint8_t mode, uint64_t address, struct address_range *ret);
