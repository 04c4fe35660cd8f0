// After layout_sections() in the kernel's module/main.c, and apply_relocate_add().
#include "trace/perf/linker.h"

#include <gelf.h>
#include <limits.h>

#include "base/text.h"
#include "trace/symbols/dwarf.h"
#include "trace/symbols/elf_writer.h"

#define MAX_CODE_BYTES ((uint64_t)256 << 20)
// Just below the kernel's image, and in reach of every module.
#define NOWHERE UINT64_C(0xffffffff7ffff000)
#define CALL 0xe8
// In DWARF, what is not among the code goes here. An address of 0 would end a list of ranges.
#define DISCARDED 1

struct layout {
	const struct td_elf *elf;
	uint64_t address;
	bool is_module; // and not a vmlinux
	uint64_t size;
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
		if (!layout->is_module || ~header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR) ||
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
	if (!layout->is_module)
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
	TD_CLEANUP(layout_deinit) struct layout layout = { elf, address, elf->is_kernel_module };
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
	TD_CLEANUP(layout_deinit)
	struct layout layout = { module, address, module->is_kernel_module };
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

// Without ".debug_" or ".zdebug_". NULL if it is no section of DWARF.
static const char *dwarf_name_of(const struct td_elf *module, Elf_Scn *section)
{
	const char *name = td_elf_section_name(module, section);
	return td_starts_with(name, ".debug_") || td_starts_with(name, ".zdebug_") ?
		       strchr(name, '_') + 1 :
		       NULL;
}

// Its bytes if they are among those that `dwarf` has read, and else none.
static struct td_bytes contents_of(const struct td_elf *module, const struct td_dwarf *dwarf,
				   Elf_Scn *section)
{
	td_vec_each (unpacked, &module->unpacked)
		if (unpacked->section == section)
			return unpacked->bytes;
	const Elf_Data *data = elf_getdata(section, NULL);
	for (size_t i = 0; data && i < TD_COUNT(dwarf->sections); i++)
		if (dwarf->sections[i].data == data->d_buf)
			return dwarf->sections[i];
	return (struct td_bytes){ 0 };
}

// DWARF refers to code by its address, and to other DWARF by its offset.
static struct td_error *relocate_dwarf(const struct layout *layout, Elf_Data *entries,
				       const struct td_written_section *section)
{
	GElf_Rela entry;
	for (int i = 0; i < INT_MAX && gelf_getrela(entries, i, &entry); i++) {
		uint64_t type = GELF_R_TYPE(entry.r_info);
		size_t size = type == R_X86_64_64 ? sizeof(uint64_t) : sizeof(uint32_t);
		if (type != R_X86_64_64 && type != R_X86_64_32)
			continue;
		GElf_Sym symbol;
		if (entry.r_offset >= section->size || section->size - entry.r_offset < size ||
		    !gelf_getsym(layout->symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
			return damaged();
		uint64_t base = start_of(layout, symbol.st_shndx);
		if (!base && type == R_X86_64_64 &&
		    !dwarf_name_of(layout->elf, elf_getscn(layout->elf->handle, symbol.st_shndx)))
			base = DISCARDED;
		uint64_t value = base + symbol.st_value + (uint64_t)entry.r_addend;
		memcpy(section->bytes + entry.r_offset, &value, size);
	}
	return NULL;
}

// `places` gets the number of each section that is copied, by its number in the module.
static struct td_error *copy_dwarf(struct td_elf *module, struct td_elf_writer *image,
				   struct td_map *places)
{
	TD_CLEANUP(td_dwarf_close) struct td_dwarf dwarf = { 0 };
	TD_TRY(td_dwarf_read(&dwarf, module));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->handle, section));) {
		const char *name = dwarf_name_of(module, section);
		struct td_bytes bytes =
			name ? contents_of(module, &dwarf, section) : (struct td_bytes){ 0 };
		if (!bytes.size)
			continue;
		TD_AUTO_FREE char *whole_name = NULL;
		TD_TRY_ALLOC(whole_name, td_format(".debug_%s", name));
		TD_TRY(td_map_put(places, elf_ndxscn(section), (uint32_t)image->sections.count));
		uint8_t *copy;
		TD_TRY(td_elf_writer_add_section(image, whole_name, bytes.size, &copy));
		memcpy(copy, bytes.data, bytes.size);
	}
	return NULL;
}

struct td_error *td_linker_link_dwarf(struct td_elf *module, uint64_t address, struct td_elf **ret)
{
	TD_CLEANUP(layout_deinit) struct layout layout = { module, address, true };
	TD_TRY(lay_out(&layout));
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer image = { 0 };
	if (layout.size)
		TD_TRY(td_elf_writer_add_code(&image, address, layout.size, &(uint8_t *){ NULL }));
	TD_CLEANUP(td_map_free) struct td_map places = { 0 };
	TD_TRY(copy_dwarf(module, &image, &places));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->handle, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		uint32_t place = td_map_get(&places, header.sh_info);
		if (place != TD_NONE)
			TD_TRY(relocate_dwarf(&layout, elf_getdata(section, NULL),
					      &image.sections.items[place]));
	}
	return td_elf_open_made(write_image, &image, ret);
}

void td_linker_deinit(struct td_linker *linker)
{
	td_names_deinit(&linker->names);
	td_vec_free(&linker->addresses);
}
