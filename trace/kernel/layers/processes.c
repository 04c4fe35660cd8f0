// The layer of user processes: their threads, command lines and mappings.
#include "base/text.h"
#include "trace/kernel/dump/reader.h"
#include "trace/kernel/layers/layer.h"
#include "trace/kernel/layers/mappings.h"

#define MAX_COMMAND_LINE_BYTES 32768

// The leader may have exited before the other threads.
static uint64_t find_mm(const struct td_machine_process *process)
{
	for (size_t i = 0; i < process->thread_count; i++) {
		if (process->threads[i].mm)
			return process->threads[i].mm;
	}
	return 0;
}

static struct td_error *read_arguments(struct td_dump *dump, uint64_t page_table, uint64_t start,
				       char *text, size_t size)
{
	if (size)
		TD_TRY(td_dump_translate(dump, page_table, start, &(uint64_t){ 0 }));
	return td_error_wrap(
		td_dump_read_user(dump, page_table, start, text, size),
		"it is in user pages, which makedumpfile drops at dump level 31 and keeps at 17");
}

static struct td_error *write_command_line(struct td_dump *dump, uint64_t mm,
					   struct td_machine_process *process, struct td_json *json)
{
	struct td_dump_reader reader = { dump };
	process->page_table = td_dump_reader_get(&reader, mm, "mm_struct.pgd");
	uint64_t start = td_dump_reader_get(&reader, mm, "mm_struct.arg_start");
	uint64_t end = td_dump_reader_get(&reader, mm, "mm_struct.arg_end");
	size_t size = end > start ? TD_MIN(end - start, MAX_COMMAND_LINE_BYTES) : 0;
	char text[MAX_COMMAND_LINE_BYTES + 1];
	struct td_error *err = td_dump_reader_finish(&reader) ?:
				       read_arguments(dump, process->page_table, start, text, size);
	if (err) {
		td_json_null(json, "commandLine");
		return err;
	}
	bool is_cut = end > start + size;
	text[size] = '\0';
	td_json_begin_array(json, "commandLine");
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		td_json_string(json, NULL, text + at);
	td_json_end_array(json);
	return is_cut ? td_error_new(TD_TOO_LARGE, "only the first %d bytes are kept",
				     MAX_COMMAND_LINE_BYTES) :
			NULL;
}

static struct td_error *find_executable(struct td_machine *machine, uint64_t mm,
					struct td_machine_process *process)
{
	struct td_dump_reader reader = { machine->dump };
	process->executable_file = td_dump_reader_get(&reader, mm, "mm_struct.exe_file");
	if (!process->executable_file)
		return td_dump_reader_finish(&reader);
	return td_file_path(machine, process->executable_file, &process->executable);
}

static void write_mappings(const struct td_machine_process *process, struct td_json *json)
{
	td_json_begin_array(json, "mappings");
	td_vec_each (mapping, &process->mappings) {
		td_json_begin_object(json, NULL);
		td_json_address(json, "start", mapping->start);
		td_json_address(json, "end", mapping->end);
		td_json_string(json, "permissions", mapping->permissions);
		td_json_address(json, "offset", mapping->offset);
		td_json_string(json, "path", mapping->path);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

// User stacks are not unwound: the one frame is where the main thread is in user code.
static void write_position(const struct td_machine_process *process, struct td_layer_writer *writer)
{
	if (!process->threads->has_user_registers)
		return;
	struct td_layer_frame frame = { process->threads->user_registers.rip };
	td_vec_each (mapping, &process->mappings)
		if (mapping->start <= frame.address && frame.address < mapping->end &&
		    mapping->path)
			frame.module = td_base_name(mapping->path);
	td_layer_writer_frame(writer, &frame);
}

static struct td_error *write_process(struct td_machine *machine,
				      struct td_machine_process *process,
				      struct td_layer_writer *writer)
{
	const struct td_machine_task *leader = process->threads;
	struct td_layer_row row = { .id = process->pid,
				    .pid = process->pid,
				    .name = leader->name,
				    .state = leader->state,
				    .on_layer = td_tasks_layer.name,
				    .on_id = leader->tid };
	struct td_json *json = td_layer_writer_begin(writer, &row);
	td_json_u64_if(json, "parent", leader->parent_pid != TD_NONE, leader->parent_pid);
	bool is_running = false;
	td_json_begin_array(json, "threads");
	for (size_t i = 0; i < process->thread_count; i++) {
		td_json_u64(json, NULL, process->threads[i].tid);
		is_running |= process->threads[i].is_running;
	}
	td_json_end_array(json);
	td_json_bool(json, "running", is_running);
	uint64_t mm = find_mm(process);
	if (mm) {
		TD_TRY(td_layer_writer_lacks(writer, "commandLine",
					     write_command_line(machine->dump, mm, process, json)));
		TD_TRY(td_layer_writer_lacks(writer, "executable",
					     find_executable(machine, mm, process)));
		TD_TRY(td_layer_writer_lacks(writer, "mappings",
					     td_mappings_read(machine, mm, process)));
	} else {
		td_json_null(json, "commandLine");
		TD_TRY(td_layer_writer_lacks(
			writer, "commandLine",
			td_error_new(TD_NOT_FOUND, "the process has exited, and has no memory")));
	}
	td_json_string(json, "executable", process->executable);
	write_mappings(process, json);
	write_position(process, writer);
	return td_layer_writer_end(writer);
}

static struct td_error *read_processes(struct td_machine *machine, struct td_layer_writer *writer)
{
	td_vec_each (task, &machine->tasks) {
		if (task->is_kernel_thread || !task->pid)
			continue;
		if (!machine->processes.count || td_vec_last(&machine->processes)->pid != task->pid)
			TD_TRY(td_vec_push(&machine->processes,
					   (struct td_machine_process){ task->pid, task }));
		td_vec_last(&machine->processes)->thread_count++;
	}
	td_vec_each (process, &machine->processes)
		TD_TRY(write_process(machine, process, writer));
	return NULL;
}

const struct td_layer td_processes_layer = { "processes", &td_tasks_layer, read_processes };
