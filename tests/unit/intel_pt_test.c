// The intel-pt backend on the simulated PMU, from its options to decoded instructions.
#include "collector/intel_pt/recorder.h"
#include "collector/project/ran.h"
#include "tests/unit/kit/decoded.h"
#include "tests/unit/kit/fake_pmu.h"

#define PID 10
#define BASE 0x555500001000
#define OTHER_BASE 0x7f0000002000
#define COMMAND                 \
	.command = (char *[])   \
	{                       \
		"program", NULL \
	}

#define CONFIG(...) (&(struct td_collect_config){ __VA_ARGS__ })

static const struct td_backend *const backend = &td_intel_pt_backend;
static void *recorder;
static struct td_collect_settings settings;
static struct td_bundle bundle;

static void finish(void)
{
	if (recorder)
		backend->destroy(TD_TAKE(recorder));
	td_bundle_deinit(&bundle);
}

static int setup(void **state)
{
	int failed = fake_pmu_setup(state);
	fake_add_task(PID, PID, BASE);
	return failed;
}

static int teardown(void **state)
{
	finish();
	return fake_pmu_teardown(state);
}

static struct td_error *start(const struct td_collect_config *config)
{
	finish();
	TD_TRY(td_pt_recorder_create(&fake_system, config, &settings, &recorder));
	return backend->arm(recorder, config->command ? PID : (pid_t)config->pid);
}

static void snapshot(void)
{
	td_bundle_deinit(&bundle);
	assert_ok(backend->snapshot(recorder, host.root, &bundle));
	td_vec_each (module, &bundle.modules)
		module->file = module->file ?: strdup(module->system_path);
}

static struct td_collect_source source_of(bool is_cpu, uint64_t id)
{
	TD_AUTO_VEC struct td_collect_sources sources = { 0 };
	assert_ok(backend->list(recorder, &sources));
	td_vec_each (source, &sources.list) {
		if (source->is_cpu == is_cpu && source->id == id)
			return *source;
	}
	return (struct td_collect_source){ 0 };
}

struct steps {
	uint64_t base, first, count;
};

struct decoded {
	TD_VEC(uint64_t) addresses;
	unsigned losses;
};

static struct decoded decode(uint64_t tid)
{
	struct decoded decoded = { 0 };
	TD_AUTO_JSON struct json_object *reply = decode_thread(&bundle, tid);
	struct json_object *rows = json_object_object_get(reply, "instructions");
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		const char *address = td_get_string(json_object_array_get_idx(rows, i), "address");
		assert_ok(td_vec_push(&decoded.addresses, strtoull(address, NULL, 16)));
	}
	struct json_object *events = json_object_object_get(reply, "events");
	for (size_t i = 0; i < json_object_array_length(events); i++)
		decoded.losses += !!td_get_string(json_object_array_get_idx(events, i), "cause");
	return decoded;
}

static void check_steps(const uint64_t *addresses, struct steps steps)
{
	for (uint64_t i = 0; addresses && i < 2 * steps.count; i++)
		assert_int_equal(addresses[i],
				 fake_address(steps.base, steps.first + i / 2) + i % 2);
}

// The thread ran exactly these steps, with this many gaps.
#define assert_ran(tid, losses, ...) \
	check_ran(tid, losses, (const struct steps[]){ __VA_ARGS__, { 0 } })

static void check_ran(uint64_t tid, unsigned losses, const struct steps *runs)
{
	TD_AUTO_VEC struct decoded decoded = decode(tid);
	size_t at = 0;
	for (; runs->count; at += 2 * runs++->count) {
		assert_in_range(at + 2 * runs->count, 0, decoded.addresses.count);
		check_steps(decoded.addresses.items + at, *runs);
	}
	assert_int_equal(decoded.addresses.count, at);
	assert_int_equal(decoded.losses, losses);
}

static void a_command_is_traced_from_its_exec(void **state)
{
	(void)state;
	assert_ok(td_pt_probe(&fake_system));
	assert_ok(start(CONFIG(COMMAND)));
	snapshot(); // must not start it early
	fake_run(PID, 0, 50);
	fake_exec(PID, OTHER_BASE);
	fake_run(PID, 0, 1500);
	fake_run(PID, 2, 500);
	fake_exit(PID);
	assert_ok(backend->stop(recorder, 0));
	snapshot();
	assert_ran(PID, 0, { OTHER_BASE, 50, 2000 });
	assert_int_equal(pmu.locked_bytes, 0);
	// This is how its source files are chosen.
	TD_CLEANUP(td_ran_code_deinit) struct td_ran_code ran = { 0 };
	assert_ok(td_ran_code_find(&bundle, &ran));
	assert_int_equal(ran.modules.items[0].count, FAKE_SLOTS);
	assert_string_equal(bundle.processes.items[0].threads.items[0].name, "program");
	assert_int_equal(bundle.warnings.list.count, 0);
	assert_int_equal(bundle.cpu_info.model, 85);
	assert_int_equal(bundle.clock.time_mult, FAKE_TIME_MULT);
	assert_int_equal(bundle.clock.mtc_period, 3);
	assert_int_equal(bundle.clock.ctc_ratio_numerator, 176);
	assert_int_equal(bundle.clock.ctc_ratio_denominator, 2);
	assert_int_equal(bundle.clock.nominal_ratio, 21);
}

static void options_are_rounded_and_reported(void **state)
{
	(void)state;
	assert_ok(start(CONFIG(COMMAND, .buffer_bytes = 100000, .psb_period_bytes = 20000)));
	assert_int_equal(settings.buffer_bytes, 128 << 10);
	assert_int_equal(settings.psb_period_bytes, 16 << 10);
	assert_ok(start(CONFIG(COMMAND, .psb_period_bytes = UINT64_MAX)));
	assert_int_equal(settings.psb_period_bytes, 64 << 10);
	assert_ok(start(CONFIG(.pid = PID, .buffer_bytes = 1, .no_tsc = true)));
	assert_int_equal(settings.buffer_bytes, 4096);
	assert_false(settings.tsc);
	fake_run(PID, 0, 100);
	snapshot();
	assert_ran(PID, 0, { BASE, 0, 100 });
	assert_int_equal(bundle.clock.time_mult, 0);

	assert_fails(start(CONFIG(COMMAND, .buffer_bytes = UINT64_MAX)), TD_BAD_ARGUMENT, "most");
	assert_fails(start(CONFIG(COMMAND, .buffer_bytes = 4096, .psb_period_bytes = 4096)),
		     TD_BAD_ARGUMENT, "PSB period");
	assert_fails(start(CONFIG(COMMAND, .per_cpu = true, .no_tsc = true)), TD_BAD_ARGUMENT,
		     "TSC");
	assert_fails(start(CONFIG(.pid = PID, .per_cpu = true, .buffer_bytes = 256 << 10,
				  .total_limit_bytes = 300 << 10)),
		     TD_TOO_LARGE, "total size limit");
}

static void an_old_cpu_and_kernel_are_asked_for_less(void **state)
{
	(void)state;
	pmu.lacks_periods = true;
	fake_host_put("0", FAKE_DEVICE "caps/mtc");
	fake_host_put("0", FAKE_DEVICE "caps/psb_cyc");
	fake_host_remove(FAKE_DEVICE "format/pt");
	assert_ok(start(CONFIG(.pid = PID, .psb_period_bytes = 8192)));
	assert_int_equal(settings.psb_period_bytes, 2048);
	fake_run(PID, 0, 100);
	snapshot();
	assert_ran(PID, 0, { BASE, 0, 100 });
}

static void refusals_name_their_remedy(void **state)
{
	(void)state;
	assert_fails(start(CONFIG(.pid = 30)), TD_NOT_FOUND, "no process 30");
	fake_add_task(PID, 11, BASE);
	assert_fails(start(CONFIG(.pid = 11)), TD_BAD_ARGUMENT, "thread of process 10");
	assert_fails(start(CONFIG(.pid = PID, .buffer_bytes = 8 << 20)), TD_NO_MEMORY,
		     "perf_event_mlock_kb=32768");
	assert_fails(start(CONFIG(.kernel = true)), TD_FORBIDDEN, "perf_event_paranoid=0");
	pmu.lacks_clock = true;
	assert_fails(start(CONFIG(COMMAND, .per_cpu = true)), TD_UNAVAILABLE, "trace per thread");
	pmu.is_taken = true;
	assert_fails(start(CONFIG(.pid = PID)), TD_CONFLICT, "stop the other tracer");
	pmu.paranoid = 3;
	assert_fails(td_pt_probe(&fake_system), TD_FORBIDDEN, "seccomp");
	fake_host_put("3", "proc/sys/kernel/perf_event_paranoid");
	assert_fails(td_pt_probe(&fake_system), TD_FORBIDDEN, "perf_event_paranoid=2");
	assert_fails(td_pt_probe(&fake_system), TD_FORBIDDEN, "CAP_PERFMON is not enough");

	fake_host_remove(FAKE_DEVICE);
	static const char *const hosts[][2] = {
		{ "GenuineIntel\nflags: fpu intel_pt", "mount sysfs" },
		{ "GenuineIntel\nflags: fpu hypervisor", "bare-metal" },
		{ "GenuineIntel\nflags: fpu", "Broadwell" },
		{ "AuthenticAMD\nflags: fpu hypervisor", "not Intel's" },
	};
	for (size_t i = 0; i < TD_COUNT(hosts); i++) {
		fake_host_put(hosts[i][0], "proc/cpuinfo");
		assert_fails(td_pt_probe(&fake_system), TD_UNAVAILABLE, hosts[i][1]);
	}
}

static void new_threads_and_children_are_followed(void **state)
{
	(void)state;
	fake_add_task(PID, 11, BASE);
	assert_ok(start(CONFIG(.pid = PID, .buffer_bytes = 65536, .total_limit_bytes = 280000)));
	fake_run(11, 0, 30);
	fake_clone(11, PID, 12);
	fake_run(12, 0, 5); // before the recorder wakes
	fake_clone(PID, 20, 20);
	fake_clone(PID, PID, 13);
	assert_ok(backend->service(recorder));
	fake_run(12, 2, 40);
	fake_exit(12);
	snapshot();
	assert_ran(11, 0, { BASE, 0, 30 });
	assert_ran(12, 0, { BASE, 5, 40 });
	assert_false(source_of(false, 12).is_tracing);
	assert_non_null(find_warning(&bundle, "late-threads"));
	assert_non_null(strstr(find_warning(&bundle, "untraced-threads") ?: "", "size limit"));

	// The thread that exited has made room.
	fake_clone(PID, 21, 21);
	assert_ok(backend->service(recorder));
	fake_run(21, 0, 10);
	fake_exec(21, OTHER_BASE);
	fake_run(21, 0, 20);
	snapshot();
	assert_ran(21, 0, { BASE, 0, 10 }, { OTHER_BASE, 10, 20 });
}

static void chosen_threads_start_and_stop(void **state)
{
	(void)state;
	fake_add_task(PID, 11, BASE);
	fake_add_task(PID, 12, BASE);
	fake_add_task(20, 20, BASE);
	struct td_thread_request threads[] = { { 11, 5000 }, { 12 }, { 11 } };
	assert_fails(start(CONFIG(.pid = PID, .threads = threads, .thread_count = 3)), TD_CONFLICT,
		     "thread 11 is already traced");
	assert_ok(start(CONFIG(.pid = PID, .threads = threads, .thread_count = 2)));
	assert_int_equal(source_of(false, 11).buffer_bytes, 8192);
	assert_int_equal(source_of(false, 12).buffer_bytes, settings.buffer_bytes);
	assert_fails(backend->add_thread(recorder, &threads[1]), TD_CONFLICT, "already");
	assert_fails(backend->add_thread(recorder, &(struct td_thread_request){ 20 }), TD_NOT_FOUND,
		     "no thread 20");
	assert_fails(backend->stop(recorder, PID), TD_NOT_FOUND, "not traced");
	fake_clone(11, PID, 13);
	assert_false(source_of(false, 13).is_tracing);

	// A thread that is not traced maps code, and one that is, runs it.
	fake_map(PID, OTHER_BASE);
	fake_add_task(PID, 11, OTHER_BASE);
	fake_run(11, 0, 10);
	assert_ok(backend->stop(recorder, 11));
	fake_run(11, 0, 10);
	fake_run(12, 0, 10);
	assert_ok(backend->add_thread(recorder, &threads[0]));
	fake_run(11, 0, 10);
	assert_ok(backend->stop(recorder, 0));
	assert_int_equal(pmu.open_events, 0);
	fake_run(12, 0, 10);
	snapshot();
	assert_ran(11, 1, { OTHER_BASE, 0, 10 }, { OTHER_BASE, 20, 10 });
	assert_ran(12, 0, { BASE, 0, 10 });
}

// `held` is how many of the newest bytes of `written` can be read.
static void check_reads(enum td_data_kind kind, const struct td_writer *written, uint64_t held,
			uint64_t *seed)
{
	for (int i = 0; i < 4; i++) {
		uint64_t offset = i ? random_below(seed, held + 10) : 0;
		uint64_t size = i ? random_below(seed, held + 10) : UINT64_MAX;
		TD_AUTO_WRITER struct td_writer out = { 0 };
		assert_ok(backend->read(recorder, false, PID, kind, offset, size, &out));
		assert_int_equal(out.size, offset < held ? TD_MIN(size, held - offset) : 0);
		if (out.size)
			assert_memory_equal(out.data, written->data + written->size - held + offset,
					    out.size);
	}
}

static void both_rings_read_right_across_the_wrap(void **state)
{
	(void)state;
	assert_ok(start(CONFIG(.pid = PID, .buffer_bytes = 8192)));
	for (uint64_t seed = 1, round = 0; round < 150; round++) {
		for (uint64_t i = random_below(&seed, 160); i; i--)
			fake_map(PID, BASE);
		fake_run(PID, 0, 1 + random_below(&seed, 400));
		struct td_collect_source source = source_of(false, PID);
		assert_int_equal(source.ipt_bytes, TD_MIN(pmu.packets.size, 8192));
		check_reads(TD_DATA_IPT, &pmu.packets, source.ipt_bytes, &seed);
		check_reads(TD_DATA_SIDEBAND, &pmu.records, source.sideband_bytes, &seed);
	}
	snapshot();
	TD_AUTO_VEC struct decoded decoded = decode(PID);
	uint64_t steps = decoded.addresses.count / 2;
	assert_in_range(steps, 800, 1200);
	check_steps(decoded.addresses.items,
		    (struct steps){ BASE, pmu.tasks[PID].steps - steps, steps });
	assert_int_equal(decoded.losses, 0);
}

static void a_snapshot_of_a_busy_thread_leaves_a_marked_gap(void **state)
{
	(void)state;
	assert_ok(start(CONFIG(.pid = PID, .buffer_bytes = 16384)));
	pmu.tasks[PID].is_busy = true;
	fake_run(PID, 0, 100);
	snapshot();
	assert_ran(PID, 0, { BASE, 0, 100 });
	assert_false(bundle.processes.items[0].threads.items[0].stream.has_wrapped);

	pmu.tasks[PID].is_busy = false;
	fake_run(PID, 0, 1000);
	snapshot();
	TD_AUTO_VEC struct decoded decoded = decode(PID);
	uint64_t later = decoded.addresses.count / 2 - 100;
	assert_in_range(later, 400, 1000);
	assert_ran(PID, 1, { BASE, 0, 100 }, { BASE, 1107 - later, later });

	fake_run(PID, 0, 3000); // laps the gap
	snapshot();
	assert_int_equal(bundle.processes.items[0].threads.items[0].stream.losses.count, 0);
	assert_true(bundle.processes.items[0].threads.items[0].stream.has_wrapped);
}

static void lost_records_are_told_of_and_old_ones_dropped(void **state)
{
	(void)state;
	assert_ok(start(CONFIG(.pid = PID)));
	for (int round = 0; round < 40; round++) {
		for (int i = 0; i < 600; i++)
			fake_map(PID, BASE);
		assert_ok(backend->service(recorder));
	}
	uint64_t held = source_of(false, PID).sideband_bytes;
	assert_in_range(held, 1000000, 2 << 20);
	check_reads(TD_DATA_SIDEBAND, &pmu.records, held, &(uint64_t){ 1 });
	snapshot();
	assert_non_null(find_warning(&bundle, "lost-records"));
}

static void per_cpu_mode_tells_threads_apart(void **state)
{
	bool is_command = *state;
	if (is_command) {
		assert_ok(start(CONFIG(COMMAND, .per_cpu = true)));
		fake_exec(PID, BASE);
		fake_clone(PID, PID, 11);
	} else {
		fake_add_task(PID, 11, BASE);
		assert_ok(start(CONFIG(.pid = PID, .per_cpu = true)));
	}
	fake_add_task(30, 30, OTHER_BASE);
	fake_clone(11, 20, 20);
	static const int tids[] = { PID, 11, 20, 30 };
	for (uint64_t seed = 7, turn = 0; turn < 80; turn++)
		fake_run(tids[random_below(&seed, 4)], 2 * (int)random_below(&seed, 2),
			 1 + random_below(&seed, 150));
	uint64_t before_exec = pmu.tasks[20].steps;
	fake_exec(20, BASE + 2); // over the old code
	fake_run(20, 0, 25);
	fake_exit(20);
	fake_run(PID, 0, 5);
	assert_fails(backend->stop(recorder, 11), TD_CONFLICT, "per CPU");
	assert_true(source_of(false, 11).is_tracing);
	assert_false(source_of(false, 20).is_tracing);
	assert_true(source_of(true, 2).ipt_bytes > 0);
	snapshot();
	assert_int_equal(bundle.processes.count, 2);
	assert_ran(PID, 0, { BASE, 0, pmu.tasks[PID].steps });
	assert_ran(11, 0, { BASE, 0, pmu.tasks[11].steps });
	assert_ran(20, 0, { BASE, 0, before_exec }, { BASE + 2, before_exec, 25 });
}

static void start_with_small_rings(struct td_collect_config *config)
{
	// Another process has taken most of what the limits promise.
	pmu.lockable_bytes = 2 * (132 + 16) << 10;
	config->backend = backend;
	assert_ok(start(config));
	assert_int_equal(pmu.locked_bytes, pmu.lockable_bytes);
	fake_exec(PID, BASE);
}

static void a_run_far_longer_than_the_rings_is_kept_whole(void **state)
{
	(void)state;
	start_with_small_rings(CONFIG(COMMAND));
	assert_true(settings.keeps_whole_run);
	fake_clone(PID, PID, 11);
	fake_clone(11, 20, 20);
	static const int tids[] = { PID, 11, 20 };
	// So many turns that the early ones are put aside.
	for (uint64_t seed = 3, turn = 0; turn < 48000; turn++) {
		fake_run(tids[turn < 900 ? random_below(&seed, 3) : 0], turn % 100 ? 0 : 2, 1);
		if (turn % 100 == 0)
			assert_ok(backend->service(recorder));
	}
	snapshot();
	assert_true(td_pt_recorder_find(recorder, true, 0)->turns.file_bytes > 0);
	assert_int_equal(source_of(true, 0).ipt_bytes + source_of(true, 2).ipt_bytes,
			 pmu.packets.size);
	for (size_t i = 1; i < TD_COUNT(tids); i++)
		assert_ran((uint64_t)tids[i], 0, { BASE, 0, pmu.tasks[tids[i]].steps });
	assert_int_equal(bundle.warnings.list.count, 0);
}

// However the reads fall, the packets come out as they went in.
static void a_drained_ring_reads_right_across_its_laps(void **state)
{
	(void)state;
	start_with_small_rings(CONFIG(COMMAND));
	for (uint64_t seed = 5, round = 0; round < 100; round++) {
		fake_run(PID, 0, 1 + random_below(&seed, 2000));
		assert_ok(backend->service(recorder));
	}
	TD_AUTO_WRITER struct td_writer out = { 0 };
	assert_ok(backend->read(recorder, true, 0, TD_DATA_IPT, 0, UINT64_MAX, &out));
	assert_int_equal(out.size, pmu.packets.size);
	assert_memory_equal(out.data, pmu.packets.data, out.size);
}

static void a_buffer_size_keeps_the_end_of_a_command(void **state)
{
	(void)state;
	start_with_small_rings(CONFIG(COMMAND, .buffer_bytes = 32768));
	for (int round = 0; round < 20; round++) {
		fake_run(PID, 0, 1000);
		assert_ok(backend->service(recorder));
	}
	snapshot();
	assert_true(bundle.cpus.items[0].stream.has_wrapped);
	TD_AUTO_VEC struct decoded decoded = decode(PID);
	uint64_t steps = decoded.addresses.count / 2;
	assert_in_range(steps, 3000, 32768 / 7);
	check_steps(decoded.addresses.items, (struct steps){ BASE, 20000 - steps, steps });
}

static void a_full_ring_leaves_a_marked_gap_and_tracing_resumes(void **state)
{
	(void)state;
	start_with_small_rings(CONFIG(COMMAND));
	fake_run(PID, 0, 5000);
	fake_run(PID, 0, 100);
	assert_ok(backend->service(recorder));
	fake_run(PID, 0, 2000);
	snapshot();
	assert_non_null(find_warning(&bundle, "lost-packets"));
	TD_AUTO_VEC struct decoded decoded = decode(PID);
	assert_int_equal(decoded.losses, 1);
	check_steps(decoded.addresses.items, (struct steps){ BASE, 0, 2200 });
	check_steps(decoded.addresses.items + decoded.addresses.count - 2000,
		    (struct steps){ BASE, 6100, 1000 });
}

static void holes_under_vmx_are_told_of(void **state)
{
	(void)state;
	pmu.is_in_vmx = true;
	for (int is_command = 0; is_command < 2; is_command++) {
		assert_ok(start(is_command ? CONFIG(COMMAND) : CONFIG(.pid = PID)));
		fake_exec(PID, BASE);
		fake_run(PID, 0, 10);
		snapshot();
		assert_non_null(find_warning(&bundle, "partial-trace"));
	}
}

static void buffers_fit_what_the_user_may_lock(void **state)
{
	(void)state;
	for (int tid = 11; tid < 27; tid++)
		fake_add_task(PID, tid, BASE);
	assert_ok(start(CONFIG(.pid = PID)));
	assert_int_equal(settings.buffer_bytes, 256 << 10);
	for (uint64_t tid = PID; tid < 27; tid++)
		assert_true(source_of(false, tid).is_tracing);
	pmu.lockable_bytes = pmu.locked_bytes + (140 << 10);
	fake_clone(PID, PID, 27);
	assert_int_equal(source_of(false, 27).buffer_bytes, 64 << 10);

	// Rings this small are for those who ask for this backend by name.
	pmu.lockable_bytes = 1096 << 10;
	assert_fails(start(CONFIG(COMMAND)), TD_NO_MEMORY, "locked memory");
	assert_ok(start(CONFIG(COMMAND, .backend = backend)));

	pmu.lockable_bytes = UINT64_MAX;
	fake_host_put("Name:\ttracedepot\nCapEff:\t0000000000004000", "proc/self/status");
	assert_ok(start(CONFIG(.pid = PID)));
	assert_int_equal(settings.buffer_bytes, 2 << 20);
	fake_host_put("0 1000 1", "proc/self/uid_map");
	assert_ok(start(CONFIG(.pid = PID)));
	assert_int_equal(settings.buffer_bytes, 128 << 10);
}

static void kernel_mode_decodes_from_kcore(void **state)
{
	(void)state;
	pmu.paranoid = 0;
	pmu.lockable_bytes = UINT64_MAX;
	assert_ok(start(CONFIG(.kernel = true)));
	fake_add_task(30, 30, FAKE_STEXT);
	fake_run(PID, 2, 10); // user code
	fake_run(30, 2, 700);
	snapshot();
	assert_int_equal(bundle.mode, TD_KERNEL);
	assert_int_equal(bundle.kernel.mappings.items[0].address, FAKE_STEXT);
	assert_ran(2, 0, { FAKE_STEXT, 0, 700 });
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
	const struct CMUnitTest tests[] = {
		TEST(a_command_is_traced_from_its_exec),
		TEST(options_are_rounded_and_reported),
		TEST(an_old_cpu_and_kernel_are_asked_for_less),
		TEST(refusals_name_their_remedy),
		TEST(new_threads_and_children_are_followed),
		TEST(chosen_threads_start_and_stop),
		TEST(both_rings_read_right_across_the_wrap),
		TEST(a_snapshot_of_a_busy_thread_leaves_a_marked_gap),
		TEST(lost_records_are_told_of_and_old_ones_dropped),
		TEST(per_cpu_mode_tells_threads_apart),
		{ "per_cpu_mode_tells_threads_apart: a command", per_cpu_mode_tells_threads_apart,
		  setup, teardown, "command" },
		TEST(a_run_far_longer_than_the_rings_is_kept_whole),
		TEST(a_drained_ring_reads_right_across_its_laps),
		TEST(a_buffer_size_keeps_the_end_of_a_command),
		TEST(a_full_ring_leaves_a_marked_gap_and_tracing_resumes),
		TEST(holes_under_vmx_are_told_of),
		TEST(buffers_fit_what_the_user_may_lock),
		TEST(kernel_mode_decodes_from_kcore),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
