/* Listens for CPU uevents on netlink. */
#include "sys/uevent.h"

#include <limits.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cpuset.h"
#include "base/file.h"
#include "base/text.h"

#define KERNEL_GROUP 1

int uevent_open(void)
{
	PC_AUTO_CLOSE int fd = socket(
		AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return pc_move_fd(&fd);
}

bool uevent_is_reliable(const struct sys_roots *roots)
{
	/* Only the first namespace maps every user. A kernel without the file has no other. */
	char path[PATH_MAX];
	PC_DEINIT(buf) struct buf map = { 0 };
	snprintf(path, sizeof(path), "%s/self/uid_map", roots->proc);
	return pc_failed(file_load_value(AT_FDCWD, path, &map)) ||
		text_ends_with(buf_string(&map), " 4294967295");
}

bool uevent_parse(const char *text, struct cpu_uevent *ret)
{
	static const char device[] = "@/devices/system/cpu/cpu";
	bool online = text_starts_with(text, "online@");
	if (!online && !text_starts_with(text, "offline@"))
		return false;
	const char *rest = strchr(text, '@');
	if (!text_starts_with(rest, device))
		return false;
	rest += strlen(device);

	char *end;
	unsigned long cpu = strtoul(rest, &end, 10);
	if (end == rest || *end || cpu >= CPUSET_LIMIT)
		return false;
	*ret = (struct cpu_uevent){ (int)cpu, online };
	return true;
}

bool uevent_next(int fd, struct cpu_uevent *ret)
{
	for (;;) {
		char text[128];
		struct sockaddr_nl sender = { 0 };
		socklen_t sender_size = sizeof(sender);
		ssize_t size = recvfrom(
			fd, text, sizeof(text) - 1, 0, (struct sockaddr *)&sender, &sender_size);
		/* After an overflow the caller learns what it missed from sysfs. */
		if (size < 0 && errno == ENOBUFS)
			continue;
		if (size < 0)
			return false;
		text[size] = '\0';
		if (sender.nl_pid == 0 && uevent_parse(text, ret))
			return true;
	}
}
