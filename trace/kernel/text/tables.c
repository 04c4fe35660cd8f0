#include "trace/kernel/text/tables.h"

#include <string.h>

#include "base/search.h"
#include "base/text.h"

// kallsyms gives no sizes. A symbol with a wider gap after it is the last of its region, and is
// taken to cover a page.
#define MAX_SYMBOL_BYTES (16 << 20)
#define LAST_SYMBOL_BYTES 4096
#define MODULE_ALIGNMENT 4096
#define MAX_COMM_BYTES 64 // the kernel keeps 15

// ffffffffc05f12a0 t name\t[module]
static bool parse_symbol(char *line, struct td_table_row *row)
{
	row->key = strtoull(line, &line, 16);
	// Absolute symbols are offsets of per-CPU variables. Hidden addresses read as 0.
	if (!row->key || line[0] != ' ' || !line[1] || line[1] == 'A' || line[2] != ' ')
		return false;
	row->is_code = strchr("tTwW", line[1]);
	row->text = line += 3;
	line += strcspn(line, " \t");
	char *module = strchr(line, '[');
	if (module) {
		module[strcspn(module, "]")] = 0;
		row->module = module + 1;
	}
	*line = 0;
	return row->text[0] != '$'; // Arm's marks of code and data
}

// 0xffffffffb98e4468 : "text"
static bool parse_string(char *line, struct td_table_row *row)
{
	row->key = strtoull(line, &line, 16);
	char *first = strchr(line, '"'), *last = strrchr(line, '"');
	if (first == last)
		return false;
	*last = 0;
	row->text = first + 1;
	return true;
}

// vmemmap_base fffff0f4c0000000
static bool parse_variable(char *line, struct td_table_row *row)
{
	char *space = strchr(line, ' ');
	if (!space)
		return false;
	*space = 0;
	*row = (struct td_table_row){ strtoull(space + 1, NULL, 16), line };
	return true;
}

// 171 cat
static bool parse_comm(char *line, struct td_table_row *row)
{
	row->key = strtoull(line, &line, 10);
	if (*line++ != ' ')
		return false;
	line[strnlen(line, MAX_COMM_BYTES)] = 0;
	row->text = line;
	return true;
}

// ffffffffc0300000\t[module]
static bool parse_part(char *line, struct td_table_row *row)
{
	row->key = strtoull(line, &line, 16);
	char *name = strchr(line, '[');
	if (!row->key || !name)
		return false;
	name[strcspn(name, "]")] = 0;
	row->text = name + 1;
	row->module = td_text_equal(row->text, TD_LAST_BOOT_KERNEL) ? NULL : row->text;
	return true;
}

// Rows with one key keep the order of their lines.
static int compare_rows(const void *a, const void *b)
{
	const struct td_table_row *x = a, *y = b;
	return TD_COMPARE(x->key, y->key) ?: TD_COMPARE(x->text, y->text);
}

static struct td_error *read_table(struct td_table *table, const char *text,
				   bool (*parse)(char *line, struct td_table_row *row))
{
	TD_TRY_ALLOC(table->lines, strdup(text));
	for (char *rest = table->lines, *line; (line = strsep(&rest, "\n"));) {
		struct td_table_row row = { 0 };
		if (parse(line, &row))
			TD_TRY(td_vec_push(&table->rows, row));
	}
	td_vec_sort(&table->rows, compare_rows);
	return NULL;
}

static void free_table(struct td_table *table)
{
	free(TD_TAKE(table->lines));
	td_vec_free(&table->rows);
}

static const struct td_table *load(struct td_tables *tables, struct td_table *table,
				   const char *text,
				   bool (*parse)(char *line, struct td_table_row *row))
{
	if (text && !table->lines && !tables->error) {
		tables->error = read_table(table, text, parse);
		if (tables->error)
			free_table(table);
	}
	return table;
}

const struct td_table *td_tables_comms(struct td_tables *tables)
{
	return load(tables, &tables->comms, tables->flight->saved_cmdlines, parse_comm);
}

const struct td_table *td_tables_symbols(struct td_tables *tables)
{
	return load(tables, &tables->symbols, tables->flight->kallsyms, parse_symbol);
}

static size_t count_up_to(const struct td_table *table, uint64_t key)
{
	return td_count_leading(i, table->rows.count, table->rows.items[i].key <= key);
}

// Where the code of the kernel, or of a module, begins now. 0 if it is not loaded.
static uint64_t find_start(struct td_tables *tables, const char *module)
{
	if (!module)
		return td_tables_address_of(tables, "_text") ?:
							       td_tables_address_of(tables, "_stext");
	td_vec_each (row, &td_tables_symbols(tables)->rows)
		if (row->is_code && row->module && !strcmp(row->module, module))
			return row->key - row->key % MODULE_ALIGNMENT;
	return 0;
}

// The kernel or the module in which an address of the events lay. False if there is none.
static bool find_part(struct td_tables *tables, uint64_t address, struct td_table_row *ret)
{
	*ret = (struct td_table_row){ 0 };
	const char *info = tables->last_boot;
	if (info && td_starts_with(info, TD_LAST_BOOT_DELTA)) {
		ret->moved_by = (uint64_t)strtoll(info + strlen(TD_LAST_BOOT_DELTA), NULL, 10);
	} else if (info) {
		size_t next = count_up_to(load(tables, &tables->parts, info, parse_part), address);
		if (!next)
			return false;
		struct td_table_row *part = &tables->parts.rows.items[next - 1];
		if (!part->is_placed)
			part->moved_by = find_start(tables, part->module) - part->key;
		part->is_placed = true;
		*ret = *part;
		return part->key + part->moved_by != 0;
	}
	return true;
}

void td_tables_set_boot(struct td_tables *tables, const char *last_boot)
{
	if (last_boot != tables->last_boot)
		free_table(&tables->parts);
	tables->last_boot = last_boot;
}

static bool find_symbol(void *context, uint64_t address, struct td_origin_symbol *ret)
{
	struct td_tables *tables = context;
	struct td_table_row part;
	if (!find_part(tables, address, &part))
		return false;
	address += part.moved_by;
	const struct td_table *table = td_tables_symbols(tables);
	const struct td_table_row *rows = table->rows.items;
	size_t next = count_up_to(table, address);
	if (!next)
		return false;
	uint64_t start = rows[next - 1].key;
	uint64_t size = next < table->rows.count ? rows[next].key - start : UINT64_MAX;
	if (size > MAX_SYMBOL_BYTES)
		size = LAST_SYMBOL_BYTES;
	// Of several names for one address, the kernel prints the first.
	const struct td_table_row *row = &rows[count_up_to(table, start - 1)];
	*ret = (struct td_origin_symbol){ .name = row->text,
					  .module = row->module,
					  .address = start - part.moved_by,
					  .size = size,
					  .listed_address = start };
	return address - start < size &&
	       (!tables->last_boot || td_text_equal(row->module, part.module));
}

static const char *find_text(const struct td_table *table, uint64_t key)
{
	size_t next = count_up_to(table, key);
	return next && table->rows.items[next - 1].key == key ? table->rows.items[next - 1].text :
								NULL;
}

static const char *find_string(void *context, uint64_t address)
{
	struct td_tables *tables = context;
	struct td_table_row part;
	// A module's strings are copied to the heap, so nothing tells where they were.
	if (!find_part(tables, address, &part) || part.module)
		return NULL;
	return find_text(
		load(tables, &tables->strings, tables->flight->printk_formats, parse_string),
		address + part.moved_by);
}

const char *td_tables_comm(struct td_tables *tables, int32_t pid)
{
	return tables->last_boot ? NULL : find_text(td_tables_comms(tables), (uint32_t)pid);
}

static bool find_key(const struct td_table *table, const char *text, uint64_t *ret)
{
	td_vec_each (row, &table->rows) {
		if (!strcmp(row->text, text)) {
			*ret = row->key;
			return true;
		}
	}
	return false;
}

static bool find_variable(void *context, const char *name, uint64_t *ret)
{
	struct td_tables *tables = context;
	return !tables->last_boot &&
	       find_key(load(tables, &tables->variables, tables->flight->variables, parse_variable),
			name, ret);
}

uint64_t td_tables_address_of(struct td_tables *tables, const char *name)
{
	uint64_t address = 0;
	find_key(td_tables_symbols(tables), name, &address);
	return address;
}

struct td_origin td_tables_origin(struct td_tables *tables)
{
	return (struct td_origin){ .is_big_endian = tables->flight->is_big_endian,
				   .long_size = tables->flight->long_size,
				   .context = tables,
				   .find_symbol = find_symbol,
				   .find_variable = find_variable,
				   .find_string = find_string };
}

void td_tables_deinit(struct td_tables *tables)
{
	free_table(&tables->symbols);
	free_table(&tables->strings);
	free_table(&tables->variables);
	free_table(&tables->comms);
	free_table(&tables->parts);
	td_error_free(tables->error);
}
