#include "trace/bundle/claims.h"

#include <string.h>

#include "base/text.h"

static struct td_error *match_path(struct td_claims *claims, const char *path, struct td_match *ret,
				   struct td_claim **ret_claim)
{
	const struct td_listing *listing = claims->listing;
	if (!claims->list.count)
		TD_TRY(td_vec_resize(&claims->list, listing->entries.count));
	TD_TRY(td_listing_match(listing, claims->origin, path, ret));
	*ret_claim = ret->entry ? &claims->list.items[ret->entry - listing->entries.items] : NULL;
	return NULL;
}

struct td_error *td_claims_stake(struct td_claims *claims, const char *path)
{
	struct td_match match;
	struct td_claim *claim = NULL;
	if (path)
		TD_TRY(match_path(claims, path, &match, &claim));
	if (!claim || match.rival || match.quality < claim->quality)
		return NULL;
	if (match.quality == claim->quality) {
		claim->is_contested |=
			match.quality != TD_EXACT && !td_text_equal(path, claim->path);
		return NULL;
	}
	free(claim->path);
	*claim = (struct td_claim){ match.quality };
	TD_TRY_ALLOC(claim->path, strdup(path));
	return NULL;
}

struct td_error *td_claims_locate(struct td_claims *claims, const char *path,
				  struct td_path_place *ret)
{
	struct td_match match;
	struct td_claim *claim;
	TD_TRY(match_path(claims, path, &match, &claim));
	if (!claim)
		return NULL;
	if (match.rival) {
		TD_TRY_ALLOC(ret->doubt,
			     td_format("\"%s\" fits several files, such as \"%s\" and \"%s\"", path,
				       match.entry->path, match.rival->path));
	} else if (match.quality == claim->quality && claim->is_contested) {
		TD_TRY_ALLOC(ret->doubt, td_format("\"%s\" and another path both fit only \"%s\"",
						   path, match.entry->path));
	} else if (match.quality == claim->quality) {
		TD_TRY_ALLOC(ret->key, strdup(match.entry->key));
		ret->by_tail = match.quality == TD_EXACT ? NULL : match.entry;
	}
	return NULL;
}

void td_claims_deinit(struct td_claims *claims)
{
	td_vec_each (claim, &claims->list)
		free(claim->path);
	td_vec_free(&claims->list);
}

void td_path_place_deinit(struct td_path_place *place)
{
	free(place->key);
	free(place->doubt);
}
