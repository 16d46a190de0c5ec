/* The addresses of sockets, from the lists under /proc/PID/net.
 *
 * A list has every socket of its protocol and can take long to read, so the last one is kept, and
 * reading takes at most a twentieth of the time. Threads: one at a time.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"

#define SOCKET_LIST_COUNT 5

/** A zeroed one is empty. */
struct socket_names {
	struct socket_list {
		struct buf text;
		struct map lines; /* from an inode to the offset of its line */
		uint64_t read_ns;
	} lists[SOCKET_LIST_COUNT];
	uint64_t paid_ns; /* by then, the time spent on reading has been earned */
};

/** Appends "TCP:[10.0.0.1:80->10.0.0.2:40000]" or "UNIX-STREAM:[4711,/run/a.sock]", as of since_ns
 * or later, and gives true. Where there is no address it appends "TCP:[4711]". protocol is what the
 * socket's attribute system.sockprotoname holds, and tid is a thread in its network namespace. */
bool socket_names_put(struct socket_names *names, uint32_t tid, const char *protocol,
	uint64_t inode, uint64_t since_ns, struct buf *out);

void socket_names_deinit(struct socket_names *names);
