/* The machine code of a function, and the source files of a binary. */
#include "symbols/code.h"

#include "base/file.h"
#include "symbols/files/fetch.h"
#include "symbols/jit/files.h"
#include "symbols/store.h"

static struct pc_error *absent(const char *reason)
{
	return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "%s", reason);
}

static bool kernel_file_offset(
	struct binary *binary, const struct elf_file *file, uint64_t offset, uint64_t *ret)
{
	PC_DEINIT(vec) struct elf_segments segments = { 0 };
	uint64_t address;
	if (!elf_file_has_code(file) || !binary_to_elf_address(binary, offset, &address) ||
		pc_failed(elf_file_segments(file, &segments)))
		return false;
	vec_for_each (segment, &segments) {
		if (address - segment->address < segment->size) {
			*ret = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

static struct pc_error *read_from_file(
	struct binary *binary, const struct symbol *symbol, struct buf *out, uint16_t *ret_machine)
{
	locate_file(binary);
	PC_AUTO_CLOSE int fd = located_open(&binary->file);
	PC_DEINIT(elf_file) struct elf_file file = { 0 };
	bool kernel = binary->id.kind == BINARY_KERNEL;
	uint64_t at = symbol->start;
	if (!elf_file_init(&file, fd, false) ||
		(kernel && !kernel_file_offset(binary, &file, symbol->start, &at)))
		return absent(kernel ? "no vmlinux of this kernel was found: name one with -k" :
				       "its file is gone");
	size_t size = symbol->end - symbol->start, got;
	char *room = buf_room(out, size);
	PC_TRY_ALLOC(room);
	PC_TRY(file_read_at(fd, room, size, at, binary->id.path, &got));
	out->size += got;
	*ret_machine = file.header.e_machine;
	return NULL;
}

static struct pc_error *read_code(
	struct binary *binary, const struct symbol *symbol, struct buf *out, uint16_t *ret_machine)
{
	if (binary->id.kind == BINARY_MODULE || binary->id.kind == BINARY_KSYMBOL)
		return absent("the code of modules and BPF programs is not kept");
	if (symbol->end - symbol->start > CODE_SIZE_LIMIT)
		return absent("the function is larger than the limit of 16 MiB");
	if (!binary->jit)
		return read_from_file(binary, symbol, out, ret_machine);
	*ret_machine = jit_files_code(binary, symbol->start, out);
	return *ret_machine ? NULL : absent("a perf map holds no machine code, but a jitdump does");
}

struct pc_error *code_read(
	struct binary *binary, const struct symbol *symbol, struct buf *out, uint16_t *ret_machine)
{
	PC_TRY(binary_load(binary));
	pthread_mutex_lock(&binary->lock);
	struct pc_error *error = read_code(binary, symbol, out, ret_machine);
	pthread_mutex_unlock(&binary->lock);
	return error;
}

static bool read_text(const char *path, struct stat *ret_stat, struct buf *out)
{
	size_t before = out->size;
	PC_AUTO_CLOSE int fd = path ? locate_open(path, ret_stat) : -1;
	if (fd >= 0 && !pc_failed(file_read_rest(fd, SOURCE_SIZE_LIMIT, path, out)))
		return true;
	out->size = before;
	return false;
}

static enum source_state fetch_source(struct binary *binary, const char *name, struct buf *out)
{
	pthread_mutex_lock(&binary->lock);
	PC_AUTO_FREE char *path = binary->file.build_id.size && *name == '/' ?
		fetch_file(binary, FETCH_SOURCE, &binary->file.build_id, name) :
		NULL;
	pthread_mutex_unlock(&binary->lock);
	return read_text(path, NULL, out) ? SOURCE_FOUND : SOURCE_MISSING;
}

/** When the binary was built at the latest, or 0 if that is not known. A copy in a cache does not
 * tell, so this looks at the recorded path, if the same build is still there. */
static uint64_t built_ns(struct binary *binary)
{
	const struct binary_id *id = &binary->id;
	if (id->kind != BINARY_FILE)
		return 0;
	PC_DEINIT(buf) struct buf path = { 0 };
	buf_puts(&path, binary->store->options.symfs ?: "");
	buf_add(&path, id->path, binary_path_length(id->path));
	struct stat status;
	struct build_id found;
	PC_AUTO_CLOSE int fd = locate_open(buf_string(&path), &status);
	if (fd < 0 || !build_id_read(fd, &found))
		return 0;
	bool same = id->build_id.size ? build_id_equal(&id->build_id, &found) :
					cache_same_inode(id, &status);
	/* Reproducible builds and some package stores put all files at the start of 1970. */
	return same && status.st_mtim.tv_sec > 1 ? cache_timespec_ns(status.st_mtim) : 0;
}

enum source_state code_read_source(
	struct binary *binary, const char *name, const char *path, struct buf *out)
{
	const struct binary_store_options *options = &binary->store->options;
	uint64_t ran_ns = options->ended_wall_ns ?: options->started_wall_ns;
	struct stat status;
	if (!read_text(path, &status, out))
		return fetch_source(binary, name, out);
	uint64_t changed_ns = cache_timespec_ns(status.st_mtim);
	if (ran_ns && changed_ns > ran_ns)
		return SOURCE_AFTER_RECORDING;
	return changed_ns > (built_ns(binary) ?: UINT64_MAX) ? SOURCE_AFTER_BUILD : SOURCE_FOUND;
}
