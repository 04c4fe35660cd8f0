#include "service/recording/baseline.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "service/recording/respite.h"
#include "store/model/baseline.h"

#define QUESTION_SECONDS 2
// An upload that takes longer counts as lost time.
#define FAIR_UPLOAD_MS 10000

static struct td_error *write_question(void *context, struct td_writer *out)
{
	struct td_json json = { out };
	td_json_begin_object(&json, NULL);
	const struct td_recording *recording = context;
	td_json_begin_array(&json, "command");
	td_vec_each (word, &recording->command)
		td_json_string(&json, NULL, *word);
	td_json_end_array(&json);
	if (recording->directory)
		td_json_string(&json, "directory", recording->directory);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *ask(const struct td_record_plan *plan,
			    const struct td_destination *destination, bool *ret)
{
	TD_CLEANUP(td_recording_deinit) struct td_recording recording = { 0 };
	TD_TRY(td_command_describe(&plan->config, &recording));
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_write_text(&target, "/v1/baselines/wanted");
	td_submission_write_labels(&destination->submission, &target);
	TD_TRY(td_writer_finish(&target));
	struct td_body body = { write_question, &recording };
	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_TRY(td_client_json(destination->client, &(struct td_call){ target.data, &body },
			      &reply));
	*ret = td_get_bool(reply, "wanted", false);
	return NULL;
}

// A process of its own can be ended even inside the resolver, and leaves the command no socket.
static _Noreturn void ask_and_exit(const struct td_record_plan *plan,
				   const struct td_destination *destination)
{
	td_inheritance_restore(&(struct td_inheritance){ 0 });
	alarm(QUESTION_SECONDS);
	// A library that cannot be loaded would say so.
	if (!freopen("/dev/null", "w", stderr))
		_exit(EXIT_FAILURE);
	bool is_wanted = false;
	td_error_free(ask(plan, destination, &is_wanted));
	_exit(is_wanted ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool is_left_out(const struct td_destination *destination, enum td_errand errand)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = td_respite_check(destination, errand);
	return err;
}

bool td_baseline_is_wanted(const struct td_record_plan *plan,
			   const struct td_destination *destination)
{
	// On other branches the server's answer is known, and not worth a request for each test.
	const struct td_tag_list *tags = &destination->submission.tags;
	if (!plan->gives_baselines || !destination->client ||
	    !td_tags_name_default_branch(tags->items, tags->count) ||
	    is_left_out(destination, TD_ERRAND_BASELINE) ||
	    is_left_out(destination, TD_ERRAND_UPLOAD))
		return false;
	uint64_t began_ms = td_monotonic_ms();
	pid_t asker = fork();
	if (!asker)
		ask_and_exit(plan, destination);
	int status;
	if (asker < 0 || TEMP_FAILURE_RETRY(waitpid(asker, &status, 0)) < 0)
		return false;
	td_respite_grant(destination, TD_ERRAND_BASELINE, began_ms, NULL);
	return !status;
}

void td_baseline_give(struct td_round *round, struct td_destination *destination)
{
	uint64_t began_ms = td_monotonic_ms();
	TD_CLEANUP(td_kept_deinit) struct td_kept kept = { .role = TD_KEPT_IF_TAKEN };
	td_round_keep(round, destination, &kept);
	if (td_monotonic_ms() - began_ms > FAIR_UPLOAD_MS)
		td_respite_grant(destination, TD_ERRAND_BASELINE, began_ms, NULL);
}
