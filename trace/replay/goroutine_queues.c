#include "trace/replay/goroutine_queues.h"

struct td_error *td_queue_find(struct td_queues *queues, uint64_t pid, uint32_t key,
			       struct td_queue **ret)
{
	uint32_t number = td_map_get(&queues->by_key, pid << 32 | key);
	if (number == TD_NONE) {
		number = (uint32_t)queues->list.count;
		TD_TRY(td_vec_push(&queues->list, (struct td_queue){ pid, key, TD_NONE }));
		TD_TRY(td_map_put(&queues->by_key, pid << 32 | key, number));
	}
	*ret = &queues->list.items[number];
	return NULL;
}

struct td_error *td_queue_add(struct td_queues *queues, struct td_queue *queue, uint32_t goroutine,
			      uint32_t site)
{
	uint32_t number = (uint32_t)queues->tickets.count;
	TD_TRY(td_vec_push(&queues->tickets, (struct td_ticket){ goroutine, site, TD_NONE }));
	if (queue->first == TD_NONE) {
		*queue = (struct td_queue){ queue->pid, queue->key, number, number };
		return NULL;
	}
	struct td_ticket *last = &queues->tickets.items[queue->last];
	queue->doubts_goroutine |= last->goroutine != goroutine;
	queue->doubts_place |= last->site != site;
	last->next = queue->last = number;
	return NULL;
}

struct td_ticket td_queue_take(const struct td_queues *queues, struct td_queue *queue)
{
	struct td_ticket ticket = queues->tickets.items[queue->first];
	queue->first = ticket.next;
	queue->was_drawn_from = true;
	return ticket;
}

void td_queues_deinit(struct td_queues *queues)
{
	td_vec_free(&queues->list);
	td_vec_free(&queues->tickets);
	td_map_free(&queues->by_key);
}
