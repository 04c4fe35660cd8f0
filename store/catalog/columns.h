// The columns of a trace that hold a list or a struct, as JSON text.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/record.h"

// Each gives a text for the caller to free, or else fails the transaction.
char *td_column_of_warnings(struct td_tx *tx, const struct td_warnings *warnings);
char *td_column_of_cpu_info(struct td_tx *tx, const struct td_trace_record *record);
char *td_column_of_cpus(struct td_tx *tx, const struct td_trace_record *record);
// Without the facts that have columns of their own.
char *td_column_of_recording(struct td_tx *tx, const struct td_trace_record *record);

// A damaged text adds a warning and fails nothing, so that its trace can still be found and
// deleted.
void td_column_read_warnings(const struct td_row *row, int column, struct td_warnings *ret);
void td_column_read_cpu_info(const struct td_row *row, int column, struct td_trace_record *ret);
void td_column_read_cpus(const struct td_row *row, int column, struct td_trace_record *ret);
void td_column_read_recording(const struct td_row *row, int column, struct td_trace_record *ret);
