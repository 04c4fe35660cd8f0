#include "trace/index/stack/nests.h"

#include <string.h>

#define MAX_TRANSFERS (1U << 21)
#define MIN_NEST_TRANSFERS 3

struct td_error *td_nests_init(struct td_nests *nests)
{
	*nests = (struct td_nests){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return td_slab_init(&nests->transfers, MAX_TRANSFERS * sizeof(struct td_transfer));
}

void td_nests_deinit(struct td_nests *nests)
{
	td_slab_deinit(&nests->transfers);
	td_map_free(&nests->by_hash);
}

// How many transfers the longest nest at `first` has.
static uint32_t measure(const struct td_transfer *first, const struct td_transfer *end)
{
	uint32_t count = 0, depth = 0;
	for (const struct td_transfer *next = first; next < end; next++) {
		enum td_exit exit = td_transfer_exit(next);
		if (td_exit_is_call(exit))
			depth++;
		else if (!depth || exit >= TD_EXIT_FAR_CALL)
			break;
		else if (exit == TD_EXIT_RETURN && !--depth)
			count = (uint32_t)(next + 1 - first);
	}
	return count;
}

// Equal nests get one place. Gives TD_NONE if there is no room.
static struct td_error *find_place(struct td_nests *nests, const struct td_transfer *first,
				   uint32_t count, uint32_t *ret)
{
	*ret = TD_NONE;
	if (count > MAX_TRANSFERS - nests->count)
		return NULL;
	TD_TRY(td_slab_ensure(&nests->transfers, (nests->count + count) * sizeof(*first)));
	struct td_transfer *all = nests->transfers.items, *copy = all + nests->count;
	uint64_t hash = 0;
	for (uint32_t i = 0; i < count; i++) {
		copy[i] = first[i];
		copy[i].when -= td_transfer_offset(first) << 8;
		hash = (hash ^ hash >> 32 ^ ((uint64_t)copy[i].when << 32 | copy[i].from)) *
		       0x9e3779b97f4a7c15;
	}
	for (; (*ret = td_map_get(&nests->by_hash, hash)) != TD_NONE; hash++) {
		if (*ret + count <= nests->count &&
		    memcmp(all + *ret, copy, count * sizeof(*copy)) == 0)
			return NULL;
	}
	*ret = nests->count;
	nests->count += count;
	return td_map_put(&nests->by_hash, hash, *ret);
}

struct td_error *td_nests_shorten(struct td_nests *nests, struct td_transfer *transfers,
				  size_t *count)
{
	struct td_transfer *out = transfers;
	for (const struct td_transfer *next = transfers, *end = next + *count; next < end;) {
		uint32_t length = measure(next, end), place = TD_NONE;
		if (length >= MIN_NEST_TRANSFERS) {
			pthread_mutex_lock(&nests->lock);
			struct td_error *err = find_place(nests, next, length, &place);
			pthread_mutex_unlock(&nests->lock);
			TD_TRY(err);
		}
		if (place == TD_NONE) {
			*out++ = *next++;
			continue;
		}
		*out++ = (struct td_transfer){ next->when | TD_EXIT_NEST, TD_FIRST_NEST + place,
					       length };
		next += length;
	}
	*count = (size_t)(out - transfers);
	return NULL;
}
