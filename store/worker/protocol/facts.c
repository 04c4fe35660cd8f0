#include "store/worker/protocol/facts.h"

void td_upload_facts_deinit(struct td_upload_facts *facts)
{
	free(facts->description);
	free(facts->title);
	td_labels_deinit(&facts->labels);
	td_recording_deinit(&facts->recording);
	td_warnings_deinit(&facts->warnings);
	td_vec_each (module, &facts->modules) {
		free(module->system_path);
		free(module->build_id);
	}
	td_vec_free(&facts->modules);
	td_vec_free(&facts->streams);
	td_vec_free(&facts->files);
	td_vec_free(&facts->cpus);
	*facts = (struct td_upload_facts){ 0 };
}
