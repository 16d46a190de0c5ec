/* The users of this machine. */
#include "sys/user_id.h"

#include <pwd.h>

#include "base/parse.h"

struct pc_error *user_find(const char *user, uint32_t *ret_uid)
{
	struct passwd entry, *found = NULL;
	char strings[4096];
	uint64_t uid = 0;
	if (pc_failed(parse_u64(user, 0, UINT32_MAX - 1, &uid))) {
		if (getpwnam_r(user, &entry, strings, sizeof(strings), &found) || !found)
			return pc_error_new(
				PC_ERROR_USAGE, PC_NO_REMEDY, "there is no user '%s'", user);
		uid = found->pw_uid;
	}
	*ret_uid = (uint32_t)uid;
	return NULL;
}
