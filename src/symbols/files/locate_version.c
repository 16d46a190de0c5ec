/* Chooses the file that ran among those that have its build id.
 *
 * A candidate's code must lie in the pages that were mapped. Beyond that:
 *   - If the recorder took the file's fingerprint, the very same file is best, and any that agrees
 *     with it will do.
 *   - If not, a copy that was archived with the recording is taken. Failing that, the file at the
 *     recorded path supplies the fingerprint, provided that it has not changed since it was mapped.
 *   - Otherwise all candidates must agree with each other.
 */
#include "symbols/files/fetch.h"
#include "symbols/store.h"

struct choice {
	struct file_evidence evidence;
	struct located best;
	bool met_other; /* a file has the build id, and is not admitted */
	bool disputed;	/* two that are admitted do not agree */
};

static bool examine(
	struct binary *binary, struct choice *choice, const char *path, int fd, struct located *ret)
{
	if (!located_init_program(binary, ret, path, fd, &binary->id.build_id))
		return false;
	bool admitted = file_evidence_admits(&choice->evidence, &binary->id, &ret->fingerprint);
	choice->met_other |= !admitted;
	return admitted;
}

/** True if the search can end. */
static bool consider(struct binary *binary, const char *path, void *context)
{
	struct choice *choice = context;
	struct located candidate;
	PC_AUTO_CLOSE int fd = locate_open(path, NULL);
	if (!examine(binary, choice, path, fd, &candidate))
		return false;
	uint64_t wanted = choice->evidence.fingerprint.content;
	bool exact = candidate.fingerprint.content == wanted;
	choice->disputed = !wanted && choice->best.path &&
		!fingerprints_agree(&choice->best.fingerprint, &candidate.fingerprint);
	if (exact || !choice->best.path || candidate.has_symtab > choice->best.has_symtab)
		choice->best = candidate;
	return exact || choice->disputed;
}

static bool take_first(struct binary *binary, const char *path, void *context)
{
	struct choice *choice = context;
	consider(binary, path, choice);
	return choice->best.path;
}

static bool learn_if_unchanged(struct binary *binary, const char *path, void *context)
{
	struct choice *choice = context;
	struct located found;
	struct stat status;
	PC_AUTO_CLOSE int fd = locate_open(path, &status);
	if (fd < 0 || !locate_is_surely_unchanged(binary, fd, &status) ||
		!examine(binary, choice, path, fd, &found))
		return false;
	choice->evidence.fingerprint = found.fingerprint;
	return true;
}

struct cache_name locate_version_name(const struct binary *binary)
{
	const struct binary_id *id = &binary->id;
	const uint64_t marks[] = { hash_bytes(id->path, strlen(id->path)), id->inode,
		id->mapped.start, id->mapped.end };
	return cache_name_of_version(CACHE_ELF, &id->build_id,
		binary->evidence.fingerprint.content ?: hash_bytes(marks, sizeof(marks)));
}

static bool take_archived(struct binary *binary, struct choice *choice)
{
	const char *folder = binary->store->own_folder;
	return folder &&
		(locate_try(binary, take_first, choice, "%s/%s", folder,
			 locate_version_name(binary).text) ||
			locate_try(binary, take_first, choice, "%s/%s", folder,
				cache_name_by_id(CACHE_ELF, &binary->id.build_id).text));
}

static void search(struct binary *binary, struct choice *choice)
{
	const struct binary_store *store = binary->store;
	if (!choice->evidence.fingerprint.content) {
		if (take_archived(binary, choice))
			return;
		/* A copy has another inode and time. */
		if (!store->options.symfs)
			locate_at_recorded_path(binary, learn_if_unchanged, choice);
	}
	/* The store may have listed the folders before that copy was made. */
	uint64_t content = choice->evidence.fingerprint.content;
	vec_for_each (folder, &store->folders)
		if (content &&
			locate_try(binary, consider, choice, "%s/%s", *folder,
				cache_name_of_version(CACHE_ELF, &binary->id.build_id, content)
					.text))
			return;
	if (locate_by_build_id(binary, &binary->id.build_id, consider, choice) || choice->best.path)
		return;
	PC_AUTO_FREE char *path = fetch_file(binary, FETCH_EXECUTABLE, &binary->id.build_id, NULL);
	if (path)
		consider(binary, path, choice);
}

bool locate_version(struct binary *binary)
{
	struct choice choice = { binary->evidence };
	if (choice.evidence.doubtful) {
		binary_complain(binary,
			"it was replaced during the run, and its build id does not tell which file ran");
		return false;
	}
	search(binary, &choice);
	if (choice.disputed) {
		binary_complain(binary,
			"different programs have its build id, and the recording does not tell which ran");
	} else if (choice.best.path) {
		binary->file = choice.best;
	} else if (choice.met_other) {
		binary_complain(binary,
			"no copy of it was found, only other files with its build id, such as patchelf "
			"or a fixed --build-id makes");
	}
	return binary->file.path;
}
