#include "service/client/pages.h"

#include <inttypes.h>

#include "service/output/print.h"

#define PAGE_SIZE 1000

uint64_t td_pages_limit(const struct td_arguments *arguments)
{
	return td_option_flag(arguments, "all") ? UINT64_MAX : td_option_number(arguments, "limit");
}

void td_pages_filter(struct td_pages *pages, const struct td_arguments *arguments, const char *name)
{
	for (size_t i = 0; td_option_item(arguments, name, i); i++)
		td_target_add(&pages->target, name, td_option_item(arguments, name, i));
}

static const char *next_cursor(const struct td_pages *pages)
{
	return td_get_string(pages->page, "nextCursor");
}

static struct json_object *items_of(const struct td_pages *pages)
{
	return td_get_member(pages->page, pages->key, json_type_array);
}

static struct td_error *turn_page(struct td_pages *pages)
{
	TD_TRY(td_writer_finish(&pages->target));
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_writef(&target, "%s%climit=%" PRIu64, pages->target.data,
		  strchr(pages->target.data, '?') ? '&' : '?',
		  TD_MIN(pages->limit - pages->count, PAGE_SIZE));
	td_target_add(&target, "cursor", next_cursor(pages));
	TD_TRY(td_writer_finish(&target));
	json_object_put(TD_TAKE(pages->page));
	pages->place = 0;
	TD_TRY(td_client_json(pages->client, &(struct td_call){ target.data }, &pages->page));
	if (!pages->caveat)
		pages->caveat = json_object_get(json_object_object_get(pages->page, "caveat"));
	if (items_of(pages))
		return NULL;
	char what[64];
	snprintf(what, sizeof(what), "no list of %s", pages->key);
	return td_client_not_tracedepot(pages->client, TD_INVALID, what);
}

struct td_error *td_pages_next(struct td_pages *pages, struct json_object **ret)
{
	*ret = NULL;
	while (pages->place == td_get_length(items_of(pages))) {
		if (pages->count >= pages->limit || (pages->page && !next_cursor(pages)))
			return NULL;
		TD_TRY(turn_page(pages));
	}
	pages->count++;
	*ret = json_object_array_get_idx(items_of(pages), pages->place++);
	return NULL;
}

void td_pages_print_more(void)
{
	td_print(stderr, "There are more: raise --limit, or use --all.");
}

struct td_error *td_pages_print(struct td_pages *pages, const struct td_arguments *arguments,
				struct td_error *(*print_row)(struct json_object *item,
							      bool is_first))
{
	bool as_json = td_option_flag(arguments, "json");
	for (;;) {
		struct json_object *item;
		TD_TRY(td_pages_next(pages, &item));
		if (!item)
			break;
		if (as_json)
			td_print_json(item);
		else
			TD_TRY(print_row(item, pages->count == 1));
	}
	fflush(stdout);
	if (next_cursor(pages))
		td_pages_print_more();
	else if (!pages->count && !as_json)
		td_print(stderr, "No %s found.", pages->key);
	if (pages->caveat)
		td_print(stderr, "Note: %s.", json_object_get_string(pages->caveat));
	return NULL;
}

void td_pages_deinit(struct td_pages *pages)
{
	td_writer_deinit(&pages->target);
	json_object_put(pages->page);
	json_object_put(pages->caveat);
}
