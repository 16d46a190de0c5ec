/* Build ids, read without libelf: the recorder does this for every file that is mapped. */
#include "symbols/build_id.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/file.h"

enum { HEAD_SIZE = 4096, NOTES_LIMIT = 1 << 16, HEADERS_LIMIT = 1024 };

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { 0 };
	size = PC_MIN(size, BUILD_ID_LIMIT);
	for (size_t i = 0; i < size; i++) {
		id.bytes[i] = ((const uint8_t *)bytes)[i];
		if (id.bytes[i])
			id.size = (uint32_t)size;
	}
	return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_LIMIT) == 0;
}

struct build_id_text build_id_hex(const struct build_id *id)
{
	struct build_id_text hex = { 0 };
	for (size_t i = 0; i < PC_MIN(id->size, BUILD_ID_LIMIT); i++) {
		hex.text[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
		hex.text[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
	}
	return hex;
}

struct build_id build_id_parse(const char *hex)
{
	uint8_t bytes[BUILD_ID_LIMIT];
	size_t size = PC_MIN(strspn(hex, "0123456789abcdef") / 2, BUILD_ID_LIMIT);
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return build_id_from(bytes, size);
}

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	const uint8_t *bytes = notes;
	for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
		Elf64_Nhdr note;
		memcpy(&note, bytes + at, sizeof(note));
		uint64_t name_at = at + sizeof(note);
		uint64_t value_at = name_at + pc_align_up(note.n_namesz, 4);
		if (value_at + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
			memcmp(bytes + name_at, "GNU", 4) == 0)
			return build_id_from(bytes + value_at, note.n_descsz);
		at = value_at + pc_align_up(note.n_descsz, 4);
	}
	return (struct build_id){ 0 };
}

/** A file and its first page, which nearly always holds all that is wanted. */
struct head {
	int fd;
	bool wide;
	size_t size;
	uint8_t bytes[HEAD_SIZE];
};

static bool head_read(const struct head *head, uint64_t offset, size_t size, void *ret)
{
	if (offset <= head->size && size <= head->size - offset) {
		memcpy(ret, head->bytes + offset, size);
		return true;
	}
	return offset <= INT64_MAX && pread(head->fd, ret, size, (off_t)offset) == (ssize_t)size;
}

static struct build_id id_in_range(const struct head *head, uint64_t offset, uint64_t size)
{
	size = PC_MIN(size, NOTES_LIMIT);
	PC_AUTO_FREE void *notes = size ? malloc(size) : NULL;
	if (!notes || !head_read(head, offset, size, notes))
		return (struct build_id){ 0 };
	return build_id_in_notes(notes, size);
}

/** A member of an ELF struct that is at bytes, in the layout of the file's class. */
#define FIELD(head, bytes, type, member)                                  \
	((head)->wide ? load_sized(bytes, offsetof(Elf64_##type, member), \
				sizeof(((Elf64_##type *)0)->member)) :    \
			load_sized(bytes, offsetof(Elf32_##type, member), \
				sizeof(((Elf32_##type *)0)->member)))

static uint64_t load_sized(const uint8_t *bytes, size_t offset, size_t size)
{
	if (size == 2)
		return load_u16(bytes + offset);
	return size == 4 ? load_u32(bytes + offset) : load_u64(bytes + offset);
}

static struct build_id id_in_segments(const struct head *head)
{
	struct build_id id = { 0 };
	uint64_t table = FIELD(head, head->bytes, Ehdr, e_phoff);
	uint64_t count = FIELD(head, head->bytes, Ehdr, e_phnum);
	uint8_t entry[sizeof(Elf64_Phdr)] = { 0 };
	size_t size = head->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	for (size_t i = 0; i < PC_MIN(count, HEADERS_LIMIT) && !id.size; i++) {
		if (!head_read(head, table + i * size, size, entry))
			break;
		if (FIELD(head, entry, Phdr, p_type) == PT_NOTE)
			id = id_in_range(head, FIELD(head, entry, Phdr, p_offset),
				FIELD(head, entry, Phdr, p_filesz));
	}
	return id;
}

/* Kernel modules have no segments, and those of a debug file may point at nothing. */
static struct build_id id_in_sections(const struct head *head)
{
	struct build_id id = { 0 };
	uint64_t table = FIELD(head, head->bytes, Ehdr, e_shoff);
	uint64_t count = FIELD(head, head->bytes, Ehdr, e_shnum);
	uint8_t entry[sizeof(Elf64_Shdr)] = { 0 };
	size_t size = head->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	for (size_t i = 0; i < PC_MIN(count, HEADERS_LIMIT) && !id.size; i++) {
		if (!head_read(head, table + i * size, size, entry))
			break;
		if (FIELD(head, entry, Shdr, sh_type) == SHT_NOTE)
			id = id_in_range(head, FIELD(head, entry, Shdr, sh_offset),
				FIELD(head, entry, Shdr, sh_size));
	}
	return id;
}

/** False if fd is not ELF. */
static bool head_init(struct head *head, int fd, size_t size)
{
	ssize_t got = pread(fd, head->bytes, size, 0);
	if (got < (ssize_t)sizeof(Elf64_Ehdr) || memcmp(head->bytes, ELFMAG, SELFMAG) != 0 ||
		head->bytes[EI_DATA] != ELFDATA2LSB)
		return false;
	head->fd = fd;
	head->size = (size_t)got;
	head->wide = head->bytes[EI_CLASS] == ELFCLASS64;
	return true;
}

bool elf_has_few_headers(int fd, uint64_t most_sections)
{
	struct head head;
	if (!head_init(&head, fd, sizeof(Elf64_Ehdr)) ||
		FIELD(&head, head.bytes, Ehdr, e_phnum) == PN_XNUM)
		return false;
	uint64_t table = FIELD(&head, head.bytes, Ehdr, e_shoff);
	uint8_t first[sizeof(Elf64_Shdr)];
	/* A count that does not fit the file's header is the size of the first section. */
	return FIELD(&head, head.bytes, Ehdr, e_shnum) || !table ||
		!head_read(&head, table, sizeof(first), first) ||
		FIELD(&head, first, Shdr, sh_size) <= most_sections;
}

bool build_id_read(int fd, struct build_id *ret)
{
	*ret = (struct build_id){ 0 };
	struct head head;
	if (!head_init(&head, fd, sizeof(head.bytes)))
		return false;
	*ret = id_in_segments(&head);
	if (!ret->size)
		*ret = id_in_sections(&head);
	return true;
}

static struct build_id id_in_notes_file(const char *path)
{
	PC_DEINIT(buf) struct buf notes = { 0 };
	if (pc_failed(file_load(AT_FDCWD, path, NOTES_LIMIT, &notes)))
		return (struct build_id){ 0 };
	return build_id_in_notes(notes.bytes, notes.size);
}

struct build_id build_id_of_kernel(const char *sys_root)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/kernel/notes", sys_root);
	return id_in_notes_file(path);
}

struct build_id build_id_of_module(const char *sys_root, const char *name)
{
	if (strchr(name, '/'))
		return (struct build_id){ 0 };
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/module/%s/notes/.note.gnu.build-id", sys_root, name);
	return id_in_notes_file(path);
}
