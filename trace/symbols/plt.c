// Linkers lay stubs out in many ways, and the section headers do not tell which. But every stub
// jumps through a slot of the GOT, and the relocation of that slot names the target.
#include "trace/symbols/plt.h"

#include <gelf.h>

#include "base/map.h"
#include "base/vec.h"
#include "trace/symbols/scan.h"

#define STUB_ALIGNMENT 8

struct plt {
	const struct td_elf *elf;
	bool is_i386;
	struct td_section got; // what %ebx points to in 32-bit stubs
	TD_VEC(struct td_plt_stub) targets;
	struct td_map target_by_slot;
};

static void plt_deinit(struct plt *plt)
{
	td_vec_free(&plt->targets);
	td_map_free(&plt->target_by_slot);
}

// Without an addend in the relocation, it is in the slot.
static bool read_relocation(const struct plt *plt, Elf_Data *data, int index, GElf_Rela *ret)
{
	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, ret);
	GElf_Rel plain;
	if (!gelf_getrel(data, index, &plain))
		return false;
	struct td_scan slot = td_scan_at(plt->got.bytes, plain.r_offset - plt->got.address);
	*ret = (GElf_Rela){ plain.r_offset, plain.r_info, (int64_t)td_scan_unsigned(&slot, 4) };
	return true;
}

static struct td_error *read_targets(struct plt *plt, Elf_Scn *section, size_t symbol_section)
{
	Elf *handle = plt->elf->handle;
	Elf_Scn *table = elf_getscn(handle, symbol_section);
	GElf_Shdr table_header = { 0 };
	gelf_getshdr(table, &table_header);
	Elf_Data *symbols = elf_getdata(table, NULL), *data = elf_getdata(section, NULL);

	GElf_Rela relocation;
	for (int i = 0; data && read_relocation(plt, data, i, &relocation); i++) {
		struct td_plt_stub target = { 0 };
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		GElf_Sym symbol;
		if (type == (plt->is_i386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE))
			target.resolver = (uint64_t)relocation.r_addend;
		else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) && // as on i386
			 gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			target.symbol = elf_strptr(handle, table_header.sh_link, symbol.st_name);
		else
			continue;
		TD_TRY(td_map_put(&plt->target_by_slot, relocation.r_offset,
				  (uint32_t)plt->targets.count));
		TD_TRY(td_vec_push(&plt->targets, target));
	}
	return NULL;
}

static bool skip(struct td_scan *code, const char *bytes)
{
	size_t size = strlen(bytes);
	return td_scan_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
	       !td_scan_take(code, size).failed;
}

// The slot that the stub at `offset` jumps through, or 0 if none starts there.
static uint64_t find_slot(const struct plt *plt, const struct td_section *section, size_t offset)
{
	struct td_scan code = td_scan_at(section->bytes, offset);
	skip(&code, plt->is_i386 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa"); // endbr
	if (skip(&code, "\x41\xbb"))					     // mov $index, %r11d
		td_scan_take(&code, 4);
	skip(&code, "\xf2"); // bnd

	uint64_t base;
	if (skip(&code, "\xff\x25")) // jmp *address, or jmp *offset(%rip)
		base = plt->is_i386 ?
			       0 :
			       section->address + (uint64_t)(code.at - section->bytes.data) + 4;
	else if (plt->is_i386 && skip(&code, "\xff\xa3")) // jmp *offset(%ebx)
		base = plt->got.address;
	else
		return 0;
	uint64_t slot = base + (uint64_t)(int32_t)td_scan_unsigned(&code, 4);
	return plt->elf->is_32_bit ? (uint32_t)slot : slot;
}

static struct td_error *visit_section(const struct plt *plt, struct td_section section,
				      const struct td_plt_visitor *visitor)
{
	struct td_plt_stub stub = { .start = section.address };
	for (size_t offset = 0; offset < section.bytes.size; offset += STUB_ALIGNMENT) {
		uint64_t slot = find_slot(plt, &section, offset);
		if (!slot)
			continue;
		stub.end = section.address + offset;
		if (stub.start < stub.end)
			TD_TRY(visitor->stub(visitor->context, &stub));
		uint32_t target = td_map_get(&plt->target_by_slot, slot);
		stub = target < plt->targets.count ? plt->targets.items[target] :
						     (struct td_plt_stub){ 0 };
		stub.start = section.address + offset;
	}
	stub.end = section.address + section.bytes.size;
	return stub.start < stub.end ? visitor->stub(visitor->context, &stub) : NULL;
}

struct td_error *td_plt_visit(const struct td_elf *elf, const struct td_plt_visitor *visitor)
{
	GElf_Ehdr file_header;
	TD_CLEANUP(plt_deinit) struct plt plt = { .elf = elf };
	plt.is_i386 = gelf_getehdr(elf->handle, &file_header) && file_header.e_machine == EM_386;
	plt.got = td_elf_find_section(elf, ".got.plt");
	if (!plt.got.bytes.size)
		plt.got = td_elf_find_section(elf, ".got");

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			TD_TRY(read_targets(&plt, section, header.sh_link));
	}
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt" };
	for (size_t i = 0; i < TD_COUNT(names); i++)
		TD_TRY(visit_section(&plt, td_elf_find_section(elf, names[i]), visitor));
	return NULL;
}
