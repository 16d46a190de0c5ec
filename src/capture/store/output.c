/* The place that -o names: what may be written there, and the renames that put a recording in it.
 */
#include "capture/store/output.h"

#include <stdio.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/store/layout.h"

/* The longest that is ever added: ".2024010112000000.part" or ".2024010112000000.binaries". */
enum { SUFFIX_ROOM = 32 };

#define ELSEWHERE "choose another output with -o"

struct output_name output_name(const struct output *output, const char *suffix)
{
	struct output_name name = { .name_at = (size_t)(output->name - output->path) };
	snprintf(name.path, sizeof(name.path), "%s%s", output->path, suffix);
	return name;
}

static struct output_name binaries_name(const struct output *output, const char *suffix)
{
	char both[2 * SUFFIX_ROOM];
	snprintf(both, sizeof(both), "%s." LAYOUT_BINARIES, suffix);
	return output_name(output, both);
}

static struct output *output_alloc(const char *path)
{
	struct output *output = malloc(sizeof(*output));
	char *copy = output ? strdup(path) : NULL;
	if (!copy) {
		free(output);
		return NULL;
	}
	*output = (struct output){ .path = copy, .name = copy, .parent_fd = -1, .fd = -1 };
	return output;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	pc_close(&output->parent_fd);
	pc_close(&output->fd);
	free(output->path);
	free(output);
}

struct pc_error *output_locate(const char *path, struct output **ret)
{
	PC_SCOPED(output) struct output *output = output_alloc(path);
	PC_TRY_ALLOC(output);
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
		output->path[end - 1] = '\0';
	const char *name = output->name = text_base_name(output->path);
	if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("end it with a name, such as perf.data"),
			"'%s' cannot name a recording", path);
	if (strlen(name) > NAME_MAX - SUFFIX_ROOM || strlen(path) >= PATH_MAX - 2 * SUFFIX_ROOM)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
			"a recording's name may have at most %d bytes, and its path %d",
			NAME_MAX - SUFFIX_ROOM, PATH_MAX - 2 * SUFFIX_ROOM - 1);

	PC_AUTO_FREE char *parent = strndup(output->path, (size_t)(name - output->path));
	PC_TRY_ALLOC(parent);
	output->parent_fd = open(*parent ? parent : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (output->parent_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open the folder of %s", path);
	*ret = PC_MOVE(output);
	return NULL;
}

static struct pc_error *busy(const struct output *output)
{
	return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("wait for it to end, or " ELSEWHERE),
		"another recorder is writing %s", output->path);
}

/* The descriptor that a path such as /dev/fd/63 stands for, or -1. */
static int descriptor_named(const char *path)
{
	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	uint64_t fd;
	if ((!text_starts_with(path, "/dev/fd/") && !text_starts_with(path, "/proc/self/fd/")) ||
		pc_failed(parse_u64(text_base_name(path), 0, INT_MAX, &fd)))
		return -1;
	return (int)fd;
}

static struct pc_error *open_descriptor(int fd, const char *path, struct output **ret)
{
	if (fd == STDERR_FILENO)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("use -o - for standard output"),
			"%s carries messages, which would spoil a recording", path);
	PC_SCOPED(output)
	struct output *output = output_alloc(fd == STDOUT_FILENO ? "standard output" : path);
	PC_TRY_ALLOC(output);
	output->kind = OUTPUT_STREAM;
	if (isatty(fd))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("send it to a pipe or a file"),
			"a recording is not text, and %s is a terminal", output->path);
	output->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	/* What the workload prints must not end up among the records. */
	if (output->fd < 0 || (fd == STDOUT_FILENO && dup2(STDERR_FILENO, fd) < 0))
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write to %s", output->path);
	*ret = PC_MOVE(output);
	return NULL;
}

static struct pc_error *open_pinned(struct output *output, int pinned_fd, int flags)
{
	output->fd = file_reopen(
		pinned_fd, output->parent_fd, output->name, O_WRONLY | O_NOFOLLOW | flags);
	if (output->fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write to %s", output->path);
	return NULL;
}

static struct pc_error *pin(const struct output *output, struct stat *ret_status, int *ret_fd)
{
	*ret_fd = openat(output->parent_fd, output->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (*ret_fd < 0 || fstat(*ret_fd, ret_status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open %s", output->path);
	return NULL;
}

static bool is_null_device(const struct stat *status)
{
	struct stat null;
	return S_ISCHR(status->st_mode) && stat("/dev/null", &null) == 0 &&
		null.st_rdev == status->st_rdev;
}

static struct pc_error *take_stream(struct output *output)
{
	PC_AUTO_CLOSE int pinned_fd = -1;
	struct stat status = { 0 };
	PC_TRY(pin(output, &status, &pinned_fd));
	if (!is_null_device(&status) && !(S_ISFIFO(status.st_mode) && status.st_uid == geteuid()))
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("to write there all the same, redirect the output of -o -"),
			"%s is a device, or another user's FIFO", output->path);
	output->kind = OUTPUT_STREAM;
	return open_pinned(output, pinned_fd, 0);
}

static bool is_caller(uid_t uid, const char *variable)
{
	const char *text = getenv(variable);
	uint64_t caller;
	return text && !pc_failed(parse_u64(text, 0, UINT32_MAX, &caller)) && caller == uid;
}

/* In a folder such as /tmp, anyone could have put a file there to read what we record. */
static bool may_be_planted(const struct output *output, const struct stat *file)
{
	struct stat parent;
	return file->st_uid != geteuid() && !is_caller(file->st_uid, "PKEXEC_UID") &&
		!is_caller(file->st_uid, "SUDO_UID") && fstat(output->parent_fd, &parent) == 0 &&
		(parent.st_mode & S_ISVTX) && parent.st_uid != file->st_uid;
}

struct pc_error *output_take_file(struct output *output)
{
	PC_AUTO_CLOSE int pinned_fd = -1;
	struct stat status = { 0 };
	PC_TRY(pin(output, &status, &pinned_fd));
	if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || may_be_planted(output, &status))
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("remove it, or " ELSEWHERE),
			"%s has a second name, or a stranger put it there", output->path);
	PC_TRY(open_pinned(output, pinned_fd, O_NONBLOCK));
	if (!layout_lock(output->fd))
		return busy(output);
	output->kind = OUTPUT_GIVEN_FILE;
	fchmod(output->fd, status.st_mode & S_IRWXU);
	return NULL;
}

static bool is_being_written(const struct output *output)
{
	PC_AUTO_CLOSE int fd = layout_open_folder(output->parent_fd, output->name);
	if (fd < 0 &&
		pc_failed(
			file_open_regular(output->parent_fd, output->name, O_NOFOLLOW, NULL, &fd)))
		return false;
	return !layout_lock(fd);
}

static struct pc_error *check_removable(const struct output *output, const char *suffix)
{
	struct output_name name = output_name(output, suffix);
	enum occupant occupant = layout_examine(output->parent_fd, output_leaf(&name));
	if (occupant == OCCUPANT_NONE || occupant == OCCUPANT_EMPTY_FILE ||
		occupant == OCCUPANT_RECORDING)
		return NULL;
	return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("move or remove it, or " ELSEWHERE),
		"%s is in the way, and %s", name.path,
		occupant == OCCUPANT_MIXED		? "holds more than a recording" :
			occupant == OCCUPANT_UNREADABLE ? "this user cannot read it" :
							  "is not a recording");
}

static struct pc_error *check_replaceable(const struct output *output, enum occupant occupant)
{
	if (occupant == OCCUPANT_NONE)
		return NULL;
	if (occupant == OCCUPANT_LINK)
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("give -o the path that it leads to, or another name"),
			"%s is a symbolic link", output->path);
	if (occupant == OCCUPANT_OTHER || occupant == OCCUPANT_STREAM)
		return check_removable(output, "");
	return is_being_written(output) ? busy(output) : check_removable(output, OUTPUT_OLD);
}

struct pc_error *output_open(const char *path, struct output **ret)
{
	int fd = descriptor_named(path);
	if (fd >= 0)
		return open_descriptor(fd, path, ret);
	PC_SCOPED(output) struct output *output = NULL;
	PC_TRY(output_locate(path, &output));
	enum occupant occupant = layout_examine(output->parent_fd, output->name);
	if (occupant == OCCUPANT_STREAM)
		PC_TRY(take_stream(output));
	else if (occupant == OCCUPANT_EMPTY_FILE)
		PC_TRY(output_take_file(output));
	else
		PC_TRY(check_replaceable(output, occupant));
	*ret = PC_MOVE(output);
	return NULL;
}

static bool still_named(int fd, int parent_fd, const char *name)
{
	struct stat opened, named;
	return fstat(fd, &opened) == 0 &&
		fstatat(parent_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
		opened.st_ino == named.st_ino;
}

static struct pc_error *clear_stage(const struct output *output, const struct output_name *name)
{
	PC_AUTO_CLOSE int fd = layout_open_folder(output->parent_fd, output_leaf(name));
	if (fd >= 0 && !(layout_lock(fd) && still_named(fd, output->parent_fd, output_leaf(name))))
		return busy(output);
	PC_TRY(check_removable(output, OUTPUT_STAGED));
	return layout_remove(output->parent_fd, output_leaf(name), name->path);
}

struct pc_error *output_stage(const struct output *output, int *ret_fd)
{
	struct output_name name = output_name(output, OUTPUT_STAGED);
	if (output_is_taken(output, OUTPUT_STAGED))
		PC_TRY(clear_stage(output, &name));
	if (mkdirat(output->parent_fd, output_leaf(&name), S_IRWXU) < 0)
		return errno == EEXIST ?
			busy(output) :
			pc_error_os(errno, PC_REMEDY(ELSEWHERE), "cannot make %s", output->path);
	PC_AUTO_CLOSE int fd = layout_open_folder(output->parent_fd, output_leaf(&name));
	if (fd < 0 && errno != ENOENT)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open %s", name.path);
	if (fd < 0 || !layout_lock(fd) || !still_named(fd, output->parent_fd, output_leaf(&name)))
		return busy(output);
	*ret_fd = pc_move_fd(&fd);
	return NULL;
}

bool output_is_taken(const struct output *output, const char *suffix)
{
	struct output_name name = output_name(output, suffix);
	struct stat status;
	return fstatat(output->parent_fd, output_leaf(&name), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

struct pc_error *output_check_holds(const struct output *output, const char *suffix, int folder_fd)
{
	struct output_name name = output_name(output, suffix);
	if (still_named(folder_fd, output->parent_fd, output_leaf(&name)))
		return NULL;
	return pc_error_new(PC_ERROR_NOT_FOUND,
		PC_REMEDY("give -o a place that the command leaves alone; if it was moved, it "
			  "opens where it is now"),
		"%s was moved or removed while it was being written", name.path);
}

struct pc_error *output_rename(const struct output *output, const char *from, const char *to)
{
	int parent = output->parent_fd;
	struct output_name old = output_name(output, from), new = output_name(output, to);
	int result =
		renameat2(parent, output_leaf(&old), parent, output_leaf(&new), RENAME_NOREPLACE);
	/* Network file systems lack the flag. */
	if (result < 0 && errno == EINVAL && !output_is_taken(output, to))
		result = renameat(parent, output_leaf(&old), parent, output_leaf(&new));
	if (result < 0)
		return pc_error_os(
			errno, PC_NO_REMEDY, "cannot rename %s to %s", old.path, new.path);
	return NULL;
}

struct pc_error *output_remove(const struct output *output, const char *suffix)
{
	struct output_name name = output_name(output, suffix);
	enum occupant occupant = layout_examine(output->parent_fd, output_leaf(&name));
	if (occupant != OCCUPANT_RECORDING && occupant != OCCUPANT_EMPTY_FILE)
		return NULL;
	PC_TRY(layout_remove(output->parent_fd, output_leaf(&name), name.path));
	name = binaries_name(output, suffix);
	layout_remove_binaries(output->parent_fd, output_leaf(&name));
	return NULL;
}

struct pc_error *output_check(const struct output *output)
{
	return check_replaceable(output, layout_examine(output->parent_fd, output->name));
}

struct pc_error *output_publish(const struct output *output)
{
	if (output_is_taken(output, "")) {
		PC_TRY(output_check(output));
		PC_TRY(output_remove(output, OUTPUT_REPLACED));
		PC_TRY(output_remove(output, OUTPUT_OLD));
		PC_TRY(output_rename(output, "", OUTPUT_OLD));
		/* Most recordings have none. */
		pc_error_destroy(
			output_rename(output, "." LAYOUT_BINARIES, OUTPUT_OLD "." LAYOUT_BINARIES));
	}
	return output_rename(output, OUTPUT_STAGED, "");
}
