#include "service/gdb/packet.h"

#include "base/hash.h"
#include "base/number.h"
#include "base/text.h"

#define CONTROL_C '\003'
#define ESCAPE '}'
#define ESCAPE_MASK 0x20

static enum td_gdb_event take_checksum(struct td_gdb_reader *reader, char byte)
{
	reader->checksum[reader->checksum_size++] = byte;
	if (reader->checksum_size < 2)
		return TD_GDB_NOTHING;
	reader->state = TD_GDB_BETWEEN;
	reader->text[reader->size] = '\0';
	const char *text = reader->checksum;
	uint8_t sum = 0;
	return td_gdb_read_byte(&text, &sum) && sum == reader->sum && !reader->is_too_long ?
		       TD_GDB_PACKET :
		       TD_GDB_GARBLED;
}

enum td_gdb_event td_gdb_reader_take(struct td_gdb_reader *reader, char byte)
{
	if (byte == '$') {
		reader->state = TD_GDB_IN_BODY;
		reader->size = reader->checksum_size = reader->sum = 0;
		reader->is_too_long = false;
	} else if (reader->state == TD_GDB_BETWEEN) {
		return byte == CONTROL_C ? TD_GDB_INTERRUPT : TD_GDB_NOTHING;
	} else if (reader->state == TD_GDB_IN_CHECKSUM) {
		return take_checksum(reader, byte);
	} else if (byte == '#') {
		reader->state = TD_GDB_IN_CHECKSUM;
	} else if (reader->size == TD_GDB_PACKET_BYTES) {
		reader->is_too_long = true;
	} else {
		reader->text[reader->size++] = byte;
		reader->sum += (uint8_t)byte;
	}
	return TD_GDB_NOTHING;
}

void td_gdb_write_packet(struct td_writer *out, const char *body, size_t size)
{
	uint8_t sum = 0;
	td_write_char(out, '$');
	for (size_t i = 0; i < size; i++) {
		char byte = body[i];
		if (byte && strchr("$#}*", byte)) {
			td_write_char(out, ESCAPE);
			sum += ESCAPE;
			byte ^= ESCAPE_MASK;
		}
		td_write_char(out, byte);
		sum += (uint8_t)byte;
	}
	td_writef(out, "#%02x", sum);
}

void td_gdb_write_hex(struct td_writer *out, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		char digits[3];
		td_hex_encode((const uint8_t *)data + i, 1, digits);
		td_write(out, digits, 2);
	}
}

bool td_gdb_read_word(const char **text, const char *word)
{
	bool is_there = td_starts_with(*text, word);
	*text += is_there ? strlen(word) : 0;
	return is_there;
}

static bool read_digits(const char **text, size_t count, uint64_t *ret)
{
	char digits[2 * sizeof(*ret) + 1] = "";
	if (count >= sizeof(digits) || strnlen(*text, count) < count)
		return false;
	memcpy(digits, *text, count);
	bool is_number = td_parse_u64(digits, 16, ret);
	*text += is_number ? count : 0;
	return is_number;
}

bool td_gdb_read_number(const char **text, uint64_t *ret)
{
	return read_digits(text, strspn(*text, "0123456789abcdefABCDEF"), ret);
}

bool td_gdb_read_byte(const char **text, uint8_t *ret)
{
	uint64_t value = 0;
	bool is_byte = read_digits(text, 2, &value);
	*ret = (uint8_t)value;
	return is_byte;
}

bool td_gdb_read_pair(const char **text, uint64_t *ret_first, uint64_t *ret_second)
{
	return td_gdb_read_number(text, ret_first) && td_gdb_read_word(text, ",") &&
	       td_gdb_read_number(text, ret_second);
}

bool td_gdb_read_thread(const char **text, uint64_t *ret)
{
	*ret = 0;
	return td_gdb_read_word(text, "-1") || td_gdb_read_number(text, ret);
}

// A signal that GDB would deliver changes nothing in a recording.
static bool read_action(const char **text, struct td_gdb_action *ret)
{
	char kind = **text;
	if (!kind || !strchr("cCsSr", kind))
		return false;
	++*text;
	*ret = (struct td_gdb_action){ .is_step = kind != 'c' && kind != 'C' };
	if ((kind == 'C' || kind == 'S') && !td_gdb_read_byte(text, &(uint8_t){ 0 }))
		return false;
	if (kind == 'r' && !td_gdb_read_pair(text, &ret->range_start, &ret->range_end))
		return false;
	return !td_gdb_read_word(text, ":") || td_gdb_read_thread(text, &ret->thread);
}

bool td_gdb_read_actions(const char *text, struct td_gdb_action *ret)
{
	size_t count = 0;
	for (; td_gdb_read_word(&text, ";"); count++) {
		struct td_gdb_action action;
		if (!read_action(&text, &action))
			return false;
		if (!count || (action.is_step && !ret->is_step))
			*ret = action;
	}
	if (!count || *text)
		return false;
	ret->is_alone = count == 1 && ret->thread;
	return true;
}
