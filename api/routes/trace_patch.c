#include "api/routes/trace_patch.h"

#include "api/http/timestamp.h"

static struct td_error *refuse(const char *member, const char *wanted)
{
	return td_error_new(TD_BAD_ARGUMENT, "\"%s\" must be %s", member, wanted);
}

static struct td_error *read_tags(struct td_parsed_patch *parsed, struct json_object *tags)
{
	parsed->patch.clear_tags = !tags;
	if (!tags)
		return NULL;
	if (!json_object_is_type(tags, json_type_object))
		return refuse("tags",
			      "an object such as {\"branch\": \"main\"}, or null to remove all");
	json_object_object_foreach (tags, key, value) {
		if (value && !json_object_is_type(value, json_type_string))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"the tag \"%.80s\" must be a string, or null to remove it", key);
		TD_TRY(td_vec_push(&parsed->tags,
				   (struct td_tag){ key, json_object_get_string(value) }));
	}
	parsed->patch.tags = parsed->tags.items;
	parsed->patch.tag_count = parsed->tags.count;
	return NULL;
}

// JSON's null is a NULL `value`.
static struct td_error *read_member(struct td_parsed_patch *parsed, const char *key,
				    struct json_object *value)
{
	struct td_trace_patch *patch = &parsed->patch;
	const char *text =
		json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
	if (strcmp(key, "tags") == 0)
		return read_tags(parsed, value);
	if (strcmp(key, "name") == 0) {
		patch->name = text;
		return text ? NULL : refuse(key, "a string");
	}
	if (strcmp(key, "pinned") == 0) {
		patch->set_pinned = json_object_is_type(value, json_type_boolean);
		patch->pinned = json_object_get_boolean(value);
		return patch->set_pinned ? NULL : refuse(key, "true or false");
	}
	if (strcmp(key, "expiresAt") == 0) {
		patch->set_expiry =
			!value || (text && td_parse_future(text, &patch->expires_at_ms));
		return patch->set_expiry ?
			       NULL :
			       refuse(key,
				      "a time to come, with its zone, such as \"2999-01-31T09:30:00Z\", or null");
	}
	return td_error_new(
		TD_BAD_ARGUMENT,
		"\"%.80s\" cannot be changed: a patch takes name, tags, pinned, expiresAt", key);
}

struct td_error *td_parsed_patch_read(struct td_parsed_patch *parsed, struct json_object *body)
{
	json_object_object_foreach (body, key, value)
		TD_TRY(read_member(parsed, key, value));
	return NULL;
}

void td_parsed_patch_deinit(struct td_parsed_patch *parsed)
{
	td_vec_free(&parsed->tags);
}
