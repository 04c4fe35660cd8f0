// What happens between the branches: tracing goes on and off, interrupts come, the mode changes.
// Each case is taken only in the plain form in which processors write it, where it is beyond doubt
// which instruction libipt binds it to. For any other form the walk gets stuck.
#include "trace/pt/walker/walker.h"

#include "trace/pt/walker/edges.h"
#include "trace/pt/walker/walk.h"

#define BIT(type) (1U << (type))

// Where to stop on the way to the next branch that needs a packet. No code lies at NOWHERE.
#define NOWHERE UINT64_MAX
struct goal {
	uint64_t before;    // an instruction
	uint64_t branch_to; // after a direct branch to this address
	bool after_cr3;
};

static const struct goal next_branch = { NOWHERE, NOWHERE };

static struct td_error *give_up(struct td_walk *walk)
{
	walk->is_stuck = true;
	return NULL;
}

static bool is_far(const struct td_block *block)
{
	return block && block->exit >= TD_EXIT_FAR_CALL;
}

// Any packet about time is TD_PACKET_IDLE, or TD_PACKET_BAD if libipt may make more of it.
static enum td_packet_type read_packet(struct td_walk *walk, bool allows_cbr)
{
	const uint8_t *at = walk->scanner.at;
	struct td_packet packet = td_scanner_next(&walk->scanner);
	bool is_plain = true;
	switch (packet.type) {
	case TD_PACKET_TSC:
		is_plain = packet.payload >= walk->last_tsc;
		walk->last_tsc = packet.payload;
		walk->may_see_tma = true;
		break;
	case TD_PACKET_TMA:
		is_plain = walk->may_see_tma;
		walk->may_see_tma = false;
		break;
	case TD_PACKET_IDLE: // only a CBR begins with 0x02
		is_plain = at[0] == 0x02 ? allows_cbr && at[2] : !td_cyc_hides_overflow(at);
		break;
	case TD_PACKET_MTC:
		break;
	case TD_PACKET_MODE_TSX:
		return packet.payload ? TD_PACKET_BAD : packet.type;
	default:
		return packet.type;
	}
	return is_plain ? TD_PACKET_IDLE : TD_PACKET_BAD;
}

// The next packet that is not about time.
static enum td_packet_type next_packet(struct td_walk *walk, bool allows_cbr)
{
	enum td_packet_type type;
	do
		type = read_packet(walk, allows_cbr);
	while (type == TD_PACKET_IDLE);
	return type;
}

static enum td_packet_type peek_packet(const struct td_walk *walk)
{
	struct td_walk ahead = *walk;
	return next_packet(&ahead, true);
}

// How many of a block's instructions come before `address`; all, if none begins there.
static unsigned count_before(const struct td_block *block, uint64_t address)
{
	uint64_t at = block->address;
	unsigned count = 0;
	while (count < block->count && at != address)
		at += block->lengths[count++];
	return count;
}

static bool ends_way(const struct td_block *block, const struct goal *goal)
{
	if (block->exit == TD_EXIT_SET_CR3)
		return goal->after_cr3;
	return td_exit_needs_packet(block->exit) ||
	       (block->exit != TD_EXIT_FALL && block->target == goal->branch_to);
}

// Runs blocks without packets. `ret_last` is the one that ended the way, or NULL if that ended
// before the goal's instruction or got stuck.
static struct td_error *walk_to(struct td_walk *walk, const struct goal *goal,
				const struct td_block **ret_last)
{
	struct td_decoder *decoder = walk->decoder;
	struct td_blocks *blocks = &decoder->source->blocks;
	for (*ret_last = NULL; !*ret_last && walk->address != goal->before;) {
		uint32_t number = TD_NO_BLOCK;
		TD_TRY(td_walk_make_room(walk));
		TD_TRY(td_decoder_block(decoder, walk->address, walk->bits, &number));
		if (number == TD_NO_BLOCK || walk->is_stuck)
			return give_up(walk);
		unsigned count = count_before(&blocks->items[number], goal->before);
		if (count < blocks->items[number].count)
			TD_TRY(td_blocks_prefix(blocks, number, count, &number));
		TD_TRY(td_strides_append(&decoder->strides, decoder->flow, number));
		const struct td_block *block = &blocks->items[number];
		walk->address = block->target;
		if (ends_way(block, goal))
			*ret_last = block;
		else if (block->exit == TD_EXIT_CALL)
			td_walk_push(walk, td_block_end(block));
	}
	return NULL;
}

static struct td_error *walk_until(struct td_walk *walk, uint64_t address)
{
	const struct td_block *last;
	TD_TRY(walk_to(walk, &(struct goal){ address, NOWHERE }, &last));
	return last ? give_up(walk) : NULL;
}

// Goes on at the address of the packet just read.
static struct td_error *arrive(struct td_walk *walk)
{
	walk->address = walk->scanner.last_ip;
	walk->bits = walk->scanner.bits;
	return walk->scanner.has_ip && walk->bits ? NULL : give_up(walk);
}

// Passes over what belongs to no listed process, as libipt/libipt.c does.
static struct td_error *skip_strangers(struct td_walk *walk)
{
	struct td_decoder *decoder = walk->decoder;
	struct td_scanner *scanner = &walk->scanner;
	// libipt has read ahead to the first branch, and may have failed on the way.
	enum td_packet_type first = peek_packet(walk);
	if (first != TD_PACKET_TNT && first != TD_PACKET_TIP)
		return give_up(walk);
	for (const uint8_t *from = scanner->at; decoder->owner.process == TD_NONE;) {
		const uint8_t *at = scanner->at;
		enum td_packet_type type = td_scanner_next(scanner).type;
		if (type == TD_PACKET_BAD || type == TD_PACKET_OVF ||
		    (type == TD_PACKET_TIP && td_decoder_run_is_over(decoder, scanner)))
			return give_up(walk);
		bool is_run = type == TD_PACKET_PGE && scanner->has_ip && scanner->bits;
		if (!is_run && type != TD_PACKET_CUT)
			continue;
		decoder->flow->unattributed_bytes += (uint64_t)(at - from);
		from = at;
		if (!is_run) {
			walk->is_tracing = false;
			return NULL;
		}
		TD_TRY(td_decoder_begin_run(decoder, walk->segment, scanner, TD_MARK_ENABLE));
	}
	// libipt starts afresh here.
	walk->floor = walk->top;
	walk->last_tsc = scanner->tsc & TD_TSC_PACKET_MASK;
	walk->may_see_tma = false;
	return arrive(walk);
}

static struct td_error *begin_run(struct td_walk *walk, enum td_mark_kind kind)
{
	TD_TRY(td_decoder_begin_run(walk->decoder, walk->segment, &walk->scanner, kind));
	if (!walk->is_tracing)
		return NULL;
	TD_TRY(arrive(walk));
	return walk->decoder->owner.process == TD_NONE ? skip_strangers(walk) : NULL;
}

static struct td_error *read_header(struct td_walk *walk)
{
	unsigned allowed = BIT(TD_PACKET_MODE_EXEC) | BIT(TD_PACKET_MODE_TSX) | BIT(TD_PACKET_PIP) |
			   BIT(TD_PACKET_VMCS) | BIT(TD_PACKET_FUP);
	if (td_scanner_next(&walk->scanner).type != TD_PACKET_PSB)
		return give_up(walk);
	for (enum td_packet_type type; (type = next_packet(walk, true)) != TD_PACKET_PSBEND;) {
		if (!(allowed & BIT(type)))
			return give_up(walk);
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
	for (; allowed & BIT(type); type = next_packet(walk, false))
		allowed &= ~BIT(type);
	return type;
}

static struct td_error *disable(struct td_walk *walk)
{
	struct goal goal = next_branch;
	if (walk->scanner.has_ip)
		goal.branch_to = walk->scanner.last_ip;
	else
		goal.after_cr3 = true;
	const struct td_block *last;
	TD_TRY(walk_to(walk, &goal, &last));
	if (!last || !(walk->scanner.has_ip || is_far(last) || last->exit == TD_EXIT_SET_CR3))
		return give_up(walk);
	walk->is_tracing = false;
	return td_decoder_disable(walk->decoder, last);
}

static struct td_error *interrupt(struct td_walk *walk)
{
	uint64_t from = walk->scanner.last_ip;
	if (!walk->scanner.has_ip)
		return give_up(walk);
	TD_TRY(walk_until(walk, from));
	enum td_packet_type type = next_packet(walk, false);
	if (td_decoder_run_is_over(walk->decoder, &walk->scanner))
		return give_up(walk);
	if (type == TD_PACKET_PGD) {
		// Under erratum SKD022, such a FUP may belong to a VM entry that did run.
		const struct td_codemap *code = &walk->decoder->source->code;
		uint32_t region = td_codemap_find(code, &walk->decoder->image, from);
		uint8_t bytes[15] = { 0 };
		if (region != TD_NONE)
			td_region_read(&code->regions.items[region], from, bytes, sizeof(bytes));
		if (memmem(bytes, sizeof(bytes), "\x0f\x01\xc2", 3) ||
		    memmem(bytes, sizeof(bytes), "\x0f\x01\xc3", 3))
			return give_up(walk);
		walk->is_tracing = false;
		return td_decoder_suspend(walk->decoder, from);
	}
	if (skip_changes(walk, type, BIT(TD_PACKET_PIP) | BIT(TD_PACKET_MODE_EXEC)) !=
	    TD_PACKET_TIP)
		return give_up(walk);
	TD_TRY(td_flow_mark(walk->decoder->flow,
			    (struct td_mark){ .kind = TD_MARK_INTERRUPT, .address = from }));
	return arrive(walk);
}

static struct td_error *change_mode(struct td_walk *walk)
{
	if (next_packet(walk, false) != TD_PACKET_TIP)
		return give_up(walk);
	// libipt changes the mode where it first meets the TIP's address.
	const struct td_block *last;
	TD_TRY(walk_to(walk, &(struct goal){ walk->scanner.last_ip, NOWHERE }, &last));
	return is_far(last) ? arrive(walk) : give_up(walk);
}

static struct td_error *change_address_space(struct td_walk *walk)
{
	const struct td_block *last;
	TD_TRY(walk_to(walk, &(struct goal){ NOWHERE, NOWHERE, .after_cr3 = true }, &last));
	if (last && last->exit == TD_EXIT_SET_CR3)
		return peek_packet(walk) == TD_PACKET_PGD ? give_up(walk) : NULL;
	enum td_packet_type type =
		skip_changes(walk, next_packet(walk, false), BIT(TD_PACKET_MODE_EXEC));
	return is_far(last) && type == TD_PACKET_TIP ? arrive(walk) : give_up(walk);
}

static struct td_error *take_while_on(struct td_walk *walk, enum td_packet_type type)
{
	switch (type) {
	case TD_PACKET_PGD:
		return disable(walk);
	case TD_PACKET_FUP:
		return interrupt(walk);
	case TD_PACKET_MODE_EXEC:
		return change_mode(walk);
	case TD_PACKET_PIP:
		return change_address_space(walk);
	default:
		return give_up(walk);
	}
}

// Only a PTW of four bytes with no FUP, before tracing goes on again: the translator's note.
static struct td_error *take_note(struct td_walk *walk, const uint8_t *packet)
{
	enum td_packet_type next = peek_packet(walk);
	if (packet[1] != 0x12 || (next != TD_PACKET_PGE && next != TD_PACKET_CUT))
		return give_up(walk);
	return td_flow_mark(walk->decoder->flow,
			    (struct td_mark){ .kind = TD_MARK_PTWRITE,
					      .value = (uint32_t)td_load_u64(packet + 2) });
}

static struct td_error *take_while_off(struct td_walk *walk, enum td_packet_type type)
{
	if (type == TD_PACKET_PIP || type == TD_PACKET_VMCS)
		return NULL;
	if (skip_changes(walk, type, BIT(TD_PACKET_MODE_EXEC) | BIT(TD_PACKET_PIP)) !=
	    TD_PACKET_PGE)
		return give_up(walk);
	walk->is_tracing = true;
	return begin_run(walk, TD_MARK_ENABLE);
}

static struct td_error *run(struct td_walk *walk)
{
	TD_TRY(read_header(walk));
	while (!walk->is_stuck) {
		if (walk->is_tracing)
			TD_TRY(td_walk_branches(walk));
		if (walk->is_tracing && td_decoder_run_is_over(walk->decoder, &walk->scanner))
			return give_up(walk);
		if (walk->is_stuck || walk->scanner.at == walk->scanner.end)
			break;
		const uint8_t *packet = walk->scanner.at;
		enum td_packet_type type = read_packet(walk, true);
		if (type == TD_PACKET_EVENT && !walk->is_tracing)
			TD_TRY(take_note(walk, packet));
		else if (type != TD_PACKET_IDLE)
			TD_TRY(walk->is_tracing ? take_while_on(walk, type) :
						  take_while_off(walk, type));
	}
	bool runs_on = !walk->is_stuck && walk->is_tracing && walk->segment->has_stop_ip;
	return runs_on ? walk_until(walk, walk->segment->stop_ip) : NULL;
}

struct td_error *td_walker_decode(struct td_decoder *decoder, const struct td_segment *segment,
				  bool *ret_done)
{
	TD_TRY(td_edges_prepare(&decoder->edges));
	struct td_walk walk = { decoder, segment, td_segment_scanner(segment) };
	TD_TRY(run(&walk));
	*ret_done = !walk.is_stuck;
	return NULL;
}
