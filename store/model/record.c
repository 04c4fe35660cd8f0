#include "store/model/record.h"

#include "base/text.h"
#include "trace/kernel/input.h"

bool td_trace_is_pt(const struct td_trace_record *record)
{
	return td_text_equal(record->kind, td_kind_name(TD_NOT_KERNEL));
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
	*record = (struct td_trace_record){ 0 };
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
