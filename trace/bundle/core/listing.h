// The member "memory" of a description, which lists a bundle's core files.
#pragma once

#include "trace/bundle/reader.h"

void td_cores_write(struct td_json *json, const struct td_attachments *attachments,
		    td_key_namer *name, void *context);
void td_cores_read(struct td_reader *reader, struct td_field array);

// For the file that `use` names. What is wrong with it is TD_INVALID.
TD_MUST_USE struct td_error *td_cores_check(const struct td_reader *reader,
					    const struct td_data_use *use, struct td_bytes file,
					    bool is_outside);
// Forgets those whose file was not found. Whether the bundle has memory is not the description's to
// say, so this sets that too.
void td_cores_settle(struct td_bundle *bundle);
