/* Writes a file under a temporary name, and renames or removes it. */
#include "base/staged_file.h"

#include <stdio.h>

#include "base/file.h"

struct pc_error *staged_file_create(struct staged_file *file, int folder_fd, const char *temporary,
	mode_t mode, const char *label)
{
	PC_AUTO_FREE char *name = strdup(temporary);
	PC_TRY_ALLOC(name);
	int fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return file_write_error(errno, label);
	*file = (struct staged_file){ fd, folder_fd, PC_MOVE(name), label };
	return NULL;
}

struct pc_error *staged_file_close(struct staged_file *file)
{
	if (file->fd < 0 || close(pc_move_fd(&file->fd)) == 0 || errno == EINTR)
		return NULL;
	return file_write_error(errno, file->label);
}

void staged_file_keep(struct staged_file *file)
{
	free(PC_MOVE(file->temporary));
}

struct pc_error *staged_file_publish(struct staged_file *file, int folder_fd, const char *name)
{
	PC_TRY(staged_file_close(file));
	if (renameat(file->folder_fd, file->temporary, folder_fd, name) < 0)
		return file_write_error(errno, file->label);
	staged_file_keep(file);
	return NULL;
}

void staged_file_deinit(struct staged_file *file)
{
	if (file->temporary)
		unlinkat(file->folder_fd, file->temporary, 0);
	staged_file_keep(file);
	pc_close(&file->fd);
}
