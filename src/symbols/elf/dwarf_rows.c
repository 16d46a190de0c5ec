/* Runs DWARF's line programs, of versions 2 to 5. */
#include "symbols/elf/dwarf_rows.h"

#include <dwarf.h>

struct machine {
	struct dwarf_rows *out;
	struct cursor program;
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
	const uint8_t *operand_counts; /* of the operations from 1 to first_special - 1 */
	struct dwarf_row row;
	size_t first_row; /* of the sequence that is being made */
};

static const struct dwarf_row first_state = { .file = 1, .line = 1 };

static struct pc_error *read_header(
	struct machine *machine, const struct line_sections *sections, uint64_t offset)
{
	uint64_t length = 0, header_length = 0;
	uint16_t version;
	struct cursor section = sections->lines, header, *unit = &machine->program;
	PC_TRY(cursor_seek(&section, offset) ?: cursor_copy(&section, 4, &length));
	size_t offset_size = length == UINT32_MAX ? 8 : 4;
	if (offset_size == 8)
		PC_TRY(cursor_u64(&section, &length));
	PC_TRY(cursor_array(&section, length, 1, unit) ?: cursor_u16(unit, &version));
	if (version < 2 || version > 5)
		return cursor_error(unit, "the version is unknown");
	PC_TRY(cursor_skip(unit, version == 5 ? 2 : 0)); /* the sizes of an address and a segment */
	PC_TRY(cursor_copy(unit, offset_size, &header_length));
	PC_TRY(cursor_array(unit, header_length, 1, &header));
	PC_TRY(cursor_u8(&header, &machine->instruction_size));
	PC_TRY(cursor_skip(&header, version >= 4 ? 2 : 1)); /* for VLIW, and for breakpoints */
	PC_TRY(cursor_copy(&header, 1, &machine->line_base));
	PC_TRY(cursor_u8(&header, &machine->line_range));
	PC_TRY(cursor_u8(&header, &machine->first_special));
	if (!machine->line_range || !machine->first_special)
		return cursor_error(&header, "the special operations are not defined");
	machine->operand_counts = header.at;
	PC_TRY(cursor_skip(&header, machine->first_special - 1U));
	return dwarf_files_read(&machine->out->files, header, version, offset_size, sections);
}

/** Of several rows at one address, the last holds. A sequence's first row is kept too. */
static struct pc_error *add_row(struct machine *machine)
{
	struct dwarf_rows *out = machine->out;
	if (out->rows.count > machine->first_row + 1 &&
		out->rows.items[out->rows.count - 1].address == machine->row.address)
		out->rows.count--;
	PC_TRY_ALLOC(vec_push(&out->rows, machine->row));
	return NULL;
}

static struct pc_error *end_sequence(struct machine *machine)
{
	struct dwarf_rows *out = machine->out;
	struct dwarf_sequence sequence = { .end = machine->row.address,
		.first_row = machine->first_row,
		.row_count = out->rows.count - machine->first_row };
	if (sequence.row_count)
		sequence.start = out->rows.items[sequence.first_row].address;
	if (dwarf_is_discarded(sequence.start) || sequence.start >= sequence.end)
		out->rows.count = sequence.first_row;
	else
		PC_TRY_ALLOC(vec_push(&out->sequences, sequence));
	machine->first_row = out->rows.count;
	machine->row = first_state;
	return NULL;
}

static struct pc_error *run_extended(struct machine *machine)
{
	uint64_t size;
	struct cursor operands;
	uint8_t operation;
	PC_TRY(cursor_uleb(&machine->program, &size));
	PC_TRY(cursor_array(&machine->program, size, 1, &operands));
	PC_TRY(cursor_u8(&operands, &operation));
	if (operation == DW_LNE_end_sequence)
		return end_sequence(machine);
	if (operation != DW_LNE_set_address)
		return NULL;
	machine->row.address = 0;
	return cursor_copy(&operands, PC_MIN(cursor_left(&operands), 8), &machine->row.address);
}

static void advance(struct machine *machine, uint64_t instructions)
{
	machine->row.address += instructions * machine->instruction_size;
}

static struct pc_error *run_standard(struct machine *machine, uint8_t operation)
{
	struct cursor *program = &machine->program;
	uint64_t operand = 0;
	switch (operation) {
	case DW_LNS_copy:
		return add_row(machine);
	case DW_LNS_advance_pc:
		PC_TRY(cursor_uleb(program, &operand));
		advance(machine, operand);
		return NULL;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - machine->first_special) / machine->line_range);
		return NULL;
	case DW_LNS_fixed_advance_pc:
		PC_TRY(cursor_copy(program, 2, &operand));
		machine->row.address += operand;
		return NULL;
	case DW_LNS_advance_line:
		PC_TRY(cursor_sleb(program, (int64_t *)&operand));
		machine->row.line += (uint32_t)operand;
		return NULL;
	case DW_LNS_set_file:
		PC_TRY(cursor_uleb(program, &operand));
		machine->row.file = (uint32_t)operand;
		return NULL;
	default:
		for (unsigned left = machine->operand_counts[operation - 1]; left; left--)
			PC_TRY(cursor_uleb(program, &operand));
		return NULL;
	}
}

static struct pc_error *run(struct machine *machine)
{
	while (cursor_left(&machine->program)) {
		uint8_t operation = *machine->program.at++;
		if (operation < machine->first_special) {
			PC_TRY(operation ? run_standard(machine, operation) :
					   run_extended(machine));
			continue;
		}
		int step = operation - machine->first_special;
		advance(machine, (uint64_t)(step / machine->line_range));
		machine->row.line += (uint32_t)(machine->line_base + step % machine->line_range);
		PC_TRY(add_row(machine));
	}
	return NULL;
}

/** Of functions that the linker folded into one it keeps the first, so that one sorts last. */
static int compare_sequences(const void *left, const void *right)
{
	const struct dwarf_sequence *a = left, *b = right;
	return PC_COMPARE(a->start, b->start) ?: PC_COMPARE(b->first_row, a->first_row);
}

struct pc_error *dwarf_rows_read(
	struct dwarf_rows *rows, const struct line_sections *sections, uint64_t offset)
{
	struct machine machine = { .out = rows, .row = first_state };
	PC_SCOPED(pc_error)
	struct pc_error *error = read_header(&machine, sections, offset) ?: run(&machine);
	vec_sort(&rows->sequences, compare_sequences);
	return error && error->code == PC_ERROR_NO_MEMORY ? PC_MOVE(error) : NULL;
}

static const struct dwarf_sequence *sequence_at(const struct dwarf_rows *rows, uint64_t address)
{
	const struct dwarf_sequence *sequence = rows->sequences.items;
	for (size_t count = rows->sequences.count; count > 1; count -= count / 2)
		sequence += sequence[count / 2].start <= address ? count / 2 : 0;
	if (!rows->sequences.count || address < sequence->start || address >= sequence->end)
		return NULL;
	return sequence;
}

const struct dwarf_row *dwarf_rows_first(const struct dwarf_rows *rows, uint64_t address)
{
	const struct dwarf_sequence *sequence = sequence_at(rows, address);
	return sequence ? &rows->rows.items[sequence->first_row] : NULL;
}

const struct dwarf_row *dwarf_rows_find(const struct dwarf_rows *rows, uint64_t address)
{
	const struct dwarf_sequence *sequence = sequence_at(rows, address);
	if (!sequence)
		return NULL;
	const struct dwarf_row *row = &rows->rows.items[sequence->first_row];
	for (size_t count = sequence->row_count; count > 1; count -= count / 2)
		row += row[count / 2].address <= address ? count / 2 : 0;
	return row;
}

void dwarf_rows_deinit(struct dwarf_rows *rows)
{
	vec_deinit(&rows->rows);
	vec_deinit(&rows->sequences);
	dwarf_files_deinit(&rows->files);
}
