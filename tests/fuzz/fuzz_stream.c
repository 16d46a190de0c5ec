/* Any bytes as a stream that comes through a pipe, followed round by round to the text of script.
 */
#include <stdio.h>

#include "base/file.h"
#include "view/script/script.h"

/** So much fits in a pipe that nobody reads yet. */
#define INPUT_BYTES_LIMIT 65536

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct sample_filter no_filter;
	/* No binary lies under this folder, so the input cannot make us read one. */
	const struct input_options reading = { .symfs = "/proc/self/fdinfo", .follow = true };
	struct script_options options = { .filter = &no_filter,
		.shown = { true, true, true, true, true, true, true } };
	PC_AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	char path[64];
	PC_SCOPED(input) struct input *input = NULL;
	int ends[2];

	if (nowhere < 0 || pipe2(ends, O_CLOEXEC) < 0 ||
		pc_failed(file_write_all(ends[1], bytes, PC_MIN(size, INPUT_BYTES_LIMIT), "input")))
		abort();
	close(ends[1]);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
	pc_failed(field_choice_parse(&options.fields, "-trace"));
	if (!pc_failed(input_open(path, &reading, &input)))
		pc_failed(script_print(input, &options, nowhere));
	close(ends[0]);
	return 0;
}
