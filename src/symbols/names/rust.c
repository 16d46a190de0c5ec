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

/** libiberty bounds its own depth for Rust. */
static bool put_with_options(const char *name, int options, struct buf *out)
{
	return libiberty_run(rust_demangle_callback, name, options, 0, out);
}

bool rust_put(const char *name, enum name_form form, struct buf *out)
{
	if (form != NAME_VARIANT)
		return put_with_options(name, DMGL_NO_OPTS, out);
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

uint64_t rust_key(const char *name, size_t length)
{
	if (name[1] == 'Z')
		return hash_bytes(name, (size_t)(find_hash(name, length) - name));
	/* The identifiers alone: a crate's hash, "Cs..._", also moves back references, "B..._". */
	uint64_t key = 0;
	for (const char *at = name, *end = name + length; at < end && *at != '.';) {
		const char *next = at + 1;
		if (*at == 'B' || (*at == 'C' && at[1] == 's')) {
			next = memchr(at, '_', (size_t)(end - at)) ?: end;
		} else if (isdigit((unsigned char)*at)) {
			next = after_counted_identifier(at, end);
			key = hash_combine(key, hash_bytes(at, (size_t)(next - at)));
		}
		at = next;
	}
	return key;
}
