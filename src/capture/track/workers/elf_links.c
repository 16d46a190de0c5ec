/* Reads the dynamic section by the program headers, as the loader does. */
#include "capture/track/workers/elf_links.h"

#include <gelf.h>
#include <limits.h>

#include "base/hash.h"
#include "base/scope.h"
#include "base/text.h"
#include "symbols/build_id.h"

enum { HEADERS_LIMIT = 1024, DYNAMIC_BYTES_LIMIT = 1 << 16, NEEDED_LIMIT = 1024 };

uint64_t elf_links_name(const char *path)
{
	const char *name = text_base_name(path);
	return hash_bytes(name, strlen(name)) | 1;
}

/* The first segment of a type; for PT_LOAD, the one that holds the address. */
static bool find_segment(Elf *elf, uint32_t type, uint64_t address, GElf_Phdr *ret)
{
	for (int at = 0; at < HEADERS_LIMIT && gelf_getphdr(elf, at, ret); at++)
		if (ret->p_type == type &&
			(type != PT_LOAD || address - ret->p_vaddr < ret->p_filesz))
			return true;
	return false;
}

static uint64_t value_of_tag(Elf_Data *dynamic, int64_t tag)
{
	GElf_Dyn entry;
	for (int at = 0; gelf_getdyn(dynamic, at, &entry) && entry.d_tag != DT_NULL; at++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static uint64_t read_name(int fd, uint64_t offset)
{
	char path[PATH_MAX];
	ssize_t size = offset <= INT64_MAX ? pread(fd, path, sizeof(path), (off_t)offset) : -1;
	return size > 0 && memchr(path, '\0', (size_t)size) ? elf_links_name(path) : 0;
}

static struct pc_error *read_dynamic(Elf *elf, int fd, struct elf_links *links)
{
	GElf_Phdr segment;
	if (!find_segment(elf, PT_DYNAMIC, 0, &segment) || segment.p_offset > INT64_MAX)
		return NULL;
	Elf_Data *dynamic = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
		PC_MIN(segment.p_filesz, DYNAMIC_BYTES_LIMIT), ELF_T_DYN);
	uint64_t strings = value_of_tag(dynamic, DT_STRTAB);
	if (!strings || !find_segment(elf, PT_LOAD, strings, &segment))
		return NULL;
	strings += segment.p_offset - segment.p_vaddr;
	links->never_unloaded = value_of_tag(dynamic, DT_FLAGS_1) & DF_1_NODELETE;
	GElf_Dyn entry;
	for (int at = 0; gelf_getdyn(dynamic, at, &entry) && entry.d_tag != DT_NULL; at++) {
		uint64_t offset = strings + entry.d_un.d_val;
		if (entry.d_tag == DT_SONAME && !links->soname)
			links->soname = read_name(fd, offset);
		else if (entry.d_tag == DT_NEEDED && links->needed.count < NEEDED_LIMIT)
			PC_TRY_ALLOC(vec_push(&links->needed, read_name(fd, offset)));
	}
	return NULL;
}

struct pc_error *elf_links_read(int fd, struct elf_links *links)
{
	Elf *elf =
		elf_has_few_headers(fd, ELF_FEW_SECTIONS) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	struct pc_error *error = elf ? read_dynamic(elf, fd, links) : NULL;
	elf_end(elf);
	return error;
}
