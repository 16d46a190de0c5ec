/* The processes that wait to be read from /proc, shared out one at a time. */
#include "capture/track/sweep.h"

#include "base/atomics.h"
#include "base/parallel.h"

struct sweep {
	struct sweep_options options;
	VEC(pthread_t) helpers;
	bool busy;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t added;
	struct u32_vec waiting;
	unsigned reading;
	struct snapshot_vec taken;
	struct pc_error *error;
	bool closing;
};

struct pc_error *sweep_create(const struct sweep_options *options, struct sweep **ret)
{
	struct sweep *sweep = calloc(1, sizeof(*sweep));
	PC_TRY_ALLOC(sweep);
	sweep->options = *options;
	pthread_mutex_init(&sweep->lock, NULL);
	pthread_cond_init(&sweep->added, NULL);
	*ret = sweep;
	return NULL;
}

void sweep_destroy(struct sweep *sweep)
{
	if (!sweep)
		return;
	pthread_mutex_lock(&sweep->lock);
	sweep->closing = true;
	sweep->waiting.count = 0;
	pthread_cond_broadcast(&sweep->added);
	pthread_mutex_unlock(&sweep->lock);
	vec_for_each (helper, &sweep->helpers)
		pthread_join(*helper, NULL);
	vec_for_each (snapshot, &sweep->taken)
		snapshot_destroy(*snapshot);
	vec_deinit(&sweep->helpers);
	vec_deinit(&sweep->waiting);
	vec_deinit(&sweep->taken);
	pc_error_destroy(sweep->error);
	pthread_cond_destroy(&sweep->added);
	pthread_mutex_destroy(&sweep->lock);
	free(sweep);
}

bool sweep_is_busy(const struct sweep *sweep)
{
	return gauge_read(&sweep->busy);
}

static bool can_start(const struct sweep *sweep)
{
	return sweep->waiting.count && sweep->reading < sweep->options.width;
}

static void update_busy(struct sweep *sweep)
{
	gauge_set(&sweep->busy, sweep->waiting.count || sweep->reading);
}

/* Called with the lock, which it gives up while it reads. */
static void read_next(struct sweep *sweep)
{
	const struct sweep_options *options = &sweep->options;
	uint32_t pid = sweep->waiting.items[--sweep->waiting.count];
	sweep->reading++;
	pthread_mutex_unlock(&sweep->lock);
	struct snapshot *snapshot = NULL;
	struct pc_error *error = snapshot_take(&options->roots, pid, options->data_maps, &snapshot);
	pthread_mutex_lock(&sweep->lock);
	if (!error && !vec_push(&sweep->taken, snapshot)) {
		snapshot_destroy(snapshot);
		error = pc_error_no_memory();
	}
	sweep->error = pc_error_first(sweep->error, error);
	sweep->reading--;
	update_busy(sweep);
	if (!sweep_is_busy(sweep))
		options->emptied(options->context);
}

bool sweep_step(struct sweep *sweep)
{
	if (!sweep_is_busy(sweep))
		return false;
	pthread_mutex_lock(&sweep->lock);
	bool wanted = can_start(sweep);
	if (wanted)
		read_next(sweep);
	pthread_mutex_unlock(&sweep->lock);
	return wanted;
}

static void *help(void *context)
{
	struct sweep *sweep = context;
	pthread_mutex_lock(&sweep->lock);
	while (!sweep->closing) {
		if (can_start(sweep))
			read_next(sweep);
		else
			pthread_cond_wait(&sweep->added, &sweep->lock);
	}
	pthread_mutex_unlock(&sweep->lock);
	return NULL;
}

struct pc_error *sweep_add(struct sweep *sweep, const uint32_t *pids, size_t count)
{
	pthread_mutex_lock(&sweep->lock);
	bool added = vec_append(&sweep->waiting, pids, count);
	update_busy(sweep);
	pthread_cond_broadcast(&sweep->added);
	pthread_mutex_unlock(&sweep->lock);
	PC_TRY_ALLOC(added);

	while (sweep->helpers.count < PC_MIN(sweep->options.helpers, count)) {
		PC_TRY_ALLOC(vec_reserve(&sweep->helpers, 1));
		PC_TRY(thread_start(
			"percore-sweep", help, sweep, &sweep->helpers.items[sweep->helpers.count]));
		sweep->helpers.count++;
	}
	return NULL;
}

void sweep_cancel(struct sweep *sweep)
{
	pthread_mutex_lock(&sweep->lock);
	sweep->waiting.count = 0;
	update_busy(sweep);
	pthread_mutex_unlock(&sweep->lock);
}

struct pc_error *sweep_collect(struct sweep *sweep, struct snapshot_vec *out, bool *ret_done)
{
	pthread_mutex_lock(&sweep->lock);
	struct pc_error *error = PC_MOVE(sweep->error);
	if (vec_append(out, sweep->taken.items, sweep->taken.count))
		sweep->taken.count = 0;
	else
		error = pc_error_first(error, pc_error_no_memory());
	*ret_done = !sweep_is_busy(sweep);
	pthread_mutex_unlock(&sweep->lock);
	return error;
}
