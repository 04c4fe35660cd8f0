#include "collector/intel_pt/drain.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/lock.h"
#include "collector/intel_pt/refusal.h"
#include "collector/thread.h"
#include "trace/perf/record.h"

#define MIN_FRAME_BYTES 512UL

struct td_pt_drain {
	const struct td_pt_system *system;
	struct td_frame_spool *spool;
	int event_fd, halt_fd;
	struct perf_event_attr attr;
	struct td_pt_rings rings;
	pthread_t thread;

	pthread_mutex_t lock; // for the rest, and the rings' tails
	bool is_running;
	struct td_reel reel;
	TD_VEC(uint8_t) frame; // the packets that are not in the reel yet
	bool follows_loss;     // those do
	uint64_t overflows, last_overflow_offset;
	struct td_writer records;
	struct td_error *failure;
};

struct td_error *td_pt_drain_new(const struct td_pt_system *system, struct td_frame_spool *spool,
				 struct td_pt_drain **ret)
{
	TD_TRY_ALLOC(*ret, malloc(sizeof(**ret)));
	**ret = (struct td_pt_drain){ system, spool, .halt_fd = -1,
				      .lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void td_pt_drain_free(struct td_pt_drain *drain)
{
	td_pt_drain_halt(drain);
	td_frame_spool_give_up(drain->spool, &drain->reel);
	td_vec_free(&drain->frame);
	td_writer_deinit(&drain->records);
	td_error_free(drain->failure);
	free(drain);
}

// Takes `err`, which may be NULL. The rings are emptied in spite of it.
static void note_failure(struct td_pt_drain *drain, struct td_error *err)
{
	if (drain->failure)
		td_error_free(err);
	else
		drain->failure = err;
}

static void end_frame(struct td_pt_drain *drain)
{
	if (!drain->frame.count)
		return;
	struct td_bytes packets = { drain->frame.items, drain->frame.count };
	struct td_error *err =
		td_frame_spool_add(drain->spool, &drain->reel, packets, drain->follows_loss);
	drain->frame.count = 0;
	drain->follows_loss = err;
	note_failure(drain, err);
}

static size_t frame_bytes(const struct td_pt_drain *drain)
{
	return TD_MAX(td_frame_spool_frame_bytes(drain->spool), MIN_FRAME_BYTES);
}

// Room is given back before a frame is compressed, which is the slow part.
static void take_packets(struct td_pt_drain *drain, uint64_t until)
{
	const struct td_pt_rings *rings = &drain->rings;
	for (uint64_t tail; (tail = rings->page->aux_tail) < until;) {
		size_t size = TD_MIN(until - tail, frame_bytes(drain) - drain->frame.count);
		struct td_bytes part =
			td_ring_contents(rings->aux, rings->aux_bytes, tail, size).parts[0];
		memcpy(drain->frame.items + drain->frame.count, part.data, part.size);
		drain->frame.count += part.size;
		__atomic_store_n(&rings->page->aux_tail, tail + part.size, __ATOMIC_RELEASE);
		if (drain->frame.count == frame_bytes(drain))
			end_frame(drain);
	}
}

static void take_until_overflow(struct td_pt_drain *drain, uint64_t offset)
{
	if (drain->overflows && offset == drain->last_overflow_offset)
		return;
	take_packets(drain, offset);
	end_frame(drain);
	drain->follows_loss = true;
	drain->overflows++;
	drain->last_overflow_offset = offset;
}

// AUX records come with every switch. Only those that tell of trouble are kept.
static struct td_error *take_records(struct td_pt_drain *drain)
{
	TD_AUTO_WRITER struct td_writer fresh = { 0 };
	td_pt_rings_take_records(&drain->rings, &fresh);
	TD_TRY(td_writer_finish(&fresh));
	struct td_bytes bytes = { (const uint8_t *)fresh.data, fresh.size };
	for (size_t offset = 0; offset < bytes.size;) {
		struct td_perf_record record;
		TD_TRY(td_perf_record_next(bytes, &offset, &record));
		if (record.type == PERF_RECORD_AUX) {
			TD_TRY(td_perf_record_parse(&record, &drain->attr));
			if (record.aux.flags & PERF_AUX_FLAG_TRUNCATED)
				take_until_overflow(drain, record.aux.offset + record.aux.size);
			if (!record.aux.flags)
				continue;
		}
		td_write(&drain->records, record.bytes.data, record.bytes.size);
	}
	return td_writer_finish(&drain->records);
}

static void empty_rings(struct td_pt_drain *drain)
{
	// The head is read first, so that the records tell of every overflow before it.
	const struct perf_event_mmap_page *page = drain->rings.page;
	uint64_t head = __atomic_load_n(&page->aux_head, __ATOMIC_ACQUIRE), tail = page->aux_tail;
	note_failure(drain, take_records(drain));
	// A task that finds no room when it gets the CPU is turned off without a record.
	if (page->aux_tail == tail && head + 1 >= tail + drain->rings.aux_bytes)
		take_until_overflow(drain, head);
	take_packets(drain, head);

	// The kernel may turn the event off only after its record, so once is not enough.
	if (drain->is_running && drain->overflows &&
	    drain->system->ioctl(drain->event_fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		note_failure(drain, td_error_os("cannot resume tracing"));
}

// The event hangs up when the last task that had it has exited.
static void *run(void *context)
{
	struct td_pt_drain *drain = context;
	for (;;) {
		struct pollfd fds[] = { { drain->event_fd, POLLIN }, { drain->halt_fd, POLLIN } };
		if (TEMP_FAILURE_RETRY(poll(fds, TD_COUNT(fds), -1)) < 0 ||
		    fds[0].revents & ~POLLIN || fds[1].revents)
			return NULL;
		TD_LOCK(&drain->lock);
		empty_rings(drain);
	}
}

struct td_error *td_pt_drain_start(struct td_pt_drain *drain, int fd,
				   const struct perf_event_attr *attr, struct td_pt_rings rings)
{
	drain->event_fd = fd;
	drain->attr = *attr;
	drain->rings = rings;
	TD_TRY(td_vec_reserve(&drain->frame, frame_bytes(drain)));
	drain->halt_fd = eventfd(0, EFD_CLOEXEC);
	if (drain->halt_fd < 0)
		return td_pt_explain_event(drain->system, 0);

	TD_LOCK(&drain->lock);
	errno = td_start_deaf_thread(&drain->thread, run, drain);
	drain->is_running = !errno;
	return drain->is_running ? NULL : td_error_os("cannot start a thread for each CPU");
}

void td_pt_drain_halt(struct td_pt_drain *drain)
{
	if (drain->is_running) {
		eventfd_write(drain->halt_fd, 1);
		pthread_join(drain->thread, NULL);
	}
	drain->is_running = false;
	td_closep(&drain->halt_fd);
	drain->halt_fd = -1;
}

struct td_error *td_pt_drain_take(struct td_pt_drain *drain, struct td_writer *records)
{
	TD_LOCK(&drain->lock);
	empty_rings(drain);
	if (drain->records.size)
		td_write(records, drain->records.data, drain->records.size);
	drain->records.size = 0;
	return TD_TAKE(drain->failure);
}

struct td_error *td_pt_drain_clip(struct td_pt_drain *drain, struct td_clip *clip)
{
	TD_LOCK(&drain->lock);
	TD_TRY(td_vec_resize(&clip->tail, drain->frame.count));
	if (drain->frame.count)
		memcpy(clip->tail.items, drain->frame.items, drain->frame.count);
	clip->tail_follows_loss = drain->follows_loss;
	return td_frame_spool_clip(drain->spool, &drain->reel, clip);
}

uint64_t td_pt_drain_overflows(struct td_pt_drain *drain)
{
	TD_LOCK(&drain->lock);
	return drain->overflows;
}
