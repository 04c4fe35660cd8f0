// The layouts are those of pcHeader, moduledata and _func in Go's package runtime.
#include "trace/symbols/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define WORD 8
// In words, within a moduledata.
#define TEXT_AT 22
#define DATA_AT_1_18 38
#define DATA_AT_1_20 40
// Among a function's programs, and among its data.
#define CALL_PROGRAM 2
#define CALLS 3

static uint64_t read_at(struct td_bytes bytes, uint64_t offset, size_t size)
{
	struct td_scan scan = td_scan_at(bytes, offset);
	return td_scan_unsigned(&scan, size);
}

static struct td_bytes bytes_from(struct td_bytes bytes, uint64_t offset)
{
	return offset < bytes.size ? (struct td_bytes){ bytes.data + offset, bytes.size - offset } :
				     (struct td_bytes){ 0 };
}

// No symbol names the moduledata, but it begins with the addresses of the table and of its names.
static struct td_bytes find_module(const struct td_elf *elf, uint64_t table, uint64_t names)
{
	static const char *const sections[] = { ".go.module", ".noptrdata" };
	const uint64_t start[] = { table, names };
	for (size_t i = 0; i < TD_COUNT(sections); i++) {
		struct td_bytes bytes = td_elf_find_section(elf, sections[i]).bytes;
		const uint8_t *found =
			bytes.size ? memmem(bytes.data, bytes.size, start, sizeof(start)) : NULL;
		if (found)
			return bytes_from(bytes, (uint64_t)(found - bytes.data));
	}
	return (struct td_bytes){ 0 };
}

static struct td_bytes find_constant(const struct td_elf *elf, uint64_t address)
{
	static const char *const sections[] = { ".gopclntab", ".rodata", ".data.rel.ro" };
	struct td_bytes bytes = { 0 };
	for (size_t i = 0; i < TD_COUNT(sections) && !bytes.size; i++) {
		struct td_section section = td_elf_find_section(elf, sections[i]);
		bytes = bytes_from(section.bytes, address - section.address);
	}
	return bytes;
}

bool td_go_table_find(const struct td_elf *elf, struct td_go_table *ret)
{
	struct td_section section = td_elf_find_section(elf, ".gopclntab");
	if (!section.bytes.size)
		section = td_elf_find_section(elf, ".data.rel.ro.gopclntab");
	struct td_bytes bytes = section.bytes;
	uint64_t magic = read_at(bytes, 0, 4);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || read_at(bytes, 7, 1) != WORD)
		return false;
	uint64_t header[9];
	for (size_t i = 0; i < TD_COUNT(header); i++)
		header[i] = read_at(bytes, i * WORD, WORD);
	struct td_bytes module = find_module(elf, section.address, section.address + header[4]);
	uint64_t data_at = magic == MAGIC_1_20 ? DATA_AT_1_20 : DATA_AT_1_18;
	*ret = (struct td_go_table){
		.function_count = header[1],
		.text = read_at(module, (uint64_t)TEXT_AT * WORD, WORD),
		.names = bytes_from(bytes, header[4]),
		.units = bytes_from(bytes, header[5]),
		.files = bytes_from(bytes, header[6]),
		.programs = bytes_from(bytes, header[7]),
		.functions = bytes_from(bytes, header[8]),
		.data = find_constant(elf, read_at(module, data_at * WORD, WORD)),
		.has_start_lines = magic == MAGIC_1_20,
	};
	return ret->text && ret->function_count < ret->functions.size / WORD;
}

// A string is sought no further than this, so that a table without ends costs no more.
#define MAX_STRING_BYTES 4096

static const char *string_at(struct td_bytes bytes, uint64_t offset)
{
	struct td_bytes rest = bytes_from(bytes, offset);
	return rest.size && *rest.data &&
			       memchr(rest.data, 0, TD_MIN(rest.size, MAX_STRING_BYTES)) ?
		       (const char *)rest.data :
		       NULL;
}

const char *td_go_table_name(const struct td_go_table *table, uint64_t offset)
{
	return string_at(table->names, offset);
}

const char *td_go_table_file(const struct td_go_table *table, uint32_t unit, int32_t file)
{
	struct td_scan scan = td_scan_at(table->units, ((uint64_t)unit + (uint32_t)file) * 4);
	uint64_t offset = td_scan_unsigned(&scan, 4);
	return scan.failed ? NULL : string_at(table->files, offset);
}

static uint32_t scan_u32(struct td_scan *scan)
{
	return (uint32_t)td_scan_unsigned(scan, 4);
}

bool td_go_table_function(const struct td_go_table *table, uint64_t number,
			  struct td_go_function *ret)
{
	struct td_scan row = td_scan_at(table->functions, number * WORD);
	*ret = (struct td_go_function){ table->text + scan_u32(&row) };
	struct td_scan scan = td_scan_at(table->functions, scan_u32(&row));
	ret->end = table->text + scan_u32(&row);
	td_scan_take(&scan, 4); // the entry again
	ret->name = td_go_table_name(table, scan_u32(&scan));
	td_scan_take(&scan, 12); // about arguments, deferred calls and the stack
	ret->file_program = scan_u32(&scan);
	ret->line_program = scan_u32(&scan);
	uint64_t program_count = scan_u32(&scan);
	ret->unit = scan_u32(&scan);
	ret->line = table->has_start_lines ? scan_u32(&scan) : 0;
	uint32_t data_count = scan_u32(&scan) >> 24;
	struct td_bytes lists = { scan.at, td_scan_left(&scan) };
	if (program_count > CALL_PROGRAM && data_count > CALLS) {
		ret->call_program = (uint32_t)read_at(lists, (uint64_t)CALL_PROGRAM * 4, 4);
		ret->calls = (uint32_t)read_at(lists, (program_count + CALLS) * 4, 4);
	}
	return !row.failed && !scan.failed && ret->name && ret->start < ret->end;
}
