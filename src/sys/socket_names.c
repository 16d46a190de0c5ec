#include "sys/socket_names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define LIST_BYTES_LIMIT (8 << 20)
#define TIME_EARNED_PER_READING 20 /* for each nanosecond that it takes */
#define TIME_ON_CREDIT_NS NS_PER_S
#define KEPT_NS (10 * NS_PER_S)

/* The first whose protocol starts a socket's is that socket's list. */
static const struct list_format {
	const char *protocol, *file;
	int family;
	unsigned inode_column;
} formats[SOCKET_LIST_COUNT] = {
	{ "TCPv6", "tcp6", AF_INET6, 9 },
	{ "TCP", "tcp", AF_INET, 9 },
	{ "UDPv6", "udp6", AF_INET6, 9 },
	{ "UDP", "udp", AF_INET, 9 },
	{ "UNIX", "unix", AF_UNIX, 6 },
};

static const char *find_column(const char *line, unsigned column)
{
	for (line += strspn(line, " "); column; column--) {
		line += strcspn(line, " ");
		line += strspn(line, " ");
	}
	return line;
}

static void index_lines(struct socket_list *list, const struct list_format *format)
{
	char *text = list->text.bytes, *end = text + list->text.size;
	for (char *line = text, *next; (next = memchr(line, '\n', (size_t)(end - line)));
		line = next + 1) {
		*next = '\0';
		uint64_t inode = strtoull(find_column(line, format->inode_column), NULL, 10);
		/* The path of a Unix socket may hold a newline, and so make up a line. Two lines
		 * for one socket therefore leave it the empty one. */
		bool is_new;
		struct map_entry *entry = inode ? map_insert(&list->lines, inode, &is_new) : NULL;
		if (entry)
			entry->value = (uint64_t)((is_new ? line : next) - text);
	}
}

static void read_list(struct socket_names *names, size_t index, uint32_t tid)
{
	struct socket_list *list = &names->lists[index];
	uint64_t start_ns = clock_now_ns();
	if (names->paid_ns > start_ns + TIME_ON_CREDIT_NS)
		return;
	char path[64];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/net/%s", tid, formats[index].file);
	map_clear(&list->lines);
	if (!pc_failed(file_load(AT_FDCWD, path, LIST_BYTES_LIMIT, &list->text)) &&
		list->text.size) {
		index_lines(list, &formats[index]);
		list->read_ns = start_ns;
	}
	names->paid_ns = PC_MAX(names->paid_ns, start_ns) +
		(clock_now_ns() - start_ns) * TIME_EARNED_PER_READING;
}

static const char *find_line(const struct socket_list *list, uint64_t inode)
{
	const struct map_entry *entry = map_find(&list->lines, inode);
	return entry ? list->text.bytes + entry->value : NULL;
}

/* Of the address in that column, which is ADDRESS:PORT in hexadecimal. */
static unsigned port_of(const char *line, unsigned column)
{
	const char *colon = strchr(find_column(line, column), ':');
	return colon ? (unsigned)strtoul(colon + 1, NULL, 16) : 0;
}

/* The kernel prints each 32 bits of an address as a number of this machine. */
static void put_address(struct buf *out, int family, const char *line, unsigned column)
{
	const char *text = find_column(line, column);
	uint32_t words[4] = { 0 };
	for (size_t at = 0; at < PC_MIN(strcspn(text, ":") / 8, PC_COUNT(words)); at++) {
		char digits[9] = { 0 };
		memcpy(digits, text + at * 8, 8);
		words[at] = (uint32_t)strtoul(digits, NULL, 16);
	}
	char address[INET6_ADDRSTRLEN] = "";
	inet_ntop(family, words, address, sizeof(address));
	buf_printf(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", address, port_of(line, column));
}

static bool put_addresses(
	struct buf *out, const struct list_format *format, const char *line, uint64_t inode)
{
	if (format->family == AF_UNIX) {
		const char *path = find_column(line, format->inode_column + 1);
		if (*path)
			buf_printf(out, "%" PRIu64 ",%s", inode, path);
		return *path;
	}
	if (!port_of(line, 1))
		return false;
	put_address(out, format->family, line, 1);
	if (port_of(line, 2)) {
		buf_puts(out, "->");
		put_address(out, format->family, line, 2);
	}
	return true;
}

static const char *current_line(
	struct socket_names *names, size_t index, uint32_t tid, uint64_t inode, uint64_t since_ns)
{
	const struct socket_list *list = &names->lists[index];
	const char *line = find_line(list, inode);
	/* A connection keeps its addresses, so an older list will do for it. */
	if (line && text_starts_with(formats[index].protocol, "TCP") && port_of(line, 2) &&
		list->read_ns + KEPT_NS >= since_ns)
		return line;
	if (list->read_ns < since_ns)
		read_list(names, index, tid);
	return list->read_ns >= since_ns ? find_line(list, inode) : NULL;
}

bool socket_names_put(struct socket_names *names, uint32_t tid, const char *protocol,
	uint64_t inode, uint64_t since_ns, struct buf *out)
{
	size_t index = 0;
	while (index < SOCKET_LIST_COUNT && !text_starts_with(protocol, formats[index].protocol))
		index++;
	const char *line =
		index < SOCKET_LIST_COUNT ? current_line(names, index, tid, inode, since_ns) : NULL;
	buf_printf(out, "%s:[", protocol);
	bool has_address = line && put_addresses(out, &formats[index], line, inode);
	if (!has_address)
		buf_decimal(out, inode, 0, ' ');
	buf_putc(out, ']');
	return has_address;
}

void socket_names_deinit(struct socket_names *names)
{
	for (size_t index = 0; index < SOCKET_LIST_COUNT; index++) {
		buf_deinit(&names->lists[index].text);
		map_deinit(&names->lists[index].lines);
	}
}
