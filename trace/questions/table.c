// Every question, and the formats that they answer in.
#include <string.h>

#include "trace/questions/query.h"

// ROW(name) stands for td_name_question.
// clang-format off
#define QUESTIONS(ROW) \
	ROW(activity) \
	ROW(calls) \
	ROW(code) \
	ROW(coverage) \
	ROW(debugger_file) \
	ROW(debugger_program) \
	ROW(debugger_resume) \
	ROW(debugger_threads) \
	ROW(diff) \
	ROW(ending) \
	ROW(events) \
	ROW(explanation) \
	ROW(export) \
	ROW(graph_call) \
	ROW(instructions) \
	ROW(kernel) \
	ROW(layer) \
	ROW(layers) \
	ROW(lines) \
	ROW(log) \
	ROW(memory) \
	ROW(memory_bytes) \
	ROW(memory_core) \
	ROW(mock_stack) \
	ROW(output) \
	ROW(paths) \
	ROW(profile) \
	ROW(search) \
	ROW(source) \
	ROW(stack) \
	ROW(step) \
	ROW(tracing)
// clang-format on

#define DECLARE(name) extern const struct td_question td_##name##_question;
QUESTIONS(DECLARE)

#define LIST(name) &td_##name##_question,
const struct td_question *const td_questions[] = { QUESTIONS(LIST) NULL };
_Static_assert(TD_COUNT(td_questions) - 1 <= TD_MAX_QUESTIONS, "raise TD_MAX_QUESTIONS");

const char *td_format_media_type(const char *format)
{
	static const struct {
		const char *format, *media_type;
	} types[] = {
		{ "json", "application/json" },
		{ "perfetto", "application/json" },
		{ "ndjson", "application/x-ndjson" },
		{ "tar", "application/x-tar" },
		{ "core", "application/octet-stream" },
		{ "bytes", "application/octet-stream" },
		{ "trace.dat", "application/octet-stream" },
	};
	for (size_t i = 0; i < TD_COUNT(types); i++)
		if (strcmp(format, types[i].format) == 0)
			return types[i].media_type;
	return "text/plain; charset=utf-8";
}
