#include "trace/pt/attribution.h"

#define SYSCALL_BYTES 2
#define MAX_RIVALS 16
// A PSB this soon after a switch comes of PT being started for the new task. About 20 µs.
#define START_TICKS 65536

// The later turns in which a run may also have begun.
struct rivals {
	const struct td_turn *first, *likeliest;
	unsigned count;
};

// The idle task never runs user code.
static bool can_run(const struct td_turn *turn)
{
	return turn->has_task && turn->tid;
}

// A TSC that comes with tracing off shows that PT was started for a turn. That turn has then not
// run before it.
static uint64_t horizon_of_tsc(const struct td_schedule *schedule, uint64_t tsc, bool is_in_psb)
{
	uint64_t from = td_schedule_at(schedule, tsc)->from_tsc;
	return !is_in_psb || tsc - from < START_TICKS ? from : tsc;
}

// Finds the time before which the run began, from the next packet that moves the clock.
static void look_ahead(struct td_attribution *attribution, const struct td_segment *segment,
		       struct td_scanner ahead)
{
	const struct td_schedule *schedule = &segment->track->schedule;
	uint64_t now = ahead.tsc;
	enum td_packet_type type;
	do
		type = td_scanner_next(&ahead).type;
	while (ahead.tsc == now && type != TD_PACKET_CUT && type != TD_PACKET_BAD);
	attribution->horizon_at = ahead.at;
	if (type == TD_PACKET_MTC)
		attribution->horizon_tsc = ahead.tsc;
	else if (type == TD_PACKET_TSC)
		attribution->horizon_tsc = horizon_of_tsc(schedule, ahead.tsc, false);
	else if (!segment->next_tsc)
		attribution->horizon_tsc = UINT64_MAX;
	else if (segment->has_stop_ip)
		attribution->horizon_tsc = segment->next_tsc;
	else
		attribution->horizon_tsc = horizon_of_tsc(schedule, segment->next_tsc, true);
}

static uint64_t horizon(struct td_attribution *attribution, const struct td_segment *segment,
			const struct td_scanner *scanner, uint64_t next_turn_tsc)
{
	uint64_t bound = td_scanner_next_mtc(scanner);
	if (segment->next_tsc)
		bound = TD_MIN(bound, segment->next_tsc);
	// Nearly always, and so the packets are seldom read twice.
	if (bound <= next_turn_tsc)
		return bound;
	if (!attribution->horizon_at || scanner->at >= attribution->horizon_at)
		look_ahead(attribution, segment, *scanner);
	return TD_MIN(bound, attribution->horizon_tsc);
}

static uint32_t region_at(const struct td_source *source, const struct td_turn *turn,
			  uint64_t address)
{
	uint32_t process = td_source_process(source, turn);
	if (process == TD_NONE)
		return TD_NONE;
	struct td_image image = td_codemap_image(&source->code, process, turn->from_tsc);
	return td_codemap_find(&source->code, &image, address);
}

static struct rivals find_rivals(struct td_attribution *attribution, const struct td_source *source,
				 const struct td_segment *segment, const struct td_scanner *scanner,
				 const struct td_turn *own)
{
	const struct td_turn *last = td_vec_last(&segment->track->schedule.turns);
	struct rivals rivals = { 0 };
	for (const struct td_turn *turn = own + 1; turn <= last && turn - own <= MAX_RIVALS;
	     turn++) {
		if (!can_run(turn) || (own->has_task && turn->tid == own->tid))
			continue;
		uint64_t before = horizon(attribution, segment, scanner, turn->from_tsc);
		// Between turns, with no later time known, the clocks may simply not agree.
		if (!own->has_task && before == UINT64_MAX)
			before = scanner->tsc + START_TICKS;
		if (turn->from_tsc >= before)
			break;
		if (!rivals.count++)
			rivals.first = turn;
		if (!rivals.likeliest && region_at(source, turn, scanner->last_ip) != TD_NONE)
			rivals.likeliest = turn;
	}
	return rivals;
}

static bool skips_a_turn(const struct td_turn *from, const struct td_turn *to)
{
	for (const struct td_turn *turn = from + 1; turn < to; turn++) {
		if (can_run(turn))
			return true;
	}
	return false;
}

// Whether only a switch to `turn` explains a run at `address`, where the last one did not stop.
static bool shows_switch(const struct td_attribution *attribution, struct td_source *source,
			 const struct td_turn *turn, uint64_t address)
{
	uint32_t regions[] = { region_at(source, attribution->turn, address),
			       region_at(source, turn, address) };
	for (size_t i = 0; i < TD_COUNT(regions); i++)
		if (regions[i] != TD_NONE &&
		    td_blocks_may_be_entry(&source->blocks, regions[i], address))
			return false;
	return !attribution->follows_handler && regions[1] != TD_NONE;
}

// A switch that shows at the next turn confirms the runs before it. `broken_at` is 0 without a
// break.
static void enter(struct td_attribution *attribution, struct td_source *source,
		  const struct td_turn *turn, uint64_t broken_at)
{
	if (attribution->own_doubts && broken_at && !skips_a_turn(attribution->turn, turn) &&
	    shows_switch(attribution, source, turn, broken_at))
		attribution->doubts -= attribution->own_doubts;
	attribution->own_doubts = 0;
	attribution->interrupted = 0;
	attribution->turn = turn;
}

static void choose(struct td_attribution *attribution, struct td_source *source,
		   struct rivals rivals, uint64_t broken_at)
{
	const struct td_turn *own = attribution->turn;
	if (broken_at || !can_run(own)) {
		const struct td_turn *turn = rivals.likeliest ?: rivals.first;
		bool is_sure = rivals.count == 1 &&
			       (!broken_at || shows_switch(attribution, source, turn, broken_at));
		enter(attribution, source, turn, broken_at);
		attribution->least_tsc = turn->from_tsc;
		attribution->doubts += !is_sure;
	} else if (rivals.likeliest || td_source_process(source, own) != TD_NONE) {
		attribution->doubts++;
		attribution->own_doubts++;
	}
}

// Whether the code before `end` calls rt_sigreturn, as C libraries and Go write that.
static bool is_signal_return(const struct td_source *source, const struct td_turn *turn,
			     uint64_t end)
{
	static const uint8_t call[] = { 15, 0, 0, 0, 0x0f, 0x05 }; // mov $15, %rax; syscall
	uint8_t code[1 + sizeof(call)] = { 0 };
	uint32_t region = region_at(source, turn, end - sizeof(code));
	if (region != TD_NONE)
		td_region_read(&source->code.regions.items[region], end - sizeof(code), code,
			       sizeof(code));
	return (code[0] == 0xb8 || code[0] == 0xc0) && memcmp(code + 1, call, sizeof(call)) == 0;
}

static bool is_break(const struct td_attribution *attribution, uint64_t resume, uint64_t address)
{
	return resume && address != resume &&
	       !(attribution->may_restart && address == resume - SYSCALL_BYTES);
}

uint64_t td_attribution_time(struct td_attribution *attribution, struct td_source *source,
			     const struct td_segment *segment, const struct td_scanner *scanner)
{
	uint64_t resume = attribution->resume, address = scanner->last_ip;
	attribution->resume = 0;
	if (source->bundle->mode != TD_PER_CPU || !scanner->tsc)
		return scanner->tsc;
	if (!attribution->turn)
		attribution->turn = segment->track->schedule.turns.items;
	// Only in user code does a thread resume where its tracing stopped.
	bool is_enable = scanner->latest == TD_PACKET_PGE && address < TD_KERNEL_SPACE;
	bool has_break = is_enable && is_break(attribution, resume, address);
	attribution->follows_handler = has_break && attribution->may_restart &&
				       is_signal_return(source, attribution->turn, resume);
	if (attribution->follows_handler) {
		resume = attribution->interrupted;
		has_break = is_break(attribution, resume, address);
	}
	const struct td_turn *turn = td_schedule_at(&segment->track->schedule,
						    TD_MAX(scanner->tsc, attribution->least_tsc));
	if (turn != attribution->turn) {
		enter(attribution, source, turn, has_break ? address : 0);
		has_break = false;
	}
	struct rivals rivals = { 0 };
	if (is_enable)
		rivals = find_rivals(attribution, source, segment, scanner, turn);
	if (rivals.count)
		choose(attribution, source, rivals, has_break ? address : 0);
	else if (has_break)
		attribution->interrupted = resume;
	return TD_MAX(scanner->tsc, attribution->least_tsc);
}
