// DWARF 5, sections 7.3.2 and 7.3.5, and GNU's extension of version 4.
#include "trace/symbols/split.h"

#include "trace/symbols/scan.h"

const char *td_skeleton_file(Dwarf_Die *unit)
{
	return td_die_string(unit, DW_AT_dwo_name) ?: td_die_string(unit, DW_AT_GNU_dwo_name);
}

uint64_t td_split_id(Dwarf_Die *unit)
{
	uint8_t type = 0;
	uint64_t id = 0;
	dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, &id, NULL, NULL);
	return type == DW_UT_skeleton || type == DW_UT_split_compile ? id : 0;
}

// A package's index: a hash table of ids, and for each a row that places its part of each section.
struct package {
	uint64_t version, columns, units, slots;
	struct td_scan ids, rows, kinds, offsets, sizes;
};

static struct td_error *read_package(struct td_bytes index, struct package *ret)
{
	struct td_scan scan = td_scan_at(index, 0);
	ret->version = td_scan_unsigned(&scan, 4);
	ret->columns = td_scan_unsigned(&scan, 4);
	ret->units = td_scan_unsigned(&scan, 4);
	ret->slots = td_scan_unsigned(&scan, 4);
	ret->ids = td_scan_take(&scan, ret->slots * 8);
	ret->rows = td_scan_take(&scan, ret->slots * 4);
	ret->kinds = td_scan_take(&scan, ret->columns * 4);
	ret->offsets = td_scan_take(&scan, ret->units * ret->columns * 4);
	ret->sizes = td_scan_take(&scan, ret->units * ret->columns * 4);
	if (scan.failed || ret->columns > UINT8_MAX || (ret->version != 2 && ret->version != 5))
		return td_error_new(TD_INVALID, "the DWARF package's index is damaged");
	return NULL;
}

static uint64_t item(struct td_scan array, uint64_t index, size_t size)
{
	td_scan_take(&array, index * size);
	return td_scan_unsigned(&array, size);
}

// Rows count from 1.
static uint64_t find_row(const struct package *package, uint64_t id)
{
	for (uint64_t i = 0; i < package->slots; i++) {
		uint64_t slot = (id + i * (id >> 32 | 1)) & (package->slots - 1);
		uint64_t row = item(package->rows, slot, 4);
		if (!row || item(package->ids, slot, 8) == id)
			return row;
	}
	return 0;
}

// What follows `offset`, which is nothing if that is past the end.
static struct td_bytes from(struct td_bytes bytes, uint64_t offset)
{
	struct td_scan rest = td_scan_at(bytes, offset);
	return (struct td_bytes){ rest.at, td_scan_left(&rest) };
}

static struct td_error *not_found(void)
{
	return td_error_new(TD_NOT_FOUND, "the file lacks that split unit");
}

// Leaves of a package what a .dwo file of the one unit would have.
static struct td_error *narrow(struct td_dwarf *dwarf, uint64_t id)
{
	static const int kinds[][2] = { { DW_SECT_INFO, TD_DEBUG_INFO },
					{ DW_SECT_ABBREV, TD_DEBUG_ABBREV },
					{ DW_SECT_STR_OFFSETS, TD_DEBUG_STR_OFFSETS },
					{ DW_SECT_RNGLISTS, TD_DEBUG_RNGLISTS } };
	struct package package;
	TD_TRY(read_package(dwarf->sections[TD_DEBUG_CU_INDEX], &package));
	uint64_t row = find_row(&package, id);
	if (!row)
		return not_found();
	dwarf->sections[TD_DEBUG_TYPES].size = 0;
	for (uint64_t column = 0; column < package.columns; column++) {
		uint64_t cell = (row - 1) * package.columns + column;
		for (size_t i = 0; i < TD_COUNT(kinds); i++) {
			if (item(package.kinds, column, 4) != (uint64_t)kinds[i][0])
				continue;
			struct td_bytes *part = &dwarf->sections[kinds[i][1]];
			*part = from(*part, item(package.offsets, cell, 4));
			part->size = TD_MIN(part->size, item(package.sizes, cell, 4));
		}
	}
	return NULL;
}

struct td_error *td_split_list(struct td_elf *file, struct td_map *ids)
{
	TD_CLEANUP(td_dwarf_close) struct td_dwarf dwarf = { .is_split = true };
	TD_TRY(td_dwarf_read(&dwarf, file));
	if (dwarf.sections[TD_DEBUG_CU_INDEX].size) {
		struct package package;
		TD_TRY(read_package(dwarf.sections[TD_DEBUG_CU_INDEX], &package));
		for (uint64_t slot = 0; slot < package.slots; slot++)
			if (item(package.rows, slot, 4))
				TD_TRY(td_map_put(ids, item(package.ids, slot, 8), 0));
		return NULL;
	}
	TD_TRY(td_dwarf_begin(&dwarf, file));
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(dwarf.handle, unit, &unit, NULL, NULL, &die, NULL);)
		if (die.cu && td_split_id(&die))
			TD_TRY(td_map_put(ids, td_split_id(&die), 0));
	return NULL;
}

// The bytes of an attribute's value, and what follows them. libdw would look up what they refer to.
static struct td_scan scan_value(const struct td_dwarf *dwarf, Dwarf_Die *die, unsigned name,
				 unsigned *ret_form)
{
	Dwarf_Attribute attribute;
	struct td_bytes info = dwarf->sections[TD_DEBUG_INFO];
	*ret_form = dwarf_attr(die, name, &attribute) ? attribute.form : 0;
	return td_scan_at(info,
			  *ret_form ? (uintptr_t)attribute.valp - (uintptr_t)info.data : info.size);
}

// 0 without the attribute.
static uint64_t read_offset(const struct td_split_unit *split, const struct td_dwarf *dwarf,
			    Dwarf_Die *die, unsigned name)
{
	struct td_scan value = scan_value(dwarf, die, name, &(unsigned){ 0 });
	return td_scan_unsigned(&value, split->offset_size);
}

static uint64_t address_at(const struct td_split_unit *split, uint64_t index)
{
	return item(td_scan_at(split->addresses, 0), index, split->address_size);
}

// False if the attribute is absent, or no address.
static bool read_address(const struct td_split_unit *split, const struct td_dwarf *dwarf,
			 Dwarf_Die *die, unsigned name, uint64_t *ret)
{
	unsigned form;
	struct td_scan value = scan_value(dwarf, die, name, &form);
	if (form == DW_FORM_addr)
		*ret = td_scan_unsigned(&value, split->address_size);
	else if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index)
		*ret = address_at(split, td_scan_leb128(&value, false));
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		*ret = address_at(split, td_scan_unsigned(&value, form - DW_FORM_addrx1 + 1));
	else
		return false;
	return true;
}

static void join(struct td_split_unit *split, const struct td_dwarf *module, Dwarf_Die *skeleton)
{
	dwarf_cu_info(skeleton->cu, &split->version, NULL, NULL, NULL, NULL, &split->address_size,
		      &split->offset_size);
	bool is_gnu = split->version < 5;
	split->addresses = from(module->sections[TD_DEBUG_ADDR],
				read_offset(split, module, skeleton,
					    is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base));
	split->ranges = is_gnu ? from(module->sections[TD_DEBUG_RANGES],
				      read_offset(split, module, skeleton, DW_AT_GNU_ranges_base)) :
				 split->dwarf.sections[TD_DEBUG_RNGLISTS];
	read_address(split, module, skeleton, DW_AT_low_pc, &split->base);
}

struct td_error *td_split_open(struct td_split_unit *split, struct td_elf *file,
			       const struct td_dwarf *module, Dwarf_Die *skeleton)
{
	uint64_t id = td_split_id(skeleton);
	struct td_dwarf *dwarf = &split->dwarf;
	dwarf->is_split = true;
	TD_TRY(td_dwarf_read(dwarf, file));
	if (dwarf->sections[TD_DEBUG_CU_INDEX].size)
		TD_TRY(narrow(dwarf, id));
	TD_TRY(td_dwarf_begin(dwarf, file));
	join(split, module, skeleton);
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(dwarf->handle, unit, &unit, NULL, NULL, &split->die, NULL);)
		if (split->die.cu && td_split_id(&split->die) == id)
			return NULL;
	return not_found();
}

void td_split_close(struct td_split_unit *split)
{
	td_dwarf_close(&split->dwarf);
	*split = (struct td_split_unit){ 0 };
}

static struct td_error *add(struct td_intervals *ranges, uint64_t start, uint64_t end)
{
	return td_vec_push(ranges, (struct td_interval){ start, end });
}

static struct td_error *damaged_list(void)
{
	return td_error_new(TD_INVALID, "a list of ranges in the split DWARF is damaged");
}

static struct td_error *read_pairs(const struct td_split_unit *split, struct td_scan list,
				   struct td_intervals *ranges)
{
	uint64_t base = split->base, base_mark = split->address_size == 4 ? UINT32_MAX : UINT64_MAX;
	for (;;) {
		uint64_t start = td_scan_unsigned(&list, split->address_size);
		uint64_t end = td_scan_unsigned(&list, split->address_size);
		if (list.failed || (!start && !end))
			return list.failed ? damaged_list() : NULL;
		if (start == base_mark)
			base = end;
		else
			TD_TRY(add(ranges, base + start, base + end));
	}
}

// A split unit has no relocations, so it cannot use the kinds of entry that hold addresses.
static struct td_error *read_entries(const struct td_split_unit *split, struct td_scan list,
				     struct td_intervals *ranges)
{
	uint64_t base = split->base;
	for (uint8_t kind; (kind = td_scan_byte(&list)) != DW_RLE_end_of_list;) {
		uint64_t first = td_scan_leb128(&list, false);
		uint64_t second = kind == DW_RLE_base_addressx ? 0 : td_scan_leb128(&list, false);
		if (kind == DW_RLE_base_addressx)
			base = address_at(split, first);
		else if (kind == DW_RLE_startx_endx)
			TD_TRY(add(ranges, address_at(split, first), address_at(split, second)));
		else if (kind == DW_RLE_startx_length)
			TD_TRY(add(ranges, address_at(split, first),
				   address_at(split, first) + second));
		else if (kind == DW_RLE_offset_pair)
			TD_TRY(add(ranges, base + first, base + second));
		else
			return damaged_list();
	}
	return list.failed ? damaged_list() : NULL;
}

struct td_error *td_split_ranges(const struct td_split_unit *split, Dwarf_Die *die,
				 struct td_intervals *ranges)
{
	const struct td_dwarf *dwarf = &split->dwarf;
	uint64_t start, end;
	if (dwarf_hasattr(die, DW_AT_high_pc) &&
	    read_address(split, dwarf, die, DW_AT_low_pc, &start)) {
		if (!read_address(split, dwarf, die, DW_AT_high_pc, &end))
			end = start + td_die_number(die, DW_AT_high_pc);
		return add(ranges, start, end);
	}
	unsigned form;
	struct td_scan value = scan_value(dwarf, die, DW_AT_ranges, &form);
	if (!form)
		return NULL;
	// A table of offsets follows the section's header.
	uint64_t table = split->offset_size == 4 ? 12 : 20;
	uint64_t offset = form == DW_FORM_rnglistx ?
				  table + item(td_scan_at(split->ranges, table),
					       td_scan_leb128(&value, false), split->offset_size) :
				  td_scan_unsigned(&value, split->offset_size);
	return (split->version < 5 ? read_pairs : read_entries)(
		split, td_scan_at(split->ranges, offset), ranges);
}
