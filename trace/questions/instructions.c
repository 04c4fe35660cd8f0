// A range of a thread's instructions, with the events among them.
#include <inttypes.h>

#include "base/json.h"
#include "base/number.h"
#include "trace/pt/describe.h"
#include "trace/questions/arguments.h"
#include "trace/questions/rows.h"
#include "trace/replay/time.h"

#define DEFAULT_PAGE 100
// A page lists no more than this before one instruction, and sums up the rest.
#define MAX_EVENTS_IN_A_ROW 1000

struct listing {
	struct td_replay_thread thread;
	uint64_t start, end;
	struct td_cursor cursor;
	struct td_rows rows;
	struct td_writer *out;
	struct td_json events; // to `out` in a stream, and to `held` for a page
	struct td_writer held, detail;
	uint64_t events_in_a_row;
};

static void listing_deinit(struct listing *listing)
{
	td_cursor_deinit(&listing->cursor);
	td_rows_deinit(&listing->rows);
	td_writer_deinit(&listing->held);
	td_writer_deinit(&listing->detail);
}

// The text is in `detail`. `error` is NULL for other events.
static struct td_error *write_event(struct listing *listing, uint64_t before, const char *kind,
				    const struct td_mark *error)
{
	TD_TRY(td_writer_finish(&listing->detail));
	listing->detail.size = 0;
	if (listing->rows.is_text) {
		td_writef(listing->out, "--- %s: ", kind);
		td_write_printable(listing->out, listing->detail.data);
		td_write_char(listing->out, '\n');
		return NULL;
	}
	struct td_json *json = &listing->events;
	td_json_begin_object(json, NULL);
	td_json_u64(json, "before", before);
	td_json_string(json, "kind", kind);
	td_json_string(json, "detail", listing->detail.data);
	if (error) {
		td_json_string(json, "cause", td_cause_name(error->cause));
		td_json_u64(json, "offset", error->offset);
		td_json_u64_if(json, "bytes", error->value, error->value);
	}
	td_json_end_object(json);
	return NULL;
}

static struct td_error *take_mark(struct listing *listing, const struct td_cursor_item *item)
{
	const struct td_mark *mark = item->mark;
	const char *kind = td_mark_name(mark);
	bool is_error = mark->kind == TD_MARK_ERROR;
	if (!kind)
		return NULL;
	if (listing->rows.is_array && ++listing->events_in_a_row > MAX_EVENTS_IN_A_ROW) {
		listing->cursor.skips_empty_pieces = true;
		listing->cursor.skipped_errors += is_error;
		return NULL;
	}
	td_mark_describe(mark, &listing->thread.trace->bundle, &listing->detail);
	return write_event(listing, item->index, kind, is_error ? mark : NULL);
}

static struct td_error *end_events(struct listing *listing, uint64_t before)
{
	struct td_cursor *cursor = &listing->cursor;
	listing->events_in_a_row = 0;
	if (!cursor->skips_empty_pieces)
		return NULL;
	td_writef(&listing->detail,
		  "more events, with %" PRIu64 " errors, are left out; format=ndjson has them all",
		  cursor->skipped_errors);
	cursor->skips_empty_pieces = false;
	cursor->skipped_errors = 0;
	return write_event(listing, before, "omitted", NULL);
}

static struct td_error *walk(struct listing *listing)
{
	struct td_cursor *cursor = &listing->cursor;
	// The events after a thread's last instruction go with the range that ends there.
	bool is_last = listing->end == listing->thread.instructions;
	while (!listing->out->error && (cursor->index < listing->end || is_last)) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(cursor, &item));
		if (item.mark) {
			TD_TRY(take_mark(listing, &item));
			continue;
		}
		TD_TRY(end_events(listing, item.index));
		if (td_cursor_item_is_end(&item))
			break;
		TD_TRY(td_rows_write(&listing->rows, cursor, &item, listing->start, listing->end,
				     listing->out));
	}
	return NULL;
}

static struct td_error *write_page(struct listing *listing)
{
	struct td_json json = { listing->out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "total", listing->thread.instructions);
	td_json_u64(&json, "start", listing->start);
	td_json_u64_if(&json, "next", listing->end < listing->thread.instructions, listing->end);
	td_json_begin_array(&json, "instructions");
	listing->events = (struct td_json){ &listing->held, .depth = 1 };
	TD_TRY(walk(listing));
	td_json_end_array(&json);
	TD_TRY(td_writer_finish(&listing->held));
	td_json_begin_array(&json, "events");
	td_write(listing->out, listing->held.data, listing->held.size);
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *find_time(const struct td_replay_thread *thread, uint64_t ns,
				  uint64_t *ret_index)
{
	struct td_error *err = td_time_find(thread, ns, ret_index);
	if (err && err->code == TD_BAD_ARGUMENT)
		return td_error_wrap(err, "parameter \"time\" cannot be used");
	return err;
}

static struct td_error *choose_range(struct listing *listing, struct json_object *args)
{
	const struct td_replay_thread *thread = &listing->thread;
	uint64_t ns = 0;
	if (td_parse_u64(td_get_string(args, "time") ?: "", 10, &ns))
		TD_TRY(find_time(thread, ns, &listing->start));
	else
		listing->start = td_thread_index(thread, td_get_i64(args, "start", 0));
	uint64_t count =
		td_get_u64(args, "count", listing->rows.is_array ? DEFAULT_PAGE : INT64_MAX);
	listing->end = listing->start + TD_MIN(count, thread->instructions - listing->start);
	return NULL;
}

static struct td_error *answer_instructions(const struct td_query *query)
{
	TD_CLEANUP(listing_deinit) struct listing listing = { .out = query->out };
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &listing.thread));
	TD_TRY(td_rows_init(&listing.rows, query));
	TD_TRY(choose_range(&listing, query->args));
	listing.cursor.thread = &listing.thread;
	listing.cursor.reads_to = listing.end;
	listing.cursor.flags =
		td_rows_need_time(&listing.rows) ? TD_DECODE_TICKS : TD_DECODE_LIBIPT;
	TD_TRY(td_cursor_seek(&listing.cursor, listing.start));
	if (listing.rows.is_array)
		return write_page(&listing);
	listing.events.out = query->out;
	return walk(&listing);
}

static const char *const formats[] = { "json", "ndjson", "text", NULL };

static const struct td_parameter parameters[] = {
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "time", TD_STRING },
	{ "count", TD_INTEGER, 0, INT64_MAX },
	{ "fields", TD_STRING },
	{ "format", TD_ENUM, .choices = formats },
	{ "syntax", TD_ENUM, .choices = TD_CHOICES("att", "intel") },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_instructions_question = {
	.path = "/v1/traces/{id}/threads/{tid}/instructions",
	.parameters = parameters,
	.formats = formats,
	.on_pt = answer_instructions,
	.check = td_check_range,
};
