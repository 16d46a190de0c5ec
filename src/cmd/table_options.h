/* What report and top share in choosing a table and where it goes. Threads: the main one. */
#pragma once

#include "cmd/options.h"

/** Fills a struct sort_order. */
option_parse_fn option_sort_order;

/** Decides between the browser and text, and prepares the terminal for the browser. */
PC_CHECKED struct pc_error *output_choose_browser(
	bool browser_asked, bool text_asked, bool *ret_browser);
