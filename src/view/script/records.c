/* Describes the records that are not samples, as perf's --show-*-events and -D do. */
#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "view/script/printer.h"

bool script_shows(const struct script_shown *shown, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_SAMPLE:
		return true;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return shown->tasks;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return shown->mmaps;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return shown->switches;
	case PERF_RECORD_LOST:
		return shown->lost;
	case PERF_RECORD_NAMESPACES:
		return shown->namespaces;
	case RECORD_CGROUP:
		return shown->cgroups;
	case RECORD_KSYMBOL:
	case RECORD_BPF_EVENT:
		return shown->bpf;
	default:
		return false;
	}
}

static void put_file_identity(const struct sideband *sideband, struct buf *out)
{
	const struct sideband_mmap *mmap = &sideband->mmap;
	if (!(sideband->misc & MISC_MMAP_BUILD_ID)) {
		buf_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, mmap->major, mmap->minor,
			mmap->inode, mmap->generation);
		return;
	}
	buf_puts(out, " <");
	for (size_t at = 0; at < mmap->build_id_size; at++)
		buf_hex(out, mmap->build_id[at], 2, '0');
	buf_putc(out, '>');
}

static void put_mmap(const struct sideband *sideband, struct buf *out)
{
	const struct sideband_mmap *mmap = &sideband->mmap;

	buf_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, (int32_t)sideband->pid,
		(int32_t)sideband->tid, mmap->start, mmap->size, mmap->pgoff);
	if (sideband->type == PERF_RECORD_MMAP) {
		buf_puts(out, mmap->executable ? "]: x " : "]: r ");
	} else {
		put_file_identity(sideband, out);
		buf_printf(out, "]: %c%c%c%c ", mmap->prot & PROT_READ ? 'r' : '-',
			mmap->prot & PROT_WRITE ? 'w' : '-', mmap->prot & PROT_EXEC ? 'x' : '-',
			mmap->flags & MAP_SHARED ? 's' : 'p');
	}
	text_put_printable(out, mmap->path);
}

static void put_switch(const struct sideband *sideband, struct buf *out)
{
	bool leaves = sideband->context_switch.out;
	buf_printf(out, " %-11s",
		!leaves					   ? "IN" :
			sideband->context_switch.preempted ? "OUT preempt" :
							     "OUT");
	if (sideband->context_switch.cpu_wide)
		buf_printf(out, "  %s pid/tid: %5d/%-5d", leaves ? "next" : "prev",
			(int32_t)sideband->context_switch.other_pid,
			(int32_t)sideband->context_switch.other_tid);
}

static void put_namespaces(const struct sideband *sideband, struct buf *out)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	uint32_t count = sideband->namespaces.count;

	buf_printf(out, " %d/%d - nr_namespaces: %u\n\t\t[", (int32_t)sideband->pid,
		(int32_t)sideband->tid, count);
	for (size_t at = 0; at < count; at++)
		buf_printf(out, "%s%s%zu/%s: %" PRIu64 "/%#" PRIx64, at ? ", " : "",
			at && at % 4 == 0 ? "\n\t\t " : "", at,
			at < PC_COUNT(names) ? names[at] : "unknown",
			(uint64_t)sideband->namespaces.links[2 * at],
			(uint64_t)sideband->namespaces.links[2 * at + 1]);
	buf_putc(out, ']');
}

void put_sideband(const struct sideband *sideband, struct buf *out)
{
	int32_t pid = (int32_t)sideband->pid, tid = (int32_t)sideband->tid;

	buf_printf(out, "PERF_RECORD_%s", record_type_name(sideband->type) ?: "UNKNOWN");
	switch (sideband->kind) {
	case SIDEBAND_MMAP:
		put_mmap(sideband, out);
		break;
	case SIDEBAND_COMM:
		buf_puts(out, sideband->comm.exec ? " exec: " : ": ");
		text_put_printable(out, sideband->comm.name);
		buf_printf(out, ":%d/%d", pid, tid);
		break;
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		buf_printf(out, "(%d:%d):(%d:%d)", pid, tid, (int32_t)sideband->task.parent_pid,
			(int32_t)sideband->task.parent_tid);
		break;
	case SIDEBAND_LOST:
	case SIDEBAND_LOST_SAMPLES:
		buf_printf(out, " lost %" PRIu64, sideband->lost.count);
		break;
	case SIDEBAND_SWITCH:
		put_switch(sideband, out);
		break;
	case SIDEBAND_KSYMBOL:
		buf_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ",
			sideband->ksymbol.start, sideband->ksymbol.size, sideband->ksymbol.type,
			sideband->ksymbol.flags);
		text_put_printable(out, sideband->ksymbol.name);
		break;
	case SIDEBAND_BPF:
		buf_printf(out, " type %u, flags %u, id %u", sideband->bpf.type,
			sideband->bpf.flags, sideband->bpf.id);
		break;
	case SIDEBAND_CGROUP:
		buf_printf(out, " cgroup: %" PRIu64 " ", sideband->cgroup.id);
		text_put_printable(out, sideband->cgroup.path);
		break;
	case SIDEBAND_NAMESPACES:
		put_namespaces(sideband, out);
		break;
	case SIDEBAND_CALLCHAIN:
		buf_printf(out, " %d/%d: %#" PRIx64, pid, tid, sideband->callchain.cookie);
		break;
	case SIDEBAND_THROTTLE:
	case SIDEBAND_UNTHROTTLE:
	case SIDEBAND_OTHER:
		break;
	}
}
