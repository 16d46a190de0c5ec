/* percore buildid-list: the build ids of a recording's binaries, of one file, or of the kernel. */
#include "base/file.h"
#include "cmd/profile_options.h"
#include "symbols/build_id.h"
#include "view/build_ids.h"

struct buildid_list_args {
	struct profile_args profile;
	bool with_hits, kernel;
};

#define AT(member) offsetof(struct buildid_list_args, member)

static const struct option_spec buildid_list_options[] = {
	{ .name = "with-hits",
		.letter = 'H',
		.parse = option_flag,
		.offset = AT(with_hits),
		.help = "list the binaries that were sampled, also those without an id" },
	{ .name = "kernel",
		.letter = 'k',
		.parse = option_flag,
		.offset = AT(kernel),
		.help = "print the id of the running kernel" },
	{ 0 },
};

static bool read_elf_id(const char *path, struct build_id *ret)
{
	PC_AUTO_CLOSE int fd = -1;
	return !pc_failed(file_open_regular(AT_FDCWD, path, 0, NULL, &fd)) &&
		build_id_read(fd, ret);
}

static struct pc_error *put_one(struct build_id id, const char *owner, struct buf *out)
{
	if (!id.size)
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "%s has no build id", owner);
	buf_printf(out, "%s\n", build_id_hex(&id).text);
	return NULL;
}

static struct pc_error *run_buildid_list(struct invocation *call, void *given)
{
	const struct buildid_list_args *args = given;
	const struct string_vec *inputs = &args->profile.inputs;
	PC_SCOPED(input) struct input *input = NULL;
	PC_DEINIT(buf) struct buf out = { 0 };
	struct build_id id;

	if (args->kernel) {
		PC_TRY(put_one(build_id_of_kernel("/sys"), "the running kernel", &out));
	} else if (inputs->count == 1 && read_elf_id(inputs->items[0], &id)) {
		PC_TRY(put_one(id, inputs->items[0], &out));
	} else {
		PC_TRY(profile_args_open(call, &args->profile, &input));
		PC_TRY(build_ids_put(
			input, args->with_hits, profile_args_pool(call, &args->profile), &out));
	}
	return command_print(&out);
}

const struct command cmd_buildid_list = {
	.name = "buildid-list",
	.summary = "list the binaries of a recording, with their build ids",
	.usage = "[OPTIONS]",
	.description =
		"Prints a build id and a path for each binary that the recording identifies. "
		"Given a program or a library with -i, it prints that file's id.",
	.examples = "percore buildid-list --with-hits\n"
		    "percore buildid-list -i /usr/bin/make",
	.syntax = { .groups = (const struct option_group[]){ { "Options", buildid_list_options },
			    { "Input", profile_input_options, AT(profile) }, { 0 } },
		.absent = "m,kernel-maps v,verbose" },
	.args_size = sizeof(struct buildid_list_args),
	.run = run_buildid_list,
};
