// Sending files to the bucket.
#pragma once

#include "store/blobs/blobs.h"
#include "store/blobs/s3/client.h"

// Sends, several at a time, those that it lacks of the files that `folder_fd` holds under their
// digests. They stay there.
TD_MUST_USE struct td_error *td_s3_put(struct td_s3 *s3, int folder_fd, const struct td_blob *list,
				       size_t count);

// Sends one, whatever the bucket has under its name.
TD_MUST_USE struct td_error *td_s3_send(struct td_s3 *s3, int folder_fd,
					const struct td_blob *blob);

// Sends one part of an upload, and aborts that. It takes what a blob takes, but leaves no version
// for Object Lock to keep. A store that only asks to slow down passes.
TD_MUST_USE struct td_error *td_s3_try_write(struct td_s3 *s3, long timeout_ms);
