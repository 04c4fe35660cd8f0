#include "trace/replay/trace.h"

#include <inttypes.h>

#include "trace/bundle/description.h"
#include "trace/index/build.h"
#include "trace/replay/file_list.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/own.h"
#include "trace/replay/source_text.h"

static struct td_error *read_omissions(struct td_trace *trace)
{
	TD_AUTO_VEC TD_VEC(uint32_t) stored = { 0 };
	TD_TRY(td_trace_read_array(trace, "omissions", &stored));
	trace->omissions = stored.count ? stored.items[0] : TD_OMITS_UNKNOWN;
	return NULL;
}

static struct td_error *read_trace(struct td_trace *trace, const struct td_files *files)
{
	td_index_each (row, &trace->db, "SELECT * FROM trace WHERE version BETWEEN ? AND ?",
		       TD_OLDEST_INDEX_VERSION, TD_INDEX_VERSION) {
		trace->is_outdated = td_index_u32(&row, 0) < TD_INDEX_VERSION;
		trace->main_thread = td_index_u32(&row, 1);
		TD_TRY(read_omissions(trace));
		TD_TRY(td_description_read_stored(td_index_blob(&row, 3), &trace->bundle));
		TD_TRY(td_source_init(&trace->source, &trace->bundle, files));
		trace->source.forces_libipt = td_index_u32(&row, 2);
		return td_flows_init(&trace->flows, &trace->source);
	}
	TD_TRY(td_index_check(&trace->db));
	return td_error_new(TD_CONFLICT, "the index is of another version, and must be rebuilt");
}

struct td_error *td_trace_open(struct td_index_db *db, const struct td_files *files,
			       struct td_trace **ret)
{
	TD_CLEANUP(td_trace_closep) struct td_trace *trace = NULL;
	TD_TRY_ALLOC(trace, calloc(1, sizeof(*trace)));
	trace->db = *db;
	*db = (struct td_index_db){ 0 };
	TD_TRY(read_trace(trace, files));
	TD_TRY(td_own_cache_new(trace, &trace->own));
	*ret = TD_TAKE(trace);
	return NULL;
}

void td_trace_close(struct td_trace *trace)
{
	td_own_cache_free(trace->own);
	td_file_list_free(trace->file_list);
	td_source_texts_free(trace->texts);
	td_goroutines_free(trace->goroutines);
	td_names_deinit(&trace->strings);
	td_map_free(&trace->file_strings);
	td_flows_deinit(&trace->flows);
	td_source_deinit(&trace->source);
	td_bundle_deinit(&trace->bundle);
	td_index_close(&trace->db);
	free(trace);
}

#define SELECT_THREADS "SELECT id, pid, tid, instructions FROM threads "

static struct td_replay_thread read_thread(struct td_trace *trace, const struct td_index_row *row)
{
	return (struct td_replay_thread){
		.trace = trace,
		.id = td_index_u32(row, 0),
		.pid = td_index_u64(row, 1),
		.tid = td_index_u64(row, 2),
		.instructions = td_index_u64(row, 3),
	};
}

struct td_error *td_trace_threads(struct td_trace *trace, struct td_replay_threads *threads)
{
	td_index_each (row, &trace->db, SELECT_THREADS "ORDER BY id")
		TD_TRY(td_vec_push(threads, read_thread(trace, &row)));
	return NULL;
}

struct td_error *td_trace_thread(struct td_trace *trace, uint64_t tid, struct td_replay_thread *ret)
{
	td_index_each (row, &trace->db, SELECT_THREADS "WHERE tid = ?", tid) {
		*ret = read_thread(trace, &row);
		return NULL;
	}
	TD_TRY(td_index_check(&trace->db));
	return td_error_new(TD_NOT_FOUND,
			    "the trace has no thread %" PRIu64 "; its /threads lists them", tid);
}

struct td_error *td_trace_main_thread(struct td_trace *trace, struct td_replay_thread *ret)
{
	td_index_each (row, &trace->db, SELECT_THREADS "WHERE id = ?", trace->main_thread) {
		*ret = read_thread(trace, &row);
		return NULL;
	}
	TD_TRY(td_index_check(&trace->db));
	return td_error_new(TD_NOT_FOUND, "the trace has no thread main; its /threads lists them");
}

struct td_error *td_thread_name(const struct td_replay_thread *thread, char **ret)
{
	td_index_each (row, &thread->trace->db, "SELECT name FROM threads WHERE id = ?", thread->id)
		return td_index_copy_text(&row, 0, ret);
	return NULL;
}

uint64_t td_thread_index(const struct td_replay_thread *thread, int64_t index)
{
	if (index >= 0)
		return TD_MIN((uint64_t)index, thread->instructions);
	return thread->instructions - TD_MIN(-(uint64_t)index, thread->instructions);
}

struct td_error *td_trace_read_items(struct td_trace *trace, const char *name, void *items,
				     size_t *count, size_t *capacity, size_t item_size)
{
	TD_AUTO_ROW struct td_index_row row =
		td_index_prepare(&trace->db, "SELECT items FROM arrays WHERE name = ?");
	td_index_bind_text(&row, name);
	struct td_bytes bytes =
		td_index_next(&row) ? td_index_blob(&row, 0) : (struct td_bytes){ 0 };
	TD_TRY(td_vec_resize_items(items, count, capacity, item_size, bytes.size / item_size));
	if (bytes.data && *count)
		memcpy(*(void **)items, bytes.data, *count * item_size);
	return NULL;
}
