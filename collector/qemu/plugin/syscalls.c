#include "collector/qemu/plugin/syscalls.h"

#include <dlfcn.h>
#include <unistd.h>

#include "collector/output/tap.h"
#include "collector/qemu/plugin/exec.h"
#include "collector/qemu/plugin/flow.h"
#include "collector/qemu/plugin/maps.h"
#include "collector/qemu/plugin/process.h"
#include "collector/qemu/plugin/qemu.h"
#include "collector/qemu/plugin/signals.h"

#define MAX_ERRNO 4095

enum call { OTHER, MAP, UNMAP, SIGACTION, SIGNAL_RETURN, CLONE, EXEC, EXIT_THREAD, EXIT_PROCESS };

static const struct {
	int64_t x86_64, i386; // -1 if there is none
	enum call call;
} calls[] = {
	{ 9, 192, MAP },	    // mmap, mmap2
	{ 11, 91, UNMAP },	    // munmap
	{ 13, 174, SIGACTION },	    // rt_sigaction
	{ -1, 67, SIGACTION },	    // sigaction
	{ 15, 173, SIGNAL_RETURN }, // rt_sigreturn
	{ -1, 119, SIGNAL_RETURN }, // sigreturn
	{ 56, 120, CLONE },	    // clone
	{ 59, 11, EXEC },	    // execve
	{ 60, 1, EXIT_THREAD },	    // exit
	{ 231, 252, EXIT_PROCESS }, // exit_group
};

// What the return from the current call needs.
static __thread uint64_t map_length;
static __thread struct td_tapped_call tapped;
static __thread struct td_note *exec_warning;
static __thread bool is_cloning;

// After a fork, QEMU 7.2 leaves the parent's other threads in a GLib table of virtual CPUs, and
// aborts when a new thread's number is in it. So take such an entry out first.
int g_hash_table_insert(void *table, void *key, void *value);
int g_hash_table_remove(void *table, const void *key);

TD_EXPORT int g_hash_table_insert(void *table, void *key, void *value)
{
	static __typeof__(g_hash_table_insert) *real;
	if (!real)
		real = dlsym(RTLD_NEXT, "g_hash_table_insert");
	if (is_cloning && key == value)
		g_hash_table_remove(table, key);
	return real(table, key, value);
}

static enum call identify(int64_t number)
{
	for (size_t i = 0; number >= 0 && i < TD_COUNT(calls); i++)
		if (number == (td_guest.bits == 64 ? calls[i].x86_64 : calls[i].i386))
			return calls[i].call;
	return OTHER;
}

// QEMU extends the sign of a 32-bit guest's values.
static uint64_t word(uint64_t value)
{
	return td_guest.bits == 64 ? value : (uint32_t)value;
}

static void note_exit(bool ends_process)
{
	struct td_ring *ring = td_flow_ring();
	if (!ring)
		return;
	ring->has_exited = true;
	if (ends_process)
		ring->ending_tsc = td_guest_tsc();
}

static long call_kernel(long number, long a, long b, long c, long d)
{
	return syscall(number, a, b, c, d);
}

static void sign(void *thread, struct td_logged_write *write)
{
	const struct td_ring *ring = thread;
	write->writer = ring ? ring->tid : 0;
	write->tsc = td_guest.shared->tsc ? td_guest_tsc() : 0;
}

static struct td_tap make_tap(void)
{
	return (struct td_tap){ &td_guest.shared->output,
				td_guest.bits == 32,
				call_kernel,
				td_guest_read,
				sign,
				td_flow_ring() };
}

static void on_call(uint64_t id, unsigned cpu, int64_t number, uint64_t a1, uint64_t a2,
		    uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8)
{
	(void)id, (void)cpu, (void)a4, (void)a5, (void)a6, (void)a7, (void)a8;
	enum call call = identify(number);
	td_flow_leave(call == SIGNAL_RETURN);
	td_flow_update_name();
	is_cloning = call == CLONE;
	uint64_t handler;
	if (call == MAP)
		map_length = word(a2);
	else if (call == UNMAP)
		td_maps_remove(word(a1), word(a2));
	else if (call == SIGACTION && a2 && td_guest_read_word(word(a2), &handler))
		td_signals_set_handler(a1, handler);
	else if (call == EXEC)
		exec_warning = td_exec_follow(word(a1), word(a2), word(a3));
	else if (call == EXIT_THREAD || call == EXIT_PROCESS)
		note_exit(call == EXIT_PROCESS);
	const struct td_tap tap = make_tap();
	tapped = td_tap_begin(&tap, number, (uint64_t[]){ word(a1), word(a2), word(a3) });
}

static void on_return(uint64_t id, unsigned cpu, int64_t number, int64_t result)
{
	(void)id, (void)cpu;
	enum call call = identify(number);
	is_cloning = false;
	if (call == MAP && (result >= 0 || result < -MAX_ERRNO))
		td_maps_remove(word((uint64_t)result), map_length);
	else if (call == EXEC && exec_warning)
		exec_warning->kind = TD_NOTE_WITHDRAWN;
	const struct td_tap tap = make_tap();
	td_tap_end(&tap, &tapped, result);
}

void td_syscalls_register(uint64_t plugin_id)
{
	qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_call);
	qemu_plugin_register_vcpu_syscall_ret_cb(plugin_id, on_return);
}
