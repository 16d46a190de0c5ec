/* Keeps the first lengths in a map, and the rest in a sparse file.
 *
 * The file has a block for each region of the recording in which such a wait began. A block has a
 * slot for each place where a sample can start. A slot holds the length plus 1, so a hole reads as
 * unknown.
 */
#include "spans/wait_lengths.h"

#include "base/file.h"
#include "base/map.h"
#include "perfdata/header.h"
#include "spans/off_cpu.h"

#define MAP_WAITS ((size_t)1 << 16)
#define REGION_BYTES ((uint64_t)1 << 20)
#define FILE_NAME "a temporary file of waits"

struct wait_lengths {
	struct map by_position;
	struct map block_by_region;
	uint64_t sample_bytes; /* no two samples start closer than this */
	int fd;
};

static uint64_t slot_offset(const struct wait_lengths *lengths, uint64_t block, uint64_t position)
{
	uint64_t slots = REGION_BYTES / lengths->sample_bytes + 1;
	return (block * slots + position % REGION_BYTES / lengths->sample_bytes) * sizeof(uint64_t);
}

static struct pc_error *write_length(
	struct wait_lengths *lengths, uint64_t position, uint64_t length_ns)
{
	bool added;
	struct map_entry *block =
		map_insert(&lengths->block_by_region, position / REGION_BYTES, &added);
	PC_TRY_ALLOC(block);
	if (added)
		block->value = lengths->block_by_region.count - 1;
	if (lengths->fd < 0)
		PC_TRY(file_make_temporary(&lengths->fd));
	uint64_t slot = length_ns + 1;
	ssize_t written = pwrite(lengths->fd, &slot, sizeof(slot),
		(off_t)slot_offset(lengths, block->value, position));
	if (written == sizeof(slot))
		return NULL;
	return pc_error_os(written < 0 ? errno : ENOSPC,
		PC_REMEDY("set TMPDIR to a folder with more room"), "cannot write " FILE_NAME);
}

static struct pc_error *keep_length(void *context, size_t part, const struct wait *wait)
{
	struct wait_lengths *lengths = context;
	if (!wait->has_stack)
		return NULL;
	if (lengths->by_position.count == MAP_WAITS)
		return write_length(lengths, wait->position, wait->sample->period);
	struct map_entry *entry = map_insert(&lengths->by_position, wait->position, NULL);
	PC_TRY_ALLOC(entry);
	entry->value = wait->sample->period;
	return NULL;
}

struct pc_error *wait_lengths_create(
	const struct input *input, struct thread_pool *pool, struct wait_lengths **ret)
{
	*ret = NULL;
	if (!input->has_waits)
		return NULL;
	struct wait_lengths *lengths = calloc(1, sizeof(*lengths));
	PC_TRY_ALLOC(lengths);
	lengths->fd = -1;
	lengths->sample_bytes = input->header->events.items[input->wait_event].layout.fixed_size;
	struct pc_error *error =
		off_cpu_read(&input, 1, pool, &(struct wait_sink){ keep_length, 1, lengths });
	if (error)
		wait_lengths_destroy(lengths);
	else
		*ret = lengths;
	return error;
}

void wait_lengths_destroy(struct wait_lengths *lengths)
{
	if (!lengths)
		return;
	map_deinit(&lengths->by_position);
	map_deinit(&lengths->block_by_region);
	pc_close(&lengths->fd);
	free(lengths);
}

struct pc_error *wait_lengths_find(
	const struct wait_lengths *lengths, uint64_t position, uint64_t *ret_ns)
{
	const struct map_entry *entry = map_find(&lengths->by_position, position);
	const struct map_entry *block =
		map_find(&lengths->block_by_region, position / REGION_BYTES);
	uint64_t slot = 0;
	size_t size;

	if (!entry && block)
		PC_TRY(file_read_at(lengths->fd, &slot, sizeof(slot),
			slot_offset(lengths, block->value, position), FILE_NAME, &size));
	*ret_ns = entry ? entry->value : slot - 1;
	return NULL;
}
