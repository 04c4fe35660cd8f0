#include "trace/compare/signature.h"

#include <ctype.h>

#include "base/text.h"
#include "trace/compare/keys.h"
#include "trace/compare/tokens.h"

#define MAX_STATEMENT_LINES 30U
#define MAX_FUNCTION_LINES 2000U
#define SEPARATORS " \t\r\n,;:=()[]{}<>"

static bool has_any(const char *word, size_t length, const char *bytes)
{
	for (size_t i = 0; i < length; i++)
		if (strchr(bytes, word[i]))
			return true;
	return false;
}

// The length of the value that begins at `text`, or 0.
static size_t value_length(const char *text)
{
	// GoogleTest's, and Rust's.
	static const char *const labels[] = { "Which is:", "Actual:", "left:", "right:" };
	size_t line = strcspn(text, "\n");
	for (size_t i = 0; i < TD_COUNT(labels); i++)
		if (td_starts_with(text, labels[i]))
			return line;
	const char *closer = *text == '"' ? memchr(text + 1, '"', line - 1) : NULL;
	if (closer)
		return (size_t)(closer + 1 - text);
	size_t word = strcspn(text, SEPARATORS);
	return has_any(text, word, "0123456789/") ? word : 0;
}

uint64_t td_wording_key(const char *text)
{
	uint64_t key = 0;
	while (*(text += strspn(text, SEPARATORS))) {
		size_t value = value_length(text), word = strcspn(text, SEPARATORS);
		if (!value)
			key = td_key_mix(key, td_map_hash(text, word));
		text += value ?: word;
	}
	return key;
}

// Lines count from 0 here, and a span ends before `end`.
struct span {
	uint32_t start, end;
};

// The parentheses that the line opens, less those that it closes.
static int balance_of(const struct td_tokens *tokens, uint32_t line)
{
	uint64_t opener = td_key_of("("), closer = td_key_of(")");
	int balance = 0;
	for (uint32_t i = tokens->starts.items[line]; i < tokens->starts.items[line + 1]; i++)
		balance += (tokens->keys.items[i] == opener) - (tokens->keys.items[i] == closer);
	return balance;
}

// Compilers place a call of several lines on its first or on its last.
static struct span statement_at(const struct td_tokens *tokens, uint32_t line)
{
	struct span span = { line, line + 1 };
	for (int balance = balance_of(tokens, line); balance;) {
		if (span.end - span.start == MAX_STATEMENT_LINES ||
		    (balance > 0 ? span.end == tokens->starts.count - 1 : !span.start))
			return (struct span){ line, line + 1 };
		balance += balance_of(tokens, balance > 0 ? span.end++ : --span.start);
	}
	return span;
}

// As functions are usually laid out: at the margin or, in a Rust module, after "fn".
static bool begins_function(const struct td_source_text *text, const struct td_tokens *tokens,
			    uint32_t line)
{
	const uint32_t *starts = tokens->starts.items;
	if (starts[line] == starts[line + 1] || !text->lines.items[line].size)
		return false;
	uint8_t first = *text->lines.items[line].data;
	return (!isspace(first) && first != '#') ||
	       tokens->keys.items[starts[line]] == td_key_of("fn");
}

struct td_error *td_statement_key(const char *file, const struct td_source_text *text,
				  uint32_t line, uint64_t *ret)
{
	*ret = 0;
	if (!line || line > text->lines.count)
		return NULL;
	TD_CLEANUP(td_tokens_deinit) struct td_tokens tokens = { 0 };
	TD_TRY(td_tokens_read(file, text, &tokens));
	struct span span = statement_at(&tokens, line - 1);
	const uint32_t *starts = tokens.starts.items;
	size_t count = starts[span.end] - starts[span.start];
	if (!count)
		return NULL;
	const uint64_t *keys = tokens.keys.items + starts[span.start];
	uint64_t twins = 0;
	for (uint32_t at = span.start;
	     at && span.start - at < MAX_FUNCTION_LINES && !begins_function(text, &tokens, at);
	     at--)
		twins += starts[at - 1] < starts[at] &&
			 !memcmp(tokens.keys.items + starts[at - 1], keys, count * sizeof(*keys));
	*ret = td_key_mix(td_map_hash(keys, count * sizeof(*keys)), twins);
	return NULL;
}

// Frameworks number the functions of their tests by line or by count, and so do compilers with
// closures. Without a test's name, though, only a number may tell two tests apart.
static uint64_t function_key(const char *function, bool has_test)
{
	uint64_t key = 0;
	for (const char *at = function ?: ""; *at; at++)
		if (!has_test || !isdigit((unsigned char)*at))
			key = td_key_mix(key, (unsigned char)*at);
	return key;
}

static struct td_error *read_check(struct td_trace *trace, const struct td_failure *failure,
				   const struct td_backtrace_frame *frame, uint64_t *ret)
{
	// A loop is stopped at any of its lines.
	if (failure->kind == TD_FAILURE_HANG)
		return NULL;
	const struct td_source_text *text = NULL;
	TD_TRY(td_source_text_get(trace, frame->file, &text));
	if (text && text->staleness != TD_SOURCE_DIFFERS)
		TD_TRY(td_statement_key(frame->file, text, frame->line, ret));
	*ret = *ret ?: td_wording_key(failure->message);
	return NULL;
}

struct td_error *td_signature_of(struct td_trace *trace, const struct td_failure *failure,
				 const char *test, struct td_signature *ret)
{
	static const struct td_backtrace_frame nowhere;
	const struct td_backtrace_frame *frame = td_moment_frame(&failure->at);
	if (!frame || !frame->is_own)
		frame = &nowhere;
	uint64_t check = 0;
	TD_TRY(read_check(trace, failure, frame, &check));
	uint64_t key = td_key_mix(td_key_of(td_failure_kind_name(failure->kind)), td_key_of(test));
	key = td_key_mix(key, function_key(frame->function, test));
	key = td_key_mix(key, td_key_of(frame->file ? td_base_name(frame->file) : NULL));
	*ret = (struct td_signature){
		td_key_mix(key, check),
		.is_vague = !test && (failure->kind == TD_FAILURE_EXIT || !frame->file),
	};
	return NULL;
}
