// Streams files as an archive.
#pragma once

#include "base/file.h"
#include "base/writer.h"

enum td_archive_format {
	TD_TAR,
	TD_TAR_GZ,
	TD_TAR_ZST,
	TD_ZIP,
	TD_TAR_ZST_FAST, // keeps up with a fast network
};

// Where files go, one after the other.
struct td_pack_target {
	struct td_error *(*begin)(void *context, const char *path, uint64_t size);
	struct td_error *(*write)(void *context, const void *data, size_t size);
	void *context;
};

// Adds a whole file.
TD_MUST_USE struct td_error *td_pack_bytes(const struct td_pack_target *target, const char *path,
					   struct td_bytes bytes);

typedef struct td_error *td_pack_filler(const struct td_pack_target *target, const void *context);

// The archive holds what `fill` adds. If that fails, it is left without its end. The caller
// finishes `out`.
TD_MUST_USE struct td_error *td_pack(enum td_archive_format format, td_pack_filler *fill,
				     const void *context, struct td_writer *out);
