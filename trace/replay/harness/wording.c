// What a harness's text says, by its words.

#include <ctype.h>
#include <string.h>

#include "trace/replay/harness/sites.h"

#define MAX_WORD_BYTES 16

static const char strong_words[] = "fail|failed|failure|fails|mismatch|assertion|wrong|nok";
static const char weak_words[] = "error|expected|unexpected|assert|fatal|bad|incorrect|invalid";
static const char passing_words[] = "pass|passed|passes|ok|success|successes|succeeded";
static const char counted_words[] = "fail|failed|failures|fails|errors|tests|checks|assertions";

struct word {
	char text[MAX_WORD_BYTES]; // in lower case; "%d" for a number's conversion
	bool is_shouted;
	char next; // the character after it
};

// Skips colours, and conversions of other things than numbers. False at the end.
static bool next_word(const char **text, struct word *word)
{
	const char *at = *text;
	*word = (struct word){ .is_shouted = true };
	for (; *at && !isalpha((unsigned char)*at); at++) {
		if (*at != '%' && *at != '\033')
			continue;
		bool is_conversion = *at == '%';
		at += 1 + strspn(at + 1, "[;-+#.*0123456789lhzj");
		if (!*at)
			break;
		if (is_conversion && strchr("diu", *at)) {
			strcpy(word->text, "%d");
			*text = at + 1;
			return true;
		}
	}
	size_t length = 0;
	for (; isalpha((unsigned char)*at); at++) {
		word->is_shouted &= !!isupper((unsigned char)*at);
		if (length < MAX_WORD_BYTES - 1)
			word->text[length++] = (char)tolower((unsigned char)*at);
	}
	word->next = *at;
	*text = at;
	return length;
}

// "%d failed", "%d tests failed" and "failed: %d", but not "test %d failed" or "%s:%d: failed".
static bool is_count(const char *text)
{
	if (strstr(text, ":%") || strstr(text, "(%d)"))
		return false;
	struct word before = { 0 }, last = { 0 }, word;
	for (; next_word(&text, &word); before = last, last = word) {
		if (!strcmp(last.text, "%d") && td_name_matches(word.text, counted_words) &&
		    !td_name_matches(before.text, "test|case|check|line|step|at|vector|index"))
			return true;
		if (!strcmp(word.text, "%d") && td_name_matches(last.text, "failures|errors|tests"))
			return true;
	}
	return false;
}

enum td_wording td_wording_of(const char *text)
{
	if (is_count(text))
		return TD_WORDING_SUMMARY;
	enum td_wording wording = TD_WORDING_NEUTRAL;
	bool speaks_of_passing = false;
	struct word last = { 0 }, word;
	for (; next_word(&text, &word); last = word) {
		if (!strcmp(last.text, "not") && !strcmp(word.text, "ok"))
			return TD_WORDING_STRONG;
		speaks_of_passing |= td_name_matches(word.text, passing_words);
		// In the middle of a sentence it may be what is tested: "testing failure modes".
		bool stands_out = word.is_shouted || !*last.text || word.next != ' ' ||
				  !strcmp(word.text, "failed");
		if (td_name_matches(word.text, strong_words) && stands_out)
			wording = TD_WORDING_STRONG;
		else if (td_name_matches(word.text, strong_words) ||
			 td_name_matches(word.text, weak_words))
			wording = TD_MAX(wording, TD_WORDING_WEAK);
	}
	return speaks_of_passing ? TD_WORDING_SUMMARY : wording;
}

void td_site_render(const struct td_site *site, struct td_writer *out)
{
	unsigned place = 0;
	while (place < TD_ARGUMENTS && (!site->texts[place] || site->texts[place] != site->text))
		place++;
	for (const char *at = site->text ?: ""; *at; at++) {
		if (*at != '%' || site->kind != TD_SITE_PRINTS || !at[1] || *++at == '%') {
			td_write_char(out, *at);
			continue;
		}
		while (at[1] && strchr("-+#.0123456789lhzj", *at))
			at++;
		if (++place < TD_ARGUMENTS && site->texts[place])
			td_write_text(out, site->texts[place]);
		else if (place < TD_ARGUMENTS && site->numbers[place] && strchr("diu", *at))
			td_write_decimal(out, site->numbers[place]);
		else
			td_write_char(out, '?');
	}
}
