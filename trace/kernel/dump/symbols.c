// The table of symbols, and those that modules add to it.
#include <elf.h>
#include <string.h>

#include "base/search.h"
#include "trace/kernel/dump/internal.h"

#define MAX_SYMBOLS (4 << 20)
#define MAX_MODULES 8192
#define MAX_SYMBOL_BYTES (1 << 20)

static struct td_error *intern(struct td_dump *dump, const char **text)
{
	uint32_t number;
	TD_TRY(td_names_intern(&dump->symbol_names, *text, &number));
	*text = dump->symbol_names.list.items[number];
	return NULL;
}

struct td_error *td_dump_add_symbol(struct td_dump *dump, struct td_dump_symbol symbol)
{
	if (dump->symbols.count == MAX_SYMBOLS)
		return td_error_new(TD_TOO_LARGE, "the kernel has over %d symbols", MAX_SYMBOLS);
	// It would break a line of kallsyms.
	if (!*symbol.name || strpbrk(symbol.name, " \t\n") || symbol.type <= ' ')
		return NULL;
	TD_TRY(intern(dump, &symbol.name));
	if (symbol.module)
		TD_TRY(intern(dump, &symbol.module));
	symbol.order = (uint32_t)dump->symbols.count;
	return td_vec_push(&dump->symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct td_dump_symbol *a = left, *b = right;
	return TD_COMPARE(a->address, b->address) ?: TD_COMPARE(a->order, b->order);
}

struct td_error *td_dump_sort_symbols(struct td_dump *dump)
{
	td_vec_sort(&dump->symbols, compare_symbols);
	dump->symbol_by_name.count = 0;
	TD_TRY(td_vec_resize(&dump->symbol_by_name, dump->symbol_names.list.count));
	td_vec_each (symbol, &dump->symbols) {
		uint32_t name = td_names_find(&dump->symbol_names, symbol->name);
		const struct td_dump_symbol **first = &dump->symbol_by_name.items[name];
		if (!*first || ((*first)->module && !symbol->module))
			*first = symbol;
	}
	return NULL;
}

const struct td_dump_symbol *td_dump_symbol(const struct td_dump *dump, const char *name)
{
	uint32_t number = td_names_find(&dump->symbol_names, name);
	return number < dump->symbol_by_name.count ? dump->symbol_by_name.items[number] : NULL;
}

// How many symbols lie at or below `address`.
static size_t count_up_to(const struct td_dump *dump, uint64_t address)
{
	return td_count_leading(i, dump->symbols.count, dump->symbols.items[i].address <= address);
}

const struct td_dump_symbol *td_dump_symbol_at(const struct td_dump *dump, uint64_t address)
{
	size_t count = count_up_to(dump, address);
	if (!count)
		return NULL;
	uint64_t start = dump->symbols.items[count - 1].address;
	if (address - start >= MAX_SYMBOL_BYTES)
		return NULL;
	// Of aliases, the kernel prints the first.
	return &dump->symbols.items[start ? count_up_to(dump, start - 1) : 0];
}

// `room` is how many entries may yet be read, of all modules together.
static void add_module(struct td_dump_reader *reader, uint64_t module, const char *module_name,
		       uint64_t *room)
{
	uint64_t table = td_dump_reader_get(reader, module, "module.kallsyms");
	uint64_t entries = td_dump_reader_get(reader, table, "mod_kallsyms.symtab");
	uint64_t count = td_dump_reader_get(reader, table, "mod_kallsyms.num_symtab");
	uint64_t names = td_dump_reader_get(reader, table, "mod_kallsyms.strtab");
	// Before Linux 5.2, the letter was in st_info.
	uint64_t types = td_dump_has(reader->dump, "mod_kallsyms.typetab") ?
				 td_dump_reader_get(reader, table, "mod_kallsyms.typetab") :
				 0;
	if (count > *room)
		td_dump_reader_check(reader, td_error_new(TD_TOO_LARGE,
							  "with it, modules have over %d symbols",
							  MAX_SYMBOLS));
	for (uint64_t i = 0; i < count && !reader->error; i++) {
		--*room;
		Elf64_Sym entry = { 0 };
		td_dump_reader_check(reader, td_dump_read(reader->dump, entries + i * sizeof(entry),
							  &entry, sizeof(entry)));
		char name[TD_SYMBOL_NAME_BYTES], type[2] = { (char)entry.st_info };
		td_dump_reader_string(reader, names + entry.st_name, name, sizeof(name));
		if (types)
			td_dump_reader_string(reader, types + i, type, sizeof(type));
		struct td_dump_symbol symbol = { .address = entry.st_value,
						 .name = name,
						 .module = module_name,
						 .type = *type };
		if (entry.st_shndx != SHN_UNDEF)
			td_dump_reader_check(reader, td_dump_add_symbol(reader->dump, symbol));
	}
}

struct td_error *td_dump_load_module_symbols(struct td_dump *dump)
{
	const struct td_dump_symbol *head = td_dump_symbol(dump, "modules");
	if (!head)
		return NULL;
	struct td_dump_reader list = { dump };
	struct td_list_walk walk =
		td_dump_reader_list(&list, head->address, "module.list", MAX_MODULES);
	uint64_t room = MAX_SYMBOLS;
	while (td_dump_reader_next(&list, &walk)) {
		struct td_dump_reader reader = { dump };
		char name[64];
		td_dump_reader_text(&reader, walk.entry, "module.name", name, sizeof(name));
		name[strcspn(name, "\n")] = '\0';
		add_module(&reader, walk.entry, name, &room);
		td_dump_warn(dump, reader.error, "symbols of the module '%s' are missing", name);
	}
	td_dump_warn(dump, list.error, "symbols of modules are missing");
	return td_dump_sort_symbols(dump);
}
