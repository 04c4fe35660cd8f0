// Queues of what waits for a visit.
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "base/vec.h"

// Oldest first: goroutines with one stack, or `go` statements for one
// function.
struct td_queue {
	uint64_t pid;
	uint32_t key;	      // the stack, or the function
	uint32_t first, last; // tickets; `first` is TD_NONE in an empty one
	// Until it is empty again, it is not known which goroutine a ticket stands for; nor which
	// stack, or which statement.
	bool doubts_goroutine, doubts_place;
	bool was_drawn_from;
};

struct td_ticket {
	uint32_t goroutine, site, next;
};

// All zeroes is an empty one.
struct td_queues {
	TD_VEC(struct td_queue) list;
	TD_VEC(struct td_ticket) tickets;
	struct td_map by_key;
};

void td_queues_deinit(struct td_queues *queues);

// Adds the queue if it is new, which may move the others.
TD_MUST_USE struct td_error *td_queue_find(struct td_queues *queues, uint64_t pid, uint32_t key,
					   struct td_queue **ret);
TD_MUST_USE struct td_error *td_queue_add(struct td_queues *queues, struct td_queue *queue,
					  uint32_t goroutine, uint32_t site);
// It is not empty.
struct td_ticket td_queue_take(const struct td_queues *queues, struct td_queue *queue);
