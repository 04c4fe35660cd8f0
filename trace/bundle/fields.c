#include "trace/bundle/fields.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "base/writer.h"

void td_faults_add(struct td_faults *faults, const char *pointer, const char *format, ...)
{
	if (faults->count++ >= TD_MAX_FAULTS)
		return;
	if (!faults->list)
		faults->list = td_error_new(TD_INVALID, "faults");
	char detail[1024];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	td_error_add_fault(faults->list, pointer, detail);
}

bool td_faults_ok(struct td_faults *faults, struct td_error *err)
{
	if (faults->failure)
		td_error_free(err);
	else
		faults->failure = err;
	return !err;
}

static struct td_error *summarise(struct td_faults *faults)
{
	struct td_error *list = faults->list;
	if (!list->fault_count)
		return td_error_no_memory();
	TD_AUTO_WRITER struct td_writer text = { 0 };
	if (faults->count > 1)
		td_writef(&text, "%zu faults, the first ", faults->count);
	if (*list->faults[0].pointer)
		td_writef(&text, "at %s: ", list->faults[0].pointer);
	td_write_text(&text, list->faults[0].detail);
	TD_TRY(td_writer_finish(&text));
	free(list->message);
	list->message = TD_TAKE(text.data);
	return TD_TAKE(faults->list);
}

struct td_error *td_faults_finish(struct td_faults *faults)
{
	struct td_error *err = TD_TAKE(faults->failure);
	if (!err && faults->list)
		err = summarise(faults);
	td_faults_deinit(faults);
	return err;
}

void td_faults_deinit(struct td_faults *faults)
{
	td_error_free(faults->list);
	td_error_free(faults->failure);
	*faults = (struct td_faults){ 0 };
}

static struct td_field child(struct td_field parent, const char *name, struct json_object *value)
{
	size_t length = strlen(parent.pointer.text);
	(void)snprintf(parent.pointer.text + length, sizeof(parent.pointer.text) - length, "/%s",
		       name);
	parent.value = value;
	return parent;
}

struct td_field td_field_optional(struct td_field object, const char *key)
{
	return child(object, key, json_object_object_get(object.value, key));
}

struct td_field td_field_required(struct td_field object, const char *key)
{
	struct td_field member = td_field_optional(object, key);
	if (object.value && !member.value)
		td_field_fault(member, "missing value: \"%s\" is required", key);
	return member;
}

struct td_field td_field_item(struct td_field array, size_t index)
{
	char name[24];
	(void)snprintf(name, sizeof(name), "%zu", index);
	struct td_field item = child(array, name, json_object_array_get_idx(array.value, index));
	if (!item.value)
		td_field_fault(item, "missing value: an item cannot be null");
	return item;
}

static bool has_type(struct td_field field, enum json_type type)
{
	if (field.value && !json_object_is_type(field.value, type))
		td_field_fault(field, "expected %s", json_type_to_name(type));
	return json_object_is_type(field.value, type);
}

struct td_field td_field_object(struct td_field field)
{
	if (!has_type(field, json_type_object))
		field.value = NULL;
	return field;
}

size_t td_field_length(struct td_field field)
{
	return has_type(field, json_type_array) ? json_object_array_length(field.value) : 0;
}

bool td_field_bool(struct td_field field)
{
	return has_type(field, json_type_boolean) && json_object_get_boolean(field.value);
}

const char *td_field_text(struct td_field field)
{
	if (!has_type(field, json_type_string))
		return NULL;
	const char *text = json_object_get_string(field.value);
	if (strlen(text) == (size_t)json_object_get_string_len(field.value))
		return text;
	td_field_fault(field, "the string holds a NUL character; remove it");
	return NULL;
}

char *td_field_copy(struct td_field field)
{
	const char *text = td_field_text(field);
	char *copy = text ? strdup(text) : NULL;
	if (text && !copy)
		td_faults_ok(field.faults, td_error_no_memory());
	return copy;
}

struct td_excerpt td_excerpt_of(const char *text)
{
	struct td_excerpt excerpt = { 0 };
	size_t at = 0;
	while (text[at] && at < sizeof(excerpt.text) - sizeof("\U0010ffff...")) {
		size_t length = (uint8_t)text[at] < ' ' ? 0 : td_utf8_length(text + at);
		memcpy(excerpt.text + at, length ? text + at : "?", TD_MAX(length, 1));
		at += TD_MAX(length, 1);
	}
	if (text[at])
		memcpy(excerpt.text + at, "...", sizeof("..."));
	return excerpt;
}

bool td_field_integer(struct td_field field, uint64_t min, uint64_t max, uint64_t *ret)
{
	if (!field.value)
		return false;
	if (json_object_is_type(field.value, json_type_int) &&
	    json_object_get_int64(field.value) >= 0) {
		uint64_t value = json_object_get_uint64(field.value);
		if (value >= min && value <= max) {
			*ret = value;
			return true;
		}
	}
	const char *hint = "";
	if (json_object_is_type(field.value, json_type_string))
		hint = ", without quotes";
	else if (json_object_is_type(field.value, json_type_double) &&
		 json_object_get_double(field.value) < 0x1p63)
		hint = ", with no fraction or exponent";
	td_field_fault(field, "expected an integer from %" PRIu64 " to %" PRIu64 "%s", min, max,
		       hint);
	return false;
}

uint64_t td_field_up_to(struct td_field field, uint64_t max)
{
	uint64_t value = 0;
	td_field_integer(field, 0, max, &value);
	return value;
}

static bool parse_address(const char *text, uint64_t *ret)
{
	if (text[0] != '0' || !text[1])
		return td_parse_u64(text, 10, ret);
	int prefix = text[1] | 0x20; // in lower case
	unsigned base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 0;
	return base && td_parse_u64(text + 2, base, ret);
}

bool td_field_address(struct td_field field, uint64_t *ret)
{
	if (!json_object_is_type(field.value, json_type_string))
		return td_field_integer(field, 0, UINT64_MAX, ret);
	const char *text = td_field_text(field);
	if (!text)
		return false;
	if (parse_address(text, ret))
		return true;
	const struct td_excerpt shown = td_excerpt_of(text);
	uint64_t ignored;
	if (text[0] == '0' && td_parse_u64(text, 10, &ignored))
		td_field_fault(
			field,
			"\"%s\" could be octal, decimal or hex; write 0x before hex, or drop the leading zeros",
			shown.text);
	else if (td_parse_u64(text, 16, &ignored))
		td_field_fault(field, "\"%s\" looks like hex without its prefix; write \"0x%s\"",
			       shown.text, shown.text);
	else
		td_field_fault(
			field,
			"invalid number or string number \"%s\": expected decimal, or hex after 0x, below 2^64",
			shown.text);
	return false;
}
