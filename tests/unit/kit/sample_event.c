#include "tests/unit/kit/sample_event.h"

void sample_event_write_format(struct td_writer *out, const char *print_format)
{
	td_writef(out,
		  "name: sample\nID: 7\nformat:\n"
		  "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		  "\tfield:int x;\toffset:8;\tsize:4;\tsigned:1;\n"
		  "\tfield:char name[4];\toffset:12;\tsize:4;\tsigned:1;\n"
		  "\tfield:__data_loc char[] path;\toffset:16;\tsize:4;\tsigned:1;\n"
		  "\tfield:__u8 bytes[16];\toffset:20;\tsize:16;\tsigned:0;\n\n"
		  "print fmt: %s\n",
		  print_format);
}

static void put_u32(const struct sample_event *sample, uint8_t *place, uint32_t number)
{
	number = sample->is_big_endian ? __builtin_bswap32(number) : number;
	memcpy(place, &number, sizeof(number));
}

struct td_error *sample_event_print_as(const struct sample_event *sample,
				       struct td_flight_format format, char **ret)
{
	uint8_t whole[39] = { [12] = 'a', 'b', 'c', 'd', [36] = '/', 'x' };
	put_u32(sample, whole + 8, (uint32_t)-10);
	put_u32(sample, whole + 16, 3 << 16 | 36);
	for (uint8_t i = 0; i < 16; i++)
		whole[20 + i] = i;
	// On the heap, so that a sanitizer sees a read past its end.
	size_t size = sizeof(whole) - sample->cut_bytes;
	TD_AUTO_FREE uint8_t *record = NULL;
	TD_TRY_ALLOC(record, malloc(size));
	memcpy(record, whole, size);

	struct td_flight flight = {
		.is_big_endian = sample->is_big_endian,
		.long_size = sample->long_size,
		.kallsyms = "1100 t second\t[mod]\n1000 T first\n1000 T alias\n1200 t third\n",
		.printk_formats = "0x2000 : \"a \\\"b\\\"\"\n0xfffffff6 : \"%s %d %pI4\\n\"\n",
		.variables = "vmemmap_base 8000\n",
		.formats = { &format, 1 },
	};
	TD_CLEANUP(td_printer_closep) struct td_printer *printer = NULL;
	TD_TRY(td_printer_open(&flight, &printer));
	const char *text;
	TD_TRY(td_printer_text(printer, &(struct td_event){ .data = { record, size }, .type = 7 },
			       &text));
	TD_TRY_ALLOC(*ret, strdup(text));
	return NULL;
}

struct td_error *sample_event_print(const struct sample_event *sample, char **ret)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	sample_event_write_format(&text, sample->print_format);
	TD_TRY(td_writer_finish(&text));
	return sample_event_print_as(sample,
				     (struct td_flight_format){ "test", "sample", text.data }, ret);
}
