#include "trace/index/backlog.h"

#include <string.h>

struct td_backlog_table {
	const char *into;
	size_t width;
	TD_VEC(uint64_t) values;
};

static struct td_error *append(struct td_backlog *backlog, const char *into, const uint64_t *values,
			       size_t count)
{
	size_t number = 0;
	while (number < backlog->tables.count && backlog->tables.items[number].into != into)
		number++;
	if (number == backlog->tables.count)
		TD_TRY(td_vec_push(&backlog->tables, (struct td_backlog_table){ into, count }));
	__auto_type waiting = &backlog->tables.items[number].values;
	TD_TRY(td_vec_reserve(waiting, count));
	memcpy(waiting->items + waiting->count, values, count * sizeof(*values));
	waiting->count += count;
	return NULL;
}

void td_backlog_append(struct td_backlog *backlog, const char *into, const uint64_t *values,
		       size_t count)
{
	if (!backlog->error)
		backlog->error = append(backlog, into, values, count);
}

static int compare_tables(const void *a, const void *b)
{
	const struct td_backlog_table *x = a, *y = b;
	return strcmp(x->into, y->into);
}

struct td_error *td_backlog_write(struct td_backlog *backlog, struct td_index_db *db)
{
	TD_TRY(TD_TAKE(backlog->error));
	// So that the file does not depend on what this backlog held before.
	td_vec_sort(&backlog->tables, compare_tables);
	td_vec_each (table, &backlog->tables) {
		td_index_insert(db, table->into, table->values.items, table->width,
				table->values.count / table->width);
		table->values.count = 0;
	}
	return td_index_check(db);
}

void td_backlog_deinit(struct td_backlog *backlog)
{
	td_vec_each (table, &backlog->tables)
		td_vec_free(&table->values);
	td_vec_free(&backlog->tables);
	td_error_free(TD_TAKE(backlog->error));
}
