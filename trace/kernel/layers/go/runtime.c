#include "trace/kernel/layers/go/runtime.h"

#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel/layers/go/memory.h"

#define MAX_GOROUTINES (1 << 20) // in a process
#define MAX_DEPTH 1024		 // of a stack
#define MAX_FRAMES (16 << 20)	 // in a process

struct extent {
	uint64_t low, high;
};

// Where a stack is unwound from.
struct start {
	uint64_t pc, sp;
	bool is_return;
};

struct goroutine {
	uint64_t id, status, wait_reason;
	uint32_t tid;		    // or TD_NONE
	uint32_t creator, entry;    // sites; `creator` is TD_NONE for the main goroutine
	uint32_t first_site, depth; // in `stacks`
	struct td_error *cut;	    // why the stack ends early, or NULL
};

struct goroutine_list {
	const struct td_go_process *process;
	const struct td_go_layout *layout;
	struct td_go_sites sites;
	TD_VEC(struct goroutine) goroutines;
	TD_VEC(uint32_t) stacks;
	struct td_go_names statuses, wait_reasons;
};

static void goroutine_list_free(struct goroutine_list *list)
{
	td_vec_each (goroutine, &list->goroutines)
		td_error_free(goroutine->cut);
	td_vec_free(&list->goroutines);
	td_vec_free(&list->stacks);
	td_go_sites_deinit(&list->sites);
	free(list);
}
TD_DEFINE_CLEANUP(struct goroutine_list, goroutine_list_free)

static bool holds(struct extent stack, uint64_t sp)
{
	return stack.low <= sp && sp < stack.high;
}

static struct extent stack_of(struct td_go_reader *reader, uint64_t g)
{
	const struct td_go_layout *layout = &reader->process->program->layout;
	if (!g)
		return (struct extent){ 0 };
	return (struct extent){ td_go_word(reader, g + layout->g_stack + layout->stack_lo),
				td_go_word(reader, g + layout->g_stack + layout->stack_hi) };
}

// By the stack pointer if it can be: in a container, the runtime knows a thread by another id.
static const struct td_machine_task *find_thread(struct td_go_reader *reader, uint64_t m,
						 struct extent stack)
{
	const struct td_go_layout *layout = &reader->process->program->layout;
	const struct td_machine_process *process = reader->process->process;
	struct extent system = stack_of(reader, td_go_word(reader, m + layout->m_g0));
	struct extent signal = stack_of(reader, td_go_word(reader, m + layout->m_gsignal));
	uint64_t tid = td_go_word(reader, m + layout->m_procid);
	const struct td_machine_task *by_id = NULL;
	for (size_t i = 0; i < process->thread_count; i++) {
		const struct td_machine_task *thread = &process->threads[i];
		uint64_t sp = thread->user_registers.rsp;
		if (thread->has_user_registers &&
		    (holds(stack, sp) || holds(system, sp) || holds(signal, sp)))
			return thread;
		if (thread->tid == tid)
			by_id = thread;
	}
	return by_id;
}

static struct start read_saved(struct td_go_reader *reader, uint64_t pc_at, uint64_t sp_at)
{
	return (struct start){ td_go_word(reader, pc_at), td_go_word(reader, sp_at), true };
}

// What the runtime's own traceback would start from. `m` may be 0.
static struct start find_saved(struct td_go_reader *reader, uint64_t g, uint64_t m)
{
	const struct td_go_layout *layout = &reader->process->program->layout;
	struct start start = read_saved(reader, g + layout->g_syscallpc, g + layout->g_syscallsp);
	if (!start.sp && m)
		start = read_saved(reader, m + layout->m_vdso_pc, m + layout->m_vdso_sp);
	if (start.sp)
		return start;
	return read_saved(reader, g + layout->g_sched + layout->gobuf_pc,
			  g + layout->g_sched + layout->gobuf_sp);
}

// A signal handler fakes a call to these, so below them is an instruction that has yet to run.
static bool is_injected(const char *function)
{
	return td_text_equal(function, "runtime.sigpanic") ||
	       td_text_equal(function, "runtime.sigpanic0") ||
	       td_text_equal(function, "runtime.asyncPreempt");
}

static struct td_error *unwind(struct goroutine_list *list, struct start at, struct extent stack,
			       struct goroutine *goroutine)
{
	const struct td_go_process *process = list->process;
	if (!holds(stack, at.sp))
		return td_error_new(
			TD_NOT_FOUND,
			"its thread is on another stack, as in a signal handler, or the dump lacks its registers");
	for (;;) {
		if (goroutine->depth == MAX_DEPTH || list->stacks.count == MAX_FRAMES)
			return td_error_new(
				TD_TOO_LARGE,
				"at most %d frames of a goroutine are read, and %d of a process",
				MAX_DEPTH, MAX_FRAMES);
		uint32_t number = 0;
		TD_TRY(td_go_sites_add(&list->sites, at.pc - process->bias, at.is_return, &number));
		TD_TRY(td_vec_push(&list->stacks, number));
		goroutine->depth++;
		const struct td_go_site *site = &list->sites.list.items[number];
		if (td_text_equal(site->function, "runtime.goexit"))
			return NULL;
		if (site->frame_size < 8 || site->frame_size > stack.high - at.sp)
			return td_error_new(
				TD_INVALID,
				"the executable does not describe the frame at %#" PRIx64, at.pc);
		at.sp += site->frame_size;
		at.is_return = !is_injected(site->function);
		TD_TRY(process->read(process->context, at.sp - 8, &at.pc, 8));
	}
}

static struct td_error *read_goroutine(struct goroutine_list *list, uint64_t g)
{
	const struct td_go_layout *layout = list->layout;
	struct td_go_reader reader = { list->process };
	struct goroutine goroutine = {
		.id = td_go_word(&reader, g + layout->g_id),
		.status = td_go_read(&reader, g + layout->g_status, 4) & ~layout->scan,
		.wait_reason = td_go_read(&reader, g + layout->g_wait_reason, 1),
		.creator = TD_NONE,
		.first_site = (uint32_t)list->stacks.count,
	};
	if (goroutine.status == layout->dead || goroutine.status == layout->dead_extra)
		return reader.error;
	struct extent stack = stack_of(&reader, g);
	uint64_t m = td_go_word(&reader, g + layout->g_m);
	const struct td_machine_task *thread = m ? find_thread(&reader, m, stack) : NULL;
	goroutine.tid = thread ? thread->tid : TD_NONE;
	struct start start = find_saved(&reader, g, m);
	if (goroutine.status == layout->running && thread && thread->has_user_registers &&
	    holds(stack, thread->user_registers.rsp))
		start = (struct start){ thread->user_registers.rip, thread->user_registers.rsp };
	uint64_t creator = td_go_word(&reader, g + layout->g_gopc);
	uint64_t entry = td_go_word(&reader, g + layout->g_startpc);
	TD_TRY(reader.error);

	uint64_t bias = list->process->bias;
	TD_TRY(td_go_sites_add(&list->sites, entry - bias, false, &goroutine.entry));
	if (goroutine.id != 1)
		TD_TRY(td_go_sites_add(&list->sites, creator - bias, true, &goroutine.creator));
	TD_TRY(td_vec_reserve(&list->goroutines, 1));
	goroutine.cut = unwind(list, start, stack, &goroutine);
	list->goroutines.items[list->goroutines.count++] = goroutine;
	return NULL;
}

static struct td_error *read_goroutines(struct goroutine_list *list, struct td_layer_writer *writer)
{
	const struct td_go_process *process = list->process;
	struct td_go_reader reader = { process };
	uint64_t allgs = process->bias + list->layout->allgs.address;
	uint64_t array = td_go_word(&reader, allgs + list->layout->slice_data);
	uint64_t count = td_go_word(&reader, allgs + list->layout->slice_length);
	TD_TRY(reader.error);
	if (count > MAX_GOROUTINES)
		TD_TRY(td_layer_writer_note(
			writer, process->process->pid,
			td_error_new(TD_TOO_LARGE, "only %d of its %" PRIu64 " goroutines are read",
				     MAX_GOROUTINES, count)));
	TD_CLEANUP(td_error_freep) struct td_error *last = NULL;
	uint64_t lost = 0;
	for (uint64_t i = 0; i < TD_MIN(count, MAX_GOROUTINES); i++) {
		uint64_t g = td_go_word(&reader, array + 8 * i);
		struct td_error *err = TD_TAKE(reader.error) ?: read_goroutine(list, g);
		if (td_layer_is_fatal(err))
			return err;
		if (err) {
			td_error_free(last);
			last = err;
			lost++;
		}
	}
	if (!list->goroutines.count)
		return TD_TAKE(last);
	return td_layer_writer_note(
		writer, process->process->pid,
		td_error_wrap(TD_TAKE(last), "%" PRIu64 " goroutines cannot be read", lost));
}

static const char *name_in(const struct td_go_names *names, uint64_t number)
{
	return number < TD_GO_MAX_NAMES && names->text[number][0] ? names->text[number] : NULL;
}

static void write_creator(const struct goroutine_list *list, uint32_t site, struct td_json *json)
{
	if (site == TD_NONE || !list->sites.list.items[site].function) {
		td_json_null(json, "createdBy");
		return;
	}
	const struct td_layer_frame *frame =
		&list->sites.frames.items[list->sites.list.items[site].first_frame];
	td_json_begin_object(json, "createdBy");
	td_json_string(json, "function", frame->function);
	td_json_string(json, "file", frame->file);
	td_json_u64_if(json, "line", frame->line, frame->line);
	td_json_end_object(json);
}

static void write_frames(const struct goroutine_list *list, const struct td_go_site *site,
			 struct td_layer_writer *writer)
{
	for (size_t i = 0; i < site->frame_count; i++) {
		struct td_layer_frame frame = list->sites.frames.items[site->first_frame + i];
		frame.address = site->address + list->process->bias;
		frame.module = site->function ? list->process->module : NULL;
		td_layer_writer_frame(writer, &frame);
	}
}

static struct td_error *write_goroutine(const struct goroutine_list *list,
					struct goroutine *goroutine, struct td_layer_writer *writer)
{
	const struct td_go_site *sites = list->sites.list.items;
	struct td_layer_row row = {
		.id = goroutine->id,
		.pid = list->process->process->pid,
		.name = sites[goroutine->entry].function,
		.state = name_in(&list->statuses, goroutine->status),
		.on_layer = goroutine->tid != TD_NONE ? "tasks" : NULL,
		.on_id = goroutine->tid,
	};
	struct td_json *json = td_layer_writer_begin(writer, &row);
	// The reason stays behind when a goroutine wakes.
	bool waits = goroutine->status == list->layout->waiting ||
		     goroutine->status == list->layout->leaked;
	td_json_string(json, "waitReason",
		       waits ? name_in(&list->wait_reasons, goroutine->wait_reason) : NULL);
	write_creator(list, goroutine->creator, json);
	for (uint32_t i = 0; i < goroutine->depth; i++)
		write_frames(list, &sites[list->stacks.items[goroutine->first_site + i]], writer);
	TD_TRY(td_layer_writer_lacks(writer, "frames", TD_TAKE(goroutine->cut)));
	return td_layer_writer_end(writer);
}

static int by_id(const void *a, const void *b)
{
	const struct goroutine *x = a, *y = b;
	return TD_COMPARE(x->id, y->id);
}

struct td_error *td_go_write_goroutines(const struct td_go_process *process,
					struct td_layer_writer *writer)
{
	TD_CLEANUP(goroutine_list_freep) struct goroutine_list *list = NULL;
	TD_TRY_ALLOC(list, calloc(1, sizeof(*list)));
	list->process = process;
	list->layout = &process->program->layout;
	list->sites.program = process->program;
	TD_TRY(td_go_check_executable(process));
	TD_TRY(read_goroutines(list, writer));
	TD_TRY(td_go_read_names(process, list->layout->status_names, &list->statuses));
	TD_TRY(td_go_read_names(process, list->layout->wait_reason_names, &list->wait_reasons));
	TD_TRY(td_go_sites_describe(&list->sites));
	td_vec_sort(&list->goroutines, by_id);
	td_vec_each (goroutine, &list->goroutines)
		TD_TRY(write_goroutine(list, goroutine, writer));
	return NULL;
}
