// The translator's recorder, with this file in the place of the run-time.
#include "collector/translator/slots.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/software/segment.h"
#include "tests/unit/kit/check.h"
#include "tests/unit/kit/loose_packets.h"

#define KIB UINT64_C(1024)
#define ROOMY (UINT64_C(1) << 30)
#define COMMAND_PID 100

struct recorder {
	struct td_shared_segment segment;
	struct td_frame_spool *spool;
	struct td_slots slots;
	uint64_t seed;
};

static void recorder_init(struct recorder *recorder, struct td_frame_spool_limits limits,
			  const char *plain_folder)
{
	uint32_t count = 2;
	recorder->seed = 1;
	assert_ok(td_shared_segment_init(&recorder->segment, sizeof(struct td_translator_shared),
					 sizeof(struct td_slot), &count));
	struct td_translator_shared *shared = recorder->segment.memory;
	shared->slot_count = count;
	shared->slots_used = count;
	assert_ok(td_frame_spool_new(limits, plain_folder, &recorder->spool));
	assert_ok(td_slots_init(&recorder->slots, shared, recorder->spool));
	assert_ok(td_translated_threads_reserve(&recorder->slots.threads, COMMAND_PID));
}

static void recorder_deinit(struct recorder *recorder)
{
	assert_ok(td_slots_take_failure(&recorder->slots));
	td_slots_deinit(&recorder->slots);
	td_frame_spool_free(recorder->spool);
	td_shared_segment_deinit(&recorder->segment);
}

#define RECORDER(name, ...)                                       \
	TD_CLEANUP(recorder_deinit) struct recorder name = { 0 }; \
	recorder_init(&(name), __VA_ARGS__)

static struct td_message_header *head_of(struct td_slot *slot)
{
	return (void *)(slot->ring + slot->head % TD_SLOT_RING_BYTES);
}

static void publish(struct td_slot *slot, enum td_message_kind kind, size_t size)
{
	head_of(slot)->kind = kind;
	head_of(slot)->size = (uint32_t)size;
	slot->head += (uint32_t)(8 + (size + 7) / 8 * 8);
	head_of(slot)->kind = TD_MESSAGE_NONE;
}

static void send_message(struct td_slot *slot, enum td_message_kind kind, const void *body,
			 size_t size)
{
	size_t to_end = TD_SLOT_RING_BYTES - slot->head % TD_SLOT_RING_BYTES;
	if (8 + size > to_end)
		publish(slot, TD_MESSAGE_PADDING, to_end - 8);
	memcpy(head_of(slot) + 1, body, size);
	publish(slot, kind, size);
}

// A thread of the run-time's, and all that it has written.
struct guest {
	struct recorder *recorder;
	struct td_slot *slot;
	struct td_translated_thread *thread;
	struct td_writer loose;
};

static void guest_deinit(struct guest *guest)
{
	td_writer_deinit(&guest->loose);
}

#define AUTO_GUEST TD_CLEANUP(guest_deinit) struct guest

static struct guest begin(struct recorder *recorder, uint32_t process, uint32_t pid, uint32_t tid)
{
	struct td_slot *slot = recorder->slots.shared->slots;
	slot += slot->state != TD_SLOT_FREE;
	assert_true(slot->state == TD_SLOT_FREE && !slot->head && !slot->tail && !slot->tid);
	slot->state = TD_SLOT_TAKEN;
	struct td_thread_message message = { 1, pid, tid, process, process };
	send_message(slot, TD_MESSAGE_THREAD, &message, sizeof(message));
	td_slots_drain(&recorder->slots, recorder->slots.memo, false);
	struct td_translated_threads *threads = &recorder->slots.threads;
	return (struct guest){ recorder, slot,
			       td_translated_threads_at(threads,
							td_translated_threads_count(threads) - 1) };
}

static void run(struct guest *guest, uint64_t bytes, size_t chunk_bytes)
{
	struct td_writer *loose = &guest->loose;
	for (uint64_t goal = loose->size + bytes; loose->size < goal;) {
		size_t start = loose->size;
		write_loose_chunk(&guest->recorder->seed, chunk_bytes, loose);
		send_message(guest->slot, TD_MESSAGE_PACKETS, loose->data + start,
			     loose->size - start);
		td_slots_drain(&guest->recorder->slots, guest->recorder->slots.memo, false);
	}
}

static void leave_open(struct guest *guest)
{
	size_t start = guest->loose.size;
	write_loose_chunk(&guest->recorder->seed, 100, &guest->loose);
	memset(head_of(guest->slot) + 1, TD_UNWRITTEN, 200);
	memcpy(head_of(guest->slot) + 1, guest->loose.data + start, guest->loose.size - start);
	head_of(guest->slot)->kind = TD_MESSAGE_PACKETS;
}

static void end(struct guest *guest)
{
	guest->slot->state = TD_SLOT_ENDED;
	td_slots_drain(&guest->recorder->slots, guest->recorder->slots.memo, false);
	assert_int_equal(guest->slot->state, TD_SLOT_FREE);
}

struct kept {
	uint64_t size;
	bool is_whole, is_plain;
};

// Checks that what is kept is the end of what was written, and is marked if it is not all.
static struct kept check(const struct guest *guest)
{
	TD_CLEANUP(td_thread_view_deinit) struct td_thread_view view = { 0 };
	assert_ok(td_slots_view(&guest->recorder->slots, guest->thread, &view));
	TD_AUTO_WRITER struct td_writer dense = { 0 }, all = { 0 }, kept = { 0 };
	uint64_t third = view.packets.size / 3;
	assert_ok(td_clip_read(&view.packets, 0, third, &dense));
	assert_ok(td_clip_read(&view.packets, third, UINT64_MAX, &dense));
	assert_int_equal(dense.size, view.packets.size);
	describe_packets(written_bytes(&guest->loose), &all);
	describe_packets(written_bytes(&dense), &kept);
	assert_true(td_ends_with(all.data, kept.data));
	assert_int_equal(view.packets.has_wrapped, kept.size < all.size);
	assert_int_equal(view.packets.loss_offsets.count, 0);
	if (view.packets.plain_fd >= 0) {
		TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
		assert_ok(td_file_map(view.packets.plain_fd, &file));
		assert_true(file.size == dense.size && !memcmp(file.data, dense.data, dense.size));
	}
	return (struct kept){ dense.size, !view.packets.has_wrapped, view.packets.plain_fd >= 0 };
}

static void a_whole_run_is_kept_in_memory_in_scratch_or_plain(void **state)
{
	(void)state;
	for (int place = 0; place < 3; place++) {
		RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 0, place ? 0 : ROOMY },
			 place == 2 ? "/tmp" : NULL);
		AUTO_GUEST guest = begin(&recorder, 1, COMMAND_PID, COMMAND_PID);
		run(&guest, 2000 * KIB, 8 * KIB);
		leave_open(&guest);
		struct kept live = check(&guest);
		assert_true(live.is_whole && !live.is_plain);
		td_slots_close(&recorder.slots);
		struct kept last = check(&guest);
		assert_true(last.is_whole && last.is_plain == (place == 2));
		assert_true(recorder.slots.shared->is_closed);
	}
}

static void a_ring_keeps_the_end(void **state)
{
	(void)state;
	RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 4 * KIB, ROOMY }, NULL);
	AUTO_GUEST guest = begin(&recorder, 1, COMMAND_PID, COMMAND_PID);
	run(&guest, 3 * KIB, KIB);
	assert_true(check(&guest).is_whole);
	run(&guest, 5 * KIB, KIB);
	for (int i = 0; i < 20; i++) {
		run(&guest, 1, KIB);
		assert_in_range(check(&guest).size, 2 * KIB, 4 * KIB);
	}
}

static void past_the_total_the_oldest_goes_but_no_threads_end(void **state)
{
	(void)state;
	RECORDER(recorder, (struct td_frame_spool_limits){ 128 * KIB, 0, 32 * KIB }, NULL);
	AUTO_GUEST brief = begin(&recorder, 1, COMMAND_PID, 101);
	run(&brief, KIB, KIB);
	end(&brief);
	AUTO_GUEST early = begin(&recorder, 1, COMMAND_PID, 102);
	run(&early, 100 * KIB, KIB);
	end(&early);
	assert_true(check(&early).is_whole);
	AUTO_GUEST late = begin(&recorder, 1, COMMAND_PID, 103);
	run(&late, 4000 * KIB, KIB);
	end(&late);
	assert_true(check(&brief).is_whole);
	assert_in_range(check(&early).size, 16 * KIB, 34 * KIB);
	assert_in_range(check(&brief).size + check(&early).size + check(&late).size, 100 * KIB,
			128 * KIB);
}

static void without_room_on_disk_the_end_is_kept_in_memory(void **state)
{
	(void)state;
	RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 0, 600 * KIB }, "/tmp");
	AUTO_GUEST guest = begin(&recorder, 1, COMMAND_PID, COMMAND_PID);
	struct rlimit old;
	getrlimit(RLIMIT_FSIZE, &old);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 300 * KIB, old.rlim_max });
	run(&guest, 3000 * KIB, 8 * KIB);
	end(&guest);
	setrlimit(RLIMIT_FSIZE, &old);
	struct kept kept = check(&guest);
	assert_true(!kept.is_whole && kept.size >= 256 * KIB);
}

static void a_stopped_thread_keeps_what_it_had(void **state)
{
	(void)state;
	RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 0, ROOMY }, NULL);
	AUTO_GUEST guest = begin(&recorder, 1, COMMAND_PID, COMMAND_PID);
	leave_open(&guest);
	td_slots_stop(&recorder.slots, guest.thread);
	assert_true(guest.slot->is_stopped);
	size_t size = guest.loose.size;
	run(&guest, KIB, KIB);
	guest.loose.size = size;
	assert_true(check(&guest).is_whole && guest.slot->tail == guest.slot->head);
}

static void a_killed_thread_loses_nothing_and_its_slot_is_freed(void **state)
{
	(void)state;
	RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 0, ROOMY }, NULL);
	pid_t pid = fork();
	if (!pid)
		_exit(pause());
	AUTO_GUEST guest = begin(&recorder, 2, (uint32_t)pid, (uint32_t)pid);
	guest.slot->pid = guest.slot->tid = (uint32_t)pid;
	run(&guest, KIB, KIB);
	leave_open(&guest);
	td_slots_drain(&recorder.slots, recorder.slots.memo, true);
	uint32_t while_alive = guest.slot->state;
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	td_slots_drain(&recorder.slots, recorder.slots.memo, true);
	assert_true(while_alive == TD_SLOT_TAKEN && guest.slot->state == TD_SLOT_FREE);
	assert_true(check(&guest).is_whole);
}

static void ids_that_clash_are_replaced(void **state)
{
	(void)state;
	enum { SPARE = TD_FIRST_SPARE_ID };
	static const struct {
		uint32_t process, pid, tid, kept_pid, kept_tid;
	} cases[] = {
		{ 2, COMMAND_PID, COMMAND_PID, SPARE, SPARE },
		{ 1, COMMAND_PID, COMMAND_PID, COMMAND_PID, COMMAND_PID },
		{ 1, COMMAND_PID, 7, COMMAND_PID, 7 },
		{ 1, COMMAND_PID, 7, COMMAND_PID, SPARE + 1 },
		{ 2, COMMAND_PID, 8, SPARE, 8 },
		{ 3, 7, 7, SPARE + 2, SPARE + 2 },
	};
	RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 0, ROOMY }, NULL);
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		AUTO_GUEST guest = begin(&recorder, cases[i].process, cases[i].pid, cases[i].tid);
		end(&guest);
		assert_int_equal(guest.thread->pid, cases[i].kept_pid);
		assert_int_equal(guest.thread->tid, cases[i].kept_tid);
	}
}

static void a_stray_write_is_a_loss_and_reading_goes_on(void **state)
{
	(void)state;
	RECORDER(recorder, (struct td_frame_spool_limits){ ROOMY, 0, ROOMY }, NULL);
	AUTO_GUEST guest = begin(&recorder, 1, COMMAND_PID, COMMAND_PID);
	run(&guest, KIB, KIB);
	send_message(guest.slot, TD_MESSAGE_PACKETS, "\6\3\3\3\6", 5);
	run(&guest, KIB, KIB);
	struct td_message_header *header = head_of(guest.slot);
	send_message(guest.slot, TD_MESSAGE_PACKETS, "\6", 1);
	header->size = UINT32_MAX;
	td_slots_drain(&recorder.slots, recorder.slots.memo, false);
	run(&guest, KIB, KIB);
	guest.slot->head += 2 * TD_SLOT_RING_BYTES;
	td_slots_drain(&recorder.slots, recorder.slots.memo, false);
	run(&guest, KIB, KIB);

	TD_CLEANUP(td_thread_view_deinit) struct td_thread_view view = { 0 };
	assert_ok(td_slots_view(&recorder.slots, guest.thread, &view));
	assert_int_equal(view.packets.loss_offsets.count, 3);
	td_vec_each (offset, &view.packets.loss_offsets) {
		TD_AUTO_WRITER struct td_writer rest = { 0 }, text = { 0 };
		assert_ok(td_clip_read(&view.packets, *offset, UINT64_MAX, &rest));
		describe_packets(written_bytes(&rest), &text);
		assert_memory_equal(rest.data, "\2\202", 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_whole_run_is_kept_in_memory_in_scratch_or_plain),
		cmocka_unit_test(a_ring_keeps_the_end),
		cmocka_unit_test(past_the_total_the_oldest_goes_but_no_threads_end),
		cmocka_unit_test(without_room_on_disk_the_end_is_kept_in_memory),
		cmocka_unit_test(a_stopped_thread_keeps_what_it_had),
		cmocka_unit_test(a_killed_thread_loses_nothing_and_its_slot_is_freed),
		cmocka_unit_test(ids_that_clash_are_replaced),
		cmocka_unit_test(a_stray_write_is_a_loss_and_reading_goes_on),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
