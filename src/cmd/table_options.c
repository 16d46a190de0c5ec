/* The sort keys as an option, and the choice of the browser. */
#include "cmd/table_options.h"

#include "config.h"
#include "profile/sort.h"
#include "view/browser/terminal.h"

struct pc_error *option_sort_order(const struct option_use *use, void *field)
{
	PC_TRY(sort_order_parse(use->text, field));
	if (!((struct sort_order *)field)->count)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("add one, as in overhead,sym"),
			"there is no key to group by");
	return NULL;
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
