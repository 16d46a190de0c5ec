/* Any bytes as a recording: what opens must give the same samples by chunk and in time order, and
 * must be fit to describe. */
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "perfdata/recording.h"
#include "view/evlist.h"
#include "view/script/printer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct totals {
	uint64_t samples, checksum;
};

/** Reads all that the sample points to, so that ASan sees a pointer that is out of bounds. */
static void add_sample(struct totals *totals, const struct sample *sample)
{
	const struct sample_extras *extras = sample_extras(sample);
	uint64_t value = 0, hash = hash_combine(sample->period, sample->time) + sample->event;

	hash += hash_bytes(sample->callchain ?: &value, sample->depth * sizeof(uint64_t));
	hash += extras->raw ? hash_bytes(extras->raw, extras->raw_size) : 0;
	hash += extras->stack ? hash_bytes(extras->stack, extras->stack_size) : 0;
	hash += extras->branch_count ? extras->branches[extras->branch_count - 1].flags : 0;
	for (unsigned number = 0; number < 64; number++)
		if (sample_register(&extras->user_regs, number, &value) ||
			sample_register(&extras->intr_regs, number, &value))
			hash += value;
	totals->samples++;
	totals->checksum += hash;
}

static struct pc_error *read_by_chunk(const struct recording *recording, struct totals *totals)
{
	PC_DEINIT(chunk_reader) struct chunk_reader reader = { 0 };
	for (size_t chunk = 0; chunk < recording->chunk_count; chunk++) {
		const struct sample *sample;
		PC_TRY(chunk_reader_load(&reader, recording, chunk));
		for (;;) {
			PC_TRY(chunk_reader_next(&reader, &sample));
			if (!sample)
				break;
			add_sample(totals, sample);
		}
	}
	return NULL;
}

static struct pc_error *read_in_order(const struct recording *recording, struct totals *totals)
{
	PC_SCOPED(record_walk) struct record_walk *walk = NULL;
	PC_DEINIT(sample_decoder) struct sample_decoder decoder = { 0 };
	PC_DEINIT(buf) struct buf text = { 0 };

	PC_TRY(record_walk_create(recording, 0, &walk));
	for (uint64_t time = 0;;) {
		const struct placed_record *placed;
		const struct sample *sample = NULL;
		struct sideband sideband;
		PC_TRY(record_walk_next(walk, &placed));
		if (!placed)
			return NULL;
		if (placed->time < time)
			abort();
		time = placed->time;
		text.size = 0;
		if (placed->record.type == PERF_RECORD_SAMPLE)
			PC_TRY(recording_decode_sample(recording, &decoder, placed, &sample));
		else if (!pc_failed(recording_parse_sideband(recording, placed, &sideband)))
			put_sideband(&sideband, &text);
		for (; sample; sample = sample_decode_next(&decoder))
			add_sample(totals, sample);
	}
}

static struct pc_error *read_all(const char *path, size_t chunk_size, struct totals *totals)
{
	const struct recording_options options = { .chunk_size = chunk_size };
	PC_SCOPED(recording) struct recording *recording = NULL;
	PC_DEINIT(buf) struct buf text = { 0 };
	struct totals ordered = { 0 };

	PC_TRY(recording_open(path, &options, &recording));
	pc_failed(
		evlist_put(&recording->header, &(struct evlist_options){ .groups = true }, &text));
	pc_failed(evlist_put(&recording->header,
		&(struct evlist_options){ .attrs = true, .trace_fields = true }, &text));
	PC_TRY(read_by_chunk(recording, totals));
	PC_TRY(read_in_order(recording, &ordered));
	if (memcmp(totals, &ordered, sizeof(ordered)) != 0)
		abort();
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	PC_AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	struct totals whole = { 0 }, pieces = { 0 };
	char path[64];

	if (fd < 0 || pc_failed(file_write_all(fd, bytes, size, "input")))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	/* Small chunks make the index guess where records start, which must change nothing. */
	bool failed = pc_failed(read_all(path, 0, &whole));
	if (failed != pc_failed(read_all(path, 256, &pieces)) ||
		(!failed && memcmp(&whole, &pieces, sizeof(whole)) != 0))
		abort();
	return 0;
}
