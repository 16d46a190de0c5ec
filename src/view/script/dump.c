/* The text of -D: every record in file order, as bytes and decoded. */
#include <inttypes.h>

#include "base/text.h"
#include "tasks/tasks.h"
#include "view/script/printer.h"

#define BYTES_PER_LINE 16

struct dumper {
	const struct input *input;
	struct resolver *resolver;
	struct chunk_reader reader;
	struct buf out;
};

static void dumper_deinit(struct dumper *dumper)
{
	resolver_destroy(dumper->resolver);
	chunk_reader_deinit(&dumper->reader);
	buf_deinit(&dumper->out);
}

static void put_bytes(const struct perf_record *record, struct buf *out)
{
	buf_printf(out, ".\n. ... raw event: size %u bytes\n", record->size);
	for (size_t line = 0; line < record->size; line += BYTES_PER_LINE) {
		const uint8_t *bytes = record->bytes + line;
		size_t count = PC_MIN(record->size - line, BYTES_PER_LINE);
		buf_puts(out, ".  ");
		buf_hex(out, line, 4, '0');
		buf_puts(out, ": ");
		for (size_t at = 0; at < count; at++) {
			buf_putc(out, ' ');
			buf_hex(out, bytes[at], 2, '0');
		}
		buf_repeat(out, ' ', 3 * (BYTES_PER_LINE - count) + 2);
		for (size_t at = 0; at < count; at++)
			buf_putc(out,
				(char)(bytes[at] >= ' ' && bytes[at] <= '~' ? bytes[at] : '.'));
		buf_repeat(out, ' ', BYTES_PER_LINE - count);
		buf_putc(out, '\n');
	}
	buf_putc(out, '\n');
}

static void put_chain(const loose_u64 *frames, uint32_t depth, struct buf *out)
{
	buf_printf(out, "... FP chain: nr:%u\n", depth);
	for (uint32_t at = 0; at < depth; at++)
		buf_printf(out, "..... %2u: %016" PRIx64 "\n", at, (uint64_t)frames[at]);
}

static void put_register_lines(
	const char *title, const char *arch, const struct sample_regs *regs, struct buf *out)
{
	if (!regs->values)
		return;
	buf_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", title, regs->mask,
		regs->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
	for (unsigned number = 0; number < 64; number++) {
		uint64_t value;
		if (!sample_register(regs, number, &value))
			continue;
		buf_puts(out, ".... ");
		put_register_name(arch, number, -5, out);
		buf_printf(out, " 0x%016" PRIx64 "\n", value);
	}
}

static void put_extras(
	const char *arch, uint64_t type, const struct sample_extras *extras, struct buf *out)
{
	if (type & PERF_SAMPLE_BRANCH_STACK)
		buf_printf(out, "... branch stack: nr:%u\n", extras->branch_count);
	for (uint32_t at = 0; at < extras->branch_count; at++)
		buf_printf(out, "..... %2u: %016" PRIx64 " -> %016" PRIx64 "\n", at,
			(uint64_t)extras->branches[at].from, (uint64_t)extras->branches[at].to);
	put_register_lines("user", arch, &extras->user_regs, out);
	put_register_lines("intr", arch, &extras->intr_regs, out);
	if (type & PERF_SAMPLE_STACK_USER)
		buf_printf(out, "... ustack: size %" PRIu64 "\n", extras->stack_size);
	if (type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
		buf_printf(out, "... weight: %" PRIu64 "\n", extras->weight);
	if (type & PERF_SAMPLE_DATA_SRC)
		buf_printf(out, " . data_src: 0x%" PRIx64 "\n", extras->data_src);
	if (type & PERF_SAMPLE_PHYS_ADDR)
		buf_printf(out, " .. phys_addr: 0x%" PRIx64 "\n", extras->phys_addr);
	if (type & PERF_SAMPLE_READ)
		buf_puts(out, "... sample_read:\n");
	for (uint32_t at = 0; at < extras->counters.count; at++)
		buf_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64 "\n",
			sample_counter_id(&extras->counters, at),
			sample_counter(&extras->counters, at));
}

static void put_task(struct dumper *dumper, const struct sample *sample)
{
	struct buf *out = &dumper->out;
	struct frame frame = resolver_place(dumper->resolver, sample, sample->cpumode, sample->ip);

	buf_puts(out, " ... thread: ");
	text_put_printable(out, resolver_comm(dumper->resolver, sample));
	buf_printf(out, ":%d\n ...... dso: ", (int32_t)sample->tid);
	text_put_printable(out,
		frame.object == OBJECT_NONE ?
			"<not found>" :
			tasks_object(dumper->input->tasks, frame.object)->path);
	buf_putc(out, '\n');
}

static void put_heading(const struct dumper *dumper, const struct placed_record *placed,
	uint32_t cpu, struct buf *out)
{
	if (cpu != SAMPLE_NO_ID)
		buf_printf(out, "%u ", cpu);
	if (dumper->input->recording->timed)
		buf_printf(out, "%" PRIu64 " ", placed->time);
	buf_printf(out, "%#" PRIx64 " [%#x]: ", position_offset(placed->position),
		placed->record.size);
}

/** A dump is for looking into damaged files too, so a record that cannot be parsed is no error. */
static bool put_failure(struct pc_error *error, struct buf *out)
{
	if (error) {
		text_put_printable(out, error->message);
		buf_putc(out, '\n');
	}
	return pc_failed(error);
}

static void put_sample(struct dumper *dumper, const struct placed_record *placed)
{
	const struct perf_header *header = dumper->input->header;
	uint32_t event = perf_header_sample_event(header, &placed->record);
	struct buf *out = &dumper->out;
	struct sample sample;

	if (event == HEADER_NO_EVENT) {
		buf_puts(out, "a sample whose id belongs to no event\n");
		return;
	}
	const struct sample_layout *layout = &header->events.items[event].layout;
	if (put_failure(sample_parse(layout, &placed->record, &sample), out))
		return;
	sample.event = event;
	sample.time = placed->time;
	put_heading(dumper, placed, sample.cpu, out);
	buf_printf(out,
		"PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
		" addr: %#" PRIx64 "\n",
		sample.misc, (int32_t)sample.pid, (int32_t)sample.tid, sample.ip, sample.period,
		sample.addr);
	if (sample.callchain)
		put_chain(sample.callchain, sample.depth, out);
	put_extras(perf_header_string(header, FEATURE_ARCH) ?: "", layout->sample_type,
		sample_extras(&sample), out);
	put_task(dumper, &sample);
}

static void put_other(struct dumper *dumper, const struct placed_record *placed)
{
	const struct input *input = dumper->input;
	struct buf *out = &dumper->out;
	struct sideband sideband;

	if (put_failure(recording_parse_sideband(input->recording, placed, &sideband), out))
		return;
	bool has_cpu = input->header->events.items[sideband.event].layout.cpu_back;
	put_heading(dumper, placed, has_cpu ? sideband.cpu : SAMPLE_NO_ID, out);
	put_sideband(&sideband, out);
	buf_putc(out, '\n');
	if (sideband.kind == SIDEBAND_CALLCHAIN)
		put_chain(sideband.callchain.frames, sideband.callchain.depth, out);
}

static void put_record(struct dumper *dumper, const struct placed_record *placed)
{
	struct buf *out = &dumper->out;

	buf_printf(out, "\n%#" PRIx64 "@", position_offset(placed->position));
	text_put_printable(
		out, recording_position_name(dumper->input->recording, placed->position));
	buf_printf(out, " [%#x]: event: %u\n", placed->record.size, placed->record.type);
	put_bytes(&placed->record, out);
	if (placed->record.type == PERF_RECORD_SAMPLE)
		put_sample(dumper, placed);
	else
		put_other(dumper, placed);
}

struct pc_error *script_dump(const struct input *input, int fd)
{
	PC_DEINIT(dumper) struct dumper dumper = { .input = input, .reader.as_stored = true };
	struct placed_record placed;

	PC_TRY(resolver_create(input, &dumper.resolver));
	for (size_t chunk = 0; chunk < input->recording->chunk_count; chunk++) {
		PC_TRY(chunk_reader_load(&dumper.reader, input->recording, chunk));
		while (chunk_reader_next_record(&dumper.reader, &placed)) {
			put_record(&dumper, &placed);
			PC_TRY(buf_spill(&dumper.out, fd, "the output"));
		}
	}
	return buf_flush(&dumper.out, fd, "the output");
}
