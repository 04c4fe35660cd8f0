// What a worker asks of a blob. The daemon answers TD_MESSAGE_OPEN with a descriptor, or for a far
// blob with its stored size, and TD_MESSAGE_READ with the bytes. An atlas that it lacks has no
// descriptor.
#pragma once

#include "store/worker/protocol/wire.h"

#define TD_MAX_FAR_READ_BYTES ((size_t)4 << 20)

enum td_blob_form { TD_FORM_PLAIN, TD_FORM_STORED, TD_FORM_STORED_OR_FAR, TD_FORM_ATLAS };

struct td_blob_request {
	struct td_digest digest;
	enum td_blob_form form;	     // to open
	struct td_digest debug_file; // to open an atlas; may be empty
	uint64_t offset;	     // to read
	size_t size;
};

static inline void td_wire_blob_request(struct td_wire *wire, struct td_blob_request *request)
{
	td_wire_digest(wire, &request->digest, TD_REQUIRED);
	td_wire_number(wire, &request->form, TD_FORM_ATLAS);
	td_wire_digest(wire, &request->debug_file, TD_OPTIONAL);
	td_wire_number(wire, &request->offset, INT64_MAX);
	td_wire_number(wire, &request->size, TD_MAX_FAR_READ_BYTES);
}
