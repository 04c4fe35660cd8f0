#include "trace/bundle/labels.h"

#include <string.h>

#include "base/number.h"
#include "trace/bundle/document.h"

#define MAX_DOCUMENT_BYTES (1 << 20)
#define MAX_CONTAINERS 1000

void td_labels_deinit(struct td_labels *labels)
{
	free(TD_TAKE(labels->name));
	td_vec_each (tag, &labels->tags) {
		free(tag->key);
		free(tag->value);
	}
	td_vec_free(&labels->tags);
}

static struct td_error *add_tag(struct td_labels *labels, const char *key, const char *value)
{
	TD_TRY(td_vec_resize(&labels->tags, labels->tags.count + 1));
	TD_TRY_ALLOC(td_vec_last(&labels->tags)->key, strdup(key));
	TD_TRY_ALLOC(td_vec_last(&labels->tags)->value, strdup(value));
	return NULL;
}

void td_labels_read(struct td_field object, struct td_labels *labels)
{
	labels->name = td_field_copy(td_field_optional(object, "name"));
	struct td_field tags = td_field_object(td_field_optional(object, "tags"));
	if (!tags.value)
		return;
	json_object_object_foreach (tags.value, key, value) {
		// A pointer has no room for a user's key, so a fault is that of the object.
		const char *text =
			td_field_text((struct td_field){ tags.faults, value, tags.pointer });
		if (text)
			td_faults_ok(tags.faults, add_tag(labels, key, text));
	}
}

void td_labels_write(struct td_json *json, const struct td_labels *labels)
{
	if (labels->name)
		td_json_string(json, "name", labels->name);
	if (!labels->tags.count)
		return;
	td_json_begin_object(json, "tags");
	td_vec_each (tag, &labels->tags) {
		td_json_key(json, tag->key);
		td_json_string(json, NULL, tag->value);
	}
	td_json_end_object(json);
}

struct td_error *td_labels_parse(struct td_bytes text, struct td_labels *labels)
{
	if (text.size > MAX_DOCUMENT_BYTES)
		return td_error_new(TD_TOO_LARGE,
				    "it is larger than %s, the limit for a name and tags",
				    td_format_size(MAX_DOCUMENT_BYTES).text);
	TD_AUTO_JSON struct json_object *root = NULL;
	TD_TRY(td_document_parse(text, MAX_CONTAINERS, &root));
	TD_CLEANUP(td_faults_deinit) struct td_faults faults = { 0 };
	td_labels_read(td_field_object((struct td_field){ &faults, root }), labels);
	return td_faults_finish(&faults);
}
