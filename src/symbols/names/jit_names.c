/* The names of one runtime's functions. */
#include "symbols/names/jit_names.h"

#include "symbols/names/demangle.h"

static uint32_t add_text(struct intern *table, struct buf *text)
{
	const char *string = buf_string(text);
	return text->failed ? INTERN_NONE : intern_string(table, string);
}

static void add_variant(const char *raw, struct buf *full)
{
	PC_DEINIT(buf) struct buf variant = { 0 };
	demangle_jit(raw, NAME_VARIANT, &variant);
	if (variant.size)
		buf_printf(full, "{%s}", buf_string(&variant));
	full->failed |= variant.failed;
}

static const struct jit_brief *add_brief(struct jit_names *names, const char *raw, const char *full)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	demangle_jit(raw, NAME_BRIEF, &text);
	struct jit_brief *brief = NULL;
	uint32_t number =
		vec_reserve(&names->briefs, 1) ? add_text(&names->brief_texts, &text) : INTERN_NONE;
	if (number < names->briefs.count) {
		brief = names->briefs.items[number];
	} else if (number != INTERN_NONE) {
		struct jit_brief first = { intern_at(&names->brief_texts, number), full };
		brief = arena_copy(&names->arena, &first, sizeof(first));
		names->briefs.items[names->briefs.count++] = brief;
	}
	if (brief && brief->first_full != full)
		gauge_set(&brief->overloaded, true);
	return brief;
}

const char *jit_names_add(
	struct jit_names *names, const char *raw, const struct jit_brief **ret_brief)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	bool mangled = demangle_jit(raw, NAME_PARAMETERS, &text);
	if (mangled)
		add_variant(raw, &text);
	uint32_t number = add_text(&names->fulls, &text);
	if (number == INTERN_NONE)
		return NULL;
	const char *full = intern_at(&names->fulls, number);
	return !mangled || (*ret_brief = add_brief(names, raw, full)) ? full : NULL;
}

void jit_names_deinit(struct jit_names *names)
{
	intern_deinit(&names->fulls);
	intern_deinit(&names->brief_texts);
	vec_deinit(&names->briefs);
	arena_deinit(&names->arena);
}
