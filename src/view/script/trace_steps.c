/* Runs the steps of a print format. Room for the whole text is made first, so no step checks it. */
#include "view/script/trace_steps.h"

#include <stdio.h>

#include "base/digits.h"
#include "base/text.h"
#include "symbols/binary.h"

struct run {
	struct trace_bytes raw;
	bool needs_escapes;
};

static inline uint64_t number_of(const struct trace_expression *expression, const uint8_t *raw)
{
	if (PC_LIKELY(expression->op == OP_LOAD))
		return trace_load(raw + expression->field.offset, expression->field.size) &
			expression->value;
	return expression->op == OP_CONSTANT ? expression->value : trace_evaluate(expression, raw);
}

static uint64_t combine(enum trace_op op, uint64_t left, uint64_t right)
{
	switch (op) {
	case OP_ADD:
		return left + right;
	case OP_SUBTRACT:
		return left - right;
	case OP_MULTIPLY:
		return left * right;
	case OP_DIVIDE:
		return left / right;
	case OP_REMAINDER:
		return left % right;
	case OP_SHIFT_LEFT:
		return left << right % 64;
	case OP_SHIFT_RIGHT:
		return left >> right % 64;
	case OP_BIT_AND:
		return left & right;
	case OP_BIT_OR:
		return left | right;
	case OP_AND:
		return left && right;
	case OP_OR:
		return left || right;
	case OP_EQUAL:
		return left == right;
	case OP_UNEQUAL:
		return left != right;
	case OP_LESS:
		return left < right;
	case OP_LESS_EQUAL:
		return left <= right;
	case OP_GREATER:
		return left > right;
	default:
		return left >= right;
	}
}

uint64_t trace_evaluate(const struct trace_expression *expression, const uint8_t *raw)
{
	switch (expression->op) {
	case OP_CONSTANT:
	case OP_LOAD:
		return number_of(expression, raw);
	case OP_ARRAY_SIZE:
		return trace_field_bytes(&expression->field, raw, 0).size;
	case OP_CHOOSE:
		return number_of(
			number_of(expression->test, raw) ? expression->left : expression->right,
			raw);
	default:
		return combine(expression->op, number_of(expression->left, raw),
			number_of(expression->right, raw));
	}
}

static inline char *put_literal(char *at, const struct trace_text *text)
{
	const char *from = text->bytes;
	size_t done = 0, size = text->size;
	do
		memcpy(at + done, from + done, TRACE_TEXT_BLOCK);
	while ((done += TRACE_TEXT_BLOCK) < size);
	return at + size;
}

/** Copies a string of at most size bytes. Printable ASCII goes eight bytes at a time. */
static inline char *put_string(struct run *run, char *at, const uint8_t *from, size_t size)
{
	size_t done = 0;
	while (size - done >= 8) {
		uint64_t word = load_u64(from + done);
		memcpy(at + done, &word, 8);
		/* A carry or a borrow can only mark bytes after the first that is rightly marked.
		 */
		uint64_t odd =
			(word | (word + EACH_BYTE(1)) | (word - EACH_BYTE(' '))) & EACH_BYTE(0x80);
		if (odd) {
			done += (size_t)__builtin_ctzll(odd) / 8;
			break;
		}
		done += 8;
	}
	for (; done < size && from[done]; done++) {
		run->needs_escapes |= from[done] < ' ' || from[done] > '~';
		at[done] = (char)from[done];
	}
	return at + done;
}

/** Pads the text from start to end to the step's width. */
static inline char *pad(const struct trace_step *step, char *start, char *end)
{
	size_t length = (size_t)(end - start);
	if (PC_LIKELY(length >= step->width))
		return end;
	if (!step->pads_right)
		memmove(start + step->width - length, start, length);
	memset(step->pads_right ? end : start, ' ', step->width - length);
	return start + step->width;
}

static char *put_address(char *at, uint64_t value)
{
	*at++ = '0';
	*at++ = 'x';
	return digits_hex(at, value, 0, '0');
}

/* A name with the top bit set stands for no bits at all. Each name is padded by itself. */
static char *put_flags(const struct trace_step *step, const struct trace_expression *flags,
	uint64_t bits, char *at)
{
	bool any = false;
	for (const struct trace_name *name = flags->names; name < flags->names + flags->name_count;
		name++) {
		if (!bits && (int64_t)name->value < 0)
			return pad(step, at, put_literal(at, &name->text));
		if ((int64_t)name->value <= 0 || (bits & name->value) != name->value)
			continue;
		at = any ? put_literal(at, &flags->text) : at;
		at = pad(step, at, put_literal(at, &name->text));
		any = true;
		bits &= ~name->value;
		if (!bits && !flags->names_no_bits)
			break;
	}
	return bits ? put_address(any ? put_literal(at, &flags->text) : at, bits) : at;
}

static char *put_symbol(const struct trace_step *step, const struct trace_expression *symbol,
	uint64_t value, char *at)
{
	for (size_t index = 0; index < symbol->name_count; index++)
		if (symbol->names[index].value == value)
			return pad(step, at, put_literal(at, &symbol->names[index].text));
	return put_address(at, value);
}

static inline char *put_text(struct run *run, const struct trace_step *step, char *at)
{
	const struct trace_expression *text = &step->argument;
	const uint8_t *raw = run->raw.bytes;
	while (text->op == OP_CHOOSE)
		text = number_of(text->test, raw) ? text->left : text->right;
	if (text->op == OP_STRING) {
		struct trace_bytes string = trace_field_bytes(&text->field, raw, run->raw.size);
		if (!string.size)
			return at;
		/* A dynamic string goes on to its terminator, even past the size that it states. */
		if (text->field.storage >= TRACE_DYNAMIC)
			string.size = (size_t)(raw + run->raw.size - string.bytes);
		return pad(step, at, put_string(run, at, string.bytes, string.size));
	}
	if (text->op == OP_LITERAL)
		return pad(step, at, put_literal(at, &text->text));
	return (text->op == OP_FLAGS ? put_flags : put_symbol)(
		step, text, number_of(text->left, raw), at);
}

static char *put_by_printf(const struct trace_step *step, uint64_t value, char *at)
{
	value <<= step->spare_bits;
	value = step->is_signed ? (uint64_t)((int64_t)value >> step->spare_bits) :
				  value >> step->spare_bits;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* the compiler of the steps made it */
	return at +
		snprintf(
			at, TRACE_WIDTH_LIMIT + DIGITS_ROOM, step->printf_format, (long long)value);
#pragma GCC diagnostic pop
}

static inline char *put_number(const struct trace_step *step, uint64_t value, char *at)
{
	uint64_t top = value << step->spare_bits;
	if (PC_UNLIKELY(step->conversion == PRINT_SIGNED && (int64_t)top < 0)) {
		if (step->width)
			return put_by_printf(step, value, at);
		*at++ = '-';
		top = -top;
	}
	if (step->conversion == PRINT_HEX)
		return digits_hex(at, top >> step->spare_bits, step->width, step->padding);
	return digits_decimal(at, top >> step->spare_bits, step->width, step->padding);
}

static char *put_pointer(uint64_t value, char *at)
{
	return value ? put_address(at, value) : stpcpy(at, "(nil)");
}

/** A name may be of any length, so this makes the room anew. NULL without memory. */
static char *put_function(struct run *run, const struct trace_step *step,
	const struct kernel_namer *namer, char *at, size_t room, struct buf *out)
{
	uint64_t address = number_of(&step->argument, run->raw.bytes);
	struct symbol symbol;
	if (!namer->name(namer->context, address, &symbol))
		return put_address(at, address);
	size_t length = strlen(symbol.name);
	buf_end_at(out, at);
	at = buf_room(out, room + length);
	if (!at)
		return NULL;
	at = put_string(run, at, (const uint8_t *)symbol.name, length);
	if (step->conversion == PRINT_FUNCTION)
		return at;
	*at++ = '+';
	return put_address(at, address - symbol.start);
}

static void escape_from(struct buf *out, size_t start)
{
	PC_AUTO_FREE char *text = strndup(out->bytes + start, out->size - start);
	out->failed |= !text;
	out->size = start;
	text_put_printable(out, text ?: "");
}

void trace_steps_run(const struct trace_steps *steps, struct trace_bytes raw,
	const struct kernel_namer *namer, struct buf *out)
{
	struct run run = { raw, steps->has_odd_literals };
	size_t start = out->size, room = steps->fixed_room + steps->dynamic_strings * raw.size;
	char *at = buf_room(out, room);
	if (!at)
		return;

	for (const struct trace_step *step = steps->steps.items;; step++) {
		at = put_literal(at, &step->before);
		enum trace_conversion conversion = step->conversion;
		if (conversion >= PRINT_SIGNED && conversion <= PRINT_HEX)
			at = put_number(step, number_of(&step->argument, raw.bytes), at);
		else if (conversion == PRINT_TEXT)
			at = put_text(&run, step, at);
		else if (conversion == PRINT_END)
			break;
		else if (conversion == PRINT_BY_PRINTF)
			at = put_by_printf(step, number_of(&step->argument, raw.bytes), at);
		else if (conversion == PRINT_POINTER)
			at = put_pointer(number_of(&step->argument, raw.bytes), at);
		else if (!(at = put_function(&run, step, namer, at, room, out)))
			return;
	}
	buf_end_at(out, at);
	if (PC_UNLIKELY(run.needs_escapes))
		escape_from(out, start);
}

void trace_steps_destroy(struct trace_steps *steps)
{
	if (!steps)
		return;
	vec_deinit(&steps->steps);
	arena_deinit(&steps->arena);
	free(steps);
}
