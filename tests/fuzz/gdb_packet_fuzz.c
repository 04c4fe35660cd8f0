// What GDB, or whoever connects in its place, sends to `tracedepot gdb`.
#include "service/gdb/packet.h"
#include "tests/fuzz/fuzz.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const seeds[] = { "vCont;r401000,401020:fb5;c", "vCont;S0b:-1",
					     "m7ffff7dd1000,40", "qRcmd,6c696e6b" };
	const char *seed = seeds[number % TD_COUNT(seeds)];
	td_write_text(out, "+\003");
	td_gdb_write_packet(out, seed, strlen(seed));
	return NULL;
}

static struct td_error *read_fields(const char *text)
{
	const char *end = text + strlen(text);
	struct td_gdb_action action;
	if (td_gdb_read_word(&text, "vCont") && td_gdb_read_actions(text, &action))
		FUZZ_CHECK((action.thread || !action.is_alone) &&
			   (action.is_step || !action.range_end));
	for (uint64_t first, second; text < end; text++) {
		td_gdb_read_pair(&text, &first, &second);
		td_gdb_read_thread(&text, &first);
		td_gdb_read_byte(&text, &(uint8_t){ 0 });
		FUZZ_CHECK(text <= end);
	}
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_FREE struct td_gdb_reader *reader = NULL;
	TD_TRY_ALLOC(reader, calloc(1, sizeof(*reader)));
	for (size_t i = 0; i < input.size; i++)
		if (td_gdb_reader_take(reader, (char)input.data[i]) >= TD_GDB_PACKET)
			TD_TRY(read_fields(reader->text));

	// Any bytes make one packet, whatever came before.
	TD_AUTO_WRITER struct td_writer framed = { 0 };
	td_gdb_write_packet(&framed, (const char *)input.data,
			    TD_MIN(input.size, (size_t)TD_GDB_PACKET_BYTES / 2));
	for (size_t i = 0; i < framed.size; i++)
		FUZZ_CHECK(td_gdb_reader_take(reader, framed.data[i]) ==
			   (i + 1 < framed.size ? TD_GDB_NOTHING : TD_GDB_PACKET));
	return td_writer_finish(&framed);
}
