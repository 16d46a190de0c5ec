/* Assertions on errors, and scratch folders. */
#include "check.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

void check_ok(struct pc_error *error, const char *file, int line)
{
	if (error) {
		print_error("unexpected error: %s\n", error->message);
		_fail(file, line);
	}
}

void check_error(struct pc_error *error, enum pc_error_code code, const char *text,
	const char *file, int line)
{
	if (!error || error->code != code ||
		(!strstr(error->message, text) && !strstr(error->remedy ?: "", text))) {
		print_error("expected error %d with '%s', got %d: %s\n", code, text,
			error ? (int)error->code : -1, error ? error->message : "success");
		_fail(file, line);
	}
	pc_error_destroy(error);
}

void scratch_prefer_memory(void)
{
	if (access("/dev/shm", W_OK) == 0)
		setenv("TMPDIR", "/dev/shm", 0);
}

int scratch_setup(void **state)
{
	char *path;
	if (asprintf(&path, "%s/percore-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0)
		return -1;
	*state = path;
	return mkdtemp(path) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

int scratch_teardown(void **state)
{
	PC_AUTO_FREE char *path = *state;
	return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *root, const char *text, const char *path_format, ...)
{
	char path[PATH_MAX];
	int root_length = snprintf(path, sizeof(path), "%s/", root);
	va_list args;
	va_start(args, path_format);
	vsnprintf(path + root_length, sizeof(path) - (size_t)root_length, path_format, args);
	va_end(args);

	char *slash = strrchr(path, '/');
	*slash = '\0';
	assert_ok(file_make_folders(path, 0755));
	*slash = '/';
	PC_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	assert_ok(file_write_all(fd, text, strlen(text), path));
}
