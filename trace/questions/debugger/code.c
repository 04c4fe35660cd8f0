// The bytes of code and constants that a thread saw at an address.
#include "base/hash.h"
#include "trace/questions/debugger/moment.h"
#include "trace/replay/debugger/program.h"

#define MAX_BYTES 4096

static struct td_error *answer_code(const struct td_query *query)
{
	struct td_replay_thread thread;
	uint64_t index = 0;
	TD_TRY(td_read_point(query, &thread, &index));
	TD_AUTO_VEC struct td_address_list address = { 0 };
	TD_TRY(td_read_addresses(query, "address", 1, 1, &address));
	uint8_t bytes[MAX_BYTES];
	size_t size = 0;
	TD_TRY(td_program_read(&thread, index, address.items[0], bytes,
			       td_get_u64(query->args, "size", MAX_BYTES), &size));
	char hex[2 * MAX_BYTES + 1];
	td_hex_encode(bytes, size, hex);

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "hex", hex);
	td_json_bool(&json, "patched", query->trace->source.code.patches.list.count);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "address", TD_STRING },
	{ "size", TD_INTEGER, 1, MAX_BYTES },
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_code_question = {
	.path = "/v1/traces/{id}/threads/{tid}/code",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_code,
};
