#include "trace/questions/query.h"

#include "trace/kernel/query/kernel.h"
#include "trace/replay/trace.h"

struct td_error *td_subject_open(const struct td_files *files, const char *index_key,
				 struct td_subject *ret)
{
	struct td_bytes image = { 0 };
	TD_TRY(td_files_map(files, index_key, &image));
	TD_CLEANUP(td_index_close) struct td_index_db db = { 0 };
	TD_TRY(td_index_open(&db, image));
	return td_index_is_of_kernel(&db) ? td_kernel_open(&db, &ret->kernel) :
					    td_trace_open(&db, files, &ret->trace);
}

void td_subject_close(struct td_subject *subject)
{
	td_trace_closep(&subject->trace);
	td_kernel_closep(&subject->kernel);
	*subject = (struct td_subject){ 0 };
}

struct td_error *td_error_not_pt(void)
{
	return td_error_new(
		TD_NOT_FOUND,
		"this route is for Intel PT traces; an ftrace recording or a kernel dump has /kernel, /events and /layers");
}

static const struct td_question *find_question(const char *path)
{
	const struct td_question *const *row = td_questions;
	while (*row && strcmp((*row)->path, path) != 0)
		row++;
	return *row;
}

static struct td_error *run(const struct td_question *question, const struct td_query *query)
{
	if (query->kernel)
		return question->on_kernel ? question->on_kernel(query) : td_error_not_pt();
	if (question->on_pt)
		return question->on_pt(query);
	return td_error_new(
		TD_NOT_FOUND,
		"this route is for ftrace recordings and kernel dumps; an Intel PT trace has /threads");
}

// A failed read of the index looks like missing rows, so it explains any other failure.
static struct td_error *blame_index(const struct td_subject *subject, struct td_error *err)
{
	struct td_error *first =
		td_index_check(subject->kernel ? &subject->kernel->db : &subject->trace->db);
	if (!first)
		return err;
	td_error_free(err);
	return first;
}

struct td_error *td_query_run(const char *path, const struct td_subject *subjects, size_t count,
			      struct json_object *args, struct td_writer *out)
{
	const struct td_question *question = find_question(path);
	if (!question)
		return td_error_new(TD_NOT_FOUND, "there is no question \"%s\"", path);
	struct td_query query = {
		.trace = subjects->trace, .kernel = subjects->kernel, .args = args, .out = out
	};
	for (size_t i = 1; i < count; i++) {
		if (!subjects[i].trace)
			return td_error_not_pt();
		query.against[query.against_count++] = subjects[i].trace;
	}
	struct td_error *err = run(question, &query);
	while (count--)
		err = blame_index(&subjects[count], err);
	return err;
}
