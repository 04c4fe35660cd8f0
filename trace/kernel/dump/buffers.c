// ftrace's instances and their ring buffers. See the kernel's ring-buffer-design.rst.
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "trace/kernel/dump/internal.h"

#define MAX_INSTANCES 256
#define MAX_PAGES (16 << 20) // in all rings
#define MAX_PAGE_BYTES (1 << 20)

// Marks in the low bits of a pointer to the next page. They are macros, and so in no types.
#define LINK_TO_HEAD 1
#define LINK_BEING_MOVED 2
#define LINK_MARKS UINT64_C(3)
// The bits of `commit` above these tell of lost events.
#define COMMIT_BYTES ((1 << 30) - 1)

struct ring_page {
	uint64_t address;
	uint32_t start, end; // of the unread events
};

// One CPU's.
struct ring {
	struct td_dump *dump;
	uint32_t page_size;
	uint64_t time_offset, commit_offset, data_offset;
	uint64_t commit_page;
	uint64_t read_time; // where reading stopped
	TD_VEC(struct ring_page) pages;
	uint64_t lost_count;
	struct td_error *first_loss;
};

struct search {
	struct td_dump *dump;
	struct td_flight *flight;
	uint64_t page_budget;
};

static struct td_error *read_page(const struct td_flight_cpu *cpu, uint64_t number, uint8_t *page)
{
	const struct ring *ring = cpu->context;
	const struct ring_page *source = &ring->pages.items[number];
	TD_TRY(td_dump_read(ring->dump, source->address, page, ring->page_size));
	uint8_t *data = page + ring->data_offset;
	uint64_t size = source->end - source->start;
	if (source->start) {
		memmove(data, data + source->start, size);
		memcpy(page + ring->time_offset, &ring->read_time, sizeof(ring->read_time));
	}
	memcpy(page + ring->commit_offset, &size, sizeof(size));
	memset(data + size, 0, ring->page_size - ring->data_offset - size);
	return NULL;
}

static void release_ring(void *resource)
{
	struct ring *ring = resource;
	td_vec_free(&ring->pages);
	td_error_free(ring->first_loss);
	free(ring);
}

// Leaves out a page that is empty or that the dump lacks, so that read_page() will not fail.
static void add_page(struct td_dump_reader *outer, struct ring *ring, uint64_t page, uint64_t start)
{
	uint64_t address = td_dump_reader_get(outer, page, "buffer_page.page");
	// Where the padding starts. On the page that is being written, it is stale.
	uint64_t real_end = page == ring->commit_page ?
				    0 :
				    td_dump_reader_get(outer, page, "buffer_page.real_end");
	if (outer->error)
		return;
	struct td_dump_reader reader = { ring->dump };
	uint64_t end = td_dump_reader_u64(&reader, address + ring->commit_offset) & COMMIT_BYTES;
	end = real_end ? TD_MIN(end, real_end) : end;
	for (uint64_t at = TD_DUMP_PAGE_SIZE; at < ring->page_size; at += TD_DUMP_PAGE_SIZE)
		td_dump_reader_u32(&reader, address + at);
	if (end > ring->page_size - ring->data_offset || address % TD_DUMP_PAGE_SIZE)
		td_dump_reader_check(
			&reader,
			td_error_new(TD_INVALID, "the one at 0x%" PRIx64 " is damaged", address));
	if (!reader.error && start < end)
		outer->error =
			td_vec_push(&ring->pages,
				    (struct ring_page){ address, (uint32_t)start, (uint32_t)end });
	else if (reader.error && !ring->lost_count++)
		ring->first_loss = reader.error;
	else
		td_error_free(reader.error);
}

// Moves on to the next page, and returns the marks on the way there.
static uint64_t advance(struct td_dump_reader *reader, struct search *search, uint64_t *page)
{
	if (search->page_budget)
		search->page_budget--;
	else
		td_dump_reader_check(
			reader,
			td_error_new(TD_TOO_LARGE, "the rings have over %d pages", MAX_PAGES));
	uint64_t link = td_dump_reader_get(reader, *page, "buffer_page.list.next");
	*page = (link & ~LINK_MARKS) - td_dump_reader_offset(reader, "buffer_page.list");
	return link & LINK_MARKS;
}

// `head_page` lags behind once the writer has wrapped. The true head is marked in the list.
static uint64_t find_head(struct td_dump_reader *reader, struct search *search, uint64_t buffer)
{
	uint64_t page = td_dump_reader_get(reader, buffer, "ring_buffer_per_cpu.head_page");
	uint64_t count = td_dump_reader_get(reader, buffer, "ring_buffer_per_cpu.nr_pages");
	uint64_t start = page, fallback = page;
	for (uint64_t i = 0; i < count && !reader->error; i++) {
		uint64_t marks = advance(reader, search, &page);
		if (marks == LINK_TO_HEAD)
			return page;
		if (marks == LINK_BEING_MOVED)
			fallback = page;
		if (page == start)
			break;
	}
	return fallback;
}

static void list_pages(struct td_dump_reader *reader, struct search *search, struct ring *ring,
		       uint64_t buffer)
{
	uint64_t page = td_dump_reader_get(reader, buffer, "ring_buffer_per_cpu.reader_page");
	ring->commit_page = td_dump_reader_get(reader, buffer, "ring_buffer_per_cpu.commit_page");
	uint64_t count = td_dump_reader_get(reader, buffer, "ring_buffer_per_cpu.nr_pages");
	ring->read_time = td_dump_reader_get(reader, buffer, "ring_buffer_per_cpu.read_stamp");
	add_page(reader, ring, page, td_dump_reader_get(reader, page, "buffer_page.read"));
	if (page == ring->commit_page)
		return;
	uint64_t head = page = find_head(reader, search, buffer);
	for (uint64_t i = 0; i < count && !reader->error; i++) {
		add_page(reader, ring, page, 0);
		if (page == ring->commit_page)
			return;
		advance(reader, search, &page);
		if (page == head)
			break;
	}
	td_dump_reader_check(reader, td_error_new(TD_INVALID, "the ring's links are damaged"));
}

static const char *title_of(const struct td_flight_instance *instance)
{
	return *instance->name ? instance->name : "(top)";
}

static struct td_error *add_cpu(struct search *search, const struct ring *layout, uint32_t id,
				uint64_t buffer)
{
	struct td_flight_instance *instance = td_vec_last(&search->flight->instances);
	struct ring *ring;
	TD_TRY(td_vec_reserve(&search->flight->resources, 1));
	TD_TRY_ALLOC(ring, malloc(sizeof(*ring)));
	*ring = *layout;
	search->flight->resources.items[search->flight->resources.count++] =
		(struct td_flight_resource){ release_ring, ring };

	struct td_dump_reader reader = { search->dump };
	uint64_t overruns = td_dump_reader_get(&reader, buffer, "ring_buffer_per_cpu.overrun");
	list_pages(&reader, search, ring, buffer);
	td_dump_warn(search->dump, reader.error, "events of CPU %u in instance %s are missing", id,
		     title_of(instance));
	td_dump_warn(search->dump, TD_TAKE(ring->first_loss),
		     "pages of CPU %u in instance %s are missing (%" PRIu64 ")", id,
		     title_of(instance), ring->lost_count);
	return td_vec_push(&instance->cpus, (struct td_flight_cpu){ .id = id,
								    .overruns = overruns,
								    .page_count = ring->pages.count,
								    .read_page = read_page,
								    .context = ring });
}

static struct ring read_layout(struct td_dump_reader *reader, uint64_t buffer)
{
	struct ring ring = {
		.dump = reader->dump,
		.page_size = TD_DUMP_PAGE_SIZE,
		.time_offset = td_dump_reader_offset(reader, "buffer_data_page.time_stamp"),
		.commit_offset = td_dump_reader_offset(reader, "buffer_data_page.commit"),
		.data_offset = td_dump_reader_offset(reader, "buffer_data_page.data"),
	};
	uint64_t order = td_dump_has(reader->dump, "trace_buffer.subbuf_order") ?
				 td_dump_reader_get(reader, buffer, "trace_buffer.subbuf_order") :
				 0;
	if (order < 16 && TD_DUMP_PAGE_SIZE << order <= MAX_PAGE_BYTES &&
	    ring.data_offset < TD_DUMP_PAGE_SIZE && ring.data_offset >= sizeof(uint64_t) &&
	    TD_MAX(ring.time_offset, ring.commit_offset) <= ring.data_offset - sizeof(uint64_t))
		ring.page_size <<= order;
	else
		td_dump_reader_check(reader,
				     td_error_new(TD_INVALID, "its pages have an unknown layout"));
	return ring;
}

// The kernel's table of clocks has a nameless type, so they are told by their functions.
static const char *name_clock(struct td_dump *dump, uint64_t function)
{
	static const char *const clocks[][2] = {
		{ "trace_clock_local", "local" },
		{ "trace_clock_global", "global" },
		{ "trace_clock_counter", "counter" },
		{ "trace_clock_jiffies", "uptime" },
		{ "trace_clock", "perf" },
		{ "ktime_get_mono_fast_ns", "mono" },
		{ "ktime_get_raw_fast_ns", "mono_raw" },
		{ "ktime_get_boot_fast_ns", "boot" },
		{ "ktime_get_tai_fast_ns", "tai" },
		{ "trace_clock_x86_tsc", "x86-tsc" },
	};
	for (size_t i = 0; i < TD_COUNT(clocks); i++) {
		const struct td_dump_symbol *symbol = td_dump_symbol(dump, clocks[i][0]);
		if (symbol && symbol->address == function)
			return clocks[i][1];
	}
	return NULL;
}

static struct td_error *add_cpus(struct td_dump_reader *reader, struct search *search,
				 uint64_t array)
{
	static const struct paths {
		const char *buffer, *buffers, *clock;
	} since_5_6 = { "trace_array.array_buffer.buffer", "trace_buffer.buffers",
			"trace_buffer.clock" };
	static const struct paths before = { "trace_array.trace_buffer.buffer",
					     "ring_buffer.buffers", "ring_buffer.clock" };
	struct paths paths = td_dump_has(reader->dump, before.buffer) ? before : since_5_6;
	struct td_flight_instance *instance = td_vec_last(&search->flight->instances);
	uint64_t buffer = td_dump_reader_get(reader, array, paths.buffer);
	struct ring layout = read_layout(reader, buffer);
	instance->page_size = layout.page_size;
	const char *clock =
		name_clock(reader->dump, td_dump_reader_get(reader, buffer, paths.clock));
	if (clock)
		TD_TRY_ALLOC(instance->clock, strdup(clock));
	uint64_t count = td_dump_reader_u32(reader, td_dump_reader_symbol(reader, "nr_cpu_ids"));
	uint64_t buffers = td_dump_reader_get(reader, buffer, paths.buffers);
	for (uint32_t cpu = 0; cpu < TD_MIN(count, TD_DUMP_MAX_CPUS); cpu++) {
		// A CPU that has never been online has none.
		uint64_t address = td_dump_reader_u64(reader, buffers + cpu * sizeof(address));
		if (address)
			TD_TRY(add_cpu(search, &layout, cpu, address));
	}
	return NULL;
}

static struct td_error *add_instance(struct search *search, uint64_t array, const char *name)
{
	TD_TRY(td_vec_push(&search->flight->instances,
			   (struct td_flight_instance){ .page_size = TD_DUMP_PAGE_SIZE }));
	struct td_flight_instance *instance = td_vec_last(&search->flight->instances);
	TD_TRY_ALLOC(instance->name, strdup(name));
	if (!array)
		return NULL;
	struct td_dump_reader reader = { search->dump };
	struct td_error *err = add_cpus(&reader, search, array);
	td_dump_warn(search->dump, td_dump_reader_finish(&reader),
		     "events of instance %s are missing", title_of(instance));
	TD_TRY(err);
	char tracer[64];
	td_dump_reader_text(&reader,
			    td_dump_reader_get(&reader, array, "trace_array.current_trace"),
			    "tracer.name", tracer, sizeof(tracer));
	td_dump_warn(search->dump, reader.error, "the tracer of instance %s is unknown",
		     title_of(instance));
	if (*tracer)
		TD_TRY_ALLOC(instance->tracer, strdup(tracer));
	return *name ? td_dump_read_last_boot(search->dump, array, instance) : NULL;
}

// It will name a folder in an export.
static bool is_usable_name(const struct td_flight *flight, const char *name)
{
	td_vec_each (instance, &flight->instances)
		if (td_text_equal(instance->name, name))
			return false;
	return !strchr(name, '/') && !td_text_equal(name, ".") && !td_text_equal(name, "..");
}

struct td_error *td_dump_read_instances(struct td_dump *dump, struct td_flight *flight)
{
	// Each page may be passed twice: to find the head, and from there.
	struct search search = { dump, flight, 2 * (uint64_t)MAX_PAGES };
	struct td_dump_reader list = { dump };
	uint64_t top = td_dump_reader_symbol(&list, "global_trace");
	TD_TRY(add_instance(&search, top, ""));
	struct td_list_walk walk = td_dump_reader_list_backwards(
		&list, td_dump_reader_symbol(&list, "ftrace_trace_arrays"), "trace_array.list",
		MAX_INSTANCES);
	while (td_dump_reader_next(&list, &walk)) {
		if (walk.entry == top)
			continue;
		struct td_dump_reader reader = { dump };
		char name[NAME_MAX + 1];
		td_dump_reader_text(&reader, walk.entry, "trace_array.name", name, sizeof(name));
		if (!is_usable_name(flight, name)) {
			snprintf(name, sizeof(name), "%" PRIx64, walk.entry);
			td_dump_reader_check(&reader, td_error_new(TD_INVALID, "it is damaged"));
		}
		td_dump_warn(dump, reader.error, "instance %s has lost its name", name);
		TD_TRY(add_instance(&search, walk.entry, name));
	}
	td_dump_warn(dump, list.error, "ftrace's instances are missing");
	return NULL;
}
