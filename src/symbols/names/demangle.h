/* Names as people read them. Threads: any. */
#pragma once

#include "base/buf.h"

/** Appends a linker's name: C++ without parameters, Rust without its hash, and either without a
 * symbol version. Any other name, or one too long to demangle safely, is appended as it is. */
void demangle_symbol(const char *raw, struct buf *out);

/** Appends a JIT runtime's name without the mark of its compiler tier. */
void demangle_jit(const char *raw, struct buf *out);
