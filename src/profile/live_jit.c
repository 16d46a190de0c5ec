/* Reads the files of the JIT processes that lanes meet, and lets go of those that have ended.
 *
 * A slot's data is the process's binary, and its result is that binary's jit_files. Lanes take the
 * result without telling anybody but the flag `used`, so it is freed in two steps. One release
 * withdraws it. By the next, every lane has swapped its tallies and so has dropped what it took
 * before; if none has set the flag meanwhile, no tally in the view knows the object either.
 */
#include "profile/live_jit.h"

#include <signal.h>

#include "base/clock.h"
#include "symbols/jit/files.h"
#include "tasks/tasks.h"

/* A process stays under watch for this long after a lane has last met it. */
#define WATCH_NS (3 * NS_PER_S)

enum { READERS = 2 };

struct live_jit {
	struct binary_store *store;
	struct object_jobs *jobs;
};

static bool has_ended(const struct binary *binary)
{
	return kill((pid_t)binary_identity(binary)->pid, 0) < 0 && errno == ESRCH;
}

static void note_use(struct object_slot *slot)
{
	if (shared_swap(&slot->used, false))
		slot->used_ns = clock_now_ns();
}

static void find_binary(void *context, struct object_slot *slot, const struct object *object)
{
	const struct live_jit *jit = context;
	struct binary *binary;
	if (!slot->data && !pc_failed(binary_store_get(jit->store, object->id, &binary)))
		slot->data = binary;
	if (slot->data)
		jit_files_follow(binary_jit_files(slot->data), object->id->life);
}

/* A perf map has no times, so only regular readings tell when its code was replaced. They also
 * serve all the lanes at one cost. */
static bool read_files(void *context, struct object_slot *slot)
{
	struct binary *binary = slot->data;
	struct jit_files *files = binary ? binary_jit_files(binary) : NULL;
	if (!files)
		return false;
	pc_error_destroy(jit_files_read(files));
	shared_publish(&slot->result, files);
	note_use(slot);
	return jit_files_exist(files) && clock_now_ns() < slot->used_ns + WATCH_NS &&
		!has_ended(binary);
}

struct object_slot *live_jit_use(
	struct live_jit *jit, const struct object *object, struct jit_files **ret_files)
{
	struct object_slot *slot = object_jobs_slot(jit->jobs, object);
	if (!slot)
		return NULL;
	if (!gauge_read(&slot->used))
		gauge_set(&slot->used, true);
	*ret_files = shared_observe(&slot->result);
	if (!*ret_files)
		object_jobs_ask(jit->jobs, slot, object);
	return slot;
}

void live_jit_ask(
	struct live_jit *jit, struct object_slot *slot, const struct object *object, bool hurried)
{
	if (hurried || !gauge_read(&slot->repeats))
		object_jobs_ask(jit->jobs, slot, object);
}

static bool release_if_idle(void *context, struct object_slot *slot, const struct object *object)
{
	const uint64_t *shown_since_ns = context;
	note_use(slot);
	if (slot->used_ns >= *shown_since_ns ||
		(slot->data && object_is_mapped(object) && !has_ended(slot->data)) ||
		shared_swap(&slot->result, NULL))
		return false;
	binary_store_remove(PC_MOVE(slot->data));
	return true;
}

void live_jit_release(struct live_jit *jit, uint64_t shown_since_ns)
{
	object_jobs_sweep(jit->jobs, release_if_idle, &shown_since_ns);
}

struct pc_error *live_jit_create(struct binary_store *store, struct live_jit **ret)
{
	PC_AUTO_FREE struct live_jit *jit = calloc(1, sizeof(*jit));
	PC_TRY_ALLOC(jit);
	jit->store = store;
	const struct object_jobs_options options = { .name = "percore-jit",
		.width = READERS,
		.overdue_ns = LIVE_JIT_WAIT_MS * NS_PER_MS,
		.prepare = find_binary,
		.run = read_files,
		.context = jit };
	PC_TRY(object_jobs_create(&options, &jit->jobs));
	*ret = PC_MOVE(jit);
	return NULL;
}

bool live_jit_stop(struct live_jit *jit)
{
	return !jit || object_jobs_stop(jit->jobs);
}

void live_jit_destroy(struct live_jit *jit)
{
	if (!jit || !live_jit_stop(jit))
		return;
	object_jobs_destroy(jit->jobs);
	free(jit);
}
