/* Keeps files, the kernel's symbols and the vdso in a cache. */
#include "symbols/files/cache.h"
#include "symbols/files/embedded.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "symbols/files/cache_files.h"
#include "symbols/kallsyms.h"
#include "symbols/vdso.h"

enum { MODULES_LIMIT = 16 << 20 };

struct stamped_fingerprint cache_recall(struct cache *cache, const struct build_id *build_id)
{
	struct stamped_fingerprint label;
	bool found = cache_read_label(cache, cache_name_by_id(CACHE_ELF, build_id).text, &label);
	return found ? label : (struct stamped_fingerprint){ 0 };
}

bool cache_has(struct cache *cache, const struct build_id *build_id,
	const struct stamped_fingerprint *file)
{
	struct cache_name first = cache_name_by_id(CACHE_ELF, build_id);
	uint64_t content = file->fingerprint.content;
	if (!content)
		return build_id->size && cache_touch(cache, first.text);
	cache_touch(cache, cache_name_of_version(CACHE_DEBUG, build_id, content).text);
	return cache_touch_if_same(cache, first.text, file) ||
		cache_touch(cache, cache_name_of_version(CACHE_ELF, build_id, content).text);
}

static struct pc_error *keep_by_id(
	struct cache *cache, const struct build_id *id, int fd, const struct stat *status)
{
	struct stamped_fingerprint file = { file_stamp_of(status) };
	if (!fingerprint_read(fd, &file.fingerprint))
		return NULL;
	uint64_t content = file.fingerprint.content;
	struct cache_name name =
		cache_choose_name(cache, id, &file, cache_name_of_version(CACHE_ELF, id, content));
	return cache_touch(cache, name.text) ? NULL :
					       cache_put_labelled(cache, name.text, fd, &file);
}

static struct pc_error *keep_file(struct cache *cache, const struct binary_id *id, int fd)
{
	struct build_id found;
	struct stat status;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
		(!build_id_read(fd, &found) && !embedded_exists(fd, id->code_offset)))
		return NULL;
	if (id->build_id.size ? !build_id_equal(&found, &id->build_id) :
				!cache_same_inode(id, &status))
		return pc_error_new(
			PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "another file has taken its place");

	if (id->build_id.size)
		return keep_by_id(cache, &id->build_id, fd, &status);
	struct cache_name name = cache_name_by_inode(id);
	size_t used = strlen(name.text);
	snprintf(name.text + used, sizeof(name.text) - used, "%" PRIx64,
		cache_changed_ns(id, fd, &status));
	return cache_touch(cache, name.text) ? NULL : cache_put_copy(cache, name.text, fd);
}

struct pc_error *cache_keep(struct cache *cache, const struct binary_id *id, int fd)
{
	return pc_error_wrap(keep_file(cache, id, fd), "cannot keep %s", id->path);
}

struct pc_error *cache_keep_debug(
	struct cache *cache, const struct binary_id *id, uint64_t content, int fd)
{
	struct cache_name name = cache_name_of_version(CACHE_DEBUG, &id->build_id, content);
	return pc_error_wrap(cache_put_copy(cache, name.text, fd), "cannot keep its debug file");
}

/** One call of cache_keep_kernel(). */
struct kernel_keeping {
	struct cache *cache;
	const char *proc_root, *sys_root;
	struct build_id kernel;
	struct buf kallsyms; /* read when first needed */
	size_t modules_at;   /* where the kernel's own lines end in it */
	bool was_read;
};

static void kernel_keeping_deinit(struct kernel_keeping *keeping)
{
	buf_deinit(&keeping->kallsyms);
}

static struct pc_error *read_kallsyms(struct kernel_keeping *keeping)
{
	if (keeping->was_read)
		return NULL;
	keeping->was_read = true;
	PC_TRY(kallsyms_read(keeping->proc_root, &keeping->kallsyms));
	keeping->modules_at = kallsyms_core_size(keeping->kallsyms.bytes, keeping->kallsyms.size);
	return NULL;
}

static struct pc_error *keep_module(
	struct kernel_keeping *keeping, const char *module, uint64_t load_address)
{
	struct build_id id = build_id_of_module(keeping->sys_root, module);
	struct cache_name by_id = cache_name_by_id(CACHE_MODULE, &id);
	struct cache_name by_place = cache_name_of_module(&keeping->kernel, module, load_address);
	if (cache_touch(keeping->cache, by_place.text) &&
		(!id.size || cache_touch(keeping->cache, by_id.text)))
		return NULL;

	PC_TRY(read_kallsyms(keeping));
	if (!keeping->kallsyms.size)
		return NULL;
	PC_DEINIT(buf) struct buf lines = { 0 };
	kallsyms_copy_module(keeping->kallsyms.bytes + keeping->modules_at,
		keeping->kallsyms.size - keeping->modules_at, module, &lines);
	buf_putc(&lines, '\n'); /* an empty file would count as missing */
	PC_TRY(buf_check(&lines));
	if (id.size)
		PC_TRY(cache_put(keeping->cache, by_id.text, lines.bytes, lines.size));
	return cache_put(keeping->cache, by_place.text, lines.bytes, lines.size);
}

static struct pc_error *keep_modules(struct kernel_keeping *keeping)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/modules", keeping->proc_root);
	PC_DEINIT(buf) struct buf list = { 0 };
	if (pc_failed(file_load(AT_FDCWD, path, MODULES_LIMIT, &list)) || !list.size)
		return NULL;
	buf_string(&list);
	char *rest = list.bytes;
	/* NAME SIZE USERS USED_BY STATE 0xADDRESS. One that is loading still has its init code. */
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *address = strstr(line, " Live 0x");
		uint64_t load_address = address ? strtoull(address + 6, NULL, 16) : 0;
		if (load_address)
			PC_TRY(keep_module(keeping, strsep(&line, " "), load_address));
	}
	return NULL;
}

struct pc_error *cache_keep_kernel(struct cache *cache, const char *proc_root, const char *sys_root)
{
	PC_DEINIT(kernel_keeping)
	struct kernel_keeping keeping = { .cache = cache,
		.proc_root = proc_root,
		.sys_root = sys_root,
		.kernel = build_id_of_kernel(sys_root) };
	if (!keeping.kernel.size)
		return NULL;
	/* KASLR moves the kernel as a whole, so one copy serves every boot of it. */
	struct cache_name name = cache_name_by_id(CACHE_KERNEL, &keeping.kernel);
	if (!cache_touch(cache, name.text)) {
		PC_TRY(read_kallsyms(&keeping));
		if (!keeping.modules_at)
			return NULL;
		PC_TRY(cache_put(cache, name.text, keeping.kallsyms.bytes, keeping.modules_at));
	}
	return keep_modules(&keeping);
}

struct pc_error *cache_keep_vdso(
	struct cache *cache, const struct binary_id *id, const char *sys_root)
{
	struct build_id kernel = build_id_of_kernel(sys_root);
	struct cache_name name = cache_name_of_vdso(&kernel, id);
	PC_DEINIT(buf) struct buf image = { 0 };
	if (!kernel.size || cache_touch(cache, name.text) || !vdso_read(id, &image))
		return NULL;
	return cache_put(cache, name.text, image.bytes, image.size);
}
