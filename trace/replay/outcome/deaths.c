// Clues from how processes ended. A recording has the status only of the command itself, so that
// of the others is told from what they ran.

#include "trace/replay/outcome/clues.h"
#include "trace/replay/time.h"

#define MAX_PROCESSES 1000

static const char exits[] =
	"_exit|_Exit|runtime.exit|runtime.exit.abi0|__sanitizer::internal__exit";

// What the threads of one process ran.
struct process {
	const struct td_replay_thread *first, *aborting;
	size_t threads;
	bool has_own_code, has_exited;
};

struct processes {
	TD_VEC(struct process) list;
	struct td_map by_pid;
};

static void processes_deinit(struct processes *processes)
{
	td_vec_free(&processes->list);
	td_map_free(&processes->by_pid);
}

static struct process *process_of(const struct processes *processes, uint64_t pid)
{
	return &processes->list.items[td_map_get(&processes->by_pid, pid)];
}

static struct td_error *read_processes(struct td_survey *survey, struct processes *processes)
{
	td_vec_each (thread, &survey->threads) {
		if (td_map_get(&processes->by_pid, thread->pid) == TD_NONE) {
			TD_TRY(td_map_put(&processes->by_pid, thread->pid,
					  (uint32_t)processes->list.count));
			TD_TRY(td_vec_push(&processes->list, (struct process){ thread }));
		}
		process_of(processes, thread->pid)->threads++;
	}
	for (size_t i = 0; i < survey->profile.count; i++) {
		const struct td_replay_thread *thread =
			&survey->threads.items[survey->profile.items[i].thread];
		struct process *process = process_of(processes, thread->pid);
		uint32_t function = survey->row_functions.items[i];
		if (!process->has_own_code)
			TD_TRY(td_survey_is_own(survey, function, &process->has_own_code));
		process->has_exited |= td_survey_is_named(survey, function, exits);
		if (td_survey_is_named(survey, function, "abort|raise|gsignal"))
			process->aborting = thread;
	}
	return NULL;
}

// One that ends in a system call was killed there, or outlived the recording.
static struct td_error *ends_abruptly(const struct td_replay_thread *thread, bool *ret)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, td_thread_index(thread, -1), &item));
	*ret = item.block && td_trace_block(thread->trace, item.block)->exit != TD_EXIT_FAR_CALL;
	return NULL;
}

// NULL if it did not crash.
static struct td_error *find_crashed(const struct td_survey *survey, const struct process *process,
				     const struct td_replay_thread **ret)
{
	const struct td_recording *recording = &survey->trace->bundle.recording;
	const struct td_replay_thread *failing = &survey->threads.items[survey->trace->main_thread];
	bool has_failing = failing->pid == process->first->pid, is_abrupt = false;
	*ret = has_failing && recording->signal ? failing : NULL;
	if (*ret || process->has_exited || !process->has_own_code)
		return NULL;
	if (process->aborting || (has_failing && recording->has_failing_tid))
		*ret = process->aborting ?: failing;
	else if (process->threads == 1)
		TD_TRY(ends_abruptly(process->first, &is_abrupt));
	*ret = is_abrupt ? process->first : *ret;
	return NULL;
}

static struct td_error *add_end(struct td_inquiry *inquiry, const struct td_replay_thread *thread,
				uint64_t index, struct td_rule rule)
{
	uint32_t test = td_tests_at(inquiry->tests, thread->id, index);
	return td_vec_push(&inquiry->clues, (struct td_clue){ thread, index, rule, test });
}

struct td_error *td_clues_add_deaths(struct td_inquiry *inquiry)
{
	TD_CLEANUP(processes_deinit) struct processes processes = { 0 };
	TD_CLEANUP(td_map_free) struct td_map explained = { 0 };
	TD_TRY(read_processes(&inquiry->survey, &processes));
	td_vec_each (clue, &inquiry->clues) {
		if (clue->rule.ends_process)
			TD_TRY(td_map_put(&explained, clue->thread->pid, true));
	}
	size_t count = 0;
	td_vec_each (process, &processes.list) {
		const struct td_replay_thread *thread = NULL;
		if (td_map_get(&explained, process->first->pid) == TD_NONE &&
		    td_map_get(&inquiry->death_tests, process->first->pid) == TD_NONE &&
		    count < MAX_PROCESSES)
			TD_TRY(find_crashed(&inquiry->survey, process, &thread));
		if (!thread)
			continue;
		count++;
		TD_TRY(add_end(inquiry, thread, td_thread_index(thread, -1),
			       (struct td_rule){ .kind = TD_FAILURE_CRASH,
						 .ends_process = true,
						 .fallback = process->aborting ?
								     "the process aborted" :
								     "the process crashed" }));
	}
	return NULL;
}

// Tags own code that calls exit() with a constant other than 0.
static struct td_error *judge_exit(void *context, const struct td_block *block, uint32_t *tag)
{
	struct td_survey *survey = context;
	uint32_t target;
	TD_TRY(td_block_target(survey->trace, block, &target));
	if (!target || !td_survey_is_named(survey, td_trace_block(survey->trace, target)->function,
					   "exit|_exit|_Exit|quick_exit"))
		return NULL;
	struct td_operands operands = { 0 };
	td_block_follow(survey->trace, block, &operands);
	struct td_register status = td_argument(&operands, 0);
	bool is_own;
	TD_TRY(td_survey_is_own(survey, block->function, &is_own));
	*tag = is_own && status.state == TD_REGISTER_CONSTANT && status.value;
	return NULL;
}

// Of the processes with own code, the one that ended last; it is not a wrapper.
static struct td_error *find_last_own(struct td_survey *survey, const struct td_replay_thread **ret)
{
	TD_CLEANUP(processes_deinit) struct processes processes = { 0 };
	TD_TRY(read_processes(survey, &processes));
	if (process_of(&processes, (*ret)->pid)->has_own_code)
		return NULL;
	uint64_t latest = 0;
	for (size_t i = processes.list.count, count = 0; i-- && count < MAX_PROCESSES;) {
		const struct process *process = &processes.list.items[i];
		if (!process->has_own_code)
			continue;
		uint64_t tsc;
		TD_TRY(td_time_of(process->first, td_thread_index(process->first, -1), &tsc));
		if (!count++ || tsc > latest)
			latest = tsc, *ret = process->first;
	}
	return NULL;
}

struct td_error *td_clues_add_exit(struct td_inquiry *inquiry)
{
	struct td_survey *survey = &inquiry->survey;
	const struct td_rule rule = { .kind = TD_FAILURE_EXIT };
	const struct td_replay_thread *thread = &survey->threads.items[survey->trace->main_thread];
	TD_AUTO_LOOKOUT struct td_lookout lookout = { survey, judge_exit, survey };
	TD_AUTO_VEC struct td_sightings calls = { 0 };
	TD_TRY(td_lookout_all(&lookout, 1, &calls));
	if (calls.count)
		return add_end(inquiry, &survey->threads.items[calls.items->thread],
			       calls.items->index +
				       td_trace_block(survey->trace, calls.items->block)->count - 1,
			       rule);
	TD_TRY(find_last_own(survey, &thread));
	return add_end(inquiry, thread, td_thread_index(thread, -1), rule);
}
