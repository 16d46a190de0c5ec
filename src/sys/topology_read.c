/* Takes a snapshot of the topology from sysfs. What CPUs share is read once, not once for each. */
#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "sys/topology.h"

/* The kernel lists a CPU's caches as index0, index1... Real ones have at most five. */
enum { CACHE_INDEX_LIMIT = 8 };

struct reader {
	const struct sys_roots *roots;
	struct topology *topology;
	struct buf text;
	int cpu_fd;
};

static void reader_deinit(struct reader *reader)
{
	buf_deinit(&reader->text);
	pc_close(&reader->cpu_fd);
}

/* Any file may be missing: on an older kernel, or because its CPU has just left. The text is good
 * until the next read. A lack of memory sticks to the buffer. */
static const char *read_text(struct reader *reader, int dir_fd, const char *name)
{
	if (pc_failed(file_load_attribute(dir_fd, name, &reader->text)))
		return NULL;
	return buf_string(&reader->text);
}

/* Gives -1 for what is missing. A unit after the number is ignored. */
static int read_number(struct reader *reader, int dir_fd, const char *name)
{
	const char *text = read_text(reader, dir_fd, name);
	char *end = NULL;
	long value = text ? strtol(text, &end, 10) : -1;
	return end == text || value < 0 || value > INT32_MAX ? -1 : (int)value;
}

static bool read_set(struct reader *reader, int dir_fd, const char *name, struct cpuset *ret)
{
	const char *text = read_text(reader, dir_fd, name);
	if (text && !pc_failed(cpuset_parse(text, ret)))
		return true;
	*ret = (struct cpuset){ 0 };
	return false;
}

/* The online CPUs that share something with cpu, itself included. */
static void read_sharers(
	struct reader *reader, int dir_fd, const char *name, int cpu, struct cpuset *ret)
{
	read_set(reader, dir_fd, name, ret);
	cpuset_intersect(ret, &reader->topology->online);
	cpuset_add(ret, cpu);
}

PC_PRINTF(2, 3) static int open_below(int dir_fd, const char *format, ...)
{
	char path[NAME_MAX + 1];
	va_list args;
	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	return openat(dir_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct pc_error *topology_read_online(const struct sys_roots *roots, struct cpuset *ret)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/devices/system/cpu/online", roots->sys);
	struct pc_error *error = file_load_attribute(AT_FDCWD, path, &text);
	if (error && error->os_errno == ENOENT)
		return pc_error_advise(error, "mount sysfs on %s", roots->sys);
	PC_TRY(error);
	return pc_error_wrap(cpuset_parse(buf_string(&text), ret), "%s", path);
}

static void read_sets(struct reader *reader)
{
	struct topology *topology = reader->topology;
	read_set(reader, reader->cpu_fd, "present", &topology->present);
	read_set(reader, reader->cpu_fd, "possible", &topology->possible);
	read_set(reader, reader->cpu_fd, "isolated", &topology->isolated);
	read_set(reader, reader->cpu_fd, "nohz_full", &topology->nohz_full);
	cpuset_unite(&topology->present, &topology->online);
	cpuset_unite(&topology->possible, &topology->present);
}

/* Fills in the core of cpu, and its die and socket unless an earlier CPU of theirs has. */
static void read_place(struct reader *reader, int cpu)
{
	struct cpu_place *places = reader->topology->places.items;
	PC_AUTO_CLOSE int fd = open_below(reader->cpu_fd, "cpu%d/topology", cpu);
	if (fd < 0)
		return;
	struct cpuset sharers;
	if (places[cpu].socket < 0) {
		/* Firmware that names no packages leaves -1 here: it is all one socket. */
		int socket = read_number(reader, fd, "physical_package_id");
		read_sharers(reader, fd, "core_siblings_list", cpu, &sharers);
		cpuset_for_each (other, &sharers)
			places[other].socket = PC_MAX(socket, 0);
	}
	if (places[cpu].die < 0) {
		/* Where the kernel knows no dies, a socket is one die. */
		int die = read_number(reader, fd, "die_id");
		read_sharers(reader, fd, die < 0 ? "core_siblings_list" : "die_cpus_list", cpu,
			&sharers);
		cpuset_for_each (other, &sharers)
			places[other].die = PC_MAX(die, 0);
	}
	int core = read_number(reader, fd, "core_id");
	if (core < 0) {
		places[cpu] = CPU_PLACE_UNKNOWN;
		return;
	}
	read_sharers(reader, fd, "thread_siblings_list", cpu, &sharers);
	for (int other = cpu; other >= 0; other = cpuset_next(&sharers, other)) {
		places[other].core = core;
		places[other].first_sibling = cpu;
	}
}

static struct pc_error *read_places(struct reader *reader)
{
	struct topology *topology = reader->topology;
	int last = cpuset_last(&topology->online);
	PC_TRY_ALLOC(last < 0 || topology_edit_place(topology, last));
	cpuset_for_each (cpu, &topology->online)
		if (topology->places.items[cpu].first_sibling < 0)
			read_place(reader, cpu);
	return NULL;
}

static uint64_t find_kb(const char *meminfo, const char *key)
{
	const char *found = meminfo ? strstr(meminfo, key) : NULL;
	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static struct pc_error *read_nodes(struct reader *reader)
{
	struct topology *topology = reader->topology;
	PC_AUTO_CLOSE int nodes_fd = open_below(reader->cpu_fd, "../node");
	struct cpuset ids, cpus;
	read_set(reader, nodes_fd, "online", &ids);
	cpuset_for_each (id, &ids) {
		PC_AUTO_CLOSE int fd = open_below(nodes_fd, "node%d", id);
		read_set(reader, fd, "cpulist", &cpus);
		cpuset_intersect(&cpus, &topology->online);
		cpuset_for_each (cpu, &cpus)
			topology->places.items[cpu].node = id;
		const char *meminfo = read_text(reader, fd, "meminfo");
		struct topology_node node = { .id = id,
			.total_kb = find_kb(meminfo, "MemTotal:"),
			.free_kb = find_kb(meminfo, "MemFree:") };
		PC_TRY_ALLOC(vec_push(&topology->nodes, node));
	}
	return NULL;
}

static uint32_t read_size(struct reader *reader, int dir_fd, const char *name)
{
	int value = read_number(reader, dir_fd, name);
	return (uint32_t)PC_MAX(value, 0);
}

/* Most of a machine's files in sysfs describe caches. One that has the size and the ways of another
 * with its index is of the same kind, so the other files are read only where those two differ. */
static struct pc_error *read_cache(
	struct reader *reader, int fd, const struct cpuset *sharers, size_t first_of_index)
{
	struct topology *topology = reader->topology;
	struct topology_cache cache = {
		.ways = read_size(reader, fd, "ways_of_associativity"),
		.size_kb = read_size(reader, fd, "size"),
	};
	const struct topology_cache *last = topology->caches.count > first_of_index ?
		&topology->caches.items[topology->caches.count - 1] :
		NULL;
	if (last && cache.size_kb && last->size_kb == cache.size_kb && last->ways == cache.ways) {
		cache = *last;
	} else {
		cache.level = read_size(reader, fd, "level");
		cache.line_bytes = read_size(reader, fd, "coherency_line_size");
		cache.sets = read_size(reader, fd, "number_of_sets");
		const char *type = read_text(reader, fd, "type");
		if (!type)
			return NULL;
		PC_TRY_ALLOC(cache.type = arena_string(&topology->arena, type));
	}
	PC_TRY_ALLOC(cache.cpus = topology_keep_list(topology, sharers));
	PC_TRY_ALLOC(vec_push(&topology->caches, cache));
	return NULL;
}

static struct pc_error *read_caches(struct reader *reader)
{
	for (int index = 0; index < CACHE_INDEX_LIMIT; index++) {
		struct cpuset done = { 0 }, sharers;
		size_t first = reader->topology->caches.count;
		cpuset_for_each (cpu, &reader->topology->online) {
			if (cpuset_has(&done, cpu))
				continue;
			PC_AUTO_CLOSE int fd =
				open_below(reader->cpu_fd, "cpu%d/cache/index%d", cpu, index);
			if (fd < 0)
				continue;
			read_sharers(reader, fd, "shared_cpu_list", cpu, &sharers);
			cpuset_unite(&done, &sharers);
			PC_TRY(read_cache(reader, fd, &sharers, first));
		}
		if (cpuset_is_empty(&done))
			break;
	}
	return NULL;
}

static struct pc_error *read_pmu(struct reader *reader, int pmus_fd, const char *name)
{
	struct topology *topology = reader->topology;
	PC_AUTO_CLOSE int fd = open_below(pmus_fd, "%s", name);
	int type = read_number(reader, fd, "type");
	if (type < 0)
		return NULL;
	struct cpuset cpus;
	struct topology_pmu pmu = { .type = (uint32_t)type };
	pmu.is_core = read_set(reader, fd, "cpus", &cpus);
	if (pmu.is_core || read_set(reader, fd, "cpumask", &cpus))
		PC_TRY_ALLOC(pmu.cpus = topology_keep_list(topology, &cpus));
	PC_TRY_ALLOC(pmu.name = arena_string(&topology->arena, name));
	PC_TRY_ALLOC(vec_push(&topology->pmus, pmu));
	return NULL;
}

static struct pc_error *read_pmus(struct reader *reader)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/bus/event_source/devices", reader->roots->sys);
	DIR *folder = opendir(path);
	if (!folder)
		return errno == ENOMEM ? pc_error_no_memory() : NULL;
	struct pc_error *error = NULL;
	for (const struct dirent *item; !error && (item = readdir(folder));)
		if (item->d_name[0] != '.')
			error = read_pmu(reader, dirfd(folder), item->d_name);
	closedir(folder);
	topology_sort_pmus(reader->topology);
	return error;
}

struct pc_error *topology_read(
	const struct sys_roots *roots, enum topology_depth depth, struct topology **ret)
{
	PC_SCOPED(topology) struct topology *topology = topology_create();
	PC_TRY_ALLOC(topology);
	PC_DEINIT(reader) struct reader reader = { roots, topology, .cpu_fd = -1 };
	PC_TRY(topology_read_online(roots, &topology->online));
	PC_TRY(sys_open_folder(roots->sys, &reader.cpu_fd, "devices/system/cpu"));
	read_sets(&reader);
	if (depth >= TOPOLOGY_PLACES) {
		PC_TRY(read_places(&reader));
		PC_TRY(read_nodes(&reader));
	}
	if (depth >= TOPOLOGY_FULL) {
		PC_TRY(read_caches(&reader));
		PC_TRY(read_pmus(&reader));
	}
	PC_TRY(buf_check(&reader.text));
	*ret = PC_MOVE(topology);
	return NULL;
}
