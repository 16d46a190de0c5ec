/* Sums waits by group and by party, and gathers the evidence of who held up whom.
 *
 * When a thread ends another's delay, or a leader's wait, its own waits since that one began have
 * held the other up. It keeps only their sum for each of its last few groups, in a stint, so where
 * a stint began earlier its share goes by time. A parent that collects its threads one by one is
 * woken by only some of them. So a join also credits all that ended while it lasted.
 */
#include "spans/blocked/ledger.h"

#include "base/hash.h"

/** Groups' lists of slowest waits grow beyond one each until they have so many together. */
enum { GROUP_CHAINS_LIMIT = 1 << 15 };

static bool may_be_idle(enum purpose purpose)
{
	return purpose != PURPOSE_DELAY && purpose != PURPOSE_CPU;
}

static struct group_key key_of(const struct wait *wait, const struct ledger_thread *thread)
{
	const struct cause *cause = &wait->cause;
	enum purpose purpose = cause_purpose(cause);
	bool has_object = cause->form == CAUSE_VARIABLE || cause->form == CAUSE_ADDRESS;
	struct group_key key = { *cause, .standing = thread->standing };
	if (purpose == PURPOSE_UNKNOWN)
		key.program = wait->thread.name;
	else if (purpose != PURPOSE_NOTHING &&
		(may_be_idle(purpose) || has_object || cause->form == CAUSE_DESCRIPTOR))
		key.program = thread->program;
	if (may_be_idle(purpose) && purpose != PURPOSE_NOTHING && !has_object)
		key.site = wait->clues->user_hash ?:
			hash_bytes(&wait->thread.name, sizeof(wait->thread.name)) +
				thread->is_leader;
	return key;
}

static struct pc_error *find_group(struct ledger *ledger, struct group_key key, uint32_t *ret)
{
	*ret = intern_find(&ledger->group_keys, &key, sizeof(key));
	if (PC_LIKELY(*ret != INTERN_NONE))
		return NULL;
	if (ledger->groups.count >= LEDGER_GROUP_LIMIT) {
		key = (struct group_key){ .cause.reason = key.cause.reason,
			.standing = key.standing };
		ledger->coarse_waits++;
	}
	PC_TRY_ALLOC(vec_reserve(&ledger->groups, 1) && vec_reserve(&ledger->evidence, 1));
	PC_TRY_ALLOC((*ret = intern_add(&ledger->group_keys, &key, sizeof(key))) != INTERN_NONE);
	if (*ret == ledger->groups.count) {
		ledger->groups.items[ledger->groups.count++] = (struct group){ 0 };
		ledger->evidence.items[ledger->evidence.count++] =
			(struct idle_evidence){ (uint8_t)key.cause.reason, (uint8_t)key.standing,
				.from_ns = UINT64_MAX, .delays_before_ns = UINT64_MAX };
	}
	return NULL;
}

static struct pc_error *add_party(struct ledger *ledger, struct party_key key, uint64_t length_ns)
{
	uint32_t number = intern_find(&ledger->party_keys, &key, sizeof(key));
	/* Threads that come and go would fill it, so the second half is for names alone. */
	if (number == INTERN_NONE && ledger->parties.count >= LEDGER_PARTY_LIMIT / 2) {
		key.pid = key.tid = 0;
		number = intern_find(&ledger->party_keys, &key, sizeof(key));
	}
	if (number == INTERN_NONE) {
		if (ledger->parties.count >= LEDGER_PARTY_LIMIT)
			key = (struct party_key){
				.group = key.group, .is_waker = key.is_waker, .is_rest = true
			};
		PC_TRY_ALLOC(vec_reserve(&ledger->parties, 1));
		number = intern_add(&ledger->party_keys, &key, sizeof(key));
		PC_TRY_ALLOC(number != INTERN_NONE);
		if (number == ledger->parties.count)
			ledger->parties.items[ledger->parties.count++] = (struct party_sums){ 0 };
	}
	ledger->parties.items[number].count++;
	ledger->parties.items[number].total_ns += length_ns;
	return NULL;
}

static struct party_key party_of_thread(
	const struct span_party *party, const struct stack_clues *clues, bool with_stack)
{
	return (struct party_key){ with_stack ? clues : NULL, clues->site, party->name, party->pid,
		party->tid, .ender = ENDER_THREAD };
}

struct party_key party_of_waiter(const struct wait *wait, bool with_stack)
{
	return party_of_thread(&wait->thread, wait->clues, with_stack);
}

struct party_key party_of_waker(const struct wait *wait, bool with_stack)
{
	struct party_key key = { .ender = wait->ender };
	if (wait->ender == ENDER_THREAD || wait->ender == ENDER_HOLDER) {
		key = party_of_thread(&wait->waker, wait->waker_clues, with_stack);
		key.ender = wait->ender;
		key.site = wait->waker_clues->nearest;
	} else if (wait->ender == ENDER_INTERRUPT) {
		key.interrupt = (uint8_t)wait->waker_clues->interrupt;
		key.clues = with_stack ? wait->waker_clues : NULL;
	}
	key.is_waker = true;
	return key;
}

static struct pc_error *add_parties(struct ledger *ledger, uint32_t group, const struct wait *wait)
{
	struct party_key waiter = party_of_waiter(wait, ledger->with_stacks);
	struct party_key waker = party_of_waker(wait, ledger->with_stacks);
	waiter.group = waker.group = group;
	PC_TRY(add_party(ledger, waiter, wait_length(wait)));
	return add_party(ledger, waker, wait_length(wait));
}

/** Tells whether the thread had been in the group before. */
static bool extend_stint(const struct ledger *ledger, struct stints *stints, uint32_t group,
	const struct wait *wait, uint64_t address)
{
	const uint64_t period = ledger->past_periods + 1;
	struct stint *stint = stints->items;
	bool found = false;
	for (size_t at = 0; at < PC_COUNT(stints->items) && !found; at++) {
		struct stint *each = &stints->items[at];
		found = each->period == period && each->group == group;
		if (found || each->to_ns < stint->to_ns)
			stint = each;
	}
	if (!found || !stint->total_ns)
		*stint = (struct stint){ period, .from_ns = wait->from_ns, .group = group,
			.purpose = cause_purpose(&wait->cause) };
	stint->address = address;
	stint->to_ns = wait->to_ns;
	stint->total_ns += wait_length(wait);
	return found;
}

/** What a stint has from before since_ns stays in it, for a longer wait that may end later. */
static void credit_stint(struct ledger *ledger, struct stint *stint, uint64_t since_ns)
{
	if (stint->period != ledger->past_periods + 1 || stint->to_ns <= since_ns)
		return;
	uint64_t share_ns = stint->total_ns;
	if (stint->from_ns < since_ns)
		share_ns = (uint64_t)((__uint128_t)share_ns * (stint->to_ns - since_ns) /
			(stint->to_ns - stint->from_ns));
	ledger->evidence.items[stint->group].held_up_ns += share_ns;
	stint->total_ns -= share_ns;
	stint->to_ns = PC_MAX(since_ns, stint->from_ns);
}

/** A pool that is shut down ends within its parent's wait too, so waits for a notice or for an
 * event are left out. Of a child process, only the leader is waited for. */
static void credit_departed(struct ledger *ledger, const struct wait *wait)
{
	const size_t kept = PC_COUNT(ledger->departed);
	for (size_t back = 1; back <= PC_MIN(ledger->departures, kept); back++) {
		struct departed *gone = &ledger->departed[(ledger->departures - back) % kept];
		if (gone->ended_ns < wait->from_ns)
			break;
		if (gone->was_leader != (wait->cause.reason == REASON_CHILD))
			continue;
		for (size_t at = 0; at < PC_COUNT(gone->stints.items); at++) {
			struct stint *stint = &gone->stints.items[at];
			if (stint->purpose == PURPOSE_TIME || stint->purpose == PURPOSE_DATA)
				credit_stint(ledger, stint, wait->from_ns);
		}
	}
}

/** Threads that take turns at one semaphore or futex use it as a lock. */
static bool is_turn(const struct wait *wait, uint64_t address, const struct ledger_thread *waker)
{
	if (!waker || !address || wait->cause.reason == REASON_CONDITION)
		return false;
	for (size_t at = 0; at < PC_COUNT(waker->stints.items); at++)
		if (waker->stints.items[at].address == address)
			return true;
	return false;
}

static void credit_those_awaited(struct ledger *ledger, const struct wait *wait, uint64_t address,
	const struct ledger_thread *thread, struct ledger_thread *waker)
{
	enum purpose purpose = cause_purpose(&wait->cause);
	if (wait->kind != SPAN_SLEEP || thread->standing == STANDING_OWN ||
		purpose == PURPOSE_NOTHING)
		return;
	bool is_parent = thread->standing == STANDING_CHOSEN &&
		(purpose == PURPOSE_JOIN || purpose == PURPOSE_CHILD);
	if (is_parent)
		credit_departed(ledger, wait);
	/* Any thread of a child may be the last to go, and so wake the parent. */
	if (!waker || (purpose == PURPOSE_CHILD && !waker->is_leader))
		return;
	if (purpose == PURPOSE_DELAY || thread->is_leader || is_parent ||
		is_turn(wait, address, waker))
		for (size_t at = 0; at < PC_COUNT(waker->stints.items); at++)
			credit_stint(ledger, &waker->stints.items[at], wait->from_ns);
}

static void weigh(struct ledger *ledger, uint32_t group, const struct wait *wait, uint64_t address,
	struct ledger_thread *thread, const struct ledger_thread *waker)
{
	struct idle_evidence *evidence = &ledger->evidence.items[group];
	uint64_t length_ns = wait_length(wait);
	evidence->count++;
	evidence->from_ns = PC_MIN(evidence->from_ns, wait->from_ns);
	evidence->to_ns = PC_MAX(evidence->to_ns, wait->to_ns);
	evidence->ended += wait->ender != ENDER_NOBODY;
	evidence->served += wait->ender == ENDER_THREAD && wait->waker_clues->stack->kernel_depth &&
		!wait->waker_clues->ends_threads;
	evidence->leaders_ns += thread->is_leader ? length_ns : 0;
	evidence->turns_ns += is_turn(wait, address, waker) ? length_ns : 0;
	evidence->delays_before_ns = PC_MIN(evidence->delays_before_ns, thread->delays_ns);
	evidence->delays_after_ns = ledger->delays_ns;

	if (!extend_stint(ledger, &thread->stints, group, wait, address))
		return;
	enum interrupt_source source = wait->waker_clues->interrupt;
	bool timed_out = wait->ender == ENDER_INTERRUPT &&
		(source == INTERRUPT_TIMER ||
			(source == INTERRUPT_UNKNOWN &&
				cause_purpose(&wait->cause) != PURPOSE_DATA));
	evidence->repeats++;
	evidence->answers += !timed_out && wait->ender != ENDER_NOBODY;
}

static struct pc_error *offer_chain(
	struct ledger *ledger, uint32_t group, bool is_sure, const struct chain *chain)
{
	struct slowest_chains *slowest =
		is_sure ? &ledger->slowest : &ledger->groups.items[group].slowest;
	size_t before = slowest->count, limit = ledger->slowest_limit;
	if (!is_sure && ledger->group_chains >= GROUP_CHAINS_LIMIT)
		limit = PC_MIN(limit, before ?: 1);
	PC_TRY_ALLOC(slowest_chains_offer(slowest, limit, chain));
	ledger->group_chains += is_sure ? 0 : slowest->count - before;
	return NULL;
}

struct pc_error *ledger_book(struct ledger *ledger, const struct wait *wait, uint64_t address,
	struct ledger_thread *thread, struct ledger_thread *waker)
{
	enum purpose purpose = cause_purpose(&wait->cause);
	uint32_t group;
	PC_TRY(find_group(ledger, key_of(wait, thread), &group));
	span_table_add(ledger->table, &(struct span_key){ { group } },
		&(struct span){ wait->from_ns, wait->to_ns, wait->thread }, false);
	if (wait->outcome != SPAN_WHOLE) {
		ledger->groups.items[group].partial++;
		ledger->groups.items[group].partial_ns += wait_length(wait);
	}
	PC_TRY(add_parties(ledger, group, wait));

	ledger->evidence.items[group].total_ns += wait_length(wait);
	if (may_be_idle(purpose))
		weigh(ledger, group, wait, address, thread, waker);
	else if (purpose == PURPOSE_DELAY && thread->standing == STANDING_CHOSEN)
		ledger->delays_ns += wait_length(wait);
	credit_those_awaited(ledger, wait, address, thread, waker);
	thread->delays_ns = ledger->delays_ns;
	ledger->saw_leader |= thread->is_leader;

	if (!ledger->slowest_limit)
		return NULL;
	const struct chain *chain =
		recent_waits_add(&thread->recent, wait, waker ? &waker->recent : NULL);
	PC_TRY_ALLOC(chain);
	bool is_program =
		thread->standing == STANDING_CHOSEN || thread->standing == STANDING_BYSTANDER;
	return offer_chain(ledger, group, is_program && !may_be_idle(purpose), chain);
}

void ledger_forget(struct ledger *ledger, struct ledger_thread *thread, uint64_t ended_ns)
{
	recent_waits_deinit(&thread->recent);
	if (thread->standing != STANDING_CHOSEN)
		return;
	ledger->departed[ledger->departures++ % PC_COUNT(ledger->departed)] =
		(struct departed){ thread->stints, ended_ns, thread->is_leader };
}

void ledger_turn(struct ledger *ledger)
{
	vec_for_each (group, &ledger->groups)
		slowest_chains_deinit(&group->slowest);
	slowest_chains_deinit(&ledger->slowest);
	intern_clear(&ledger->group_keys);
	intern_clear(&ledger->party_keys);
	ledger->groups.count = ledger->evidence.count = ledger->parties.count = 0;
	ledger->group_chains = 0;
	ledger->coarse_waits = 0;
	ledger->saw_leader = false;
	ledger->past_periods++;
}

void ledger_deinit(struct ledger *ledger)
{
	ledger_turn(ledger);
	intern_deinit(&ledger->group_keys);
	intern_deinit(&ledger->party_keys);
	vec_deinit(&ledger->groups);
	vec_deinit(&ledger->evidence);
	vec_deinit(&ledger->parties);
}
