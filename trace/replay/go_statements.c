// The compiler passes a closure. Shortly before the call, it loads the address either of the
// closure's code, or of a constant closure, whose first word is that address.
#include "trace/replay/go_statements.h"

#include "trace/pt/packet.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"

#define MAX_LEAD_BYTES 1024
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

struct td_error *td_go_statement_function(struct td_trace *trace, uint32_t site, uint32_t *ret)
{
	const struct td_block *call = td_trace_block(trace, site);
	const struct td_region *region = td_trace_region(trace, call);
	const struct td_codemap_module *module = &trace->source.code.modules.items[region->module];
	uint64_t first = region->start - region->bias, size = region->end - region->start;
	uint64_t end = td_block_last_address(call) - region->bias;
	uint64_t start = TD_MAX(td_functions_find(module->functions, end).start, first);
	*ret = TD_NONE;
	for (uint64_t back = LEA_BYTES; back <= TD_MIN(end - start, MAX_LEAD_BYTES); back++) {
		uint64_t target = loaded_address(region->bytes + (end - back - first), end - back);
		target = target ? read_constant(module->elf, target) : 0;
		if (target - first < size &&
		    td_functions_find(module->functions, target).start == target)
			return td_blocks_function(&trace->source.blocks, region->module, target,
						  ret);
	}
	return NULL;
}
