// Packets whose code we do not have. They are passed over just as libipt/libipt.c does.
#include "trace/pt/walker/walk.h"

static bool is_in_known_code(const struct td_decoder *decoder, uint64_t address)
{
	return decoder->owner.process != TD_NONE &&
	       td_codemap_find(&decoder->source->code, &decoder->image, address) != TD_NONE;
}

static bool may_claim_fup(enum td_packet_type type)
{
	return type == TD_PACKET_EVENT || type == TD_PACKET_NEWER || type == TD_PACKET_MODE_TSX ||
	       type == TD_PACKET_MODE_EXEC;
}

// Finds the next packet at which the flow can be taken up, or else the end. The scanner stands
// after it, but before the FUP of an interrupt. Returns where it begins, or NULL if only libipt can
// tell.
static const uint8_t *find_resumption(struct td_walk *walk)
{
	struct td_scanner *scanner = &walk->scanner;
	for (bool is_plain = true; scanner->bits;) {
		const uint8_t *at = scanner->at;
		enum td_packet_type type = td_scanner_next(scanner).type;
		if (type == TD_PACKET_BAD || type == TD_PACKET_OVF ||
		    (type == TD_PACKET_TIP && td_decoder_run_is_over(walk->decoder, scanner)))
			break;
		if (type == TD_PACKET_CUT || (type == TD_PACKET_PGE && scanner->has_ip))
			return at;
		if ((type == TD_PACKET_TIP || type == TD_PACKET_FUP) && scanner->has_ip &&
		    is_in_known_code(walk->decoder, scanner->last_ip)) {
			if (type == TD_PACKET_TIP)
				return at;
			return is_plain && walk->is_tracing ? scanner->at = at : NULL;
		}
		is_plain = td_packet_is_of_flow(type) || (is_plain && !may_claim_fup(type));
		walk->is_tracing &= type != TD_PACKET_PGD;
	}
	return NULL;
}

// Adds the bytes that it passes to `*skipped`.
static struct td_error *skip(struct td_walk *walk, uint64_t *skipped)
{
	struct td_decoder *decoder = walk->decoder;
	const uint8_t *from = walk->scanner.at;
	do {
		const uint8_t *to = find_resumption(walk);
		if (!to)
			return td_walk_give_up(walk);
		*skipped += (uint64_t)(to - from);
		from = to;
		walk->is_tracing = walk->scanner.latest != TD_PACKET_CUT;
		if (!walk->is_tracing)
			return NULL;
		TD_TRY(td_decoder_begin_run(decoder, walk->segment, &walk->scanner,
					    TD_MARK_ENABLE));
		skipped = &decoder->flow->unattributed_bytes;
	} while (decoder->owner.process == TD_NONE);
	// libipt starts afresh here.
	td_returns_clear(walk->returns);
	walk->last_tsc = walk->scanner.tsc & TD_TSC_PACKET_MASK;
	walk->may_see_tma = false;
	return td_walk_arrive(walk);
}

// libipt reads ahead to the next branch. If it meets an event on the way, it goes on differently.
static bool is_branch(enum td_packet_type type)
{
	return type == TD_PACKET_TNT || type == TD_PACKET_TIP;
}

struct td_error *td_walk_skip_strangers(struct td_walk *walk)
{
	return is_branch(td_walk_peek(walk)) ?
		       skip(walk, &walk->decoder->flow->unattributed_bytes) :
		       td_walk_give_up(walk);
}

struct td_error *td_walk_skip_gap(struct td_walk *walk, enum td_cause cause)
{
	struct td_decoder *decoder = walk->decoder;
	enum td_packet_type type;
	for (struct td_walk ahead = *walk; (type = td_walk_read(&ahead, false)) == TD_PACKET_IDLE;)
		walk->scanner = ahead.scanner;
	bool is_plain = is_branch(type) || walk->scanner.at == walk->scanner.end;
	// An address with code, but no block, has a bad instruction.
	if (!is_plain || td_decoder_run_is_over(decoder, &walk->scanner) ||
	    (cause == TD_CAUSE_UNMAPPED && is_in_known_code(decoder, walk->address)))
		return td_walk_give_up(walk);
	walk->is_stuck = walk->lacks_code = false;
	uint64_t offset = (uint64_t)(walk->scanner.at - walk->segment->track->bytes.data);
	TD_TRY(td_flow_mark(decoder->flow, td_decoder_gap(decoder, cause, walk->address, offset)));
	return skip(walk, &td_vec_last(&decoder->flow->marks)->value);
}
