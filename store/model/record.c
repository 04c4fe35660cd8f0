#include "store/model/record.h"

#include "base/text.h"
#include "trace/index/build.h"
#include "trace/kernel/input.h"

bool td_trace_is_pt(const struct td_trace_record *record)
{
	return td_text_equal(record->kind, td_kind_name(TD_NOT_KERNEL));
}

enum td_outcome td_trace_outcome(const struct td_trace_record *record)
{
	return td_recording_outcome(&record->recording, &record->warnings);
}

const char *td_trace_given_name(const struct td_trace_record *record)
{
	const struct td_word_list *command = &record->recording.command;
	bool is_programs =
		command->count && td_text_equal(record->name, td_base_name(command->items[0]));
	return is_programs ? "" : record->name;
}

const char *td_trace_tag(const struct td_trace_record *record, const char *key)
{
	td_vec_each (tag, &record->tags)
		if (td_text_equal(tag->key, key))
			return *tag->value ? tag->value : NULL;
	return NULL;
}

void td_trace_record_deinit(struct td_trace_record *record)
{
	free(record->name);
	free(record->kind);
	free(record->mode);
	free(record->state);
	free(record->failure);
	td_vec_each (tag, &record->tags) {
		free((char *)tag->key);
		free((char *)tag->value);
	}
	td_vec_free(&record->tags);
	td_recording_deinit(&record->recording);
	td_warnings_deinit(&record->warnings);
	td_vec_free(&record->cpus);
	td_finding_deinit(&record->first_failure);
	*record = (struct td_trace_record){ 0 };
}

bool td_has_usable_index(const struct td_trace_record *trace)
{
	return trace->has_index && trace->index_version >= TD_OLDEST_INDEX_VERSION &&
	       trace->index_version <= TD_INDEX_VERSION;
}

bool td_has_outdated_index(const struct td_trace_record *trace)
{
	return td_has_usable_index(trace) && trace->index_version < TD_INDEX_VERSION;
}

struct td_error *td_error_not_indexed(const struct td_trace_record *trace)
{
	if (td_text_equal(trace->state, "failed"))
		return td_error_new(
			TD_CONFLICT,
			"the trace %s could not be indexed: %s; 'tracedepot reindex' tries again",
			trace->id.text, trace->failure);
	return td_error_new(
		TD_CONFLICT,
		"the trace is not indexed yet; GET /v1/traces/%s?wait=true returns when it is",
		trace->id.text);
}
