/* Turns spans into waits, and hands them to the ledger in their order.
 *
 * A wait is diagnosed at once, while the live view of the tasks still knows its time. But the name
 * of its file comes some 50 ms later. So it then joins a queue, with all that follows it, and is
 * booked once the name has come or cannot come any more. The end of a thread goes through the same
 * queue, so that the waits ahead of it can still refer to the thread.
 */
#include "spans/blocked/watcher.h"

#include "base/clock.h"
#include "base/map.h"
#include "spans/blocked/classify.h"
#include "spans/blocked/early_sleeps.h"
#include "spans/blocked/standing.h"
#include "sys/sleeper.h"
#include "sys/task_stat.h"

enum { QUEUE_LIMIT = 1 << 16, PATH_BYTES = 8 << 20 };

/** How often lanes pass steps on. A file must stay open about so long to get its name. */
#define TICK_NS (5 * NS_PER_MS)

struct watched_thread {
	struct ledger_thread booked;
	struct thread_name judged_as; /* its standing is worked out anew if its name changes */
	bool is_judged;
	struct step_call last_call; /* that it slept in, for restart_syscall */
	bool has_last_call;
};

struct queued {
	struct wait wait;
	uint64_t address;
	struct watched_thread *thread, *waker;
	struct open_file *file; /* owned; may be NULL */
	uint64_t ready_ns;
	enum { QUEUED_TARGET, QUEUED_OTHER, QUEUED_END } kind;
};

/** The last two threads on a CPU; the idle task has the id 0. */
struct cpu_users {
	struct span_party now, before;
	unsigned known; /* how many of them are */
};

struct watcher {
	struct span_consumer consumer;
	const struct watcher_options *options;

	/* From the begin hook to the end hook. */
	const struct span_source *source;
	struct standing_rule rule;
	struct classifier *classifier;
	struct stack_names *names;
	struct descriptors *descriptors; /* NULL unless system calls are watched live */
	struct early_sleeps *early;	 /* may be NULL */
	struct map clues;		 /* by the address of a span_stack */
	struct arena arena;		 /* holds those */
	struct intern paths;
	struct map threads; /* all that are not yet freed, by their addresses */
	VEC(struct cpu_users) cpus;

	VEC(struct queued) queue;
	size_t queue_head;
	uint64_t now_ns;
	bool was_blind;
	/** The spans among this period's doubts that are counted after all, or are no target's. */
	uint64_t settled[SPAN_KINDS][SPAN_OUTCOMES];
	struct ledger ledger;
};

static struct watcher *watcher_of(const struct span_consumer *consumer)
{
	return PC_CONTAINER_OF(consumer, struct watcher, consumer);
}

/* Diagnosis. */

static struct pc_error *keep_clues(
	struct watcher *watcher, const struct named_stack *stack, const struct stack_clues **ret)
{
	struct stack_clues *clues = arena_alloc(&watcher->arena, 1, sizeof(*clues));
	PC_TRY_ALLOC(clues);
	stack_clues_find(stack, clues);
	*ret = clues;
	return NULL;
}

static struct pc_error *find_clues(
	struct watcher *watcher, const struct span_stack *stack, const struct stack_clues **ret)
{
	struct map_entry *entry = map_insert(&watcher->clues, (uintptr_t)stack, NULL);
	PC_TRY_ALLOC(entry);
	if (PC_UNLIKELY(!entry->pointer)) {
		const struct named_stack *named;
		PC_TRY(stack_names_get(watcher->names, stack, &named));
		PC_TRY(keep_clues(watcher, named, ret));
		entry->value = (uintptr_t)*ret;
	}
	*ret = entry->pointer;
	return NULL;
}

static struct pc_error *find_all_clues(struct watcher *watcher, struct wait *wait)
{
	if (!wait->clues)
		PC_TRY(find_clues(watcher, wait->thread.stack, &wait->clues));
	PC_TRY(find_clues(watcher, wait->waker.stack, &wait->waker_clues));
	if (wait->ender == ENDER_INTERRUPT && wait->waker_clues->is_loopback && wait->waker.id)
		wait->ender = ENDER_THREAD;
	return NULL;
}

/** A wait for a CPU is ended by the thread that leaves it. */
static void find_cpu_giver(
	const struct watcher *watcher, const struct span *span, struct wait *wait)
{
	if (span->cpu >= watcher->cpus.count)
		return;
	const struct cpu_users *users = &watcher->cpus.items[span->cpu];
	/* A thread's first wait comes after the switch that ended it. */
	bool is_late = users->known && users->now.id == span->thread.id;
	if (users->known <= is_late)
		return;
	wait->waker = is_late ? users->before : users->now;
	wait->ender = wait->waker.id ? ENDER_THREAD : ENDER_IDLE_CPU;
	const struct span_thread *giver = span_joiner_find(watcher->source->joiner, wait->waker.id);
	if (giver)
		wait->waker = span_party_of(giver);
}

static struct wait wait_of(const struct watcher *watcher, const struct span *span)
{
	struct wait wait = { span->from_ns, span->to_ns, span->thread, .cpu = span->cpu,
		.kind = span->kind, .outcome = span->outcome, .state = span->state };
	if (span->outcome == SPAN_UNFINISHED) {
		wait.ender = ENDER_NOBODY;
	} else if (span->kind == SPAN_CPU_WAIT) {
		find_cpu_giver(watcher, span, &wait);
	} else if (span->flags & SPAN_HAS_WAKER) {
		wait.waker = span->waker;
		wait.ender = span->flags & SPAN_WOKEN_BY_INTERRUPT || !span->waker.id ?
			ENDER_INTERRUPT :
			ENDER_THREAD;
	}
	/* Where a thread was preempted is chance, and to name each such place costs much. */
	if (span->kind == SPAN_CPU_WAIT && !watcher->options->with_stacks)
		wait.thread.stack = NULL;
	return wait;
}

static void follow_restart(
	const struct watcher *watcher, struct span *span, struct watched_thread *thread)
{
	struct step_call *last = &thread->last_call;
	if (!classifier_is_restart(watcher->classifier, span)) {
		if (span->flags & SPAN_IN_SYSCALL) {
			last->number = span->number;
			memcpy(last->arguments, span->arguments, sizeof(last->arguments));
			thread->has_last_call = true;
		}
	} else if (thread->has_last_call) {
		span->number = last->number;
		memcpy(span->arguments, last->arguments, sizeof(last->arguments));
	}
}

static const struct input *input_of(const struct watcher *watcher, const struct span *span)
{
	return span->thread.stack ? span->thread.stack->input : watcher->source->input;
}

static bool is_target(
	const struct watcher *watcher, const struct span *span, struct watched_thread *thread)
{
	if (!(span->flags & SPAN_OF_TARGET))
		return false;
	if (!thread->is_judged ||
		memcmp(&thread->judged_as, &span->thread.name, sizeof(thread->judged_as)) != 0) {
		standing_rule_apply(&watcher->rule, input_of(watcher, span), span, &thread->booked);
		thread->judged_as = span->thread.name;
		thread->is_judged = span->thread.pid != STEP_NO_ID;
	}
	return !watcher->rule.only_command || thread->booked.standing == STANDING_CHOSEN;
}

static bool find_holder(const struct span *span, struct span_party *ret)
{
	const struct sys_roots roots = SYS_ROOTS_HOST;
	uint32_t pid = span->thread.pid;
	uint32_t tid = mutex_read_holder(span->thread.tid, span->arguments[0]);
	struct task_stat stat;
	if (!tid || !task_stat_read(&roots, pid, tid, &stat))
		return false;
	*ret = (struct span_party){ NULL, tid, pid, tid, thread_name_of(stat.comm) };
	return true;
}

static struct pc_error *diagnose(struct watcher *watcher, struct span *span, struct queued *item)
{
	follow_restart(watcher, span, item->thread);
	PC_TRY(find_all_clues(watcher, &item->wait));
	struct diagnosis diagnosis;
	PC_TRY(classify(
		watcher->classifier, span, item->wait.clues, input_of(watcher, span), &diagnosis));
	item->wait.cause = diagnosis.cause;
	item->address = diagnosis.address;
	if (span->outcome == SPAN_UNFINISHED && watcher->source->is_live && diagnosis.is_mutex &&
		find_holder(span, &item->wait.waker))
		item->wait.ender = ENDER_HOLDER;
	if (diagnosis.fd >= 0 && watcher->descriptors) {
		item->file =
			descriptors_find(watcher->descriptors, span, diagnosis.fd, span->from_ns);
		item->ready_ns = descriptors_ready_ns(watcher->descriptors);
	}
	return NULL;
}

/** For the waits of other threads in the chains that are shown. */
static struct pc_error *diagnose_late(struct watcher *watcher, struct chain *chain)
{
	for (struct wait *wait = chain->waits; wait < chain->waits + chain->length; wait++) {
		if (wait->clues)
			continue;
		const struct span span = { .kind = wait->kind, .state = wait->state };
		struct diagnosis diagnosis;
		PC_TRY(find_all_clues(watcher, wait));
		PC_TRY(classify(watcher->classifier, &span, wait->clues, NULL, &diagnosis));
		wait->cause = diagnosis.cause;
	}
	return NULL;
}

/* The queue. */

static void name_file(struct watcher *watcher, struct cause *cause, struct open_file *file)
{
	const struct descriptor_name *name = open_file_name(file);
	uint32_t path = name && (name->kind == DESCRIPTOR_PIPE || name->kind == DESCRIPTOR_SOCKET) ?
		intern_string(&watcher->paths, "") :
		name ? intern_string(&watcher->paths, name->text) :
		       INTERN_NONE;
	if (path != INTERN_NONE)
		cause_take_descriptor(cause,
			&(struct descriptor_name){ name->kind, intern_at(&watcher->paths, path) });
	open_file_release(file);
}

static struct pc_error *book(struct watcher *watcher, struct queued *item)
{
	struct ledger_thread *thread = &item->thread->booked;
	struct ledger_thread *waker = item->waker ? &item->waker->booked : NULL;
	if (item->kind == QUEUED_END) {
		ledger_forget(&watcher->ledger, thread, item->wait.to_ns);
		map_remove(&watcher->threads, (uintptr_t)item->thread);
		free(item->thread);
		return NULL;
	}
	if (item->kind == QUEUED_OTHER) {
		PC_TRY_ALLOC(recent_waits_add(
			&thread->recent, &item->wait, waker ? &waker->recent : NULL));
		return NULL;
	}
	if (item->file)
		name_file(watcher, &item->wait.cause, PC_MOVE(item->file));
	return ledger_book(&watcher->ledger, &item->wait, item->address, thread, waker);
}

static bool is_ready(const struct queued *item, uint64_t time_ns)
{
	return !item->file || open_file_name(item->file) || item->ready_ns <= time_ns;
}

/** Books what need not wait beyond time_ns. */
static struct pc_error *drain(struct watcher *watcher, uint64_t time_ns)
{
	struct queued *items = watcher->queue.items;
	size_t count = watcher->queue.count;
	while (watcher->queue_head < count && is_ready(&items[watcher->queue_head], time_ns))
		PC_TRY(book(watcher, &items[watcher->queue_head++]));
	size_t left = count - watcher->queue_head;
	if (watcher->queue_head > left) {
		memmove(items, items + watcher->queue_head, left * sizeof(*items));
		watcher->queue.count = left;
		watcher->queue_head = 0;
	}
	return NULL;
}

static struct pc_error *enqueue(struct watcher *watcher, struct queued *item)
{
	if (watcher->queue.count >= QUEUE_LIMIT)
		PC_TRY(drain(watcher, UINT64_MAX));
	if (watcher->queue_head == watcher->queue.count && is_ready(item, 0))
		return book(watcher, item);
	if (vec_push(&watcher->queue, *item))
		return NULL;
	open_file_release(item->file);
	return pc_error_no_memory();
}

/* The hooks. */

static struct watched_thread *add_thread(struct watcher *watcher)
{
	struct watched_thread *thread = calloc(1, sizeof(*thread));
	struct map_entry *entry =
		thread ? map_insert(&watcher->threads, (uintptr_t)thread, NULL) : NULL;
	if (!entry) {
		free(thread);
		return NULL;
	}
	return entry->pointer = thread;
}

static struct watched_thread **slot_of(const struct span_thread *thread)
{
	return thread->own;
}

static struct pc_error *take_wait(struct watcher *watcher, struct span *span,
	const struct named_stack *early_stack, struct watched_thread *thread)
{
	struct queued item = { wait_of(watcher, span), .thread = thread, .kind = QUEUED_OTHER };
	if (early_stack)
		PC_TRY(keep_clues(watcher, early_stack, &item.wait.clues));
	if (is_target(watcher, span, thread)) {
		item.kind = QUEUED_TARGET;
		PC_TRY(diagnose(watcher, span, &item));
	}
	if (span->kind == SPAN_SLEEP && item.wait.ender == ENDER_THREAD) {
		const struct span_thread *waker =
			span_joiner_find(watcher->source->joiner, span->waker.id);
		item.waker = waker ? *slot_of(waker) : NULL;
	}
	return enqueue(watcher, &item);
}

static unsigned judge(
	const struct span_consumer *consumer, const struct span *span, struct span_key *key)
{
	const struct descriptors *descriptors = watcher_of(consumer)->descriptors;
	if (span->kind != SPAN_SYSCALL)
		return SPAN_TAKE;
	return SPAN_IGNORED | (descriptors && descriptors_need(descriptors, span) ? SPAN_TAKE : 0);
}

static struct pc_error *take_span(
	struct span_consumer *consumer, const struct span *taken, struct span_thread *thread)
{
	struct watcher *watcher = watcher_of(consumer);
	if (taken->kind == SPAN_SYSCALL) {
		descriptors_take_span(watcher->descriptors, taken);
		return NULL;
	}
	struct span span = *taken;
	bool is_of_target = span.flags & SPAN_OF_TARGET;
	const struct named_stack *early_stack = NULL;
	if (is_of_target && watcher->early)
		PC_TRY(early_sleeps_complete(watcher->early, &span, &early_stack));
	bool has_start = span.outcome == SPAN_WHOLE ||
		(span.outcome == SPAN_UNFINISHED && (span.state || span.kind == SPAN_CPU_WAIT));
	if (!is_of_target && (!has_start || !watcher->options->slowest))
		return NULL;
	if (!*slot_of(thread))
		PC_TRY_ALLOC(*slot_of(thread) = add_thread(watcher));
	bool is_known = has_start || early_stack;
	if (is_of_target && span.outcome != SPAN_WHOLE)
		watcher->settled[span.kind][span.outcome] +=
			is_known || !is_target(watcher, &span, *slot_of(thread));
	return is_known ? take_wait(watcher, &span, early_stack, *slot_of(thread)) : NULL;
}

static struct pc_error *take_step(struct span_consumer *consumer, const struct step *step,
	struct span_thread *thread, struct span_thread *other)
{
	struct watcher *watcher = watcher_of(consumer);
	watcher->now_ns = step->time_ns;
	if (step->kind == STEP_BLIND) {
		watcher->was_blind = true;
		watcher->cpus.count = 0;
		if (watcher->descriptors)
			descriptors_take_step(watcher->descriptors, step);
	} else if (step->kind == STEP_SWITCH) {
		while (watcher->cpus.count <= step->cpu)
			PC_TRY_ALLOC(vec_add(&watcher->cpus));
		watcher->cpus.items[step->cpu] =
			(struct cpu_users){ span_party_of(other), span_party_of(thread), 2 };
	}
	return NULL;
}

/** Any call that may sleep on a file, or that changes descriptors, but no other: /proc is slow. */
static struct pc_error *preview(struct span_consumer *consumer, const struct step *step)
{
	const struct watcher *watcher = watcher_of(consumer);
	if (!watcher->descriptors ||
		(step->kind != STEP_SYSCALL && step->kind != STEP_SYSCALL_RETURN))
		return NULL;
	bool is_32_bit = step->flags & STEP_32_BIT;
	if (descriptors_need_number(watcher->descriptors, is_32_bit, step->call.number) ||
		classifier_wants_descriptor(watcher->classifier, is_32_bit, step->call.number))
		descriptors_preview(watcher->descriptors, step);
	return NULL;
}

static struct pc_error *caught_up(struct span_consumer *consumer, uint64_t time_ns)
{
	struct watcher *watcher = watcher_of(consumer);
	if (watcher->descriptors)
		descriptors_caught_up(watcher->descriptors, time_ns);
	return drain(watcher, time_ns);
}

static struct pc_error *thread_ended(struct span_consumer *consumer, struct span_thread *thread)
{
	struct watcher *watcher = watcher_of(consumer);
	if (watcher->descriptors)
		descriptors_thread_ended(watcher->descriptors, thread);
	if (!*slot_of(thread))
		return NULL;
	return enqueue(watcher,
		&(struct queued){ .wait.to_ns = watcher->now_ns,
			.thread = *slot_of(thread),
			.kind = QUEUED_END });
}

static struct pc_error *take_lasting_sleep(
	void *context, const struct span *taken, const struct named_stack *stack)
{
	struct watcher *watcher = context;
	struct span span = *taken;
	struct watched_thread *thread = add_thread(watcher);
	PC_TRY_ALLOC(thread);
	return take_wait(watcher, &span, stack, thread);
}

static struct pc_error *report(struct span_consumer *consumer, const struct span_period *whole)
{
	struct watcher *watcher = watcher_of(consumer);
	const struct watcher_options *options = watcher->options;
	struct span_period period = *whole;
	if (period.is_last && watcher->early)
		PC_TRY(early_sleeps_visit_rest(
			watcher->early, &period, watcher->was_blind, take_lasting_sleep, watcher));
	if (watcher->descriptors)
		descriptors_caught_up(
			watcher->descriptors, period.is_last ? UINT64_MAX : period.to_ns);
	PC_TRY(drain(watcher, UINT64_MAX));
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		for (int outcome = 0; outcome < SPAN_OUTCOMES; outcome++)
			period.doubts.spans[kind][outcome] -= watcher->settled[kind][outcome];
	memset(watcher->settled, 0, sizeof(watcher->settled));

	PC_DEINIT(ranking) struct ranking ranking = { 0 };
	PC_TRY(ranking_make(&watcher->ledger, options->shows_idle, &ranking));
	vec_for_each (chain, &ranking.slowest)
		PC_TRY(diagnose_late(watcher, *chain));
	PC_TRY(options->report(options->context,
		&(struct blocked_report){ watcher->source, &period, &ranking, watcher->names,
			watcher->early ? early_sleeps_missed(watcher->early) : 0 }));
	ledger_turn(&watcher->ledger);
	return NULL;
}

static void end(struct span_consumer *consumer)
{
	struct watcher *watcher = watcher_of(consumer);
	for (size_t at = watcher->queue_head; at < watcher->queue.count; at++)
		open_file_release(watcher->queue.items[at].file);
	map_for_each (entry, &watcher->threads) {
		struct watched_thread *thread = entry->pointer;
		ledger_forget(&watcher->ledger, &thread->booked, 0);
		free(thread);
	}
	ledger_deinit(&watcher->ledger);
	vec_deinit(&watcher->queue);
	vec_deinit(&watcher->cpus);
	map_deinit(&watcher->threads);
	map_deinit(&watcher->clues);
	intern_deinit(&watcher->paths);
	arena_deinit(&watcher->arena);
	stack_names_destroy(watcher->names);
	early_sleeps_destroy(watcher->early);
	descriptors_destroy(watcher->descriptors);
	classifier_destroy(watcher->classifier);
}

static struct pc_error *prepare(struct watcher *watcher, const struct span_source *source)
{
	const struct watcher_options *options = watcher->options;
	if (!(source->sight & (SIGHT_SCHEDULER | SIGHT_SWITCH_RECORDS)))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"record with 'percore waits record', or 'percore sched record -g'"),
			"%s does not tell when threads leave their CPUs", source->input->path);
	watcher->source = source;
	watcher->ledger.table = source->table;
	watcher->ledger.slowest_limit = options->slowest;
	watcher->ledger.with_stacks = options->with_stacks;
	PC_TRY(standing_rule_init(&watcher->rule, source, options->has_chosen, &options->tids));
	PC_TRY(classifier_create(source->arch, &watcher->classifier));
	PC_TRY(stack_names_create(&watcher->names));
	PC_TRY_ALLOC(intern_init_fixed(&watcher->paths, PATH_BYTES));
	if (source->is_live && source->sight & SIGHT_SYSCALLS)
		PC_TRY(descriptors_create(&(struct descriptors_options){ source->arch,
						  options->starts_command, options->misses_calls },
			&watcher->descriptors));
	if (source->is_live && options->reads_proc)
		PC_TRY(early_sleeps_create(
			source, watcher->names, &options->pids, &options->tids, &watcher->early));
	return NULL;
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	struct pc_error *error = prepare(watcher_of(consumer), source);
	if (error)
		end(consumer);
	return error;
}

struct pc_error *watcher_create(const struct watcher_options *options, struct watcher **ret)
{
	static const struct span_consumer_ops ops = { begin, judge, take_span, take_step, preview,
		caught_up, thread_ended, report, end };
	struct watcher *watcher = calloc(1, sizeof(*watcher));
	PC_TRY_ALLOC(watcher);
	watcher->options = options;
	watcher->consumer = (struct span_consumer){ &ops,
		.kinds = SPAN_BIT(SPAN_SLEEP) | SPAN_BIT(SPAN_CPU_WAIT) | SPAN_BIT(SPAN_SYSCALL),
		.wants_others = options->slowest, .thread_bytes = sizeof(struct watched_thread *),
		.tick_ns = TICK_NS };
	*ret = watcher;
	return NULL;
}

void watcher_destroy(struct watcher *watcher)
{
	free(watcher);
}

struct span_consumer *watcher_consumer(struct watcher *watcher)
{
	return &watcher->consumer;
}
