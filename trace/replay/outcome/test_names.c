#include "trace/replay/outcome/test_names.h"

#include "base/text.h"
#include "trace/replay/harness/console.h"
#include "trace/replay/source_text.h"

#define MAX_NAME_BYTES 300
// How far above a function's first line its head may begin.
#define MAX_HEAD_LINES 3

// Leaves `*ret` as it is if the line has no string after a bracket.
static struct td_error *copy_quoted(struct td_bytes line, char **ret)
{
	const uint8_t *bracket = line.size ? memchr(line.data, '(', line.size) : NULL;
	const uint8_t *end = bracket ? line.data + line.size : NULL;
	const uint8_t *quote = bracket ? memchr(bracket, '"', (size_t)(end - bracket)) : NULL;
	if (!quote)
		return NULL;
	char name[MAX_NAME_BYTES + 1];
	size_t length = 0;
	for (const uint8_t *at = quote + 1; at < end && *at != '"' && length < MAX_NAME_BYTES;
	     at++) {
		at += *at == '\\' && at + 1 < end;
		name[length++] = (char)*at;
	}
	if (length)
		TD_TRY_ALLOC(*ret, strndup(name, length));
	return NULL;
}

static struct td_error *read_quoted(const struct td_replay_thread *thread, uint64_t index,
				    char **ret)
{
	struct td_trace *trace = thread->trace;
	TD_AUTO_CURSOR struct td_cursor cursor = { thread };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, index, &item));
	const struct td_function *function =
		&trace->source.blocks.functions[td_trace_block(trace, item.block)->function];
	struct td_place place;
	TD_TRY(td_place_find(trace, function->module, function->entry, &place));
	struct td_inlining level = { NULL, place.file, place.line, place.inlining };
	while (level.parent)
		TD_TRY(td_place_inlining(trace, level.parent, &level));
	const struct td_source_text *text = NULL;
	TD_TRY(td_source_text_get(trace, level.call_file, &text));
	for (uint32_t up = 0; text && !*ret && up <= MAX_HEAD_LINES && up < level.call_line; up++)
		TD_TRY(copy_quoted(td_source_text_line(text, level.call_line - up), ret));
	return NULL;
}

// The first place from which the rest of `text` matches, or NULL.
static const char *find_match(const char *text, const char *patterns)
{
	for (; patterns && *text; text++)
		if (td_name_matches(text, patterns))
			return text;
	return NULL;
}

struct td_error *td_test_name_make(const struct td_framework *framework, const char *function,
				   const struct td_replay_thread *thread, uint64_t index,
				   char **ret)
{
	if (framework && framework->is_quoted)
		TD_TRY(read_quoted(thread, index, ret));
	if (*ret)
		return NULL;
	const char *name = function && *function ? function : "(unnamed)";
	const char *head = framework ? find_match(name, framework->head) : NULL;
	if (head)
		name = head + strspn(head, ".:");
	const char *tail = framework ? find_match(name, framework->tail) : NULL;
	TD_TRY_ALLOC(*ret, strndup(name, tail > name ? (size_t)(tail - name) : strlen(name)));
	return NULL;
}

static struct td_error *rename_test(struct td_test *test, const char *line)
{
	char *name;
	TD_TRY_ALLOC(name,
		     td_shortened(line + strlen(test->framework->announcement), MAX_NAME_BYTES));
	free(test->name);
	test->name = name;
	return NULL;
}

static bool is_announced(const struct td_test *test, const char *announcement)
{
	return test->framework && td_text_equal(test->framework->announcement, announcement);
}

// Gives a line to the test in which it was written, or else to the next one of its thread.
static struct td_error *rename_by_place(struct td_trace *trace, struct td_tests *tests,
					const char *announcement, const char *line,
					struct td_output_piece *piece)
{
	TD_TRY(td_output_locate(trace, piece, 1));
	if (piece->index == TD_OUTSIDE)
		return NULL;
	struct td_replay_thread thread;
	TD_TRY(td_trace_thread(trace, piece->written.tid, &thread));
	const struct td_test_range *range = td_tests_range_from(tests, thread.id, piece->index);
	struct td_test *test = range ? &tests->list.items[range->test] : NULL;
	return test && is_announced(test, announcement) ? rename_test(test, line) : NULL;
}

// As many lines as tests go with them in order, which needs no decoding.
static struct td_error *take_announced(struct td_trace *trace, struct td_tests *tests,
				       const char *announcement)
{
	TD_CLEANUP(td_console_deinit) struct td_console console = { 0 };
	TD_TRY(td_console_read(trace, &console));
	size_t test_count = 0, line_count = 0;
	td_vec_each (test, &tests->list)
		test_count += is_announced(test, announcement);
	td_vec_each (line, &console.lines)
		line_count += !!strstr(line->text, announcement);
	struct td_test *next = tests->list.items;
	td_vec_each (line, &console.lines) {
		const char *text = strstr(line->text, announcement);
		if (text && test_count != line_count) {
			TD_TRY(rename_by_place(trace, tests, announcement, text,
					       &console.output.pieces.items[line->piece]));
		} else if (text) {
			while (!is_announced(next, announcement))
				next++;
			TD_TRY(rename_test(next++, text));
		}
	}
	return NULL;
}

struct td_error *td_test_names_finish(struct td_trace *trace, struct td_tests *tests)
{
	TD_CLEANUP(td_names_deinit) struct td_names taken = { 0 };
	td_vec_each (test, &tests->list) {
		const char *announcement = test->framework ? test->framework->announcement : NULL;
		uint32_t number;
		if (!announcement || td_names_find(&taken, announcement) != TD_NONE)
			continue;
		TD_TRY(td_names_intern(&taken, announcement, &number));
		TD_TRY(take_announced(trace, tests, announcement));
	}
	TD_CLEANUP(td_map_free) struct td_map counts = { 0 };
	td_vec_each (test, &tests->list) {
		uint64_t hash = td_map_hash(test->name, strlen(test->name));
		uint32_t occurrence = td_map_get(&counts, hash) + 1; // from 0
		TD_TRY(td_map_put(&counts, hash, occurrence));
		test->key = hash + occurrence;
	}
	return NULL;
}
