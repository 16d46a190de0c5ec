/* The JIT code of one process as a binary. */
#include "symbols/jit/files.h"

#include "base/atomics.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "symbols/jit/parse.h"
#include "symbols/store.h"
#include "sys/proc.h"

/* The offset of a byte of known code is this bit, the format, the piece, and the place in it. */
#define KNOWN (1ULL << 63)
#define IN_MAP (1ULL << 62)
#define FILE_LIMIT (16ULL << 30)
enum { READ_SIZE = 1 << 18, PROBE_SIZE = 256 };

struct jit_file {
	const char *path; /* published */
	bool unfinished;  /* a gauge: it is empty, or ends inside a record */
	struct jit_code code;

	/* For whoever reads the file. */
	dev_t device;
	ino_t inode;
	uint64_t used_bytes;
	uint64_t end_hash; /* of what comes just before used_bytes */
	bool broken;
	struct jit_parser parser;
};

struct jit_files {
	uint64_t complete_ns;	   /* published */
	const char *problem;	   /* published */
	bool ambiguous, has_lines; /* gauges */
	struct jit_file files[JIT_FORMATS];

	/* For whoever reads the files, without the binary's lock: a read may hang. */
	struct binary *binary;
	uint64_t readings;
	struct arena arena;
};

void jit_files_saved_name(uint32_t pid, enum jit_format format, struct buf *out)
{
	buf_printf(out, format == JIT_DUMP ? "jit-%u.dump" : "perf-%u.map", pid);
}

static bool take(struct binary *binary, const char *path, void *context)
{
	struct jit_file *file = context;
	struct stat status;
	PC_AUTO_CLOSE int fd = locate_open(path, &status);
	if (fd < 0) {
		if (stat(path, &status) == 0 && !status.st_size)
			gauge_set(&file->unfinished, true);
		return false;
	}
	file->device = status.st_dev;
	file->inode = status.st_ino;
	shared_publish(&file->path, arena_string(&binary->jit->arena, path));
	return file->path;
}

/** As take(), unless an earlier process with this pid must have left the file. */
static bool take_if_fresh(struct binary *binary, const char *path, void *context)
{
	const struct binary_store_options *options = &binary->store->options;
	uint64_t mapped_ns = binary->id.first_mapped_ns;
	struct stat status;
	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	if (mapped_ns && options->wall_offset_ns && options->started_wall_ns &&
		cache_timespec_ns(status.st_mtim) + NS_PER_S < options->started_wall_ns &&
		!options->live)
		return false;
	return take(binary, path, context);
}

static uint64_t hash_before(int fd, uint64_t end)
{
	char bytes[PROBE_SIZE];
	size_t size = PC_MIN(end, sizeof(bytes));
	return pread(fd, bytes, size, (off_t)(end - size)) == (ssize_t)size ?
		hash_bytes(bytes, size) :
		0;
}

/** As take(), if the file that was taken is a copy of this one's start. */
static bool take_if_grown(struct binary *binary, const char *path, void *context)
{
	const struct jit_file *file = context;
	struct stat saved, status;
	PC_AUTO_CLOSE int saved_fd = locate_open(file->path, &saved);
	PC_AUTO_CLOSE int fd = locate_open(path, &status);
	return saved_fd >= 0 && fd >= 0 && status.st_size > saved.st_size &&
		hash_before(fd, (uint64_t)saved.st_size) ==
		hash_before(saved_fd, (uint64_t)saved.st_size) &&
		take_if_fresh(binary, path, context);
}

static struct pc_error *take_if_dump(void *context, const struct proc_mapping *mapping)
{
	struct binary *binary = context;
	struct jit_file *file = &binary->jit->files[JIT_DUMP];
	if (!file->path && jit_path_is_dump(mapping->path))
		locate_try(binary, take_if_fresh, file, "/proc/%u/root%s", binary->id.pid,
			mapping->path);
	return NULL;
}

/** Costly searches are made at the first reading, and then ever more rarely. */
static bool is_thorough(const struct jit_files *jit)
{
	return __builtin_popcountll(jit->readings) == 1;
}

/** For a process whose code was mapped before its jitdump. Most have none. */
static bool find_mapped_dump(struct binary *binary, const struct sys_roots *roots)
{
	PC_AUTO_CLOSE int fd = -1;
	return is_thorough(binary->jit) &&
		!pc_failed(sys_open_folder(roots->proc, &fd, "%u", binary->id.pid)) &&
		!pc_failed(proc_read_maps(
			fd, &(struct proc_maps_options){ 0 }, take_if_dump, binary)) &&
		binary->jit->files[JIT_DUMP].path;
}

/** Looks where a process that is running, perhaps in a container, would have put the file. */
static bool find_in_process(struct binary *binary, enum jit_format format, struct jit_file *file)
{
	const struct sys_roots roots = SYS_ROOTS_HOST;
	uint32_t pid = binary->id.pid;
	if (format == JIT_DUMP)
		return jit_path_is_dump(binary->id.path) ?
			locate_try(binary, take_if_fresh, file, "/proc/%u/root%s", pid,
				binary->id.path) :
			find_mapped_dump(binary, &roots);
	struct proc_status status;
	return !pc_failed(proc_read_status(&roots, pid, &status)) &&
		locate_try(binary, take_if_fresh, file, "/proc/%u/root/tmp/perf-%u.map", pid,
			status.inner_pid);
}

static void find_file(struct binary *binary, enum jit_format format)
{
	const struct binary_store *store = binary->store;
	const char *root = store->options.symfs ?: "", *dump = binary->id.path;
	struct jit_file *file = &binary->jit->files[format];
	PC_DEINIT(buf) struct buf name = { 0 };
	jit_files_saved_name(binary->id.pid, format, &name);
	if (store->options.recording) {
		PC_DEINIT(buf) struct buf folder = { 0 };
		cache_folder_of(store->options.recording, &folder);
		locate_try(binary, take, file, "%s/%s", buf_string(&folder), buf_string(&name));
	}
	if (file->path) {
		/* A runtime that outlived the recording may have emptied its buffer since. */
		if (format == JIT_DUMP && jit_path_is_dump(dump))
			locate_try(binary, take_if_grown, file, "%s%s", root, dump);
		return;
	}
	if (store->options.live && !*root && find_in_process(binary, format, file))
		return;
	/* On another machine, the same pid was another process. */
	if (!*root && store->options.kernel_build_id.size && !store->same_kernel)
		return;
	if (format == JIT_MAP)
		locate_try(binary, take_if_fresh, file, "%s/tmp/%s", root, buf_string(&name));
	else if (jit_path_is_dump(dump))
		locate_try(binary, take_if_fresh, file, "%s%s", root, dump);
}

/** Opens the file that was found. A way to it through /proc ends with its process, but the last
 * lines are still wanted then, so the same file is looked for under our own root. */
static int open_again(const struct jit_file *file, struct stat *ret_status)
{
	PC_AUTO_CLOSE int fd = locate_open(file->path, ret_status);
	if (fd < 0 && text_starts_with(file->path, "/proc/") && strstr(file->path, "/root/"))
		fd = locate_open(strstr(file->path, "/root/") + strlen("/root"), ret_status);
	bool same =
		fd >= 0 && ret_status->st_dev == file->device && ret_status->st_ino == file->inode;
	return same ? pc_move_fd(&fd) : -1;
}

static struct pc_error *parse_until(
	struct jit_file *file, enum jit_format format, int fd, uint64_t end, bool growing)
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
		if (!got && !growing && format == JIT_MAP)
			window.bytes[window.size++] = '\n';
		PC_TRY((format == JIT_DUMP ? jit_parse_dump : jit_parse_map)(
			&file->parser, window.bytes, window.size, &used));
		file->used_bytes += used;
		window.size -= used;
		memmove(window.bytes, window.bytes + used, window.size);
		if (window.size > JIT_RECORD_LIMIT)
			return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY, "a line is too long");
	}
	gauge_set(&file->unfinished, window.size > 0);
	file->end_hash = hash_before(fd, file->used_bytes);
	return NULL;
}

static struct pc_error *read_more(
	struct jit_file *file, enum jit_format format, bool growing, bool foreign_clock)
{
	struct stat status;
	PC_AUTO_CLOSE int fd = open_again(file, &status);
	if (fd < 0)
		return NULL;
	/* It is read only up to this size, so all the new lines had been written by now. That tells
	 * nothing about samples on another clock. */
	uint64_t size = (uint64_t)status.st_size;
	if (growing)
		file->parser.written_ns = foreign_clock ? UINT64_MAX : clock_now_ns();
	if (size > FILE_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY, "it is larger than 16 GiB");
	/* Java writes its map anew each time that it is asked. */
	if (format == JIT_MAP && hash_before(fd, file->used_bytes) != file->end_hash)
		file->used_bytes = 0;
	return size == file->used_bytes ? NULL : parse_until(file, format, fd, size, growing);
}

static struct pc_error *read_file(struct jit_files *jit, enum jit_format format, bool growing)
{
	struct jit_file *file = &jit->files[format];
	if (!file->path)
		find_file(jit->binary, format);
	if (!file->path || file->broken)
		return NULL;
	PC_SCOPED(pc_error)
	struct pc_error *error =
		read_more(file, format, growing, jit->binary->store->options.foreign_clock);
	file->broken = error;
	if (error && !jit->problem)
		shared_publish(&jit->problem,
			arena_printf(&jit->arena, "%s was read only in part: %s", file->path,
				error->message));
	return error && error->code == PC_ERROR_NO_MEMORY ? PC_MOVE(error) : NULL;
}

struct pc_error *jit_files_read(struct jit_files *jit)
{
	bool live = jit->binary->store->options.live;
	uint64_t begun_ns = clock_now_ns();
	jit->readings++;
	/* A process without files is searched at each reading, and to check its mounts costs more.
	 */
	gauge_set(&jit->binary->trusts_mounts,
		!is_thorough(jit) && !gauge_read(&jit->binary->met_hung_mount));
	bool growing = live || jit->binary->store->options.growing;
	struct pc_error *error =
		read_file(jit, JIT_DUMP, growing) ?: read_file(jit, JIT_MAP, growing);
	if (live)
		jit->files[JIT_MAP].parser.marked_ns = begun_ns;
	gauge_set(&jit->has_lines, jit->files[JIT_DUMP].parser.has_lines);
	shared_publish(&jit->complete_ns, live ? begun_ns : UINT64_MAX);
	return error;
}

struct jit_files *jit_files_create(struct binary *binary)
{
	const struct binary_store_options *options = &binary->store->options;
	struct jit_files *jit = calloc(1, sizeof(*jit));
	if (!jit)
		return NULL;
	jit->binary = binary;
	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		struct jit_file *file = &jit->files[format];
		file->code.raw_names = options->no_demangle;
		file->code.shared = options->live;
		file->parser.code = &file->code;
		file->parser.ignore_times = format == JIT_DUMP && options->foreign_clock;
	}
	return jit;
}

void jit_files_destroy(struct jit_files *jit)
{
	if (!jit)
		return;
	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		jit_parser_deinit(&jit->files[format].parser);
		jit_code_deinit(&jit->files[format].code);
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

uint64_t jit_files_offset(struct jit_files *jit, uint64_t address, uint64_t time_ns)
{
	if (time_ns > jit_files_complete_ns(jit))
		return address & ~KNOWN;
	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		const struct jit_code *code = &jit->files[format].code;
		uint32_t index;
		enum jit_answer answer = jit_code_find(code, address, time_ns, &index);
		if (answer == JIT_FOUND)
			return KNOWN | (format == JIT_MAP ? IN_MAP : 0) | (uint64_t)index << 32 |
				(address - jit_code_piece(code, index)->start);
		if (answer == JIT_AMBIGUOUS && !gauge_read(&jit->ambiguous))
			gauge_set(&jit->ambiguous, true);
	}
	return address & ~KNOWN;
}

static const struct jit_file *file_of(const struct binary *binary, uint64_t offset)
{
	return &binary->jit->files[offset & IN_MAP ? JIT_MAP : JIT_DUMP];
}

static const struct jit_piece *piece_of(const struct binary *binary, uint64_t offset)
{
	const struct jit_piece *piece = offset & KNOWN ?
		jit_code_piece(&file_of(binary, offset)->code, (offset & ~(KNOWN | IN_MAP)) >> 32) :
		NULL;
	return piece && (uint32_t)offset < piece->size ? piece : NULL;
}

bool jit_files_find(struct binary *binary, uint64_t offset, struct symbol *ret)
{
	const struct jit_piece *piece = piece_of(binary, offset);
	if (piece) {
		ret->name = jit_name_shown(piece->name, piece->brief);
		ret->start = offset - (uint32_t)offset;
		ret->end = ret->start + piece->size;
	}
	return piece;
}

uint64_t jit_files_address(struct binary *binary, uint64_t offset)
{
	const struct jit_piece *piece = piece_of(binary, offset);
	return piece ? piece->start + (uint32_t)offset : offset;
}

bool jit_files_has_lines(struct binary *binary)
{
	return gauge_read(&binary->jit->has_lines);
}

bool jit_files_line(struct binary *binary, uint64_t offset, struct source_frame *ret)
{
	const struct jit_piece *piece = piece_of(binary, offset);
	if (!piece || !piece->line_count)
		return false;
	const struct jit_line *lines = piece->lines;
	size_t count = 0;
	while (count < piece->line_count &&
		lines[count].address <= piece->first_start + (uint32_t)offset)
		count++;
	if (count) {
		ret->file = lines[count - 1].file;
		ret->line = lines[count - 1].line;
	}
	return count;
}

const char *jit_files_problem(struct binary *binary)
{
	const struct jit_files *jit = binary->jit;
	if (shared_observe(&jit->problem))
		return jit->problem;
	if (!jit_files_complete_ns(jit))
		return "its perf map or jitdump is taking long to read";
	bool has_map = jit_files_path(binary, JIT_MAP);
	if (gauge_read(&jit->files[JIT_DUMP].unfinished) && !has_map)
		return binary->store->options.live ?
			"its runtime still holds the end of its jitdump in a buffer: run node with --perf-basic-prof" :
			"its runtime had not written all of its jitdump: report again once it has exited, "
			"or run node with --perf-basic-prof";
	if (!jit_files_path(binary, JIT_DUMP) && !has_map)
		return "its runtime wrote no perf map or jitdump: run node with --perf-basic-prof; for Java, "
		       "run jcmd PID Compiler.perfmap, or pass -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
	if (gauge_read(&jit->ambiguous))
		return "code was replaced at some addresses, and it is not known just when: "
		       "a jitdump, recorded on the monotonic clock, would tell";
	return NULL;
}

const char *jit_files_path(struct binary *binary, enum jit_format format)
{
	return shared_observe(&binary->jit->files[format].path);
}

uint16_t jit_files_code(struct binary *binary, uint64_t offset, struct buf *out)
{
	const struct jit_file *file = file_of(binary, offset);
	const struct jit_piece *piece = piece_of(binary, offset);
	struct stat status;
	PC_AUTO_CLOSE int fd = piece && piece->bytes_at ? open_again(file, &status) : -1;
	char *room = fd >= 0 ? buf_room(out, piece->size) : NULL;
	size_t got;
	if (!room || pc_failed(file_read_at(fd, room, piece->size, piece->bytes_at, "it", &got)))
		return 0;
	out->size += got;
	return file->parser.machine;
}
