/* Keeps one copy of each distinct stack, in a table of a fixed size. */
#include "spans/stack.h"

#include "base/atomics.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/intern.h"
#include "perfdata/header.h"
#include "profile/object_jobs.h"
#include "profile/unwinder.h"
#include "tasks/tasks.h"

#define LEAST_BYTES ((size_t)4 << 10)

#define JIT_WAIT_NS (20 * NS_PER_MS)
#define JIT_REST_NS (10 * JIT_WAIT_NS)

struct span_stacks {
	struct intern stacks;
	/** The stack at hand. It is compared as bytes, so its padding stays zero. */
	struct span_stack *draft;
	uint64_t input_hash; /* of the draft's input */
	uint64_t refused;    /* a gauge */
	uint64_t jit_rest_until_ns;
	bool holds_objects;
};

static size_t stack_bytes(uint32_t depth)
{
	return sizeof(struct span_stack) + depth * sizeof(struct frame);
}

struct pc_error *span_stacks_create(size_t max_bytes, struct span_stacks **ret)
{
	PC_SCOPED(span_stacks) struct span_stacks *stacks = calloc(1, sizeof(*stacks));
	PC_TRY_ALLOC(stacks);
	PC_TRY_ALLOC(stacks->draft = calloc(1, stack_bytes(RESOLVE_DEPTH_LIMIT)));
	PC_TRY_ALLOC(intern_init_fixed(&stacks->stacks, PC_MAX(max_bytes, LEAST_BYTES)));
	*ret = PC_MOVE(stacks);
	return NULL;
}

/** Tells whether there was any. */
static bool visit_transient_objects(
	const struct span_stack *stack, void (*visit)(const struct object *object))
{
	bool found = false;
	for (uint32_t at = stack->kernel_depth; at < stack->depth; at++) {
		if (stack->frames[at].object == OBJECT_NONE)
			continue;
		const struct object *object =
			tasks_object(stack->input->tasks, stack->frames[at].object);
		if (object->transient)
			visit(object);
		found |= object->transient;
	}
	return found;
}

static const struct span_stack *stack_at(const struct span_stacks *stacks, uint32_t number)
{
	return (const struct span_stack *)intern_at(&stacks->stacks, number);
}

void span_stacks_destroy(struct span_stacks *stacks)
{
	if (!stacks)
		return;
	for (uint32_t at = 0; stacks->holds_objects && at < stacks->stacks.entries.count; at++)
		visit_transient_objects(stack_at(stacks, at), object_release);
	intern_deinit(&stacks->stacks);
	free(stacks->draft);
	free(stacks);
}

/** A walk through code without frame pointers ends in whatever the register held. Such values name
 * nothing, and would make every stack a distinct one. */
static struct frames without_strays(struct frames frames)
{
	for (; frames.count; frames.count--, frames.cut = CUT_ASTRAY) {
		const struct frame *last = &frames.items[frames.count - 1];
		if (last->object != OBJECT_NONE || !last->is_return ||
			last->mode != PERF_RECORD_MISC_USER)
			break;
	}
	return frames;
}

static void fill_draft(struct span_stacks *stacks, const struct input *input, struct frames frames,
	uint32_t max_depth)
{
	struct span_stack *draft = stacks->draft;
	if (draft->input != input) {
		/* Objects are numbered for each input, whose address differs from run to run. */
		stacks->input_hash = input->path ? hash_bytes(input->path, strlen(input->path)) : 0;
		draft->input = input;
	}
	draft->depth = frames.count;
	draft->cut = frames.cut;
	draft->kernel_depth = 0;
	while (draft->kernel_depth < frames.count &&
		frames.items[draft->kernel_depth].mode == PERF_RECORD_MISC_KERNEL)
		draft->kernel_depth++;
	draft->is_broken = !draft->with_inlines &&
		(frames.cut == CUT_ASTRAY ||
			(frames.count == draft->kernel_depth + 1 && frames.count < max_depth));
	for (uint32_t at = 0; at < frames.count; at++) {
		struct frame *frame = &draft->frames[at];
		frame->offset = frames.items[at].offset;
		frame->object = frames.items[at].object;
		frame->mode = frames.items[at].mode;
		frame->is_return = frames.items[at].is_return;
	}
	uint64_t hash = hash_bytes(draft->frames, frames.count * sizeof(struct frame));
	draft->hash =
		hash_combine(hash ^ stacks->input_hash, frames.cut << 1 | draft->with_inlines) ?: 1;
}

/* JIT code has names only if its files were read after the sample was taken. Steps must keep their
 * order, so a lane cannot set the sample aside, as top does. It waits for a reading instead, which
 * then serves all that the ring holds of that process. A wait in vain is followed by a rest, so
 * that files which are slow to read cost names and not events. */
static void await_jit_names(
	struct span_stacks *stacks, struct resolver *resolver, const struct sample *sample)
{
	struct missing_names missing;
	if (!resolver_lacks_jit_names(resolver, sample, false, &missing))
		return;
	uint64_t now_ns = clock_now_ns();
	if (now_ns < stacks->jit_rest_until_ns)
		return;
	while (resolver_lacks_jit_names(resolver, sample, true, &missing))
		if (!object_slot_wait(missing.slot, missing.state, now_ns + JIT_WAIT_NS) ||
			clock_now_ns() >= now_ns + JIT_WAIT_NS) {
			stacks->jit_rest_until_ns = now_ns + JIT_REST_NS;
			return;
		}
}

const struct span_stack *span_stacks_add(struct span_stacks *stacks, const struct input *input,
	struct resolver *resolver, const struct sample *sample, uint32_t max_depth)
{
	if (!sample->depth && !sample_is_raw(sample))
		return NULL;
	if (input->live_jit)
		await_jit_names(stacks, resolver, sample);
	stacks->draft->with_inlines =
		sample_attr_is_raw(&input->header->events.items[sample->event].attr);
	fill_draft(stacks, input, without_strays(resolver_chain(resolver, sample, max_depth)),
		max_depth);
	const struct span_stack *draft = stacks->draft;
	size_t known = stacks->stacks.entries.count;
	uint32_t number = intern_add_hashed(
		&stacks->stacks, draft, stack_bytes(draft->depth), (uint32_t)draft->hash);
	if (PC_UNLIKELY(number == INTERN_NONE)) {
		gauge_set(&stacks->refused, stacks->refused + 1);
		return NULL;
	}
	if (PC_UNLIKELY(number == known))
		stacks->holds_objects |= visit_transient_objects(draft, object_hold);
	return stack_at(stacks, number);
}

uint64_t span_stacks_refused(const struct span_stacks *stacks)
{
	return gauge_read(&stacks->refused);
}
