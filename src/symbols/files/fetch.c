/* Runs each download as a job, and waits for it as long as the store may. */
#include "symbols/files/fetch.h"

#include "base/atomics.h"
#include "base/clock.h"
#include "base/job_queue.h"
#include "symbols/store.h"

/* After a failure, a fetcher that serves many stores leaves the servers alone for this long. */
#define REST_NS (300 * NS_PER_S)

/* A download that is not stuck wakes once a second. */
#define PATIENCE_NS (1500 * NS_PER_MS)

enum fetcher_state {
	FETCHER_IDLE,
	FETCHER_AWAITED,
	FETCHER_DONE,	    /* the result is there for the one who waits */
	FETCHER_UNATTENDED, /* the download goes on, and nobody waits for it */
};

struct fetcher {
	const struct notes *notes;
	uint64_t wait_ns;
	struct job_queue *queue;
	bool cancelled; /* a gauge */

	/* The job's own while it runs. */
	struct job job;
	struct download_client *client;
	struct download_request request;
	struct arena texts;
	char *path;

	pthread_mutex_t lock; /* for all below, and each store's fetch_waited_ns */
	pthread_cond_t changed;
	enum fetcher_state state;
	uint64_t resting_until_ns;
};

static void run_download(struct job *job)
{
	struct fetcher *fetcher = PC_CONTAINER_OF(job, struct fetcher, job);
	PC_SCOPED(pc_error)
	struct pc_error *error = download_run(&fetcher->client, &fetcher->request, &fetcher->path);
	pthread_mutex_lock(&fetcher->lock);
	const struct notes *notes = gauge_read(&fetcher->cancelled) ? NULL : fetcher->notes;
	bool unattended = fetcher->state == FETCHER_UNATTENDED;
	if (error) {
		fetcher->resting_until_ns =
			fetcher->wait_ns ? clock_now_ns() + REST_NS : UINT64_MAX;
		notes_add(notes, NOTE_WARNING, "going on without debuginfod (DEBUGINFOD_URLS): %s",
			error->message);
	} else if (unattended && fetcher->path) {
		notes_add(notes, NOTE_INFO, "debuginfod: %s has come", fetcher->request.name);
	}
	fetcher->state = unattended ? FETCHER_IDLE : FETCHER_DONE;
	pthread_cond_broadcast(&fetcher->changed);
	pthread_mutex_unlock(&fetcher->lock);
}

struct pc_error *fetcher_create(const struct notes *notes, uint64_t wait_ns, struct fetcher **ret)
{
	PC_AUTO_FREE struct fetcher *fetcher = malloc(sizeof(*fetcher));
	PC_TRY_ALLOC(fetcher);
	*fetcher = (struct fetcher){ notes, wait_ns, .job = { run_download },
		.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };
	PC_TRY(job_queue_create(
		&(struct job_queue_options){ "percore-fetch", 1, PATIENCE_NS }, &fetcher->queue));
	*ret = PC_MOVE(fetcher);
	return NULL;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	pthread_mutex_lock(&fetcher->lock);
	gauge_set(&fetcher->cancelled, true);
	pthread_mutex_unlock(&fetcher->lock);
	if (!job_queue_stop(fetcher->queue))
		return;
	job_queue_destroy(fetcher->queue);
	download_client_destroy(fetcher->client);
	arena_deinit(&fetcher->texts);
	free(fetcher->path);
	free(fetcher);
}

/* Called with the lock. Waits for the download that this thread has started. */
static void await_download(struct fetcher *fetcher, uint64_t *waited_ns)
{
	uint64_t start_ns = clock_now_ns();
	struct timespec until =
		clock_timespec(start_ns + fetcher->wait_ns - PC_MIN(*waited_ns, fetcher->wait_ns));
	int late = 0;
	while (fetcher->state == FETCHER_AWAITED && !late)
		late = fetcher->wait_ns ? pthread_cond_clockwait(&fetcher->changed, &fetcher->lock,
						  CLOCK_MONOTONIC, &until) :
					  pthread_cond_wait(&fetcher->changed, &fetcher->lock);
	*waited_ns += clock_now_ns() - start_ns;
}

/* Called with the lock, which it gives up meanwhile. The job may outlast the request. */
static bool start(struct fetcher *fetcher, struct download_request request)
{
	free(PC_MOVE(fetcher->path));
	arena_deinit(&fetcher->texts);
	request.source = arena_string(&fetcher->texts, request.source ?: "");
	request.name = arena_string(&fetcher->texts, request.name);
	if (!request.source || !request.name)
		return false;
	request.progress = fetcher->wait_ns ? NULL : fetcher->notes;
	request.cancelled = &fetcher->cancelled;
	fetcher->request = request;
	fetcher->state = FETCHER_AWAITED;
	pthread_mutex_unlock(&fetcher->lock);
	job_queue_add(fetcher->queue, &fetcher->job, JOB_URGENT);
	pthread_mutex_lock(&fetcher->lock);
	return true;
}

/* Called with the lock. */
static char *ask_servers(
	struct fetcher *fetcher, const struct download_request *request, uint64_t *waited_ns)
{
	while (fetcher->state == FETCHER_AWAITED || fetcher->state == FETCHER_DONE)
		pthread_cond_wait(&fetcher->changed, &fetcher->lock);
	if (fetcher->state != FETCHER_IDLE || clock_now_ns() < fetcher->resting_until_ns ||
		!start(fetcher, *request))
		return NULL;
	await_download(fetcher, waited_ns);
	bool done = fetcher->state == FETCHER_DONE;
	if (!done)
		notes_add(fetcher->notes, NOTE_WARNING,
			"debuginfod (DEBUGINFOD_URLS) is slow: going on without the names of %s until "
			"its download has ended",
			request->name);
	fetcher->state = done ? FETCHER_IDLE : FETCHER_UNATTENDED;
	pthread_cond_broadcast(&fetcher->changed);
	return done ? PC_MOVE(fetcher->path) : NULL;
}

static bool take_if_there(struct binary *binary, const char *path, void *ret)
{
	PC_AUTO_CLOSE int fd = locate_open(path, NULL);
	return fd >= 0 && (*(char **)ret = strdup(path));
}

char *fetch_file(
	struct binary *binary, enum fetch_kind kind, const struct build_id *id, const char *source)
{
	struct binary_store *store = binary->store;
	struct fetcher *fetcher = store->options.fetcher;
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (store->options.symfs || !urls || !urls[strspn(urls, " ")])
		return NULL;
	const struct download_request request = { kind, *id, source,
		text_base_name(source ?: binary->id.path) };
	char *path = NULL;
	PC_DEINIT(buf) struct buf kept = { 0 };
	download_kept_path(&request, &kept);
	if (locate_try(binary, take_if_there, &path, "%s", buf_string(&kept)) ||
		store->options.offline)
		return path;
	pthread_mutex_lock(&fetcher->lock);
	path = ask_servers(fetcher, &request, &store->fetch_waited_ns);
	pthread_mutex_unlock(&fetcher->lock);
	return path;
}
