/* A thread's last name is known only when it ends, and its process not before it has run. So every
 * thread gets an account of its own, and accounts are merged by name or by process when they are
 * listed, or earlier if there are too many. A merge starts a new generation, which voids the links
 * that threads have to their accounts.
 */
#include "view/sched/accounts.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/map.h"
#include "sys/cgroup_paths.h"
#include "view/spans/rows.h"

#define DEFAULT_BYTES (128U << 20)
#define BYTES_PER_ACCOUNT 2048 /* with its row, its buckets and its causes */
#define ACCOUNTS_LEAST 16
#define CAUSES_PER_ACCOUNT 4
#define OVERFLOW_ACCOUNT 0

struct cause_key {
	uint32_t account, preempted;
	uint32_t id, unused;
	struct thread_name name;
};

struct account_set {
	VEC(struct sched_account) accounts;
	struct span_table *table; /* by the account's index */
	struct map by_key;
	struct intern cause_keys;
	VEC(struct sched_cause) causes; /* numbered as their keys */
	bool lacks_causes;
};

struct sched_accounts {
	struct sched_accounts_options options;
	struct account_set set;
	size_t limit;
	uint32_t generation, period;
	bool merging_helps;
};

void sched_times_add(struct sched_times *sum, const struct sched_times *more)
{
	sum->run_ns += more->run_ns;
	sum->runs += more->runs;
	sum->sleep_ns += more->sleep_ns;
	sum->sleeps += more->sleeps;
	sum->uninterruptible_ns += more->uninterruptible_ns;
	sum->wait_ns += more->wait_ns;
	sum->waits += more->waits;
	sum->preempted_ns += more->preempted_ns;
	sum->preemptions += more->preemptions;
	sum->migrations += more->migrations;
}

static void account_set_deinit(struct account_set *set)
{
	vec_deinit(&set->accounts);
	span_table_destroy(set->table);
	map_deinit(&set->by_key);
	intern_deinit(&set->cause_keys);
	vec_deinit(&set->causes);
}

static struct pc_error *account_set_init(struct account_set *set, size_t limit)
{
	PC_TRY_ALLOC(vec_add(&set->accounts));
	return span_table_create(limit * BYTES_PER_ACCOUNT, 0, &set->table);
}

static bool is_merged(enum sched_grouping grouping)
{
	return grouping == SCHED_BY_COMM || grouping == SCHED_BY_PROCESS;
}

struct pc_error *sched_accounts_create(
	const struct sched_accounts_options *options, struct sched_accounts **ret)
{
	struct sched_accounts *accounts = *ret = calloc(1, sizeof(*accounts));
	PC_TRY_ALLOC(accounts);
	accounts->options = *options;
	accounts->limit = (options->max_bytes ?: DEFAULT_BYTES) / BYTES_PER_ACCOUNT;
	accounts->limit = PC_MIN(PC_MAX(accounts->limit, ACCOUNTS_LEAST), INT32_MAX);
	accounts->generation = accounts->period = 1;
	accounts->merging_helps = is_merged(options->grouping);
	return account_set_init(&accounts->set, accounts->limit);
}

void sched_accounts_destroy(struct sched_accounts *accounts)
{
	if (!accounts)
		return;
	account_set_deinit(&accounts->set);
	free(accounts);
}

void sched_accounts_clear(struct sched_accounts *accounts)
{
	struct account_set *set = &accounts->set;
	set->accounts.count = 1;
	set->accounts.items[OVERFLOW_ACCOUNT] = (struct sched_account){ 0 };
	set->causes.count = 0;
	set->lacks_causes = false;
	span_table_clear(set->table);
	map_clear(&set->by_key);
	intern_clear(&set->cause_keys);
	accounts->generation++;
	accounts->period++;
	accounts->merging_helps = is_merged(accounts->options.grouping);
}

static struct pc_error *add_cause(
	struct account_set *set, size_t limit, const struct sched_cause *cause, uint32_t *ret_after)
{
	const struct cause_key key = { cause->account, cause->preempted, cause->thread.id,
		.name = cause->thread.name };
	bool has_room = set->causes.count < limit * CAUSES_PER_ACCOUNT;
	uint32_t number = has_room ? intern_add(&set->cause_keys, &key, sizeof(key)) :
				     intern_find(&set->cause_keys, &key, sizeof(key));
	set->lacks_causes |= number == INTERN_NONE;
	if (number == INTERN_NONE)
		return has_room ? pc_error_no_memory() : NULL;
	*ret_after = number + 1;
	if (number == set->causes.count)
		PC_TRY_ALLOC(vec_push(&set->causes, *cause));
	else
		set->causes.items[number].count += cause->count;
	return NULL;
}

static __attribute__((noinline)) struct pc_error *count_other_cause(struct sched_accounts *accounts,
	uint32_t index, const struct span_party *party, bool preempted)
{
	struct sched_cause cause = { .count = 1, .account = index, .preempted = preempted };
	if (accounts->options.grouping == SCHED_BY_THREAD)
		cause.thread = *party;
	cause.thread.name = party->name;
	cause.thread.stack = NULL;
	return add_cause(&accounts->set, accounts->limit, &cause,
		&accounts->set.accounts.items[index].last_cause[preempted]);
}

/* Most waits have the same cause as the one before. */
static PC_ALWAYS_INLINE struct pc_error *count_cause(
	struct sched_accounts *accounts, uint32_t index, const struct span *span)
{
	static const struct span_party interrupt;
	bool preempted = span->flags & SPAN_PREEMPTED;
	const struct span_party *party = &span->waker;
	if (preempted && !party->id)
		return NULL;
	if (!preempted && (!party->id || span->flags & SPAN_WOKEN_BY_INTERRUPT))
		party = &interrupt;
	uint32_t after = accounts->set.accounts.items[index].last_cause[preempted];
	struct sched_cause *last = after ? &accounts->set.causes.items[after - 1] : NULL;
	bool by_thread = accounts->options.grouping == SCHED_BY_THREAD;
	if (!last || (by_thread && last->thread.id != party->id) ||
		memcmp(&last->thread.name, &party->name, sizeof(party->name)) != 0)
		return count_other_cause(accounts, index, party, preempted);
	last->count++;
	if (by_thread)
		last->thread.pid = party->pid;
	return NULL;
}

/* The account that one is merged into, which is made if it is the first. */
static struct pc_error *find_merged(struct account_set *set, struct intern *keys,
	enum sched_grouping grouping, const struct span_party *thread, uint32_t *ret)
{
	uint32_t process = thread->pid == STEP_NO_ID ? thread->tid : thread->pid;
	uint32_t number = grouping == SCHED_BY_COMM ? intern_string(keys, thread->name.text) :
						      intern_add(keys, &process, sizeof(process));
	PC_TRY_ALLOC(number != INTERN_NONE);
	*ret = number + 1;
	if (*ret == set->accounts.count)
		PC_TRY_ALLOC(vec_push(&set->accounts, (struct sched_account){ .thread = *thread }));
	else if (grouping == SCHED_BY_PROCESS && thread->tid == process)
		set->accounts.items[*ret].thread = *thread;
	return NULL;
}

static struct pc_error *merge(struct sched_accounts *accounts)
{
	struct account_set *old = &accounts->set;
	PC_DEINIT(account_set) struct account_set set = { 0 };
	PC_DEINIT(intern) struct intern keys = { 0 };
	PC_AUTO_FREE uint32_t *moved = calloc(old->accounts.count, sizeof(*moved));
	PC_TRY_ALLOC(moved);
	PC_TRY(account_set_init(&set, accounts->limit));
	set.lacks_causes = old->lacks_causes;
	for (size_t from = 0; from < old->accounts.count; from++) {
		const struct sched_account *account = &old->accounts.items[from];
		if (from != OVERFLOW_ACCOUNT)
			PC_TRY(find_merged(&set, &keys, accounts->options.grouping,
				&account->thread, &moved[from]));
		uint32_t to = moved[from];
		const struct span_row *row =
			span_table_find(old->table, &(struct span_key){ { from } });
		if (row)
			span_table_absorb_row(
				set.table, &(struct span_key){ { to } }, old->table, row);
		sched_times_add(&set.accounts.items[to].times, &account->times);
		set.accounts.items[to].threads += account->threads;
	}
	vec_for_each (cause, &old->causes) {
		struct sched_cause copy = *cause;
		uint32_t after;
		copy.account = moved[cause->account];
		PC_TRY(add_cause(&set, accounts->limit, &copy, &after));
	}
	const struct account_set replaced = *old;
	*old = set;
	set = replaced;
	accounts->generation++;
	accounts->merging_helps = old->accounts.count <= accounts->limit / 2;
	return NULL;
}

/* The table must have room for the account's row, or its spans would be parted from its times. */
static bool is_full(const struct sched_accounts *accounts)
{
	return accounts->set.accounts.count > accounts->limit ||
		span_table_is_filling(accounts->set.table);
}

static struct pc_error *open_account(struct sched_accounts *accounts, uint32_t *ret)
{
	if (is_full(accounts) && accounts->merging_helps) {
		PC_TRY(merge(accounts));
		accounts->merging_helps &= !is_full(accounts);
	}
	*ret = is_full(accounts) ? OVERFLOW_ACCOUNT : (uint32_t)accounts->set.accounts.count;
	PC_TRY_ALLOC(*ret == OVERFLOW_ACCOUNT || vec_add(&accounts->set.accounts));
	return NULL;
}

/* A cgroup is named at once, while it is most likely to be there. */
static struct pc_error *find_by_key(struct sched_accounts *accounts, uint64_t key, uint32_t *ret)
{
	const struct map_entry *known = map_find(&accounts->set.by_key, key);
	if (PC_LIKELY(known)) {
		*ret = (uint32_t)known->value;
		return NULL;
	}
	PC_TRY(open_account(accounts, ret));
	if (*ret == OVERFLOW_ACCOUNT)
		return NULL;
	struct map_entry *entry = map_insert(&accounts->set.by_key, key, NULL);
	PC_TRY_ALLOC(entry);
	entry->value = *ret;
	accounts->set.accounts.items[*ret].key = key;
	if (accounts->options.grouping == SCHED_BY_CGROUP)
		cgroup_paths_find(accounts->options.cgroups, key);
	return NULL;
}

static void name_account(struct sched_account *account, const struct span_thread *thread)
{
	account->thread.id = thread->id;
	account->thread.pid = thread->pid;
	account->thread.tid = thread->tid;
	account->thread.name = thread->name;
}

/* For all but a thread whose link holds. */
static __attribute__((noinline)) struct pc_error *find_account(struct sched_accounts *accounts,
	const struct span *span, const struct span_thread *thread, uint32_t *ret)
{
	enum sched_grouping grouping = accounts->options.grouping;
	if (grouping >= SCHED_BY_CPU)
		return find_by_key(
			accounts, grouping == SCHED_BY_CPU ? span->cpu : span->cgroup, ret);
	struct sched_thread_link *link = thread->own;
	PC_TRY(open_account(accounts, &link->account));
	struct sched_account *account = &accounts->set.accounts.items[link->account];
	account->threads += link->period != accounts->period;
	name_account(account, thread);
	link->generation = accounts->generation;
	link->period = accounts->period;
	*ret = link->account;
	return NULL;
}

void sched_accounts_end_thread(struct sched_accounts *accounts, const struct span_thread *thread)
{
	const struct sched_thread_link *link = thread->own;
	if (link->generation == accounts->generation)
		name_account(&accounts->set.accounts.items[link->account], thread);
}

static void add_times(
	struct sched_times *times, const struct span *span, struct sched_thread_link *link)
{
	uint64_t length = span_length(span);
	bool is_whole = span->outcome == SPAN_WHOLE;
	if (span->kind == SPAN_RUN) {
		times->run_ns += length;
		times->runs += is_whole;
		times->migrations += link->after_last_cpu && link->after_last_cpu != span->cpu + 1U;
		link->after_last_cpu = span->cpu + 1U;
	} else if (span->kind == SPAN_SLEEP) {
		times->sleep_ns += length;
		times->sleeps += is_whole;
		times->uninterruptible_ns += span->state == LEAVE_UNINTERRUPTIBLE ? length : 0;
	} else {
		times->wait_ns += length;
		times->waits++;
		if (span->flags & SPAN_PREEMPTED) {
			times->preempted_ns += length;
			times->preemptions++;
		}
	}
}

struct pc_error *sched_accounts_take(struct sched_accounts *accounts, const struct span *span,
	struct span_thread *thread, struct sched_account **ret)
{
	bool is_whole = span->outcome == SPAN_WHOLE;
	if (PC_UNLIKELY(!is_whole) &&
		(span->kind == SPAN_CPU_WAIT ||
			(span->outcome != SPAN_NO_START && span->outcome != SPAN_UNFINISHED))) {
		*ret = NULL;
		return NULL;
	}
	struct sched_thread_link *link = thread->own;
	uint32_t index = link->account;
	bool is_linked = link->generation == accounts->generation;
	if (PC_UNLIKELY(!is_linked)) {
		uint32_t found;
		PC_TRY(find_account(accounts, span, thread, &found));
		index = found;
	}
	struct sched_account *account = *ret = &accounts->set.accounts.items[index];
	/* A new name or process shows in a step of the thread itself, and so before its run ends.
	 */
	if (span->kind == SPAN_RUN && is_linked)
		name_account(account, thread);
	add_times(&account->times, span, link);
	if (span->kind == accounts->options.counted && is_whole)
		span_table_add(accounts->set.table, &(struct span_key){ { index } }, span, false);
	if (span->kind == SPAN_CPU_WAIT && span->flags & (SPAN_HAS_WAKER | SPAN_PREEMPTED))
		return count_cause(accounts, index, span);
	return NULL;
}

static int compare_causes(const void *first, const void *second)
{
	const struct sched_cause *a = first, *b = second;
	return PC_COMPARE(a->account, b->account)		 ?:
		PC_COMPARE(a->preempted, b->preempted)		 ?:
		PC_COMPARE(b->count, a->count)			 ?:
		strcmp(a->thread.name.text, b->thread.name.text) ?:
		PC_COMPARE(a->thread.id, b->thread.id);
}

static const char *name_row(
	const struct sched_accounts *accounts, const struct sched_row *row, struct arena *arena)
{
	const struct sched_account *account = row->account;
	if (row->is_overflow)
		return SPAN_OVERFLOW_NAME;
	if (accounts->options.grouping == SCHED_BY_CPU)
		return arena_printf(arena, "CPU %" PRIu64, account->key);
	if (accounts->options.grouping != SCHED_BY_CGROUP)
		return account->thread.name.text;
	if (!account->key)
		return "[unknown]";
	return cgroup_paths_find(accounts->options.cgroups, account->key) ?:
		arena_printf(arena, "[cgroup %" PRIu64 "]", account->key);
}

void sched_row_set_spans(
	struct sched_row *row, const struct span_table *table, const struct span_row *spans)
{
	row->spans = spans;
	if (!row->spans)
		return;
	row->count = row->spans->count;
	row->total_ns = row->spans->total_ns;
	row->max_ns = row->spans->max_ns;
	row->p50_ns = span_table_percentile(table, row->spans, 0.5);
	row->p99_ns = span_table_percentile(table, row->spans, 0.99);
}

struct pc_error *sched_accounts_list(struct sched_accounts *accounts, struct sched_rows *rows)
{
	if (is_merged(accounts->options.grouping))
		PC_TRY(merge(accounts));
	const struct account_set *set = &accounts->set;
	rows->table = set->table;
	rows->lacks_causes = set->lacks_causes;
	PC_TRY_ALLOC(vec_append(&rows->causes, set->causes.items, set->causes.count));
	vec_sort(&rows->causes, compare_causes);
	size_t next_cause = 0;
	for (size_t index = 0; index < set->accounts.count; index++) {
		struct sched_row row = { .account = &set->accounts.items[index],
			.is_overflow = index == OVERFLOW_ACCOUNT };
		for (; next_cause < rows->causes.count &&
			rows->causes.items[next_cause].account == index;
			next_cause++) {
			const struct sched_cause *cause = &rows->causes.items[next_cause];
			struct sched_causes *causes =
				cause->preempted ? &row.preempters : &row.wakers;
			causes->items = causes->items ?: cause;
			causes->count++;
		}
		const struct sched_times *times = &row.account->times;
		if (!times->waits && !times->runs && !times->run_ns && !times->sleep_ns)
			continue;
		sched_row_set_spans(&row, set->table,
			span_table_find(set->table, &(struct span_key){ { index } }));
		row.name = name_row(accounts, &row, &rows->arena);
		PC_TRY_ALLOC(row.name && vec_push(rows, row));
	}
	return NULL;
}

static int compare_rows(const void *first, const void *second)
{
	const struct sched_row *a = first, *b = second;
	int order = PC_COMPARE(a->is_overflow, b->is_overflow);
	for (size_t at = 0; !order && at < PC_COUNT(a->rank); at++)
		order = PC_COMPARE(b->rank[at], a->rank[at]);
	return order							   ?:
		strverscmp(a->name, b->name)				   ?:
		PC_COMPARE(a->account->thread.tid, b->account->thread.tid) ?:
		PC_COMPARE(a->account, b->account);
}

void sched_rows_sort(struct sched_rows *rows)
{
	vec_sort(rows, compare_rows);
}

void sched_rows_deinit(struct sched_rows *rows)
{
	vec_deinit(&rows->causes);
	arena_deinit(&rows->arena);
	vec_deinit(rows);
}
