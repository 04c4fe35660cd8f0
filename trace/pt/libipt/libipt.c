// After an error, libipt can only go on at the next PSB. Code that we do not have is common, though
// (a missing library, a JIT, another process on the same CPU), and the packets around it are good.
// So a scanner looks for the next packet that gives an address in code that we have, and libipt
// starts again there, behind a PSB+ that we write into a copy of the segment.
#include "trace/pt/libipt/libipt.h"

#include "trace/pt/libipt/pass.h"

static void count_skipped(struct td_pass *pass, const uint8_t *from, const uint8_t *to)
{
	if (pass->last_error != SIZE_MAX)
		pass->flow->marks.items[pass->last_error].value += (uint64_t)(to - from);
	else
		pass->flow->unattributed_bytes += (uint64_t)(to - from);
}

static bool is_in_known_code(const struct td_pass *pass)
{
	const struct td_decoder *decoder = pass->decoder;
	return decoder->owner.process != TD_NONE &&
	       td_codemap_find(&decoder->source->code, &decoder->image, pass->scanner.last_ip) !=
		       TD_NONE;
}

static size_t copy_offset(const struct td_pass *pass, const uint8_t *at)
{
	return (size_t)(at - pass->segment->track->bytes.data) - pass->segment->begin;
}

static bool claims_fup(const struct td_pass *pass, const uint8_t *at)
{
	return td_old_packets_claim_fup(&pass->copy, copy_offset(pass, at));
}

// Where the packets begin that are not in the flow. libipt has read past the next event.
static const uint8_t *first_unused(const struct td_pass *pass)
{
	const uint8_t *unused = pass->scanner.at, *position = td_pass_position(pass);
	bool is_claimed = false, is_interrupt = false;
	for (struct td_scanner ahead = pass->scanner; ahead.at < position;) {
		const uint8_t *at = ahead.at;
		enum td_packet_type type = td_scanner_next(&ahead).type;
		if (type == TD_PACKET_BAD || type == TD_PACKET_CUT)
			break;
		if (!td_packet_is_of_flow(type)) {
			is_claimed |= claims_fup(pass, at);
			continue;
		}
		bool is_branch = type == TD_PACKET_TNT || (type == TD_PACKET_TIP && !is_interrupt);
		is_interrupt = type == TD_PACKET_FUP && !is_claimed;
		is_claimed = type == TD_PACKET_OVF;
		if (is_branch || (at < pass->told && !is_interrupt))
			unused = ahead.at;
	}
	return unused;
}

// The search for a place to take up the flow.
struct search {
	const uint8_t *from;   // the bytes before this are counted
	const uint8_t *unused; // see first_unused()
	bool is_tracing;
	struct td_scanner claim; // at the first packet that waits for a FUP; else `at` is NULL
};

// These are read again, so that libipt tells of the event and deals with its errata.
static bool can_retake(const struct td_pass *pass, const struct search *search,
		       enum td_packet_type type, const uint8_t *at)
{
	if (pass->retaken && at <= pass->retaken)
		return false;
	return type == TD_PACKET_OVF || (type == TD_PACKET_FUP && search->is_tracing &&
					 pass->scanner.has_ip && is_in_known_code(pass));
}

static bool can_go_on_after(const struct td_pass *pass, enum td_packet_type type)
{
	if (type != TD_PACKET_TIP || !pass->scanner.has_ip)
		return type == TD_PACKET_PGE && pass->scanner.has_ip;
	return is_in_known_code(pass) || td_decoder_run_is_over(pass->decoder, &pass->scanner);
}

// The scanner has just read a packet of the flow, at `at`.
static struct td_error *try_resuming(struct td_pass *pass, struct search *search,
				     enum td_packet_type type, const uint8_t *at)
{
	struct td_scanner *scanner = &pass->scanner;
	if (at < search->unused || !scanner->bits)
		return NULL;
	search->is_tracing &= type != TD_PACKET_PGD;
	if (can_retake(pass, search, type, at)) {
		uint64_t address = scanner->last_ip;
		pass->retaken = scanner->at = at;
		if (type == TD_PACKET_FUP && search->claim.at)
			*scanner = search->claim;
		scanner->last_ip = address;
		at = scanner->at;
	} else if (!can_go_on_after(pass, type)) {
		return NULL;
	}
	count_skipped(pass, TD_MIN(search->from, at), at);
	search->from = at;
	search->is_tracing = pass->tracing = true;
	pass->outcome = TD_PASS_RESTART;
	// The run after an overflow begins with its event.
	return type == TD_PACKET_OVF ? NULL : td_pass_begin_run(pass, TD_MARK_ENABLE);
}

// Moves the scanner to the next place at which the flow can be taken up, if there is one.
static struct td_error *skip_code(struct td_pass *pass)
{
	struct td_scanner *scanner = &pass->scanner;
	// A run with no owner is skipped from its start. After an error, what libipt read is spent.
	struct search search = { scanner->at, scanner->at, .is_tracing = true };
	if (pass->last_error != SIZE_MAX) {
		search.from = td_pass_position(pass);
		search.unused = first_unused(pass);
	}
	pt_insn_free_decoder(TD_TAKE(pass->ipt));
	while (pass->outcome == TD_PASS_SKIP_CODE) {
		const uint8_t *at = scanner->at;
		if (!search.claim.at && claims_fup(pass, at))
			search.claim = *scanner;
		enum td_packet_type type = td_scanner_next(scanner).type;
		if (type == TD_PACKET_CUT || type == TD_PACKET_BAD) {
			count_skipped(pass, TD_MIN(search.from, at), at);
			pass->outcome = TD_PASS_FINISHED;
			return type == TD_PACKET_BAD ?
				       td_pass_give_up(pass, TD_CAUSE_BAD_PACKET, 0) :
				       NULL;
		}
		if (td_packet_is_of_flow(type)) {
			TD_TRY(try_resuming(pass, &search, type, at));
			search.claim.at = NULL;
		}
	}
	return NULL;
}

static struct td_error *restart(struct td_pass *pass)
{
	const struct td_scanner *scanner = &pass->scanner;
	size_t offset = copy_offset(pass, scanner->at);
	td_old_packets_seek(&pass->copy, offset);
	// Without a TMA, libipt would ignore MTC packets from here on.
	uint64_t tma = td_scanner_tma(scanner);
	pass->outcome = TD_PASS_GO_ON;
	return td_pass_follow(pass,
			      td_packet_write_start(pass->copy.bytes + offset, scanner->last_ip,
						    scanner->bits, scanner->tsc,
						    scanner->crystal_mask ? &tma : NULL));
}

static struct td_error *run(struct td_pass *pass)
{
	TD_TRY(td_old_packets_init(&pass->copy, pass->scanner));
	enum td_header header = td_scanner_read_header(&pass->scanner);
	pass->tracing = header == TD_HEADER_TRACING_ON;
	TD_TRY(td_pass_begin_run(pass, TD_MARK_SYNC));
	if (header == TD_HEADER_CUT && pass->segment->end == pass->segment->track->bytes.size)
		return NULL;
	if (header == TD_HEADER_CUT || header == TD_HEADER_BAD)
		TD_TRY(td_pass_give_up(pass, TD_CAUSE_BAD_PACKET, 0));
	if (pass->outcome == TD_PASS_GO_ON)
		TD_TRY(td_pass_follow(pass, pass->copy.bytes));
	while (pass->outcome == TD_PASS_SKIP_CODE || pass->outcome == TD_PASS_RESTART)
		TD_TRY(pass->outcome == TD_PASS_RESTART ? restart(pass) : skip_code(pass));
	if (pass->outcome == TD_PASS_SKIP_SEGMENT)
		count_skipped(pass, td_pass_position(pass), pass->scanner.end);
	return NULL;
}

struct td_error *td_libipt_decode(struct td_decoder *decoder, const struct td_segment *segment,
				  bool with_ticks)
{
	struct td_pass pass = {
		.decoder = decoder,
		.segment = segment,
		.flow = decoder->flow,
		.blocks = decoder->source->blocks.items,
		.with_ticks = with_ticks,
		.scanner = td_segment_scanner(segment),
	};
	struct td_error *err = run(&pass);
	pt_insn_free_decoder(pass.ipt);
	td_old_packets_deinit(&pass.copy);
	return err;
}
