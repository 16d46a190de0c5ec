/* A slot for each object, filled by the first caller or by a background thread. */
#include "profile/unwind_tables.h"

#include "base/atomics.h"
#include "base/parallel.h"
#include "symbols/unwind/table.h"
#include "tasks/tasks.h"

enum { PAGE_SLOTS = 1024, PAGES = TASKS_OBJECT_LIMIT / PAGE_SLOTS };

enum slot_state { SLOT_UNASKED, SLOT_ASKED, SLOT_DONE };

struct slot {
	enum slot_state state; /* published after table */
	struct unwind_table *table;
	const struct object *object;
	struct slot *next_asked;
	struct unwind_tables *owner;
};

struct unwind_tables {
	unwind_tables_open_fn *open_object;
	void *context;
	bool in_background;
	pthread_t thread;
	uint64_t bytes;

	pthread_mutex_t lock; /* for all below, and for changing a slot's state */
	pthread_cond_t changed;
	struct slot *first_asked, **last_asked;
	size_t unfinished;
	bool closing;
	struct slot *pages[PAGES]; /* published */
};

static int open_slot(void *context, bool debug_file)
{
	const struct slot *slot = context;
	return slot->owner->open_object(slot->owner->context, slot->object, debug_file);
}

/* Called and returns with the lock held. A failure leaves no table, so stacks end there as cut. */
static void compile(struct unwind_tables *tables, struct slot *slot)
{
	pthread_mutex_unlock(&tables->lock);
	if (gauge_read(&tables->bytes) < UNWIND_TABLES_BYTE_LIMIT &&
		!pc_failed(unwind_table_load(open_slot, slot, &slot->table)))
		gauge_add(&tables->bytes, unwind_table_bytes(slot->table));
	pthread_mutex_lock(&tables->lock);
	shared_publish(&slot->state, SLOT_DONE);
	tables->unfinished--;
	pthread_cond_broadcast(&tables->changed);
}

static void *compile_asked(void *context)
{
	struct unwind_tables *tables = context;
	pthread_mutex_lock(&tables->lock);
	while (!tables->closing) {
		struct slot *slot = tables->first_asked;
		if (!slot) {
			pthread_cond_wait(&tables->changed, &tables->lock);
			continue;
		}
		tables->first_asked = slot->next_asked;
		if (!tables->first_asked)
			tables->last_asked = &tables->first_asked;
		compile(tables, slot);
	}
	pthread_mutex_unlock(&tables->lock);
	return NULL;
}

/* With the lock held. NULL without memory. */
static struct slot *ask(struct unwind_tables *tables, const struct object *object)
{
	struct slot **page = &tables->pages[object->number / PAGE_SLOTS];
	if (!*page)
		shared_publish(page, calloc(PAGE_SLOTS, sizeof(struct slot)));
	struct slot *slot = *page ? &(*page)[object->number % PAGE_SLOTS] : NULL;
	if (!slot || slot->state != SLOT_UNASKED)
		return slot;

	slot->object = object;
	slot->owner = tables;
	shared_publish(&slot->state, SLOT_ASKED);
	tables->unfinished++;
	if (tables->in_background) {
		*tables->last_asked = slot;
		tables->last_asked = &slot->next_asked;
		pthread_cond_broadcast(&tables->changed);
	} else {
		compile(tables, slot);
	}
	return slot;
}

bool unwind_tables_get(
	struct unwind_tables *tables, const struct object *object, const struct unwind_table **ret)
{
	struct slot *page = shared_observe(&tables->pages[object->number / PAGE_SLOTS]);
	struct slot *slot = page ? &page[object->number % PAGE_SLOTS] : NULL;
	enum slot_state state = slot ? shared_observe(&slot->state) : SLOT_UNASKED;
	if (state == SLOT_UNASKED || (state == SLOT_ASKED && !tables->in_background)) {
		pthread_mutex_lock(&tables->lock);
		slot = ask(tables, object);
		while (slot && slot->state != SLOT_DONE && !tables->in_background)
			pthread_cond_wait(&tables->changed, &tables->lock);
		state = slot ? slot->state : SLOT_DONE;
		pthread_mutex_unlock(&tables->lock);
	}
	*ret = slot && state == SLOT_DONE ? slot->table : NULL;
	return state == SLOT_DONE;
}

void unwind_tables_settle(struct unwind_tables *tables)
{
	pthread_mutex_lock(&tables->lock);
	while (tables->unfinished)
		pthread_cond_wait(&tables->changed, &tables->lock);
	pthread_mutex_unlock(&tables->lock);
}

struct pc_error *unwind_tables_create(unwind_tables_open_fn *open_object, void *context,
	bool in_background, struct unwind_tables **ret)
{
	PC_SCOPED(unwind_tables) struct unwind_tables *tables = calloc(1, sizeof(*tables));
	PC_TRY_ALLOC(tables);
	tables->open_object = open_object;
	tables->context = context;
	tables->last_asked = &tables->first_asked;
	pthread_mutex_init(&tables->lock, NULL);
	pthread_cond_init(&tables->changed, NULL);
	if (in_background)
		PC_TRY(thread_start("percore-unwind", compile_asked, tables, &tables->thread));
	tables->in_background = in_background;
	*ret = PC_MOVE(tables);
	return NULL;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
	if (!tables)
		return;
	if (tables->in_background) {
		pthread_mutex_lock(&tables->lock);
		tables->closing = true;
		pthread_cond_broadcast(&tables->changed);
		pthread_mutex_unlock(&tables->lock);
		pthread_join(tables->thread, NULL);
	}
	for (size_t page = 0; page < PAGES; page++) {
		for (size_t i = 0; tables->pages[page] && i < PAGE_SLOTS; i++)
			unwind_table_destroy(tables->pages[page][i].table);
		free(tables->pages[page]);
	}
	pthread_cond_destroy(&tables->changed);
	pthread_mutex_destroy(&tables->lock);
	free(tables);
}
