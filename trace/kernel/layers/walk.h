// The kernel's containers, in memory that may be damaged. Each walk ends, whatever it finds. After
// a failure, `ret` has the items that could be reached.
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct td_dump;

struct td_addresses {
	uint64_t *items;
	size_t count, capacity;
};

struct td_list {
	uint64_t head;	  // a list_head
	const char *link; // the list_head of an item, such as "task_struct.tasks"
	// Takes the nodes, and may hold `limit` of them. Lists that share it cannot share a node.
	struct td_map *seen;
	size_t limit;
};

// Appends the addresses of the items. If the list is broken, goes on from its other end.
TD_MUST_USE struct td_error *td_walk_list(struct td_dump *dump, const struct td_list *list,
					  struct td_addresses *ret);

// Appends the entries of a struct maple_tree, in order. `limit` counts its nodes and entries.
TD_MUST_USE struct td_error *td_walk_maple_tree(struct td_dump *dump, uint64_t tree, size_t limit,
						struct td_addresses *ret);
