// The name and tags that a download carries, for the trace that an upload of it makes.
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "trace/bundle/fields.h"

// A bundle has them in its description. A copy of tracefs has this file at its top, and a dump
// has one beside it, whose name is its own with a dot and this added.
#define TD_LABELS_FILE "labels.json"

struct td_label {
	char *key, *value;
};

// Owns its strings. All zeroes is none.
struct td_labels {
	char *name; // or NULL
	TD_VEC(struct td_label) tags;
};

void td_labels_deinit(struct td_labels *labels);

// Both deal with the members "name" and "tags" of an object.
void td_labels_read(struct td_field object, struct td_labels *labels);
void td_labels_write(struct td_json *json, const struct td_labels *labels);

// Reads a whole document. Release `labels` even after a failure.
TD_MUST_USE struct td_error *td_labels_parse(struct td_bytes text, struct td_labels *labels);
