/* Recognises probes among a recording's events, and reads their fields from registers. */
#include "perfdata/probe_fields.h"

#include "base/text.h"

/* Arguments that do not follow the calling convention, as a USDT site's and Go's, are packed three
 * to a word, the first three in config1. From its lowest bit, each has its kind, the logarithm of
 * its size, its sign and its value. A slot is packed as unreadable, with a value whose low bits
 * tell its kind, and whose others its offset. */
enum {
	PACKED_PER_WORD = 3,
	PACKED_BITS = 21,
	PACKED_SIZE_AT = 2,
	PACKED_SIGN_AT = 4,
	PACKED_VALUE_AT = 5,
	PACKED_SLOT_KINDS = 4,
};

/* In config1, above the packed arguments. */
#define PACKED_WITHIN_FUNCTION (1ULL << 63)

/* A calling convention, in PERF_REG_* numbers. */
struct convention {
	uint8_t arguments[PROBE_ARGUMENT_COUNT], result, stack, frame;
	bool pushes_return;
};

static const struct convention *convention_of(const char *arch)
{
	static const struct convention x86_64 = { { 5, 4, 3, 2, 16, 17 }, 0, 7, 6, true };
	static const struct convention arm64 = { { 0, 1, 2, 3, 4, 5 }, 0, 31, 29, false };
	if (!arch)
		return NULL;
	if (strcmp(arch, "x86_64") == 0)
		return &x86_64;
	return strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0 ? &arm64 : NULL;
}

uint64_t probe_function_registers(const char *arch, bool is_return)
{
	const struct convention *convention = convention_of(arch);
	if (!convention)
		return 0;
	uint64_t mask = 1ULL << convention->stack;
	if (is_return)
		return mask | 1ULL << convention->result;
	for (size_t i = 0; i < PROBE_ARGUMENT_COUNT; i++)
		mask |= 1ULL << convention->arguments[i];
	return mask;
}

uint64_t probe_frame_register(const char *arch)
{
	const struct convention *convention = convention_of(arch);
	return convention ? 1ULL << convention->frame : 0;
}

void probe_attr_describe(
	struct perf_event_attr *attr, const struct probe_operand *arguments, bool within_function)
{
	uint64_t words[2] = { within_function ? PACKED_WITHIN_FUNCTION : 0, 0 };
	for (size_t i = 0; arguments && i < PROBE_ARGUMENT_COUNT; i++) {
		const struct probe_operand *operand = &arguments[i];
		int slot_kind = (int)operand->kind - OPERAND_UNREADABLE;
		int value = slot_kind > 0 ? operand->value * PACKED_SLOT_KINDS + slot_kind :
					    operand->value;
		uint64_t packed = (slot_kind > 0 ? OPERAND_UNREADABLE : operand->kind) |
			(uint64_t)__builtin_ctz(operand->size ?: 1) << PACKED_SIZE_AT |
			(uint64_t)operand->is_signed << PACKED_SIGN_AT |
			(uint64_t)(uint16_t)value << PACKED_VALUE_AT;
		words[i / PACKED_PER_WORD] |= packed << (i % PACKED_PER_WORD * PACKED_BITS);
	}
	attr->config1 = words[0];
	attr->config2 = words[1];
}

static struct probe_operand unpack_argument(const struct perf_event_attr *attr, size_t index)
{
	uint64_t word = index < PACKED_PER_WORD ? attr->config1 : attr->config2;
	uint64_t packed = word >> (index % PACKED_PER_WORD * PACKED_BITS);
	struct probe_operand operand = {
		.kind = packed & 3,
		.size = (uint8_t)(1 << (packed >> PACKED_SIZE_AT & 3)),
		.is_signed = packed >> PACKED_SIGN_AT & 1,
		.value = (int16_t)(packed >> PACKED_VALUE_AT),
	};
	int slot_kind = operand.value & (PACKED_SLOT_KINDS - 1);
	if (operand.kind == OPERAND_UNREADABLE &&
		OPERAND_UNREADABLE + slot_kind <= OPERAND_FRAME_SLOT &&
		attr->sample_type & PERF_SAMPLE_STACK_USER && !sample_attr_is_raw(attr)) {
		operand.kind += slot_kind;
		operand.value = (int16_t)((operand.value - slot_kind) / PACKED_SLOT_KINDS);
	}
	return operand;
}

static bool read_tracepoint_name(struct probe_fields *probe, const char *name)
{
	const char *colon = strchr(name, ':');
	if (!colon || !(text_starts_with(name, "probe_") || text_starts_with(name, "probe:")))
		return false;
	const char *suffix = strstr(colon, "__return");
	*probe = (struct probe_fields){
		.kind = PROBE_TRACEPOINT,
		.is_return = suffix != NULL,
		.file = name,
		.file_length = (size_t)(colon - name),
		.function = colon + 1,
		.function_length = suffix ? (size_t)(suffix - colon - 1) : strcspn(colon + 1, ":/"),
	};
	return true;
}

static bool read_name(struct probe_fields *probe, const char *name)
{
	static const struct {
		const char *prefix;
		enum probe_kind kind;
		bool is_return;
	} prefixes[] = {
		{ "uprobe:", PROBE_USER, false },
		{ "uretprobe:", PROBE_USER, true },
		{ "kprobe:", PROBE_KERNEL, false },
		{ "kretprobe:", PROBE_KERNEL, true },
		{ "usdt:", PROBE_USDT, false },
	};
	for (size_t i = 0; i < PC_COUNT(prefixes); i++) {
		if (!text_starts_with(name, prefixes[i].prefix))
			continue;
		const char *file = name + strlen(prefixes[i].prefix), *colon = strchr(file, ':');
		bool has_file = prefixes[i].kind != PROBE_KERNEL;
		if (has_file && !colon)
			return false;
		const char *function = has_file ? colon + 1 : file;
		*probe = (struct probe_fields){
			.kind = prefixes[i].kind,
			.is_return = prefixes[i].is_return,
			.file = file,
			.file_length = has_file ? (size_t)(colon - file) : 0,
			.function = function,
			.function_length = strlen(function),
		};
		return true;
	}
	return false;
}

static struct probe_operand whole_register(uint8_t number)
{
	return (struct probe_operand){ .kind = OPERAND_REGISTER, .size = 8, .value = number };
}

bool probe_fields_init(
	struct probe_fields *probe, const struct header_event *event, const char *arch)
{
	const struct perf_event_attr *attr = &event->attr;
	*probe = (struct probe_fields){ 0 };
	if (!event->name)
		return false;
	if (attr->type == PERF_TYPE_TRACEPOINT ?
			!read_tracepoint_name(probe, event->name) :
			attr->type < PERF_TYPE_MAX || !read_name(probe, event->name))
		return false;

	const struct convention *convention = convention_of(arch);
	probe->has_registers =
		convention && attr->sample_type & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER);
	if (!probe->has_registers)
		return true;
	probe->stack_register = convention->stack;
	probe->frame_register = convention->frame;
	probe->pushes_return = convention->pushes_return;
	probe->within_function =
		probe->kind == PROBE_USDT || attr->config1 & PACKED_WITHIN_FUNCTION;
	bool has_own_operands = unpack_argument(attr, 0).kind != OPERAND_ABSENT;
	if (probe->is_return)
		probe->operands[PROBE_RETVAL] = whole_register(convention->result);
	for (size_t i = 0; i < PROBE_ARGUMENT_COUNT && !probe->is_return; i++) {
		if (probe->kind == PROBE_USDT || has_own_operands)
			probe->operands[i] = unpack_argument(attr, i);
		else if (!probe->within_function && probe->kind != PROBE_TRACEPOINT)
			probe->operands[i] = whole_register(convention->arguments[i]);
	}
	return true;
}

const char *probe_field_name(enum probe_field field)
{
	static const char *const names[] = { "arg1", "arg2", "arg3", "arg4", "arg5", "arg6",
		"retval" };
	return names[field];
}

const char *probe_field_absence(const struct probe_fields *probe, enum probe_field field)
{
	if (probe->kind == PROBE_NONE)
		return "it is not a probe";
	if (!probe->has_registers)
		return "its samples hold no registers of an architecture that percore knows";
	if (probe->operands[field].kind == OPERAND_UNREADABLE && probe->kind == PROBE_USDT &&
		probe->operands[field].value)
		return "that argument is on the stack, and is not kept with --call-graph dwarf, --user-regs, or -g on arm64";
	if (probe->operands[field].kind == OPERAND_UNREADABLE)
		return "that argument is in memory, or where the compiler alone knows";
	if (probe->operands[field].kind != OPERAND_ABSENT)
		return NULL;
	if (field == PROBE_RETVAL)
		return "only a uretprobe or a kretprobe sees a function's result";
	if (probe->is_return)
		return "a function's arguments are gone when it returns";
	if (probe->kind == PROBE_USDT)
		return "the site has fewer arguments";
	if (probe->kind == PROBE_TRACEPOINT)
		return "it has only the fields that 'perf probe' gave it";
	return "arguments are known only at a function's start";
}

/* A kernel probe's user registers are those of the system call around it. */
static const struct sample_regs *registers_of(
	const struct probe_fields *probe, const struct sample *sample)
{
	const struct sample_extras *extras = sample_extras(sample);
	bool in_kernel = probe->kind == PROBE_KERNEL || sample->cpumode == PERF_RECORD_MISC_KERNEL;
	return extras->intr_regs.values || in_kernel ? &extras->intr_regs : &extras->user_regs;
}

/* A sample's ABI is that of its task, even where the registers are the kernel's. */
static bool is_32_bit(const struct probe_fields *probe, const struct sample_regs *registers)
{
	return registers->abi == PERF_SAMPLE_REGS_ABI_32 && probe->kind != PROBE_KERNEL;
}

/* The copy starts at the stack pointer, so it lacks what a leaf function keeps below that. */
static bool read_slot(const struct probe_fields *probe, const struct sample *sample,
	const struct probe_operand *operand, uint64_t *ret)
{
	const struct sample_extras *extras = sample_extras(sample);
	const struct sample_regs *registers = registers_of(probe, sample);
	uint64_t top, base;
	if (!sample_register(registers, probe->stack_register, &top) ||
		!sample_register(registers,
			operand->kind == OPERAND_FRAME_SLOT ? probe->frame_register :
							      probe->stack_register,
			&base))
		return false;
	uint64_t at = base + (uint64_t)(int64_t)operand->value - top;
	if (at >= extras->stack_size || extras->stack_size - at < operand->size)
		return false;
	memcpy(ret, extras->stack + at, operand->size);
	return true;
}

bool probe_field_read(const struct probe_fields *probe, const struct sample *sample,
	enum probe_field field, uint64_t *ret)
{
	const struct probe_operand *operand = &probe->operands[field];
	uint64_t value = (uint64_t)(int64_t)operand->value;
	if (operand->kind == OPERAND_REGISTER) {
		const struct sample_regs *registers = registers_of(probe, sample);
		if (!sample_register(registers, (uint16_t)operand->value, &value))
			return false;
		if (is_32_bit(probe, registers) && probe->kind != PROBE_USDT && !probe->is_return)
			return false;
	} else if (operand->kind >= OPERAND_STACK_SLOT) {
		if (!read_slot(probe, sample, operand, &value))
			return false;
	} else if (operand->kind != OPERAND_CONSTANT) {
		return false;
	}
	unsigned spare = 64 - 8U * operand->size;
	*ret = operand->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) :
				    value << spare >> spare;
	return true;
}

bool probe_caller_stack_pointer(
	const struct probe_fields *probe, const struct sample *sample, uint64_t *ret)
{
	const struct sample_regs *registers = registers_of(probe, sample);
	if (!probe->has_registers || !sample_register(registers, probe->stack_register, ret))
		return false;
	if (probe->pushes_return && !probe->is_return)
		*ret += is_32_bit(probe, registers) ? 4 : 8;
	return true;
}
