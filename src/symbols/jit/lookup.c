/* Finds the code at an address among the files of a life and of its ancestors, and tells of it. */
#include "base/atomics.h"
#include "base/file.h"
#include "symbols/jit/state.h"

/* The offset of a byte of known code is this bit, the file, the piece, and the place in it. */
#define KNOWN (1ULL << 63)
enum { FILE_SHIFT = 60, PIECE_SHIFT = 32 };
_Static_assert(JIT_FILE_LIMIT == 1 << (63 - FILE_SHIFT), "files fill their bits");
_Static_assert(JIT_PIECE_LIMIT == 1 << (FILE_SHIFT - PIECE_SHIFT), "pieces fill their bits");

/** What the files of one life say. */
struct finding {
	enum jit_answer answer;
	const struct jit_piece *piece; /* from JIT_LATE on */
	uint64_t offset;
};

static struct finding ask_file(const struct jit_files *jit, unsigned index, struct jit_query query)
{
	const struct jit_file *file = shared_observe(&jit->files[index]);
	uint32_t number;
	struct finding found = { file ? jit_code_find(&file->code, query, &number) : JIT_UNKNOWN };
	if (found.answer >= JIT_LATE) {
		found.piece = jit_code_piece(&file->code, number);
		found.offset = KNOWN | (uint64_t)index << FILE_SHIFT |
			(uint64_t)number << PIECE_SHIFT | (query.address - found.piece->start);
	}
	return found;
}

/** The newest word of any jitdump goes before the perf map's. */
static struct finding ask_life(const struct jit_files *jit, struct jit_query query)
{
	struct finding best = { JIT_UNKNOWN };
	for (unsigned index = JIT_FIRST_DUMP;
		index < JIT_FILE_LIMIT && shared_observe(&jit->files[index]); index++) {
		struct finding found = ask_file(jit, index, query);
		if (found.answer > best.answer ||
			(found.answer == JIT_FOUND &&
				found.piece->latest_ns >= best.piece->latest_ns))
			best = found;
	}
	if (best.piece)
		return best;
	struct finding listed = ask_file(jit, JIT_MAP_INDEX, query);
	return listed.answer ? listed : best;
}

/** What the first life has from its ancestors: what each had when it forked the next, and what the
 * life has itself written into a jitdump of theirs. */
static struct finding ask_ancestors(
	const struct jit_lineage *lineage, struct jit_query query, unsigned *ret_life)
{
	const struct jit_query as_guest = { query.address, query.time_ns, lineage->lives[0]->pid };
	bool shared = query.guest_pid == JIT_ANY_GUEST;
	for (*ret_life = 1; *ret_life < lineage->count; ++*ret_life) {
		const struct jit_files *jit = lineage->lives[*ret_life];
		if (as_guest.time_ns > jit_files_complete_ns(jit))
			break;
		if (!shared)
			query.time_ns = lineage->lives[*ret_life - 1]->life.born_ns;
		struct finding found =
			shared ? (struct finding){ JIT_UNKNOWN } : ask_life(jit, as_guest);
		if (!found.answer)
			found = ask_life(jit, query);
		if (found.answer && (shared || found.answer != JIT_LATE))
			return found;
	}
	return (struct finding){ JIT_UNKNOWN };
}

struct jit_place jit_place(
	const struct jit_lineage *lineage, bool shared, uint64_t address, uint64_t time_ns)
{
	struct jit_files *jit = lineage->lives[0];
	const struct jit_place nowhere = { .offset = address & ~KNOWN };
	if (time_ns > jit_files_complete_ns(jit))
		return nowhere;
	const struct jit_query query = { address, time_ns, shared ? JIT_ANY_GUEST : 0 };
	struct finding found = ask_life(jit, query);
	unsigned life = 0;
	if (lineage->count > 1 && found.answer != JIT_FOUND && found.answer != JIT_AMBIGUOUS) {
		unsigned ancestor;
		struct finding inherited = ask_ancestors(lineage, query, &ancestor);
		if (found.answer == JIT_LIKELY) {
			/* Its own code may not have replaced what was surely there before. */
			if (inherited.answer == JIT_FOUND &&
				strcmp(inherited.piece->name, found.piece->name) != 0)
				found.answer = JIT_AMBIGUOUS;
		} else if (inherited.answer && (!found.answer || inherited.answer != JIT_LATE)) {
			found = inherited;
			life = ancestor;
		}
	}
	if (found.answer == JIT_AMBIGUOUS && !gauge_read(&jit->ambiguous))
		gauge_set(&jit->ambiguous, true);
	return found.answer >= JIT_LATE ? (struct jit_place){ true, life, found.offset } : nowhere;
}

static const struct jit_file *file_of(const struct binary *binary, uint64_t offset)
{
	return shared_observe(&binary->jit->files[(offset & ~KNOWN) >> FILE_SHIFT]);
}

static size_t piece_number(uint64_t offset)
{
	return offset >> PIECE_SHIFT & (JIT_PIECE_LIMIT - 1);
}

static const struct jit_piece *piece_of(const struct binary *binary, uint64_t offset)
{
	const struct jit_file *file = offset & KNOWN ? file_of(binary, offset) : NULL;
	const struct jit_piece *piece =
		file ? jit_code_piece(&file->code, piece_number(offset)) : NULL;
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

enum jit_runtime jit_files_runtime(const struct binary *binary)
{
	return gauge_read(&binary->jit->runtime);
}

const char *jit_files_problem(struct binary *binary)
{
	const struct jit_files *jit = binary->jit;
	if (shared_observe(&jit->problem))
		return jit->problem;
	if (!jit_files_complete_ns(jit))
		return "its perf map or jitdump is taking long to read";
	enum jit_runtime runtime = jit_files_runtime(binary);
	bool has_dump = false, has_map = false, unfinished = false;
	for (unsigned index = 0; index < JIT_FILE_LIMIT; index++) {
		const struct jit_file *file = shared_observe(&jit->files[index]);
		if (!file || !shared_observe(&file->path))
			continue;
		has_dump |= file->is_dump;
		has_map |= !file->is_dump && jit_code_piece(&file->code, 0);
		unfinished |= file->is_dump && gauge_read(&file->unfinished);
	}
	if (unfinished && !has_map)
		return jit_runtime_holds_back(runtime, binary->store->options.live);
	if (!has_dump && !has_map)
		return shared_observe(&jit->refusal) ?: jit_runtime_lists_nothing(runtime);
	if (gauge_read(&jit->ambiguous))
		return "code was replaced at some addresses, and it is not known just when: "
		       "a jitdump, recorded on the monotonic clock, would tell";
	return NULL;
}

uint16_t jit_files_code(struct binary *binary, uint64_t offset, struct buf *out)
{
	const struct jit_piece *piece = piece_of(binary, offset);
	const struct jit_file *file = file_of(binary, offset);
	if (!piece || !piece->bytes_at || piece_number(offset) < gauge_read(&file->code.withdrawn))
		return 0;
	struct stat status;
	PC_AUTO_CLOSE int fd = jit_file_open(file, &status);
	char *room = fd >= 0 ? buf_room(out, piece->size) : NULL;
	size_t got;
	if (!room || pc_failed(file_read_at(fd, room, piece->size, piece->bytes_at, "it", &got)))
		return 0;
	out->size += got;
	return file->parser.machine;
}
