/* What the writers take from a profile's recordings. */
#include "export/export.h"

#include "perfdata/origin.h"

struct pc_error *export_wall_offsets(const struct profile *profile, uint64_t **ret)
{
	PC_AUTO_FREE uint64_t *offsets = calloc(profile->inputs.count + 1, sizeof(*offsets));
	PC_TRY_ALLOC(offsets);
	for (size_t at = 0; at < profile->inputs.count; at++) {
		const struct recording *recording = profile->inputs.items[at]->recording;
		PC_DEINIT(origin) struct origin origin = { 0 };
		PC_TRY(origin_read(recording, NULL, &origin));
		offsets[at] = recording->timed ? origin_wall_ns(&origin, 0) : 0;
	}
	*ret = PC_MOVE(offsets);
	return NULL;
}

struct pc_error *export_wall_span(
	const struct profile *profile, uint64_t *ret_start_ns, uint64_t *ret_length_ns)
{
	PC_AUTO_FREE uint64_t *offsets = NULL;
	PC_TRY(export_wall_offsets(profile, &offsets));
	uint64_t start_ns = UINT64_MAX, end_ns = 0;
	bool dated = true;
	for (size_t at = 0; at < profile->inputs.count; at++) {
		const struct input *input = profile->inputs.items[at];
		const struct timeline *timeline = input->timeline;
		uint64_t from_ns = input->recording->totals.first_time;
		uint64_t to_ns = input->recording->totals.last_time;
		if (timeline && timeline->start && timeline->end) {
			from_ns = timeline->start->time_ns;
			to_ns = timeline->end->time_ns;
		}
		if (!input->recording->timed || !to_ns)
			continue;
		dated &= offsets[at] != 0;
		start_ns = PC_MIN(start_ns, offsets[at] + from_ns);
		end_ns = PC_MAX(end_ns, offsets[at] + to_ns);
	}
	*ret_start_ns = dated && end_ns ? start_ns : 0;
	*ret_length_ns = end_ns > start_ns ? end_ns - start_ns : 0;
	return NULL;
}

struct pc_error *export_put_title(const struct export_job *job, struct buf *out)
{
	const struct input *input = job->profile->inputs.items[0];
	const struct timeline_entry *start = input->timeline ? input->timeline->start : NULL;
	if (job->title)
		buf_puts(out, job->title);
	else if (job->baseline)
		buf_printf(out, "%s, compared with %s", input->path,
			job->baseline->inputs.items[0]->path);
	else if (job->profile->inputs.count > 1)
		buf_printf(out, "%zu recordings", job->profile->inputs.count);
	else if (start && start->start.mode == TIMELINE_SYSTEM)
		buf_printf(out, "All of %s", input->host);
	else if (start && start->start.mode == TIMELINE_COMMAND && start->start.command)
		buf_puts(out, start->start.command);
	else
		buf_puts(out, input->path);
	return buf_check(out);
}
