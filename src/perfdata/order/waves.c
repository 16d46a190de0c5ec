/* Runs waves of work over a merger. The slots form two banks, which the waves fill in turn. */
#include "perfdata/order/waves.h"

/** With several for each job, a worker that drew a slow stretch holds up the others less. */
#define STRETCHES_PER_JOB 4

#define DEFAULT_STRETCH_RECORDS 4096

struct slot {
	struct time_stretch stretch;
} __attribute__((aligned(PC_CACHE_LINE)));

/** The slots of one wave. */
struct bank {
	size_t first, used;
};

struct waves {
	struct time_merger *merger;
	struct thread_pool *pool;
	struct wave_work work;
	struct slot *slots;
	size_t bank_size;
	struct bank taking, finishing;

	parallel_fn *extra;
	void *extra_context;
};

size_t waves_slot_count(const struct thread_pool *pool)
{
	return (size_t)thread_pool_jobs(pool) * STRETCHES_PER_JOB * 2;
}

struct pc_error *waves_create(struct time_merger *merger, struct thread_pool *pool,
	const struct wave_work *work, struct waves **ret)
{
	size_t bank_size = waves_slot_count(pool) / 2;
	PC_SCOPED(waves) struct waves *waves = malloc(sizeof(*waves));
	PC_TRY_ALLOC(waves);
	*waves = (struct waves){ .merger = merger,
		.pool = pool,
		.work = *work,
		.slots = parallel_states((unsigned)bank_size * 2, sizeof(struct slot)),
		.bank_size = bank_size,
		.finishing.first = bank_size };
	PC_TRY_ALLOC(waves->slots);
	*ret = PC_MOVE(waves);
	return NULL;
}

void waves_destroy(struct waves *waves)
{
	if (!waves)
		return;
	for (size_t at = 0; waves->slots && at < 2 * waves->bank_size; at++)
		time_stretch_deinit(&waves->slots[at].stretch);
	free(waves->slots);
	free(waves);
}

struct pc_error *waves_cut(struct waves *waves, bool *ret_dry)
{
	const struct wave_work *work = &waves->work;
	size_t wanted = work->stretch_records ? work->stretch_records(work->context) :
						DEFAULT_STRETCH_RECORDS;

	*ret_dry = false;
	for (struct bank *bank = &waves->taking; bank->used < waves->bank_size && !*ret_dry;) {
		struct time_stretch *stretch = &waves->slots[bank->first + bank->used].stretch;
		PC_TRY(time_merger_cut(waves->merger, wanted, stretch));
		*ret_dry = !stretch->count;
		bank->used += !*ret_dry;
	}
	return NULL;
}

static size_t finish_items(const struct waves *waves)
{
	return waves->finishing.used ? waves->work.finish_items : 0;
}

/* Finishing comes first, since it may be the one part that a single thread must do. */
static struct pc_error *run_item(void *context, size_t item, unsigned worker)
{
	struct waves *waves = context;
	const struct wave_work *work = &waves->work;

	if (item < finish_items(waves))
		return work->finish(
			work->context, item, waves->finishing.first, waves->finishing.used);
	item -= finish_items(waves);
	if (item >= waves->taking.used)
		return waves->extra(waves->extra_context, item - waves->taking.used, worker);
	size_t slot = waves->taking.first + item;
	return work->take(work->context, &waves->slots[slot].stretch, slot, worker);
}

struct pc_error *waves_run(
	struct waves *waves, size_t extra_count, parallel_fn *extra, void *context)
{
	const struct bank finished = waves->finishing;

	waves->extra = extra;
	waves->extra_context = context;
	PC_TRY(parallel_for(finish_items(waves) + waves->taking.used + extra_count, waves->pool,
		run_item, waves));
	for (size_t at = 0; at < finished.used; at++)
		time_merger_give_back(waves->merger, &waves->slots[finished.first + at].stretch);
	waves->finishing = waves->taking;
	waves->taking = (struct bank){ finished.first };
	return NULL;
}

struct pc_error *waves_drain(struct waves *waves)
{
	for (bool dry = false; !dry || waves->finishing.used;) {
		PC_TRY(waves_cut(waves, &dry));
		PC_TRY(waves_run(waves, 0, NULL, NULL));
	}
	return NULL;
}
