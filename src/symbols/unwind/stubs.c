/* Recognises stubs by their bytes. */
#include "symbols/unwind/stubs.h"

#include <elf.h>
#include <unistd.h>

enum { ENTRY_CODE_LIMIT = 256, CLONE_CODE_LIMIT = 16 };

static bool has_bytes(struct stub_code code, size_t at, const char *bytes)
{
	size_t size = strlen(bytes);
	return code.size >= at + size && memcmp(code.bytes + at, bytes, size) == 0;
}

struct unwind_rule stubs_pushed(const struct unwind_arch *arch, int32_t bytes)
{
	struct unwind_rule rule = {
		.kind = CFA_REGISTER, .reg = arch->stack_register, .offset = bytes
	};
	if (!arch->has_link_register) {
		rule.offset += arch->word_size;
		rule.saved[SAVED_RETURN] =
			(struct unwind_place){ .kind = PLACE_AT_CFA, .offset = -arch->word_size };
	}
	return rule;
}

struct push_step {
	uint8_t at, bytes;
};

/* A header that calls the dynamic linker, and its pushes. The last step starts the stubs. */
struct plt_layout {
	uint16_t machine;
	const char *start;
	struct push_step steps[4];
};

static const struct plt_layout layouts[] = {
	/* push GOT[1]: the stub has pushed its number already. */
	{ EM_X86_64, "\xff\x35", { { 0, 8 }, { 6, 16 }, { 16, 0 } } },
	/* mold: endbr64, push %r11, push GOT[1]. */
	{ EM_X86_64, "\xf3\x0f\x1e\xfa\x41\x53", { { 0, 0 }, { 6, 8 }, { 12, 16 }, { 32, 0 } } },
	/* The same on i386, where position-independent code finds the GOT in %ebx. */
	{ EM_386, "\xff\x35", { { 0, 4 }, { 6, 8 }, { 16, 0 } } },
	{ EM_386, "\xff\xb3", { { 0, 4 }, { 6, 8 }, { 16, 0 } } },
	/* mold: endbr32, push %ecx, GOT + 4 into %ecx, push (%ecx). */
	{ EM_386, "\xf3\x0f\x1e\xfb\x51\xb9", { { 0, 0 }, { 5, 4 }, { 12, 8 }, { 16, 0 } } },
	{ EM_386, "\xf3\x0f\x1e\xfb\x51\x8d", { { 0, 0 }, { 5, 4 }, { 13, 8 }, { 16, 0 } } },
	/* stp x16, x30, [sp, #-16]!, and the same after bti c. */
	{ EM_AARCH64, "\xf0\x7b\xbf\xa9", { { 0, 0 }, { 4, 16 }, { 32, 0 } } },
	{ EM_AARCH64, "\x5f\x24\x03\xd5\xf0\x7b\xbf\xa9", { { 0, 0 }, { 8, 16 }, { 32, 0 } } },
};

/* A lazy x86 stub pushes its number, after a jump or after endbr. */
static struct unwind_rule stub_rule(
	const struct unwind_arch *arch, struct stub_code code, size_t at)
{
	struct unwind_rule rule = stubs_pushed(arch, 0);
	if (arch->has_link_register)
		return rule;
	if (has_bytes(code, at, "\xff") && has_bytes(code, at + 6, "\x68"))
		rule.extra = 11;
	else if (has_bytes(code, at, "\xf3\x0f\x1e") && has_bytes(code, at + 4, "\x68"))
		rule.extra = 9;
	rule.kind = rule.extra ? CFA_PLT : CFA_REGISTER;
	return rule;
}

struct pc_error *stubs_add_plt(struct unwind_builder *builder, struct stub_code code)
{
	bool begun;
	PC_TRY(unwind_builder_begin(builder, code.address, code.size, &begun));
	if (!begun)
		return NULL;
	size_t stubs_at = 0;
	for (const struct plt_layout *layout = layouts; layout < layouts + PC_COUNT(layouts);
		layout++) {
		if (layout->machine != builder->arch->elf_machine ||
			!has_bytes(code, 0, layout->start))
			continue;
		for (size_t i = 0; i < PC_COUNT(layout->steps) && (!i || layout->steps[i].at);
			i++) {
			const struct unwind_rule rule =
				stubs_pushed(builder->arch, layout->steps[i].bytes);
			stubs_at = layout->steps[i].at;
			PC_TRY(unwind_builder_add(builder, code.address + stubs_at, &rule));
		}
	}
	const struct unwind_rule rule = stub_rule(builder->arch, code, stubs_at);
	return unwind_builder_add(builder, code.address + stubs_at, &rule);
}

static struct pc_error *add_whole(struct unwind_builder *builder, uint64_t address, uint64_t size,
	const struct unwind_rule *rule)
{
	bool begun;
	PC_TRY(unwind_builder_begin(builder, address, size, &begun));
	return begun ? unwind_builder_add(builder, address, rule) : NULL;
}

struct pc_error *stubs_add_sigreturn(struct unwind_builder *builder, struct stub_code code)
{
	/* The stack holds a siginfo_t, then a ucontext_t with x0 to x30, sp and pc. */
	enum { X0 = 128 + 184, SP = 31 };
	static const struct unwind_rule rule = {
		.kind = CFA_LOADED,
		.reg = SP,
		.offset = X0 + 31 * 8,
		.is_signal = true,
		.saved = {
			[SAVED_RETURN] = { X0 + 32 * 8, PLACE_AT_REGISTER, SP },
			[SAVED_FRAME] = { X0 + 29 * 8, PLACE_AT_REGISTER, SP },
			[SAVED_SPARE] = { X0 + 30 * 8, PLACE_AT_REGISTER, SP },
		},
	};
	/* mov x8, #__NR_rt_sigreturn; svc #0 */
	const uint64_t instructions = 0xd4000001d2801168;
	if (builder->arch->elf_machine != EM_AARCH64)
		return NULL;
	/* A return address is looked up less one, so the rule starts an instruction early. */
	for (size_t at = 4; at + 8 <= code.size; at += 4)
		if (load_u64(code.bytes + at) == instructions)
			PC_TRY(add_whole(builder, code.address + at - 4, 12, &rule));
	return NULL;
}

static bool starts_outermost(const struct unwind_builder *builder, const struct unwind_span *span)
{
	if (!span->row_count)
		return false;
	uint32_t number = builder->rows.items[span->first_row].rule;
	const struct unwind_rule *rule = (const void *)intern_at(&builder->rules, number);
	return rule->saved[SAVED_RETURN].kind == PLACE_UNDEFINED;
}

struct pc_error *stubs_add_clone(struct unwind_builder *builder, int fd)
{
	/* syscall; test %rax, %rax. Jumps and a return follow, and then the child's own code. */
	static const char start[] = "\x0f\x05\x48\x85\xc0";
	enum { RAX = 0 };
	struct unwind_rule rule = stubs_pushed(builder->arch, 0);
	rule.kind = CFA_CLONE;
	rule.extra = RAX;
	if (builder->arch->elf_machine != EM_X86_64)
		return NULL;
	for (size_t i = 1, count = builder->spans.count; i < count; i++) {
		const struct unwind_span *child = &builder->spans.items[i];
		uint32_t offset = child[-1].end, size = child->start - offset;
		char code[sizeof(start)] = { 0 };
		uint64_t address;
		if (size <= CLONE_CODE_LIMIT && starts_outermost(builder, child) &&
			pread(fd, code, sizeof(code) - 1, offset) > 0 && strcmp(code, start) == 0 &&
			unwind_builder_address(builder, offset, &address))
			PC_TRY(add_whole(builder, address, size, &rule));
	}
	return NULL;
}

struct pc_error *stubs_add_entry(struct unwind_builder *builder, uint64_t address)
{
	struct unwind_rule rule = stubs_pushed(builder->arch, 0);
	rule.saved[SAVED_RETURN] = (struct unwind_place){ .kind = PLACE_UNDEFINED };
	/* A longer gap holds other functions too, and we cannot tell where they start. */
	uint64_t gap = unwind_builder_gap(builder, address);
	return address && gap <= ENTRY_CODE_LIMIT ? add_whole(builder, address, gap, &rule) : NULL;
}
