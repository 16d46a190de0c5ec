/* The timeline's text: what it keeps, what it forgives and what it refuses. */
#include "perfdata/outages.h"
#include "support/check.h"

/* CPU 1 leaves, and comes back in another socket; CPU 2 is added late. */
static const char moved[] = "{\"type\":\"start\",\"version\":1,\"time_ns\":10}\n"
			    "{\"type\":\"topology\",\"time_ns\":10,\"online\":\"0-1\",\"cores\":["
			    "{\"socket\":0,\"die\":0,\"core\":0,\"cpus\":\"0-1\"}]}\n"
			    "{\"type\":\"offline\",\"time_ns\":20,\"cpu\":1}\n"
			    "{\"type\":\"topology\",\"time_ns\":21,\"online\":\"0\",\"cores\":["
			    "{\"socket\":0,\"die\":0,\"core\":0,\"cpus\":\"0\"}]}\n"
			    "{\"type\":\"online\",\"time_ns\":30,\"cpu\":1}\n"
			    "{\"type\":\"topology\",\"time_ns\":35,\"online\":\"0-2\",\"cores\":["
			    "{\"socket\":0,\"die\":0,\"core\":0,\"cpus\":\"0\"},"
			    "{\"socket\":1,\"die\":0,\"core\":4,\"cpus\":\"1-2\"}]}\n"
			    "{\"type\":\"gap\",\"time_ns\":30,\"cpu\":1,\"length_ns\":2}\n"
			    "{\"type\":\"online\",\"time_ns\":33,\"cpu\":2}\n"
			    "{\"type\":\"from the future\",\"time_ns\":[]}\n"
			    "{\"type\":\"end\",\"time_ns\":40,\"new key\":1}\n";

static struct timeline *parse(const char *text)
{
	struct timeline *timeline = NULL;
	assert_ok(timeline_parse(text, strlen(text), &timeline));
	return timeline;
}

static void a_sample_is_placed_by_the_topology_of_its_time(void **state)
{
	PC_SCOPED(timeline) struct timeline *timeline = parse(moved);
	assert_int_equal(timeline_place_at(timeline, 1, 0).socket, 0);
	assert_int_equal(timeline_place_at(timeline, 1, 19).socket, 0);
	assert_int_equal(timeline_place_at(timeline, 1, 33).socket, 1);
	assert_int_equal(timeline_place_at(timeline, 1, 99).core, 4);
	assert_int_equal(timeline_place_at(timeline, 2, 11).core, 4);
	assert_int_equal(timeline_place_at(timeline, 3, 11).core, -1);
	assert_true(timeline_is_complete(timeline));
}

static void outages_run_from_going_to_coming_back(void **state)
{
	PC_SCOPED(timeline) struct timeline *timeline = parse(moved);
	PC_DEINIT(vec) struct outages outages = { 0 };
	const struct outage expected[] = { { 2, false, 0, 33 }, { 1, false, 20, 30 },
		{ 1, true, 30, 32 } };
	assert_ok(outages_find(timeline, &outages));
	assert_int_equal(outages.count, PC_COUNT(expected));
	for (size_t at = 0; at < PC_COUNT(expected); at++) {
		assert_int_equal(outages.items[at].cpu, expected[at].cpu);
		assert_int_equal(outages.items[at].is_gap, expected[at].is_gap);
		assert_int_equal(outages.items[at].from_ns, expected[at].from_ns);
		assert_int_equal(outages.items[at].to_ns, expected[at].to_ns);
	}
}

static void a_cut_at_any_byte_keeps_the_whole_lines(void **state)
{
	for (size_t size = 0; size < sizeof(moved) - 1; size++) {
		PC_SCOPED(timeline) struct timeline *timeline = NULL;
		assert_ok(timeline_parse(moved, size, &timeline));
		const char *last = memrchr(moved, '\n', size);
		assert_int_equal(timeline->whole_bytes, last ? last + 1 - moved : 0);
		assert_false(timeline_is_complete(timeline));
	}
}

static void entries_come_back_as_written_and_totals_add_up(void **state)
{
	const struct timeline_entry entries[] = {
		{ TIMELINE_START, 0, 1,
			.start = { .command = "a \"b\"\n\xff", .mode = TIMELINE_SYSTEM } },
		{ TIMELINE_TOTALS, 4000, 2, .totals = { 0, { .samples = 5, .lost = 1 } } },
		{ TIMELINE_TOTALS, 7, 2, .totals = { 1, { .samples = 2 } } },
		{ TIMELINE_TOTALS, 4000, 3,
			.totals = { TIMELINE_ANY, { .lost = 2, .folded = 9 } } },
		{ TIMELINE_WORKLOAD, 0, 4, .workload = { .user_ns = UINT64_MAX } },
		{ TIMELINE_END, 0, 5, .end = { .reason = "error", .error = "the disk is full" } },
	};
	PC_DEINIT(buf) struct buf text = { 0 };
	for (size_t at = 0; at < PC_COUNT(entries); at++)
		timeline_encode(&entries[at], &text);
	PC_SCOPED(timeline) struct timeline *timeline = parse(buf_string(&text));
	assert_string_equal(timeline->start->start.command, "a \"b\"\n\\xff");
	assert_int_equal(timeline->start->start.mode, TIMELINE_SYSTEM);
	assert_int_equal(timeline->cpus.count, 2);
	assert_int_equal(timeline->cpus.items[1].cpu, 4000);
	assert_int_equal(timeline->cpus.items[1].counts.lost, 3);
	assert_int_equal(timeline->counts.samples, 7);
	assert_int_equal(timeline->workload->workload.user_ns, INT64_MAX);
	assert_false(timeline_is_complete(timeline));
}

static void bad_lines_are_refused_by_number(void **state)
{
	static const char *const texts[] = {
		"\n{]\n", "\n[]\n", "\n{\"type\":\"end\",\"time_ns\":null}\n",
		"\n{\"type\":\"online\",\"time_ns\":1}\n",
		"\n{\"type\":\"totals\",\"time_ns\":1,\"cpu\":16384}\n",
		"\n{\"type\":\"gap\",\"time_ns\":1,\"length_ns\":-1}\n",
		"\n{\"type\":\"topology\",\"time_ns\":1,\"cores\":[{\"cpus\":\"0\"},{\"cpus\":\"0\"}]}\n"
	};
	struct timeline *timeline = NULL;
	for (size_t at = 0; at < PC_COUNT(texts); at++)
		assert_pc_error(timeline_parse(texts[at], strlen(texts[at]), &timeline),
			PC_ERROR_CORRUPT, "line 2");
	const char later[] = "{\"type\":\"start\",\"version\":2}\n";
	assert_pc_error(
		timeline_parse(later, strlen(later), &timeline), PC_ERROR_UNSUPPORTED, "newer");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_is_placed_by_the_topology_of_its_time),
		cmocka_unit_test(outages_run_from_going_to_coming_back),
		cmocka_unit_test(a_cut_at_any_byte_keeps_the_whole_lines),
		cmocka_unit_test(entries_come_back_as_written_and_totals_add_up),
		cmocka_unit_test(bad_lines_are_refused_by_number),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
