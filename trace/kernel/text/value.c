#include "trace/kernel/text/value.h"

struct td_value td_value_number(uint64_t number, struct td_c_type type)
{
	unsigned unused_bits = type.size ? 64 - 8u * type.size : 0;
	number <<= unused_bits;
	number =
		type.is_signed ? (uint64_t)((int64_t)number >> unused_bits) : number >> unused_bits;
	return (struct td_value){ .kind = TD_VALUE_NUMBER, .type = type, .number = number };
}

uint64_t td_read_number(const struct td_origin *origin, const uint8_t *data, size_t size)
{
	uint64_t number = 0;
	for (size_t i = 0; i < size; i++)
		number = number << 8 | data[origin->is_big_endian ? i : size - 1 - i];
	return number;
}

static bool is_number_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static bool holds(struct td_bytes bytes, size_t offset, size_t size)
{
	return offset <= bytes.size && size <= bytes.size - offset;
}

struct td_value td_value_of_field(const struct td_print_scope *scope,
				  const struct td_format_field *field)
{
	struct td_bytes record = scope->record;
	if (!field || !holds(record, field->offset, field->size))
		return (struct td_value){ 0 };
	size_t offset = field->offset, size = field->size;
	bool is_signed = field->is_signed;

	if (field->layout == TD_FIELD_DATA_LOC || field->layout == TD_FIELD_REL_LOC) {
		if (size != 4)
			return (struct td_value){ 0 };
		uint64_t place = td_read_number(scope->origin, record.data + offset, size);
		offset = (place & 0xffff) + (field->layout == TD_FIELD_REL_LOC ? offset + 4 : 0);
		size = place >> 16;
		if (!holds(record, offset, size))
			return (struct td_value){ 0 };
	} else if (size == 0) {
		size = record.size - offset;
	} else if (field->layout == TD_FIELD_SCALAR && is_number_size(size)) {
		return td_value_number(td_read_number(scope->origin, record.data + offset, size),
				       (struct td_c_type){ (uint8_t)size, is_signed });
	}
	uint8_t item_size = is_number_size(field->item_size) ? (uint8_t)field->item_size : 1;
	return (struct td_value){ .kind = TD_VALUE_BYTES,
				  .type = { item_size, is_signed },
				  .bytes = { record.data + offset, size } };
}

struct td_value td_value_item(const struct td_origin *origin, const struct td_value *array,
			      uint64_t index)
{
	size_t size = array->type.size;
	if (array->kind != TD_VALUE_BYTES || !size || index >= array->bytes.size / size)
		return (struct td_value){ 0 };
	return td_value_number(td_read_number(origin, array->bytes.data + index * size, size),
			       array->type);
}
