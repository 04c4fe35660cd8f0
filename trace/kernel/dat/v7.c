// Version 7: a chain of option sections, which point to all the others. Any may be compressed.
#include "base/number.h"
#include "base/text.h"
#include "trace/kernel/dat/reader.h"

#define SECTION_IS_COMPRESSED 1
// For all of them together. The largest, kallsyms, has about 10 MiB.
#define MAX_SECTION_BYTES ((uint64_t)256 << 20)

struct v7 {
	struct td_dat_reader *reader;
	uint64_t section_bytes;
	bool has_buffer;
};

struct section {
	struct td_dat_cursor cursor;
	uint8_t *unpacked; // or NULL
};

static void section_deinit(struct section *section)
{
	free(section->unpacked);
}

// Leaves the cursor at the section's size. Returns whether it is compressed.
static bool read_section_header(struct td_dat_cursor *cursor, uint64_t id)
{
	bool has_id = td_dat_number(cursor, 2) == id;
	uint64_t flags = td_dat_number(cursor, 2);
	td_dat_take(cursor, 4); // its description
	cursor->is_short |= !has_id;
	return flags & SECTION_IS_COMPRESSED;
}

static struct td_error *open_section(struct v7 *v7, uint64_t id, uint64_t offset,
				     struct section *ret)
{
	struct td_dat_cursor *cursor = &ret->cursor;
	*cursor = td_dat_at(v7->reader, offset);
	bool is_compressed = read_section_header(cursor, id);
	cursor->rest = td_dat_counted(cursor, 8);
	struct td_dat_block block = { 0 };
	if (is_compressed)
		block = td_dat_block(cursor);
	TD_TRY(td_dat_check(cursor, id == TD_DAT_DONE ? "options" : "metadata"));
	v7->section_bytes += block.packed.size + block.size + cursor->rest.size;
	if (v7->section_bytes > MAX_SECTION_BYTES)
		return td_error_new(TD_TOO_LARGE, "the trace.dat has more than %s of metadata",
				    td_format_size(MAX_SECTION_BYTES).text);
	if (!is_compressed)
		return NULL;
	TD_TRY_ALLOC(ret->unpacked, malloc(TD_MAX(block.size, 1)));
	if (!td_dat_unpack(v7->reader->compression, &block, ret->unpacked))
		return td_dat_damaged("a section of its metadata cannot be unpacked");
	cursor->rest = (struct td_bytes){ ret->unpacked, block.size };
	return NULL;
}

static struct td_error *read_metadata(struct v7 *v7, enum td_dat_option part,
				      struct td_dat_cursor *option)
{
	TD_CLEANUP(section_deinit) struct section section = { 0 };
	TD_TRY(open_section(v7, part, td_dat_number(option, 8), &section));
	return td_dat_read_metadata(v7->reader->flight, part, &section.cursor);
}

static struct td_error *read_buffer(struct v7 *v7, struct td_dat_cursor *option)
{
	struct td_dat_cursor section = td_dat_at(v7->reader, td_dat_number(option, 8));
	struct td_dat_extent extent = { .is_compressed =
						read_section_header(&section, TD_DAT_BUFFER) };
	const char *name = td_dat_string(option), *clock = td_dat_string(option);
	uint64_t page_size = td_dat_number(option, 4), cpu_count = td_dat_number(option, 4);
	TD_TRY(td_dat_check(option, "options") ?: td_dat_check(&section, "events"));

	struct td_flight_instance *instance;
	TD_TRY(td_dat_add_instance(v7->reader, name, page_size, &instance));
	if (*clock && !instance->clock)
		TD_TRY_ALLOC(instance->clock, strdup(clock));
	v7->has_buffer = true;
	for (uint64_t i = 0; i < cpu_count; i++) {
		uint64_t id = td_dat_number(option, 4);
		extent.offset = td_dat_number(option, 8);
		extent.size = td_dat_number(option, 8);
		TD_TRY(td_dat_check(option, "table of CPUs"));
		TD_TRY(td_dat_add_cpu(v7->reader, instance, id, &extent));
	}
	return NULL;
}

static struct td_error *read_option(struct v7 *v7, uint64_t id, struct td_dat_cursor *option)
{
	if (id == TD_DAT_BUFFER)
		return read_buffer(v7, option);
	if (id == TD_DAT_BUFFER_TEXT)
		return td_dat_only_text();
	if (id >= TD_DAT_HEADER_INFO && id <= TD_DAT_CMDLINES)
		return read_metadata(v7, (enum td_dat_option)id, option);
	return td_dat_read_option(v7->reader, id, option->rest);
}

// Moves *offset to the next section of options, or sets it to 0.
static struct td_error *read_options(struct v7 *v7, uint64_t *offset)
{
	TD_CLEANUP(section_deinit) struct section section = { 0 };
	TD_TRY(open_section(v7, TD_DAT_DONE, *offset, &section));
	for (;;) {
		uint64_t id = td_dat_number(&section.cursor, 2);
		struct td_dat_cursor option = { td_dat_counted(&section.cursor, 4),
						section.cursor.is_big_endian };
		TD_TRY(td_dat_check(&section.cursor, "options"));
		if (id != TD_DAT_DONE) {
			TD_TRY(read_option(v7, id, &option));
			continue;
		}
		uint64_t next = td_dat_number(&option, 8);
		if (next && next <= *offset)
			return td_dat_damaged("its options lead in a circle");
		*offset = next;
		return td_dat_check(&option, "options");
	}
}

struct td_error *td_dat_read_v7(struct td_dat_reader *reader, struct td_dat_cursor *cursor)
{
	const char *compression = td_dat_string(cursor);
	td_dat_string(cursor); // its version
	uint64_t offset = td_dat_number(cursor, 8);
	TD_TRY(td_dat_check(cursor, "header"));
	if (td_text_equal(compression, "zstd"))
		reader->compression = TD_DAT_ZSTD;
	else if (td_text_equal(compression, "zlib"))
		reader->compression = TD_DAT_ZLIB;
	else if (!td_text_equal(compression, "none"))
		return td_error_new(
			TD_INVALID,
			"the trace.dat is compressed with '%.16s'; rewrite it with trace-cmd convert --compression zstd",
			compression);

	struct v7 v7 = { reader };
	while (offset)
		TD_TRY(read_options(&v7, &offset));
	return v7.has_buffer ? NULL :
			       td_dat_damaged("it lists no buffer, as if recording never ended");
}
