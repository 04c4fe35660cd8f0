// /kernel and /kernel/log
#include "base/mask.h"
#include "trace/kernel/query/kernel.h"
#include "trace/questions/query.h"

static void write_instance(struct td_json *json, struct td_kernel *kernel, size_t number)
{
	const struct td_flight_instance *instance = &kernel->flight.instances.items[number];
	td_json_begin_object(json, NULL);
	td_json_string(json, "name", instance->name);
	td_json_string(json, "tracer", instance->tracer);
	td_json_string(json, "clock", instance->clock);
	uint64_t events = 0, overruns = 0;
	td_json_begin_array(json, "cpus");
	td_vec_each (cpu, &instance->cpus) {
		td_index_each (
			row, &kernel->db,
			"SELECT events, lost FROM buffer_totals WHERE instance = ? AND cpu = ?",
			number, cpu->id) {
			// Both count the same events, and a recording may have either.
			uint64_t lost = TD_MAX(cpu->overruns, td_index_u64(&row, 1));
			td_json_begin_object(json, NULL);
			td_json_u64(json, "cpu", cpu->id);
			td_json_u64(json, "events", td_index_u64(&row, 0));
			td_json_u64(json, "overruns", lost);
			td_json_end_object(json);
			events += td_index_u64(&row, 0);
			overruns += lost;
		}
	}
	td_json_end_array(json);
	td_json_u64(json, "events", events);
	td_json_u64(json, "overruns", overruns);
	td_json_end_object(json);
}

static struct td_error *answer_kernel(const struct td_query *query)
{
	struct td_kernel *kernel = query->kernel;
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "release", kernel->flight.release);
	td_index_each (row, &kernel->db, "SELECT panic, crashing_cpu FROM kernel") {
		td_json_string(&json, "panic", td_index_text(&row, 0));
		td_json_raw(&json, "crashingCpu", td_index_text(&row, 1) ?: "null");
	}
	td_json_begin_array(&json, "instances");
	for (size_t i = 0; i < kernel->flight.instances.count; i++)
		write_instance(&json, kernel, i);
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_log(const struct td_query *query)
{
	struct td_kernel *kernel = query->kernel;
	td_index_each (row, &kernel->db, "SELECT text FROM log WHERE text IS NOT NULL") {
		TD_AUTO_FREE char *log = NULL;
		TD_TRY_ALLOC(log, td_masked_log(td_index_text(&row, 0)));
		td_write_text(query->out, log);
		return NULL;
	}
	return td_error_new(
		TD_NOT_FOUND,
		kernel->is_dump ?
			"the kernel's log could not be read; the trace's warnings say why" :
			"an ftrace recording does not hold the kernel's log; a dump does");
}

const struct td_question td_kernel_question = {
	.path = "/v1/traces/{id}/kernel",
	.formats = TD_CHOICES("json"),
	.on_kernel = answer_kernel,
};

const struct td_question td_log_question = {
	.path = "/v1/traces/{id}/kernel/log",
	.formats = TD_CHOICES("text"),
	.on_kernel = answer_log,
};
