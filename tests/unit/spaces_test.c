// From the translator's messages to a bundle, and on to what a decoder makes of it.
#include "collector/translator/spaces.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/modules.h"
#include "collector/software/packets.h"
#include "tests/unit/kit/decoded.h"
#include "trace/pt/decoder.h"

#define PROGRAM "/proc/self/exe"
#define FILE_AT 0x555500000000
#define FILE_BYTES 0x10000000
#define JIT_AT 0x7f0000000f80 // a page ends soon after
#define MAX_RUN_BYTES 48

struct message {
	enum td_message_kind kind;
	size_t size;
	uint8_t body[128];
};

// Process N has the pid `base_pid + N`, and one thread. Only the first has packets.
struct rig {
	char folder[32];
	uint32_t base_pid, processes;
	uint64_t seed;
	struct td_spaces *spaces;
	TD_VEC(struct message) messages;
	struct td_writer packets;
	struct td_bundle bundle;
	int folder_fd;
	struct td_source source;
};

static int set_up(void **state)
{
	struct rig *rig = *state = calloc(1, sizeof(*rig));
	// Above any real pid, so that the perf map is nobody else's.
	*rig = (struct rig){ "/tmp/spaces-XXXXXX", (1U << 30) + (uint32_t)getpid() * 8, .seed = 1,
			     .folder_fd = AT_FDCWD };
	assert_non_null(mkdtemp(rig->folder));
	assert_ok(td_spaces_new(&rig->spaces));
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static char *perf_map_path(const struct rig *rig)
{
	return td_format("/tmp/perf-%u.map", rig->base_pid + 1);
}

static int tear_down(void **state)
{
	TD_AUTO_FREE struct rig *rig = *state;
	TD_AUTO_FREE char *map = perf_map_path(rig);
	unlink(map);
	td_source_deinit(&rig->source);
	td_bundle_deinit(&rig->bundle);
	td_writer_deinit(&rig->packets);
	td_vec_free(&rig->messages);
	td_spaces_free(rig->spaces);
	return nftw(rig->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void send(struct rig *rig, enum td_message_kind kind, const void *head, size_t head_size,
		 const void *tail, size_t tail_size)
{
	struct message message = { kind, head_size + tail_size };
	memcpy(mempcpy(message.body, head, head_size), tail, tail_size);
	assert_ok(td_vec_push(&rig->messages, message));
}

static void send_thread(struct rig *rig, enum td_message_kind kind,
			struct td_thread_message message)
{
	message.pid = message.tid = rig->base_pid + message.process;
	rig->processes = TD_MAX(rig->processes, message.process);
	send(rig, kind, &message, sizeof(message), "", 0);
}

static void send_mapping(struct rig *rig, struct td_mapping_message *message, const char *path)
{
	struct stat status = { 0 };
	stat(path, &status);
	message->file = td_file_identify(&status);
	message->length = message->length ?: FILE_BYTES;
	send(rig, TD_MESSAGE_MAPPING, message, sizeof(*message), path, strlen(path) + 1);
}

// Without bytes, it is an UNMAP.
static void send_code(struct rig *rig, const struct td_code_message *message, const void *bytes)
{
	send(rig, bytes ? TD_MESSAGE_CODE : TD_MESSAGE_UNMAP, message, sizeof(*message),
	     bytes ?: "", bytes ? message->length : 0);
}

// Process 1 in space 1, with this program mapped.
static void begin(struct rig *rig)
{
	send_thread(rig, TD_MESSAGE_THREAD,
		    (struct td_thread_message){ 1, .process = 1, .space = 1 });
	send_mapping(rig, &(struct td_mapping_message){ 2, 1, .address = FILE_AT }, PROGRAM);
}

// Delivers the messages in a random order, and takes a snapshot.
static void finish(struct rig *rig)
{
	while (rig->messages.count) {
		struct message *next =
			&rig->messages.items[random_below(&rig->seed, rig->messages.count)];
		assert_ok(td_spaces_add(rig->spaces, next->kind, next->body, next->size));
		*next = rig->messages.items[--rig->messages.count];
	}
	TD_CLEANUP(td_snapshot_deinit)
	struct td_snapshot snapshot = td_snapshot_begin(rig->folder, &rig->bundle, 0, true);
	TD_CLEANUP(td_map_free) struct td_map pids = { 0 };
	for (uint32_t process = 1; process <= rig->processes; process++) {
		uint32_t pid = rig->base_pid + process;
		const char *path = NULL;
		assert_ok(td_map_put(&pids, process, pid));
		assert_ok(td_snapshot_add_thread(
			&snapshot, &(struct td_recorded_thread){ pid, pid, "test" }, &path));
		if (process == 1)
			assert_ok(td_snapshot_write(path, rig->packets.data, rig->packets.size));
	}
	assert_ok(td_spaces_finish(rig->spaces, &snapshot, &pids));
	assert_ok(td_modules_locate(&rig->bundle, rig->folder, 0));
	struct td_files files = td_files_in_folder(&rig->folder_fd);
	assert_ok(td_source_init(&rig->source, &rig->bundle, &files));
}

static const struct td_region *region_at(const struct rig *rig, uint32_t process, uint64_t tsc,
					 uint64_t address)
{
	const struct td_codemap *code = &rig->source.code;
	struct td_image image = td_codemap_image(code, process - 1, tsc);
	uint32_t region = td_codemap_find(code, &image, address);
	return region == TD_NONE ? NULL : &code->regions.items[region];
}

static const char *module_at(const struct rig *rig, uint32_t process, uint64_t tsc,
			     uint64_t address)
{
	const struct td_region *region = region_at(rig, process, tsc, address);
	return region ? rig->bundle.modules.items[region->module].system_path : "";
}

static uint8_t byte_at(const struct rig *rig, uint32_t process, uint64_t tsc, uint64_t address)
{
	const struct td_region *region = region_at(rig, process, tsc, address);
	assert_non_null(region);
	return region->bytes[address - region->start];
}

// The address of the program's first code, once it is mapped.
static uint64_t find_text(uint8_t *ret_byte)
{
	TD_AUTO_CLOSE int fd = open(PROGRAM, O_RDONLY | O_CLOEXEC);
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	assert_ok(td_elf_open(fd, &elf));
	*ret_byte = elf->bytes.data[elf->segments[0].file_offset];
	return FILE_AT + elf->segments[0].file_offset;
}

static void children_have_the_files_of_the_time_of_the_fork(void **state)
{
	struct rig *rig = *state;
	uint8_t own;
	uint64_t text = find_text(&own), later = text + FILE_BYTES;
	begin(rig);
	send_code(rig, &(struct td_code_message){ 5, 1, text, 1 }, &(uint8_t){ own ^ 1 });
	send_code(rig, &(struct td_code_message){ 6, 1, JIT_AT, 1 }, "\xc3");
	send_thread(rig, TD_MESSAGE_THREAD, (struct td_thread_message){ 10, .process = 2, 2, 1 });
	send_mapping(rig, &(struct td_mapping_message){ 20, 1, .address = FILE_AT + FILE_BYTES },
		     PROGRAM);
	send_code(rig, &(struct td_code_message){ 30, 1, FILE_AT, FILE_BYTES }, NULL);
	send_code(rig, &(struct td_code_message){ 40, 1, text, 1 }, "\x90");
	finish(rig);

	assert_int_equal(byte_at(rig, 1, 4, text), own);
	assert_int_equal(byte_at(rig, 1, 5, text), own ^ 1);
	assert_string_equal(module_at(rig, 1, 5, text), PROGRAM);
	assert_string_equal(module_at(rig, 1, 3, later), PROGRAM);
	assert_string_equal(module_at(rig, 1, 40, text), TD_GENERATED_MODULE);
	assert_int_equal(byte_at(rig, 1, 40, text), 0x90);
	assert_int_equal(byte_at(rig, 2, 50, text), own);
	assert_null(region_at(rig, 2, 50, later));
	assert_null(region_at(rig, 2, 50, JIT_AT));
}

static void an_exec_after_vfork_ends_only_the_childs_code(void **state)
{
	struct rig *rig = *state;
	uint8_t own;
	uint64_t text = find_text(&own);
	begin(rig);
	send_code(rig, &(struct td_code_message){ 5, 1, text, 1 }, &(uint8_t){ own ^ 1 });
	send_thread(rig, TD_MESSAGE_THREAD, (struct td_thread_message){ 10, .process = 2, 1 });
	send_thread(rig, TD_MESSAGE_EXEC, (struct td_thread_message){ 20, .process = 2, 2 });
	send_thread(rig, TD_MESSAGE_THREAD, (struct td_thread_message){ 25, .process = 2, 2 });
	send_mapping(rig, &(struct td_mapping_message){ 21, 2, .address = FILE_AT }, PROGRAM);
	send_mapping(rig, &(struct td_mapping_message){ 22, 2, .address = JIT_AT }, "[vdso]");
	finish(rig);

	const struct td_process *child = &rig->bundle.processes.items[1];
	assert_int_equal(child->exec_tscs.count, 1);
	assert_int_equal(child->exec_tscs.items[0], 20);
	assert_int_equal(byte_at(rig, 2, 19, text), own ^ 1);
	assert_int_equal(byte_at(rig, 2, 20, text), own);
	assert_int_equal(byte_at(rig, 1, 20, text), own ^ 1);
	assert_int_equal(rig->bundle.modules.count, 2);
	assert_string_equal(rig->bundle.modules.items[1].system_path, "[vdso]");
	assert_non_null(rig->bundle.modules.items[1].file);
}

static void the_rest_of_a_file_outlasts_a_hole_in_it(void **state)
{
	struct rig *rig = *state;
	uint8_t own;
	uint64_t text = find_text(&own);
	begin(rig);
	send_code(rig, &(struct td_code_message){ 5, 1, text, 1 }, &own);
	send_code(rig, &(struct td_code_message){ 10, 1, text + 4096, 4096 }, NULL);
	finish(rig);
	assert_null(rig->bundle.patches_file);
	assert_non_null(region_at(rig, 1, 9, text + 4096));
	assert_null(region_at(rig, 1, 10, text + 4096));
	assert_int_equal(byte_at(rig, 1, 10, text), own);
	assert_int_equal(region_at(rig, 1, 10, text + 8192)->bias,
			 region_at(rig, 1, 9, text)->bias);
}

static void senseless_messages_are_dropped_with_a_warning(void **state)
{
	struct rig *rig = *state;
	begin(rig);
	struct td_code_message too_long = { 5, 1, JIT_AT, 100 };
	struct td_mapping_message unended = { 6, 1, .address = JIT_AT, .length = 1 };
	send(rig, TD_MESSAGE_CODE, &too_long, sizeof(too_long), "\xc3", 1);
	send(rig, TD_MESSAGE_MAPPING, &unended, sizeof(unended), "/a", 2);
	send(rig, TD_MESSAGE_THREAD, "", 1, "", 0);
	send_code(rig, &(struct td_code_message){ 7, 1, UINT64_MAX, 2 }, "\x90\xc3");
	send_thread(rig, TD_MESSAGE_EXEC, (struct td_thread_message){ 8, .process = 1, 2, 2 });
	finish(rig);
	assert_int_equal(rig->bundle.modules.count, 1);
	assert_non_null(strstr(find_warning(&rig->bundle, "lost-mappings"), "overwrote 5 "));
}

static const char *name_at(struct rig *rig, uint32_t process, uint64_t address)
{
	struct td_functions *functions = NULL;
	const struct td_region *region = region_at(rig, process, 100, address);
	assert_ok(td_codemap_functions(&rig->source.code, region->module, &functions));
	return td_functions_name(functions, td_functions_find(functions, address).function) ?: "";
}

static void name_code(struct rig *rig, const struct timespec *times)
{
	static const char text[] = "1000 10 JS:*sum a.js:1\n"
				   "nonsense\n"
				   "0x0000000000002000 0x0000000000000010 int Sum.add(int)\n"
				   "3000 10 old\n3000 8 new\n3000 10 old\n"
				   "3008 100 never ran\n"
				   "4000 10 half writ";
	TD_AUTO_FREE char *path = perf_map_path(rig);
	assert_ok(td_snapshot_write(path, text, sizeof(text) - 1));
	assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
	begin(rig);
	static const uint64_t addresses[] = { 0x1004, 0x1010, 0x2000, 0x3000, 0x4000 };
	for (size_t i = 0; i < TD_COUNT(addresses); i++)
		send_code(rig, &(struct td_code_message){ 5 + i, 1, addresses[i], 1 }, "\xc3");
	send_thread(rig, TD_MESSAGE_THREAD, (struct td_thread_message){ 20, .process = 2, 2, 1 });
	send_code(rig, &(struct td_code_message){ 21, 2, 0x2000, 1 }, "\xc3");
	finish(rig);
}

static void generated_code_is_named_from_the_perf_map(void **state)
{
	struct rig *rig = *state;
	name_code(rig, NULL);
	assert_string_equal(name_at(rig, 1, 0x1004), "JS:*sum a.js:1");
	assert_string_equal(name_at(rig, 1, 0x1010), "");
	assert_string_equal(name_at(rig, 1, 0x2000), "int Sum.add(int)");
	assert_string_equal(name_at(rig, 1, 0x3000), "new or old");
	assert_string_equal(name_at(rig, 1, 0x4000), "");
	assert_string_equal(name_at(rig, 2, 0x2000), "int Sum.add(int)");
}

static void an_earlier_processs_perf_map_is_not_used(void **state)
{
	struct rig *rig = *state;
	name_code(rig, (struct timespec[]){ { 1000 }, { 1000 } });
	assert_string_equal(name_at(rig, 1, 0x2000), "");
}

// Instructions in a row, up to an indirect jump.
struct run {
	uint64_t address;
	uint8_t bytes[MAX_RUN_BYTES], lengths[MAX_RUN_BYTES];
	size_t size, count;
	bool is_told; // and no later message overlaps it
};

struct step {
	uint64_t address;
	uint8_t length, bytes[5];
};

struct steps {
	struct step *items;
	size_t count, capacity;
};

static struct run make_run(uint64_t *seed, uint64_t address)
{
	static const struct step forms[] = {
		{ 0, 1, { 0x90 } },    { 0, 2, { 0x66, 0x90 } }, { 0, 5, { 0xb8, 1 } },
		{ 0, 5, { 0xb8, 2 } }, { 0, 2, { 0x74, 0 } },	 { 0, 2, { 0xff, 0xe0 } },
	};
	struct run run = { address };
	for (const struct step *form = NULL, *jump = &forms[TD_COUNT(forms) - 1]; form != jump;) {
		form = run.size + 7 > MAX_RUN_BYTES ? jump :
						      &forms[random_below(seed, TD_COUNT(forms))];
		memcpy(run.bytes + run.size, form->bytes, form->length);
		run.size += run.lengths[run.count++] = form->length;
	}
	return run;
}

static void emit(struct rig *rig, struct td_encoded packet)
{
	td_write(&rig->packets, &packet.bytes, packet.size);
}

static void execute(struct rig *rig, const struct run *run, struct steps *steps)
{
	for (size_t i = 0, at = 0; i < run->count; at += run->lengths[i++]) {
		struct step step = { run->address + at, run->lengths[i] };
		memcpy(step.bytes, run->bytes + at, step.length);
		assert_ok(td_vec_push(steps, step));
		if (step.bytes[0] == 0x74)
			emit(rig, td_encode_tnt(2));
	}
}

// Runs overlap at any byte, in generated code and in a file's, and come back after others.
static void rewrite_at_random(struct rig *rig, struct steps *steps)
{
	uint64_t arenas[] = { JIT_AT, find_text(&(uint8_t){ 0 }) };
	struct run runs[24] = { 0 };
	for (uint64_t tsc = 10; tsc < 20000; tsc++) {
		struct run *run = &runs[random_below(&rig->seed, TD_COUNT(runs))];
		if (!run->size || one_in(&rig->seed, 20))
			*run = make_run(&rig->seed, run->size && one_in(&rig->seed, 2) ?
							    run->address :
							    arenas[one_in(&rig->seed, 2)] +
								    random_below(&rig->seed, 400));
		if (steps->count)
			emit(rig, td_encode_ip(TD_OP_TIP, run->address, TD_NO_LAST_IP));
		if (!run->is_told) {
			for (struct run *other = runs; other < runs + TD_COUNT(runs); other++)
				other->is_told &= other->address >= run->address + run->size ||
						  other->address + other->size <= run->address;
			run->is_told = true;
			send_code(rig, &(struct td_code_message){ tsc, 1, run->address, run->size },
				  run->bytes);
			const struct td_encoded sync[] = { TD_HALF_PSB,
							   TD_HALF_PSB,
							   td_encode_tsc(tsc),
							   td_encode_mode(64),
							   td_encode_ip(TD_OP_FUP, run->address,
									TD_NO_LAST_IP),
							   TD_PSBEND };
			for (size_t i = 0; i < TD_COUNT(sync); i++)
				emit(rig, sync[i]);
		}
		execute(rig, run, steps);
	}
	emit(rig, td_encode_ip(TD_OP_PGD, 0x1000, TD_NO_LAST_IP));
}

static const struct step *check_block(const struct rig *rig, uint32_t number,
				      const struct step *step)
{
	const struct td_block *block = &rig->source.blocks.items[number];
	const struct td_region *region = &rig->source.code.regions.items[block->region];
	assert_string_equal(rig->bundle.modules.items[region->module].system_path,
			    block->address < JIT_AT ? PROGRAM : TD_GENERATED_MODULE);
	for (uint64_t i = 0, at = block->address; i < block->count;
	     at += block->lengths[i++], step++) {
		assert_int_equal(at, step->address);
		assert_int_equal(block->lengths[i], step->length);
		assert_memory_equal(region->bytes + (at - region->start), step->bytes,
				    step->length);
	}
	return step;
}

static void both_decoders_see_the_bytes_that_ran(void **state)
{
	struct rig *rig = *state;
	TD_AUTO_VEC struct steps steps = { 0 };
	begin(rig);
	rewrite_at_random(rig, &steps);
	finish(rig);
	assert_true(rig->source.code.patches.list.count > 1000);

	struct td_track *track = rig->source.tracks.items;
	assert_ok(td_source_load_track(&rig->source, track));
	struct td_decoder *decoder = NULL;
	TD_CLEANUP(td_flow_deinit) struct td_flow flow = { 0 };
	assert_ok(td_decoder_new(&rig->source, &decoder));
	// The later passes go back in time, with full caches.
	for (unsigned pass = 0; pass < 3; pass++) {
		const struct step *step = steps.items;
		for (uint64_t at = 0; at < track->bytes.size;) {
			struct td_segment segment = td_segment_at(track, at);
			assert_ok(td_decode(decoder, &segment, pass == 1 ? TD_DECODE_LIBIPT : 0,
					    &flow));
			assert_true(flow.is_walked == (pass != 1));
			td_vec_each (block, &flow.blocks)
				step = check_block(rig, *block, step);
			at = segment.next;
		}
		assert_int_equal(step - steps.items, steps.count);
	}
	td_decoder_free(decoder);
}

// Anything quadratic would take minutes.
static void many_processes_and_patches_are_kept(void **state)
{
	struct rig *rig = *state;
	enum { PROCESSES = 30000, PATCHES = 200000 };
	begin(rig);
	for (uint64_t i = 0; i < PATCHES; i++)
		send_code(rig,
			  &(struct td_code_message){ 10 + i, 1, JIT_AT + i % 2 * (i / 4) * 8, 8 },
			  &i);
	for (uint32_t i = 2; i <= PROCESSES; i++) {
		uint64_t tsc = PATCHES + 10 * i;
		send_thread(rig, TD_MESSAGE_THREAD,
			    (struct td_thread_message){ tsc, .process = i, 1 });
		send_thread(rig, TD_MESSAGE_EXEC,
			    (struct td_thread_message){ tsc + 1, .process = i, i });
		send_mapping(rig, &(struct td_mapping_message){ tsc + 2, i, .address = FILE_AT },
			     PROGRAM);
	}
	finish(rig);
	for (uint64_t i = 0; i < PATCHES; i++)
		assert_int_equal(byte_at(rig, 1, 10 + i, JIT_AT + i % 2 * (i / 4) * 8), i & 0xff);
	assert_int_equal(td_vec_last(&rig->bundle.processes)->space.mappings.count, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(children_have_the_files_of_the_time_of_the_fork),
		TEST(an_exec_after_vfork_ends_only_the_childs_code),
		TEST(the_rest_of_a_file_outlasts_a_hole_in_it),
		TEST(senseless_messages_are_dropped_with_a_warning),
		TEST(generated_code_is_named_from_the_perf_map),
		TEST(an_earlier_processs_perf_map_is_not_used),
		TEST(both_decoders_see_the_bytes_that_ran),
		TEST(many_processes_and_patches_are_kept),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
