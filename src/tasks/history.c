/* Tables from an id to all that it has been over time, which readers search without a lock. */
#include "tasks/history.h"

#include "base/atomics.h"
#include "base/hash.h"

struct history {
	size_t count, capacity;
	struct moment moments[];
};

/* A slot keeps its key for the life of the index; a dropped id has no history. */
struct history_slot {
	uint64_t key; /* id + 1, or 0 */
	struct history *history;
};

struct history_index {
	size_t capacity, used;
	struct history_slot slots[];
};

/* The slot of id, or else the free one where it belongs. */
static struct history_slot *probe(struct history_index *index, uint32_t id, bool *ret_found)
{
	size_t mask = index->capacity - 1;
	for (size_t at = hash_u64(id) & mask;; at = (at + 1) & mask) {
		uint64_t key = shared_observe(&index->slots[at].key);
		*ret_found = key;
		if (!key || key == (uint64_t)id + 1)
			return &index->slots[at];
	}
}

static const struct history *find(const struct history_table *table, uint32_t id)
{
	struct history_index *index = shared_observe(&table->index);
	bool found = false;
	struct history_slot *slot = index ? probe(index, id, &found) : NULL;
	return found ? shared_observe(&slot->history) : NULL;
}

/* How many of the first count moments had begun by a time. */
static size_t begun_by(const struct history *history, size_t count, uint64_t time)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (history->moments[middle].from <= time)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

const struct moment *history_at(const struct history_table *table, uint32_t id, uint64_t time,
	uint64_t *from, uint64_t *until)
{
	const struct history *history = find(table, id);
	if (!history)
		return NULL;
	size_t count = shared_observe(&history->count), begun = begun_by(history, count, time);
	if (begun < count)
		*until = PC_MIN(*until, history->moments[begun].from);
	if (!begun)
		return NULL;
	*from = PC_MAX(*from, history->moments[begun - 1].from);
	return &history->moments[begun - 1];
}

const struct moment *history_latest(const struct history_table *table, uint32_t id)
{
	const struct history *history = find(table, id);
	return history ? &history->moments[history->count - 1] : NULL;
}

static void dispose(struct history_table *table, void *memory, size_t dropped)
{
	const struct history *history = memory;
	for (size_t at = 0; at < dropped; at++)
		table->release(table->context, &history->moments[at]);
	free(memory);
}

/* The caller has reserved room in table->retired. */
static void retire(struct history_table *table, void *memory, size_t dropped)
{
	if (table->shared && memory)
		table->retired.items[table->retired.count++] =
			(struct retired){ memory, dropped, UINT64_MAX };
	else
		dispose(table, memory, dropped);
}

static struct pc_error *make_room_for_id(struct history_table *table)
{
	struct history_index *old = table->index;
	if (old && old->used < old->capacity / 2)
		return NULL;
	size_t count = 0;
	for (size_t at = 0; old && at < old->capacity; at++)
		count += old->slots[at].history != NULL;
	size_t capacity = pc_ceil_pow2(PC_MAX(3 * count, 64));
	PC_TRY_ALLOC(vec_reserve(&table->retired, 1));
	struct history_index *index = calloc(1, sizeof(*index) + capacity * sizeof(*index->slots));
	PC_TRY_ALLOC(index);
	index->capacity = capacity;
	index->used = count;
	bool found;
	for (size_t at = 0; old && at < old->capacity; at++)
		if (old->slots[at].history)
			*probe(index, (uint32_t)(old->slots[at].key - 1), &found) = old->slots[at];
	shared_publish(&table->index, index);
	retire(table, old, 0);
	return NULL;
}

/* A copy of the moments from first on, with room for more. */
static struct history *copy_from(const struct history *old, size_t first)
{
	size_t count = old ? old->count - first : 0, capacity = PC_MAX(2 * count, 2);
	struct history *copy = malloc(sizeof(*copy) + capacity * sizeof(struct moment));
	if (!copy)
		return NULL;
	copy->count = count;
	copy->capacity = capacity;
	if (count)
		memcpy(copy->moments, old->moments + first, count * sizeof(struct moment));
	return copy;
}

static struct pc_error *append(struct history_table *table, uint32_t id, struct moment moment)
{
	PC_TRY(make_room_for_id(table));
	bool found;
	struct history_slot *slot = probe(table->index, id, &found);
	struct history *old = slot->history;
	if (old) {
		struct moment *last = &old->moments[old->count - 1];
		moment.from = PC_MAX(moment.from, last->from);
		if (moment.from == last->from && !table->shared) {
			table->release(table->context, last);
			*last = moment;
			return NULL;
		}
		if (old->count < old->capacity) {
			old->moments[old->count] = moment;
			shared_publish(&old->count, old->count + 1);
			return NULL;
		}
	}
	PC_TRY_ALLOC(vec_reserve(&table->retired, 1));
	struct history *grown = copy_from(old, 0);
	PC_TRY_ALLOC(grown);
	grown->moments[grown->count++] = moment;
	shared_publish(&slot->history, grown);
	retire(table, old, 0);
	if (!found) {
		table->index->used++;
		shared_publish(&slot->key, (uint64_t)id + 1);
	}
	return NULL;
}

struct pc_error *history_add(struct history_table *table, uint32_t id, struct moment moment)
{
	struct pc_error *error = append(table, id, moment);
	if (error)
		table->release(table->context, &moment);
	return error;
}

bool history_next(const struct history_table *table, size_t *cursor, uint32_t *ret_id)
{
	while (table->index && *cursor < table->index->capacity) {
		const struct history_slot *slot = &table->index->slots[(*cursor)++];
		if (slot->history) {
			*ret_id = (uint32_t)(slot->key - 1);
			return true;
		}
	}
	return false;
}

static void drop_first(struct history_table *table, struct history_slot *slot, size_t count)
{
	struct history *old = slot->history, *rest = NULL;
	if (!vec_reserve(&table->retired, 1))
		return;
	if (count < old->count && !(rest = copy_from(old, count)))
		return;
	shared_publish(&slot->history, rest);
	retire(table, old, count);
}

static void free_retired(struct history_table *table, uint64_t horizon, uint64_t now)
{
	size_t kept = 0;
	vec_for_each (retired, &table->retired) {
		if (retired->since < horizon) {
			dispose(table, retired->memory, retired->dropped);
			continue;
		}
		retired->since = PC_MIN(retired->since, now);
		table->retired.items[kept++] = *retired;
	}
	table->retired.count = kept;
}

void history_collect(struct history_table *table, uint64_t horizon, uint64_t now,
	bool (*is_over)(void *context, uint32_t id, const struct moment *latest), void *context)
{
	free_retired(table, horizon, now);
	for (size_t at = 0; table->index && at < table->index->capacity; at++) {
		struct history_slot *slot = &table->index->slots[at];
		const struct history *history = slot->history;
		if (!history)
			continue;
		size_t ended = begun_by(history, history->count, horizon);
		if (ended == history->count &&
			is_over(context, (uint32_t)(slot->key - 1), &history->moments[ended - 1]))
			drop_first(table, slot, ended);
		else if (ended > 1)
			drop_first(table, slot, ended - 1);
	}
}

void history_table_deinit(struct history_table *table)
{
	for (size_t at = 0; table->index && at < table->index->capacity; at++) {
		struct history *history = table->index->slots[at].history;
		if (history)
			dispose(table, history, history->count);
	}
	free(table->index);
	vec_for_each (retired, &table->retired)
		dispose(table, retired->memory, retired->dropped);
	vec_deinit(&table->retired);
}
