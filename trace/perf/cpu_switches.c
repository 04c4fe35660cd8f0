// The CPUs' records are interleaved, and the spool takes one file at a time. So they wait in a
// scratch file, in runs of one CPU each.
#include "trace/perf/cpu_switches.h"

#include "trace/perf/switch_file.h"

#define RUN_BYTES (16 << 10)

struct run {
	uint64_t offset;
	size_t size;
};

struct cpu {
	struct td_writer out; // what is not in a run yet
	struct td_switch_file file;
	struct td_perf_record leaving; // a switch out that is held back, if it has a type
	TD_VEC(struct run) runs;
};

struct sorter {
	const struct td_perf_survey *survey;
	TD_VEC(struct cpu) cpus; // as in the bundle
	struct td_map cpu_by_id;
	int scratch_fd;
	uint64_t scratch_size;
};

static void sorter_deinit(struct sorter *sorter)
{
	td_vec_each (cpu, &sorter->cpus) {
		td_writer_deinit(&cpu->out);
		td_vec_free(&cpu->runs);
	}
	td_vec_free(&sorter->cpus);
	td_map_free(&sorter->cpu_by_id);
	td_closep(&sorter->scratch_fd);
}

static struct td_error *end_run(struct sorter *sorter, struct cpu *cpu)
{
	TD_TRY(td_writer_finish(&cpu->out));
	TD_TRY(td_error_wrap(td_write_all(sorter->scratch_fd, cpu->out.data, cpu->out.size),
			     "cannot store the upload"));
	TD_TRY(td_vec_push(&cpu->runs, (struct run){ sorter->scratch_size, cpu->out.size }));
	sorter->scratch_size += cpu->out.size;
	cpu->out.size = 0;
	return NULL;
}

static void let_leave(struct cpu *cpu)
{
	td_switch_file_add(&cpu->file, &cpu->leaving);
	cpu->leaving.type = 0;
}

// A task's own trace of the kernel goes on after its switch is recorded, up to an AUX record.
static void add(const struct td_perf_survey *survey, struct cpu *cpu,
		const struct td_perf_record *record)
{
	if (record->type == PERF_RECORD_AUX && record->tid == cpu->leaving.tid)
		cpu->leaving.sample.time_ns = record->sample.time_ns;
	let_leave(cpu);
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (is_switch && record->switches_out && survey->traces_kernel && !survey->is_system_wide)
		cpu->leaving = *record;
	else
		td_switch_file_add(&cpu->file, record);
}

static struct td_error *visit(void *context, const struct td_perf_record *record,
			      struct td_bytes payload)
{
	(void)payload;
	struct sorter *sorter = context;
	const struct td_perf_survey *survey = sorter->survey;
	uint32_t index = td_map_get(&sorter->cpu_by_id, record->sample.cpu);
	// Where the whole CPU is watched, a task's last switch is recorded, some time after its
	// exit.
	if (index == TD_NONE || !record->sample.time_ns ||
	    (record->type == PERF_RECORD_EXIT && survey->has_cpu_wide_switches))
		return NULL;
	struct td_perf_record renamed = *record;
	if (!record->tid && td_perf_traces_idle_tasks(survey))
		renamed.tid = TD_PERF_IDLE_TID + record->sample.cpu;
	struct cpu *cpu = &sorter->cpus.items[index];
	add(survey, cpu, &renamed);
	return cpu->out.size < RUN_BYTES ? NULL : end_run(sorter, cpu);
}

static struct td_error *store(struct cpu *cpu, struct td_bytes scratch, struct td_spool *spool,
			      char **ret_key)
{
	TD_TRY(td_spool_begin(spool, 0));
	size_t released = 0;
	td_vec_each (run, &cpu->runs) {
		td_perf_release_behind(scratch, scratch.data + run->offset, &released);
		TD_TRY(td_spool_write(spool,
				      (struct td_bytes){ scratch.data + run->offset, run->size }));
	}
	struct td_spooled file;
	TD_TRY(td_spool_end(spool, &file));
	TD_TRY_ALLOC(*ret_key, strdup(file.digest.hex));
	return NULL;
}

struct td_error *td_perf_cpu_switches_store(struct td_perf_file *file,
					    const struct td_perf_survey *survey,
					    struct td_spool *spool, struct td_bundle *bundle)
{
	TD_CLEANUP(sorter_deinit) struct sorter sorter = { survey, .scratch_fd = -1 };
	TD_TRY(td_spool_open_scratch(spool, &sorter.scratch_fd));
	TD_TRY(td_vec_resize(&sorter.cpus, bundle->cpus.count));
	for (uint32_t i = 0; i < sorter.cpus.count; i++) {
		struct cpu *cpu = &sorter.cpus.items[i];
		cpu->file = (struct td_switch_file){
			&cpu->out, .follows_tasks = !survey->is_system_wide || survey->traces_kernel
		};
		TD_TRY(td_map_put(&sorter.cpu_by_id, bundle->cpus.items[i].id, i));
	}
	TD_TRY(td_perf_file_walk(file, visit, &sorter));
	td_vec_each (cpu, &sorter.cpus) {
		let_leave(cpu);
		TD_TRY(end_run(&sorter, cpu));
	}

	TD_CLEANUP(td_file_unmap) struct td_bytes scratch = { 0 };
	TD_TRY(td_file_map(sorter.scratch_fd, &scratch));
	struct td_cpu *stored = bundle->cpus.items;
	td_vec_each (cpu, &sorter.cpus)
		TD_TRY(store(cpu, scratch, spool, &stored[cpu - sorter.cpus.items].switches_file));
	return NULL;
}
