#include "store/catalog/baselines.h"

#include "store/catalog/traces.h"

// $1 is the name, and $2 the command's digest or NULL. An index has the rows in this order. Their
// numbers would give the same, but tempt PostgreSQL to read all traces by the primary key.
#define PASSING_RUNS(likeness)                                                             \
	"SELECT trace FROM traces WHERE exit_status = 0 AND state = 'ready' AND " likeness \
	" AND trace <> $3 ORDER BY created_at_ms DESC, trace DESC LIMIT $4"

// Each runs only if those before it gave too few, so it has few of their rows to pass over.
static const char *const queries[] = {
	[TD_SAME_NAME_AND_COMMAND] = PASSING_RUNS("name = $1 AND command_digest = $2"),
	[TD_SAME_NAME] = PASSING_RUNS("name = $1 AND (command_digest = $2) IS NOT TRUE"),
	[TD_SAME_COMMAND] = PASSING_RUNS("name <> $1 AND command_digest = $2"),
};

// Gives the text in `room`, or NULL if the trace does not say what was run.
static const char *digest_command(struct td_tx *tx, const struct td_trace_record *trace,
				  struct td_digest *room)
{
	if (!trace->recording.command.count)
		return NULL;
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	td_tx_fail(tx, td_hash_new(&hash));
	if (tx->error)
		return NULL;
	td_vec_each (word, &trace->recording.command)
		td_hash_update(hash, *word, strlen(*word) + 1);
	*room = td_hash_finish(hash);
	return room->hex;
}

void td_catalog_index_command(struct td_tx *tx, const struct td_trace_record *trace)
{
	struct td_digest room;
	const char *command = digest_command(tx, trace, &room);
	td_sql_run(tx, "UPDATE traces SET command_digest = $2 WHERE trace = $1",
		   td_sql_int(trace->row), td_sql_text(command));
}

void td_catalog_list_baselines(struct td_tx *tx, const struct td_trace_record *trace,
			       uint64_t limit, td_baseline_visitor *visit, void *context)
{
	struct td_digest room;
	const char *command = digest_command(tx, trace, &room);
	for (enum td_likeness likeness = 0; likeness < TD_COUNT(queries) && limit; likeness++) {
		td_sql_each(row, tx, queries[likeness], td_sql_text(trace->name),
			    td_sql_text(command), td_sql_int(trace->row), td_sql_int(limit))
		{
			TD_AUTO_RECORD struct td_trace_record baseline = { 0 };
			td_catalog_read_trace(tx, td_row_i64(&row, 0), &baseline);
			if (!tx->error)
				td_tx_fail(tx, visit(context, &baseline, likeness));
			limit--;
		}
	}
}
