// Records a real command with Intel PT, and decodes it. Without PT, CTest reports it as skipped.
#include <stdio.h>

#include "collector/backend.h"
#include "tests/unit/kit/decoded.h"
#include "tests/unit/kit/fake_host.h"

#define SKIPPED 77

static void a_command_decodes_to_its_exit(void **state)
{
	struct td_collect_config config = { .backend = &td_intel_pt_backend,
					    .command = (char *[]){ "true", NULL },
					    .no_tsc = !*state };
	TD_CLEANUP(td_collector_freep) struct td_collector *collector = NULL;
	assert_ok(td_collector_start(&config, &collector));
	for (bool ended = false; !ended;)
		assert_ok(td_collector_poll(collector, 1000, &ended));
	TD_AUTO_BUNDLE struct td_bundle bundle = { 0 };
	assert_ok(td_collector_snapshot(collector, host.root, &bundle));

	TD_AUTO_JSON struct json_object *reply =
		decode_thread(&bundle, bundle.processes.items[0].pid);
	struct json_object *rows = json_object_object_get(reply, "instructions");
	size_t count = json_object_array_length(rows);
	assert_true(count > 10000);
	assert_non_null(strstr(json_object_get_string(json_object_array_get_idx(rows, count - 1)),
			       "syscall"));
	assert_null(
		strstr(json_object_get_string(json_object_object_get(reply, "events")), "cause"));
}

int main(void)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = td_intel_pt_backend.probe();
	if (err) {
		printf("skipped: %s\n", err->message);
		return SKIPPED;
	}
	const struct CMUnitTest tests[] = {
		{ "per thread", a_command_decodes_to_its_exit },
		{ "per CPU", a_command_decodes_to_its_exit, .initial_state = "per CPU" },
	};
	return cmocka_run_group_tests(tests, fake_host_setup, fake_host_teardown);
}
