// libdw splits the table into entries, but has no call that lists their addresses. The sorted
// list in .eh_frame_hdr is no substitute: it has no sizes, and static programs lack it.
#include "trace/symbols/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "trace/symbols/scan.h"

#define FORMAT_MASK 0x0f

struct table {
	const struct td_elf *elf;
	struct td_section section;
	Elf_Data data;
};

// What a common information entry says about the entries that refer to it.
struct cie {
	Dwarf_Off offset;
	bool is_usable;
	uint8_t address_encoding, lsda_encoding;
};

static uint64_t read_value(const struct table *table, struct td_scan *scan, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return td_scan_unsigned(scan, table->elf->is_32_bit ? 4 : 8);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return td_scan_leb128(scan, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return td_scan_unsigned(scan, 2);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)td_scan_unsigned(scan, 2);
	case DW_EH_PE_udata4:
		return td_scan_unsigned(scan, 4);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)td_scan_unsigned(scan, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return td_scan_unsigned(scan, 8);
	default:
		scan->failed = true;
		return 0;
	}
}

static uint64_t read_pointer(const struct table *table, struct td_scan *scan, uint8_t encoding)
{
	uint64_t here = table->section.address + (uint64_t)(scan->at - table->section.bytes.data);
	uint64_t value = read_value(table, scan, encoding);
	int base = encoding & ~FORMAT_MASK;
	if (base != DW_EH_PE_pcrel && base != DW_EH_PE_absptr)
		scan->failed = true;
	if (value && base == DW_EH_PE_pcrel)
		value += here;
	return table->elf->is_32_bit ? (uint32_t)value : value;
}

static int read_entry(struct table *table, Dwarf_Off offset, Dwarf_Off *next, Dwarf_CFI_Entry *ret)
{
	return dwarf_next_cfi(table->elf->bytes.data, &table->data, true, offset, next, ret);
}

static struct cie read_cie(struct table *table, Dwarf_Off offset)
{
	struct cie cie = { .offset = offset,
			   .is_usable = false,
			   .address_encoding = DW_EH_PE_absptr,
			   .lsda_encoding = DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	if (offset >= table->data.d_size || read_entry(table, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return cie;
	struct td_bytes data = { entry.cie.augmentation_data, entry.cie.augmentation_data_size };
	struct td_scan scan = td_scan_at(data, 0);
	scan.failed = false; // there need be no data
	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'R')
			cie.address_encoding = td_scan_byte(&scan);
		else if (*letter == 'L')
			cie.lsda_encoding = td_scan_byte(&scan);
		else if (*letter == 'P')
			read_value(table, &scan, td_scan_byte(&scan));
		else if (*letter != 'z' && *letter != 'S')
			return cie;
	}
	cie.is_usable = !scan.failed;
	return cie;
}

static bool read_fde(const struct table *table, const struct cie *cie, const Dwarf_FDE *entry,
		     struct td_fde *ret)
{
	struct td_scan scan = { entry->start, entry->end };
	*ret = (struct td_fde){ .start = read_pointer(table, &scan, cie->address_encoding) };
	ret->end = ret->start + read_value(table, &scan, cie->address_encoding);
	if (cie->lsda_encoding != DW_EH_PE_omit && td_scan_leb128(&scan, false))
		ret->lsda = read_pointer(table, &scan, cie->lsda_encoding);
	return !scan.failed && ret->start && ret->start < ret->end;
}

struct td_error *td_eh_frame_visit(const struct td_elf *elf, const struct td_fde_visitor *visitor)
{
	struct table table = { elf, td_elf_find_section(elf, ".eh_frame") };
	table.data.d_buf = (void *)table.section.bytes.data;
	table.data.d_size = table.section.bytes.size;
	struct cie cie = { .offset = UINT64_MAX };
	for (Dwarf_Off offset = 0, next = 0; offset < table.data.d_size; offset = next) {
		Dwarf_CFI_Entry entry;
		int status = read_entry(&table, offset, &next, &entry);
		if (next <= offset)
			break;
		if (status != 0 || dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != cie.offset)
			cie = read_cie(&table, entry.fde.CIE_pointer);
		struct td_fde fde;
		if (cie.is_usable && read_fde(&table, &cie, &entry.fde, &fde))
			TD_TRY(visitor->entry(visitor->context, &fde));
	}
	return NULL;
}

struct pad_reader {
	struct table table;
	struct td_intervals *pads;
	size_t budget; // the bytes left to read, since many entries could name one large table
};

// Reads the call-site table of a function's language-specific data area.
static struct td_error *add_pads(void *context, const struct td_fde *fde)
{
	struct pad_reader *reader = context;
	const struct table *table = &reader->table;
	if (!fde->lsda)
		return NULL;
	struct td_scan header =
		td_scan_at(table->section.bytes, fde->lsda - table->section.address);
	uint8_t encoding = td_scan_byte(&header);
	uint64_t base =
		encoding == DW_EH_PE_omit ? fde->start : read_pointer(table, &header, encoding);
	if (td_scan_byte(&header) != DW_EH_PE_omit)
		td_scan_leb128(&header, false); // where the types are
	encoding = td_scan_byte(&header);
	struct td_scan sites = td_scan_take(&header, td_scan_leb128(&header, false));
	if (td_scan_left(&sites) > reader->budget)
		return NULL;
	reader->budget -= td_scan_left(&sites);
	while (td_scan_left(&sites) && !sites.failed) {
		uint64_t start = fde->start + read_value(table, &sites, encoding);
		uint64_t end = start + read_value(table, &sites, encoding);
		uint64_t pad = read_value(table, &sites, encoding);
		td_scan_leb128(&sites, false); // the action
		if (pad && start < end && end <= fde->end && !sites.failed)
			TD_TRY(td_vec_push(
				reader->pads,
				(struct td_interval){ start, end, (uint32_t)(base + pad) }));
	}
	return NULL;
}

struct td_error *td_eh_frame_list_pads(const struct td_elf *elf, struct td_intervals *pads)
{
	struct td_section section = td_elf_find_section(elf, ".gcc_except_table");
	if (!section.bytes.size)
		return NULL;
	struct pad_reader reader = { { elf, section }, pads, section.bytes.size };
	TD_TRY(td_eh_frame_visit(elf, &(struct td_fde_visitor){ add_pads, &reader }));
	return td_intervals_flatten(pads);
}
