/* D's names, through libiberty. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/hash.h"
#include "base/text.h"
#include "symbols/names/languages.h"
#include "symbols/names/shown.h"

enum { STACK_PER_BYTE = 512, GROWTH_LIMIT = 1 << 22 };

/** How far back a reference points: a number in base 26, whose last digit is in lower case. */
static size_t distance_of(const char *digits)
{
	size_t distance = 0;
	for (; isupper((unsigned char)*digits) && distance < MANGLED_LIMIT; digits++)
		distance = 26 * distance + (size_t)(*digits - 'A');
	return islower((unsigned char)*digits) ? 26 * distance + (size_t)(*digits - 'a') : 0;
}

/** libiberty builds a D name in memory and cannot be stopped, so its growth is bounded first. A
 * reference to a type repeats at most all that lies between the two. */
static bool may_explode(const char *name, size_t length)
{
	PC_AUTO_FREE size_t *grown = calloc(length + 1, sizeof(*grown)); /* before each byte */
	for (size_t at = 0; grown && at < length; at++) {
		size_t distance = name[at] == 'Q' ? distance_of(name + at + 1) : 0;
		bool to_type = distance <= at && !isdigit((unsigned char)name[at - distance]);
		grown[at + 1] = grown[at] + 1 + (to_type ? grown[at] - grown[at - distance] : 0);
		if (grown[at + 1] > GROWTH_LIMIT)
			return true;
	}
	return !grown;
}

static int demangle_whole(const char *name, int options, demangle_callbackref take, void *context)
{
	PC_AUTO_FREE char *text = dlang_demangle(name, options);
	/* Past the limit, take would not return, and the text would not be freed. */
	if (!text || strlen(text) > DEMANGLED_LIMIT)
		return false;
	/* The brackets of a postblit are a part of its name. */
	bool whole = options & DMGL_PARAMS || text_ends_with(text, ".this(this)");
	take(text, whole ? strlen(text) : shown_name_split(text).brief, context);
	return true;
}

bool dlang_put(const char *name, enum name_form form, struct buf *out)
{
	if (form == NAME_VARIANT)
		return true;
	size_t length = strcspn(name, ".");
	PC_AUTO_FREE char *stem = strndup(name, length);
	return stem && !may_explode(stem, length) &&
		libiberty_run(demangle_whole, stem, form == NAME_PARAMETERS ? DMGL_PARAMS : 0,
			STACK_PER_BYTE * length, out);
}

uint64_t dlang_key(const char *name, size_t length)
{
	const char *at = name + strlen("_D");
	while (isdigit((unsigned char)*at))
		at = after_counted_identifier(at, name + length);
	return hash_bytes(name, (size_t)(at - name));
}
