/* The lives of processes that may generate code. */
#include "tasks/lives.h"

void life_end(const struct object *life, uint64_t time)
{
	if (life)
		shared_publish(&transient_entry_of(life)->life.ended_ns, time);
}

void life_note_exit(const struct object *life, const struct sideband *exit)
{
	uint64_t *exit_ns = &transient_entry_of(life)->life.exit_ns;
	if (exit->tid == exit->pid || *exit_ns)
		shared_publish(exit_ns, exit->time);
}

/* The table knows the last life of each pid that has generated code. */
static struct pc_error *note_generating(struct objects *objects, struct transient_entry *entry)
{
	if (entry->generates)
		return NULL;
	struct map_entry *last = map_insert(&objects->transient_by_key, entry->key, NULL);
	PC_TRY_ALLOC(last);
	struct transient_entry *former = last->pointer;
	if (former)
		shared_publish(&former->life.succeeded_ns, entry->life.born_ns);
	last->pointer = entry;
	entry->generates = true;
	return NULL;
}

static uint64_t birth_of(const struct objects *objects, uint32_t pid, const struct moment *process)
{
	const struct transient_entry *former = map_pointer(&objects->transient_by_key, pid);
	return process->is_born ? process->emptied : former ? former->life.ended_ns : 0;
}

static struct pc_error *begin(struct objects *objects, uint32_t pid, uint64_t born_ns,
	struct moment *process, struct transient_entry **ret)
{
	PC_TRY(objects_add_life(objects, pid, born_ns, ret));
	life_hold(process->jit = &(*ret)->entry.object);
	return NULL;
}

/* A runtime maps its jitdump only so that profilers learn where it is. */
static void note_dump(struct transient_entry *entry, const struct object *dump)
{
	for (size_t at = 0; at < JIT_DUMP_LIMIT; at++) {
		if (entry->dumps[at] && strcmp(entry->dumps[at]->path, dump->path) == 0)
			return;
		if (entry->dumps[at])
			continue;
		object_count_mappings(entry->dumps[at] = dump, 1);
		shared_publish(&entry->life.dumps[at], dump->path);
		return;
	}
}

struct pc_error *life_note_mapping(struct objects *objects, uint32_t pid, struct moment *process,
	const struct mapping *mapping)
{
	const struct object *object = mapping->object;
	process->runtime = process->runtime ?: object_entry_of(object)->runtime;
	bool is_dump = object_entry_of(object)->is_dump, listed = mapping_may_be_listed(mapping);
	/* Where no record has a build id, that is every process, and it must not cost the limit. */
	bool unsure = listed && object_form(object) == OBJECT_UNREAD;
	struct transient_entry *entry = process->jit ? transient_entry_of(process->jit) : NULL;
	if (!entry && (is_dump || listed) && (!unsure || objects->count < TASKS_OBJECT_LIMIT / 4))
		PC_TRY(begin(objects, pid, birth_of(objects, pid, process), process, &entry));
	if (!entry)
		return NULL;
	shared_publish(&entry->life.runtime, process->runtime);
	if (is_dump && !life_inherits_dump(process->jit, object))
		note_dump(entry, object);
	return is_dump || (listed && !unsure) ? note_generating(objects, entry) : NULL;
}

static void inherit(struct transient_entry *heir, const struct object *parent)
{
	unsigned ancestors = 0;
	for (const struct object *life = parent; life; life = life->forked_from)
		ancestors++;
	if (ancestors <= JIT_ANCESTOR_LIMIT)
		life_hold(heir->entry.object.forked_from = parent);
}

struct pc_error *life_fork(struct objects *objects, uint32_t pid, struct moment *child)
{
	/* Its parent's moment keeps it meanwhile. */
	const struct object *parent = PC_MOVE(child->jit);
	life_release(parent);
	bool generates = parent && transient_entry_of(parent)->generates;
	/* A server may fork without end, and files must still find room. */
	if (!parent || objects->count >= TASKS_OBJECT_LIMIT / (generates ? 2 : 4))
		return NULL;
	struct transient_entry *entry;
	PC_TRY(begin(objects, pid, child->emptied, child, &entry));
	entry->life.runtime = child->runtime;
	/* A fork without a time only describes a process that was there. */
	if (child->emptied)
		inherit(entry, parent);
	return generates ? note_generating(objects, entry) : NULL;
}

struct pc_error *life_restate(struct objects *objects, uint32_t pid, struct moment *process,
	uint64_t born_ns, const struct object *parent)
{
	struct transient_entry *entry;
	PC_TRY(begin(objects, pid, born_ns == JIT_BORN_UNSEEN ? 0 : born_ns, process, &entry));
	if (parent)
		inherit(entry, parent);
	return NULL;
}

bool life_inherits_dump(const struct object *life, const struct object *dump)
{
	const struct object *other;
	while (life && (life = life->forked_from))
		for (unsigned at = 0; (other = object_jitdump(life, at)); at++)
			if (strcmp(other->path, dump->path) == 0 &&
				other->id->inode == dump->id->inode)
				return true;
	return false;
}

const struct object *object_jitdump(const struct object *life, unsigned index)
{
	return index < JIT_DUMP_LIMIT ? transient_entry_of(life)->dumps[index] : NULL;
}
