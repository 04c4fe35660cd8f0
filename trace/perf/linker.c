// After layout_sections() in the kernel's module/main.c, and apply_relocate_add().
#include "trace/perf/linker.h"

#include <gelf.h>
#include <limits.h>

#include "base/text.h"
#include "trace/symbols/elf_writer.h"

#define MAX_CODE_BYTES ((uint64_t)256 << 20)
// Just below the kernel's image, and in reach of every module.
#define NOWHERE UINT64_C(0xffffffff7ffff000)
#define CALL 0xe8

struct layout {
	const struct td_elf *elf;
	uint64_t address, size;
	TD_VEC(uint64_t) starts; // for each section of a .ko file; 0 if it is not among the code
	Elf_Data *symbols;
	size_t names; // the section that has the symbols'
};

static void layout_deinit(struct layout *layout)
{
	td_vec_free(&layout->starts);
}

static struct td_error *damaged(void)
{
	return td_error_new(TD_INVALID, "the kernel module is damaged; copy it again");
}

// Start-up code is put elsewhere, and freed once it has run.
static struct td_error *lay_out(struct layout *layout)
{
	const struct td_elf *elf = layout->elf;
	TD_TRY(td_vec_push(&layout->starts, 0));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header))
			return damaged();
		TD_TRY(td_vec_push(&layout->starts, 0));
		if (header.sh_type == SHT_SYMTAB) {
			layout->symbols = elf_getdata(section, NULL);
			layout->names = header.sh_link;
		}
		if (!elf->is_kernel_module || ~header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR) ||
		    td_starts_with(td_elf_section_name(elf, section), ".init"))
			continue;
		uint64_t alignment = header.sh_addralign ?: 1;
		if ((alignment | header.sh_size | layout->size) > MAX_CODE_BYTES)
			return damaged();
		layout->size = (layout->size + alignment - 1) / alignment * alignment;
		*td_vec_last(&layout->starts) = layout->address + layout->size;
		layout->size += header.sh_size;
	}
	return NULL;
}

static uint64_t start_of(const struct layout *layout, size_t section)
{
	return section < layout->starts.count ? layout->starts.items[section] : 0;
}

// 0 for one that is undefined or, in a module, not among the code.
static uint64_t address_of(const struct layout *layout, const GElf_Sym *symbol)
{
	if (!layout->elf->is_kernel_module)
		return symbol->st_shndx ? symbol->st_value - layout->elf->first_load_address +
						  layout->address :
					  0;
	uint64_t start = start_of(layout, symbol->st_shndx);
	return start ? start + symbol->st_value : 0;
}

static const char *name_of(const struct layout *layout, const GElf_Sym *symbol)
{
	return elf_strptr(layout->elf->handle, layout->names, symbol->st_name) ?: "";
}

struct td_error *td_linker_add(struct td_linker *linker, const struct td_elf *elf, uint64_t address)
{
	TD_CLEANUP(layout_deinit) struct layout layout = { elf, address };
	TD_TRY(lay_out(&layout));
	GElf_Sym symbol;
	for (int i = 0; i < INT_MAX && gelf_getsym(layout.symbols, i, &symbol); i++) {
		if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ||
		    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT || !address_of(&layout, &symbol))
			continue;
		uint32_t number;
		TD_TRY(td_names_intern(&linker->names, name_of(&layout, &symbol), &number));
		if (number == linker->addresses.count)
			TD_TRY(td_vec_push(&linker->addresses, address_of(&layout, &symbol)));
	}
	return NULL;
}

static struct td_error *relocate(const struct td_linker *linker, const struct layout *layout,
				 uint64_t start, const GElf_Rela *entry, uint8_t *code)
{
	uint64_t type = GELF_R_TYPE(entry->r_info),
		 offset = start - layout->address + entry->r_offset;
	if (type != R_X86_64_PC32 && type != R_X86_64_PLT32)
		return NULL;
	GElf_Sym symbol;
	if (offset >= layout->size || layout->size - offset < sizeof(uint32_t) ||
	    !gelf_getsym(layout->symbols, (int)GELF_R_SYM(entry->r_info), &symbol))
		return damaged();
	uint64_t target = address_of(layout, &symbol);
	if (symbol.st_shndx == SHN_UNDEF) {
		const char *name = name_of(layout, &symbol);
		// ftrace disarms these as the module is loaded.
		if (offset && code[offset - 1] == CALL && td_text_equal(name, "__fentry__")) {
			static const uint8_t nop[] = { 0x0f, 0x1f, 0x44, 0, 0 };
			memcpy(code + offset - 1, nop, sizeof(nop));
			return NULL;
		}
		uint32_t number = td_names_find(&linker->names, name);
		target = number == TD_NONE ? 0 : linker->addresses.items[number];
	}
	uint32_t distance = (uint32_t)((target ?: NOWHERE) + (uint64_t)entry->r_addend -
				       (layout->address + offset));
	memcpy(code + offset, &distance, sizeof(distance));
	return NULL;
}

static struct td_error *fill(const struct td_linker *linker, const struct layout *layout,
			     uint8_t *code)
{
	Elf *handle = layout->elf->handle;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
		uint64_t start = start_of(layout, elf_ndxscn(section));
		const Elf_Data *data = start ? elf_rawdata(section, NULL) : NULL;
		if (data && data->d_buf)
			memcpy(code + (start - layout->address), data->d_buf, data->d_size);
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(handle, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !start_of(layout, header.sh_info))
			continue;
		Elf_Data *entries = elf_getdata(section, NULL);
		GElf_Rela entry;
		for (int i = 0; i < INT_MAX && gelf_getrela(entries, i, &entry); i++)
			TD_TRY(relocate(linker, layout, start_of(layout, header.sh_info), &entry,
					code));
	}
	return NULL;
}

static struct td_error *write_image(void *image, struct td_writer *out)
{
	return td_elf_writer_write(image, out);
}

struct td_error *td_linker_link(const struct td_linker *linker, const struct td_elf *module,
				uint64_t address, struct td_elf **ret)
{
	TD_CLEANUP(layout_deinit) struct layout layout = { module, address };
	TD_TRY(lay_out(&layout));
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer image = { 0 };
	uint8_t *code = NULL;
	if (layout.size) {
		TD_TRY(td_elf_writer_add_code(&image, address, layout.size, &code));
		TD_TRY(fill(linker, &layout, code));
	}
	GElf_Sym symbol;
	for (int i = 0; i < INT_MAX && gelf_getsym(layout.symbols, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && address_of(&layout, &symbol))
			TD_TRY(td_elf_writer_add_function(&image, address_of(&layout, &symbol),
							  symbol.st_size,
							  name_of(&layout, &symbol)));
	return td_elf_open_made(write_image, &image, ret);
}

void td_linker_deinit(struct td_linker *linker)
{
	td_names_deinit(&linker->names);
	td_vec_free(&linker->addresses);
}
