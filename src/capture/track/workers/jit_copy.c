/* Copies a runtime's perf map or jitdump into a recording while it grows. */
#include "capture/track/workers/jit_copy.h"

#include "base/file.h"
#include "symbols/jit/saved.h"

enum { STEP = 1 << 16, DUMPS_OF_A_PID_LIMIT = 1 << 16 };

/** A file of the recording that is being added to, in one piece or not at all. */
struct addition {
	struct jit_saved_name name;
	int fd;
	uint64_t old_size;
	struct buf out;
};

static void addition_deinit(struct addition *addition)
{
	pc_close(&addition->fd);
	buf_deinit(&addition->out);
}

static struct pc_error *begin(struct addition *addition, int piece_fd, int flags)
{
	mkdirat(piece_fd, JIT_SAVED_FOLDER, S_IRWXU);
	PC_AUTO_CLOSE int folder_fd =
		openat(piece_fd, JIT_SAVED_FOLDER, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	addition->fd = folder_fd < 0 ?
		-1 :
		openat(folder_fd, addition->name.text,
			O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags,
			S_IRUSR | S_IWUSR);
	struct stat status;
	if (addition->fd < 0 || fstat(addition->fd, &status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot save %s", addition->name.text);
	addition->old_size = (uint64_t)status.st_size;
	return NULL;
}

static struct pc_error *finish(struct addition *addition, struct pc_error *error)
{
	error = error ?: buf_flush(&addition->out, addition->fd, addition->name.text);
	if (error && ftruncate(addition->fd, (off_t)addition->old_size) < 0)
		return pc_error_wrap(error, "%s is torn", addition->name.text);
	return error;
}

static bool ends_line(char byte)
{
	return byte == '\n' || byte == '\r';
}

/* A reader would take such a line for one of our marks, which tell whose the other lines are. */
static void blank_marks(char *bytes, size_t size, bool starts_line)
{
	for (char *at = bytes; (at = memchr(at, '#', size - (size_t)(at - bytes))); at++)
		if (at == bytes ? starts_line : ends_line(at[-1]))
			*at = ' ';
}

static struct pc_error *add_bytes(
	struct addition *addition, const struct jit_copy *copy, uint64_t end)
{
	bool is_map = !copy->number, starts_line = true;
	for (uint64_t at = copy->copied; at < end; at += STEP) {
		size_t wanted = PC_MIN(STEP, end - at), size;
		char *room = buf_room(&addition->out, wanted);
		PC_TRY_ALLOC(room);
		PC_TRY(file_read_at(copy->fd, room, wanted, at, addition->name.text, &size));
		if (size < wanted)
			return pc_error_new(
				PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "it has been cut short");
		if (is_map)
			blank_marks(room, size, starts_line);
		starts_line = ends_line(room[size - 1]);
		addition->out.size += size;
		PC_TRY(buf_spill(&addition->out, addition->fd, addition->name.text));
	}
	return NULL;
}

/** The next look finds a file that was cut short to be anew. */
static struct pc_error *unless_cut_short(struct pc_error *error)
{
	if (!error || error->code != PC_ERROR_NOT_FOUND || error->os_errno)
		return error;
	pc_error_destroy(error);
	return NULL;
}

static uint64_t end_within_limit(struct jit_copy *copy, const struct addition *addition)
{
	uint64_t room = JIT_COPY_LIMIT - PC_MIN(addition->old_size, JIT_COPY_LIMIT);
	copy->cut = copy->seen.size - copy->copied > room;
	return copy->cut ? copy->copied + room : copy->seen.size;
}

void jit_copy_restart(struct jit_copy *copy)
{
	*copy = (struct jit_copy){ .fd = copy->fd, .pid = copy->pid };
}

/** Where the last whole line before end ends. */
static uint64_t end_of_lines(struct jit_copy *copy, uint64_t end)
{
	char bytes[4096];
	for (uint64_t at = end, floor = PC_MAX(copy->copied, copy->searched); at > floor;) {
		size_t size = PC_MIN(sizeof(bytes), at - floor);
		if (pread(copy->fd, bytes, size, (off_t)(at - size)) != (ssize_t)size)
			return copy->copied;
		for (; size; size--, at--)
			if (ends_line(bytes[size - 1]))
				return at;
	}
	copy->searched = end;
	return copy->copied;
}

static struct pc_error *add_batch(
	struct jit_copy *copy, int piece_fd, const struct jit_map_look *look, uint64_t written_ns)
{
	PC_DEINIT(addition)
	struct addition addition = { jit_saved_name(JIT_SAVED_MAP, copy->pid, 0), .fd = -1 };
	PC_TRY(begin(&addition, piece_fd, 0));
	uint64_t end = end_within_limit(copy, &addition);
	/* A runtime that has ended will not finish its last line. */
	if (!look->has_ended || copy->cut)
		end = end_of_lines(copy, end);
	if (end == copy->copied && !copy->is_anew)
		return NULL;
	buf_printf(&addition.out,
		JIT_MARK_TIME "%" PRIu64 "\n" JIT_MARK_BATCH "%" PRIu64 " %d %" PRIu64 "\n",
		copy->looked_ns, written_ns, copy->is_anew,
		look->has_ended ? jit_monotonic_of(copy->seen.stamp_ns) : 0);
	struct pc_error *error = add_bytes(&addition, copy, end);
	buf_printf(&addition.out, "%s" JIT_MARK_TIME "%" PRIu64 "\n", look->has_ended ? "\n" : "",
		written_ns);
	PC_TRY(finish(&addition, error));
	copy->copied = end;
	copy->is_anew = false;
	return NULL;
}

struct pc_error *jit_copy_map(struct jit_copy *copy, int piece_fd, const struct jit_map_look *look)
{
	bool first = !copy->seen.inode;
	if (jit_look_again(&copy->seen, copy->fd, &look->status) == JIT_ANEW) {
		copy->copied = copy->searched = 0;
		copy->is_anew = !first;
	}
	uint64_t written_ns = jit_written_by(copy->seen.stamp_ns, copy->looked_ns);
	if (first && written_ns <= look->since_ns)
		copy->copied = copy->seen.size;
	if (!copy->cut && (copy->is_anew || copy->copied < copy->seen.size)) {
		struct pc_error *error = add_batch(copy, piece_fd, look, written_ns);
		if (error)
			return unless_cut_short(error);
	}
	copy->looked_ns = look->begun_ns;
	return NULL;
}

struct pc_error *jit_copy_end_map(const struct jit_copy *copy, int piece_fd)
{
	if (!copy->copied)
		return NULL;
	PC_DEINIT(addition)
	struct addition addition = { jit_saved_name(JIT_SAVED_MAP, copy->pid, 0), .fd = -1 };
	PC_TRY(begin(&addition, piece_fd, 0));
	buf_printf(&addition.out,
		JIT_MARK_TIME "%" PRIu64 "\n" JIT_MARK_END "%" PRIu64 " %" PRIu64 "\n",
		copy->looked_ns, copy->seen.size, copy->seen.hash);
	return finish(&addition, NULL);
}

bool jit_copy_look_at_dump(struct jit_copy *copy)
{
	struct stat status;
	bool first = !copy->seen.inode;
	if (fstat(copy->fd, &status) < 0 ||
		jit_look_again(&copy->seen, copy->fd, &status) != JIT_ANEW || first)
		return false;
	copy->copied = copy->number = 0;
	copy->cut = false;
	return true;
}

/** Earlier lives with the pid may have taken the first numbers. */
static struct pc_error *begin_dump(struct jit_copy *copy, struct addition *addition, int piece_fd)
{
	for (uint32_t number = copy->number ?: 1;; number++) {
		addition->name = jit_saved_name(JIT_SAVED_DUMP, copy->pid, number);
		struct pc_error *error = begin(addition, piece_fd, copy->number ? 0 : O_EXCL);
		if (!error)
			copy->number = number;
		if (!error || error->os_errno != EEXIST || number == DUMPS_OF_A_PID_LIMIT)
			return error;
		pc_error_destroy(error);
	}
}

struct pc_error *jit_copy_dump(struct jit_copy *copy, int piece_fd)
{
	if (copy->number && (copy->cut || copy->copied == copy->seen.size))
		return NULL;
	PC_DEINIT(addition) struct addition addition = { .fd = -1 };
	PC_TRY(begin_dump(copy, &addition, piece_fd));
	uint64_t end = end_within_limit(copy, &addition);
	struct pc_error *error = finish(&addition, add_bytes(&addition, copy, end));
	if (!error)
		copy->copied = end;
	return unless_cut_short(error);
}

struct pc_error *jit_copy_list_dump(const struct jit_copy *copy, int piece_fd, uint64_t mapped_ns,
	const struct jit_writer *writer)
{
	PC_DEINIT(addition)
	struct addition addition = { jit_saved_name(JIT_SAVED_DUMP_LIST, copy->pid, 0), .fd = -1 };
	PC_TRY(begin(&addition, piece_fd, 0));
	buf_printf(&addition.out, "%u %" PRIu64 " %" PRId64 " %u %" PRIu64 "\n", copy->number,
		mapped_ns, writer->clock_offset_ns, writer->inner_pid, writer->started_ns);
	return finish(&addition, NULL);
}
