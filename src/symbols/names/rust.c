/* Rust's names, legacy and v0, through libiberty. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/hash.h"
#include "symbols/names/languages.h"

/* A legacy name ends with "17h", a hash of 16 digits, and "E". */
enum { HASH_PART_LENGTH = 20, SHOWN_DIGITS = 8 };

/** Where the last part of a legacy name starts, or NULL. */
static const char *find_hash(const char *name, size_t length)
{
	/* Endings such as ".llvm.123" may follow it. */
	for (; length >= strlen("_ZN") + HASH_PART_LENGTH;) {
		const char *part = name + length - HASH_PART_LENGTH;
		if (name[length - 1] == 'E')
			return memcmp(part, "17h", 3) == 0 ? part : NULL;
		const char *dot = memrchr(name, '.', length);
		length = dot ? (size_t)(dot - name) : 0;
	}
	return NULL;
}

bool rust_claims(const char *name, size_t length)
{
	if (name[1] == 'R')
		return true;
	const char *part = name[1] == 'Z' && name[2] == 'N' ? find_hash(name, length) : NULL;
	return part && strspn(part + 3, "0123456789abcdef") == 16;
}

/** Whether a binder such as for<'a> is announced here, with a count of over three digits in
 * base 62. */
static bool is_huge_binder(const char *at)
{
	size_t digits = 0;
	while (*at == 'G' && isalnum((unsigned char)at[1 + digits]))
		digits++;
	return digits > 3 && at[1 + digits] == '_' && (at[-1] == 'F' || at[-1] == 'D');
}

/** libiberty counts through a binder's lifetimes even where it prints nothing. The same letters may
 * be part of a hash or an identifier: only then is the name still valid with a digit for the "G".
 */
static bool has_huge_binder(const char *name)
{
	PC_DEINIT(buf) struct buf trial = { 0 };
	PC_DEINIT(buf) struct buf ignored = { 0 };
	for (const char *at = name; (at = strchr(at + 1, 'G'));) {
		if (!is_huge_binder(at))
			continue;
		if (!trial.size)
			buf_add(&trial, name, strlen(name) + 1);
		if (trial.failed)
			return true;
		trial.bytes[at - name] = '9';
	}
	return trial.size &&
		!libiberty_run(rust_demangle_callback, trial.bytes, DMGL_NO_OPTS, 0, &ignored);
}

/** libiberty bounds its own depth for Rust. */
static bool put_with_options(const char *name, int options, struct buf *out)
{
	return !has_huge_binder(name) &&
		libiberty_run(rust_demangle_callback, name, options, 0, out);
}

/** libiberty 2.40 prints a constant of over 64 bits from one byte too late: as "0x23..._" for
 * 0x123... */
static void mend_wide_constants(const char *name, char *text, size_t size)
{
	for (char *at = text, *end = text + size; (at = memmem(at, (size_t)(end - at), "0x", 2));) {
		char *digits = at += 2;
		while (at < end && isxdigit((unsigned char)*at))
			at++;
		size_t length = (size_t)(at - digits) + 1;
		const char *source = length > 16 && at < end && *at == '_' ?
			memmem(name + 1, strlen(name + 1), digits, length) :
			NULL;
		if (source)
			memcpy(digits, source - 1, length);
	}
}

bool rust_put(const char *name, enum name_form form, struct buf *out)
{
	if (form != NAME_VARIANT) {
		size_t start = out->size;
		if (!put_with_options(name, DMGL_NO_OPTS, out))
			return false;
		if (name[1] == 'R' && out->size > start)
			mend_wide_constants(name, out->bytes + start, out->size - start);
		return true;
	}
	if (name[1] == 'Z') {
		buf_add(out, find_hash(name, strlen(name)) + strlen("17"), 1 + SHOWN_DIGITS);
		return true;
	}
	/* A v0 name spells out its instance. Only the versions of its crates are not shown. */
	PC_DEINIT(buf) struct buf verbose = { 0 };
	if (!put_with_options(name, DMGL_VERBOSE, &verbose) || verbose.failed)
		return false;
	buf_putc(out, 'h');
	buf_hex(out, (uint32_t)hash_bytes(verbose.bytes, verbose.size), SHOWN_DIGITS, '0');
	return true;
}

/* The key of a v0 name leaves out what may differ between two versions of a crate: its hash
 * "Cs..._", the number "s..._" of an impl, and the back references "B..._". It leaves out crates'
 * names too, since a name may end with that of the crate which has instantiated it, and that is not
 * shown.
 *
 * The scan does not parse, so it takes the type "s" for a number too. That is safe, since it does
 * so in all the names that read alike. */

enum v0_token { V0_TAG, V0_END, V0_IDENTIFIER, V0_NUMBER, V0_DISAMBIGUATOR, V0_CRATE, V0_CONSTANT };

static inline enum v0_token v0_token_at(const char *at)
{
	static const uint8_t tokens[256] = { ['\0'] = V0_END,
		['@'] = V0_END,
		['.'] = V0_END,
		['0' ... '9'] = V0_IDENTIFIER,
		['B'] = V0_NUMBER,
		['G'] = V0_NUMBER,
		['L'] = V0_NUMBER,
		['s'] = V0_DISAMBIGUATOR,
		['C'] = V0_CRATE,
		['K'] = V0_CONSTANT,
		['j'] = V0_CONSTANT };
	return tokens[(unsigned char)*at];
}

static inline const char *after_number(const char *at, const char *end)
{
	while (*at != '_' && at < end)
		at++;
	return at + (at < end);
}

/** There are many to a name, so each counts only by its length and two bytes. */
static inline uint64_t add_to_key(uint64_t key, const char *start, const char *end)
{
	const unsigned char *bytes = (const unsigned char *)start;
	size_t length = (size_t)(end - start);
	return (key + length + ((uint64_t)bytes[length / 2] << 16) +
		       ((uint64_t)bytes[length - 1] << 24)) *
		0x9e3779b97f4a7c15ULL;
}

static uint64_t key_of_v0(const char *at, const char *end)
{
	for (uint64_t key = 0;;) {
		while (v0_token_at(at) == V0_TAG)
			key = 9 * key + (unsigned char)*at++;
		const char *start = at++;
		enum v0_token token = v0_token_at(start);
		if (token == V0_IDENTIFIER) {
			at = after_counted_identifier(start, end);
			key = add_to_key(key, start, at);
		} else if (token == V0_NUMBER) {
			at = after_number(at, end);
		} else if (token == V0_CRATE) {
			const char *mark = *at == 's' ? memchr(at, '_', (size_t)(end - at)) : NULL;
			at = after_counted_identifier(mark ? mark + 1 : at, end);
		} else if (token == V0_DISAMBIGUATOR) {
			at = after_number(at, end);
			/* A closure has an empty identifier. */
			if (*at == '0')
				key = add_to_key(key, start + 1, at) + (unsigned char)start[1];
		} else if (token == V0_CONSTANT) {
			/* It has a type, and a value in hexadecimal. An array's length has no "K".
			 */
			const char *after = at + (*start == 'K' && islower((unsigned char)*at));
			after += strspn(after, "n0123456789abcdef");
			at = *after == '_' ? after : at;
			key = add_to_key(key, start, at);
		} else {
			return hash_u64(key);
		}
	}
}

uint64_t rust_key(const char *name, size_t length)
{
	if (name[1] == 'Z')
		return hash_bytes(name, (size_t)(find_hash(name, length) - name));
	return key_of_v0(name + strlen("_R"), name + length);
}
