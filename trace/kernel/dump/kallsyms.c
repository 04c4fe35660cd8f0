// The kernel's own compressed table of symbols, which VMCOREINFO names since Linux 6.0.
#include <string.h>

#include "trace/kernel/dump/internal.h"

#define TOKEN_COUNT 256

struct names {
	struct td_dump_reader *reader;
	uint64_t next; // the address of the next byte
	uint64_t page_address;
	uint8_t page[TD_DUMP_PAGE_SIZE];
	char tokens[TOKEN_COUNT][TD_SYMBOL_NAME_BYTES];
};

static uint64_t find_table(struct td_dump_reader *reader, const char *name)
{
	uint64_t address = 0;
	if (!td_dump_info_symbol(reader->dump, name, &address))
		td_dump_reader_check(
			reader, td_error_new(TD_NOT_FOUND, "VMCOREINFO does not name %s", name));
	return address;
}

static void read_tokens(struct names *names)
{
	struct td_dump_reader *reader = names->reader;
	uint64_t table = find_table(reader, "kallsyms_token_table");
	uint64_t index = find_table(reader, "kallsyms_token_index");
	for (size_t i = 0; i < TOKEN_COUNT; i++) {
		uint16_t offset = 0;
		td_dump_reader_check(reader, td_dump_read(reader->dump, index + i * sizeof(offset),
							  &offset, sizeof(offset)));
		td_dump_reader_string(reader, table + offset, names->tokens[i],
				      TD_SYMBOL_NAME_BYTES);
	}
}

static uint8_t next_byte(struct names *names)
{
	uint64_t within = names->next % TD_DUMP_PAGE_SIZE, start = names->next++ - within;
	if (start != names->page_address)
		td_dump_reader_check(names->reader, td_dump_read(names->reader->dump, start,
								 names->page, sizeof(names->page)));
	names->page_address = start;
	return names->page[within];
}

// The type's letter, and then the name.
static void next_name(struct names *names, char text[TD_SYMBOL_NAME_BYTES])
{
	size_t count = next_byte(names), length = 0;
	if (count & 0x80)
		count = (count & 0x7f) | (size_t)next_byte(names) << 7;
	while (count--) {
		const char *token = names->tokens[next_byte(names)];
		while (*token && length < TD_SYMBOL_NAME_BYTES - 1)
			text[length++] = *token++;
	}
	text[length] = '\0';
}

// What an entry of kallsyms_offsets means depends on the kernel's version and configuration.
enum encoding { ABSOLUTE_PER_CPU, FROM_BASE, FROM_ITSELF, ENCODING_COUNT };

static uint64_t decode(enum encoding encoding, uint64_t base, uint64_t place, uint64_t entry)
{
	uint64_t extended = (uint64_t)(int32_t)entry;
	if (encoding == ABSOLUTE_PER_CPU)
		return extended == entry ? entry : base - 1 - extended;
	return encoding == FROM_BASE ? base + entry : place + extended;
}

// Takes the encoding that puts _stext where VMCOREINFO has it.
static void decode_addresses(struct td_dump_reader *reader, uint64_t offsets)
{
	struct td_dump *dump = reader->dump;
	uint64_t base = 0, start = find_table(reader, "_stext");
	if (td_dump_info_symbol(dump, "kallsyms_relative_base", &base))
		base = td_dump_reader_u64(reader, base);
	const struct td_dump_symbol *known = NULL;
	td_vec_each (symbol, &dump->symbols)
		known = strcmp(symbol->name, "_stext") ? known : symbol;
	for (enum encoding encoding = 0; known && encoding < ENCODING_COUNT; encoding++) {
		if (decode(encoding, base, offsets + 4 * (uint64_t)known->order, known->address) !=
		    start)
			continue;
		td_vec_each (symbol, &dump->symbols)
			symbol->address =
				decode(encoding, base, offsets + 4 * (uint64_t)symbol->order,
				       symbol->address);
		return;
	}
	td_dump_reader_check(reader,
			     td_error_new(TD_NOT_FOUND, "its addresses are in an unknown form"));
}

struct td_error *td_dump_load_kallsyms(struct td_dump *dump)
{
	struct td_dump_reader reader = { dump };
	TD_AUTO_FREE struct names *names = NULL;
	TD_TRY_ALLOC(names, calloc(1, sizeof(*names)));
	names->reader = &reader;
	names->next = find_table(&reader, "kallsyms_names");
	read_tokens(names);
	uint64_t offsets = find_table(&reader, "kallsyms_offsets");
	uint64_t count = td_dump_reader_u32(&reader, find_table(&reader, "kallsyms_num_syms"));
	for (uint64_t i = 0; i < count && !reader.error; i++) {
		char text[TD_SYMBOL_NAME_BYTES] = "";
		next_name(names, text);
		struct td_dump_symbol symbol = { td_dump_reader_u32(&reader, offsets + 4 * i),
						 text + 1, .type = text[0] };
		td_dump_reader_check(&reader, td_dump_add_symbol(dump, symbol));
		if (dump->symbols.count != i + 1)
			td_dump_reader_check(&reader,
					     td_error_new(TD_NOT_FOUND, "a name is damaged"));
	}
	decode_addresses(&reader, offsets);
	TD_TRY(td_dump_reader_finish(&reader));
	TD_TRY(td_dump_sort_symbols(dump));
	if (!td_dump_symbol(dump, "init_task"))
		return td_error_new(TD_NOT_FOUND, "it has no variables (CONFIG_KALLSYMS_ALL)");
	return NULL;
}
