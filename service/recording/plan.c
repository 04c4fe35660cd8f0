#include "service/recording/plan.h"

#include <ctype.h>
#include <sys/random.h>

#include "base/number.h"
#include "base/text.h"
#include "collector/backend.h"

#define DEFAULT_MEMORY_BYTES (UINT64_C(256) << 20)
#define MIN_MEMORY_BYTES (UINT64_C(64) << 10)
#define MAX_MEMORY_BYTES (UINT64_C(2) << 30)

void td_record_plan_deinit(struct td_record_plan *plan)
{
	td_vec_free(&plan->command);
	td_vec_free(&plan->threads);
	td_project_options_deinit(&plan->project);
}

static uint32_t draw(void)
{
	uint32_t bits;
	return getrandom(&bits, sizeof(bits), 0) == sizeof(bits) ? bits : 0;
}

static struct td_error *add_thread(struct td_record_plan *plan, const char *text)
{
	const char *colon = strchrnul(text, ':');
	TD_AUTO_FREE char *tid = NULL;
	TD_TRY_ALLOC(tid, strndup(text, (size_t)(colon - text)));
	struct td_thread_request thread = { 0 };
	if (!td_parse_u64(tid, 10, &thread.tid) || !thread.tid ||
	    (*colon && (!td_parse_size(colon + 1, &thread.buffer_bytes) || !thread.buffer_bytes)))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--tid takes one thread's id and perhaps a size, such as 4242 or 4242:16M, not '%s'",
			text);
	return td_vec_push(&plan->threads, thread);
}

static struct td_error *read_target(const struct td_arguments *arguments,
				    struct td_record_plan *plan)
{
	struct td_collect_config *config = &plan->config;
	config->pid = td_option_number(arguments, "pid");
	config->kernel = td_option_flag(arguments, "kernel");
	for (size_t i = 0; td_option_item(arguments, "tid", i); i++)
		TD_TRY(add_thread(plan, td_option_item(arguments, "tid", i)));
	config->threads = plan->threads.items;
	config->thread_count = plan->threads.count;
	if (config->thread_count && !config->pid)
		return td_error_new(TD_BAD_ARGUMENT, "--tid needs the --pid of its process");
	if ((arguments->operands.count > 0) + (config->pid > 0) + config->kernel != 1)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"name one thing to record: -- COMMAND, or --pid PID, or --kernel");

	td_vec_each (word, &arguments->operands)
		TD_TRY(td_vec_push(&plan->command, (char *)*word));
	if (plan->command.count)
		TD_TRY(td_vec_push(&plan->command, NULL));
	config->command = plan->command.items;
	return NULL;
}

static struct td_error *read_passing_share(const char *text, struct td_record_plan *plan)
{
	plan->passing_share = plan->is_for_failures ? 0 : 1;
	if (!text)
		return NULL;
	char *end;
	double share = strtod(text, &end);
	bool is_number = end > text && (isdigit((unsigned char)*text) || *text == '.');
	end += strspn(end, " ");
	plan->passing_share = *end == '%' ? share / 100 : share;
	if (!is_number || end[*end == '%'] || plan->passing_share > 1)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--keep-passing takes a fraction from 0 to 1, such as 0.05 or 5%%, not '%s'",
			text);
	return NULL;
}

static struct td_error *read_skips(const char *text, struct td_record_plan *plan)
{
	if (td_text_equal(text, "none"))
		return NULL;
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(text));
	for (char *rest = copy; rest;) {
		uint64_t status;
		if (!td_parse_u64(strsep(&rest, ","), 10, &status) || !status ||
		    status >= TD_COUNT(plan->skips))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"--skip-status takes exit statuses from 1 to 255, such as 77 or 4,77, or none, not '%s'",
				text);
		plan->skips[status] = true;
	}
	return NULL;
}

static struct td_error *read_repeats(const struct td_arguments *arguments,
				     struct td_record_plan *plan)
{
	uint64_t seed = td_option_number(arguments, "seed");
	if (seed >= UINT64_C(1) << 52)
		return td_error_new(TD_BAD_ARGUMENT, "--seed must be less than 2^52");
	if (!plan->repeats)
		return seed ? td_error_new(TD_BAD_ARGUMENT, "--seed needs --repeat") : NULL;
	if (plan->reruns || plan->expects_failure)
		return td_error_new(TD_BAD_ARGUMENT, "--repeat does not go with --%s",
				    plan->reruns ? "rerun" : "expect-failure");
	plan->config.schedule_seed = seed ?: UINT64_C(1) + draw();
	return NULL;
}

static struct td_error *read_first_run(const char *text, struct td_record_plan *plan)
{
	if (td_text_equal(text, "passed"))
		plan->first_run = TD_FIRST_PASSED;
	else if (td_text_equal(text, "failed"))
		plan->first_run = TD_FIRST_FAILED;
	else if (text)
		return td_error_new(TD_BAD_ARGUMENT, "--after takes passed or failed, not '%s'",
				    text);
	return NULL;
}

static struct td_error *read_test_options(const struct td_arguments *arguments,
					  struct td_record_plan *plan)
{
	const char *share = td_option_text(arguments, "keep-passing");
	bool on_failure = td_option_flag(arguments, "on-failure");
	TD_TRY(read_first_run(td_option_text(arguments, "after"), plan));
	plan->reruns = td_option_flag(arguments, "rerun") || plan->first_run;
	plan->expects_failure = td_option_flag(arguments, "expect-failure");
	plan->repeats = td_option_number(arguments, "repeat");
	const char *given = plan->repeats	  ? "repeat" :
			    share		  ? "keep-passing" :
			    on_failure		  ? "on-failure" :
			    plan->first_run	  ? "after" :
			    plan->reruns	  ? "rerun" :
			    plan->expects_failure ? "expect-failure" :
						    NULL;
	if (given && !plan->config.command)
		return td_error_new(TD_BAD_ARGUMENT,
				    "--%s needs a command: only that can pass or fail", given);
	plan->is_silent = on_failure || plan->reruns;
	plan->is_for_failures = share || plan->is_silent;
	TD_TRY(read_repeats(arguments, plan));
	TD_TRY(read_skips(td_option_text(arguments, "skip-status"), plan));
	TD_TRY(read_passing_share(share, plan));
	plan->gives_baselines = plan->is_for_failures && !plan->expects_failure &&
				(!share || plan->passing_share > 0);
	return NULL;
}

static struct td_error *read_memory_limit(const struct td_arguments *arguments,
					  struct td_collect_config *config)
{
	uint64_t limit = td_option_number(arguments, "memory-limit");
	if (!td_option_flag(arguments, "keep-memory"))
		return limit ? td_error_new(TD_BAD_ARGUMENT, "--memory-limit needs --keep-memory") :
			       NULL;
	if (!config->command || config->per_cpu ||
	    (config->backend && !config->backend->keep_memory))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--keep-memory takes the translator, so it does not go with --pid, --kernel, --per-cpu or another --backend");
	if (limit && (limit < MIN_MEMORY_BYTES || limit > MAX_MEMORY_BYTES))
		return td_error_new(TD_BAD_ARGUMENT, "--memory-limit takes a size from 64K to 2G");
	config->memory_limit_bytes = limit ?: DEFAULT_MEMORY_BYTES;
	return NULL;
}

struct td_error *td_record_plan_read(const struct td_arguments *arguments,
				     struct td_record_plan *plan)
{
	plan->config = (struct td_collect_config){
		.buffer_bytes = td_option_number(arguments, "buffer-size"),
		.total_limit_bytes = td_option_number(arguments, "total-size-limit"),
		.per_cpu = td_option_flag(arguments, "per-cpu"),
		.no_tsc = td_option_flag(arguments, "no-tsc"),
		.no_output = td_option_flag(arguments, "no-output"),
		.psb_period_bytes = td_option_number(arguments, "psb-period"),
	};
	const char *backend = td_option_text(arguments, "backend");
	if (!td_backend_find(backend, &plan->config.backend))
		return td_error_new(TD_BAD_ARGUMENT,
				    "--backend takes " TD_BACKEND_NAMES ", not '%s'", backend);
	plan->config.may_run_untraced = !plan->config.backend;
	TD_TRY(read_target(arguments, plan));
	TD_TRY(read_memory_limit(arguments, &plan->config));
	TD_TRY(td_project_options_read(arguments, &plan->project));
	plan->timeout_ms = td_option_number(arguments, "timeout");
	plan->grace_ms = td_option_number(arguments, "kill-after");
	return read_test_options(arguments, plan);
}

bool td_record_plan_draws_pass(const struct td_record_plan *plan)
{
	return plan->passing_share > 0 && draw() < plan->passing_share * 0x1p32;
}
