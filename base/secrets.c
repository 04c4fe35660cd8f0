// Finds the secrets of base/mask.h. Where it is unclear how far one reaches, it takes more.
#include <ctype.h>
#include <strings.h>

#include "base/mask.h"
#include "base/text.h"

#define BLANKS " \t\r\n"
// Some services take a token in place of a user's name.
#define MAX_USER_BYTES 19

struct slice {
	const char *start, *end;
};

// What an option says of the word after it.
enum expectation { ANYTHING, SECRET, LOGIN, SCRIPT };

struct scan {
	struct td_secret_places *places;
	struct td_error *error;
	size_t number;
	const char *word;
	enum expectation next;
	char quote; // the one that is open
	// The text is commands, in which a blank ends a value; otherwise it is a single argument.
	bool is_shell;
};

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

// `list` has a space after each entry. One that begins with '*' may be the end of `text`.
static bool is_listed(struct slice text, const char *list)
{
	size_t size = (size_t)(text.end - text.start);
	for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
		bool is_ending = *list == '*';
		size_t length = (size_t)(end - list) - is_ending;
		if ((is_ending ? size >= length : size == length) &&
		    !strncasecmp(text.end - length, list + is_ending, length))
			return true;
	}
	return false;
}

// The next run of letters, where "apiKey" and "APIKey" are two each. Empty at the end.
static struct slice next_part(const char *at, const char *end)
{
	while (at < end && !isalpha((unsigned char)*at))
		at++;
	struct slice part = { at, at + (at < end) };
	for (; part.end < end && isalpha((unsigned char)*part.end); part.end++)
		if (isupper((unsigned char)*part.end) &&
		    (islower((unsigned char)part.end[-1]) || islower((unsigned char)part.end[1])))
			break;
	return part;
}

static bool names_a_secret(struct slice name)
{
	// As in a compiler's -DKEY=VALUE.
	if (td_starts_with(name.start, "-D"))
		name.start += 2;
	struct slice part = next_part(name.start, name.end), last = part;
	if (is_listed(name, "PWD ") || is_listed(part, "no max min num "))
		return false;
	bool is_secret = false;
	for (; part.start < part.end; last = part, part = next_part(part.end, name.end))
		is_secret |= is_listed(
			part,
			"*password *passwords *passwd *passphrase pass pwd *token tokens *secret "
			"secrets key keys *apikey *accesskey *secretkey *privatekey *authkey *sshkey "
			"*licensekey credential credentials auth authorization cookie ");
	return is_secret && !is_listed(last, "file path dir stdin fd size length count ");
}

// Returns `end`.
static const char *add(struct scan *scan, const char *start, const char *end)
{
	if (start < end && !scan->error)
		scan->error = td_vec_push(&scan->places->list,
					  (struct td_secret_place){ scan->number,
								    (size_t)(start - scan->word),
								    (size_t)(end - scan->word) });
	return end;
}

// The first of `stops` that no backslash protects, or the end of the text.
static const char *find_unescaped(const char *at, const char *stops)
{
	for (; *at && !strchr(stops, *at); at++)
		if (*at == '\\' && at[1])
			at++;
	return at;
}

static const char *shell_word_end(const struct scan *scan, const char *at)
{
	for (;;) {
		at = find_unescaped(at, BLANKS ";&|'\"(");
		if (!is_one_of(*at, "'\"(") || *at == scan->quote)
			return at;
		at = *at == '\'' ? strchrnul(at + 1, '\'') :
				   find_unescaped(at + 1, *at == '(' ? ")" : "\"");
		at += *at != '\0';
	}
}

static const char *argument_end(const struct scan *scan, const char *at, char separator)
{
	const char stops[] = { scan->quote ?: separator, separator, 0 };
	return find_unescaped(at, stops);
}

// Leaves quotes around the value where they are.
static const char *add_shell_word(struct scan *scan, const char *at)
{
	const char *end = shell_word_end(scan, at);
	bool is_quoted = is_one_of(*at, "'\"") && end - at > 1 && end[-1] == *at;
	add(scan, at + is_quoted, end - is_quoted);
	return end;
}

static const char *take_assigned(struct scan *scan, struct slice name)
{
	const char *value = name.end + 1;
	if (scan->is_shell)
		return add_shell_word(scan, value);
	bool is_in_query = name.start > scan->word && is_one_of(name.start[-1], "?&");
	return add(scan, value, argument_end(scan, value, is_in_query ? '&' : '\0'));
}

// USER:PASSWORD, but not UID:GID or a URL.
static bool is_login(const char *text)
{
	text += is_one_of(*text, "'\"");
	const char *colon = text + strcspn(text, BLANKS ":=");
	return *colon == ':' && !td_starts_with(colon, "://") &&
	       text + strspn(text, "0123456789") < colon;
}

static const char *take_login(struct scan *scan, const char *start, const char *end)
{
	const char *colon = memchr(start, ':', (size_t)(end - start));
	if (colon)
		add(scan, colon + 1, end - (is_one_of(*start, "'\"") && end[-1] == *start));
	return end;
}

static const char *take_url(struct scan *scan, const char *start)
{
	const char *end = start + strcspn(start, BLANKS "/?#");
	const char *colon = memchr(start, ':', (size_t)(end - start));
	const char *at = memrchr(start, '@', (size_t)(end - start));
	// What follows is no port, so it is a password with a character that needed escaping.
	if (!at && colon && *start != '[' && colon + 1 + strspn(colon + 1, "0123456789") < end) {
		while (*end && !strchr(BLANKS "@", *end) && !td_starts_with(end, "://"))
			end++;
		at = *end == '@' ? end : NULL;
	}
	if (!at)
		return start;
	if (!colon || colon > at)
		return add(scan, start, at);
	if (colon + 1 == at || colon - start > MAX_USER_BYTES)
		add(scan, start, colon);
	return add(scan, colon + 1, at);
}

// Not C++'s A::B, a FILE:LINE or a list of tests.
static bool is_header(struct slice name)
{
	return name.end[1] == ' ' ||
	       (name.end[1] != ':' && is_listed(name, "*authorization cookie *-token *-key "));
}

static const char *take_header(struct scan *scan, const char *at)
{
	at += strspn(at, " ");
	const char *scheme_end = at;
	while (isalpha((unsigned char)*scheme_end))
		scheme_end++;
	if (*scheme_end == ' ' &&
	    is_listed((struct slice){ at, scheme_end }, "bearer basic token "))
		at = scheme_end + 1;
	return scan->is_shell && !scan->quote ? add_shell_word(scan, at) :
						add(scan, at, argument_end(scan, at, '\n'));
}

// "name": "value", whose quotes a shell may need escaped. `at` is just after the name.
static const char *take_member(struct scan *scan, const char *at)
{
	const char *quote = *at == '\\' ? "\\\"" : "\"", *value = at + strlen(quote);
	value += strspn(value, " ");
	if (*value != ':')
		return at;
	value += 1 + strspn(value + 1, " ");
	if (!td_starts_with(value, quote))
		return at;
	value += strlen(quote);
	return add(scan, value,
		   *at == '\\' ? strstr(value, quote) ?: strchr(value, '\0') :
				 find_unescaped(value, quote));
}

static enum expectation expectation_of(struct slice option)
{
	if (names_a_secret(option))
		return SECRET;
	if (is_listed(option, "-u --user --proxy-user "))
		return LOGIN;
	return option.start[1] != '-' && option.end[-1] == 'c' ? SCRIPT : ANYTHING;
}

static const char *take_option(struct scan *scan, struct slice option)
{
	enum expectation next = expectation_of(option);
	if (!*option.end && option.start == scan->word)
		scan->next = next;
	bool closes = scan->quote && *option.end == scan->quote;
	const char *after = option.end + closes, *value = after + strspn(after, " \t");
	while (td_starts_with(value, "\\\n"))
		value += 2 + strspn(value + 2, " \t");
	if (value == after || td_starts_with(value, "--") ||
	    (next != SECRET && (next != LOGIN || !is_login(value))))
		return option.end;
	if (closes)
		scan->quote = '\0';
	scan->is_shell = true;
	return next == SECRET ? add_shell_word(scan, value) :
				take_login(scan, value, shell_word_end(scan, value));
}

// Each take_*() returns where the scan goes on.
static const char *take_name(struct scan *scan, struct slice name)
{
	if (td_starts_with(name.end, "://"))
		return take_url(scan, name.end + 3);
	if (*name.end == '=' && is_listed(name, "--user --proxy-user ") && is_login(name.end + 1))
		return take_login(scan, name.end + 1,
				  scan->is_shell ? shell_word_end(scan, name.end + 1) :
						   argument_end(scan, name.end + 1, '\0'));
	if (*name.end == '=')
		return names_a_secret(name) ? take_assigned(scan, name) : name.end;
	if (*name.start == '-')
		return take_option(scan, name);
	if (*name.end == ':' && is_header(name) && names_a_secret(name))
		return take_header(scan, name.end + 1);
	if ((*name.end == '"' || td_starts_with(name.end, "\\\"")) && names_a_secret(name))
		return take_member(scan, name.end);
	return name.end;
}

static void scan_text(struct scan *scan, const char *at)
{
	while (*at) {
		const char *end = at;
		while (isalnum((unsigned char)*end) || is_one_of(*end, "_.-"))
			end++;
		if (end > at) {
			at = take_name(scan, (struct slice){ at, end });
			continue;
		}
		if (*at == scan->quote) {
			scan->quote = '\0';
			scan->is_shell = true;
		} else if (!scan->quote && is_one_of(*at, "'\"")) {
			scan->quote = *at;
			scan->is_shell = false;
		} else if (is_one_of(*at, BLANKS)) {
			scan->is_shell = true;
		}
		bool is_escaped_quote = *at == '\\' && is_one_of(at[1], "'\"");
		at += is_escaped_quote ? 2 : 1;
	}
}

struct td_error *td_find_secrets(char *const *words, size_t count, struct td_secret_places *ret)
{
	struct scan scan = { 0 };
	for (size_t i = 0; i < count && !scan.error; i++) {
		enum expectation expected = scan.next;
		const char *word = words[i] ?: "", *end = strchr(word, '\0');
		scan = (struct scan){ ret, .number = i, word, .is_shell = expected == SCRIPT };
		if (expected == SECRET && !td_starts_with(word, "--"))
			add(&scan, word, end);
		else if (expected == LOGIN && is_login(word))
			take_login(&scan, word, end);
		else
			scan_text(&scan, word);
	}
	return scan.error;
}
