#include "trace/pt/libipt/pass.h"

#include "trace/pt/libipt/events.h"
#include "trace/pt/old_code.h"

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	(void)asid;
	struct td_pass *pass = context;
	if (TD_LIKELY(ip - pass->holds_from < pass->holds_for))
		return td_old_code_read(pass->region, ip, pass->bits, buffer, size);
	const struct td_codemap *code = &pass->decoder->source->code;
	uint32_t region = td_codemap_find(code, &pass->decoder->image, ip);
	if (region == TD_NONE)
		return -pte_nomap;
	struct td_patch_cell cell = td_patches_cell(&code->patches, ip);
	pass->region = &code->regions.items[region];
	pass->holds_from = TD_MAX(pass->region->start, cell.start);
	pass->holds_for = TD_MIN(pass->region->end, cell.end) - pass->holds_from;
	return td_old_code_read(pass->region, ip, pass->bits, buffer, size);
}

static struct pt_conf_addr_filter current_filter(const struct td_pass *pass)
{
	const struct td_decoder *decoder = pass->decoder;
	if (!td_libipt_needs_filter(decoder->source) || decoder->owner.process == TD_NONE)
		return (struct pt_conf_addr_filter){ 0 };
	return td_libipt_filter(decoder->source, &decoder->image);
}

static bool is_same_filter(const struct pt_conf_addr_filter *a, const struct pt_conf_addr_filter *b)
{
	return a->config.addr_cfg == b->config.addr_cfg && a->addr0_a == b->addr0_a &&
	       a->addr0_b == b->addr0_b && a->addr1_a == b->addr1_a && a->addr1_b == b->addr1_b &&
	       a->addr2_a == b->addr2_a && a->addr2_b == b->addr2_b && a->addr3_a == b->addr3_a &&
	       a->addr3_b == b->addr3_b;
}

bool td_pass_filter_has_changed(const struct td_pass *pass)
{
	struct pt_conf_addr_filter filter = current_filter(pass);
	return !is_same_filter(&filter, &pass->filter);
}

static struct td_error *open_libipt(struct td_pass *pass, const uint8_t *start)
{
	const struct td_segment *segment = pass->segment;
	struct pt_config config = td_libipt_config(pass->decoder->source);
	config.begin = (uint8_t *)start;
	config.end = pass->copy.bytes + (segment->end - segment->begin);
	config.addr_filter = pass->filter = current_filter(pass);
	pass->origin = segment->track->bytes.data + segment->begin + (start - pass->copy.bytes);
	pass->told = pass->scanner.at;
	pass->missed_mode = false;

	pt_insn_free_decoder(pass->ipt);
	TD_TRY_ALLOC(pass->ipt, pt_insn_alloc_decoder(&config));
	pt_image_set_callback(pt_insn_get_image(pass->ipt), read_code, pass);
	pass->status = pt_insn_sync_set(pass->ipt, 0);
	return NULL;
}

const uint8_t *td_pass_position(const struct td_pass *pass)
{
	uint64_t offset = 0;
	if (!pass->ipt || pt_insn_get_offset(pass->ipt, &offset) < 0)
		return pass->scanner.at;
	return TD_MIN(TD_MAX(pass->origin + offset, pass->scanner.at), pass->scanner.end);
}

static uint64_t track_offset(const struct td_pass *pass, const uint8_t *at)
{
	return (uint64_t)(at - pass->segment->track->bytes.data);
}

struct td_error *td_pass_close_block(struct td_pass *pass)
{
	uint32_t block = pass->open_block;
	if (block == TD_NO_BLOCK)
		return NULL;
	pass->open_block = TD_NO_BLOCK;
	if (pass->open_count < pass->blocks[block].count)
		TD_TRY(td_blocks_prefix(&pass->decoder->source->blocks, block, pass->open_count,
					&block));
	return td_vec_push(&pass->flow->blocks, block);
}

struct td_error *td_pass_mark(struct td_pass *pass, struct td_mark what)
{
	TD_TRY(td_pass_close_block(pass));
	pass->loop_steps = 0;
	return td_flow_mark(pass->flow, what);
}

struct td_error *td_pass_mark_error(struct td_pass *pass, enum td_cause cause, uint64_t address)
{
	uint64_t offset = track_offset(pass, td_pass_position(pass));
	pass->last_error = pass->flow->marks.count;
	return td_pass_mark(pass, td_decoder_gap(pass->decoder, cause, address, offset));
}

struct td_error *td_pass_give_up(struct td_pass *pass, enum td_cause cause, uint64_t address)
{
	bool packets_are_good = cause == TD_CAUSE_UNMAPPED || cause == TD_CAUSE_UNKNOWN_RETURN ||
				cause == TD_CAUSE_BAD_INSTRUCTION;
	pass->outcome = packets_are_good ? TD_PASS_SKIP_CODE : TD_PASS_SKIP_SEGMENT;
	return td_pass_mark_error(pass, cause, address);
}

// Handles a negative status from libipt.
static struct td_error *fail(struct td_pass *pass, uint64_t address)
{
	switch (-pass->status) {
	case pte_eos:
		if (pass->segment->has_stop_ip)
			return td_pass_give_up(pass, TD_CAUSE_MISMATCH, address);
		pass->outcome = TD_PASS_FINISHED;
		return NULL;
	case pte_nomap:
		return td_pass_give_up(pass, TD_CAUSE_UNMAPPED, address);
	case pte_bad_insn:
		return td_pass_give_up(pass, TD_CAUSE_BAD_INSTRUCTION, address);
	case pte_retstack_empty:
		return td_pass_give_up(pass, TD_CAUSE_UNKNOWN_RETURN, address);
	case pte_bad_query:
	case pte_bad_retcomp:
	case pte_bad_status_update:
		return td_pass_give_up(pass, TD_CAUSE_MISMATCH, address);
	default:
		return td_pass_give_up(pass, TD_CAUSE_BAD_PACKET, address);
	}
}

struct td_error *td_pass_begin_run(struct td_pass *pass, enum td_mark_kind kind)
{
	TD_TRY(td_pass_close_block(pass));
	TD_TRY(td_decoder_begin_run(pass->decoder, pass->segment, &pass->scanner, kind));
	pass->holds_for = 0;
	pass->loop_steps = 0;
	pass->last_error = SIZE_MAX;
	if (pass->tracing && pass->decoder->owner.process == TD_NONE)
		pass->outcome = TD_PASS_SKIP_CODE;
	return NULL;
}

static struct td_error *note_time(struct td_pass *pass)
{
	uint64_t tsc = 0;
	if (pt_insn_time(pass->ipt, &tsc, NULL, NULL) < 0)
		return NULL;
	tsc = td_tsc_widen(tsc, pass->scanner.reference_tsc);
	struct td_flow *flow = pass->flow;
	if (flow->ticks.count && td_vec_last(&flow->ticks)->tsc >= tsc)
		return NULL;
	return td_vec_push(&flow->ticks, (struct td_tick){ (uint32_t)flow->blocks.count, tsc });
}

static bool is_looping(struct td_pass *pass, uint32_t block)
{
	if (td_exit_needs_packet(pass->blocks[block].exit)) {
		pass->loop_steps = 0;
		return false;
	}
	if (pass->loop_steps && block == pass->loop_anchor)
		return true;
	pass->loop_steps++;
	if (!(pass->loop_steps & (pass->loop_steps - 1)))
		pass->loop_anchor = block;
	return false;
}

// `block` has just been added.
static void stop_if_enough(struct td_pass *pass, uint32_t block)
{
	const struct td_prefix *needed = &pass->segment->needed;
	if (!needed->instructions || pass->flow->blocks.count <= needed->block)
		return;
	pass->delivered += pass->blocks[block].count;
	pass->flow->is_partial = pass->delivered >= needed->instructions;
	if (pass->flow->is_partial)
		pass->outcome = TD_PASS_FINISHED;
}

static struct td_error *add_instruction(struct td_pass *pass, const struct pt_insn *insn)
{
	if (pass->open_block == TD_NO_BLOCK) {
		TD_TRY(td_decoder_block(pass->decoder, insn->ip, td_libipt_bits(insn->mode),
					&pass->open_block));
		if (pass->open_block == TD_NO_BLOCK)
			return td_pass_give_up(pass, TD_CAUSE_BAD_INSTRUCTION, insn->ip);
		pass->open_count = 0;
	}
	uint32_t block = pass->open_block;
	if (++pass->open_count < pass->blocks[block].count)
		return NULL;
	TD_TRY(td_pass_close_block(pass));
	if (is_looping(pass, block))
		return td_pass_give_up(pass, TD_CAUSE_ENDLESS_LOOP, insn->ip);
	stop_if_enough(pass, block);
	return NULL;
}

// Keeps the scanner's time up with libipt's, as far as tracing stays on.
static void catch_up(struct td_pass *pass)
{
	const uint8_t *position = td_pass_position(pass);
	for (struct td_scanner ahead = pass->scanner; ahead.at < position; pass->scanner = ahead) {
		enum td_packet_type type = td_scanner_next(&ahead).type;
		if (type == TD_PACKET_PGD || type == TD_PACKET_PGE || type == TD_PACKET_OVF ||
		    type == TD_PACKET_BAD || type == TD_PACKET_CUT)
			return;
	}
}

// Tasks and mappings change only in the kernel, so a run that outlasts them is cut there.
static struct td_error *renew_run(struct td_pass *pass, uint64_t address)
{
	if (TD_LIKELY(pass->decoder->last_tsc == UINT64_MAX) || pass->open_block != TD_NO_BLOCK ||
	    address < TD_KERNEL_SPACE)
		return NULL;
	catch_up(pass);
	return td_decoder_run_is_over(pass->decoder, &pass->scanner) ?
		       td_pass_begin_run(pass, TD_MARK_SYNC) :
		       NULL;
}

// libipt binds a TIP.PGD without an address to no near branch. When it fails at a return, that
// event may still be waiting.
static struct td_error *handle_failed_return(struct td_pass *pass, const struct pt_insn *insn)
{
	struct pt_event event;
	const uint8_t *position = td_pass_position(pass);
	int status = pt_insn_event(pass->ipt, &event, sizeof(event));
	if (status < 0 || event.type != ptev_disabled)
		return fail(pass, insn->ip);
	pass->status = status;
	pass->told = position;
	TD_TRY(add_instruction(pass, insn));
	return pass->outcome == TD_PASS_GO_ON ? td_pass_handle_disable(pass, &event) : NULL;
}

static struct td_error *handle_instruction(struct td_pass *pass)
{
	const struct td_segment *segment = pass->segment;
	bool used_up = pass->status & pts_eos;
	if (used_up && !(pass->tracing && segment->has_stop_ip)) {
		// Nothing shows that any further instruction ran.
		pass->outcome = TD_PASS_FINISHED;
		return NULL;
	}
	if (pass->with_ticks && pass->open_block == TD_NO_BLOCK)
		TD_TRY(note_time(pass));

	struct pt_insn insn = { 0 };
	pass->status = pt_insn_next(pass->ipt, &insn, sizeof(insn));
	if (used_up && insn.ip == segment->stop_ip) {
		pass->outcome = TD_PASS_FINISHED;
		return NULL;
	}
	if (TD_LIKELY(pass->status >= 0)) {
		TD_TRY(renew_run(pass, insn.ip));
		return pass->outcome == TD_PASS_GO_ON ? add_instruction(pass, &insn) : NULL;
	}
	if (insn.iclass == ptic_return &&
	    (pass->status == -pte_bad_query || pass->status == -pte_eos))
		return handle_failed_return(pass, &insn);
	// This return had its packet. Only its target is unknown.
	if (pass->status == -pte_retstack_empty)
		TD_TRY(add_instruction(pass, &insn));
	return pass->outcome == TD_PASS_GO_ON ? fail(pass, insn.ip) : NULL;
}

struct td_error *td_pass_follow(struct td_pass *pass, const uint8_t *start)
{
	TD_TRY(open_libipt(pass, start));
	while (pass->outcome == TD_PASS_GO_ON) {
		if (pass->status < 0)
			TD_TRY(fail(pass, 0));
		else if (pass->status & pts_event_pending)
			TD_TRY(td_pass_handle_event(pass));
		else
			TD_TRY(handle_instruction(pass));
	}
	return td_pass_close_block(pass);
}
