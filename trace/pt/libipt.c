// After an error, libipt can only go on at the next PSB. Code that we do not have is common, though
// (a missing library, a JIT, another process on the same CPU), and the packets around it are good.
// So a scanner looks for the next packet that gives an address in code that we have, and libipt
// starts again there, behind a PSB+ that we write into a copy of the segment.
#include "trace/pt/libipt.h"

#include <intel-pt.h>

#include "trace/pt/probe.h"

#define KERNEL_SPACE ((uint64_t)1 << 63)

// How one pass of libipt ended.
enum outcome {
	GO_ON,
	FINISHED,
	SKIP_CODE, // the packets can be trusted, but not followed
	SKIP_SEGMENT,
};

struct job {
	struct td_decoder *decoder;
	const struct td_segment *segment;
	struct td_flow *flow;
	const struct td_block *blocks;
	bool with_ticks;
	struct td_scanner scanner; // never ahead of the packets that libipt has used

	struct pt_insn_decoder *ipt;
	int status;
	enum outcome outcome;
	const uint8_t *origin;		// where in the track libipt's offset 0 would be
	uint8_t *copy;			// of the segment, after TD_START_BYTES of room
	const struct td_region *region; // the one read last
	uint64_t holds_from, holds_for; // the addresses at which an instruction is surely its
	bool tracing;

	uint32_t open_block; // the one being run through, or TD_NO_BLOCK
	unsigned open_count;
	// Brent's cycle detection, over the blocks since the last one that used a packet.
	uint32_t loop_anchor;
	uint64_t loop_steps;
	size_t last_error; // index of its mark
};

static struct pt_cpu to_libipt(const struct td_cpu_info *cpu)
{
	return (struct pt_cpu){ cpu->is_intel ? pcv_intel : pcv_unknown, cpu->family, cpu->model,
				cpu->stepping };
}

bool td_decoder_knows_cpu(const struct td_cpu_info *cpu)
{
	struct pt_errata errata;
	struct pt_cpu known = to_libipt(cpu);
	return cpu->is_intel && pt_cpu_errata(&errata, &known) >= 0;
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
		     void *context)
{
	(void)asid;
	struct job *job = context;
	if (TD_LIKELY(ip - job->holds_from < job->holds_for))
		return td_region_read(job->region, ip, buffer, size);
	const struct td_codemap *code = &job->decoder->source->code;
	uint32_t region = td_codemap_find(code, &job->decoder->image, ip);
	if (region == TD_NONE)
		return -pte_nomap;
	struct td_patch_cell cell = td_patches_cell(&code->patches, ip);
	job->region = &code->regions.items[region];
	job->holds_from = TD_MAX(job->region->start, cell.start);
	job->holds_for = TD_MIN(job->region->end, cell.end) - job->holds_from;
	return td_region_read(job->region, ip, buffer, size);
}

static struct td_error *open_libipt(struct job *job, const uint8_t *begin, const uint8_t *end)
{
	const struct td_bundle *bundle = job->decoder->source->bundle;
	struct pt_config config;
	pt_config_init(&config);
	config.begin = (uint8_t *)begin;
	config.end = (uint8_t *)end;
	config.cpu = to_libipt(&bundle->cpu_info);
	if (pt_cpu_errata(&config.errata, &config.cpu) < 0)
		config.errata = (struct pt_errata){ 0 };
	config.mtc_freq = bundle->clock.mtc_period;
	config.cpuid_0x15_ebx = bundle->clock.ctc_ratio_numerator;
	config.cpuid_0x15_eax = bundle->clock.ctc_ratio_denominator;
	config.nom_freq = bundle->clock.nominal_ratio;

	pt_insn_free_decoder(job->ipt);
	TD_TRY_ALLOC(job->ipt, pt_insn_alloc_decoder(&config));
	pt_image_set_callback(pt_insn_get_image(job->ipt), read_code, job);
	job->status = pt_insn_sync_set(job->ipt, 0);
	return NULL;
}

// Where libipt has got to in the track. It reads ahead to the next packet that matters.
static const uint8_t *libipt_position(const struct job *job)
{
	uint64_t offset = 0;
	if (!job->ipt || pt_insn_get_offset(job->ipt, &offset) < 0)
		return job->scanner.at;
	return TD_MIN(TD_MAX(job->origin + offset, job->scanner.at), job->scanner.end);
}

static uint64_t track_offset(const struct job *job, const uint8_t *at)
{
	return (uint64_t)(at - job->segment->track->bytes.data);
}

static struct td_error *close_block(struct job *job)
{
	uint32_t block = job->open_block;
	if (block == TD_NO_BLOCK)
		return NULL;
	job->open_block = TD_NO_BLOCK;
	if (job->open_count < job->blocks[block].count)
		TD_TRY(td_blocks_prefix(&job->decoder->source->blocks, block, job->open_count,
					&block));
	return td_vec_push(&job->flow->blocks, block);
}

static struct td_error *mark(struct job *job, struct td_mark what)
{
	TD_TRY(close_block(job));
	job->loop_steps = 0;
	return td_flow_mark(job->flow, what);
}

static struct td_error *mark_error(struct job *job, enum td_cause cause, uint64_t address)
{
	struct td_mark error = { .kind = TD_MARK_ERROR,
				 .cause = (uint8_t)cause,
				 .address = address,
				 .offset = track_offset(job, libipt_position(job)) };
	if (cause == TD_CAUSE_UNMAPPED) {
		error.process = td_codemap_find_missing(&job->decoder->source->code,
							&job->decoder->image, address);
		if (error.process != TD_NONE)
			error.cause = TD_CAUSE_MISSING_MODULE;
	}
	job->last_error = job->flow->marks.count;
	return mark(job, error);
}

static struct td_error *give_up(struct job *job, enum td_cause cause, uint64_t address)
{
	bool packets_are_good = cause == TD_CAUSE_UNMAPPED || cause == TD_CAUSE_UNKNOWN_RETURN ||
				cause == TD_CAUSE_BAD_INSTRUCTION;
	job->outcome = packets_are_good ? SKIP_CODE : SKIP_SEGMENT;
	return mark_error(job, cause, address);
}

// Handles a negative status from libipt.
static struct td_error *fail(struct job *job, uint64_t address)
{
	switch (-job->status) {
	case pte_eos:
		if (job->segment->has_stop_ip)
			return give_up(job, TD_CAUSE_MISMATCH, address);
		job->outcome = FINISHED;
		return NULL;
	case pte_nomap:
		return give_up(job, TD_CAUSE_UNMAPPED, address);
	case pte_bad_insn:
		return give_up(job, TD_CAUSE_BAD_INSTRUCTION, address);
	case pte_retstack_empty:
		return give_up(job, TD_CAUSE_UNKNOWN_RETURN, address);
	case pte_bad_query:
	case pte_bad_retcomp:
	case pte_bad_status_update:
		return give_up(job, TD_CAUSE_MISMATCH, address);
	default:
		return give_up(job, TD_CAUSE_BAD_PACKET, address);
	}
}

// The scanner stands where tracing goes on.
static struct td_error *begin_run(struct job *job, enum td_mark_kind kind)
{
	TD_TRY(close_block(job));
	TD_TRY(td_decoder_begin_run(job->decoder, job->segment, &job->scanner, kind));
	job->holds_for = 0;
	job->loop_steps = 0;
	job->last_error = SIZE_MAX;
	if (job->tracing && job->decoder->owner.process == TD_NONE)
		job->outcome = SKIP_CODE;
	return NULL;
}

static void scan_past(struct td_scanner *scanner, enum td_packet_type wanted)
{
	enum td_packet_type type;
	do
		type = td_scanner_next(scanner).type;
	while (type != wanted && type != TD_PACKET_BAD && type != TD_PACKET_CUT);
}

static struct td_error *handle_overflow(struct job *job, const struct pt_event *event)
{
	TD_TRY(mark_error(job, TD_CAUSE_OVERFLOW, 0));
	job->tracing = !event->ip_suppressed;
	if (!job->tracing)
		return NULL;
	// Under some errata libipt resumes at another packet, so look no further than it has.
	struct td_scanner ahead = job->scanner;
	scan_past(&ahead, TD_PACKET_OVF);
	scan_past(&ahead, TD_PACKET_FUP);
	if (ahead.at <= libipt_position(job))
		job->scanner = ahead;
	return begin_run(job, TD_MARK_ENABLE);
}

static struct td_mark power_mark(const struct pt_event *event, uint64_t value)
{
	return (struct td_mark){ .kind = TD_MARK_POWER,
				 .cause = (uint8_t)event->type,
				 .value = value };
}

static struct td_error *handle_event(struct job *job)
{
	struct pt_event event;
	job->status = pt_insn_event(job->ipt, &event, sizeof(event));
	if (job->status < 0 || event.status_update)
		return NULL;
	switch (event.type) {
	case ptev_enabled:
		job->tracing = true;
		scan_past(&job->scanner, TD_PACKET_PGE);
		return begin_run(job, TD_MARK_ENABLE);
	case ptev_disabled:
		job->tracing = false;
		return mark(job, (struct td_mark){ .kind = TD_MARK_DISABLE });
	case ptev_async_disabled:
		job->tracing = false;
		return mark(job, (struct td_mark){ .kind = TD_MARK_SUSPEND,
						   .address = event.variant.async_disabled.at });
	case ptev_async_branch:
		return mark(job, (struct td_mark){ .kind = TD_MARK_INTERRUPT,
						   .address = event.variant.async_branch.from });
	case ptev_overflow:
		return handle_overflow(job, &event);
	case ptev_ptwrite:
		return mark(job, (struct td_mark){ .kind = TD_MARK_PTWRITE,
						   .value = event.variant.ptwrite.payload });
	case ptev_tsx:
		return mark(job, (struct td_mark){ .kind = TD_MARK_TRANSACTION,
						   .cause = event.variant.tsx.aborted ?
								    TD_TRANSACTION_ABORT :
							    event.variant.tsx.speculative ?
								    TD_TRANSACTION_BEGIN :
								    TD_TRANSACTION_COMMIT });
	case ptev_exstop:
		return mark(job, power_mark(&event, 0));
	case ptev_mwait:
		return mark(job, power_mark(&event, event.variant.mwait.hints));
	case ptev_pwre:
		return mark(job, power_mark(&event, event.variant.pwre.state));
	case ptev_pwrx:
		return mark(job, power_mark(&event, event.variant.pwrx.deepest));
	default:
		return NULL;
	}
}

static struct td_error *note_time(struct job *job)
{
	uint64_t tsc = 0;
	if (pt_insn_time(job->ipt, &tsc, NULL, NULL) < 0)
		return NULL;
	struct td_flow *flow = job->flow;
	if (flow->ticks.count && td_vec_last(&flow->ticks)->tsc >= tsc)
		return NULL;
	return td_vec_push(&flow->ticks, (struct td_tick){ (uint32_t)flow->blocks.count, tsc });
}

static bool is_looping(struct job *job, uint32_t block)
{
	if (td_exit_needs_packet(job->blocks[block].exit)) {
		job->loop_steps = 0;
		return false;
	}
	if (job->loop_steps && block == job->loop_anchor)
		return true;
	job->loop_steps++;
	if (!(job->loop_steps & (job->loop_steps - 1)))
		job->loop_anchor = block;
	return false;
}

static struct td_error *add_instruction(struct job *job, const struct pt_insn *insn)
{
	if (job->open_block == TD_NO_BLOCK) {
		unsigned bits = insn->mode == ptem_64bit ? 64 : insn->mode == ptem_32bit ? 32 : 16;
		TD_TRY(td_decoder_block(job->decoder, insn->ip, bits, &job->open_block));
		if (job->open_block == TD_NO_BLOCK)
			return give_up(job, TD_CAUSE_BAD_INSTRUCTION, insn->ip);
		job->open_count = 0;
	}
	uint32_t block = job->open_block;
	if (++job->open_count < job->blocks[block].count)
		return NULL;
	TD_TRY(close_block(job));
	return is_looping(job, block) ? give_up(job, TD_CAUSE_ENDLESS_LOOP, insn->ip) : NULL;
}

// Keeps the scanner's time up with libipt's, as far as tracing stays on.
static void catch_up(struct job *job)
{
	const uint8_t *position = libipt_position(job);
	for (struct td_scanner ahead = job->scanner; ahead.at < position; job->scanner = ahead) {
		enum td_packet_type type = td_scanner_next(&ahead).type;
		if (type == TD_PACKET_PGD || type == TD_PACKET_PGE || type == TD_PACKET_OVF ||
		    type == TD_PACKET_BAD || type == TD_PACKET_CUT)
			return;
	}
}

// Tasks and mappings change only in the kernel, so a run that outlasts them is cut there.
static struct td_error *renew_run(struct job *job, uint64_t address)
{
	if (TD_LIKELY(job->decoder->last_tsc == UINT64_MAX) || job->open_block != TD_NO_BLOCK ||
	    address < KERNEL_SPACE)
		return NULL;
	catch_up(job);
	return td_decoder_run_is_over(job->decoder, &job->scanner) ? begin_run(job, TD_MARK_SYNC) :
								     NULL;
}

static struct td_error *handle_instruction(struct job *job)
{
	const struct td_segment *segment = job->segment;
	bool used_up = job->status & pts_eos;
	if (used_up && !(job->tracing && segment->has_stop_ip)) {
		// Nothing shows that any further instruction ran.
		job->outcome = FINISHED;
		return NULL;
	}
	if (job->with_ticks && job->open_block == TD_NO_BLOCK)
		TD_TRY(note_time(job));

	struct pt_insn insn = { 0 };
	job->status = pt_insn_next(job->ipt, &insn, sizeof(insn));
	if (used_up && insn.ip == segment->stop_ip) {
		job->outcome = FINISHED;
		return NULL;
	}
	if (TD_LIKELY(job->status >= 0)) {
		TD_TRY(renew_run(job, insn.ip));
		return job->outcome == GO_ON ? add_instruction(job, &insn) : NULL;
	}
	// This return had its packet. Only its target is unknown.
	if (job->status == -pte_retstack_empty)
		TD_TRY(add_instruction(job, &insn));
	return job->outcome == GO_ON ? fail(job, insn.ip) : NULL;
}

static struct td_error *follow(struct job *job, const uint8_t *begin, const uint8_t *end)
{
	TD_TRY(open_libipt(job, begin, end));
	while (job->outcome == GO_ON) {
		if (job->status < 0)
			TD_TRY(fail(job, 0));
		else if (job->status & pts_event_pending)
			TD_TRY(handle_event(job));
		else
			TD_TRY(handle_instruction(job));
	}
	return close_block(job);
}

static void count_skipped(struct job *job, const uint8_t *from, const uint8_t *to)
{
	if (job->last_error != SIZE_MAX)
		job->flow->marks.items[job->last_error].value += (uint64_t)(to - from);
	else
		job->flow->unattributed_bytes += (uint64_t)(to - from);
}

static bool is_in_known_code(const struct job *job)
{
	const struct td_decoder *decoder = job->decoder;
	return decoder->owner.process != TD_NONE &&
	       td_codemap_find(&decoder->source->code, &decoder->image, job->scanner.last_ip) !=
		       TD_NONE;
}

// Moves the scanner past the next packet at which the flow can be taken up, if there is one.
static struct td_error *skip_code(struct job *job)
{
	struct td_scanner *scanner = &job->scanner;
	// A run with no owner is skipped from its start. After an error, what libipt read is spent.
	const uint8_t *from = job->last_error == SIZE_MAX ? scanner->at : libipt_position(job);
	pt_insn_free_decoder(TD_TAKE(job->ipt));
	while (job->outcome == SKIP_CODE) {
		const uint8_t *at = scanner->at;
		enum td_packet_type type = td_scanner_next(scanner).type;
		if (type == TD_PACKET_CUT || type == TD_PACKET_BAD) {
			count_skipped(job, TD_MIN(from, at), at);
			job->outcome = FINISHED;
			return type == TD_PACKET_BAD ? give_up(job, TD_CAUSE_BAD_PACKET, 0) : NULL;
		}
		if (at < from || (type != TD_PACKET_PGE && type != TD_PACKET_TIP) ||
		    !scanner->has_ip || !scanner->bits ||
		    (type == TD_PACKET_TIP && !is_in_known_code(job) &&
		     !td_decoder_run_is_over(job->decoder, scanner)))
			continue;
		count_skipped(job, from, at);
		from = at;
		job->outcome = GO_ON;
		job->tracing = true;
		TD_TRY(begin_run(job, TD_MARK_ENABLE));
	}
	return NULL;
}

static struct td_error *follow_from_scanner(struct job *job)
{
	const struct td_scanner *scanner = &job->scanner;
	const uint8_t *begin = job->segment->track->bytes.data + job->segment->begin;
	size_t size = (size_t)(scanner->end - begin);
	if (!job->copy) {
		TD_TRY_ALLOC(job->copy, calloc(1, TD_START_BYTES + size + TD_PSB_BYTES));
		memcpy(job->copy + TD_START_BYTES, begin, size);
	}
	uint8_t *packets = job->copy + TD_START_BYTES;
	uint8_t *rest = packets + (scanner->at - begin);
	// Without a TMA, libipt would ignore MTC packets from here on.
	uint64_t tma = td_scanner_tma(scanner);
	uint8_t *start = td_packet_write_start(rest, scanner->last_ip, scanner->bits, scanner->tsc,
					       scanner->crystal_mask ? &tma : NULL);
	job->origin = scanner->at - (rest - start);
	return follow(job, start, packets + size);
}

static struct td_error *run(struct job *job)
{
	job->origin = job->scanner.at;
	enum td_header header = td_scanner_read_header(&job->scanner);
	job->tracing = header == TD_HEADER_TRACING_ON;
	TD_TRY(begin_run(job, TD_MARK_SYNC));
	if (header == TD_HEADER_CUT && job->segment->end == job->segment->track->bytes.size)
		return NULL;
	if (header == TD_HEADER_CUT || header == TD_HEADER_BAD)
		TD_TRY(give_up(job, TD_CAUSE_BAD_PACKET, 0));
	if (job->outcome == GO_ON)
		TD_TRY(follow(job, job->origin, job->scanner.end));
	while (job->outcome == SKIP_CODE) {
		TD_TRY(skip_code(job));
		if (job->outcome == GO_ON)
			TD_TRY(follow_from_scanner(job));
	}
	if (job->outcome == SKIP_SEGMENT)
		count_skipped(job, libipt_position(job), job->scanner.end);
	return NULL;
}

struct td_error *td_libipt_decode(struct td_decoder *decoder, const struct td_segment *segment,
				  bool with_ticks)
{
	struct job job = {
		.decoder = decoder,
		.segment = segment,
		.flow = decoder->flow,
		.blocks = decoder->source->blocks.items,
		.with_ticks = with_ticks,
		.scanner = td_segment_scanner(segment),
	};
	struct td_error *err = run(&job);
	pt_insn_free_decoder(job.ipt);
	free(job.copy);
	return err;
}
