#include "store/model/labels.h"

#include "base/text.h"
#include "base/writer.h"

static struct td_error *check_text(const char *what, const char *text, size_t max_bytes)
{
	if (!text)
		return NULL;
	if (!*text)
		return td_error_new(TD_BAD_ARGUMENT, "%s is empty", what);
	if (strlen(text) > max_bytes)
		return td_error_new(TD_BAD_ARGUMENT, "%s has %zu bytes, and the limit is %zu", what,
				    strlen(text), max_bytes);
	TD_AUTO_WRITER struct td_writer printable = { 0 };
	td_write_printable(&printable, text);
	TD_TRY(td_writer_finish(&printable));
	if (strcmp(printable.data, text) != 0)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"%s must be UTF-8 without control characters: see the '?' in \"%s\"", what,
			printable.data);
	return NULL;
}

struct td_error *td_labels_check(const char *name, const struct td_tag *tags, size_t tag_count)
{
	TD_TRY(check_text("the name", name, TD_MAX_NAME_BYTES));
	size_t set_count = 0;
	for (size_t i = 0; i < tag_count; i++) {
		const struct td_tag *tag = &tags[i];
		TD_TRY(check_text("a tag's key", tag->key, TD_MAX_TAG_KEY_BYTES));
		if (strchr(tag->key, ':'))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"the tag key \"%s\" has a colon, which ends a key in filters",
				tag->key);
		if (tag->value && *tag->value)
			TD_TRY(check_text("a tag's value", tag->value, TD_MAX_TAG_VALUE_BYTES));
		set_count += tag->value != NULL;
	}
	return td_tag_count_check(set_count);
}

struct td_error *td_idempotency_key_check(const char *key)
{
	return check_text("the Idempotency-Key", key, TD_MAX_IDEMPOTENCY_KEY_BYTES);
}

struct td_error *td_tag_count_check(size_t count)
{
	if (count > TD_MAX_TAGS)
		return td_error_new(TD_BAD_ARGUMENT, "a trace may have %d tags at most",
				    TD_MAX_TAGS);
	return NULL;
}

struct td_error *td_labels_format(const struct td_trace_record *record, char **ret)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { .out = &out, .pretty = true };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "name", record->name);
	td_json_begin_object(&json, "tags");
	td_vec_each (tag, &record->tags) {
		td_json_key(&json, tag->key);
		td_json_string(&json, NULL, tag->value);
	}
	td_json_end_object(&json);
	td_json_end_object(&json);
	TD_TRY(td_writer_finish(&out));
	*ret = TD_TAKE(out.data);
	return NULL;
}

static struct td_error *inherit_tag(struct td_trace_record *record, const struct td_label *label)
{
	td_vec_each (tag, &record->tags)
		if (td_text_equal(tag->key, label->key))
			return NULL;
	TD_TRY(td_tag_count_check(record->tags.count + 1));
	TD_TRY(td_vec_resize(&record->tags, record->tags.count + 1));
	TD_TRY_ALLOC(td_vec_last(&record->tags)->key, strdup(label->key));
	TD_TRY_ALLOC(td_vec_last(&record->tags)->value, strdup(label->value));
	return NULL;
}

static struct td_error *inherit(struct td_trace_record *record, const struct td_labels *labels)
{
	if (!record->name && labels->name)
		TD_TRY_ALLOC(record->name, strdup(labels->name));
	td_vec_each (label, &labels->tags)
		TD_TRY(inherit_tag(record, label));
	return td_labels_check(record->name, record->tags.items, record->tags.count);
}

struct td_error *td_labels_inherit(struct td_trace_record *record, const struct td_labels *labels)
{
	struct td_error *err = inherit(record, labels);
	if (err && err->code == TD_BAD_ARGUMENT)
		err->code = TD_INVALID;
	return td_error_wrap(err, "the name and tags within the upload");
}

char *td_name_from(const char *text)
{
	TD_AUTO_FREE char *cut = strndup(text, TD_MAX_NAME_BYTES);
	if (!cut)
		return NULL;
	TD_AUTO_WRITER struct td_writer name = { 0 };
	td_write_printable(&name, *cut ? cut : "trace");
	TD_CLEANUP(td_error_freep) struct td_error *err = td_writer_finish(&name);
	return err ? NULL : TD_TAKE(name.data);
}
