/* Tells which language has mangled a name, and takes off what linkers and runtimes add to it. */
#include "symbols/names/demangle.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbols/names/languages.h"

struct language {
	language_put *put;
	uint64_t (*key)(const char *name, size_t length);
	bool (*may_be_static)(const char *name); /* NULL if none is */
	bool has_parameters;
};

/** The language that a name's start points to, or NULL. */
static inline const struct language *language_of(const char *name, size_t length)
{
	static const struct language cxx = { cxx_put, cxx_key, cxx_may_be_static, true },
				     rust = { rust_put, rust_key },
				     dlang = { dlang_put, dlang_key, .has_parameters = true },
				     ocaml = { ocaml_put, ocaml_key };
	if (length < 4 || length > MANGLED_LIMIT)
		return NULL;
	if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
		return rust_claims(name, length) ? &rust : &cxx;
	if (name[0] == '_' && name[1] == 'D')
		return &dlang;
	return memcmp(name, "caml", 4) == 0 && isupper((unsigned char)name[4]) ? &ocaml : NULL;
}

/** Whether what follows a single "@" looks like GLIBC_2.2.5 or GLIBC_PRIVATE. Assemblers and other
 * languages allow "@" within a name too. */
static bool is_version(const char *text)
{
	bool has_parts = false, has_digit = false, has_lower = false;
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (!isalnum(*at) && !strchr("_.-", *at))
			return false;
		has_parts |= *at == '_' || *at == '.';
		has_digit |= isdigit(*at) != 0;
		has_lower |= islower(*at) != 0;
	}
	return isalpha((unsigned char)*text) && has_parts && (has_digit || !has_lower);
}

/** The length of a name without its symbol version, and without the "@plt" of a stub. */
static inline size_t bare_length(const char *raw)
{
	const char *mark = strchrnul(raw, '@');
	if (PC_LIKELY(!*mark))
		return (size_t)(mark - raw);
	size_t length = strlen(raw) - (text_ends_with(mark, "@plt") ? strlen("@plt") : 0);
	PC_AUTO_FREE char *version =
		strndup(mark + 1, length - PC_MIN(length, (size_t)(mark - raw) + 1));
	bool versioned = version && mark > raw &&
		(*version == '@' ? version[1] && !strchr(version + 1, '@') : is_version(version));
	return versioned ? (size_t)(mark - raw) : length;
}

static bool try_put(language_put *put, const char *name, enum name_form form, struct buf *out)
{
	size_t before = out->size;
	if (put(name, form, out))
		return true;
	out->size = before;
	return false;
}

bool demangle_symbol(const char *raw, enum name_form form, struct buf *out)
{
	size_t length = bare_length(raw);
	const struct language *language = language_of(raw, length);
	PC_AUTO_FREE char *name = language ? strndup(raw, length) : NULL;
	bool mangled = name && try_put(language->put, name, form, out);
	if (form == NAME_VARIANT)
		return mangled;
	if (!mangled)
		buf_add(out, raw, length);
	if (text_ends_with(raw + length, "@plt"))
		buf_puts(out, "@plt");
	return mangled;
}

bool demangle_may_apply(const char *raw)
{
	return (*raw == '_' || *raw == 'c') && language_of(raw, strlen(raw));
}

uint64_t demangle_key(const char *raw)
{
	size_t length = bare_length(raw);
	const struct language *language = language_of(raw, length);
	return language ? language->key(raw, length) : hash_bytes(raw, length);
}

bool demangle_may_have_parameters(const char *raw)
{
	const struct language *language = language_of(raw, bare_length(raw));
	return language && language->has_parameters;
}

bool demangle_may_be_static(const char *raw)
{
	const struct language *language = language_of(raw, bare_length(raw));
	return !language || (language->may_be_static && language->may_be_static(raw));
}

/** What follows V8's prefix and tier mark, or NULL. */
static const char *after_v8_tier(const char *raw)
{
	static const char *const prefixes[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:"
	};
	for (size_t i = 0; i < PC_COUNT(prefixes); i++) {
		if (!text_starts_with(raw, prefixes[i]))
			continue;
		const char *name = raw + strlen(prefixes[i]);
		return name + strspn(name, "~^+*'");
	}
	return NULL;
}

static size_t length_without_dotnet_tier(const char *raw)
{
	static const char *const tiers[] = { "[QuickJitted]", "[Optimized", "[MinOptJitted]",
		"[Instrumented", "[Tier0", "[Tier1", "[PreJIT]", "[ReadyToRun]" };
	const char *bracket = strrchr(raw, '[');
	if (bracket && bracket > raw && bracket[-1] == ')' && text_ends_with(bracket, "]"))
		for (size_t i = 0; i < PC_COUNT(tiers); i++)
			if (text_starts_with(bracket, tiers[i]))
				return (size_t)(bracket - raw);
	return strlen(raw);
}

bool demangle_jit(const char *raw, enum name_form form, struct buf *out)
{
	size_t start = out->size;
	if (*raw == 'L' && try_put(jvm_put, raw, form, out)) {
		jvm_trim_hidden_class(form, out, start);
		return true;
	}
	if (demangle_may_apply(raw))
		return demangle_symbol(raw, form, out);
	if (form == NAME_VARIANT)
		return false;
	const char *function = after_v8_tier(raw);
	if (function) {
		buf_puts(out, "JS:");
		buf_puts(out, function);
		return false;
	}
	buf_add(out, raw, length_without_dotnet_tier(raw));
	return jvm_trim_hidden_class(form, out, start);
}
