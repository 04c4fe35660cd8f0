#include "trace/bundle/unpack/members.h"

#include <string.h>

#include "base/text.h"

#define MAX_LINK_HOPS 40 // as in Linux

static void member_deinit(struct td_member *member)
{
	free(member->path);
	free(member->target);
}

void td_members_deinit(struct td_members *members)
{
	td_vec_each (member, &members->list)
		member_deinit(member);
	td_vec_free(&members->list);
	td_map_free(&members->by_path);
	free(members->replaced.first_path);
	free(members->dangling.first_path);
}

static struct td_error *note(struct td_oddity *oddity, const char *name)
{
	if (!oddity->count++)
		TD_TRY_ALLOC(oddity->first_path, td_path_clean("", name, NULL));
	return NULL;
}

// *ret_slot is the path's key in the map, or the one that it would get.
static struct td_member *find(const struct td_members *members, const char *path,
			      uint64_t *ret_slot)
{
	for (*ret_slot = td_map_hash(path, strlen(path));; ++*ret_slot) {
		uint32_t index = td_map_get(&members->by_path, *ret_slot);
		if (index == TD_NONE)
			return NULL;
		if (td_text_equal(members->list.items[index].path, path))
			return &members->list.items[index];
	}
}

static struct td_error *add(struct td_members *members, const char *name, const char *target,
			    struct td_spooled file)
{
	TD_CLEANUP(member_deinit) struct td_member member = { .file = file };
	TD_TRY_ALLOC(member.path, td_path_clean("", name, NULL));
	if (target)
		TD_TRY_ALLOC(member.target, strdup(target));
	uint64_t slot;
	struct td_member *earlier = find(members, member.path, &slot);
	if (earlier) {
		if (!td_text_equal(earlier->target, target) ||
		    !td_text_equal(earlier->file.digest.hex, file.digest.hex))
			TD_TRY(note(&members->replaced, name));
		member_deinit(earlier);
		*earlier = member;
	} else {
		TD_TRY(td_vec_push(&members->list, member));
	}
	member = (struct td_member){ 0 };
	return earlier ? NULL :
			 td_map_put(&members->by_path, slot, (uint32_t)members->list.count - 1);
}

struct td_error *td_members_add_file(struct td_members *members, const char *name,
				     const struct td_spooled *file)
{
	return add(members, name, NULL, *file);
}

struct td_error *td_members_add_hard_link(struct td_members *members, const char *name,
					  const char *target)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_path_clean("", target, NULL));
	uint64_t slot;
	const struct td_member *original = find(members, path, &slot);
	return original ? add(members, name, original->target, original->file) :
			  note(&members->dangling, name);
}

struct td_error *td_members_add_symlink(struct td_members *members, const char *name,
					const char *target)
{
	TD_AUTO_FREE char *origin = NULL;
	TD_AUTO_FREE char *path = NULL;
	bool escapes;
	TD_TRY_ALLOC(origin, td_path_clean("", name, NULL));
	TD_TRY_ALLOC(path, td_path_clean(origin, target, &escapes));
	// No clean path is "..", so such a link leads nowhere.
	return add(members, name, escapes ? ".." : path, (struct td_spooled){ 0 });
}

static const struct td_member *follow(const struct td_members *members,
				      const struct td_member *member)
{
	uint64_t slot;
	for (int hops = 0; member && member->target; hops++)
		member = hops < MAX_LINK_HOPS ? find(members, member->target, &slot) : NULL;
	return member;
}

static struct td_error *warn(struct td_warnings *warnings, const struct td_oddity *oddity,
			     const char *code, const char *text)
{
	if (oddity->count > 1)
		return td_warn(warnings, code, "\"%s\" %s (and %zu more like it)",
			       oddity->first_path, text, oddity->count - 1);
	return oddity->count ? td_warn(warnings, code, "\"%s\" %s", oddity->first_path, text) :
			       NULL;
}

struct td_error *td_members_list(struct td_members *members, struct td_listing *listing,
				 struct td_warnings *warnings)
{
	td_vec_each (member, &members->list) {
		const struct td_member *end = follow(members, member);
		if (end)
			TD_TRY(td_listing_add(listing, member->path, end->file.digest.hex,
					      end->file.size));
		else if (!strstr(member->path, ".build-id/")) // perf's lead to folders
			TD_TRY(note(&members->dangling, member->path));
	}
	TD_TRY(warn(warnings, &members->replaced, "duplicate-name",
		    "is in the archive more than once, and the last one was used"));
	return warn(
		warnings, &members->dangling, "skipped-link",
		"is a link to no file in the archive, and was left out; tar -h packs what links lead to");
}
