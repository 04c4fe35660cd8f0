#include "trace/bundle/output_file.h"

#define MAGIC "TDOUTPT1"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)

struct header {
	uint64_t tid, tsc, omitted_bytes;
	uint32_t stream;
	uint32_t size; // of the bytes that follow
};

// Returns what is wrong with it, or NULL.
static const char *read_piece(struct td_bytes rest, struct td_written *ret)
{
	struct header header;
	if (rest.size < sizeof(header))
		return "is cut short";
	memcpy(&header, rest.data, sizeof(header));
	if (header.stream < TD_STDOUT || header.stream > TD_BOTH_STREAMS)
		return "has a stream other than 1, 2 or 3";
	if (!header.size == !header.omitted_bytes)
		return "must either hold bytes or omit some";
	if (header.size > rest.size - sizeof(header))
		return "is cut short";
	*ret = (struct td_written){ .stream = header.stream,
				    .tid = header.tid,
				    .tsc = header.tsc,
				    .omitted_bytes = header.omitted_bytes,
				    .bytes = { rest.data + sizeof(header), header.size } };
	return NULL;
}

struct td_error *td_output_file_read(struct td_bytes file, struct td_written_list *list)
{
	if (file.size < MAGIC_BYTES || memcmp(file.data, MAGIC, MAGIC_BYTES) != 0)
		return td_error_new(TD_INVALID, "a file of output must begin with " MAGIC);
	if (file.size > TD_MAX_OUTPUT_FILE_BYTES)
		return td_error_new(TD_INVALID, "a file of output is limited to %zu MiB",
				    TD_MAX_OUTPUT_FILE_BYTES >> 20);
	for (size_t offset = MAGIC_BYTES; offset < file.size;) {
		struct td_written piece = { 0 };
		const char *fault = read_piece(
			(struct td_bytes){ file.data + offset, file.size - offset }, &piece);
		if (fault)
			return td_error_new(TD_INVALID, "the piece at offset %zu %s", offset,
					    fault);
		TD_TRY(td_vec_push(list, piece));
		offset += sizeof(struct header) + piece.bytes.size;
	}
	return NULL;
}

struct td_error *td_output_file_write(const struct td_written_list *list, struct td_writer *out)
{
	td_write_text(out, MAGIC);
	td_vec_each (piece, list) {
		const struct header header = { .tid = piece->tid,
					       .tsc = piece->tsc,
					       .omitted_bytes = piece->omitted_bytes,
					       .stream = piece->stream,
					       .size = (uint32_t)piece->bytes.size };
		td_write(out, &header, sizeof(header));
		if (piece->bytes.size)
			td_write(out, piece->bytes.data, piece->bytes.size);
	}
	return td_writer_finish(out);
}
