/* Gathers a recording's host, command line, clocks and topology. */
#include "perfdata/origin.h"

#include "perfdata/machine_features.h"

/* Keeps the words that are whole: the command line is only shown. */
static struct pc_error *read_command_line(const struct header_blob *blob, struct string_vec *out)
{
	struct cursor cursor = cursor_over(blob->bytes, blob->size, "the command line");
	uint32_t count = 0;
	const char *word;
	if (pc_failed(cursor_u32(&cursor, &count)))
		return NULL;
	while (count-- && !pc_failed(feature_read_string(&cursor, &word)))
		PC_TRY_ALLOC(vec_push(out, word));
	return NULL;
}

static void read_clocks(const struct header_blob *blob, struct origin *origin)
{
	struct {
		uint32_t version, clock_id;
		uint64_t wall_ns, clock_ns;
	} data;
	if (origin->timeline->start) {
		origin->wall_ns = origin->timeline->start->start.wall_ns;
		origin->clock_ns = origin->timeline->start->time_ns;
	} else if (blob->size >= sizeof(data)) {
		memcpy(&data, blob->bytes, sizeof(data));
		origin->wall_ns = data.version == 1 ? data.wall_ns : 0;
		origin->clock_ns = data.clock_ns;
	}
}

static struct pc_error *read_topology(
	const struct recording *recording, const struct notes *notes, struct origin *origin)
{
	origin->topology = origin->timeline->ever;
	if (origin->topology)
		return NULL;
	PC_SCOPED(pc_error)
	struct pc_error *error =
		machine_features_topology(&recording->header, &origin->from_header);
	if (error && error->code == PC_ERROR_NO_MEMORY)
		return PC_MOVE(error);
	if (error) {
		notes_add(notes, NOTE_WARNING, "%s: the topology is unknown: %s", recording->path,
			error->message);
		PC_TRY_ALLOC(origin->from_header = topology_create());
	}
	origin->topology = origin->from_header;
	return NULL;
}

struct pc_error *origin_read(
	const struct recording *recording, const struct notes *notes, struct origin *origin)
{
	const struct perf_header *header = &recording->header;
	PC_TRY(pc_error_wrap(timeline_parse(recording->timeline.bytes, recording->timeline.size,
				     &origin->timeline),
		"%s", recording->path));
	PC_TRY(machine_features_host(header, &origin->arena, &origin->host));
	PC_TRY(read_command_line(&header->features[FEATURE_CMDLINE], &origin->command_line));
	origin->recorder = perf_header_string(header, FEATURE_VERSION);
	read_clocks(&header->features[FEATURE_CLOCK_DATA], origin);
	return read_topology(recording, notes, origin);
}

void origin_deinit(struct origin *origin)
{
	vec_deinit(&origin->command_line);
	timeline_destroy(origin->timeline);
	topology_destroy(origin->from_header);
	arena_deinit(&origin->arena);
}
