/* The names in a recording's directory; telling a recording from anything else, and removing one.
 */
#include "capture/store/layout.h"

#include <dirent.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"
#include "perfdata/format.h"
#include "perfdata/timeline.h"

#define PERF_KCORE_FOLDER "kcore_dir"

bool layout_holds_records(const char *name)
{
	if (strcmp(name, LAYOUT_SYNTHESIZED) == 0)
		return true;
	if (!text_starts_with(name, "data."))
		return false;
	name += strlen(text_starts_with(name, "data.cpu") ? "data.cpu" : "data.");
	size_t digits = strspn(name, "0123456789");
	return digits && (!name[digits] || strcmp(name + digits, ".side") == 0);
}

static bool is_own_folder(const char *name)
{
	return strcmp(name, LAYOUT_BINARIES) == 0 || strcmp(name, PERF_KCORE_FOLDER) == 0;
}

static bool is_own_file(const char *name)
{
	static const char *const names[] = { LAYOUT_HEADER, LAYOUT_NEXT_HEADER, LAYOUT_MERGED,
		TIMELINE_FILE_NAME };
	for (size_t i = 0; i < PC_COUNT(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return layout_holds_records(name);
}

int layout_open_folder(int parent_fd, const char *name)
{
	return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool layout_lock(int fd)
{
	/* A file system without locks must not stop a recording. */
	return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool layout_list(int folder_fd, layout_entry_fn *visit, void *context)
{
	PC_AUTO_CLOSE int fd = layout_open_folder(folder_fd, ".");
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	if (!listing)
		return false;
	fd = -1;
	bool going = true;
	for (struct dirent *entry; going && (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			going = visit(context, folder_fd, entry->d_name);
	closedir(listing);
	return going;
}

static enum occupant examine_file(int parent_fd, const char *name)
{
	PC_AUTO_CLOSE int fd = -1;
	PC_SCOPED(pc_error)
	struct pc_error *error = file_open_regular(parent_fd, name, O_NOFOLLOW, NULL, &fd);
	if (error && error->os_errno == ENOENT)
		return OCCUPANT_NONE;
	if (error)
		return error->os_errno == EACCES ? OCCUPANT_UNREADABLE : OCCUPANT_OTHER;
	uint64_t magic = 0;
	if (read(fd, &magic, sizeof(magic)) == 0)
		return OCCUPANT_EMPTY_FILE;
	bool known = magic == PERF_MAGIC || magic == __builtin_bswap64(PERF_MAGIC) ||
		memcmp(&magic, PERF_FIRST_MAGIC, sizeof(magic)) == 0;
	return known ? OCCUPANT_RECORDING : OCCUPANT_OTHER;
}

struct entry_counts {
	size_t own, foreign;
};

static bool count_entry(void *context, int folder_fd, const char *name)
{
	struct entry_counts *counts = context;
	if (is_own_file(name) || is_own_folder(name))
		counts->own++;
	else
		counts->foreign++;
	return true;
}

static enum occupant examine_folder(int parent_fd, const char *name)
{
	PC_AUTO_CLOSE int fd = layout_open_folder(parent_fd, name);
	struct entry_counts counts = { 0 };
	if (fd < 0 || !layout_list(fd, count_entry, &counts))
		return OCCUPANT_UNREADABLE;
	enum occupant header = examine_file(fd, LAYOUT_HEADER);
	if (header == OCCUPANT_RECORDING)
		return counts.foreign ? OCCUPANT_MIXED : OCCUPANT_RECORDING;
	/* The header is the first to be made and the last to go. */
	bool blank = !counts.foreign && counts.own == (header == OCCUPANT_EMPTY_FILE);
	return blank ? OCCUPANT_RECORDING : OCCUPANT_OTHER;
}

enum occupant layout_examine(int parent_fd, const char *name)
{
	struct stat status;
	if (fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? OCCUPANT_NONE : OCCUPANT_UNREADABLE;
	switch (status.st_mode & S_IFMT) {
	case S_IFREG:
		return status.st_size ? examine_file(parent_fd, name) : OCCUPANT_EMPTY_FILE;
	case S_IFDIR:
		return examine_folder(parent_fd, name);
	case S_IFLNK:
		return OCCUPANT_LINK;
	case S_IFIFO:
	case S_IFCHR:
		return OCCUPANT_STREAM;
	default:
		return OCCUPANT_OTHER;
	}
}

static bool remove_file(void *context, int folder_fd, const char *name)
{
	unlinkat(folder_fd, name, 0);
	return true;
}

void layout_remove_binaries(int parent_fd, const char *name)
{
	PC_AUTO_CLOSE int fd = layout_open_folder(parent_fd, name);
	if (fd >= 0 && layout_list(fd, remove_file, NULL))
		unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static bool remove_own_entry(void *context, int folder_fd, const char *name)
{
	if (is_own_folder(name))
		layout_remove_binaries(folder_fd, name);
	else if (is_own_file(name) && strcmp(name, LAYOUT_HEADER) != 0)
		unlinkat(folder_fd, name, 0);
	return true;
}

struct pc_error *layout_remove(int parent_fd, const char *name, const char *path)
{
	PC_AUTO_CLOSE int fd = layout_open_folder(parent_fd, name);
	if (fd >= 0 && layout_list(fd, remove_own_entry, NULL))
		unlinkat(fd, LAYOUT_HEADER, 0);
	if (unlinkat(parent_fd, name, fd >= 0 ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot remove %s", path);
	return NULL;
}
