#include "trace/bundle/recording.h"

#include "base/text.h"
#include "base/vec.h"
#include "trace/bundle/bundle.h"

struct td_fact td_recording_fact(const struct td_recording *recording, size_t place)
{
	struct td_recording *its = (struct td_recording *)recording;
	const struct td_fact facts[] = {
		{ "backend", .text = &its->backend },
		{ "host", .text = &its->host },
		{ "command", .words = &its->command },
		{ "directory", .text = &its->directory },
		{ "exitStatus", .integer = &its->exit_status, .is_known = &its->has_exit_status },
		{ "signal", .text = &its->signal },
		{ "failingTid", .number = &its->failing_tid, .is_known = &its->has_failing_tid },
		{ "timedOut", .flag = &its->timed_out },
		{ "scheduleSeed", .number = &its->schedule_seed,
		  .is_known = &its->has_schedule_seed },
		{ "hasMemory", .flag = &its->has_memory, .is_rare = true },
	};
	struct td_fact fact = place < TD_COUNT(facts) ? facts[place] : (struct td_fact){ 0 };
	fact.place = place;
	return fact;
}

void td_recording_deinit(struct td_recording *recording)
{
	td_recording_each (fact, recording) {
		if (fact.text)
			free(*fact.text);
		if (fact.words) {
			td_vec_each (word, fact.words)
				free(*word);
			td_vec_free(fact.words);
		}
	}
	*recording = (struct td_recording){ 0 };
}

bool td_recording_is_empty(const struct td_recording *recording)
{
	td_recording_each (fact, recording)
		if ((fact.text && *fact.text) || (fact.words && fact.words->count) ||
		    (fact.flag && *fact.flag) || (fact.is_known && *fact.is_known))
			return false;
	return true;
}

static bool has_warning(const struct td_warnings *warnings, const char *code)
{
	td_vec_each (warning, &warnings->list)
		if (td_text_equal(warning->code, code))
			return true;
	return false;
}

enum td_outcome td_recording_outcome(const struct td_recording *recording,
				     const struct td_warnings *warnings)
{
	// `record` was told what these statuses mean.
	if (has_warning(warnings, "excused"))
		return TD_OUTCOME_UNKNOWN;
	if (has_warning(warnings, "unexpected-pass") || recording->signal || recording->timed_out ||
	    (recording->has_exit_status && recording->exit_status))
		return TD_OUTCOME_FAILED;
	// A command that is told to stop may well exit with 0.
	if (has_warning(warnings, "interrupted"))
		return TD_OUTCOME_UNKNOWN;
	return recording->has_exit_status ? TD_OUTCOME_PASSED : TD_OUTCOME_UNKNOWN;
}

const char *td_outcome_name(enum td_outcome outcome)
{
	static const char *const names[] = { "unknown", "passed", "failed" };
	return names[outcome];
}

void td_json_fact(struct td_json *json, const struct td_fact *fact)
{
	if (fact->text && *fact->text)
		td_json_string(json, fact->key, *fact->text);
	if (fact->flag && (*fact->flag || !fact->is_rare))
		td_json_bool(json, fact->key, *fact->flag);
	if (fact->integer && *fact->is_known)
		td_json_i64(json, fact->key, *fact->integer);
	if (fact->number && *fact->is_known)
		td_json_u64(json, fact->key, *fact->number);
	if (fact->words) {
		td_json_begin_array(json, fact->key);
		td_vec_each (word, fact->words)
			td_json_string(json, NULL, *word);
		td_json_end_array(json);
	}
}
