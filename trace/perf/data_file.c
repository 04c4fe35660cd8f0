// The format is described in Linux's tools/perf/Documentation/perf.data-file-format.txt.
#include "trace/perf/data_file.h"

#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/number.h"
#include "trace/bundle/unpack/feed.h"

#define MAGIC "PERFILE2"
#define BIG_ENDIAN_MAGIC "2ELIFREP"
#define PIPE_HEADER_BYTES 16
#define RECORD_HEADER_BYTES sizeof(struct perf_event_header)
#define UNPACKED_BYTES (256 << 10) // more than any record
#define RELEASE_BYTES (2 << 20)	   // one fault may map this much

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size, event_size;
	struct section events, data, unused;
	uint64_t features[TD_PERF_FEATURE_COUNT / 64];
};

struct td_error *td_perf_refuse(const char *problem)
{
	return td_error_new(TD_INVALID, "%s; record with: perf record -e intel_pt//u -- COMMAND",
			    problem);
}

struct td_error *td_perf_damaged(const char *cause)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = td_feed_damaged("perf.data", cause);
	return td_perf_refuse(err->message);
}

struct td_error *td_perf_cut(void)
{
	return td_perf_refuse(
		"the perf.data is cut short: let perf finish, and send the whole file unchanged (with curl, use --data-binary)");
}

uint64_t td_perf_number(struct td_bytes bytes, size_t offset, size_t size)
{
	uint64_t value = 0;
	if (offset <= bytes.size && size <= bytes.size - offset)
		memcpy(&value, bytes.data + offset, size);
	return value;
}

void td_perf_release_behind(struct td_bytes mapping, const uint8_t *at, size_t *released)
{
	size_t end = (size_t)(at - mapping.data) / RELEASE_BYTES * RELEASE_BYTES;
	if (end <= *released)
		return;
	(void)madvise((void *)(mapping.data + *released), end - *released, MADV_DONTNEED);
	*released = end;
}

bool td_perf_file_recognise(struct td_bytes head)
{
	return td_bytes_start_with(head, MAGIC, 8) ||
	       td_bytes_start_with(head, BIG_ENDIAN_MAGIC, 8);
}

static struct td_bytes after(struct td_bytes bytes, size_t offset)
{
	offset = TD_MIN(offset, bytes.size);
	return (struct td_bytes){ bytes.data + offset, bytes.size - offset };
}

static struct td_error *slice(struct td_bytes bytes, struct section section, struct td_bytes *ret)
{
	if (section.offset > bytes.size || section.size > bytes.size - section.offset)
		return td_perf_cut();
	*ret = (struct td_bytes){ bytes.data + section.offset, section.size };
	return NULL;
}

// Follows the section whose offset and size lie at `at` in the file.
static struct td_error *follow(const struct td_perf_file *file, uint64_t at, struct td_bytes *ret)
{
	struct td_bytes place = { 0 };
	TD_TRY(slice(file->bytes, (struct section){ at, sizeof(struct section) }, &place));
	struct section section = { td_perf_number(place, 0, 8), td_perf_number(place, 8, 8) };
	return slice(file->bytes, section, ret);
}

static uint64_t sample_id_layout(const struct perf_event_attr *event)
{
	return event->sample_id_all ? event->sample_type & TD_PERF_SAMPLE_ID_FIELDS : 0;
}

static struct td_error *add_event(struct td_perf_file *file, struct td_bytes attr,
				  struct td_bytes ids)
{
	if (attr.size < PERF_ATTR_SIZE_VER0)
		return td_perf_damaged("an event's attributes are too short");
	// Events may share their ids, so those that are read are counted, not those that differ.
	file->id_count += ids.size / 8;
	if (file->events.count == TD_PERF_MAX_EVENTS || file->id_count > TD_PERF_MAX_EVENT_IDS)
		return td_error_new(
			TD_TOO_LARGE,
			"the perf.data has over %d events or %d event ids; record fewer",
			TD_PERF_MAX_EVENTS, TD_PERF_MAX_EVENT_IDS);
	for (size_t at = 0; at + 8 <= ids.size; at += 8)
		TD_TRY(td_map_put(&file->event_by_id, td_perf_number(ids, at, 8),
				  (uint32_t)file->events.count));
	struct perf_event_attr event = { 0 };
	memcpy(&event, attr.data, TD_MIN(attr.size, sizeof(event)));
	TD_TRY(td_vec_push(&file->events, event));
	file->layouts_differ |= sample_id_layout(&event) != sample_id_layout(file->events.items);
	return NULL;
}

// Each entry is an event's attributes, and then the section of its ids.
static struct td_error *read_events(struct td_perf_file *file, const struct file_header *header)
{
	struct td_bytes table = { 0 };
	TD_TRY(slice(file->bytes, header->events, &table));
	if (header->event_size <= sizeof(struct section))
		return td_perf_damaged("its header gives events no size");
	size_t attr_size = header->event_size - sizeof(struct section);
	for (size_t at = 0; table.size - at >= header->event_size; at += header->event_size) {
		struct td_bytes ids = { 0 };
		TD_TRY(follow(file, header->events.offset + at + attr_size, &ids));
		TD_TRY(add_event(file, (struct td_bytes){ table.data + at, attr_size }, ids));
	}
	return NULL;
}

// A table after the data has a section for each bit that is set.
static struct td_error *read_features(struct td_perf_file *file, const struct file_header *header)
{
	uint64_t at = header->data.offset + header->data.size;
	for (size_t i = 0; i < TD_PERF_FEATURE_COUNT; i++) {
		if (!(header->features[i / 64] >> i % 64 & 1))
			continue;
		TD_TRY(follow(file, at, &file->features[i]));
		at += sizeof(struct section);
	}
	return NULL;
}

struct td_error *td_perf_file_open(struct td_perf_file *file, int fd, uint64_t max_unpacked_bytes)
{
	file->max_unpacked_bytes = max_unpacked_bytes;
	TD_TRY(td_file_map(fd, &file->bytes));
	if (!td_perf_file_recognise(file->bytes))
		return td_error_new(TD_UNRECOGNISED, "the file is no perf.data");
	if (!td_bytes_start_with(file->bytes, MAGIC, 8))
		return td_perf_refuse(
			"the perf.data is from a big-endian machine, so it holds no Intel PT");
	file->is_pipe = td_perf_number(file->bytes, 8, 8) == PIPE_HEADER_BYTES;
	if (file->is_pipe) {
		file->data = after(file->bytes, PIPE_HEADER_BYTES);
		return NULL;
	}
	struct file_header header;
	if (file->bytes.size < sizeof(header))
		return td_perf_cut();
	memcpy(&header, file->bytes.data, sizeof(header));
	// perf fills the size in when it ends.
	if (!header.data.size)
		return td_perf_cut();
	TD_TRY(slice(file->bytes, header.data, &file->data));
	TD_TRY(read_events(file, &header));
	return read_features(file, &header);
}

void td_perf_file_deinit(struct td_perf_file *file)
{
	td_file_unmap(&file->bytes);
	td_vec_free(&file->events);
	td_map_free(&file->event_by_id);
}

// perf requires that all events have their id at the same distance from a record's end.
static uint64_t event_id(const struct td_perf_file *file, struct td_bytes record)
{
	uint64_t layout = sample_id_layout(file->events.items);
	if (layout & PERF_SAMPLE_IDENTIFIER)
		return td_perf_number(record, record.size - 8, 8);
	size_t fields = 1U + !!(layout & PERF_SAMPLE_STREAM_ID) + !!(layout & PERF_SAMPLE_CPU);
	return layout & PERF_SAMPLE_ID ? td_perf_number(record, record.size - 8 * fields, 8) : 0;
}

struct td_error *td_perf_file_parse(const struct td_perf_file *file, struct td_perf_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE || record->type >= TD_PERF_ATTR)
		return NULL;
	if (!file->events.count)
		return td_perf_damaged("it has records, but no event");
	// The records that perf makes up have the id 0, and the first event's layout.
	uint64_t id = file->layouts_differ ? event_id(file, record->bytes) : 0;
	uint32_t event = id ? td_map_get(&file->event_by_id, id) : 0;
	if (event == TD_NONE)
		return td_perf_damaged("a record belongs to none of its events");
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_perf_record_parse(record, &file->events.items[event]);
	return err ? td_perf_damaged(err->message) : NULL;
}

struct walk {
	struct td_perf_file *file;
	td_perf_visitor *visit;
	void *context;
	// All compressed records form one stream, in which a record may straddle two of them.
	ZSTD_DCtx *zstd;
	ZSTD_outBuffer unpacked;
	uint64_t unpacked_bytes;
};

static void walk_deinit(struct walk *walk)
{
	ZSTD_freeDCtx(walk->zstd);
	free(walk->unpacked.dst);
}

static bool starts_with_record(struct td_bytes bytes)
{
	return bytes.size >= RECORD_HEADER_BYTES &&
	       bytes.size >= td_perf_number(bytes, offsetof(struct perf_event_header, size), 2);
}

static struct td_error *take_record(const struct walk *walk, struct td_bytes *rest,
				    struct td_perf_record *ret)
{
	size_t size = 0;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_perf_record_next(*rest, &size, ret);
	if (err)
		return td_perf_damaged("a record is shorter than its header");
	*rest = after(*rest, size);
	return td_perf_file_parse(walk->file, ret);
}

static struct td_error *visit_unpacked(struct walk *walk)
{
	struct td_bytes rest = { walk->unpacked.dst, walk->unpacked.pos };
	while (starts_with_record(rest)) {
		struct td_perf_record record;
		TD_TRY(take_record(walk, &rest, &record));
		if (record.type == TD_PERF_AUXTRACE)
			return td_perf_damaged("trace data lies within a compressed record");
		TD_TRY(walk->visit(walk->context, &record, (struct td_bytes){ 0 }));
	}
	memmove(walk->unpacked.dst, rest.data, rest.size);
	walk->unpacked.pos = rest.size;
	return NULL;
}

static struct td_error *unpack(struct walk *walk, struct td_bytes packed)
{
	if (!walk->zstd) {
		TD_TRY_ALLOC(walk->zstd, ZSTD_createDCtx());
		TD_TRY_ALLOC(walk->unpacked.dst, malloc(UNPACKED_BYTES));
		walk->unpacked.size = UNPACKED_BYTES;
	}
	ZSTD_inBuffer in = { packed.data, packed.size };
	for (bool is_full = false; is_full || in.pos < in.size;) {
		size_t before = walk->unpacked.pos;
		size_t status = ZSTD_decompressStream(walk->zstd, &walk->unpacked, &in);
		if (ZSTD_isError(status))
			return td_perf_damaged(ZSTD_getErrorName(status));
		walk->unpacked_bytes += walk->unpacked.pos - before;
		if (walk->unpacked_bytes > walk->file->max_unpacked_bytes)
			return td_error_new(
				TD_TOO_LARGE,
				"the perf.data unpacks to more than %s, the limit that --max-unpacked sets",
				td_format_size(walk->file->max_unpacked_bytes).text);
		is_full = walk->unpacked.pos == walk->unpacked.size;
		TD_TRY(visit_unpacked(walk));
	}
	return NULL;
}

static struct td_error *add_piped_event(struct td_perf_file *file, struct td_bytes body)
{
	size_t size = td_perf_number(body, offsetof(struct perf_event_attr, size), 4);
	return add_event(file, (struct td_bytes){ body.data, TD_MIN(size, body.size) },
			 after(body, size));
}

static struct td_error *walk_record(struct walk *walk, struct td_bytes *rest)
{
	struct td_perf_file *file = walk->file;
	struct td_perf_record record;
	TD_TRY(take_record(walk, rest, &record));
	struct td_bytes body = after(record.bytes, RECORD_HEADER_BYTES), payload = { 0 };
	uint64_t first = td_perf_number(body, 0, 8);
	switch (record.type) {
	case TD_PERF_ATTR:
		return file->was_walked ? NULL : add_piped_event(file, body);
	case TD_PERF_FEATURE:
		if (first < TD_PERF_FEATURE_COUNT)
			file->features[first] = after(body, 8);
		return NULL;
	case TD_PERF_COMPRESSED:
		return unpack(walk, body);
	case TD_PERF_COMPRESSED2:
		TD_TRY(slice(body, (struct section){ 8, first }, &payload));
		return unpack(walk, payload);
	case TD_PERF_TRACING_DATA:
		TD_TRY(slice(*rest, (struct section){ 0, td_perf_number(body, 0, 4) }, &payload));
		break;
	case TD_PERF_AUXTRACE:
		TD_TRY(slice(*rest, (struct section){ 0, first }, &payload));
		break;
	default:
		break;
	}
	*rest = after(*rest, payload.size);
	return walk->visit(walk->context, &record, payload);
}

struct td_error *td_perf_file_walk(struct td_perf_file *file, td_perf_visitor *visit, void *context)
{
	TD_CLEANUP(walk_deinit) struct walk walk = { file, visit, context };
	struct td_bytes rest = file->data;
	size_t released = 0;
	while (starts_with_record(rest)) {
		TD_TRY(walk_record(&walk, &rest));
		td_perf_release_behind(file->bytes, rest.data, &released);
	}
	file->was_walked = true;
	return rest.size || walk.unpacked.pos ? td_perf_cut() : NULL;
}
