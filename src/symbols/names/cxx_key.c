/* Finds, without demangling, the part of a C++ name that all its overloads share.
 *
 * In the Itanium ABI a function is "_Z", its name, and then its parameters. The scan hashes the
 * name, but for what overloads may differ in: qualifiers, linkage, and the kind of a constructor.
 * It knows only the common productions, and stops at any other. Stopping early is safe, for it only
 * gives more names the same key; running on into the parameters would not be.
 */
#include "base/hash.h"
#include "base/text.h"
#include "symbols/names/languages.h"

static inline bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static inline bool is_lower(char byte)
{
	return byte >= 'a' && byte <= 'z';
}

static inline const char *after_byte(const char *at, const char *end, char last)
{
	while (at < end && *at++ != last)
		continue;
	return at;
}

/** Steps over "St", "S_" or "S1A_". */
static inline const char *after_substitution(const char *at, const char *end)
{
	return is_lower(at[1]) ? at + 2 : after_byte(at, end, '_');
}

/** Steps over a number or an enumerator, as in "Li5E" or "LNS_4KindE5E", or gives NULL. */
static const char *after_literal(const char *at, const char *end)
{
	at++;
	if (is_lower(*at))
		return after_byte(at, end, 'E');
	bool nested = *at == 'N';
	at += nested;
	do {
		if (!is_digit(*at) && *at != 'S')
			return NULL;
		bool is_std = at[0] == 'S' && at[1] == 't' && is_digit(at[2]);
		at = *at == 'S' && !is_std ? after_substitution(at, end) :
					     after_counted_identifier(at + (is_std ? 2 : 0), end);
	} while (nested && *at != 'E');
	at += nested;
	at += strspn(at, "n0123456789");
	return *at == 'E' ? at + 1 : NULL;
}

/** Steps over a part of a type that neither opens nor closes a list, or gives NULL. */
static inline const char *after_token(const char *at, const char *end)
{
	switch (*at) {
	case '0' ... '9':
		return after_counted_identifier(at, end);
	case 'a' ... 'z':
	case 'B':
	case 'K':
	case 'M':
	case 'O':
	case 'P':
	case 'R':
	case 'V':
		return at + 1;
	case 'S':
		return after_substitution(at, end);
	case 'A':
	case 'T':
		return is_digit(at[1]) || at[1] == '_' ? after_byte(at, end, '_') : NULL;
	case 'L':
		return after_literal(at, end);
	case 'D':
		return at[1] && strchr("pnisuo", at[1]) ? at + 2 : NULL;
	default:
		return NULL;
	}
}

/** Moves *place over the template arguments that start there. False if it has stopped in them. */
static bool skip_arguments(const char **place, const char *end)
{
	const char *at = *place;
	size_t depth = 0;
	do {
		const char *next = at + 1;
		if (*at == 'I' || *at == 'N' || *at == 'J' || *at == 'F')
			depth++;
		else if (*at == 'E')
			depth--;
		else if (!(next = after_token(at, end)))
			break;
		at = next;
	} while (depth && at < end);
	/* Many instances differ only in a lambda's type, which starts with the function around it.
	 */
	if (depth && *at == 'Z')
		for (at += strspn(at, "ZNKL"); is_digit(*at);)
			at = after_counted_identifier(at, end);
	*place = at;
	return !depth;
}

/** Adds an operator, a constructor or a destructor, with the arguments if it is a template. */
static uint64_t add_special(uint64_t key, const char *at, const char *end)
{
	/* These operators read like their binary twins, which follow them here. */
	static const char twins[][4] = { "ngmi", "pspl", "deml", "adan" };
	const char *code = at, *arguments = at + 2;
	if (end - at < 2)
		return key;
	if (is_lower(*at)) {
		for (size_t i = 0; i < PC_COUNT(twins); i++)
			if (memcmp(at, twins[i], 2) == 0)
				code = twins[i] + 2;
		key = hash_combine(key, hash_bytes(code, 2));
	} else if ((*at == 'C' || *at == 'D') && is_digit(at[1])) {
		key = hash_combine(key, (uint64_t)*at);
	} else {
		return key;
	}
	const char *after = arguments;
	if (*after != 'I')
		return key;
	skip_arguments(&after, end);
	return hash_combine(key, hash_bytes(arguments, (size_t)(after - arguments)));
}

/** A name in a class or a namespace. A static one has an "L" before its last part, so that is
 * hashed by itself. */
static uint64_t key_of_nested(const char *at, const char *end)
{
	while (*at == 'K' || *at == 'V' || *at == 'r' || *at == 'R' || *at == 'O')
		at++;
	const char *first = at, *scope_end = at, *last = at;
	bool known = true;
	while (known) {
		if (is_digit(*at) || (*at == 'L' && is_digit(at[1]))) {
			scope_end = at;
			last = at + (*at == 'L');
			at = after_counted_identifier(last, end);
		} else if (*at == 'S') {
			at = after_substitution(at, end);
		} else if (*at == 'B') {
			at = after_counted_identifier(at + 1, end);
		} else if (*at == 'I') {
			known = skip_arguments(&at, end);
		} else {
			break;
		}
	}
	uint64_t key = hash_combine(hash_bytes(first, (size_t)(scope_end - first)),
		hash_bytes(last, (size_t)(at - last)));
	return known && *at != 'E' ? add_special(key, at, end) : key;
}

uint64_t cxx_key(const char *name, size_t length)
{
	const char *at = name + strlen("_Z"), *end = name + length;
	/* What is local to a function, as a lambda is, gets the key of that function. */
	while (*at == 'Z' || *at == 'L')
		at++;
	if (*at == 'N')
		return key_of_nested(at + 1, end);
	if (at[0] == 'S' && at[1] == 't')
		at += at[2] == 'L' ? 3 : 2;
	if (is_lower(*at))
		return add_special(0, at, end);
	/* Thunks and tables are always shown in full. */
	if (!is_digit(*at))
		return hash_bytes(name, length);
	/* With its length left out, a plain function has the key of a C function of that name. */
	const char *after = after_counted_identifier(at, end);
	while (at < after && is_digit(*at))
		at++;
	if (*after == 'I')
		skip_arguments(&after, end);
	return hash_bytes(at, (size_t)(after - at));
}

/** Where the plain identifiers end with which a nested name starts, or NULL for another name. */
static const char *after_scopes(const char *name)
{
	if (!text_starts_with(name, "_ZN"))
		return NULL;
	const char *at = name + strlen("_ZN"), *end = name + strlen(name);
	while (is_digit(*at))
		at = after_counted_identifier(at, end);
	return at;
}

bool cxx_may_be_static(const char *name)
{
	/* "L" marks a static function, also where it only holds a lambda that a template takes. */
	for (const char *at = name; (at = strstr(at, "ZL")); at++)
		if (at == name + 1 || is_digit(at[2]))
			return true;
	const char *after = after_scopes(name);
	return (after && *after == 'L') || strstr(name, "_GLOBAL__N");
}

bool cxx_is_java(const char *name)
{
	/* "J" announces a return type, which C++ gives only for templates. */
	return text_starts_with(after_scopes(name) ?: "", "EJ");
}
