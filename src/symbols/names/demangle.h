/* Names as people read them: C++, Rust, D, OCaml and Java. For Ada, see ada.h. Threads: any. */
#pragma once

#include "base/buf.h"

enum name_form {
	NAME_BRIEF,	 /* "Cart::total" */
	NAME_PARAMETERS, /* "Cart::total(int) const"; the brief form if the name holds none */
	/** What else tells apart functions that read alike, such as the hash of an instance of a
	 * Rust generic. Mostly empty. It is alike for all the clones that a compiler makes of one.
	 */
	NAME_VARIANT,
};

/** Appends a form of a linker's name, without its symbol version. A name that is not mangled, or
 * that cannot be demangled safely, stands for itself, and the result is then false. */
bool demangle_symbol(const char *raw, enum name_form form, struct buf *out);

/** The same for a name from a perf map or a jitdump, which may also be a JVM's signature. The mark
 * of a compiler tier is left out. */
bool demangle_jit(const char *raw, enum name_form form, struct buf *out);

/** False for most names that are not mangled, and cheap. */
bool demangle_may_apply(const char *raw);

/** A number that is equal for linker's names whose brief forms are equal, and seldom for others. It
 * costs a small part of what demangling does. */
uint64_t demangle_key(const char *raw);

/** If not, NAME_PARAMETERS gives the brief form. */
bool demangle_may_have_parameters(const char *raw);

/** Whether two compilation units may each have a function of their own under this linker's name.
 * If not, all symbols of that name are copies of one function. */
bool demangle_may_be_static(const char *raw);
