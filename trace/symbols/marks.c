#include "trace/symbols/marks.h"

#include <gelf.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "trace/symbols/demangle.h"
#include "trace/symbols/eh_frame.h"
#include "trace/symbols/plt.h"

// In .gnu.version: new programs cannot link to this version of the symbol.
#define VERSION_HIDDEN 0x8000

struct collector {
	const struct td_spans *code;
	struct td_marks *marks;
	struct td_map ifunc_by_address; // to the mark with the best name
	uint32_t source_file;
};

static void collector_deinit(struct collector *collector)
{
	td_map_free(&collector->ifunc_by_address);
}

static int compare_marks(const void *left, const void *right)
{
	const struct td_mark *a = left, *b = right;
	int order = TD_COMPARE(a->start, b->start) ?:
			    a->kind - b->kind	   ?:
						     a->obscurity - b->obscurity;
	if (order)
		return order;
	const char *first = a->symbol ?: "", *second = b->symbol ?: "";
	size_t first_length = strcspn(first, "@"), second_length = strcspn(second, "@");
	return TD_COMPARE(first_length, second_length) ?: strcmp(first, second);
}

static struct td_error *add(struct collector *collector, struct td_mark mark)
{
	const struct td_span *section = td_spans_find(collector->code, mark.start);
	if (!section)
		return NULL;
	mark.size = TD_MIN(mark.size, section->end - mark.start);
	struct td_marks *marks = collector->marks;
	if (mark.kind == TD_MARK_IFUNC) {
		uint32_t best = td_map_get(&collector->ifunc_by_address, mark.start);
		if (best == TD_NONE || compare_marks(&mark, &marks->items[best]) < 0)
			TD_TRY(td_map_put(&collector->ifunc_by_address, mark.start,
					  (uint32_t)marks->count));
	}
	return td_vec_push(marks, mark);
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
	*ret = type == STT_FUNC	     ? TD_MARK_FUNCTION :
	       type == STT_GNU_IFUNC ? TD_MARK_IFUNC :
				       TD_MARK_LABEL;
	return (*ret != TD_MARK_LABEL || type == STT_NOTYPE) && symbol->st_shndx != SHN_UNDEF &&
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
		struct td_mark mark = { symbol.st_value, symbol.st_size };
		collector->source_file += GELF_ST_TYPE(symbol.st_info) == STT_FILE;
		if (!find_kind(&symbol, &mark.kind))
			continue;
		mark.symbol = elf_strptr(elf->handle, header.sh_link, symbol.st_name);
		if (!mark.symbol || !*mark.symbol || td_starts_with(mark.symbol, ".L"))
			continue;
		GElf_Versym version = 0;
		gelf_getversym(versions, i, &version);
		int binding = GELF_ST_BIND(symbol.st_info);
		mark.obscurity = rate_obscurity(mark.symbol, binding, version);
		mark.source_file = binding == STB_LOCAL ? collector->source_file : 0;
		TD_TRY(add(collector, mark));
	}
	return NULL;
}

static struct td_error *add_stub(void *context, const struct td_plt_stub *stub)
{
	struct collector *collector = context;
	struct td_mark mark = { stub->start, stub->end - stub->start, stub->symbol,
				.kind = TD_MARK_STUB };
	uint32_t ifunc = td_map_get(&collector->ifunc_by_address, stub->resolver);
	if (!mark.symbol && ifunc != TD_NONE)
		mark.symbol = collector->marks->items[ifunc].symbol;
	return add(collector, mark);
}

static struct td_error *add_fde(void *context, const struct td_fde *fde)
{
	return add(context,
		   (struct td_mark){ fde->start, fde->end - fde->start, .kind = TD_MARK_FDE });
}

struct td_error *td_marks_collect(const struct td_elf *elf, const struct td_elf *debug,
				  const struct td_spans *code, struct td_marks *marks)
{
	TD_CLEANUP(collector_deinit) struct collector collector = { code, marks };
	const struct td_elf *files[] = { elf, debug };
	size_t file_count = debug && debug != elf ? 2 : 1;
	for (size_t i = 0; i < file_count; i++) {
		TD_TRY(add_symbols(&collector, files[i], SHT_SYMTAB));
		TD_TRY(add_symbols(&collector, files[i], SHT_DYNSYM));
	}
	TD_TRY(td_plt_visit(elf, &(struct td_plt_visitor){ add_stub, &collector }));
	TD_TRY(td_eh_frame_visit(elf, &(struct td_fde_visitor){ add_fde, &collector }));
	TD_TRY(add(&collector, (struct td_mark){ elf->entry, .kind = TD_MARK_BOUNDARY }));
	td_vec_each (section, code)
		TD_TRY(add(&collector,
			   (struct td_mark){ section->start, .kind = TD_MARK_BOUNDARY }));
	td_vec_sort(marks, compare_marks);
	return NULL;
}
