/* The sample parser, on random combinations of fields that are laid out by hand. */
#include "base/buf.h"
#include "perfdata/record_iter.h"
#include "perfdata/sideband.h"
#include "support/check.h"

#define ALL_FIELDS (((SAMPLE_WEIGHT_STRUCT << 1) - 1) & ~SAMPLE_AUX)

/** Each field holds its own bit as its value. */
static void put_words(struct buf *out, uint64_t type, const uint64_t *fields, size_t count)
{
	for (size_t at = 0; at < count; at++)
		if (type & fields[at])
			buf_u64(out, fields[at]);
}

#define PUT_WORDS(out, type, ...)                               \
	put_words(out, type, (const uint64_t[]){ __VA_ARGS__ }, \
		PC_COUNT(((const uint64_t[]){ __VA_ARGS__ })))

#define PUT_IF(out, present, ...) PUT_WORDS(out, (present) ? UINT64_MAX : 0, __VA_ARGS__)

static void put_counters(struct buf *out, uint64_t format)
{
	const uint64_t enabled = PERF_FORMAT_TOTAL_TIME_ENABLED,
		       running = PERF_FORMAT_TOTAL_TIME_RUNNING;
	bool group = format & PERF_FORMAT_GROUP;

	buf_u64(out, group ? 2 : 101);
	PUT_WORDS(out, format, enabled, running);
	for (uint64_t value = group ? 100 : 101; value <= 101; value++) {
		PUT_IF(out, group, value);
		PUT_WORDS(out, format, PERF_FORMAT_ID, READ_FORMAT_LOST);
	}
}

static struct perf_record make_sample(const struct perf_event_attr *attr, struct buf *out)
{
	uint64_t type = attr->sample_type;

	buf_u64(out, 0);
	PUT_WORDS(out, type, PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID,
		PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR, PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID,
		PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD);
	if (type & PERF_SAMPLE_READ)
		put_counters(out, attr->read_format);
	PUT_IF(out, type & PERF_SAMPLE_CALLCHAIN, 2, 21, 22);
	PUT_IF(out, type & PERF_SAMPLE_RAW, 12, 31);
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		buf_u64(out, 1);
		PUT_WORDS(out, attr->branch_sample_type, BRANCH_SAMPLE_HW_INDEX);
		PUT_IF(out, true, 41, 42, 43);
		PUT_WORDS(out, attr->branch_sample_type, BRANCH_SAMPLE_COUNTERS);
	}
	PUT_IF(out, type & PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_64, 51, 52);
	PUT_IF(out, type & PERF_SAMPLE_STACK_USER, 16, 61, 62, 8);
	PUT_IF(out, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT), 71);
	PUT_WORDS(out, type, PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_TRANSACTION);
	PUT_IF(out, type & PERF_SAMPLE_REGS_INTR, PERF_SAMPLE_REGS_ABI_64, 81);
	PUT_WORDS(out, type, PERF_SAMPLE_PHYS_ADDR, SAMPLE_CGROUP, SAMPLE_DATA_PAGE_SIZE,
		SAMPLE_CODE_PAGE_SIZE);
	return (struct perf_record){ (const uint8_t *)out->bytes, PERF_RECORD_SAMPLE, 0,
		(uint16_t)out->size };
}

static void check_sample(const struct perf_event_attr *attr, const struct sample *sample)
{
	const struct sample_extras *extras = sample_extras(sample);
	uint64_t type = attr->sample_type, value = 0;

	assert_int_equal(sample->ip, type & PERF_SAMPLE_IP);
	assert_int_equal(sample->time, type & PERF_SAMPLE_TIME);
	assert_int_equal(sample->id, (type & PERF_SAMPLE_IDENTIFIER) ?: type & PERF_SAMPLE_ID);
	assert_int_equal(sample->cpu, (type & PERF_SAMPLE_CPU) ?: SAMPLE_NO_ID);
	assert_int_equal(sample->period, (type & PERF_SAMPLE_PERIOD) ?: attr->sample_period);
	assert_int_equal(extras->data_src, type & PERF_SAMPLE_DATA_SRC);
	assert_int_equal(extras->code_page_size, type & SAMPLE_CODE_PAGE_SIZE);
	assert_int_equal(extras->stack_size, type & PERF_SAMPLE_STACK_USER ? 8 : 0);
	assert_int_equal(
		sample->depth ? sample->callchain[1] : 0, type & PERF_SAMPLE_CALLCHAIN ? 22 : 0);
	assert_int_equal(extras->branch_count ? extras->branches->to : 0,
		type & PERF_SAMPLE_BRANCH_STACK ? 42 : 0);
	sample_register(&extras->user_regs, 7, &value);
	assert_int_equal(value, type & PERF_SAMPLE_REGS_USER ? 52 : 0);
	if (type & PERF_SAMPLE_READ) {
		size_t last = extras->counters.count - 1;
		assert_int_equal(sample_counter(&extras->counters, last), 101);
		assert_int_equal(sample_counter_id(&extras->counters, last),
			attr->read_format & PERF_FORMAT_ID);
	}
}

static void any_fields_are_found_and_any_cut_is_refused(void **state)
{
	uint64_t seed = 1;
	for (int turn = 0; turn < 2000; turn++) {
		uint64_t fields = random_next(&seed) & ALL_FIELDS;
		const struct perf_event_attr attr = { .sample_period = 9,
			.sample_type = turn % 4 ? fields : fields & ~SAMPLE_EXTRAS,
			.read_format = random_next(&seed) % 32,
			.branch_sample_type = random_next(&seed),
			.sample_regs_user = 0x81,
			.sample_regs_intr = 0x100 };
		PC_DEINIT(buf) struct buf bytes = { 0 };
		struct perf_record record = make_sample(&attr, &bytes);
		struct sample_layout layout;
		struct sample sample;

		sample_layout_init(&layout, &attr);
		assert_ok(sample_parse(&layout, &record, &sample));
		check_sample(&attr, &sample);
		while (--record.size >= RECORD_HEADER_SIZE)
			assert_true(pc_failed(sample_parse(&layout, &record, &sample)));
	}
}

static void any_trailer_is_found(void **state)
{
	for (uint64_t seed = 1; seed < 500;) {
		uint64_t type = random_next(&seed) & ALL_FIELDS;
		const struct perf_event_attr attr = { .sample_type = type, .sample_id_all = 1 };
		PC_DEINIT(buf) struct buf bytes = { 0 };
		struct sample_layout layout;
		struct sideband lost;

		PUT_IF(&bytes, true, 1, 5, 77);
		PUT_WORDS(&bytes, type, PERF_SAMPLE_TID, PERF_SAMPLE_TIME, PERF_SAMPLE_ID,
			PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_IDENTIFIER);
		const struct perf_record record = { (const uint8_t *)bytes.bytes, PERF_RECORD_LOST,
			0, (uint16_t)bytes.size };
		sample_layout_init(&layout, &attr);
		assert_ok(sideband_parse(&layout, &record, &lost));
		assert_int_equal(lost.lost.count, 77);
		assert_int_equal(lost.time, type & PERF_SAMPLE_TIME);
		assert_int_equal(lost.pid, (type & PERF_SAMPLE_TID) ?: SAMPLE_NO_ID);
		assert_int_equal(lost.cpu, (type & PERF_SAMPLE_CPU) ?: SAMPLE_NO_ID);
		assert_int_equal(lost.id, (type & PERF_SAMPLE_IDENTIFIER) ?: type & PERF_SAMPLE_ID);
	}
}

static void an_iterator_gives_only_whole_records(void **state)
{
	const struct perf_event_header records[] = { { 1, 0, 8 }, { 2, 0, 24 }, { 0 }, { 0 },
		{ 3, 0, 4 }, { 4, 0, 8 } };
	for (size_t size = 0; size <= sizeof(records); size++) {
		uint32_t types = 0;
		record_for_each (record, records, size)
			types = types * 10 + record->type;
		assert_int_equal(types, size < 8 ? 0 : size < 32 ? 1 : 12);

		struct record_iter rest = record_iter_over(records, size);
		rest.at += records_whole_size(records, size);
		assert_int_equal(record_iter_left(&rest),
			size -
				(size < 8		  ? 0 :
						size < 32 ? 8 :
							    32));
		assert_int_equal(record_iter_is_damaged(&rest), size >= 40);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_fields_are_found_and_any_cut_is_refused),
		cmocka_unit_test(any_trailer_is_found),
		cmocka_unit_test(an_iterator_gives_only_whole_records),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
