/* Tells an x32 process by the paths that its ABI prescribes, since files are not read here. */
#include "tasks/x32.h"

#include <string.h>

#include "symbols/vdso.h"

static bool is_of_x32(const char *path)
{
	static const char *const marks[] = { "/libx32/", "-gnux32/", "/ld-linux-x32.",
		"/ld-musl-x32." };
	for (size_t i = 0; i < PC_COUNT(marks); i++)
		if (strstr(path, marks[i]))
			return true;
	return false;
}

void x32_set_vdso_apart(const struct space *space, struct mapping *mapping)
{
	const struct binary_id *id = mapping->object->id;
	if (id->kind != BINARY_VDSO || !vdso_is_32_bit(id))
		return;
	for (const struct mapping *each = space_next(space, 0); each;
		each = space_next(space, each->end))
		if (is_of_x32(each->object->path))
			mapping->pgoff = mapping->start;
}
