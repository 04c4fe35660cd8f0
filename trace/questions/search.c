// Where a function was entered, a line reached, or an address run.
#include <json-c/json.h>

#include "base/text.h"
#include "trace/questions/query.h"
#include "trace/replay/matches.h"

#define DEFAULT_LIMIT 1000
// A request's work, in instructions decoded. A piece costs something even if it is passed over.
#define MAX_WORK ((uint64_t)64 << 20)
#define PIECE_WORK 256
#define DECODE_WORK 16384

struct search {
	struct td_matcher *matcher;
	bool is_backward;
	uint64_t next; // the first index not searched; outside the thread once all is
	uint64_t room; // for matches
	struct td_json json;
};

static struct td_error *search_piece(struct search *search, const struct td_piece *piece,
				     bool *ret_overflows)
{
	TD_TRY(td_matcher_scan(search->matcher, piece));
	size_t count = search->matcher->found.count;
	for (size_t i = 0; i < count; i++) {
		uint64_t index =
			search->matcher->found.items[search->is_backward ? count - 1 - i : i];
		if (search->is_backward ? index > search->next : index < search->next)
			continue;
		if (!search->room) {
			search->next = index;
			*ret_overflows = true;
			break;
		}
		search->room--;
		td_json_begin_object(&search->json, NULL);
		td_json_u64(&search->json, "index", index);
		td_json_end_object(&search->json);
	}
	return NULL;
}

static struct td_error *search_pieces(struct search *search)
{
	struct td_piece piece;
	for (uint64_t work = 0; work < MAX_WORK && !search->json.out->error &&
				td_piece_at(search->matcher->thread, search->next, &piece);
	     work += PIECE_WORK) {
		bool may_match = false, overflows = false;
		TD_TRY(td_matcher_may_match(search->matcher, &piece, &may_match));
		if (may_match && !search->room)
			break;
		if (may_match) {
			TD_TRY(search_piece(search, &piece, &overflows));
			work += piece.count + DECODE_WORK;
		}
		if (overflows)
			break;
		search->next = search->is_backward ? piece.start - 1 : piece.start + piece.count;
	}
	return NULL;
}

static bool has_other_threads(const struct td_replay_thread *thread)
{
	TD_AUTO_ROW struct td_index_row row = td_index_prepare(
		&thread->trace->db, "SELECT 1 FROM threads WHERE id != ? AND instructions",
		thread->id);
	return td_index_next(&row);
}

// For a search of the whole thread. May be NULL.
static const char *explain_no_match(const struct td_replay_thread *thread)
{
	bool has_others = has_other_threads(thread);
	if (!thread->trace->omissions)
		return has_others ?
			       "no match in this thread, but that code ran: try the others in /threads" :
			       NULL;
	return has_others ?
		       "it is not in what was kept of this thread: try the others in /threads" :
		       "it is not in what was kept of this trace";
}

static struct td_error *answer_search(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_trace_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	TD_CLEANUP(td_target_deinit) struct td_target target = { 0 };
	TD_TRY(td_target_resolve(&target, query->trace, query->args));
	TD_CLEANUP(td_matcher_deinit) struct td_matcher matcher = { &thread, &target };

	bool is_backward = td_text_equal(td_get_string(query->args, "direction"), "backward");
	uint64_t from =
		td_thread_index(&thread, td_get_i64(query->args, "from", is_backward ? -1 : 0));
	from -= is_backward && from == thread.instructions;
	uint64_t limit = td_get_u64(query->args, "limit", DEFAULT_LIMIT);
	struct search search = {
		&matcher, is_backward, target.spans.count ? from : UINT64_MAX, limit, { query->out }
	};
	td_json_begin_object(&search.json, NULL);
	td_json_begin_array(&search.json, "matches");
	TD_TRY(search_pieces(&search));
	td_json_end_array(&search.json);
	td_json_u64_if(&search.json, "next", search.next < thread.instructions, search.next);
	td_json_bool(&search.json, "inlined",
		     target.kind == TD_TARGET_INLINED && target.spans.count);
	bool has_none = search.room == limit && search.next >= thread.instructions &&
			!json_object_object_get(query->args, "from");
	td_json_string(&search.json, "hint",
		       target.hint	?:
			       has_none ? explain_no_match(&thread) :
					  NULL);
	td_json_string(&search.json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_end_object(&search.json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "function", TD_STRING },
	{ "address", TD_STRING },
	{ "line", TD_STRING },
	{ "module", TD_STRING },
	{ "from", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_search_question = {
	.path = "/v1/traces/{id}/threads/{tid}/search",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_search,
};
