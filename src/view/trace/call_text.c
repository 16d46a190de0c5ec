#include "view/trace/call_text.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/text.h"
#include "sys/syscall_signatures.h"
#include "view/trace/constants.h"

enum type {
	TYPE_HEX,
	TYPE_INT,
	TYPE_UNSIGNED,
	TYPE_LONG,
	TYPE_SIZE,
	TYPE_POINTER,
	TYPE_FD,
	TYPE_AT,
	TYPE_MODE,
	TYPE_SIGNAL,
	TYPE_CLONE,
	TYPE_CONSTANTS,
	TYPE_UNUSED,

	/* These turn into one of the above, by the call's other arguments. */
	TYPE_OPEN_MODE,
	TYPE_MMAP_FD,
	TYPE_FCNTL_ARGUMENT,
	TYPE_FUTEX_TIME,
	TYPE_FUTEX_OTHER,
	TYPE_FUTEX_THIRD,
	TYPE_PROTOCOL,
	TYPE_SOCKET_OPTION,
};

static const struct {
	const char *word;
	enum type type;
} types[] = {
	{ "int", TYPE_INT },
	{ "unsigned", TYPE_UNSIGNED },
	{ "long", TYPE_LONG },
	{ "size", TYPE_SIZE },
	{ "pointer", TYPE_POINTER },
	{ "path", TYPE_POINTER },
	{ "fd", TYPE_FD },
	{ "at", TYPE_AT },
	{ "mode", TYPE_MODE },
	{ "signal", TYPE_SIGNAL },
	{ "clone", TYPE_CLONE },
	{ "open_mode", TYPE_OPEN_MODE },
	{ "mmap_fd", TYPE_MMAP_FD },
	{ "fcntl_argument", TYPE_FCNTL_ARGUMENT },
	{ "futex_time", TYPE_FUTEX_TIME },
	{ "futex_other", TYPE_FUTEX_OTHER },
	{ "futex_third", TYPE_FUTEX_THIRD },
	{ "protocol", TYPE_PROTOCOL },
	{ "socket_option", TYPE_SOCKET_OPTION },
};

struct style {
	enum type type;
	const struct constant_set *constants; /* for TYPE_CONSTANTS */
};

struct call_form {
	struct syscall_signature signature;
	struct style styles[SYSCALL_ARGUMENT_LIMIT];
	enum type result;
};

struct call_forms {
	const struct syscall_table *tables[2];
	bool is_arm;
	struct call_form *forms[2][SYSCALL_NUMBER_LIMIT]; /* each is made on first use */
	struct call_form unknown;
	struct buf scratch;
};

static struct style style_of(const char *word)
{
	for (size_t at = 0; at < PC_COUNT(types); at++)
		if (strcmp(types[at].word, word) == 0)
			return (struct style){ types[at].type };
	const struct constant_set *constants = constant_set_find(word);
	return (struct style){ constants ? TYPE_CONSTANTS : TYPE_HEX, constants };
}

struct pc_error *call_forms_create(const char *arch, struct call_forms **ret)
{
	struct call_forms *forms = *ret = calloc(1, sizeof(*forms));
	PC_TRY_ALLOC(forms);
	forms->tables[false] = syscall_table_of(arch, false);
	forms->tables[true] = syscall_table_of(arch, true);
	forms->is_arm = forms->tables[false] == syscall_table_of("aarch64", false);
	forms->unknown.result = TYPE_LONG;
	forms->unknown.signature.count = SYSCALL_ARGUMENT_LIMIT;
	for (uint8_t at = 0; at < SYSCALL_ARGUMENT_LIMIT; at++) {
		forms->unknown.signature.arguments[at] =
			(struct syscall_argument){ { 'a', 'r', 'g', (char)('1' + at) },
				.place = at };
		forms->unknown.styles[at].type = TYPE_POINTER;
	}
	return NULL;
}

void call_forms_destroy(struct call_forms *forms)
{
	if (!forms)
		return;
	for (size_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		free(forms->forms[false][number]);
		free(forms->forms[true][number]);
	}
	buf_deinit(&forms->scratch);
	free(forms);
}

const struct syscall_table *call_forms_table(const struct call_forms *forms, bool is_32_bit)
{
	return forms->tables[is_32_bit];
}

bool call_has_descriptors(const struct call_forms *forms, bool is_32_bit, int64_t number)
{
	struct syscall_signature signature;
	if (!syscall_signature_of(forms->tables[is_32_bit], number, &signature))
		return false;
	for (unsigned at = 0; at < signature.count; at++)
		if (syscall_type_is_descriptor(signature.arguments[at].type) ||
			style_of(signature.arguments[at].type).type == TYPE_MMAP_FD)
			return true;
	return syscall_type_is_descriptor(signature.result);
}

static const struct syscall_table *table_of(const struct call_forms *forms, const struct span *span)
{
	return call_forms_table(forms, span->flags & SPAN_32_BIT);
}

static const struct call_form *form_of(struct call_forms *forms, const struct span *span)
{
	if ((uint64_t)span->number >= SYSCALL_NUMBER_LIMIT)
		return &forms->unknown;
	struct call_form **slot = &forms->forms[!!(span->flags & SPAN_32_BIT)][span->number];
	if (PC_LIKELY(*slot))
		return *slot;
	struct call_form *form = *slot = malloc(sizeof(*form));
	if (!form)
		return &forms->unknown;
	*form = forms->unknown;
	if (syscall_signature_of(table_of(forms, span), span->number, &form->signature)) {
		for (unsigned at = 0; at < form->signature.count; at++)
			form->styles[at] = style_of(form->signature.arguments[at].type);
		form->result = style_of(form->signature.result).type;
	}
	return form;
}

static struct style style_of_fcntl(int command)
{
	switch (command) {
	case F_GETFD:
	case F_GETFL:
	case F_GETOWN:
	case F_GETSIG:
	case F_GETLEASE:
	case F_GETPIPE_SZ:
	case F_GET_SEALS:
		return (struct style){ TYPE_UNUSED };
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
	case F_SETOWN:
	case F_SETPIPE_SZ:
		return (struct style){ TYPE_INT };
	case F_SETFD:
		return style_of("fcntl_flags");
	case F_SETFL:
		return style_of("open");
	case F_SETSIG:
		return (struct style){ TYPE_SIGNAL };
	default:
		return (struct style){ TYPE_POINTER };
	}
}

static struct style style_of_futex(enum type type, int command)
{
	bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
		command == FUTEX_LOCK_PI || command == FUTEX_WAIT_REQUEUE_PI;
	bool compares = command == FUTEX_CMP_REQUEUE || command == FUTEX_CMP_REQUEUE_PI ||
		command == FUTEX_WAKE_OP;
	bool moves = compares || command == FUTEX_REQUEUE;
	if (type == TYPE_FUTEX_TIME)
		return (struct style){ waits ? TYPE_POINTER : moves ? TYPE_INT : TYPE_UNUSED };
	if (type == TYPE_FUTEX_OTHER)
		return (struct style){ moves || command == FUTEX_WAIT_REQUEUE_PI ? TYPE_POINTER :
										   TYPE_UNUSED };
	if (command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET)
		return style_of("futex_bits");
	return (struct style){ compares ? TYPE_HEX : TYPE_UNUSED };
}

static struct style style_in_call(
	const struct call_form *form, unsigned at, const uint64_t *registers)
{
	const uint32_t tmpfile_bit = O_TMPFILE & ~O_DIRECTORY;
	const enum type type = form->styles[at].type;
	const int first = (int)registers[0], second = (int)registers[1];
	switch (type) {
	case TYPE_OPEN_MODE:
		return (struct style){ registers[at - 1] & (O_CREAT | tmpfile_bit) ? TYPE_MODE :
										     TYPE_UNUSED };
	case TYPE_MMAP_FD:
		return (struct style){ registers[at - 1] & MAP_ANONYMOUS ? TYPE_INT : TYPE_FD };
	case TYPE_FCNTL_ARGUMENT:
		return style_of_fcntl(second);
	case TYPE_FUTEX_TIME:
	case TYPE_FUTEX_OTHER:
	case TYPE_FUTEX_THIRD:
		return style_of_futex(type, second & FUTEX_CMD_MASK);
	case TYPE_PROTOCOL:
		return style_of(first == AF_INET || first == AF_INET6 ? "ip_protocol" :
				first == AF_NETLINK		      ? "netlink_protocol" :
									"int");
	case TYPE_SOCKET_OPTION:
		return style_of(second == SOL_SOCKET ? "sol_socket" :
				second == SOL_TCP    ? "sol_tcp" :
						       "int");
	default:
		return form->styles[at];
	}
}

static bool is_signed(enum type type)
{
	return type == TYPE_INT || type == TYPE_LONG || type == TYPE_FD || type == TYPE_AT ||
		type == TYPE_SIGNAL;
}

/* The upper half of a register holds anything where the argument has 32 bits. */
static uint64_t narrow(uint64_t value, enum type type, bool is_32_bit)
{
	bool is_long = type == TYPE_LONG || type == TYPE_SIZE || type == TYPE_POINTER;
	if (is_long && !is_32_bit)
		return value;
	return is_signed(type) ? (uint64_t)(int64_t)(int32_t)value : (uint32_t)value;
}

struct argument {
	const char *name;
	struct style style;
	uint64_t value;
	unsigned place;
};

/* Gives those that the call uses, and their number. */
static unsigned list_arguments(
	struct call_forms *forms, const struct span *span, struct argument *ret)
{
	const struct call_form *form = form_of(forms, span);
	unsigned count = 0;
	for (unsigned at = 0; at < form->signature.count && span->outcome != SPAN_NO_START; at++) {
		const struct syscall_argument *declared = &form->signature.arguments[at];
		const uint64_t *words = &span->arguments[declared->place];
		const struct style style = style_in_call(form, at, span->arguments);
		if (style.type == TYPE_UNUSED)
			continue;
		ret[count++] = (struct argument){ declared->name, style,
			declared->is_split ?
				words[1] << 32 | (uint32_t)words[0] :
				narrow(words[0], style.type, table_of(forms, span)->is_32_bit),
			declared->place };
	}
	return count;
}

bool call_find_arguments(
	struct call_forms *forms, struct descriptors *descriptors, struct traced_call *call)
{
	struct argument arguments[SYSCALL_ARGUMENT_LIMIT];
	bool found = false;
	for (unsigned at = list_arguments(forms, &call->span, arguments); at--;) {
		const struct argument *argument = &arguments[at];
		if (argument->style.type != TYPE_FD && argument->style.type != TYPE_AT)
			continue;
		call->files[argument->place] = descriptors_find(
			descriptors, &call->span, (int)argument->value, call->span.from_ns);
		found |= call->files[argument->place] != NULL;
	}
	return found;
}

bool call_find_result(
	struct call_forms *forms, struct descriptors *descriptors, struct traced_call *call)
{
	const struct span *span = &call->span;
	if (form_of(forms, span)->result == TYPE_FD && span->outcome == SPAN_WHOLE)
		call->result_file =
			descriptors_find(descriptors, span, (int)span->result, span->to_ns);
	return call->result_file;
}

void traced_call_deinit(struct traced_call *call)
{
	for (size_t at = 0; at < PC_COUNT(call->files); at++)
		open_file_release(call->files[at]);
	open_file_release(call->result_file);
}

static void put_number(struct buf *out, enum type type, uint64_t value)
{
	if (type == TYPE_HEX || type == TYPE_POINTER) {
		if (value)
			buf_add(out, "0x", 2);
		buf_hex(out, value, 0, '0');
		return;
	}
	bool is_negative = is_signed(type) && (int64_t)value < 0;
	if (is_negative)
		buf_putc(out, '-');
	buf_decimal(out, is_negative ? -value : value, 0, ' ');
}

/* The lowest byte is the signal that the parent gets at the child's end. */
static void put_clone_flags(struct buf *out, uint64_t value)
{
	uint64_t flags = value & ~(uint64_t)CSIGNAL;
	if (flags)
		constant_set_put(out, constant_set_find("unshare"), flags, false);
	if (flags && value & CSIGNAL)
		buf_putc(out, '|');
	if (!flags || value & CSIGNAL)
		constant_put_signal(out, (int)(value & CSIGNAL));
}

/* False if the value is only a number, and then it appends nothing. */
static bool put_words(
	const struct call_forms *forms, struct buf *out, struct style style, uint64_t value)
{
	if (style.type == TYPE_CONSTANTS)
		constant_set_put(out, style.constants, value, forms->is_arm);
	else if (style.type == TYPE_AT && (int)value == AT_FDCWD)
		buf_puts(out, "AT_FDCWD");
	else if (style.type == TYPE_MODE)
		buf_printf(out, "%#03o", (uint16_t)value);
	else if (style.type == TYPE_SIGNAL)
		constant_put_signal(out, (int)value);
	else if (style.type == TYPE_CLONE)
		put_clone_flags(out, value);
	else
		return false;
	return true;
}

static void put_value(const struct call_forms *forms, struct buf *out, struct style style,
	uint64_t value, const struct open_file *file)
{
	if (!put_words(forms, out, style, value))
		put_number(out, style.type, value);
	const struct descriptor_name *name = open_file_name(file);
	if (name) {
		buf_putc(out, '<');
		text_put_printable(out, name->text);
		buf_putc(out, '>');
	}
}

void call_put_arguments(struct call_forms *forms, const struct traced_call *call, struct buf *out)
{
	struct argument arguments[SYSCALL_ARGUMENT_LIMIT];
	unsigned count = list_arguments(forms, &call->span, arguments);
	buf_putc(out, '(');
	for (const struct argument *argument = arguments; argument < arguments + count;
		argument++) {
		if (argument > arguments)
			buf_add(out, ", ", 2);
		buf_puts(out, argument->name);
		buf_add(out, ": ", 2);
		put_value(
			forms, out, argument->style, argument->value, call->files[argument->place]);
	}
	buf_putc(out, ')');
}

void call_put_result(struct call_forms *forms, const struct traced_call *call, struct buf *out)
{
	const struct span *span = &call->span;
	const int error = call_error(span);
	if (error) {
		buf_puts(out, syscall_error_is_restart(error) ? "? " : "-1 ");
		syscall_put_error_name(out, error);
		buf_puts(out, " (");
		syscall_put_error_text(out, error);
		buf_putc(out, ')');
	} else if (call_has_result(span)) {
		const enum type type = form_of(forms, span)->result;
		put_value(forms, out, (struct style){ type },
			narrow((uint64_t)span->result, type, table_of(forms, span)->is_32_bit),
			call->result_file);
	} else {
		buf_putc(out, '?');
	}
}

static void json_number(struct jsonw *json, const char *key, enum type type, uint64_t value)
{
	if (is_signed(type))
		jsonw_i64(json, key, (int64_t)value);
	else
		jsonw_u64(json, key, value);
}

static void json_file(struct jsonw *json, const char *key, const struct open_file *file)
{
	if (open_file_name(file))
		jsonw_string(json, key, open_file_name(file)->text);
}

void call_json(struct call_forms *forms, const struct traced_call *call, struct jsonw *json)
{
	const struct span *span = &call->span;
	struct buf *text = &forms->scratch;
	jsonw_i64(json, "number", span->number);
	jsonw_string(json, "abi", table_of(forms, span)->abi);

	struct argument arguments[SYSCALL_ARGUMENT_LIMIT];
	unsigned count = list_arguments(forms, span, arguments);
	jsonw_array(json, "arguments");
	for (const struct argument *argument = arguments; argument < arguments + count;
		argument++) {
		jsonw_object(json, NULL);
		jsonw_string(json, "name", argument->name);
		json_number(json, "value", argument->style.type, argument->value);
		text->size = 0;
		if (put_words(forms, text, argument->style, argument->value))
			jsonw_string(json, "text", buf_string(text));
		json_file(json, "file", call->files[argument->place]);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);

	if (call_has_result(span)) {
		const enum type type = call_error(span) ? TYPE_LONG : form_of(forms, span)->result;
		json_number(json, "result", type,
			narrow((uint64_t)span->result, type, table_of(forms, span)->is_32_bit));
		json_file(json, "result_file", call->result_file);
	}
	if (call_error(span)) {
		text->size = 0;
		syscall_put_error_name(text, call_error(span));
		jsonw_string(json, "error", buf_string(text));
	}
	json->out->failed |= text->failed;
}
