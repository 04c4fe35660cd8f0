#include "tests/unit/kit/fake_kernel.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/procfs.h>

#include "base/text.h"
#include "trace/index/build.h"
#include "trace/kernel/dump/internal.h"
#include "trace/kernel/layers/layers.h"
#include "trace/kernel/query/kernel.h"
#include "trace/questions/kernel/layers.h"

#define AT(part) FAKE_AT(kernel, part)

enum { LEAF_NODE = 5, RANGE_NODE, ARANGE_NODE };

// clang-format off
#define MEMBER(path, type, member, ...) \
	{ path, { offsetof(struct fake_##type, member), sizeof(((struct fake_##type *)0)->member), __VA_ARGS__ } }
#define TASK(path, ...) MEMBER("task_struct." path, task, __VA_ARGS__)
#define MM(path, ...) MEMBER("mm_struct." path, mm, __VA_ARGS__)
#define VMA(path, ...) MEMBER("vm_area_struct.vm_" path, vma, __VA_ARGS__)
#define ORC(member, ...) MEMBER("orc_entry." #member, orc, member, __VA_ARGS__)

// Offsets are from the start of the outermost structure.
static const struct {
	const char *path;
	struct td_dump_member layout;
} members[] = {
	MEMBER("list_head.next", list, next), MEMBER("list_head.prev", list, prev),
	MEMBER("rq.curr", queue, current), MEMBER("rq.idle", queue, idle),
	TASK("comm", comm, 16), TASK("pid", pid), TASK("tgid", tgid), TASK("thread_info.cpu", cpu),
	TASK("__state", state), TASK("exit_state", exit_state), TASK("flags", flags),
	TASK("mm", mm), TASK("real_parent", parent), TASK("signal", signal),
	TASK("worker_private", kthread), TASK("thread.sp", sp), TASK("ret_stack", ret_stack),
	TASK("on_cpu", on_cpu), TASK("tasks", tasks), TASK("thread_node", thread_node),
	MEMBER("signal_struct.thread_head", task, thread_head),
	MEMBER("kthread.data", kthread, data), MEMBER("kthread.threadfn", kthread, function),
	MEMBER("kthread.full_name", kthread, name), MEMBER("worker.pool", kthread, pool),
	MEMBER("worker.current_work", kthread, work), MEMBER("worker.desc", kthread, description, 8),
	{ "inactive_task_frame", { 0, 16 } }, { "inactive_task_frame.bp", { 0, 8 } },
	{ "inactive_task_frame.ret_addr", { 8, 8 } },
	MEMBER("ftrace_ret_stack.ret", graph_record, ret),
	MEMBER("ftrace_ret_stack.retp", graph_record, retp),
	{ "orc_entry", { 0, sizeof(struct fake_orc) } }, ORC(type), ORC(sp_reg), ORC(bp_reg), ORC(end),
	ORC(sp_offset, .is_signed = true), ORC(bp_offset, .is_signed = true),
	MM("mm_mt", root), MM("mmap", first), MM("pgd", pgd), MM("arg_start", arg_start),
	MM("arg_end", arg_end), MM("exe_file", file), MM("start_brk", start_brk), MM("brk", brk),
	MM("start_stack", stack), { "maple_tree.ma_root", { 0, 8 } },
	MEMBER("maple_range_64.pivot", node, pivot), MEMBER("maple_range_64.slot", node, slot),
	MEMBER("maple_arange_64.pivot", node, pivot), MEMBER("maple_arange_64.slot", node, slot),
	VMA("mm", mm), VMA("start", start), VMA("end", end), VMA("flags", flags), VMA("file", file),
	VMA("pgoff", pgoff), VMA("ops", operations), VMA("next", next),
	MEMBER("file.f_path.dentry", file, dentry), MEMBER("file.f_path.mnt", file, mount),
	MEMBER("dentry.d_name.name", dentry, name), MEMBER("dentry.d_parent", dentry, parent),
	MEMBER("dentry.d_op", dentry, operations), MEMBER("dentry.d_hash.pprev", dentry, hashed),
	MEMBER("mount.mnt_parent", mount, parent), MEMBER("mount.mnt_mountpoint", mount, mountpoint),
	MEMBER("mount.mnt", mount, root), { "mount.mnt.mnt_root", { 0, 8 } },
};
// clang-format on

// A type's id is the row of a path that begins with it, and the length of that beginning.
static bool find_path(const struct fake_kernel *kernel, const char *path, struct td_dump_type *ret)
{
	if (td_text_equal(path, kernel->absent_path) ||
	    td_text_equal(path, kernel->is_old ? "mm_struct.mm_mt" : "orc_entry.end"))
		return false;
	size_t length = strlen(path);
	for (size_t i = 0; i < TD_COUNT(members); i++) {
		if (!td_starts_with(members[i].path, path) || !strchr(".", members[i].path[length]))
			continue;
		*ret = (struct td_dump_type){ i << 8 | length };
		if (!members[i].path[length])
			ret->layout = members[i].layout;
		return true;
	}
	return false;
}

static bool next_struct(void *kernel, const char *name, uint32_t *cursor, struct td_dump_type *ret)
{
	return !(*cursor)++ && find_path(kernel, name, ret);
}

static bool find_member(void *kernel, uint64_t parent, const char *name, struct td_dump_type *ret)
{
	TD_AUTO_FREE char *path =
		td_format("%.*s.%s", (int)(parent & 0xff), members[parent >> 8].path, name);
	return find_path(kernel, path, ret);
}

static bool find_enum(void *kernel, const char *name, int64_t *ret)
{
	(void)kernel;
	*ret = td_text_equal(name, "maple_leaf_64")  ? LEAF_NODE :
	       td_text_equal(name, "maple_range_64") ? RANGE_NODE :
						       ARANGE_NODE;
	return true;
}

static void release(void *kernel)
{
	(void)kernel;
}

static void append(struct fake_kernel *kernel, uint64_t head, uint64_t node)
{
	char *memory = (char *)&kernel->memory;
	struct fake_list *first = (struct fake_list *)(memory + (head - FAKE_BASE));
	uint64_t last = first->prev ?: head;
	((struct fake_list *)(memory + (last - FAKE_BASE)))->next = node;
	*(struct fake_list *)(memory + (node - FAKE_BASE)) = (struct fake_list){ last, head };
	first->prev = node;
}

static void init_code(struct fake_kernel *kernel)
{
	struct fake_memory *memory = &kernel->memory;
	uint8_t call = kernel->is_old ? 0 : 2;
	for (size_t i = 0; i < FAKE_FUNCTIONS; i++)
		memory->orc_addresses[i] = (int32_t)(AT(code[i]) - AT(orc_addresses[i]));
	memory->orc[FAKE_SCHEDULE] = (struct fake_orc){
		.bp_offset = 0, .sp_offset = 8, .type = call, .sp_reg = TD_ORC_SP
	};
	memory->orc[FAKE_READ] = (struct fake_orc){ .bp_offset = -16,
						    .sp_offset = 16,
						    .type = call,
						    .sp_reg = TD_ORC_SP,
						    .bp_reg = TD_ORC_PREV_SP };
	memory->orc[FAKE_ENTRY] = (struct fake_orc){
		.bp_offset = 0, .sp_offset = 0, .type = call + 1, .sp_reg = TD_ORC_SP
	};
	memory->orc[FAKE_FORK] = (struct fake_orc){ .type = !kernel->is_old, .end = 1 };
}

// Each is in schedule(). A user's came through read() and entry(), and the others from fork().
static void init_stack(struct fake_kernel *kernel, size_t i)
{
	struct fake_task *task = &kernel->memory.tasks[i];
	task->sp = AT(tasks[i].stack);
	task->stack[1] = AT(code[FAKE_SCHEDULE][4]);
	task->stack[2] = AT(code[task->mm ? FAKE_READ : FAKE_FORK][8]);
	// The call is its last instruction.
	task->stack[4] = AT(code[FAKE_ENTRY + 1]);
	struct td_registers user = { .rip = 0x400000 + task->pid, .cs = 0x33 };
	memcpy(&task->stack[5], &user, sizeof(user));
}

static void init_tasks(struct fake_kernel *kernel)
{
	struct fake_memory *memory = &kernel->memory;
	const uint32_t kthread = 0x200000;
	const struct fake_task tasks[FAKE_TASKS] = {
		{ "swapper/0", .flags = kthread },
		{ "swapper/1", .cpu = 1, .flags = kthread },
		{ "init", 1, 1, 1, .on_cpu = 1, .mm = AT(mm) },
		{ "helper", 9, 1, .state = 0x2001, .mm = AT(mm), .ret_stack = AT(graph) },
		{ "kworker/u1024:1", 5, 5, 0, 0x402, .flags = kthread, .kthread = AT(kthread) },
		{ "gone", 7, 7, .state = 0x80, .exit_state = 0x20 },
	};
	memcpy(memory->tasks, tasks, sizeof(tasks));
	for (size_t i = 0; i < FAKE_TASKS; i++) {
		size_t leader = i == FAKE_THREAD ? FAKE_INIT : i;
		memory->tasks[i].parent = AT(tasks[i == FAKE_ZOMBIE ? FAKE_INIT : FAKE_IDLE0]);
		memory->tasks[i].signal = AT(tasks[leader]);
		append(kernel, AT(tasks[leader].thread_head), AT(tasks[i].thread_node));
		if (i == leader && i >= FAKE_INIT)
			append(kernel, AT(tasks[FAKE_IDLE0].tasks), AT(tasks[i].tasks));
		init_stack(kernel, i);
	}
	uint64_t *slot = &memory->tasks[FAKE_THREAD].stack[2];
	memory->graph[1] = (struct fake_graph_record){ *slot, 0, AT(tasks[FAKE_THREAD].stack[2]) };
	*slot = AT(code[FAKE_TRAMPOLINE]);
	memory->kthread = (struct fake_kthread){ .data = AT(kthread),
						 .function = AT(code[FAKE_READ][31]),
						 .name = AT(kthread.text),
						 .pool = 1,
						 .work = 0,
						 .description = "events",
						 .text = "kworker/u1024:123" };
}

// The executable is /mnt/sh, where a file system is mounted on /mnt.
static void init_files(struct fake_kernel *kernel)
{
	struct fake_memory *memory = &kernel->memory;
	static const char names[][8] = { "/", "mnt", "/", "sh" };
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		memory->dentries[i] = (struct fake_dentry){ AT(dentries[i].text),
							    AT(dentries[i & 2]), .hashed = 1 };
		memcpy(memory->dentries[i].text, names[i], sizeof(names[i]));
	}
	memory->mounts[0] = (struct fake_mount){ AT(mounts[0]), 0, AT(dentries[0]) };
	memory->mounts[1] = (struct fake_mount){ AT(mounts[0]), AT(dentries[1]), AT(dentries[2]) };
	memory->file = (struct fake_file){ AT(dentries[3]), AT(mounts[1].root) };
}

static void init_address_space(struct fake_kernel *kernel)
{
	struct fake_memory *memory = &kernel->memory;
	memory->page_table[0] = 1;
	memory->page_table[1] = 0x1001;
	memcpy(memory->arguments, "sh\0-c\0\0a b", 11);
	memory->mm = (struct fake_mm){ .root = AT(nodes[0]) | ARANGE_NODE << 3 | 2,
				       .first = AT(vmas[0]),
				       .pgd = AT(page_table),
				       .arg_start = 0x1000,
				       .arg_end = 0x1000 + 11,
				       .file = AT(file),
				       .start_brk = 0x500000,
				       .brk = 0x500010,
				       .stack = 0x700800 };
	memory->vmas[0] = (struct fake_vma){ .mm = AT(mm),
					     .end = 0x401000,
					     .start = 0x400000,
					     .flags = 5,
					     .file = AT(file),
					     .pgoff = 2,
					     .operations = 0,
					     .next = AT(vmas[1]) };
	memory->vmas[1] = (struct fake_vma){
		.mm = AT(mm), .end = 0x501000, .start = 0x500000, .flags = 3, .next = AT(vmas[2])
	};
	memory->vmas[2] = (struct fake_vma){
		.mm = AT(mm), .end = 0x701000, .start = 0x700000, .flags = 0x83
	};
	memory->nodes[0] = (struct fake_node){
		{ AT(nodes[1]) | LEAF_NODE << 3, AT(nodes[2]) | LEAF_NODE << 3 },
		{ 0x500fff, UINT64_MAX },
	};
	memory->nodes[1] = (struct fake_node){ { 0, AT(vmas[0]), 0, AT(vmas[1]) },
					       { 0x3fffff, 0x400fff, 0x4fffff } };
	// Its last slot is stale.
	memory->nodes[2] = (struct fake_node){ { 0, AT(vmas[2]), 0, AT(vmas[0]) },
					       { 0x6fffff, 0x700fff, UINT64_MAX } };
}

void fake_kernel_init(struct fake_kernel *kernel, bool is_old)
{
	*kernel = (struct fake_kernel){
		.memory = { .cpu_count = 2, .panic_cpu = 1, .present = 3, .online = 2 },
		.note_count = 2,
		.is_old = is_old,
	};
	kernel->memory.crash_notes = AT(queues[0].crash_note);
	kernel->memory.per_cpu_offset[1] = sizeof(struct fake_queue);
	for (size_t cpu = 0; cpu < 2; cpu++) {
		size_t task = cpu ? FAKE_INIT : FAKE_IDLE0;
		kernel->memory.queues[cpu] = (struct fake_queue){ AT(tasks[cpu]), AT(tasks[task]) };
		kernel->notes[cpu] = (struct td_registers){ .rip = AT(code[FAKE_SCHEDULE]),
							    .rsp = AT(tasks[task].stack[2]),
							    .rax = 0xa0 + cpu };
	}
	init_code(kernel);
	init_tasks(kernel);
	init_files(kernel);
	init_address_space(kernel);
}

static void write_note(struct td_writer *out, const char *name, uint32_t type, const void *data,
		       uint32_t size)
{
	Elf64_Nhdr header = { (uint32_t)strlen(name) + 1, size, type };
	td_write(out, &header, sizeof(header));
	td_write(out, name, header.n_namesz);
	td_write(out, "\0\0\0", -out->size % 4);
	td_write(out, data, size);
	td_write(out, "\0\0\0", -out->size % 4);
}

static struct td_error *write_core(const struct fake_kernel *kernel, int fd)
{
	static const char info[] =
		"OSRELEASE=6.1.0\nPAGESIZE=4096\nNUMBER(phys_base)=0\nNUMBER(KERNEL_IMAGE_SIZE)=1073741824\n";
	TD_AUTO_WRITER struct td_writer notes = { 0 };
	for (unsigned i = 0; i < kernel->note_count; i++) {
		struct elf_prstatus status = { 0 };
		memcpy(status.pr_reg, &kernel->notes[i], sizeof(kernel->notes[i]));
		write_note(&notes, "CORE", NT_PRSTATUS, &status, sizeof(status));
	}
	write_note(&notes, "VMCOREINFO", 0, info, sizeof(info) - 1);
	TD_TRY(td_writer_finish(&notes));
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr notes, memory;
	} head = {
		{ .e_ident = ELFMAG "\2\1\1",
		  ET_CORE,
		  EM_X86_64,
		  EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  sizeof(Elf64_Phdr),
		  2 },
		{ PT_NOTE, .p_offset = sizeof(head), .p_filesz = notes.size },
		{ PT_LOAD, 0, sizeof(head) + notes.size, FAKE_BASE, 0, sizeof(kernel->memory),
		  sizeof(kernel->memory) },
	};
	TD_TRY(td_sink_fd(&fd, &head, sizeof(head)));
	TD_TRY(td_sink_fd(&fd, notes.data, notes.size));
	return td_sink_fd(&fd, &kernel->memory, sizeof(kernel->memory));
}

static struct td_error *add_symbols(const struct fake_kernel *kernel, struct td_dump *dump)
{
	const struct {
		const char *name;
		uint64_t address;
	} symbols[] = {
		{ "schedule", AT(code[FAKE_SCHEDULE]) },
		{ "_stext", AT(code) },
		{ kernel->has_kexec ? "panic" : "read", AT(code[FAKE_READ]) },
		{ "worker_thread", AT(code[FAKE_READ][31]) },
		{ "entry", AT(code[FAKE_ENTRY]) },
		{ kernel->has_kexec ? "__crash_kexec" : "fork", AT(code[FAKE_FORK]) },
		{ "return_to_handler", AT(code[FAKE_TRAMPOLINE]) },
		{ "__start_orc_unwind_ip", AT(orc_addresses) },
		{ "__stop_orc_unwind_ip", AT(orc) },
		{ "__start_orc_unwind", AT(orc) },
		{ "nr_cpu_ids", AT(cpu_count) },
		{ "panic_cpu", AT(panic_cpu) },
		{ "__cpu_present_mask", AT(present) },
		{ "__cpu_online_mask", AT(online) },
		{ "__per_cpu_offset", AT(per_cpu_offset) },
		{ "runqueues", AT(queues) },
		{ "crash_notes", AT(crash_notes) },
		{ "init_task", AT(tasks) },
	};
	for (size_t i = 0; i < TD_COUNT(symbols); i++) {
		char type = symbols[i].address < AT(orc_addresses) ? 'T' : 'D';
		TD_TRY(td_dump_add_symbol(dump,
					  (struct td_dump_symbol){ .address = symbols[i].address,
								   .name = symbols[i].name,
								   .module = NULL,
								   .type = type }));
	}
	return td_dump_sort_symbols(dump);
}

struct td_error *fake_kernel_index(const struct fake_kernel *kernel, struct td_index_db *db)
{
	static const struct td_type_source types = { .next_struct = next_struct,
						     .find_member = find_member,
						     .find_enum = find_enum,
						     .release = release };
	TD_TRY(td_index_create(db, ":memory:", "", TD_LARGE_PAGES));
	TD_CLEANUP(td_closep) int fd = memfd_create("vmcore", MFD_CLOEXEC);
	TD_TRY(write_core(kernel, fd));
	TD_CLEANUP(td_dump_closep) struct td_dump *dump = NULL;
	TD_TRY(td_dump_open(fd, &dump));
	dump->type_source = &types;
	dump->types = (void *)kernel;
	TD_TRY(add_symbols(kernel, dump));
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	struct td_layer_modules modules = { &(struct td_kernel_input){ 0 }, NULL, &summary };
	return td_layers_index(db, dump, &modules, NULL);
}

struct td_error *fake_kernel_page(struct td_index_db *db, const char *args,
				  struct json_object **ret)
{
	TD_AUTO_JSON struct json_object *parsed = json_tokener_parse(args);
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_kernel kernel = { .db = *db };
	struct td_error *err = td_answer_kernel_layer(
		&(struct td_query){ .kernel = &kernel, .args = parsed, .out = &out });
	*db = kernel.db;
	TD_TRY(err);
	TD_TRY(td_writer_finish(&out));
	*ret = json_tokener_parse(out.data);
	return *ret ? NULL : td_error_new(TD_INTERNAL, "this is not JSON: %s", out.data);
}
