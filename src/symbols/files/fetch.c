/* Files from debuginfod servers, through a libdebuginfod that is loaded on first use. */
#include "symbols/files/fetch.h"

#include "config.h"

#include "base/clock.h"
#include "base/library.h"
#include "base/parse.h"
#include "symbols/store.h"

#if HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>

/** How long a server may send nothing, unless DEBUGINFOD_TIMEOUT says otherwise. */
#define DEFAULT_PATIENCE_NS (10 * NS_PER_S)

struct fetcher {
	__typeof__(debuginfod_begin) *debuginfod_begin;
	__typeof__(debuginfod_end) *debuginfod_end;
	__typeof__(debuginfod_find_executable) *debuginfod_find_executable;
	__typeof__(debuginfod_find_debuginfo) *debuginfod_find_debuginfo;
	__typeof__(debuginfod_find_source) *debuginfod_find_source;
	__typeof__(debuginfod_set_progressfn) *debuginfod_set_progressfn;
	debuginfod_client *client;
	uint64_t patience_ns;
};

struct download {
	const struct notes *notes;
	const char *name;
	uint64_t patience_ns, moved_ns, told_ns;
	long bytes;
	bool timed_out;
};

/* libdebuginfod hands its callback only the client, and the function that would turn that into our
 * context is not linked. The callback runs on the thread that asked. */
static _Thread_local struct download *current_download;

static int on_progress(debuginfod_client *client, long bytes, long total)
{
	struct download *download = current_download;
	uint64_t now_ns = clock_now_ns();
	/* Until a server answers, bytes only counts the library's turns of waiting. */
	if (bytes > download->bytes + (total <= 0))
		download->moved_ns = now_ns;
	download->bytes = bytes;
	if (now_ns - download->told_ns >= 2 * NS_PER_S) {
		download->told_ns = now_ns;
		if (total > 0)
			notes_add(download->notes, NOTE_INFO, "debuginfod: %s: %ld of %ld kB",
				download->name, bytes / 1000, total / 1000);
		else
			notes_add(download->notes, NOTE_INFO,
				"debuginfod: %s: waiting for the server", download->name);
	}
	download->timed_out = now_ns - download->moved_ns > download->patience_ns;
	return download->timed_out;
}

static struct pc_error *fetcher_create(struct fetcher **ret)
{
	static const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(struct fetcher, debuginfod_begin),
		LIBRARY_SYMBOL(struct fetcher, debuginfod_end),
		LIBRARY_SYMBOL(struct fetcher, debuginfod_find_executable),
		LIBRARY_SYMBOL(struct fetcher, debuginfod_find_debuginfo),
		LIBRARY_SYMBOL(struct fetcher, debuginfod_find_source),
		LIBRARY_SYMBOL(struct fetcher, debuginfod_set_progressfn),
	};
	PC_AUTO_FREE struct fetcher *fetcher = calloc(1, sizeof(*fetcher));
	PC_TRY_ALLOC(fetcher);
	const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
	fetcher->patience_ns = DEFAULT_PATIENCE_NS;
	if (timeout && *timeout &&
		(pc_failed(parse_duration(timeout, NS_PER_S, &fetcher->patience_ns)) ||
			!fetcher->patience_ns))
		fetcher->patience_ns = UINT64_MAX; /* as for the library, 0 or less is no limit */
	PC_TRY(library_load(
		"libdebuginfod.so.1", "libdebuginfod1", symbols, PC_COUNT(symbols), fetcher));
	fetcher->client = fetcher->debuginfod_begin();
	PC_TRY_ALLOC(fetcher->client);
	fetcher->debuginfod_set_progressfn(fetcher->client, on_progress);
	*ret = PC_MOVE(fetcher);
	return NULL;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	if (fetcher)
		fetcher->debuginfod_end(fetcher->client);
	free(fetcher);
}

/** A descriptor, or a negative errno. */
static int ask(const struct fetcher *fetcher, enum fetch_kind kind, const struct build_id *id,
	const char *source, char **ret)
{
	int size = (int)id->size;
	if (kind == FETCH_EXECUTABLE)
		return fetcher->debuginfod_find_executable(fetcher->client, id->bytes, size, ret);
	if (kind == FETCH_DEBUG)
		return fetcher->debuginfod_find_debuginfo(fetcher->client, id->bytes, size, ret);
	return fetcher->debuginfod_find_source(fetcher->client, id->bytes, size, source, ret);
}

static struct pc_error *fetch(struct binary *binary, enum fetch_kind kind,
	const struct build_id *id, const char *source, char **ret)
{
	struct binary_store *store = binary->store;
	if (!store->fetcher)
		PC_TRY(fetcher_create(&store->fetcher));
	uint64_t now_ns = clock_now_ns();
	struct download download = { .notes = store->options.notes,
		.name = text_base_name(source ?: binary->id.path),
		.patience_ns = store->fetcher->patience_ns,
		.moved_ns = now_ns,
		.told_ns = now_ns - NS_PER_S };
	current_download = &download;
	int result = ask(store->fetcher, kind, id, source, ret);
	current_download = NULL;
	if (result >= 0)
		close(result);
	else if (download.timed_out || result == -ETIME)
		return pc_error_os(ETIMEDOUT, PC_NO_REMEDY, "the server sent nothing for too long");
	else if (result != -ENOENT && result != -EFBIG && result != -EINVAL)
		return pc_error_os(-result, PC_NO_REMEDY, "no server answered");
	return NULL;
}
#else
void fetcher_destroy(struct fetcher *fetcher)
{
}

static struct pc_error *fetch(struct binary *binary, enum fetch_kind kind,
	const struct build_id *id, const char *source, char **ret)
{
	return pc_error_new(
		PC_ERROR_UNSUPPORTED, PC_NO_REMEDY, "percore was built without libdebuginfod");
}
#endif

char *fetch_file(
	struct binary *binary, enum fetch_kind kind, const struct build_id *id, const char *source)
{
	struct binary_store *store = binary->store;
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (store->options.offline || store->options.symfs || !urls || !urls[strspn(urls, " ")])
		return NULL;
	char *path = NULL;
	pthread_mutex_lock(&store->fetch_lock);
	PC_SCOPED(pc_error)
	struct pc_error *error =
		store->fetching_failed ? NULL : fetch(binary, kind, id, source, &path);
	if (error) {
		store->fetching_failed = true;
		notes_add(store->options.notes, NOTE_WARNING,
			"going on without debuginfod (DEBUGINFOD_URLS): %s", error->message);
	}
	pthread_mutex_unlock(&store->fetch_lock);
	return path;
}
