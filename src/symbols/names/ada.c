/* Ada's names as GNAT encodes them, through libiberty. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "symbols/names/languages.h"

bool demangle_ada(const char *raw, struct buf *out)
{
	/* A dot starts the number of a nested subprogram, or the ending of a clone. */
	PC_AUTO_FREE char *stem = strndup(raw, strcspn(raw, ".@"));
	/* libiberty's buffer has room for one attribute, such as "SR" for 'Read, and no more. */
	const char *attribute = stem ? strpbrk(stem, "SD") : NULL;
	if (!stem || (attribute && strpbrk(attribute + 1, "SD")))
		return false;
	PC_AUTO_FREE char *name = ada_demangle(stem, DMGL_NO_OPTS);
	if (*name == '<')
		return false;
	buf_puts(out, name);

	/* The second overload and those after it end with their number. */
	const char *number = strrchr(stem, '_');
	if (number && number > stem && number[-1] == '_' && isdigit((unsigned char)number[1]))
		buf_printf(out, " [%.*s]", (int)strspn(number + 1, "0123456789"), number + 1);
	if (strstr(raw, "@plt"))
		buf_puts(out, "@plt");
	return true;
}
