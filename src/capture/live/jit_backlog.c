/* A queue of decoded samples, each followed by its call chain, its registers, its raw data and
 * the arguments that a USDT site has on the stack. */
#include "capture/live/jit_backlog.h"

#include "base/clock.h"
#include "perfdata/sample.h"
#include "profile/live_jit.h"

/* The lane does not drain its ring meanwhile. A reading takes well under a millisecond. */
#define REFRESH_WAIT_NS (100 * NS_PER_MS)

static size_t register_bytes(const struct sample_regs *registers)
{
	return registers->values ?
		(size_t)__builtin_popcountll(registers->mask) * sizeof(uint64_t) :
		0;
}

/* A stack that was copied with the user's registers has been unwound. */
static size_t argument_bytes(const struct sample_extras *extras)
{
	return extras->user_regs.values ? 0 : extras->stack_size;
}

static size_t held_size(const struct sample *sample)
{
	const struct sample_extras *extras = sample_extras(sample);
	return sizeof(*sample) + sample->depth * sizeof(uint64_t) +
		register_bytes(&extras->intr_regs) + register_bytes(&extras->user_regs) +
		pc_align_up(extras->raw_size + argument_bytes(extras), sizeof(uint64_t));
}

static struct sample *held_at(const struct jit_backlog *backlog, size_t at)
{
	struct sample *sample = (struct sample *)(void *)(backlog->held.bytes + at);
	const loose_u64 *next = (const loose_u64 *)(sample + 1);
	if (sample->callchain)
		sample->callchain = next;
	next += sample->depth;
	struct sample_regs *both[] = { &sample->extras.intr_regs, &sample->extras.user_regs };
	for (size_t i = 0; i < PC_COUNT(both); i++) {
		both[i]->values = both[i]->values ? next : NULL;
		next += register_bytes(both[i]) / sizeof(*next);
	}
	sample->extras.raw = sample->extras.raw ? (const uint8_t *)next : NULL;
	sample->extras.stack =
		sample->extras.stack_size ? (const uint8_t *)next + sample->extras.raw_size : NULL;
	return sample;
}

bool jit_backlog_add(struct jit_backlog *backlog, const struct sample *sample)
{
	/* All the room is taken at once, and costs memory only as far as it is used. */
	struct buf *held = &backlog->held;
	if (held->size + held_size(sample) >= JIT_BACKLOG_BYTES ||
		!buf_room(held, JIT_BACKLOG_BYTES - 1 - held->size))
		return false;
	struct sample copy = *sample;
	struct sample_extras *extras = &copy.extras;
	*extras = *sample_extras(sample);
	extras->counters = (struct sample_counters){ 0 };
	extras->branches = NULL;
	extras->branch_count = 0;
	extras->stack_size = argument_bytes(extras);
	buf_add(held, &copy, sizeof(copy));
	buf_add(held, sample->callchain, sample->depth * sizeof(uint64_t));
	buf_add(held, extras->intr_regs.values, register_bytes(&extras->intr_regs));
	buf_add(held, extras->user_regs.values, register_bytes(&extras->user_regs));
	buf_add(held, extras->raw, extras->raw_size);
	buf_add(held, extras->stack, extras->stack_size);
	buf_repeat(held, '\0', -(extras->raw_size + extras->stack_size) % sizeof(uint64_t));
	return true;
}

/** Whether the sample has its names by the deadline. */
static bool await_names(
	struct resolver *resolver, const struct sample *sample, uint64_t deadline_ns)
{
	struct missing_names missing;
	while (resolver_lacks_jit_names(resolver, sample, deadline_ns, &missing))
		if (!deadline_ns || clock_now_ns() >= deadline_ns ||
			!object_slot_wait(missing.slot, missing.state, deadline_ns))
			return false;
	return true;
}

/* All the processes are asked for before any is waited for, so that they are read side by side. */
static void hurry(const struct jit_backlog *backlog, struct resolver *resolver)
{
	struct missing_names missing;
	for (size_t at = 0; at < backlog->held.size; at += held_size(held_at(backlog, at)))
		resolver_lacks_jit_names(resolver, held_at(backlog, at), true, &missing);
}

struct pc_error *jit_backlog_retry(struct jit_backlog *backlog, struct resolver *resolver,
	enum jit_urgency urgency, jit_backlog_count_fn *count, void *context)
{
	struct buf *held = &backlog->held;
	if (!held->size)
		return NULL;
	resolver_forget(resolver);
	uint64_t deadline_ns = 0;
	if (urgency == JIT_FOR_END || (urgency == JIT_FOR_REFRESH && !backlog->waited_in_vain)) {
		hurry(backlog, resolver);
		deadline_ns = clock_now_ns() +
			(urgency == JIT_FOR_END ? LIVE_JIT_WAIT_MS * NS_PER_MS : REFRESH_WAIT_NS);
	}
	size_t at = 0;
	struct pc_error *error = NULL;
	while (at < held->size && !error) {
		const struct sample *sample = held_at(backlog, at);
		if (!await_names(resolver, sample, deadline_ns) && urgency != JIT_FOR_END)
			break;
		error = count(context, sample);
		at += held_size(sample);
	}
	held->size -= at;
	if (at)
		memmove(held->bytes, held->bytes + at, held->size);
	backlog->waited_in_vain = !at && (backlog->waited_in_vain || deadline_ns);
	return error;
}

uint64_t jit_backlog_oldest_ns(const struct jit_backlog *backlog)
{
	return held_at(backlog, 0)->time;
}

void jit_backlog_deinit(struct jit_backlog *backlog)
{
	buf_deinit(&backlog->held);
}
