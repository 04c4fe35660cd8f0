// The layer of goroutines: finds the Go processes, and has go/ read each.
#include <string.h>

#include "base/text.h"
#include "trace/kernel/input.h"
#include "trace/kernel/layers/executable.h"
#include "trace/kernel/layers/go/runtime.h"
#include "trace/kernel/layers/layer.h"
#include "trace/kernel/layers/page_cache.h"

#define GO_BUILD_ID_NOTE 4
// Go's linker begins the data with this.
#define BUILD_INFO "\xff Go buildinf:"
// Where Go put its heap before 1.26.
#define HEAP_START UINT64_C(0xc000000000)

#define USER_PAGES "dump level 17 or 23 keeps user pages, but 31 does not"

struct go_process {
	uint64_t cache; // of its executable
	const struct td_machine_process *process;
};

struct pass {
	struct td_machine *machine;
	struct td_layer_writer *writer;
	TD_VEC(struct go_process) found;
	size_t unreadable;	// processes of which the dump has too little to tell
	struct td_error *first; // that spoiled a whole process
};

static void pass_deinit(struct pass *pass)
{
	td_vec_free(&pass->found);
	td_error_free(pass->first);
}

struct space {
	struct td_dump *dump;
	uint64_t page_table;
};

static struct td_error *read_space(void *context, uint64_t address, void *data, size_t size)
{
	const struct space *space = context;
	return td_dump_read_user(space->dump, space->page_table, address, data, size);
}

// The first page of the executable's data, which any running program has written to.
static struct td_error *read_data(struct td_dump *dump, const struct td_machine_process *process,
				  uint8_t page[TD_DUMP_PAGE_SIZE])
{
	uint64_t file = td_executable_mapping(process)->file;
	td_vec_each (mapping, &process->mappings)
		if (mapping->file == file && mapping->permissions[1] == 'w')
			return td_dump_read_user(dump, process->page_table, mapping->start, page,
						 TD_DUMP_PAGE_SIZE);
	return td_error_new(TD_NOT_FOUND, "its executable has no data");
}

// Which of the signs are left depends on the dump's level.
static bool is_go(struct pass *pass, const struct td_machine_process *process)
{
	struct td_dump *dump = pass->machine->dump;
	uint8_t page[TD_DUMP_PAGE_SIZE];
	bool has_header = td_executable_first_page(dump, process, page);
	if (has_header && td_executable_note(page, "Go\0", GO_BUILD_ID_NOTE).data)
		return true;
	TD_CLEANUP(td_error_freep) struct td_error *err = read_data(dump, process, page);
	if (!err && memmem(page, sizeof(page), BUILD_INFO, strlen(BUILD_INFO)))
		return true;
	td_vec_each (mapping, &process->mappings)
		if (mapping->start == HEAP_START && !mapping->file)
			return true;
	pass->unreadable += !has_header && err;
	return false;
}

// Gives a copy of `err`, which may be NULL, as the reason why a process has no rows.
static struct td_error *note(struct pass *pass, const struct td_machine_process *process,
			     const struct td_error *err)
{
	if (!err)
		return NULL;
	struct td_error *copy = td_error_new(err->code, "process %u (%s): %s", process->pid,
					     process->executable ?: "unnamed", err->message);
	if (!pass->first)
		pass->first = td_error_new(copy->code, "%s", copy->message);
	return td_layer_writer_note(pass->writer, process->pid, copy);
}

// No executable would help without the process's own memory, so none is asked for then.
static struct td_error *check_memory(struct td_dump *dump, const struct td_machine_process *process)
{
	struct td_error *err = NULL;
	for (size_t i = 0; i < process->thread_count; i++) {
		const struct td_machine_task *thread = &process->threads[i];
		if (!thread->has_user_registers)
			continue;
		td_error_free(err);
		err = td_dump_read_user(dump, process->page_table, thread->user_registers.rsp,
					&(char){ 0 }, 1);
		if (!err)
			break;
	}
	return td_error_wrap(err, "its memory is missing (" USER_PAGES ")");
}

static struct td_error *find_processes(struct pass *pass)
{
	struct td_dump *dump = pass->machine->dump;
	td_vec_each (process, &pass->machine->processes) {
		const struct td_machine_mapping *mapping = td_executable_mapping(process);
		if (!mapping || !is_go(pass, process))
			continue;
		TD_CLEANUP(td_error_freep) struct td_error *err = check_memory(dump, process);
		struct go_process found = { td_page_cache_of(dump, mapping->file), process };
		TD_TRY(err ? note(pass, process, err) : td_vec_push(&pass->found, found));
	}
	return NULL;
}

static struct td_error *read_process(struct pass *pass, const struct td_machine_process *process,
				     const struct td_executable *executable,
				     const struct td_go_program *program)
{
	struct space space = { pass->machine->dump, process->page_table };
	uint64_t first_page =
		executable->debug->first_load_address & ~(uint64_t)(TD_DUMP_PAGE_SIZE - 1);
	struct td_go_process go = {
		.process = process,
		.program = program,
		.executable = executable->code,
		.module = process->executable ? td_base_name(process->executable) : NULL,
		.bias = td_executable_mapping(process)->start - first_page,
		.read = read_space,
		.context = &space,
	};
	TD_CLEANUP(td_error_freep) struct td_error *err = td_go_write_goroutines(&go, pass->writer);
	return note(pass, process, err);
}

// Reads all processes that run the same executable as `first`, and strikes them off.
static struct td_error *read_alike(struct pass *pass, struct go_process *first)
{
	TD_CLEANUP(td_executable_close) struct td_executable executable = { 0 };
	TD_CLEANUP(td_go_program_deinit) struct td_go_program program = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_executable_open(pass->machine, first->process, &executable) ?:
				       td_go_program_init(&program, executable.debug);
	for (struct go_process *each = first; each <= td_vec_last(&pass->found); each++) {
		if (!each->process || each->cache != first->cache)
			continue;
		const struct td_machine_process *process = TD_TAKE(each->process);
		TD_TRY(err ? note(pass, process, err) :
			     read_process(pass, process, &executable, &program));
	}
	return NULL;
}

static struct td_error *read_goroutines(struct td_machine *machine, struct td_layer_writer *writer)
{
	TD_CLEANUP(pass_deinit) struct pass pass = { machine, writer };
	TD_TRY(find_processes(&pass));
	size_t executables = 0;
	td_vec_each (found, &pass.found) {
		if (!found->process)
			continue;
		if (executables++ < TD_MAX_EXECUTABLES)
			TD_TRY(read_alike(&pass, found));
		else
			TD_TRY(td_layer_writer_note(writer, found->process->pid,
						    td_error_new(TD_TOO_LARGE,
								 "only %d Go executables are read",
								 TD_MAX_EXECUTABLES)));
	}
	if (!writer->size_bytes && pass.first)
		return TD_TAKE(pass.first);
	if (!pass.unreadable)
		return writer->size_bytes ?
			       NULL :
			       td_error_new(TD_NOT_FOUND, "no process is a Go program");
	struct td_error *err = td_error_new(
		TD_NOT_FOUND,
		"the dump has too few user pages to tell whether %zu processes are Go programs; " USER_PAGES,
		pass.unreadable);
	return writer->size_bytes ? td_layer_writer_note(writer, TD_NONE, err) : err;
}

const struct td_layer td_goroutines_layer = { "goroutines", &td_processes_layer, read_goroutines };
