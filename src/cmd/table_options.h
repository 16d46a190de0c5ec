/* What report and top share in choosing a table and where it goes. Threads: the main one. */
#pragma once

#include "cmd/options.h"
#include "profile/sort.h"

/** Fills a struct sort_order. */
option_parse_fn option_sort_order;

/** Decides between the browser and text, and prepares the terminal for the browser. */
PC_CHECKED struct pc_error *output_choose_browser(
	bool browser_asked, bool text_asked, bool *ret_browser);

struct field_args {
	const char *weight;
	bool raw;
};

/** --weight, --raw-trace */
extern const struct option_spec field_option_specs[];

/** Adds to a request what these options ask for, and the fields of the order, which may be NULL. */
void field_args_request(const struct field_args *args, const struct sort_order *order,
	const struct notes *notes, struct profile_request *request);

/** Errors: PC_ERROR_USAGE for an order without a key. */
PC_CHECKED struct pc_error *sort_order_check_keys(const struct sort_order *order);

/** The error for a key that could be a field, where there are no events to tell. */
PC_CHECKED PC_NEVER_NULL struct pc_error *sort_key_refuse_as_field(
	const char *name, const char *why);
