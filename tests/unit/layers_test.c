// The layers of a dump, read from a made-up kernel that each test damages in its own way.
#include "trace/kernel/layers/layers.h"

#include <stdio.h>

#include "base/text.h"
#include "tests/unit/kit/check.h"
#include "tests/unit/kit/fake_kernel.h"

#define AT(part) FAKE_AT(&kernel, part)
#define NOWHERE (FAKE_BASE + 0x100000)

static struct fake_kernel kernel;
static struct fake_memory *const memory = &kernel.memory;
static struct td_index_db db;
static struct json_object *page;

static int set_up(void **state)
{
	fake_kernel_init(&kernel, *state);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	json_object_put(TD_TAKE(page));
	td_index_close(&db);
	return 0;
}

static struct td_error *ask(const char *args)
{
	tear_down(NULL);
	assert_ok(fake_kernel_index(&kernel, &db));
	return fake_kernel_page(&db, args, &page);
}

#define read_layer(name) assert_ok(ask("{'layer': '" name "'}"))

static struct json_object *member(const char *pointer)
{
	struct json_object *found = NULL;
	assert_int_equal(json_pointer_get(page, pointer, &found), 0);
	return found;
}

// The values of `key` in the objects of an array, or with NULL, its items.
static const char *column(const char *pointer, const char *key)
{
	static char text[8192];
	struct json_object *array = member(pointer);
	size_t at = 0;
	for (size_t i = 0; i < td_get_length(array) && at < sizeof(text); i++) {
		struct json_object *item = json_object_array_get_idx(array, i);
		at += (size_t)snprintf(
			text + at, sizeof(text) - at, "%s%s", i ? "," : "",
			json_object_get_string(key ? json_object_object_get(item, key) : item) ?:
				"null");
	}
	return at ? text : "";
}

#define assert_column(pointer, key, want) assert_string_equal(column(pointer, key), want)
#define assert_says(pointer, part) \
	assert_non_null(strstr(json_object_get_string(member(pointer)) ?: "null", part))

static void cpus_have_registers_and_a_task(void **state)
{
	(void)state;
	read_layer("cpus");
	assert_column("/threads", "state", "idle,crashed");
	assert_says("/threads/1/task/name", "init");
	assert_says("/threads/1/registers/rax", "0xa1");
	assert_column("/threads/1/frames", "function", "schedule,read,entry");
}

static void notes_go_to_the_cpus_that_are_online(void **state)
{
	(void)state;
	kernel.note_count = 1;
	read_layer("cpus");
	assert_column("/threads", "state", "offline,crashed");
	assert_says("/threads/1/registers/rax", "0xa0");

	memory->online = 3;
	read_layer("cpus");
	assert_column("/threads", "registers", "null,null");
	read_layer("tasks");
	assert_says("/threads/2/missing/frames", "lacks the registers of CPU 1");
}

static void kdump_says_whose_registers_it_has(void **state)
{
	(void)state;
	kernel.note_count = 1;
	memory->online = 3;
	uint32_t *note = memory->queues[1].crash_note;
	memcpy(note, (uint32_t[]){ sizeof("CORE"), 336, 1 }, 12);
	memcpy(note + (20 + 112) / 4, &kernel.notes[1], sizeof(kernel.notes[1]));
	read_layer("cpus");
	assert_null(member("/threads/0/registers"));
	assert_says("/threads/1/registers/rax", "0xa1");
}

static void a_running_task_is_not_unwound_from_its_last_switch(void **state)
{
	(void)state;
	memory->queues[1].current = NOWHERE;
	read_layer("cpus");
	assert_says("/threads/1/missing/task", "of the dump");
	read_layer("tasks");
	assert_column("/threads/2/frames", "function", "");
	assert_says("/threads/2/missing/frames", "no run queue");
}

static void tasks_read_as_in_proc(void **state)
{
	(void)state;
	read_layer("tasks");
	assert_column("/threads", "id", "0,0,1,9,5,7");
	assert_column("/threads", "pid", "0,0,1,1,5,7");
	assert_column("/threads", "name",
		      "swapper/0,swapper/1,init,helper,kworker/u1024:123-events,gone");
	assert_column("/threads", "state", "R,R,R,S,I,Z");
	assert_column("/threads", "running", "true,false,true,false,false,false");
	assert_column("/threads", "parent", "0,0,0,0,0,1");
	assert_column("/threads", "missing", "{ },{ },{ },{ },{ },{ }");
	assert_says("/threads/2/on", "{ \"layer\": \"cpus\", \"id\": 1 }");
	// This one has a return address that function_graph has replaced.
	assert_column("/threads/3/frames", "function", "schedule,read,entry");
	assert_column("/threads/3/frames", "offset", "4,8,32");
	assert_column("/threads/4/frames", "function", "schedule,fork");
}

static void processes_have_a_command_line_and_mappings(void **state)
{
	(void)state;
	read_layer("processes");
	assert_column("/threads", "id", "1,7");
	assert_column("/threads", "running", "true,false");
	assert_column("/threads", "executable", "/mnt/sh,null");
	assert_column("/threads/0/threads", NULL, "1,9");
	assert_column("/threads/0/commandLine", NULL, "sh,-c,,a b");
	assert_column("/threads/0/mappings", "path", "/mnt/sh,[heap],[stack]");
	assert_column("/threads/0/mappings", "permissions", "r-xp,rw-p,rw-s");
	assert_column("/threads/0/mappings", "offset", "0x2000,0x0,0x0");
	assert_column("/threads/0/frames", "address", "0x400001");
	assert_says("/threads/0/missing", "{ }");
	assert_says("/threads/1/missing/commandLine", "has exited");

	memory->dentries[3].hashed = 0;
	read_layer("processes");
	assert_says("/threads/0/executable", "/mnt/sh (deleted)");
}

static void pages_follow_each_other(void **state)
{
	(void)state;
	assert_ok(ask("{'layer': 'tasks', 'pid': 1, 'limit': 1}"));
	assert_column("/threads", "id", "1");
	TD_AUTO_FREE char *args =
		td_format("{'layer': 'tasks', 'pid': 1, 'limit': 1, 'cursor': '%s'}",
			  td_get_string(page, "nextCursor"));
	assert_ok(ask(args));
	assert_column("/threads", "id", "9");
	assert_null(member("/nextCursor"));
	assert_fails(ask("{'layer': 'tasks', 'cursor': 'x'}"), TD_BAD_ARGUMENT, "nextCursor");
	assert_fails(ask("{'layer': 'fibers'}"), TD_NOT_FOUND, "no layer \"fibers\"");
}

static void a_broken_list_is_read_from_both_ends(void **state)
{
	(void)state;
	const uint64_t targets[] = { 0, NOWHERE, AT(tasks[FAKE_INIT].tasks), AT(nodes) };
	for (size_t i = 0; i < TD_COUNT(targets); i++) {
		memory->tasks[FAKE_INIT].tasks.next = targets[i];
		read_layer("tasks");
		assert_column("/threads", "id", "0,0,1,9,5,7");
		assert_says("/missing/0/reason", "the list of tasks");
	}
}

static void a_damaged_stack_says_so(void **state)
{
	(void)state;
	memory->tasks[FAKE_THREAD].stack[4] = 0x1234;
	memory->tasks[FAKE_WORKER].sp = NOWHERE;
	read_layer("tasks");
	assert_column("/threads/3/frames", "function", "schedule,read");
	assert_says("/threads/3/missing/frames", "0x1234 is not a return address");
	assert_column("/threads/4/frames", "function", "");
	assert_says("/threads/4/missing/frames", "of the dump");
}

static void a_stack_that_loops_is_cut(void **state)
{
	(void)state;
	struct td_registers loop = { .rip = AT(code[FAKE_ENTRY][1]),
				     .rsp = AT(tasks[FAKE_THREAD].stack[5]) };
	memcpy(&memory->tasks[FAKE_THREAD].stack[5], &loop, sizeof(loop));
	read_layer("tasks");
	assert_says("/threads/3/missing/frames", "innermost 1024");
}

static void code_without_a_table_is_unwound_by_its_frame_pointer(void **state)
{
	(void)state;
	uint64_t *stack = memory->tasks[FAKE_WORKER].stack;
	stack[0] = AT(tasks[FAKE_WORKER].stack[6]);
	stack[7] = stack[2];
	stack[2] = NOWHERE;
	read_layer("tasks");
	assert_column("/threads/4/frames", "function", "schedule,null,fork");
}

static void the_registers_of_linux_7_1_have_other_numbers(void **state)
{
	(void)state;
	for (size_t i = 0; i <= FAKE_ENTRY; i++)
		memory->orc[i].sp_reg = 3;
	memory->orc[FAKE_READ].bp_reg = 8;
	read_layer("tasks");
	assert_column("/threads/3/frames", "function", "schedule,read,entry");
}

static void the_caller_of_crash_kexec_is_found_on_the_stack(void **state)
{
	(void)state;
	uint64_t *stack = memory->tasks[FAKE_INIT].stack;
	kernel.has_kexec = true;
	memory->orc[FAKE_FORK] = (struct fake_orc){ 0 };
	// Its caller is unwound by a frame pointer, which it has pushed and overwritten.
	memory->orc[FAKE_READ].sp_reg = TD_ORC_BP;
	stack[2] = AT(tasks[FAKE_INIT].stack[5]);
	stack[3] = AT(code[FAKE_READ][8]);
	stack[5] = 0;
	stack[6] = AT(code[FAKE_ENTRY][8]);
	memcpy(&stack[7], &(struct td_registers){ .cs = 0x33 }, sizeof(struct td_registers));
	kernel.notes[1] = (struct td_registers){ .rip = AT(code[FAKE_FORK][8]),
						 .rsp = AT(tasks[FAKE_INIT].stack),
						 .rbp = 7 };
	read_layer("cpus");
	assert_column("/threads/1/frames", "function", "__crash_kexec,panic,entry");
}

static void tables_in_another_format_are_not_used(void **state)
{
	(void)state;
	memory->orc[FAKE_SCHEDULE].sp_reg = TD_ORC_R10;
	read_layer("tasks");
	assert_says("/threads/3/missing/frames", "unknown format");
}

static void cycles_in_an_address_space_end(void **state)
{
	(void)state;
	memory->nodes[0].slot[1] = memory->mm.root;
	memory->vmas[1].next = AT(vmas[0]);
	read_layer("processes");
	assert_column("/threads/0/mappings", "path", "/mnt/sh,[heap]");
	assert_says("/threads/0/missing/mappings", "is broken");

	memory->dentries[2].parent = AT(dentries[3]);
	memory->mounts[1].root = 0;
	memory->page_table[1] = 0;
	read_layer("processes");
	assert_says("/threads/0/missing/executable", "has no end");
	assert_says("/threads/0/missing/commandLine", "not in memory");
}

static void an_unavailable_layer_says_why(void **state)
{
	(void)state;
	kernel.absent_path = "task_struct.tasks";
	read_layer("cpus");
	assert_fails(ask("{'layer': 'tasks'}"), TD_CONFLICT, "no task_struct.tasks");
	assert_fails(ask("{'layer': 'processes'}"), TD_CONFLICT, "builds on the layer \"tasks\"");

	kernel.absent_path = "task_struct.exit_state";
	assert_fails(ask("{'layer': 'tasks'}"), TD_CONFLICT, "no task_struct.exit_state");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define OLD_TEST(name)                                                      \
	{                                                                   \
#name " in an old kernel", name, set_up, tear_down, &kernel \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cpus_have_registers_and_a_task),
		TEST(notes_go_to_the_cpus_that_are_online),
		TEST(kdump_says_whose_registers_it_has),
		TEST(a_running_task_is_not_unwound_from_its_last_switch),
		TEST(tasks_read_as_in_proc),
		OLD_TEST(tasks_read_as_in_proc),
		TEST(processes_have_a_command_line_and_mappings),
		OLD_TEST(processes_have_a_command_line_and_mappings),
		TEST(pages_follow_each_other),
		TEST(a_broken_list_is_read_from_both_ends),
		TEST(a_damaged_stack_says_so),
		TEST(a_stack_that_loops_is_cut),
		TEST(code_without_a_table_is_unwound_by_its_frame_pointer),
		TEST(the_registers_of_linux_7_1_have_other_numbers),
		TEST(the_caller_of_crash_kexec_is_found_on_the_stack),
		TEST(tables_in_another_format_are_not_used),
		TEST(cycles_in_an_address_space_end),
		OLD_TEST(cycles_in_an_address_space_end),
		TEST(an_unavailable_layer_says_why),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
