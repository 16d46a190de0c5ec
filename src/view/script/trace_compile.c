/* Compiles libtraceevent's tree of a print format into steps.
 *
 * Each function gives NULL or false for what it cannot do, and the whole format is then left to the
 * library. So is whatever the library's versions print differently, such as %c.
 */
#include "config.h"
#include "view/script/trace_steps.h"

#if HAVE_TRACEEVENT

#include <ctype.h>
#include <event-parse.h>

#include "base/digits.h"
#include "base/text.h"

#define DEPTH_LIMIT 256
#define ROOM_LIMIT ((size_t)1 << 20)
#define DYNAMIC_STRING_LIMIT 64

struct compiler {
	struct tep_event *event;
	const struct trace_layout *layout;
	struct trace_steps *steps;
	unsigned depth;
	size_t width; /* of the conversion whose argument is being compiled */
	bool lacks_memory;
};

static void *allocate(struct compiler *compiler, size_t count, size_t size)
{
	void *memory = arena_alloc(&compiler->steps->arena, count, size);
	compiler->lacks_memory |= !memory;
	return memory;
}

static struct trace_expression *make(struct compiler *compiler, struct trace_expression value)
{
	struct trace_expression *copy = allocate(compiler, 1, sizeof(*copy));
	if (copy)
		*copy = value;
	return copy;
}

static bool make_text(struct compiler *compiler, const char *text, struct trace_text *ret)
{
	size_t size = strlen(text);
	char *copy = allocate(compiler, size + TRACE_TEXT_BLOCK, 1);
	if (!copy)
		return false;
	for (size_t at = 0; at < size; at++)
		compiler->steps->has_odd_literals |= text[at] < ' ' || text[at] > '~';
	*ret = (struct trace_text){ memcpy(copy, text, size + 1), size };
	compiler->steps->fixed_room += size;
	return true;
}

/** The layout's field, if the library sees it alike: only the layout's bounds are checked later. */
static bool find_field(const struct compiler *compiler, const char *name, struct trace_field *ret)
{
	const struct tep_format_field *theirs =
		name ? tep_find_any_field(compiler->event, name) : NULL;
	const struct trace_field *ours = theirs ? trace_layout_find(compiler->layout, name) : NULL;
	if (!ours || ours->offset != theirs->offset || ours->size != theirs->size ||
		(ours->storage >= TRACE_DYNAMIC) != !!(theirs->flags & TEP_FIELD_IS_DYNAMIC) ||
		(ours->storage == TRACE_RELATIVE) != !!(theirs->flags & TEP_FIELD_IS_RELATIVE) ||
		(ours->storage == TRACE_ARRAY && !(theirs->flags & TEP_FIELD_IS_ARRAY)))
		return false;
	*ret = *ours;
	ret->name = NULL;
	return true;
}

static const struct trace_expression *constant(struct compiler *compiler, uint64_t value)
{
	return make(compiler, (struct trace_expression){ OP_CONSTANT, .value = value });
}

static const struct trace_expression *load(
	struct compiler *compiler, struct trace_field field, uint64_t mask)
{
	return make(compiler, (struct trace_expression){ OP_LOAD, field, mask });
}

static const struct trace_expression *binary(struct compiler *compiler, enum trace_op op,
	const struct trace_expression *left, const struct trace_expression *right)
{
	if (!left || !right)
		return NULL;
	const struct trace_expression both = { op, .left = left, .right = right };
	bool right_is_known = right->op == OP_CONSTANT;
	if ((op == OP_DIVIDE || op == OP_REMAINDER) && (!right_is_known || !right->value))
		return NULL;
	if (right_is_known && left->op == OP_CONSTANT)
		return constant(compiler, trace_evaluate(&both, NULL));
	if (right_is_known && left->op == OP_LOAD && op == OP_BIT_AND)
		return load(compiler, left->field, left->value & right->value);
	return make(compiler, both);
}

typedef const struct trace_expression *compile_fn(
	struct compiler *compiler, const struct tep_print_arg *arg);
static compile_fn compile_number, compile_text;

/** Every step down the tree goes through here, which bounds the stack of both compiling and
 * running. */
static const struct trace_expression *descend(
	struct compiler *compiler, compile_fn *compile, const struct tep_print_arg *arg)
{
	if (!arg || compiler->depth == DEPTH_LIMIT)
		return NULL;
	compiler->depth++;
	const struct trace_expression *expression = compile(compiler, arg);
	compiler->depth--;
	return expression;
}

static const struct trace_expression *compile_choice(
	struct compiler *compiler, compile_fn *compile, const struct tep_print_arg_op *op)
{
	if (!op->right || op->right->type != TEP_PRINT_OP)
		return NULL;
	const struct trace_expression choice = { OP_CHOOSE,
		.test = descend(compiler, compile_number, op->left),
		.left = descend(compiler, compile, op->right->op.left),
		.right = descend(compiler, compile, op->right->op.right) };
	return choice.test && choice.left && choice.right ? make(compiler, choice) : NULL;
}

/** REC->array[CONSTANT] is a field of its own. */
static const struct trace_expression *compile_element(
	struct compiler *compiler, const struct tep_print_arg_op *op)
{
	const struct trace_expression *index = descend(compiler, compile_number, op->right);
	struct trace_field field;
	if (!index || index->op != OP_CONSTANT || !op->left || op->left->type != TEP_PRINT_FIELD ||
		!find_field(compiler, op->left->field.name, &field) ||
		field.storage != TRACE_ARRAY || !field.element_size ||
		field.element_size !=
			tep_find_any_field(compiler->event, op->left->field.name)->elementsize ||
		index->value >= field.size / field.element_size ||
		field.offset + field.size > UINT16_MAX)
		return NULL;
	field.offset += (uint16_t)(index->value * field.element_size);
	field.size = field.element_size;
	return load(compiler, field, UINT64_MAX);
}

static const struct trace_expression *compile_operator(
	struct compiler *compiler, const struct tep_print_arg_op *op)
{
	static const char *const signs[] = { [OP_ADD] = "+",
		[OP_SUBTRACT] = "-",
		[OP_MULTIPLY] = "*",
		[OP_DIVIDE] = "/",
		[OP_REMAINDER] = "%",
		[OP_SHIFT_LEFT] = "<<",
		[OP_SHIFT_RIGHT] = ">>",
		[OP_BIT_AND] = "&",
		[OP_BIT_OR] = "|",
		[OP_AND] = "&&",
		[OP_OR] = "||",
		[OP_EQUAL] = "==",
		[OP_UNEQUAL] = "!=",
		[OP_LESS] = "<",
		[OP_LESS_EQUAL] = "<=",
		[OP_GREATER] = ">",
		[OP_GREATER_EQUAL] = ">=" };
	if (!op->op)
		return NULL;
	if (strcmp(op->op, "?") == 0)
		return compile_choice(compiler, compile_number, op);
	if (strcmp(op->op, "[") == 0)
		return compile_element(compiler, op);
	const struct trace_expression *right = descend(compiler, compile_number, op->right);
	if (strcmp(op->op, "!") == 0)
		return binary(compiler, OP_EQUAL, right, constant(compiler, 0));
	if (strcmp(op->op, "~") == 0)
		return binary(compiler, OP_SUBTRACT, constant(compiler, UINT64_MAX), right);
	for (enum trace_op at = OP_ADD; at < PC_COUNT(signs); at++)
		if (strcmp(op->op, signs[at]) == 0)
			return binary(
				compiler, at, descend(compiler, compile_number, op->left), right);
	return NULL;
}

/** The library's cast cuts a number to the size of these types, and never extends its sign. */
static uint64_t cast_mask(const char *type)
{
	static const char *const types[][4] = { { "u8", "s8", "char", "unsigned char" },
		{ "u16", "s16", "short", "unsigned short" },
		{ "u32", "s32", "int", "unsigned int" } };
	for (size_t size = 0; size < PC_COUNT(types); size++)
		for (size_t at = 0; at < PC_COUNT(types[0]); at++)
			if (strcmp(type, types[size][at]) == 0)
				return (1ULL << (8 << size)) - 1;
	return UINT64_MAX;
}

static const struct trace_expression *compile_number(
	struct compiler *compiler, const struct tep_print_arg *arg)
{
	struct trace_field field;
	switch (arg->type) {
	case TEP_PRINT_NULL: /* the left side of a unary operator */
		return constant(compiler, 0);
	case TEP_PRINT_ATOM: /* a name that the kernel left unresolved is 0 */
		return constant(compiler, strtoull(arg->atom.atom, NULL, 0));
	case TEP_PRINT_FIELD:
		return find_field(compiler, arg->field.name, &field) ?
			load(compiler, field, UINT64_MAX) :
			NULL;
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		if (!arg->dynarray.field ||
			!find_field(compiler, arg->dynarray.field->name, &field) ||
			field.storage < TRACE_DYNAMIC)
			return NULL;
		return make(compiler, (struct trace_expression){ OP_ARRAY_SIZE, field });
	case TEP_PRINT_TYPE:
		return binary(compiler, OP_BIT_AND,
			descend(compiler, compile_number, arg->typecast.item),
			constant(compiler, cast_mask(arg->typecast.type)));
	case TEP_PRINT_OP:
		return compile_operator(compiler, &arg->op);
	default:
		return NULL;
	}
}

/** What does not start with a digit counts as -1, but for a few names that the library knows. */
static bool name_value(const char *text, uint64_t *ret)
{
	*ret = isdigit((unsigned char)text[0]) ? strtoull(text, NULL, 0) : UINT64_MAX;
	return !text_ends_with(text, "_SOFTIRQ") && !text_ends_with(text, "RESTART");
}

static const struct trace_expression *compile_names(struct compiler *compiler, enum trace_op op,
	const struct tep_print_arg *number, const struct tep_print_flag_sym *list,
	const char *between)
{
	struct trace_expression named = { op, .left = descend(compiler, compile_number, number) };
	for (const struct tep_print_flag_sym *entry = list; entry; entry = entry->next)
		named.name_count++;
	struct trace_name *name = allocate(compiler, named.name_count + 1, sizeof(*name));
	named.names = name;
	if (!name || !named.left || !make_text(compiler, between, &named.text))
		return NULL;
	for (; list; list = list->next, name++) {
		if (!name_value(list->value, &name->value) ||
			!make_text(compiler, list->str, &name->text))
			return NULL;
		named.names_no_bits |= (int64_t)name->value < 0;
		compiler->steps->fixed_room += named.text.size + compiler->width;
	}
	return make(compiler, named);
}

static const struct trace_expression *compile_text(
	struct compiler *compiler, const struct tep_print_arg *arg)
{
	struct trace_expression text = { OP_STRING };
	switch (arg->type) {
	case TEP_PRINT_ATOM:
		text.op = OP_LITERAL;
		return make_text(compiler, arg->atom.atom, &text.text) ? make(compiler, text) :
									 NULL;
	case TEP_PRINT_FIELD:
		if (!find_field(compiler, arg->field.name, &text.field) ||
			text.field.storage != TRACE_ARRAY || !text.field.size)
			return NULL;
		compiler->steps->fixed_room += text.field.size;
		return make(compiler, text);
	case TEP_PRINT_STRING:
		if (!find_field(compiler, arg->string.string, &text.field) ||
			text.field.storage < TRACE_DYNAMIC)
			return NULL;
		compiler->steps->dynamic_strings++;
		return make(compiler, text);
	case TEP_PRINT_FLAGS:
		return compile_names(compiler, OP_FLAGS, arg->flags.field, arg->flags.flags,
			arg->flags.delim ?: "");
	case TEP_PRINT_SYMBOL:
		return compile_names(
			compiler, OP_SYMBOL, arg->symbol.field, arg->symbol.symbols, "");
	case TEP_PRINT_OP:
		return arg->op.op && strcmp(arg->op.op, "?") == 0 ?
			compile_choice(compiler, compile_text, &arg->op) :
			NULL;
	default:
		return NULL;
	}
}

/** Takes the text up to the next conversion. */
static bool take_literal(struct compiler *compiler, const char **format, struct trace_text *ret)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	const char *at = *format;
	for (; *at && (at[0] != '%' || at[1] == '%'); at++) {
		bool is_escape = *at == '\\';
		if ((is_escape || *at == '%') && !*++at)
			return false;
		const char *control = is_escape ? strchr("n\nt\tr\r", *at) : NULL;
		buf_putc(&text, *(control && isalpha((unsigned char)*at) ? control + 1 : at));
	}
	*format = at;
	compiler->lacks_memory |= text.failed;
	return make_text(compiler, buf_string(&text), ret);
}

static bool take_width(const char **at, uint16_t *ret)
{
	for (*ret = 0; isdigit((unsigned char)**at) && *ret <= TRACE_WIDTH_LIMIT; ++*at)
		*ret = (uint16_t)(*ret * 10 + (**at - '0'));
	return *ret <= TRACE_WIDTH_LIMIT;
}

/** Takes a length such as "ll", and gives the bits of the 64 that its type lacks. */
static uint8_t take_length(const char **at)
{
	static const struct {
		const char *name;
		uint8_t spare_bits;
	} lengths[] = { { "hh", 56 }, { "h", 48 }, { "ll", 0 }, { "l", 0 }, { "L", 0 },
		{ "z", 0 } };
	for (size_t index = 0; index < PC_COUNT(lengths); index++)
		if (text_starts_with(*at, lengths[index].name)) {
			*at += strlen(lengths[index].name);
			return lengths[index].spare_bits;
		}
	return 32;
}

/** Takes what follows "%p". The kernel's many other kinds of pointer start with a letter too. */
static bool take_pointer(const char **at, struct trace_step *step)
{
	step->conversion = PRINT_POINTER;
	if (**at && strchr("sfSF", **at))
		step->conversion =
			islower((unsigned char)*(*at)++) ? PRINT_FUNCTION : PRINT_FUNCTION_OFFSET;
	return !isalnum((unsigned char)**at);
}

/** Takes a conversion, from its '%' on. */
static bool take_conversion(struct compiler *compiler, const char **at, struct trace_step *step)
{
	const char *flags = *at + 1;
	size_t flag_count = strspn(flags, "#-0");
	uint16_t precision;

	*at = flags + flag_count;
	if (!take_width(at, &step->width))
		return false;
	bool has_precision = **at == '.';
	*at += has_precision;
	if (!take_width(at, &precision) || *at - flags > 16)
		return false;
	int shape_size = (int)(*at - flags);
	step->pads_right = memchr(flags, '-', flag_count);
	step->padding = memchr(flags, '0', flag_count) ? '0' : ' ';
	const char *length = *at;
	step->spare_bits = take_length(at);
	bool has_length = *at != length;
	char letter = *(*at)++;

	if (letter == 'p')
		return !shape_size && !has_length && take_pointer(at, step);
	step->conversion = PRINT_TEXT;
	if (letter == 's')
		return !has_precision && !has_length;
	if (!letter || !strchr("diuxXo", letter))
		return false;
	step->is_signed = letter == 'd' || letter == 'i';
	if (has_precision || step->pads_right || memchr(flags, '#', flag_count) ||
		strchr("Xo", letter))
		step->conversion = PRINT_BY_PRINTF;
	else
		step->conversion = step->is_signed ? PRINT_SIGNED :
			letter == 'u'		   ? PRINT_UNSIGNED :
						     PRINT_HEX;
	step->printf_format =
		arena_printf(&compiler->steps->arena, "%%%.*sll%c", shape_size, flags, letter);
	compiler->steps->fixed_room += precision;
	compiler->lacks_memory |= !step->printf_format;
	return true;
}

static bool compile_format(struct compiler *compiler)
{
	struct trace_steps *steps = compiler->steps;
	const char *format = compiler->event->print_fmt.format;

	for (const struct tep_print_arg *arg = compiler->event->print_fmt.args;; arg = arg->next) {
		struct trace_step *step = vec_add(&steps->steps);
		compiler->lacks_memory |= !step;
		if (!step || !take_literal(compiler, &format, &step->before))
			return false;
		steps->fixed_room += DIGITS_ROOM;
		if (!*format)
			return steps->fixed_room <= ROOM_LIMIT &&
				steps->dynamic_strings <= DYNAMIC_STRING_LIMIT;
		if (!arg || !take_conversion(compiler, &format, step))
			return false;
		compiler->width = step->width;
		steps->fixed_room += step->width;
		const struct trace_expression *argument = descend(compiler,
			step->conversion == PRINT_TEXT ? compile_text : compile_number, arg);
		if (!argument)
			return false;
		step->argument = *argument;
	}
}

struct pc_error *trace_steps_compile(
	struct tep_event *event, const struct trace_layout *layout, struct trace_steps **ret)
{
	*ret = NULL;
	if (event->flags || !event->print_fmt.format || tep_get_long_size(event->tep) != 8)
		return NULL;
	PC_SCOPED(trace_steps) struct trace_steps *steps = calloc(1, sizeof(*steps));
	PC_TRY_ALLOC(steps);
	struct compiler compiler = { event, layout, steps };
	bool compiled = compile_format(&compiler);
	PC_TRY_ALLOC(!compiler.lacks_memory);
	if (compiled)
		*ret = PC_MOVE(steps);
	return NULL;
}

#endif
