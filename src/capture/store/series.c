/* The pieces of one capture: opens each, moves the lanes on to it, and makes it stand alone.
 *
 * A switch must put each sample in exactly one piece, and give that piece all that names it, while
 * sampling goes on. The next piece is opened as NAME.part. The conductor then notes the time, which
 * is the seam, and joins the tracker as a reader so that the tasks of that time are not forgotten.
 * In a visit, each lane drains its ring into the old piece and turns to the new one, so every
 * sample of the new piece is later than the seam. Until then the tracker has gone on writing to the
 * old piece, which therefore has the names of its last samples. The tracker now restates, for the
 * new piece, all tasks as they were at the seam and all that has happened since, and in the same
 * step side_piece turns to that piece: no record falls between the two. Only then is the old piece
 * ended and renamed, and the new one takes the output's name.
 *
 * With overwrite, samples reach a piece only in that visit, and the tracker writes nothing as it
 * goes. The restatement then goes to the old piece, and starts at the horizon: the oldest time
 * that the tracker still remembers.
 */
#include "capture/store/series.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/store/describe.h"
#include "capture/store/layout.h"
#include "capture/store/stream.h"
#include "capture/track/tracker.h"

static struct pc_error *write_entry(struct piece *piece, const struct timeline_entry *entry)
{
	PC_DEINIT(buf) struct buf line = { 0 };
	timeline_encode(entry, &line);
	PC_TRY(buf_check(&line));
	return piece_write_timeline(piece, line.bytes, line.size);
}

static struct pc_error *open_piece(struct series *series, struct piece **ret)
{
	const struct output *output = series->output;
	if (output->kind == OUTPUT_STREAM) {
		PC_TRY(piece_create_stream(output->fd, output->path, series->setup, ret));
		return piece_write_header(*ret, &series->header);
	}
	int fd;
	PC_TRY(output_stage(output, &fd));
	struct pc_error *error =
		piece_create(fd, output->path, &series->setup->plan->lane_cpus, ret);
	if (!error)
		error = piece_write_header(*ret, &series->header);
	if (error) {
		pc_error_destroy(output_remove(output, OUTPUT_STAGED));
		piece_destroy(PC_MOVE(*ret));
	}
	return error;
}

struct pc_error *series_begin(struct series *series, const struct capture_setup *setup)
{
	const struct store_options *options = series->options;
	series->setup = setup;
	series->rules = (struct writer_rules){
		.capture = setup->capture,
		.compression = options->finished.compression,
		.max_bytes = options->max_bytes,
		.switch_bytes = options->rotation.bytes,
	};
	const struct description_options description = {
		.command_line = options->command_line,
		.directory = series->output->kind != OUTPUT_STREAM,
		.compression = options->finished.compression,
	};
	PC_TRY(describe_capture(setup, &description, &series->header));
	PC_TRY(describe_machine(setup->plan->roots, setup->plan->topology, &series->header));
	PC_TRY(open_piece(series, &series->piece));
	PC_TRY(tracker_save_jit_files_in(setup->tracker, piece_folder(series->piece)));
	if (series->output->kind == OUTPUT_NAMED)
		PC_TRY(output_is_taken(series->output, "") ? output_check(series->output) :
							     series_publish(series));
	if (options->overwrite)
		return tracker_lane_join(setup->tracker, &series->history);
	series->side_piece = series->piece;
	return NULL;
}

struct pc_error *series_publish(struct series *series)
{
	if (series->published || series->output->kind != OUTPUT_NAMED)
		return NULL;
	PC_TRY(output_publish(series->output));
	series->published = true;
	return NULL;
}

static bool keep_string(struct arena *arena, const char **text)
{
	return !*text || (*text = arena_string(arena, *text));
}

static struct pc_error *note_start(struct series *series, const struct timeline_entry *entry)
{
	struct timeline_start *start = &series->start;
	*start = entry->start;
	start->piece = series->options->rotation.enabled ? 1 : 0;
	PC_TRY_ALLOC(keep_string(&series->arena, &start->host) &&
		keep_string(&series->arena, &start->command) &&
		keep_string(&series->arena, &start->cpus));
	struct timeline_entry numbered = *entry;
	numbered.start = *start;
	return write_entry(series->piece, &numbered);
}

static struct pc_error *note_topology(struct series *series, const struct topology *topology)
{
	topology_destroy(PC_MOVE(series->topology));
	PC_TRY(topology_unite(NULL, topology, &series->topology));
	PC_SCOPED(topology) struct topology *before = PC_MOVE(series->ever);
	const struct topology *described = before ?: series->setup->plan->topology;
	PC_TRY(topology_unite(described, topology, &series->ever));
	if (cpuset_equal(&described->online, &series->ever->online))
		return NULL;
	PC_TRY(describe_machine(series->setup->plan->roots, series->ever, &series->header));
	return piece_write_header(series->piece, &series->header);
}

struct pc_error *series_note(struct series *series, const struct timeline_entry *entry)
{
	if (entry->kind == TIMELINE_START)
		return note_start(series, entry);
	/* The whole run's CPU time, set against one piece's samples, would show them as too few. */
	if (entry->kind == TIMELINE_WORKLOAD && series->finished_pieces)
		return NULL;
	if (entry->kind == TIMELINE_PAUSE || entry->kind == TIMELINE_RESUME)
		series->paused = entry->kind == TIMELINE_PAUSE;
	if (entry->kind == TIMELINE_TOPOLOGY)
		PC_TRY(note_topology(series, entry->topology));
	if (entry->kind != TIMELINE_END || !gauge_read(&series->rules.full))
		return write_entry(series->piece, entry);
	struct timeline_entry end = *entry;
	end.end.reason = "size";
	return write_entry(series->piece, &end);
}

struct pc_error *series_write_side(struct series *series, int cpu, struct batch batch)
{
	if (!series->side_piece)
		return NULL;
	writer_rules_count_bytes(&series->rules, batch.size);
	if (series->setup->plan->inline_sideband)
		return piece_write_synthesized(series->side_piece, batch.bytes, batch.size);
	return piece_write_side(series->side_piece, cpu, batch.bytes, batch.size);
}

static void forget_before(struct series *series, uint64_t time_ns)
{
	if (time_ns <= gauge_read(&series->rules.horizon_ns))
		return;
	gauge_set(&series->rules.horizon_ns, time_ns);
	tracker_lane_release(series->history, time_ns);
}

void series_age(struct series *series, uint64_t now_ns)
{
	if (series->history && now_ns > series->options->history_ns)
		forget_before(series, now_ns - series->options->history_ns);
}

struct restatement {
	struct series *series;
	struct piece *piece;
	bool follows; /* later records go to that piece too */
	struct buf records;
};

static struct pc_error *store_restatement(void *context)
{
	struct restatement *restatement = context;
	const struct buf *records = &restatement->records;
	PC_TRY(buf_check(records));
	if (restatement->follows)
		restatement->series->side_piece = restatement->piece;
	/* These do not count towards a switch, or a piece could be full before its first sample. */
	if (restatement->series->rules.max_bytes)
		gauge_add(&restatement->series->rules.total_bytes, records->size);
	return piece_write_side(restatement->piece, -1, records->bytes, records->size);
}

/* Gives a piece all that names its samples from since_ns on. */
static struct pc_error *restate(
	struct series *series, struct piece *piece, uint64_t since_ns, bool follows)
{
	struct restatement restatement = { series, piece, follows };
	struct pc_error *error = tracker_restate(series->setup->tracker, since_ns,
		&restatement.records, store_restatement, &restatement);
	buf_deinit(&restatement.records);
	return error;
}

static struct pc_error *move_lane(void *context, struct lane *lane, void *state)
{
	return context ? writer_move(state, context) : NULL;
}

/* Drains every lane into the current piece, and then moves it to piece, unless that is NULL. */
static struct pc_error *move_lanes(struct series *series, struct piece *piece)
{
	return capture_visit_lanes(series->setup->capture, series->sink, move_lane, piece);
}

/* Names are written after their samples, and whatever of those fits on the disk must have them. So
 * room is set aside first, for as much as a restatement takes by then. */
static struct pc_error *dump_rings(struct series *series, struct piece *next)
{
	uint64_t horizon_ns = gauge_read(&series->rules.horizon_ns);
	PC_DEINIT(buf) struct buf trial = { 0 };
	if (!pc_failed(tracker_restate(series->setup->tracker, horizon_ns, &trial, NULL, NULL)))
		piece_reserve_more(series->piece, trial.size);
	struct pc_error *error = move_lanes(series, next);
	return pc_error_first(error, restate(series, series->piece, horizon_ns, !next));
}

static struct pc_error *start_timeline(struct series *series, struct piece *piece, uint64_t now_ns)
{
	struct timeline_entry entry = { .kind = TIMELINE_START, .time_ns = now_ns };
	entry.start = series->start;
	entry.start.wall_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - now_ns);
	entry.start.piece = series->finished_pieces + 2;
	PC_TRY(write_entry(piece, &entry));
	entry.kind = TIMELINE_TOPOLOGY;
	entry.topology = series->topology;
	if (series->topology)
		PC_TRY(write_entry(piece, &entry));
	entry.kind = TIMELINE_PAUSE;
	return series->paused ? write_entry(piece, &entry) : NULL;
}

static void leave_tracker(struct tracker_lane **lane)
{
	tracker_lane_leave(PC_MOVE(*lane));
}

/* Each sample is drained into exactly one of the pieces; those of the next are all from seam_ns on.
 */
static struct pc_error *cross_seam(struct series *series, uint64_t *ret_seam_ns)
{
	__attribute__((cleanup(leave_tracker))) struct tracker_lane *hold = NULL;
	PC_TRY(tracker_lane_join(series->setup->tracker, &hold));
	uint64_t seam_ns = *ret_seam_ns = clock_now_ns();
	tracker_lane_release(hold, seam_ns);
	PC_TRY(start_timeline(series, series->next, seam_ns));
	series_age(series, seam_ns);
	PC_TRY(series->history ? dump_rings(series, series->next) :
				 move_lanes(series, series->next));
	gauge_set(&series->rules.piece_bytes, 0);
	if (!series->history)
		return restate(series, series->next, seam_ns, true);
	forget_before(series, seam_ns);
	return NULL;
}

struct pc_error *series_finish_piece(struct series *series, bool dated)
{
	series->finished_pieces++;
	series->finished_bytes += piece_size(series->piece);
	series->published = false;
	return piece_finisher_submit(series->finisher, PC_MOVE(series->piece), dated);
}

struct pc_error *series_switch(struct series *series)
{
	/* A failure in the background shows here, while there is still one whole piece to end. */
	PC_TRY(piece_finisher_wait(series->finisher));
	PC_TRY(open_piece(series, &series->next));
	struct timeline_entry end = { .kind = TIMELINE_END, .end.reason = "rotation" };
	PC_TRY(cross_seam(series, &end.time_ns));
	PC_TRY(capture_tell_lost_sideband(series->setup->capture));
	PC_TRY(capture_tell_files(series->setup->capture, end.time_ns, true));
	PC_TRY(tracker_save_jit_files_in(series->setup->tracker, piece_folder(series->next)));
	PC_TRY(write_entry(series->piece, &end));
	struct pc_error *error = series_finish_piece(series, true);
	series->piece = PC_MOVE(series->next);
	return error ?: series_publish(series);
}

struct pc_error *series_dump_last(struct series *series)
{
	series_age(series, clock_now_ns());
	return dump_rings(series, NULL);
}

struct pc_error *series_end(struct series *series)
{
	leave_tracker(&series->history);
	struct stream *stream = series->piece ? piece_stream(series->piece) : NULL;
	return stream ? stream_finish(stream) : NULL;
}

void series_discard(struct series *series)
{
	if (series->piece && series->output->kind != OUTPUT_STREAM)
		pc_error_destroy(
			output_remove(series->output, series->published ? "" : OUTPUT_STAGED));
	piece_destroy(PC_MOVE(series->piece));
}

void series_deinit(struct series *series)
{
	piece_destroy(series->piece);
	piece_destroy(series->next);
	perf_header_deinit(&series->header);
	topology_destroy(series->topology);
	topology_destroy(series->ever);
	arena_deinit(&series->arena);
}
