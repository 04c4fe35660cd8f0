#include "api/http/asset.h"

#include "base/text.h"

const struct td_asset *td_asset_find(const char *path)
{
	for (const struct td_asset *asset = td_assets; asset->path; asset++)
		if (td_text_equal(asset->path, path))
			return asset;
	return NULL;
}
