/* Writes beside the final name and renames, so that a failure spares the earlier file. */
#include "export/outfile.h"

#include "base/clock.h"
#include "base/file.h"

static struct pc_error *open_temporary(struct outfile *output, mode_t mode)
{
	PC_DEINIT(buf) struct buf temporary = { 0 };
	buf_printf(&temporary, "%s.%llx.tmp", output->name, (unsigned long long)clock_now_ns());
	PC_TRY(buf_check(&temporary));
	PC_TRY(pc_error_advise(staged_file_create(&output->file, AT_FDCWD, buf_string(&temporary),
				       mode, output->name),
		"name another place with -o"));
	output->fd = output->file.fd;
	return NULL;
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
		return open_temporary(output, mode);
	}
	if (output->fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s", output->name);
	output->file = (struct staged_file){ .fd = output->fd, .label = output->name };
	return NULL;
}

struct pc_error *outfile_finish(struct outfile *output)
{
	PC_TRY(buf_flush(&output->buf, output->fd, output->name));
	return output->file.temporary ? staged_file_publish(&output->file, AT_FDCWD, output->name) :
					staged_file_close(&output->file);
}

void outfile_deinit(struct outfile *output)
{
	staged_file_deinit(&output->file);
	buf_deinit(&output->buf);
}
