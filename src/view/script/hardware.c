/* Formats what a processor adds to a sample: data sources, registers and branches. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "view/script/printer.h"

#define DATA_SOURCE_WIDTH 72

static unsigned bits_of(uint64_t word, unsigned shift, unsigned width)
{
	return (unsigned)(word >> shift & ((1U << width) - 1));
}

/** Joins the names of the bits that are set with " or ". False if there were none. */
static bool put_names(unsigned bits, const char *const *names, size_t count, struct buf *out)
{
	bool any = false;
	for (size_t at = 0; at < count; at++) {
		if (!(bits >> at & 1) || !names[at])
			continue;
		buf_printf(out, "%s%s", any ? " or " : "", names[at]);
		any = true;
	}
	return any;
}

/** In the level and the TLB fields, bit 1 is a hit and bit 2 a miss. */
static void put_outcome(unsigned bits, struct buf *out)
{
	buf_puts(out, bits & PERF_MEM_LVL_HIT ? " hit" : bits & PERF_MEM_LVL_MISS ? " miss" : "");
}

static void put_memory_level(uint64_t source, struct buf *out)
{
	static const char *const by_bit[] = { NULL, NULL, NULL, "L1", "LFB/MAB", "L2", "L3",
		"Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)", "Remote Cache (1 hop)",
		"Remote Cache (2 hops)", "I/O", "Uncached" };
	static const char *const by_number[16] = { NULL, "L1", "L2", "L3", "L4", "L2 MHB",
		"Memory-side Cache", "L0", "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
		"PMEM" };
	static const char *const hops[8] = { "", "core, same node ", "node, same socket ",
		"socket, same board ", "board ", "", "", "" };
	unsigned bits = bits_of(source, PERF_MEM_LVL_SHIFT, 14);
	const char *level = by_number[bits_of(source, 33, 4)];

	if (level)
		buf_printf(out, "%s%s%s", bits_of(source, 37, 1) ? "Remote " : "",
			hops[bits_of(source, 43, 3)], level);
	if (level || put_names(bits, by_bit, PC_COUNT(by_bit), out))
		put_outcome(bits, out);
	else
		buf_puts(out, "N/A");
}

static void put_part(
	const char *label, unsigned bits, const char *const *names, size_t count, struct buf *out)
{
	buf_puts(out, label);
	if (!put_names(bits, names, count, out))
		buf_puts(out, "N/A");
}

void put_data_source(uint64_t source, struct buf *out)
{
	static const char *const operations[] = { NULL, "LOAD", "STORE", "PFETCH", "EXEC" };
	static const char *const snoops[] = { NULL, "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
	static const char *const tlbs[] = { NULL, NULL, NULL, "L1", "L2", "Walker", "Fault" };
	static const char *const blocks[] = { NULL, "Data", "Addr" };
	unsigned tlb = bits_of(source, PERF_MEM_TLB_SHIFT, 7);
	unsigned lock = bits_of(source, PERF_MEM_LOCK_SHIFT, 2);
	size_t start = out->size;

	buf_hex(out, source, 16, ' ');
	put_part(" |OP ", bits_of(source, PERF_MEM_OP_SHIFT, 5), operations, PC_COUNT(operations),
		out);
	buf_puts(out, "|LVL ");
	put_memory_level(source, out);
	put_part("|SNP ", bits_of(source, PERF_MEM_SNOOP_SHIFT, 5) | bits_of(source, 38, 2) << 5,
		snoops, PC_COUNT(snoops), out);
	put_part("|TLB ", tlb, tlbs, PC_COUNT(tlbs), out);
	put_outcome(tlb, out);
	buf_puts(out, lock & PERF_MEM_LOCK_NA ? "|LCK N/A" : lock ? "|LCK Yes" : "|LCK No");
	put_part("|BLK  ", bits_of(source, 40, 3), blocks, PC_COUNT(blocks), out);
	size_t used = out->size - start;
	buf_repeat(out, ' ', 16 + DATA_SOURCE_WIDTH - PC_MIN(used, 16 + DATA_SOURCE_WIDTH));
}

void put_page_size(uint64_t size, struct buf *out)
{
	const char *unit = "BKMGT";
	if (!size) {
		buf_puts(out, " N/A");
		return;
	}
	for (; size % 1024 == 0 && unit[1]; unit++)
		size /= 1024;
	buf_printf(out, " %" PRIu64 "%c", size, *unit);
}

void put_register_name(const char *arch, unsigned number, int width, struct buf *out)
{
	static const char *const x86[] = { "AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP",
		"FLAGS", "CS", "SS", "DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13",
		"R14", "R15" };
	static const char *const arm64_special[] = { "lr", "sp", "pc" };
	bool is_x86 = text_ends_with(arch, "86") || strcmp(arch, "x86_64") == 0;
	bool is_arm64 = strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0;
	char name[16];

	if (is_x86 && number < PC_COUNT(x86))
		snprintf(name, sizeof(name), "%s", x86[number]);
	else if (is_arm64 && number >= 30 && number - 30 < PC_COUNT(arm64_special))
		snprintf(name, sizeof(name), "%s", arm64_special[number - 30]);
	else
		snprintf(name, sizeof(name), "%c%u", is_arm64 && number < 30 ? 'x' : 'r', number);
	buf_printf(out, "%*s", width, name);
}

void put_registers(const char *arch, const struct sample_regs *regs, struct buf *out)
{
	if (!regs->values)
		return;
	buf_printf(out, " ABI:%" PRIu64 " ", regs->abi);
	for (unsigned number = 0; number < 64; number++) {
		uint64_t value;
		if (!sample_register(regs, number, &value))
			continue;
		put_register_name(arch, number, 5, out);
		buf_printf(out, ":0x%" PRIx64 " ", value);
	}
}

static void put_branch_flags(uint64_t flags, struct buf *out)
{
	static const char *const types[16] = { "", "COND", "UNCOND", "IND", "CALL", "IND_CALL",
		"RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ", "SERROR",
		"NO_TX", "EXTENDED" };
	static const char *const speculation[4] = { "-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
		"SPEC_CORRECT_PATH" };
	const char *prediction = bits_of(flags, 1, 1) ? "P" : bits_of(flags, 0, 1) ? "M" : "-";

	buf_printf(out, "/%s/%c/%c/%u/%s/%s ", prediction, bits_of(flags, 2, 1) ? 'X' : '-',
		bits_of(flags, 3, 1) ? 'A' : '-', bits_of(flags, 4, 16),
		types[bits_of(flags, 20, 4)], speculation[bits_of(flags, 24, 2)]);
}

static void put_branch_end(struct printer *printer, const struct sample *sample, uint32_t fields,
	uint64_t address, struct buf *out)
{
	struct frame frame = { .object = OBJECT_NONE };

	/* A branch may cross between the kernel and the program, whatever the sample's own mode. */
	if (!(fields & FIELD_BRSTACK) || (fields & FIELD_DSO)) {
		frame = resolver_place(printer->resolver, sample, PERF_RECORD_MISC_USER, address);
		if (frame.object == OBJECT_NONE)
			frame = resolver_place(
				printer->resolver, sample, PERF_RECORD_MISC_KERNEL, address);
	}
	if (!(fields & FIELD_BRSTACK) && (fields & FIELD_BRSTACKSYM)) {
		printer_put_symbol(printer, &frame, true, out);
	} else {
		buf_puts(out, "0x");
		buf_hex(out, fields & FIELD_BRSTACK ? address : frame.offset, 0, '0');
	}
	printer_put_object(printer, &frame, fields, out);
}

void printer_put_branches(
	struct printer *printer, const struct sample *sample, uint32_t fields, struct buf *out)
{
	const struct sample_extras *extras = sample_extras(sample);

	if (!(fields & (FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF)))
		return;
	for (uint32_t at = 0; at < extras->branch_count; at++) {
		const struct branch_entry *branch = &extras->branches[at];
		buf_putc(out, ' ');
		put_branch_end(printer, sample, fields, branch->from, out);
		buf_putc(out, '/');
		put_branch_end(printer, sample, fields, branch->to, out);
		put_branch_flags(branch->flags, out);
	}
}
