// The items of one of the server's lists, page after page.
#pragma once

#include "service/client/client.h"
#include "service/options.h"

// Rows for a table of options. `item` is a literal that names one.
// clang-format off
#define TD_PAGES_OPTIONS(item) \
	{ "limit", "N", "list no more than this", TD_OPTION_NUMBER, "50" }, \
	{ "all", NULL, "list without a limit", TD_OPTION_FLAG, .letter = 'a' }, \
	{ "json", NULL, "print one JSON object for each " item, TD_OPTION_FLAG }
// clang-format on

// The most items that those options ask for.
uint64_t td_pages_limit(const struct td_arguments *arguments);

// Set the first three members, and zero the rest.
struct td_pages {
	struct td_client *client;
	const char *key; // of the array in a page
	uint64_t limit;
	struct td_writer target; // the path and the filters
	uint64_t count;		 // of the items that were given
	struct json_object *page;
	size_t place; // of the next item in that
	struct json_object *caveat;
};

// Adds the option's values to the target, as a parameter of the same name.
void td_pages_filter(struct td_pages *pages, const struct td_arguments *arguments,
		     const char *name);

// Gives NULL after the last item. An item lives until the next call.
TD_MUST_USE struct td_error *td_pages_next(struct td_pages *pages, struct json_object **ret);

// Prints the items as JSON if the options say so, and else with `print_row`. Then says on standard
// error if there are none or more.
TD_MUST_USE struct td_error *td_pages_print(struct td_pages *pages,
					    const struct td_arguments *arguments,
					    struct td_error *(*print_row)(struct json_object *item,
									  bool is_first));

// Tells the user on standard error how to get past the limit.
void td_pages_print_more(void);

void td_pages_deinit(struct td_pages *pages);
#define TD_AUTO_PAGES TD_CLEANUP(td_pages_deinit)
