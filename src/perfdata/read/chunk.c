/* Reads one chunk, and hands its records to a decoder. */
#include "perfdata/read/index.h"

static struct pc_error *store_growth(void *last_values, uint64_t series, const loose_u64 *value)
{
	uint64_t growth;
	PC_TRY(counter_growth(last_values, series, *value, &growth));
	*(loose_u64 *)value = growth;
	return NULL;
}

struct pc_error *sample_store_growth(
	const struct perf_header *header, const struct perf_record *record, struct map *last_values)
{
	return sample_visit_counters(header, record, store_growth, last_values);
}

static struct pc_error *replace_counters(
	const struct recording *recording, const struct chunk *chunk, struct buf *window)
{
	PC_DEINIT(map) struct map values = { 0 };

	for (size_t at = 0; at < chunk->counter_count; at++) {
		const struct counter_value *before =
			&recording->index->counters.items[chunk->first_counter + at];
		struct map_entry *entry = map_insert(&values, before->key, NULL);
		PC_TRY_ALLOC(entry);
		entry->value = before->value;
	}
	record_for_each (record, window->bytes, window->size)
		if (record->type == PERF_RECORD_SAMPLE)
			PC_TRY(sample_store_growth(&recording->header, record, &values));
	return NULL;
}

struct pc_error *chunk_load(const struct recording *recording, const struct chunk *chunk,
	bool as_stored, struct buf *window)
{
	window->size = 0;
	PC_TRY(source_read(position_source(recording, chunk->position),
		position_offset(chunk->position), chunk->info.size, window));
	return as_stored || !chunk->counter_count ? NULL :
						    replace_counters(recording, chunk, window);
}

/* Chunks are read in any order, so it is chunk_load() that works out the counters' growth. */
void recording_prepare_decoder(const struct recording *recording, struct sample_decoder *decoder)
{
	decoder->header = &recording->header;
	decoder->deferred = &recording->index->deferred;
	decoder->counters_hold_growth = true;
	decoder->counter_count = 0;
}

static PC_ALWAYS_INLINE struct pc_error *decode(const struct recording *recording,
	struct sample_decoder *decoder, const struct perf_record *record, uint64_t position,
	uint32_t source_cpu, const struct sample **ret)
{
	struct pc_error *error = sample_decode(decoder, record, source_cpu, ret);
	if (PC_UNLIKELY(error))
		return recording_blame(recording, position, error);
	if (PC_UNLIKELY(!recording->timed))
		decoder->sample.time = position;
	return NULL;
}

uint32_t recording_position_cpu(const struct recording *recording, uint64_t position)
{
	return position_source(recording, position)->cpu;
}

struct pc_error *recording_decode_sample(const struct recording *recording,
	struct sample_decoder *decoder, const struct placed_record *placed,
	const struct sample **ret)
{
	if (PC_UNLIKELY(decoder->header != &recording->header))
		recording_prepare_decoder(recording, decoder);
	return decode(recording, decoder, &placed->record, placed->position,
		position_source(recording, placed->position)->cpu, ret);
}

struct pc_error *chunk_reader_load(
	struct chunk_reader *reader, const struct recording *recording, size_t number)
{
	const struct chunk *chunk = &recording->index->chunks.items[number];
	recording_prepare_decoder(recording, &reader->decoder);
	reader->recording = recording;
	reader->cpu = position_source(recording, chunk->position)->cpu;
	reader->records = record_iter_over(NULL, 0);
	reader->position = chunk->position;
	PC_TRY(chunk_load(recording, chunk, reader->as_stored, &reader->window));
	reader->records = record_iter_over(reader->window.bytes, reader->window.size);
	return NULL;
}

static uint64_t position_of(const struct chunk_reader *reader, const struct perf_record *record)
{
	return reader->position + (uint64_t)((const char *)record->bytes - reader->window.bytes);
}

struct pc_error *chunk_reader_next(struct chunk_reader *reader, const struct sample **ret)
{
	struct perf_record record;

	*ret = sample_decode_next(&reader->decoder);
	while (!*ret && record_iter_next(&reader->records, &record))
		if (PC_LIKELY(record.type == PERF_RECORD_SAMPLE))
			PC_TRY(decode(reader->recording, &reader->decoder, &record,
				position_of(reader, &record), reader->cpu, ret));
	return NULL;
}

bool chunk_reader_next_record(struct chunk_reader *reader, struct placed_record *ret)
{
	if (!record_iter_next(&reader->records, &ret->record))
		return false;
	ret->position = position_of(reader, &ret->record);
	ret->time = record_time(reader->recording, &ret->record, ret->position);
	return true;
}

void chunk_reader_deinit(struct chunk_reader *reader)
{
	sample_decoder_deinit(&reader->decoder);
	buf_deinit(&reader->window);
}
