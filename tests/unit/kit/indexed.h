// A bundle as a trace that can be asked.
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/kit/check.h"
#include "trace/index/build.h"
#include "trace/replay/trace.h"

// Indexes it on one thread, in a file that is gone afterwards.
static inline struct td_trace *open_indexed(const struct td_bundle *bundle,
					    const struct td_files *files)
{
	char path[64];
	snprintf(path, sizeof(path), "%d.index", getpid());
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	assert_ok(td_index_build(bundle, files, &(struct td_index_options){ 1 }, path, &summary));
	int folder_fd = AT_FDCWD;
	struct td_files folder = td_files_in_folder(&folder_fd);
	struct td_bytes image = { 0 };
	assert_ok(td_files_map(&folder, path, &image));
	unlink(path);
	TD_CLEANUP(td_index_close) struct td_index_db db = { 0 };
	assert_ok(td_index_open(&db, image));
	struct td_trace *trace = NULL;
	assert_ok(td_trace_open(&db, files, &trace));
	return trace;
}
