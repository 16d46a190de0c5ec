/* Keeps a watch for each process that may list code, and runs their looks as jobs.
 *
 * Each watch has one job. While it is busy, the watch belongs to that job, so one that hangs holds
 * up no other. What the saver learns meanwhile waits beside the watch until its next job.
 */
#include "capture/track/workers/jit_saver.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/job_queue.h"
#include "base/map.h"
#include "capture/track/workers/jit_watch.h"
#include "symbols/jit/life.h"

#define PATIENCE_NS (2 * NS_PER_S)

/* A process that has ended may still have samples in the next piece. */
#define LINGER_NS (2 * NS_PER_S)

/* Most processes that generate code write no map, and those that do, begin early. */
#define FIRST_POLLS 50
#define LATER_POLLS_EVERY 20

/* A watch holds three descriptors as a rule, and most must be left for the events. */
#define DESCRIPTORS_FOR_A_WATCH 16

/** A recording's directory, for as long as a job may write there. */
struct piece_hold {
	int fd;
	size_t holders;
};

struct entry {
	struct job job;
	bool busy; /* shared: the job hands the watch back by clearing it */
	struct jit_watch watch;
	enum jit_look look;
	struct pc_error *error; /* of the last look */

	/* Under the saver's lock. */
	struct piece_hold *piece;
	struct dump_sightings sightings;
	bool noted;
	bool only_forked; /* it has been noted for nothing but the memory that it inherited */
	uint64_t born_ns, needless_since_ns;
	unsigned polls;
};

struct jit_saver {
	struct mount_guard *guard;
	const struct notes *notes;
	struct job_queue *queue;
	size_t limit;

	pthread_mutex_t lock;	  /* for all below, and for making an entry busy; no job takes it */
	struct map entries;	  /* by pid */
	struct piece_hold *piece; /* NULL while there is none */
	struct pc_error *error;	  /* of a watch that was dropped */
	bool turning, told_of_limit, told_of_cut;
};

struct pc_error *jit_saver_create(
	struct mount_guard *guard, const struct notes *notes, struct jit_saver **ret)
{
	struct rlimit descriptors = { 0 };
	getrlimit(RLIMIT_NOFILE, &descriptors);
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct jit_saver){ .guard = guard,
		.notes = notes,
		.limit = PC_MIN(descriptors.rlim_max / DESCRIPTORS_FOR_A_WATCH, JIT_PROCESS_LIMIT),
		.lock = PTHREAD_MUTEX_INITIALIZER };
	return job_queue_create(
		&(struct job_queue_options){ "percore-jit", 1, PATIENCE_NS }, &(*ret)->queue);
}

static void release_piece(struct piece_hold *piece)
{
	if (piece && --piece->holders == 0) {
		close(piece->fd);
		free(piece);
	}
}

static struct entry *entry_of(struct job *job)
{
	return PC_CONTAINER_OF(job, struct entry, job);
}

static void hand_back(struct job *job)
{
	shared_publish(&entry_of(job)->busy, false);
}

static void run_look(struct job *job)
{
	struct entry *entry = entry_of(job);
	pc_error_destroy(entry->error);
	entry->error = jit_watch_look(&entry->watch, entry->look);
	hand_back(job);
}

static void destroy_entry(struct job *job)
{
	struct entry *entry = entry_of(job);
	jit_watch_deinit(&entry->watch);
	dump_sightings_deinit(&entry->sightings);
	pc_error_destroy(entry->error);
	free(entry);
}

static bool is_idle(const struct entry *entry)
{
	return !shared_observe(&entry->busy);
}

static void start_look(struct jit_saver *jit, struct entry *entry, enum jit_look look)
{
	struct jit_watch *watch = &entry->watch;
	if (entry->piece != jit->piece) {
		release_piece(entry->piece);
		(entry->piece = jit->piece)->holders++;
		watch->piece_fd = jit->piece->fd;
		jit_watch_restart(watch);
	}
	if (!watch->sightings.count) {
		vec_deinit(&watch->sightings);
		watch->sightings = entry->sightings;
		entry->sightings = (struct dump_sightings){ 0 };
	}
	watch->born_ns = entry->born_ns;
	watch->noted = entry->noted;
	entry->noted = false;
	entry->look = look;
	entry->job = (struct job){ run_look, hand_back };
	gauge_set(&entry->busy, true);
	job_queue_add(jit->queue, &entry->job, JOB_URGENT);
}

static void take_outcome(struct jit_saver *jit, struct entry *entry)
{
	jit->error = pc_error_first(jit->error, PC_MOVE(entry->error));
	if (jit_watch_is_cut(&entry->watch) && !jit->told_of_cut) {
		jit->told_of_cut = true;
		notes_add(jit->notes, NOTE_WARNING,
			"only the first GiB of the perf map or jitdump of process %u was saved",
			entry->watch.pid);
	}
}

/* Closing a file can hang too. */
static void drop(struct jit_saver *jit, struct entry *entry)
{
	take_outcome(jit, entry);
	map_remove(&jit->entries, entry->watch.pid);
	release_piece(entry->piece);
	entry->job = (struct job){ destroy_entry, destroy_entry };
	job_queue_add(jit->queue, &entry->job, JOB_URGENT);
}

static bool has_news(const struct entry *entry)
{
	return entry->noted || entry->sightings.count;
}

/* Most that generate code list none, so those make way for a process that may. */
static bool make_room(struct jit_saver *jit)
{
	if (jit->entries.count < jit->limit)
		return true;
	struct entry *least = NULL;
	map_for_each (slot, &jit->entries) {
		struct entry *entry = slot->pointer;
		if (!is_idle(entry) || has_news(entry))
			continue;
		if (entry->watch.has_ended) {
			least = entry;
			break;
		}
		if (!jit_watch_has_files(&entry->watch) &&
			entry->polls > (least ? least->polls : FIRST_POLLS))
			least = entry;
	}
	if (least)
		drop(jit, least);
	else if (!jit->told_of_limit)
		notes_add(jit->notes, NOTE_WARNING,
			"more than %zu processes generate code at once, so the perf maps and jitdumps of "
			"some are not saved%s",
			jit->limit, jit->limit < JIT_PROCESS_LIMIT ? "; raise ulimit -Hn" : "");
	jit->told_of_limit |= !least;
	return least;
}

static struct pc_error *add_sighting(
	struct entry *entry, const struct binary_id *id, const struct sighting *where)
{
	size_t size = strlen(id->path) + 1;
	if (entry->sightings.count > JIT_DUMP_LIMIT)
		return NULL;
	PC_TRY_ALLOC(vec_reserve(&entry->sightings, 1));
	struct dump_sighting *sighting = malloc(sizeof(*sighting) + size);
	PC_TRY_ALLOC(sighting);
	*sighting = (struct dump_sighting){ *where, *id };
	sighting->id.path = memcpy(sighting->path, id->path, size);
	entry->sightings.items[entry->sightings.count++] = sighting;
	return NULL;
}

/** object is what it has mapped, its life if it has just been forked, or NULL. */
static struct pc_error *note_process(struct jit_saver *jit, uint32_t pid,
	const struct object *object, const struct sighting *where)
{
	struct entry *entry = map_pointer(&jit->entries, pid);
	bool is_new = !entry;
	if (is_new) {
		if (!make_room(jit))
			return NULL;
		PC_AUTO_FREE struct entry *made = calloc(1, sizeof(*made));
		struct map_entry *slot = made ? map_insert(&jit->entries, pid, NULL) : NULL;
		PC_TRY_ALLOC(slot);
		jit_watch_init(&made->watch, jit->guard, pid);
		entry = slot->pointer = PC_MOVE(made);
	}
	entry->noted = true;
	entry->only_forked =
		(is_new || entry->only_forked) && object && object->id->kind == BINARY_JIT;
	bool dump = object && object_is_jitdump(object);
	if (dump)
		PC_TRY(add_sighting(entry, object->id, where));
	/* A process may end at any moment, and then its files are out of reach. */
	if ((is_new || dump) && is_idle(entry) && jit->piece && !jit->turning)
		start_look(jit, entry, LOOK_QUICK);
	return NULL;
}

static const struct object *life_of(const struct tasks *tasks, uint32_t pid)
{
	struct task task;
	tasks_find_without_kernel(tasks, pid, pid, UINT64_MAX, &task);
	return task.jit;
}

struct pc_error *jit_saver_note(struct jit_saver *jit, const struct tasks *tasks,
	const struct object *object, const struct sighting *where)
{
	pthread_mutex_lock(&jit->lock);
	/* A child has its parent's mapping of a jitdump, which is the parent's to follow. */
	const struct object *life = life_of(tasks, where->pid);
	bool is_inherited = object_is_jitdump(object) && life_inherits_dump(life, object);
	struct pc_error *error = note_process(jit, where->pid, is_inherited ? NULL : object, where);
	for (life = life ? life->forked_from : NULL; life && !error; life = life->forked_from) {
		if (map_find(&jit->entries, life->id->pid))
			continue;
		const struct sighting theirs = { life->id->pid, where->pid };
		error = note_process(jit, theirs.pid, NULL, &theirs);
		const struct object *dump;
		for (unsigned at = 0; !error && (dump = object_jitdump(life, at)); at++)
			error = note_process(jit, theirs.pid, dump, &theirs);
	}
	pthread_mutex_unlock(&jit->lock);
	return error;
}

/** False once the entry can go. */
static bool poll_entry(
	struct jit_saver *jit, struct entry *entry, const struct tasks *tasks, uint64_t now_ns)
{
	const struct jit_watch *watch = &entry->watch;
	const struct object *life = life_of(tasks, watch->pid);
	if (life && life->id->life->born_ns > entry->born_ns) {
		entry->born_ns = life->id->life->born_ns;
		entry->polls = 0;
	}
	/* An ancestor that was let go would be copied again for its next heir. */
	for (const struct object *elder = life && !watch->has_ended ? life->forked_from : NULL;
		elder; elder = elder->forked_from) {
		struct entry *other = map_pointer(&jit->entries, elder->id->pid);
		if (other)
			other->needless_since_ns = 0;
	}
	bool needless =
		!has_news(entry) && (watch->has_ended || (!life && !jit_watch_has_files(watch)));
	/* Most children of a runtime exec at once. One more look shows that they listed nothing. */
	bool has_left = entry->only_forked && entry->needless_since_ns;
	entry->needless_since_ns = needless ? entry->needless_since_ns ?: now_ns : 0;
	bool lingers = jit_watch_has_files(watch) || !(watch->has_ended || has_left);
	bool moves = entry->piece != jit->piece;
	if (needless && !moves && (!lingers || now_ns > entry->needless_since_ns + LINGER_NS))
		return false;
	bool may_be_gone = life ? life->id->life->exit_ns && entry->polls < FIRST_POLLS :
				  entry->only_forked && !jit_watch_has_files(watch);
	bool thorough = ++entry->polls % LATER_POLLS_EVERY == 0 || may_be_gone;
	bool quick = !entry->error && (jit_watch_has_files(watch) || entry->polls < FIRST_POLLS);
	if (has_news(entry) || moves || (!watch->has_ended && (thorough || quick)))
		start_look(jit, entry, thorough ? LOOK_THOROUGH : LOOK_QUICK);
	return true;
}

bool jit_saver_poll(struct jit_saver *jit, const struct tasks *tasks)
{
	PC_DEINIT(vec) VEC(struct entry *) done = { 0 };
	uint64_t now_ns = clock_now_ns();
	pthread_mutex_lock(&jit->lock);
	map_for_each (slot, &jit->entries)
		if (jit->piece && !jit->turning && is_idle(slot->pointer) &&
			!poll_entry(jit, slot->pointer, tasks, now_ns) &&
			!vec_push(&done, slot->pointer))
			break;
	vec_for_each (entry, &done)
		drop(jit, *entry);
	bool any = jit->entries.count;
	pthread_mutex_unlock(&jit->lock);
	return any;
}

static void await_jobs(struct jit_saver *jit)
{
	pthread_mutex_unlock(&jit->lock);
	if (!job_queue_wait(jit->queue))
		mount_guard_blame(jit->guard, "a perf map or jitdump");
	pthread_mutex_lock(&jit->lock);
}

/* No other job starts meanwhile, so an entry that is still busy after a wait is stuck. */
static void look_at_all(struct jit_saver *jit)
{
	jit->turning = true;
	await_jobs(jit);
	map_for_each (slot, &jit->entries)
		if (is_idle(slot->pointer))
			start_look(jit, slot->pointer, LOOK_LAST);
	await_jobs(jit);
	map_for_each (slot, &jit->entries)
		if (is_idle(slot->pointer))
			take_outcome(jit, slot->pointer);
	jit->turning = false;
}

static struct pc_error *hold_piece(struct jit_saver *jit, int piece_fd)
{
	/* Not a duplicate, which would keep the recording locked. */
	PC_AUTO_CLOSE int fd = openat(piece_fd, ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot save perf maps and jitdumps");
	PC_TRY_ALLOC(jit->piece = malloc(sizeof(*jit->piece)));
	*jit->piece = (struct piece_hold){ pc_move_fd(&fd), 1 };
	return NULL;
}

struct pc_error *jit_saver_turn(struct jit_saver *jit, int piece_fd)
{
	pthread_mutex_lock(&jit->lock);
	if (jit->piece)
		look_at_all(jit);
	release_piece(PC_MOVE(jit->piece));
	struct pc_error *error = PC_MOVE(jit->error);
	if (piece_fd >= 0)
		error = pc_error_first(error, hold_piece(jit, piece_fd));
	pthread_mutex_unlock(&jit->lock);
	return error;
}

bool jit_saver_stop(struct jit_saver *jit)
{
	if (!jit || !jit->queue)
		return true;
	job_queue_wait(jit->queue);
	PC_DEINIT(vec) VEC(struct entry *) idle = { 0 };
	map_for_each (slot, &jit->entries)
		if (is_idle(slot->pointer) && !vec_push(&idle, slot->pointer))
			break;
	vec_for_each (entry, &idle)
		drop(jit, *entry);
	job_queue_wait(jit->queue);
	return job_queue_stop(jit->queue);
}

void jit_saver_destroy(struct jit_saver *jit)
{
	if (!jit)
		return;
	job_queue_destroy(jit->queue);
	map_for_each (slot, &jit->entries) {
		struct entry *entry = slot->pointer;
		release_piece(entry->piece);
		destroy_entry(&entry->job);
	}
	map_deinit(&jit->entries);
	release_piece(jit->piece);
	pc_error_destroy(jit->error);
	free(jit);
}
