/* Whether this user can open an event here, found by trying. Threads: any. */
#pragma once

#include "sys/event/event.h"

/** From worst to best. */
enum event_access {
	ACCESS_UNSUPPORTED,
	ACCESS_DENIED,
	ACCESS_USER_SPACE, /* but not in the kernel */
	ACCESS_FULL,
};

enum event_access event_access_probe(const struct event_spec *spec);
