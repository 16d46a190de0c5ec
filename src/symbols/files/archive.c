/* Copies what names a binary into a recording's own folder. */
#include "symbols/files/archive.h"

#include "symbols/elf/dwarf_lines.h"
#include "symbols/jit/files.h"
#include "symbols/store.h"

static struct pc_error *add_file(struct cache *folder, const char *name, int fd)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return pc_error_new(
			PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "it changed while it was read");
	/* A jitdump may have grown since it was saved, and a fuller debug file may have turned up.
	 */
	bool kept = cache_touch(folder, name) >= (uint64_t)status.st_size;
	return kept ? NULL : cache_put_copy(folder, name, fd);
}

static struct pc_error *add_debug_file(
	struct cache *folder, const struct located *file, struct cache_name name)
{
	PC_AUTO_CLOSE int fd = located_open(file);
	return file->path ? add_file(folder, name.text, fd) : NULL;
}

static struct pc_error *add_split_file(void *folder, const char *path, const char *archived)
{
	PC_AUTO_CLOSE int fd = locate_open(path, NULL);
	return add_file(folder, archived, fd);
}

static struct pc_error *add_split_files(struct binary *binary, struct cache *folder)
{
	PC_SCOPED(dwarf_lines) struct dwarf_lines *lines = NULL;
	if (binary->id.kind == BINARY_FILE)
		PC_TRY(source_open_lines(binary, &lines));
	if (!lines)
		return NULL;
	PC_TRY(dwarf_lines_visit_split(lines, add_split_file, folder));
	if (dwarf_lines_lacks_split(lines))
		notes_add(binary->store->options.notes, NOTE_WARNING,
			"left out some inlined functions of %s: its .dwp or .dwo files are missing, "
			"damaged or of another build",
			binary->id.path);
	return NULL;
}

static struct pc_error *add_debug_files(struct binary *binary, struct cache *folder)
{
	locate_debug(binary, binary->id.kind == BINARY_FILE);
	PC_TRY(add_debug_file(folder, &binary->debug, locate_debug_name(binary)));
	PC_TRY(add_split_files(binary, folder));
	struct located shared;
	if (!locate_shared_debug(
		    binary, binary->debug.has_dwarf ? &binary->debug : &binary->file, &shared))
		return NULL;
	return add_debug_file(folder, &shared, cache_name_by_id(CACHE_DEBUG, &shared.build_id));
}

static struct pc_error *add_elf(struct binary *binary, struct cache *folder, bool debug_files)
{
	locate_file(binary);
	if (!binary->file.path)
		return NULL;
	struct cache_name name = cache_name_by_id(CACHE_ELF, &binary->file.build_id);
	if (binary->id.kind == BINARY_VDSO)
		name = cache_name_of_vdso(&binary->store->options.kernel_build_id, &binary->id);
	else if (binary->id.kind == BINARY_FILE && !binary->id.build_id.size)
		name = archived_name(binary, CACHE_ELF);
	else if (binary->id.kind == BINARY_FILE)
		name = cache_choose_name(folder, &binary->id.build_id,
			&(struct stamped_fingerprint){ .fingerprint = binary->file.fingerprint },
			locate_version_name(binary));
	PC_AUTO_CLOSE int fd = located_open(&binary->file);
	PC_TRY(add_file(folder, name.text, fd));
	return debug_files ? add_debug_files(binary, folder) : NULL;
}

static void put_kallsyms_line(
	struct buf *out, uint64_t address, const char *name, const char *module)
{
	buf_hex(out, address, 16, '0');
	buf_puts(out, " T ");
	buf_puts(out, name);
	if (module)
		buf_printf(out, "\t[%s]", module);
	buf_putc(out, '\n');
}

/** The table as kallsyms text, wherever it came from. _etext is the name that ends a symbol. */
static struct pc_error *add_kernel_symbols(const struct binary *binary, struct cache *folder)
{
	const struct symtab *table = &binary->table;
	struct module_name name = module_name_of(binary->id.path);
	const char *module = binary->id.kind == BINARY_MODULE ? name.text : NULL;
	PC_DEINIT(buf) struct buf text = { 0 };
	put_kallsyms_line(&text, binary->id.load_address,
		module ? "_etext" : load_kernel_reference(&binary->id), module);
	for (size_t i = 0; i < table->entries.count; i++) {
		const struct symtab_entry *entry = &table->entries.items[i];
		uint64_t start = entry->start + binary->bias, end = entry->start + entry->size;
		if (start < binary->id.load_address)
			continue;
		put_kallsyms_line(&text, start, symtab_name(table, entry), module);
		if (entry->size && (i + 1 == table->entries.count || end < entry[1].start))
			put_kallsyms_line(&text, end + binary->bias, "_etext", module);
	}
	PC_TRY(buf_check(&text));
	return cache_put(folder, load_kernel_cache_name(binary).text, text.bytes, text.size);
}

static struct pc_error *add_binary(
	struct binary *binary, struct cache *folder, bool debug_files, bool *ret_kept)
{
	switch (binary->id.kind) {
	case BINARY_FILE:
	case BINARY_VDSO:
		*ret_kept = binary->file.path;
		return add_elf(binary, folder, debug_files);
	case BINARY_KERNEL:
	case BINARY_MODULE:
		*ret_kept = binary->table.entries.count && binary->id.load_address;
		if (*ret_kept)
			PC_TRY(add_kernel_symbols(binary, folder));
		bool image_too = debug_files && binary->id.kind == BINARY_KERNEL;
		return image_too ? add_elf(binary, folder, true) : NULL;
	case BINARY_JIT:
		*ret_kept = jit_files_exist(binary->jit);
		return jit_files_archive(binary->jit, folder);
	default:
		*ret_kept = true; /* the recording says all that there is to say */
		return NULL;
	}
}

struct pc_error *archive_binary(
	struct binary *binary, struct cache *folder, bool debug_files, bool *ret_kept)
{
	PC_TRY(binary_load(binary));
	pthread_mutex_lock(&binary->lock);
	struct pc_error *error = add_binary(binary, folder, debug_files, ret_kept);
	pthread_mutex_unlock(&binary->lock);
	return pc_error_wrap(error, "cannot archive %s", binary->id.path);
}
