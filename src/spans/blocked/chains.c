/* Builds each chain as its first wait ends, from the chain that the waker has kept.
 *
 * A thread cannot keep all its waits. An old one matters only to a wait that has lasted as long as
 * its age, and then only if it is a fair part of that. So the one that goes is the shortest for its
 * age.
 */
#include "spans/blocked/chains.h"

/** A waker's wait explains nothing if it is less than this part of the other. */
enum { LEAST_SHARE = 50 };

static size_t chain_bytes(uint32_t length)
{
	return sizeof(struct chain) + length * sizeof(struct wait);
}

static uint64_t overlap(const struct wait *a, const struct wait *b)
{
	uint64_t from_ns = PC_MAX(a->from_ns, b->from_ns), to_ns = PC_MIN(a->to_ns, b->to_ns);
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

static const struct chain *find_explanation(
	const struct recent_waits *waker, const struct wait *wait)
{
	const struct chain *best = NULL;
	uint64_t most_ns = wait_length(wait) / LEAST_SHARE;
	for (size_t at = 0; waker && at < PC_COUNT(waker->chains); at++) {
		const struct chain *chain = waker->chains[at];
		if (chain && overlap(chain->waits, wait) > most_ns) {
			most_ns = overlap(chain->waits, wait);
			best = chain;
		}
	}
	return best;
}

static struct chain **least_useful(struct recent_waits *own, uint64_t now_ns)
{
	struct chain **worst = NULL;
	double least = 0;
	for (struct chain **slot = own->chains; slot < own->chains + PC_COUNT(own->chains);
		slot++) {
		if (!*slot)
			return slot;
		const struct wait *wait = (*slot)->waits;
		double use = (double)wait_length(wait) / ((double)(now_ns - wait->to_ns) + 1);
		if (!worst || use < least) {
			worst = slot;
			least = use;
		}
	}
	return worst;
}

const struct chain *recent_waits_add(
	struct recent_waits *own, const struct wait *wait, const struct recent_waits *waker)
{
	const struct chain *rest = find_explanation(waker == own ? NULL : waker, wait);
	uint32_t relevant = 0;
	while (rest && relevant < rest->length && overlap(&rest->waits[relevant], wait))
		relevant++;
	uint32_t length = PC_MIN(relevant + 1, CHAIN_LENGTH_LIMIT);

	struct chain **slot = least_useful(own, wait->to_ns);
	struct chain *chain =
		*slot && (*slot)->length >= length ? *slot : realloc(*slot, chain_bytes(length));
	if (!chain)
		return NULL;
	chain->length = length;
	chain->is_cut = rest && (relevant >= length || (rest->is_cut && relevant == rest->length));
	chain->waits[0] = *wait;
	if (rest)
		memcpy(chain->waits + 1, rest->waits, (length - 1) * sizeof(*wait));
	return *slot = chain;
}

void recent_waits_deinit(struct recent_waits *recent)
{
	for (size_t at = 0; at < PC_COUNT(recent->chains); at++)
		free(PC_MOVE(recent->chains[at]));
}

static bool is_slower(const struct chain *a, const struct chain *b)
{
	uint64_t a_ns = wait_length(a->waits), b_ns = wait_length(b->waits);
	return a_ns > b_ns || (a_ns == b_ns && a->waits->from_ns < b->waits->from_ns);
}

bool slowest_chains_offer(struct slowest_chains *slowest, size_t limit, const struct chain *chain)
{
	bool is_full = slowest->count >= limit;
	if (is_full && (!slowest->count || !is_slower(chain, slowest->items[slowest->count - 1])))
		return true;
	struct chain *copy =
		is_full || vec_reserve(slowest, 1) ? malloc(chain_bytes(chain->length)) : NULL;
	if (!copy)
		return false;
	memcpy(copy, chain, chain_bytes(chain->length));
	if (is_full)
		free(slowest->items[--slowest->count]);
	size_t at = slowest->count++;
	for (; at && is_slower(copy, slowest->items[at - 1]); at--)
		slowest->items[at] = slowest->items[at - 1];
	slowest->items[at] = copy;
	return true;
}

void slowest_chains_deinit(struct slowest_chains *slowest)
{
	vec_for_each (chain, slowest)
		free(*chain);
	vec_deinit(slowest);
}
