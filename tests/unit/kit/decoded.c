#include "tests/unit/kit/decoded.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "trace/index/build.h"
#include "trace/questions/query.h"

struct json_object *decode_thread(const struct td_bundle *bundle, uint64_t tid)
{
	int folder_fd = AT_FDCWD;
	struct td_files files = td_files_in_folder(&folder_fd);
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	unlink("index");
	assert_ok(
		td_index_build(bundle, &files, &(struct td_index_options){ 1 }, "index", &summary));
	TD_CLEANUP(td_subject_close) struct td_subject subject = { 0 };
	assert_ok(td_subject_open(&files, "index", &subject));

	char text[64];
	snprintf(text, sizeof(text), "{\"tid\": \"%lu\", \"count\": 1000000}", tid);
	TD_AUTO_JSON struct json_object *args = json_tokener_parse(text);
	TD_AUTO_WRITER struct td_writer out = { 0 };
	assert_ok(td_query_run("/v1/traces/{id}/threads/{tid}/instructions", &subject, 1, args,
			       &out));
	assert_ok(td_writer_finish(&out));
	return json_tokener_parse(out.data);
}

const char *find_warning(const struct td_bundle *bundle, const char *code)
{
	td_vec_each (warning, &bundle->warnings.list) {
		if (!strcmp(warning->code, code))
			return warning->detail;
	}
	return NULL;
}
