#include "trace/pt/libipt/old_packets.h"

#include "base/search.h"

#define MWAIT_BYTES 10

// The packets, in the copy, that wait for a FUP. Each may be NULL.
struct claims {
	uint8_t *newer; // a CFE or TRIG
	uint8_t *mode;	// a MODE.Exec, which may also belong to a TIP
	uint8_t *mwait;
	bool changes_mode, has_stop, has_overflow;
	bool has_old; // one of them is known to libipt
};

struct rewrite {
	struct td_old_packets *packets;
	struct td_scanner scanner;
	const uint8_t *begin;
	bool is_tracing;
	bool is_interrupted; // the last FUP was nobody's
	struct claims claims;
};

static bool is_extended(const uint8_t *at, uint8_t opcode)
{
	return at[0] == 0x02 && at[1] == opcode;
}

static uint8_t *in_copy(const struct rewrite *rewrite, const uint8_t *at)
{
	return rewrite->packets->bytes + (at - rewrite->begin);
}

bool td_old_packets_claim_fup(const struct td_old_packets *packets, size_t offset)
{
	const uint8_t *at = packets->bytes + offset;
	// MODE.TSX; or EXSTOP, MWAIT and PTW.
	return (at[0] == 0x99 && at[1] >> 5 == 1) || is_extended(at, 0xe2) ||
	       is_extended(at, 0xc2) || is_extended(at, 0x92) || is_extended(at, 0xb2);
}

static void rewrite_header(struct rewrite *rewrite)
{
	struct td_scanner inside = rewrite->scanner;
	enum td_header header = td_scanner_read_header(&rewrite->scanner);
	rewrite->is_tracing = header == TD_HEADER_TRACING_ON;
	while (inside.at < rewrite->scanner.at) {
		uint8_t *at = in_copy(rewrite, inside.at);
		struct td_packet packet = td_scanner_next(&inside);
		if (packet.type == TD_PACKET_NEWER || packet.type == TD_PACKET_DEBRIS ||
		    (packet.type == TD_PACKET_FUP && header == TD_HEADER_TRACING_OFF))
			memset(at, 0, packet.size);
	}
}

static struct td_error *take_fup(struct rewrite *rewrite, const uint8_t *fup)
{
	struct claims claims = rewrite->claims;
	rewrite->claims = (struct claims){ 0 };
	// One FUP cannot serve both a stand-in and an older packet. libipt will report a gap.
	uint8_t *mode = claims.changes_mode && claims.has_old ? NULL : claims.mode;
	if (mode)
		memset(mode, 0, 2);
	bool ends_overflow = claims.has_overflow && !claims.newer &&
			     !(mode && td_scanner_awaits_enable(&rewrite->scanner));
	rewrite->is_tracing |= ends_overflow;
	uint8_t *stand_in = ends_overflow || claims.has_old ? NULL : claims.newer ?: mode;
	rewrite->is_interrupted = !ends_overflow && !claims.has_old && !stand_in;
	if (stand_in)
		memcpy(stand_in, (uint8_t[]){ 0x02, 0xe2 }, 2);
	else if (!claims.has_stop)
		return NULL;
	return td_vec_push(&rewrite->packets->stops,
			   (struct td_exstop){ (size_t)(fup - rewrite->packets->bytes),
					       rewrite->scanner.last_ip, stand_in != NULL,
					       claims.changes_mode });
}

static void take_event(struct rewrite *rewrite, uint8_t *at)
{
	struct claims *claims = &rewrite->claims;
	if (is_extended(at, 0xc2)) {
		claims->mwait = at;
	} else if (is_extended(at, 0x62) && claims->mwait) {
		// No FUP comes when tracing is off, and libipt would take the next interrupt's.
		memset(TD_TAKE(claims->mwait), 0, MWAIT_BYTES);
		claims->has_old = false;
	}
	claims->has_stop |= is_extended(at, 0xe2);
	claims->has_old |=
		td_old_packets_claim_fup(rewrite->packets, (size_t)(at - rewrite->packets->bytes));
}

// libipt takes a TIP.PGD for the end of a MODE.Exec before it, and misses that tracing went off.
static void take_disable(struct rewrite *rewrite, uint8_t *end)
{
	uint8_t *mode = rewrite->claims.mode;
	if (mode && !rewrite->is_interrupted) {
		uint8_t moved[2] = { mode[0], mode[1] };
		memmove(mode, mode + 2, (size_t)(end - mode) - 2);
		memcpy(end - 2, moved, 2);
	}
	rewrite->is_tracing = false;
}

// Returns false for a packet that comes between a claim and its FUP.
static bool take_branch(struct rewrite *rewrite, enum td_packet_type type, uint8_t *end)
{
	if (type == TD_PACKET_PGD)
		take_disable(rewrite, end);
	else if (type == TD_PACKET_PGE || type == TD_PACKET_OVF)
		rewrite->is_tracing = type == TD_PACKET_PGE;
	else if (type != TD_PACKET_TNT && type != TD_PACKET_TIP)
		return false;
	rewrite->is_interrupted = false;
	rewrite->claims = (struct claims){ .has_overflow = type == TD_PACKET_OVF };
	return true;
}

static struct td_error *rewrite_body(struct rewrite *rewrite)
{
	struct claims *claims = &rewrite->claims;
	for (;;) {
		uint8_t *at = in_copy(rewrite, rewrite->scanner.at);
		unsigned bits = rewrite->scanner.bits;
		struct td_packet packet = td_scanner_next(&rewrite->scanner);
		if (take_branch(rewrite, packet.type, at + packet.size))
			continue;
		switch (packet.type) {
		case TD_PACKET_CUT:
			// libipt would call a newer packet damaged, where the data only ends.
			if (at[0] == 0xd9 || is_extended(at, 0x13) || is_extended(at, 0x53))
				memset(at, 0, (size_t)(rewrite->scanner.end - rewrite->scanner.at));
			return NULL;
		case TD_PACKET_BAD:
			return NULL;
		case TD_PACKET_FUP:
			TD_TRY(take_fup(rewrite, at));
			break;
		case TD_PACKET_NEWER:
		case TD_PACKET_DEBRIS:
			memset(at, 0, packet.size);
			claims->newer = packet.payload ? at : claims->newer;
			break;
		case TD_PACKET_MODE_EXEC:
			claims->mode = at;
			claims->changes_mode = bits && bits != packet.payload;
			break;
		case TD_PACKET_MODE_TSX:
			claims->has_old |= rewrite->is_tracing;
			break;
		case TD_PACKET_EVENT:
			take_event(rewrite, at);
			break;
		default:
			break;
		}
	}
}

struct td_error *td_old_packets_init(struct td_old_packets *packets, struct td_scanner scanner)
{
	size_t size = (size_t)(scanner.end - scanner.at);
	uint8_t *memory;
	TD_TRY_ALLOC(memory, calloc(1, TD_START_BYTES + size + TD_PSB_BYTES));
	*packets = (struct td_old_packets){ memcpy(memory + TD_START_BYTES, scanner.at, size) };
	struct rewrite rewrite = { packets, scanner, scanner.at };
	rewrite_header(&rewrite);
	return rewrite_body(&rewrite);
}

void td_old_packets_deinit(struct td_old_packets *packets)
{
	if (packets->bytes)
		free(packets->bytes - TD_START_BYTES);
	td_vec_free(&packets->stops);
}

void td_old_packets_seek(struct td_old_packets *packets, size_t offset)
{
	packets->stops_passed =
		td_count_leading(i, packets->stops.count, packets->stops.items[i].offset < offset);
}

const struct td_exstop *td_old_packets_take_stand_in(struct td_old_packets *packets,
						     uint64_t address)
{
	// libipt drops some, as it does after an overflow.
	while (packets->stops_passed < packets->stops.count) {
		const struct td_exstop *stop = &packets->stops.items[packets->stops_passed++];
		if (stop->address == address)
			return stop->is_stand_in ? stop : NULL;
	}
	return NULL;
}
