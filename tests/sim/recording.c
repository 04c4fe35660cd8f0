#include "tests/sim/recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/sim/program.h"
#include "trace/bundle/description.h"
#include "trace/pt/decoder.h"
#include "trace/pt/errata.h"

// The last one is not listed in the bundle.
#define TASKS 3
#define MAX_DEPTH 700
#define WHIM 400 // one branch in so many breaks a habit

struct task {
	uint64_t address;
	unsigned bits;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
};

struct machine {
	struct recording *recording;
	struct td_source source;
	struct td_decoder *decoder;
	struct encoder encoder;
	struct td_writer switches;
	uint64_t seed;
	uint64_t calm;	    // one block in so many meets something unusual
	uint64_t recursion; // how many more indirect calls come without a return between them
	uint64_t habit;	    // if set, branches go the same way again after so many
	uint64_t branches;
	struct task tasks[TASKS];
	uint32_t running;
	bool has_set_cr3; // since the last branch with a packet; a PGD would seem to belong to that
};

static struct td_error *open_file(void *context, const char *key, int *ret_fd)
{
	const struct recording *recording = context;
	*ret_fd = fcntl(recording->fds[*key - '0'], F_DUPFD_CLOEXEC, 0);
	return *ret_fd < 0 ? td_error_os("cannot open file %s", key) : NULL;
}

struct td_error *recording_write(struct recording *recording, unsigned file, const void *data,
				 size_t size)
{
	int fd = recording->fds[file];
	if (ftruncate(fd, 0) < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		return td_error_os("cannot write file %u", file);
	return NULL;
}

struct td_error *recording_keep_code(struct recording *recording, unsigned functions)
{
	for (unsigned file = FILE_PROGRAM_1; file <= FILE_PROGRAM_2; file++) {
		TD_TRY(recording_write(recording, file, "", 0));
		lseek(recording->fds[file], 0, SEEK_SET);
		TD_TRY(write_program(~recording->seed << 1 | file, recording->seed % 8 == 1,
				     functions, recording->fds[file]));
	}
	return NULL;
}

static struct td_error *describe(struct td_bundle *bundle, uint64_t *seed)
{
	// Each has other errata: Broadwell, Skylake, Apollo Lake, Sapphire Rapids.
	static const unsigned models[] = { 0x3d, 0x4e, 0x5c, 0x8f };
	bool is_per_cpu = one_in(seed, 3);
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_writef(&out,
		  "{\"type\": \"intel-pt\", \"cpuInfo\": {\"vendor\": \"GenuineIntel\", "
		  "\"family\": 6, \"model\": %u, \"stepping\": 1}, \"tscPerfZeroConversion\": "
		  "{\"timeMult\": 1, \"timeShift\": 0, \"timeZero\": 0}, \"processes\": [",
		  models[random_below(seed, TD_COUNT(models))]);
	for (unsigned i = 0; i < TASKS - 1; i++)
		td_writef(&out,
			  "%s{\"pid\": %u, \"threads\": [{\"tid\": %u%s}], \"modules\": "
			  "[{\"systemPath\": \"/%u\", \"file\": \"%u\", \"loadAddress\": %u}]}",
			  i ? "," : "", i + 1, i + 1,
			  is_per_cpu || i ? "" : ", \"iptTrace\": \"2\"", i, i, PROGRAM_ADDRESS);
	td_writef(&out, "]%s}",
		  is_per_cpu ? ", \"cpus\": [{\"id\": 0, \"iptTrace\": \"2\", "
			       "\"contextSwitchTrace\": \"3\"}]" :
			       "");
	TD_TRY(td_writer_finish(&out));
	TD_TRY(td_description_read_stored((struct td_bytes){ (uint8_t *)out.data, out.size },
					  bundle));
	bundle->clock = encoder_clock;
	return NULL;
}

static void write_switch(struct machine *machine, bool is_out)
{
	uint32_t id = machine->running + 1;
	encode_switch(&machine->encoder, &machine->switches, id, id, is_out);
}

// Tracing is off. It goes on again, perhaps in another task.
static void resume(struct machine *machine)
{
	if (machine->recording->bundle.mode == TD_PER_CPU && one_in(&machine->seed, 2)) {
		write_switch(machine, true);
		machine->running = (uint32_t)random_below(&machine->seed, TASKS);
		write_switch(machine, false);
	}
	const struct task *task = &machine->tasks[machine->running];
	encode_enable(&machine->encoder, task->address, task->bits);
}

static uint64_t any_entry(uint64_t *seed)
{
	return slot_address(random_below(seed, PROGRAM_FUNCTIONS), 0);
}

static uint64_t any_slot(uint64_t *seed)
{
	return any_entry(seed) + random_below(seed, FUNCTION_SLOTS) * SLOT_BYTES;
}

static void push(struct task *task, uint64_t address)
{
	if (task->depth < MAX_DEPTH)
		task->stack[task->depth++] = address;
}

// For the way of a branch. `place` has its address.
static uint64_t *choose_seed(struct machine *machine, bool is_odd, uint64_t *place)
{
	if (!machine->habit || is_odd || one_in(&machine->seed, WHIM))
		return &machine->seed;
	*place = *place * machine->habit + machine->branches++ % machine->habit;
	return place;
}

static uint64_t choose_next(struct machine *machine, struct task *task,
			    const struct td_block *block)
{
	bool is_odd = one_in(&machine->seed, machine->calm);
	uint64_t *seed = choose_seed(machine, is_odd, &(uint64_t){ block->address });
	if (td_exit_is_call(block->exit) || block->exit == TD_EXIT_FAR_CALL)
		push(task, td_block_end(block));
	switch (block->exit) {
	case TD_EXIT_CONDITIONAL:
		return one_in(seed, 3) ? block->target : td_block_end(block);
	case TD_EXIT_RETURN:
	case TD_EXIT_FAR_RETURN:
		return task->depth && !is_odd ? task->stack[--task->depth] : any_slot(seed);
	case TD_EXIT_INDIRECT_CALL:
		if (is_odd)
			machine->recursion = random_below(seed, MAX_DEPTH);
		if (machine->recursion && machine->recursion--)
			return block->address;
		// The last functions call the fewest others, so the stack also shrinks.
		return slot_address(PROGRAM_FUNCTIONS - 1 - random_below(seed, 6), 0);
	case TD_EXIT_INDIRECT_JUMP:
		return is_odd	       ? any_slot(seed) :
		       one_in(seed, 2) ? any_entry(seed) :
					 td_block_end(block);
	case TD_EXIT_FAR_CALL:
		return any_entry(seed);
	default:
		return block->target;
	}
}

static unsigned choose_bits(struct machine *machine, const struct task *task)
{
	return one_in(&machine->seed, 8) ? 96 - task->bits : task->bits;
}

static void interrupt(struct machine *machine, struct task *task)
{
	if (one_in(&machine->seed, 3)) {
		encode_transaction(&machine->encoder, task->address);
		return;
	}
	// An abort is left to libipt under erratum BDM64.
	if (machine->encoder.is_in_transaction && !(machine->source.errata & TD_BDM64))
		encode_abort(&machine->encoder);
	if (one_in(&machine->seed, 2)) {
		encode_suspend(&machine->encoder, task->address);
		resume(machine);
		return;
	}
	uint64_t handler = any_entry(&machine->seed);
	task->bits = choose_bits(machine, task);
	encode_interrupt(&machine->encoder, task->address, handler, task->bits);
	push(task, task->address);
	task->address = handler;
}

// Runs a block up to its first PTWRITE, and returns how many instructions that is; 0 if it has
// none.
static unsigned run_ptwrite(struct machine *machine, struct task *task,
			    const struct td_block *block)
{
	const struct td_region *region = &machine->source.code.regions.items[block->region];
	uint64_t at = block->address;
	for (unsigned i = 0; i < block->count; at += block->lengths[i++]) {
		if (block->lengths[i] != strlen(PTWRITE) ||
		    memcmp(region->bytes + (at - region->start), PTWRITE, strlen(PTWRITE)) != 0)
			continue;
		encode_ptwrite(&machine->encoder, at, random_below(&machine->seed, 2ULL << 32));
		task->address = at + block->lengths[i];
		return i + 1;
	}
	return 0;
}

static struct td_error *run_block(struct machine *machine)
{
	struct task *task = &machine->tasks[machine->running];
	bool is_listed = machine->running < TASKS - 1;
	uint32_t number = TD_NO_BLOCK;
	machine->decoder->image =
		td_codemap_image(&machine->source.code, is_listed ? machine->running : 0, 0);
	TD_TRY(td_decoder_block(machine->decoder, task->address, task->bits, &number));
	if (number == TD_NO_BLOCK)
		return td_error_new(TD_INTERNAL, "the random program ran off its code");
	const struct td_block *block = &machine->source.blocks.items[number];

	unsigned ran = machine->encoder.style.has_ptwrite ? run_ptwrite(machine, task, block) : 0;
	machine->recording->instructions += is_listed ? ran : 0;
	if (ran)
		return NULL;

	uint64_t before = random_below(&machine->seed, block->count);
	for (unsigned i = 0; i < before; i++)
		task->address += block->lengths[i];
	encode_sync_point(&machine->encoder, task->address);
	bool is_interrupted = one_in(&machine->seed, machine->calm);
	machine->recording->instructions += !is_listed ? 0 : is_interrupted ? before : block->count;
	if (is_interrupted) {
		interrupt(machine, task);
	} else if (block->exit == TD_EXIT_FAR_CALL && !machine->has_set_cr3 &&
		   one_in(&machine->seed, machine->habit ? machine->calm : 2)) {
		task->address = td_block_end(block);
		encode_disable(&machine->encoder, 0);
		resume(machine);
	} else if (block->exit == TD_EXIT_INDIRECT_CALL && one_in(&machine->seed, machine->calm)) {
		// Out of an address filter, and back.
		task->address = td_block_end(block);
		encode_disable(&machine->encoder, 0x7f0000001000);
		resume(machine);
	} else {
		task->address = choose_next(machine, task, block);
		// A change of mode is ambiguous if the way to the branch led over its target.
		if (block->exit >= TD_EXIT_FAR_CALL && one_in(&machine->seed, machine->calm))
			task->bits = choose_bits(machine, task);
		encode_exit(&machine->encoder, block, task->address, task->bits);
		machine->has_set_cr3 &= !td_exit_needs_packet(block->exit);
		machine->has_set_cr3 |= block->exit == TD_EXIT_SET_CR3;
	}
	return NULL;
}

static void machine_deinit(struct machine *machine)
{
	td_decoder_free(machine->decoder);
	td_source_deinit(&machine->source);
	td_writer_deinit(&machine->encoder.out);
	td_writer_deinit(&machine->switches);
}

static struct style choose_style(uint64_t *seed)
{
	return (struct style){ .has_cycles = one_in(seed, 2),
			       .has_crystal = one_in(seed, 2),
			       .pads = one_in(seed, 2),
			       .has_long_tnt = one_in(seed, 2),
			       .defers_tips = one_in(seed, 2),
			       .compresses_returns = !one_in(seed, 4),
			       .has_paging = one_in(seed, 2),
			       .has_ptwrite = one_in(seed, 3),
			       .has_ptwrite_fups = one_in(seed, 2),
			       .psb_period = 64U << random_below(seed, 8) };
}

static struct td_error *run(struct recording *recording, uint64_t seed, size_t packet_bytes)
{
	TD_CLEANUP(machine_deinit) struct machine machine = { recording, .seed = seed };
	TD_TRY(td_source_init(&machine.source, &recording->bundle, &recording->files));
	TD_TRY(td_decoder_new(&machine.source, &machine.decoder));
	machine.encoder = (struct encoder){ choose_style(&machine.seed), seed, 1 << 20 };
	machine.calm = 10U << 2 * random_below(&machine.seed, 6);
	if (recording->seed % 4 == 1) {
		machine.habit = 1 + random_below(&machine.seed, 8);
		machine.calm *= 8;
		machine.encoder.style.psb_period *= 8;
	}
	for (size_t i = 0; i < TASKS; i++)
		machine.tasks[i] = (struct task){ any_entry(&machine.seed), 64 };
	write_switch(&machine, false);
	resume(&machine);
	while (machine.encoder.out.size < packet_bytes && !machine.encoder.out.error)
		TD_TRY(run_block(&machine));
	encode_suspend(&machine.encoder, machine.tasks[machine.running].address);

	recording->packets = machine.encoder.out;
	machine.encoder.out = (struct td_writer){ 0 };
	TD_TRY(td_writer_finish(&recording->packets));
	TD_TRY(td_writer_finish(&machine.switches));
	TD_TRY(recording_write(recording, FILE_PACKETS, recording->packets.data,
			       recording->packets.size));
	return recording_write(recording, FILE_SWITCHES, machine.switches.data,
			       machine.switches.size);
}

struct td_error *recording_init(struct recording *recording, uint64_t seed, size_t packet_bytes)
{
	*recording = (struct recording){ .files = { open_file, recording }, .seed = seed };
	for (size_t i = 0; i < FILE_COUNT; i++)
		recording->fds[i] = memfd_create("recording", MFD_CLOEXEC);
	TD_TRY(recording_keep_code(recording, PROGRAM_FUNCTIONS));
	TD_TRY(describe(&recording->bundle, &seed));
	return run(recording, seed, packet_bytes);
}

void recording_deinit(struct recording *recording)
{
	for (size_t i = 0; i < FILE_COUNT; i++)
		close(recording->fds[i]);
	td_bundle_deinit(&recording->bundle);
	td_writer_deinit(&recording->packets);
}
