#include "api/routes/tags.h"

struct td_error *td_tag_list_add(struct td_tag_list *list, const char *text, enum td_tag_use use)
{
	if (list->count == TD_MAX_TAGS)
		return td_error_new(TD_BAD_ARGUMENT, "give %d tags at most", TD_MAX_TAGS);
	size_t length = strcspn(text, ":");
	// As a filter, "branch=main" would pass for a key and quietly match nothing.
	if (!length || (!text[length] && (use == TD_TAGS_TO_SET || strchr(text, '='))))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"tag\" must be KEY:VALUE, such as branch:main, not \"%.80s\"",
			text);
	struct td_tag *tag = &list->items[list->count];
	TD_TRY_ALLOC(tag->key, strndup(text, length));
	tag->value = text[length] ? text + length + 1 : NULL;
	list->count++;
	for (struct td_tag *other = list->items; use == TD_TAGS_TO_SET && other < tag; other++)
		if (strcmp(other->key, tag->key) == 0)
			return td_error_new(TD_BAD_ARGUMENT,
					    "the tag \"%.80s\" is repeated: a key has one value",
					    tag->key);
	return NULL;
}

struct td_error *td_tag_list_read(struct td_tag_list *list, struct json_object *args,
				  enum td_tag_use use)
{
	struct json_object *texts = td_get_member(args, "tag", json_type_array);
	for (size_t i = 0; i < td_get_length(texts); i++)
		TD_TRY(td_tag_list_add(
			list, json_object_get_string(json_object_array_get_idx(texts, i)), use));
	return NULL;
}

void td_tag_list_deinit(struct td_tag_list *list)
{
	while (list->count)
		free((char *)list->items[--list->count].key);
}
