/* Merges the groups that have one name, and the parties that differ only in their threads. */
#include "spans/blocked/ranking.h"

#include "base/hash.h"

struct merge {
	struct ledger *ledger;
	struct ranking *ranking;
	struct intern identities; /* by row */
	struct buf identity;
	struct u32_vec row_of; /* by group */
};

static void merge_deinit(struct merge *merge)
{
	intern_deinit(&merge->identities);
	buf_deinit(&merge->identity);
	vec_deinit(&merge->row_of);
}

static struct pc_error *find_row(
	struct merge *merge, const struct group_key *key, bool is_idle, uint32_t *ret)
{
	struct buf *identity = &merge->identity;
	identity->size = 0;
	buf_add(identity, &key->program, sizeof(key->program));
	buf_u32(identity, key->cause.pid);
	buf_putc(identity, is_idle);
	cause_put_name(identity, &key->cause);
	PC_TRY(buf_check(identity));
	*ret = intern_add(&merge->identities, identity->bytes, identity->size);
	PC_TRY_ALLOC(*ret != INTERN_NONE);
	if (*ret == merge->ranking->rows.count)
		PC_TRY_ALLOC(vec_push(
			&merge->ranking->rows, (struct blocked_row){ key->cause, key->program }));
	return NULL;
}

static struct pc_error *add_group(struct merge *merge, uint32_t number, bool shows_idle)
{
	const struct ledger *ledger = merge->ledger;
	struct ranking *ranking = merge->ranking;
	const struct group *group = &ledger->groups.items[number];
	enum idleness idleness = ledger->evidence.items[number].verdict;
	bool is_idle = idleness && !shows_idle;
	vec_for_each (chain, &group->slowest)
		PC_TRY_ALLOC(is_idle ||
			slowest_chains_offer(&ranking->slowest, ledger->slowest_limit, *chain));

	const struct span_row *counted =
		span_table_find(ledger->table, &(struct span_key){ { number } });
	merge->row_of.items[number] = INTERN_NONE;
	if (!counted)
		return NULL;
	uint32_t *row_number = &merge->row_of.items[number];
	PC_TRY(find_row(merge, (const struct group_key *)intern_at(&ledger->group_keys, number),
		is_idle, row_number));
	span_table_absorb_row(is_idle ? ranking->idle : ranking->shown,
		&(struct span_key){ { *row_number } }, ledger->table, counted);
	struct blocked_row *row = &ranking->rows.items[*row_number];
	row->partial += group->partial;
	row->partial_ns += group->partial_ns;
	if (counted->total_ns >= row->largest_ns) {
		row->largest_ns = counted->total_ns;
		row->idleness = idleness;
	}
	return NULL;
}

void blocked_row_put_name(struct buf *out, const struct blocked_row *row)
{
	cause_put_name(out, &row->cause);
	if (cause_purpose(&row->cause) == PURPOSE_UNKNOWN && row->program.text[0])
		buf_printf(out, " of %s", row->program.text);
}

uint32_t party_depth(const struct party_key *key)
{
	if (!key->clues)
		return 0;
	return key->ender == ENDER_INTERRUPT ? key->clues->interrupt_depth :
					       key->clues->stack->depth;
}

static uint64_t frames_hash(const struct party_key *key)
{
	if (!key->clues)
		return 0;
	if (key->ender != ENDER_INTERRUPT)
		return key->clues->stack->hash;
	uint64_t hash = 0;
	for (uint32_t at = 0; at < party_depth(key); at++)
		hash = hash_combine(hash, key->clues->stack->frames[at]->hash);
	return hash;
}

static int compare_sides(const struct party_key *a, const struct party_key *b)
{
	return PC_COMPARE(a->group, b->group) ?: PC_COMPARE(a->is_waker, b->is_waker);
}

static int compare_places(const struct party_key *a, const struct party_key *b)
{
	int order = compare_sides(a, b);
	order = order ?: PC_COMPARE(a->is_rest, b->is_rest);
	order = order ?: PC_COMPARE(a->ender, b->ender);
	order = order ?: PC_COMPARE(a->interrupt, b->interrupt);
	order = order ?: memcmp(&a->name, &b->name, sizeof(a->name));
	order = order ?: strcmp(a->site ?: "", b->site ?: "");
	return order ?: PC_COMPARE(frames_hash(a), frames_hash(b));
}

static int compare_by_place(const void *first, const void *second)
{
	const struct party *a = first, *b = second;
	return compare_places(&a->key, &b->key) ?: PC_COMPARE(a->key.tid, b->key.tid);
}

static int compare_by_total(const void *first, const void *second)
{
	const struct party *a = first, *b = second;
	int order = compare_sides(&a->key, &b->key);
	order = order ?: PC_COMPARE(b->sums.total_ns, a->sums.total_ns);
	return order ?: compare_places(&a->key, &b->key);
}

static void merge_threads(struct ranking *ranking)
{
	vec_sort(&ranking->parties, compare_by_place);
	size_t kept = 0;
	uint32_t last_tid = 0;
	vec_for_each (party, &ranking->parties) {
		struct party *merged = &ranking->parties.items[kept - (kept > 0)];
		if (kept && compare_places(&merged->key, &party->key) == 0) {
			merged->sums.count += party->sums.count;
			merged->sums.total_ns += party->sums.total_ns;
			merged->thread_count += merged->thread_count && party->key.tid != last_tid;
		} else {
			ranking->parties.items[kept++] = *party;
		}
		last_tid = party->key.tid;
	}
	ranking->parties.count = kept;
}

static struct pc_error *add_parties(const struct merge *merge)
{
	const struct ledger *ledger = merge->ledger;
	struct ranking *ranking = merge->ranking;
	for (uint32_t at = 0; at < ledger->parties.count; at++) {
		struct party party = { .sums = ledger->parties.items[at] };
		memcpy(&party.key, intern_at(&ledger->party_keys, at), sizeof(party.key));
		party.key.group = merge->row_of.items[party.key.group];
		party.thread_count = party.key.tid != 0;
		PC_TRY_ALLOC(party.key.group == INTERN_NONE || vec_push(&ranking->parties, party));
	}
	merge_threads(ranking);
	vec_sort(&ranking->parties, compare_by_total);
	vec_for_each (party, &ranking->parties) {
		struct blocked_row *row = &ranking->rows.items[party->key.group];
		struct parties *side = party->key.is_waker ? &row->wakers : &row->waiters;
		if (!side->count++)
			side->items = party;
	}
	return NULL;
}

struct pc_error *ranking_make(struct ledger *ledger, bool shows_idle, struct ranking *ranking)
{
	PC_DEINIT(merge) struct merge merge = { ledger, ranking };
	size_t bytes = span_table_bytes_to_merge(ledger->table);
	PC_TRY(span_table_create(bytes, 0, &ranking->shown));
	PC_TRY(span_table_create(bytes, 0, &ranking->idle));
	PC_TRY_ALLOC(vec_reserve(&merge.row_of, ledger->groups.count));
	ranking->coarse_waits = ledger->coarse_waits;
	vec_for_each (chain, &ledger->slowest)
		PC_TRY_ALLOC(
			slowest_chains_offer(&ranking->slowest, ledger->slowest_limit, *chain));

	idle_rule_judge(ledger->evidence.items, ledger->evidence.count, ledger->saw_leader);
	for (uint32_t group = 0; group < ledger->groups.count; group++)
		PC_TRY(add_group(&merge, group, shows_idle));
	for (size_t at = 0; at < span_table_count(ledger->table); at++) {
		const struct span_row *row = span_table_row(ledger->table, at);
		if (row->is_overflow)
			span_table_absorb_row(ranking->shown, &row->key, ledger->table, row);
	}
	return add_parties(&merge);
}

void ranking_deinit(struct ranking *ranking)
{
	span_table_destroy(ranking->shown);
	span_table_destroy(ranking->idle);
	vec_deinit(&ranking->rows);
	vec_deinit(&ranking->parties);
	slowest_chains_deinit(&ranking->slowest);
}
