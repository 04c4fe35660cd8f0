#include "trace/kernel/query/kernel.h"

#include <string.h>

#include "base/text.h"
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
	td_index_each (
		row, db,
		"SELECT is_dump, lack, panic, ifnull(crashing_cpu, -1), version FROM kernel WHERE version BETWEEN ? AND ?",
		TD_OLDEST_INDEX_VERSION, TD_INDEX_VERSION) {
		kernel->is_outdated = td_index_u32(&row, 4) < TD_INDEX_VERSION;
		kernel->is_dump = td_index_u32(&row, 0);
		TD_TRY(td_index_copy_text(&row, 1, &kernel->lack));
		TD_TRY(td_index_copy_text(&row, 2, &kernel->panic));
		kernel->crashing_cpu = (int32_t)td_index_u64(&row, 3);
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
	td_writer_deinit(&kernel->scanned_filter);
	td_vec_free(&kernel->scanned_counts);
	free(kernel->lack);
	free(kernel->panic);
	free(kernel);
}

struct td_error *td_kernel_instance(const struct td_kernel *kernel, const char *name,
				    const struct td_flight_instance **ret)
{
	if (kernel->lack)
		return td_error_new(TD_CONFLICT, "the events cannot be read: %s", kernel->lack);
	// Only a named instance can outlive a reboot, and its addresses would get wrong names.
	if (kernel->is_outdated && kernel->is_dump && name && *name)
		return td_error_new(
			TD_CONFLICT,
			"an earlier version did not note which boot an instance is of; ask again when the trace's index has been rebuilt");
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

bool td_clock_counts_nanoseconds(const char *clock)
{
	static const char *const others[] = { "counter", "uptime", "x86-tsc", "ppc-tb" };
	for (size_t i = 0; i < TD_COUNT(others); i++)
		if (td_text_equal(clock, others[i]))
			return false;
	return true;
}

const struct td_flight_instance *td_kernel_panic_instance(struct td_kernel *kernel)
{
	const struct td_flight_instance *found = NULL;
	uint64_t latest = 0;
	if (!kernel->is_dump && !kernel->panic)
		return NULL;
	td_index_each (
		row, &kernel->db,
		"SELECT instance, latest_time, max(number) FROM chunks GROUP BY 1 ORDER BY 1") {
		if (td_index_u64(&row, 0) >= kernel->flight.instances.count)
			break;
		const struct td_flight_instance *instance =
			&kernel->flight.instances.items[td_index_u64(&row, 0)];
		// Only nanoseconds since this boot can be compared.
		bool is_comparable = td_clock_counts_nanoseconds(instance->clock) &&
				     !td_text_equal(instance->clock, "tai") && !instance->last_boot;
		uint64_t time = is_comparable ? td_index_u64(&row, 1) : 0;
		if (!found || time > latest) {
			found = instance;
			latest = time;
		}
	}
	return found;
}

bool td_kernel_buffer_totals(struct td_kernel *kernel, const struct td_flight_instance *instance,
			     const struct td_flight_cpu *cpu, struct td_buffer_totals *ret)
{
	td_index_each (row, &kernel->db,
		       "SELECT events, lost FROM buffer_totals WHERE instance = ? AND cpu = ?",
		       (uint64_t)(instance - kernel->flight.instances.items), cpu->id) {
		ret->events = td_index_u64(&row, 0);
		// Both count the same events, and a recording may have either.
		ret->overruns = TD_MAX(cpu->overruns, td_index_u64(&row, 1));
		return true;
	}
	return false;
}

struct td_error *td_kernel_read_log(struct td_kernel *kernel, char **ret)
{
	td_index_each (row, &kernel->db, "SELECT text FROM log")
		return td_index_copy_text(&row, 0, ret);
	return td_index_check(&kernel->db);
}
