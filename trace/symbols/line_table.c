// libdw reads these tables too, but keeps every row until the file is closed, and sorts all of a
// unit's sequences into one. Discarded functions lie at address 0, so the rows of a large one
// would be mixed beyond repair with those of a position-independent program's real code.
#include "trace/symbols/line_table.h"

#include <dwarf.h>

#include "base/text.h"

#define LENGTH_OF_64_BIT_FORMAT 0xffffffff

// A folder or a file.
struct entry {
	const char *name;
	uint64_t folder;
	const uint8_t *md5;
	char *path; // made on demand
};

struct entries {
	struct entry *items;
	size_t count, capacity;
};

struct td_line_table {
	struct td_line_sections sections;
	size_t offset_size;
	uint8_t address_step, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts; // of the standard opcodes, from 1
	struct entries folders, files;
	struct td_scan program;
};

static struct td_error *damaged(void)
{
	return td_error_new(TD_INVALID, "a DWARF line table is damaged");
}

static const char *read_string_in(const struct td_line_table *table, struct td_scan *header,
				  struct td_bytes section)
{
	struct td_scan text = td_scan_at(section, td_scan_unsigned(header, table->offset_size));
	return td_scan_string(&text);
}

// Gives a name, a folder number or a checksum, according to the form.
static struct entry read_field(const struct td_line_table *table, struct td_scan *header,
			       uint64_t form)
{
	switch (form) {
	case DW_FORM_string:
		return (struct entry){ td_scan_string(header) };
	case DW_FORM_line_strp:
		return (struct entry){ read_string_in(table, header, table->sections.line_str) };
	case DW_FORM_strp:
		return (struct entry){ read_string_in(table, header, table->sections.str) };
	case DW_FORM_udata:
		return (struct entry){ .folder = td_scan_leb128(header, false) };
	case DW_FORM_data1:
		return (struct entry){ .folder = td_scan_unsigned(header, 1) };
	case DW_FORM_data2:
		return (struct entry){ .folder = td_scan_unsigned(header, 2) };
	case DW_FORM_data4:
		return (struct entry){ .folder = td_scan_unsigned(header, 4) };
	case DW_FORM_data8:
		return (struct entry){ .folder = td_scan_unsigned(header, 8) };
	case DW_FORM_data16:
		return (struct entry){ .md5 = td_scan_take(header, 16).at };
	case DW_FORM_block:
		td_scan_take(header, td_scan_leb128(header, false));
		break;
	default:
		header->failed = true;
	}
	return (struct entry){ 0 };
}

static struct td_error *read_entries(struct td_line_table *table, struct td_scan *header,
				     struct entries *entries)
{
	uint8_t field_count = td_scan_byte(header);
	struct td_scan formats = *header;
	for (int i = 0; i < 2 * field_count; i++)
		td_scan_leb128(header, false);
	uint64_t count = td_scan_leb128(header, false);
	if (count > td_scan_left(header))
		return damaged();
	while (count-- && !header->failed) {
		struct entry entry = { 0 };
		struct td_scan format = formats;
		for (int i = 0; i < field_count; i++) {
			uint64_t content = td_scan_leb128(&format, false);
			struct entry field =
				read_field(table, header, td_scan_leb128(&format, false));
			if (content == DW_LNCT_path)
				entry.name = field.name;
			else if (content == DW_LNCT_directory_index)
				entry.folder = field.folder;
			else if (content == DW_LNCT_MD5)
				entry.md5 = field.md5;
		}
		TD_TRY(td_vec_push(entries, entry));
	}
	return NULL;
}

// Before version 5, both lists count from 1, and folder 0 is the compilation folder.
static struct td_error *read_old_entries(struct td_line_table *table, struct td_scan *header,
					 const char *folder)
{
	TD_TRY(td_vec_push(&table->folders, (struct entry){ folder }));
	for (const char *name; *(name = td_scan_string(header));)
		TD_TRY(td_vec_push(&table->folders, (struct entry){ name }));
	TD_TRY(td_vec_push(&table->files, (struct entry){ 0 }));
	for (const char *name; *(name = td_scan_string(header));) {
		struct entry file = { name, td_scan_leb128(header, false) };
		td_scan_leb128(header, false); // time
		td_scan_leb128(header, false); // size
		TD_TRY(td_vec_push(&table->files, file));
	}
	return NULL;
}

static struct td_error *read_header(struct td_line_table *table, uint64_t offset,
				    const char *folder)
{
	struct td_scan section = td_scan_at(table->sections.line, offset);
	uint64_t length = td_scan_unsigned(&section, 4);
	table->offset_size = length == LENGTH_OF_64_BIT_FORMAT ? 8 : 4;
	if (length == LENGTH_OF_64_BIT_FORMAT)
		length = td_scan_unsigned(&section, 8);
	table->program = td_scan_take(&section, length);
	uint64_t version = td_scan_unsigned(&table->program, 2);
	if (version < 2 || version > 5)
		return damaged();
	if (version == 5)
		td_scan_take(&table->program, 2); // the sizes of addresses and selectors
	length = td_scan_unsigned(&table->program, table->offset_size);

	struct td_scan header = td_scan_take(&table->program, length);
	table->address_step = td_scan_byte(&header);
	td_scan_take(&header, version >= 4 ? 2 : 1); // operations per instruction, and is_stmt
	table->line_base = (int8_t)td_scan_byte(&header);
	table->line_range = td_scan_byte(&header);
	table->opcode_base = td_scan_byte(&header);
	table->operand_counts = td_scan_take(&header, table->opcode_base - 1U).at;
	if (version == 5) {
		TD_TRY(read_entries(table, &header, &table->folders));
		TD_TRY(read_entries(table, &header, &table->files));
	} else {
		TD_TRY(read_old_entries(table, &header, folder));
	}
	return header.failed || !table->line_range ? damaged() : NULL;
}

struct td_error *td_line_table_open(const struct td_line_sections *sections, uint64_t offset,
				    const char *folder, struct td_line_table **ret)
{
	TD_CLEANUP(td_line_table_closep) struct td_line_table *table = NULL;
	TD_TRY_ALLOC(table, calloc(1, sizeof(*table)));
	table->sections = *sections;
	TD_TRY(read_header(table, offset, folder));
	*ret = TD_TAKE(table);
	return NULL;
}

void td_line_table_close(struct td_line_table *table)
{
	td_vec_each (file, &table->files)
		free(file->path);
	td_vec_free(&table->files);
	td_vec_free(&table->folders);
	free(table);
}

// Removes "." and "..", but for those that lead out of a relative path.
static void tidy_path(char *path)
{
	char *root = path + (*path == '/'), *out = root, *floor = root;
	for (const char *in = root; *in;) {
		size_t length = strcspn(in, "/");
		const char *next = in + length + (in[length] == '/');
		bool is_parent = length == 2 && in[0] == '.' && in[1] == '.';
		if (is_parent && out > floor) {
			out = memrchr(floor, '/', (size_t)(out - floor)) ?: floor;
		} else if (is_parent ? root == path : length > (*in == '.')) {
			if (out > root)
				*out++ = '/';
			memmove(out, in, length);
			out += length;
			floor = is_parent ? out : floor;
		}
		in = next;
	}
	*out = '\0';
}

static const char *folder_name(const struct td_line_table *table, uint64_t folder)
{
	return folder < table->folders.count ? table->folders.items[folder].name ?: "" : "";
}

struct td_error *td_line_table_path(struct td_line_table *table, uint64_t file, const char **ret)
{
	*ret = NULL;
	struct entry *entry = file < table->files.count ? &table->files.items[file] : NULL;
	if (!entry || !entry->name || !*entry->name)
		return NULL;
	if (!entry->path) {
		bool is_absolute = *entry->name == '/';
		const char *folder = is_absolute ? "" : folder_name(table, entry->folder);
		const char *top = is_absolute || *folder == '/' || !entry->folder ?
					  "" :
					  folder_name(table, 0);
		TD_TRY_ALLOC(entry->path, td_format("%s%s%s%s%s", top, *top ? "/" : "", folder,
						    *folder ? "/" : "", entry->name));
		tidy_path(entry->path);
	}
	*ret = entry->path;
	return NULL;
}

uint64_t td_line_table_file_count(const struct td_line_table *table)
{
	return table->files.count;
}

const uint8_t *td_line_table_md5(const struct td_line_table *table, uint64_t file)
{
	// An assembler writes zeroes where only some files have a checksum.
	static const uint8_t none[16];
	const uint8_t *md5 = table->files.items[file].md5;
	return md5 && memcmp(md5, none, sizeof(none)) != 0 ? md5 : NULL;
}

struct registers {
	uint64_t address, file, line;
};

enum effect { NO_ROW, ROW, END_OF_SEQUENCE };

static enum effect run_extended(struct td_scan *program, struct registers *state)
{
	struct td_scan operands = td_scan_take(program, td_scan_leb128(program, false));
	uint8_t opcode = td_scan_byte(&operands);
	if (opcode == DW_LNE_set_address)
		state->address = td_scan_unsigned(&operands, td_scan_left(&operands));
	return opcode == DW_LNE_end_sequence ? END_OF_SEQUENCE : NO_ROW;
}

static enum effect run_opcode(const struct td_line_table *table, struct td_scan *program,
			      struct registers *state)
{
	uint8_t opcode = td_scan_byte(program);
	if (opcode >= table->opcode_base) {
		int special = opcode - table->opcode_base;
		state->address += (uint64_t)(special / table->line_range) * table->address_step;
		state->line += (uint64_t)(table->line_base + special % table->line_range);
		return ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended(program, state);
	case DW_LNS_copy:
		return ROW;
	case DW_LNS_advance_pc:
		state->address += td_scan_leb128(program, false) * table->address_step;
		break;
	case DW_LNS_const_add_pc:
		state->address += (uint64_t)((UINT8_MAX - table->opcode_base) / table->line_range) *
				  table->address_step;
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += td_scan_unsigned(program, 2);
		break;
	case DW_LNS_advance_line:
		state->line += td_scan_leb128(program, true);
		break;
	case DW_LNS_set_file:
		state->file = td_scan_leb128(program, false);
		break;
	default:
		for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
			td_scan_leb128(program, false);
	}
	return NO_ROW;
}

static struct td_error *visit_sequence(const struct td_line_table *table, struct td_scan *program,
				       const struct td_intervals *code,
				       const struct td_line_row_visitor *visitor)
{
	struct registers state = { .file = 1, .line = 1 };
	struct td_line_row row = { 0 };
	bool is_first = true, is_kept = false;
	for (enum effect effect = NO_ROW; effect != END_OF_SEQUENCE && td_scan_left(program);) {
		effect = run_opcode(table, program, &state);
		if (effect == NO_ROW)
			continue;
		row.end = state.address;
		if (is_kept && row.start < row.end)
			TD_TRY(visitor->row(visitor->context, &row));
		if (is_first)
			is_kept = td_intervals_find(code, state.address);
		is_first = false;
		row = (struct td_line_row){ state.address, .file = state.file,
					    .line = (uint32_t)state.line };
	}
	return NULL;
}

struct td_error *td_line_table_visit(const struct td_line_table *table,
				     const struct td_intervals *code,
				     const struct td_line_row_visitor *visitor)
{
	struct td_scan program = table->program;
	while (td_scan_left(&program))
		TD_TRY(visit_sequence(table, &program, code, visitor));
	return program.failed ? damaged() : NULL;
}
