// What a bundle keeps for a person who reads the run: its output, its memory, and the project's
// source. Decoding needs none of it. docs/bundles.md has the members of trace.json.
#pragma once

#include "base/json.h"
#include "base/vec.h"
#include "trace/bundle/recording.h"

// A bundle that is past one of these is refused, so a recorder must stay within them.
#define TD_MAX_SOURCES 10000
#define TD_MAX_SOURCE_BYTES ((uint64_t)8 << 20)
#define TD_MAX_ALL_SOURCES_BYTES ((uint64_t)256 << 20)
#define TD_MAX_PATTERNS 256 // in each list

// Why a file may not be the text that was compiled.
enum td_staleness {
	TD_SOURCE_FRESH,   // nothing says so
	TD_SOURCE_NEWER,   // it was changed after the build
	TD_SOURCE_DIFFERS, // it does not have the checksum that DWARF gives
};

struct td_source_file {
	char *path; // as the debug information names it; no two are equal
	char *file; // a key for td_files
	enum td_staleness staleness;
};

struct td_project {
	char *root;			  // on the traced host, or NULL
	struct td_word_list own, not_own; // patterns of paths
};

struct td_core_file {
	uint64_t pid;
	char *file; // a key: see core/core.h
};

// Owns its strings and arrays. All zeroes is none.
struct td_attachments {
	char *output_file; // a key, or NULL: see output_file.h
	TD_VEC(struct td_source_file) sources;
	struct td_project project;
	TD_VEC(struct td_core_file) cores; // these hold secrets; no two are of one process
};

void td_attachments_deinit(struct td_attachments *attachments);
bool td_attachments_are_empty(const struct td_attachments *attachments);

// "newer" or "differs", and NULL for a fresh file.
const char *td_staleness_name(enum td_staleness staleness);

// Gives what a description has in place of the key at this address.
typedef const char *td_key_namer(void *context, char *const *key);

// Writes them as members of the description's "tracedepot" object.
void td_attachments_write(struct td_json *json, const struct td_attachments *attachments,
			  td_key_namer *name, void *context);
