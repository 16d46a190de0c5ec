/* Encodes a recording's header, for a file and for a pipe. */
#include "perfdata/write/header.h"

#include "perfdata/write/compress.h"
#include "perfdata/write/records.h"

enum {
	/* perf 6.1 refuses a longer attr, so only one that needs the room gets it. */
	PORTABLE_ATTR_SIZE = 128,
	STRING_ALIGNMENT = 64,
	BUILD_ID_FIELD_SIZE = 24,
	BUILD_ID_PATH_LIMIT = 4096,
	EVENT_UPDATE_NAME = 2,
	EVENT_NAME_LIMIT = 4096,
	COMPRESSION_ZSTD = 1,
	TIMELINE_TEXT_LIMIT = 32768,
};

static void put_padded(struct buf *out, const void *bytes, size_t size, size_t padded_size)
{
	buf_add(out, bytes, size);
	buf_repeat(out, 0, padded_size - size);
}

void feature_put_string(struct buf *out, const char *text)
{
	size_t length = strlen(text), padded = pc_align_up(length + 1, STRING_ALIGNMENT);
	buf_u32(out, (uint32_t)padded);
	put_padded(out, text, length, padded);
}

void feature_put_compression(struct buf *out, int level)
{
	const uint32_t version = 0, unknown_ratio = 1;
	const uint32_t fields[] = { version, COMPRESSION_ZSTD, (uint32_t)level, unknown_ratio,
		COMPRESS_EXPANSION_LIMIT };
	buf_add(out, fields, sizeof(fields));
}

static size_t common_attr_size(const struct perf_header *header)
{
	size_t size = PORTABLE_ATTR_SIZE;
	vec_for_each (event, &header->events) {
		const uint8_t *bytes = event->stored_attr.bytes;
		for (size_t at = size; at < event->stored_attr.size; at++)
			if (bytes[at])
				size = pc_align_up(at + 1, 8);
	}
	return size;
}

static void put_attr(struct buf *out, const struct header_event *event, size_t size)
{
	const size_t rest_at = offsetof(struct perf_event_attr, config);
	const struct header_blob *stored = &event->stored_attr;
	buf_u32(out, event->attr.type);
	buf_u32(out, (uint32_t)size);
	put_padded(out, (const uint8_t *)stored->bytes + rest_at,
		PC_MIN(stored->size, size) - rest_at, size - rest_at);
}

static void put_ids(struct buf *out, const struct header_event *event)
{
	buf_add(out, event->ids.items, event->ids.count * sizeof(uint64_t));
}

static void put_event_descriptions(struct buf *out, const struct perf_header *header)
{
	size_t attr_size = common_attr_size(header);
	buf_u32(out, (uint32_t)header->events.count);
	buf_u32(out, (uint32_t)attr_size);
	vec_for_each (event, &header->events) {
		put_attr(out, event, attr_size);
		buf_u32(out, (uint32_t)event->ids.count);
		feature_put_string(out, event->name);
		put_ids(out, event);
	}
}

static uint32_t count_groups(const struct perf_header *header)
{
	uint32_t count = 0;
	vec_for_each (event, &header->events)
		count += event->group_size > 1;
	return count;
}

static void put_groups(struct buf *out, const struct perf_header *header)
{
	buf_u32(out, count_groups(header));
	vec_for_each (event, &header->events) {
		if (event->group_size <= 1)
			continue;
		feature_put_string(out, event->group_name ?: "{anon_group}");
		buf_u32(out, event->leader);
		buf_u32(out, event->group_size);
	}
}

/* The table's entries are records, whose type counts only in a pipe. */
static void put_build_ids(struct buf *out, const struct perf_header *header, uint32_t type)
{
	vec_for_each (entry, &header->build_ids) {
		size_t length = strnlen(entry->path, BUILD_ID_PATH_LIMIT - 1);
		size_t fixed = RECORD_HEADER_SIZE + sizeof(entry->pid) + BUILD_ID_FIELD_SIZE;
		size_t size = pc_align_up(fixed + length + 1, 8);
		record_put_header(out, type, entry->cpumode | MISC_BUILD_ID_SIZE, size);
		buf_u32(out, entry->pid);
		put_padded(out, entry->bytes, entry->size, BUILD_ID_SIZE_LIMIT);
		buf_u32(out, entry->size);
		put_padded(out, entry->path, length, size - fixed);
	}
}

static bool has_feature(const struct perf_header *header, unsigned bit)
{
	switch (bit) {
	case FEATURE_EVENT_DESC:
		return true;
	case FEATURE_GROUP_DESC:
		return count_groups(header) > 0;
	case FEATURE_BUILD_ID:
		return header->build_ids.count > 0;
	default:
		return header->features[bit].bytes != NULL;
	}
}

static void put_feature(struct buf *out, const struct perf_header *header, unsigned bit)
{
	if (bit == FEATURE_EVENT_DESC)
		put_event_descriptions(out, header);
	else if (bit == FEATURE_GROUP_DESC)
		put_groups(out, header);
	else if (bit == FEATURE_BUILD_ID)
		put_build_ids(out, header, 0);
	else
		buf_add(out, header->features[bit].bytes, header->features[bit].size);
}

void header_encode_front(const struct perf_header *header, uint64_t data_size, struct buf *out)
{
	size_t attr_size = common_attr_size(header), ids_size = 0;
	vec_for_each (event, &header->events)
		ids_size += event->ids.count * sizeof(uint64_t);

	struct file_header front = { .magic = PERF_MAGIC, .size = sizeof(front) };
	front.attr_size = attr_size + sizeof(struct file_section);
	front.attrs.offset = sizeof(front) + ids_size;
	front.attrs.size = header->events.count * front.attr_size;
	front.data = (struct file_section){ front.attrs.offset + front.attrs.size, data_size };
	for (unsigned bit = 1; data_size && bit < FEATURE_LIMIT; bit++)
		front.features[bit / 64] |= (uint64_t)has_feature(header, bit) << (bit % 64);
	buf_add(out, &front, sizeof(front));

	vec_for_each (event, &header->events)
		put_ids(out, event);
	struct file_section ids = { .offset = sizeof(front) };
	vec_for_each (event, &header->events) {
		ids.size = event->ids.count * sizeof(uint64_t);
		put_attr(out, event, attr_size);
		buf_add(out, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
}

void header_encode_back(const struct perf_header *header, uint64_t data_end, struct buf *out)
{
	size_t start = out->size, slot = start;
	for (unsigned bit = 1; bit < FEATURE_LIMIT; bit++)
		if (has_feature(header, bit))
			buf_repeat(out, 0, sizeof(struct file_section));
	for (unsigned bit = 1; bit < FEATURE_LIMIT; bit++) {
		if (!has_feature(header, bit))
			continue;
		size_t body = out->size;
		put_feature(out, header, bit);
		const struct file_section section = { data_end + body - start, out->size - body };
		if (!out->failed)
			memcpy(out->bytes + slot, &section, sizeof(section));
		slot += sizeof(section);
	}
}

static void put_name_record(struct buf *out, const struct header_event *event)
{
	size_t length = strnlen(event->name, EVENT_NAME_LIMIT), padded = pc_align_up(length + 1, 8);
	record_put_header(
		out, RECORD_EVENT_UPDATE, 0, RECORD_HEADER_SIZE + 2 * sizeof(uint64_t) + padded);
	buf_u64(out, EVENT_UPDATE_NAME);
	buf_u64(out, event->ids.items[0]);
	put_padded(out, event->name, length, padded);
}

static void put_tracing_record(struct buf *out, const struct header_blob *data)
{
	size_t padded = pc_align_up(data->size, 8);
	record_put_header(out, RECORD_HEADER_TRACING_DATA, 0, RECORD_HEADER_SIZE + 8);
	buf_u32(out, (uint32_t)padded);
	buf_u32(out, 0);
	put_padded(out, data->bytes, data->size, padded);
}

/* Not padded: readers tell some features' versions by their size. */
static void put_feature_record(struct buf *out, const struct perf_header *header, unsigned bit)
{
	PC_DEINIT(buf) struct buf body = { 0 };
	put_feature(&body, header, bit);
	out->failed |= body.failed;
	size_t size = RECORD_HEADER_SIZE + sizeof(uint64_t) + body.size;
	if (size > RECORD_SIZE_LIMIT)
		return;
	record_put_header(out, RECORD_HEADER_FEATURE, 0, size);
	buf_u64(out, bit);
	buf_add(out, body.bytes, body.size);
}

struct pc_error *header_encode_pipe(const struct perf_header *header, struct buf *out)
{
	const struct pipe_header front = { PERF_MAGIC, sizeof(front) };
	buf_add(out, &front, sizeof(front));
	size_t attr_size = common_attr_size(header);
	vec_for_each (event, &header->events) {
		size_t size = RECORD_HEADER_SIZE + attr_size + event->ids.count * sizeof(uint64_t);
		if (size > RECORD_SIZE_LIMIT)
			return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("write to a file"),
				"%s is open %zu times, more than the format of a pipe can list",
				event->name, event->ids.count);
		record_put_header(out, RECORD_HEADER_ATTR, 0, size);
		put_attr(out, event, attr_size);
		put_ids(out, event);
	}
	/* perf 6.1 stops at a feature that it does not know. */
	for (unsigned bit = FEATURE_HOSTNAME; bit <= FEATURE_PMU_CAPS; bit++)
		if (has_feature(header, bit))
			put_feature_record(out, header, bit);
	if (has_feature(header, FEATURE_TRACING_DATA))
		put_tracing_record(out, &header->features[FEATURE_TRACING_DATA]);
	vec_for_each (event, &header->events)
		if (event->ids.count)
			put_name_record(out, event);
	put_build_ids(out, header, RECORD_HEADER_BUILD_ID);
	return buf_check(out);
}

void timeline_records_encode(const char *text, size_t size, struct buf *out)
{
	size_t done = 0;
	do {
		size_t part = PC_MIN(size - done, TIMELINE_TEXT_LIMIT);
		size_t padded = pc_align_up(part, 8);
		record_put_header(out, RECORD_ID_INDEX, 0,
			RECORD_HEADER_SIZE + 2 * sizeof(uint64_t) + padded);
		buf_u64(out, 0); /* an index without entries */
		buf_u64(out, TIMELINE_RECORD_MAGIC);
		put_padded(out, text + done, part, padded);
		done += part;
	} while (done < size);
}
