#include "trace/bundle/patch_file.h"

#define MAGIC "TDPATCH1"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)

struct header {
	uint64_t pid, tsc, address, length;
	uint64_t size; // of the bytes that follow: `length`, or 0
};

static int compare_patches(const struct td_patch *a, const struct td_patch *b)
{
	return TD_COMPARE(a->pid, b->pid) ?: TD_COMPARE(a->tsc, b->tsc);
}

// Returns what is wrong with it, or NULL.
static const char *read_patch(struct td_bytes rest, struct td_patch *ret)
{
	struct header header;
	if (rest.size < sizeof(header))
		return "is cut short";
	memcpy(&header, rest.data, sizeof(header));
	if (!header.length || header.length > UINT64_MAX - header.address)
		return "is empty, or runs past 2^64";
	if (header.size && header.size != header.length)
		return "has a size that is neither its length nor 0";
	if (header.size > rest.size - sizeof(header))
		return "is cut short";
	*ret = (struct td_patch){ .pid = header.pid,
				  .tsc = header.tsc,
				  .address = header.address,
				  .length = header.length,
				  .bytes = header.size ? rest.data + sizeof(header) : NULL };
	return NULL;
}

struct td_error *td_patch_file_read(struct td_bytes file, struct td_patch_list *list)
{
	if (file.size < MAGIC_BYTES || memcmp(file.data, MAGIC, MAGIC_BYTES) != 0)
		return td_error_new(TD_INVALID, "a file of patches must begin with " MAGIC);
	for (size_t offset = MAGIC_BYTES; offset < file.size;) {
		if (list->count == TD_MAX_PATCHES)
			return td_error_new(TD_INVALID, "there are more than %u patches",
					    TD_MAX_PATCHES);
		struct td_patch patch = { 0 };
		const char *fault = read_patch(
			(struct td_bytes){ file.data + offset, file.size - offset }, &patch);
		if (!fault && list->count && compare_patches(td_vec_last(list), &patch) > 0)
			fault = "is out of order: sort them by pid, and then by time";
		if (fault)
			return td_error_new(TD_INVALID, "the patch at offset %zu %s", offset,
					    fault);
		TD_TRY(td_vec_push(list, patch));
		offset += sizeof(struct header) + (patch.bytes ? patch.length : 0);
	}
	return NULL;
}

static int compare_places(const void *left, const void *right)
{
	const struct td_patch *a = *(const struct td_patch *const *)left;
	const struct td_patch *b = *(const struct td_patch *const *)right;
	return compare_patches(a, b) ?: TD_COMPARE(a, b);
}

struct td_error *td_patch_file_write(const struct td_patch_list *list, struct td_writer *out)
{
	TD_AUTO_VEC TD_VEC(const struct td_patch *) sorted = { 0 };
	td_vec_each (patch, list)
		TD_TRY(td_vec_push(&sorted, patch));
	td_vec_sort(&sorted, compare_places);
	td_write_text(out, MAGIC);
	td_vec_each (place, &sorted) {
		const struct td_patch *patch = *place;
		struct header header = { .pid = patch->pid,
					 .tsc = patch->tsc,
					 .address = patch->address,
					 .length = patch->length,
					 .size = patch->bytes ? patch->length : 0 };
		td_write(out, &header, sizeof(header));
		if (patch->bytes)
			td_write(out, patch->bytes, patch->length);
	}
	return td_writer_finish(out);
}
