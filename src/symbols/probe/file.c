/* Opens a file for probes, and reads its symbols with their versions. */
#include "symbols/probe/file.h"

#include "base/file.h"
#include "symbols/probe/harm.h"
#include "symbols/store.h"

enum { CODE_BYTES_LIMIT = 16 << 20, VERSION_HIDDEN = 0x8000, SEGMENT_LIMIT = 1024 };

static bool runs_here(const GElf_Ehdr *header)
{
#if defined(__x86_64__)
	return header->e_machine == EM_X86_64 || header->e_machine == EM_386;
#else
	return header->e_machine == EM_AARCH64;
#endif
}

struct pc_error *probe_file_create(
	int fd, const struct probe_file_options *options, struct probe_file **ret)
{
	PC_AUTO_CLOSE int owned = fd;
	PC_SCOPED(probe_file) struct probe_file *file = calloc(1, sizeof(*file));
	PC_TRY_ALLOC(file);
	file->fd = pc_move_fd(&owned);
	file->options = *options;
	PC_TRY_ALLOC(file->options.path = arena_string(&file->arena, options->path));
	if (options->root)
		PC_TRY_ALLOC(file->options.root = arena_string(&file->arena, options->root));
	const GElf_Ehdr *header = &file->elf.header;
	if (!elf_file_init(&file->elf, fd, false) ||
		(header->e_type != ET_EXEC && header->e_type != ET_DYN))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"name a compiled program or a shared library; for a script, that is "
				"its interpreter"),
			"%s is not an ELF program or library", options->path);
	if (!runs_here(header))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"%s is for an architecture that has no probes here", options->path);
	if (!elf_file_has_code(&file->elf))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("name the program itself"),
			"%s has no code: it is a debug file", options->path);
	*ret = PC_MOVE(file);
	return NULL;
}

void probe_file_destroy(struct probe_file *file)
{
	if (!file)
		return;
	call_graph_facts_destroy(file->calls);
	symtab_deinit(&file->symbols);
	symtab_deinit(&file->bounds);
	map_deinit(&file->indirect);
	map_deinit(&file->exported);
	map_deinit(&file->old_versions);
	elf_file_deinit(&file->elf);
	pc_close(&file->fd);
	arena_deinit(&file->arena);
	free(file);
}

uint64_t probe_file_version_key(const char *name, uint64_t address)
{
	return hash_combine(hash_bytes(name, strcspn(name, "@")), address);
}

static Elf_Scn *section_of_type(const struct elf_file *elf, uint32_t type, GElf_Shdr *ret)
{
	for (Elf_Scn *section = NULL; elf_file_next(elf, &section, ret);)
		if (ret->sh_type == type)
			return section;
	return NULL;
}

static const char *version_name(const struct elf_file *elf, unsigned number)
{
	GElf_Shdr header;
	Elf_Data *data = elf_file_data(section_of_type(elf, SHT_GNU_verdef, &header));
	GElf_Verdef version;
	GElf_Verdaux name;
	uint64_t at = 0;
	for (unsigned seen = 0; data && seen < number && at < INT32_MAX; seen++) {
		if (!gelf_getverdef(data, (int)at, &version))
			break;
		if (version.vd_ndx == number && at + version.vd_aux < INT32_MAX &&
			gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
			return elf_strptr(elf->elf, header.sh_link, name.vda_name) ?: "";
		at += version.vd_next;
	}
	return "";
}

static struct pc_error *note_dynamic_symbol(struct probe_file *file, const struct elf_file *elf,
	const char *name, uint64_t address, GElf_Versym version)
{
	bool is_old = version & VERSION_HIDDEN;
	struct map_entry *entry = is_old ?
		map_insert(&file->old_versions, probe_file_version_key(name, address), NULL) :
		map_insert(&file->exported, hash_bytes(name, strlen(name)), NULL);
	PC_TRY_ALLOC(entry);
	entry->value = address;
	if (is_old)
		PC_TRY_ALLOC(entry->pointer = arena_string(
				     &file->arena, version_name(elf, version & ~VERSION_HIDDEN)));
	return NULL;
}

/* Reads what a table of names does not keep: which symbols are IFUNCs, exported or outdated. */
static struct pc_error *note_symbols(
	struct probe_file *file, const struct elf_file *elf, uint32_t type)
{
	GElf_Shdr header, unused;
	Elf_Data *symbols = elf_file_data(section_of_type(elf, type, &header));
	Elf_Data *versions = elf_file_data(section_of_type(elf, SHT_GNU_versym, &unused));
	GElf_Sym symbol;
	for (int i = 1; symbols && i < INT32_MAX && gelf_getsym(symbols, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
			PC_TRY_ALLOC(map_insert(&file->indirect, symbol.st_value, NULL));
		const char *name = type == SHT_DYNSYM ?
			elf_strptr(elf->elf, header.sh_link, symbol.st_name) :
			NULL;
		GElf_Versym version = 0;
		if (name && versions)
			gelf_getversym(versions, i, &version);
		if (name)
			PC_TRY(note_dynamic_symbol(file, elf, name, symbol.st_value, version));
	}
	return NULL;
}

static struct pc_error *read_names(struct probe_file *file, bool may_fetch)
{
	const struct binary_store_options options = { .symfs = file->options.root,
		.offline = !may_fetch,
		.notes = file->options.notes,
		.live = true };
	struct binary_id id = { .kind = BINARY_FILE, .path = file->options.path };
	struct stat status;
	if (fstat(file->fd, &status) == 0)
		id.inode = status.st_ino;
	build_id_read(file->fd, &id.build_id);
	PC_SCOPED(binary_store) struct binary_store *store = NULL;
	struct binary *binary;
	PC_TRY(binary_store_create(&options, &store));
	PC_TRY(binary_store_get(store, &id, &binary));
	binary_offer(binary, file->fd);
	PC_TRY(load_elf_symbols(binary, &file->symbols));

	PC_AUTO_CLOSE int debug_fd = located_open(&binary->debug);
	PC_DEINIT(elf_file) struct elf_file debug = { 0 };
	if (elf_file_init(&debug, debug_fd, false))
		PC_TRY(note_symbols(file, &debug, SHT_SYMTAB));
	return symtab_finish(&file->symbols);
}

struct pc_error *probe_file_load(struct probe_file *file, bool may_fetch)
{
	if (file->loaded)
		return NULL;
	file->loaded = true;
	PC_TRY(read_names(file, may_fetch));
	PC_DEINIT(elf_file) struct elf_file spare = { 0 };
	const struct elf_file *elf = elf_file_with_sections(&file->elf, &spare);
	uint64_t address;
	file->is_go = elf_file_section(elf, ".go.buildinfo") ||
		elf_file_section(elf, ".note.go.buildid") ||
		symtab_address_of(&file->symbols, "runtime.main", &address);
	PC_TRY(note_symbols(file, elf, SHT_SYMTAB));
	PC_TRY(note_symbols(file, elf, SHT_DYNSYM));
	PC_TRY(elf_file_function_bounds(elf, &file->bounds));
	return symtab_finish(&file->bounds);
}

bool probe_file_offset(const struct probe_file *file, uint64_t address, bool code, uint64_t *ret)
{
	GElf_Phdr segment;
	for (int i = 0; i < SEGMENT_LIMIT && gelf_getphdr(file->elf.elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz ||
			(code && !(segment.p_flags & PF_X)))
			continue;
		*ret = address - segment.p_vaddr + segment.p_offset;
		return *ret <= INT64_MAX;
	}
	return false;
}

bool probe_file_function_at(
	const struct probe_file *file, uint64_t address, struct probe_function *ret)
{
	const struct symtab_entry *named = symtab_find(&file->symbols, address);
	const struct symtab_entry *entry = named ?: symtab_find(&file->bounds, address);
	if (!entry || entry->variable)
		return false;
	*ret = (struct probe_function){ entry->start, entry->size,
		named ? symtab_name(&file->symbols, named) : "" };
	return true;
}

struct pc_error *probe_file_read(
	const struct probe_file *file, uint64_t address, uint64_t size, struct buf *out)
{
	uint64_t offset;
	out->size = 0;
	if (!probe_file_offset(file, address, false, &offset))
		return NULL;
	size = PC_MIN(size, CODE_BYTES_LIMIT);
	char *room = buf_room(out, size);
	PC_TRY_ALLOC(room);
	return file_read_at(file->fd, room, size, offset, file->options.path, &out->size);
}

const struct symtab_entry *probe_file_next_symbol(const struct probe_file *file, size_t *cursor)
{
	const struct symtab *table = &file->symbols;
	while (*cursor < table->entries.count + table->aliases.count) {
		size_t at = (*cursor)++;
		const struct symtab_entry *entry = at < table->entries.count ?
			&table->entries.items[at] :
			&table->aliases.items[at - table->entries.count];
		if (!entry->variable)
			return entry;
	}
	return NULL;
}
