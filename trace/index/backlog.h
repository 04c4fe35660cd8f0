// Rows of integers that wait to be written, so that one thread may make them and another write
// them. Like a database, it remembers its first failure. All zeroes is an empty one.
#pragma once

#include "trace/index/database.h"

struct td_backlog {
	TD_VEC(struct td_backlog_table) tables;
	struct td_error *error;
};

void td_backlog_append(struct td_backlog *backlog, const char *into, const uint64_t *values,
		       size_t count);
// One row for td_index_insert().
#define td_backlog_add(backlog, into, ...)                                  \
	td_backlog_append(backlog, into, (const uint64_t[]){ __VA_ARGS__ }, \
			  sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

// Writes the rows, and forgets them.
TD_MUST_USE struct td_error *td_backlog_write(struct td_backlog *backlog, struct td_index_db *db);
void td_backlog_deinit(struct td_backlog *backlog);
