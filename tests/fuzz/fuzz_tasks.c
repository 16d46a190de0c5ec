/* Any run of sideband records must leave address spaces in order, and no memory behind. */
#include "perfdata/sideband.h"
#include "tasks/tasks.h"

static struct pc_error *check_space(
	void *unused, uint32_t pid, uint32_t tid, const struct task *task)
{
	uint64_t address = 0;
	for (const struct mapping *mapping; (mapping = space_next(task->space, address));
		address = mapping->end)
		if (mapping->start < address || mapping->end <= mapping->start ||
			space_find(task->space, mapping->end - 1) != mapping ||
			!mapping->object->name)
			abort();
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	PC_SCOPED(tasks) struct tasks *tasks = NULL;
	if (pc_failed(tasks_create(size % 2, &tasks)))
		return 0;
	struct sample_layout layout;
	sample_layout_init(&layout,
		&(struct perf_event_attr){ .sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1 });
	for (size_t at = 0; size - at >= RECORD_HEADER_SIZE;) {
		struct perf_record raw = perf_record_at(data + at);
		if (raw.size < RECORD_HEADER_SIZE || raw.size > size - at)
			break;
		at += raw.size;
		struct sideband record;
		if (pc_failed(sideband_parse(&layout, &raw, &record)))
			continue;
		pc_error_destroy(tasks_apply(tasks, &record));
		if (record.kind == SIDEBAND_EXIT)
			tasks_forget(tasks, record.time, record.time);
	}
	pc_error_destroy(tasks_visit(tasks, UINT64_MAX, check_space, NULL));
	return 0;
}
