#include "trace/compare/shape.h"

#include "trace/compare/keys.h"
#include "trace/symbols/disassembler.h"

struct td_error *td_shape_read(struct td_bytes code, unsigned bits, uint64_t origin,
			       struct td_map *targets, uint64_t *ret)
{
	uint64_t shape = 0;
	struct td_instruction_kind kind;
	for (size_t at = 0; at < code.size; at += kind.length) {
		if (!td_instruction_classify((struct td_bytes){ code.data + at, code.size - at },
					     bits, &kind))
			kind = (struct td_instruction_kind){ .length = 1 };
		shape = td_key_mix(shape, (uint64_t)kind.mnemonic << 8 | kind.length);
		uint64_t target = at + kind.length + (uint64_t)kind.distance;
		if (!kind.distance || target >= code.size)
			continue;
		shape = td_key_mix(shape, target);
		TD_TRY(td_map_put(targets, origin + target, 0));
	}
	*ret = shape;
	return NULL;
}
