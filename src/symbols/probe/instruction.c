/* Decodes as much of an instruction as tells its length and its target. */
#include "symbols/probe/instruction.h"

#include <elf.h>

#include "base/cursor.h"

enum { X86_LONGEST = 15 };

/* What follows each opcode of x86, sixteen to a row:
 *   .  nothing         m  ModRM             p  it is a prefix      x  not known
 *   b  a byte          B  ModRM, a byte     w  two bytes           e  three bytes
 *   z  2 or 4 bytes    Z  ModRM, 2 or 4     v  2, 4 or 8 bytes     o  an address
 *   r  a distance of 4 bytes                f  ModRM, and an immediate if it is TEST */
static const char one_byte[] = "mmmmbz..mmmmbz.x"
			       "mmmmbz..mmmmbz.."
			       "mmmmbzp.mmmmbzp."
			       "mmmmbzp.mmmmbzp."
			       "................"
			       "................"
			       "..mmppppzZbB...."
			       "bbbbbbbbbbbbbbbb"
			       "BZBBmmmmmmmmmmmm"
			       "..........x....."
			       "oooo....bz......"
			       "bbbbbbbbvvvvvvvv"
			       "BBw.mmBZe.w..b.."
			       "mmmmxx..mmmmmmmm"
			       "bbbbbbbbrrxb...."
			       "p.pp..ff......mm";
static const char two_bytes[] = "mmmmx.....x.xm.B"
				"mmmmmmmmmmmmmmmm"
				"mmmmxxxxmmmmmmmm"
				"......x.xxxxxxxx"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"BBBBmmm.mmmmmmmm"
				"rrrrrrrrrrrrrrrr"
				"mmmmmmmmmmmmmmmm"
				"...mBmxx...mBmmm"
				"mmmmmmmmmmBmmmmm"
				"mmBmBBBm........"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm";

struct x86 {
	uint8_t bytes[2 * X86_LONGEST + 2]; /* padded with zeroes, so that no step checks bounds */
	size_t at;
	bool is_64_bit, short_operand, short_address, wide_operand, is_vector;
	bool locks_or_overrides, untracked;
	unsigned map; /* 0 for opcodes of one byte; 1 after 0F, 2 after 0F 38, 3 after 0F 3A */
	uint8_t opcode, modrm;
};

static void read_prefixes(struct x86 *x86)
{
	for (; x86->at < X86_LONGEST && one_byte[x86->bytes[x86->at]] == 'p'; x86->at++) {
		uint8_t prefix = x86->bytes[x86->at];
		x86->short_operand |= prefix == 0x66;
		x86->short_address |= prefix == 0x67;
		x86->untracked |= prefix == 0x3e;
		x86->locks_or_overrides |= prefix == 0xf0 || prefix < 0x40;
	}
	if (x86->is_64_bit && x86->bytes[x86->at] >> 4 == 4)
		x86->wide_operand = x86->bytes[x86->at++] & 8;
}

static void read_opcode(struct x86 *x86)
{
	const uint8_t *at = x86->bytes + x86->at;
	x86->is_vector = (at[0] == 0xc4 || at[0] == 0xc5 || at[0] == 0x62) &&
		(x86->is_64_bit || at[1] >= 0xc0);
	if (x86->is_vector) {
		x86->map = at[0] == 0xc5 ? 1 : at[1] & (at[0] == 0xc4 ? 0x1f : 7);
		x86->at += at[0] == 0xc5 ? 2 : at[0] == 0xc4 ? 3 : 4;
	} else if (at[0] == 0x0f) {
		x86->map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
		x86->at += x86->map > 1 ? 2 : 1;
	}
	x86->opcode = x86->bytes[x86->at++];
}

static char form_of(const struct x86 *x86)
{
	bool is_xop = x86->opcode == 0x8f && x86->bytes[x86->at] & 0x38;
	if (x86->short_address && !x86->is_64_bit)
		return 'x';
	if (x86->map == 0)
		return (char)(x86->is_vector || is_xop ? 'x' : one_byte[x86->opcode]);
	if (x86->map == 1)
		return two_bytes[x86->opcode];
	if (x86->map == 3)
		return 'B';
	return x86->map == 2 || x86->map == 5 || x86->map == 6 ? 'm' : 'x';
}

static void read_modrm(struct x86 *x86)
{
	x86->modrm = x86->bytes[x86->at++];
	unsigned mode = x86->modrm >> 6, base = x86->modrm & 7;
	if (mode != 3 && base == 4)
		base = x86->bytes[x86->at++] & 7;
	x86->at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
}

static size_t immediate_size(const struct x86 *x86, char form)
{
	size_t operand = x86->short_operand && !x86->wide_operand ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'r':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return x86->wide_operand ? 8 : operand;
	case 'o':
		return x86->is_64_bit && !x86->short_address ? 8 : 4;
	case 'f':
		return x86->modrm & 0x30 ? 0 : x86->opcode == 0xf6 ? 1 : operand;
	default:
		return 0;
	}
}

static bool is_short_jump(uint8_t opcode)
{
	return opcode >> 4 == 7 || opcode == 0xeb;
}

static void find_flow(const struct x86 *x86, char form, uint64_t address, struct instruction *ret)
{
	const uint8_t *end = x86->bytes + x86->at;
	unsigned operation = x86->modrm >> 3 & 7;
	if (form == 'r' || (!x86->map && is_short_jump(x86->opcode))) {
		ret->flow = FLOW_DIRECT;
		ret->is_call = !x86->map && x86->opcode == 0xe8;
		ret->target = address + x86->at +
			(uint64_t)(form == 'r' ? (int32_t)load_u32(end - 4) : (int8_t)end[-1]);
	} else if (!x86->map && x86->opcode == 0xff && (operation == 2 || operation == 4)) {
		ret->is_call = operation == 2;
		bool by_table = !ret->is_call && (x86->untracked || (x86->modrm & 0xc7) == 4);
		ret->flow = by_table ? FLOW_ON : FLOW_INDIRECT;
		if (x86->is_64_bit && (x86->modrm & 0xc7) == 5) {
			ret->flow = FLOW_BY_SLOT;
			ret->target = address + x86->at + (uint64_t)(int32_t)load_u32(end - 4);
		}
	}
}

/* The kernel looks at a vector instruction's opcode without its map. It takes some for jumps or for
 * a NOP, and emulates those in their place, which corrupts the program. */
static bool x86_refuses_probe(const struct x86 *x86)
{
	uint8_t opcode = x86->opcode;
	if (x86->is_vector)
		return is_short_jump(opcode) || opcode == 0xe8 || opcode == 0xe9 || opcode == 0x90;
	bool traps = opcode == 0xcc || opcode == 0xcd || opcode == 0xf4;
	return x86->locks_or_overrides || (!x86->map && traps);
}

static bool decode_x86(
	bool is_64_bit, const uint8_t *code, size_t size, uint64_t address, struct instruction *ret)
{
	struct x86 x86 = { .is_64_bit = is_64_bit };
	size = PC_MIN(size, X86_LONGEST);
	memcpy(x86.bytes, code, size);
	read_prefixes(&x86);
	read_opcode(&x86);
	char form = form_of(&x86);
	if (strchr("mBZf", form))
		read_modrm(&x86);
	x86.at += immediate_size(&x86, form);
	if (form == 'x' || form == 'p' || x86.at > size)
		return false;
	*ret = (struct instruction){ .size = (uint8_t)x86.at,
		.adds = !x86.map && (x86.opcode == 0x01 || x86.opcode == 0x03),
		.refuses_probe = x86_refuses_probe(&x86) };
	find_flow(&x86, form, address, ret);
	bool is_push_or_nop = !x86.map && (x86.opcode >> 3 == 0x50 >> 3 || x86.opcode == 0x90);
	ret->is_emulated = is_push_or_nop || ret->flow == FLOW_DIRECT;
	return true;
}

/* A distance in instructions, of so many bits from the lowest one. */
static uint64_t arm64_distance(uint32_t word, unsigned lowest, unsigned bits)
{
	return (uint64_t)((int64_t)((uint64_t)word << (64 - lowest - bits)) >> (64 - bits)) << 2;
}

static void decode_arm64(uint32_t word, uint64_t address, struct instruction *ret)
{
	*ret = (struct instruction){ .size = 4, .flow = FLOW_DIRECT };
	if ((word & 0x7c000000) == 0x14000000) { /* B, BL */
		ret->is_call = word >> 31;
		ret->target = address + arm64_distance(word, 0, 26);
	} else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* B.cond, CBZ */
		ret->target = address + arm64_distance(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* TBZ */
		ret->target = address + arm64_distance(word, 5, 14);
	} else if ((word & 0xfedf0000) == 0xd61f0000) { /* BR, BLR, also with authentication */
		ret->flow = FLOW_INDIRECT;
		ret->is_call = word >> 21 & 1;
	} else {
		ret->flow = FLOW_ON;
		ret->adds = word >> 24 == 0x8b;
	}
}

bool instruction_decode(uint16_t machine, const uint8_t *code, size_t size, uint64_t address,
	struct instruction *ret)
{
	if (size && (machine == EM_X86_64 || machine == EM_386))
		return decode_x86(machine == EM_X86_64, code, size, address, ret);
	if (machine != EM_AARCH64 || size < 4)
		return false;
	decode_arm64(load_u32(code), address, ret);
	ret->is_emulated = ret->flow != FLOW_ON;
	return true;
}
