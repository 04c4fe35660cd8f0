#include "trace/index/backlog.h"

#include <string.h>

struct td_backlog_row {
	const char *sql;
	size_t first, count; // of its values
};

static struct td_error *append(struct td_backlog *backlog, const char *sql, const uint64_t *values,
			       size_t count)
{
	size_t first = backlog->values.count;
	TD_TRY(td_vec_resize(&backlog->values, first + count));
	memcpy(backlog->values.items + first, values, count * sizeof(*values));
	return td_vec_push(&backlog->rows, (struct td_backlog_row){ sql, first, count });
}

void td_backlog_append(struct td_backlog *backlog, const char *sql, const uint64_t *values,
		       size_t count)
{
	if (!backlog->error)
		backlog->error = append(backlog, sql, values, count);
}

struct td_error *td_backlog_write(struct td_backlog *backlog, struct td_index_db *db)
{
	TD_TRY(TD_TAKE(backlog->error));
	td_vec_each (waiting, &backlog->rows) {
		struct td_index_row row = td_index_start(
			db, waiting->sql, backlog->values.items + waiting->first, waiting->count);
		td_index_finish(&row);
	}
	backlog->rows.count = backlog->values.count = 0;
	return td_index_check(db);
}

void td_backlog_deinit(struct td_backlog *backlog)
{
	td_vec_free(&backlog->rows);
	td_vec_free(&backlog->values);
	td_error_free(TD_TAKE(backlog->error));
}
