#include "spans/syscall_run.h"

#include "spans/calls.h"

/** Where one of the two records has what changes, and what it has elsewhere. */
struct likeness {
	size_t id_at, ids_at, time_at, number_at, values_at;
	uint64_t head, id, ids;
};

/* False unless the record is as raw_syscalls writes it on a 64-bit kernel. */
static bool learn(
	const struct step_events *events, const struct perf_record *record, struct likeness *ret)
{
	const struct step_event *event =
		&events->events.items[perf_header_sample_event(events->header, record)];
	const struct sample_layout *layout = event->layout;
	const bool is_entry = event->kind == STEP_SYSCALL;
	const struct trace_field *first = is_entry ? event->arguments : &event->result;
	const struct trace_field *last = is_entry ? &event->arguments[STEP_ARGUMENTS - 1] : first;
	if (!event->is_plain || layout->sample_type & SAMPLE_CGROUP || !layout->id_at ||
		event->number.size != 8 || last->size != 8 ||
		last->offset != first->offset + 8 * (last - first))
		return false;
	const size_t raw_at = layout->fixed_size + sizeof(uint32_t);
	*ret = (struct likeness){ layout->id_at, layout->pid_at, layout->time_at,
		raw_at + event->number.offset, raw_at + first->offset, load_u64(record->bytes),
		load_u64(record->bytes + layout->id_at), load_u64(record->bytes + layout->pid_at) };
	return true;
}

/* The head holds the size, so every field lies within the record. */
static PC_ALWAYS_INLINE bool is_alike(const struct likeness *likeness, const uint8_t *at)
{
	return load_u64(at) == likeness->head && load_u64(at + likeness->id_at) == likeness->id &&
		load_u64(at + likeness->ids_at) == likeness->ids;
}

uint64_t syscall_run_count(const struct step_reader *reader, struct cpu_pairing *pairing,
	const struct syscall_pair *pair, uint64_t until_ns, struct record_iter *rest)
{
	const struct step *step = pair->step;
	const size_t entry_size = pair->entry->size, size = entry_size + pair->ending->size;
	const uint8_t *at = rest->at;
	uint64_t last_ns = step->time_ns;
	struct likeness entry, ending;
	if (record_iter_left(rest) < size || load_u64(at) != load_u64(pair->entry->bytes) ||
		!learn(reader->events, pair->entry, &entry) ||
		!learn(reader->events, pair->ending, &ending))
		return last_ns;
	/* Past this, the thread has another name or another program. */
	until_ns = PC_MIN(until_ns, reader->tasks[step->tid % STEP_READER_TASK_SLOTS].until_ns);

	struct span span;
	span_of_call(&span, NULL, step);
	for (const uint8_t *const latest = rest->end - size; at <= latest; at += size) {
		const uint8_t *second = at + entry_size;
		if (!is_alike(&entry, at) || !is_alike(&ending, second))
			break;
		span.from_ns = load_u64(at + entry.time_at);
		span.to_ns = load_u64(second + ending.time_at);
		span.number = (int64_t)load_u64(at + entry.number_at);
		span.result = (int64_t)load_u64(second + ending.values_at);
		memcpy(span.arguments, at + entry.values_at, sizeof(span.arguments));
		if (span.to_ns >= until_ns || span.to_ns < span.from_ns ||
			span.number != (int64_t)load_u64(second + ending.number_at) ||
			!cpu_pairing_settle(pairing, &span, step))
			break;
		last_ns = span.to_ns;
	}
	rest->at = at;
	return last_ns;
}
