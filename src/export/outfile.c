/* Writes beside the final name and renames, so that a failure spares the earlier file. */
#include "export/outfile.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

static struct pc_error *open_temporary(struct outfile *output, mode_t mode)
{
	char *name = NULL;
	PC_TRY_ALLOC(asprintf(&name, "%s.%llx.tmp", output->path,
			     (unsigned long long)clock_now_ns()) >= 0);
	output->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (output->fd >= 0) {
		output->temporary = name;
		return NULL;
	}
	int os_errno = errno;
	free(name);
	return pc_error_os(
		os_errno, PC_REMEDY("name another place with -o"), "cannot write %s", output->name);
}

struct pc_error *outfile_open(struct outfile *output, const char *path, mode_t mode)
{
	struct stat status;
	output->name = path;
	if (strcmp(path, "-") == 0) {
		output->name = "the output";
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		/* A link, a pipe or a device stays what it is. A dangling link is an error. */
		output->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
	} else {
		PC_TRY_ALLOC(output->path = strdup(path));
		return open_temporary(output, mode);
	}
	if (output->fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s", output->name);
	return NULL;
}

struct pc_error *outfile_finish(struct outfile *output)
{
	PC_TRY(buf_flush(&output->buf, output->fd, output->name));
	if (close(pc_move_fd(&output->fd)) < 0 ||
		(output->temporary && rename(output->temporary, output->path) < 0))
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s", output->name);
	free(PC_MOVE(output->temporary));
	return NULL;
}

void outfile_deinit(struct outfile *output)
{
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	pc_close(&output->fd);
	buf_deinit(&output->buf);
}
