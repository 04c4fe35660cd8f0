// The intel-pt backend on this host's kernel and a real child, with a software event in the place
// of PT. There are no packets, but the events, the data rings and the records are true ones.
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/child.h"
#include "collector/intel_pt/recorder.h"
#include "tests/unit/kit/decoded.h"
#include "tests/unit/kit/fake_host.h"
#include "trace/bundle/switches.h"

static const struct td_backend *const backend = &td_intel_pt_backend;
static struct td_pt_system stand_in;
static void *recorder;
static struct td_child command;
static struct td_bundle bundle;

static int open_software_event(const struct perf_event_attr *wanted, pid_t tid, int cpu)
{
	struct perf_event_attr attr = *wanted;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	return td_pt_linux.open_event(&attr, tid, cpu);
}

// A software event has no AUX ring, and a virtual machine seldom has a TSC conversion.
static void *map_without_aux(size_t size, int protection, int fd, off_t offset)
{
	if (offset)
		return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct perf_event_mmap_page *page = td_pt_linux.mmap(size, protection, fd, 0);
	if (page != MAP_FAILED && !page->cap_user_time_zero) {
		page->cap_user_time_zero = 1;
		page->time_mult = 1;
	}
	return page;
}

static int setup(void **state)
{
	int failed = fake_host_setup(state);
	TD_AUTO_FREE char *cpus = td_pt_read_text("/sys/devices/system/cpu/online");
	fake_host_put(cpus, "sys/devices/system/cpu/online");
	stand_in = td_pt_linux;
	stand_in.sys_root = host.sys;
	stand_in.open_event = open_software_event;
	stand_in.mmap = map_without_aux;
	command = (struct td_child){ .gate_fd = -1 };
	return failed;
}

static int teardown(void **state)
{
	if (recorder)
		backend->destroy(TD_TAKE(recorder));
	td_child_deinit(&command);
	td_bundle_deinit(&bundle);
	return fake_host_teardown(state);
}

static void hold(const char *script)
{
	struct td_error *err = td_pt_probe(&stand_in);
	if (err) {
		print_message("no perf events here: %s\n", err->message);
		td_error_free(err);
		skip();
	}
	char *argv[] = { "/bin/sh", "-c", (char *)script, NULL };
	struct td_collect_config config = { .command = argv, .detached = true };
	struct td_launch launch;
	assert_ok(td_child_init(&command, &config, &launch));
	assert_ok(td_child_hold(&command, &launch, NULL));
}

static void arm(struct td_collect_config config)
{
	assert_ok(td_pt_recorder_create(&stand_in, &config, &(struct td_collect_settings){ 0 },
					&recorder));
	assert_ok(backend->arm(recorder, command.pid));
}

static void record_to_the_end(void)
{
	for (int status; !td_child_wait_status(&command, &status);) {
		poll(&(struct pollfd){ backend->wake_fd(recorder), POLLIN }, 1, 20);
		assert_ok(backend->service(recorder));
	}
	assert_ok(backend->snapshot(recorder, host.root, &bundle));
	// An event that has hung up must not keep its owner awake.
	assert_int_equal(poll(&(struct pollfd){ backend->wake_fd(recorder), POLLIN }, 1, 0), 0);
}

// The last one of a module whose path contains `text`.
static struct td_mapping mapping_of(const struct td_process *process, const char *text)
{
	struct td_mapping found = { 0 };
	td_vec_each (mapping, &process->space.mappings) {
		if (strstr(bundle.modules.items[mapping->module].system_path, text))
			found = *mapping;
	}
	assert_true(found.length > 0);
	return found;
}

static unsigned count_switches(uint64_t tid)
{
	unsigned count = 0;
	td_vec_each (cpu, &bundle.cpus) {
		struct td_files files = td_files_in_folder(&(int){ -1 });
		TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
		assert_ok(td_files_map(&files, cpu->switches_file, &file));
		struct td_switch record;
		for (size_t offset = 0; offset < file.size; count += record.tid == tid)
			assert_ok(td_switch_next(file, &offset, &record));
	}
	return count;
}

static void per_cpu_sees_a_fork_and_its_exec(void **state)
{
	(void)state;
	hold("sleep 0.01; exit");
	arm((struct td_collect_config){ .command = (char *[]){ NULL }, .per_cpu = true });
	assert_ok(td_child_release(&command));
	record_to_the_end();

	assert_int_equal(bundle.processes.count, 2);
	const struct td_process *shell = &bundle.processes.items[0], *child = shell + 1;
	assert_int_equal(shell->pid, command.pid);
	assert_string_equal(shell->threads.items[0].name, "sh");
	assert_string_equal(child->threads.items[0].name, "sleep");
	assert_int_equal(shell->exec_tscs.count, 0);
	assert_int_equal(child->exec_tscs.count, 1);
	struct td_mapping first = shell->space.mappings.items[0];
	struct td_mapping inherited = child->space.mappings.items[0];
	assert_int_equal(inherited.address, first.address);
	assert_int_equal(inherited.until_tsc, child->exec_tscs.items[0]);
	assert_true(mapping_of(child, "[vdso]").from_tsc > inherited.until_tsc);
	assert_int_equal(mapping_of(child, "libc.so").module, mapping_of(shell, "libc.so").module);
	assert_true(count_switches(shell->pid) >= 2);
	assert_true(count_switches(child->pid) >= 2);
}

// The recorder is not called meanwhile, so only the drains' threads empty the rings.
static void no_short_child_is_missed(void **state)
{
	(void)state;
	hold("i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done");
	arm((struct td_collect_config){ .command = (char *[]){ NULL } });
	assert_ok(td_child_release(&command));
	assert_int_equal(waitid(P_PID, (id_t)command.pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
	record_to_the_end();

	assert_null(find_warning(&bundle, "lost-records"));
	assert_int_equal(bundle.processes.count, 301);
	td_vec_each (process, &bundle.processes)
		mapping_of(process, "libc.so");
	td_vec_each (buffer, &((struct td_pt_recorder *)recorder)->buffers)
		assert_null(buffer->rings.page);
}

static void per_thread_follows_a_child(void **state)
{
	(void)state;
	hold("sleep 0.5; exit");
	arm((struct td_collect_config){ .command = (char *[]){ NULL }, .no_tsc = true });
	assert_ok(td_child_release(&command));
	record_to_the_end();

	assert_int_equal(bundle.processes.count, 2);
	td_vec_each (process, &bundle.processes) {
		assert_non_null(process->threads.items[0].stream.file);
		mapping_of(process, "libc.so");
	}
	TD_AUTO_VEC struct td_collect_sources sources = { 0 };
	assert_ok(backend->list(recorder, &sources));
	assert_int_equal(sources.list.count, 2);
	td_vec_each (source, &sources.list)
		assert_true(!source->is_tracing && source->sideband_bytes);
}

static void attaching_finds_what_was_mapped_before(void **state)
{
	(void)state;
	hold("kill -STOP $$; exec sleep 0");
	assert_ok(td_child_release(&command));
	assert_int_equal(waitpid(command.pid, NULL, WUNTRACED), command.pid);
	arm((struct td_collect_config){ .pid = (uint64_t)command.pid, .buffer_bytes = 4096 });
	assert_ok(backend->snapshot(recorder, host.root, &bundle));
	struct td_mapping libc = mapping_of(&bundle.processes.items[0], "libc.so");
	assert_non_null(bundle.modules.items[libc.module].build_id);
	mapping_of(&bundle.processes.items[0], "[vdso]");

	td_bundle_deinit(&bundle);
	td_child_signal(&command, SIGCONT);
	record_to_the_end();
	assert_int_equal(bundle.processes.items[0].exec_tscs.count, 1);
	assert_string_equal(bundle.processes.items[0].threads.items[0].name, "sleep");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(per_cpu_sees_a_fork_and_its_exec, setup, teardown),
		cmocka_unit_test_setup_teardown(no_short_child_is_missed, setup, teardown),
		cmocka_unit_test_setup_teardown(per_thread_follows_a_child, setup, teardown),
		cmocka_unit_test_setup_teardown(attaching_finds_what_was_mapped_before, setup,
						teardown),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
