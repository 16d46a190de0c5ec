/* Draws a machine: each socket with its cores, then its nodes, caches and PMUs. */
#include "base/amount.h"
#include "base/text.h"
#include "view/info/info.h"

enum { LINE_WIDTH = 80, CACHE_KIND_LIMIT = 32 };

static struct pc_error *count_groups(
	const struct topology *topology, enum topology_level level, size_t *ret)
{
	PC_DEINIT(vec) struct topology_members members = { 0 };
	PC_TRY(topology_sort(topology, level, &topology->online, &members));
	*ret = 0;
	for (size_t at = 0; at < members.count; at++)
		*ret += members.items[at].group >= 0 &&
			(!at || members.items[at].group != members.items[at - 1].group);
	return NULL;
}

static void put_set(struct buf *out, const char *label, const struct cpuset *cpus)
{
	if (cpuset_is_empty(cpus))
		return;
	buf_printf(out, "  %s: ", label);
	cpuset_format(cpus, out);
	buf_putc(out, '\n');
}

/* Each core is a box of its CPUs, under a heading for each die. */
static struct pc_error *put_cores(const struct topology *topology, bool name_dies, struct buf *out)
{
	PC_DEINIT(vec) struct topology_members members = { 0 };
	PC_TRY(topology_sort(topology, TOPOLOGY_CORE, &topology->online, &members));
	int digits = 1;
	for (int last = cpuset_last(&topology->online); last >= 10; last /= 10)
		digits++;
	int64_t die = -1;
	size_t line_start = 0;
	for (size_t first = 0, next; first < members.count; first = next) {
		struct cpuset cpus;
		next = topology_take_group(&members, first, &cpus);
		int cpu = members.items[first].cpu;
		if (members.items[first].group < 0)
			continue;
		bool new_die = topology_group(topology, TOPOLOGY_DIE, cpu) != die;
		if (new_die) {
			die = topology_group(topology, TOPOLOGY_DIE, cpu);
			buf_printf(out, "\n  socket %d", topology_place(topology, cpu).socket);
			if (name_dies)
				buf_printf(out, ", die %d", topology_place(topology, cpu).die);
		}
		size_t width = (next - first) * ((size_t)digits + 1) + 2;
		if (new_die || out->size - line_start + width > LINE_WIDTH) {
			buf_puts(out, "\n   ");
			line_start = out->size - 3;
		}
		for (size_t at = first; at < next; at++)
			buf_printf(out, "%s%*d", at == first ? " [" : " ", digits,
				members.items[at].cpu);
		buf_putc(out, ']');
	}
	buf_putc(out, '\n');
	return NULL;
}

static void put_nodes(const struct topology *topology, struct buf *out)
{
	vec_for_each (node, &topology->nodes) {
		struct cpuset cpus;
		topology_node_cpus(topology, node->id, &cpus);
		buf_printf(out, "  node %d: ", node->id);
		amount_put_size(out, node->total_kb << 10);
		buf_puts(out, cpuset_is_empty(&cpus) ? ", no CPUs" : ", CPUs ");
		cpuset_format(&cpus, out);
		buf_putc(out, '\n');
	}
}

static void put_caches(const struct topology *topology, struct buf *out)
{
	struct {
		const struct topology_cache *cache;
		size_t count;
	} kinds[CACHE_KIND_LIMIT];
	size_t kind_count = 0;
	vec_for_each (cache, &topology->caches) {
		size_t at = 0;
		while (at < kind_count && !topology_caches_alike(kinds[at].cache, cache))
			at++;
		if (at == kind_count && at < CACHE_KIND_LIMIT) {
			kinds[kind_count].cache = cache;
			kinds[kind_count++].count = 0;
		}
		if (at < kind_count)
			kinds[at].count++;
	}
	for (size_t at = 0; at < kind_count; at++) {
		const struct topology_cache *cache = kinds[at].cache;
		const char *use = cache->type[0] == 'D' ? "d" : cache->type[0] == 'I' ? "i" : "";
		buf_printf(out, "%sL%u%s %zu x ", at ? ", " : "  caches: ", cache->level, use,
			kinds[at].count);
		amount_put_size(out, cache->size_kb << 10);
	}
	if (kind_count)
		buf_putc(out, '\n');
}

static void put_core_pmus(const struct topology *topology, struct buf *out)
{
	vec_for_each (pmu, &topology->pmus) {
		if (!pmu->is_core || !pmu->cpus)
			continue;
		buf_puts(out, "  PMU ");
		text_put_printable(out, pmu->name);
		buf_puts(out, ": CPUs ");
		text_put_printable(out, pmu->cpus);
		buf_putc(out, '\n');
	}
}

struct pc_error *info_put_machine(const struct topology *topology, struct buf *out)
{
	if (cpuset_is_empty(&topology->online))
		return NULL;
	size_t sockets = 0, dies = 0, cores = 0;
	PC_TRY(count_groups(topology, TOPOLOGY_SOCKET, &sockets));
	PC_TRY(count_groups(topology, TOPOLOGY_DIE, &dies));
	PC_TRY(count_groups(topology, TOPOLOGY_CORE, &cores));
	buf_puts(out, "\nMachine    ");
	amount_put_count(out, (uint64_t)cpuset_count(&topology->online), "CPU");
	if (cores) {
		buf_puts(out, " in ");
		amount_put_count(out, cores, "core");
		buf_puts(out, " and ");
		amount_put_count(out, sockets, "socket");
		buf_puts(out, "; a box is a core");
	}
	PC_TRY(put_cores(topology, dies > sockets, out));
	put_nodes(topology, out);
	put_caches(topology, out);
	put_core_pmus(topology, out);

	struct cpuset offline = topology->present, absent = topology->possible;
	cpuset_subtract(&offline, &topology->online);
	cpuset_subtract(&absent, &topology->present);
	put_set(out, "never online", &offline);
	put_set(out, "could be added", &absent);
	put_set(out, "isolated", &topology->isolated);
	put_set(out, "nohz_full", &topology->nohz_full);
	return NULL;
}
