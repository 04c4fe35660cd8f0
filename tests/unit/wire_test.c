// The messages between the daemon and its workers.
#include "store/worker/protocol/messages.h"
#include "tests/unit/kit/check.h"

#define DIGEST "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

static void write_facts(struct td_writer *out, char *build_id, struct td_digest file)
{
	struct td_upload_module modules[] = {
		{ "/bin/a", build_id, .file = file, .has_load_address = true,
		  .load_address = 4096 },
		{ "" },
	};
	struct td_upload_facts facts = {
		.description = "{}",
		.mode = TD_PER_CPU,
		.cpu_info = { true, 6, 85, 4 },
		.recording = { .command = { (char *[]){ "ls", "" }, 2 }, .exit_status = -3 },
		.warnings.list = { &(struct td_warning){ "code", "detail" }, 1 },
		.modules = { modules, TD_COUNT(modules) },
		.streams = { &(struct td_upload_stream){ 0, UINT64_MAX, { DIGEST } }, 1 },
		.cpus = { (uint32_t[]){ 7, UINT32_MAX }, 2 },
	};
	struct td_wire wire = { .out = out };
	td_wire_upload_facts(&wire, &facts);
	assert_ok(td_wire_finish(&wire));
}

// What reads well must write back as the same bytes.
static struct td_error *read_facts(const struct td_writer *message)
{
	TD_CLEANUP(td_upload_facts_deinit) struct td_upload_facts facts = { 0 };
	struct td_wire wire = td_wire_reader(message);
	td_wire_upload_facts(&wire, &facts);
	TD_TRY(td_wire_finish(&wire));
	TD_AUTO_WRITER struct td_writer again = { 0 };
	td_wire_upload_facts(&(struct td_wire){ .out = &again }, &facts);
	assert_int_equal(again.size, message->size);
	assert_memory_equal(again.data, message->data, again.size);
	return NULL;
}

static void facts_cross(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer message = { 0 };
	write_facts(&message, "abcd", (struct td_digest){ DIGEST });
	TD_CLEANUP(td_upload_facts_deinit) struct td_upload_facts facts = { 0 };
	struct td_wire wire = td_wire_reader(&message);
	td_wire_upload_facts(&wire, &facts);
	assert_ok(td_wire_finish(&wire));

	assert_int_equal(facts.mode, TD_PER_CPU);
	assert_int_equal(facts.cpu_info.model, 85);
	assert_int_equal(facts.recording.exit_status, -3);
	assert_null(facts.recording.host);
	assert_string_equal(facts.recording.command.items[1], "");
	assert_int_equal(facts.modules.count, 2);
	assert_string_equal(facts.modules.items[0].file.hex, DIGEST);
	assert_null(facts.modules.items[1].build_id);
	assert_int_equal(facts.streams.items[0].id, UINT64_MAX);
	assert_int_equal(facts.cpus.items[1], UINT32_MAX);
	assert_ok(read_facts(&message));
}

static void malformed_names_are_refused(void **state)
{
	(void)state;
	static const struct {
		char *build_id;
		struct td_digest file;
	} cases[] = {
		{ "", { DIGEST } },
		{ "ABCD", { DIGEST } },
		{ DIGEST DIGEST "00", { DIGEST } },
		{ "abcd", { "abcd" } },
		{ "abcd", { "../12233445566778899aabbccddeeff00112233445566778899aabbccddeeff" } },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_AUTO_WRITER struct td_writer message = { 0 };
		write_facts(&message, cases[i].build_id, cases[i].file);
		assert_fails(read_facts(&message), TD_INTERNAL, "malformed");
	}
}

static void a_message_of_another_length_is_refused(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer message = { 0 };
	write_facts(&message, "abcd", (struct td_digest){ DIGEST });
	size_t whole = message.size;
	td_write_char(&message, 0);
	assert_fails(read_facts(&message), TD_INTERNAL, "malformed");
	for (message.size = 0; message.size < whole; message.size++)
		assert_fails(read_facts(&message), TD_INTERNAL, "malformed");
}

static void damage_is_refused_or_read_faithfully(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (int round = 0; round < 5000; round++) {
		TD_AUTO_WRITER struct td_writer message = { 0 };
		write_facts(&message, "abcd", (struct td_digest){ DIGEST });
		message.data[random_below(&seed, message.size)] = (char)random_below(&seed, 256);
		struct td_error *err = read_facts(&message);
		if (err)
			assert_fails(err, TD_INTERNAL, "malformed");
	}
}

static void the_main_thread_must_be_a_thread(void **state)
{
	(void)state;
	static struct td_thread_summary threads[2];
	for (size_t main_thread = 1; main_thread <= 2; main_thread++) {
		struct td_index_summary sent = {
			.threads = { threads, TD_COUNT(threads) },
			.main_thread = main_thread,
		};
		TD_AUTO_WRITER struct td_writer message = { 0 };
		td_wire_index_summary(&(struct td_wire){ .out = &message }, &sent);
		struct td_index_summary got = { 0 };
		struct td_wire wire = td_wire_reader(&message);
		td_wire_index_summary(&wire, &got);
		td_vec_free(&got.threads);
		if (main_thread == 1)
			assert_ok(td_wire_finish(&wire));
		else
			assert_fails(td_wire_finish(&wire), TD_INTERNAL, "malformed");
	}
}

static void an_error_keeps_its_faults(void **state)
{
	(void)state;
	TD_CLEANUP(td_error_freep) struct td_error *sent = td_error_new(TD_INVALID, "100%%s wrong");
	td_error_add_fault(sent, "", "first");
	td_error_add_fault(sent, "/cpus/0", "second");
	TD_AUTO_WRITER struct td_writer message = { 0 };
	td_wire_put_error(&message, sent);

	struct td_error *got = td_wire_get_error(&message);
	assert_int_equal(got->fault_count, 2);
	assert_string_equal(got->faults[0].pointer, "");
	assert_string_equal(got->faults[1].detail, "second");
	assert_fails(got, TD_INVALID, "100%s wrong");

	message.data[0] = TD_INTERNAL + 1;
	assert_fails(td_wire_get_error(&message), TD_INTERNAL, "malformed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(facts_cross),
		cmocka_unit_test(malformed_names_are_refused),
		cmocka_unit_test(a_message_of_another_length_is_refused),
		cmocka_unit_test(damage_is_refused_or_read_faithfully),
		cmocka_unit_test(the_main_thread_must_be_a_thread),
		cmocka_unit_test(an_error_keeps_its_faults),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
