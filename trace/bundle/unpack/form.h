// Reads multipart/form-data (RFC 7578). The boundary is taken from the first line, so the request's
// Content-Type is not needed.
#pragma once

#include "trace/bundle/unpack/feed.h"

#define TD_MAX_BOUNDARY_BYTES 70
// Enough to recognise a form.
#define TD_FORM_HEAD_BYTES 128

struct td_form {
	struct td_feed part; // the body of the current part
	char *name;	     // its file name or, without one, its field's
	bool is_file;

	struct td_feed *input;
	char delimiter[sizeof("\r\n--") + TD_MAX_BOUNDARY_BYTES];
	size_t delimiter_length;
	size_t clear_bytes; // ahead in the input, and known to belong to the part
	bool is_end_seen;   // the delimiter follows them
};

bool td_form_recognise(struct td_bytes head);

// The form must be all zeroes, and the input recognised.
TD_MUST_USE struct td_error *td_form_start(struct td_form *form, struct td_feed *input);
// Moves to the next part, once the current one has been read. After the last, it reads the input to
// its end.
TD_MUST_USE struct td_error *td_form_next(struct td_form *form, bool *ret_has_part);
void td_form_deinit(struct td_form *form);
