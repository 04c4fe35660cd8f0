#include "service/recording/report.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/client/remote.h"
#include "service/output/job_summary.h"
#include "service/output/print.h"
#include "service/output/summary.h"
#include "service/recording/front.h"
#include "service/recording/respite.h"

// *ret may be set even on failure.
static struct td_error *fetch_explanation(const struct td_destination *destination, const char *id,
					  char **ret)
{
	TD_TRY(td_respite_check(destination, TD_ERRAND_EXPLANATION));
	size_t size;
	FILE *text;
	TD_TRY_ALLOC(text, open_memstream(ret, &size));
	uint64_t began_ms = td_monotonic_ms();
	struct td_error *err = td_summary_print_failure(destination->client, id, text);
	fclose(text);
	if (err)
		td_respite_grant(destination, TD_ERRAND_EXPLANATION, began_ms, err);
	return err;
}

// The name that it was given, or else the command without its secrets.
static struct td_error *write_title(const struct td_test_report *report, struct td_writer *out)
{
	const char *name = report->destination->submission.name;
	if (name) {
		td_write_text(out, name);
		return td_writer_finish(out);
	}
	TD_CLEANUP(td_recording_deinit) struct td_recording recording = { 0 };
	TD_TRY(td_command_describe(&report->plan->config, &recording));
	td_vec_each (word, &recording.command)
		if (word == recording.command.items)
			td_write_text(out, td_base_name(*word));
		else
			td_writef(out, " %s", *word);
	return td_writer_finish(out);
}

static struct td_error *add_to_summary(const struct td_test_report *report, const char *explanation)
{
	const struct td_destination *destination = report->destination;
	TD_AUTO_WRITER struct td_writer title = { 0 };
	TD_TRY(write_title(report, &title));
	TD_AUTO_FREE char *link = NULL;
	if (report->kept->id)
		TD_TRY_ALLOC(link, td_format("%s" TD_DASHBOARD_PATH "/%s",
					     td_client_url(destination->client), report->kept->id));
	struct td_result_text ending = td_result_describe(report->result);
	return td_job_summary_append(destination->summary_path,
				     &(struct td_job_failure){ title.data, ending.text,
							       report->remark, link,
							       report->kept->folder, explanation });
}

void td_test_report_give(const struct td_test_report *report)
{
	const struct td_destination *destination = report->destination;
	bool has_summary = destination->summary_path && *destination->summary_path;
	if (report->remark)
		td_print(stderr, "tracedepot: %s", report->remark);
	TD_AUTO_FREE char *explanation = NULL;
	bool has_failure_to_show = report->kept->id && !report->is_flaky &&
				   (report->result.wait_status || report->result.timed_out);
	if (has_failure_to_show && (has_summary || !destination->quiet) &&
	    (!td_front_is_gone() || td_print_is_diverted()))
		td_succeeded(td_error_wrap(
			fetch_explanation(destination, report->kept->id, &explanation),
			"the trace is stored, but cannot be shown"));
	if (explanation && !destination->quiet)
		fputs(explanation, stderr);
	if (has_summary)
		td_succeeded(td_error_wrap(add_to_summary(report, explanation),
					   "cannot add to the summary '%s'",
					   destination->summary_path));
}
