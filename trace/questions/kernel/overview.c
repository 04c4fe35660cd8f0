// /kernel and /kernel/log
#include "base/json.h"
#include "base/mask.h"
#include "trace/kernel/query/kernel.h"
#include "trace/questions/query.h"

static void write_instance(struct td_json *json, struct td_kernel *kernel,
			   const struct td_flight_instance *instance)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "name", instance->name);
	td_json_string(json, "tracer", instance->tracer);
	td_json_string(json, "clock", instance->clock);
	td_json_bool(json, "nanoseconds", td_clock_counts_nanoseconds(instance->clock));
	uint64_t events = 0, overruns = 0;
	td_json_begin_array(json, "cpus");
	td_vec_each (cpu, &instance->cpus) {
		struct td_buffer_totals totals;
		if (!td_kernel_buffer_totals(kernel, instance, cpu, &totals))
			continue;
		td_json_begin_object(json, NULL);
		td_json_u64(json, "cpu", cpu->id);
		td_json_u64(json, "events", totals.events);
		td_json_u64(json, "overruns", totals.overruns);
		td_json_end_object(json);
		events += totals.events;
		overruns += totals.overruns;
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
	td_json_string(&json, "panic", kernel->panic);
	td_json_u64_if(&json, "crashingCpu", kernel->crashing_cpu >= 0,
		       (uint64_t)kernel->crashing_cpu);
	const struct td_flight_instance *last = td_kernel_panic_instance(kernel);
	td_json_string(&json, "panicInstance", last ? last->name : NULL);
	td_json_begin_array(&json, "instances");
	td_vec_each (instance, &kernel->flight.instances)
		write_instance(&json, kernel, instance);
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_log(const struct td_query *query)
{
	struct td_kernel *kernel = query->kernel;
	TD_AUTO_FREE char *stored = NULL;
	TD_TRY(td_kernel_read_log(kernel, &stored));
	if (stored) {
		TD_AUTO_FREE char *log = NULL;
		TD_TRY_ALLOC(log, td_masked_log(stored));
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
