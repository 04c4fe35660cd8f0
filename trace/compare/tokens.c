#include "trace/compare/tokens.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/map.h"
#include "base/text.h"

enum language { OTHER, C, RUST, GO };

static enum language language_of(const char *file)
{
	static const char *const c_endings[] = { "c",	"h",   "cc",  "hh",  "cpp", "hpp", "cxx",
						 "hxx", "c++", "h++", "inc", "inl", "ipp", "tcc" };
	const char *dot = strrchr(td_base_name(file), '.');
	if (!dot)
		return OTHER;
	for (size_t i = 0; i < TD_COUNT(c_endings); i++) {
		if (!strcasecmp(dot + 1, c_endings[i]))
			return C;
	}
	return !strcmp(dot, ".rs") ? RUST : !strcmp(dot, ".go") ? GO : OTHER;
}

struct lexer {
	enum language language;
	const char *at, *end; // of the line

	// What may last over several lines:
	uint32_t comment_depth;
	char closer[24]; // of the open literal; empty outside one
	bool has_escapes;
};

static bool skip(struct lexer *lexer, const char *text)
{
	size_t size = strlen(text);
	bool is_next = (size_t)(lexer->end - lexer->at) >= size && !memcmp(lexer->at, text, size);
	lexer->at += is_next ? size : 0;
	return is_next;
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

// To the next token, or to the end of the line.
static void skip_blanks(struct lexer *lexer)
{
	while (lexer->at < lexer->end) {
		if (lexer->comment_depth && skip(lexer, "*/"))
			lexer->comment_depth--;
		else if ((!lexer->comment_depth || lexer->language == RUST) && skip(lexer, "/*"))
			lexer->comment_depth++;
		else if (lexer->comment_depth || isspace((unsigned char)*lexer->at))
			lexer->at++;
		else if (skip(lexer, "//"))
			lexer->at = lexer->end;
		else
			return;
	}
}

static void skip_literal(struct lexer *lexer)
{
	while (lexer->at < lexer->end) {
		if (skip(lexer, lexer->closer)) {
			*lexer->closer = 0;
			return;
		}
		if (lexer->has_escapes && skip(lexer, "\\") && lexer->at == lexer->end)
			return;
		lexer->at++;
	}
	// An unclosed quote, as in the text of an #error.
	if (lexer->has_escapes && lexer->language != RUST)
		*lexer->closer = 0;
}

static void open_literal(struct lexer *lexer, char quote)
{
	lexer->closer[0] = quote;
	lexer->closer[1] = 0;
	lexer->has_escapes = quote != '`';
}

// After a word: R"tag( in C++, or r##" in Rust.
static void open_raw_literal(struct lexer *lexer, const char *word)
{
	size_t size = (size_t)(lexer->at - word), left = (size_t)(lexer->end - lexer->at);
	const char *at = lexer->at;
	int most = (int)TD_MIN(left, sizeof(lexer->closer) - 3), n = 0;
	if (lexer->language == C && size <= 3 && at[-1] == 'R' && left && *at == '"') {
		while (n < most && at[n] != '(')
			n++;
		if (n < most)
			snprintf(lexer->closer, sizeof(lexer->closer), ")%.*s\"", n - 1, at + 1);
	} else if (lexer->language == RUST && size <= 2 && at[-1] == 'r') {
		while (n < most && at[n] == '#')
			n++;
		if (n < most && at[n] == '"')
			snprintf(lexer->closer, sizeof(lexer->closer), "\"%.*s", n, at);
	}
	lexer->has_escapes = false;
	lexer->at += *lexer->closer ? n + 1 : 0;
}

static void skip_word(struct lexer *lexer)
{
	const char *word = lexer->at;
	bool is_number = isdigit((unsigned char)*word); // as in 1'000
	while (lexer->at < lexer->end &&
	       (is_word_byte(*lexer->at) || (is_number && *lexer->at == '\'')))
		lexer->at++;
	open_raw_literal(lexer, word);
}

// In Rust, a single quote may also begin a lifetime or a label.
static bool is_at_quote(const struct lexer *lexer)
{
	const char *at = lexer->at;
	if (*at == '\'' && lexer->language == RUST)
		return lexer->end - at > 2 && (at[1] == '\\' || at[1] & 0x80 || at[2] == '\'');
	return *at == '"' || *at == '\'' || (*at == '`' && lexer->language == GO);
}

// Only where a space between the two bytes could change the meaning of valid code.
static bool skip_operator(struct lexer *lexer)
{
	return skip(lexer, "++") || skip(lexer, "--") || skip(lexer, "&&") || skip(lexer, "<-");
}

static void skip_token(struct lexer *lexer)
{
	if (lexer->language == OTHER)
		lexer->at = lexer->end;
	else if (*lexer->closer)
		skip_literal(lexer);
	else if (is_word_byte(*lexer->at))
		skip_word(lexer);
	else if (is_at_quote(lexer))
		open_literal(lexer, *lexer->at++);
	else if (!skip_operator(lexer))
		lexer->at++;
}

static struct td_error *read_line(struct lexer *lexer, struct td_tokens *tokens)
{
	// A blank line counts within a literal.
	if (*lexer->closer && lexer->at == lexer->end)
		return td_vec_push(&tokens->keys, 0);
	while (lexer->language == OTHER && lexer->at < lexer->end &&
	       isspace((unsigned char)lexer->end[-1]))
		lexer->end--;
	for (;;) {
		if (lexer->language != OTHER && !*lexer->closer)
			skip_blanks(lexer);
		if (lexer->at == lexer->end)
			return NULL;
		const char *start = lexer->at;
		skip_token(lexer);
		TD_TRY(td_vec_push(&tokens->keys, td_map_hash(start, (size_t)(lexer->at - start))));
	}
}

struct td_error *td_tokens_read(const char *file, const struct td_source_text *text,
				struct td_tokens *tokens)
{
	struct lexer lexer = { language_of(file) };
	TD_TRY(td_vec_push(&tokens->starts, 0));
	td_vec_each (line, &text->lines) {
		lexer.at = line->size ? (const char *)line->data : "";
		lexer.end = lexer.at + line->size;
		TD_TRY(read_line(&lexer, tokens));
		TD_TRY(td_vec_push(&tokens->starts, (uint32_t)tokens->keys.count));
	}
	return NULL;
}

void td_tokens_deinit(struct td_tokens *tokens)
{
	td_vec_free(&tokens->keys);
	td_vec_free(&tokens->starts);
}
