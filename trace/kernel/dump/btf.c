// Types from the BTF that a kernel carries in its image.
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/text.h"
#include "trace/kernel/dump/internal.h"

#define MAX_BTF_BYTES (64 << 20)

// Without its typedefs and qualifiers; or NULL.
static const struct btf_type *plain_type(const struct btf *btf, uint32_t id)
{
	int plain = btf__resolve_type(btf, id);
	return plain < 0 ? NULL : btf__type_by_id(btf, (uint32_t)plain);
}

static bool describe(const struct btf *btf, uint32_t id, struct td_dump_type *ret)
{
	const struct btf_type *type = plain_type(btf, id);
	int64_t size = type ? btf__resolve_size(btf, id) : -1;
	if (size < 0)
		return false;
	*ret = (struct td_dump_type){ id, { .size = (uint64_t)size } };
	if (btf_is_array(type))
		ret->layout.count = btf_array(type)->nelems;
	ret->layout.is_signed = btf_is_int(type) && btf_int_encoding(type) & BTF_INT_SIGNED;
	return true;
}

static bool next_struct(void *btf, const char *name, uint32_t *cursor, struct td_dump_type *ret)
{
	while (++*cursor < btf__type_cnt(btf)) {
		const struct btf_type *type = btf__type_by_id(btf, *cursor);
		if (btf_is_composite(type) &&
		    td_text_equal(btf__name_by_offset(btf, type->name_off), name))
			return describe(btf, *cursor, ret);
	}
	return false;
}

static bool search(const struct btf *btf, uint32_t parent, const char *name, unsigned *budget,
		   struct td_dump_type *ret)
{
	const struct btf_type *type = plain_type(btf, parent);
	if (!type || !btf_is_composite(type) || !*budget)
		return false;
	--*budget;
	for (uint32_t i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		uint32_t bit_offset = btf_member_bit_offset(type, i);
		if (!member->name_off && search(btf, member->type, name, budget, ret)) {
			ret->layout.offset += bit_offset / 8;
			return true;
		}
		if (td_text_equal(btf__name_by_offset(btf, member->name_off), name) &&
		    describe(btf, member->type, ret)) {
			td_dump_place_member(&ret->layout, bit_offset,
					     btf_member_bitfield_size(type, i));
			return true;
		}
	}
	return false;
}

static bool find_member(void *btf, uint64_t parent, const char *name, struct td_dump_type *ret)
{
	return search(btf, (uint32_t)parent, name, &(unsigned){ TD_MAX_ANONYMOUS_MEMBERS }, ret);
}

static bool find_enum(void *btf, const char *name, int64_t *ret)
{
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		for (uint32_t i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++) {
			bool is_wide = btf_is_enum64(type);
			uint32_t text =
				is_wide ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
			if (!td_text_equal(btf__name_by_offset(btf, text), name))
				continue;
			*ret = is_wide ? (int64_t)btf_enum64_value(&btf_enum64(type)[i]) :
					 btf_enum(type)[i].val;
			return true;
		}
	}
	return false;
}

static void release(void *btf)
{
	btf__free(btf);
}

struct td_error *td_dump_load_btf(struct td_dump *dump)
{
	static const struct td_type_source source = { .next_struct = next_struct,
						      .find_member = find_member,
						      .find_enum = find_enum,
						      .release = release };
	struct td_dump_reader reader = { dump };
	uint64_t start = td_dump_reader_symbol(&reader, "__start_BTF");
	uint64_t size = td_dump_reader_symbol(&reader, "__stop_BTF") - start;
	TD_TRY(td_dump_reader_finish(&reader));
	if (!size || size > MAX_BTF_BYTES)
		return td_error_new(TD_NOT_FOUND, "it is empty, or over %d MiB",
				    MAX_BTF_BYTES >> 20);
	TD_AUTO_FREE void *data = NULL;
	TD_TRY_ALLOC(data, malloc(size));
	TD_TRY(td_dump_read(dump, start, data, size));
	libbpf_set_print(NULL);
	dump->types = btf__new(data, (uint32_t)size);
	if (!dump->types)
		return td_error_new(TD_NOT_FOUND, "it is damaged, or too new for libbpf");
	dump->type_source = &source;
	btf__set_pointer_size(dump->types, sizeof(uint64_t));
	return NULL;
}
