/* Finds a binary's separate debug file, by build id or by debuglink, and dwz's shared one. */
#include <limits.h>
#include <zlib.h>

#include "base/cursor.h"
#include "symbols/files/fetch.h"
#include "symbols/store.h"

/** What a debug file must match, and where to note it. */
struct wanted {
	struct build_id build_id;
	bool has_crc;
	uint32_t crc;
	struct located *found;
};

static bool has_crc(int fd, uint32_t wanted)
{
	enum { STEP = 1 << 16 };
	PC_AUTO_FREE Bytef *block = malloc(STEP);
	uLong crc = 0;
	ssize_t got = -1;
	for (off_t at = 0; block && (got = pread(fd, block, STEP, at)) > 0; at += got)
		crc = crc32(crc, block, (uInt)got);
	return got == 0 && crc == wanted;
}

static bool matches(int fd, const struct wanted *wanted)
{
	struct build_id id;
	if (!build_id_read(fd, &id))
		return false;
	if (id.size && wanted->build_id.size)
		return build_id_equal(&id, &wanted->build_id);
	return wanted->has_crc && has_crc(fd, wanted->crc);
}

/** Keeps the reason, if there is a file at path and that is not just a place of the program's. */
static bool refuse(struct binary *binary, const char *path, const char *reason)
{
	struct stat status;
	if (!binary->debug_refusal &&
		strcmp(text_base_name(path), text_base_name(binary->id.path)) != 0 &&
		stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
		binary->debug_refusal =
			arena_printf(&binary->arena, "the debug file %s %s", path, reason);
	return false;
}

/** Notes a file that has symbols, but goes on looking until one has DWARF. */
static bool consider(struct binary *binary, const char *path, void *context)
{
	struct wanted *wanted = context;
	struct located candidate;
	if (binary->file.path && strcmp(path, binary->file.path) == 0)
		return false;
	PC_AUTO_CLOSE int fd = locate_open(path, NULL);
	if (fd < 0)
		return errno != ENOENT &&
			refuse(binary, path,
				errno == EACCES ? "is closed to this user" : "cannot be opened");
	if (!located_init(binary, &candidate, path, fd))
		return refuse(binary, path, "is damaged, or a read failed");
	if (!matches(fd, wanted))
		return refuse(binary, path, "is of another build");
	if (!fingerprint_agrees_with(&binary->file.fingerprint, fd))
		return refuse(binary, path, "is of another program with the same build id");
	bool adds_symbols =
		candidate.has_symtab && !binary->file.has_symtab && !wanted->found->path;
	if (candidate.has_dwarf || adds_symbols)
		*wanted->found = candidate;
	return candidate.has_dwarf;
}

/** Reads a section that starts with a file name, and leaves the cursor after it. */
static bool read_link(
	const struct elf_file *file, const char *section, const char **ret, struct cursor *rest)
{
	Elf_Data *data = elf_file_data(elf_file_section(file, section));
	if (!data)
		return false;
	*rest = cursor_over(data->d_buf, data->d_size, section);
	return !pc_failed(cursor_string(rest, ret));
}

static int folder_length(const char *path)
{
	return (int)PC_MIN(text_base_name(path) - path, PATH_MAX);
}

static bool follow_debuglink(struct binary *binary, struct wanted *wanted)
{
	PC_AUTO_CLOSE int fd = located_open(&binary->file);
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	const char *name;
	struct cursor rest;
	if (!elf_file_init(&file, fd, false) || !read_link(&file, ".gnu_debuglink", &name, &rest) ||
		pc_failed(cursor_seek(&rest, pc_align_up(cursor_offset(&rest), 4))) ||
		pc_failed(cursor_u32(&rest, &wanted->crc)))
		return false;
	wanted->has_crc = true;

	static const char *const places[][2] = { { "", "" }, { "", ".debug/" },
		{ "/usr/lib/debug", "" } };
	const struct binary_store *store = binary->store;
	const char *path = binary->id.path;
	for (size_t i = 0; *path == '/' && i < PC_COUNT(places); i++)
		if (locate_try(binary, consider, wanted, "%s%s%.*s%s%s", store->options.symfs ?: "",
			    places[i][0], folder_length(path), path, places[i][1], name))
			return true;
	vec_for_each (folder, &store->folders)
		if (locate_try(binary, consider, wanted, "%s/%s", *folder,
			    archived_name(binary, CACHE_DEBUG).text))
			return true;
	return false;
}

/* The debug files of two programs with one build id may look alike, so each has its program's mark.
 */
struct cache_name locate_debug_name(const struct binary *binary)
{
	const struct build_id *id = &binary->file.build_id;
	if (!id->size)
		return archived_name(binary, CACHE_DEBUG);
	if (binary->id.kind != BINARY_FILE)
		return cache_name_by_id(CACHE_DEBUG, id);
	return cache_name_of_version(CACHE_DEBUG, id, binary->file.fingerprint.content);
}

void locate_debug(struct binary *binary, bool fetch)
{
	locate_file(binary);
	if (!binary->file.path || binary->file.has_dwarf || binary->debug.has_dwarf)
		return;
	struct wanted wanted = { .build_id = binary->file.build_id, .found = &binary->debug };
	if (!binary->debug.sought) {
		binary->debug.sought = true;
		vec_for_each (folder, &binary->store->folders)
			if (wanted.build_id.size &&
				locate_try(binary, consider, &wanted, "%s/%s", *folder,
					locate_debug_name(binary).text))
				return;
		if ((wanted.build_id.size &&
			    locate_by_build_id(binary, &wanted.build_id, consider, &wanted)) ||
			follow_debuglink(binary, &wanted))
			return;
	}
	if (fetch && !binary->debug_fetched && wanted.build_id.size) {
		binary->debug_fetched = true;
		PC_AUTO_FREE char *path = fetch_file(binary, FETCH_DEBUG, &wanted.build_id, NULL);
		if (path)
			consider(binary, path, &wanted);
	}
}

/** With DWARF 5, dwz gives its file a checksum in place of a build id. */
static bool has_checksum(int fd, const struct build_id *wanted)
{
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	const char *name;
	struct build_id checksum;
	return elf_file_init(&file, fd, false) && elf_file_supplement(&file, &name, &checksum) &&
		!*name && checksum.size && build_id_equal(&checksum, wanted);
}

/* dwz's file may hold nothing but strings. */
static bool take_shared(struct binary *binary, const char *path, void *context)
{
	struct wanted *wanted = context;
	PC_AUTO_CLOSE int fd = locate_open(path, NULL);
	if (fd < 0 || !(matches(fd, wanted) || has_checksum(fd, &wanted->build_id)) ||
		!located_init(binary, wanted->found, path, fd))
		return false;
	wanted->found->build_id = wanted->build_id;
	return true;
}

static bool try_beside(
	struct binary *binary, const char *neighbour, const char *name, struct wanted *wanted)
{
	PC_AUTO_FREE char *real = realpath(neighbour, NULL);
	const char *path = real ?: neighbour;
	return locate_try(binary, take_shared, wanted, "%.*s%s", folder_length(path), path, name);
}

bool locate_shared_debug(struct binary *binary, const struct located *owner, struct located *ret)
{
	*ret = (struct located){ .held_fd = -1 };
	PC_AUTO_CLOSE int fd = located_open(owner);
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	const char *name;
	struct cursor rest;
	if (!elf_file_init(&file, fd, false))
		return false;
	struct wanted wanted = { .found = ret };
	if (read_link(&file, ".gnu_debugaltlink", &name, &rest))
		wanted.build_id = build_id_from(rest.at, cursor_left(&rest));
	else if (!elf_file_supplement(&file, &name, &wanted.build_id))
		return true;

	const char *symfs = binary->store->options.symfs;
	if (*name == '/' ? locate_try(binary, take_shared, &wanted, "%s%s", symfs ?: "", name) :
			   try_beside(binary, owner->path, name, &wanted) ||
				try_beside(binary, binary->id.path, name, &wanted))
		return true;
	if (!wanted.build_id.size)
		return false;
	if (locate_by_build_id(binary, &wanted.build_id, take_shared, &wanted))
		return true;
	PC_AUTO_FREE char *path = fetch_file(binary, FETCH_DEBUG, &wanted.build_id, NULL);
	return path && take_shared(binary, path, &wanted);
}
