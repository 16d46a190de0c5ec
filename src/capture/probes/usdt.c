/* Turns a typed USDT name into places, and says where each has its arguments. */
#include "symbols/probe/usdt.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/parse.h"
#include "base/text.h"
#include "capture/probes/search.h"
#include "perfdata/probe_fields.h"
#include "perfdata/registers.h"

enum {
	OPERAND_BYTES = 64,
	/* A site does not say how far its frame pointer is from the stack pointer. */
	FRAME_COPY_BYTES = 512,
};

/* "%eax", "%al" and "%r8d" become AX, AX and R8. AH and its like are not the low end of theirs. */
static uint64_t x86_register_bits(const char *name)
{
	char whole[8];
	size_t length = strlen(name);
	if (name[0] == 'r' && isdigit((unsigned char)name[1]))
		snprintf(whole, sizeof(whole), "r%.*s", isdigit((unsigned char)name[2]) ? 2 : 1,
			name + 1);
	else if (length == 2 && name[1] == 'l')
		snprintf(whole, sizeof(whole), "%cx", name[0]);
	else if (length == 2 || length == 3)
		snprintf(whole, sizeof(whole), "%.2s",
			name + (length == 3 && strchr("re", name[0])));
	else
		return 0;
	uint64_t bits = register_bits("x86_64", whole);
	/* The kernel does not sample the segment registers. */
	return bits & 0xff00ff;
}

static uint64_t arm64_register_bits(const char *name)
{
	char whole[8];
	snprintf(whole, sizeof(whole), "%c%.3s", name[0] == 'w' ? 'x' : name[0], name + 1);
	return register_bits("aarch64", strcmp(whole, "x30") == 0 ? "lr" : whole) & UINT32_MAX;
}

/* A slot is "16(%rsp)" or "-20(%rbp)", and on arm64 "[sp, 16]" or "[x29, -20]". Optimised x86 code
 * has other pointers in the frame pointer's register, and uses those with positive offsets. */
static void read_slot(const char *place, bool is_arm64, struct probe_operand *operand)
{
	char number[OPERAND_BYTES];
	struct slice rest = slice_of(place), base, offset;
	if (!text_ends_with(place, is_arm64 ? "]" : ")") || (is_arm64 && *place != '['))
		return;
	rest.length--;
	if (is_arm64) {
		slice_cut(&rest, '[');
		base = slice_cut(&rest, ',');
		offset = slice_trimmed(rest);
	} else {
		offset = slice_cut(&rest, '(');
		base = rest;
	}
	int64_t distance = 0;
	if (offset.length &&
		(!slice_copy(offset, number, sizeof(number)) ||
			pc_failed(parse_i64(number + (*number == '#'), -PROBE_SLOT_OFFSET_LIMIT,
				PROBE_SLOT_OFFSET_LIMIT, &distance))))
		return;
	if (distance >= 0 &&
		(slice_is(base, "%rsp") || slice_is(base, "%esp") || slice_is(base, "sp")))
		operand->kind = OPERAND_STACK_SLOT;
	else if (slice_is(base, "x29") ||
		(distance < 0 && (slice_is(base, "%rbp") || slice_is(base, "%ebp"))))
		operand->kind = OPERAND_FRAME_SLOT;
	else
		return;
	operand->value = (int16_t)distance;
}

/* An operand is "SIZE@PLACE" in the assembler's syntax. A negative size is that of a signed value.
 */
static struct probe_operand read_operand(const char *text, const struct elf_file *elf)
{
	struct probe_operand operand = { OPERAND_UNREADABLE, (uint8_t)elf_file_word_size(elf) };
	const char *mark = strchr(text, '@'), *place = mark ? mark + 1 : text;
	if (mark) {
		operand.is_signed = *text == '-';
		const char *size = text + operand.is_signed;
		if (size + 1 != mark || !strchr("1248", *size))
			return operand;
		operand.size = (uint8_t)(*size - '0');
	}
	bool is_arm64 = elf->header.e_machine == EM_AARCH64;
	uint64_t bits = !*place ? 0 :
		is_arm64	? arm64_register_bits(place) :
		*place == '%'	? x86_register_bits(place + 1) :
				  0;
	int64_t constant;
	if (bits) {
		operand.kind = OPERAND_REGISTER;
		operand.value = (int16_t)__builtin_ctzll(bits);
	} else if ((is_arm64 || *place == '$') &&
		!pc_failed(parse_i64(place + (*place == '$' || *place == '#'), INT16_MIN, INT16_MAX,
			&constant))) {
		operand.kind = OPERAND_CONSTANT;
		operand.value = (int16_t)constant;
	} else {
		read_slot(place, is_arm64, &operand);
	}
	return operand;
}

static void ask_for_operand(const struct probe_operand *operand, struct probe_place *place)
{
	uint64_t end = 0;
	if (operand->kind == OPERAND_REGISTER) {
		place->fields.sample_regs_intr |= 1ULL << operand->value;
	} else if (operand->kind == OPERAND_STACK_SLOT) {
		end = (uint64_t)operand->value + operand->size;
	} else if (operand->kind == OPERAND_FRAME_SLOT) {
		place->fields.sample_regs_intr |= probe_frame_register(PROBE_ARCH);
		end = FRAME_COPY_BYTES + (uint64_t)PC_MAX(operand->value, 0);
	}
	place->where.slot_bytes =
		(uint16_t)PC_MAX(place->where.slot_bytes, pc_align_up(end, sizeof(uint64_t)));
}

static void describe_arguments(
	const char *text, const struct elf_file *elf, struct probe_place *place)
{
	struct perf_event_attr *fields = &place->fields;
	struct probe_operand arguments[PROBE_ARGUMENT_COUNT] = { 0 };
	fields->sample_regs_intr = probe_function_registers(PROBE_ARCH, true);
	for (size_t i = 0; i < PROBE_ARGUMENT_COUNT && *(text += strspn(text, " ")); i++) {
		/* arm64 has blanks between its brackets, as in 8@[sp, 16]. */
		size_t length = strcspn(text, " [");
		if (text[length] == '[')
			length += strcspn(text + length, "]");
		length += strcspn(text + length, " ");
		char operand[OPERAND_BYTES] = "";
		slice_copy((struct slice){ text, length }, operand, sizeof(operand));
		arguments[i] = read_operand(operand, elf);
		ask_for_operand(&arguments[i], place);
		text += length;
	}
	probe_attr_describe(fields, arguments, true);
}

/* DTrace's scripts, and so most manuals, write a dash where the note has two underscores. */
static const char *make_pattern(struct arena *arena, const char *typed)
{
	PC_DEINIT(buf) struct buf pattern = { 0 };
	buf_puts(&pattern, strchr(typed, ':') ? "" : "*:");
	for (const char *at = typed; *at; at++) {
		if (*at == '-' && !strchr(typed, '['))
			buf_puts(&pattern, "@(-|__)");
		else
			buf_putc(&pattern, *at);
	}
	return pattern.failed ? NULL : arena_string(arena, buf_string(&pattern));
}

static struct pc_error *add_sites(struct probe_search *search, const struct probe_request *request,
	struct searched_file *file, struct nearest *nearest, struct probe_places *out)
{
	PC_DEINIT(vec) struct usdt_sites sites = { 0 };
	PC_TRY(usdt_sites_read(file->file, &sites));
	const char *pattern = make_pattern(&search->arena, request->function);
	PC_TRY_ALLOC(pattern);
	bool as_typed = strchr(request->function, ':') && !strpbrk(request->function, "*?[");
	vec_for_each (site, &sites) {
		const char *name =
			arena_printf(&search->arena, "%s:%s", site->provider, site->name);
		PC_TRY_ALLOC(name);
		nearest_offer(nearest, strchr(request->function, ':') ? name : site->name, name);
		if (fnmatch(pattern, name, FNM_EXTMATCH) != 0)
			continue;
		PC_TRY(probe_search_prepare(search, file));
		struct probe_place place = {
			.name = arena_printf(&search->arena, "%s:%s", request->path,
				as_typed ? request->function : name),
			.where = { file->target, site->offset },
			.semaphore_offset = site->semaphore_offset,
		};
		describe_arguments(site->arguments, &file->file->elf, &place);
		PC_TRY_ALLOC(place.name && vec_push(out, place));
	}
	return NULL;
}

struct pc_error *probe_search_usdt(
	struct probe_search *search, const struct probe_request *request, struct probe_places *out)
{
	PC_DEINIT(vec) struct searched_files files = { 0 };
	struct nearest nearest = { .typed = request->function };
	size_t first = out->count;
	PC_TRY(probe_search_path(search, request->path, &files));
	vec_for_each (file, &files)
		PC_TRY(add_sites(search, request, *file, &nearest, out));
	probe_places_sort(out, first);
	if (out->count > first)
		return probe_check_count(request, out->count - first);
	struct pc_error *error = pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
		"%s has no USDT site '%s'", request->path, request->function);
	return nearest_advise(&nearest,
		pc_error_advise(error, "'percore list usdt:%s' shows its sites", request->path));
}
