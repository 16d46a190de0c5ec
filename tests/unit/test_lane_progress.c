/* When a lane counts as starved, on a made-up ring. */
#include "capture/engine/lane.h"
#include "support/check.h"

enum { KIB = 1024, RING_BYTES = 128 * KIB };

struct scene {
	struct plan plan;
	struct perf_event_mmap_page page;
	struct lane_engine engine;
};

static int set_up(void **state)
{
	struct scene *scene = *state = calloc(1, sizeof(*scene));
	assert_non_null(scene);
	scene->engine.phase = LANE_RUNNING;
	scene->engine.events.plan = &scene->plan;
	scene->engine.events.samples.ring =
		(struct ring){ .page = &scene->page, .size = RING_BYTES };
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static enum lane_progress check_at(struct scene *scene, uint64_t tail_kib, uint64_t head_kib)
{
	uint64_t new_bytes, before = scene->page.data_head;
	scene->page.data_tail = tail_kib * KIB;
	scene->page.data_head = head_kib * KIB;
	enum lane_progress progress = lane_check_progress(&scene->engine, &new_bytes);
	assert_int_equal(new_bytes, head_kib * KIB - before);
	return progress;
}

static void a_cpu_that_stands_still_does_not_starve_its_lane(void **state)
{
	for (int i = 0; i < 3; i++)
		assert_int_equal(check_at(*state, 0, 100), LANE_BEHIND);
	assert_int_equal(check_at(*state, 100, 110), LANE_KEEPS_UP);
}

static void a_ring_that_goes_on_filling_does(void **state)
{
	assert_int_equal(check_at(*state, 0, 32), LANE_KEEPS_UP);
	assert_int_equal(check_at(*state, 0, 40), LANE_BEHIND);
	assert_int_equal(check_at(*state, 0, 55), LANE_BEHIND);
	assert_int_equal(check_at(*state, 0, 56), LANE_STARVED);
}

static void a_drain_between_two_checks_starts_anew(void **state)
{
	assert_int_equal(check_at(*state, 0, 40), LANE_BEHIND);
	assert_int_equal(check_at(*state, 40, 120), LANE_BEHIND);
}

static void deferred_records_count_as_drained(void **state)
{
	struct scene *scene = *state;
	scene->engine.deferred_bytes = 30 * (uint64_t)KIB;
	assert_int_equal(check_at(scene, 0, 60), LANE_KEEPS_UP);
}

#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		scene_test(a_cpu_that_stands_still_does_not_starve_its_lane),
		scene_test(a_ring_that_goes_on_filling_does),
		scene_test(a_drain_between_two_checks_starts_anew),
		scene_test(deferred_records_count_as_drained),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
