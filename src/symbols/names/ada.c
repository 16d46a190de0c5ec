/* Ada's names as GNAT encodes them, through libiberty. */
#include "symbols/names/ada.h"

#include <ctype.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/hash.h"
#include "base/text.h"

/** What a subprogram that is a unit by itself starts with. */
#define SUBPROGRAM_PREFIX "_ada_"

static const char *without_prefix(const char *raw)
{
	return raw + (text_starts_with(raw, SUBPROGRAM_PREFIX) ? strlen(SUBPROGRAM_PREFIX) : 0);
}

bool ada_may_have_encoded(const char *raw)
{
	return without_prefix(raw) != raw || (islower((unsigned char)*raw) && strstr(raw, "__"));
}

/** Ada's identifiers are put in lower case, and never hold two underscores or end with one. */
static uint64_t hash_of_root(const char *name)
{
	const unsigned char *at = (const unsigned char *)name;
	while (islower(*at) || isdigit(*at) || (*at == '_' && (islower(at[1]) || isdigit(at[1]))))
		at++;
	return hash_bytes(name, (size_t)((const char *)at - name));
}

struct ada_units ada_units_find(const struct symtab *table, struct arena *arena)
{
	PC_DEINIT(vec) struct u64_vec roots = { 0 };
	bool is_ada = false, whole = true;
	vec_for_each (entry, &table->entries) {
		const char *name = symtab_name(table, entry), *root = without_prefix(name);
		is_ada |= text_starts_with(name, "__gnat_");
		if (!islower((unsigned char)*root))
			continue;
		/* A package has a flag that it is elaborated. The binder gives each unit checksums
		 * of its specification and its body. */
		const char *mark = root + strcspn(root, "EBS");
		bool is_flag = strcmp(mark - 1, "_E") == 0;
		is_ada |= is_flag;
		if (root != name || is_flag || (*mark && *mark != 'E' && !mark[1]))
			whole &= vec_push(&roots, hash_of_root(root));
	}
	vec_for_each (offset, &table->unit_names) {
		const char *file = text_base_name(table->strings.bytes + *offset);
		if (text_ends_with(file, ".adb") || text_ends_with(file, ".ads")) {
			is_ada = true;
			whole &= vec_push(&roots, hash_of_root(file));
		}
	}
	vec_sort(&roots, compare_u64);
	const uint64_t *hashes = is_ada && whole && roots.count ?
		arena_copy(arena, roots.items, roots.count * sizeof(*hashes)) :
		NULL;
	return (struct ada_units){ hashes, hashes ? roots.count : 0 };
}

bool ada_units_hold(const struct ada_units *units, const char *raw)
{
	uint64_t hash = hash_of_root(without_prefix(raw));
	return units->count &&
		bsearch(&hash, units->hashes, units->count, sizeof(hash), compare_u64);
}

bool ada_decode(const char *raw, struct buf *out)
{
	/* A dot starts the number of a nested subprogram, or the ending of a clone. */
	PC_AUTO_FREE char *stem = strndup(raw, strcspn(raw, ".@"));
	/* libiberty's buffer has room for one attribute, such as "SR" for 'Read, and no more. */
	const char *attribute = stem ? strpbrk(stem, "SD") : NULL;
	if (!stem || (attribute && strpbrk(attribute + 1, "SD")))
		return false;
	PC_AUTO_FREE char *name = ada_demangle(stem, DMGL_NO_OPTS);
	if (*name == '<')
		return false;
	buf_puts(out, name);

	/* The second overload and those after it end with their number. */
	const char *number = strrchr(stem, '_');
	if (number && number > stem && number[-1] == '_' && isdigit((unsigned char)number[1]))
		buf_printf(out, "{%.*s}", (int)strspn(number + 1, "0123456789"), number + 1);
	if (strstr(raw, "@plt"))
		buf_puts(out, "@plt");
	return true;
}
