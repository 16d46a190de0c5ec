/* Writes the files that sysfs would show for a made-up machine. */
#include "fake_sysfs.h"

#include <stdio.h>

#include "check.h"

#define CPU_FOLDER "devices/system/cpu"

struct tree {
	const char *root;
	struct fake_machine machine;
	int all_cores;
	struct cpuset online;
	struct buf text;
};

static const char *list_of(struct tree *tree, const struct cpuset *cpus)
{
	tree->text.size = 0;
	cpuset_format(cpus, &tree->text);
	buf_putc(&tree->text, '\n');
	return buf_string(&tree->text);
}

static const char *number(struct tree *tree, int value)
{
	tree->text.size = 0;
	buf_printf(&tree->text, "%d\n", value);
	return buf_string(&tree->text);
}

/* The online CPUs of the aligned run of width cores that holds core. */
static const char *cpus_near(struct tree *tree, int core, int width)
{
	struct cpuset cpus = { 0 };
	for (int at = core - core % width, left = width; left; at++, left--)
		for (int thread = 0; thread < tree->machine.threads; thread++)
			cpuset_add(&cpus, thread * tree->all_cores + at);
	cpuset_intersect(&cpus, &tree->online);
	return list_of(tree, &cpus);
}

static void write_caches(struct tree *tree, int cpu)
{
	static const char *const names[] = { "level", "type", "size", "coherency_line_size",
		"number_of_sets", "ways_of_associativity" };
	static const char *const caches[][PC_COUNT(names)] = {
		{ "1\n", "Data\n", "32K\n", "64\n", "64\n", "8\n" },
		{ "1\n", "Instruction\n", "32K\n", "64\n", "64\n", "8\n" },
		{ "2\n", "Unified\n", "1024K\n", "64\n", "1024\n", "16\n" },
		{ "3\n", "Unified\n", "32768K\n", "64\n", "32768\n", "16\n" },
	};
	for (size_t index = 0; index < PC_COUNT(caches); index++) {
		for (size_t name = 0; name < PC_COUNT(names); name++)
			scratch_write(tree->root, caches[index][name],
				CPU_FOLDER "/cpu%d/cache/index%zu/%s", cpu, index, names[name]);
		int width = index == 3 ? tree->machine.cores : 1;
		scratch_write(tree->root, cpus_near(tree, cpu % tree->all_cores, width),
			CPU_FOLDER "/cpu%d/cache/index%zu/shared_cpu_list", cpu, index);
	}
}

static void write_place(struct tree *tree, int cpu, const char *name, const char *text)
{
	scratch_write(tree->root, text, CPU_FOLDER "/cpu%d/topology/%s", cpu, name);
}

static void write_cpu(struct tree *tree, int cpu)
{
	int core = cpu % tree->all_cores;
	int in_die = tree->machine.cores, in_socket = in_die * tree->machine.dies;
	write_place(tree, cpu, "physical_package_id", number(tree, core / in_socket));
	write_place(tree, cpu, "die_id", number(tree, core % in_socket / in_die));
	write_place(tree, cpu, "core_id", number(tree, core % in_socket));
	write_place(tree, cpu, "core_siblings_list", cpus_near(tree, core, in_socket));
	write_place(tree, cpu, "die_cpus_list", cpus_near(tree, core, in_die));
	write_place(tree, cpu, "thread_siblings_list", cpus_near(tree, core, 1));
	if (tree->machine.caches)
		write_caches(tree, cpu);
}

static const char *first_numbers(struct tree *tree, int count)
{
	tree->text.size = 0;
	buf_printf(&tree->text, count > 1 ? "0-%d\n" : "%d\n", count - 1);
	return buf_string(&tree->text);
}

static void write_nodes(struct tree *tree)
{
	int count = tree->machine.nodes, width = tree->all_cores / count;
	scratch_write(tree->root, first_numbers(tree, count), "devices/system/node/online");
	for (int node = 0; node < count; node++) {
		char meminfo[128];
		snprintf(meminfo, sizeof(meminfo),
			"Node %d MemTotal:  %d kB\nNode %d MemFree:  %d kB\n", node,
			(node + 1) << 20, node, (node + 1) << 19);
		scratch_write(tree->root, meminfo, "devices/system/node/node%d/meminfo", node);
		scratch_write(tree->root, cpus_near(tree, node * width, width),
			"devices/system/node/node%d/cpulist", node);
	}
}

static void write_pmu(struct tree *tree, const char *name, const char *text)
{
	scratch_write(tree->root, text, "bus/event_source/devices/%s", name);
}

static void write_pmus(struct tree *tree)
{
	write_pmu(tree, "software/type", "1\n");
	if (tree->machine.hybrid) {
		int half = tree->all_cores / 2;
		write_pmu(tree, "cpu_core/type", "4\n");
		write_pmu(tree, "cpu_core/cpus", cpus_near(tree, 0, half));
		write_pmu(tree, "cpu_atom/type", "10\n");
		write_pmu(tree, "cpu_atom/cpus", cpus_near(tree, half, half));
	} else {
		write_pmu(tree, "cpu/type", "4\n");
	}
	struct cpuset firsts = { 0 }, sockets = { 0 };
	cpuset_for_each (cpu, &tree->online) {
		int socket = cpu % tree->all_cores / (tree->machine.cores * tree->machine.dies);
		if (!cpuset_has(&sockets, socket))
			cpuset_add(&firsts, cpu);
		cpuset_add(&sockets, socket);
	}
	write_pmu(tree, "uncore_imc/type", "12\n");
	write_pmu(tree, "uncore_imc/cpumask", list_of(tree, &firsts));
}

struct sys_roots fake_sysfs_write(const char *folder, const struct fake_machine *machine)
{
	struct tree tree = { .root = folder, .machine = *machine };
	tree.machine.dies = PC_MAX(machine->dies, 1);
	tree.machine.cores = PC_MAX(machine->cores, 1);
	tree.machine.threads = PC_MAX(machine->threads, 1);
	tree.all_cores = PC_MAX(machine->sockets, 1) * tree.machine.dies * tree.machine.cores;
	int present = tree.all_cores * tree.machine.threads;

	struct cpuset offline;
	assert_ok(cpuset_parse(first_numbers(&tree, present), &tree.online));
	assert_ok(cpuset_parse(machine->offline ?: "", &offline));
	cpuset_subtract(&tree.online, &offline);
	scratch_write(folder, list_of(&tree, &tree.online), CPU_FOLDER "/online");
	scratch_write(folder, first_numbers(&tree, present), CPU_FOLDER "/present");
	scratch_write(folder, first_numbers(&tree, PC_MAX(present, machine->possible)),
		CPU_FOLDER "/possible");
	scratch_write(folder, machine->isolated ?: "\n", CPU_FOLDER "/isolated");
	scratch_write(folder, machine->nohz_full ?: "(null)\n", CPU_FOLDER "/nohz_full");

	cpuset_for_each (cpu, &tree.online)
		write_cpu(&tree, cpu);
	if (machine->nodes)
		write_nodes(&tree);
	write_pmus(&tree);
	buf_deinit(&tree.text);
	return (struct sys_roots){ .proc = folder, .sys = folder };
}
