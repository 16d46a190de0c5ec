/* What the writers encode, the reader gives back: seeded records, through every form. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "perfdata/write/compress.h"
#include "perfdata/write/header.h"
#include "perfdata/write/merge.h"
#include "perfdata/write/records.h"
#include "support/check.h"

enum { SAMPLES = 400, TIMELINE_SIZE = 70001, FIXED_SIZE = 40 };

struct source {
	struct perf_header header;
	struct buf records, timeline;
};

static void source_deinit(struct source *source)
{
	perf_header_deinit(&source->header);
	buf_deinit(&source->records);
	buf_deinit(&source->timeline);
}

static void add_events(struct perf_header *header)
{
	const struct perf_event_attr attr = { .size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.sample_id_all = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME |
			PERF_SAMPLE_CALLCHAIN };
	for (uint32_t event = 0; event < 2; event++) {
		assert_ok(perf_header_add_event(header, &attr, sizeof(attr), event ? "b" : "a"));
		assert_ok(perf_header_add_id(header, event, 10 + event));
	}
	header->events.items[0].group_size = 2;
	header->events.items[1].group_size = header->events.items[1].leader = 0;
}

/* Runs of samples are small or as large as can be, and their chains are noise or all zeroes. */
static void make_source(uint64_t seed, struct source *source)
{
	add_events(&source->header);
	for (uint64_t time = 1; time <= SAMPLES; time++) {
		uint64_t most = (RECORD_SIZE_LIMIT - FIXED_SIZE) / 8;
		uint64_t depth = time / 25 % 2 ? random_next(&seed) % 20 : most - time % 2;
		record_put_header(&source->records, PERF_RECORD_SAMPLE, 0, FIXED_SIZE + 8 * depth);
		const uint64_t fields[] = { 10 + time % 2, random_next(&seed), time, depth };
		buf_add(&source->records, fields, sizeof(fields));
		for (uint64_t i = 0; i < depth; i++)
			buf_u64(&source->records, time / 100 % 2 ? random_next(&seed) : 0);
	}
	while (source->timeline.size < TIMELINE_SIZE)
		buf_putc(&source->timeline, (char)('a' + random_next(&seed) % 26));
}

static int create(const char *folder, const char *name, char path[static 256])
{
	snprintf(path, 256, "%s/%s", folder, name);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	assert_true(fd >= 0);
	return fd;
}

static struct recording *open_and_compare(const char *path, const struct source *source)
{
	struct recording *recording;
	assert_ok(recording_open(path, &(struct recording_options){ 0 }, &recording));
	assert_false(recording->damaged);
	assert_string_equal(recording->header.events.items[1].name, "b");
	assert_int_equal(recording->header.events.items[0].group_size, 2);
	assert_int_equal(recording->timeline.size, source->timeline.size);
	assert_memory_equal(recording->timeline.bytes, source->timeline.bytes, TIMELINE_SIZE);

	PC_SCOPED(record_walk) struct record_walk *walk = NULL;
	assert_ok(record_walk_create(recording, WALK_AS_STORED, &walk));
	PC_DEINIT(buf) struct buf read = { 0 };
	for (;;) {
		const struct placed_record *placed;
		assert_ok(record_walk_next(walk, &placed));
		if (!placed)
			break;
		buf_add(&read, placed->record.bytes, placed->record.size);
	}
	assert_int_equal(read.size, source->records.size);
	assert_true(read.bytes && memcmp(read.bytes, source->records.bytes, read.size) == 0);
	return recording;
}

static void pack_in_turns(const struct source *source, uint64_t seed, struct buf *out)
{
	struct compressor *compressors[2];
	for (size_t i = 0; i < 2; i++)
		assert_ok(compressor_create(1, true, &compressors[i]));
	for (size_t done = 0, part; done < source->records.size; done += part) {
		size_t wish = RECORD_SIZE_LIMIT + random_next(&seed) % (1 << 20);
		const char *records = source->records.bytes + done;
		part = records_whole_size(records, PC_MIN(wish, source->records.size - done));
		struct compressor *compressor = compressors[random_next(&seed) % 2];
		assert_ok(compressor_add(compressor, records, part, out));
		assert_ok(compressor_flush(compressor, out));
	}
	for (size_t i = 0; i < 2; i++)
		compressor_destroy(compressors[i]);
}

static void records_survive_a_compressed_stream_and_each_merge(void **state)
{
	PC_DEINIT(source) struct source source = { 0 };
	make_source(1, &source);
	PC_DEINIT(buf) struct buf bytes = { 0 };
	feature_put_compression(&bytes, 1);
	assert_ok(perf_header_set_feature(
		&source.header, FEATURE_COMPRESSED, bytes.bytes, bytes.size));
	bytes.size = 0;
	assert_ok(header_encode_pipe(&source.header, &bytes));
	timeline_records_encode(source.timeline.bytes, source.timeline.size, &bytes);
	pack_in_turns(&source, 2, &bytes);
	char stream_path[256], path[256];
	PC_AUTO_CLOSE int stream_fd = create(*state, "stream", stream_path);
	assert_ok(buf_flush(&bytes, stream_fd, stream_path));
	PC_SCOPED(recording) struct recording *stream = open_and_compare(stream_path, &source);

	for (int form = 0; form < 4; form++) {
		bool appends = form / 2;
		PC_AUTO_CLOSE int fd = create(*state, "merged", path);
		assert_int_equal(fcntl(fd, F_SETFL, appends ? O_APPEND : 0), 0);
		assert_ok(merge_recording(stream,
			&(struct merge_options){
				.fd = fd, .name = path, .compression = form % 2 }));
		PC_SCOPED(recording) struct recording *merged = open_and_compare(path, &source);
		assert_int_equal(merged->form, appends ? RECORDING_PIPE : RECORDING_FILE);
		assert_int_equal(merged->compressed, form % 2);
	}
}

static void a_pipe_refuses_more_ids_than_it_can_list(void **state)
{
	PC_DEINIT(perf_header) struct perf_header header = { 0 };
	PC_DEINIT(buf) struct buf out = { 0 };
	add_events(&header);
	while (header.events.items[0].ids.count < 8174)
		assert_ok(perf_header_add_id(&header, 0, 100 + header.events.items[0].ids.count));
	assert_ok(header_encode_pipe(&header, &out));
	assert_ok(perf_header_add_id(&header, 0, 1));
	assert_pc_error(header_encode_pipe(&header, &out), PC_ERROR_LIMIT, "write to a file");
}

static void a_cut_at_any_byte_keeps_the_whole_records(void **state)
{
	PC_DEINIT(buf) struct buf records = { 0 };
	for (size_t size = 8; size <= 24; size += 8) {
		record_put_header(&records, PERF_RECORD_SAMPLE, 0, size);
		buf_repeat(&records, 0, size - RECORD_HEADER_SIZE);
	}
	buf_repeat(&records, 0, 16); /* as a file system may leave after a crash */
	for (size_t cut = 0; cut <= records.size; cut++) {
		size_t whole = cut >= 48 ? 48 : cut >= 24 ? 24 : cut >= 8 ? 8 : 0;
		assert_int_equal(records_whole_size(records.bytes, cut), whole);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(records_survive_a_compressed_stream_and_each_merge),
		cmocka_unit_test(a_pipe_refuses_more_ids_than_it_can_list),
		cmocka_unit_test(a_cut_at_any_byte_keeps_the_whole_records),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
