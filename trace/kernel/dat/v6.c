// Version 6: the metadata in a fixed order, options, and a table of CPUs for each instance.
#include "trace/kernel/dat/reader.h"

struct v6 {
	struct td_dat_reader *reader;
	uint64_t cpu_count;
	bool has_clocks;		 // after each table of CPUs
	TD_VEC(struct td_bytes) buffers; // the BUFFER options
};

static void v6_deinit(struct v6 *v6)
{
	td_vec_free(&v6->buffers);
}

static struct td_error *read_options(struct v6 *v6, struct td_dat_cursor *cursor)
{
	for (uint64_t id; (id = td_dat_number(cursor, 2)) != TD_DAT_DONE;) {
		struct td_bytes data = td_dat_counted(cursor, 4);
		v6->has_clocks |= id == TD_DAT_TRACECLOCK;
		TD_TRY(id == TD_DAT_BUFFER ? td_vec_push(&v6->buffers, data) :
					     td_dat_read_option(v6->reader, id, data));
	}
	return td_dat_check(cursor, "options");
}

static struct td_error *read_instance(const struct v6 *v6, const char *name,
				      struct td_dat_cursor *cursor)
{
	struct td_dat_reader *reader = v6->reader;
	if (td_dat_accept(cursor, TD_DAT_LATENCY))
		return td_dat_only_text();
	cursor->is_short |= !td_dat_accept(cursor, TD_DAT_FLYRECORD);
	struct td_flight_instance *instance;
	TD_TRY(td_dat_add_instance(reader, name, reader->flight->instances.items->page_size,
				   &instance));
	for (uint64_t id = 0; id < v6->cpu_count; id++) {
		struct td_dat_extent extent = { .offset = td_dat_number(cursor, 8) };
		extent.size = td_dat_number(cursor, 8);
		TD_TRY(td_dat_check(cursor, "table of CPUs"));
		TD_TRY(td_dat_add_cpu(reader, instance, id, &extent));
	}
	TD_TRY(td_dat_check(cursor, "table of CPUs"));
	return v6->has_clocks ? td_dat_read_clock(td_dat_counted(cursor, 8), &instance->clock) :
				NULL;
}

// An instance's table follows the pages of the one before, so a cut file may lack it.
static struct td_error *read_buffer(const struct v6 *v6, struct td_bytes data)
{
	struct td_dat_cursor option = { data, v6->reader->flight->is_big_endian };
	struct td_dat_cursor table = td_dat_at(v6->reader, td_dat_number(&option, 8));
	const char *name = td_dat_string(&option);
	TD_TRY(td_dat_check(&option, "options"));
	if (!table.is_short && table.rest.size >= sizeof(TD_DAT_FLYRECORD) + 16 * v6->cpu_count)
		return read_instance(v6, name, &table);
	v6->reader->cpu_count += v6->cpu_count;
	v6->reader->incomplete_cpu_count += v6->cpu_count;
	return NULL;
}

struct td_error *td_dat_read_v6(struct td_dat_reader *reader, struct td_dat_cursor *cursor)
{
	for (enum td_dat_option part = TD_DAT_HEADER_INFO; part <= TD_DAT_CMDLINES; part++)
		TD_TRY(td_dat_read_metadata(reader->flight, part, cursor));
	TD_CLEANUP(v6_deinit) struct v6 v6 = { reader, td_dat_number(cursor, 4) };
	if (td_dat_accept(cursor, TD_DAT_OPTIONS))
		TD_TRY(read_options(&v6, cursor));
	TD_TRY(read_instance(&v6, "", cursor));
	td_vec_each (buffer, &v6.buffers)
		TD_TRY(read_buffer(&v6, *buffer));
	return NULL;
}
