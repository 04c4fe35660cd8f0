// The run-time is a static program that the kernel starts in place of the one to be recorded.
#include <elf.h>
#include <fcntl.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/loading/loader.h"
#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/signals/pause.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/exec.h"
#include "collector/translator/runtime/syscalls/memory.h"
#include "collector/translator/runtime/syscalls/rlimits.h"
#include "collector/translator/runtime/syscalls/self.h"

#define HAS_FSGSBASE 2 // in AT_HWCAP2
// As `record` has them.
enum { EXIT_CANNOT_RECORD = 125, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

static _Noreturn void quit(int status, const char *first, const char *second)
{
	char line[PATH_MAX], *end = line + sizeof(line);
	char *at = td_append(td_append(td_append(line, end, first), end, second), end, "\n");
	td_sys(SYS_write, 2, line, at - line);
	td_sys(SYS_exit_group, status);
	__builtin_unreachable();
}

// The reverse of td_runtime_path().
static struct td_runtime_start read_start(const char *path)
{
	struct td_runtime_start start = { 0 };
	size_t folder_end = (size_t)(td_last_component(path) - path);
	if (folder_end <= 2 * TD_START_BITS)
		quit(EXIT_CANNOT_RECORD, TD_RUNTIME_FILE, " is started by 'tracedepot record'");
	const char *bits = path + folder_end - 2 * TD_START_BITS;
	for (unsigned bit = 0; bit < TD_START_BITS; bit++)
		((uint8_t *)&start)[bit / 8] |= (uint8_t)((bits[2 * bit] == '.') << bit % 8);
	return start;
}

static const char *attach(const struct td_start_stack *stack, uint64_t size)
{
	long address = td_sys(SYS_shmat, td_segment, 0, 0);
	if (td_is_errno(address))
		return "the recorder's shared memory cannot be attached";
	td_sys(SYS_madvise, address, size, MADV_DONTDUMP);
	td_recorder = td_pointer((uint64_t)address);
	if (td_recorder->version != TD_PROTOCOL_VERSION)
		return TD_RUNTIME_FILE " is of another release";
	td_clock_init(td_auxiliary_value(stack, AT_SYSINFO_EHDR));
	return NULL;
}

static const char *prepare_to_translate(const struct td_start_stack *stack)
{
	if (!td_cache_init())
		return "memory cannot be both writable and executable here, or there is too little";
	return td_decoder_load(td_recorder->zydis_path,
			       td_auxiliary_value(stack, AT_HWCAP2) & HAS_FSGSBASE);
}

static _Noreturn void start_command(struct td_guest_thread *thread,
				    const struct td_start_stack *stack, bool has_room)
{
	td_space = ++td_recorder->last_space;
	td_stream_begin(thread, true, 0);
	long result = td_exec_command(
		thread, (uintptr_t)stack->argv, (uintptr_t)stack->envp,
		has_room ? NULL : "a hard limit on memory leaves no room for the translator");
	quit(result == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "tracedepot: cannot run ",
	     td_recorder->command_path);
}

static const char *start_program(struct td_guest_thread *thread, struct td_runtime_start start,
				 const struct td_start_stack *stack)
{
	struct td_slot *slot = &td_recorder->slots[start.slot];
	const char *path = slot->next_program.path;
	td_sys(SYS_prctl, PR_SET_NAME, td_last_component(path));
	td_self_init((int)start.fd);
	thread->process = slot->next_program.process;
	td_space = slot->next_program.space ?: ++td_recorder->last_space;
	td_stream_inherit(thread, slot, !slot->next_program.space);
	const char *refusal = prepare_to_translate(stack);
	if (!refusal && !td_load_program(thread, (int)start.fd, path, stack))
		refusal = "the translator cannot load it";
	if (refusal) {
		td_exec_report(thread, path, refusal);
		td_stream_flush(thread);
		return refusal;
	}
	td_sys(SYS_close, start.fd);
	td_pause_init(stack->auxiliary);
	if (td_recorder->keeps_memory)
		td_sys(SYS_madvise, TD_HOT_START, TD_RUNTIME_END - TD_HOT_START, MADV_DONTDUMP);
	uint64_t vdso = td_auxiliary_value(stack, AT_SYSINFO_EHDR);
	if (vdso)
		td_memory_add_vdso(thread, vdso);
	td_redispatch();
}

// The exec has happened, so there is no failure to return to the program that asked for it.
static _Noreturn void run_untraced(struct td_guest_thread *thread, uint32_t fd,
				   const struct td_start_stack *stack, const char *refusal)
{
	td_signals_expose(thread, true);
	td_rlimits_lower();
	td_sys(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
	td_sys(SYS_execveat, fd, "", stack->argv, stack->envp, AT_EMPTY_PATH);
	quit(EXIT_CANNOT_RUN, "tracedepot: ", refusal);
}

void td_start(uint64_t *base)
{
	struct td_start_stack stack = td_start_stack_read(base);
	struct td_runtime_start start =
		read_start(td_pointer(td_auxiliary_value(&stack, AT_EXECFN)));
	struct td_guest_thread *thread = td_thread_new();
	if (!thread)
		quit(EXIT_CANNOT_RECORD, "tracedepot: ", "the translator has no memory");
	td_thread_adopt(thread);
	td_signals_init(thread);
	thread->registers[TD_RSP] = (uintptr_t)base;
	thread->flags = TD_PLAIN_FLAGS;

	td_segment = start.segment;
	struct shmid_ds segment = { 0 };
	td_sys(SYS_shmctl, td_segment, IPC_STAT, &segment);
	td_rlimits_init(segment.shm_segsz);
	bool is_first = start.slot == TD_START_COMMAND || start.slot == TD_START_PROBE;
	bool has_room = !is_first || td_rlimits_raise();
	const char *refusal = attach(&stack, segment.shm_segsz);
	if (start.slot == TD_START_PROBE) {
		refusal = refusal ?: prepare_to_translate(&stack);
		if (refusal)
			quit(1, refusal, "");
		td_sys(SYS_exit_group, 0);
	}
	if (is_first && refusal)
		quit(EXIT_CANNOT_RECORD, "tracedepot: ", refusal);
	if (is_first)
		start_command(thread, &stack, has_room);
	run_untraced(thread, start.fd, &stack, refusal ?: start_program(thread, start, &stack));
}
