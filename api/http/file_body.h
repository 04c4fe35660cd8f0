// The body of a reply that is a stored file. A packed one is unpacked as it is sent.
#pragma once

#include "api/http/range.h"
#include "base/hash.h"

struct MHD_Response;

// The range is of the plain content. Sets *fd to -1 if it takes it.
TD_MUST_USE struct td_error *td_file_body_respond(int *fd, const struct td_digest *digest,
						  struct td_range range, struct MHD_Response **ret);
