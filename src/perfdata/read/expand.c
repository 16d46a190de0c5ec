/* Expands compressed records into temporary files.
 *
 * A file's compressed records form one zstd stream, which cannot be entered in the middle. Expanded
 * once, it can be read in chunks like any other file.
 */
#include "base/file.h"
#include "base/parallel.h"
#include "perfdata/read/index.h"
#include "perfdata/read/unpack.h"

#define BLOCK_SIZE ((size_t)1 << 18)

struct expansion {
	const struct source *packed;
	struct source result;
	const char *damage; /* why it ended early, or NULL */
};

struct expander {
	struct expansion *job;
	struct unpacker unpacker;
	struct buf input;
	size_t input_at;
	uint64_t offset; /* in the packed source, of the end of input */
	struct buf output;
};

static void expander_deinit(struct expander *expander)
{
	unpacker_deinit(&expander->unpacker);
	buf_deinit(&expander->input);
	buf_deinit(&expander->output);
}

static size_t input_left(const struct expander *expander)
{
	return expander->input.size - expander->input_at;
}

/** Has the input hold a whole record, unless the source ends first. */
static struct pc_error *refill(struct expander *expander)
{
	size_t size = PC_MIN(BLOCK_SIZE, expander->job->packed->packed_end - expander->offset);
	if (input_left(expander) >= RECORD_SIZE_LIMIT || !size)
		return NULL;
	buf_drop_front(&expander->input, expander->input_at);
	expander->input_at = 0;
	PC_TRY(source_read(expander->job->packed, expander->offset, size, &expander->input));
	expander->offset += size;
	return NULL;
}

static struct pc_error *flush(struct expander *expander)
{
	struct source *result = &expander->job->result;
	PC_TRY(buf_check(&expander->output));
	PC_TRY(source_write_temporary(result->fd, expander->output.bytes, expander->output.size));
	result->end += expander->output.size;
	expander->output.size = 0;
	return NULL;
}

static struct pc_error *emit(void *context, void *bytes, size_t size)
{
	struct expander *expander = context;
	buf_add(&expander->output, bytes, size);
	return expander->output.size >= BLOCK_SIZE ? flush(expander) : NULL;
}

/** Copies size bytes of the input, or as many as there are. */
static struct pc_error *copy_input(struct expander *expander, uint64_t size)
{
	while (size && input_left(expander)) {
		size_t part = PC_MIN(size, input_left(expander));
		PC_TRY(emit(expander, expander->input.bytes + expander->input_at, part));
		expander->input_at += part;
		size -= part;
		PC_TRY(refill(expander));
	}
	return NULL;
}

static struct pc_error *take_record(struct expander *expander)
{
	const struct record_iter input =
		record_iter_over(expander->input.bytes + expander->input_at, input_left(expander));
	struct perf_record record;
	if (!record_iter_peek(&input, &record)) {
		expander->unpacker.damage = "is cut short or damaged";
		return NULL;
	}
	if (record_is_compressed(record.type)) {
		expander->input_at += record.size;
		return unpacker_add(&expander->unpacker, &record);
	}
	uint64_t payload = record_payload_size(&record);
	PC_TRY(copy_input(expander, record.size));
	return copy_input(expander, payload);
}

static struct pc_error *expand_source(void *context, size_t item, unsigned worker)
{
	struct expansion *job = (struct expansion *)context + item;
	PC_DEINIT(expander)
	struct expander expander = { .job = job, .offset = job->packed->end };

	expander.unpacker = (struct unpacker){ job->packed->name, emit, &expander };
	PC_TRY(file_make_temporary(&job->result.fd));
	PC_TRY(refill(&expander));
	while (input_left(&expander) && !expander.unpacker.damage) {
		PC_TRY(take_record(&expander));
		PC_TRY(refill(&expander));
	}
	unpacker_finish(&expander.unpacker);
	job->damage = expander.unpacker.damage;
	return flush(&expander);
}

struct pc_error *index_expand(struct recording *recording, struct thread_pool *pool)
{
	struct recording_index *index = recording->index;
	PC_DEINIT(vec) VEC(struct expansion) expansions = { 0 };

	/* Room first, so that the sources stay where they are and no descriptor is left behind. */
	PC_TRY_ALLOC(vec_reserve(&index->sources, index->sources.count));
	vec_for_each (source, &index->sources) {
		const struct source result = {
			.fd = -1, .name = source->name, .cpu = source->cpu, .expanded = true
		};
		if (source->packed)
			PC_TRY_ALLOC(vec_push(&expansions, (struct expansion){ source, result }));
	}
	struct pc_error *error =
		parallel_for(expansions.count, pool, expand_source, expansions.items);
	vec_for_each (job, &expansions) {
		index->sources.items[index->sources.count++] = job->result;
		if (job->damage)
			recording_note_damage(recording, job->packed,
				"%s: reading every whole record before that", job->damage);
	}
	recording->compressed = expansions.count;
	return error;
}
