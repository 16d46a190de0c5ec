/* Reads the notes of .note.stapsdt. */
#include "symbols/probe/usdt.h"

enum { NOTE_OF_SITE = 3 };

static struct pc_error *read_word(const struct probe_file *file, struct cursor *note, uint64_t *ret)
{
	*ret = 0;
	return cursor_copy(note, elf_file_word_size(&file->elf), ret);
}

/* Prelinking moves the sections, and leaves the notes alone. So each note says where it expects one
 * particular section. */
static uint64_t distance_moved(const struct probe_file *file, uint64_t noted_base)
{
	Elf_Scn *section = elf_file_section(&file->elf, ".stapsdt.base");
	GElf_Shdr header;
	return noted_base && section && gelf_getshdr(section, &header) ?
		header.sh_addr - noted_base :
		0;
}

static struct pc_error *read_site(
	const struct probe_file *file, struct cursor note, struct usdt_site *ret)
{
	uint64_t base, semaphore;
	PC_TRY(read_word(file, &note, &ret->address));
	PC_TRY(read_word(file, &note, &base));
	PC_TRY(read_word(file, &note, &semaphore));
	PC_TRY(cursor_string(&note, &ret->provider));
	PC_TRY(cursor_string(&note, &ret->name));
	PC_TRY(cursor_string(&note, &ret->arguments));
	uint64_t moved = distance_moved(file, base);
	if (!ret->address || !probe_file_offset(file, ret->address + moved, true, &ret->offset) ||
		(semaphore &&
			!probe_file_offset(file, semaphore + moved, false, &ret->semaphore_offset)))
		return cursor_error(&note, "the site is not in the file");
	ret->address += moved;
	return NULL;
}

static int compare_sites(const void *first, const void *second)
{
	const struct usdt_site *a = first, *b = second;
	return strcmp(a->provider, b->provider) ?:
		strcmp(a->name, b->name)	?:
						  PC_COMPARE(a->address, b->address);
}

struct pc_error *usdt_sites_read(const struct probe_file *file, struct usdt_sites *out)
{
	Elf_Data *data = elf_file_data(elf_file_section(&file->elf, ".note.stapsdt"));
	GElf_Nhdr header;
	size_t name_at, body_at;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &name_at, &body_at));) {
		const char *bytes = data->d_buf;
		struct usdt_site site = { 0 };
		if (header.n_type == NOTE_OF_SITE && header.n_namesz == sizeof("stapsdt") &&
			memcmp(bytes + name_at, "stapsdt", sizeof("stapsdt")) == 0 &&
			!pc_failed(read_site(file,
				cursor_over(bytes + body_at, header.n_descsz, "a note"), &site)))
			PC_TRY_ALLOC(vec_push(out, site));
	}
	vec_sort(out, compare_sites);
	/* A linker that folds equal functions leaves each one's notes. */
	size_t kept = 0;
	vec_for_each (site, out)
		if (!kept || compare_sites(site, &out->items[kept - 1]) != 0)
			out->items[kept++] = *site;
	out->count = kept;
	return NULL;
}
