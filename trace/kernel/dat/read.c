#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel/dat/reader.h"

#define MAX_INSTANCES 256
#define MIN_PAGE_SIZE 1024
#define MAX_PAGE_SIZE (1 << 20)

bool td_dat_recognise(struct td_bytes head)
{
	return head.size >= strlen(TD_DAT_MAGIC) &&
	       memcmp(head.data, TD_DAT_MAGIC, strlen(TD_DAT_MAGIC)) == 0;
}

struct td_flight_instance *td_dat_find_instance(const struct td_flight *flight, const char *name)
{
	td_vec_each (instance, &flight->instances)
		if (td_text_equal(instance->name, name))
			return instance;
	return NULL;
}

struct td_error *td_dat_add_instance(struct td_dat_reader *reader, const char *name,
				     uint64_t page_size, struct td_flight_instance **ret)
{
	struct td_flight *flight = reader->flight;
	if (page_size < MIN_PAGE_SIZE || page_size > MAX_PAGE_SIZE ||
	    __builtin_popcountll(page_size) != 1)
		return td_dat_damaged("no kernel has its page size");
	struct td_flight_instance *instance = td_dat_find_instance(flight, name);
	if (instance && instance->cpus.count)
		return td_dat_damaged("it lists an instance twice");
	if (!instance) {
		if (flight->instances.count == MAX_INSTANCES)
			return td_error_new(
				TD_TOO_LARGE,
				"the trace.dat has more than %d instances; record fewer",
				MAX_INSTANCES);
		TD_TRY(td_vec_resize(&flight->instances, flight->instances.count + 1));
		instance = td_vec_last(&flight->instances);
		TD_TRY_ALLOC(instance->name, strdup(name));
	}
	instance->page_size = (uint32_t)page_size;
	*ret = instance;
	return NULL;
}

static void release_mapping(void *resource)
{
	td_file_unmap(resource);
	free(resource);
}

static struct td_error *map_file(struct td_dat_reader *reader, int fd)
{
	struct td_flight *flight = reader->flight;
	TD_TRY(td_vec_reserve(&flight->resources, 1));
	struct td_bytes *mapping;
	TD_TRY_ALLOC(mapping, calloc(1, sizeof(*mapping)));
	flight->resources.items[flight->resources.count++] =
		(struct td_flight_resource){ release_mapping, mapping };
	TD_TRY(td_file_map(fd, mapping));
	reader->file = *mapping;
	return NULL;
}

static struct td_error *read_file(struct td_dat_reader *reader)
{
	struct td_dat_cursor cursor = td_dat_at(reader, strlen(TD_DAT_MAGIC));
	const char *version = td_dat_string(&cursor);
	uint64_t byte_order = td_dat_number(&cursor, 1), long_size = td_dat_number(&cursor, 1);
	reader->flight->is_big_endian = cursor.is_big_endian = byte_order;
	reader->flight->long_size = (uint8_t)long_size;
	uint64_t page_size = td_dat_number(&cursor, 4);
	TD_TRY(td_dat_check(&cursor, "header"));

	bool is_v6 = td_text_equal(version, "6");
	if (!is_v6 && !td_text_equal(version, "7"))
		return td_error_new(
			TD_INVALID,
			"the trace.dat has version '%.8s', not 6 or 7; rewrite it with trace-cmd convert --file-version 7",
			version);
	if (byte_order > 1 || (long_size != 4 && long_size != 8))
		return td_dat_damaged("its header gives no byte order, or no size of a long");
	struct td_flight_instance *top;
	TD_TRY(td_dat_add_instance(reader, "", page_size, &top));
	return is_v6 ? td_dat_read_v6(reader, &cursor) : td_dat_read_v7(reader, &cursor);
}

static struct td_error *report_losses(const struct td_dat_reader *reader)
{
	if (!reader->incomplete_cpu_count)
		return NULL;
	if (!reader->page_bytes)
		return td_dat_check(&(struct td_dat_cursor){ .is_short = true }, "events");
	return td_warn(reader->warnings, "truncated",
		       "the trace.dat is cut short or damaged: events are missing from %" PRIu64
		       " of its %" PRIu64 " CPU buffers",
		       reader->incomplete_cpu_count, reader->cpu_count);
}

static void reader_deinit(struct td_dat_reader *reader)
{
	td_writer_deinit(&reader->stats);
	td_writer_deinit(&reader->boots);
	free(reader->clock);
}

struct td_error *td_dat_read(int fd, struct td_warnings *warnings, struct td_flight *ret)
{
	TD_CLEANUP(reader_deinit)
	struct td_dat_reader reader = { .flight = ret, .warnings = warnings };
	TD_TRY(map_file(&reader, fd));
	if (!td_dat_recognise(reader.file))
		return td_error_new(TD_UNRECOGNISED, "the file is not a trace.dat");
	TD_TRY(read_file(&reader));
	TD_TRY(td_dat_apply_options(&reader));
	td_flight_sort(ret);
	return report_losses(&reader);
}
