/* Reads the files of one life's JIT code, again and again if need be. */
#include "base/atomics.h"
#include "base/file.h"
#include "symbols/files/cache.h"
#include "symbols/jit/state.h"

#define FILE_LIMIT (16ULL << 30)
enum { READ_SIZE = 1 << 18 };

static bool is_growing(const struct jit_files *jit)
{
	const struct binary_store_options *options = &jit->binary->store->options;
	return options->live || options->growing;
}

static struct pc_error *parse_until(struct jit_file *file, int fd, uint64_t end, bool growing)
{
	PC_DEINIT(buf) struct buf window = { 0 };
	for (size_t got = 1, used; got;) {
		/* Doubling, so that a huge record is not scanned over and over. */
		uint64_t at = file->used_bytes + window.size;
		size_t step = PC_MIN(PC_MAX(window.size, READ_SIZE), end - PC_MIN(end, at));
		char *room = buf_room(&window, step + 1);
		PC_TRY_ALLOC(room);
		PC_TRY(file_read_at(fd, room, step, at, "it", &got));
		window.size += got;
		/* A recorder ends each line, so one that it has left open is torn. */
		if (!got && !growing && !file->is_dump && !file->parser.batch_ns)
			window.bytes[window.size++] = '\n';
		PC_TRY((file->is_dump ? jit_parse_dump : jit_parse_map)(
			&file->parser, window.bytes, window.size, &used));
		file->used_bytes += used;
		buf_drop_front(&window, used);
		if (window.size > JIT_RECORD_LIMIT)
			return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY, "a line is too long");
	}
	gauge_set(&file->unfinished, window.size > 0 || !end);
	return NULL;
}

/** By when, on the samples' clock, the lines that a growing map has gained had been written. */
static uint64_t written_by(const struct jit_files *jit, const struct jit_file *file)
{
	const struct binary_store_options *options = &jit->binary->store->options;
	if (options->live)
		return jit_written_by(file->seen.stamp_ns, file->parser.marked_ns);
	return options->foreign_clock ? UINT64_MAX : clock_now_ns();
}

static struct pc_error *read_more(struct jit_files *jit, struct jit_file *file)
{
	struct jit_parser *parser = &file->parser;
	struct stat status;
	PC_AUTO_CLOSE int fd = jit_file_open(file, &status);
	if (fd < 0 || jit_is_as_seen(&file->seen, &status) ||
		(!file->saved && !jit_file_is_of_life(jit, file, &status)))
		return NULL;
	if ((uint64_t)status.st_size > FILE_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY, "it is larger than 16 GiB");
	enum jit_change change = jit_look_again(&file->seen, fd, &status);
	if (change == JIT_SAME)
		return NULL;
	uint64_t stamp_ns = jit_stamp_of(jit, &status);
	parser->stamp_ns = stamp_ns + PC_MIN(JIT_STAMP_SLACK_NS, UINT64_MAX - stamp_ns);
	if (is_growing(jit))
		parser->written_ns = written_by(jit, file);
	if (change == JIT_ANEW) {
		file->used_bytes = 0;
		/* A jitdump gives the time of each piece, so none needs to be withdrawn. */
		jit_parser_begin_edition(parser,
			file->is_dump		   ? UINT64_MAX :
				parser->written_ns ?:
						     UINT64_MAX);
	}
	return parse_until(file, fd, file->seen.size, is_growing(jit));
}

/** Java writes its map anew each time that it is asked, also after the recording. */
static struct pc_error *read_later_map(struct jit_files *jit, struct jit_file *file)
{
	bool saved;
	const char *path = jit_find_later_map(jit, &saved);
	if (!path)
		return NULL;
	file->name = jit_saved_name(JIT_SAVED_LATER_MAP, jit->pid, 0);
	file->saved = saved;
	file->parser.skipping = file->parser.has_end = false;
	file->parser.batch_ns = 0;
	shared_publish(&file->path, path);
	return read_more(jit, file);
}

static struct pc_error *read_file(struct jit_files *jit, struct jit_file *file)
{
	if (!file || !file->path || file->broken)
		return NULL;
	PC_SCOPED(pc_error) struct pc_error *error = read_more(jit, file);
	if (!error && !file->is_dump)
		error = read_later_map(jit, file);
	file->broken = error;
	if (error && !jit->problem)
		shared_publish(&jit->problem,
			arena_printf(&jit->arena, "%s was read only in part: %s", file->path,
				error->message));
	if (file->parser.has_lines)
		gauge_set(&jit->has_lines, true);
	return error && error->code == PC_ERROR_NO_MEMORY ? PC_MOVE(error) : NULL;
}

struct pc_error *jit_files_read(struct jit_files *jit)
{
	bool live = jit->binary->store->options.live;
	uint64_t begun_ns = clock_now_ns();
	/* A process without files is searched at each reading, and to check its mounts costs more.
	 * So that is done at the first, and then ever more rarely. */
	bool thorough = __builtin_popcountll(++jit->readings) == 1;
	gauge_set(&jit->binary->trusts_mounts,
		!thorough && !gauge_read(&jit->binary->met_hung_mount));
	struct pc_error *error = jit_find_files(jit);
	for (unsigned index = 0; index < JIT_FILE_LIMIT && !error; index++)
		error = read_file(jit, jit->files[index]);
	if (live && jit->files[JIT_MAP_INDEX])
		jit->files[JIT_MAP_INDEX]->parser.marked_ns = begun_ns;
	shared_publish(&jit->complete_ns, live ? begun_ns : UINT64_MAX);
	return error;
}

void jit_files_follow(struct jit_files *jit, const struct jit_life *life)
{
	jit->life.ended_ns = shared_observe(&life->ended_ns);
	jit->life.succeeded_ns = shared_observe(&life->succeeded_ns);
	jit->life.exit_ns = shared_observe(&life->exit_ns);
	gauge_set(&jit->runtime, shared_observe(&life->runtime));
	for (unsigned at = 0; at < JIT_DUMP_LIMIT; at++) {
		const char *path = shared_observe(&life->dumps[at]);
		if (path && !jit->life.dumps[at])
			jit->life.dumps[at] = arena_string(&jit->arena, path);
	}
}

struct jit_files *jit_files_create(struct binary *binary)
{
	struct jit_files *jit = calloc(1, sizeof(*jit));
	if (!jit)
		return NULL;
	jit->binary = binary;
	jit->pid = binary->id.pid;
	if (binary->id.life) {
		jit->life.born_ns = binary->id.life->born_ns;
		jit_files_follow(jit, binary->id.life);
	}
	return jit;
}

void jit_files_destroy(struct jit_files *jit)
{
	if (!jit)
		return;
	for (unsigned index = 0; index < JIT_FILE_LIMIT; index++) {
		struct jit_file *file = jit->files[index];
		if (!file)
			continue;
		jit_parser_deinit(&file->parser);
		jit_code_deinit(&file->code);
		free(file);
	}
	arena_deinit(&jit->arena);
	free(jit);
}

struct jit_files *binary_jit_files(struct binary *binary)
{
	if (!binary->store->options.live)
		pc_error_destroy(binary_load(binary));
	return binary->jit;
}

uint64_t jit_files_complete_ns(const struct jit_files *jit)
{
	return shared_observe(&jit->complete_ns);
}

bool jit_files_exist(const struct jit_files *jit)
{
	for (unsigned index = 0; index < JIT_FILE_LIMIT; index++) {
		const struct jit_file *file = shared_observe(&jit->files[index]);
		if (file && shared_observe(&file->path))
			return true;
	}
	return false;
}

struct pc_error *jit_files_archive(struct jit_files *jit, struct cache *folder)
{
	for (unsigned index = 0; index < JIT_FILE_LIMIT; index++) {
		const struct jit_file *file = jit->files[index];
		if (!file || !file->path || file->saved)
			continue;
		struct stat status;
		PC_AUTO_CLOSE int fd = jit_file_open(file, &status);
		if (fd < 0)
			return pc_error_os(ENOENT, PC_NO_REMEDY, "cannot read %s", file->path);
		PC_TRY(cache_put_copy(folder, file->name.text, fd));
	}
	return NULL;
}
