#include "store/modules.h"

#include "store/build_id.h"
#include "store/catalog/modules.h"
#include "store/private.h"

// Leaves *ret alone if there is no such file.
static struct td_error *find(struct td_store *store, const char *build_id, enum td_module_role role,
			     struct td_digest *ret)
{
	struct td_build_id id;
	if (!td_build_id_parse(build_id, &id))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"'%.64s' is not a build id, which is 1 to %d pairs of hex digits", build_id,
			TD_BUILD_ID_MAX_BYTES);
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_find_module_file(&tx, id.hex, role, ret);
	return td_tx_commit(&tx);
}

struct td_error *td_store_has_module(struct td_store *store, const char *build_id,
				     enum td_module_role role, bool *ret)
{
	struct td_digest digest = { 0 };
	TD_TRY(find(store, build_id, role, &digest));
	*ret = digest.hex[0] != 0;
	return NULL;
}

struct td_error *td_store_open_module(struct td_store *store, const char *build_id,
				      enum td_module_role role, struct td_stored_file *ret)
{
	struct td_digest digest = { 0 };
	TD_TRY(find(store, build_id, role, &digest));
	if (!digest.hex[0])
		return td_error_new(
			TD_NOT_FOUND,
			"no stored file has %s for the build id %s; POST /v1/modules adds one",
			role == TD_MODULE_EXECUTABLE ? "code" : "debug information", build_id);
	return td_store_open_blob(store, &digest, ret);
}
