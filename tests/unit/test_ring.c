/* Rings that the test writes as the kernel would, the relabeling of records, and uevents. */
#include "base/cursor.h"
#include "capture/engine/relabel.h"
#include "support/check.h"
#include "sys/ring.h"
#include "sys/uevent.h"

#define RING_BYTES 512

struct fake_ring {
	struct perf_event_mmap_page page;
	uint8_t data[RING_BYTES];
	struct ring ring;
};

static void fake_ring_init(struct fake_ring *fake, uint64_t position)
{
	*fake = (struct fake_ring){ .page.data_head = position };
	fake->ring = (struct ring){ &fake->page, fake->data, RING_BYTES, position };
}

static void make_record(uint64_t *seed, struct buf *out)
{
	struct perf_event_header header = { .size = 8 * (1 + random_next(seed) % 12) };
	out->size = 0;
	buf_add(out, &header, sizeof(header));
	while (out->size < header.size)
		buf_u64(out, random_next(seed));
}

static void store(struct fake_ring *fake, uint64_t position, const struct buf *record)
{
	for (size_t i = 0; i < record->size; i++)
		fake->data[(position + i) % RING_BYTES] = (uint8_t)record->bytes[i];
}

static void assert_whole_records(struct batch batch)
{
	size_t at = 0;
	while (at < batch.size)
		at += load_u16(batch.bytes + at + offsetof(struct perf_event_header, size));
	assert_int_equal(at, batch.size);
}

static void records_come_out_whole_wherever_the_ring_wraps(void **state)
{
	for (uint64_t start = 0, seed = 1; start < 8 * RING_BYTES; start += 8) {
		PC_DEINIT(buf) struct buf record = { 0 }, written = { 0 }, read = { 0 };
		struct fake_ring fake;
		fake_ring_init(&fake, start);
		for (make_record(&seed, &record); written.size + record.size <= RING_BYTES;
			make_record(&seed, &record)) {
			store(&fake, start + written.size, &record);
			buf_add(&written, record.bytes, record.size);
		}
		fake.page.data_head += written.size;

		for (int calls = 0; calls < 3; calls++) {
			struct batch batch;
			assert_ok(ring_peek(&fake.ring, ring_head(&fake.ring), &batch));
			assert_whole_records(batch);
			buf_add(&read, batch.bytes, batch.size);
			ring_release(&fake.ring, batch.size);
		}
		assert_int_equal(fake.page.data_tail, fake.page.data_head);
		assert_memory_equal(read.bytes, written.bytes, written.size);
		buf_deinit(&fake.ring.seam);
	}
}

static void record_of_no_size_is_an_error_and_no_hang(void **state)
{
	struct fake_ring fake;
	struct batch batch;
	fake_ring_init(&fake, RING_BYTES - 16);
	assert_pc_error(
		ring_peek(&fake.ring, RING_BYTES + 16, &batch), PC_ERROR_CORRUPT, "impossible");
}

static void overwriting_ring_gives_its_newest_records_once_and_in_order(void **state)
{
	struct fake_ring fake;
	fake_ring_init(&fake, 0);
	for (uint64_t count = 1, seed = 2; count < 40; count++) {
		PC_DEINIT(buf) struct buf record = { 0 }, written = { 0 }, read = { 0 };
		for (uint64_t i = 0; i < count; i++) {
			make_record(&seed, &record);
			fake.page.data_head -= record.size;
			store(&fake, fake.page.data_head, &record);
			buf_add(&written, record.bytes, record.size);
		}
		assert_ok(ring_take_backward(&fake.ring, &read));
		assert_whole_records((struct batch){ (uint8_t *)read.bytes, read.size });
		assert_true(read.size == written.size || read.size > RING_BYTES - 96);
		assert_memory_equal(
			read.bytes, written.bytes + written.size - read.size, read.size);
	}
}

#define HEADER(type, words) ((type) | (uint64_t)(words)*8 << 48)

static void every_id_in_a_record_is_relabeled_and_nothing_else(void **state)
{
	const uint64_t fields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP;
	struct plan_event events[] = {
		{ .attr = { .sample_type = fields | PERF_SAMPLE_READ,
			  .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID } },
		{ .attr.sample_type = fields },
	};
	const struct plan plan = { .events = { events, 2 } };
	struct relabeling relabeling = { &plan, .stable_ids = (uint64_t[]){ 1, 2 } };
	for (uint64_t event = 0; event < 2; event++) {
		struct map_entry *entry = map_insert(&relabeling.event_of_id, 70 + event, NULL);
		assert_non_null(entry);
		entry->value = event;
	}

#define RECORDS(a, b)                                                                              \
	{ HEADER(PERF_RECORD_SAMPLE, 8), a, 70, 2, 71, a, 70, b, HEADER(PERF_RECORD_SAMPLE, 3), b, \
		71, HEADER(PERF_RECORD_LOST, 4), b, 70, b, HEADER(PERF_RECORD_THROTTLE, 5), 70, a, \
		a, a }
	uint64_t records[] = RECORDS(70, 71), expected[] = RECORDS(1, 2);
	relabel_records(&relabeling, (uint8_t *)records, sizeof(records));
	assert_memory_equal(records, expected, sizeof(expected));
	map_deinit(&relabeling.event_of_id);
}

static void sample_with_another_programs_id_goes_to_our_one_software_event(void **state)
{
	struct plan_event events[] = {
		{ .attr = { PERF_TYPE_SOFTWARE, .sample_type = PERF_SAMPLE_IDENTIFIER } },
		{ .attr = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS,
			  .sample_type = PERF_SAMPLE_IDENTIFIER } },
	};
	const struct plan plan = { .events = { events, 2 } };
	PC_DEINIT(map) struct map announced = { 0 };
	assert_true(map_insert(&announced, 1, NULL) && map_insert(&announced, 2, NULL));
	struct relabeling relabeling;
	const uint64_t stable_ids[] = { 1, 2 }, sample = HEADER(PERF_RECORD_SAMPLE, 2);
	relabeling_init(&relabeling, &plan, stable_ids, &announced);

	uint64_t records[] = { sample, 1, sample, 99 };
	assert_true(relabel_is_needed(&relabeling, (uint8_t *)records, sizeof(records)));
	relabel_records(&relabeling, (uint8_t *)records, sizeof(records));
	assert_true(records[1] == 1 && records[3] == 2);
	assert_false(relabel_is_needed(&relabeling, (uint8_t *)records, sizeof(records)));
}

static void only_uevents_of_cpus_are_taken(void **state)
{
	struct cpu_uevent change;
	assert_true(uevent_parse("online@/devices/system/cpu/cpu4095", &change));
	assert_true(change.online && change.cpu == 4095);
	assert_true(uevent_parse("offline@/devices/system/cpu/cpu0", &change));
	assert_true(!change.online && change.cpu == 0);

	const char *const others[] = { "add@/devices/system/cpu/cpu2",
		"online@/devices/system/memory/memory2", "online@/devices/system/cpu/cpu2/cache",
		"online@/devices/system/cpu/cpufreq", "online@/devices/system/cpu/cpu99999", "" };
	for (size_t i = 0; i < PC_COUNT(others); i++)
		assert_false(uevent_parse(others[i], &change));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_out_whole_wherever_the_ring_wraps),
		cmocka_unit_test(record_of_no_size_is_an_error_and_no_hang),
		cmocka_unit_test(overwriting_ring_gives_its_newest_records_once_and_in_order),
		cmocka_unit_test(every_id_in_a_record_is_relabeled_and_nothing_else),
		cmocka_unit_test(sample_with_another_programs_id_goes_to_our_one_software_event),
		cmocka_unit_test(only_uevents_of_cpus_are_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
