// tracedepot search
#include <inttypes.h>

#include "base/text.h"
#include "service/client/pages.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/frames.h"
#include "service/output/print.h"
#include "service/output/rows.h"

#define PAGE_SIZE 1000

// The API's parameter for a PLACE.
static const char *kind_of(const char *place)
{
	const char *colon = strrchr(place, ':');
	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")])
		return "line";
	return td_starts_with(place, "0x") ? "address" : "function";
}

static struct td_error *search_traces(const struct td_arguments *arguments, const char *place)
{
	if (!td_text_equal(kind_of(place), "function"))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"across traces, the server knows only which functions ran: give a function, or a trace before the %s",
			kind_of(place));
	if (td_option_text(arguments, "tid") || td_option_flag(arguments, "backward"))
		return td_error_new(TD_BAD_ARGUMENT, "--tid and --backward need a trace");
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY(td_remote_open(arguments, &client));
	TD_AUTO_PAGES struct td_pages pages = { client, "traces", td_pages_limit(arguments) };
	td_write_text(&pages.target, TD_TRACES_PATH);
	td_target_add(&pages.target, "function", place);
	td_pages_filter(&pages, arguments, "module");
	td_pages_filter(&pages, arguments, "outcome");
	td_pages_filter(&pages, arguments, "tag");
	return td_pages_print(&pages, arguments, td_rows_print_trace);
}

struct search {
	const struct td_arguments *arguments;
	const char *place;
	struct td_remote_trace trace;
	uint64_t limit, found;	  // one past the limit shows that there are more
	struct json_object *page; // the last
};

static void search_deinit(struct search *search)
{
	td_remote_trace_close(&search->trace);
	json_object_put(search->page);
}

static struct td_error *print_match(const struct search *search, uint64_t tid, uint64_t index)
{
	TD_AUTO_FREE char *route = NULL;
	TD_TRY_ALLOC(route,
		     td_format("/threads/%" PRIu64 "/stack?limit=2&at=%" PRIu64, tid, index));
	TD_AUTO_JSON struct json_object *stack = NULL, *match = NULL;
	TD_TRY(td_remote_get(search->trace.client, search->trace.id, route, &stack));
	struct json_object *frames = td_get_member(stack, "frames", json_type_array);
	if (td_option_flag(search->arguments, "json")) {
		TD_TRY_ALLOC(match, json_object_new_object());
		json_object_object_add(match, "tid", json_object_new_uint64(tid));
		json_object_object_add(match, "index", json_object_new_uint64(index));
		json_object_object_add(match, "frames", json_object_get(frames));
		td_print_json(match);
		return NULL;
	}
	TD_AUTO_WRITER struct td_writer text = { 0 };
	for (size_t i = 0; i < td_get_length(frames); i++) {
		td_write_text(&text, i ? ", called by " : " in ");
		td_frame_write(json_object_array_get_idx(frames, i), &text);
	}
	TD_TRY(td_writer_finish(&text));
	td_print(stdout, "Thread %" PRIu64 " #%" PRIu64 "%s", tid, index, text.data);
	return NULL;
}

static struct td_error *turn_page(struct search *search, uint64_t tid, struct json_object *from)
{
	TD_AUTO_WRITER struct td_writer route = { 0 };
	td_writef(&route, "/threads/%" PRIu64 "/search?limit=%" PRIu64, tid,
		  TD_MIN(search->limit - search->found, PAGE_SIZE) + 1);
	td_target_add(&route, kind_of(search->place), search->place);
	td_target_add(&route, "module", td_option_text(search->arguments, "module"));
	td_target_add(&route, "from", json_object_get_string(from));
	if (td_option_flag(search->arguments, "backward"))
		td_target_add(&route, "direction", "backward");
	TD_TRY(td_writer_finish(&route));
	json_object_put(TD_TAKE(search->page));
	return td_remote_get(search->trace.client, search->trace.id, route.data, &search->page);
}

static struct td_error *search_thread(struct search *search, uint64_t tid)
{
	struct json_object *from = NULL;
	do {
		TD_TRY(turn_page(search, tid, from));
		struct json_object *all = td_get_member(search->page, "matches", json_type_array);
		for (size_t i = 0; i < td_get_length(all); i++) {
			if (++search->found > search->limit)
				return NULL;
			TD_TRY(print_match(
				search, tid,
				td_get_u64(json_object_array_get_idx(all, i), "index", 0)));
		}
		from = td_get_member(search->page, "next", json_type_int);
	} while (from);
	return NULL;
}

static struct td_error *search_threads(struct search *search)
{
	TD_AUTO_PAGES struct td_pages threads = { search->trace.client, "threads", UINT64_MAX };
	td_writef(&threads.target, TD_TRACES_PATH "/%s/threads", search->trace.id);
	while (search->found <= search->limit) {
		struct json_object *thread;
		TD_TRY(td_pages_next(&threads, &thread));
		if (!thread)
			break;
		TD_TRY(search_thread(search, td_get_u64(thread, "tid", 0)));
	}
	return NULL;
}

static struct td_error *search_trace(const struct td_arguments *arguments)
{
	TD_CLEANUP(search_deinit)
	struct search search = { arguments, arguments->operands.items[1],
				 .limit = td_pages_limit(arguments) };
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &search.trace));
	TD_AUTO_JSON struct json_object *indexed = NULL;
	TD_TRY(td_remote_get(search.trace.client, search.trace.id, "?wait=true", &indexed));
	uint64_t tid = td_option_number(arguments, "tid");
	TD_TRY(tid ? search_thread(&search, tid) : search_threads(&search));

	fflush(stdout);
	const char *hint = td_get_string(search.page, "hint");
	if (search.found > search.limit)
		td_pages_print_more();
	else if (!search.found)
		td_print(stderr, "No match%s%s", hint ? ": " : ".", hint ?: "");
	if (td_get_string(search.page, "caveat"))
		td_print(stderr, "Note: %s.", td_get_string(search.page, "caveat"));
	return NULL;
}

static struct td_error *search(const struct td_arguments *arguments)
{
	const char *place = *td_vec_last(&arguments->operands);
	if (!*place)
		return td_error_new(TD_BAD_ARGUMENT,
				    "the place is empty: give a function, FILE:LINE or an address");
	return arguments->operands.count == 1 ? search_traces(arguments, place) :
						search_trace(arguments);
}

static const struct td_option options[] = {
	{ "module", "NAME", "only in this module; across traces, only those that map it" },
	{ "tid", "TID", "only in this thread of the trace", TD_OPTION_NUMBER },
	{ "backward", NULL, "from the end of each thread", TD_OPTION_FLAG },
	{ "tag", "KEY[:VALUE]", "across traces: only those with this tag", TD_OPTION_LIST,
	  .letter = 't' },
	{ "outcome", "OUTCOME", "across traces: passed, failed or unknown" },
	TD_PAGES_OPTIONS("match"),
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_search_command = {
	.name = "search",
	.operands = "[TRACE] PLACE",
	.min_operands = 1,
	.max_operands = 2,
	.summary = "Find where a function or a line ran",
	.details =
		"PLACE is a function's name, FILE:LINE, or an address such as 0x401a2f. With a TRACE, this\n"
		"prints each time that a thread came there. Without one, it lists the traces in which a\n"
		"function ran.\n",
	.options = options,
	.run = search,
};
