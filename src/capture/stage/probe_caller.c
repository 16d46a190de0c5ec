/* Rewrites the samples of probes at the starts of functions. */
#include "capture/stage/probe_caller.h"

#include "capture/stage/layouts.h"
#include "perfdata/record_iter.h"
#include "perfdata/stack_cut.h"

enum {
	OUT_BYTES = 1 << 18,
	CALLER_AT = 2, /* in the chain: after the mark of user space, and the function */
	ARM64_LINK_REGISTER = 30,
	SMALLEST_PAGE = 4096,
};

struct caller_stage {
	struct sink sink;
	const struct plan *plan;
	struct event_layouts layouts; /* of the samples as the kernel writes them */
};

struct caller_lane {
	const struct caller_stage *stage;
	const struct outlet *next;
	size_t size;
	uint8_t out[OUT_BYTES];
};

static struct caller_stage *stage_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct caller_stage, sink);
}

/* Gives 0 if there is none to add. Linux 6.12 adds it itself where the function starts by making a
 * frame. After a tail call from a function with a return probe, the address is that of the kernel's
 * trampoline, which starts a page. */
static uint64_t missing_caller(const struct plan_event *event, const struct sample *sample)
{
	const struct sample_extras *extras = sample_extras(sample);
	uint64_t caller = 0;
	if (!plan_event_copies_caller(event))
		sample_register(&extras->user_regs, ARM64_LINK_REGISTER, &caller);
	else if (extras->stack_size)
		memcpy(&caller, extras->stack, event->spec->probe.caller_bytes);
	if (sample->depth < CALLER_AT || sample_defers_frames(sample) ||
		caller % SMALLEST_PAGE == 0)
		return 0;
	return sample->depth > CALLER_AT && sample->callchain[CALLER_AT] == caller ? 0 : caller;
}

static uint8_t *put_range(uint8_t *out, const void *from, const void *to)
{
	return mempcpy(out, from, (size_t)((const uint8_t *)to - (const uint8_t *)from));
}

static struct pc_error *put_sample(
	struct caller_lane *state, size_t index, const struct perf_record *record)
{
	const struct plan_event *event = &state->stage->plan->events.items[index];
	struct sample sample;
	PC_TRY(sample_parse(&state->stage->layouts.items[index], record, &sample));
	const loose_u64 *chain = sample.callchain, *chain_end = chain + sample.depth;
	const uint8_t *rest = (const uint8_t *)chain_end, *end = record->bytes + record->size;
	uint64_t caller = missing_caller(event, &sample);
	/* A chain at the limit stays as long as it is, which is how readers know that it is cut. */
	bool is_full = sample.depth > stack_frame_limit(&event->attr);
	if (is_full && sample.depth == CALLER_AT)
		caller = 0;
	uint64_t depth = sample.depth + (caller && !is_full);

	uint8_t *start = state->out + state->size,
		*out = put_range(start, record->bytes, chain - 1);
	out = mempcpy(out, &depth, sizeof(depth));
	if (caller) {
		out = put_range(out, chain, chain + CALLER_AT);
		out = mempcpy(out, &caller, sizeof(caller));
		out = put_range(out, chain + CALLER_AT, chain_end - is_full);
	} else {
		out = put_range(out, chain, chain_end);
	}
	/* The copy has its size before it, and the size that is in use after it. */
	const uint8_t *copy = sample_extras(&sample)->stack;
	if (copy) {
		out = put_range(out, rest, copy - sizeof(uint64_t));
		rest = copy + 2 * sizeof(uint64_t);
	}
	uint16_t size = (uint16_t)(put_range(out, rest, end) - start);
	memcpy(start + offsetof(struct perf_event_header, size), &size, sizeof(size));
	state->size += size;
	return NULL;
}

static struct pc_error *pass_on(struct caller_lane *state)
{
	const struct batch batch = { state->out, state->size };
	state->size = 0;
	return batch.size ? outlet_pass(state->next, batch) : NULL;
}

static struct pc_error *on_batch(void *context, struct batch batch)
{
	struct caller_lane *state = context;
	const struct caller_stage *stage = state->stage;
	record_for_each (record, batch.bytes, batch.size) {
		if (state->size + record->size + sizeof(uint64_t) > OUT_BYTES)
			PC_TRY(pass_on(state));
		bool is_sample = record->type == PERF_RECORD_SAMPLE;
		size_t event = is_sample ? event_layouts_find(&stage->layouts, record->bytes) : 0;
		if (is_sample && stage->plan->events.items[event].lacks_caller) {
			PC_TRY(put_sample(state, event, record));
		} else {
			memcpy(state->out + state->size, record->bytes, record->size);
			state->size += record->size;
		}
	}
	return pass_on(state);
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	struct caller_stage *stage = stage_of(sink);
	PC_TRY(event_layouts_init(&stage->layouts, setup));
	for (size_t i = 0; i < stage->plan->events.count; i++) {
		const struct perf_event_attr attr = plan_event_attr(&stage->plan->events.items[i]);
		sample_layout_init(&stage->layouts.items[i], &attr);
	}
	return NULL;
}

static struct pc_error *on_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct caller_lane *state = *ret_state = calloc(1, sizeof(*state));
	PC_TRY_ALLOC(state);
	state->stage = stage_of(sink);
	state->next = next;
	return NULL;
}

static struct pc_error *on_lane_close(void *state)
{
	free(state);
	return NULL;
}

struct pc_error *probe_caller_stage_create(const struct plan *plan, struct sink **ret)
{
	static const struct sink_ops ops = { .begin = on_begin,
		.lane_open = on_lane_open,
		.batch = on_batch,
		.lane_close = on_lane_close };
	bool is_needed = false;
	vec_for_each (event, &plan->events)
		is_needed |= event->lacks_caller;
	if (!is_needed)
		return NULL;
	struct caller_stage *stage = calloc(1, sizeof(*stage));
	PC_TRY_ALLOC(stage);
	*stage = (struct caller_stage){ { &ops }, plan };
	*ret = &stage->sink;
	return NULL;
}

void probe_caller_stage_destroy(struct sink *stage)
{
	if (!stage)
		return;
	event_layouts_deinit(&stage_of(stage)->layouts);
	free(stage_of(stage));
}
