#include "trace/pt/patches.h"

#include "base/search.h"

static size_t bounds_up_to(const struct td_patches *patches, uint64_t address)
{
	return td_count_leading(i, patches->bounds.count, patches->bounds.items[i] <= address);
}

static int compare_bounds(const void *a, const void *b)
{
	return TD_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct td_error *list_bounds(struct td_patches *patches)
{
	__auto_type bounds = &patches->bounds;
	td_vec_each (patch, &patches->list) {
		TD_TRY(td_vec_push(bounds, patch->address));
		TD_TRY(td_vec_push(bounds, patch->address + patch->length));
	}
	td_vec_sort(bounds, compare_bounds);
	size_t kept = 0;
	td_vec_each (bound, bounds)
		if (!kept || *bound != bounds->items[kept - 1])
			bounds->items[kept++] = *bound;
	bounds->count = kept;
	return NULL;
}

// The cells of a patch, from `first` to before `end`.
struct reach {
	size_t first, end;
};

static struct td_error *mark_patched(struct td_patches *patches, const struct reach *reaches)
{
	TD_AUTO_VEC TD_VEC(size_t) furthest = { 0 }; // of the patches that begin at each cell
	TD_TRY(td_vec_resize(&furthest, patches->bounds.count));
	TD_TRY(td_vec_resize(&patches->are_patched, patches->bounds.count));
	for (size_t i = 0; i < patches->list.count; i++) {
		size_t *end = &furthest.items[reaches[i].first];
		if (patches->list.items[i].bytes)
			*end = TD_MAX(*end, reaches[i].end);
	}
	for (size_t cell = 0, end = 0; cell < furthest.count; cell++) {
		end = TD_MAX(end, furthest.items[cell]);
		patches->are_patched.items[cell] = cell < end;
	}
	return NULL;
}

// Counts the patch while `members` is empty. After that, puts it before the node's others.
static void enter(struct td_patches *patches, size_t node, uint32_t patch)
{
	if (patches->members.count)
		patches->members.items[--patches->starts.items[node]] = patch;
	else
		patches->starts.items[node]++;
}

// Node n has the children 2n and 2n + 1, and the cells are the last half of the nodes.
static void enter_all(struct td_patches *patches, const struct reach *reaches)
{
	for (uint32_t patch = (uint32_t)patches->list.count; patch--;) {
		size_t low = patches->bounds.count + reaches[patch].first;
		size_t high = patches->bounds.count + reaches[patch].end;
		for (; low < high; low /= 2, high /= 2) {
			if (low & 1)
				enter(patches, low++, patch);
			if (high & 1)
				enter(patches, --high, patch);
		}
	}
}

struct td_error *td_patches_load(struct td_patches *patches, struct td_bytes file)
{
	TD_TRY(td_patch_file_read(file, &patches->list));
	if (!patches->list.count)
		return NULL;
	TD_TRY(list_bounds(patches));
	TD_AUTO_VEC TD_VEC(struct reach) reaches = { 0 };
	TD_TRY(td_vec_resize(&reaches, patches->list.count));
	for (size_t i = 0; i < reaches.count; i++) {
		const struct td_patch *patch = &patches->list.items[i];
		reaches.items[i].first = bounds_up_to(patches, patch->address) - 1;
		reaches.items[i].end = bounds_up_to(patches, patch->address + patch->length) - 1;
	}
	TD_TRY(mark_patched(patches, reaches.items));

	TD_TRY(td_vec_resize(&patches->starts, 2 * patches->bounds.count + 1));
	enter_all(patches, reaches.items);
	for (size_t node = 1; node < patches->starts.count; node++)
		patches->starts.items[node] += patches->starts.items[node - 1];
	TD_TRY(td_vec_resize(&patches->members, *td_vec_last(&patches->starts)));
	enter_all(patches, reaches.items);
	return NULL;
}

void td_patches_deinit(struct td_patches *patches)
{
	td_vec_free(&patches->list);
	td_vec_free(&patches->bounds);
	td_vec_free(&patches->are_patched);
	td_vec_free(&patches->starts);
	td_vec_free(&patches->members);
}

struct td_patch_history td_patches_history(const struct td_patches *patches, uint64_t pid,
					   uint64_t tsc)
{
	const struct td_patch *all = patches->list.items;
	size_t first = td_count_leading(i, patches->list.count, all[i].pid < pid);
	size_t end = td_count_leading(i, patches->list.count,
				      i < first || (all[i].pid == pid && all[i].tsc <= tsc));
	return first < end ? (struct td_patch_history){ (uint32_t)first, (uint32_t)end } :
			     (struct td_patch_history){ 0 };
}

uint32_t td_patches_find(const struct td_patches *patches, struct td_patch_history history,
			 uint64_t address)
{
	size_t passed = history.end ? bounds_up_to(patches, address) : 0;
	if (!passed || !patches->are_patched.items[passed - 1])
		return TD_NONE;
	uint32_t end = 0; // one more than the best so far
	for (size_t node = patches->bounds.count + passed - 1; node; node /= 2) {
		const size_t *start = &patches->starts.items[node];
		const uint32_t *members = patches->members.items + *start;
		size_t begun = td_count_leading(i, start[1] - *start, members[i] < history.end);
		if (begun)
			end = TD_MAX(end, members[begun - 1] + 1);
	}
	return end > history.first ? end - 1 : TD_NONE;
}

struct td_patch_cell td_patches_cell(const struct td_patches *patches, uint64_t address)
{
	size_t passed = bounds_up_to(patches, address);
	return (struct td_patch_cell){
		.start = passed ? patches->bounds.items[passed - 1] : 0,
		.end = passed < patches->bounds.count ? patches->bounds.items[passed] : UINT64_MAX,
		.is_patched = passed && patches->are_patched.items[passed - 1],
	};
}
