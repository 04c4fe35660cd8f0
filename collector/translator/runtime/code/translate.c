// A fragment runs on through conditional branches, so that one that is not taken costs nothing:
// each way out writes a constant packet for all that came before it.
//
// Code that is not as in a file may change at any time, with no system call to tell of it. Its
// fragments compare it with a copy each time that they are entered, and end after a store, which
// may have changed the next instruction.
#include "collector/translator/runtime/code/translate.h"

#include "collector/software/packet_writer.h"
#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/code/areas.h"
#include "collector/translator/runtime/code/builder.h"
#include "collector/translator/runtime/code/transfer.h"
#include "collector/translator/runtime/schedule.h"
#include "collector/translator/runtime/stream.h"

#define JB 2
#define JNE 5
// Of changeable code, which is measured before it is translated.
#define MAX_CHECKED_INSTRUCTIONS 32

struct source {
	uint64_t start;
	unsigned area;
	size_t size;
	uint8_t bytes[TD_MAX_FRAGMENT_BYTES];
};

static struct td_arena *const hot = &td_cache.hot;

static bool is_changeable(const struct source *source)
{
	return !(source->area & TD_AREA_AS_IN_FILE);
}

static void read_source(struct source *source, uint64_t end)
{
	size_t size = TD_MIN(end - source->start, sizeof(source->bytes));
	size_t in_page = TD_MIN(size, TD_PAGE - source->start % TD_PAGE);
	source->size = td_peek(source->bytes, source->start, size)    ? size :
		       td_peek(source->bytes, source->start, in_page) ? in_page :
									0;
}

static bool decode(const struct source *source, size_t offset, bool asks_for_writes,
		   struct td_guest_instruction *ret)
{
	return offset < source->size &&
	       td_decode_instruction(source->bytes + offset, source->size - offset,
				     source->start + offset, asks_for_writes, ret);
}

static bool fetch(struct source *source)
{
	uint64_t end, next_end;
	source->area = td_area_at(source->start, &end);
	if (!(source->area & TD_AREA_EXECUTABLE))
		return false;
	read_source(source, end);
	struct td_guest_instruction first;
	if (end - source->start >= ZYDIS_MAX_INSTRUCTION_LENGTH || decode(source, 0, false, &first))
		return source->size;
	// The instruction reaches into the next area.
	unsigned next = td_area_at(end, &next_end);
	if (!(next & TD_AREA_EXECUTABLE))
		return false;
	source->area = (source->area | next) & ~(~(source->area & next) & TD_AREA_AS_IN_FILE);
	read_source(source, source->start + ZYDIS_MAX_INSTRUCTION_LENGTH);
	return source->size;
}

static bool always_faults(const struct td_guest_instruction *instruction)
{
	ZydisMnemonic name = instruction->zydis.mnemonic;
	return name == ZYDIS_MNEMONIC_UD2 || name == ZYDIS_MNEMONIC_UD1 ||
	       name == ZYDIS_MNEMONIC_HLT;
}

// Cuts changeable code down to what is sure to run once its first instruction does.
static void keep_straight_run(struct source *source)
{
	struct td_guest_instruction instruction;
	bool is_writable = source->area & TD_AREA_WRITABLE;
	size_t size = 0;
	for (int i = 0;
	     i < MAX_CHECKED_INSTRUCTIONS && decode(source, size, is_writable, &instruction); i++) {
		size += instruction.zydis.length;
		if (instruction.flow != TD_FLOW_PLAIN || instruction.is_odd ||
		    always_faults(&instruction) || (is_writable && instruction.may_write_code))
			break;
	}
	source->size = size ?: TD_MIN(source->size, ZYDIS_MAX_INSTRUCTION_LENGTH);
}

static void report_code(struct td_guest_thread *thread, const struct source *source)
{
	uint64_t end = source->start + source->size;
	// If their bytes came back, those fragments would run without the recorder being told.
	td_cache_drop(source->start, end, TD_DROP_CHANGED);
	if (!(source->area & TD_AREA_KNOWN))
		td_areas_change(source->start & -TD_PAGE, td_round_up(end, TD_PAGE), 0,
				TD_AREA_KNOWN);
	struct td_code_message message = { .tsc = td_epoch_begin(),
					   .space = td_space,
					   .address = source->start,
					   .length = source->size };
	td_stream_send(thread, TD_MESSAGE_CODE, &message, sizeof(message), source->bytes,
		       source->size);
}

static void emit_restore_flags(struct td_arena *code)
{
	td_emit(code, "\x04\x7f\x9e"); // add $127, %al, which sets the overflow flag again; sahf
	td_emit_load(code, TD_RAX, TD_AT_SPILL);
}

static void emit_unless(unsigned condition, uint32_t otherwise)
{
	td_emit_number(hot, 0x800f | condition << 8, 2);
	td_emit_distance(hot, otherwise);
}

static void emit_comparison(const struct source *source, uint32_t otherwise)
{
	size_t width = source->size >= 4 ? 4 : 1;
	td_emit_constant(hot, TD_R10, source->start + INT8_MAX);
	for (size_t done = 0; done < source->size; done += width) {
		size_t offset = TD_MIN(done, source->size - width);
		// cmp $bytes, offset(%r10)
		td_emit_number(hot, width == 4 ? 0x7a8141 : 0x7a8041, 3);
		td_emit_number(hot, offset - INT8_MAX, 1);
		td_emit_bytes(hot, source->bytes + offset, width);
		emit_unless(JNE, otherwise);
	}
}

static void emit_guard(struct td_fragment *fragment, const struct source *source)
{
	fragment->epoch = td_epoch();
	fragment->on_stale = td_here(&td_cache.cold);
	emit_restore_flags(&td_cache.cold);
	td_link_new((struct td_link){ .kind = TD_LINK_STALE, .target = source->start });

	td_emit_store(hot, TD_RAX, TD_AT_SPILL);
	td_emit(hot, "\x9f\x0f\x90\xc0");		     // lahf; seto %al
	td_emit_on_thread(hot, false, 0x81, 7, TD_AT_EPOCH); // cmpl
	td_emit_number(hot, fragment->epoch, 4);
	emit_unless(JB, fragment->on_stale);
	if (is_changeable(source))
		emit_comparison(source, fragment->on_stale);
	emit_restore_flags(hot);
}

static void emit_conditional(struct td_builder *builder, const struct td_guest_instruction *branch)
{
	const ZydisDecodedInstruction *zydis = &branch->zydis;
	struct td_link *link =
		td_link_new((struct td_link){ .kind = TD_LINK_TAKEN,
					      .source = builder->fragment.start,
					      .target = branch->target,
					      .loaded = (uint16_t)builder->loaded,
					      .branches = (uint8_t)(builder->branches << 1 | 1) });
	td_builder_point(builder, branch->address, TD_NO_REGISTER);
	// loop and jrcxz have only a short form.
	if (zydis->opcode >= 0xe0) {
		td_emit_bytes(hot, branch->bytes, zydis->length - 1U);
		td_emit(hot, "\x02");
		uint8_t *if_not = td_emit_short_jump(hot, 0xeb);
		link->site = td_emit_site(hot, TD_ALWAYS, link->trampoline);
		td_land(hot, if_not);
	} else {
		link->site = td_emit_site(hot, zydis->opcode & 15, link->trampoline);
	}
	builder->branches <<= 1;
	builder->last_copy_end = td_here(hot);
}

static void settle(struct td_builder *builder)
{
	td_builder_load(builder, 0);
	td_emit_branches(hot, builder->branches);
}

// `source` is the last instruction that has run.
static struct td_link *end_with_jump(struct td_builder *builder, uint64_t source, uint64_t target)
{
	bool is_silent = builder->branches == TD_NO_BRANCHES;
	settle(builder);
	builder->fragment.successor = is_silent ? target : 0;
	return td_emit_direct(is_silent ? source : 0, target,
			      td_needs_room_check(builder->fragment.start, target));
}

static void end_with_call(struct td_builder *builder, const struct td_guest_instruction *call)
{
	td_builder_load(builder, 0);
	// A call of the next instruction only reads its address, and decoders expect no return.
	if (call->target == td_next_address(call)) {
		td_emit_constant(hot, TD_R10, call->target);
		td_builder_point(builder, call->address, TD_NO_REGISTER);
		td_emit(hot, "\x41\x52"); // push %r10
		end_with_jump(builder, call->address, call->target);
		return;
	}
	td_builder_point(builder, call->address, TD_NO_REGISTER);
	builder->fragment.successor = builder->branches == TD_NO_BRANCHES ? call->target : 0;
	builder->fragment.ends_in_call = true;
	td_emit_call(call, builder->branches,
		     td_needs_room_check(builder->fragment.start, call->target));
}

static void end_in_runtime(struct td_builder *builder, enum td_link_kind kind, uint64_t source,
			   uint64_t target)
{
	settle(builder);
	td_emit_leave(kind, source, target);
}

// Returns whether the fragment can go on after it.
static bool add_plain(struct td_builder *builder, const struct td_guest_instruction *instruction)
{
	td_sequences_notice(instruction);
	td_builder_copy(builder, instruction);
	if (instruction->zydis.mnemonic == ZYDIS_MNEMONIC_POPFQ ||
	    instruction->zydis.mnemonic == ZYDIS_MNEMONIC_POPF) {
		// If that has set the trap flag, the first trap comes after this, at a point.
		td_emit(hot, "\x90");
		td_builder_point(builder, td_next_address(instruction), TD_NO_REGISTER);
	}
	return !always_faults(instruction);
}

static void add_last(struct td_builder *builder, const struct td_guest_instruction *instruction)
{
	uint64_t address = instruction->address, next = td_next_address(instruction);
	switch (instruction->flow) {
	case TD_FLOW_JUMP:
		end_with_jump(builder, address, instruction->target);
		break;
	case TD_FLOW_CALL:
		end_with_call(builder, instruction);
		break;
	case TD_FLOW_RETURN:
		td_builder_load(builder, 0);
		td_builder_point(builder, address, TD_NO_REGISTER);
		td_emit_return(instruction, builder->branches);
		break;
	case TD_FLOW_SYSCALL:
		end_in_runtime(builder, TD_LINK_SYSCALL, address, next);
		break;
	case TD_FLOW_INTERRUPT:
		settle(builder);
		builder->branches = TD_NO_BRANCHES;
		td_builder_copy(builder, instruction);
		end_in_runtime(builder, TD_LINK_INTERRUPT, address, next);
		break;
	default:
		td_builder_fetch_target(builder, instruction);
		td_emit_indirect(instruction, builder->branches);
	}
}

// Go's `gogo` has `mov %rdx, %r14; mov (%rbx), %rsp`, which set the goroutine and then its stack.
static bool sets_goroutine(const struct source *source, uint64_t address)
{
	static const uint8_t code[] = { 0x49, 0x89, 0xd6, 0x48, 0x8b, 0x23 };
	size_t offset = address - source->start;
	for (size_t i = 0; i < sizeof(code); i++)
		if (offset + i >= source->size || source->bytes[offset + i] != code[i])
			return false;
	return true;
}

static void add_instructions(struct td_builder *builder, const struct source *source)
{
	struct td_guest_instruction instruction;
	uint64_t last = 0, next = source->start;
	// Pauses all through pthread_create() and the dynamic linker would only keep threads apart.
	bool may_pause =
		td_schedule_varies() && !builder->sequence && !(source->area & TD_AREA_INSTALLED);
	for (bool goes_on = true; goes_on;) {
		bool is_decoded = decode(source, next - source->start, may_pause, &instruction);
		if (!is_decoded && last)
			break;
		builder->fragment.length = (uint8_t)(next - source->start +
						     (is_decoded ? instruction.zydis.length : 1));
		if (!is_decoded || instruction.is_odd) {
			end_in_runtime(builder, TD_LINK_STEP, 0, next);
			return;
		}
		if (instruction.flow > TD_FLOW_CONDITIONAL) {
			add_last(builder, &instruction);
			return;
		}
		if (instruction.flow == TD_FLOW_PLAIN)
			goes_on = add_plain(builder, &instruction);
		else
			emit_conditional(builder, &instruction);
		last = next;
		next = td_next_address(&instruction);
		if (sets_goroutine(source, last)) {
			end_in_runtime(builder, TD_LINK_GOROUTINE, last, next);
			return;
		}
		if (may_pause && td_schedule_picks(&instruction) && !td_sequence_at(next)) {
			td_schedule_mark(end_with_jump(builder, last, next));
			return;
		}
		goes_on &= builder->branches < TD_FULL_TNT &&
			   builder->fragment.point_count < TD_MAX_POINTS - 2 &&
			   td_sequence_at(next) == builder->sequence;
	}
	end_with_jump(builder, last, next);
}

static const void *keep(const void *data, size_t size)
{
	return td_copy_bytes(td_cache_allocate(size), data, size);
}

static void build(struct td_guest_thread *thread, struct source *source)
{
	struct td_builder builder;
	struct td_fragment *fragment = &builder.fragment;
	*fragment = (struct td_fragment){ .start = source->start, .code = td_here(hot) };
	builder.loaded = 0;
	builder.branches = TD_NO_BRANCHES;
	builder.sequence = td_sequence_at(source->start);
	if (is_changeable(source)) {
		keep_straight_run(source);
		report_code(thread, source);
		fragment->bytes = keep(source->bytes, source->size);
	}
	if (is_changeable(source) || source->area & TD_AREA_REUSED)
		emit_guard(fragment, source);
	struct rseq_cs *descriptor = NULL;
	if (builder.sequence) {
		descriptor = td_sequence_begin(builder.sequence, source->start);
		builder.loaded = TD_LOADED_BOTH;
	}
	builder.last_copy_end = td_here(hot);
	add_instructions(&builder, source);
	if (descriptor)
		descriptor->post_commit_offset = builder.last_copy_end - descriptor->start_ip;
	if (is_changeable(source))
		fragment->length = (uint8_t)source->size;
	fragment->points = keep(builder.points, fragment->point_count * sizeof(struct td_point));
	td_cache_add(fragment);
}

struct td_fragment *td_translate(struct td_guest_thread *thread)
{
	struct source source;
	source.start = thread->pc;
	struct td_decoder_session session;
	td_decoder_enter(&session);
	bool is_fetched = fetch(&source);
	if (is_fetched)
		build(thread, &source);
	td_decoder_leave(&session);
	return is_fetched ? td_cache_find(source.start) : NULL;
}
