#include "service/options.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/writer.h"

static struct td_option_value *find_value(const struct td_arguments *arguments, const char *name,
					  size_t index)
{
	td_vec_each (value, &arguments->values)
		if (strcmp(value->option->name, name) == 0 && index-- == 0)
			return value;
	return NULL;
}

static bool parse_flag(const char *text, uint64_t *ret)
{
	static const char *const words[] = { "0", "1", "false", "true", "no", "yes", "off", "on" };
	for (size_t i = 0; i < TD_COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return true;
		}
	}
	return false;
}

// Returns what the text should have been, or NULL if it is right.
static const char *convert(enum td_option_type type, const char *text, uint64_t *ret)
{
	switch (type) {
	case TD_OPTION_FLAG:
		return parse_flag(text, ret) ? NULL : "true or false";
	case TD_OPTION_NUMBER:
		return td_parse_u64(text, 10, ret) && *ret ? NULL : "a whole number above 0";
	case TD_OPTION_SIZE:
		return td_parse_size(text, ret) && *ret ? NULL : "a size such as 500M or 4G";
	case TD_OPTION_DURATION:
		return td_parse_duration(text, ret) && *ret ? NULL : "a time such as 30s or 2h";
	case TD_OPTION_QUOTA:
		return td_parse_quota(text, ret) && *ret ? NULL :
							   "a size with its unit, such as 200G";
	case TD_OPTION_LIFETIME:
		return td_parse_lifetime(text, ret) && *ret ?
			       NULL :
			       "a time in d, h, min or s, such as 180d";
	default:
		return *text ? NULL : "a value";
	}
}

// `origin` names the option as the user gave it.
static struct td_error *add_value(struct td_arguments *arguments, const struct td_option *option,
				  const char *origin, const char *text)
{
	// Pasted text, and environment files with CRLF line ends, bring white space along.
	TD_AUTO_FREE char *trimmed = NULL;
	TD_TRY_ALLOC(trimmed, td_trimmed(text));
	struct td_option_value value = { .option = option, .text = trimmed };
	const char *wanted = convert(option->type, trimmed, &value.number);
	if (wanted)
		return td_error_new(
			TD_BAD_ARGUMENT, "%s takes %s, not '%s'%s", origin, wanted, text,
			*text ? "" : "; if it comes from a variable, is that variable set?");
	if (option->type != TD_OPTION_LIST && find_value(arguments, option->name, 0))
		return td_error_new(TD_BAD_ARGUMENT, "%s is given twice", origin);
	TD_TRY(td_vec_push(&arguments->values, value));
	trimmed = NULL;
	return NULL;
}

static struct td_error *find_option(const struct td_command *command, const char *typed,
				    const struct td_option **ret)
{
	bool is_long = typed[1] == '-';
	struct td_suggestion suggestion = { .typed = typed + 1 + is_long };
	for (const struct td_option *option = command->options; option && option->name; option++) {
		if (is_long ? strcmp(typed + 2, option->name) == 0 :
			      typed[1] == option->letter && !typed[2]) {
			*ret = option;
			return NULL;
		}
		td_suggestion_consider(&suggestion, option->name);
	}
	td_suggestion_consider(&suggestion, "help");
	if (suggestion.best)
		return td_error_new(TD_BAD_ARGUMENT, "unknown option %s; did you mean --%s?", typed,
				    suggestion.best);
	return td_error_new(TD_BAD_ARGUMENT, "unknown option %s", typed);
}

// Reads the option at **words, and moves *words to the last word that it used.
static struct td_error *read_option(const struct td_command *command, char *const **words,
				    struct td_arguments *arguments)
{
	const char *word = **words, *equals = strchrnul(word, '='), *next = (*words)[1];
	TD_AUTO_FREE char *typed = NULL;
	TD_TRY_ALLOC(typed, strndup(word, (size_t)(equals - word)));
	const struct td_option *option = NULL;
	TD_TRY(find_option(command, typed, &option));
	if (*equals)
		return add_value(arguments, option, typed, equals + 1);
	if (option->type == TD_OPTION_FLAG)
		return add_value(arguments, option, typed, "true");
	// An unset shell variable would otherwise make the next option the value of this one.
	if (!next || td_starts_with(next, "--"))
		return td_error_new(TD_BAD_ARGUMENT, "%s needs a value: %s %s", typed, typed,
				    option->placeholder);
	++*words;
	return add_value(arguments, option, typed, next);
}

// Some readers of environment files, such as Docker's, leave the quotes in.
static char *unquoted(const char *text)
{
	TD_AUTO_FREE char *trimmed = td_trimmed(text);
	size_t length = trimmed ? strlen(trimmed) : 0;
	if (length < 2 || !strchr("\"'", *trimmed) ||
	    strchr(trimmed + 1, *trimmed) != trimmed + length - 1)
		return TD_TAKE(trimmed);
	return strndup(trimmed + 1, length - 2);
}

static struct td_error *read_environment(const struct td_option *option,
					 struct td_arguments *arguments)
{
	TD_AUTO_FREE char *variable = NULL;
	TD_TRY_ALLOC(variable, td_format("TRACEDEPOT_%s", option->name));
	for (char *c = variable; *c; c++)
		*c = (char)(*c == '-' ? '_' : toupper(*c));
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, unquoted(option->ignores_environment ? "" : getenv(variable) ?: ""));
	if (!*text)
		return option->fallback ? add_value(arguments, option, variable, option->fallback) :
					  NULL;
	if (option->type != TD_OPTION_LIST)
		return add_value(arguments, option, variable, text);
	for (char *rest = text, *item; (item = strtok_r(rest, ",", &rest));)
		TD_TRY(add_value(arguments, option, variable, item));
	return NULL;
}

static struct td_error *check_operands(const struct td_command *command,
				       const struct td_arguments *arguments)
{
	if (arguments->operands.count < command->min_operands)
		return td_error_new(TD_BAD_ARGUMENT, "an argument is missing: tracedepot %s %s",
				    command->name, command->operands);
	if (arguments->operands.count > command->max_operands)
		return td_error_new(TD_BAD_ARGUMENT, "unexpected argument '%s'",
				    arguments->operands.items[command->max_operands]);
	return NULL;
}

bool td_is_help_option(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

struct td_error *td_arguments_parse(const struct td_command *command, char *const *words,
				    struct td_arguments *ret)
{
	for (bool options_ended = false; *words; words++) {
		const char *word = *words;
		if (options_ended || word[0] != '-' || !word[1]) {
			TD_TRY(td_vec_push(&ret->operands, word));
			options_ended |= command->runs_operands;
		} else if (strcmp(word, "--") == 0) {
			options_ended = true;
		} else if (td_is_help_option(word)) {
			ret->wants_help = true;
			return NULL;
		} else {
			TD_TRY(read_option(command, &words, ret));
		}
	}
	for (const struct td_option *option = command->options; option && option->name; option++)
		if (!find_value(ret, option->name, 0))
			TD_TRY(read_environment(option, ret));
	return check_operands(command, ret);
}

void td_arguments_deinit(struct td_arguments *arguments)
{
	td_vec_each (value, &arguments->values)
		free(value->text);
	td_vec_free(&arguments->values);
	td_vec_free(&arguments->operands);
}

const char *td_option_item(const struct td_arguments *arguments, const char *name, size_t index)
{
	const struct td_option_value *value = find_value(arguments, name, index);
	return value ? value->text : NULL;
}

const char *td_option_text(const struct td_arguments *arguments, const char *name)
{
	return td_option_item(arguments, name, 0);
}

uint64_t td_option_number(const struct td_arguments *arguments, const char *name)
{
	const struct td_option_value *value = find_value(arguments, name, 0);
	return value ? value->number : 0;
}

struct td_error *td_option_data_folder(const struct td_arguments *arguments, const char **ret)
{
	*ret = td_option_text(arguments, "data");
	// Shells leave it alone after "=", and a folder named ~ is dangerous to remove.
	if (**ret == '~')
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--data starts with a ~ that no shell expanded; write the full path");
	return NULL;
}

bool td_option_flag(const struct td_arguments *arguments, const char *name)
{
	return td_option_number(arguments, name);
}

static void write_number(enum td_option_type type, uint64_t number, struct td_writer *out)
{
	if (type == TD_OPTION_SIZE || type == TD_OPTION_QUOTA)
		td_write_text(out, td_format_size(number).text);
	else if (type == TD_OPTION_DURATION || type == TD_OPTION_LIFETIME)
		td_write_text(out, td_format_duration(number).text);
	else
		td_write_decimal(out, number);
}

char *td_option_explain(const struct td_command *command, const struct td_option *option)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_write_text(&out, option->help);
	if (option->type == TD_OPTION_LIST)
		td_write_text(&out, "; may be repeated");
	if (option->fallback)
		td_writef(&out, " (default: %s)", option->fallback);
	uint64_t number = command->default_number ? command->default_number(option->name) : 0;
	if (number) {
		td_write_text(&out, " (default: ");
		write_number(option->type, number, &out);
		td_write_char(&out, ')');
	}
	return out.error ? NULL : strndup(out.data, out.size);
}

static void print_option(const struct td_command *command, const struct td_option *option,
			 FILE *out)
{
	enum { HELP_COLUMN = 31 };
	int width =
		option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
	width += fprintf(out, "--%s %s", option->name, option->placeholder ?: "");
	TD_AUTO_FREE char *help = td_option_explain(command, option);
	fprintf(out, "%*s%s\n", TD_MAX(HELP_COLUMN - width, 2), "", help ?: option->help);
}

void td_command_print_help(const struct td_command *command, FILE *out)
{
	fprintf(out, "Usage: tracedepot %s%s%s%s\n\n%s.\n", command->name,
		command->options ? " [OPTION]..." : "", command->operands ? " " : "",
		command->operands ?: "", command->summary);
	if (command->details)
		fprintf(out, "\n%s", command->details);
	fputs("\nOptions:\n", out);
	for (const struct td_option *option = command->options; option && option->name; option++)
		print_option(command, option, out);
	print_option(command,
		     &(struct td_option){ "help", .help = "print this help", .letter = 'h' }, out);
	if (command->options)
		fputs("\nAn option --some-name can also be set as TRACEDEPOT_SOME_NAME.\n", out);
}
