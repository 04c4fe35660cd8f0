#include "trace/replay/values/render.h"

#include <inttypes.h>

#include "base/text.h"
#include "trace/symbols/die.h"

#define MAX_TEXT_CHARACTERS 60
#define MAX_NESTING 3
// No further member is begun past this.
#define MAX_BYTES 160
#define UNAVAILABLE "<unavailable>"

struct renderer {
	const struct td_kept_memory *memory;
	struct td_writer *out;
	size_t known_count; // of the numbers that it has written
};

// Part of an object.
struct part {
	const struct td_object *object;
	size_t offset;
	unsigned first_bit, bits; // of a bit-field; else 0
};

// Without its typedefs and qualifiers.
static bool type_of(Dwarf_Die *die, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;
	Dwarf_Die named;
	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &named) &&
	       !dwarf_peel_type(&named, ret);
}

static size_t size_of(Dwarf_Die *type)
{
	Dwarf_Word size;
	return dwarf_aggregate_size(type, &size) ? 0 : size;
}

size_t td_variable_size(Dwarf_Die *variable)
{
	Dwarf_Die type;
	return type_of(variable, &type) ? size_of(&type) : 0;
}

static bool is_character(Dwarf_Die *type)
{
	uint64_t encoding = td_die_number(type, DW_AT_encoding);
	return dwarf_tag(type) == DW_TAG_base_type && size_of(type) == 1 &&
	       (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char);
}

static bool is_signed(Dwarf_Die *type)
{
	Dwarf_Die base;
	uint64_t encoding = td_die_number(type_of(type, &base) ? &base : type, DW_AT_encoding);
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

static void write_character(struct td_writer *out, uint8_t c, char quote)
{
	static const char letters[] = "abtnvfr";
	if (c == (uint8_t)quote || c == '\\')
		td_writef(out, "\\%c", c);
	else if (c >= '\a' && c <= '\r')
		td_writef(out, "\\%c", letters[c - '\a']);
	else
		td_writef(out, c >= ' ' && c <= '~' ? "%c" : "\\%03o", c);
}

// Up to its NUL, or to `size`. Its first byte is known.
static void write_text(struct td_writer *out, struct part text, size_t size)
{
	uint64_t c = 0;
	size_t i = 0;
	td_write_char(out, '"');
	for (; i < size && td_object_number(text.object, text.offset + i, 1, &c) && c &&
	       i < MAX_TEXT_CHARACTERS;
	     i++)
		write_character(out, (uint8_t)c, '"');
	td_write_text(out, i < size && c ? "\"..." : "\"");
}

static bool read_integer(Dwarf_Die *type, struct part part, uint64_t *ret)
{
	size_t bits = part.bits ?: 8 * size_of(type);
	if (!td_object_number(part.object, part.offset, (part.first_bit + bits + 7) / 8, ret))
		return false;
	uint64_t at_top = *ret << (64 - part.first_bit - bits);
	*ret = is_signed(type) ? (uint64_t)((int64_t)at_top >> (64 - bits)) : at_top >> (64 - bits);
	return true;
}

static bool write_float(struct td_writer *out, Dwarf_Die *type, struct part part)
{
	union {
		uint64_t words[2];
		float single;
		double twice;
		long double extended;
	} value = { { 0 } };
	size_t size = size_of(type);
	if (!td_object_number(part.object, part.offset, TD_MIN(size, 8), &value.words[0]))
		return false;
	if (size == sizeof(float))
		td_writef(out, "%.9g", value.single);
	else if (size == sizeof(double))
		td_writef(out, "%.17g", value.twice);
	else if (td_text_equal(dwarf_diename(type), "long double") &&
		 td_object_number(part.object, part.offset + 8, 2, &value.words[1]))
		td_writef(out, "%.21Lg", value.extended);
	else
		return false;
	return true;
}

static const char *find_enumerator(Dwarf_Die *type, uint64_t value)
{
	size_t size = size_of(type);
	uint64_t mask = size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
	Dwarf_Die child;
	for (int end = dwarf_child(type, &child); !end; end = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_enumerator &&
		    !((td_die_number(&child, DW_AT_const_value) ^ value) & mask))
			return dwarf_diename(&child);
	return NULL;
}

static bool write_number(struct td_writer *out, Dwarf_Die *type, struct part part)
{
	uint64_t encoding = td_die_number(type, DW_AT_encoding), value;
	if (encoding == DW_ATE_float)
		return write_float(out, type, part);
	bool is_enumeration = dwarf_tag(type) == DW_TAG_enumeration_type;
	bool is_integer = is_enumeration || encoding == DW_ATE_boolean || encoding == DW_ATE_UTF ||
			  (encoding >= DW_ATE_signed && encoding <= DW_ATE_unsigned_char);
	if (!is_integer || !read_integer(type, part, &value))
		return false;
	const char *name = is_enumeration ? find_enumerator(type, value) : NULL;
	if (encoding == DW_ATE_boolean && value <= 1)
		name = value ? "true" : "false";
	if (name)
		td_write_printable(out, name);
	else
		td_writef(out, is_signed(type) ? "%" PRId64 : "%" PRIu64, value);
	if (is_character(type)) {
		td_write_text(out, " '");
		write_character(out, (uint8_t)value, '\'');
		td_write_char(out, '\'');
	}
	return true;
}

static void write_value(struct renderer *renderer, Dwarf_Die *variable, struct part part,
			unsigned nesting);

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool write_pointer(struct renderer *renderer, Dwarf_Die *type, struct part part,
			  unsigned nesting)
{
	uint64_t address;
	if (!td_object_number(part.object, part.offset, sizeof(address), &address))
		return false;
	bool is_reference = dwarf_tag(type) != DW_TAG_pointer_type;
	td_writef(renderer->out, "%s0x%" PRIx64, is_reference ? "@" : "", address);
	Dwarf_Die target;
	if (!type_of(type, &target) || !(is_reference || is_character(&target)))
		return true;
	struct td_object pointed = { 0 };
	td_object_load(&pointed, 0, renderer->memory, address, TD_MAX_OBJECT_BYTES);
	if (!pointed.is_known[0])
		return true;
	td_write_text(renderer->out, is_reference ? ": " : " ");
	if (is_reference)
		write_value(renderer, type, (struct part){ &pointed }, nesting + 1);
	else
		write_text(renderer->out, (struct part){ &pointed }, SIZE_MAX);
	return true;
}

// One whose place takes an expression, as a virtual base does, lies past all that is known.
static struct part place_member(Dwarf_Die *member, struct part whole)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;
	if (dwarf_attr(member, DW_AT_data_member_location, &attribute) &&
	    dwarf_formudata(&attribute, &offset))
		offset = TD_MAX_OBJECT_BYTES;
	uint64_t bits = td_die_number(member, DW_AT_bit_size);
	uint64_t bit = 8 * offset + td_die_number(member, DW_AT_data_bit_offset);
	// Before DWARF 4, a bit-field is placed from the top of its word.
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		bit += 8 * td_die_number(member, DW_AT_byte_size) -
		       td_die_number(member, DW_AT_bit_offset) - bits;
	return (struct part){ whole.object, whole.offset + TD_MIN(bit / 8, TD_MAX_OBJECT_BYTES),
			      bits ? bit % 8 : 0, (unsigned)TD_MIN(bits, UINT8_MAX) };
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void write_members(struct renderer *renderer, Dwarf_Die *type, struct part part,
			  unsigned nesting)
{
	struct td_writer *out = renderer->out;
	const char *separator = "";
	td_write_char(out, '{');
	Dwarf_Die member;
	for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
		int tag = dwarf_tag(&member);
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance &&
		     tag != DW_TAG_variant_part) ||
		    dwarf_hasattr(&member, DW_AT_declaration))
			continue;
		td_write_text(out, separator);
		separator = ", ";
		struct part place = place_member(&member, part);
		if (out->size > MAX_BYTES || nesting >= MAX_NESTING || tag == DW_TAG_variant_part ||
		    place.offset >= TD_MAX_OBJECT_BYTES) {
			renderer->known_count += part.offset < TD_MAX_OBJECT_BYTES &&
						 part.object->is_known[part.offset];
			td_write_text(out, "...");
			break;
		}
		if (dwarf_diename(&member)) {
			td_write_printable(out, dwarf_diename(&member));
			td_write_text(out, " = ");
		}
		write_value(renderer, &member, place, nesting + 1);
	}
	renderer->known_count += !nesting && !*separator && !dwarf_hasattr(type, DW_AT_declaration);
	td_write_text(out, dwarf_hasattr(type, DW_AT_declaration) ? "...}" : "}");
}

static bool write_array(struct td_writer *out, Dwarf_Die *type, struct part part)
{
	Dwarf_Die item;
	if (!td_object_number(part.object, part.offset, 1, &(uint64_t){ 0 }))
		return false;
	if (type_of(type, &item) && is_character(&item))
		write_text(out, part, size_of(type));
	else
		td_write_text(out, "{...}");
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void write_value(struct renderer *renderer, Dwarf_Die *variable, struct part part,
			unsigned nesting)
{
	Dwarf_Die type;
	bool is_known = false;
	switch (nesting <= MAX_NESTING + 1 && type_of(variable, &type) ? dwarf_tag(&type) : 0) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		write_members(renderer, &type, part, nesting);
		return;
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		is_known = write_number(renderer->out, &type, part);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		is_known = write_pointer(renderer, &type, part, nesting);
		break;
	case DW_TAG_array_type:
		is_known = write_array(renderer->out, &type, part);
		break;
	default:
		break;
	}
	renderer->known_count += is_known;
	if (!is_known)
		td_write_text(renderer->out, UNAVAILABLE);
}

bool td_variable_render(const struct td_kept_memory *memory, Dwarf_Die *variable,
			const struct td_object *object, struct td_writer *out)
{
	struct renderer renderer = { memory, out };
	write_value(&renderer, variable, (struct part){ object }, 0);
	return renderer.known_count;
}
