/* Each language's mangling, for demangle.c.
 *
 * A function of the type language_put appends a form of a name that has no symbol version. If the
 * name is not its language's or passes a limit, it is false, and what it appended is void.
 * A language's key is as demangle_key() describes; the byte after its name is NUL or "@". Threads:
 * any. */
#pragma once

#include <ctype.h>

#include "symbols/names/demangle.h"

enum {
	MANGLED_LIMIT = 16 << 10,
	/* Back references let a short name grow exponentially. */
	DEMANGLED_LIMIT = 64 << 10,
};

typedef bool language_put(const char *name, enum name_form form, struct buf *out);

language_put cxx_put, rust_put, dlang_put, ocaml_put, jvm_put;

uint64_t cxx_key(const char *name, size_t length);
uint64_t rust_key(const char *name, size_t length);
uint64_t dlang_key(const char *name, size_t length);
uint64_t ocaml_key(const char *name, size_t length);

/** Whether a name is Rust's. Its legacy names are valid C++ ones too. */
bool rust_claims(const char *name, size_t length);

/** Whether a C++ name shows that only its own unit can use it. */
bool cxx_may_be_static(const char *name);

/** Whether a C++ name is that of a method which gcj compiled. */
bool cxx_is_java(const char *name);

/** Takes what differs from run to run out of a JVM's name, which starts at start. A lambda's class
 * is called "Shop$$Lambda$14/0x7f3a2c000a08": the brief form is "Shop$$Lambda", and the other keeps
 * the counter. False if the name is of no such class. */
bool jvm_trim_hidden_class(enum name_form form, struct buf *name, size_t start);

/** Where an identifier ends that has its length before it, as "4main" does; at most at end,
 * which is not a digit. */
static inline const char *after_counted_identifier(const char *at, const char *end)
{
	size_t length = 0;
	for (unsigned digit; (digit = (unsigned char)*at - '0') < 10 && length < MANGLED_LIMIT;
		at++)
		length = 10 * length + digit;
	return at + PC_MIN(length, (size_t)(end - at));
}

/* libiberty.c */

enum { SPARE_STACK_BYTES = 256 << 10 }; /* on any thread */

/** One of libiberty's demanglers that hand out their text in pieces. */
typedef int libiberty_fn(const char *name, int options,
	void (*take)(const char *text, size_t length, void *context), void *context);

/** Appends what a demangler makes of a name, up to DEMANGLED_LIMIT. stack_bytes is the most that it
 * may need: where that is more than SPARE_STACK_BYTES, it runs on a thread of its own. */
bool libiberty_run(libiberty_fn *demangler, const char *name, int options, size_t stack_bytes,
	struct buf *out);
