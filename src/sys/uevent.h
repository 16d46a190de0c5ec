/* The kernel's word that a CPU has come or gone. Containers may get none, and a suspend sends none.
 *
 * Threads: one at a time for each socket.
 */
#pragma once

#include "sys/machine.h"

struct cpu_uevent {
	int cpu;
	bool online;
};

/** A socket that polls readable when there is news, or -1 if there can be none. */
int uevent_open(void);

/** False in a user namespace, where the socket opens but may stay silent. */
bool uevent_is_reliable(const struct sys_roots *roots);

/** Takes the next change of a CPU, and skips other devices. False if none is waiting. */
bool uevent_next(int fd, struct cpu_uevent *ret);

/** Reads a message's first line, such as "online@/devices/system/cpu/cpu2". */
bool uevent_parse(const char *text, struct cpu_uevent *ret);
