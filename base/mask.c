#include "base/mask.h"

#include "base/json_get.h"
#include "base/text.h"

static void places_deinit(struct td_secret_places *places)
{
	td_vec_free(&places->list);
}

static void keep_error(struct td_writer *out, struct td_error *err)
{
	if (out->error)
		td_error_free(err);
	else
		out->error = err;
}

// Gives NULL for a word without secrets. *next is the first place that is not in an earlier word.
static struct td_error *mask_word(const struct td_secret_places *places, size_t *next,
				  size_t number, const char *word, char **ret)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	size_t done = 0;
	for (; *next < places->list.count && places->list.items[*next].word == number; ++*next) {
		const struct td_secret_place *place = &places->list.items[*next];
		td_writef(&out, "%.*s" TD_MASK, (int)(place->start - done), word + done);
		done = place->end;
	}
	*ret = NULL;
	if (!done)
		return NULL;
	td_write_text(&out, word + done);
	TD_TRY(td_writer_finish(&out));
	TD_TRY_ALLOC(*ret, strdup(out.data));
	return NULL;
}

struct td_error *td_mask_words(char **words, size_t count)
{
	TD_CLEANUP(places_deinit) struct td_secret_places places = { 0 };
	TD_TRY(td_find_secrets(words, count, &places));
	for (size_t next = 0; next < places.list.count;) {
		size_t number = places.list.items[next].word;
		char *masked = NULL;
		TD_TRY(mask_word(&places, &next, number, words[number], &masked));
		free(words[number]);
		words[number] = masked;
	}
	return NULL;
}

char *td_masked(const char *word)
{
	TD_AUTO_FREE char *copy = strdup(word);
	TD_CLEANUP(td_error_freep) struct td_error *err = td_mask_words(&copy, 1);
	return err ? NULL : TD_TAKE(copy);
}

static struct td_error *write_words(struct td_json *json, char *const *words, size_t count)
{
	TD_CLEANUP(places_deinit) struct td_secret_places places = { 0 };
	TD_TRY(td_find_secrets(words, count, &places));
	for (size_t i = 0, next = 0; i < count; i++) {
		TD_AUTO_FREE char *masked = NULL;
		TD_TRY(mask_word(&places, &next, i, words[i], &masked));
		td_json_string(json, NULL, masked ?: words[i]);
	}
	return NULL;
}

void td_json_masked_words(struct td_json *json, const char *key, char *const *words, size_t count)
{
	td_json_begin_array(json, key);
	keep_error(json->out, write_words(json, words, count));
	td_json_end_array(json);
}

static struct td_error *write_object(struct td_json *json, const char *key, const char *text,
				     const char *member)
{
	TD_AUTO_JSON struct json_object *object = NULL;
	TD_TRY_ALLOC(object, json_tokener_parse(text));
	struct json_object *array = td_get_member(object, member, json_type_array);
	TD_AUTO_VEC TD_VEC(char *) words = { 0 };
	for (size_t i = 0; i < td_get_length(array); i++)
		TD_TRY(td_vec_push(&words, (char *)json_object_get_string(
						   json_object_array_get_idx(array, i))));
	TD_CLEANUP(places_deinit) struct td_secret_places places = { 0 };
	TD_TRY(td_find_secrets(words.items, words.count, &places));
	for (size_t next = 0; next < places.list.count;) {
		size_t number = places.list.items[next].word;
		struct json_object *word = json_object_array_get_idx(array, number);
		TD_AUTO_FREE char *masked = NULL;
		TD_TRY(mask_word(&places, &next, number, json_object_get_string(word), &masked));
		if (!json_object_set_string(word, masked))
			return td_error_no_memory();
	}
	if (places.list.count)
		TD_TRY_ALLOC(text, json_object_to_json_string_ext(object,
								  JSON_C_TO_STRING_NOSLASHESCAPE));
	td_json_raw(json, key, text);
	return NULL;
}

void td_json_raw_masked(struct td_json *json, const char *key, const char *object,
			const char *member)
{
	if (strstr(object, member))
		keep_error(json->out, write_object(json, key, object, member));
	else
		td_json_raw(json, key, object);
}

char *td_masked_log(const char *log)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	// "Command line", "Kernel command line" and "Unknown kernel command line parameters".
	for (const char *found; (found = strstr(log, "ommand line"));) {
		td_writef(&out, "%.*s", (int)(found - log), log);
		log = strchrnul(found, '\n');
		TD_AUTO_FREE char *line = strndup(found, (size_t)(log - found));
		TD_AUTO_FREE char *masked = line ? td_masked(line) : NULL;
		if (!masked)
			return NULL;
		td_writef(&out, "%s", masked);
	}
	td_writef(&out, "%s", log);
	TD_CLEANUP(td_error_freep) struct td_error *err = td_writer_finish(&out);
	return err ? NULL : strdup(out.data);
}
