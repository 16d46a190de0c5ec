/* The hash table and the intern table, against plain arrays. */
#include <stdio.h>

#include "base/intern.h"
#include "base/map.h"
#include "support/check.h"

static void map_agrees_with_an_array(void **state)
{
	enum { KEYS = 300 };
	uint64_t model[KEYS] = { 0 }, seed = 1;
	PC_DEINIT(map) struct map map = { 0 };
	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = random_next(&seed) % KEYS;
		const struct map_entry *found = map_find(&map, key);
		assert_int_equal(found ? found->value : 0, model[key]);
		if (random_next(&seed) % 2) {
			bool added;
			map_insert(&map, key, &added)->value = step;
			assert_int_equal(added, !model[key]);
			model[key] = step;
		} else {
			assert_int_equal(map_remove(&map, key), model[key] != 0);
			model[key] = 0;
		}
	}
	size_t visited = 0;
	map_for_each (entry, &map) {
		assert_int_equal(entry->value, model[entry->key]);
		visited++;
	}
	assert_int_equal(visited, map.count);
}

static void equal_bytes_get_one_number(void **state)
{
	PC_DEINIT(intern) struct intern table = { 0 };
	assert_int_equal(intern_find(&table, "", 0), INTERN_NONE);
	for (unsigned step = 0; step < 4000; step++) {
		char name[16];
		snprintf(name, sizeof(name), "name%u", step % 1000);
		assert_int_equal(intern_string(&table, name), step % 1000);
		assert_string_equal(intern_at(&table, step % 1000), name);
	}
	assert_int_equal(intern_find(&table, "name7", 5), 7);
	assert_int_equal(intern_find(&table, "name7", 4), INTERN_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(equal_bytes_get_one_number),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
