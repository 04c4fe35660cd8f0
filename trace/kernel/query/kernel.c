#include "trace/kernel/query/kernel.h"

#include <string.h>

#include "trace/index/build.h"
#include "trace/kernel/index/stored_flight.h"
#include "trace/kernel/text/text.h"

bool td_index_is_of_kernel(struct td_index_db *db)
{
	TD_AUTO_ROW struct td_index_row row =
		td_index_prepare(db, "SELECT 1 FROM sqlite_schema WHERE name = 'kernel'");
	return td_index_next(&row);
}

struct td_error *td_kernel_open(struct td_index_db *index, struct td_kernel **ret)
{
	TD_CLEANUP(td_kernel_closep) struct td_kernel *kernel = NULL;
	TD_TRY_ALLOC(kernel, calloc(1, sizeof(*kernel)));
	kernel->db = *index;
	*index = (struct td_index_db){ 0 };
	struct td_index_db *db = &kernel->db;
	td_index_each (row, db, "SELECT is_dump FROM kernel WHERE version = ?", TD_INDEX_VERSION) {
		kernel->is_dump = td_index_u32(&row, 0);
		TD_TRY(td_flight_load(db, &kernel->flight));
		TD_TRY(td_printer_open(&kernel->flight, &kernel->printer));
		*ret = TD_TAKE(kernel);
		return NULL;
	}
	TD_TRY(td_index_check(db));
	return td_error_new(TD_CONFLICT, "the index is of another version, and must be rebuilt");
}

void td_kernel_close(struct td_kernel *kernel)
{
	td_printer_closep(&kernel->printer);
	td_flight_deinit(&kernel->flight);
	td_index_close(&kernel->db);
	free(kernel);
}

struct td_error *td_kernel_instance(struct td_kernel *kernel, const char *name,
				    const struct td_flight_instance **ret)
{
	td_index_each (row, &kernel->db, "SELECT lack FROM kernel WHERE lack IS NOT NULL")
		return td_error_new(TD_CONFLICT, "the events cannot be read: %s",
				    td_index_text(&row, 0));
	td_vec_each (instance, &kernel->flight.instances) {
		*ret = instance;
		if (strcmp(instance->name, name ?: "") == 0)
			return NULL;
	}
	if (!name)
		return td_error_new(TD_NOT_FOUND,
				    "the trace has no top instance; its warnings may say why");
	return td_error_new(TD_NOT_FOUND,
			    "the trace has no instance \"%.80s\"; its /kernel lists them", name);
}
