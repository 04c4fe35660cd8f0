#include "trace/kernel/layers/orc.h"

#include "trace/kernel/dump/reader.h"

#define MAX_MODULES 4096
#define MAX_ENTRIES (1 << 26)

// Each is a 32-bit distance from where it is stored.
static uint64_t address_at(struct td_dump_reader *reader, const struct td_orc_table *table,
			   uint64_t index)
{
	uint64_t place = table->addresses + index * sizeof(int32_t);
	return place + (uint64_t)(int32_t)td_dump_reader_u32(reader, place);
}

static enum td_orc_base name_base(const struct td_orc *orc, uint64_t number)
{
	static const enum td_orc_base since_7_1[] = {
		TD_ORC_UNDEFINED, TD_ORC_AX,	      TD_ORC_DX,	  TD_ORC_SP,
		TD_ORC_BP,	  TD_ORC_DI,	      TD_ORC_R10,	  TD_ORC_R13,
		TD_ORC_PREV_SP,	  TD_ORC_SP_INDIRECT, TD_ORC_BP_INDIRECT,
	};
	if (!orc->is_renumbered)
		return (enum td_orc_base)TD_MIN(number, TD_ORC_OTHER_BASE);
	return number < TD_COUNT(since_7_1) ? since_7_1[number] : TD_ORC_OTHER_BASE;
}

static struct td_orc_rule read_rule(const struct td_orc *orc, struct td_dump_reader *reader,
				    uint64_t entry)
{
	struct td_orc_rule rule = {
		.sp_base = name_base(orc, td_dump_reader_get(reader, entry, "orc_entry.sp_reg")),
		.bp_base = name_base(orc, td_dump_reader_get(reader, entry, "orc_entry.bp_reg")),
		.sp_offset = td_dump_reader_get(reader, entry, "orc_entry.sp_offset"),
		.bp_offset = td_dump_reader_get(reader, entry, "orc_entry.bp_offset"),
	};
	uint64_t type = td_dump_reader_get(reader, entry, "orc_entry.type");
	// Linux 6.4 made two more types of what had been flags, and put them first.
	if (td_dump_has(reader->dump, "orc_entry.end"))
		type = rule.sp_base					  ? type + TD_ORC_CALL :
		       td_dump_reader_get(reader, entry, "orc_entry.end") ? TD_ORC_END :
									    TD_ORC_UNKNOWN;
	rule.kind = type < TD_ORC_UNLISTED ? (enum td_orc_kind)type : TD_ORC_UNKNOWN;
	rule.is_interrupted = td_dump_has(reader->dump, "orc_entry.signal") ?
				      td_dump_reader_get(reader, entry, "orc_entry.signal") :
				      rule.kind != TD_ORC_CALL;
	return rule;
}

static struct td_orc_rule search(const struct td_orc *orc, struct td_dump_reader *reader,
				 const struct td_orc_table *table, uint64_t address)
{
	uint64_t low = 0, high = table->count;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		if (address_at(reader, table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	return read_rule(orc, reader,
			 table->entries + low * td_dump_reader_size(reader, "orc_entry"));
}

// The last entry marks the end of the code.
static struct td_error *add_table(struct td_orc *orc, struct td_dump_reader *reader,
				  struct td_orc_table table)
{
	if (!table.count || table.count > MAX_ENTRIES)
		return td_dump_reader_finish(reader);
	table.start = address_at(reader, &table, 0);
	table.end = address_at(reader, &table, table.count - 1);
	return td_dump_reader_finish(reader) ?: td_vec_push(&orc->tables, table);
}

// A module whose table cannot be read is like code that has none.
static void add_modules(struct td_orc *orc)
{
	struct td_dump_reader list = { orc->dump };
	struct td_list_walk walk = td_dump_reader_list(
		&list, td_dump_reader_symbol(&list, "modules"), "module.list", MAX_MODULES);
	while (td_dump_reader_next(&list, &walk)) {
		struct td_dump_reader reader = { orc->dump };
		struct td_orc_table table = {
			td_dump_reader_get(&reader, walk.entry, "module.arch.orc_unwind_ip"),
			td_dump_reader_get(&reader, walk.entry, "module.arch.orc_unwind"),
			td_dump_reader_get(&reader, walk.entry, "module.arch.num_orcs"),
		};
		td_error_free(add_table(orc, &reader, table));
	}
	td_error_free(list.error);
}

// Any function begins with just a return address on the stack.
static bool knows_numbering(const struct td_orc *orc, struct td_dump_reader *reader,
			    const struct td_orc_table *table)
{
	struct td_orc_rule first =
		search(orc, reader, table, td_dump_reader_symbol(reader, "schedule"));
	return first.kind == TD_ORC_CALL && first.sp_base == TD_ORC_SP &&
	       first.sp_offset == sizeof(uint64_t);
}

static struct td_error *load(struct td_orc *orc)
{
	if (!td_dump_symbol(orc->dump, "__start_orc_unwind"))
		return NULL;
	struct td_dump_reader reader = { orc->dump };
	struct td_orc_table table = { td_dump_reader_symbol(&reader, "__start_orc_unwind_ip"),
				      td_dump_reader_symbol(&reader, "__start_orc_unwind") };
	table.count = (td_dump_reader_symbol(&reader, "__stop_orc_unwind_ip") - table.addresses) /
		      sizeof(int32_t);
	orc->is_renumbered = false;
	if (!knows_numbering(orc, &reader, &table))
		orc->is_renumbered = true;
	if (!knows_numbering(orc, &reader, &table) && !reader.error)
		return td_error_new(TD_INVALID, "they are damaged, or in an unknown format");
	TD_TRY(add_table(orc, &reader, table));
	add_modules(orc);
	return NULL;
}

struct td_error *td_orc_find(struct td_orc *orc, uint64_t address, struct td_orc_rule *ret)
{
	if (!orc->is_loaded)
		TD_TRY(td_error_wrap(load(orc), "the kernel's ORC tables"));
	orc->is_loaded = true;
	uint32_t known = td_map_get(&orc->rule_by_address, address);
	if (known != TD_NONE) {
		*ret = orc->rules.items[known];
		return NULL;
	}
	// A module's range may span others, as its start-up code lies elsewhere. In such a gap its
	// table knows no way on.
	struct td_dump_reader reader = { orc->dump };
	*ret = (struct td_orc_rule){ TD_ORC_UNLISTED };
	td_vec_each (table, &orc->tables) {
		if (address < table->start || address >= table->end)
			continue;
		*ret = search(orc, &reader, table, address);
		if (ret->kind != TD_ORC_UNKNOWN)
			break;
	}
	TD_TRY(td_dump_reader_finish(&reader));
	TD_TRY(td_vec_push(&orc->rules, *ret));
	return td_map_put(&orc->rule_by_address, address, (uint32_t)orc->rules.count - 1);
}

void td_orc_deinit(struct td_orc *orc)
{
	td_vec_free(&orc->tables);
	td_vec_free(&orc->rules);
	td_map_free(&orc->rule_by_address);
}
