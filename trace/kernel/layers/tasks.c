// The layer of tasks: every thread that the kernel schedules, with its kernel stack.
#include <stdio.h>

#include "base/text.h"
#include "trace/kernel/dump/reader.h"
#include "trace/kernel/layers/layer.h"
#include "trace/kernel/layers/unwind.h"
#include "trace/kernel/layers/walk.h"

#define MAX_TASKS 500000
#define NAME_SIZE 64 // as in /proc

// These are macros, so no type information has them. They have not changed since Linux 4.14.
#define PF_KTHREAD 0x200000
#define TASK_REPORT 0x7f
#define TASK_IDLE 0x402
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000

struct goroutine_list {
	struct td_machine *machine;
	struct td_layer_writer *writer;
	struct td_map seen; // addresses of list nodes
	struct td_map cpu_by_task;
};

static void goroutine_list_deinit(struct goroutine_list *found)
{
	td_map_free(&found->seen);
	td_map_free(&found->cpu_by_task);
}

static const char *read_state(struct td_dump_reader *reader, uint64_t task)
{
	static const char *const by_highest_bit[] = { "S", "D", "T", "t", "X", "Z", "P" };
	const char *member = td_dump_has(reader->dump, "task_struct.__state") ?
				     "task_struct.__state" :
				     "task_struct.state";
	uint64_t state = td_dump_reader_get(reader, task, member);
	uint64_t reported =
		(state | td_dump_reader_get(reader, task, "task_struct.exit_state")) & TASK_REPORT;
	if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		return "D";
	if ((state & TASK_IDLE) == TASK_IDLE)
		return "I";
	return reported ? by_highest_bit[63 - __builtin_clzll(reported)] : "R";
}

// A worker's name goes on with the queue that it is working for (+), or last worked for (-).
static void add_work(struct td_dump_reader *reader, uint64_t worker, char name[NAME_SIZE])
{
	char work[NAME_SIZE];
	td_dump_reader_text(reader, worker, "worker.desc", work, sizeof(work));
	bool is_busy = td_dump_reader_get(reader, worker, "worker.current_work");
	size_t length = strlen(name);
	if (td_dump_reader_get(reader, worker, "worker.pool") && work[0])
		snprintf(name + length, NAME_SIZE - length, "%c%.62s", is_busy ? '+' : '-', work);
}

// Leaves `name` as it is where the kernel keeps no longer one, or that cannot be read.
static void lengthen_name(struct td_dump *dump, uint64_t task, char name[NAME_SIZE])
{
	struct td_dump_reader reader = { dump };
	char full[NAME_SIZE] = "";
	uint64_t kthread = td_dump_reader_get(&reader, task, "task_struct.worker_private");
	if (kthread)
		td_dump_reader_text(&reader, kthread, "kthread.full_name", full, sizeof(full));
	if (full[0])
		memcpy(name, full, sizeof(full));
	if (kthread && td_dump_reader_get(&reader, kthread, "kthread.threadfn") ==
			       td_dump_reader_symbol(&reader, "worker_thread"))
		add_work(&reader, td_dump_reader_get(&reader, kthread, "kthread.data"), name);
	td_error_free(reader.error);
}

static struct td_error *add_task(struct td_machine *machine, uint64_t address)
{
	struct td_dump_reader reader = { machine->dump };
	char name[NAME_SIZE];
	const char *cpu = td_dump_has(reader.dump, "task_struct.cpu") ?
				  "task_struct.cpu" :
				  "task_struct.thread_info.cpu";
	struct td_machine_task task = {
		.address = address,
		.tid = (uint32_t)td_dump_reader_get(&reader, address, "task_struct.pid"),
		.pid = (uint32_t)td_dump_reader_get(&reader, address, "task_struct.tgid"),
		.cpu = (uint32_t)td_dump_reader_get(&reader, address, cpu),
		.state = read_state(&reader, address),
		.is_kernel_thread =
			td_dump_reader_get(&reader, address, "task_struct.flags") & PF_KTHREAD,
	};
	if (td_dump_has(machine->dump, "task_struct.on_cpu"))
		task.is_running = td_dump_reader_get(&reader, address, "task_struct.on_cpu");
	// A kernel thread may have borrowed one.
	task.mm =
		task.is_kernel_thread ? 0 : td_dump_reader_get(&reader, address, "task_struct.mm");
	uint64_t parent = td_dump_reader_get(&reader, address, "task_struct.real_parent");
	td_dump_reader_text(&reader, address, "task_struct.comm", name, sizeof(name));
	TD_TRY(td_error_wrap(td_dump_reader_finish(&reader), "the task at %#lx", address));
	task.parent_pid = (uint32_t)td_dump_reader_get(&reader, parent, "task_struct.tgid");
	if (reader.error)
		task.parent_pid = TD_NONE;
	td_error_free(reader.error);
	if (task.is_kernel_thread)
		lengthen_name(machine->dump, address, name);
	TD_TRY(td_machine_intern(machine, name, &task.name));
	return td_vec_push(&machine->tasks, task);
}

static struct td_error *add_threads(struct goroutine_list *found, uint64_t leader)
{
	struct td_machine *machine = found->machine;
	size_t count = machine->tasks.count;
	TD_TRY(add_task(machine, leader));
	struct td_dump_reader reader = { machine->dump };
	struct td_list list = {
		.head = td_dump_reader_get(&reader, leader, "task_struct.signal") +
			td_dump_reader_offset(&reader, "signal_struct.thread_head"),
		.link = "task_struct.thread_node",
		.limit = MAX_TASKS,
		.seen = &found->seen,
	};
	TD_AUTO_VEC struct td_addresses threads = { 0 };
	uint32_t pid = machine->tasks.items[count].pid;
	struct td_error *err =
		td_dump_reader_finish(&reader) ?: td_walk_list(machine->dump, &list, &threads);
	TD_TRY(td_layer_writer_note(found->writer, pid, td_error_wrap(err, "the list of threads")));
	td_vec_each (thread, &threads)
		if (*thread != leader)
			TD_TRY(td_layer_writer_note(found->writer, pid,
						    add_task(machine, *thread)));
	return NULL;
}

static struct td_error *find_tasks(struct goroutine_list *found)
{
	struct td_machine *machine = found->machine;
	struct td_dump_reader reader = { machine->dump };
	struct td_list list = {
		.link = "task_struct.tasks",
		.limit = MAX_TASKS,
		.seen = &found->seen,
	};
	uint64_t first = td_dump_reader_symbol(&reader, "init_task");
	list.head = first + td_dump_reader_offset(&reader, list.link);
	TD_TRY(td_dump_reader_finish(&reader));
	// If the first task cannot be read, none can.
	TD_TRY(add_task(machine, first));
	TD_AUTO_VEC struct td_addresses leaders = { 0 };
	struct td_error *err =
		td_error_wrap(td_walk_list(machine->dump, &list, &leaders), "the list of tasks");
	if (err && !leaders.count)
		return err;
	TD_TRY(td_layer_writer_note(found->writer, TD_NONE, err));
	td_vec_each (leader, &leaders)
		TD_TRY(td_layer_writer_note(found->writer, TD_NONE, add_threads(found, *leader)));
	// The first task idles on one CPU. The list lacks those of the others.
	td_vec_each (cpu, &machine->cpus)
		if (cpu->idle && cpu->idle != first)
			TD_TRY(td_layer_writer_note(found->writer, TD_NONE,
						    add_task(machine, cpu->idle)));
	return NULL;
}

static int compare_tasks(const void *left, const void *right)
{
	const struct td_machine_task *a = left, *b = right;
	return TD_COMPARE(a->pid, b->pid)			      ?:
		       TD_COMPARE(a->tid != a->pid, b->tid != b->pid) ?:
		       TD_COMPARE(a->tid, b->tid)		      ?:
									TD_COMPARE(a->cpu, b->cpu);
}

static struct td_error *write_stack(struct goroutine_list *found, struct td_machine_task *task,
				    const struct td_machine_cpu *cpu)
{
	if (cpu && !cpu->has_registers)
		return td_error_new(TD_NOT_FOUND,
				    "it was running, and the dump lacks the registers of CPU %u",
				    cpu->id);
	if (!cpu && task->is_running)
		return td_error_new(TD_NOT_FOUND,
				    "it was on a CPU, but no run queue says on which");
	if (td_text_equal(task->state, "Z") && !cpu)
		return NULL; // its stack has been freed
	struct td_unwinding stack = { task->address, cpu ? &cpu->registers : NULL };
	struct td_error *err = td_unwind(&found->machine->orc, &stack, found->writer);
	task->has_user_registers = stack.has_user_registers;
	task->user_registers = stack.user_registers;
	return err;
}

static struct td_error *write_task(struct goroutine_list *found, struct td_machine_task *task)
{
	uint32_t at = td_map_get(&found->cpu_by_task, task->address);
	const struct td_machine_cpu *cpu = at == TD_NONE ? NULL : &found->machine->cpus.items[at];
	task->is_running |= cpu != NULL;
	struct td_layer_row row = { .id = task->tid,
				    .pid = task->pid,
				    .name = task->name,
				    .state = task->state,
				    .on_layer = td_cpus_layer.name,
				    .on_id = task->cpu };
	struct td_json *json = td_layer_writer_begin(found->writer, &row);
	td_json_u64(json, "cpu", task->cpu);
	td_json_bool(json, "running", task->is_running);
	td_json_u64_if(json, "parent", task->parent_pid != TD_NONE, task->parent_pid);
	td_json_bool(json, "kernelThread", task->is_kernel_thread);
	td_json_address(json, "address", task->address);
	TD_TRY(td_layer_writer_lacks(found->writer, "frames", write_stack(found, task, cpu)));
	return td_layer_writer_end(found->writer);
}

static struct td_error *read_tasks(struct td_machine *machine, struct td_layer_writer *writer)
{
	TD_CLEANUP(goroutine_list_deinit) struct goroutine_list found = { machine, writer };
	for (uint32_t i = 0; i < machine->cpus.count; i++)
		TD_TRY(td_map_put(&found.cpu_by_task, machine->cpus.items[i].current, i));
	TD_TRY(find_tasks(&found));
	td_vec_sort(&machine->tasks, compare_tasks);
	td_vec_each (task, &machine->tasks)
		TD_TRY(write_task(&found, task));
	return NULL;
}

const struct td_layer td_tasks_layer = { "tasks", &td_cpus_layer, read_tasks };
