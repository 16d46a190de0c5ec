/* Reads one step from one record. */
#include "spans/step_reader.h"

#include "base/cpuset.h"
#include "tasks/tasks.h"

/* Bits of a tracepoint's common_flags. */
enum { IN_HARD_INTERRUPT = 0x08, IN_SOFT_INTERRUPT = 0x10, IN_NMI = 0x40 };

static struct thread_name name_of(const void *text, size_t size)
{
	struct thread_name name = { 0 };
	memcpy(name.text, text, strnlen(text, PC_MIN(size, sizeof(name.text) - 1)));
	return name;
}

void step_task_describe(struct step_task *described, const struct task *task)
{
	described->from_ns = task->from;
	described->until_ns = task->until;
	described->name = thread_name_of(task->comm ?: "");
	/* The loader and the vdso of a 64-bit process are always above the first 4 GiB. */
	bool is_32_bit = space_next(task->space, 0) && !space_next(task->space, 1ULL << 32);
	described->flags = is_32_bit ? STEP_32_BIT : 0;
}

static PC_ALWAYS_INLINE void add_task(struct step_reader *reader, struct step *step)
{
	struct step_task *task = &reader->tasks[step->tid % STEP_READER_TASK_SLOTS];
	uint64_t ids = (uint64_t)step->pid << 32 | step->tid;
	if (PC_UNLIKELY(task->ids != ids || step->time_ns < task->from_ns ||
		    step->time_ns >= task->until_ns)) {
		task->ids = ids;
		reader->find_task(reader->context, step->pid, step->tid, step->time_ns, task);
	}
	step->name = task->name;
	step->flags |= task->flags;
}

static PC_ALWAYS_INLINE int64_t number_at(const struct trace_field *field, const uint8_t *raw)
{
	if (field->size == 8)
		return (int64_t)load_u64(raw + field->offset);
	if (PC_LIKELY(field->size == 4 && field->is_signed))
		return (int32_t)load_u32(raw + field->offset);
	return trace_field_number(field, raw);
}

/** For a field that has at least 4 bytes, of which the first four matter. */
static PC_ALWAYS_INLINE uint32_t word_at(const struct trace_field *field, const uint8_t *raw)
{
	return load_u32(raw + field->offset);
}

/* The kernel leaves old bytes behind the end of a name, which must not tell equal names apart. */
static PC_ALWAYS_INLINE uint64_t cut_at_zero(uint64_t word)
{
	uint64_t zeroes = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
	return word & ((zeroes & -zeroes) - 1);
}

static PC_ALWAYS_INLINE void read_name(
	const struct trace_field *field, struct trace_bytes raw, struct thread_name *ret)
{
	if (PC_UNLIKELY(field->storage != TRACE_ARRAY || field->size != sizeof(*ret))) {
		struct trace_bytes text = trace_field_bytes(field, raw.bytes, raw.size);
		*ret = name_of(text.bytes, field->name ? text.size : 0);
		return;
	}
	uint64_t words[2] = { cut_at_zero(load_u64(raw.bytes + field->offset)) };
	if (words[0] >> 56)
		words[1] = cut_at_zero(load_u64(raw.bytes + field->offset + 8) << 8 >> 8);
	memcpy(ret, words, sizeof(*ret));
}

static PC_ALWAYS_INLINE uint8_t state_of(const struct step_event *event, const uint8_t *raw)
{
	uint64_t bits = word_at(&event->state, raw);
	if (!(bits & event->state_mask))
		return LEAVE_RUNNABLE;
	return bits & event->no_load_bit ?
		LEAVE_IDLE :
		event->state_of_bit[__builtin_ctzll(bits & event->state_mask)];
}

static PC_ALWAYS_INLINE void read_scheduler_fields(
	const struct step_event *event, struct trace_bytes raw, struct step *step)
{
	struct step_sched *sched = &step->sched;
	sched->other_id = word_at(&event->other_id, raw.bytes);
	sched->other_priority = (int16_t)word_at(&event->other_priority, raw.bytes);
	read_name(&event->other_name, raw, &sched->other_name);
	if (event->kind == STEP_SWITCH) {
		read_name(&event->name, raw, &step->name);
		sched->priority = (int16_t)word_at(&event->priority, raw.bytes);
		sched->state = state_of(event, raw.bytes);
		sched->from_cpu = sched->to_cpu = step->cpu;
		return;
	}
	sched->priority = sched->state = 0;
	sched->to_cpu = word_at(&event->to_cpu, raw.bytes);
	sched->from_cpu = word_at(&event->from_cpu, raw.bytes);
	uint8_t context = event->common_flags.size ? raw.bytes[event->common_flags.offset] : 0;
	bool in_hard_interrupt = context & (IN_HARD_INTERRUPT | IN_NMI);
	if (context & IN_SOFT_INTERRUPT && !in_hard_interrupt)
		step->flags |= STEP_IN_INTERRUPT | STEP_IN_SOFT_INTERRUPT;
	else if (in_hard_interrupt || !step->id)
		step->flags |= STEP_IN_INTERRUPT;
}

static PC_ALWAYS_INLINE void read_syscall_fields(
	const struct step_event *event, const uint8_t *raw, struct step *step)
{
	const struct trace_field *arguments = event->arguments;
	step->call.number = number_at(&event->number, raw);
	step->call.stack_pointer = 0;
	if (event->kind == STEP_SYSCALL_RETURN)
		step->call.result = number_at(&event->result, raw);
	else if (PC_LIKELY(
			 arguments[5].size == 8 && arguments[5].offset == arguments[0].offset + 40))
		memcpy(step->call.arguments, raw + arguments[0].offset, 8 * STEP_ARGUMENTS);
	else
		for (size_t i = 0; i < STEP_ARGUMENTS; i++)
			step->call.arguments[i] = (uint64_t)number_at(&arguments[i], raw);
}

/* A thread that was reaped has no ids, and one outside our pid namespace has zeroes. */
static PC_ALWAYS_INLINE void take_kernels_id(
	const struct step_event *event, const uint8_t *raw, struct step *step)
{
	step->id = word_at(&event->common_pid, raw);
	if (PC_UNLIKELY(step->id && (!step->tid || step->tid == STEP_NO_ID))) {
		step->pid = STEP_NO_ID;
		step->tid = step->id;
	}
}

/** False if the step is of no interest. The thread, the time and the CPU are set already. */
static PC_ALWAYS_INLINE bool read_tracepoint(struct step_reader *reader,
	const struct step_event *event, struct trace_bytes raw, struct step *step)
{
	if (event->kind <= STEP_SYSCALL_RETURN) {
		add_task(reader, step);
		if (reader->events->sight & SIGHT_SCHEDULER)
			take_kernels_id(event, raw.bytes, step);
		read_syscall_fields(event, raw.bytes, step);
		return step->flags & STEP_OF_TARGET && step->id;
	}
	if (event->kind != STEP_SWITCH || reader->narrows)
		add_task(reader, step);
	else
		step->flags |= STEP_OF_TARGET;
	take_kernels_id(event, raw.bytes, step);
	read_scheduler_fields(event, raw, step);
	return true;
}

static void read_probe(
	const struct step_event *event, const struct sample *sample, struct step *step)
{
	struct step_call *call = &step->call;
	*call = (struct step_call){ .number = event->function };
	probe_caller_stack_pointer(&event->probe, sample, &call->stack_pointer);
	if (event->kind == STEP_RETURN)
		probe_field_read(&event->probe, sample, PROBE_RETVAL, &call->arguments[0]);
	else
		for (unsigned i = 0; i < STEP_ARGUMENTS; i++)
			probe_field_read(
				&event->probe, sample, PROBE_ARG1 + i, &call->arguments[i]);
}

static struct pc_error *too_short(const struct step_reader *reader, const struct step_event *event)
{
	const struct step_events *events = reader->events;
	return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
		"a sample of %s is too short for its fields",
		events->header->events.items[event - events->events.items].name);
}

static struct pc_error *bad_cpu(uint32_t cpu)
{
	if (cpu == SAMPLE_NO_ID)
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("record with --sample-cpu"),
			"the records do not tell their CPUs");
	return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "a record claims to be of CPU %u", cpu);
}

static PC_ALWAYS_INLINE void start_step(
	struct step *step, uint8_t kind, uint32_t pid, uint32_t tid, uint32_t cpu, uint64_t time_ns)
{
	step->time_ns = time_ns;
	step->stack = NULL;
	step->cgroup = 0;
	step->id = step->tid = tid;
	step->pid = pid;
	step->cpu = (uint16_t)cpu;
	step->kind = kind;
	step->flags = 0;
}

/* Only the scheduler's views ask for CPUs, and its tracepoints are always recorded with them. */
static uint32_t cpu_or_zero(const struct step_event *event, uint32_t cpu)
{
	return cpu == SAMPLE_NO_ID && (event->kind <= STEP_RETURN || event->kind == STEP_MOVED) ?
		0 :
		cpu;
}

static bool wants_stack(const struct step_reader *reader, const struct step *step)
{
	if (!reader->stacks || step->kind == STEP_MIGRATE || step->kind == STEP_MOVED)
		return false;
	return step->id || step->kind == STEP_WAKE;
}

static uint32_t count_kernel_frames(const struct sample *sample)
{
	uint32_t depth = 0;
	for (uint32_t at = 0; at < sample->depth && sample->callchain[at] != PERF_CONTEXT_USER;
		at++)
		depth += sample->callchain[at] < PERF_CONTEXT_MAX;
	return depth;
}

/* A system call shows only the program's frames, so the kernel's must not use up the limit. A hard
 * interrupt strikes anywhere, so the program's frames would only fill the store. */
static uint32_t depth_to_keep(
	const struct step_reader *reader, const struct step *step, const struct sample *sample)
{
	if (step->kind <= STEP_SYSCALL_RETURN)
		return PC_MIN(reader->max_depth + count_kernel_frames(sample), RESOLVE_DEPTH_LIMIT);
	if ((step->flags & (STEP_IN_INTERRUPT | STEP_IN_SOFT_INTERRUPT)) != STEP_IN_INTERRUPT)
		return reader->max_depth;
	return PC_MIN(count_kernel_frames(sample) ?: 1, reader->max_depth);
}

static struct pc_error *read_any_sample(struct step_reader *reader, const struct step_event *event,
	const struct perf_record *record, uint32_t source_cpu, struct step *step, bool *ret_given)
{
	const struct sample *sample;
	reader->decoder.header = reader->events->header;
	PC_TRY(sample_decode(&reader->decoder, record, source_cpu, &sample));
	if (!sample)
		return NULL;
	uint32_t cpu = cpu_or_zero(event, sample->cpu);
	if (cpu >= CPUSET_LIMIT)
		return bad_cpu(cpu);
	const struct sample_extras *extras = sample_extras(sample);
	start_step(step, event->kind, sample->pid, sample->tid, cpu, sample->time);
	step->flags = event->flags;
	step->cgroup = extras->cgroup;
	if (event->is_tracepoint) {
		if (!trace_layout_fits(&event->trace, extras->raw, extras->raw_size))
			return too_short(reader, event);
		*ret_given = read_tracepoint(
			reader, event, (struct trace_bytes){ extras->raw, extras->raw_size }, step);
	} else {
		add_task(reader, step);
		*ret_given = step->flags & STEP_OF_TARGET && step->id && step->id != STEP_NO_ID;
		if (*ret_given && event->kind <= STEP_RETURN)
			read_probe(event, sample, step);
	}
	if (*ret_given && sample->callchain && wants_stack(reader, step))
		step->stack = span_stacks_add(reader->stacks, reader->input, reader->resolver,
			sample, depth_to_keep(reader, step, sample));
	return NULL;
}

static bool wants_record(const struct step_reader *reader, uint32_t type)
{
	if (reader->events->sight & SIGHT_SCHEDULER)
		return false;
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_SWITCH ||
		type == PERF_RECORD_SWITCH_CPU_WIDE)
		return reader->gives_switches && reader->events->sight & SIGHT_SWITCH_RECORDS;
	return type == PERF_RECORD_EXIT;
}

static struct pc_error *read_other_record(struct step_reader *reader,
	const struct perf_record *record, uint32_t source_cpu, struct step *step, bool *ret_given)
{
	const struct perf_header *header = reader->events->header;
	if (!wants_record(reader, record->type))
		return NULL;
	struct sideband parsed;
	PC_TRY(sideband_parse(
		&header->events.items[perf_header_sideband_event(header, record)].layout, record,
		&parsed));
	bool is_fork = parsed.kind == SIDEBAND_FORK, is_switch = parsed.kind == SIDEBAND_SWITCH;
	/* The tasks that were there first are described as if they had forked, but by nobody. */
	if (!parsed.tid || parsed.tid == SAMPLE_NO_ID ||
		(is_fork &&
			(parsed.task.synthesized || parsed.writer_tid != parsed.task.parent_tid)))
		return NULL;
	uint32_t cpu = parsed.cpu != SAMPLE_NO_ID ?
		parsed.cpu :
		perf_header_record_cpu(header, source_cpu, parsed.id);
	if (cpu >= CPUSET_LIMIT && is_switch)
		return bad_cpu(cpu);
	start_step(step, STEP_EXIT, is_fork ? parsed.task.parent_pid : parsed.pid,
		is_fork ? parsed.task.parent_tid : parsed.tid, cpu < CPUSET_LIMIT ? cpu : 0,
		parsed.time);
	add_task(reader, step);
	step->sched = (struct step_sched){ .from_cpu = step->cpu, .to_cpu = step->cpu };
	if (is_fork) {
		step->kind = STEP_WAKE;
		step->flags |= STEP_NEW_THREAD;
		step->sched.other_id = parsed.tid;
		step->sched.other_name = step->name;
	} else if (is_switch) {
		step->kind = parsed.context_switch.out ? STEP_LEAVE : STEP_ARRIVE;
		step->sched.state =
			parsed.context_switch.preempted ? LEAVE_RUNNABLE : LEAVE_SLEEPING;
	}
	*ret_given = step->flags & STEP_OF_TARGET && parsed.time;
	return NULL;
}

struct pc_error *step_reader_read(struct step_reader *reader, const struct perf_record *record,
	uint32_t source_cpu, struct step *ret, bool *ret_given)
{
	const struct step_events *events = reader->events;
	*ret_given = false;
	if (PC_UNLIKELY(record->type != PERF_RECORD_SAMPLE))
		return read_other_record(reader, record, source_cpu, ret, ret_given);
	uint32_t number = perf_header_sample_event(events->header, record);
	if (PC_UNLIKELY(number >= events->events.count))
		return NULL;
	const struct step_event *event = &events->events.items[number];
	const struct sample_layout *layout = event->layout;
	if (PC_UNLIKELY(!event->is_plain || !layout->cpu_at))
		return event->gives_steps ?
			read_any_sample(reader, event, record, source_cpu, ret, ret_given) :
			NULL;

	const uint8_t *at = record->bytes;
	size_t raw_at = layout->fixed_size + sizeof(uint32_t);
	size_t cgroup_bytes = layout->sample_type & SAMPLE_CGROUP ? sizeof(uint64_t) : 0;
	if (PC_UNLIKELY(record->size < raw_at))
		return too_short(reader, event);
	const struct trace_bytes raw = { at + raw_at, load_u32(at + layout->fixed_size) };
	if (PC_UNLIKELY(raw_at + raw.size + cgroup_bytes > record->size ||
		    !trace_layout_fits(&event->trace, raw.bytes, raw.size)))
		return too_short(reader, event);
	uint32_t cpu = load_u32(at + layout->cpu_at);
	if (PC_UNLIKELY(cpu >= CPUSET_LIMIT))
		return bad_cpu(cpu);
	start_step(ret, event->kind, load_u32(at + layout->pid_at),
		load_u32(at + layout->pid_at + 4), cpu, load_u64(at + layout->time_at));
	ret->flags = event->flags;
	if (cgroup_bytes)
		ret->cgroup = load_u64(raw.bytes + raw.size);
	*ret_given = read_tracepoint(reader, event, raw, ret);
	return NULL;
}

void step_reader_deinit(struct step_reader *reader)
{
	sample_decoder_deinit(&reader->decoder);
}
