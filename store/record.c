#include "store/record.h"

#include "base/text.h"
#include "trace/kernel/input.h"

bool td_trace_is_pt(const struct td_trace_record *record)
{
	return td_text_equal(record->kind, td_kind_name(TD_NOT_KERNEL));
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
	free(record->signal);
	free(record->warnings_json);
	free(record->cpu_info_json);
	free(record->recording_json);
	free(record->cpus_json);
	*record = (struct td_trace_record){ 0 };
}
