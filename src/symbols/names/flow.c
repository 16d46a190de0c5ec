/* What a few bytes of machine code tell of the flow of control.
 *
 * x86 code cannot be decoded backwards. So the bytes before a place are tried as each instruction
 * that would end the flow, and code runs on only if none of them fits. */
#include "symbols/names/flow.h"

#include <elf.h>

#include "base/cursor.h"

static bool is_x86(uint16_t machine)
{
	return machine == EM_X86_64 || machine == EM_386;
}

/** The size of an operand that starts with a ModRM byte. */
static size_t operand_size(const uint8_t *at, size_t left)
{
	unsigned mode = *at >> 6, base = *at & 7;
	bool has_index = mode != 3 && base == 4;
	if (has_index && left > 1)
		base = at[1] & 7;
	return 1 + has_index + (mode == 1) + (mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/** Whether these very bytes are a return, a jump, a call, a trap or a system call. */
static bool ends_x86_flow(const uint8_t *at, size_t size)
{
	switch (*at) {
	case 0xc3: /* ret */
	case 0xcb: /* lret */
	case 0xcc: /* int3 */
	case 0xcf: /* iret */
	case 0xf4: /* hlt */
		return size == 1;
	case 0xcd: /* int */
	case 0xeb: /* jmp */
		return size == 2;
	case 0xc2: /* ret */
		return size == 3;
	case 0xe8: /* call */
	case 0xe9: /* jmp */
		return size == 5;
	case 0x0f: /* syscall, ud2 */
		return size == 2 && (at[1] == 0x05 || at[1] == 0x0b);
	case 0xff: /* call and jmp, through a register or memory */
		return size > 1 && (at[1] >> 3 & 7) >= 2 && (at[1] >> 3 & 7) <= 5 &&
			size == 1 + operand_size(at + 1, size - 1);
	default:
		return false;
	}
}

/** How many bytes at the end may be one step of padding: a nop, a prefix of one, or a zero. */
static size_t x86_padding(const uint8_t *code, size_t size)
{
	/* For 32-bit code, assemblers also pad with "lea 0(%esi),%esi" and the like. */
	for (size_t length = PC_MIN(size, 8); length >= 3; length--) {
		const uint8_t *at = code + size - length;
		size_t opcode =
			at[0] == 0x0f && at[1] == 0x1f ? 2 : at[0] == 0x8d && !code[size - 1];
		if (opcode && opcode + operand_size(at + opcode, length - opcode) == length)
			return length;
	}
	uint8_t last = code[size - 1];
	return last == 0x90 || last == 0x66 || last == 0x2e || last == 0;
}

static bool x86_runs_on(const uint8_t *code, size_t size)
{
	enum { LONGEST = 7 };
	for (size_t padding; size; size -= padding) {
		for (size_t length = 1; length <= PC_MIN(size, LONGEST); length++)
			if (ends_x86_flow(code + size - length, length))
				return false;
		padding = x86_padding(code, size);
		if (!padding)
			return true;
	}
	return false;
}

static bool arm64_runs_on(const uint8_t *code, size_t size)
{
	const uint32_t nop = 0xd503201f;
	while (size >= 4 && load_u32(code + size - 4) == nop)
		size -= 4;
	uint32_t word = size >= 4 ? load_u32(code + size - 4) : 0;
	/* udf; b and bl; svc and brk; ret, br and blr. */
	return word >> 16 && (word >> 26 & 0x1f) != 0x05 && word >> 24 != 0xd4 &&
		word >> 25 != 0x6b;
}

bool flow_runs_on(uint16_t machine, const uint8_t *code, size_t size)
{
	return is_x86(machine) ? x86_runs_on(code, size) :
				 machine == EM_AARCH64 && arm64_runs_on(code, size);
}

bool flow_may_be_return(uint16_t machine, uint8_t byte)
{
	return is_x86(machine) && byte == 0xc3;
}

bool flow_is_sigreturn(uint16_t machine, const uint8_t *code, size_t size)
{
	static const struct {
		uint16_t machine;
		uint8_t size, bytes[9];
	} forms[] = {
		{ EM_X86_64, 7, { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 } },
		{ EM_X86_64, 9, { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 } },
		{ EM_386, 7, { 0xb8, 173, 0, 0, 0, 0xcd, 0x80 } },
		{ EM_386, 8, { 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80 } },
		{ EM_AARCH64, 8, { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 } },
	};
	for (size_t i = 0; i < PC_COUNT(forms); i++)
		if (forms[i].machine == machine && forms[i].size <= size &&
			memcmp(code, forms[i].bytes, forms[i].size) == 0)
			return true;
	return false;
}
