#include "store/catalog/traces.h"

#include <stdio.h>

#include "base/text.h"
#include "store/catalog/baselines.h"
#include "store/catalog/columns.h"
#include "store/catalog/functions.h"
#include "store/catalog/outcomes.h"
#include "store/catalog/pager.h"
#include "store/catalog/references.h"
#include "store/catalog/search.h"
#include "store/catalog/terms.h"
#include "store/model/labels.h"
#include "trace/index/omissions.h"

#define TRACE_OF_ID "SELECT trace FROM traces WHERE id = $1"

// Lets baselines and groups find the trace as it is now.
static void index_run(struct td_tx *tx, int64_t trace)
{
	TD_AUTO_RECORD struct td_trace_record record = { 0 };
	td_catalog_read_trace(tx, trace, &record);
	if (tx->error)
		return;
	td_catalog_offer_baseline(tx, &record);
	td_catalog_index_outcome(tx, &record);
}

static void set_tags(struct td_tx *tx, int64_t trace, const struct td_tag *tags, size_t count)
{
	for (const struct td_tag *tag = tags; count--; tag++)
		td_sql_run(tx,
			   tag->value ? "INSERT INTO tags VALUES ($1, $2, $3) "
					"ON CONFLICT (trace, key) DO UPDATE SET value = $3" :
					"DELETE FROM tags WHERE trace = $1 AND key = $2",
			   td_sql_int(trace), td_sql_text(tag->key), td_sql_text(tag->value));
	int64_t total =
		td_sql_run(tx, "SELECT COUNT(*) FROM tags WHERE trace = $1", td_sql_int(trace));
	td_tx_fail(tx, td_tag_count_check((size_t)total));
	td_catalog_index_labels(tx, trace);
	index_run(tx, trace);
}

int64_t td_catalog_add_trace(struct td_tx *tx, const struct td_trace_record *record,
			     const char *idempotency_key)
{
	const struct td_recording *ending = &record->recording;
	TD_AUTO_FREE char *warnings = td_column_of_warnings(tx, &record->warnings);
	TD_AUTO_FREE char *cpu_info = td_column_of_cpu_info(tx, record);
	TD_AUTO_FREE char *recording = td_column_of_recording(tx, record);
	TD_AUTO_FREE char *cpus = td_column_of_cpus(tx, record);
	int64_t trace = td_sql_run(
		tx, "UPDATE counters SET value = value + 1 WHERE name = 'traces' RETURNING value");
	td_sql_run(tx,
		   "INSERT INTO traces (trace, id, name, kind, mode, state, created_at_ms,"
		   " idempotency_key, description, size_bytes, trace_bytes, exit_status, signal,"
		   " failing_tid, upload_warnings, warnings, cpu_info, recording, cpus,"
		   " pinned, expires_at_ms) "
		   "VALUES ($1, $2, $3, $4, $5, 'indexing', $6, $7, $8, $9, $10, $11, $12, $13,"
		   " $14, $14, $15, $16, $17, $18, $19)",
		   td_sql_int(trace), td_sql_text(record->id.text), td_sql_text(record->name),
		   td_sql_text(record->kind), td_sql_text(record->mode),
		   td_sql_int(record->created_at_ms), td_sql_text(idempotency_key),
		   td_sql_text(record->description.hex), td_sql_int(record->size_bytes),
		   td_sql_int(record->trace_bytes),
		   td_sql_int_if(ending->has_exit_status, ending->exit_status),
		   td_sql_text(ending->signal),
		   td_sql_int_if(ending->has_failing_tid, ending->failing_tid),
		   td_sql_text(warnings), td_sql_text(cpu_info), td_sql_text(recording),
		   td_sql_text(cpus), td_sql_int(record->pinned),
		   td_sql_int_if(record->expires_at_ms, record->expires_at_ms));
	td_catalog_refer(tx, trace, record->description.hex);
	td_catalog_add_term(tx, trace, TD_TERM_STATE, "indexing");
	set_tags(tx, trace, record->tags.items, record->tags.count);
	return trace;
}

void td_catalog_set_uploader(struct td_tx *tx, int64_t trace, const char *token_id)
{
	td_sql_run(tx, "UPDATE traces SET uploader = $2 WHERE trace = $1", td_sql_int(trace),
		   td_sql_text(token_id));
}

void td_catalog_add_stream(struct td_tx *tx, int64_t trace, uint64_t owner, const char *digest)
{
	td_sql_run(tx, "INSERT INTO streams VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
		   td_sql_int(trace), td_sql_int(owner), td_sql_text(digest));
}

static void fail_as_unknown(struct td_tx *tx, const char *id)
{
	td_tx_fail(tx, td_error_new(TD_NOT_FOUND,
				    "there is no trace '%.64s'; GET /v1/traces lists them", id));
}

int64_t td_catalog_find_trace(struct td_tx *tx, const char *id)
{
	int64_t trace = td_sql_run(tx, TRACE_OF_ID, td_sql_text(id));
	if (!trace)
		fail_as_unknown(tx, id);
	return trace;
}

int64_t td_catalog_find_upload(struct td_tx *tx, const char *idempotency_key)
{
	return td_sql_run(tx, "SELECT trace FROM traces WHERE idempotency_key = $1",
			  td_sql_text(idempotency_key));
}

// One statement, because each is a round trip to PostgreSQL: a row for the trace, and one for each
// of its tags. Those leave the trace's columns, which may be long, NULL.
#define SELECT_RECORD(trace)                                                               \
	"SELECT id, description, index_file, name, kind, mode, state, failure,"            \
	" (SELECT 1 FROM jobs WHERE jobs.trace = traces.trace), pinned,"                   \
	" revision, created_at_ms, expires_at_ms, size_bytes, trace_bytes,"                \
	" exit_status, failing_tid, signal, warnings, cpu_info,"                           \
	" recording, cpus, instructions, errors, unattributed_bytes,"                      \
	" thread_count, main_tid, index_bytes, index_version, packet_bytes, libipt_bytes," \
	" events, traces.trace, key, value, " TD_FINDING_COLUMNS " "                       \
	"FROM (SELECT key, value FROM tags WHERE trace = " trace                           \
	" UNION ALL SELECT NULL, NULL) AS parts "                                          \
	"LEFT JOIN traces ON key IS NULL AND traces.trace = " trace                        \
	" LEFT JOIN findings ON findings.trace = traces.trace AND place = 0"

#define OUTDATED_INDEX \
	"an earlier version indexed the trace, and may have misread some of it; answers can change when the index has been rebuilt"

enum { COLUMN_TRACE = 32, COLUMN_KEY, COLUMN_VALUE, COLUMN_FINDING };

static void read_tag(const struct td_row *row, struct td_trace_record *record)
{
	td_tx_fail(row->tx, td_vec_reserve(&record->tags, 1));
	if (!row->tx->error)
		record->tags.items[record->tags.count++] =
			(struct td_tag){ td_row_copy(row, COLUMN_KEY),
					 td_row_copy(row, COLUMN_VALUE) };
}

static void read_columns(const struct td_row *row, struct td_trace_record *ret)
{
	*ret = (struct td_trace_record){
		.row = td_row_i64(row, COLUMN_TRACE),
		.tags = ret->tags,
		.name = td_row_copy(row, 3),
		.kind = td_row_copy(row, 4),
		.mode = td_row_copy(row, 5),
		.state = td_row_copy(row, 6),
		.failure = td_row_copy(row, 7),
		.indexing = td_row_i64(row, 8),
		.pinned = td_row_i64(row, 9),
		.revision = td_row_u64(row, 10),
		.created_at_ms = td_row_i64(row, 11),
		.expires_at_ms = td_row_i64(row, 12),
		.size_bytes = td_row_u64(row, 13),
		.trace_bytes = td_row_u64(row, 14),
		.recording = {
		.has_exit_status = !td_row_is_null(row, 15),
		.exit_status = (int)td_row_i64(row, 15),
		.has_failing_tid = !td_row_is_null(row, 16),
		.failing_tid = td_row_u64(row, 16),
		.signal = td_row_copy(row, 17),
		},
		.instructions = td_row_u64(row, 22),
		.errors = td_row_u64(row, 23),
		.unattributed_bytes = td_row_u64(row, 24),
		.thread_count = td_row_u64(row, 25),
		.main_tid = td_row_u64(row, 26),
		.index_bytes = td_row_u64(row, 27),
		.index_version = (int)td_row_i64(row, 28),
		.packet_bytes = td_row_u64(row, 29),
		.libipt_bytes = td_row_u64(row, 30),
		.events = td_row_u64(row, 31),
	};
	td_column_read_warnings(row, 18, &ret->warnings);
	td_column_read_cpu_info(row, 19, ret);
	td_column_read_recording(row, 20, ret);
	td_column_read_cpus(row, 21, ret);
	td_row_finding(row, COLUMN_FINDING, &ret->first_failure);
	snprintf(ret->id.text, sizeof(ret->id.text), "%s", td_row_text(row, 0));
	td_digest_parse(td_row_text(row, 1), &ret->description);
	ret->has_index = td_digest_parse(td_row_text(row, 2), &ret->index);
	if (td_has_outdated_index(ret))
		td_tx_fail(row->tx, td_warn(&ret->warnings, "outdated-index", OUTDATED_INDEX));
}

static int compare_tags(const void *a, const void *b)
{
	return strcmp(((const struct td_tag *)a)->key, ((const struct td_tag *)b)->key);
}

static void read_record(struct td_tx *tx, const char *sql, struct td_sql_value key,
			struct td_trace_record *ret)
{
	td_sql_each(row, tx, sql, key)
	{
		if (!td_row_is_null(&row, COLUMN_KEY))
			read_tag(&row, ret);
		else if (!td_row_is_null(&row, COLUMN_TRACE))
			read_columns(&row, ret);
	}
	// ORDER BY would take all the columns through SQLite's sorter.
	if (!tx->error)
		td_vec_sort(&ret->tags, compare_tags);
}

void td_catalog_read_trace(struct td_tx *tx, int64_t trace, struct td_trace_record *ret)
{
	read_record(tx, SELECT_RECORD("$1"), td_sql_int(trace), ret);
}

void td_catalog_get_trace(struct td_tx *tx, const char *id, struct td_trace_record *ret)
{
	read_record(tx, SELECT_RECORD("(" TRACE_OF_ID ")"), td_sql_text(id), ret);
	if (!ret->row)
		fail_as_unknown(tx, id);
}

bool td_catalog_find_stream(struct td_tx *tx, int64_t trace, uint64_t owner, struct td_digest *ret)
{
	td_sql_each(row, tx, "SELECT file FROM streams WHERE trace = $1 AND owner = $2",
		    td_sql_int(trace),
		    td_sql_int(owner)) return td_digest_parse(td_row_text(&row, 0), ret);
	return false;
}

bool td_catalog_list_threads(struct td_tx *tx, const char *id, struct td_page *page,
			     td_thread_visitor *visit, void *context)
{
	struct td_pager pager = td_pager_start(page);
	td_sql_each(row, tx,
		    "SELECT place, pid, tid, name, instructions, errors, is_main FROM threads "
		    "WHERE trace = (" TRACE_OF_ID ") AND place >= $2 ORDER BY place LIMIT $3",
		    td_sql_text(id), td_sql_int(pager.cursor), td_sql_int(pager.rows))
	{
		if (!td_pager_takes(&pager, td_row_u64(&row, 0)))
			break;
		struct td_thread_record thread = {
			.pid = td_row_u64(&row, 1),
			.tid = td_row_u64(&row, 2),
			.name = td_row_text(&row, 3),
			.instructions = td_row_u64(&row, 4),
			.errors = td_row_u64(&row, 5),
			.is_main = td_row_i64(&row, 6),
		};
		td_tx_fail(tx, visit(context, &thread));
	}
	return pager.seen > 0;
}

void td_catalog_patch_trace(struct td_tx *tx, int64_t trace, const struct td_trace_patch *patch)
{
	td_sql_run(tx,
		   "UPDATE traces SET name = COALESCE($2, name), pinned = COALESCE($3, pinned),"
		   " expires_at_ms = NULLIF(COALESCE($4, expires_at_ms), 0) WHERE trace = $1",
		   td_sql_int(trace), td_sql_text(patch->name),
		   td_sql_int_if(patch->set_pinned, patch->pinned),
		   td_sql_int_if(patch->set_expiry, patch->expires_at_ms));
	if (patch->clear_tags)
		td_sql_run(tx, "DELETE FROM tags WHERE trace = $1", td_sql_int(trace));
	set_tags(tx, trace, patch->tags, patch->tag_count);
}

void td_catalog_delete_trace(struct td_tx *tx, int64_t trace)
{
	td_catalog_drop_references(tx, trace, NULL);
	td_catalog_clear_functions(tx, trace);
	td_catalog_clear_terms(tx, trace, NULL);
	td_sql_run(tx, "DELETE FROM traces WHERE trace = $1", td_sql_int(trace));
}

// Passes NULL through.
static char *shorten(struct td_tx *tx, const char *text, size_t max_bytes)
{
	char *shortened = text ? td_shortened(text, max_bytes) : NULL;
	if (text && !shortened)
		td_tx_fail(tx, td_error_no_memory());
	return shortened;
}

void td_catalog_set_state(struct td_tx *tx, int64_t trace, const char *state, const char *failure)
{
	TD_AUTO_FREE char *why = shorten(tx, failure, TD_MAX_MESSAGE_TEXT_BYTES);
	if (!td_sql_run(tx,
			"UPDATE traces SET state = $2, failure = $3 WHERE trace = $1 RETURNING 1",
			td_sql_int(trace), td_sql_text(state), td_sql_text(why)))
		return;
	td_catalog_clear_terms(tx, trace, TD_TERM_STATE);
	td_catalog_add_term(tx, trace, TD_TERM_STATE, state);
}

// Gives the main thread's tid.
static uint64_t set_threads(struct td_tx *tx, int64_t trace, const struct td_index_summary *summary)
{
	td_sql_run(tx, "DELETE FROM threads WHERE trace = $1", td_sql_int(trace));
	for (size_t i = 0; i < summary->threads.count; i++) {
		const struct td_thread_summary *thread = &summary->threads.items[i];
		TD_AUTO_FREE char *name = shorten(tx, thread->name, TD_MAX_WORD_BYTES);
		td_sql_run(tx, "INSERT INTO threads VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
			   td_sql_int(trace), td_sql_int(i), td_sql_int(thread->pid),
			   td_sql_int(thread->tid), td_sql_text(name),
			   td_sql_int(thread->instructions), td_sql_int(thread->errors),
			   td_sql_int(i == summary->main_thread));
	}
	return summary->threads.count ? summary->threads.items[summary->main_thread].tid : 0;
}

void td_catalog_set_index(struct td_tx *tx, int64_t trace, const struct td_new_index *index)
{
	TD_AUTO_RECORD struct td_trace_record before = { 0 };
	td_catalog_read_trace(tx, trace, &before);
	if (!before.row)
		return;
	if (before.has_index)
		td_catalog_drop_references(tx, trace, before.index.hex);
	td_catalog_refer(tx, trace, index->digest.hex);

	const struct td_index_summary *summary = index->summary;
	td_catalog_set_functions(tx, trace, summary);
	td_catalog_set_findings(tx, &before, index->findings);
	index_run(tx, trace);
	td_catalog_clear_terms(tx, trace, TD_TERM_PARTIAL);
	if (summary->threads.count && td_omissions_of(&summary->warnings))
		td_catalog_add_term(tx, trace, TD_TERM_PARTIAL, "");
	uint64_t main_tid = set_threads(tx, trace, summary);
	TD_AUTO_FREE char *warnings = td_column_of_warnings(tx, index->warnings);
	// An outdated index with the same sums has the same numbers, unless runs may have moved
	// from one thread to another.
	bool is_renumbered =
		before.has_index && before.index_version != index->version &&
		(!td_has_outdated_index(&before) || td_text_equal(before.mode, "per-cpu"));
	// Before the first index, the columns that are compared are NULL.
	td_sql_run(tx,
		   "UPDATE traces SET revision = revision +"
		   " CASE WHEN indexed_code_version <> $2 OR instructions <> $6 OR errors <> $7"
		   " OR events <> $14 THEN 1 ELSE CAST($15 AS BIGINT) END,"
		   " indexed_code_version = $2, index_version = $3, index_file = $4,"
		   " index_bytes = $5, instructions = $6, errors = $7, unattributed_bytes = $8,"
		   " thread_count = $9, main_tid = $10, warnings = $11,"
		   " packet_bytes = $12, libipt_bytes = $13, events = $14 WHERE trace = $1",
		   td_sql_int(trace), td_sql_int(index->code_version), td_sql_int(index->version),
		   td_sql_text(index->digest.hex), td_sql_int(index->size_bytes),
		   td_sql_int(summary->instructions), td_sql_int(summary->errors),
		   td_sql_int(summary->unattributed_bytes), td_sql_int(summary->threads.count),
		   td_sql_int(main_tid), td_sql_text(warnings), td_sql_int(summary->packet_bytes),
		   td_sql_int(summary->libipt_bytes), td_sql_int(summary->events),
		   td_sql_int(is_renumbered));
	td_catalog_set_state(tx, trace, summary->needed_module ? "needs-module" : "ready",
			     summary->needed_module);
}

void td_catalog_read_originals(struct td_tx *tx, int64_t trace, struct td_digests *ret)
{
	td_sql_each(row, tx,
		    "SELECT digest FROM trace_blobs r JOIN traces t ON t.trace = r.trace "
		    "WHERE r.trace = $1 AND digest <> COALESCE(index_file, '')",
		    td_sql_int(trace))
	{
		struct td_digest digest;
		if (td_digest_parse(td_row_text(&row, 0), &digest))
			td_tx_fail(tx, td_vec_push(&ret->list, digest));
	}
}
