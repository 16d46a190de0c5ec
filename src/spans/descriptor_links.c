#include "spans/descriptor_links.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"
#include "sys/machine.h"

static bool is_terminal(uint32_t major)
{
	return major == TTY_MAJOR || major == TTYAUX_MAJOR ||
		(major >= UNIX98_PTY_SLAVE_MAJOR &&
			major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
}

/* Without AT_STATX_DONT_SYNC, a network's file system would ask its server. */
static enum descriptor_kind kind_of_path(const char *link)
{
	struct statx status;
	if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
		return DESCRIPTOR_FILE;
	if (S_ISFIFO(status.stx_mode))
		return DESCRIPTOR_PIPE;
	if (S_ISCHR(status.stx_mode) && is_terminal(status.stx_rdev_major))
		return DESCRIPTOR_TERMINAL;
	return S_ISCHR(status.stx_mode) || S_ISBLK(status.stx_mode) ? DESCRIPTOR_DEVICE :
								      DESCRIPTOR_FILE;
}

bool descriptor_links_read(struct descriptor_links *links, uint32_t tid, int fd, uint64_t since_ns,
	struct descriptor_link *ret)
{
	char link[64], target[PATH_MAX + 1];
	snprintf(link, sizeof(link), "/proc/%" PRIu32 "/fd/%d", tid, fd);
	ssize_t length = readlink(link, target, sizeof(target));
	if (length <= 0 || (size_t)length == sizeof(target))
		return false;
	target[length] = '\0';

	struct buf *text = &links->text;
	text->size = 0;
	*ret = (struct descriptor_link){ { DESCRIPTOR_OTHER }, DETAIL_WHOLE };
	if (text_starts_with(target, "socket:[")) {
		char protocol[40] = "";
		if (getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1) <= 0)
			memcpy(protocol, "socket", sizeof("socket"));
		uint64_t inode = strtoull(strchr(target, '[') + 1, NULL, 10);
		ret->name.kind = DESCRIPTOR_SOCKET;
		if (!socket_names_put(&links->sockets, tid, protocol, inode, since_ns, text))
			ret->detail = DETAIL_OF_INODE;
	} else if (text_starts_with(target, "anon_inode:")) {
		const char *name = strchr(target, ':') + 1;
		name += *name == '[';
		buf_add(text, name, strcspn(name, "]"));
	} else {
		if (target[0] == '/')
			ret->name.kind = kind_of_path(link);
		else if (text_starts_with(target, "pipe:["))
			ret->name.kind = DESCRIPTOR_PIPE;
		buf_puts(text, target);
	}
	ret->name.text = buf_string(text);
	return !text->failed;
}

bool descriptor_survives_exec(uint32_t tid, int fd)
{
	char path[64], text[128];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fdinfo/%d", tid, fd);
	const char *flags = file_read_small(AT_FDCWD, path, text, sizeof(text)) > 0 ?
		proc_find_value(text, "flags") :
		NULL;
	return flags && !(strtoul(flags, NULL, 8) & O_CLOEXEC);
}

void descriptor_links_deinit(struct descriptor_links *links)
{
	socket_names_deinit(&links->sockets);
	buf_deinit(&links->text);
}
