// Reads tar and zip archives, with libarchive.
#pragma once

#include "trace/bundle/unpack/members.h"

bool td_archive_is_tar(struct td_bytes head);
bool td_archive_is_zip(struct td_bytes head);

// Both read the feed to its end. A cut or damaged archive is TD_INVALID.
TD_MUST_USE struct td_error *td_archive_read_tar(struct td_feed *feed, struct td_spool *spool,
						 struct td_members *members);
TD_MUST_USE struct td_error *td_archive_read_zip(struct td_feed *feed, struct td_spool *spool,
						 struct td_members *members);
