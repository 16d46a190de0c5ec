/* Where functions start and end, by the index of .eh_frame, which stripping leaves. */
#include <dwarf.h>

#include "base/cursor.h"
#include "symbols/elf/file.h"

/* Linkers write the index in one way. Its addresses count from its own. */
struct index_header {
	uint8_t version, frames_encoding, count_encoding, row_encoding;
	uint32_t frames, count;
};

struct index_row {
	int32_t start, entry;
};

struct entry {
	uint32_t length, common;
	int32_t start; /* counts from its own address */
	uint32_t size;
};

static struct cursor section_bytes(
	const struct elf_file *file, const char *name, uint64_t *ret_address)
{
	Elf_Scn *section = elf_file_section(file, name);
	const Elf_Data *data = elf_file_data(section);
	GElf_Shdr header;
	if (!data || !gelf_getshdr(section, &header))
		return cursor_over(NULL, 0, name);
	*ret_address = header.sh_addr;
	return cursor_over(data->d_buf, data->d_size, name);
}

struct pc_error *elf_file_function_bounds(const struct elf_file *file, struct symtab *out)
{
	uint64_t index_address = 0, frames_address = 0;
	struct cursor index = section_bytes(file, ".eh_frame_hdr", &index_address), rows;
	struct cursor frames = section_bytes(file, ".eh_frame", &frames_address);
	struct index_header header;
	if (pc_failed(cursor_copy(&index, sizeof(header), &header)) || header.version != 1 ||
		(header.frames_encoding & 0x07) != DW_EH_PE_udata4 ||
		header.count_encoding != DW_EH_PE_udata4 ||
		header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
		pc_failed(cursor_array(&index, header.count, sizeof(struct index_row), &rows)))
		return NULL;

	while (cursor_left(&rows)) {
		struct index_row row;
		struct entry entry;
		PC_TRY(cursor_copy(&rows, sizeof(row), &row));
		uint64_t start = index_address + (uint64_t)row.start,
			 at = index_address + (uint64_t)row.entry;
		/* An entry in any other encoding does not agree with its row. */
		if (!pc_failed(cursor_seek(&frames, at - frames_address)) &&
			!pc_failed(cursor_copy(&frames, sizeof(entry), &entry)) &&
			at + offsetof(struct entry, start) + (uint64_t)entry.start == start)
			PC_TRY(symtab_add(out, start, entry.size, 0, SYMTAB_RANK_LAST, false));
	}
	return NULL;
}
