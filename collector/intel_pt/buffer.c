#include "collector/intel_pt/buffer.h"

#include <errno.h>

#include "base/map.h"
#include "collector/intel_pt/allowance.h"
#include "collector/intel_pt/refusal.h"

#define WITNESS_BYTES 64
// A turn on a CPU takes some 10 bytes of packets at the least, and 64 bytes of records.
#define RECORDS_PER_PACKET_BYTE 8
#define MIN_RECORD_BYTES (1UL << 20)

// Writes a range of the parts, taken as one run of bytes.
static void write_range(const struct td_bytes *parts, size_t count, uint64_t offset, uint64_t size,
			struct td_writer *out)
{
	for (size_t i = 0; i < count; i++) {
		size_t skipped = TD_MIN(offset, parts[i].size);
		size_t taken = TD_MIN(size, parts[i].size - skipped);
		if (taken)
			td_write(out, parts[i].data + skipped, taken);
		offset -= skipped;
		size -= taken;
	}
}

static void close_events(const struct td_pt_system *system, struct td_pt_events events)
{
	if (events.sideband_fd >= 0)
		system->close(events.sideband_fd);
	if (events.trace_fd >= 0)
		system->close(events.trace_fd);
}

static void release(struct td_pt_buffer *buffer)
{
	if (buffer->drain)
		td_pt_drain_halt(buffer->drain);
	td_pt_rings_unmap(&buffer->rings, buffer->system);
	td_vec_each (events, &buffer->events)
		close_events(buffer->system, *events);
	td_vec_free(&buffer->events);
	td_vec_free(&buffer->gaps);
}

void td_pt_buffer_deinit(struct td_pt_buffer *buffer)
{
	release(buffer);
	if (buffer->drain)
		td_pt_drain_free(buffer->drain);
	td_pt_turns_deinit(&buffer->turns);
	td_writer_deinit(&buffer->kept);
	td_writer_deinit(&buffer->records);
	td_vec_free(&buffer->kept_stream.losses);
}

static int open_sideband(const struct td_pt_buffer *buffer, struct perf_event_attr attr, pid_t tid)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.aux_watermark = 0;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.context_switch = buffer->cpu >= 0;
	if (tid >= 0)
		attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = 1;
	int fd = buffer->system->open_event(&attr, tid, buffer->cpu);
	if (fd >= 0 || errno != EINVAL)
		return fd;
	attr.build_id = 0; // Linux has it since 5.12
	return buffer->system->open_event(&attr, tid, buffer->cpu);
}

static struct td_error *open_events(struct td_pt_buffer *buffer, struct perf_event_attr attr,
				    pid_t tid, struct td_pt_events *events)
{
	const struct td_pt_system *system = buffer->system;
	// A thread's first record may be of a new thread, which cannot wait. A CPU's are mostly
	// switches, and to wake for each would cause more of them.
	attr.watermark = 1;
	attr.wakeup_watermark = buffer->cpu < 0 ? 1 : (uint32_t)buffer->rings.data_bytes / 4;
	attr.aux_watermark = buffer->drain ? (uint32_t)buffer->rings.aux_bytes / 4 : 0;
	events->trace_fd = system->open_event(&attr, tid, buffer->cpu);
	if (events->trace_fd < 0)
		return td_pt_explain_event(system, tid);

	int owner_fd = buffer->rings.page ? buffer->events.items[0].trace_fd : events->trace_fd;
	if (!buffer->rings.page)
		TD_TRY(td_pt_rings_map(&buffer->rings, system, owner_fd, !buffer->drain));
	else if (system->ioctl(events->trace_fd, PERF_EVENT_IOC_SET_OUTPUT, owner_fd) < 0)
		return td_pt_explain_event(system, tid);

	events->sideband_fd = open_sideband(buffer, attr, tid);
	if (events->sideband_fd < 0 ||
	    system->ioctl(events->sideband_fd, PERF_EVENT_IOC_SET_OUTPUT, owner_fd) < 0)
		return td_pt_explain_event(system, tid);
	TD_TRY(td_vec_reserve(&buffer->events, 1));
	if (buffer->drain)
		TD_TRY(td_pt_drain_start(buffer->drain, owner_fd, &attr, buffer->rings));
	return td_vec_push(&buffer->events, *events);
}

struct td_error *td_pt_buffer_add(struct td_pt_buffer *buffer, const struct perf_event_attr *trace,
				  pid_t tid, size_t aux_bytes)
{
	if (!buffer->rings.page)
		buffer->rings =
			(struct td_pt_rings){ td_pt_data_ring_bytes(buffer->cpu >= 0, aux_bytes),
					      aux_bytes };
	buffer->awaits_exec = trace->enable_on_exec;
	struct td_pt_events events = { -1, -1 };
	struct td_error *err = open_events(buffer, *trace, tid, &events);
	if (err) {
		close_events(buffer->system, events);
		if (!buffer->events.count)
			release(buffer);
	}
	return err;
}

struct td_error *td_pt_buffer_start(struct td_pt_buffer *buffer)
{
	const struct td_pt_events *events = td_vec_last(&buffer->events);
	if (!buffer->awaits_exec &&
	    (buffer->system->ioctl(events->sideband_fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ||
	     buffer->system->ioctl(events->trace_fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return td_error_os("cannot start tracing");
	return NULL;
}

void td_pt_buffer_read_clock(const struct td_pt_buffer *buffer, struct td_clock *clock)
{
	const volatile struct perf_event_mmap_page *page = buffer->rings.page;
	uint32_t sequence;
	do {
		sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		bool offered = page->cap_user_time_zero;
		clock->time_mult = offered ? page->time_mult : 0;
		clock->time_shift = offered ? (uint8_t)page->time_shift : 0;
		clock->time_zero = offered ? page->time_zero : 0;
	} while (sequence & 1 || sequence != page->lock);
}

struct td_error *td_pt_buffer_drain(struct td_pt_buffer *buffer)
{
	if (!buffer->rings.page)
		return NULL;
	if (buffer->drain)
		TD_TRY(td_pt_drain_take(buffer->drain, &buffer->records));
	else
		td_pt_rings_take_records(&buffer->rings, &buffer->records);
	return td_writer_finish(&buffer->records);
}

struct td_error *td_pt_buffer_trim(struct td_pt_buffer *buffer, const struct perf_event_attr *attr,
				   uint64_t packet_bytes, bool keeps_turns)
{
	struct td_writer *records = &buffer->records;
	size_t wanted = buffer->cpu < 0 || keeps_turns ? 0 : RECORDS_PER_PACKET_BYTE * packet_bytes;
	wanted = TD_MAX(wanted, MIN_RECORD_BYTES);
	if (buffer->records_seen < 2 * wanted)
		return NULL;
	size_t cut = 0;
	while (buffer->records_seen - cut > wanted)
		cut += ((const struct perf_event_header *)(records->data + cut))->size;
	if (keeps_turns)
		TD_TRY(td_pt_turns_put_aside(
			&buffer->turns, attr,
			(struct td_bytes){ (const uint8_t *)records->data, cut }));
	memmove(records->data, records->data + cut, records->size - cut);
	records->size -= cut;
	buffer->records_seen -= cut;
	return NULL;
}

void td_pt_buffer_read_records(const struct td_pt_buffer *buffer, uint64_t offset, uint64_t size,
			       struct td_writer *out)
{
	struct td_bytes all = { (const uint8_t *)buffer->records.data, buffer->records.size };
	write_range(&all, 1, offset, size, out);
}

struct extent {
	uint64_t head; // where the next packet goes
	size_t size;   // of the packets before it
};

// The kernel counts no laps. But the ring began as zeroes, and packets are never zero for long.
static struct extent aux_extent(const struct td_pt_buffer *buffer)
{
	static const uint8_t zeroes[TD_PT_PAGE_BYTES];
	if (!buffer->rings.aux)
		return (struct extent){ 0 };
	uint64_t head = __atomic_load_n(&buffer->rings.page->aux_head, __ATOMIC_ACQUIRE) &
			(buffer->rings.aux_bytes - 1);
	size_t tested = TD_MIN(sizeof(zeroes), buffer->rings.aux_bytes - head);
	bool has_wrapped =
		memcmp(buffer->rings.aux + buffer->rings.aux_bytes - tested, zeroes, tested) != 0;
	return (struct extent){ head, has_wrapped ? buffer->rings.aux_bytes : head };
}

uint64_t td_pt_buffer_packet_bytes(const struct td_pt_buffer *buffer)
{
	if (!buffer->drain)
		return buffer->kept.size + aux_extent(buffer).size;
	TD_CLEANUP(td_clip_deinit) struct td_clip clip = { 0 };
	td_error_free(td_pt_drain_clip(buffer->drain, &clip));
	return clip.size;
}

static uint64_t witness_at(const struct td_pt_buffer *buffer, uint64_t position)
{
	uint8_t bytes[WITNESS_BYTES];
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = buffer->rings.aux[(position - 1 - i) & (buffer->rings.aux_bytes - 1)];
	return td_map_hash(bytes, sizeof(bytes));
}

static void forget_lapped_gaps(struct td_pt_buffer *buffer)
{
	size_t count = 0;
	td_vec_each (gap, &buffer->gaps) {
		if (gap->witness == witness_at(buffer, gap->position))
			buffer->gaps.items[count++] = *gap;
	}
	buffer->gaps.count = count;
}

static int compare_losses(const void *a, const void *b)
{
	return TD_COMPARE(((const struct td_loss *)a)->offset, ((const struct td_loss *)b)->offset);
}

// A loss is listed only between packets: at either end it hides nothing.
static struct td_error *list_losses(const struct td_pt_buffer *buffer, struct extent extent,
				    struct td_stream *stream)
{
	stream->has_wrapped = buffer->kept.size ?
				      buffer->kept_stream.has_wrapped :
				      extent.size && extent.size == buffer->rings.aux_bytes;
	td_vec_each (loss, &buffer->kept_stream.losses)
		TD_TRY(td_vec_push(&stream->losses, *loss));
	if (buffer->kept.size && extent.size)
		TD_TRY(td_vec_push(&stream->losses, (struct td_loss){ buffer->kept.size }));
	td_vec_each (gap, &buffer->gaps) {
		uint64_t age = (extent.head - gap->position) & (buffer->rings.aux_bytes - 1);
		struct td_loss loss = { buffer->kept.size + extent.size - age };
		if (age && age < extent.size)
			TD_TRY(td_vec_push(&stream->losses, loss));
	}
	td_vec_sort(&stream->losses, compare_losses);
	return NULL;
}

// The events must be off.
static struct td_error *copy_packets(struct td_pt_buffer *buffer, uint64_t offset, uint64_t size,
				     struct td_writer *out, struct td_stream *stream)
{
	struct extent extent = aux_extent(buffer);
	struct td_ring_contents live = { 0 };
	if (extent.size)
		live = td_ring_contents(buffer->rings.aux, buffer->rings.aux_bytes,
					extent.head - extent.size, extent.size);
	struct td_bytes parts[] = { { (const uint8_t *)buffer->kept.data, buffer->kept.size },
				    live.parts[0],
				    live.parts[1] };
	write_range(parts, TD_COUNT(parts), offset, size, out);
	forget_lapped_gaps(buffer);
	return stream ? list_losses(buffer, extent, stream) : NULL;
}

static struct td_error *switch_tracing(const struct td_pt_buffer *buffer, unsigned long request)
{
	td_vec_each (events, &buffer->events) {
		if (buffer->system->ioctl(events->trace_fd, request, 0) < 0)
			return td_error_os("cannot pause or resume tracing");
	}
	return NULL;
}

// How long the traced tasks have been on a CPU.
static struct td_error *read_run_time(const struct td_pt_buffer *buffer, uint64_t *ret_ns)
{
	*ret_ns = 0;
	td_vec_each (events, &buffer->events) {
		uint64_t values[2]; // the count, and the time
		if (buffer->system->read(events->sideband_fd, values, sizeof(values)) < 0)
			return td_error_os("cannot read a perf event");
		*ret_ns += values[1];
	}
	return NULL;
}

static struct td_error *read_paused(struct td_pt_buffer *buffer, uint64_t offset, uint64_t size,
				    struct td_writer *out, struct td_stream *stream)
{
	if (!buffer->rings.aux || buffer->awaits_exec)
		return copy_packets(buffer, offset, size, out, stream);

	uint64_t before_ns, after_ns;
	TD_TRY(read_run_time(buffer, &before_ns));
	TD_TRY(switch_tracing(buffer, PERF_EVENT_IOC_DISABLE));
	TD_CLEANUP(td_error_freep)
	struct td_error *err = copy_packets(buffer, offset, size, out, stream);
	struct td_pt_gap gap = { .position = aux_extent(buffer).head };
	gap.witness = witness_at(buffer, gap.position);
	TD_TRY(switch_tracing(buffer, PERF_EVENT_IOC_ENABLE));

	// Tasks that slept through the pause have lost nothing.
	TD_TRY(read_run_time(buffer, &after_ns));
	bool is_known = buffer->gaps.count && td_vec_last(&buffer->gaps)->position == gap.position;
	if (after_ns != before_ns && !is_known)
		TD_TRY(td_vec_push(&buffer->gaps, gap));
	return TD_TAKE(err);
}

static struct td_error *read_drained(struct td_pt_drain *drain, uint64_t offset, uint64_t size,
				     struct td_writer *out, struct td_stream *stream)
{
	TD_CLEANUP(td_clip_deinit) struct td_clip clip = { 0 };
	TD_TRY(td_pt_drain_clip(drain, &clip));
	if (stream) {
		stream->has_wrapped = clip.has_wrapped;
		td_vec_each (loss_offset, &clip.loss_offsets)
			TD_TRY(td_vec_push(&stream->losses, (struct td_loss){ *loss_offset }));
	}
	return td_clip_read(&clip, offset, size, out);
}

struct td_error *td_pt_buffer_read(struct td_pt_buffer *buffer, uint64_t offset, uint64_t size,
				   struct td_writer *out, struct td_stream *stream)
{
	if (buffer->drain)
		return read_drained(buffer->drain, offset, size, out, stream);
	// Tracing must not stay paused for a slow sink.
	TD_AUTO_WRITER struct td_writer packets = { 0 };
	TD_TRY(read_paused(buffer, offset, size, &packets, stream));
	TD_TRY(td_writer_finish(&packets));
	if (packets.size)
		td_write(out, packets.data, packets.size);
	return NULL;
}

struct td_error *td_pt_buffer_stop(struct td_pt_buffer *buffer)
{
	if (!buffer->rings.page)
		return NULL;
	if (buffer->drain)
		td_pt_drain_halt(buffer->drain);
	TD_TRY(switch_tracing(buffer, PERF_EVENT_IOC_DISABLE));
	TD_TRY(td_pt_buffer_drain(buffer));
	if (buffer->drain) {
		release(buffer);
		return NULL;
	}
	TD_AUTO_WRITER struct td_writer all = { 0 };
	struct td_stream stream = { 0 };
	struct td_error *err =
		copy_packets(buffer, 0, UINT64_MAX, &all, &stream) ?: td_writer_finish(&all);
	if (err) {
		td_vec_free(&stream.losses);
		return err;
	}
	release(buffer);
	td_writer_deinit(&buffer->kept);
	td_vec_free(&buffer->kept_stream.losses);
	buffer->kept = all;
	buffer->kept_stream = stream;
	all = (struct td_writer){ 0 };
	return NULL;
}
