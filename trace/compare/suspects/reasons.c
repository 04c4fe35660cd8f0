#include "trace/compare/suspects/reasons.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

// A first suspect with less than this share does not stand out.
#define CLEAR_SHARE 0.4

struct td_error *td_reason_add(struct td_suspect *suspect, const char *code, const char *format,
			       ...)
{
	TD_TRY(td_vec_reserve(&suspect->reasons, 1));
	va_list arguments;
	va_start(arguments, format);
	char *detail;
	int length = vasprintf(&detail, format, arguments);
	va_end(arguments);
	if (length < 0)
		return td_error_no_memory();
	suspect->reasons.items[suspect->reasons.count++] =
		(struct td_suspect_reason){ code, detail };
	return NULL;
}

// Finds the run of changed lines that the suspect is in, and what the baseline had there.
static struct td_error *quote_change(struct td_suspect *suspect, const struct td_edits *edits,
				     bool is_deleted)
{
	td_vec_each (hunk, &edits->hunks) {
		if (!hunk->changes_code || suspect->line < hunk->here_start ||
		    suspect->line >= hunk->here_start + hunk->here_count + is_deleted)
			continue;
		suspect->changed_line = hunk->here_start;
		suspect->changed_count = hunk->here_count;
		for (uint32_t i = 0; i < TD_MIN(hunk->there_count, TD_MAX_FORMER_LINES); i++)
			TD_TRY(td_vec_push(
				&suspect->former,
				td_source_text_line(edits->there.text, hunk->there_start + i)));
		break;
	}
	return NULL;
}

static struct td_error *tell_change(struct td_suspect *suspect, const struct td_own_sites *sites,
				    const struct td_own_site *site)
{
	if (site->file == TD_NONE)
		return NULL;
	const struct td_site_file *file = &sites->files.items[site->file];
	if (td_site_file_is_unmatched(file))
		return td_reason_add(suspect, "file-changed",
				     "Its file has changed since the baseline.");
	if (!site->is_changed)
		return NULL;
	TD_TRY(quote_change(suspect, &file->edits[TD_BASELINE], site->is_deleted));
	if (site->is_deleted)
		return td_reason_add(suspect, "deleted",
				     "Code that stood before this line in the baseline is gone.");
	return td_reason_add(suspect, "changed", "This line has changed since the baseline.");
}

static struct td_error *tell_parting(struct td_suspect *suspect, const struct td_evidence *evidence,
				     uint32_t seen)
{
	const struct td_clue_peak *peak = &evidence->clues.items[seen].peak;
	if (peak->parting == TD_NONE)
		return NULL;
	const char *how =
		!evidence->is_aligned ?
			"a way that it had not taken before" :
		peak->is_first_parting ?
			"another way than the baseline, which it had followed until then" :
			"another way than the baseline";
	if (peak->parting == seen)
		return td_reason_add(suspect, "diverged", "Here the run took %s.", how);
	const struct td_own_site *site = &evidence->sites->list.items[peak->parting];
	if (site->file == TD_NONE)
		return td_reason_add(suspect, "diverged-after", "After it, in %s, the run took %s.",
				     site->function ?: site->module, how);
	return td_reason_add(
		suspect, "diverged-after", "After it, at %s:%" PRIu32 ", the run took %s.",
		td_base_name(evidence->sites->files.items[site->file].path), site->line, how);
}

static struct td_error *tell_distance(struct td_suspect *suspect,
				      const struct td_evidence *evidence,
				      const struct td_site_clue *clue)
{
	const struct td_moment *failure = &evidence->failures->list.items[0].at;
	if (suspect->tid != failure->thread.tid)
		return td_reason_add(suspect, "ran", "It ran in another thread, %" PRIu64 ".",
				     suspect->tid);
	if (suspect->index > failure->index)
		return NULL;
	const char *how = clue->peak.is_first_visit && clue->steps == 1 ? "It first ran" : "It ran";
	uint64_t distance = failure->index - suspect->index;
	return td_reason_add(suspect, "ran", "%s %" PRIu64 " instruction%s before the failure.",
			     how, distance, distance == 1 ? "" : "s");
}

static struct td_error *tell_tests(struct td_suspect *suspect, const struct td_evidence *evidence,
				   const struct td_site_clue *clue)
{
	if (!evidence->passing_tests)
		return NULL;
	return td_reason_add(suspect, "tests",
			     "Of the tests that were read, it ran in %" PRIu32 " of %" PRIu32
			     " that failed and %" PRIu32 " of %" PRIu32 " that passed.",
			     clue->failing_tests, evidence->failing_tests, clue->passing_tests,
			     evidence->passing_tests);
}

struct td_error *td_reasons_give(struct td_suspect *suspect, const struct td_evidence *evidence,
				 uint32_t seen, uint32_t blamed)
{
	const struct td_site_clue *clue = &evidence->clues.items[seen];
	TD_TRY(tell_change(suspect, evidence->sites, &evidence->sites->list.items[blamed]));
	const struct td_own_site *site = &evidence->sites->list.items[seen];
	if (seen != blamed && clue->stand_in.name.size)
		return td_reason_add(suspect, "used",
				     "It has no instructions of its own, but %s:%" PRIu32
				     " uses it, and ran before the failure.",
				     td_base_name(evidence->sites->files.items[site->file].path),
				     site->line);
	TD_TRY(tell_parting(suspect, evidence, seen));
	TD_TRY(tell_distance(suspect, evidence, clue));
	return tell_tests(suspect, evidence, clue);
}

struct td_error *td_reasons_note_doubts(struct td_suspects *suspects,
					const struct td_evidence *evidence)
{
	struct td_warnings *notes = &suspects->notes;
	if (!suspects->list.count)
		return td_warn(notes, "no-suspects",
			       "No own code was seen to run before the failure.");
	if (evidence->sites->runs[TD_BASELINE].trace && !evidence->is_aligned)
		TD_TRY(td_warn(
			notes, "not-aligned",
			"The baseline has nothing that matches what led to the failure, as when "
			"a test is new, so their paths were not compared."));
	td_vec_each (file, &evidence->sites->files) {
		if (!td_site_file_is_unmatched(file))
			continue;
		TD_TRY(td_warn(
			notes, "no-source",
			"%s has changed, but the two runs did not both keep its source, so it "
			"is not known in which lines.",
			td_base_name(file->path)));
		break;
	}
	if (suspects->list.items[0].share < CLEAR_SHARE)
		return td_warn(notes, "thin-evidence",
			       "The evidence is thin: no suspect stands out.");
	return NULL;
}
