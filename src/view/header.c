/* Prints a recording's header with perf's labels, which other tools look for. */
#include "view/header.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "perfdata/origin.h"
#include "view/attr_text.h"

static void put_text(struct buf *out, const char *label, const char *value)
{
	if (!value)
		return;
	buf_printf(out, "# %s : ", label);
	text_put_printable(out, value);
	buf_putc(out, '\n');
}

static void put_date(const struct origin *origin, struct buf *out)
{
	time_t seconds = (time_t)(origin->wall_ns / NS_PER_S);
	struct tm parts;
	char date[64];
	if (origin->wall_ns && localtime_r(&seconds, &parts) &&
		strftime(date, sizeof(date), "%a %b %e %T %Y", &parts))
		put_text(out, "captured on   ", date);
}

static void put_host(const struct perf_header *header, const struct origin *origin, struct buf *out)
{
	const struct header_blob *counts = &header->features[FEATURE_NRCPUS];
	put_text(out, "hostname", origin->host.name);
	put_text(out, "os release", origin->host.kernel_release);
	put_text(out, "perf version", origin->recorder);
	put_text(out, "arch", origin->host.arch);
	if (counts->size >= 8)
		buf_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n",
			load_u32((const char *)counts->bytes + 4), load_u32(counts->bytes));
	put_text(out, "cpudesc", origin->host.cpu_model);
	put_text(out, "cpuid", origin->host.cpu_id);
	if (origin->host.memory_kb)
		buf_printf(out, "# total memory : %" PRIu64 " kB\n", origin->host.memory_kb);
	if (!origin->command_line.count)
		return;
	buf_puts(out, "# cmdline : ");
	vec_for_each (word, &origin->command_line) {
		text_put_printable(out, *word);
		buf_putc(out, ' ');
	}
	buf_putc(out, '\n');
}

static void put_event(const struct header_event *event, struct buf *out)
{
	buf_puts(out, "# event : name = ");
	text_put_printable(out, event->name);
	buf_puts(out, ", ");
	for (size_t at = 0; at < event->ids.count; at++)
		buf_printf(out, "%s%" PRIu64, at ? ", " : ", id = { ", event->ids.items[at]);
	if (event->ids.count)
		buf_puts(out, " }");
	attr_text_put(&event->attr, " = ", true, out);
	buf_putc(out, '\n');
}

static void put_groups(const struct perf_header *header, struct buf *out)
{
	for (size_t first = 0; first < header->events.count; first++) {
		const struct header_event *leader = &header->events.items[first];
		if (leader->group_size < 2)
			continue;
		buf_puts(out, "# group: ");
		text_put_printable(out, leader->group_name ?: "");
		size_t end = PC_MIN(first + leader->group_size, header->events.count);
		for (size_t at = first; at < end; at++) {
			buf_putc(out, at == first ? '{' : ',');
			text_put_printable(out, header->events.items[at].name);
		}
		buf_puts(out, "}\n");
	}
}

static struct pc_error *put_siblings(const struct topology *topology, enum topology_level level,
	const char *label, struct buf *out)
{
	PC_DEINIT(vec) struct topology_members members = { 0 };
	PC_TRY(topology_sort(topology, level, &topology->online, &members));
	for (size_t first = 0, next; first < members.count; first = next) {
		struct cpuset cpus;
		next = topology_take_group(&members, first, &cpus);
		if (members.items[first].group < 0)
			continue;
		buf_printf(out, "# sibling %-7s : ", label);
		cpuset_format(&cpus, out);
		buf_putc(out, '\n');
	}
	return NULL;
}

static struct pc_error *put_topology(const struct topology *topology, struct buf *out)
{
	PC_TRY(put_siblings(topology, TOPOLOGY_SOCKET, "sockets", out));
	PC_TRY(put_siblings(topology, TOPOLOGY_DIE, "dies", out));
	PC_TRY(put_siblings(topology, TOPOLOGY_CORE, "threads", out));
	cpuset_for_each (cpu, &topology->present) {
		struct cpu_place place = topology_place(topology, cpu);
		buf_printf(out, "# CPU %d: Core ID %d, Die ID %d, Socket ID %d\n", cpu, place.core,
			place.die, place.socket);
	}
	vec_for_each (node, &topology->nodes) {
		struct cpuset cpus;
		topology_node_cpus(topology, node->id, &cpus);
		buf_printf(out,
			"# node%d meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n",
			node->id, node->total_kb, node->free_kb);
		buf_printf(out, "# node%d cpu list : ", node->id);
		cpuset_format(&cpus, out);
		buf_putc(out, '\n');
	}
	if (topology->caches.count)
		buf_puts(out, "# CPU cache info:\n");
	vec_for_each (cache, &topology->caches) {
		buf_printf(out, "#  L%u ", cache->level);
		buf_repeat(out, ' ', 15 - text_put_clipped(out, cache->type, 15));
		buf_printf(out, " %7" PRIu64 "K [%s]\n", cache->size_kb, cache->cpus);
	}
	return NULL;
}

static void put_pmus(const struct topology *topology, struct buf *out)
{
	vec_for_each (pmu, &topology->pmus) {
		buf_puts(out, pmu == topology->pmus.items ? "# pmu mappings: " : ", ");
		text_put_printable(out, pmu->name);
		buf_printf(out, " = %u", pmu->type);
	}
	if (topology->pmus.count)
		buf_putc(out, '\n');
}

static void put_time(struct buf *out, const char *label, uint64_t ns)
{
	buf_printf(out, "# time of %s sample : %" PRIu64 ".%06u\n", label,
		(uint64_t)(ns / NS_PER_S), (unsigned)(ns % NS_PER_S / NS_PER_US));
}

static void put_times(const struct recording *recording, struct buf *out)
{
	const struct recording_totals *totals = &recording->totals;
	if (!recording->timed || !totals->last_time)
		return;
	put_time(out, "first", totals->first_time);
	put_time(out, "last", totals->last_time);
	buf_printf(out, "# sample duration : %10.3f ms\n",
		(double)(totals->last_time - totals->first_time) / NS_PER_MS);
}

static void put_changes(const struct timeline *timeline, bool full, struct buf *out)
{
	size_t changes = 0;
	vec_for_each (entry, &timeline->entries) {
		if (entry->kind != TIMELINE_ONLINE && entry->kind != TIMELINE_OFFLINE)
			continue;
		changes++;
		if (full)
			buf_printf(out, "# CPU %d %s at %.6f\n", entry->cpu,
				entry->kind == TIMELINE_ONLINE ? "online" : "offline",
				(double)entry->time_ns / NS_PER_S);
	}
	if (changes)
		buf_printf(out, "# cpu changes : %zu\n", changes);
	if (timeline->gaps)
		buf_printf(out, "# unwatched : %.3f ms in %" PRIu64 " gaps\n",
			(double)timeline->gap_ns / NS_PER_MS, timeline->gaps);
}

struct pc_error *header_text_put(const struct recording *recording, bool full, struct buf *out)
{
	PC_DEINIT(origin) struct origin origin = { 0 };
	PC_TRY(origin_read(recording, NULL, &origin));
	buf_puts(out, "# ========\n");
	put_date(&origin, out);
	put_host(&recording->header, &origin, out);
	vec_for_each (event, &recording->header.events)
		put_event(event, out);
	put_groups(&recording->header, out);
	if (full)
		PC_TRY(put_topology(origin.topology, out));
	else if (origin.topology->places.count)
		buf_puts(out, "# add -I to see the CPUs, nodes and caches\n");
	put_pmus(origin.topology, out);
	put_times(recording, out);
	put_changes(origin.timeline, full, out);
	buf_puts(out, "# ========\n#\n");
	return buf_check(out);
}
