/* ELF files that are put together in memory from borrowed bytes, and never written. */
#include <stdio.h>
#include <sys/mman.h>

#include "symbols/elf/file.h"

static bool add_data(Elf_Scn *section, const Elf_Data *from, size_t at)
{
	Elf_Data *data = elf_newdata(section);
	if (data)
		*data = (Elf_Data){ .d_buf = from->d_buf,
			.d_size = from->d_size,
			.d_type = from->d_type,
			.d_off = (int64_t)at,
			.d_align = 1,
			.d_version = EV_CURRENT };
	return data;
}

/** Each name is a further piece of the section of names. */
static bool add_name(struct elf_file *file, const char *name, GElf_Word *ret_offset)
{
	Elf_Scn *names = elf_getscn(file->elf, file->section_names);
	const Elf_Data piece = { .d_buf = (void *)name, .d_size = strlen(name) + 1 };
	GElf_Shdr header;
	if (!gelf_getshdr(names, &header) || !add_data(names, &piece, header.sh_size))
		return false;
	*ret_offset = (GElf_Word)header.sh_size;
	header.sh_type = SHT_STRTAB;
	header.sh_size += piece.d_size;
	return gelf_update_shdr(names, &header);
}

bool elf_file_init_empty(struct elf_file *file, const struct elf_file *like)
{
	/* libelf insists on a descriptor, though it would use it only to write. */
	PC_AUTO_CLOSE int unused = memfd_create("elf", MFD_CLOEXEC);
	*file = (struct elf_file){ .elf = elf_begin(unused, ELF_C_WRITE, NULL),
		.fd = -1,
		.header = like->header,
		.section_names = 1 };
	file->header.e_phnum = file->header.e_shnum = 0;
	file->header.e_shstrndx = (GElf_Half)file->section_names;
	GElf_Word no_name;
	if (file->elf && elf_cntl(file->elf, ELF_C_FDDONE) == 0 &&
		gelf_newehdr(file->elf, gelf_getclass(like->elf)) &&
		gelf_update_ehdr(file->elf, &file->header) && elf_newscn(file->elf) &&
		add_name(file, "", &no_name))
		return true;
	elf_file_deinit(file);
	return false;
}

size_t elf_file_add_section(
	struct elf_file *file, const char *name, GElf_Shdr header, const Elf_Data *contents)
{
	if (!contents || !contents->d_size)
		return 0;
	Elf_Scn *section = elf_newscn(file->elf);
	header.sh_size = contents->d_size;
	bool added = section && add_name(file, name, &header.sh_name) &&
		add_data(section, contents, 0) && gelf_update_shdr(section, &header);
	return added ? elf_ndxscn(section) : 0;
}

/* Newer versions of libdw ask for a section's raw data, which only a file that was read has. So an
 * image is read in which each section has one byte, and their data is then pointed at the pieces.
 */
struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[2 + ELF_PIECE_LIMIT];
	char names[1 + ELF_PIECE_LIMIT][32];
};

static bool point_at(Elf_Data *data, struct cursor bytes)
{
	if (data) {
		data->d_buf = (void *)bytes.at;
		data->d_size = cursor_left(&bytes);
	}
	return data;
}

bool elf_file_init_pieces(struct elf_file *file, const struct elf_piece *pieces, size_t count)
{
	PC_AUTO_FREE struct image *image = calloc(1, sizeof(*image));
	if (!image)
		return false;
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct image, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (Elf64_Half)(2 + count),
		.e_shstrndx = 1,
	};
	image->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct image, names),
		.sh_size = sizeof(image->names) };
	for (size_t i = 0; i < count; i++) {
		snprintf(image->names[1 + i], sizeof(*image->names), "%s", pieces[i].name);
		image->sections[2 + i] = (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
			.sh_name = (Elf64_Word)((1 + i) * sizeof(*image->names)),
			.sh_size = 1 };
	}
	if (!elf_file_init_memory(file, image, sizeof(*image)))
		return false;
	file->image = PC_MOVE(image);
	for (size_t i = 0; i < count; i++) {
		Elf_Scn *section = elf_getscn(file->elf, 2 + i);
		if (!point_at(elf_getdata(section, NULL), pieces[i].bytes) ||
			!point_at(elf_rawdata(section, NULL), pieces[i].bytes)) {
			elf_file_deinit(file);
			return false;
		}
	}
	return true;
}
