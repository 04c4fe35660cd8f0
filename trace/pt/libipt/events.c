#include "trace/pt/libipt/events.h"

static bool scan_past(struct td_scanner *scanner, enum td_packet_type wanted)
{
	enum td_packet_type type;
	do
		type = td_scanner_next(scanner).type;
	while (type != wanted && type != TD_PACKET_BAD && type != TD_PACKET_CUT);
	return type == wanted;
}

static struct td_error *handle_overflow(struct td_pass *pass, const struct pt_event *event)
{
	TD_TRY(td_pass_mark_error(pass, TD_CAUSE_OVERFLOW, 0));
	pass->tracing = !event->ip_suppressed;
	if (!pass->tracing)
		return NULL;
	// Under some errata libipt resumes at another packet, so look no further than it has.
	struct td_scanner ahead = pass->scanner;
	scan_past(&ahead, TD_PACKET_OVF);
	scan_past(&ahead, TD_PACKET_FUP);
	if (ahead.at <= td_pass_position(pass)) {
		pass->scanner = ahead;
		if (ahead.bits && ahead.bits != pass->bits && ahead.latest == TD_PACKET_FUP &&
		    ahead.last_ip == event->variant.overflow.ip)
			pass->outcome = TD_PASS_RESTART;
	}
	return td_pass_begin_run(pass, TD_MARK_ENABLE);
}

static struct td_error *handle_enable(struct td_pass *pass)
{
	pass->tracing = true;
	scan_past(&pass->scanner, TD_PACKET_PGE);
	TD_TRY(td_pass_begin_run(pass, TD_MARK_ENABLE));
	// A decoder keeps the filter that it was made with.
	if (pass->outcome == TD_PASS_GO_ON && pass->scanner.bits &&
	    (pass->missed_mode || td_pass_filter_has_changed(pass)))
		pass->outcome = TD_PASS_RESTART;
	return NULL;
}

struct td_error *td_pass_handle_disable(struct td_pass *pass, const struct pt_event *event)
{
	pass->tracing = false;
	pass->loop_steps = 0;
	TD_TRY(td_pass_close_block(pass));
	if (event->type == ptev_async_disabled)
		return td_decoder_suspend(pass->decoder, event->variant.async_disabled.at);
	// Such an event comes of the instruction before it.
	return td_decoder_disable(pass->decoder, &pass->blocks[*td_vec_last(&pass->flow->blocks)]);
}

static struct td_mark power_mark(const struct pt_event *event, uint64_t value)
{
	return (struct td_mark){ .kind = TD_MARK_POWER,
				 .cause = (uint8_t)event->type,
				 .value = value };
}

// libipt takes a mode only with a TIP or in a PSB+, so for one with a FUP it starts again.
static void change_mode(struct td_pass *pass, const struct td_exstop *stop)
{
	pass->missed_mode = true;
	if (!pass->tracing)
		return;
	const uint8_t *fup = pass->segment->track->bytes.data + pass->segment->begin + stop->offset;
	while (pass->scanner.at <= fup && scan_past(&pass->scanner, TD_PACKET_FUP))
		pass->outcome = TD_PASS_RESTART;
}

static struct td_error *handle_stop(struct td_pass *pass, const struct pt_event *event)
{
	const struct td_exstop *stand_in =
		event->ip_suppressed ?
			NULL :
			td_old_packets_take_stand_in(&pass->copy, event->variant.exstop.ip);
	if (!stand_in)
		return td_pass_mark(pass, power_mark(event, 0));
	if (stand_in->changes_mode)
		change_mode(pass, stand_in);
	return NULL;
}

struct td_error *td_pass_handle_event(struct td_pass *pass)
{
	struct pt_event event;
	pass->told = td_pass_position(pass);
	pass->status = pt_insn_event(pass->ipt, &event, sizeof(event));
	if (pass->status >= 0 && event.type == ptev_exec_mode)
		pass->bits = td_libipt_bits(event.variant.exec_mode.mode);
	if (pass->status < 0 || event.status_update)
		return NULL;
	switch (event.type) {
	case ptev_enabled:
		return handle_enable(pass);
	case ptev_disabled:
	case ptev_async_disabled:
		return td_pass_handle_disable(pass, &event);
	case ptev_async_branch:
		return td_pass_mark(pass,
				    (struct td_mark){ .kind = TD_MARK_INTERRUPT,
						      .address = event.variant.async_branch.from });
	case ptev_overflow:
		return handle_overflow(pass, &event);
	case ptev_ptwrite:
		return td_pass_mark(pass,
				    (struct td_mark){ .kind = TD_MARK_PTWRITE,
						      .value = event.variant.ptwrite.payload });
	case ptev_tsx:
		return td_pass_mark(pass,
				    (struct td_mark){ .kind = TD_MARK_TRANSACTION,
						      .cause = event.variant.tsx.aborted ?
								       TD_TRANSACTION_ABORT :
							       event.variant.tsx.speculative ?
								       TD_TRANSACTION_BEGIN :
								       TD_TRANSACTION_COMMIT });
	case ptev_exstop:
		return handle_stop(pass, &event);
	case ptev_mwait:
		return td_pass_mark(pass, power_mark(&event, event.variant.mwait.hints));
	case ptev_pwre:
		return td_pass_mark(pass, power_mark(&event, event.variant.pwre.state));
	case ptev_pwrx:
		return td_pass_mark(pass, power_mark(&event, event.variant.pwrx.deepest));
	default:
		return NULL;
	}
}
