// What happens between the branches: tracing goes on and off, interrupts and events come, the
// mode changes.
// Each case is taken only in the plain form in which processors write it, where it is beyond doubt
// which instruction libipt binds it to. For any other form the walk gets stuck.
#include "trace/pt/walker/walker.h"

#include "trace/pt/errata.h"
#include "trace/pt/walker/walk.h"

#define BIT(type) (1U << (type))

// In the second byte of a packet.
enum { TSX_IN = 1, TSX_ABORT = 2, PTW = 0x12, PTW_IS_LONG = 0x20, PTW_HAS_FUP = 0x80 };

static bool is_far(const struct td_block *block)
{
	return block && block->exit >= TD_EXIT_FAR_CALL;
}

static struct td_error *begin_run(struct td_walk *walk, enum td_mark_kind kind)
{
	TD_TRY(td_decoder_begin_run(walk->decoder, walk->segment, &walk->scanner, kind));
	if (!walk->is_tracing)
		return NULL;
	TD_TRY(td_walk_arrive(walk));
	return walk->decoder->owner.process == TD_NONE ? td_walk_skip_strangers(walk) : NULL;
}

static struct td_error *read_header(struct td_walk *walk)
{
	unsigned allowed = BIT(TD_PACKET_MODE_EXEC) | BIT(TD_PACKET_MODE_TSX) | BIT(TD_PACKET_PIP) |
			   BIT(TD_PACKET_VMCS) | BIT(TD_PACKET_FUP);
	if (td_scanner_next(&walk->scanner).type != TD_PACKET_PSB)
		return td_walk_give_up(walk);
	for (enum td_packet_type type; (type = td_walk_next(walk, true)) != TD_PACKET_PSBEND;) {
		if (!(allowed & BIT(type)))
			return td_walk_give_up(walk);
		allowed &= ~BIT(type);
	}
	walk->is_tracing =
		!(allowed & BIT(TD_PACKET_FUP)) && !td_scanner_drop_early_fup(&walk->scanner);
	return begin_run(walk, TD_MARK_SYNC);
}

// Reads the packets that may say what else changes with a far branch or an interrupt, from `type`
// on.
static enum td_packet_type skip_changes(struct td_walk *walk, enum td_packet_type type,
					unsigned allowed)
{
	for (; allowed & BIT(type); type = td_walk_next(walk, false))
		allowed &= ~BIT(type);
	return type;
}

static struct td_error *disable(struct td_walk *walk)
{
	struct td_goal goal = { TD_NOWHERE, TD_NOWHERE };
	if (walk->scanner.has_ip)
		goal.branch_to = walk->scanner.last_ip;
	else
		goal.after_cr3 = true;
	const struct td_block *last;
	TD_TRY(td_walk_to(walk, goal, &last));
	if (!last || !(walk->scanner.has_ip || is_far(last) || last->exit == TD_EXIT_SET_CR3))
		return td_walk_give_up(walk);
	walk->is_tracing = false;
	return td_decoder_disable(walk->decoder, last);
}

static struct td_error *interrupt(struct td_walk *walk)
{
	uint64_t from = walk->scanner.last_ip;
	if (!walk->scanner.has_ip)
		return td_walk_give_up(walk);
	TD_TRY(td_walk_until(walk, from));
	enum td_packet_type type = td_walk_next(walk, false);
	if (td_decoder_run_is_over(walk->decoder, &walk->scanner))
		return td_walk_give_up(walk);
	if (type == TD_PACKET_PGD) {
		// Under erratum SKD022, such a FUP may belong to a VM entry that did run.
		const struct td_codemap *code = &walk->decoder->source->code;
		uint32_t region = td_codemap_find(code, &walk->decoder->image, from);
		uint8_t bytes[15] = { 0 };
		if (region != TD_NONE)
			td_region_read(&code->regions.items[region], from, bytes, sizeof(bytes));
		if (memmem(bytes, sizeof(bytes), "\x0f\x01\xc2", 3) ||
		    memmem(bytes, sizeof(bytes), "\x0f\x01\xc3", 3))
			return td_walk_give_up(walk);
		walk->is_tracing = false;
		return td_decoder_suspend(walk->decoder, from);
	}
	if (skip_changes(walk, type, BIT(TD_PACKET_PIP) | BIT(TD_PACKET_MODE_EXEC)) !=
	    TD_PACKET_TIP)
		return td_walk_give_up(walk);
	TD_TRY(td_flow_mark(walk->decoder->flow,
			    (struct td_mark){ .kind = TD_MARK_INTERRUPT, .address = from }));
	return td_walk_arrive(walk);
}

static struct td_error *change_mode(struct td_walk *walk)
{
	if (td_walk_next(walk, false) != TD_PACKET_TIP)
		return td_walk_give_up(walk);
	// libipt changes the mode where it first meets the TIP's address.
	const struct td_block *last;
	TD_TRY(td_walk_to(walk, (struct td_goal){ walk->scanner.last_ip, TD_NOWHERE }, &last));
	return is_far(last) ? td_walk_arrive(walk) : td_walk_give_up(walk);
}

static struct td_error *change_address_space(struct td_walk *walk)
{
	const struct td_block *last;
	TD_TRY(td_walk_to(walk, (struct td_goal){ TD_NOWHERE, TD_NOWHERE, .after_cr3 = true },
			  &last));
	if (last && last->exit == TD_EXIT_SET_CR3)
		return td_walk_peek(walk) == TD_PACKET_PGD ? td_walk_give_up(walk) : NULL;
	enum td_packet_type type =
		skip_changes(walk, td_walk_next(walk, false), BIT(TD_PACKET_MODE_EXEC));
	return is_far(last) && type == TD_PACKET_TIP ? td_walk_arrive(walk) : td_walk_give_up(walk);
}

static struct td_error *mark_transaction(struct td_walk *walk, uint8_t mode)
{
	enum td_transaction what = mode & TSX_ABORT ? TD_TRANSACTION_ABORT :
				   mode & TSX_IN    ? TD_TRANSACTION_BEGIN :
						      TD_TRANSACTION_COMMIT;
	return td_flow_mark(walk->decoder->flow, (struct td_mark){ .kind = TD_MARK_TRANSACTION,
								   .cause = (uint8_t)what });
}

static bool take_fup(struct td_walk *walk)
{
	return td_walk_next(walk, false) == TD_PACKET_FUP && walk->scanner.has_ip;
}

static struct td_error *transact(struct td_walk *walk, uint8_t mode)
{
	// Under erratum BDM64, libipt may doubt that the way led to an abort.
	if (!take_fup(walk) || (mode & TSX_ABORT && walk->scanner.errata & TD_BDM64))
		return td_walk_give_up(walk);
	TD_TRY(td_walk_until(walk, walk->scanner.last_ip));
	TD_TRY(mark_transaction(walk, mode));
	// The FUP of an abort is also that of an interrupt, which leads to its handler.
	return mode & TSX_ABORT ? interrupt(walk) : NULL;
}

static bool is_ptw(const uint8_t *packet)
{
	return packet[0] == 0x02 && (packet[1] & ~(PTW_HAS_FUP | PTW_IS_LONG)) == PTW;
}

static struct td_error *mark_ptwrite(struct td_walk *walk, const uint8_t *packet)
{
	uint64_t value = td_load_u64(packet + 2);
	return td_flow_mark(walk->decoder->flow,
			    (struct td_mark){
				    .kind = TD_MARK_PTWRITE,
				    .value = packet[1] & PTW_IS_LONG ? value : (uint32_t)value,
			    });
}

static struct td_error *ptwrite(struct td_walk *walk, const uint8_t *packet)
{
	bool has_fup = packet[1] & PTW_HAS_FUP;
	if (has_fup && !take_fup(walk))
		return td_walk_give_up(walk);
	const struct td_block *last;
	TD_TRY(td_walk_to(walk, (struct td_goal){ TD_NOWHERE, TD_NOWHERE, .after_ptwrite = true },
			  &last));
	if (last || walk->is_stuck ||
	    (has_fup && walk->scanner.last_ip != td_walk_last_address(walk)))
		return td_walk_give_up(walk);
	return mark_ptwrite(walk, packet);
}

static struct td_error *take_while_on(struct td_walk *walk, enum td_packet_type type,
				      const uint8_t *packet)
{
	switch (type) {
	case TD_PACKET_MODE_TSX:
		return transact(walk, packet[1]);
	case TD_PACKET_EVENT:
		return is_ptw(packet) ? ptwrite(walk, packet) : td_walk_give_up(walk);
	case TD_PACKET_PGD:
		return disable(walk);
	case TD_PACKET_FUP:
		return interrupt(walk);
	case TD_PACKET_MODE_EXEC:
		return change_mode(walk);
	case TD_PACKET_PIP:
		return change_address_space(walk);
	default:
		return td_walk_give_up(walk);
	}
}

// Only a PTW of four bytes with no FUP, before tracing goes on again: the translator's note.
static struct td_error *take_note(struct td_walk *walk, const uint8_t *packet)
{
	enum td_packet_type next = td_walk_peek(walk);
	if (packet[1] != PTW || (next != TD_PACKET_PGE && next != TD_PACKET_CUT))
		return td_walk_give_up(walk);
	return mark_ptwrite(walk, packet);
}

static struct td_error *take_while_off(struct td_walk *walk, enum td_packet_type type,
				       const uint8_t *packet)
{
	if (type == TD_PACKET_EVENT)
		return take_note(walk, packet);
	if (type == TD_PACKET_MODE_TSX)
		return mark_transaction(walk, packet[1]);
	if (type == TD_PACKET_PIP || type == TD_PACKET_VMCS)
		return NULL;
	if (skip_changes(walk, type, BIT(TD_PACKET_MODE_EXEC) | BIT(TD_PACKET_PIP)) !=
	    TD_PACKET_PGE)
		return td_walk_give_up(walk);
	walk->is_tracing = true;
	return begin_run(walk, TD_MARK_ENABLE);
}

static struct td_error *run(struct td_walk *walk)
{
	TD_TRY(read_header(walk));
	while (!walk->is_stuck) {
		TD_TRY(td_walk_branches(walk));
		if (walk->is_tracing && td_decoder_run_is_over(walk->decoder, &walk->scanner))
			return td_walk_give_up(walk);
		if (walk->is_stuck || walk->scanner.at == walk->scanner.end)
			break;
		const uint8_t *packet = walk->scanner.at;
		enum td_packet_type type = td_walk_read(walk, true);
		if (type != TD_PACKET_IDLE)
			TD_TRY(walk->is_tracing ? take_while_on(walk, type, packet) :
						  take_while_off(walk, type, packet));
	}
	bool runs_on = !walk->is_stuck && walk->is_tracing && walk->segment->has_stop_ip;
	if (!runs_on)
		return NULL;
	TD_TRY(td_walk_until(walk, walk->segment->stop_ip));
	return walk->lacks_code ? td_walk_skip_gap(walk, TD_CAUSE_UNMAPPED) : NULL;
}

struct td_error *td_walker_decode(struct td_decoder *decoder, const struct td_segment *segment,
				  bool *ret_done)
{
	if (!td_edges_are_kept(&decoder->edges)) {
		td_phrases_outdate(&decoder->phrases);
		TD_TRY(td_edges_renew(&decoder->edges));
	}
	TD_TRY(td_phrases_prepare(&decoder->phrases));
	struct td_returns returns = { td_decoder_context(decoder, 64) };
	td_returns_clear(&returns);
	struct td_walk walk = { decoder, segment, td_segment_scanner(segment),
				.returns = &returns };
	TD_TRY(run(&walk));
	*ret_done = !walk.is_stuck;
	return NULL;
}
