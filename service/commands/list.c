// tracedepot list
#include <inttypes.h>

#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/print.h"
#include "service/output/summary.h"

#define PAGE_SIZE 1000
#define ROW_FORMAT "%-16s  %-16.16s  %-12s  %-11s  %15s  %s"

static struct td_error *get_page(const struct td_arguments *arguments, struct td_client *client,
				 uint64_t limit, const char *cursor, struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_writef(&target, TD_TRACES_PATH "?limit=%" PRIu64, limit);
	td_target_add(&target, "cursor", cursor);
	td_target_add(&target, "q",
		      arguments->operands.count ? arguments->operands.items[0] : NULL);
	td_target_add(&target, "module", td_option_text(arguments, "module"));
	td_target_add(&target, "function", td_option_text(arguments, "function"));
	td_target_add(&target, "state", td_option_text(arguments, "state"));
	for (size_t i = 0; td_option_item(arguments, "tag", i); i++)
		td_target_add(&target, "tag", td_option_item(arguments, "tag", i));
	TD_TRY(td_writer_finish(&target));
	return td_client_json(client, &(struct td_call){ .target = target.data }, ret);
}

static struct td_error *print_row(struct json_object *trace, bool is_first)
{
	TD_AUTO_WRITER struct td_writer tags = { 0 };
	td_summary_write_tags(trace, &tags);
	TD_TRY(td_writer_finish(&tags));
	if (is_first)
		td_print(stdout, ROW_FORMAT, "ID", "CREATED (UTC)", "STATE", "MODE", "INSTRUCTIONS",
			 "NAME");
	td_print(stdout, ROW_FORMAT "%s%s%s", td_get_string(trace, "id") ?: "-",
		 td_get_string(trace, "createdAt") ?: "-", td_get_string(trace, "state") ?: "-",
		 td_summary_mode(trace) ?: "-", td_format_count(trace, "instructions").text,
		 td_get_string(trace, "name") ?: "-", tags.size ? "  [" : "", tags.data,
		 tags.size ? "]" : "");
	return NULL;
}

static struct td_error *list(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY(td_remote_open(arguments, &client));
	bool as_json = td_option_flag(arguments, "json");
	uint64_t printed = 0;
	uint64_t limit = td_option_flag(arguments, "all") ? UINT64_MAX :
							    td_option_number(arguments, "limit");
	TD_AUTO_JSON struct json_object *cursor = NULL, *caveat = NULL;
	do {
		TD_AUTO_JSON struct json_object *page = NULL;
		TD_TRY(get_page(arguments, client, TD_MIN(limit - printed, PAGE_SIZE),
				json_object_get_string(cursor), &page));
		struct json_object *traces = td_get_member(page, "traces", json_type_array);
		if (!traces)
			return td_client_not_tracedepot(client, TD_INVALID, "no list of traces");
		for (size_t i = 0; i < td_get_length(traces); i++, printed++) {
			if (as_json)
				td_print_json(json_object_array_get_idx(traces, i));
			else
				TD_TRY(print_row(json_object_array_get_idx(traces, i), !printed));
		}
		caveat = caveat ?: json_object_get(json_object_object_get(page, "caveat"));
		json_object_put(cursor);
		cursor = json_object_get(json_object_object_get(page, "nextCursor"));
	} while (cursor && printed < limit);

	fflush(stdout);
	if (cursor)
		td_print(stderr, "There are more: raise --limit, or use --all.");
	else if (!printed && !as_json)
		td_print(stderr, "No traces found.");
	if (caveat)
		td_print(stderr, "Note: %s.", json_object_get_string(caveat));
	return NULL;
}

static const struct td_option options[] = {
	{ "tag", "KEY[:VALUE]", "only those with this tag", TD_OPTION_LIST, .letter = 't' },
	{ "module", "MODULE", "only those that map a module of this name, path or build id" },
	{ "function", "NAME", "only those in which this function was seen to run" },
	{ "state", "STATE", "only those that are indexing, ready, needs-module or failed" },
	{ "limit", "N", "list no more than this", TD_OPTION_NUMBER, "50" },
	{ "all", NULL, "list without a limit", TD_OPTION_FLAG, .letter = 'a' },
	{ "json", NULL, "print one JSON object for each trace", TD_OPTION_FLAG },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_list_command = {
	.name = "list",
	.operands = "[TEXT]",
	.max_operands = 1,
	.summary = "List traces, newest first",
	.details = "TEXT keeps those that have it in their id, name or tags.\n",
	.options = options,
	.run = list,
};
