/* Any bytes as a recording, all the way to the text of script: tasks, unwinder and every field.
 *
 * Tracepoint fields are left out, since libtraceevent is not built for fuzzing.
 */
#include "as_file.h"
#include "view/header.h"
#include "view/script/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void print_all(struct input *input, int fd)
{
	static const struct sample_filter no_filter;
	struct script_options options = { .filter = &no_filter,
		.shown = { true, true, true, true, true, true, true } };
	PC_DEINIT(buf) struct buf header = { 0 };

	pc_failed(header_text_put(input->recording, true, &header));
	pc_failed(script_dump(input, fd));
	pc_failed(field_choice_parse(&options.fields, "-trace,+misc,+srcline,+dsoff"));
	pc_failed(script_print(input, &options, fd));

	/* A field that no event has is refused, so these go in groups that tend to come together.
	 */
	static const char *const groups[] = { "addr,data_src,sym,dso", "uregs", "brstacksym,dso" };
	for (size_t at = 0; at < PC_COUNT(groups); at++) {
		pc_failed(field_choice_parse(&options.fields, groups[at]));
		pc_failed(script_print(input, &options, fd));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct input_options options = { .symfs = EMPTY_SYMFS };
	PC_DEINIT(fuzz_file) struct fuzz_file file = fuzz_file_of(bytes, size);
	PC_SCOPED(input) struct input *input = NULL;

	if (!pc_failed(input_open(file.path, &options, &input)))
		print_all(input, file.nowhere);
	return 0;
}
