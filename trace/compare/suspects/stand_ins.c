#include "trace/compare/suspects/stand_ins.h"

#include <ctype.h>

// How far a stand-in may be from its change, and a change from the start of its definition.
#define MAX_NEARBY_LINES 10
#define MAX_DEFINITION_LINES 300
#define MAX_LINE_BYTES 1000

static struct td_bytes line_text(const struct td_own_sites *sites, uint32_t file, uint32_t line)
{
	const struct td_source_text *text = sites->files.items[file].edits[TD_BASELINE].here.text;
	struct td_bytes bytes = text ? td_source_text_line(text, line) : (struct td_bytes){ 0 };
	bytes.size = TD_MIN(bytes.size, MAX_LINE_BYTES);
	return bytes;
}

static bool is_word_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '_';
}

// Takes a word, or else one other byte. It is empty at the end.
static struct td_bytes take_token(struct td_bytes *text)
{
	while (text->size && isspace(*text->data))
		text->data++, text->size--;
	struct td_bytes token = { text->data, text->size > 0 };
	while (token.size < text->size && is_word_byte(*token.data) &&
	       is_word_byte(token.data[token.size]))
		token.size++;
	if (token.size)
		*text = (struct td_bytes){ text->data + token.size, text->size - token.size };
	return token;
}

static bool is_token(struct td_bytes token, const char *word)
{
	return token.size == strlen(word) && memcmp(token.data, word, token.size) == 0;
}

// What a line defines, in C, C++, Rust or Go: a macro, a variable or a function. Else it is empty.
static struct td_stand_in find_defined_name(struct td_bytes text)
{
	struct td_bytes token, word = { 0 }, function = { 0 };
	for (int depth = 0; (token = take_token(&text)).size;) {
		if (is_token(token, "define"))
			return (struct td_stand_in){ .name = take_token(&text) };
		bool is_typed = is_token(token, ":") && text.size && *text.data == ' ';
		if (!depth && (is_token(token, "=") || is_token(token, "[") || is_typed))
			return (struct td_stand_in){ 0, function.size ? function : word,
						     function.size };
		if (!depth && is_token(token, "(") && word.size &&
		    word.data + word.size == token.data)
			function = word;
		depth += is_token(token, "(") - is_token(token, ")");
		if (is_word_byte(*token.data))
			word = token;
	}
	return (struct td_stand_in){ 0, function, true };
}

static bool begins_definition(struct td_bytes text)
{
	if (text.size && is_word_byte(*text.data))
		return text.data[text.size - 1] != ':';
	static const char *const keywords[] = { "const", "constexpr", "static", "fn", "pub" };
	struct td_bytes token = take_token(&text);
	for (size_t i = 0; i < TD_COUNT(keywords); i++) {
		if (is_token(token, keywords[i]))
			return true;
	}
	return is_token(token, "#") && is_token(take_token(&text), "define");
}

bool td_is_changed_condition(const struct td_own_sites *sites, const struct td_own_site *site)
{
	if (!site->is_changed || site->is_deleted)
		return false;
	struct td_bytes text = line_text(sites, site->file, site->line), token;
	do
		token = take_token(&text);
	while (is_token(token, "}") || is_token(token, "else"));
	if (is_token(token, "if"))
		return !memchr(text.data, ';', text.size);
	bool is_doubled = text.size && *text.data == *token.data;
	return is_token(token, "while") ||
	       (is_doubled && (is_token(token, "&") || is_token(token, "|")));
}

static size_t indentation_of(struct td_bytes text)
{
	size_t bytes = 0;
	while (bytes < text.size && isspace(text.data[bytes]))
		bytes++;
	return bytes;
}

// Whether something around the line has parameters or a condition, as no class or namespace does.
static bool is_in_function(const struct td_own_sites *sites, uint32_t file, uint32_t line)
{
	size_t depth = indentation_of(line_text(sites, file, line));
	for (uint32_t at = line; depth && at && line - at < MAX_DEFINITION_LINES; at--) {
		struct td_bytes text = line_text(sites, file, at);
		size_t indentation = indentation_of(text);
		if (indentation >= TD_MIN(depth, text.size) ||
		    !is_word_byte(text.data[indentation]))
			continue;
		if (memchr(text.data, '(', text.size))
			return true;
		depth = indentation;
	}
	return false;
}

// As in "  void resize(int size) {", within a class.
static bool begins_method(struct td_bytes text)
{
	struct td_stand_in defined = find_defined_name(text);
	struct td_bytes rest = text, first = take_token(&rest);
	return defined.is_function && defined.name.size && defined.name.data != first.data &&
	       is_word_byte(*first.data) && text.data[text.size - 1] == '{' &&
	       !is_token(first, "else") && !is_token(first, "if") && !is_token(first, "for") &&
	       !is_token(first, "while") && !is_token(first, "match") &&
	       !is_token(first, "switch") && !is_token(first, "let") && !is_token(first, "return");
}

static struct td_stand_in name_definition(const struct td_own_sites *sites,
					  const struct td_own_site *site)
{
	for (uint32_t line = site->line; line && site->line - line < MAX_DEFINITION_LINES; line--) {
		struct td_bytes text = line_text(sites, site->file, line);
		bool is_indented = text.size && isspace(*text.data);
		// An indented one above, but for a function, is a local variable's.
		if (begins_definition(text) &&
		    (!is_indented || line == site->line || text.data[text.size - 1] == '{'))
			return find_defined_name(text);
	}
	return (struct td_stand_in){ 0 };
}

struct td_error *td_stand_ins_load(struct td_stand_ins *stand_ins)
{
	const struct td_own_sites *sites = stand_ins->sites;
	td_vec_each (site, &sites->list) {
		if (!site->is_changed || site->hits[TD_FAILING_RUN])
			continue;
		struct td_stand_in found = name_definition(sites, site);
		if (!found.name.size)
			continue;
		found.change = (uint32_t)(site - sites->list.items);
		found.is_local = !found.is_function &&
				 is_in_function(sites, site->file, site->line) &&
				 begins_definition(line_text(sites, site->file, site->line));
		TD_TRY(td_map_put(&stand_ins->by_name,
				  td_map_hash(found.name.data, found.name.size),
				  (uint32_t)stand_ins->unseen.count));
		TD_TRY(td_vec_push(&stand_ins->unseen, found));
	}
	return NULL;
}

void td_stand_ins_deinit(struct td_stand_ins *stand_ins)
{
	td_vec_free(&stand_ins->unseen);
	td_map_free(&stand_ins->by_name);
}

// Looks down from the site's line or up, as far as the next line that ran or the function's edge.
static uint32_t find_nearby(const struct td_own_sites *sites, const struct td_own_site *site,
			    bool is_down)
{
	uint32_t line = site->line;
	for (unsigned i = 0; i < MAX_NEARBY_LINES; i++) {
		struct td_bytes text = line_text(sites, site->file, line - !is_down);
		struct td_bytes own = line_text(sites, site->file, line);
		if ((text.size && *text.data == '}') ||
		    begins_method(is_down ? line_text(sites, site->file, line + 1) : own) ||
		    (!is_down && own.size && is_word_byte(*own.data)))
			break;
		line = is_down ? line + 1 : line - 1;
		uint32_t deleted = td_own_sites_find_deletion(sites, site->file, line + !is_down);
		if (deleted != TD_NONE)
			return deleted;
		uint32_t number = td_own_sites_find_line(sites, site->file, line);
		if (number == TD_NONE)
			continue;
		if (sites->list.items[number].hits[TD_FAILING_RUN])
			break;
		if (sites->list.items[number].is_changed)
			return number;
	}
	return TD_NONE;
}

// Whether the site lies below a local variable's definition, and in its block.
static bool is_in_scope(const struct td_own_sites *sites, const struct td_own_site *site,
			const struct td_own_site *definition)
{
	if (site->file != definition->file || site->line - definition->line >= MAX_DEFINITION_LINES)
		return false;
	size_t depth = indentation_of(line_text(sites, site->file, definition->line));
	for (uint32_t line = definition->line; line < site->line; line++) {
		struct td_bytes text = line_text(sites, site->file, line);
		size_t indentation = indentation_of(text);
		if (indentation < TD_MIN(depth, text.size) && text.data[indentation] == '}')
			return false;
	}
	return true;
}

// The lines above a site's count as part of it while they have no code.
static struct td_stand_in find_named(const struct td_stand_ins *stand_ins,
				     const struct td_own_site *site)
{
	const struct td_own_sites *sites = stand_ins->sites;
	for (uint32_t line = site->line; line && site->line - line < MAX_NEARBY_LINES; line--) {
		struct td_bytes text = line_text(sites, site->file, line), token;
		uint32_t other = td_own_sites_find_line(sites, site->file, line);
		bool is_outside = text.size && !isspace(*text.data);
		if (is_outside || (line < site->line && other != TD_NONE &&
				   sites->list.items[other].has_code[TD_FAILING_RUN]))
			break;
		while ((token = take_token(&text)).size) {
			uint32_t change = td_map_get(&stand_ins->by_name,
						     td_map_hash(token.data, token.size));
			if (change == TD_NONE)
				continue;
			struct td_stand_in found = stand_ins->unseen.items[change];
			if (!found.is_local ||
			    is_in_scope(sites, site, &sites->list.items[found.change]))
				return found;
		}
	}
	return (struct td_stand_in){ TD_NONE };
}

struct td_stand_in td_stand_in_find(const struct td_stand_ins *stand_ins,
				    const struct td_own_site *site)
{
	const struct td_own_sites *sites = stand_ins->sites;
	struct td_stand_in found = { TD_NONE };
	if (site->file == TD_NONE || site->is_changed)
		return found;
	if (sites->files.items[site->file].edits[TD_BASELINE].changes_code) {
		found.change = find_nearby(sites, site, true);
		if (found.change == TD_NONE)
			found.change = find_nearby(sites, site, false);
	}
	return found.change == TD_NONE && stand_ins->by_name.count ? find_named(stand_ins, site) :
								     found;
}
