/* One job for each object, whose result is its table. */
#include "profile/unwind_tables.h"

#include <pthread.h>

#include "profile/object_jobs.h"
#include "symbols/binary.h"
#include "symbols/files/embedded.h"
#include "symbols/unwind/table.h"
#include "tasks/tasks.h"

enum { COMPILERS = 4 };

struct unwind_tables {
	unwind_tables_open_fn *open_object;
	void *context;
	bool in_background;
	struct object_jobs *jobs;
	uint64_t bytes; /* a gauge */

	/* A worker that was left behind may wake when the objects have gone. */
	pthread_rwlock_t lock; /* held for reading while a worker uses its object */
	bool closed;
};

struct compilation {
	struct unwind_tables *tables;
	const struct object *object;
};

static int open_by_owner(void *context, bool debug_file)
{
	const struct compilation *job = context;
	return job->tables->open_object(job->tables->context, job->object, debug_file);
}

/* The search for a debug file may hang, so it has a store of its own, which copies the id. */
static int open_live(void *context, bool debug_file)
{
	const struct compilation *job = context;
	struct unwind_tables *tables = job->tables;
	const struct binary_store_options options = { .live = true, .offline = true };
	PC_SCOPED(binary_store) struct binary_store *store = NULL;
	if (debug_file && pc_failed(binary_store_create(&options, &store)))
		return -1;

	struct binary *binary = NULL;
	pthread_rwlock_rdlock(&tables->lock);
	PC_AUTO_CLOSE int fd = tables->closed ? -1 : open_by_owner(context, false);
	uint64_t code_offset = fd >= 0 ? job->object->id->code_offset : 0;
	if (fd >= 0 && store)
		pc_error_destroy(binary_store_get(store, job->object->id, &binary));
	pthread_rwlock_unlock(&tables->lock);
	if (!binary) {
		int member_fd = debug_file ? -1 : embedded_open(fd, code_offset);
		return debug_file || member_fd >= 0 ? member_fd : pc_move_fd(&fd);
	}
	binary_offer(binary, fd);
	return binary_open_debug(binary);
}

static void note_object(void *context, struct object_slot *slot, const struct object *object)
{
	slot->data = (void *)object;
}

/* A failure leaves no table, so stacks end there as cut. */
static bool compile(void *context, struct object_slot *slot)
{
	struct unwind_tables *tables = context;
	struct compilation job = { tables, slot->data };
	struct unwind_table *table;
	if (gauge_read(&tables->bytes) >= UNWIND_TABLES_BYTE_LIMIT ||
		pc_failed(unwind_table_load(
			tables->in_background ? open_live : open_by_owner, &job, &table)))
		return false;
	gauge_add(&tables->bytes, unwind_table_bytes(table));
	slot->result = table;
	return false;
}

bool unwind_tables_get(
	struct unwind_tables *tables, const struct object *object, const struct unwind_table **ret)
{
	struct object_slot *slot = object_jobs_slot(tables->jobs, object);
	*ret = NULL;
	if (!slot)
		return true;
	if (object_slot_state(slot) < OBJECT_SLOT_RUN) {
		if (!gauge_read(&slot->used) && !shared_swap(&slot->used, true))
			object_jobs_ask(tables->jobs, slot, object);
		if (tables->in_background)
			return false;
		object_slot_wait(slot, 0, UINT64_MAX);
	}
	*ret = slot->result;
	return true;
}

bool unwind_tables_is_overdue(struct unwind_tables *tables, const struct object *object)
{
	return object_slot_state(object_jobs_slot(tables->jobs, object)) & OBJECT_SLOT_OVERDUE;
}

void unwind_tables_await(struct unwind_tables *tables, const struct object *object)
{
	object_slot_wait(object_jobs_slot(tables->jobs, object), 0, UINT64_MAX);
}

PC_DEFINE_SCOPED(unwind_tables)

static struct pc_error *create(unwind_tables_open_fn *open_object, void *context,
	uint64_t overdue_ns, struct unwind_tables **ret)
{
	PC_SCOPED(unwind_tables) struct unwind_tables *tables = malloc(sizeof(*tables));
	PC_TRY_ALLOC(tables);
	*tables = (struct unwind_tables){ .open_object = open_object,
		.context = context,
		.in_background = overdue_ns,
		.lock = PTHREAD_RWLOCK_INITIALIZER };
	const struct object_jobs_options options = { .name = "percore-unwind",
		.width = tables->in_background ? COMPILERS : 0,
		.overdue_ns = overdue_ns,
		.prepare = note_object,
		.run = compile,
		.context = tables };
	PC_TRY(object_jobs_create(&options, &tables->jobs));
	*ret = PC_MOVE(tables);
	return NULL;
}

struct pc_error *unwind_tables_create(
	unwind_tables_open_fn *open_object, void *context, struct unwind_tables **ret)
{
	return create(open_object, context, 0, ret);
}

struct pc_error *unwind_tables_create_in_background(unwind_tables_open_fn *open_object,
	void *context, uint64_t overdue_ns, struct unwind_tables **ret)
{
	return create(open_object, context, PC_MAX(overdue_ns, 1), ret);
}

static bool free_table(void *context, struct object_slot *slot, const struct object *object)
{
	unwind_table_destroy(slot->result);
	return false;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
	if (!tables)
		return;
	if (!object_jobs_stop(tables->jobs)) {
		pthread_rwlock_wrlock(&tables->lock);
		tables->closed = true;
		pthread_rwlock_unlock(&tables->lock);
		return;
	}
	if (tables->jobs)
		object_jobs_sweep(tables->jobs, free_table, NULL);
	object_jobs_destroy(tables->jobs);
	pthread_rwlock_destroy(&tables->lock);
	free(tables);
}
