/* Downloads from debuginfod servers, through a libdebuginfod that is loaded on first use. */
#include "symbols/files/download.h"

#include "config.h"

#include <sys/stat.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/library.h"
#include "base/parse.h"

static void put_cache_folder(struct buf *out)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *base = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "";
	size_t start = out->size;
	if (chosen) {
		buf_puts(out, chosen);
		return;
	}
	buf_printf(out, "%s/.debuginfod_client_cache", home);
	if (out->failed || access(buf_string(out) + start, F_OK) == 0)
		return;
	out->size = start;
	buf_printf(out, "%s%s/debuginfod_client", base && *base ? base : home,
		base && *base ? "" : "/.cache");
}

void download_kept_path(const struct download_request *request, struct buf *out)
{
	static const char *const kinds[] = { [FETCH_EXECUTABLE] = "executable",
		[FETCH_DEBUG] = "debuginfo",
		[FETCH_SOURCE] = "source" };
	put_cache_folder(out);
	buf_printf(out, "/%s/%s", build_id_hex(&request->id).text, kinds[request->kind]);
	for (const char *at = request->source ?: ""; *at; at++)
		buf_puts(out, *at == '/' ? "##" : *at == '#' ? "#_" : (char[]){ *at, 0 });
}

#if HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>

/** How long a server may send nothing, unless DEBUGINFOD_TIMEOUT says otherwise. */
#define DEFAULT_PATIENCE_NS (10 * NS_PER_S)

struct download_client {
	__typeof__(debuginfod_begin) *debuginfod_begin;
	__typeof__(debuginfod_end) *debuginfod_end;
	__typeof__(debuginfod_find_executable) *debuginfod_find_executable;
	__typeof__(debuginfod_find_debuginfo) *debuginfod_find_debuginfo;
	__typeof__(debuginfod_find_source) *debuginfod_find_source;
	__typeof__(debuginfod_set_progressfn) *debuginfod_set_progressfn;
	debuginfod_client *handle;
	uint64_t patience_ns;
};

struct download {
	const struct download_request *request;
	uint64_t patience_ns, moved_ns, told_ns;
	long bytes;
	bool given_up;
};

/* libdebuginfod hands its callback only the client, and the function that would turn that into our
 * context is not linked. The callback runs on the thread that asked. */
static _Thread_local struct download *current_download;

static int on_progress(debuginfod_client *client, long bytes, long total)
{
	struct download *download = current_download;
	const struct download_request *request = download->request;
	uint64_t now_ns = clock_now_ns();
	/* Until a server answers, bytes only counts the library's turns of waiting. */
	if (bytes > download->bytes + (total <= 0))
		download->moved_ns = now_ns;
	download->bytes = bytes;
	if (now_ns - download->told_ns >= 2 * NS_PER_S) {
		download->told_ns = now_ns;
		if (total > 0)
			notes_add(request->progress, NOTE_INFO, "debuginfod: %s: %ld of %ld kB",
				request->name, bytes / 1000, total / 1000);
		else
			notes_add(request->progress, NOTE_INFO,
				"debuginfod: %s: waiting for the server", request->name);
	}
	download->given_up = now_ns - download->moved_ns > download->patience_ns ||
		gauge_read(request->cancelled);
	return download->given_up;
}

static struct pc_error *client_create(struct download_client **ret)
{
	static const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(struct download_client, debuginfod_begin),
		LIBRARY_SYMBOL(struct download_client, debuginfod_end),
		LIBRARY_SYMBOL(struct download_client, debuginfod_find_executable),
		LIBRARY_SYMBOL(struct download_client, debuginfod_find_debuginfo),
		LIBRARY_SYMBOL(struct download_client, debuginfod_find_source),
		LIBRARY_SYMBOL(struct download_client, debuginfod_set_progressfn),
	};
	PC_AUTO_FREE struct download_client *client = calloc(1, sizeof(*client));
	PC_TRY_ALLOC(client);
	const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
	client->patience_ns = DEFAULT_PATIENCE_NS;
	if (timeout && *timeout &&
		(pc_failed(parse_duration(timeout, NS_PER_S, &client->patience_ns)) ||
			!client->patience_ns))
		client->patience_ns = UINT64_MAX; /* as for the library, 0 or less is no limit */
	PC_TRY(library_load(
		"libdebuginfod.so.1", "libdebuginfod1", symbols, PC_COUNT(symbols), client));
	client->handle = client->debuginfod_begin();
	PC_TRY_ALLOC(client->handle);
	client->debuginfod_set_progressfn(client->handle, on_progress);
	*ret = PC_MOVE(client);
	return NULL;
}

void download_client_destroy(struct download_client *client)
{
	if (client)
		client->debuginfod_end(client->handle);
	free(client);
}

/** A descriptor, or a negative errno. */
static int ask(
	const struct download_client *client, const struct download_request *request, char **ret)
{
	const uint8_t *id = request->id.bytes;
	int size = (int)request->id.size;
	if (request->kind == FETCH_EXECUTABLE)
		return client->debuginfod_find_executable(client->handle, id, size, ret);
	if (request->kind == FETCH_DEBUG)
		return client->debuginfod_find_debuginfo(client->handle, id, size, ret);
	return client->debuginfod_find_source(client->handle, id, size, request->source, ret);
}

/* Some versions of the library take a download that we gave up for a file that no server has, and
 * leave an empty one that stops every program from asking again for ten minutes. */
static void forget_miss(const struct download_request *request)
{
	PC_DEINIT(buf) struct buf path = { 0 };
	struct stat status;
	download_kept_path(request, &path);
	if (!path.failed && lstat(buf_string(&path), &status) == 0 && !status.st_size)
		unlink(path.bytes);
}

struct pc_error *download_run(
	struct download_client **client, const struct download_request *request, char **ret_path)
{
	if (!*client)
		PC_TRY(client_create(client));
	uint64_t now_ns = clock_now_ns();
	struct download download = { request, (*client)->patience_ns, .moved_ns = now_ns,
		.told_ns = now_ns - NS_PER_S };
	current_download = &download;
	int result = ask(*client, request, ret_path);
	current_download = NULL;
	if (download.given_up)
		forget_miss(request);
	if (result >= 0)
		close(result);
	else if (download.given_up || result == -ETIME)
		return pc_error_os(
			ETIMEDOUT, PC_NO_REMEDY, "the server sent too little for too long");
	else if (result != -ENOENT && result != -EFBIG && result != -EINVAL)
		return pc_error_os(-result, PC_NO_REMEDY, "no server answered");
	return NULL;
}
#else
void download_client_destroy(struct download_client *client)
{
}

struct pc_error *download_run(
	struct download_client **client, const struct download_request *request, char **ret_path)
{
	return pc_error_new(
		PC_ERROR_UNSUPPORTED, PC_NO_REMEDY, "percore was built without libdebuginfod");
}
#endif
