/* Snapshots of made-up machines, and their trips through the timeline and perf's header. */
#include "perfdata/header.h"
#include "perfdata/machine_features.h"
#include "perfdata/timeline.h"
#include "support/check.h"
#include "support/fake_sysfs.h"

/* 4 sockets of 2 dies of 17 cores of 2 threads: CPUs N and N + 136 share a core. */
static const struct fake_machine machine_272 = { .sockets = 4,
	.dies = 2,
	.cores = 17,
	.threads = 2,
	.nodes = 8,
	.possible = 288,
	.offline = "3,139,68-101,204-237,270",
	.isolated = "10-11",
	.nohz_full = "11" };

static struct topology *snapshot(const char *folder, const struct fake_machine *machine)
{
	struct sys_roots roots = fake_sysfs_write(folder, machine);
	struct topology *topology = NULL;
	assert_ok(topology_read(&roots, TOPOLOGY_FULL, &topology));
	return topology;
}

static void assert_cpus(const struct cpuset *set, const char *list)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	cpuset_format(set, &text);
	assert_string_equal(buf_string(&text), list);
}

static void assert_place(const struct topology *topology, int cpu, struct cpu_place expected)
{
	struct cpu_place place = topology_place(topology, cpu);
	assert_memory_equal(&place, &expected, sizeof(place));
}

static void assert_same_layout(const struct topology *a, const struct topology *b)
{
	assert_true(cpuset_equal(&a->online, &b->online));
	cpuset_for_each (cpu, &a->possible)
		assert_place(b, cpu, topology_place(a, cpu));
	assert_int_equal(a->nodes.count, b->nodes.count);
	for (size_t at = 0; at < a->nodes.count; at++)
		assert_int_equal(a->nodes.items[at].total_kb, b->nodes.items[at].total_kb);
	assert_int_equal(a->caches.count, b->caches.count);
	for (size_t at = 0; at < a->caches.count; at++) {
		assert_true(topology_caches_alike(&a->caches.items[at], &b->caches.items[at]));
		assert_string_equal(a->caches.items[at].cpus, b->caches.items[at].cpus);
	}
	assert_int_equal(a->pmus.count, b->pmus.count);
	for (size_t at = 0; at < a->pmus.count; at++) {
		assert_string_equal(a->pmus.items[at].name, b->pmus.items[at].name);
		assert_int_equal(a->pmus.items[at].type, b->pmus.items[at].type);
		assert_int_equal(a->pmus.items[at].is_core, b->pmus.items[at].is_core);
	}
}

static void assert_survives_storage(const struct topology *topology)
{
	PC_DEINIT(buf) struct buf bytes = { 0 };
	PC_SCOPED(timeline) struct timeline *timeline = NULL;
	timeline_encode(&(struct timeline_entry){ .kind = TIMELINE_TOPOLOGY, .topology = topology },
		&bytes);
	assert_ok(timeline_parse(bytes.bytes, bytes.size, &timeline));
	assert_same_layout(topology, timeline_topology_at(timeline, 0));
	assert_same_layout(topology, timeline->ever);
	assert_true(cpuset_equal(&topology->isolated, &timeline->ever->isolated));

	PC_DEINIT(perf_header) struct perf_header header = { 0 };
	PC_SCOPED(topology) struct topology *from_header = NULL;
	for (unsigned bit = 0; bit < FEATURE_LIMIT; bit++) {
		bytes.size = 0;
		if (machine_feature_encode(bit, &(struct host){ 0 }, topology, &bytes))
			assert_ok(perf_header_set_feature(&header, bit, bytes.bytes, bytes.size));
	}
	assert_ok(machine_features_topology(&header, &from_header));
	assert_same_layout(topology, from_header);
}

static void a_machine_of_272_cpus_with_holes(void **state)
{
	PC_SCOPED(topology) struct topology *topology = snapshot(*state, &machine_272);
	assert_cpus(&topology->online, "0-2,4-67,102-138,140-203,238-269,271");
	assert_cpus(&topology->present, "0-271");
	assert_cpus(&topology->possible, "0-287");
	assert_cpus(&topology->isolated, "10-11");
	assert_cpus(&topology->nohz_full, "11");
	assert_place(topology, 136 + 52, (struct cpu_place){ 1, 1, 18, 3, 52 });
	assert_place(topology, 271, (struct cpu_place){ 3, 1, 33, 7, 135 });
	assert_place(topology, 70, CPU_PLACE_UNKNOWN);
	assert_place(topology, 280, CPU_PLACE_UNKNOWN);
	assert_int_equal(topology->nodes.items[7].total_kb, 8 << 20);
	assert_int_equal(topology->nodes.items[7].free_kb, 4 << 20);
	assert_string_equal(topology->pmus.items[2].cpus, "0,34,102");

	PC_DEINIT(vec) struct topology_members members = { 0 };
	struct cpuset socket;
	assert_ok(topology_sort(topology, TOPOLOGY_SOCKET, &topology->online, &members));
	topology_take_group(&members, topology_take_group(&members, 0, &socket), &socket);
	assert_cpus(&socket, "34-67,170-203");
	assert_survives_storage(topology);
}

static void a_machine_of_4096_cpus(void **state)
{
	const struct fake_machine machine = { .sockets = 32,
		.cores = 64,
		.threads = 2,
		.nodes = 32,
		.offline = "100-127,1024,1952" };
	PC_SCOPED(topology) struct topology *topology = snapshot(*state, &machine);
	assert_cpus(&topology->online, "0-99,128-1023,1025-1951,1953-4095");
	assert_place(topology, 4095, (struct cpu_place){ 31, 0, 63, 31, 2047 });
	assert_place(topology, 4000, (struct cpu_place){ 30, 0, 32, 30, 4000 });
	assert_place(topology, 1025, (struct cpu_place){ 16, 0, 1, 16, 1025 });
	assert_survives_storage(topology);
}

static void shared_caches_and_kinds_of_core(void **state)
{
	const struct fake_machine machine = {
		.cores = 4, .threads = 2, .caches = true, .hybrid = true
	};
	PC_SCOPED(topology) struct topology *topology = snapshot(*state, &machine);
	assert_int_equal(topology->caches.count, 3 * 4 + 1);
	assert_string_equal(topology->caches.items[1].cpus, "1,5");
	assert_string_equal(topology->caches.items[12].cpus, "0-7");
	assert_int_equal(topology->caches.items[12].size_kb, 32768);
	assert_string_equal(topology->pmus.items[0].name, "cpu_atom");
	assert_string_equal(topology->pmus.items[0].cpus, "2-3,6-7");
	assert_int_equal(topology->nodes.count, 0);
	assert_survives_storage(topology);
}

static void two_snapshots_unite_into_the_whole_machine(void **state)
{
	struct fake_machine machine = {
		.sockets = 2, .cores = 2, .threads = 2, .nodes = 2, .caches = true
	};
	PC_SCOPED(topology) struct topology *whole = snapshot(*state, &machine);
	machine.offline = "0,3,7";
	PC_SCOPED(topology) struct topology *older = snapshot(*state, &machine);
	machine.offline = "1,5,6";
	PC_SCOPED(topology) struct topology *newer = snapshot(*state, &machine);
	PC_SCOPED(topology) struct topology *sum = NULL;
	assert_ok(topology_unite(older, newer, &sum));
	cpuset_for_each (cpu, &whole->online)
		assert_place(sum, cpu, topology_place(whole, cpu));
	assert_cpus(&sum->online, "0-7");
	assert_int_equal(sum->caches.count, whole->caches.count);
	vec_for_each (cache, &sum->caches)
		if (cache->level == 3)
			assert_true(
				!strcmp(cache->cpus, "0-1,4-5") || !strcmp(cache->cpus, "2-3,6-7"));
}

static void a_bare_sysfs_gives_cpus_without_places(void **state)
{
	struct sys_roots roots = { *state, *state };
	PC_SCOPED(topology) struct topology *topology = NULL;
	assert_pc_error(
		topology_read(&roots, TOPOLOGY_FULL, &topology), PC_ERROR_OS, "mount sysfs");
	scratch_write(*state, "0,2\n", "devices/system/cpu/online");
	assert_ok(topology_read(&roots, TOPOLOGY_FULL, &topology));
	assert_cpus(&topology->possible, "0,2");
	assert_place(topology, 2, CPU_PLACE_UNKNOWN);
}

static void the_host_is_read_from_proc(void **state)
{
	scratch_write(*state, "MemTotal:  1024 kB\n", "meminfo");
	scratch_write(*state,
		"vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: Xeon Phi\nmodel\t\t: 87\n"
		"stepping\t: 1\n",
		"cpuinfo");
	PC_DEINIT(arena) struct arena arena = { 0 };
	struct host host;
	assert_ok(host_read(&(struct sys_roots){ *state, *state }, &arena, &host));
	assert_string_equal(host.cpu_id, "GenuineIntel,6,87,1");
	assert_string_equal(host.cpu_model, "Xeon Phi");
	assert_int_equal(host.memory_kb, 1024);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_machine_of_272_cpus_with_holes),
		scratch_test(a_machine_of_4096_cpus),
		scratch_test(shared_caches_and_kinds_of_core),
		scratch_test(two_snapshots_unite_into_the_whole_machine),
		scratch_test(a_bare_sysfs_gives_cpus_without_places),
		scratch_test(the_host_is_read_from_proc),
	};
	scratch_prefer_memory();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
