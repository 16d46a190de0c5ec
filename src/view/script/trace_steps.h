/* A tracepoint's print format, compiled into steps that print a sample's fields.
 *
 * libtraceevent parses the format, but takes microseconds to print by it. The steps give the very
 * text that it would, which is also perf's: numbers are unsigned and 64 bits wide until they are
 * printed, whatever C would say. A format with anything that the steps cannot do is left to it.
 *
 * Private to view/script/. Threads: steps are immutable, so any number may run them.
 */
#pragma once

#include "base/buf.h"
#include "perfdata/trace_fields.h"
#include "profile/fields.h"

enum trace_op {
	/* These give numbers. */
	OP_CONSTANT,
	OP_LOAD,       /* the field, and-ed with value */
	OP_ARRAY_SIZE, /* of the dynamic field */
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_BIT_AND,
	OP_BIT_OR,
	OP_AND,
	OP_OR,
	OP_EQUAL,
	OP_UNEQUAL,
	OP_LESS,
	OP_LESS_EQUAL,
	OP_GREATER,
	OP_GREATER_EQUAL,
	/* This gives either: test ? left : right. */
	OP_CHOOSE,
	/* These give text. */
	OP_LITERAL,
	OP_STRING, /* the field */
	OP_FLAGS,  /* the names of the bits of left, with text between them */
	OP_SYMBOL, /* the name of left */
};

/** Text that is copied in whole blocks, so its last block is readable to the end. */
struct trace_text {
	const char *bytes;
	size_t size;
};

#define TRACE_TEXT_BLOCK 16

struct trace_name {
	uint64_t value;
	struct trace_text text;
};

struct trace_expression {
	enum trace_op op;
	struct trace_field field;
	uint64_t value;
	const struct trace_expression *test, *left, *right;
	struct trace_text text;
	const struct trace_name *names;
	size_t name_count;
	bool names_no_bits; /* one of the names has the top bit set */
};

enum trace_conversion {
	PRINT_END,
	PRINT_SIGNED,
	PRINT_UNSIGNED,
	PRINT_HEX,
	PRINT_BY_PRINTF, /* a number with rare flags */
	PRINT_TEXT,
	PRINT_POINTER,
	PRINT_FUNCTION,
	PRINT_FUNCTION_OFFSET,
};

/** The most that a conversion's width or precision may be. */
#define TRACE_WIDTH_LIMIT 256

/** Literal text, and then one conversion. */
struct trace_step {
	struct trace_text before;
	enum trace_conversion conversion;
	uint8_t spare_bits; /* the high bits of the 64 that the conversion's C type lacks */
	bool is_signed, pads_right;
	char padding;
	uint16_t width;
	const char *printf_format; /* takes a long long */
	struct trace_expression argument;
};

struct trace_steps {
	VEC(struct trace_step) steps; /* the last is PRINT_END */
	/* The text has at most fixed_room bytes, and the raw data's size for each of
	 * dynamic_strings. The names of functions come on top. */
	size_t fixed_room, dynamic_strings;
	bool has_odd_literals; /* some are not printable ASCII */
	struct arena arena;
};

struct tep_event;

/** Sets *ret to NULL if the format is one to leave to the library. layout is of the same format;
 * neither is needed afterwards. */
PC_CHECKED struct pc_error *trace_steps_compile(
	struct tep_event *event, const struct trace_layout *layout, struct trace_steps **ret);
void trace_steps_destroy(struct trace_steps *steps);
PC_DEFINE_SCOPED(trace_steps)

struct kernel_namer {
	kernel_name_fn *name;
	void *context;
};

/** Appends the text, escaped as by text_put_printable(), for raw data that fits the layout. */
void trace_steps_run(const struct trace_steps *steps, struct trace_bytes raw,
	const struct kernel_namer *namer, struct buf *out);

/** The value of an expression that gives a number. raw is not read if it holds no field. */
uint64_t trace_evaluate(const struct trace_expression *expression, const uint8_t *raw);
