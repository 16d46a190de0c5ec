/* dlopen() with a table of symbols. */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

struct pc_error *library_load(const char *soname, const char *package,
	const struct library_symbol *symbols, size_t count, void *table)
{
	void *handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
	size_t found = 0;
	for (; handle && found < count; found++) {
		void *function = dlsym(handle, symbols[found].name);
		if (!function)
			break;
		memcpy((char *)table + symbols[found].offset, &function, sizeof(function));
	}
	if (handle && found == count)
		return NULL;
	return pc_error_advise(pc_error_new(PC_ERROR_UNSUPPORTED, PC_NO_REMEDY,
				       "cannot load %s: %s", soname, dlerror()),
		"install it (Debian: %s)", package);
}
