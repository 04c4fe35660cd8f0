#include "store/blobs/s3/xml.h"

#include <expat.h>
#include <stdbool.h>

struct reader {
	td_xml_visitor *visit;
	void *context;
	struct td_writer text;
	struct td_error *error;
};

static void begin_element(void *context, const char *name, const char **attributes)
{
	(void)name, (void)attributes;
	((struct reader *)context)->text.size = 0;
}

static void add_text(void *context, const char *text, int size)
{
	td_write(&((struct reader *)context)->text, text, (size_t)size);
}

static void end_element(void *context, const char *name)
{
	struct reader *reader = context;
	if (!reader->error)
		reader->error = td_writer_finish(&reader->text) ?:
					reader->visit(reader->context, name, reader->text.data);
}

struct td_error *td_xml_read(const struct td_writer *xml, td_xml_visitor *visit, void *context)
{
	XML_Parser parser;
	TD_TRY_ALLOC(parser, XML_ParserCreate(NULL));
	struct reader reader = { visit, context };
	XML_SetUserData(parser, &reader);
	XML_SetElementHandler(parser, begin_element, end_element);
	XML_SetCharacterDataHandler(parser, add_text);
	// During a slow operation, S3 keeps the connection alive with white space.
	size_t blank = xml->size ? strspn(xml->data, " \t\r\n") : 0;
	bool is_whole = blank < xml->size &&
			XML_Parse(parser, xml->data + blank, (int)(xml->size - blank), true) ==
				XML_STATUS_OK;
	XML_ParserFree(parser);
	td_writer_deinit(&reader.text);
	if (reader.error || is_whole)
		return reader.error;
	return td_error_new(TD_UNAVAILABLE, "the object store's reply is not XML, or is cut short");
}

struct search {
	const char *name;
	char *found;
};

static struct td_error *keep_first(void *context, const char *name, const char *text)
{
	struct search *search = context;
	if (!search->found && strcmp(name, search->name) == 0)
		TD_TRY_ALLOC(search->found, strdup(text));
	return NULL;
}

char *td_xml_find(const struct td_writer *xml, const char *name)
{
	struct search search = { name };
	TD_CLEANUP(td_error_freep) struct td_error *err = td_xml_read(xml, keep_first, &search);
	if (err)
		free(TD_TAKE(search.found));
	return search.found;
}
