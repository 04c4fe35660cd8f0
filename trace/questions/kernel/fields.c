#include "trace/questions/kernel/fields.h"

#include <stdio.h>

static bool is_address(const struct td_format_field *field)
{
	return strchr(field->type, '*') ||
	       (strstr(field->type, "unsigned long") && !strstr(field->type, "long long"));
}

static bool is_string(const struct td_format_field *field)
{
	return strstr(field->type, "char") && !strstr(field->type, "unsigned") &&
	       !strchr(field->type, '*');
}

// The JSON type depends on the field alone, so that it is the same in every event.
static void write_number(struct td_json *json, const struct td_format_field *field,
			 const struct td_value *value)
{
	bool is_negative = value->type.is_signed && (int64_t)value->number < 0;
	if (is_address(field)) {
		td_json_address(
			json, NULL,
			td_value_number(value->number, (struct td_c_type){ value->type.size })
				.number);
	} else if (value->type.size < 8) {
		td_json_i64(json, NULL, (int64_t)value->number);
	} else if (is_negative) {
		char text[24];
		snprintf(text, sizeof(text), "%lld", (long long)value->number);
		td_json_string(json, NULL, text);
	} else {
		td_json_wide(json, NULL, value->number);
	}
}

// A stack's format declares eight callers, however many the record has.
static struct td_value value_of(const struct td_printable *entry,
				const struct td_format_field *field)
{
	struct td_format_field as_recorded = *field;
	if (entry->recipe->style == TD_STYLE_KERNEL_STACK && !strcmp(field->name, "caller"))
		as_recorded.size = 0;
	return td_value_of_field(&entry->scope, &as_recorded);
}

static struct td_error *write_field(struct td_json *json, const struct td_printable *entry,
				    const struct td_format_field *field)
{
	struct td_value value = value_of(entry, field);
	td_json_key(json, field->name);
	if (value.kind == TD_VALUE_NUMBER) {
		write_number(json, field, &value);
	} else if (value.kind != TD_VALUE_BYTES) {
		td_json_null(json, NULL);
	} else if (is_string(field)) {
		TD_AUTO_FREE char *text = NULL;
		TD_TRY_ALLOC(text, strndup((const char *)value.bytes.data, value.bytes.size));
		td_json_string(json, NULL, text);
	} else {
		td_json_begin_array(json, NULL);
		for (size_t i = 0; i < value.bytes.size / value.type.size; i++) {
			struct td_value item = td_value_item(entry->scope.origin, &value, i);
			write_number(json, field, &item);
		}
		td_json_end_array(json);
	}
	return NULL;
}

struct td_error *td_json_fields(struct td_json *json, const char *key,
				const struct td_printable *entry)
{
	const struct td_format_fields *fields = entry->recipe->fields;
	td_json_begin_object(json, key);
	if (fields)
		td_vec_each (field, &fields->own)
			TD_TRY(write_field(json, entry, field));
	td_json_end_object(json);
	return NULL;
}
