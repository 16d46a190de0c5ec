/* JIT code by address and time.
 *
 * A piece is filed at the level whose stretches are just large enough for it, under the one or two
 * stretches that it touches. So adding is cheap, and a search looks at one short list for each
 * level.
 */
#include "symbols/jit_code.h"

#include "symbols/demangle.h"

enum { LEVELS = 7, WALK_LIMIT = 1 << 14, PIECES_LIMIT = 1 << 30 };

static unsigned shift_of(unsigned level)
{
	return 8 + 4 * level;
}

static uint64_t key_of(unsigned level, uint64_t address)
{
	return address >> shift_of(level) << 3 | level;
}

static struct pc_error *file_under(struct jit_code *code, uint64_t key, uint32_t index)
{
	struct map_entry *entry = map_insert(&code->buckets, key, NULL);
	PC_TRY_ALLOC(entry);
	if (!entry->pointer)
		entry->pointer = calloc(1, sizeof(struct u32_vec));
	struct u32_vec *bucket = entry->pointer;
	PC_TRY_ALLOC(bucket && vec_push(bucket, index));
	return NULL;
}

static uint32_t add_name(struct jit_code *code, const char *name, size_t length)
{
	PC_AUTO_FREE char *raw = strndup(name, length);
	if (!raw || code->raw_names)
		return raw ? intern_string(&code->names, raw) : INTERN_NONE;
	PC_DEINIT(buf) struct buf shown = { 0 };
	demangle_jit(raw, &shown);
	const char *text = buf_string(&shown);
	return shown.failed ? INTERN_NONE : intern_string(&code->names, text);
}

struct pc_error *jit_code_add(
	struct jit_code *code, struct jit_piece piece, const char *name, size_t name_length)
{
	if (!piece.size || piece.size > UINT64_MAX - piece.start ||
		code->pieces.count >= PIECES_LIMIT)
		return NULL;
	piece.name = add_name(code, name, name_length);
	PC_TRY_ALLOC(piece.name != INTERN_NONE);
	/* Threads of a runtime may write a little out of order; searches need the times sorted. */
	if (code->pieces.count) {
		const struct jit_piece *last = &code->pieces.items[code->pieces.count - 1];
		piece.earliest_ns = PC_MAX(piece.earliest_ns, last->earliest_ns);
		piece.latest_ns = PC_MAX(piece.latest_ns, piece.earliest_ns);
	}
	uint32_t index = (uint32_t)code->pieces.count;
	PC_TRY_ALLOC(vec_push(&code->pieces, piece));

	unsigned level = 0;
	while (piece.size > 1ULL << shift_of(level))
		level++;
	code->levels |= 1U << level;
	uint64_t first = key_of(level, piece.start),
		 last = key_of(level, piece.start + piece.size - 1);
	PC_TRY(file_under(code, first, index));
	return last == first ? NULL : file_under(code, last, index);
}

/** The pieces near an address, at each level, split at a time. */
struct walk {
	const struct jit_code *code;
	uint64_t address;
	const struct u32_vec *buckets[LEVELS];
	size_t left[LEVELS]; /* how many of each may be from before the time, and are not yet seen
			      */
	unsigned count, steps;
};

static void walk_init(struct walk *walk, uint64_t time_ns)
{
	const struct jit_code *code = walk->code;
	for (unsigned level = 0; level < LEVELS; level++) {
		const struct u32_vec *bucket = code->levels >> level & 1 ?
			map_pointer(&code->buckets, key_of(level, walk->address)) :
			NULL;
		if (!bucket)
			continue;
		size_t low = 0, high = bucket->count;
		while (low < high) {
			size_t middle = low + (high - low) / 2;
			if (code->pieces.items[bucket->items[middle]].earliest_ns <= time_ns)
				low = middle + 1;
			else
				high = middle;
		}
		walk->buckets[walk->count] = bucket;
		walk->left[walk->count++] = low;
	}
}

static bool covers(const struct walk *walk, uint32_t index)
{
	const struct jit_piece *piece = &walk->code->pieces.items[index];
	return walk->address - piece->start < piece->size;
}

/** The next piece at the address, going back in time; -1 at the end. */
static int64_t walk_back(struct walk *walk)
{
	while (walk->steps++ < WALK_LIMIT) {
		int64_t newest = -1;
		unsigned from = 0;
		for (unsigned i = 0; i < walk->count; i++) {
			if (walk->left[i] && walk->buckets[i]->items[walk->left[i] - 1] > newest) {
				newest = walk->buckets[i]->items[walk->left[i] - 1];
				from = i;
			}
		}
		if (newest < 0)
			break;
		walk->left[from]--;
		if (covers(walk, (uint32_t)newest))
			return newest;
	}
	return -1;
}

/** Pieces that were announced only after the time. A perf map may be written late, or at exit. */
static enum jit_answer find_late(struct walk *walk, uint32_t *ret)
{
	const struct jit_piece *pieces = walk->code->pieces.items;
	for (unsigned i = 0; i < walk->count; i++)
		walk->left[i] = walk->buckets[i]->count;
	enum jit_answer answer = JIT_UNKNOWN;
	for (int64_t index; (index = walk_back(walk)) >= 0;) {
		if (pieces[index].earliest_ns == pieces[index].latest_ns)
			return JIT_UNKNOWN;
		bool same_batch = answer != JIT_UNKNOWN &&
			pieces[index].earliest_ns == pieces[*ret].earliest_ns;
		if (!same_batch)
			answer = JIT_FOUND;
		else if (pieces[index].name != pieces[*ret].name)
			answer = JIT_AMBIGUOUS;
		*ret = (uint32_t)index;
	}
	return walk->steps > WALK_LIMIT ? JIT_UNKNOWN : answer;
}

enum jit_answer jit_code_find(
	const struct jit_code *code, uint64_t address, uint64_t time_ns, uint32_t *ret)
{
	struct walk walk = { .code = code, .address = address };
	walk_init(&walk, time_ns);
	int64_t newest = walk_back(&walk);
	if (newest < 0)
		return find_late(&walk, ret);
	*ret = (uint32_t)newest;
	/* Back to the first piece that was surely there by then, all must have one name. */
	const struct jit_piece *pieces = code->pieces.items;
	for (int64_t index = newest; index >= 0; index = walk_back(&walk)) {
		if (pieces[index].name != pieces[newest].name)
			return JIT_AMBIGUOUS;
		if (pieces[index].latest_ns <= time_ns)
			return JIT_FOUND;
	}
	return walk.steps > WALK_LIMIT ? JIT_AMBIGUOUS : JIT_FOUND;
}

void jit_code_deinit(struct jit_code *code)
{
	map_for_each (entry, &code->buckets) {
		if (entry->pointer)
			vec_deinit(entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&code->buckets);
	vec_deinit(&code->pieces);
	vec_deinit(&code->lines);
	intern_deinit(&code->names);
}
