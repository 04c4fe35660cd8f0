#include "trace/pt/flow.h"

void td_flow_clear(struct td_flow *flow)
{
	flow->blocks.count = flow->marks.count = flow->ticks.count = 0;
	flow->strides.count = flow->repeats.count = flow->stride_blocks = 0;
	flow->unattributed_bytes = flow->doubtful_runs = 0;
	flow->is_walked = flow->is_partial = false;
}

void td_flow_deinit(struct td_flow *flow)
{
	td_vec_free(&flow->blocks);
	td_vec_free(&flow->strides);
	td_vec_free(&flow->repeats);
	td_vec_free(&flow->marks);
	td_vec_free(&flow->ticks);
}

struct td_error *td_flow_mark(struct td_flow *flow, struct td_mark mark)
{
	if (td_flow_length(flow) >= UINT32_MAX)
		return td_error_new(TD_TOO_LARGE, "more than 4 billion branches lie between two "
						  "PSB packets; record with a PSB period");
	mark.position = (uint32_t)td_flow_length(flow);
	return td_vec_push(&flow->marks, mark);
}
