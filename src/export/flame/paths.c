/* A three-way quicksort by one step at a time. Stacks share long starts, which a comparison sort
 * would read again and again; here each step is read once, and kept in the key. */
#include "export/flame/paths.h"

#include "base/hash.h"

/* Paths that agree up to a level, and whose keys hold their steps there. */
struct range {
	struct flame_path *paths;
	size_t count;
	uint32_t level;
};

struct ranges {
	VEC_FIELDS(struct range);
};

static void load_keys(struct range range)
{
	for (struct flame_path *path = range.paths; path < range.paths + range.count; path++)
		path->key = range.level < path->length ? path->steps[range.level] : 0;
}

static void swap(struct flame_path *a, struct flame_path *b)
{
	struct flame_path held = *a;
	*a = *b;
	*b = held;
}

static bool push(struct ranges *pending, struct range range)
{
	return range.count < 2 || vec_push(pending, range);
}

static struct pc_error *split(struct range range, uint64_t turn, struct ranges *pending)
{
	struct flame_path *paths = range.paths;
	uint32_t pivot = paths[hash_u64(turn) % range.count].key;
	size_t less = 0, more = range.count;
	for (size_t at = 0; at < more;) {
		if (paths[at].key < pivot)
			swap(&paths[less++], &paths[at++]);
		else if (paths[at].key > pivot)
			swap(&paths[--more], &paths[at]);
		else
			at++;
	}
	PC_TRY_ALLOC(push(pending, (struct range){ paths, less, range.level }) &&
		push(pending, (struct range){ paths + more, range.count - more, range.level }));
	struct range equal = { paths + less, more - less, range.level + 1 };
	if (pivot && equal.count > 1) {
		load_keys(equal);
		PC_TRY_ALLOC(push(pending, equal));
	}
	return NULL;
}

struct pc_error *flame_paths_sort(struct flame_path *paths, size_t count)
{
	if (count < 2)
		return NULL;
	PC_DEINIT(vec) struct ranges pending = { 0 };
	struct range all = { paths, count, 0 };
	load_keys(all);
	PC_TRY_ALLOC(push(&pending, all));
	for (uint64_t turn = 0; pending.count; turn++) {
		struct range range = pending.items[--pending.count];
		PC_TRY(split(range, turn, &pending));
	}
	return NULL;
}
