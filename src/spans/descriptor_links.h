/* Reads what /proc says of one descriptor now. Threads: one at a time. */
#pragma once

#include "spans/descriptors.h"
#include "sys/socket_names.h"

/** A zeroed one is ready. */
struct descriptor_links {
	struct socket_names sockets;
	struct buf text;
};

/** How much a name says. One that says less never replaces one that says more. */
enum name_detail {
	DETAIL_OF_CALL,	 /* only what the call that made it tells */
	DETAIL_OF_INODE, /* a socket without its addresses */
	DETAIL_WHOLE,
};

struct descriptor_link {
	struct descriptor_name name; /* valid until the next reading */
	enum name_detail detail;
};

/** False if the descriptor is closed, or the thread has ended or may not be looked at. A socket's
 * addresses are from since_ns or later. It never waits for a file system. */
bool descriptor_links_read(struct descriptor_links *links, uint32_t tid, int fd, uint64_t since_ns,
	struct descriptor_link *ret);

/** Whether the descriptor is known to stay open across an exec. */
bool descriptor_survives_exec(uint32_t tid, int fd);

void descriptor_links_deinit(struct descriptor_links *links);
