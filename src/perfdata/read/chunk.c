/* Reads one chunk, and turns its sample records into finished samples. */
#include "perfdata/read/index.h"

struct pc_error *sample_visit_counters(const struct perf_header *header,
	const struct perf_record *record, counter_fn *visit, void *context)
{
	uint32_t number = perf_header_sample_event(header, record);
	if (number == HEADER_NO_EVENT)
		return NULL;
	const struct header_event *event = &header->events.items[number];
	struct sample sample;
	PC_TRY(sample_parse(&event->layout, record, &sample));

	/* Each thread of an inherited event has a counter of its own under the one id. */
	uint32_t thread = event->attr.inherit ? sample.tid : 0;
	const struct sample_counters *counters = &sample_extras(&sample)->counters;
	for (size_t at = 0; counters->id_word && at < counters->count; at++)
		PC_TRY(visit(context,
			hash_combine(hash_u64(sample_counter_id(counters, at)), thread),
			&counters->values[at * counters->stride]));
	return NULL;
}

static struct pc_error *store_growth(void *context, uint64_t key, const loose_u64 *value)
{
	struct map_entry *before = map_insert(context, key, NULL);
	PC_TRY_ALLOC(before);
	uint64_t now = *value;
	/* A counter that fell has started again, as when a new thread reuses a tid. */
	*(loose_u64 *)value = now >= before->value ? now - before->value : now;
	before->value = now;
	return NULL;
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
			PC_TRY(sample_visit_counters(
				&recording->header, record, store_growth, &values));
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

/** Replaces the mark and the cookie at the end of the chain with the frames that they stand for. */
static struct pc_error *join_deferred(struct sample_decoder *decoder)
{
	const struct recording_index *index = decoder->recording->index;
	struct sample *sample = &decoder->sample;
	uint64_t cookie = sample->callchain[sample->depth - 1];
	const struct map_entry *found =
		map_find(&index->deferred, deferred_key(sample->tid, cookie));

	sample->depth -= 2;
	if (!found)
		return NULL;
	const struct interned *user = &index->deferred_chains.entries.items[found->value];
	size_t depth = sample->depth + 1 + user->size / sizeof(uint64_t);
	PC_TRY_ALLOC(vec_reserve(&decoder->chain, depth));
	uint64_t *chain = decoder->chain.items;
	memcpy(chain, sample->callchain, sample->depth * sizeof(uint64_t));
	chain[sample->depth] = PERF_CONTEXT_USER;
	memcpy(chain + sample->depth + 1, user->bytes, user->size);
	sample->callchain = chain;
	sample->depth = (uint32_t)depth;
	return NULL;
}

/** With --call-graph lbr the callers are in the branch stack, and the chain's own user frames are
 * good only as far as the first. A mark before each says that it is a call, not a return address.
 */
static struct pc_error *join_branch_calls(struct sample_decoder *decoder)
{
	struct sample *sample = &decoder->sample;
	size_t user = 0, count = sample->extras.branch_count;

	while (user < sample->depth && sample->callchain[user] != (uint64_t)PERF_CONTEXT_USER)
		user++;
	if (user + 1 >= sample->depth)
		return NULL;
	size_t depth = user + 2;
	PC_TRY_ALLOC(vec_reserve(&decoder->chain, depth + 2 * count));
	uint64_t *chain = memcpy(decoder->chain.items, sample->callchain, depth * sizeof(uint64_t));
	for (size_t at = 0; at < count; at++) {
		chain[depth++] = PERF_CONTEXT_USER;
		chain[depth++] = sample->extras.branches[at].from;
	}
	sample->callchain = chain;
	sample->depth = (uint32_t)depth;
	return NULL;
}

const struct sample *sample_decoder_next(struct sample_decoder *decoder)
{
	struct sample *sample = &decoder->sample;
	while (decoder->next_counter < decoder->counter_count) {
		size_t at = decoder->next_counter++;
		sample->id = sample_counter_id(&sample->extras.counters, at);
		sample->period = sample_counter(&sample->extras.counters, at);
		sample->event = perf_header_event_by_id(&decoder->recording->header, sample->id);
		if (sample->period && sample->event != HEADER_NO_EVENT)
			return sample;
	}
	return NULL;
}

static PC_ALWAYS_INLINE struct pc_error *decode(struct sample_decoder *decoder,
	const struct perf_record *record, uint64_t position, const struct sample **ret)
{
	const struct recording *recording = decoder->recording;
	struct sample *sample = &decoder->sample;
	uint32_t event = perf_header_sample_event(&recording->header, record);

	*ret = NULL;
	decoder->counter_count = 0;
	if (PC_UNLIKELY(event == HEADER_NO_EVENT))
		return NULL;
	const struct sample_layout *layout = &recording->header.events.items[event].layout;
	struct pc_error *error = sample_parse(layout, record, sample);
	if (PC_UNLIKELY(error))
		return recording_blame(recording, position, error);
	sample->event = event;
	if (PC_UNLIKELY(!recording->timed))
		sample->time = position;
	if (sample->cpu == SAMPLE_NO_ID)
		sample->cpu = record_cpu(recording, position, sample->id);
	if (PC_UNLIKELY(sample->depth >= 2 &&
		    sample->callchain[sample->depth - 2] == CONTEXT_USER_DEFERRED))
		PC_TRY(join_deferred(decoder));
	else if (PC_UNLIKELY(sample->has_extras && sample->extras.branch_count &&
			 (layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)))
		PC_TRY(join_branch_calls(decoder));

	*ret = sample;
	if (PC_UNLIKELY(sample->has_extras && sample->extras.counters.id_word)) {
		decoder->next_counter = 0;
		decoder->counter_count = sample->extras.counters.count;
		*ret = sample_decoder_next(decoder);
	}
	return NULL;
}

struct pc_error *sample_decoder_first(struct sample_decoder *decoder,
	const struct placed_record *placed, const struct sample **ret)
{
	return decode(decoder, &placed->record, placed->position, ret);
}

void sample_decoder_deinit(struct sample_decoder *decoder)
{
	vec_deinit(&decoder->chain);
}

struct pc_error *chunk_reader_load(
	struct chunk_reader *reader, const struct recording *recording, size_t number)
{
	const struct chunk *chunk = &recording->index->chunks.items[number];
	reader->decoder.recording = recording;
	reader->decoder.counter_count = 0;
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

	*ret = PC_UNLIKELY(reader->decoder.counter_count) ? sample_decoder_next(&reader->decoder) :
							    NULL;
	while (!*ret && record_iter_next(&reader->records, &record))
		if (PC_LIKELY(record.type == PERF_RECORD_SAMPLE))
			PC_TRY(decode(
				&reader->decoder, &record, position_of(reader, &record), ret));
	return NULL;
}

bool chunk_reader_next_record(struct chunk_reader *reader, struct placed_record *ret)
{
	if (!record_iter_next(&reader->records, &ret->record))
		return false;
	ret->position = position_of(reader, &ret->record);
	ret->time = record_time(reader->decoder.recording, &ret->record, ret->position);
	return true;
}

void chunk_reader_deinit(struct chunk_reader *reader)
{
	sample_decoder_deinit(&reader->decoder);
	buf_deinit(&reader->window);
}
