/* Follows DT_NEEDED through the places that ld.so(8) lists. */
#include "symbols/probe/libraries.h"

#include <glob.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/elf/file.h"

enum { LIBRARY_LIMIT = 4096, CACHE_BYTES_LIMIT = 64 << 20 };

#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

struct loaded {
	const char *path, *name;     /* name is what it was asked for by */
	const char *origin;	     /* its folder */
	const char *rpath, *runpath; /* or NULL */
	size_t parent;
	struct stat status;
};

struct loader {
	struct arena *arena;
	uint16_t machine;
	struct buf cache;
	VEC(struct loaded) files;
};

static void loader_deinit(struct loader *loader)
{
	buf_deinit(&loader->cache);
	vec_deinit(&loader->files);
}

bool library_has_short_name(const char *path, const char *name)
{
	const char *base = text_base_name(path);
	if (!text_starts_with(base, name))
		return false;
	const char *rest = base + strlen(name);
	if (!*rest)
		return true;
	bool has_version = strchr(".-", rest[0]) && rest[1] >= '0' && rest[1] <= '9';
	return strstr(base, ".so") && (has_version || text_starts_with(rest, ".so"));
}

static bool is_for_machine(const struct loader *loader, const char *path)
{
	PC_AUTO_CLOSE int fd = -1;
	Elf32_Ehdr header;
	return !pc_failed(file_open_regular(AT_FDCWD, path, 0, NULL, &fd)) &&
		pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
		memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == loader->machine;
}

/* The cache has a header of 48 bytes, with the number of entries at 20. Each entry has 24 bytes,
 * with the places of its name and its path at 4 and 8. It may follow a cache of an older form. */
static const char *find_in_cache(struct loader *loader, const char *name, bool by_short_name)
{
	enum { COUNT_AT = 20, HEADER_BYTES = 48, ENTRY_BYTES = 24 };
	static const char magic[] = "glibc-ld.so.cache1.1";
	if (!loader->cache.size &&
		pc_failed(
			file_load(AT_FDCWD, "/etc/ld.so.cache", CACHE_BYTES_LIMIT, &loader->cache)))
		return NULL;
	const char *bytes = buf_string(&loader->cache);
	const char *start = memmem(bytes, loader->cache.size, magic, strlen(magic));
	size_t size = start ? loader->cache.size - (size_t)(start - bytes) : 0;
	if (size < HEADER_BYTES)
		return NULL;
	size_t count = PC_MIN(load_u32(start + COUNT_AT), (size - HEADER_BYTES) / ENTRY_BYTES);
	for (size_t i = 0; i < count; i++) {
		const char *entry = start + HEADER_BYTES + i * ENTRY_BYTES;
		uint32_t key = load_u32(entry + 4), path = load_u32(entry + 8);
		if (key < size && path < size &&
			(by_short_name ? library_has_short_name(start + key, name) :
					 strcmp(start + key, name) == 0) &&
			is_for_machine(loader, start + path))
			return arena_string(loader->arena, start + path);
	}
	return NULL;
}

static const char *find_in_folder(
	struct loader *loader, struct buf *folder, const char *name, bool by_short_name)
{
	buf_printf(folder, "/%s%s", name, by_short_name ? "*" : "");
	if (!by_short_name)
		return is_for_machine(loader, buf_string(folder)) ?
			arena_string(loader->arena, buf_string(folder)) :
			NULL;
	glob_t paths = { 0 };
	const char *found = NULL;
	glob(buf_string(folder), 0, NULL, &paths);
	for (size_t i = 0; !found && i < paths.gl_pathc; i++)
		if (library_has_short_name(paths.gl_pathv[i], name) &&
			is_for_machine(loader, paths.gl_pathv[i]))
			found = arena_string(loader->arena, paths.gl_pathv[i]);
	globfree(&paths);
	return found;
}

static const char *find_in_folders(struct loader *loader, const char *folders, const char *origin,
	const char *name, bool by_short_name)
{
	PC_DEINIT(buf) struct buf folder = { 0 };
	const char *found = NULL;
	for (const char *at = folders; at && *at && !found; at += *at == ':') {
		size_t mark = text_starts_with(at, "$ORIGIN") ? strlen("$ORIGIN") :
			text_starts_with(at, "${ORIGIN}")     ? strlen("${ORIGIN}") :
								0;
		size_t length = strcspn(at, ":");
		folder.size = 0;
		buf_puts(&folder, mark ? origin : length ? "" : ".");
		buf_add(&folder, at + mark, length - mark);
		found = find_in_folder(loader, &folder, name, by_short_name);
		at += length;
	}
	return found;
}

static const char *find_needed(struct loader *loader, size_t parent, const char *name)
{
	if (strchr(name, '/'))
		return is_for_machine(loader, name) ? name : NULL;
	const struct loaded *files = loader->files.items, *asker = &files[parent];
	const char *found = NULL;
	for (const struct loaded *file = asker; !asker->runpath && !found;
		file = &files[file->parent]) {
		found = find_in_folders(loader, file->rpath, file->origin, name, false);
		if (file == files)
			break;
	}
	found = found ?:
		find_in_folders(loader, getenv("LD_LIBRARY_PATH"), files->origin, name, false);
	found = found ?: find_in_folders(loader, asker->runpath, asker->origin, name, false);
	found = found ?: find_in_cache(loader, name, false);
	return found ?: find_in_folders(loader, DEFAULT_FOLDERS, "", name, false);
}

static struct pc_error *add_file(
	struct loader *loader, size_t parent, const char *name, const char *path)
{
	struct loaded file = { path, name, .parent = parent };
	if (!path || stat(path, &file.status) < 0 || loader->files.count >= LIBRARY_LIMIT)
		return NULL;
	vec_for_each (other, &loader->files)
		if (file_is_same(&other->status, &file.status))
			return NULL;
	/* Only the program's origin is taken after following links. */
	PC_AUTO_FREE char *real = loader->files.count ? NULL : realpath(path, NULL);
	const char *own = real ?: path;
	file.origin = arena_printf(loader->arena, "%.*s.", (int)(text_base_name(own) - own), own);
	PC_TRY_ALLOC(file.origin && vec_push(&loader->files, file));
	return NULL;
}

static struct pc_error *add_needed(struct loader *loader, size_t parent, const char *name)
{
	vec_for_each (file, &loader->files)
		if (strcmp(file->name, name) == 0)
			return NULL;
	return add_file(loader, parent, name, find_needed(loader, parent, name));
}

static struct pc_error *add_preloaded(struct loader *loader)
{
	for (const char *at = getenv("LD_PRELOAD"); at && *(at += strspn(at, ": "));) {
		const char *name = arena_text(loader->arena, at, strcspn(at, ": "));
		PC_TRY_ALLOC(name);
		PC_TRY(add_needed(loader, 0, name));
		at += strlen(name);
	}
	return NULL;
}

static const char *dynamic_string(
	struct loader *loader, const struct elf_file *elf, uint64_t offset)
{
	const Elf_Data *data = offset ? elf_file_data(elf_file_section(elf, ".dynstr")) : NULL;
	if (!data)
		return NULL;
	struct cursor strings = cursor_over(data->d_buf, data->d_size, ".dynstr");
	const char *text = "";
	if (pc_failed(cursor_seek(&strings, offset) ?: cursor_string(&strings, &text)))
		return NULL;
	return arena_string(loader->arena, text);
}

static struct pc_error *follow_file(struct loader *loader, size_t index)
{
	struct loaded *file = &loader->files.items[index];
	PC_AUTO_CLOSE int fd = -1;
	PC_DEINIT(elf_file) struct elf_file whole = { 0 }, spare = { 0 };
	if (pc_failed(file_open_regular(AT_FDCWD, file->path, 0, NULL, &fd)) ||
		!elf_file_init(&whole, fd, false))
		return NULL;
	const struct elf_file *elf = elf_file_with_sections(&whole, &spare);
	file->runpath = dynamic_string(loader, elf, elf_file_dynamic(elf, DT_RUNPATH));
	if (!file->runpath)
		file->rpath = dynamic_string(loader, elf, elf_file_dynamic(elf, DT_RPATH));
	Elf_Data *dynamic = elf_file_data(elf_file_section(elf, ".dynamic"));
	if (!index && dynamic) {
		loader->machine = whole.header.e_machine;
		PC_TRY(add_preloaded(loader));
	}
	GElf_Dyn entry;
	for (int i = 0; dynamic && i < LIBRARY_LIMIT && gelf_getdyn(dynamic, i, &entry); i++) {
		const char *name = entry.d_tag == DT_NEEDED ?
			dynamic_string(loader, elf, entry.d_un.d_val) :
			NULL;
		if (name)
			PC_TRY(add_needed(loader, index, name));
	}
	return NULL;
}

struct pc_error *libraries_of_program(
	const char *program, struct arena *arena, struct string_vec *out)
{
	PC_DEINIT(loader) struct loader loader = { arena };
	PC_TRY(add_file(&loader, 0, program, program));
	for (size_t i = 0; i < loader.files.count; i++) {
		PC_TRY(follow_file(&loader, i));
		PC_TRY_ALLOC(!i || vec_push(out, loader.files.items[i].path));
	}
	return NULL;
}

struct pc_error *library_find_installed(const char *name, struct arena *arena, const char **ret)
{
	PC_DEINIT(loader) struct loader loader = { arena, OWN_MACHINE };
	*ret = find_in_folders(&loader, getenv("LD_LIBRARY_PATH"), ".", name, true) ?:
		find_in_cache(&loader, name, true)				    ?:
		find_in_folders(&loader, DEFAULT_FOLDERS, "", name, true);
	return buf_check(&loader.cache);
}
