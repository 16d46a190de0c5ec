/* Walks the entries of a section of call frame information. */
#include "symbols/unwind/cfi.h"

#include <dwarf.h>

#include "base/map.h"

struct walk {
	const struct cfi_section *section;
	struct unwind_builder *builder;
	struct map commons; /* by section offset */
	struct arena arena;
};

struct entry {
	struct cursor body; /* after the id */
	bool is_common;
	uint64_t common_offset; /* of a function's CIE */
};

static struct pc_error *read_fixed(
	struct cursor *cursor, size_t size, bool is_signed, uint64_t *ret)
{
	uint64_t value = 0;
	PC_TRY(cursor_copy(cursor, size, &value));
	unsigned unused = 64 - 8 * (unsigned)size;
	*ret = is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
	return NULL;
}

struct pc_error *cfi_read_pointer(
	struct cursor *cursor, uint8_t encoding, uint64_t address, uint64_t *ret)
{
	uint64_t here = address + cursor_offset(cursor);
	bool is_signed = encoding & DW_EH_PE_signed;
	switch (encoding & 0x07) {
	case DW_EH_PE_uleb128:
		PC_TRY(is_signed ? cursor_sleb(cursor, (int64_t *)ret) : cursor_uleb(cursor, ret));
		break;
	case DW_EH_PE_udata2:
		PC_TRY(read_fixed(cursor, 2, is_signed, ret));
		break;
	case DW_EH_PE_udata4:
		PC_TRY(read_fixed(cursor, 4, is_signed, ret));
		break;
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
		PC_TRY(cursor_u64(cursor, ret));
		break;
	default:
		return cursor_error(cursor, "a pointer has an unknown size");
	}
	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		*ret += here;
	else if (encoding & 0x70)
		return cursor_error(cursor, "a pointer has an unknown base");
	return NULL;
}

/** Gives an encoding that means "a word" its size, which is otherwise taken for 8. */
static uint8_t sized(uint8_t encoding, const struct unwind_arch *arch)
{
	if ((encoding & 0x07) != DW_EH_PE_absptr || arch->word_size == 8)
		return encoding;
	return encoding | (encoding & DW_EH_PE_pcrel ? DW_EH_PE_sdata4 : DW_EH_PE_udata4);
}

static struct pc_error *read_entry(
	const struct walk *walk, struct cursor *cursor, struct entry *ret)
{
	uint64_t length, id;
	PC_TRY(read_fixed(cursor, 4, false, &length));
	bool wide = length == UINT32_MAX;
	if (wide)
		PC_TRY(cursor_u64(cursor, &length));
	PC_TRY(cursor_array(cursor, length, 1, &ret->body));

	uint64_t id_offset = cursor_offset(&ret->body);
	bool eh = walk->section->is_eh_frame;
	PC_TRY(read_fixed(&ret->body, wide && !eh ? 8 : 4, false, &id));
	ret->is_common = id == (eh ? 0 : wide ? UINT64_MAX : UINT32_MAX);
	ret->common_offset = eh ? id_offset - id : id;
	return NULL;
}

static struct pc_error *read_augmentation(
	struct cursor *body, const char *letters, struct cfi_common *common)
{
	if (!*letters)
		return NULL;
	if (*letters != 'z')
		return cursor_error(body, "an augmentation is unknown");
	uint64_t size, personality;
	struct cursor data;
	PC_TRY(cursor_uleb(body, &size));
	PC_TRY(cursor_array(body, size, 1, &data));
	common->has_augmentation_data = true;
	for (letters++; *letters; letters++) {
		uint8_t encoding = 0;
		if (strchr("LPR", *letters))
			PC_TRY(cursor_u8(&data, &encoding));
		if (*letters == 'R')
			common->pointer_encoding = encoding;
		else if (*letters == 'P')
			PC_TRY(cfi_read_pointer(
				&data, sized(encoding & 0x0f, common->arch), 0, &personality));
		else if (*letters == 'S')
			common->initial.is_signal = true;
	}
	return NULL;
}

static struct cursor whole_section(const struct walk *walk)
{
	return cursor_over(walk->section->bytes, walk->section->size, "call frame information");
}

static struct pc_error *read_common(
	const struct walk *walk, uint64_t offset, struct cfi_common *ret)
{
	struct cursor cursor = whole_section(walk);
	struct entry entry;
	PC_TRY(cursor_seek(&cursor, offset));
	PC_TRY(read_entry(walk, &cursor, &entry));

	struct cursor *body = &entry.body;
	uint8_t version;
	const char *augmentation;
	*ret = (struct cfi_common){ .arch = walk->builder->arch,
		.section_address = walk->section->address };
	PC_TRY(cursor_u8(body, &version));
	if (!entry.is_common || (version != 1 && version != 3 && version != 4))
		return cursor_error(body, "this is no CIE of a known version");
	PC_TRY(cursor_string(body, &augmentation));
	if (version == 4)
		PC_TRY(cursor_skip(body, 2)); /* the sizes of an address and of a segment */
	PC_TRY(cursor_uleb(body, &ret->code_factor));
	PC_TRY(cursor_sleb(body, &ret->data_factor));
	PC_TRY(version == 1 ? read_fixed(body, 1, false, &ret->return_register) :
			      cursor_uleb(body, &ret->return_register));
	PC_TRY(read_augmentation(body, augmentation, ret));
	ret->pointer_encoding = sized(ret->pointer_encoding, ret->arch);
	return cfi_run_initial(ret, *body);
}

/* Damage costs the entry that has it; only a lack of room ends the walk. */
static struct pc_error *unless_corrupt(struct pc_error *error)
{
	if (!error || error->code != PC_ERROR_CORRUPT)
		return error;
	pc_error_destroy(error);
	return NULL;
}

/* Reads the CIE at offset, where the walk has come to it. So none is read twice, or inside
 * another, which keeps the work linear. */
static struct pc_error *add_common(struct walk *walk, uint64_t offset)
{
	struct cfi_common common;
	PC_TRY(read_common(walk, offset, &common));
	struct map_entry *slot = map_insert(&walk->commons, offset, NULL);
	PC_TRY_ALLOC(slot);
	slot->pointer = arena_copy(&walk->arena, &common, sizeof(common));
	PC_TRY_ALLOC(slot->pointer);
	return NULL;
}

static struct pc_error *add_function(struct walk *walk, struct entry *entry)
{
	const struct cfi_common *common = map_pointer(&walk->commons, entry->common_offset);
	if (!common)
		return NULL;
	uint64_t address, size, data_size;
	PC_TRY(cfi_read_pointer(
		&entry->body, common->pointer_encoding, walk->section->address, &address));
	PC_TRY(cfi_read_pointer(&entry->body, common->pointer_encoding & 0x0f, 0, &size));
	if (common->has_augmentation_data) {
		PC_TRY(cursor_uleb(&entry->body, &data_size));
		PC_TRY(cursor_skip(&entry->body, data_size));
	}
	/* Linkers give the address 0 to functions that they dropped. */
	bool begun = false;
	if (address)
		PC_TRY(unwind_builder_begin(walk->builder, address, size, &begun));
	return begun ? cfi_run_function(common, entry->body, address, walk->builder) : NULL;
}

/* It ends at the terminator, whose length is 0, or at a length that does not fit. */
static struct pc_error *add_entries(struct walk *walk, bool commons)
{
	for (struct cursor cursor = whole_section(walk); cursor_left(&cursor);) {
		uint64_t offset = cursor_offset(&cursor);
		struct entry entry;
		PC_TRY(read_entry(walk, &cursor, &entry));
		if (entry.is_common == commons)
			PC_TRY(unless_corrupt(
				commons ? add_common(walk, offset) : add_function(walk, &entry)));
	}
	return NULL;
}

struct pc_error *cfi_compile(const struct cfi_section *section, struct unwind_builder *builder)
{
	struct walk walk = { .section = section, .builder = builder };
	struct pc_error *error = unless_corrupt(add_entries(&walk, true)) ?:
		unless_corrupt(add_entries(&walk, false));
	map_deinit(&walk.commons);
	arena_deinit(&walk.arena);
	return error;
}
