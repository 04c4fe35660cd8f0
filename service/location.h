// The options that say where a repository is.
#pragma once

#include "service/options.h"
#include "store/model/location.h"

#define TD_CATALOG_OPTION                                                                   \
	{                                                                                   \
		"catalog", "URL", "a cluster's catalog, as postgresql://USER@HOST/DATABASE" \
	}

#define TD_BLOBS_OPTION                                                      \
	{                                                                    \
		"blobs", "URL", "a cluster's blobs, as s3://BUCKET[/PREFIX]" \
	}

// The result borrows from `arguments`.
TD_MUST_USE struct td_error *td_option_location(const struct td_arguments *arguments,
						struct td_location *ret);
// The same for a command that needs the blobs too.
TD_MUST_USE struct td_error *td_option_location_with_blobs(const struct td_arguments *arguments,
							   struct td_location *ret);
