/* OCaml's names: "caml", a module, a separator, a function, and a number that makes it unique.
 *
 * The separator is "__" up to OCaml 5.0, and "." or, on some systems, "$" since. Other bytes than
 * letters and digits are written "$xx", or "$$xx" where "$" separates. "__" also joins a library
 * to its modules in all versions.
 */
#include "base/hash.h"
#include "base/text.h"
#include "symbols/hex.h"
#include "symbols/names/languages.h"

#define PREFIX_LENGTH strlen("caml")

static size_t length_without_number(const char *name, size_t length)
{
	size_t digits_at = length;
	while (digits_at && isdigit((unsigned char)name[digits_at - 1]))
		digits_at--;
	return digits_at && digits_at < length && name[digits_at - 1] == '_' ? digits_at - 1 :
									       length;
}

/** Flambda 2 ends a function with two numbers and "_code". */
static size_t stem_length(const char *name, size_t length)
{
	size_t before_code = length - strlen("_code");
	if (memcmp(name + before_code, "_code", strlen("_code")) == 0 &&
		length_without_number(name, before_code) < before_code)
		length = length_without_number(name, before_code);
	return length_without_number(name, length);
}

static const char *separator_of(const char *name)
{
	if (strchr(name, '.'))
		return ".";
	const char *dollar = strchr(name, '$'), *word = dollar;
	/* The first "$" separates if it follows a module, whose name starts with a capital. */
	while (word && word > name && (word[-1] != '_' || word[-2] != '_'))
		word--;
	return word && isupper((unsigned char)*word) ? "$" : "__";
}

static bool take_escape(const char **at, const char *end, const char *mark, struct buf *out)
{
	const char *digits = *at + strlen(mark), *after = digits;
	uint64_t byte;
	if (!text_starts_with(*at, mark) || end - digits < 2 ||
		!hex_take(&after, digits + 2, &byte) || after != digits + 2 || !byte)
		return false;
	buf_putc(out, (char)byte);
	*at = after;
	return true;
}

bool ocaml_put(const char *name, enum name_form form, struct buf *out)
{
	const char *at = name + PREFIX_LENGTH, *end = name + stem_length(name, strlen(name));
	const char *separator = separator_of(at), *first = strstr(at, separator);
	/* Only the code that starts a module has no number. C names may look like the rest. */
	size_t entry_length = strlen(separator) + strlen("entry");
	if (!first || first + strlen(separator) >= end ||
		(!*end &&
			!(text_ends_with(first, "entry") &&
				text_starts_with(end - entry_length, separator))))
		return false;
	if (form == NAME_VARIANT) {
		buf_puts(out, end + !!*end);
		return true;
	}
	while (at < end) {
		if (take_escape(&at, end, *separator == '$' ? "$$" : "$", out))
			continue;
		bool joins = text_starts_with(at, "__") && at + 2 < end &&
			(at < first || *separator == '_');
		buf_putc(out, joins || (*at == '$' && *separator == '$') ? '.' : *at);
		at += joins ? 2 : 1;
	}
	return true;
}

uint64_t ocaml_key(const char *name, size_t length)
{
	return hash_bytes(name, stem_length(name, length));
}
