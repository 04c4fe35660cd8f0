#include "trace/symbols/hints.h"

#include <gelf.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "trace/symbols/demangle.h"
#include "trace/symbols/eh_frame.h"
#include "trace/symbols/go_table.h"
#include "trace/symbols/plt.h"

// In .gnu.version: new programs cannot link to this version of the symbol.
#define VERSION_HIDDEN 0x8000

struct collector {
	const struct td_intervals *code;
	struct td_hints *hints;
	struct td_map ifunc_by_address; // to the hint with the best name
	uint32_t source_file;
};

static void collector_deinit(struct collector *collector)
{
	td_map_free(&collector->ifunc_by_address);
}

static int compare_hints(const void *left, const void *right)
{
	const struct td_hint *a = left, *b = right;
	int order = TD_COMPARE(a->start, b->start) ?:
			    a->kind - b->kind	   ?:
						     a->obscurity - b->obscurity;
	if (order)
		return order;
	const char *first = a->symbol ?: "", *second = b->symbol ?: "";
	size_t first_length = strcspn(first, "@"), second_length = strcspn(second, "@");
	return TD_COMPARE(first_length, second_length) ?: strcmp(first, second);
}

static struct td_error *add(struct collector *collector, struct td_hint hint)
{
	const struct td_interval *section = td_intervals_find(collector->code, hint.start);
	if (!section)
		return NULL;
	hint.size = TD_MIN(hint.size, section->end - hint.start);
	struct td_hints *hints = collector->hints;
	if (hint.kind == TD_HINT_IFUNC) {
		uint32_t best = td_map_get(&collector->ifunc_by_address, hint.start);
		if (best == TD_NONE || compare_hints(&hint, &hints->items[best]) < 0)
			TD_TRY(td_map_put(&collector->ifunc_by_address, hint.start,
					  (uint32_t)hints->count));
	}
	return td_vec_push(hints, hint);
}

// `malloc` before `__libc_malloc`, `free` before the obsolete `cfree`, `strchr` before `index`.
static uint8_t rate_obscurity(const char *name, int binding, GElf_Versym version)
{
	size_t underscores = td_symbol_is_mangled(name) ? 0 : strspn(name, "_");
	const char *at = strchr(name, '@');
	bool is_obsolete = version & VERSION_HIDDEN || (at && at[1] != '@');
	unsigned scope = binding == STB_LOCAL ? 3 : is_obsolete ? 2 : binding == STB_WEAK;
	return (uint8_t)(TD_MIN(underscores, 3) * 4 + scope);
}

static bool find_kind(const GElf_Sym *symbol, uint8_t *ret)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	*ret = type == STT_FUNC	     ? TD_HINT_FUNCTION :
	       type == STT_GNU_IFUNC ? TD_HINT_IFUNC :
				       TD_HINT_LABEL;
	return (*ret != TD_HINT_LABEL || type == STT_NOTYPE) && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_shndx != SHN_ABS;
}

static Elf_Scn *find_section(const struct td_elf *elf, GElf_Word type, GElf_Shdr *ret_header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, ret_header) && ret_header->sh_type == type)
			return section;
	return NULL;
}

static struct td_error *add_symbols(struct collector *collector, const struct td_elf *elf,
				    GElf_Word table_type)
{
	GElf_Shdr header = { 0 };
	Elf_Data *versions = NULL;
	if (table_type == SHT_DYNSYM)
		versions = elf_getdata(find_section(elf, SHT_GNU_versym, &header), NULL);
	Elf_Data *symbols = elf_getdata(find_section(elf, table_type, &header), NULL);

	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		struct td_hint hint = { symbol.st_value, symbol.st_size };
		collector->source_file += GELF_ST_TYPE(symbol.st_info) == STT_FILE;
		if (!find_kind(&symbol, &hint.kind))
			continue;
		hint.symbol = elf_strptr(elf->handle, header.sh_link, symbol.st_name);
		if (!hint.symbol || !*hint.symbol || td_starts_with(hint.symbol, ".L"))
			continue;
		GElf_Versym version = 0;
		gelf_getversym(versions, i, &version);
		int binding = GELF_ST_BIND(symbol.st_info);
		hint.obscurity = rate_obscurity(hint.symbol, binding, version);
		hint.source_file = binding == STB_LOCAL ? collector->source_file : 0;
		TD_TRY(add(collector, hint));
	}
	return NULL;
}

static struct td_error *add_go_functions(struct collector *collector, const struct td_elf *elf)
{
	struct td_go_table table;
	if (!td_go_table_find(elf, &table))
		return NULL;
	struct td_go_function function;
	for (uint64_t i = 0; i < table.function_count; i++)
		if (td_go_table_function(&table, i, &function))
			TD_TRY(add(collector,
				   (struct td_hint){ function.start, function.end - function.start,
						     function.name, .kind = TD_HINT_FUNCTION,
						     .obscurity = UINT8_MAX }));
	return NULL;
}

static struct td_error *add_stub(void *context, const struct td_plt_stub *stub)
{
	struct collector *collector = context;
	struct td_hint hint = { stub->start, stub->end - stub->start, stub->symbol,
				.kind = TD_HINT_STUB };
	uint32_t ifunc = td_map_get(&collector->ifunc_by_address, stub->resolver);
	if (!hint.symbol && ifunc != TD_NONE)
		hint.symbol = collector->hints->items[ifunc].symbol;
	return add(collector, hint);
}

static struct td_error *add_fde(void *context, const struct td_fde *fde)
{
	return add(context,
		   (struct td_hint){ fde->start, fde->end - fde->start, .kind = TD_HINT_FDE });
}

struct td_error *td_hints_collect(const struct td_elf *elf, const struct td_elf *debug,
				  const struct td_intervals *code, struct td_hints *hints)
{
	TD_CLEANUP(collector_deinit) struct collector collector = { code, hints };
	const struct td_elf *files[] = { elf, debug };
	size_t file_count = debug && debug != elf ? 2 : 1;
	for (size_t i = 0; i < file_count; i++) {
		TD_TRY(add_symbols(&collector, files[i], SHT_SYMTAB));
		TD_TRY(add_symbols(&collector, files[i], SHT_DYNSYM));
	}
	if (!find_section(elf, SHT_SYMTAB, &(GElf_Shdr){ 0 }))
		TD_TRY(add_go_functions(&collector, elf));
	TD_TRY(td_plt_visit(elf, &(struct td_plt_visitor){ add_stub, &collector }));
	TD_TRY(td_eh_frame_visit(elf, &(struct td_fde_visitor){ add_fde, &collector }));
	TD_TRY(add(&collector, (struct td_hint){ elf->entry, .kind = TD_HINT_BOUNDARY }));
	td_vec_each (section, code)
		TD_TRY(add(&collector,
			   (struct td_hint){ section->start, .kind = TD_HINT_BOUNDARY }));
	td_vec_sort(hints, compare_hints);
	return NULL;
}
