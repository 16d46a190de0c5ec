/* The sample decoder on made-up records, with no recording behind them: as a lane uses it. */
#include "base/clock.h"
#include "perfdata/decoder.h"
#include "support/check.h"

#define USER ((uint64_t)PERF_CONTEXT_USER)
#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)
#define START (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, PC_COUNT(((const uint64_t[]){ __VA_ARGS__ }))

enum { FIRST_ID = 70, SECOND_ID, LANE_CPU = 5 };

struct rig {
	struct perf_header header;
	struct sample_decoder decoder;
	uint64_t words[32];
};

static void rig_init(struct rig *rig, struct perf_event_attr attr)
{
	*rig = (struct rig){ .decoder.header = &rig->header };
	for (uint32_t event = 0; event < 2; event++) {
		assert_ok(perf_header_add_event(&rig->header, &attr, sizeof(attr), "event"));
		assert_ok(perf_header_add_id(&rig->header, event, FIRST_ID + event));
	}
}

static void rig_deinit(struct rig *rig)
{
	sample_decoder_deinit(&rig->decoder);
	perf_header_deinit(&rig->header);
}

static const struct sample *decode(
	struct rig *rig, uint64_t tid, uint64_t time, const uint64_t *rest, size_t count)
{
	const uint64_t start[] = { 0, FIRST_ID, tid << 32 | tid, time };
	const struct perf_record record = { (const uint8_t *)rig->words, PERF_RECORD_SAMPLE, 0,
		(uint16_t)(sizeof(start) + 8 * count) };
	const struct sample *sample;
	memcpy(rig->words, start, sizeof(start));
	memcpy(rig->words + PC_COUNT(start), rest, 8 * count);
	assert_ok(sample_decode(&rig->decoder, &record, LANE_CPU, &sample));
	return sample;
}

static void assert_chain(const struct sample *sample, const uint64_t *chain, size_t depth)
{
	assert_int_equal(sample->depth, depth);
	assert_memory_equal(sample->callchain, chain, 8 * depth);
}

static void lbr_calls_become_the_user_frames(void **state)
{
	PC_DEINIT(rig) struct rig rig;
	rig_init(&rig,
		(struct perf_event_attr){
			.sample_type = START | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK,
			.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK });
	const void *memory = NULL;
	for (int round = 0; round < 3; round++) {
		const struct sample *sample = decode(&rig, 9, 1,
			WORDS(5, KERNEL, 0xf1, USER, 0x10, 0xbad, 2, 0x20, 0x21, 0, 0x30, 0x31, 0));
		assert_chain(sample, WORDS(KERNEL, 0xf1, USER, 0x10, USER, 0x20, USER, 0x30));
		assert_int_equal(sample->cpu, LANE_CPU);
		assert_true(!memory || memory == sample->callchain);
		memory = sample->callchain;
		assert_null(sample_decode_next(&rig.decoder));
	}
}

static void deferred_frames_are_joined_where_they_are_known(void **state)
{
	PC_DEINIT(rig) struct rig rig;
	PC_DEINIT(deferred_chains) struct deferred_chains deferred = { 0 };
	const uint64_t frames[] = { 0x10, 0x20 };
	rig_init(&rig, (struct perf_event_attr){ .sample_type = START | PERF_SAMPLE_CALLCHAIN });
	assert_chain(decode(&rig, 9, 1, WORDS(4, KERNEL, 0xf1, CONTEXT_USER_DEFERRED, 77)),
		WORDS(KERNEL, 0xf1));
	assert_ok(deferred_chains_add(
		&deferred, &(struct sideband){ .tid = 9, .callchain = { 77, 2, frames } }));
	rig.decoder.deferred = &deferred;
	assert_chain(decode(&rig, 9, 1, WORDS(4, KERNEL, 0xf1, CONTEXT_USER_DEFERRED, 77)),
		WORDS(KERNEL, 0xf1, USER, 0x10, 0x20));
}

static const struct perf_event_attr group = { .sample_type = START | PERF_SAMPLE_READ,
	.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
	.inherit = 1 };

/** Decodes a sample that read these two values, and checks the period that each event gets. */
static void assert_growth(struct rig *rig, uint64_t tid, uint64_t time, uint64_t first,
	uint64_t second, uint64_t first_period, uint64_t second_period)
{
	uint64_t periods[2] = { 0 };
	for (const struct sample *sample =
			decode(rig, tid, time, WORDS(2, first, FIRST_ID, second, SECOND_ID));
		sample; sample = sample_decode_next(&rig->decoder))
		periods[sample->event] += sample->period;
	assert_int_equal(periods[0], first_period);
	assert_int_equal(periods[1], second_period);
}

static void a_group_gives_the_growth_of_each_counter_in_each_thread(void **state)
{
	PC_DEINIT(rig) struct rig rig;
	rig_init(&rig, group);
	assert_growth(&rig, 9, 1, 10, 3, 10, 3);
	assert_growth(&rig, 8, 2, 10, 5, 10, 5);
	assert_growth(&rig, 9, 3, 20, 3, 10, 0);
	assert_growth(&rig, 8, 4, 20, 12, 10, 7);
	assert_growth(&rig, 9, 5, 4, 1, 4, 1);
}

static void counters_of_ended_threads_go_after_their_last_record(void **state)
{
	enum { THREADS = 1000, HIGHEST_TID = (1 << 22) - 1 };
	PC_DEINIT(rig) struct rig rig;
	uint64_t self = (uint64_t)getpid();
	rig_init(&rig, group);
	assert_growth(&rig, self, 1, 10, 3, 10, 3);
	for (uint64_t tid = HIGHEST_TID - THREADS + 1; tid <= HIGHEST_TID; tid++)
		decode(&rig, tid, 1, WORDS(2, 10, FIRST_ID, 3, SECOND_ID));
	assert_ok(sample_decoder_prune(&rig.decoder));
	assert_growth(&rig, HIGHEST_TID, 2, 15, 4, 5, 1);
	size_t living = rig.decoder.living_series;
	assert_growth(&rig, self, clock_now_ns() + 1, 30, 4, 20, 1);
	assert_int_equal(rig.decoder.counter_values.count, living);
	assert_in_range(living, 2, THREADS); /* a few of those tids may be in use */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lbr_calls_become_the_user_frames),
		cmocka_unit_test(deferred_frames_are_joined_where_they_are_known),
		cmocka_unit_test(a_group_gives_the_growth_of_each_counter_in_each_thread),
		cmocka_unit_test(counters_of_ended_threads_go_after_their_last_record),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
