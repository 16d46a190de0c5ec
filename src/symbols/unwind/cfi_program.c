/* Runs the DW_CFA_* programs that describe a function's frame, instruction by instruction. */
#include <dwarf.h>

#include "symbols/unwind/cfi.h"

enum { REMEMBERED_LIMIT = 16 };

struct machine {
	const struct cfi_common *common;
	struct cursor program;
	struct unwind_builder *builder; /* NULL for a CIE's program */
	uint64_t address;
	struct unwind_rule rule;
	struct unwind_place stack; /* where a signal frame has the interrupted stack pointer */
	struct unwind_rule *remembered;
	size_t depth;
};

/* How an operand is written. */
enum form { UNSIGNED_BYTES, UNSIGNED_FACTORED, SIGNED_FACTORED };

static struct pc_error *read_offset(struct machine *machine, enum form form, int32_t *ret)
{
	uint64_t value;
	PC_TRY(form == SIGNED_FACTORED ? cursor_sleb(&machine->program, (int64_t *)&value) :
					 cursor_uleb(&machine->program, &value));
	int64_t factor = form == UNSIGNED_BYTES ? 1 : machine->common->data_factor;
	if (__builtin_mul_overflow((int64_t)value, factor, ret))
		return cursor_error(&machine->program, "an offset is too large");
	return NULL;
}

static struct pc_error *read_block(struct machine *machine, struct cursor *ret)
{
	uint64_t size;
	PC_TRY(cursor_uleb(&machine->program, &size));
	return cursor_array(&machine->program, size, 1, ret);
}

/* Expressions are matched, not run: compilers, linkers and C libraries write only these few. */

static bool take_bytes(struct cursor *expression, const uint8_t *bytes, size_t size)
{
	if (cursor_left(expression) < size || memcmp(expression->at, bytes, size) != 0)
		return false;
	expression->at += size;
	return true;
}
#define TAKE(expression, ...) \
	take_bytes(expression, (const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

/* Takes an operation of a numbered run, such as DW_OP_lit0 to DW_OP_lit31. */
static bool take_numbered(struct cursor *expression, uint8_t first, uint8_t *ret_number)
{
	if (!cursor_left(expression) || (uint8_t)(*expression->at - first) >= 32)
		return false;
	*ret_number = (uint8_t)(*expression->at++ - first);
	return true;
}

static bool take_register_offset(struct cursor *expression, uint8_t *ret_reg, int32_t *ret_offset)
{
	int64_t offset;
	return take_numbered(expression, DW_OP_breg0, ret_reg) &&
		!pc_failed(cursor_sleb(expression, &offset)) &&
		!__builtin_add_overflow(offset, 0, ret_offset);
}

static enum cfa_kind match_cfa(
	const struct unwind_arch *arch, struct cursor *expression, struct unwind_rule *rule)
{
	rule->extra = 0;
	if (!take_register_offset(expression, &rule->reg, &rule->offset))
		return CFA_UNKNOWN;
	uint8_t threshold, word_shift = arch->word_size == 8 ? DW_OP_lit3 : DW_OP_lit2;
	if (TAKE(expression, DW_OP_breg0 + arch->saved_register[SAVED_RETURN], 0, DW_OP_lit15,
		    DW_OP_and)) {
		if (!take_numbered(expression, DW_OP_lit0, &threshold) ||
			!TAKE(expression, DW_OP_ge, word_shift, DW_OP_shl, DW_OP_plus))
			return CFA_UNKNOWN;
		rule->extra = threshold;
		return CFA_PLT;
	}
	if (!TAKE(expression, DW_OP_deref))
		return CFA_REGISTER;
	uint64_t extra = 0;
	if (TAKE(expression, DW_OP_plus_uconst) && pc_failed(cursor_uleb(expression, &extra)))
		return CFA_UNKNOWN;
	return __builtin_add_overflow(extra, 0, &rule->extra) ? CFA_UNKNOWN : CFA_LOADED;
}

static struct unwind_place match_place(struct cursor *expression)
{
	uint8_t reg;
	int32_t offset;
	if (take_register_offset(expression, &reg, &offset) && !cursor_left(expression))
		return (struct unwind_place){ offset, PLACE_AT_REGISTER, reg };
	return (struct unwind_place){ .kind = PLACE_UNKNOWN };
}

static struct pc_error *define_cfa(struct machine *machine, uint8_t operation)
{
	struct unwind_rule *rule = &machine->rule;
	if (operation == DW_CFA_def_cfa_expression) {
		struct cursor expression;
		PC_TRY(read_block(machine, &expression));
		enum cfa_kind kind = match_cfa(machine->common->arch, &expression, rule);
		rule->kind = cursor_left(&expression) ? CFA_UNKNOWN : kind;
		return NULL;
	}
	if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf) {
		uint64_t reg;
		PC_TRY(cursor_uleb(&machine->program, &reg));
		rule->kind = reg < UNWIND_REGISTERS ? CFA_REGISTER : CFA_UNKNOWN;
		rule->reg = reg % UNWIND_REGISTERS;
		rule->extra = 0;
	}
	if (operation == DW_CFA_def_cfa_register)
		return NULL;
	bool factored = operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf;
	return read_offset(machine, factored ? SIGNED_FACTORED : UNSIGNED_BYTES, &rule->offset);
}

static struct pc_error *read_place(
	struct machine *machine, uint8_t operation, struct unwind_place *ret)
{
	struct cursor expression;
	uint64_t other;
	*ret = (struct unwind_place){ .kind = PLACE_UNKNOWN };
	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		ret->kind = PLACE_AT_CFA;
		return read_offset(machine,
			operation == DW_CFA_offset_extended ? UNSIGNED_FACTORED : SIGNED_FACTORED,
			&ret->offset);
	case DW_CFA_register:
		PC_TRY(cursor_uleb(&machine->program, &other));
		if (other < UNWIND_REGISTERS)
			*ret = (struct unwind_place){ 0, PLACE_IN_REGISTER, (uint16_t)other };
		return NULL;
	case DW_CFA_expression:
		PC_TRY(read_block(machine, &expression));
		*ret = match_place(&expression);
		return NULL;
	case DW_CFA_val_expression:
		return read_block(machine, &expression);
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return cursor_uleb(&machine->program, &other);
	case DW_CFA_undefined:
		ret->kind = PLACE_UNDEFINED;
		return NULL;
	default: /* DW_CFA_same_value, and DW_CFA_restore_extended, which the caller sees to */
		ret->kind = PLACE_UNCHANGED;
		return NULL;
	}
}

static struct pc_error *define_register(struct machine *machine, uint8_t operation, uint64_t reg)
{
	const struct cfi_common *common = machine->common;
	struct unwind_place place;
	PC_TRY(read_place(machine, operation, &place));
	if (reg == common->arch->stack_register && machine->rule.is_signal)
		machine->stack = place;
	for (int saved = 0; saved < SAVED_COUNT; saved++) {
		/* The return address may have a column of its own, and then stands for that alone.
		 */
		uint64_t column = saved == SAVED_RETURN ? common->return_register :
							  common->arch->saved_register[saved];
		if (reg == column)
			machine->rule.saved[saved] = operation == DW_CFA_restore_extended ?
				common->initial.saved[saved] :
				place;
	}
	return NULL;
}

/* Our CFA is always the caller's stack pointer. Newer kernels' i386 vdso puts its own at the saved
 * registers instead, and gives the stack pointer a place among them. */
static struct pc_error *add_row(const struct machine *machine)
{
	if (PC_LIKELY(machine->stack.kind != PLACE_AT_CFA) || machine->rule.kind != CFA_REGISTER)
		return unwind_builder_add(machine->builder, machine->address, &machine->rule);
	struct unwind_rule rule = machine->rule;
	bool overflows = false;
	for (struct unwind_place *place = rule.saved; place < rule.saved + SAVED_COUNT; place++) {
		if (place->kind != PLACE_AT_CFA)
			continue;
		overflows |= __builtin_add_overflow(place->offset, rule.offset, &place->offset);
		place->kind = PLACE_AT_REGISTER;
		place->reg = rule.reg;
	}
	overflows |= __builtin_add_overflow(rule.offset, machine->stack.offset, &rule.offset);
	rule.kind = overflows ? CFA_UNKNOWN : CFA_LOADED;
	return unwind_builder_add(machine->builder, machine->address, &rule);
}

static struct pc_error *move_to(struct machine *machine, uint64_t address)
{
	if (!machine->builder || address < machine->address)
		return cursor_error(&machine->program, "the location cannot move there");
	PC_TRY(add_row(machine));
	machine->address = address;
	return NULL;
}

static struct pc_error *advance(struct machine *machine, uint64_t steps)
{
	return move_to(machine, machine->address + steps * machine->common->code_factor);
}

static struct pc_error *run_extended(struct machine *machine, uint8_t operation)
{
	struct cursor *program = &machine->program;
	const struct cfi_common *common = machine->common;
	uint64_t operand = 0;
	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* on arm64, signing starts or ends: we always strip the code
				      */
		return NULL;
	case DW_CFA_GNU_args_size:
		return cursor_uleb(program, &operand);
	case DW_CFA_set_loc:
		PC_TRY(cfi_read_pointer(
			program, common->pointer_encoding, common->section_address, &operand));
		return move_to(machine, operand);
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		PC_TRY(cursor_copy(program, 1U << (operation - DW_CFA_advance_loc1), &operand));
		return advance(machine, operand);
	case DW_CFA_remember_state:
		if (machine->depth == REMEMBERED_LIMIT)
			return cursor_error(program, "too many states are remembered");
		machine->remembered[machine->depth++] = machine->rule;
		return NULL;
	case DW_CFA_restore_state:
		if (!machine->depth)
			return cursor_error(program, "no state is remembered");
		machine->rule = machine->remembered[--machine->depth];
		return NULL;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		return define_cfa(machine, operation);
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_restore_extended:
	case DW_CFA_undefined:
	case DW_CFA_same_value:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_expression:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		PC_TRY(cursor_uleb(program, &operand));
		return define_register(machine, operation, operand);
	default:
		return cursor_error(program, "an instruction is unknown");
	}
}

static struct pc_error *run(struct machine *machine)
{
	struct unwind_rule remembered[REMEMBERED_LIMIT];
	struct pc_error *error = NULL;
	machine->remembered = remembered;
	while (!error && cursor_left(&machine->program)) {
		/* The commonest three hold their operand in the low six bits. */
		uint8_t operation = *machine->program.at++, operand = operation & 0x3f;
		if (operation - operand == DW_CFA_advance_loc)
			error = advance(machine, operand);
		else if (operation - operand == DW_CFA_offset)
			error = define_register(machine, DW_CFA_offset_extended, operand);
		else if (operation - operand == DW_CFA_restore)
			error = define_register(machine, DW_CFA_restore_extended, operand);
		else
			error = run_extended(machine, operation);
	}
	machine->remembered = NULL;
	return error;
}

struct pc_error *cfi_run_initial(struct cfi_common *common, struct cursor program)
{
	common->initial.kind = CFA_UNKNOWN;
	if (common->return_register < common->arch->register_count)
		common->initial.saved[SAVED_RETURN] = (struct unwind_place){ 0, PLACE_IN_REGISTER,
			(uint16_t)common->return_register };
	struct machine machine = { .common = common, .program = program, .rule = common->initial };
	PC_TRY(run(&machine));
	common->initial = machine.rule;
	return NULL;
}

struct pc_error *cfi_run_function(const struct cfi_common *common, struct cursor program,
	uint64_t address, struct unwind_builder *builder)
{
	struct machine machine = {
		.common = common,
		.program = program,
		.builder = builder,
		.address = address,
		.rule = common->initial,
	};
	struct pc_error *error = run(&machine);
	if (error) /* the last good rule must not reach over the rest of the function */
		machine.rule = (struct unwind_rule){ .kind = CFA_UNKNOWN };
	return pc_error_first(add_row(&machine), error);
}
