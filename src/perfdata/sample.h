/* The one parser of sample records, driven by a layout that is compiled from the event's attr.
 *
 * A sample borrows from its record. Threads: any; a layout is immutable.
 */
#pragma once

#include "perfdata/format.h"

/** A pid, tid or CPU that the record does not carry. */
#define SAMPLE_NO_ID UINT32_MAX

struct sample_layout {
	uint64_t sample_type, read_format, branch_sample_type;
	uint64_t regs_user_mask, regs_intr_mask;
	uint64_t fixed_period; /* of samples without a period field */
	bool aggregated;       /* see ATTR_MARK_AGGREGATED */
	bool true_build_ids;   /* MISC_MMAP_BUILD_ID cannot have leaked into its records */

	/* Offsets from the start of a sample record, or 0 where it lacks the field. They hold in
	 * any record of at least fixed_size bytes. The tid is at pid_at + 4. id_at is the
	 * IDENTIFIER if there is one; plain_id_at is PERF_SAMPLE_ID's own field. */
	uint8_t id_at, plain_id_at, ip_at, pid_at, time_at, addr_at, cpu_at, period_at;
	uint8_t fixed_size; /* with the header; the parts of varying size follow */

	/* The same for the trailer of every other kernel record, counted back from its end. */
	uint8_t id_back, plain_id_back, pid_back, time_back, cpu_back;
	uint8_t trailer_size;
};

struct branch_entry {
	loose_u64 from, to;
	loose_u64 flags; /* as in struct perf_branch_entry */
};

/** The counters that a sample read: see sample_counter(). */
struct sample_counters {
	const loose_u64 *values;
	uint32_t count;
	uint8_t stride;	 /* words from one value to the next */
	uint8_t id_word; /* words from a value to its id; 0 if there are no ids */
};

struct sample_regs {
	const loose_u64 *values; /* one for each bit of mask, from the lowest; NULL if abi is 0 */
	uint64_t abi, mask;
};

/** What few events carry. Fields that the event lacks are 0. */
struct sample_extras {
	struct sample_counters counters;
	const uint8_t *raw;
	uint32_t raw_size;
	uint32_t branch_count;
	const struct branch_entry *branches; /* the newest first */
	struct sample_regs user_regs, intr_regs;
	const uint8_t *stack;
	uint64_t stack_size; /* the bytes in use, from the stack pointer up */
	uint64_t weight;
	uint16_t weight2, weight3; /* with SAMPLE_WEIGHT_STRUCT */
	uint64_t data_src, transaction, phys_addr, cgroup, data_page_size, code_page_size;
};

/** Whether an event's stacks are copied to be unwound, which takes the registers too. A copy
 * without them holds the arguments of a USDT site. */
static inline bool sample_attr_is_raw(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER &&
		attr->sample_type & PERF_SAMPLE_REGS_USER;
}

struct sample {
	uint64_t id, ip, time, addr; /* 0 if absent */
	uint64_t period;
	uint64_t count;		/* samples that this one stands for: 1 unless aggregated */
	uint32_t pid, tid, cpu; /* SAMPLE_NO_ID if absent */
	uint32_t event;		/* its place in the header's events; sample_parse() leaves 0 */
	uint16_t misc;
	uint8_t cpumode;	    /* PERF_RECORD_MISC_KERNEL, _USER, ... */
	bool has_extras;	    /* if false, extras is not initialised: use sample_extras() */
	uint32_t depth;		    /* entries of callchain, context marks included */
	const loose_u64 *callchain; /* leaf first; NULL if the event has none */
	struct sample_extras extras;
};

#define SAMPLE_EXTRAS                                                                            \
	(PERF_SAMPLE_READ | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | \
		PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC |             \
		PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR |        \
		SAMPLE_CGROUP | SAMPLE_DATA_PAGE_SIZE | SAMPLE_CODE_PAGE_SIZE |                  \
		SAMPLE_WEIGHT_STRUCT)

void sample_layout_init(struct sample_layout *layout, const struct perf_event_attr *attr);

/** The sample's extras, which are all 0 if it has none. */
const struct sample_extras *sample_extras(const struct sample *sample);

/* The slow halves of sample_parse(). */
PC_CHECKED PC_NEVER_NULL struct pc_error *sample_too_short(const struct perf_record *record);
PC_CHECKED struct pc_error *sample_parse_rest(const struct sample_layout *layout,
	const struct perf_record *record, struct sample *sample);

/** Parses all but the extras. False if the fields do not fit, and if the event has extras, which
 * may come before its call chain: then only the fields of fixed size are set, if they fit. */
PC_CHECKED static PC_ALWAYS_INLINE bool sample_parse_plain(
	const struct sample_layout *layout, const struct perf_record *record, struct sample *ret)
{
	const uint8_t *at = record->bytes;
	if (PC_UNLIKELY(record->size < layout->fixed_size))
		return false;
	ret->id = layout->id_at ? load_u64(at + layout->id_at) : 0;
	ret->ip = layout->ip_at ? load_u64(at + layout->ip_at) : 0;
	ret->time = layout->time_at ? load_u64(at + layout->time_at) : 0;
	ret->addr = layout->addr_at ? load_u64(at + layout->addr_at) : 0;
	ret->period = layout->period_at ? load_u64(at + layout->period_at) : layout->fixed_period;
	ret->count = 1;
	ret->pid = layout->pid_at ? load_u32(at + layout->pid_at) : SAMPLE_NO_ID;
	ret->tid = layout->pid_at ? load_u32(at + layout->pid_at + 4) : SAMPLE_NO_ID;
	ret->cpu = layout->cpu_at ? load_u32(at + layout->cpu_at) : SAMPLE_NO_ID;
	ret->event = 0;
	ret->misc = record->misc;
	ret->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	ret->has_extras = false;
	ret->depth = 0;
	ret->callchain = NULL;
	if (PC_UNLIKELY(layout->sample_type & SAMPLE_EXTRAS))
		return false;
	if (layout->sample_type & PERF_SAMPLE_CALLCHAIN) {
		const loose_u64 *chain = (const loose_u64 *)(at + layout->fixed_size);
		size_t words = (size_t)(record->size - layout->fixed_size) / 8;
		if (PC_UNLIKELY(!words || chain[0] >= words))
			return false;
		ret->depth = (uint32_t)chain[0];
		ret->callchain = chain + 1;
	}
	return true;
}

/** Parses a PERF_RECORD_SAMPLE. Errors: PC_ERROR_CORRUPT if its fields do not fit in it. */
PC_CHECKED static PC_ALWAYS_INLINE struct pc_error *sample_parse(
	const struct sample_layout *layout, const struct perf_record *record, struct sample *ret)
{
	if (PC_LIKELY(sample_parse_plain(layout, record, ret)))
		return NULL;
	return record->size >= layout->fixed_size && layout->sample_type & SAMPLE_EXTRAS ?
		sample_parse_rest(layout, record, ret) :
		sample_too_short(record);
}

/** Whether the chain ends with a cookie, for which a later record has the user frames. */
static inline bool sample_defers_frames(const struct sample *sample)
{
	return sample->depth >= 2 && sample->callchain[sample->depth - 2] == CONTEXT_USER_DEFERRED;
}

static inline uint64_t sample_counter(const struct sample_counters *counters, size_t index)
{
	return counters->values[index * counters->stride];
}

/** The id of that counter, or 0. */
static inline uint64_t sample_counter_id(const struct sample_counters *counters, size_t index)
{
	return counters->id_word ? counters->values[index * counters->stride + counters->id_word] :
				   0;
}

/** Reads the register with this PERF_REG_* number. False if the sample lacks it. */
static inline bool sample_register(const struct sample_regs *regs, unsigned number, uint64_t *ret)
{
	if (!regs->values || number >= 64 || !(regs->mask >> number & 1))
		return false;
	*ret = regs->values[__builtin_popcountll(regs->mask & ((1ULL << number) - 1))];
	return true;
}
