/* percore cache: shows and trims the cache of binaries. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/jsonw.h"
#include "base/text.h"
#include "cmd/command.h"
#include "symbols/files/cache_files.h"

#define NO_TRIM UINT64_MAX

struct cache_args {
	uint64_t trim_bytes;
	bool clear, list, json;
};

#define AT(member) offsetof(struct cache_args, member)

static const struct option_spec cache_options[] = {
	{ .name = "list",
		.letter = 'l',
		.parse = option_flag,
		.offset = AT(list),
		.help = "list the files, the one used last first" },
	{ .name = "trim",
		.arg = "SIZE",
		.parse = option_size,
		.offset = AT(trim_bytes),
		.help = "remove the files used longest ago until SIZE is left, such as 500M" },
	{ .name = "clear", .parse = option_flag, .offset = AT(clear), .help = "remove every file" },
	{ .name = "json",
		.parse = option_flag,
		.offset = AT(json),
		.help = "print one JSON object" },
	{ 0 },
};

static double mebibytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

static void put_file(const struct cache_file *file, struct buf *out)
{
	time_t used = (time_t)(file->used_ns / NS_PER_S);
	struct tm local;
	char when[32] = "";
	if (localtime_r(&used, &local))
		strftime(when, sizeof(when), "%F %R", &local);
	buf_printf(out, "%9.1f MiB  %s  %s\n", mebibytes(file->size_bytes), when, file->name);
}

static void put_text(const struct cache *cache, const struct cache_listing *listing,
	const struct cache_trimmed *trimmed, bool list, struct buf *out)
{
	if (trimmed)
		buf_printf(out, "Removed %" PRIu64 " file%s, %.1f MiB.\n", trimmed->files,
			trimmed->files == 1 ? "" : "s", mebibytes(trimmed->bytes));
	text_put_printable(out, cache_path(cache));
	buf_printf(out, " holds %zu file%s, %.1f MiB of at most %.1f MiB.\n", listing->files.count,
		listing->files.count == 1 ? "" : "s", mebibytes(listing->total_bytes),
		mebibytes(cache_limit_bytes(cache)));
	for (size_t i = 0; list && i < listing->files.count; i++)
		put_file(&listing->files.items[i], out);
}

static void put_json(const struct cache *cache, const struct cache_listing *listing,
	const struct cache_trimmed *trimmed, struct buf *out)
{
	struct jsonw json = { .out = out };
	jsonw_object(&json, NULL);
	jsonw_string(&json, "path", cache_path(cache));
	jsonw_u64(&json, "bytes", listing->total_bytes);
	jsonw_u64(&json, "limit_bytes", cache_limit_bytes(cache));
	jsonw_u64(&json, "removed_files", trimmed->files);
	jsonw_u64(&json, "removed_bytes", trimmed->bytes);
	jsonw_array(&json, "files");
	vec_for_each (file, &listing->files) {
		jsonw_object(&json, NULL);
		jsonw_string(&json, "name", file->name);
		jsonw_u64(&json, "bytes", file->size_bytes);
		jsonw_u64(&json, "used", file->used_ns / NS_PER_S);
		jsonw_end_object(&json);
	}
	jsonw_end_array(&json);
	jsonw_end_object(&json);
	jsonw_end_line(&json);
}

static struct pc_error *run_cache(struct invocation *call, void *given)
{
	const struct cache_args *args = given;
	PC_SCOPED(cache) struct cache *cache = NULL;
	PC_TRY(cache_open(&cache));
	uint64_t trim_bytes = args->clear ? 0 : args->trim_bytes;
	struct cache_trimmed trimmed = { 0 };
	if (trim_bytes != NO_TRIM)
		PC_TRY(cache_trim(cache, trim_bytes, &trimmed));

	PC_DEINIT(cache_listing) struct cache_listing listing = { 0 };
	PC_TRY(cache_list(cache, &listing));
	PC_DEINIT(buf) struct buf out = { 0 };
	if (args->json)
		put_json(cache, &listing, &trimmed, &out);
	else
		put_text(
			cache, &listing, trim_bytes != NO_TRIM ? &trimmed : NULL, args->list, &out);
	return command_print(&out);
}

const struct command cmd_cache = {
	.name = "cache",
	.summary = "show or trim the cache of binaries",
	.usage = "[OPTIONS]",
	.description =
		"record keeps a copy of each binary that was sampled, so that a report is right "
		"after a rebuild. The cache is $PERCORE_CACHE, else percore/ in $XDG_CACHE_HOME "
		"or ~/.cache. It trims itself to $PERCORE_CACHE_SIZE (4G).",
	.examples = "percore cache --list\n"
		    "percore cache --trim 500M",
	.syntax = { .groups =
			    (const struct option_group[]){ { "Options", cache_options }, { 0 } } },
	.args_size = sizeof(struct cache_args),
	.defaults = &(const struct cache_args){ .trim_bytes = NO_TRIM },
	.run = run_cache,
};
