#include "service/client/offer.h"

#include "base/text.h"

#define MODULES_PATH "/v1/modules"

static struct td_error *hash_file(const struct td_files *files, const char *key,
				  struct td_digest *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, key, &fd));
	TD_CLEANUP(td_file_unmap) struct td_bytes bytes = { 0 };
	TD_TRY(td_file_map(fd, &bytes));
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	td_hash_update(hash, bytes.data, bytes.size);
	*ret = td_hash_finish(hash);
	return NULL;
}

static struct td_error *add_file(struct td_offer *offer, const char *build_id, const char *role,
				 char **slot)
{
	if (!build_id || !*slot)
		return NULL;
	struct td_offered_file file = { build_id, role, *slot, .slot = slot };
	TD_TRY(td_error_wrap(hash_file(offer->payload.files, file.key, &file.digest),
			     "cannot read %s", file.key));
	return td_vec_push(&offer->files, file);
}

static struct td_error *write_question(void *context, struct td_writer *out)
{
	const struct td_offer *offer = context;
	struct td_json json = { out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "files");
	td_vec_each (file, &offer->files) {
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "buildId", file->build_id);
		td_json_string(&json, "sha256", file->digest.hex);
		td_json_string(&json, "role", file->role);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static bool names(struct json_object *item, const struct td_offered_file *file)
{
	return td_text_equal(td_get_string(item, "buildId"), file->build_id) &&
	       td_text_equal(td_get_string(item, "sha256"), file->digest.hex) &&
	       td_text_equal(td_get_string(item, "role"), file->role);
}

// Sets each file's `is_missing`. The answer keeps the question's order.
static struct td_error *ask(struct td_offer *offer, struct td_client *client, unsigned retries)
{
	if (!offer->files.count)
		return NULL;
	struct td_body body = { write_question, offer };
	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_TRY(td_client_json(client, &(struct td_call){ MODULES_PATH "/missing", &body, retries },
			      &reply));
	struct json_object *missing = td_get_member(reply, "files", json_type_array);
	size_t next = 0, count = td_get_length(missing);
	td_vec_each (file, &offer->files) {
		file->is_missing =
			next < count && names(json_object_array_get_idx(missing, next), file);
		next += file->is_missing;
	}
	if (!missing || next < count)
		return td_client_not_tracedepot(client, TD_INVALID, "no list of missing files");
	return NULL;
}

struct td_error *td_offer_make(struct td_client *client, const struct td_payload *whole,
			       struct td_offer *offer)
{
	offer->payload = (struct td_payload){ .bundle = &offer->bundle,
					      .files = whole->files,
					      .fd = -1,
					      .loose_files = whole->loose_files };
	offer->bundle = *whole->bundle;
	memset(&offer->bundle.modules, 0, sizeof(offer->bundle.modules));
	td_vec_each (module, &whole->bundle->modules)
		TD_TRY(td_vec_push(&offer->bundle.modules, *module));
	td_vec_each (module, &offer->bundle.modules) {
		TD_TRY(add_file(offer, module->build_id, "executable", &module->file));
		TD_TRY(add_file(offer, module->build_id, "debuginfo", &module->debug_file));
	}
	memset(&offer->bundle.supplements, 0, sizeof(offer->bundle.supplements));
	td_vec_each (supplement, &whole->bundle->supplements)
		TD_TRY(td_vec_push(&offer->bundle.supplements, *supplement));
	// A perf.data has no description in which to name those that are left out.
	td_vec_each (supplement, &offer->bundle.supplements)
		if (!whole->loose_files)
			TD_TRY(add_file(offer, supplement->build_id, "debuginfo",
					&supplement->debug_file));

	// The upload has the retries, and reports any trouble that lasts.
	TD_CLEANUP(td_error_freep) struct td_error *unanswered = ask(offer, client, 0);
	size_t left_out = 0;
	td_vec_each (file, &offer->files)
		if (!unanswered && !file->is_missing) {
			*file->slot = NULL;
			offer->files.items[left_out++] = *file;
		}
	offer->files.count = left_out;
	return NULL;
}

static struct td_error *post_file(struct td_client *client, const struct td_files *files,
				  const char *key, unsigned retries)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, key, &fd));
	TD_AUTO_JSON struct json_object *reply = NULL;
	return td_payload_send(client, MODULES_PATH, &(struct td_payload){ .fd = fd }, retries,
			       &reply);
}

struct td_error *td_offer_complete(struct td_offer *offer, struct td_client *client,
				   unsigned retries)
{
	TD_TRY(ask(offer, client, retries));
	td_vec_each (file, &offer->files)
		if (file->is_missing)
			TD_TRY(td_error_wrap(
				post_file(client, offer->payload.files, file->key, retries),
				"cannot send %s", file->key));
	return NULL;
}

void td_offer_deinit(struct td_offer *offer)
{
	td_vec_free(&offer->bundle.modules);
	td_vec_free(&offer->bundle.supplements);
	td_vec_free(&offer->files);
}
