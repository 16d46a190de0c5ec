/* Finds the files of a recording that is a directory, ours or perf's. */
#include <dirent.h>
#include <sys/resource.h>

#include "base/cpuset.h"
#include "base/file.h"
#include "base/text.h"
#include "perfdata/read/index.h"

#define TIMELINE_SIZE_LIMIT ((size_t)1 << 30)

/** The N of "data.cpuN" and "data.cpuN.side". */
static uint32_t cpu_of_name(const char *name)
{
	if (!text_starts_with(name, "data.cpu"))
		return SAMPLE_NO_ID;
	const char *digits = name + strlen("data.cpu");
	char *end;
	unsigned long cpu = strtoul(digits, &end, 10);
	return end != digits && cpu < CPUSET_LIMIT ? (uint32_t)cpu : SAMPLE_NO_ID;
}

static struct pc_error *add_source(struct recording *recording, const char *file)
{
	struct recording_index *index = recording->index;
	struct stat status;
	PC_AUTO_CLOSE int fd = -1;

	PC_TRY(pc_error_wrap(
		file_open_regular(recording->folder_fd, file, O_NOFOLLOW, &status, &fd), "%s",
		recording->path));
	struct source source = { .fd = fd,
		.name = arena_printf(&index->arena, "%s/%s", recording->path, file),
		.end = (uint64_t)status.st_size,
		.cpu = cpu_of_name(file) };
	PC_TRY_ALLOC(source.name && vec_push(&index->sources, source));
	pc_move_fd(&fd);
	recording->has_cpu_files |= source.cpu != SAMPLE_NO_ID;
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void folder_close(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static struct pc_error *list_data_files(struct recording *recording, struct string_vec *names)
{
	PC_AUTO_CLOSE int fd = openat(recording->folder_fd, ".", O_RDONLY | O_CLOEXEC);
	__attribute__((cleanup(folder_close))) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot list %s", recording->path);
	pc_move_fd(&fd);

	const struct dirent *entry;
	for (errno = 0; (entry = readdir(folder)); errno = 0) {
		if (!text_starts_with(entry->d_name, "data."))
			continue;
		if (names->count + 1 >= SOURCE_LIMIT / 2)
			return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
				"%s has more than %u data files", recording->path,
				SOURCE_LIMIT / 2);
		const char *name = arena_string(&recording->index->arena, entry->d_name);
		PC_TRY_ALLOC(name && vec_push(names, name));
	}
	if (errno)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot list %s", recording->path);
	vec_sort(names, compare_names);
	return NULL;
}

/** Every file stays open, and a large machine has more of them than the usual soft limit. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static bool folder_has(int folder_fd, const char *name)
{
	struct stat status;
	return fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

static struct pc_error *read_timeline(struct recording *recording)
{
	const char *name = "timeline.jsonl";
	PC_AUTO_CLOSE int fd = -1;
	if (!folder_has(recording->folder_fd, name))
		return NULL;
	struct stat status;
	PC_TRY(file_open_regular(recording->folder_fd, name, O_NOFOLLOW, &status, &fd));
	PC_TRY(file_check_size((uint64_t)status.st_size, TIMELINE_SIZE_LIMIT, name));
	return file_read_rest(fd, TIMELINE_SIZE_LIMIT, name, &recording->index->timeline);
}

struct pc_error *index_read_directory(struct recording *recording)
{
	PC_DEINIT(vec) struct string_vec names = { 0 };

	if (!folder_has(recording->folder_fd, "data"))
		return pc_error_new(PC_ERROR_CORRUPT,
			PC_REMEDY("name a perf.data file or folder with -i"),
			"%s is a folder but not a recording: it has no file named data",
			recording->path);
	/* The timeline is read first, so that it never tells of more than the files are seen to
	 * hold. */
	PC_TRY(pc_error_wrap(read_timeline(recording), "%s", recording->path));
	PC_TRY(list_data_files(recording, &names));
	raise_descriptor_limit();
	PC_TRY(add_source(recording, "data"));
	vec_for_each (name, &names)
		PC_TRY(add_source(recording, *name));
	return NULL;
}
