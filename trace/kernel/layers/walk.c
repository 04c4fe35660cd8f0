#include "trace/kernel/layers/walk.h"

#include "trace/kernel/dump/reader.h"

// How a maple tree packs a node's address and type into a word. These are macros in the kernel.
#define MAPLE_NODE_MASK 0xfful
#define MAPLE_TYPE(entry) ((entry) >> 3 & 0xf)
#define MAPLE_HEIGHT_MAX 31
#define IS_INTERNAL(entry) (((entry)&3) == 2)

static struct td_error *too_many(size_t limit)
{
	return td_error_new(TD_TOO_LARGE, "it has more than %zu items", limit);
}

// A node counts only if it points back, so that a stray pointer is not taken for an item.
static struct td_error *follow(struct td_dump *dump, const struct td_list *list, bool is_backwards,
			       struct td_addresses *ret)
{
	struct td_dump_reader reader = { dump };
	struct td_list_walk walk =
		(is_backwards ? td_dump_reader_list_backwards :
				td_dump_reader_list)(&reader, list->head, list->link, list->limit);
	const char *back = is_backwards ? "list_head.next" : "list_head.prev";
	for (uint64_t last = walk.node; td_dump_reader_next(&reader, &walk); last = walk.node) {
		if (td_dump_reader_get(&reader, walk.node, back) != last ||
		    td_map_get(list->seen, walk.node) != TD_NONE) {
			td_error_free(reader.error);
			return td_error_new(TD_INVALID, "it is broken at %#lx", last);
		}
		if (list->seen->count >= list->limit)
			return too_many(list->limit);
		TD_TRY(td_map_put(list->seen, walk.node, 0));
		TD_TRY(td_vec_push(ret, walk.entry));
	}
	return td_dump_reader_finish(&reader);
}

struct td_error *td_walk_list(struct td_dump *dump, const struct td_list *list,
			      struct td_addresses *ret)
{
	struct td_error *err = follow(dump, list, false, ret);
	if (err)
		td_error_free(follow(dump, list, true, ret));
	return err;
}

struct maple_walk {
	struct td_dump_reader reader;
	uint64_t leaf_type, range_type, arange_type;
	size_t limit;
	struct td_map seen;
	struct td_addresses *entries;
};

static struct td_error *add_entry(struct maple_walk *walk, uint64_t entry)
{
	if (!entry || IS_INTERNAL(entry))
		return NULL;
	if (walk->entries->count >= walk->limit)
		return too_many(walk->limit);
	return td_vec_push(walk->entries, entry);
}

// Slot N ends at pivot N, and the last at `max`. What follows the slot that ends at `max` is stale.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAPLE_HEIGHT_MAX
static struct td_error *visit(struct maple_walk *walk, uint64_t entry, uint64_t max, unsigned depth)
{
	struct td_dump_reader *reader = &walk->reader;
	uint64_t node = entry & ~MAPLE_NODE_MASK, type = MAPLE_TYPE(entry);
	if (depth > MAPLE_HEIGHT_MAX || td_map_get(&walk->seen, node) != TD_NONE ||
	    (type != walk->leaf_type && type != walk->range_type && type != walk->arange_type))
		return td_error_new(TD_INVALID, "the tree is broken at %#lx", node);
	if (walk->seen.count >= walk->limit)
		return too_many(walk->limit);
	TD_TRY(td_map_put(&walk->seen, node, 0));

	bool has_gaps = type == walk->arange_type;
	struct td_dump_member pivots = td_dump_reader_member(
		reader, has_gaps ? "maple_arange_64.pivot" : "maple_range_64.pivot");
	uint64_t slots = node + td_dump_reader_offset(reader, has_gaps ? "maple_arange_64.slot" :
									 "maple_range_64.slot");
	uint64_t size = TD_MIN(pivots.size, MAPLE_NODE_MASK);
	for (uint64_t at = 0;; at += sizeof(uint64_t)) {
		uint64_t last =
			at < size ? td_dump_reader_u64(reader, node + pivots.offset + at) : max;
		uint64_t slot = td_dump_reader_u64(reader, slots + at);
		TD_TRY(td_dump_reader_finish(reader));
		if (at && !last)
			last = max;
		TD_TRY(type == walk->leaf_type ? add_entry(walk, slot) :
						 visit(walk, slot, last, depth + 1));
		if (last >= max)
			return NULL;
	}
}

struct td_error *td_walk_maple_tree(struct td_dump *dump, uint64_t tree, size_t limit,
				    struct td_addresses *ret)
{
	struct maple_walk walk = { { dump }, .limit = limit, .entries = ret };
	walk.leaf_type = td_dump_reader_enum(&walk.reader, "maple_leaf_64");
	walk.range_type = td_dump_reader_enum(&walk.reader, "maple_range_64");
	walk.arange_type = td_dump_reader_enum(&walk.reader, "maple_arange_64");
	uint64_t root = td_dump_reader_get(&walk.reader, tree, "maple_tree.ma_root");
	TD_TRY(td_dump_reader_finish(&walk.reader));
	struct td_error *err =
		IS_INTERNAL(root) ? visit(&walk, root, UINT64_MAX, 0) : add_entry(&walk, root);
	td_map_free(&walk.seen);
	return err;
}
