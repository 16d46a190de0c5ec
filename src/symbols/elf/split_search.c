/* Seeks split DWARF: first the packages, and then a unit's own file.
 *
 * A unit's id does not prove that a file is of the same build. clang leaves lines and sizes out of
 * it, so it outlasts most edits. Where the program has been rebuilt since it ran, files that were
 * written since are therefore passed over, unless they are in an archive.
 */
#include "symbols/elf/split_search.h"

#include <inttypes.h>
#include <stdio.h>

#include "symbols/store.h"

/* The places of a .dwo file, in order. */
enum { PLACE_ARCHIVE, PLACE_AS_BUILT, PLACES_BESIDE };

struct package {
	struct split_file *file;
	const char *path;
};

struct split_search {
	struct binary *binary;
	const char *beside[2]; /* the program's path, and that of the file with the skeletons */
	bool has_begun;
	uint64_t written_by_ns; /* a file that is newer is of another build */
	VEC(struct package) packages;
	struct arena arena;
};

/** One look at one path. */
struct attempt {
	struct split_search *search;
	bool archived;
	struct split_file *file;
	const char *path;
	struct pc_error *error;
};

struct pc_error *split_search_create(
	struct binary *binary, const char *owner, struct split_search **ret)
{
	PC_SCOPED(split_search) struct split_search *search = calloc(1, sizeof(*search));
	PC_TRY_ALLOC(search);
	const char *path = binary->id.path;
	*search = (struct split_search){ .binary = binary, .written_by_ns = UINT64_MAX };
	search->beside[0] = arena_printf(&search->arena, "%s%.*s",
		binary->store->options.symfs ?: "", (int)binary_path_length(path), path);
	search->beside[1] = owner;
	PC_TRY_ALLOC(search->beside[0]);
	*ret = PC_MOVE(search);
	return NULL;
}

void split_search_destroy(struct split_search *search)
{
	if (!search)
		return;
	vec_for_each (package, &search->packages)
		split_file_destroy(package->file);
	vec_deinit(&search->packages);
	arena_deinit(&search->arena);
	free(search);
}

static struct cache_name archived_as(const struct binary *binary, const struct skeleton *skeleton)
{
	struct cache_name name = locate_debug_name(binary);
	size_t used = strlen(name.text), left = sizeof(name.text) - used;
	if (skeleton)
		snprintf(name.text + used, left, "-%016" PRIx64 ".dwo", skeleton->id);
	else
		snprintf(name.text + used, left, ".dwp");
	return name;
}

static bool note_rebuild(struct binary *binary, const char *path, void *context)
{
	struct split_search *search = context;
	const struct binary_store_options *options = &binary->store->options;
	uint64_t ran_ns = options->ended_wall_ns ?: options->started_wall_ns;
	struct stat status;
	struct build_id id;
	PC_AUTO_CLOSE int fd = locate_open(path, &status);
	if (fd >= 0 && ran_ns && cache_timespec_ns(status.st_mtim) > ran_ns &&
		status.st_ino != binary->file.status.st_ino && build_id_read(fd, &id) &&
		!(id.size && build_id_equal(&id, &binary->file.build_id)))
		search->written_by_ns = ran_ns;
	return true;
}

static bool try_path(struct binary *binary, const char *path, void *context)
{
	struct attempt *attempt = context;
	struct stat status;
	PC_AUTO_CLOSE int fd = locate_open(path, &status);
	if (fd < 0 ||
		(!attempt->archived &&
			cache_timespec_ns(status.st_mtim) > attempt->search->written_by_ns))
		return false;
	attempt->path = arena_string(&attempt->search->arena, path);
	attempt->error =
		attempt->path ? split_file_create(fd, false, &attempt->file) : pc_error_no_memory();
	return true;
}

static struct pc_error *add_package(struct split_search *search, bool archived, const char *start,
	size_t length, const char *end)
{
	struct attempt attempt = { search, archived };
	locate_try(search->binary, try_path, &attempt, "%.*s%s", (int)length, start, end);
	PC_SCOPED(split_file) struct split_file *file = attempt.file;
	if (!file || !split_file_is_package(file))
		return attempt.error;
	struct package *package = vec_add(&search->packages);
	PC_TRY_ALLOC(package);
	*package = (struct package){ PC_MOVE(file), attempt.path };
	return NULL;
}

static struct pc_error *find_packages(struct split_search *search)
{
	struct binary *binary = search->binary;
	const char *program = search->beside[0], *owner = search->beside[1];
	char name[sizeof(struct cache_name) + 1];
	snprintf(name, sizeof(name), "/%s", archived_as(binary, NULL).text);
	const char *archive = binary->store->own_folder;
	if (archive)
		PC_TRY(add_package(search, true, archive, strlen(archive), name));
	PC_TRY(add_package(search, false, program, strlen(program), ".dwp"));
	if (strcmp(owner, program) == 0)
		return NULL;
	PC_TRY(add_package(search, false, owner, strlen(owner), ".dwp"));
	size_t stem = strlen(owner) - PC_MIN(strlen(owner), strlen(".debug"));
	if (!text_ends_with(owner, ".debug") ||
		(stem == strlen(program) && text_starts_with(owner, program)))
		return NULL;
	return add_package(search, false, owner, stem, ".dwp");
}

/** False when there are no more places. */
static bool try_place(struct attempt *attempt, const struct skeleton *skeleton, size_t place)
{
	struct binary *binary = attempt->search->binary;
	const char *archive = binary->store->own_folder,
		   *symfs = binary->store->options.symfs ?: "";
	const char *name = skeleton->name, *built_in = *name == '/' ? "" : skeleton->folder ?: ".";
	bool is_whole = *name == '/' || *built_in == '/';
	attempt->archived = place == PLACE_ARCHIVE;
	if (place == PLACE_ARCHIVE && archive)
		locate_try(binary, try_path, attempt, "%s/%s", archive,
			archived_as(binary, skeleton).text);
	if (place == PLACE_AS_BUILT && is_whole)
		locate_try(binary, try_path, attempt, "%s%s/%s", symfs, built_in, name);
	if (place < PLACES_BESIDE)
		return true;
	place -= PLACES_BESIDE;
	/* Beside either file: as the compiler had it, without its folder, and by the name alone. */
	const char *const ways[][2] = { { is_whole ? NULL : built_in, name },
		{ *name == '/' ? NULL : ".", name }, { ".", text_base_name(name) } };
	if (place >= 2 * PC_COUNT(ways))
		return false;
	const char *neighbour = attempt->search->beside[place % 2], *const *way = ways[place / 2];
	if (way[0])
		locate_try(binary, try_path, attempt, "%.*s%s/%s",
			(int)(text_base_name(neighbour) - neighbour), neighbour, way[0], way[1]);
	return true;
}

struct pc_error *split_search_next(struct split_search *search, const struct skeleton *skeleton,
	struct split_candidate *candidate)
{
	split_candidate_deinit(candidate);
	if (!search->has_begun) {
		search->has_begun = true;
		if (!search->binary->store->options.symfs)
			locate_try(search->binary, note_rebuild, search, "%s", search->beside[0]);
		PC_TRY(find_packages(search));
	}
	if (candidate->next_place < search->packages.count) {
		const struct package *package = &search->packages.items[candidate->next_place++];
		candidate->file = package->file;
		candidate->path = package->path;
		candidate->archived = archived_as(search->binary, NULL);
		return NULL;
	}
	struct attempt attempt = { search };
	while (!attempt.file &&
		try_place(&attempt, skeleton, candidate->next_place++ - search->packages.count))
		PC_TRY(attempt.error);
	candidate->file = candidate->owned = attempt.file;
	candidate->path = attempt.path;
	candidate->archived = archived_as(search->binary, skeleton);
	return NULL;
}

void split_candidate_deinit(struct split_candidate *candidate)
{
	split_file_destroy(PC_MOVE(candidate->owned));
	candidate->file = NULL;
}
