// Clues from a harness that nobody knows: where own code printed or counted a failure, at a place
// that passing runs did not reach. The call is the clue, so stdio's buffering does not matter.

#include <string.h>

#include "trace/replay/harness/sites.h"
#include "trace/replay/outcome/clues.h"

#define MAX_BASELINES 2

// The best grade that any site has is taken, and no other.
enum grade { SAYS_SO, COUNTS_ONE, HINTS, IS_NEW, NO_EVIDENCE };

struct inference {
	struct td_inquiry *inquiry;
	struct td_map passed; // the keys of the sites that baselines reached
	bool has_baseline;
	struct td_map chosen; // by the address of a block: its place in `sites`
};

static void inference_deinit(struct inference *inference)
{
	td_map_free(&inference->passed);
	td_map_free(&inference->chosen);
}

static struct td_error *read_baseline(struct inference *inference, struct td_trace *baseline)
{
	TD_CLEANUP(td_survey_deinit) struct td_survey survey = { 0 };
	TD_AUTO_VEC struct td_sites sites = { 0 };
	TD_TRY(td_survey_take(baseline, &survey));
	TD_TRY(td_sites_find(&survey, &sites));
	td_vec_each (site, &sites)
		TD_TRY(td_map_put(&inference->passed, site->key, true));
	inference->has_baseline = true;
	return NULL;
}

// A pattern for the lines that a format prints first. Returns how many letters it has.
static size_t make_pattern(const char *format, char pattern[TD_CLUE_PATTERN_BYTES])
{
	size_t length = 0, letters = 0;
	pattern[length++] = '*';
	for (const char *at = format + strspn(format, "\n\r\t ");
	     *at && *at != '\n' && *at != '\r' && length < TD_CLUE_PATTERN_BYTES - 2; at++) {
		if (*at == '%' || *at == '\033') {
			at += strspn(at + 1, "[;-+#.*0123456789lhzj");
			at += !!at[1];
			pattern[length++] = '*';
		} else {
			letters += (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
			pattern[length++] = *at == '|' ? '?' : *at;
		}
	}
	pattern[length++] = '*';
	pattern[length] = '\0';
	return letters;
}

// True without any output.
static bool may_be_printed(const struct td_console *console, const char *text)
{
	char pattern[TD_CLUE_PATTERN_BYTES];
	make_pattern(text ?: "", pattern);
	return !console->lines.count || td_console_find(console, 0, pattern) < console->lines.count;
}

static enum grade grade_of(const struct inference *inference, const struct td_site *site)
{
	const struct td_console *console = &inference->inquiry->console;
	if (site->passing_text)
		return console->lines.count && may_be_printed(console, site->text) ? SAYS_SO :
										     NO_EVIDENCE;
	if (td_map_get(&inference->passed, site->key) != TD_NONE ||
	    site->wording == TD_WORDING_SUMMARY)
		return NO_EVIDENCE;
	if (site->kind == TD_SITE_COUNTS)
		return COUNTS_ONE;
	// What is passed on may be only the name of a check that passes.
	if (site->kind == TD_SITE_PASSES && site->text &&
	    (!inference->has_baseline || !may_be_printed(console, site->text)))
		return NO_EVIDENCE;
	if (site->wording == TD_WORDING_STRONG)
		return SAYS_SO;
	if (site->wording == TD_WORDING_WEAK)
		return HINTS;
	return inference->has_baseline && site->kind == TD_SITE_PRINTS ? IS_NEW : NO_EVIDENCE;
}

static struct td_error *judge_block(void *context, const struct td_block *block, uint32_t *tag)
{
	const struct inference *inference = context;
	*tag = td_map_get(&inference->chosen, block->address) + 1;
	return NULL;
}

static struct td_error *add_clue(struct inference *inference, const struct td_sighting *sighting,
				 enum grade grade)
{
	struct td_inquiry *inquiry = inference->inquiry;
	const struct td_site *site = &inference->inquiry->sites.items[sighting->tag - 1];
	struct td_clue clue = {
		.thread = &inquiry->survey.threads.items[sighting->thread],
		.index = sighting->index + site->instruction,
		.test = td_tests_at(inquiry->tests, sighting->thread, sighting->index),
		.is_inferred = true,
		.site = site,
		.may_be_in_helper = grade <= COUNTS_ONE,
	};
	clue.rule.says_place = !site->text || !make_pattern(site->text, clue.says);
	return td_vec_push(&inquiry->clues, clue);
}

// A site that chooses its word runs for every check. Its runs go with the lines that have either
// word, in order, and those of the failing word are clues.
static struct td_error *add_choices(struct inference *inference, const struct td_site *site)
{
	struct td_inquiry *inquiry = inference->inquiry;
	char failing[TD_CLUE_PATTERN_BYTES], passing[TD_CLUE_PATTERN_BYTES];
	make_pattern(site->text, failing);
	make_pattern(site->passing_text, passing);
	TD_AUTO_VEC TD_VEC(bool) has_failed = { 0 };
	td_vec_each (line, &inquiry->console.lines) {
		bool is_failing = td_name_matches(line->text, failing);
		if (has_failed.count < site->hits &&
		    (is_failing || td_name_matches(line->text, passing)))
			TD_TRY(td_vec_push(&has_failed, is_failing));
	}
	TD_AUTO_LOOKOUT struct td_lookout lookout = { &inquiry->survey, judge_block, inference };
	TD_AUTO_VEC struct td_sightings runs = { 0 };
	if (has_failed.count == site->hits)
		TD_TRY(td_lookout_all(&lookout, site->hits, &runs));
	for (size_t i = 0;
	     i < runs.count && i < has_failed.count && inquiry->clues.count < TD_MAX_CLUES; i++)
		if (has_failed.items[i])
			TD_TRY(add_clue(inference, &runs.items[i], SAYS_SO));
	return NULL;
}

static struct td_error *choose(struct inference *inference, const struct td_site *site)
{
	return td_map_put(&inference->chosen,
			  td_trace_block(inference->inquiry->survey.trace, site->block)->address,
			  (uint32_t)(site - inference->inquiry->sites.items));
}

static uint32_t function_of(const struct td_inquiry *inquiry, const struct td_site *site)
{
	return td_trace_block(inquiry->survey.trace, site->block)->function;
}

// Whether the last sighting is the bare verdict, such as "FAIL", of a function that sums up.
static bool ends_in_verdict(const struct td_inquiry *inquiry, const struct td_sightings *sightings)
{
	if (sightings->count < 2)
		return false;
	const struct td_sighting *end = td_vec_last(sightings);
	const struct td_site *last = &inquiry->sites.items[end->tag - 1];
	uint32_t function = function_of(inquiry, last);
	if (last->kind != TD_SITE_PRINTS || last->hits != 1 || !last->text ||
	    strpbrk(last->text, "% ") ||
	    function == function_of(inquiry, &inquiry->sites.items[end[-1].tag - 1]))
		return false;
	td_vec_each (site, &inquiry->sites) {
		if (site->wording == TD_WORDING_SUMMARY && site->text && strchr(site->text, '%') &&
		    site->hits == 1 && function_of(inquiry, site) == function)
			return true;
	}
	return false;
}

static struct td_error *add_grade(struct inference *inference, enum grade grade)
{
	struct td_inquiry *inquiry = inference->inquiry;
	td_map_free(&inference->chosen);
	td_vec_each (site, &inference->inquiry->sites) {
		if (!site->passing_text && grade_of(inference, site) == grade)
			TD_TRY(choose(inference, site));
	}
	TD_AUTO_LOOKOUT struct td_lookout lookout = { &inquiry->survey, judge_block, inference };
	TD_AUTO_VEC struct td_sightings sightings = { 0 };
	TD_TRY(td_lookout_all(&lookout, TD_MAX_CLUES, &sightings));
	sightings.count -= ends_in_verdict(inquiry, &sightings);
	td_vec_each (sighting, &sightings)
		TD_TRY(add_clue(inference, sighting, grade));
	td_vec_each (site, &inference->inquiry->sites) {
		if (sightings.count || !site->passing_text || grade_of(inference, site) != grade)
			continue;
		td_map_free(&inference->chosen);
		TD_TRY(choose(inference, site));
		TD_TRY(add_choices(inference, site));
	}
	return NULL;
}

struct td_error *td_clues_add_inferred(struct td_inquiry *inquiry,
				       struct td_trace *const *baselines, size_t baseline_count,
				       bool is_last_resort)
{
	TD_CLEANUP(inference_deinit) struct inference inference = { inquiry };
	TD_TRY(td_sites_find(&inquiry->survey, &inquiry->sites));
	for (size_t i = 0;
	     inquiry->sites.count && i < TD_MIN(baseline_count, (size_t)MAX_BASELINES); i++)
		TD_TRY(read_baseline(&inference, baselines[i]));
	size_t before = inquiry->clues.count;
	for (enum grade grade = SAYS_SO;
	     grade <= (is_last_resort ? IS_NEW : COUNTS_ONE) && inquiry->clues.count == before;
	     grade++)
		TD_TRY(add_grade(&inference, grade));
	return NULL;
}
