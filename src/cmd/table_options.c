/* The sort keys as an option, and the choice of the browser. */
#include "cmd/table_options.h"

#include "config.h"
#include "profile/sort.h"
#include "view/browser/terminal.h"
#include "view/script/trace_printing.h"

struct pc_error *sort_order_check_keys(const struct sort_order *order)
{
	if (!order->count)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("add one, as in overhead,sym"),
			"there is no key to group by");
	return NULL;
}

struct pc_error *sort_key_refuse_as_field(const char *name, const char *why)
{
	PC_DEINIT(buf) struct buf keys = { 0 };
	sort_keys_put_names(&keys);
	return pc_error_advise(
		pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"there is no sort key '%s', unless a tracepoint or a probe has it; %s",
			name, why),
		"the other keys are %s", buf_string(&keys));
}

struct pc_error *option_sort_order(const struct option_use *use, void *field)
{
	PC_TRY(sort_order_parse(use->text, &use->memory->arena, field));
	return sort_order_check_keys(field);
}

const struct option_spec field_option_specs[] = {
	{ .name = "weight",
		.yields = true,
		.arg = "FIELD",
		.parse = option_string,
		.offset = offsetof(struct field_args, weight),
		.help = "weigh each sample by this field of its tracepoint or probe",
		.manual =
			"It is [EVENT.]FIELD, as in bytes_req or malloc.arg1, or two fields with * between "
			"them. In a list, each event takes the first that it has. Events without "
			"any are left out." },
	{ .name = "raw-trace",
		.yields = true,
		.parse = option_flag,
		.offset = offsetof(struct field_args, raw),
		.help = "show fields as plain numbers, not as their tracepoint prints them" },
	{ 0 },
};

void field_args_request(const struct field_args *args, const struct sort_order *order,
	const struct notes *notes, struct profile_request *request)
{
	request->fields = (struct field_request){ .weight = args->weight,
		.raw = args->raw,
		.printing = HAVE_TRACEEVENT ? &script_trace_printing : NULL,
		.notes = notes };
	if (order)
		request->fields.keys = order->fields;
	if (args->weight)
		request->detail |= PROFILE_FIELDS;
}

struct pc_error *output_choose_browser(bool browser_asked, bool text_asked, bool *ret_browser)
{
	*ret_browser = !text_asked && terminal_is_usable();
	if (*ret_browser)
		terminal_prepare();
	if (*ret_browser || !browser_asked)
		return NULL;
	if (!HAVE_NCURSES)
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("use --stdio, or build with libncurses-dev"),
			"this build has no browser");
	return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("leave out --tui"), "%s",
		text_asked ? "the other options ask for text, not for the browser" :
			     "the browser needs a terminal for both input and output");
}
