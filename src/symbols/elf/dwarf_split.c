/* Cuts one unit out of a .dwo file or a package, and reads its lists of ranges. */
#include "symbols/elf/dwarf_split.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/elf/dwarf_names.h"

enum {
	PART_ENTRIES,
	PART_ABBREVS,
	PART_STRING_OFFSETS,
	PART_RANGE_LISTS,
	PART_STRINGS,
	PART_COUNT
};
enum { COLUMN_LIMIT = 16 };

static const struct {
	const char *name;
	uint32_t column; /* its number in a package's index; 0 if all units share it */
} parts[PART_COUNT] = {
	{ ".debug_info.dwo", DW_SECT_INFO },
	{ ".debug_abbrev.dwo", DW_SECT_ABBREV },
	{ ".debug_str_offsets.dwo", DW_SECT_STR_OFFSETS },
	{ ".debug_rnglists.dwo", DW_SECT_RNGLISTS },
	{ ".debug_str.dwo", 0 },
};

struct split_file {
	struct elf_file file;
	struct cursor parts[PART_COUNT];
	struct cursor index; /* empty in a .dwo file */
};

/** Reads an offset or an index as it stands: libdw would check it against the wrong section. */
static bool read_operand(Dwarf_Die *die, unsigned attribute, struct cursor entries,
	unsigned *ret_form, uint64_t *ret)
{
	Dwarf_Attribute value;
	uint8_t offset_size;
	*ret = 0;
	if (!dwarf_attr(die, attribute, &value) ||
		dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size) != 0 ||
		pc_failed(cursor_seek(&entries, (uintptr_t)value.valp - (uintptr_t)entries.start)))
		return false;
	*ret_form = value.form;
	return !pc_failed(value.form == DW_FORM_rnglistx ? cursor_uleb(&entries, ret) :
							   cursor_copy(&entries, offset_size, ret));
}

/** A section from the offset that one of a skeleton's attributes gives, or else from its start. */
static struct cursor share_of(
	const struct elf_file *file, const char *section, Dwarf_Die *unit, unsigned attribute)
{
	struct cursor bytes = elf_file_debug_bytes(file, section);
	unsigned form;
	uint64_t offset;
	read_operand(unit, attribute, elf_file_debug_bytes(file, ".debug_info"), &form, &offset);
	offset = PC_MIN(offset, cursor_left(&bytes));
	return cursor_over(bytes.at + offset, cursor_left(&bytes) - offset, section);
}

bool skeleton_read(const struct elf_file *file, Dwarf_Die *unit, struct skeleton *ret)
{
	*ret = (struct skeleton){ .name = dwarf_own_string(unit, DW_AT_dwo_name) ?:
			dwarf_own_string(unit, DW_AT_GNU_dwo_name) };
	if (!ret->name ||
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &ret->id, NULL, NULL) != 0)
		return false;
	ret->folder = dwarf_own_string(unit, DW_AT_comp_dir);
	if (dwarf_lowpc(unit, &ret->base) != 0)
		ret->base = 0;
	ret->addresses = share_of(file, ".debug_addr", unit,
		dwarf_hasattr(unit, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base);
	ret->ranges = share_of(file, ".debug_ranges", unit, DW_AT_GNU_ranges_base);
	return true;
}

/** gcc gives each type unit a section of its own, under the same name as the compilation unit's. */
static struct cursor find_entries(const struct elf_file *file)
{
	enum { VERSION_AT = 4, UNIT_TYPE_AT = 6 };
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);) {
		if (strcmp(elf_file_section_name(file, &header), parts[PART_ENTRIES].name) != 0)
			continue;
		const Elf_Data *data = elf_file_data(section);
		const uint8_t *bytes = data && data->d_size > UNIT_TYPE_AT ? data->d_buf : NULL;
		if (bytes && bytes[VERSION_AT] == 5 && bytes[UNIT_TYPE_AT] == DW_UT_split_compile)
			return cursor_over(bytes, data->d_size, parts[PART_ENTRIES].name);
	}
	return elf_file_debug_bytes(file, parts[PART_ENTRIES].name);
}

struct pc_error *split_file_create(int fd, bool mapped, struct split_file **ret)
{
	*ret = NULL;
	PC_SCOPED(split_file) struct split_file *split = calloc(1, sizeof(*split));
	PC_TRY_ALLOC(split);
	if (!elf_file_init(&split->file, fd, mapped))
		return NULL;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf_file_next(&split->file, &section, &header);)
		if (text_starts_with(elf_file_section_name(&split->file, &header), ".zdebug_") &&
			elf_compress_gnu(section, 0, 0) < 0)
			return NULL;
	split->index = elf_file_debug_bytes(&split->file, ".debug_cu_index");
	for (int part = 0; part < PART_COUNT; part++)
		split->parts[part] = part == PART_ENTRIES ?
			find_entries(&split->file) :
			elf_file_debug_bytes(&split->file, parts[part].name);
	elf_cntl(split->file.elf, ELF_C_FDDONE);
	/* Older versions of libdw hand out strings that run past the end of their section. */
	const struct cursor *strings = &split->parts[PART_STRINGS];
	if (cursor_left(&split->parts[PART_ENTRIES]) && !(cursor_left(strings) && strings->end[-1]))
		*ret = PC_MOVE(split);
	return NULL;
}

bool split_file_is_package(const struct split_file *file)
{
	return cursor_left(&file->index);
}

void split_file_destroy(struct split_file *file)
{
	if (file)
		elf_file_deinit(&file->file);
	free(file);
}

/** Searches a hash table of ids. Rows count from 1, and 0 marks an empty slot. */
static uint32_t row_of(struct cursor ids, struct cursor rows, uint64_t id)
{
	uint64_t count = cursor_left(&ids) / 8, mask = count - 1, step = (id >> 32 & mask) | 1;
	for (uint64_t i = 0, slot = id & mask; i < count; i++, slot = (slot + step) & mask) {
		uint32_t row = load_u32(rows.at + 4 * slot);
		if (!row || load_u64(ids.at + 8 * slot) == id)
			return row;
	}
	return 0;
}

/** Narrows each part of a package to one unit's share of it. */
static struct pc_error *narrow_parts(struct cursor index, uint64_t id, struct cursor *shares)
{
	struct {
		uint32_t version, column_count, row_count, slot_count;
	} header;
	struct cursor ids, rows, columns, offsets, sizes;
	PC_TRY(cursor_copy(&index, sizeof(header), &header));
	if ((header.version != 2 && header.version != 5) || header.column_count > COLUMN_LIMIT)
		return cursor_error(&index, "the kind of index is unknown");
	uint64_t cells = (uint64_t)header.row_count * header.column_count;
	PC_TRY(cursor_array(&index, header.slot_count, 8, &ids));
	PC_TRY(cursor_array(&index, header.slot_count, 4, &rows));
	PC_TRY(cursor_array(&index, header.column_count, 4, &columns));
	PC_TRY(cursor_array(&index, cells, 4, &offsets));
	PC_TRY(cursor_array(&index, cells, 4, &sizes));
	uint32_t row = row_of(ids, rows, id);
	if (!row || row > header.row_count)
		return cursor_error(&index, "the unit is not in the package");

	for (int part = 0; part < PART_COUNT; part++) {
		uint32_t offset = 0, size = 0;
		for (size_t column = 0; column < header.column_count; column++) {
			size_t cell = (size_t)(row - 1) * header.column_count + column;
			if (load_u32(columns.at + 4 * column) == parts[part].column) {
				offset = load_u32(offsets.at + 4 * cell);
				size = load_u32(sizes.at + 4 * cell);
			}
		}
		/* Before DWARF 5 there were no such lists, and their number stood for macros. */
		if (!parts[part].column || (part == PART_RANGE_LISTS && header.version != 5))
			continue;
		const void *bytes;
		PC_TRY(cursor_skip(&shares[part], offset));
		PC_TRY(cursor_bytes(&shares[part], size, &bytes));
		shares[part] = cursor_over(bytes, size, parts[part].name);
	}
	return NULL;
}

static bool find_unit(struct split_unit *unit)
{
	uint8_t type;
	uint64_t id;
	for (Dwarf_CU *each = NULL;
		dwarf_get_units(unit->dwarf, each, &each, NULL, NULL, NULL, NULL) == 0;)
		if (dwarf_cu_info(each, &unit->version, &type, &unit->die, NULL, &id,
			    &unit->address_size, &unit->offset_size) == 0 &&
			id == unit->skeleton.id &&
			(type == DW_UT_split_compile || type == DW_UT_skeleton))
			return unit->address_size == 4 || unit->address_size == 8;
	return false;
}

bool split_unit_init(
	struct split_unit *unit, const struct split_file *file, const struct skeleton *skeleton)
{
	struct cursor shares[PART_COUNT];
	memcpy(shares, file->parts, sizeof(shares));
	if (split_file_is_package(file) &&
		pc_failed(narrow_parts(file->index, skeleton->id, shares)))
		return false;
	*unit = (struct split_unit){ .skeleton = *skeleton,
		.entries = shares[PART_ENTRIES],
		.range_lists = shares[PART_RANGE_LISTS] };
	const struct elf_piece pieces[] = {
		{ ".debug_info", shares[PART_ENTRIES] },
		{ ".debug_abbrev", shares[PART_ABBREVS] },
		{ ".debug_str_offsets", shares[PART_STRING_OFFSETS] },
		{ ".debug_str", shares[PART_STRINGS] },
		{ ".debug_addr", skeleton->addresses },
	};
	if (!elf_file_init_pieces(&unit->pieces, pieces, PC_COUNT(pieces)))
		return false;
	unit->dwarf = dwarf_begin_elf(unit->pieces.elf, DWARF_C_READ, NULL);
	if (unit->dwarf && find_unit(unit))
		return true;
	split_unit_deinit(unit);
	return false;
}

void split_unit_deinit(struct split_unit *unit)
{
	dwarf_end(PC_MOVE(unit->dwarf));
	elf_file_deinit(&unit->pieces);
}

static struct pc_error *read_address(
	const struct split_unit *unit, struct cursor *from, uint64_t *ret)
{
	*ret = 0;
	return cursor_copy(from, unit->address_size, ret);
}

static struct pc_error *read_indexed_address(
	const struct split_unit *unit, struct cursor *from, uint64_t *ret)
{
	struct cursor addresses = unit->skeleton.addresses, before;
	uint64_t index;
	PC_TRY(cursor_uleb(from, &index));
	PC_TRY(cursor_array(&addresses, index, unit->address_size, &before));
	return read_address(unit, &addresses, ret);
}

/** DWARF 4 has pairs of offsets. Two zeroes end them, and all ones announce a new base. */
static struct pc_error *read_pairs(
	const struct split_unit *unit, uint64_t offset, struct address_ranges *out)
{
	struct cursor list = unit->skeleton.ranges;
	PC_TRY(cursor_seek(&list, offset));
	for (uint64_t base = unit->skeleton.base, start, end;;) {
		PC_TRY(read_address(unit, &list, &start) ?: read_address(unit, &list, &end));
		if (!start && !end)
			return NULL;
		if (start == UINT64_MAX >> (64 - 8 * unit->address_size))
			base = end;
		else
			PC_TRY_ALLOC(
				vec_push(out, (struct address_range){ base + start, base + end }));
	}
}

/** A split unit has no relocations, so its lists hold no addresses but by index. */
static struct pc_error *read_list(
	const struct split_unit *unit, struct cursor list, struct address_ranges *out)
{
	for (uint64_t base = unit->skeleton.base;;) {
		struct address_range range;
		uint8_t kind;
		PC_TRY(cursor_u8(&list, &kind));
		if (kind == DW_RLE_base_addressx) {
			PC_TRY(read_indexed_address(unit, &list, &base));
			continue;
		}
		if (kind == DW_RLE_offset_pair) {
			PC_TRY(cursor_uleb(&list, &range.start) ?: cursor_uleb(&list, &range.end));
			range = (struct address_range){ base + range.start, base + range.end };
		} else if (kind == DW_RLE_startx_length) {
			PC_TRY(read_indexed_address(unit, &list, &range.start));
			PC_TRY(cursor_uleb(&list, &range.end));
			range.end += range.start;
		} else if (kind == DW_RLE_startx_endx) {
			PC_TRY(read_indexed_address(unit, &list, &range.start));
			PC_TRY(read_indexed_address(unit, &list, &range.end));
		} else {
			return NULL;
		}
		PC_TRY_ALLOC(vec_push(out, range));
	}
}

static struct pc_error *read_ranges(
	const struct split_unit *unit, unsigned form, uint64_t operand, struct address_ranges *out)
{
	if (unit->version < 5)
		return read_pairs(unit, operand, out);
	struct cursor list = unit->range_lists, before;
	if (form == DW_FORM_rnglistx) {
		uint64_t header_size = unit->offset_size == 8 ? 20 : 12, offset = 0;
		PC_TRY(cursor_skip(&list, header_size));
		PC_TRY(cursor_array(&list, operand, unit->offset_size, &before));
		PC_TRY(cursor_copy(&list, unit->offset_size, &offset));
		operand = header_size + offset;
	}
	return cursor_seek(&list, operand) ?: read_list(unit, list, out);
}

struct pc_error *split_unit_ranges(
	const struct split_unit *unit, Dwarf_Die *die, struct address_ranges *out)
{
	struct address_range range;
	unsigned form;
	uint64_t operand;
	if (!read_operand(die, DW_AT_ranges, unit->entries, &form, &operand)) {
		PC_TRY_ALLOC(dwarf_lowpc(die, &range.start) != 0 ||
			dwarf_highpc(die, &range.end) != 0 || vec_push(out, range));
		return NULL;
	}
	PC_SCOPED(pc_error) struct pc_error *error = read_ranges(unit, form, operand, out);
	return error && error->code == PC_ERROR_NO_MEMORY ? PC_MOVE(error) : NULL;
}
