/* Finds an ELF file inside another by its own headers, so the outer format does not matter. */
#include "symbols/files/embedded.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096, LARGEST_PAGE = 65536 };

/** Where a class of ELF keeps what is needed here. */
struct layout {
	size_t word, header_size, segment_size, section_size;
	size_t segments_at, sections_at, segment_count_at, section_count_at; /* in the header */
	size_t segment_offset_at, segment_bytes_at, segment_flags_at, section_offset_at;
};

#define LAYOUT(bits)                                                                               \
	{                                                                                          \
		(bits) / 8, sizeof(Elf##bits##_Ehdr), sizeof(Elf##bits##_Phdr),                    \
			sizeof(Elf##bits##_Shdr), offsetof(Elf##bits##_Ehdr, e_phoff),             \
			offsetof(Elf##bits##_Ehdr, e_shoff), offsetof(Elf##bits##_Ehdr, e_phnum),  \
			offsetof(Elf##bits##_Ehdr, e_shnum), offsetof(Elf##bits##_Phdr, p_offset), \
			offsetof(Elf##bits##_Phdr, p_filesz), offsetof(Elf##bits##_Phdr, p_flags), \
			offsetof(Elf##bits##_Shdr, sh_offset)                                      \
	}

static const struct layout layouts[] = { [ELFCLASS32] = LAYOUT(32), [ELFCLASS64] = LAYOUT(64) };

struct member {
	const struct layout *layout;
	uint64_t start, size;
	uint8_t header[sizeof(Elf64_Ehdr)];
};

/** Both machines are little-endian. */
static uint64_t load(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, bytes, size);
	return value;
}

static bool read_whole(int fd, void *bytes, size_t size, uint64_t offset)
{
	return offset <= INT64_MAX && pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/** Whether one of its segments has code at the offset. Works out its size. */
static bool measure(int fd, struct member *member, uint64_t code_offset)
{
	const struct layout *layout = member->layout;
	uint64_t table = load(member->header + layout->segments_at, layout->word);
	bool has_code = false;
	member->size = load(member->header + layout->sections_at, layout->word) +
		load(member->header + layout->section_count_at, 2) * layout->section_size;
	for (uint64_t left = load(member->header + layout->segment_count_at, 2); left--;
		table += layout->segment_size) {
		uint8_t segment[sizeof(Elf64_Phdr)];
		if (!read_whole(fd, segment, layout->segment_size, member->start + table))
			return false;
		uint64_t from = load(segment + layout->segment_offset_at, layout->word);
		uint64_t end = from + load(segment + layout->segment_bytes_at, layout->word);
		uint64_t offset = code_offset - member->start;
		member->size = PC_MAX(member->size, end);
		has_code |= load(segment, 4) == PT_LOAD &&
			load(segment + layout->segment_flags_at, 4) & PF_X &&
			offset + LARGEST_PAGE > from && offset < end;
	}
	return has_code;
}

static bool read_header(int fd, uint64_t start, struct member *ret)
{
	const uint8_t *header = ret->header;
	if (!read_whole(fd, ret->header, sizeof(ret->header), start) ||
		memcmp(header, ELFMAG, SELFMAG) != 0 || header[EI_DATA] != ELFDATA2LSB ||
		(header[EI_CLASS] != ELFCLASS32 && header[EI_CLASS] != ELFCLASS64))
		return false;
	ret->layout = &layouts[header[EI_CLASS]];
	ret->start = start;
	return true;
}

/** Its offsets must still fit their fields once its start has been added. */
static bool fits(const struct member *member, uint64_t file_size)
{
	uint64_t end = member->layout->word == 4 ? PC_MIN(file_size, UINT32_MAX) : file_size;
	return member->size <= EMBEDDED_SIZE_LIMIT && member->start + member->size <= end;
}

static bool find(int fd, uint64_t code_offset, struct member *ret)
{
	struct stat status;
	if (!code_offset || read_header(fd, 0, ret) || fstat(fd, &status) < 0 ||
		code_offset >= (uint64_t)status.st_size)
		return false;
	for (uint64_t start = code_offset / PAGE * PAGE;
		start && code_offset - start <= EMBEDDED_SEARCH_LIMIT; start -= PAGE)
		if (read_header(fd, start, ret))
			return measure(fd, ret, code_offset) && fits(ret, (uint64_t)status.st_size);
	return false;
}

bool embedded_exists(int fd, uint64_t code_offset)
{
	return find(fd, code_offset, &(struct member){ 0 });
}

/** Adds the member's start to the offset that lies at a place in the copy. */
static bool shift(int fd, const struct member *member, uint64_t place)
{
	uint64_t offset = 0;
	size_t word = member->layout->word;
	if (!read_whole(fd, &offset, word, place))
		return false;
	offset += member->start;
	return pwrite(fd, &offset, word, (off_t)place) == (ssize_t)word;
}

/** Shifts one of the header's two tables, and an offset in each of its entries. */
static bool shift_table(int fd, const struct member *member, size_t table_at, size_t count_at,
	size_t entry_size, size_t offset_at)
{
	uint64_t table = load(member->header + table_at, member->layout->word);
	uint64_t count = load(member->header + count_at, 2);
	for (uint64_t entry = 0; table && entry < count; entry++)
		if (!shift(fd, member, member->start + table + entry * entry_size + offset_at))
			return false;
	return !table || shift(fd, member, table_at);
}

/* The member keeps its place in a sparse file, which starts with a second copy of its header. */
int embedded_open(int fd, uint64_t code_offset)
{
	struct member member;
	if (!find(fd, code_offset, &member))
		return -1;
	const struct layout *layout = member.layout;
	PC_AUTO_CLOSE int copy = memfd_create("member", MFD_CLOEXEC);
	off_t at = (off_t)member.start, end = at + (off_t)member.size;
	if (copy < 0 || write(copy, member.header, layout->header_size) < 0 ||
		lseek(copy, at, SEEK_SET) < 0)
		return -1;
	while (at < end)
		if (sendfile(copy, fd, &at, (size_t)(end - at)) <= 0)
			return -1;
	bool whole = shift_table(copy, &member, layout->segments_at, layout->segment_count_at,
			     layout->segment_size, layout->segment_offset_at) &&
		shift_table(copy, &member, layout->sections_at, layout->section_count_at,
			layout->section_size, layout->section_offset_at);
	return whole ? pc_move_fd(&copy) : -1;
}
