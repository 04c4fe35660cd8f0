#include "trace/kernel/text/field_parser.h"

#include <regex.h>

#include "base/writer.h"

#define FIELDS_TITLE "\nformat:\n"
#define MAX_FIELDS_BYTES (64 << 10)
#define MAX_LINE_BYTES 400

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define TYPE WORD "([ *]+" WORD "| __attribute__\\(\\(" WORD "\\)\\))*"
#define LENGTH "\\[[-A-Za-z0-9_ +*/()<]*]"
#define FIXED TYPE "[ *]+" WORD "(\\." WORD ")*(" LENGTH ")?"
#define DYNAMIC "__(data|rel)_loc " TYPE "[ *]*\\[] " WORD
#define NUMBER "[0-9]{1,7};"
#define PLACE "\toffset:" NUMBER "\tsize:" NUMBER "(\tsigned:[01];)?"
#define FIELD_LINE "^\tfield: ?(" FIXED "|" DYNAMIC ");" PLACE "$"

struct td_field_parser {
	struct tep_handle *tep;
	regex_t field_line;
};

struct td_error *td_field_parser_open(uint8_t long_size, struct td_field_parser **ret)
{
	TD_AUTO_FREE struct td_field_parser *parser = NULL;
	TD_TRY_ALLOC(parser, calloc(1, sizeof(*parser)));
	TD_TRY_ALLOC(parser->tep, tep_alloc());
	tep_set_long_size(parser->tep, long_size);
	if (regcomp(&parser->field_line, FIELD_LINE, REG_EXTENDED | REG_NOSUB) != 0) {
		tep_free(parser->tep);
		return td_error_no_memory();
	}
	*ret = TD_TAKE(parser);
	return NULL;
}

void td_field_parser_close(struct td_field_parser *parser)
{
	regfree(&parser->field_line);
	tep_free(parser->tep);
	free(parser);
}

// The first empty line ends the common fields.
static bool copy_lines(const struct td_field_parser *parser, char *lines, struct td_writer *out)
{
	bool is_common = true;
	for (char *line; (line = strsep(&lines, "\n"));) {
		if (*line && (strlen(line) > MAX_LINE_BYTES ||
			      regexec(&parser->field_line, line, 0, NULL, 0) != 0))
			return false;
		if (*line || is_common)
			td_writef(out, "%s\n", line);
		is_common = is_common && *line;
	}
	return !is_common;
}

struct td_error *td_field_parser_read(struct td_field_parser *parser,
				      const struct td_flight_format *format, struct tep_event **ret)
{
	*ret = NULL;
	const char *start = strstr(format->text, FIELDS_TITLE);
	if (!start)
		return NULL;
	start += strlen(FIELDS_TITLE);
	const char *end = strstr(start, TD_PRINT_FORMAT_TITLE) ?: strchr(start, 0);
	if (end - start > MAX_FIELDS_BYTES)
		return NULL;
	TD_AUTO_FREE char *lines = NULL;
	TD_TRY_ALLOC(lines, strndup(start, (size_t)(end - start)));

	TD_AUTO_WRITER struct td_writer file = { 0 };
	td_write_text(&file, "name: event\nID: 1" FIELDS_TITLE);
	if (!copy_lines(parser, lines, &file))
		return NULL;
	td_write_text(&file, TD_PRINT_FORMAT_TITLE " \"\"\n");
	TD_TRY(td_writer_finish(&file));
	if (tep_parse_format(parser->tep, ret, file.data, file.size, format->system) != 0)
		*ret = NULL;
	return NULL;
}
