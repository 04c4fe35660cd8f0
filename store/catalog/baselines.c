#include "store/catalog/baselines.h"

#include "base/text.h"
#include "store/catalog/traces.h"

// $1 is the name; $2 and $3 are the digests of the command and of its program, or NULL. An index
// has the rows in this order. Their numbers would give the same, but might tempt PostgreSQL to read
// all traces by the primary key.
#define PASSING_RUNS(likeness)                                                             \
	"SELECT trace FROM traces WHERE exit_status = 0 AND state = 'ready' AND " likeness \
	" AND trace <> $4 ORDER BY created_at_ms DESC, trace DESC LIMIT $5"

// Each runs only if those before it gave too few, so it has few of their rows to pass over.
static const char *const queries[] = {
	[TD_SAME_NAME_AND_COMMAND] = PASSING_RUNS("name = $1 AND command_digest = $2"),
	[TD_SAME_NAME] = PASSING_RUNS("name = $1 AND (command_digest = $2) IS NOT TRUE"),
	[TD_SAME_COMMAND] = PASSING_RUNS("name <> $1 AND command_digest = $2"),
	[TD_SAME_PROGRAM] =
		PASSING_RUNS("name <> $1 AND command_digest <> $2 AND program_digest = $3"),
};

// Both are empty if the trace does not say what was run.
struct digests {
	struct td_digest command, program;
};

static struct td_error *digest_command(const struct td_word_list *command, struct digests *ret)
{
	if (!command->count)
		return NULL;
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	td_vec_each (word, command)
		td_hash_update(hash, *word, strlen(*word) + 1);
	ret->command = td_hash_finish(hash);
	const char *program = td_base_name(command->items[0]);
	return td_hash_bytes(program, strlen(program), &ret->program);
}

static struct td_sql_value digest_or_null(const struct td_digest *digest)
{
	return td_sql_text(*digest->hex ? digest->hex : NULL);
}

void td_catalog_index_command(struct td_tx *tx, const struct td_trace_record *trace)
{
	struct digests digests = { 0 };
	td_tx_fail(tx, digest_command(&trace->recording.command, &digests));
	td_sql_run(tx,
		   "UPDATE traces SET command_digest = $2, program_digest = $3 WHERE trace = $1",
		   td_sql_int(trace->row), digest_or_null(&digests.command),
		   digest_or_null(&digests.program));
}

void td_catalog_list_baselines(struct td_tx *tx, const struct td_trace_record *trace,
			       uint64_t limit, td_baseline_visitor *visit, void *context)
{
	struct digests digests = { 0 };
	td_tx_fail(tx, digest_command(&trace->recording.command, &digests));
	for (enum td_likeness likeness = 0; likeness < TD_COUNT(queries) && limit; likeness++) {
		td_sql_each(row, tx, queries[likeness], td_sql_text(trace->name),
			    digest_or_null(&digests.command), digest_or_null(&digests.program),
			    td_sql_int(trace->row), td_sql_int(limit))
		{
			TD_AUTO_RECORD struct td_trace_record baseline = { 0 };
			td_catalog_read_trace(tx, td_row_i64(&row, 0), &baseline);
			if (!tx->error)
				td_tx_fail(tx, visit(context, &baseline, likeness));
			limit--;
		}
	}
}
