/* The history of each path and build id, and the choice of a version for a mapping.
 *
 * The version of a binary_id counts only the versions that fit its pages, from 0. So a mapping that
 * is identified before the recorder has opened its file has the number that this file will get.
 *
 * That same order of events makes a live table unsure. The mapping that leads the recorder to a new
 * version has by then been taken for the one before. A version is therefore doubtful there once
 * another program has followed it. A reader knows all versions first, and goes by their times.
 *
 * Files may come and go between two looks. A mapping from such a time, or from before the first
 * version, is doubtful, unless several looks have all found the same program, as when a build makes
 * it again and again. That program is told twice, and after that only what differs.
 */
#include "symbols/files/versions.h"

#include <pthread.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/vec.h"
#include "symbols/files/cache_files.h"

/* Code that is mapped in more separate parts than this is not judged by its pages. */
enum { RANGES_LIMIT = 16 };

#define VERSION_DOUBTFUL UINT32_MAX

/* A file system's clock may lag by a tick. */
#define TICK_NS (10 * NS_PER_MS)

struct version_node {
	struct file_version version;
	bool from_start; /* a mapping from before the recording may be of it */
	struct version_node *next;
};

struct range_node {
	struct file_range pages;
	struct range_node *next;
};

struct file_history {
	struct file_versions *table;
	struct range_node *ranges;
	struct version_node *first, *last;
	unsigned count;
	bool contested; /* two of its versions are different programs */

	/* The recorder's own. */
	struct stamped_fingerprint last_look;
	uint64_t seen_ns;	/* of a file that had not been deleted */
	struct file_stamp told; /* of the last version */
	uint64_t told_until_ns; /* that file was surely there until then */
};

struct file_versions {
	bool live;
	uint64_t created_ns;
	pthread_mutex_t lock; /* for all below, and for the histories */
	struct map histories; /* by the hash of a path and a build id */
	VEC(const struct file_version *) all;
	struct arena arena;
};

struct pc_error *file_versions_create(bool live, struct file_versions **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct file_versions){ live, clock_now_ns(), PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void file_versions_destroy(struct file_versions *versions)
{
	if (!versions)
		return;
	map_deinit(&versions->histories);
	vec_deinit(&versions->all);
	arena_deinit(&versions->arena);
	free(versions);
}

/* Called with the lock, as are all static functions below. NULL without memory. */
static struct file_history *history_of(
	struct file_versions *versions, const char *path, const struct build_id *id)
{
	uint64_t key = hash_combine(
		hash_bytes(path, strlen(path)), hash_bytes(id->bytes, sizeof(id->bytes)));
	struct map_entry *entry = map_insert(&versions->histories, key, NULL);
	if (!entry)
		return NULL;
	const struct file_history empty = { .table = versions };
	return entry->pointer =
		       entry->pointer ?: arena_copy(&versions->arena, &empty, sizeof(empty));
}

/* Replaces pages by the first that were mapped and that nest with them. False without memory. */
static bool find_range(struct file_history *history, struct file_range *pages)
{
	struct range_node **link = &history->ranges;
	unsigned count = 0;
	for (; *link && !file_ranges_nest((*link)->pages, *pages); link = &(*link)->next)
		count++;
	if (!*link && count < RANGES_LIMIT &&
		!(*link = arena_copy(
			  &history->table->arena, &(struct range_node){ *pages }, sizeof(**link))))
		return false;
	*pages = *link ? (*link)->pages : (struct file_range){ 0 };
	return true;
}

/* From node on, the first version that fits the pages. */
static const struct version_node *fitting(const struct version_node *node, struct file_range pages)
{
	while (node && !file_ranges_nest(node->version.fingerprint.mapped, pages))
		node = node->next;
	return node;
}

static uint32_t choose_version(
	const struct file_history *history, struct file_range pages, uint64_t time_ns)
{
	const struct version_node *chosen = NULL;
	uint32_t count = 0, chosen_number = 0;
	bool doubtful = false, unseen = false;
	for (const struct version_node *node = fitting(history->first, pages); node;
		node = fitting(node->next, pages), count++) {
		const struct file_version *version = &node->version;
		if (time_ns ? version->from_ns > time_ns : !node->from_start) {
			unseen |= time_ns && version->from_ns - time_ns < version->unseen_ns;
			continue;
		}
		if (chosen && (version->beside || !time_ns))
			doubtful |= !fingerprints_agree(
				&chosen->version.fingerprint, &version->fingerprint);
		else
			doubtful = false;
		doubtful |= node == history->last && history->count == FILE_VERSIONS_LIMIT;
		chosen = node;
		chosen_number = count;
	}
	/* Without a choice, the file was changed before the recorder first saw it. For a process
	 * that was there before the recording that may be long ago, and a chmod is far likelier
	 * than a fixed build id. */
	unseen |= !chosen && count && time_ns;
	bool always_the_same = count > 1 && !history->contested;
	doubtful |= unseen && !always_the_same && !history->table->live;
	return doubtful ? VERSION_DOUBTFUL : chosen_number;
}

struct pc_error *file_versions_identify(struct file_versions *versions, struct file_range pages,
	uint64_t time_ns, struct binary_id *id)
{
	pthread_mutex_lock(&versions->lock);
	struct file_history *history = history_of(versions, id->path, &id->build_id);
	bool whole = history && (!pages.end || find_range(history, &pages));
	if (whole) {
		id->mapped = pages;
		id->history = history;
		id->version = choose_version(history, pages, time_ns);
	}
	pthread_mutex_unlock(&versions->lock);
	PC_TRY_ALLOC(whole);
	return NULL;
}

/* Files whose pages differ are told apart by those. */
static bool are_rivals(const struct file_version *a, const struct file_version *b)
{
	return file_ranges_nest(a->fingerprint.mapped, b->fingerprint.mapped) &&
		!fingerprints_agree(&a->fingerprint, &b->fingerprint);
}

/* False without memory. */
static bool append(struct file_history *history, struct version_node node)
{
	struct file_versions *versions = history->table;
	if (history->count == FILE_VERSIONS_LIMIT)
		return true;
	node.version.path = history->last ? history->last->version.path :
					    arena_string(&versions->arena, node.version.path);
	struct version_node *kept = arena_copy(&versions->arena, &node, sizeof(node));
	if (!node.version.path || !kept || !vec_push(&versions->all, &kept->version))
		return false;
	for (const struct version_node *other = history->first; other; other = other->next)
		history->contested |= are_rivals(&other->version, &kept->version);
	*(history->last ? &history->last->next : &history->first) = kept;
	history->last = kept;
	history->count++;
	return true;
}

struct pc_error *file_versions_add(
	struct file_versions *versions, const struct file_version *version, uint64_t started_ns)
{
	pthread_mutex_lock(&versions->lock);
	struct file_history *history = history_of(versions, version->path, &version->build_id);
	bool whole = history &&
		append(history, (struct version_node){ *version, version->from_ns <= started_ns });
	pthread_mutex_unlock(&versions->lock);
	PC_TRY_ALLOC(whole);
	return NULL;
}

size_t file_versions_count(struct file_versions *versions)
{
	pthread_mutex_lock(&versions->lock);
	size_t count = versions->all.count;
	pthread_mutex_unlock(&versions->lock);
	return count;
}

struct file_version file_versions_at(struct file_versions *versions, size_t number)
{
	pthread_mutex_lock(&versions->lock);
	struct file_version version = *versions->all.items[number];
	pthread_mutex_unlock(&versions->lock);
	return version;
}

/* Whether the versions so far leave out that this file was there from that time on. One that has
 * been deleted is no longer there: it is only still mapped. */
static bool is_news(
	const struct file_history *history, const struct file_version *seen, bool deleted)
{
	/* A reader goes by each change in a contested history, and by the second look at a file
	 * that was made during the recording. */
	bool is_second = history->count == 1 && history->first->version.from_ns;
	if ((is_second || (history->contested && !deleted)) && !seen->beside)
		return true;
	bool told = false;
	for (const struct version_node *node = history->first; node; node = node->next) {
		const struct file_version *version = &node->version;
		if (version->fingerprint.content == seen->fingerprint.content)
			told |= version->from_ns <= seen->from_ns;
		else if (!deleted && !version->beside)
			told = false;
	}
	return !told;
}

/* A file's time on the samples' clock, or 0 if it is from before the recording. One in the future
 * is from another machine's clock, and tells nothing. */
static uint64_t sample_time_of(const struct file_versions *versions, uint64_t wall_ns)
{
	uint64_t now_ns = clock_now_ns(), age_ns = clock_read_ns(CLOCK_REALTIME) - wall_ns;
	return age_ns < now_ns - versions->created_ns ? now_ns - age_ns : 0;
}

/* For a file other than that of the last look. False without memory. */
static bool add_if_news(struct file_history *history, struct file_version seen,
	const struct file_stamp *stamp, bool deleted)
{
	seen.beside = history->first && seen.from_ns + TICK_NS < history->seen_ns;
	if (!seen.beside)
		seen.from_ns = PC_MAX(seen.from_ns, history->seen_ns);
	if (!is_news(history, &seen, deleted))
		return true;
	if (history->first)
		seen.unseen_ns = seen.from_ns - PC_MIN(seen.from_ns, history->told_until_ns);
	history->told = *stamp;
	return append(history, (struct version_node){ seen, !seen.from_ns });
}

bool file_versions_see(const struct binary_id *id, int fd, uint64_t running_since_ns,
	struct stamped_fingerprint *seen)
{
	struct file_history *history = id->history;
	struct file_versions *versions = history->table;
	struct stat status;
	uint64_t now_ns = clock_now_ns();
	if (fstat(fd, &status) < 0)
		return false;
	const struct file_stamp stamp = file_stamp_of(&status);
	pthread_mutex_lock(&versions->lock);
	if (file_stamps_equal(&stamp, &history->last_look.stamp))
		*seen = history->last_look;
	pthread_mutex_unlock(&versions->lock);
	if (!file_stamps_equal(&stamp, &seen->stamp) && !fingerprint_read(fd, &seen->fingerprint))
		return false;
	seen->stamp = stamp;

	bool deleted = !status.st_nlink;
	struct file_version version = { id->path, id->build_id, seen->fingerprint,
		sample_time_of(versions, cache_changed_ns(id, fd, &status)) };
	if (running_since_ns)
		version.from_ns = PC_MIN(version.from_ns, running_since_ns);
	/* Deleting a file is its last change. */
	uint64_t until_ns = deleted ?
		PC_MAX(sample_time_of(versions, stamp.changed_ns), running_since_ns) :
		now_ns;

	pthread_mutex_lock(&versions->lock);
	if (file_stamps_equal(&stamp, &history->last_look.stamp) ||
		add_if_news(history, version, &stamp, deleted)) {
		history->last_look = *seen;
		history->seen_ns = deleted ? history->seen_ns : now_ns;
		if (file_stamps_equal(&stamp, &history->told))
			history->told_until_ns = PC_MAX(history->told_until_ns, until_ns);
	}
	pthread_mutex_unlock(&versions->lock);
	return file_ranges_nest(seen->fingerprint.mapped, id->mapped);
}

struct file_evidence file_versions_evidence(const struct binary_id *id)
{
	struct file_evidence evidence = { .doubtful = id->version == VERSION_DOUBTFUL };
	if (!id->history || evidence.doubtful)
		return evidence;
	struct file_versions *versions = id->history->table;
	pthread_mutex_lock(&versions->lock);
	uint32_t number = 0;
	for (const struct version_node *node = fitting(id->history->first, id->mapped); node;
		node = fitting(node->next, id->mapped), number++) {
		const struct fingerprint *fingerprint = &node->version.fingerprint;
		if (number == id->version)
			evidence.fingerprint = *fingerprint;
		else if (number > id->version && versions->live)
			evidence.doubtful |=
				!fingerprints_agree(&evidence.fingerprint, fingerprint);
	}
	pthread_mutex_unlock(&versions->lock);
	return evidence;
}

bool file_evidence_admits(const struct file_evidence *evidence, const struct binary_id *id,
	const struct fingerprint *candidate)
{
	return !evidence->doubtful && file_ranges_nest(candidate->mapped, id->mapped) &&
		fingerprints_agree(&evidence->fingerprint, candidate);
}
