/* Debug files that only a process in a container can see. Threads: any that may block. */
#pragma once

#include "capture/track/workers/mapped_file.h"

/** Whether the process has other mounts or another root than we have. */
bool container_holds(struct mount_guard *guard, const struct sighting *where);

/** A descriptor of the separate debug file of fd, which has id's build id, as the process sees it.
 * -1 if there is none, or if a report would find one anyway. */
int container_open_debug(struct mount_guard *guard, const struct sighting *where,
	const struct binary_id *id, int fd);
