// An event's format file, or just its print format. The first byte picks the kind of kernel and of
// event.
#include "tests/fuzz/fuzz.h"
#include "tests/unit/kit/sample_event.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const formats[] = {
		"\"%-5d %#lx %s\", REC->x / 3 << 2, (unsigned long)~REC->bytes[1], __get_str(path)",
		"\"%s\", REC->x ? __print_flags(REC->x, \"|\", { 2, \"A\" }) : __print_hex(REC->name, 2)",
		"\"%s %s\", __print_array(REC->bytes, 2, sizeof(u32)), __get_bitmask(bytes)",
		"\"%pS %pISpc %*pbl %pU\", 0x1010, REC->bytes, 9, REC->bytes, REC->bytes",
	};
	td_write_char(out, (char)(number / TD_COUNT(formats)));
	if (number % 3)
		td_write_text(out, formats[number % TD_COUNT(formats)]);
	else
		sample_event_write_format(out, formats[number % TD_COUNT(formats)]);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	static const struct td_flight_format kinds[] = {
		{ "test", "sample" },
		{ "syscalls", "sys_enter_x" },
		{ "ftrace", "bprint" },
		{ "ftrace", "kernel_stack" },
	};
	if (!input.size)
		return NULL;
	uint8_t choice = input.data[0];
	TD_AUTO_FREE char *file = NULL, *text = NULL;
	TD_TRY_ALLOC(file, strndup((const char *)input.data + 1, input.size - 1));
	struct td_flight_format format = kinds[choice >> 2 & 3];
	format.text = file;
	struct sample_event sample = { .print_format = file,
				       .long_size = choice & 1 ? 4 : 8,
				       .is_big_endian = choice & 2,
				       .cut_bytes = choice >> 4 };
	TD_TRY(fuzz_must(*file == '"' ? sample_event_print(&sample, &text) :
					sample_event_print_as(&sample, format, &text)));
	for (const char *c = text; *c; c++)
		FUZZ_CHECK((uint8_t)*c >= ' ' || *c == '\t' || strncmp(c, "\n => ", 5) == 0);
	return NULL;
}
