/* Reads the header, the attrs and the feature sections of a file. */
#include <inttypes.h>

#include "perfdata/read/index.h"

/** Sections may not overlap, so together they fit in the file. That bounds what they allocate. */
struct section_reader {
	const struct source *source;
	uint64_t file_size, budget;
};

static bool section_fits(const struct section_reader *reader, struct file_section section)
{
	return !section.size ||
		(section.size <= reader->budget &&
			section.offset <= reader->file_size - section.size);
}

static struct pc_error *section_read(struct section_reader *reader, struct file_section section,
	const char *what, struct buf *out)
{
	if (!section_fits(reader, section))
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
			"%s is cut short or damaged: its %s lie outside the file",
			reader->source->name, what);
	reader->budget -= section.size;
	out->size = 0;
	return section.size ? source_read(reader->source, section.offset, section.size, out) : NULL;
}

static struct pc_error *read_events(
	struct perf_header *header, struct section_reader *reader, const struct file_header *file)
{
	PC_DEINIT(buf) struct buf attrs = { 0 };
	PC_DEINIT(buf) struct buf ids = { 0 };
	struct file_section ids_section;

	if (file->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(ids_section))
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
			"%s is damaged: an event cannot be described in %" PRIu64 " bytes",
			reader->source->name, file->attr_size);
	PC_TRY(section_read(reader, file->attrs, "event descriptions", &attrs));

	size_t attr_size = file->attr_size - sizeof(ids_section);
	for (uint32_t event = 0; event < attrs.size / file->attr_size; event++) {
		const char *entry = attrs.bytes + event * file->attr_size;
		PC_TRY(perf_header_add_event(header, entry, attr_size, NULL));
		memcpy(&ids_section, entry + attr_size, sizeof(ids_section));
		PC_TRY(section_read(reader, ids_section, "event ids", &ids));
		for (size_t at = 0; at + 8 <= ids.size; at += 8)
			PC_TRY(perf_header_add_id(header, event, load_u64(ids.bytes + at)));
	}
	return NULL;
}

static struct pc_error *read_features(
	struct recording *recording, struct section_reader *reader, const struct file_header *file)
{
	PC_DEINIT(buf) struct buf bytes = { 0 };
	struct file_section entry = { file->data.offset + file->data.size, sizeof(entry) };

	for (unsigned bit = 0; bit < FEATURE_LIMIT; bit++) {
		if (!(file->features[bit / 64] >> (bit % 64) & 1))
			continue;
		struct file_section section = entry;
		if (section_fits(reader, entry)) {
			PC_TRY(section_read(reader, entry, "features", &bytes));
			memcpy(&section, bytes.bytes, sizeof(section));
		}
		entry.offset += entry.size;
		if (!section_fits(reader, section)) {
			recording_note_damage(recording, reader->source,
				"is cut short after its samples: build ids and names of events may "
				"be missing");
			continue;
		}
		PC_TRY(section_read(reader, section, "features", &bytes));
		PC_TRY(perf_header_set_feature(&recording->header, bit, bytes.bytes, bytes.size));
	}
	return NULL;
}

static struct pc_error *read_file_form(
	struct recording *recording, struct source *source, const struct file_header *file)
{
	uint64_t file_size = source->end;
	struct section_reader reader = { source, file_size, file_size };

	PC_TRY(read_events(&recording->header, &reader, file));
	source->begin = PC_MIN(file->data.offset, file_size);
	if (!file->data.size) {
		recording_note_damage(recording, source,
			"was never finished (its recorder was killed, or still runs): reading "
			"every whole record");
		return NULL;
	}
	if (file->data.size > file_size - source->begin) {
		recording_note_damage(recording, source,
			"is cut short, at %" PRIu64 " of %" PRIu64
			" bytes of records: reading every whole one",
			file_size - source->begin, file->data.size);
		return NULL;
	}
	source->end = source->begin + file->data.size;
	return read_features(recording, &reader, file);
}

struct pc_error *index_read_header(struct recording *recording)
{
	struct source *source = &recording->index->sources.items[0];
	PC_DEINIT(buf) struct buf start = { 0 };
	struct file_header file = { 0 };

	PC_TRY(source_read(source, 0, PC_MIN(source->end, sizeof(file)), &start));
	PC_TRY(source_identify(start.bytes, start.size, source->name));
	uint64_t size = load_u64(start.bytes + offsetof(struct file_header, size));
	if (size == sizeof(struct pipe_header)) {
		if (recording->form == RECORDING_FILE)
			recording->form = RECORDING_PIPE;
		source->begin = size;
		return NULL;
	}
	if (size < offsetof(struct file_header, features))
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
			"%s is damaged: a header cannot have %" PRIu64 " bytes", source->name,
			size);
	if (size > source->end)
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
			"%s is cut short within its header", source->name);
	memcpy(&file, start.bytes, PC_MIN(size, sizeof(file)));
	return read_file_form(recording, source, &file);
}
