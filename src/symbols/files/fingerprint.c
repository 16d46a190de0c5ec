/* Takes and compares the fingerprints of ELF files. */
#include "symbols/files/fingerprint.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "symbols/build_id.h"
#include "symbols/elf/file.h"
#include "symbols/files/cache_files.h"

/* Larger pages only make a mapping cover more. */
enum { PAGE_BYTES = 4096 };

/* Of a part that is larger than WHOLE_BYTES, this many pieces are read, spread evenly. */
enum { WHOLE_BYTES = 32 << 10, PIECES = 8, PIECE_BYTES = 2048 };

/* The names of a larger table are not compared. */
enum { SYMBOL_BYTES_LIMIT = 128 << 10, STRING_BYTES_LIMIT = 512 << 10 };

/* libelf reads a table of names whole, and may search all of it for each name. */
enum { SECTION_NAME_BYTES_LIMIT = 64 << 10 };

enum { WORDS = sizeof(struct fingerprint) / sizeof(uint64_t) };

struct file_range file_range_of(uint64_t offset, uint64_t size)
{
	if (!size || offset > INT64_MAX || size > INT64_MAX - offset)
		return (struct file_range){ 0 };
	return (struct file_range){ offset / PAGE_BYTES * PAGE_BYTES,
		pc_align_up(offset + size, PAGE_BYTES) };
}

struct file_stamp file_stamp_of(const struct stat *status)
{
	return (struct file_stamp){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
		cache_timespec_ns(status->st_mtim), cache_timespec_ns(status->st_ctim) };
}

/* Never 0. */
static uint64_t mix(uint64_t a, uint64_t b)
{
	const uint64_t both[] = { a, b };
	return hash_bytes(both, sizeof(both)) ?: 1;
}

static uint64_t hash_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	char bytes[WHOLE_BYTES];
	uint64_t length = size > WHOLE_BYTES ? PIECE_BYTES : sizeof(bytes);
	uint64_t step = size > WHOLE_BYTES ? (size - length) / (PIECES - 1) : length;
	uint64_t hash = mix(size, 0);
	for (uint64_t piece = 0, at = 0; piece < PIECES && at < size; piece++, at += step) {
		ssize_t got =
			pread(file->fd, bytes, PC_MIN(length, size - at), (off_t)(offset + at));
		hash = mix(hash, hash_bytes(bytes, (size_t)PC_MAX(got, 0)));
	}
	return hash;
}

static struct file_range executable_range(const struct elf_file *file)
{
	struct file_range all = { 0 };
	GElf_Phdr header;
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &header); i++) {
		struct file_range one = file_range_of(header.p_offset, header.p_filesz);
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) || !one.end)
			continue;
		all.start = all.end ? PC_MIN(all.start, one.start) : one.start;
		all.end = PC_MAX(all.end, one.end);
	}
	return all;
}

/* A sum, since strip and objcopy may put the symbols in another order. */
static void hash_functions(const struct elf_file *file, Elf_Scn *table, const GElf_Shdr *header,
	struct fingerprint *out)
{
	if (!elf_file_section_fits(file, elf_ndxscn(table), SYMBOL_BYTES_LIMIT) ||
		!elf_file_section_fits(file, header->sh_link, STRING_BYTES_LIMIT))
		return;
	Elf_Data *data = elf_file_data(table);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size)
			continue;
		const char *name = elf_strptr(file->elf, header->sh_link, symbol.st_name) ?: "";
		out->function_count++;
		out->function_names += mix(symbol.st_value, hash_bytes(name, strnlen(name, 1024)));
	}
}

static bool gives_names(const char *section)
{
	static const char *const names[] = { ".symtab", ".strtab", ".dynstr", ".debug_line",
		".debug_line_str", ".debug_str", ".gopclntab", ".gnu_debuglink" };
	for (size_t i = 0; i < PC_COUNT(names); i++)
		if (strcmp(section, names[i]) == 0)
			return true;
	return false;
}

/* All that fingerprints_agree() looks at. Gives the header of the largest code section. */
static GElf_Shdr take_outline(const struct elf_file *file, bool functions, struct fingerprint *out)
{
	GElf_Shdr header, code = { 0 };
	for (Elf_Scn *section = NULL; elf_file_next(file, &section, &header);) {
		if ((header.sh_flags & SHF_EXECINSTR) && header.sh_size > code.sh_size)
			code = header;
		if (functions && header.sh_type == SHT_SYMTAB) {
			hash_functions(file, section, &header, out);
			functions = false;
		}
	}
	if (code.sh_size)
		out->layout = mix(code.sh_addr, code.sh_size);
	if (code.sh_size && code.sh_type != SHT_NOBITS)
		out->code = hash_part(file, code.sh_offset, code.sh_size);
	return code;
}

struct fingerprint fingerprint_of(const struct elf_file *file)
{
	enum { NAMING_SECTIONS_LIMIT = 8 };
	struct stat status = { 0 };
	fstat(file->fd, &status);
	struct fingerprint made = { (uint64_t)status.st_size, executable_range(file) };
	GElf_Shdr header, code = take_outline(file, true, &made);
	unsigned naming = 0;
	bool named = elf_file_section_fits(file, file->section_names, SECTION_NAME_BYTES_LIMIT);
	for (Elf_Scn *section = NULL; named && elf_file_next(file, &section, &header);)
		if (header.sh_type != SHT_NOBITS &&
			gives_names(elf_file_section_name(file, &header)) &&
			++naming <= NAMING_SECTIONS_LIMIT)
			made.content = mix(
				made.content, hash_part(file, header.sh_offset, header.sh_size));
	if (!code.sh_size)
		made.content = hash_part(file, 0, (uint64_t)status.st_size);
	made.content = mix(code.sh_offset, hash_bytes(&made, sizeof(made)));
	return made;
}

bool fingerprint_read(int fd, struct fingerprint *ret)
{
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	if (!elf_has_few_headers(fd, ELF_FEW_SECTIONS) || !elf_file_init(&file, fd, false))
		return false;
	*ret = fingerprint_of(&file);
	return true;
}

static bool equal_if_known(uint64_t a, uint64_t b)
{
	return !a || !b || a == b;
}

/* Tables of different lengths prove nothing, since strip can take out just the local symbols. */
bool fingerprints_agree(const struct fingerprint *a, const struct fingerprint *b)
{
	return equal_if_known(a->layout, b->layout) && equal_if_known(a->code, b->code) &&
		(a->function_count != b->function_count || a->function_names == b->function_names);
}

bool fingerprint_agrees_with(const struct fingerprint *known, int fd)
{
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	struct fingerprint outline = { 0 };
	if (!elf_file_init(&file, fd, false))
		return false;
	take_outline(&file, known->function_count, &outline);
	return fingerprints_agree(known, &outline);
}

struct fingerprint_text fingerprint_text(const struct fingerprint *fingerprint)
{
	uint64_t words[WORDS];
	struct fingerprint_text made;
	memcpy(words, fingerprint, sizeof(words));
	for (size_t i = 0, used = 0; i < WORDS; i++)
		used += (size_t)snprintf(made.text + used, sizeof(made.text) - used, "%s%" PRIx64,
			i ? "-" : "", words[i]);
	return made;
}

bool fingerprint_parse(const char *text, struct fingerprint *ret)
{
	uint64_t words[WORDS];
	for (size_t i = 0; i < WORDS; i++) {
		char *end;
		words[i] = strtoull(text, &end, 16);
		if (end == text || *end != (i + 1 < WORDS ? '-' : '\0'))
			return false;
		text = end + 1;
	}
	memcpy(ret, words, sizeof(words));
	return ret->content;
}
