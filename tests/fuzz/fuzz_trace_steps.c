/* Any bytes as the string of a print format, up to the first zero byte, and then as raw data.
 *
 * The arguments are fixed and are parsed once, since libtraceevent is not built for fuzzing. The
 * first byte says at which of them the format starts.
 */
#include "config.h"
#include "symbols/binary.h"
#include "view/script/trace_steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#if HAVE_TRACEEVENT
#include <traceevent/event-parse.h>

static const char format[] =
	"name: made_up\nID: 7\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
	"\tfield:char comm[10];\toffset:2;\tsize:10;\tsigned:0;\n"
	"\tfield:__data_loc char[] path;\toffset:12;\tsize:4;\tsigned:0;\n"
	"\tfield:long state;\toffset:16;\tsize:8;\tsigned:1;\n\n"
	"print fmt: \"\", REC->state, REC->comm, __get_str(path), REC->state << REC->comm[1], "
	"REC->state ? __print_flags(REC->state, \"|\", { 1, \"A\" }, { 6, \"BC\" }) : \"none\", "
	"__print_symbolic(REC->state, { 1, \"one\" })\n";

static bool name_address(void *context, uint64_t address, struct symbol *ret)
{
	*ret = (struct symbol){ .name = "a function whose name is longer than any number" };
	return address % 2;
}

static struct tep_event *parsed_event(void)
{
	static struct tep_handle *library;
	static struct tep_event *event;
	if (!library) {
		library = tep_alloc();
		tep_set_long_size(library, 8);
		if (tep_parse_format(library, &event, format, strlen(format), "fuzz") != 0)
			abort();
	}
	return event;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (!size)
		return 0;
	struct tep_event event = *parsed_event();
	PC_AUTO_FREE char *text = strndup((const char *)bytes + 1, size - 1);
	PC_DEINIT(trace_layout) struct trace_layout layout = { 0 };
	PC_SCOPED(trace_steps) struct trace_steps *steps = NULL;

	event.print_fmt.format = text;
	for (unsigned skipped = 0; skipped < bytes[0] % 6U; skipped++)
		event.print_fmt.args = event.print_fmt.args->next;
	if (!text || pc_failed(trace_layout_init(&layout, format, strlen(format))) ||
		pc_failed(trace_steps_compile(&event, &layout, &steps)))
		abort();
	size_t raw_at = PC_MIN(strlen(text) + 2, size);
	const struct trace_bytes raw = { bytes + raw_at, size - raw_at };
	if (!steps || !trace_layout_fits(&layout, raw.bytes, raw.size))
		return 0;

	/* It has no more room than the steps ask for, so that ASan sees a write past that. */
	size_t capacity = steps->fixed_room + steps->dynamic_strings * raw.size + 1;
	PC_DEINIT(buf) struct buf out = { .bytes = malloc(capacity), .capacity = capacity };
	trace_steps_run(steps, raw, &(struct kernel_namer){ name_address }, &out);
	return 0;
}
#else
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	return 0;
}
#endif
