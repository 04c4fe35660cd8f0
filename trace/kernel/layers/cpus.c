// The layer of CPUs: their registers, and the task that each was running.
#include <elf.h>
#include <stdio.h>
#include <sys/procfs.h>

#include "trace/kernel/dump/reader.h"
#include "trace/kernel/layers/layer.h"
#include "trace/kernel/layers/unwind.h"

// clang-format off
#define REGISTER(name) { #name, offsetof(struct td_registers, name) }
// clang-format on

static const struct {
	const char *name;
	size_t offset;
} saved[] = {
	REGISTER(rip), REGISTER(rsp), REGISTER(rflags), REGISTER(rax), REGISTER(rbx),
	REGISTER(rcx), REGISTER(rdx), REGISTER(rsi),	REGISTER(rdi), REGISTER(rbp),
	REGISTER(r8),  REGISTER(r9),  REGISTER(r10),	REGISTER(r11), REGISTER(r12),
	REGISTER(r13), REGISTER(r14), REGISTER(r15),	REGISTER(cs),  REGISTER(ss),
};

static bool is_in_mask(struct td_dump_reader *reader, const char *mask, uint32_t id)
{
	return td_dump_reader_u64(reader, td_dump_reader_symbol(reader, mask) + id / 64 * 8ul) >>
		       id % 64 &
	       1;
}

static struct td_error *find_cpus(struct td_machine *machine)
{
	struct td_dump_reader reader = { machine->dump };
	uint32_t count = td_dump_reader_u32(&reader, td_dump_reader_symbol(&reader, "nr_cpu_ids"));
	if (count > TD_DUMP_MAX_CPUS)
		return td_error_new(TD_INVALID, "the kernel claims to have %u CPUs", count);
	uint64_t queues = td_dump_reader_symbol(&reader, "runqueues");
	for (uint32_t id = 0; id < count; id++) {
		if (!is_in_mask(&reader, "__cpu_present_mask", id))
			continue;
		struct td_machine_cpu cpu = {
			.id = id,
			.is_online = is_in_mask(&reader, "__cpu_online_mask", id),
			.runqueue = queues + td_dump_reader_per_cpu_offset(&reader, id),
		};
		TD_TRY(td_dump_reader_finish(&reader));
		TD_TRY(td_vec_push(&machine->cpus, cpu));
	}
	return td_dump_reader_finish(&reader);
}

static size_t count_notes(struct td_dump *dump)
{
	uint32_t count = 0;
	while (count < TD_DUMP_MAX_CPUS && td_dump_register(dump, count, "rip", &(uint64_t){ 0 }))
		count++;
	return count;
}

static bool read_note(struct td_dump *dump, uint32_t note, struct td_registers *registers)
{
	for (size_t i = 0; i < TD_COUNT(saved); i++) {
		if (!td_dump_register(dump, note, saved[i].name,
				      (uint64_t *)((char *)registers + saved[i].offset)))
			return false;
	}
	return true;
}

// kdump has each CPU that still answers write a PRSTATUS note to a buffer of its own.
static bool read_crash_note(struct td_dump *dump, struct td_machine_cpu *cpu)
{
	struct td_dump_reader reader = { dump };
	uint64_t address =
		td_dump_reader_u64(&reader, td_dump_reader_symbol(&reader, "crash_notes")) +
		td_dump_reader_per_cpu_offset(&reader, cpu->id);
	Elf64_Nhdr header = { 0 };
	td_dump_reader_check(&reader, td_dump_read(dump, address, &header, sizeof(header)));
	address += sizeof(header) + (header.n_namesz + 3ul) / 4 * 4 +
		   offsetof(struct elf_prstatus, pr_reg);
	cpu->has_registers =
		header.n_type == NT_PRSTATUS && header.n_descsz == sizeof(struct elf_prstatus) &&
		td_dump_reader_check(&reader, td_dump_read(dump, address, &cpu->registers,
							   sizeof(cpu->registers)));
	td_error_free(reader.error);
	return cpu->has_registers;
}

// A note in the file does not name its CPU. Unless there is one for each CPU, or for each that is
// online, whose they are would be a guess.
static void assign_registers(struct td_machine *machine)
{
	bool is_from_kdump = false;
	td_vec_each (cpu, &machine->cpus)
		is_from_kdump |= read_crash_note(machine->dump, cpu);
	if (is_from_kdump)
		return;
	size_t notes = count_notes(machine->dump), online = 0;
	uint32_t next = 0;
	td_vec_each (cpu, &machine->cpus)
		online += cpu->is_online;
	td_vec_each (cpu, &machine->cpus) {
		if (notes == machine->cpus.count || (notes == online && cpu->is_online))
			cpu->has_registers = read_note(machine->dump, next++, &cpu->registers);
	}
}

static void write_registers(const struct td_registers *registers, struct td_json *json)
{
	td_json_begin_object(json, "registers");
	for (size_t i = 0; i < TD_COUNT(saved); i++) {
		uint64_t value;
		memcpy(&value, (const char *)registers + saved[i].offset, sizeof(value));
		td_json_address(json, saved[i].name, value);
	}
	td_json_end_object(json);
}

static void write_task(uint64_t tid, const char *name, struct td_json *json)
{
	td_json_begin_object(json, "task");
	td_json_u64(json, "id", tid);
	td_json_string(json, "name", name);
	td_json_end_object(json);
}

static const char *state_of(const struct td_machine_cpu *cpu, bool has_crashed)
{
	if (has_crashed)
		return "crashed";
	// A panic marks the CPUs that it stops as offline.
	if (!cpu->is_online && !cpu->has_registers)
		return "offline";
	if (!cpu->current)
		return NULL;
	return cpu->current == cpu->idle ? "idle" : "running";
}

static struct td_error *add_cpu(struct td_machine *machine, struct td_machine_cpu *cpu,
				bool has_crashed, struct td_layer_writer *writer)
{
	struct td_dump_reader reader = { machine->dump };
	cpu->current = td_dump_reader_get(&reader, cpu->runqueue, "rq.curr");
	cpu->idle = td_dump_reader_get(&reader, cpu->runqueue, "rq.idle");
	char name[16], task_name[64];
	uint64_t tid = td_dump_reader_get(&reader, cpu->current, "task_struct.pid");
	uint32_t pid = (uint32_t)td_dump_reader_get(&reader, cpu->current, "task_struct.tgid");
	td_dump_reader_text(&reader, cpu->current, "task_struct.comm", task_name,
			    sizeof(task_name));
	snprintf(name, sizeof(name), "cpu%u", cpu->id);
	struct td_layer_row row = { .id = cpu->id,
				    .pid = reader.error ? TD_NONE : pid,
				    .name = name,
				    .state = state_of(cpu, has_crashed) };
	struct td_json *json = td_layer_writer_begin(writer, &row);
	if (reader.error)
		td_json_null(json, "task");
	else
		write_task(tid, task_name, json);
	TD_TRY(td_layer_writer_lacks(writer, "task", td_dump_reader_finish(&reader)));
	if (cpu->has_registers) {
		write_registers(&cpu->registers, json);
		struct td_unwinding stack = { cpu->current, &cpu->registers };
		TD_TRY(td_layer_writer_lacks(writer, "frames",
					     td_unwind(&machine->orc, &stack, writer)));
	} else {
		td_json_null(json, "registers");
		TD_TRY(td_layer_writer_lacks(
			writer, "registers",
			td_error_new(TD_NOT_FOUND,
				     "the dump has none that are known to be this CPU's")));
	}
	return td_layer_writer_end(writer);
}

static struct td_error *read_cpus(struct td_machine *machine, struct td_layer_writer *writer)
{
	TD_TRY(find_cpus(machine));
	assign_registers(machine);
	struct td_dump_reader reader = { machine->dump };
	uint32_t crashed = td_dump_reader_u32(&reader, td_dump_reader_symbol(&reader, "panic_cpu"));
	if (reader.error)
		crashed = TD_NONE;
	td_error_free(reader.error);
	td_vec_each (cpu, &machine->cpus)
		TD_TRY(add_cpu(machine, cpu, cpu->id == crashed, writer));
	return NULL;
}

const struct td_layer td_cpus_layer = { "cpus", NULL, read_cpus };
