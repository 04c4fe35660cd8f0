#include "store/record.h"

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
