/* Encodes the records that the kernel would have written, had we been there in time. */
#include "perfdata/write/synth.h"

#include <limits.h>

#include "perfdata/sideband.h"

#define KSYMBOL_UNREGISTER 1

/* Gives where the record starts, for finish(). */
static size_t begin(struct buf *out, uint32_t type, uint16_t misc)
{
	size_t start = out->size;
	buf_add(out, &(struct perf_event_header){ .type = type, .misc = misc }, RECORD_HEADER_SIZE);
	return start;
}

static void finish(struct buf *out, size_t start)
{
	uint16_t size = (uint16_t)(out->size - start);
	if (!out->failed)
		memcpy(out->bytes + start + offsetof(struct perf_event_header, size), &size,
			sizeof(size));
}

static void put_pair(struct buf *out, uint32_t first, uint32_t second)
{
	buf_u32(out, first);
	buf_u32(out, second);
}

static void put_string(struct buf *out, const char *text)
{
	size_t length = strnlen(text, PATH_MAX - 1);
	buf_add(out, text, length);
	buf_repeat(out, '\0', 8 - length % 8);
}

static void put_origin(struct buf *out, const struct synth_source *source, uint32_t pid,
	uint32_t tid, uint64_t time)
{
	uint64_t type = source->sample_type;
	if (type & PERF_SAMPLE_TID)
		put_pair(out, pid, tid);
	if (type & PERF_SAMPLE_TIME)
		buf_u64(out, time);
	if (type & PERF_SAMPLE_ID)
		buf_u64(out, source->id);
	if (type & PERF_SAMPLE_STREAM_ID)
		buf_u64(out, source->id);
	if (type & PERF_SAMPLE_CPU)
		put_pair(out, source->cpu, 0);
}

static void put_trailer(struct buf *out, const struct synth_source *source, uint32_t pid,
	uint32_t tid, uint64_t time)
{
	put_origin(out, source, pid, tid, time);
	if (source->sample_type & PERF_SAMPLE_IDENTIFIER)
		buf_u64(out, source->id);
}

static void put_mmap(struct buf *out, const struct sideband *record)
{
	const struct sideband_mmap *map = &record->mmap;
	begin(out, PERF_RECORD_MMAP2,
		record->cpumode | (map->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
			(map->build_id_size ? MISC_MMAP_BUILD_ID : 0));
	put_pair(out, record->pid, record->tid);
	buf_u64(out, map->start);
	buf_u64(out, map->size);
	buf_u64(out, map->pgoff);
	if (map->build_id_size) {
		buf_add(out, (uint8_t[4]){ map->build_id_size }, 4);
		buf_add(out, map->build_id, sizeof(map->build_id));
	} else {
		put_pair(out, map->major, map->minor);
		buf_u64(out, map->inode);
		buf_u64(out, map->generation);
	}
	put_pair(out, map->prot, map->flags);
	put_string(out, map->path);
}

static void put_task(struct buf *out, const struct sideband *record)
{
	bool fork = record->kind == SIDEBAND_FORK;
	begin(out, fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
		fork && record->task.synthesized ? PERF_RECORD_MISC_FORK_EXEC : 0);
	put_pair(out, record->pid, record->task.parent_pid);
	put_pair(out, record->tid, record->task.parent_tid);
	buf_u64(out, record->time ?: record->task.time);
}

static void put_ksymbol(struct buf *out, const struct sideband *record)
{
	begin(out, RECORD_KSYMBOL, 0);
	buf_u64(out, record->ksymbol.start);
	buf_u32(out, record->ksymbol.size);
	const uint16_t kind[] = { record->ksymbol.type,
		record->ksymbol.removed ? KSYMBOL_UNREGISTER : 0 };
	buf_add(out, kind, sizeof(kind));
	put_string(out, record->ksymbol.name);
}

void synth_sideband(
	struct buf *out, const struct synth_source *source, const struct sideband *record)
{
	size_t start = out->size;
	switch (record->kind) {
	case SIDEBAND_MMAP:
		put_mmap(out, record);
		break;
	case SIDEBAND_COMM:
		begin(out, PERF_RECORD_COMM, record->comm.exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
		put_pair(out, record->pid, record->tid);
		put_string(out, record->comm.name);
		break;
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		put_task(out, record);
		break;
	case SIDEBAND_KSYMBOL:
		put_ksymbol(out, record);
		break;
	case SIDEBAND_CGROUP:
		begin(out, RECORD_CGROUP, 0);
		buf_u64(out, record->cgroup.id);
		put_string(out, record->cgroup.path);
		break;
	default:
		return;
	}
	put_trailer(out, source, record->pid, record->tid, record->time);
	finish(out, start);
}
