/* The options of pushing, and their defaults. */
#include "cmd/push_options.h"

#include "base/clock.h"
#include "base/text.h"

#define AT(member) offsetof(struct push_options, member)

#define TOKEN_VARIABLE "PERCORE_PUSH_TOKEN"
#define DEFAULT_INTERVAL_NS (60 * NS_PER_S)
enum { DEFAULT_SPOOL_BYTES = 64 << 20, DEFAULT_PIECES_KEPT = 10 };

const struct option_spec push_option_specs[] = {
	{ .name = "push",
		.arg = "URL",
		.parse = option_string,
		.offset = AT(url),
		.help = "send each piece, with names, to Grafana Pyroscope or Parca",
		.manual = "Parca's URL ends in /api/profiles/writeraw. Without --switch-output, a "
			  "piece lasts 60s and the newest 10 are kept." },
	{ .name = "label",
		.arg = "NAME=VALUE",
		.parse = option_strings,
		.offset = AT(labels),
		.help = "file the profiles under this label; may be repeated" },
	{ .name = "push-token-file",
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(token_file),
		.complete = COMPLETE_FILE,
		.help = "holds a token, or USER:PASSWORD (default: $" TOKEN_VARIABLE ")" },
	{ .name = "push-ca",
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(ca_file),
		.complete = COMPLETE_FILE,
		.help = "trust the certificates in this file" },
	{ .name = "push-tenant",
		.arg = "ID",
		.parse = option_string,
		.offset = AT(tenant),
		.help = "the tenant, for a Pyroscope that has several" },
	{ .name = "push-spool",
		.arg = "DIR",
		.parse = option_string,
		.offset = AT(spool),
		.complete = COMPLETE_FOLDER,
		.help = "where profiles wait for the server (default: the output's name + .spool)" },
	{ .name = "push-spool-size",
		.arg = "SIZE",
		.parse = option_size,
		.least = 1,
		.offset = AT(spool_bytes),
		.help = "past this, the oldest waiting profiles are dropped (default: 64M)" },
	{ 0 },
};

static struct pc_error *take_piece(void *pusher, const char *path)
{
	pusher_add(pusher, path);
	return NULL;
}

static const char *default_service(const struct capture_target *target)
{
	bool is_timer =
		target->all_cpus || !cpuset_is_empty(&target->cpus) || target_chooses_tasks(target);
	const char *name =
		is_timer || !target->command[0] ? "" : text_base_name(target->command[0]);
	return *name ? name : "system";
}

static struct pc_error *fill_defaults(
	struct arena *arena, const char *output, struct push_options *options)
{
	const char *token = getenv(TOKEN_VARIABLE);
	if (token && *token)
		PC_TRY_ALLOC(options->token = arena_string(arena, token));
	unsetenv(TOKEN_VARIABLE); /* it is not the workload's to see */
	size_t length = strlen(output);
	while (length > 1 && output[length - 1] == '/')
		length--;
	if (!options->spool)
		PC_TRY_ALLOC(
			options->spool = arena_printf(arena, "%.*s.spool", (int)length, output));
	options->spool_bytes = options->spool_bytes ?: DEFAULT_SPOOL_BYTES;
	return NULL;
}

struct pc_error *push_options_start(const struct invocation *call,
	const struct capture_request *request, struct push_options *options,
	struct store_options *store, struct pusher **ret)
{
	if (!options->url) {
		if (options->labels.count || options->token_file || options->ca_file ||
			options->tenant || options->spool || options->spool_bytes)
			return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
				"--label and the --push- options need --push URL");
		return NULL;
	}
	if (store->path && strcmp(store->path, "-") == 0)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("leave out -o -"),
			"--push reads each piece back from the disk");
	if (!store->rotation.enabled && !request->sampling.overwrite) {
		store->rotation = (struct rotation_options){ true, DEFAULT_INTERVAL_NS };
		store->finished.max_files = store->finished.max_files ?: DEFAULT_PIECES_KEPT;
	}
	options->service = default_service(&request->target);
	PC_TRY(fill_defaults(call->arena, store->path ?: "perf.data", options));
	PC_TRY(pusher_create(options, call->notes, ret));
	store->finished.hook = take_piece;
	store->finished.context = *ret;
	return NULL;
}
