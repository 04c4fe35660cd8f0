// Types from the DWARF of a vmlinux.

#include "trace/symbols/dwarf.h"
#include "base/text.h"
#include "trace/kernel/dump/internal.h"

#define MAX_NAMESAKES 4

// Every unit repeats the definitions that it uses. Those of one name are told apart by their sizes.
struct namesakes {
	Dwarf_Off offsets[MAX_NAMESAKES]; // 0 after the last
	int sizes[MAX_NAMESAKES];
};

struct definitions {
	struct td_names names;
	TD_VEC(struct namesakes) by_name;
};

struct types {
	struct td_elf *elf;
	struct td_dwarf dwarf;
	struct definitions structs, enumerators;
};

// Declares `child`, each child of `parent` in turn.
#define each_child(child, parent)                                                          \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
	     more_ = dwarf_siblingof(&child, &child) ? NULL : &child)

static struct td_error *define(struct definitions *definitions, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);
	uint32_t number;
	if (!name || dwarf_hasattr(die, DW_AT_declaration))
		return NULL;
	TD_TRY(td_names_intern(&definitions->names, name, &number));
	if (number == definitions->by_name.count)
		TD_TRY(td_vec_push(&definitions->by_name, (struct namesakes){ 0 }));
	struct namesakes *known = &definitions->by_name.items[number];
	int size = dwarf_bytesize(die);
	size_t i = 0;
	while (i < MAX_NAMESAKES && known->offsets[i] && known->sizes[i] != size)
		i++;
	if (i < MAX_NAMESAKES && !known->offsets[i]) {
		known->offsets[i] = dwarf_dieoffset(die);
		known->sizes[i] = size;
	}
	return NULL;
}

static bool look_up(struct types *types, const struct definitions *definitions, const char *name,
		    uint32_t which, Dwarf_Die *ret)
{
	uint32_t number = td_names_find(&definitions->names, name);
	if (number == TD_NONE || which >= MAX_NAMESAKES)
		return false;
	Dwarf_Off offset = definitions->by_name.items[number].offsets[which];
	return offset && dwarf_offdie(types->dwarf.handle, offset, ret);
}

static struct td_error *define_enumerators(struct types *types, Dwarf_Die *enumeration)
{
	each_child (enumerator, enumeration)
		TD_TRY(define(&types->enumerators, &enumerator));
	return NULL;
}

static struct td_error *index_unit(struct types *types, Dwarf_Die *unit)
{
	each_child (die, unit) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type)
			TD_TRY(define(&types->structs, &die));
		else if (tag == DW_TAG_enumeration_type)
			TD_TRY(define_enumerators(types, &die));
	}
	return NULL;
}

// 0 if it has none.
static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

// Without its typedefs and qualifiers.
static bool type_of(Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr(die, DW_AT_type, &attribute), ret) &&
	       dwarf_peel_type(ret, ret) == 0;
}

static struct td_dump_type describe(Dwarf_Die *die)
{
	struct td_dump_type type = { dwarf_dieoffset(die) };
	// A flexible array has none.
	if (dwarf_aggregate_size(die, &type.layout.size) < 0)
		type.layout.size = 0;
	uint64_t encoding = number_of(die, DW_AT_encoding);
	type.layout.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	Dwarf_Die range;
	if (dwarf_tag(die) == DW_TAG_array_type && type.layout.size && !dwarf_child(die, &range))
		type.layout.count =
			number_of(&range, DW_AT_count) ?: number_of(&range, DW_AT_upper_bound) + 1;
	return type;
}

static bool next_struct(void *context, const char *name, uint32_t *cursor, struct td_dump_type *ret)
{
	struct types *types = context;
	Dwarf_Die die;
	if (!look_up(types, &types->structs, name, (*cursor)++, &die))
		return false;
	*ret = describe(&die);
	return true;
}

static uint64_t bit_offset_of(Dwarf_Die *member)
{
	uint64_t bits = 8 * number_of(member, DW_AT_data_member_location) +
			number_of(member, DW_AT_data_bit_offset);
	// Before version 5, it is counted from the top of the word.
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		bits += 8 * number_of(member, DW_AT_byte_size) -
			number_of(member, DW_AT_bit_offset) - number_of(member, DW_AT_bit_size);
	return bits;
}

static bool search(Dwarf_Die *parent, const char *name, unsigned *budget, struct td_dump_type *ret)
{
	if (!*budget)
		return false;
	--*budget;
	each_child (member, parent) {
		Dwarf_Die type;
		if (dwarf_tag(&member) != DW_TAG_member || !type_of(&member, &type))
			continue;
		if (!dwarf_diename(&member) && search(&type, name, budget, ret)) {
			ret->layout.offset += bit_offset_of(&member) / 8;
			return true;
		}
		if (td_text_equal(dwarf_diename(&member), name)) {
			*ret = describe(&type);
			td_dump_place_member(&ret->layout, bit_offset_of(&member),
					     number_of(&member, DW_AT_bit_size));
			return true;
		}
	}
	return false;
}

static bool find_member(void *context, uint64_t parent, const char *name, struct td_dump_type *ret)
{
	struct types *types = context;
	Dwarf_Die die;
	return dwarf_offdie(types->dwarf.handle, parent, &die) &&
	       search(&die, name, &(unsigned){ TD_MAX_ANONYMOUS_MEMBERS }, ret);
}

static bool find_enum(void *context, const char *name, int64_t *ret)
{
	struct types *types = context;
	Dwarf_Die die;
	if (!look_up(types, &types->enumerators, name, 0, &die))
		return false;
	*ret = (int64_t)number_of(&die, DW_AT_const_value);
	return true;
}

static void release(void *context)
{
	struct types *types = context;
	td_names_deinit(&types->structs.names);
	td_vec_free(&types->structs.by_name);
	td_names_deinit(&types->enumerators.names);
	td_vec_free(&types->enumerators.by_name);
	td_dwarf_close(&types->dwarf);
	td_elf_close(types->elf);
	free(types);
}

struct td_error *td_dump_load_dwarf(struct td_dump *dump, struct td_elf *elf)
{
	static const struct td_type_source source = { .next_struct = next_struct,
						      .find_member = find_member,
						      .find_enum = find_enum,
						      .release = release };
	struct types *types = calloc(1, sizeof(*types));
	if (!types) {
		td_elf_close(elf);
		return td_error_no_memory();
	}
	dump->types = types;
	dump->type_source = &source;
	types->elf = elf;
	TD_TRY(td_dwarf_open(&types->dwarf, elf));
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(types->dwarf.handle, unit, &unit, NULL, NULL, &die, NULL);)
		TD_TRY(index_unit(types, &die));
	if (!types->structs.by_name.count)
		return td_error_new(TD_NOT_FOUND, "the vmlinux has no types in DWARF");
	return NULL;
}
