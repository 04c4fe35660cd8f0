// The compiler passes a closure. Shortly before the call, it loads the address either of the
// closure's code, or of a constant closure, whose first word is that address.
#include "trace/replay/go_statements.h"

#include "trace/pt/packet.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"

#define LEA_BYTES 7

// The operand of `lea DISTANCE(%rip), REGISTER`, or 0 for other bytes.
static uint64_t loaded_address(const uint8_t *code, uint64_t address)
{
	if ((code[0] & 0xfb) != 0x48 || code[1] != 0x8d || (code[2] & 0xc7) != 0x05)
		return 0;
	int32_t distance = 0;
	memcpy(&distance, code + 3, sizeof(distance));
	return address + LEA_BYTES + (uint64_t)(int64_t)distance;
}

// Gives `address` itself if no constant lies there.
static uint64_t read_constant(const struct td_elf *elf, uint64_t address)
{
	static const char *const names[] = { ".rodata", ".data.rel.ro" };
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		struct td_section section = td_elf_find_section(elf, names[i]);
		uint64_t offset = address - section.address;
		if (offset < section.bytes.size && section.bytes.size - offset >= sizeof(uint64_t))
			return td_load_u64(section.bytes.data + offset);
	}
	return address;
}

// The last function whose closure the block loads, as the file's own address; or 0.
static uint64_t find_loaded_function(const struct td_trace *trace, const struct td_block *block)
{
	const struct td_region *region = td_trace_region(trace, block);
	const struct td_codemap_module *module = &trace->source.code.modules.items[region->module];
	uint64_t address = block->address, found = 0;
	for (unsigned i = 0; i < block->count; address += block->lengths[i++]) {
		uint8_t code[LEA_BYTES] = { 0 };
		td_region_read(region, address, code, sizeof(code));
		uint64_t target = loaded_address(code, address - region->bias);
		target = target ? read_constant(module->elf, target) : 0;
		if (target + region->bias - region->start < region->end - region->start &&
		    td_functions_find(module->functions, target).start == target)
			found = target;
	}
	return found;
}

struct td_error *td_go_statement_function(struct td_trace *trace, uint32_t site,
					  const struct td_recent_blocks *recent, uint32_t *ret)
{
	const struct td_block *call = td_trace_block(trace, site);
	*ret = TD_NONE;
	for (size_t back = 1; back <= TD_MIN(recent->count, (size_t)TD_RECENT_BLOCKS); back++) {
		const struct td_block *block = td_trace_block(
			trace, recent->items[(recent->count - back) % TD_RECENT_BLOCKS]);
		uint64_t entry =
			block->function == call->function ? find_loaded_function(trace, block) : 0;
		if (entry)
			return td_blocks_function(&trace->source.blocks,
						  td_trace_region(trace, block)->module, entry,
						  ret);
	}
	return NULL;
}
