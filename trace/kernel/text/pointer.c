// What the kernel prints for pointers: Documentation/core-api/printk-formats.rst.
#include <arpa/inet.h>
#include <inttypes.h>

#include "trace/kernel/text/printf.h"
#include "trace/kernel/text/token.h"

#define MAX_HEX_BYTES 64

void td_write_symbol(struct td_writer *out, const struct td_origin *origin, uint64_t address,
		     unsigned style)
{
	struct td_origin_symbol symbol;
	// A return address lies after its call, perhaps in the next function.
	uint64_t inside = style & TD_SYMBOL_RETURN ? address - 1 : address;
	if (origin->find_symbol(origin->context, inside, &symbol)) {
		td_write_text(out, symbol.name);
		if (style & TD_SYMBOL_OFFSET)
			td_writef(out, "+0x%" PRIx64 "/0x%" PRIx64, address - symbol.address,
				  symbol.size);
		if (style & TD_SYMBOL_MODULE && symbol.module)
			td_writef(out, " [%s]", symbol.module);
	} else {
		td_write_hex(out, address);
	}
	if (style & TD_SYMBOL_ADDRESS)
		td_writef(out, " <%0*" PRIx64 ">", 2 * origin->long_size, address);
}

void td_write_constant_string(struct td_writer *out, const struct td_origin *origin,
			      uint64_t address)
{
	const char *text = address ? origin->find_string(origin->context, address) : "(null)";
	if (text)
		td_write_unescaped(out, text);
	else
		td_writef(out, "(string at 0x%" PRIx64 ")", address);
}

void td_write_hex_bytes(struct td_writer *out, struct td_bytes bytes, const char *between)
{
	for (size_t i = 0; i < bytes.size; i++)
		td_writef(out, "%s%02x", i ? between : "", bytes.data[i]);
}

void td_write_array(struct td_writer *out, const struct td_origin *origin,
		    const struct td_value *array)
{
	struct td_value items = *array, item;
	items.type.is_signed = false;
	td_write_char(out, '{');
	for (size_t i = 0; (item = td_value_item(origin, &items, i)).kind == TD_VALUE_NUMBER; i++)
		td_writef(out, "%s0x%" PRIx64, i ? "," : "", item.number);
	td_write_char(out, '}');
}

// The bits from `first` to the end of its long.
static uint64_t bits_from(const struct td_origin *origin, struct td_bytes longs, size_t first)
{
	size_t size = origin->long_size;
	return td_read_number(origin, longs.data + first / (8 * size) * size, size) >>
	       first % (8 * size);
}

static void write_bit_list(struct td_writer *out, const struct td_origin *origin,
			   struct td_bytes longs, size_t bits)
{
	const char *between = "";
	for (size_t bit = 0; bit < bits; bit++) {
		if (!(bits_from(origin, longs, bit) & 1))
			continue;
		size_t first = bit;
		while (bit + 1 < bits && bits_from(origin, longs, bit + 1) & 1)
			bit++;
		td_writef(out, "%s%zu", between, first);
		if (bit > first)
			td_writef(out, "-%zu", bit);
		between = ",";
	}
}

bool td_write_bitmap(struct td_writer *out, const struct td_origin *origin, struct td_bytes longs,
		     size_t bits, bool as_list)
{
	if (bits > (longs.size - longs.size % origin->long_size) * 8)
		return false;
	if (as_list)
		write_bit_list(out, origin, longs, bits);
	while (!as_list && bits) {
		size_t count = (bits - 1) % 32 + 1;
		bits -= count;
		td_writef(out, "%0*" PRIx64 "%s", (int)(count + 3) / 4,
			  bits_from(origin, longs, bits) & (((uint64_t)1 << count) - 1),
			  bits ? "," : "");
	}
	return true;
}

static void write_ipv4(struct td_writer *out, const uint8_t *address, bool is_padded,
		       bool is_reversed)
{
	for (int i = 0; i < 4; i++)
		td_writef(out, "%s%0*u", i ? "." : "", is_padded ? 3 : 1,
			  address[is_reversed ? 3 - i : i]);
}

static void write_ipv6(struct td_writer *out, const uint8_t *address, const char *letters)
{
	char text[INET6_ADDRSTRLEN];
	if (letters[0] == 'I' && strchr(letters, 'c') &&
	    inet_ntop(AF_INET6, address, text, sizeof(text))) {
		td_write_text(out, text);
		return;
	}
	for (int i = 0; i < 16; i += 2)
		td_writef(out, "%s%02x%02x", i && letters[0] == 'I' ? ":" : "", address[i],
			  address[i + 1]);
}

static bool write_socket_address(struct td_writer *out, const struct td_origin *origin,
				 const char *letters, struct td_bytes bytes)
{
	if (bytes.size < 8)
		return false;
	uint64_t family = td_read_number(origin, bytes.data, 2);
	bool has_port = strchr(letters, 'p');
	if (family == AF_INET) {
		write_ipv4(out, bytes.data + 4, letters[0] == 'i', false);
	} else if (family == AF_INET6 && bytes.size >= 24) {
		td_write_text(out, has_port ? "[" : "");
		write_ipv6(out, bytes.data + 8, letters);
		td_write_text(out, has_port ? "]" : "");
	} else {
		td_write_text(out, "(einval)");
		return true;
	}
	if (has_port)
		td_writef(out, ":%d", bytes.data[2] << 8 | bytes.data[3]);
	return true;
}

static bool write_ip_address(struct td_writer *out, const struct td_origin *origin,
			     const char *letters, struct td_bytes bytes)
{
	if (letters[1] == 'S')
		return write_socket_address(out, origin, letters, bytes);
	if (letters[1] == '4' && bytes.size >= 4)
		write_ipv4(out, bytes.data, letters[0] == 'i',
			   letters[2] == 'l' || (letters[2] == 'h' && !origin->is_big_endian));
	else if (letters[1] == '6' && bytes.size >= 16)
		write_ipv6(out, bytes.data, letters);
	else
		return false;
	return true;
}

static bool write_mac_address(struct td_writer *out, const char *letters, struct td_bytes bytes)
{
	const char *between = letters[0] == 'm' ? "" : letters[1] == 'F' ? "-" : ":";
	if (bytes.size < 6)
		return false;
	for (int i = 0; i < 6; i++)
		td_writef(out, "%s%02x", i ? between : "",
			  bytes.data[letters[1] == 'R' ? 5 - i : i]);
	return true;
}

static bool write_uuid(struct td_writer *out, char style, struct td_bytes bytes)
{
	static const uint8_t little_endian[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	if (bytes.size < 16)
		return false;
	for (unsigned i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			td_write_char(out, '-');
		bool is_swapped = i < 8 && (style == 'l' || style == 'L');
		td_writef(out, style == 'B' || style == 'L' ? "%02X" : "%02x",
			  bytes.data[is_swapped ? little_endian[i] : i]);
	}
	return true;
}

static bool write_hex_buffer(struct td_writer *out, char style, int width, struct td_bytes bytes)
{
	size_t size = width < 0 ? 1 : (size_t)TD_MIN(width, MAX_HEX_BYTES);
	if (size > bytes.size)
		return false;
	td_write_hex_bytes(out, (struct td_bytes){ bytes.data, size },
			   style == 'C' ? ":" :
			   style == 'D' ? "-" :
			   style == 'N' ? "" :
					  " ");
	return true;
}

bool td_write_pointee(struct td_writer *out, const struct td_origin *origin, const char *letters,
		      int width, struct td_bytes bytes)
{
	switch (letters[0]) {
	case 'I':
	case 'i':
		return write_ip_address(out, origin, letters, bytes);
	case 'M':
	case 'm':
		return write_mac_address(out, letters, bytes);
	case 'U':
		return write_uuid(out, letters[1], bytes);
	case 'h':
		return write_hex_buffer(out, letters[1], width, bytes);
	case 'b':
		return td_write_bitmap(out, origin, bytes, (size_t)TD_MAX(width, 0),
				       letters[1] == 'l');
	default:
		return false;
	}
}
