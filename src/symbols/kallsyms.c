/* The lines of /proc/kallsyms. */
#include "symbols/kallsyms.h"

#include <string.h>

#include "symbols/hex.h"

static bool parse_line(const char *at, const char *end, struct kallsyms_line *ret)
{
	if (!hex_take(&at, end, &ret->address) || end - at < 4 || at[0] != ' ' || at[2] != ' ')
		return false;
	ret->type = at[1];
	ret->name = at + 3;
	ret->module = end;
	ret->module_length = 0;
	const char *name_end = end;
	if (end[-1] == ']') {
		const char *bracket = memrchr(ret->name, '[', (size_t)(end - ret->name));
		if (bracket && bracket > ret->name && (bracket[-1] == '\t' || bracket[-1] == ' ')) {
			ret->module = bracket + 1;
			ret->module_length = (size_t)(end - 1 - ret->module);
			name_end = bracket - 1;
		}
	}
	ret->name_length = (size_t)(name_end - ret->name);
	return ret->name_length > 0;
}

bool kallsyms_next(const char **at, const char *end, struct kallsyms_line *ret)
{
	while (*at < end) {
		const char *start = *at;
		const char *newline = memchr(start, '\n', (size_t)(end - start));
		*at = newline ? newline + 1 : end;
		if (parse_line(start, newline ? newline : end, ret))
			return true;
	}
	return false;
}
