/* Finds the symbols of the kernel and of its modules, and where KASLR had put them. */
#include <stdio.h>

#include "base/file.h"
#include "base/pages.h"
#include "symbols/kallsyms.h"
#include "symbols/store.h"

#define PAGE_MASK_LEAST (~(uint64_t)4095)

/** One search for lines of kallsyms. */
struct search {
	struct binary *binary;
	const char *module; /* NULL for the kernel itself */
	bool found;
	bool hidden; /* the running kernel would do, but shows this user no addresses */
};

/** How far a list is known to be of the code that ran. */
enum trust {
	TRUST_IF_UNMOVED, /* only its address speaks for it */
	TRUST_BUILD,	  /* it is of the same build, wherever that was loaded */
	TRUST_AS_IS,	  /* the user named it, or it is the here and now */
};

struct module_name module_name_of(const char *path)
{
	struct module_name name = { 0 };
	const char *start = text_base_name(path);
	start += *start == '[';
	for (size_t i = 0; i + 1 < sizeof(name.text) && start[i] && !strchr(".]", start[i]); i++)
		name.text[i] = (char)(start[i] == '-' ? '_' : start[i]);
	return name;
}

const char *load_kernel_reference(const struct binary_id *id)
{
	const char *bracket = strrchr(id->path, ']');
	return bracket && bracket[1] ? bracket + 1 : "_text";
}

static const struct build_id *kernel_build_id(const struct binary *binary)
{
	bool own = binary->id.kind == BINARY_KERNEL && binary->id.build_id.size;
	return own ? &binary->id.build_id : &binary->store->options.kernel_build_id;
}

struct cache_name load_kernel_cache_name(const struct binary *binary)
{
	const struct binary_id *id = &binary->id;
	const struct build_id *kernel = kernel_build_id(binary);
	if (id->kind == BINARY_KERNEL && kernel->size)
		return cache_name_by_id(CACHE_KERNEL, kernel);
	if (id->build_id.size)
		return cache_name_by_id(CACHE_MODULE, &id->build_id);
	return cache_name_of_module(kernel, module_name_of(id->path).text, id->load_address);
}

/** Parses the text in the binary's table, and keeps it if it can be placed. */
static struct pc_error *adopt(struct search *search, enum trust trust)
{
	struct binary *binary = search->binary;
	uint64_t first_code, anchor = 0;
	PC_TRY(kallsyms_parse(&binary->table, search->module, &first_code));
	if (search->module)
		anchor = first_code & PAGE_MASK_LEAST;
	else
		symtab_address_of(&binary->table, load_kernel_reference(&binary->id), &anchor);

	bool placed = anchor && binary->id.load_address;
	uint64_t bias = placed ? binary->id.load_address - anchor : 0;
	search->found =
		first_code && (trust == TRUST_AS_IS || (placed && (trust == TRUST_BUILD || !bias)));
	if (search->found)
		binary->bias = bias;
	else
		symtab_deinit(&binary->table);
	return NULL;
}

static struct pc_error *adopt_text(struct search *search, const struct buf *text, enum trust trust)
{
	struct buf *strings = &search->binary->table.strings;
	if (search->module)
		kallsyms_copy_module(text->bytes, text->size, search->module, strings);
	else
		buf_add(strings, text->bytes, kallsyms_core_size(text->bytes, text->size));
	return adopt(search, trust);
}

static struct pc_error *try_descriptor(
	struct search *search, int fd, uint64_t size, const char *path, enum trust trust)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_TRY(file_check_size(size, KALLSYMS_LIMIT, path));
	PC_TRY_ALLOC(buf_room(&text, size + 8192));
	pages_prefer_huge(text.bytes);
	PC_TRY(file_read_rest(fd, KALLSYMS_LIMIT, path, &text));
	if (!memchr(text.bytes, '\n', text.size)) /* as some terminals and editors end lines */
		for (char *at = text.bytes; at < text.bytes + text.size; at++)
			*at = (char)(*at == '\r' ? '\n' : *at);
	if (search->module)
		return adopt_text(search, &text, trust);
	/* Megabytes: move them rather than copy them. */
	search->binary->table.strings = text;
	text = (struct buf){ 0 };
	return adopt(search, trust);
}

static struct pc_error *try_file(
	struct search *search, const char *folder, const char *name, enum trust trust)
{
	if (search->found)
		return NULL;
	PC_DEINIT(buf) struct buf path = { 0 };
	buf_printf(&path, "%s/%s", folder, name);
	PC_TRY(buf_check(&path));
	struct stat status;
	PC_AUTO_CLOSE int fd = locate_open(buf_string(&path), &status);
	if (fd < 0)
		return NULL;
	return try_descriptor(search, fd, (uint64_t)status.st_size, path.bytes, trust);
}

static struct pc_error *try_chosen(struct search *search)
{
	const char *path = search->binary->store->options.kallsyms;
	PC_AUTO_CLOSE int fd = -1;
	struct stat status;
	PC_TRY(file_open_regular(AT_FDCWD, path, 0, &status, &fd));
	return try_descriptor(search, fd, (uint64_t)status.st_size, path, TRUST_AS_IS);
}

static struct pc_error *try_perf_cache(struct search *search, enum trust trust)
{
	const struct binary_store *store = search->binary->store;
	struct build_id_text hex = build_id_hex(kernel_build_id(search->binary));
	char name[128];
	snprintf(name, sizeof(name), "[kernel.kallsyms]/%s/kallsyms", hex.text);
	return store->perf_cache && *hex.text ? try_file(search, store->perf_cache, name, trust) :
						NULL;
}

static struct pc_error *try_running_locked(struct search *search, enum trust trust)
{
	struct binary_store *store = search->binary->store;
	struct buf *text = &store->running_kallsyms;
	if (text->size) {
		PC_TRY(adopt_text(search, text, trust));
		/* While we watch, a module may have been loaded since the last reading. */
		if (search->found || !store->options.live)
			return NULL;
	}
	PC_TRY(kallsyms_read("/proc", text));
	search->hidden = !text->size;
	return adopt_text(search, text, trust);
}

static struct pc_error *try_running(struct search *search, enum trust trust)
{
	struct binary_store *store = search->binary->store;
	if (search->found || store->options.symfs)
		return NULL;
	pthread_mutex_lock(&store->kallsyms_lock);
	struct pc_error *error = try_running_locked(search, trust);
	pthread_mutex_unlock(&store->kallsyms_lock);
	return error;
}

/** Whether the running kernel may be the recording's: by build id, and else by release. */
static bool may_be_running(const struct binary *binary)
{
	const struct build_id *wanted = kernel_build_id(binary);
	struct build_id running = build_id_of_kernel("/sys");
	if (wanted->size)
		return build_id_equal(wanted, &running);
	return binary->store->options.live || !binary->store->options.kernel_release ||
		locate_has_running_release(&binary->store->options);
}

static bool elf_bias_from(struct binary *binary, const struct symtab *unfinished)
{
	uint64_t anchor;
	if (!binary->id.load_address ||
		!symtab_address_of(unfinished, load_kernel_reference(&binary->id), &anchor))
		return false;
	binary->elf_bias = binary->id.load_address - anchor;
	return true;
}

bool load_kernel_elf_bias(struct binary *binary)
{
	if (!binary->elf_bias_sought) {
		PC_DEINIT(symtab) struct symtab table = { 0 };
		binary->elf_bias_sought = true;
		binary->has_elf_bias = !pc_failed(load_elf_symbols(binary, &table)) &&
			elf_bias_from(binary, &table);
	}
	return binary->has_elf_bias;
}

static struct pc_error *try_vmlinux(struct search *search)
{
	struct binary *binary = search->binary;
	if (search->found)
		return NULL;
	PC_TRY(load_elf_symbols(binary, &binary->table));
	binary->elf_bias_sought = true;
	binary->has_elf_bias = elf_bias_from(binary, &binary->table) ||
		(binary->store->options.vmlinux && !binary->id.load_address);
	binary->bias = binary->elf_bias;
	search->found = binary->has_elf_bias && binary->table.entries.count;
	if (!search->found)
		symtab_deinit(&binary->table);
	return NULL;
}

static struct pc_error *load_chosen_kernel(struct search *search)
{
	const struct binary_store_options *options = &search->binary->store->options;
	if (options->kallsyms) {
		PC_TRY(try_chosen(search));
		if (search->found)
			return NULL;
		return pc_error_new(PC_ERROR_CORRUPT, PC_REMEDY("copy /proc/kallsyms as root"),
			"%s holds no addresses of kernel symbols", options->kallsyms);
	}
	PC_TRY(try_vmlinux(search));
	if (search->found)
		return NULL;
	struct build_id_text hex = build_id_hex(kernel_build_id(search->binary));
	return pc_error_new(PC_ERROR_NOT_FOUND,
		PC_REMEDY("name the uncompressed vmlinux, with symbols, of the kernel that ran"),
		"%s is not the recording's kernel%s%s", options->vmlinux,
		*hex.text ? ", whose build id is " : "", hex.text);
}

static void explain(const struct search *search)
{
	struct binary *binary = search->binary;
	if (search->hidden)
		binary_complain(binary,
			"this user may not see kernel addresses: run as root, or set kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1");
	else if (!binary->id.load_address)
		binary_complain(binary, "the recording does not say where it was loaded");
	else
		binary_complain(binary,
			"it is not running here, and its symbols were not kept: pass %s",
			search->module ? "--kallsyms" : "--kallsyms or -k");
}

struct pc_error *load_kernel(struct binary *binary)
{
	const struct binary_store *store = binary->store;
	struct search search = { .binary = binary };
	if (store->options.kallsyms || store->options.vmlinux)
		return load_chosen_kernel(&search);

	const struct build_id *id = kernel_build_id(binary);
	vec_for_each (folder, &store->folders)
		PC_TRY(try_file(
			&search, *folder, load_kernel_cache_name(binary).text, TRUST_BUILD));
	PC_TRY(try_perf_cache(&search, TRUST_BUILD));
	enum trust trust = id->size ? TRUST_BUILD : TRUST_IF_UNMOVED;
	if (!search.found && may_be_running(binary))
		PC_TRY(try_running(&search, store->options.live ? TRUST_AS_IS : trust));
	PC_TRY(try_vmlinux(&search));
	if (!search.found)
		explain(&search);
	return NULL;
}

static struct pc_error *try_module_lists(struct search *search)
{
	struct binary *binary = search->binary;
	const struct binary_id *id = &binary->id;
	struct cache_name name = load_kernel_cache_name(binary);
	vec_for_each (folder, &binary->store->folders)
		PC_TRY(try_file(search, *folder, name.text, TRUST_BUILD));
	if (search->found)
		return NULL;

	struct build_id loaded = build_id_of_module("/sys", search->module);
	if (id->build_id.size && build_id_equal(&loaded, &id->build_id))
		return try_running(search, TRUST_BUILD);
	if (id->build_id.size)
		return NULL;
	if (may_be_running(binary))
		PC_TRY(try_running(search, TRUST_IF_UNMOVED));
	return try_perf_cache(search, TRUST_IF_UNMOVED);
}

struct pc_error *load_module(struct binary *binary)
{
	struct module_name name = module_name_of(binary->id.path);
	struct search search = { .binary = binary, .module = name.text };
	PC_TRY(binary->store->options.kallsyms ? try_chosen(&search) : try_module_lists(&search));
	if (search.found)
		return NULL;
	binary->bias = binary->id.load_address;
	PC_TRY(load_elf_symbols(binary, &binary->table));
	if (!binary->table.entries.count)
		explain(&search);
	return NULL;
}
