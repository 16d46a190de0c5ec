/* C++ names, and those of gcj, through libiberty.
 *
 * A hostile name can make libiberty overrun its stack, or work for years without any output. Each
 * way to do so needs many of some letters, so a count of letters clears nearly all names at once.
 */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/hash.h"
#include "symbols/names/languages.h"

enum {
	/* Its tables take 72 bytes for each byte of a name, and a byte can nest a call or two. */
	STACK_PER_BYTE = 512,
	/* It keeps 16 bytes for each pair of a template and a reference, and may count both twice.
	 */
	STACK_PER_PAIR = 64,
	/* With so few back references, a name cannot expand to more than NODE_LIMIT. */
	FEW_BACK_REFERENCES = 24,
	NODE_LIMIT = 1 << 22,
	RETRY_LIMIT = 12,
};

/** Upper bounds: the same letters within identifiers count too. */
struct census {
	size_t length, templates, references, back_references;
	size_t retries; /* template parameters with arguments, after a conversion operator */
	bool has_pack;
};

/** Looser bounds from single letters, at an eighth of the cost. */
static struct census take_rough_census(const char *name)
{
	/* Four counts of 16 bits in one word. */
	_Static_assert(MANGLED_LIMIT <= UINT16_MAX, "a count must not carry into the next");
	static const uint64_t counts_of[256] = {
		['I'] = 1, ['R'] = 1 << 16, ['O'] = 1 << 16, ['S'] = 1ULL << 32, ['T'] = 1ULL << 48
	};
	size_t length = strlen(name);
	uint64_t counts = 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < length; i++)
		counts += counts_of[(unsigned char)name[i]];
	return (struct census){ length, (uint16_t)counts, (uint16_t)(counts >> 16),
		(uint16_t)(counts >> 32), counts >> 48, .has_pack = true };
}

static struct census take_census(const char *name)
{
	struct census census = { 0 };
	bool converts = false;
	const char *at = name;
	for (; *at; at++) {
		census.templates += *at == 'I';
		census.references += (*at == 'R' || *at == 'O') && (at[1] == 'T' || at[1] == 'S');
		census.back_references += *at == 'S' && !islower((unsigned char)at[1]);
		census.has_pack |= (*at == 'D' && at[1] == 'p') ||
			(*at == 's' && (at[1] == 'p' || at[1] == 'Z'));
		converts |= *at == 'c' && at[1] == 'v';
		if (converts && *at == 'T')
			census.retries +=
				strncmp(at + 1 + strspn(at + 1, "0123456789"), "_I", 2) == 0;
	}
	census.length = (size_t)(at - name);
	return census;
}

/** A parsed name, in which a back reference is one more pointer to a node. */
struct tree {
	const struct demangle_component *nodes;
	size_t count;
	uint32_t *sizes; /* by node; 0 until it is known */
};

/** How many nodes a walk from node visits, or NODE_LIMIT if that is fewer. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the parser went, and on the same stack
static uint32_t expanded_size(const struct tree *tree, const struct demangle_component *node)
{
	size_t index = ((uintptr_t)node - (uintptr_t)tree->nodes) / sizeof(*node);
	if (index >= tree->count)
		return 0;
	if (tree->sizes[index])
		return tree->sizes[index];
	uint32_t size = tree->sizes[index] = 1;
	switch (node->type) {
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		break;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		size += expanded_size(tree, node->u.s_unary_num.sub);
		break;
	default:
		/* The other leaves, which vary with libiberty's version, point out of the tree. */
		size += expanded_size(tree, node->u.s_binary.left);
		if (size > 1 || !node->u.s_binary.left)
			size += expanded_size(tree, node->u.s_binary.right);
	}
	return tree->sizes[index] = PC_MIN(size, NODE_LIMIT);
}

/** To expand a pack, libiberty first searches its pattern, and prints nothing meanwhile. */
static int demangle_if_small(
	const char *name, int options, demangle_callbackref take, void *context)
{
	void *nodes = NULL;
	const struct demangle_component *root = cplus_demangle_v3_components(name, options, &nodes);
	struct tree tree = { nodes, 2 * strlen(name) };
	tree.sizes = root ? calloc(tree.count, sizeof(*tree.sizes)) : NULL;
	bool small = tree.sizes && expanded_size(&tree, root) < NODE_LIMIT;
	free(tree.sizes);
	free(nodes);
	return small && cplus_demangle_v3_callback(name, options, take, context);
}

static bool may_explode(const struct census *census)
{
	return census->has_pack && census->back_references > FEW_BACK_REFERENCES;
}

static size_t stack_bytes(const struct census *census)
{
	return STACK_PER_BYTE * census->length +
		STACK_PER_PAIR * census->templates * census->references;
}

static bool put_with_options(const char *name, int options, struct buf *out)
{
	struct census census = take_rough_census(name);
	if (census.retries > RETRY_LIMIT || may_explode(&census) ||
		stack_bytes(&census) > SPARE_STACK_BYTES)
		census = take_census(name);
	if (census.retries > RETRY_LIMIT)
		return false;
	return libiberty_run(may_explode(&census) ? demangle_if_small : cplus_demangle_v3_callback,
		name, options | DMGL_NO_RECURSE_LIMIT | (cxx_is_java(name) ? DMGL_JAVA : 0),
		stack_bytes(&census), out);
}

/** Link-time optimisers number the static functions of one name, as in ".lto_priv.1". */
static void put_unit_number(const char *endings, struct buf *out)
{
	static const char *const marks[] = { ".lto_priv.", ".__uniq.", ".llvm." };
	for (size_t i = 0; i < PC_COUNT(marks); i++) {
		const char *mark = strstr(endings, marks[i]);
		if (mark) {
			const char *number = mark + strlen(marks[i]);
			buf_add(out, number, PC_MIN(strcspn(number, "."), 8));
			return;
		}
	}
}

bool cxx_put(const char *name, enum name_form form, struct buf *out)
{
	/* Endings such as ".cold" and ".isra.0" mark parts and clones of the one function. */
	size_t length = strcspn(name, ".");
	if (form == NAME_VARIANT) {
		if (cxx_may_be_static(name))
			put_unit_number(name + length, out);
		return true;
	}
	PC_AUTO_FREE char *stem = strndup(name, length);
	size_t before = out->size;
	if (!stem)
		return false;
	if (form == NAME_PARAMETERS && put_with_options(stem, DMGL_PARAMS | DMGL_RET_DROP, out))
		return true;
	out->size = before;
	if (!put_with_options(stem, DMGL_NO_OPTS, out))
		return false;
	/* Parameters that cannot be shown must still tell overloads apart. */
	if (form == NAME_PARAMETERS)
		buf_printf(out, "(...%08x)", (uint32_t)hash_bytes(stem, length));
	return true;
}
