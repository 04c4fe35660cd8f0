// Reading S3's XML replies, which are shallow enough to be taken as a list of elements.
#pragma once

#include "base/writer.h"

// Gets each element as it ends. `text` is meaningful only for one without children.
typedef struct td_error *td_xml_visitor(void *context, const char *name, const char *text);

// Fails with TD_UNAVAILABLE unless `xml` is a whole document.
TD_MUST_USE struct td_error *td_xml_read(const struct td_writer *xml, td_xml_visitor *visit,
					 void *context);

// A copy of the text of the first element with this name. NULL if there is none, or `xml` is
// broken.
TD_MUST_USE char *td_xml_find(const struct td_writer *xml, const char *name);
