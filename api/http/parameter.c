#include "api/http/parameter.h"

#include <inttypes.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

static bool is_utf8(const char *text)
{
	for (size_t length; *text; text += length)
		if (!(length = td_utf8_length(text)))
			return false;
	return true;
}

struct td_error *td_percent_decode(const char *text, size_t length, char **ret)
{
	TD_AUTO_FREE char *decoded = NULL;
	TD_TRY_ALLOC(decoded, calloc(length + 1, 1));
	for (size_t from = 0, to = 0; from < length; from++, to++) {
		uint64_t byte = (uint8_t)text[from];
		if (byte == '%') {
			if (length - from < 3 ||
			    !td_parse_u64((char[]){ text[from + 1], text[from + 2], 0 }, 16, &byte))
				return td_error_new(
					TD_BAD_ARGUMENT,
					"'%%' needs two hex digits after it; write a percent sign as %%25");
			from += 2;
		}
		if (!byte)
			return td_error_new(TD_BAD_ARGUMENT, "a NUL byte (%%00) is not allowed");
		decoded[to] = (char)byte;
	}
	if (!is_utf8(decoded))
		return td_error_new(TD_BAD_ARGUMENT, "the text must be encoded as UTF-8");
	*ret = TD_TAKE(decoded);
	return NULL;
}

struct td_error *td_args_set(struct json_object *args, const char *name, struct json_object *value)
{
	if (value && json_object_object_add(args, name, value) == 0)
		return NULL;
	json_object_put(value);
	return td_error_no_memory();
}

static struct td_error *append(struct json_object *args, const char *name,
			       struct json_object *value)
{
	TD_AUTO_JSON struct json_object *owned = value;
	if (!td_get_member(args, name, json_type_array))
		TD_TRY(td_args_set(args, name, json_object_new_array()));
	if (!value || json_object_array_add(td_get_member(args, name, json_type_array),
					    json_object_get(owned)) < 0)
		return td_error_no_memory();
	return NULL;
}

static struct td_error *refuse_unknown(const struct td_parameter *table, const char *name)
{
	if (!table || !table->name)
		return td_error_new(TD_BAD_ARGUMENT,
				    "unknown parameter \"%.80s\": this route takes none", name);
	TD_AUTO_WRITER struct td_writer names = { 0 };
	for (const struct td_parameter *known = table; known->name; known++)
		td_writef(&names, "%s%s", known == table ? "" : ", ", known->name);
	TD_TRY(td_writer_finish(&names));
	return td_error_new(TD_BAD_ARGUMENT, "unknown parameter \"%.80s\": this route takes %s",
			    name, names.data);
}

static struct td_error *refuse_value(const struct td_parameter *parameter, const char *text)
{
	TD_AUTO_WRITER struct td_writer wanted = { 0 };
	if (parameter->type == TD_BOOLEAN) {
		td_write_text(&wanted, "true or false");
	} else if (parameter->type == TD_ENUM) {
		for (size_t i = 0; parameter->choices[i]; i++)
			td_writef(&wanted, "%s%s", i ? ", " : "one of ", parameter->choices[i]);
	} else if (parameter->min == INT64_MIN) {
		td_write_text(&wanted, "a decimal integer that fits in 64 bits");
	} else {
		td_writef(&wanted, "a decimal integer from %" PRId64 " to %" PRId64, parameter->min,
			  parameter->max);
	}
	TD_TRY(td_writer_finish(&wanted));
	return td_error_new(TD_BAD_ARGUMENT, "parameter \"%s\" must be %s, not \"%.80s\"",
			    parameter->name, wanted.data, text);
}

static struct td_error *convert(const struct td_parameter *parameter, const char *text,
				struct json_object **ret)
{
	if (parameter->type == TD_INTEGER) {
		int64_t number;
		if (!td_parse_i64(text, &number) || number < parameter->min ||
		    number > parameter->max)
			return refuse_value(parameter, text);
		*ret = json_object_new_int64(number);
	} else if (parameter->type == TD_BOOLEAN) {
		// Python's clients send "True".
		bool yes = strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
		if (!yes && strcasecmp(text, "false") != 0 && strcmp(text, "0") != 0)
			return refuse_value(parameter, text);
		*ret = json_object_new_boolean(yes);
	} else {
		if (parameter->type == TD_ENUM &&
		    !parameter->choices[td_choice_index(parameter->choices, text)])
			return refuse_value(parameter, text);
		*ret = json_object_new_string(text);
	}
	return NULL;
}

struct td_error *td_parameter_add(const struct td_parameter *table, const char *name,
				  const char *value, struct json_object *args)
{
	if (!*name && !value) // from "a=1&&b=2"
		return NULL;
	TD_AUTO_FREE char *key = NULL;
	TD_TRY(td_error_wrap(td_percent_decode(name, strlen(name), &key), "a parameter's name"));
	const struct td_parameter *parameter = table;
	while (parameter && parameter->name && strcmp(parameter->name, key) != 0)
		parameter++;
	if (!parameter || !parameter->name)
		return refuse_unknown(table, key);
	if (!parameter->repeated && json_object_object_get_ex(args, key, NULL))
		return td_error_new(TD_BAD_ARGUMENT, "parameter \"%s\" is repeated: give it once",
				    key);

	if (!value)
		value = parameter->type == TD_BOOLEAN ? "true" : "";
	if (!*value && parameter->type == TD_STRING && !parameter->repeated)
		return NULL;
	TD_AUTO_FREE char *text = NULL;
	TD_TRY(td_error_wrap(td_percent_decode(value, strlen(value), &text), "parameter \"%s\"",
			     key));
	struct json_object *converted = NULL;
	TD_TRY(convert(parameter, text, &converted));
	return parameter->repeated ? append(args, key, converted) :
				     td_args_set(args, key, converted);
}

void td_parameters_describe(const struct td_parameter *table, struct td_json *json, const char *key)
{
	static const char *const types[] = { [TD_STRING] = "string",
					     [TD_INTEGER] = "integer",
					     [TD_BOOLEAN] = "boolean",
					     [TD_ENUM] = "string" };
	td_json_begin_array(json, key);
	for (const struct td_parameter *parameter = table; parameter && parameter->name;
	     parameter++) {
		td_json_begin_object(json, NULL);
		td_json_string(json, "name", parameter->name);
		td_json_string(json, "type", types[parameter->type]);
		td_json_bool(json, "repeated", parameter->repeated);
		if (parameter->type == TD_INTEGER && parameter->min != INT64_MIN)
			td_json_i64(json, "minimum", parameter->min);
		if (parameter->type == TD_INTEGER && parameter->max != INT64_MAX)
			td_json_i64(json, "maximum", parameter->max);
		if (parameter->type == TD_ENUM) {
			td_json_begin_array(json, "enum");
			for (const char *const *choice = parameter->choices; *choice; choice++)
				td_json_string(json, NULL, *choice);
			td_json_end_array(json);
		}
		td_json_end_object(json);
	}
	td_json_end_array(json);
}
