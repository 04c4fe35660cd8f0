#include "store/modules.h"

#include "base/text.h"
#include "store/catalog/modules.h"
#include "store/core/damage.h"
#include "store/core/files.h"
#include "store/jobs/deletion.h"
#include "store/model/build_id.h"

static struct td_error *parse_id(const char *text, struct td_build_id *ret)
{
	if (td_build_id_parse(text, ret))
		return NULL;
	return td_error_new(TD_BAD_ARGUMENT,
			    "'%.64s' is not a build id, which is 1 to %d pairs of hex digits", text,
			    TD_BUILD_ID_MAX_BYTES);
}

// Leaves *ret alone if there is no such file.
static struct td_error *find(struct td_store *store, const char *build_id, enum td_module_role role,
			     struct td_digest *ret)
{
	struct td_build_id id;
	TD_TRY(parse_id(build_id, &id));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_find_module_file(&tx, id.hex, role, ret);
	return td_tx_commit(&tx);
}

struct td_error *td_store_has_module(struct td_store *store, const char *build_id,
				     enum td_module_role role, const struct td_digest *digest,
				     bool *ret)
{
	struct td_digest found = { 0 };
	TD_TRY(find(store, build_id, role, &found));
	*ret = digest ? td_text_equal(found.hex, digest->hex) : found.hex[0] != 0;
	// A client leaves out what the store has, so a damaged copy would never be replaced.
	return *ret ? td_store_is_sound(store, &found, ret) : NULL;
}

static struct td_error *require(struct td_store *store, const char *build_id,
				enum td_module_role role, struct td_digest *ret)
{
	*ret = (struct td_digest){ 0 };
	TD_TRY(find(store, build_id, role, ret));
	if (!ret->hex[0])
		return td_error_new(
			TD_NOT_FOUND,
			"no stored file has %s for the build id %s; POST /v1/modules adds one",
			role == TD_MODULE_EXECUTABLE ? "code" : "debug information", build_id);
	return NULL;
}

struct td_error *td_store_open_module(struct td_store *store, const char *build_id,
				      enum td_module_role role, struct td_stored_file *ret)
{
	struct td_digest digest;
	TD_TRY(require(store, build_id, role, &digest));
	for (;;) {
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_store_open_blob(store, &digest, ret);
		if (!err)
			return NULL;
		// It may have been deleted meanwhile.
		struct td_digest tried = digest;
		TD_TRY(require(store, build_id, role, &digest));
		if (td_text_equal(tried.hex, digest.hex))
			return TD_TAKE(err);
	}
}

struct td_error *td_store_list_posted_modules(struct td_store *store, struct td_page *page,
					      td_posted_module_visitor *visit, void *context)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_list_posted_modules(&tx, page, visit, context);
	return td_tx_commit(&tx);
}

static struct td_error *delete_module(struct td_store *store, const char *build_id)
{
	struct td_build_id id;
	TD_TRY(parse_id(build_id, &id));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	return td_store_commit_module_deletion(store, &tx, &id, NULL, NULL);
}

struct td_error *td_store_delete_module(struct td_store *store, const char *build_id)
{
	return td_store_with_reserve(store, delete_module, build_id);
}
