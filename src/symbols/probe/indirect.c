/* Tells an IFUNC's code from the names of its clones, or from what our own loader chose. */
#include "symbols/probe/indirect.h"

#include <dlfcn.h>

#include "base/file.h"
#include "base/text.h"

static struct pc_error *add(const struct probe_file *file, struct function_match match,
	uint64_t address, struct function_matches *out)
{
	struct probe_function function = { .name = "" };
	probe_file_function_at(file, address, &function);
	match.symbol = function.name;
	match.address = address;
	match.is_indirect = false;
	PC_TRY_ALLOC(vec_push(out, match));
	return NULL;
}

/* target_clones makes NAME.default, NAME.avx2 and so on. */
static struct pc_error *add_clones(const struct probe_file *file, const char *name,
	const struct function_match *resolver, struct function_matches *out)
{
	vec_for_each (entry, &file->symbols.entries) {
		const char *symbol = symtab_name(&file->symbols, entry);
		if (!entry->variable && entry->start != resolver->address &&
			text_starts_with(symbol, name) && symbol[strlen(name)] == '.' &&
			!probe_symbol_is_part(symbol))
			PC_TRY(add(file, *resolver, entry->start, out));
	}
	return NULL;
}

/* No code of the file is run: only a library that we have loaded ourselves is asked, and its answer
 * holds for every copy of the same build on this CPU. */
static bool ask_own_library(
	const struct probe_file *file, const char *library, const char *name, uint64_t *ret)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	const char *chosen = handle ? dlsym(handle, name) : NULL;
	if (handle)
		dlclose(handle);
	Dl_info place;
	PC_AUTO_CLOSE int fd = -1;
	struct build_id ours, theirs;
	if (!chosen || !dladdr(chosen, &place) ||
		pc_failed(file_open_regular(AT_FDCWD, place.dli_fname, 0, NULL, &fd)) ||
		!build_id_read(fd, &ours) || !build_id_read(file->fd, &theirs) || !ours.size ||
		!build_id_equal(&ours, &theirs))
		return false;
	*ret = (uint64_t)(chosen - (const char *)place.dli_fbase);
	return true;
}

struct pc_error *probe_file_follow_indirect(const struct probe_file *file,
	const struct function_match *resolver, struct function_matches *out)
{
	PC_AUTO_FREE char *name = strndup(resolver->symbol, strcspn(resolver->symbol, "@"));
	PC_TRY_ALLOC(name);
	size_t before = out->count;
	PC_TRY(add_clones(file, name, resolver, out));
	if (out->count > before)
		return NULL;
	uint64_t address;
	if (ask_own_library(file, "libc.so.6", name, &address) ||
		ask_own_library(file, "libm.so.6", name, &address))
		return add(file, *resolver, address, out);
	return pc_error_advise(
		pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"%s is an IFUNC: its code is chosen when %s is loaded, and percore cannot "
			"tell which it will be",
			resolver->name, file->options.path),
		"name the implementations, such as '*%s_*'; 'percore record' shows which one runs. "
		"Code in the vdso cannot be probed",
		name);
}
