/* Names PLT stubs. Linkers order them as they like, so each stub is decoded to find the slot that
 * it jumps through, and the slot's relocation gives the name. */
#include "base/cursor.h"
#include "symbols/elf/file.h"

enum { STUB_RANK = 3, STUB_PADDING_LIMIT = 8, NAME_LIMIT = 4096 };

struct stub {
	uint64_t start, size, slot;
};

struct stubs {
	VEC(struct stub) list;
	struct map by_slot; /* to an index in list */
	uint64_t lowest_slot, highest_slot;
};

static void stubs_deinit(struct stubs *stubs)
{
	vec_deinit(&stubs->list);
	map_deinit(&stubs->by_slot);
}

/** How the stubs of one file are decoded. */
struct decoder {
	uint16_t machine;
	uint64_t table_address; /* i386: what position-independent code keeps in %ebx */
};

/** [endbr] [mov $N,%r11d or %ecx] [bnd] jmp *SLOT [push $N; jmp] */
static bool decode_x86(
	const struct decoder *decoder, const uint8_t *code, size_t left, struct stub *stub)
{
	bool narrow = decoder->machine == EM_386;
	size_t at = 0;
	if (left >= 4 && memcmp(code, narrow ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa", 4) == 0)
		at += 4;
	if (left >= at + 6 && code[at] == 0x41 && code[at + 1] == 0xbb)
		at += 6;
	else if (narrow && left >= at + 5 && code[at] == 0xb9)
		at += 5;
	if (left > at && code[at] == 0xf2)
		at++;
	if (left < at + 6 || code[at] != 0xff)
		return false;
	bool by_ebx = narrow && code[at + 1] == 0xa3;
	if (!by_ebx && code[at + 1] != 0x25)
		return false;
	at += 6;
	uint32_t operand = load_u32(code + at - 4);
	if (narrow)
		stub->slot = (uint32_t)(operand + (by_ebx ? decoder->table_address : 0));
	else
		stub->slot = stub->start + at + (uint64_t)(int64_t)(int32_t)operand;
	stub->size = at > 8 || (left > at && code[at] == 0x68) ? 16 : 8;
	return true;
}

/** lld's stubs with retpolines: mov SLOT(%rip),%r11; then jmp, or call and the lazy part. */
static bool decode_retpoline(const uint8_t *code, size_t left, struct stub *stub)
{
	if (left < 8 || memcmp(code, "\x4c\x8b\x1d", 3) != 0 ||
		(code[7] != 0xe8 && code[7] != 0xe9))
		return false;
	stub->slot = stub->start + 7 + (uint64_t)(int64_t)(int32_t)load_u32(code + 3);
	stub->size = code[7] == 0xe8 ? 32 : 16;
	return true;
}

/** [bti c] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716] br x17 */
static bool decode_arm64(const uint8_t *code, size_t left, struct stub *stub)
{
	size_t at = left >= 4 && load_u32(code) == 0xd503245f ? 4 : 0;
	if (left < at + 16)
		return false;
	uint32_t adrp = load_u32(code + at), ldr = load_u32(code + at + 4);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return false;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	pages = (pages ^ 0x100000) - 0x100000;
	stub->slot = ((stub->start + at) & ~0xfffULL) + (pages << 12) + (ldr >> 10 & 0xfff) * 8ULL;
	stub->size = at + (load_u32(code + at + 12) == 0xd503219f ? 20 : 16);
	return true;
}

/** It is the start of the slots, except with mold. The head of its PLT shows the distance. */
static uint64_t ebx_of(const struct elf_file *file)
{
	static const char head[] = "\xf3\x0f\x1e\xfb\x51\x8d\x8b"; /* ...; lea SLOTS+4(%ebx),%ecx */
	uint64_t slots = elf_file_dynamic(file, DT_PLTGOT);
	const Elf_Data *code =
		elf_file_data(elf_file_section(file, file->restored ? ".text" : ".plt"));
	const char *found = code && code->d_size > 4 ?
		memmem(code->d_buf, code->d_size - 4, head, strlen(head)) :
		NULL;
	return found ? slots + 4 - load_u32(found + strlen(head)) : slots;
}

static bool decoder_init(struct decoder *decoder, const struct elf_file *file)
{
	uint16_t machine = file->header.e_machine;
	*decoder = (struct decoder){ machine, machine == EM_386 ? ebx_of(file) : 0 };
	return machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
}

/** If there is no stub at this place in a section, ret->size still says where the next may be. */
static bool decode(const struct decoder *decoder, const Elf_Data *data, uint64_t address, size_t at,
	struct stub *ret)
{
	bool arm64 = decoder->machine == EM_AARCH64;
	const uint8_t *code = (const uint8_t *)data->d_buf + at;
	*ret = (struct stub){ .start = address + at, .size = arm64 ? 4 : 8 };
	size_t left = data->d_size - at;
	return arm64 ? decode_arm64(code, left, ret) :
		       decode_x86(decoder, code, left, ret) || decode_retpoline(code, left, ret);
}

static struct pc_error *find_stubs(
	const struct decoder *decoder, const Elf_Data *data, uint64_t address, struct stubs *stubs)
{
	for (size_t at = 0; at < data->d_size;) {
		struct stub stub;
		if (decode(decoder, data, address, at, &stub)) {
			struct map_entry *entry = map_insert(&stubs->by_slot, stub.slot, NULL);
			PC_TRY_ALLOC(entry);
			entry->value = stubs->list.count;
			stubs->lowest_slot = PC_MIN(stubs->lowest_slot, stub.slot);
			stubs->highest_slot = PC_MAX(stubs->highest_slot, stub.slot);
			PC_TRY_ALLOC(vec_push(&stubs->list, stub));
		}
		at += stub.size;
	}
	return NULL;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *ret)
{
	GElf_Rel plain;
	if (!data || index == INT32_MAX)
		return false;
	if (data->d_type != ELF_T_REL)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

bool elf_file_find_plt(
	const struct elf_file *file, size_t code, uint64_t *ret_address, uint64_t *ret_size)
{
	uint64_t lowest_slot = UINT64_MAX, highest_slot = 0;
	Elf_Data *relocations = elf_file_data(elf_file_section(file, ".rela.plt"));
	GElf_Rela relocation;
	for (int i = 0; read_relocation(relocations, i, &relocation); i++) {
		lowest_slot = PC_MIN(lowest_slot, relocation.r_offset);
		highest_slot = PC_MAX(highest_slot, relocation.r_offset);
	}
	Elf_Scn *section = elf_getscn(file->elf, code);
	const Elf_Data *data = elf_file_data(section);
	struct decoder decoder;
	GElf_Shdr header;
	if (!highest_slot || !data || !gelf_getshdr(section, &header) ||
		!decoder_init(&decoder, file))
		return false;

	uint64_t start = 0, end = 0;
	struct stub stub;
	for (size_t at = -header.sh_addr % 8; at < data->d_size; at += stub.size) {
		if (decode(&decoder, data, header.sh_addr, at, &stub) && stub.slot >= lowest_slot &&
			stub.slot <= highest_slot) {
			start = start ?: stub.start;
			end = stub.start + stub.size;
		} else if (end && stub.start - end >= STUB_PADDING_LIMIT) {
			break;
		}
	}
	*ret_address = start;
	*ret_size = end - start;
	return end;
}

static const char *target_name(const struct elf_symbols *symbols, const struct elf_file *file,
	size_t symbols_section, const GElf_Rela *relocation)
{
	if (!GELF_R_SYM(relocation->r_info)) {
		const struct map_entry *resolver =
			map_find(&symbols->resolvers, (uint64_t)relocation->r_addend);
		return resolver ? symbols->table->strings.bytes + resolver->value : NULL;
	}
	Elf_Scn *section = elf_getscn(file->elf, symbols_section);
	Elf_Data *data = elf_file_data(section);
	GElf_Shdr header;
	GElf_Sym symbol;
	if (!data || !gelf_getshdr(section, &header) ||
		!gelf_getsym(data, (int)GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(file->elf, header.sh_link, symbol.st_name);
}

static struct pc_error *add_stub(struct symtab *table, const struct stub *stub, const char *target)
{
	/* target may lie in the table's own strings, which move as they grow. */
	PC_AUTO_FREE char *name = strndup(target, NAME_LIMIT);
	PC_TRY_ALLOC(name);
	size_t name_at = table->strings.size;
	buf_puts(&table->strings, name);
	buf_add(&table->strings, "@plt", sizeof("@plt"));
	PC_TRY(buf_check(&table->strings));
	return symtab_add(table, stub->start, stub->size, name_at, STUB_RANK, false);
}

/** Names what no stub covers: the code that calls the dynamic linker, and stubs that are unknown.
 */
static struct pc_error *add_whole_section(struct symtab *table, const GElf_Shdr *header)
{
	size_t name_at = table->strings.size;
	buf_add(&table->strings, "[plt]", sizeof("[plt]"));
	PC_TRY(buf_check(&table->strings));
	return symtab_add(table, header->sh_addr, header->sh_size, name_at, 0, false);
}

/** Steps over relocations that lie outside the stubs' slots. A large library has some 300,000, and
 * libelf has put those of a 64-bit file into our own form. */
static int first_near_slots(
	const struct elf_file *file, const Elf_Data *data, const struct stubs *stubs, int index)
{
	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 || data->d_type != ELF_T_RELA)
		return index;
	int count = (int)PC_MIN(data->d_size / sizeof(Elf64_Rela), INT32_MAX);
	for (; index < count; index++) {
		uint64_t slot =
			load_u64((const uint8_t *)data->d_buf + (size_t)index * sizeof(Elf64_Rela));
		if (slot >= stubs->lowest_slot && slot <= stubs->highest_slot)
			break;
	}
	return index;
}

static struct pc_error *name_stubs(struct elf_symbols *symbols, const struct elf_file *file,
	Elf_Data *relocations, size_t symbols_section, struct stubs *stubs)
{
	GElf_Rela relocation;
	for (int i = first_near_slots(file, relocations, stubs, 0);
		read_relocation(relocations, i, &relocation);
		i = first_near_slots(file, relocations, stubs, i + 1)) {
		const struct map_entry *entry = map_find(&stubs->by_slot, relocation.r_offset);
		if (!entry)
			continue;
		const char *target = target_name(symbols, file, symbols_section, &relocation);
		if (target && *target)
			PC_TRY(add_stub(symbols->table, &stubs->list.items[entry->value], target));
		map_remove(&stubs->by_slot, relocation.r_offset);
	}
	return NULL;
}

struct pc_error *elf_symbols_add_plt(struct elf_symbols *symbols, const struct elf_file *file)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct decoder decoder;
	if (!decoder_init(&decoder, file))
		return NULL;

	PC_DEINIT(stubs) struct stubs stubs = { .lowest_slot = UINT64_MAX };
	GElf_Shdr header;
	for (size_t i = 0; i < PC_COUNT(sections); i++) {
		Elf_Scn *section = elf_file_section(file, sections[i]);
		Elf_Data *data = elf_file_data(section);
		if (!data || !gelf_getshdr(section, &header))
			continue;
		PC_TRY(find_stubs(&decoder, data, header.sh_addr, &stubs));
		if (file->header.e_type != ET_REL)
			PC_TRY(add_whole_section(symbols->table, &header));
	}
	for (Elf_Scn *section = NULL; stubs.list.count && elf_file_next(file, &section, &header);) {
		bool dynamic = (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
			(header.sh_flags & SHF_ALLOC);
		Elf_Data *data = dynamic ? elf_file_data(section) : NULL;
		if (data)
			PC_TRY(name_stubs(symbols, file, data, header.sh_link, &stubs));
	}
	return NULL;
}
