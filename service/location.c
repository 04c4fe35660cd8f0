#include "service/location.h"

struct td_error *td_option_location(const struct td_arguments *arguments, struct td_location *ret)
{
	*ret = (struct td_location){ .catalog_url = td_option_text(arguments, "catalog") };
	return td_option_data_folder(arguments, &ret->data_path);
}

struct td_error *td_option_location_with_blobs(const struct td_arguments *arguments,
					       struct td_location *ret)
{
	TD_TRY(td_option_location(arguments, ret));
	ret->blobs_url = td_option_text(arguments, "blobs");
	if (!ret->catalog_url != !ret->blobs_url)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--catalog and --blobs go together: give both for a cluster, or "
			"neither to keep everything in the data folder");
	return NULL;
}
