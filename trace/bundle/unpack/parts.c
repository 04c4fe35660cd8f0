#include "trace/bundle/unpack/parts.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define CONTESTED 0

void td_parts_deinit(struct td_parts *parts)
{
	td_vec_each (part, &parts->list) {
		free(part->name);
		td_listing_deinit(&part->files);
	}
	td_vec_free(&parts->list);
}

struct td_error *td_listing_graft(struct td_listing *listing, const char *folder,
				  const struct td_listing *files)
{
	td_vec_each (entry, &files->entries) {
		TD_AUTO_FREE char *path = NULL;
		TD_TRY_ALLOC(path, td_format("%s/%s", folder, entry->path));
		TD_TRY(td_listing_add(listing, path, entry->key, entry->size));
	}
	return NULL;
}

static uint64_t hash_text(const char *text)
{
	return td_map_hash(text, strlen(text));
}

// `claims` has, for each name, its one claimant or else CONTESTED.
static struct td_error *stake(struct td_map *claims, const char *name, uint64_t claimant)
{
	uint32_t own = (uint32_t)(claimant % (TD_NONE - 1)) + 1;
	uint32_t earlier = td_map_get(claims, hash_text(name));
	return td_map_put(claims, hash_text(name),
			  earlier == TD_NONE || earlier == own ? own : CONTESTED);
}

static bool is_contested(const struct td_map *claims, const char *name)
{
	return td_map_get(claims, hash_text(name)) == CONTESTED;
}

static bool needs_folder(const struct td_map *paths, const struct td_unpacked_part *part)
{
	td_vec_each (entry, &part->files.entries)
		if (is_contested(paths, entry->path))
			return true;
	return false;
}

struct td_error *td_parts_merge(const struct td_parts *parts, struct td_listing *ret)
{
	TD_CLEANUP(td_map_free) struct td_map paths = { 0 };
	TD_CLEANUP(td_map_free) struct td_map names = { 0 };
	for (size_t i = 0; i < parts->list.count; i++) {
		const struct td_unpacked_part *part = &parts->list.items[i];
		TD_TRY(stake(&names, part->name, i));
		td_vec_each (entry, &part->files.entries)
			TD_TRY(stake(&paths, entry->path, hash_text(entry->key)));
	}
	for (size_t i = 0; i < parts->list.count; i++) {
		const struct td_unpacked_part *part = &parts->list.items[i];
		TD_AUTO_FREE char *numbered = NULL;
		TD_TRY_ALLOC(numbered, td_format("part-%zu", i + 1));
		bool has_name =
			part->is_archive && *part->name && !is_contested(&names, part->name);
		const char *folder = has_name ? part->name : numbered;
		TD_TRY(td_listing_graft(ret, needs_folder(&paths, part) ? folder : "",
					&part->files));
	}
	return NULL;
}
