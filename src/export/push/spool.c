/* Keeps each request in a file of its own, named by its number and its server. */
#include "export/push/spool.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/staged_file.h"

#define UNFINISHED_NAME "unfinished.tmp"

struct file_name {
	char text[48];
};

static struct file_name name_of(struct spooled item)
{
	struct file_name name;
	snprintf(
		name.text, sizeof(name.text), "%020" PRIu64 "-%08x.json", item.number, item.server);
	return name;
}

static struct pc_error *adopt(struct spool *spool, const char *name)
{
	char *rest = NULL;
	struct spooled item = { .number = strtoull(name, &rest, 10) };
	item.server = *rest == '-' ? (uint32_t)strtoul(rest + 1, NULL, 16) : 0;
	struct stat status;
	if (strcmp(name, name_of(item).text) != 0 ||
		fstatat(spool->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		!S_ISREG(status.st_mode))
		return NULL;
	item.bytes = (uint64_t)status.st_size;
	PC_TRY_ALLOC(vec_push(&spool->items, item));
	spool->bytes += item.bytes;
	return NULL;
}

static int compare_ages(const void *a, const void *b)
{
	const struct spooled *left = a, *right = b;
	return PC_COMPARE(left->number, right->number);
}

static struct pc_error *adopt_all(struct spool *spool)
{
	struct dirent **names = NULL;
	int count = scandirat(spool->fd, ".", &names, NULL, NULL);
	if (count < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot list %s", spool->path);
	struct pc_error *error = NULL;
	for (int at = 0; at < count; at++) {
		error = error ?: adopt(spool, names[at]->d_name);
		free(names[at]);
	}
	free(names);
	vec_sort(&spool->items, compare_ages);
	return error;
}

struct pc_error *spool_open(
	struct spool *spool, const char *path, const char *url, uint64_t limit_bytes)
{
	const char *remedy = PC_REMEDY("name another folder with --push-spool");
	bool is_new = access(path, F_OK) < 0;
	PC_TRY(file_make_folders(path, 0700));
	PC_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return pc_error_os(errno, remedy, "cannot open the spool %s", path);
	/* Whatever is in it goes to the server with our token. */
	if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
		return pc_error_new(
			PC_ERROR_USAGE, remedy, "others can write to the spool %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return pc_error_new(
			PC_ERROR_USAGE, remedy, "another recorder uses the spool %s", path);
	*spool = (struct spool){ .path = path,
		.fd = pc_move_fd(&fd),
		.is_new = is_new,
		.limit_bytes = limit_bytes,
		.server = (uint32_t)crc32(0, (const Bytef *)url, (uInt)strlen(url)) };
	unlinkat(spool->fd, UNFINISHED_NAME, 0);
	return adopt_all(spool);
}

void spool_remove(struct spool *spool, struct spooled item)
{
	vec_for_each (found, &spool->items) {
		if (found->number != item.number || found->server != item.server)
			continue;
		unlinkat(spool->fd, name_of(item).text, 0);
		spool->bytes -= found->bytes;
		size_t after = --spool->items.count - (size_t)(found - spool->items.items);
		memmove(found, found + 1, after * sizeof(*found));
		return;
	}
}

static struct pc_error *write_item(
	const struct spool *spool, struct spooled item, const struct buf *body)
{
	PC_DEINIT(staged_file) struct staged_file file = STAGED_FILE_INIT;
	PC_TRY(staged_file_create(&file, spool->fd, UNFINISHED_NAME, 0600, spool->path));
	PC_TRY(file_write_all(file.fd, body->bytes, body->size, spool->path));
	return staged_file_publish(&file, spool->fd, name_of(item).text);
}

struct pc_error *spool_add(struct spool *spool, const struct buf *body, uint64_t *dropped)
{
	if (body->size > spool->limit_bytes)
		return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("raise --push-spool-size"),
			"a request of %zu bytes is larger than the whole spool", body->size);
	struct spooled item = { clock_read_ns(CLOCK_REALTIME), body->size, spool->server };
	if (spool->items.count)
		item.number =
			PC_MAX(item.number, spool->items.items[spool->items.count - 1].number + 1);
	for (; spool->items.count && spool->bytes + item.bytes > spool->limit_bytes; ++*dropped)
		spool_remove(spool, spool->items.items[0]);
	PC_TRY_ALLOC(vec_reserve(&spool->items, 1));
	PC_TRY(write_item(spool, item, body));
	spool->items.items[spool->items.count++] = item;
	spool->bytes += item.bytes;
	return NULL;
}

size_t spool_waiting(const struct spool *spool)
{
	size_t count = 0;
	vec_for_each (item, &spool->items)
		count += item->server == spool->server;
	return count;
}

struct pc_error *spool_read_oldest(const struct spool *spool, struct spooled *ret, struct buf *body)
{
	const struct spooled *item = spool->items.items;
	while (item->server != spool->server)
		item++;
	*ret = *item;
	body->size = 0;
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(file_open_regular(spool->fd, name_of(*item).text, O_NOFOLLOW, NULL, &fd));
	return file_read_rest(fd, item->bytes, spool->path, body);
}

void spool_deinit(struct spool *spool)
{
	if (spool->is_new && !spool->items.count)
		rmdir(spool->path);
	pc_close(&spool->fd);
	vec_deinit(&spool->items);
}
