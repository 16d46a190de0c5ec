/* Names as people read them. */
#include "symbols/names/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/text.h"

enum {
	/* libiberty refuses C++ names over 1,024 bytes to spare the stack; ours takes twice that.
	 */
	DEEP_NAME_LIMIT = 2048,
	/* Back references let a short name grow exponentially. */
	OUTPUT_LIMIT = 1 << 16,
};

struct sink {
	struct buf *out;
	size_t written;
	jmp_buf too_long;
};

static void sink_add(const char *text, size_t length, void *context)
{
	struct sink *sink = context;
	sink->written += length;
	if (sink->written > OUTPUT_LIMIT)
		longjmp(sink->too_long, 1);
	buf_add(sink->out, text, length);
}

typedef int demangler_fn(const char *, int, demangle_callbackref, void *);

static bool try_demangler(demangler_fn *demangler, const char *name, int options, struct buf *out)
{
	size_t before = out->size;
	struct sink sink = { .out = out };
	if (setjmp(sink.too_long) == 0) {
		if (demangler(name, options, sink_add, &sink))
			return true;
	}
	out->size = before;
	return false;
}

static bool try_languages(const char *name, size_t length, struct buf *out)
{
	/* Rust goes first: its legacy names are valid C++ ones. */
	return try_demangler(rust_demangle_callback, name, DMGL_NO_OPTS, out) ||
		try_demangler(cplus_demangle_v3_callback, name,
			length <= DEEP_NAME_LIMIT ? DMGL_NO_RECURSE_LIMIT : DMGL_NO_OPTS, out);
}

void demangle_symbol(const char *raw, struct buf *out)
{
	size_t length = strcspn(raw + (*raw == '@'), "@") + (*raw == '@');
	bool mangled = raw[0] == '_' && (raw[1] == 'Z' || raw[1] == 'R');
	PC_AUTO_FREE char *name = mangled ? strndup(raw, length) : NULL;
	if (!name || !try_languages(name, length, out))
		buf_add(out, raw, length);
	if (text_ends_with(raw + length, "@plt"))
		buf_puts(out, "@plt");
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

void demangle_jit(const char *raw, struct buf *out)
{
	const char *function = after_v8_tier(raw);
	if (function) {
		buf_puts(out, "JS:");
		buf_puts(out, function);
	} else if (text_starts_with(raw, "_Z") || text_starts_with(raw, "_R")) {
		demangle_symbol(raw, out);
	} else {
		buf_add(out, raw, length_without_dotnet_tier(raw));
	}
}
