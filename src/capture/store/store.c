/* The sink that writes a capture to files: its hooks, and the decision of when to switch pieces. */
#include "capture/store/store.h"

#include <signal.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/store/layout.h"
#include "capture/store/series.h"

/* A file of samples and a side file; twice as many while the lanes move to a new piece. */
enum { DESCRIPTORS_PER_CPU = 2 };

struct store {
	struct sink sink;
	struct store_options options;
	struct output *output;
	struct series series;
	struct timeline_counts counts;
	uint64_t timed_switches;
	bool started, stopped;
};

static struct store *store_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct store, sink);
}

static bool has_pieces(const struct store_options *options)
{
	return options->rotation.enabled || options->overwrite;
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	return series_begin(&store_of(sink)->series, setup);
}

static struct pc_error *on_started(struct sink *sink)
{
	struct store *store = store_of(sink);
	PC_TRY(series_publish(&store->series));
	store->started = true;
	return NULL;
}

static struct pc_error *on_timeline(struct sink *sink, const struct timeline_entry *entry)
{
	struct store *store = store_of(sink);
	if (entry->kind == TIMELINE_TOTALS)
		timeline_counts_add(&store->counts, &entry->totals.counts);
	return series_note(&store->series, entry);
}

static struct pc_error *switch_piece(struct store *store)
{
	bool running = store->started && !store->stopped && !store->series.next;
	return running ? series_switch(&store->series) : NULL;
}

static struct pc_error *on_timer(struct sink *sink, uint64_t now_ns)
{
	struct store *store = store_of(sink);
	series_age(&store->series, now_ns);
	uint64_t interval_ns = store->options.rotation.interval_ns;
	uint64_t start_ns = capture_start_ns(store->series.setup->capture);
	if (!interval_ns || now_ns < start_ns ||
		(now_ns - start_ns) / interval_ns == store->timed_switches)
		return NULL;
	store->timed_switches = (now_ns - start_ns) / interval_ns;
	return switch_piece(store);
}

static struct pc_error *on_signal(struct sink *sink, int number)
{
	struct store *store = store_of(sink);
	return number == SIGUSR2 && has_pieces(&store->options) ? switch_piece(store) : NULL;
}

static struct pc_error *on_woken(struct sink *sink)
{
	struct store *store = store_of(sink);
	const struct writer_rules *rules = &store->series.rules;
	bool full = rules->switch_bytes && gauge_read(&rules->piece_bytes) >= rules->switch_bytes;
	return full ? switch_piece(store) : NULL;
}

static struct pc_error *on_stopped(struct sink *sink)
{
	struct store *store = store_of(sink);
	store->stopped = true;
	return store->options.overwrite ? series_dump_last(&store->series) : NULL;
}

static struct pc_error *on_end(struct sink *sink, bool failed)
{
	return series_end(&store_of(sink)->series);
}

static struct pc_error *on_sideband(struct sink *sink, int cpu, struct batch batch)
{
	return series_write_side(&store_of(sink)->series, cpu, batch);
}

static struct pc_error *on_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct series *series = &store_of(sink)->series;
	struct writer *writer;
	PC_TRY(writer_create(&series->rules, lane, series->piece, &writer));
	*ret_state = writer;
	return NULL;
}

static struct pc_error *on_batch(void *state, struct batch batch)
{
	return writer_take(state, batch);
}

static struct pc_error *on_flush(void *state)
{
	return writer_flush(state);
}

static struct pc_error *on_tick(void *state, uint64_t now_ns)
{
	writer_age(state);
	return writer_mark(state, now_ns);
}

static struct pc_error *on_lane_close(void *state)
{
	writer_destroy(state);
	return NULL;
}

static const struct sink_ops store_ops = {
	.begin = on_begin,
	.started = on_started,
	.timeline = on_timeline,
	.timer = on_timer,
	.signal = on_signal,
	.woken = on_woken,
	.stopped = on_stopped,
	.end = on_end,
	.sideband = on_sideband,
	.lane_open = on_lane_open,
	.batch = on_batch,
	.flush = on_flush,
	.tick = on_tick,
	.lane_close = on_lane_close,
};

static uint64_t timer_interval_ns(const struct store_options *options)
{
	uint64_t interval_ns = options->rotation.interval_ns;
	if (options->overwrite && (!interval_ns || interval_ns > NS_PER_S))
		return NS_PER_S;
	return interval_ns;
}

struct pc_error *store_create(const struct store_options *options, struct store **ret)
{
	PC_SCOPED(store) struct store *store = calloc(1, sizeof(*store));
	PC_TRY_ALLOC(store);
	store->sink = (struct sink){ &store_ops, timer_interval_ns(options) };
	store->options = *options;
	PC_TRY(output_open(options->path, &store->output));

	enum output_kind kind = store->output->kind;
	if (kind != OUTPUT_NAMED && has_pieces(options))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("give -o a name that is not in use"),
			"--switch-output and --overwrite write several recordings, and %s is %s",
			store->output->path, kind == OUTPUT_STREAM ? "a stream" : "an empty file");
	if (kind != OUTPUT_NAMED)
		store->options.finished.single_file = kind == OUTPUT_GIVEN_FILE;

	store->sink.needs = (struct capture_needs){
		.descriptors = DESCRIPTORS_PER_CPU * (has_pieces(options) ? 2 : 1),
		.restatable = has_pieces(options),
		.keep_binaries = options->keep_binaries,
		.keep_jit_files = kind != OUTPUT_STREAM,
	};
	store->series = (struct series){
		.options = &store->options, .output = store->output, .sink = &store->sink
	};
	PC_TRY(piece_finisher_create(
		store->output, &store->options.finished, &store->series.finisher));
	*ret = PC_MOVE(store);
	return NULL;
}

void store_destroy(struct store *store)
{
	if (!store)
		return;
	if (!store->started)
		series_discard(&store->series);
	piece_finisher_destroy(store->series.finisher);
	series_deinit(&store->series);
	output_destroy(store->output);
	free(store);
}

struct sink *store_sink(struct store *store)
{
	return &store->sink;
}

struct pc_error *store_finish(struct store *store, struct store_summary *ret)
{
	struct series *series = &store->series;
	*ret = (struct store_summary){ 0 };
	if (!store->started)
		return NULL;
	/* After a switch that failed half way, the pieces stay where they are. */
	if (series->published || store->output->kind != OUTPUT_NAMED)
		PC_TRY(series_finish_piece(series, store->options.rotation.enabled));
	PC_TRY(piece_finisher_wait(series->finisher));
	*ret = (struct store_summary){
		.name = piece_finisher_last_name(series->finisher),
		.pieces = series->finished_pieces,
		.bytes = series->finished_bytes,
		.counts = store->counts,
		.full = series->rules.full,
	};
	return NULL;
}
