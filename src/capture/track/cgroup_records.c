/* Keeps count of the cgroups that a recording names. */
#include "capture/track/cgroup_records.h"

#include "base/clock.h"
#include "perfdata/sideband.h"

static struct pc_error *make_table(struct cgroup_records *records)
{
	return records->told ? NULL : cgroup_paths_create(records->proc_root, &records->told);
}

struct pc_error *cgroup_records_note(struct cgroup_records *records, uint64_t id, const char *path)
{
	if (!records->proc_root)
		return NULL;
	PC_TRY(make_table(records));
	return cgroup_paths_add(records->told, id, path);
}

static struct pc_error *put_from(const struct cgroup_paths *paths, size_t first,
	const struct synth_source *source, struct buf *out)
{
	size_t count;
	const struct known_cgroup *known = cgroup_paths_list(paths, &count);
	for (size_t i = first; i < count; i++) {
		const struct sideband record = { .kind = SIDEBAND_CGROUP,
			.cgroup = { known[i].id, known[i].path } };
		synth_sideband(out, source, &record);
	}
	return buf_check(out);
}

struct pc_error *cgroup_records_put_new(struct cgroup_records *records, struct buf *out)
{
	if (!records->proc_root)
		return NULL;
	PC_TRY(make_table(records));
	size_t told;
	cgroup_paths_list(records->told, &told);
	PC_TRY(cgroup_paths_add_existing(records->told));
	return put_from(records->told, told, &records->source, out);
}

struct pc_error *cgroup_records_restate(
	struct cgroup_records *records, uint64_t since_ns, struct buf *out)
{
	if (!records->told)
		return NULL;
	if (since_ns >= records->turned_ns) {
		cgroup_paths_destroy(records->told_earlier);
		records->told_earlier = PC_MOVE(records->told);
		records->turned_ns = clock_now_ns();
		PC_TRY(make_table(records));
		PC_TRY(cgroup_paths_add_existing(records->told));
	}
	PC_TRY(put_from(records->told_earlier, 0, &records->source, out));
	return put_from(records->told, 0, &records->source, out);
}

void cgroup_records_deinit(struct cgroup_records *records)
{
	cgroup_paths_destroy(PC_MOVE(records->told));
	cgroup_paths_destroy(PC_MOVE(records->told_earlier));
}
