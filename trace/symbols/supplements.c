#include "trace/symbols/supplements.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "trace/symbols/scan.h"
#include "trace/symbols/split.h"

#define PACKAGE_ID_DIGITS 24

struct td_supplement_id td_supplement_of_unit(uint64_t id)
{
	struct td_supplement_id made;
	snprintf(made.hex, sizeof(made.hex), "%016" PRIx64, id);
	return made;
}

struct td_supplement_id td_supplement_of_units(const struct td_map *ids)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < ids->capacity; i++)
		sum += ids->slots[i].value == TD_NONE ? 0 : ids->slots[i].key;
	struct td_supplement_id made = { "" };
	if (ids->count)
		snprintf(made.hex, sizeof(made.hex), "%016" PRIx64 "%08" PRIx32, sum,
			 (uint32_t)ids->count);
	return made;
}

static bool take_id(struct td_scan bytes, struct td_supplement_id *ret)
{
	size_t size = td_scan_left(&bytes);
	if (!size || size > TD_BUILD_ID_MAX_BYTES)
		return false;
	td_hex_encode(bytes.at, size, ret->hex);
	return true;
}

// In DWARF 5's form of the link, both files have this section, with the same checksum.
static const char *read_sup(const struct td_elf *file, bool is_supplement,
			    struct td_supplement_id *ret)
{
	struct td_scan scan = td_scan_at(td_elf_find_section(file, ".debug_sup").bytes, 2);
	if (td_scan_byte(&scan) != is_supplement)
		return NULL;
	const char *path = td_scan_string(&scan);
	uint64_t size = td_scan_leb128(&scan, false);
	return take_id(td_scan_take(&scan, size), ret) ? path : NULL;
}

const char *td_supplement_link(const struct td_elf *dwarf, struct td_supplement_id *ret)
{
	struct td_scan scan = td_scan_at(td_elf_find_section(dwarf, ".gnu_debugaltlink").bytes, 0);
	const char *path = td_scan_string(&scan);
	return take_id(scan, ret) ? path : read_sup(dwarf, false, ret);
}

static bool has(const struct td_elf *file, const char *section)
{
	return td_elf_find_section(file, section).bytes.size;
}

bool td_supplements_may_serve(const struct td_elf *dwarf)
{
	return has(dwarf, ".debug_addr") ||
	       td_supplement_link(dwarf, &(struct td_supplement_id){ "" });
}

struct td_error *td_supplement_identify(struct td_elf *file, struct td_supplement_id *ret)
{
	*ret = (struct td_supplement_id){ "" };
	if (file->segment_count || read_sup(file, true, ret))
		return NULL;
	if (!has(file, ".debug_info.dwo")) {
		if (!file->describes_code && file->has_gnu_build_id &&
		    (file->has_debug_info || has(file, ".debug_str")))
			memcpy(ret->hex, file->build_id, sizeof(ret->hex));
		return NULL;
	}
	TD_CLEANUP(td_map_free) struct td_map ids = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = td_split_list(file, &ids);
	if (err)
		return err->code == TD_INVALID ? NULL : TD_TAKE(err);
	*ret = td_supplement_of_units(&ids);
	if (ids.count == 1 && !has(file, ".debug_cu_index"))
		ret->hex[2 * sizeof(uint64_t)] = '\0';
	return NULL;
}

struct td_error *td_supplements_add(struct td_supplements *supplements, const char *id,
				    const char *key)
{
	struct td_supplement added = { key };
	snprintf(added.id.hex, sizeof(added.id.hex), "%s", id ?: "");
	return td_vec_push(&supplements->all, added);
}

void td_supplements_deinit(struct td_supplements *supplements)
{
	td_vec_each (supplement, &supplements->all)
		td_elf_close(supplement->elf);
	td_vec_free(&supplements->all);
	td_vec_free(&supplements->packages);
	td_map_free(&supplements->by_id);
	td_names_deinit(&supplements->wanted);
	free(supplements->missed);
}

struct td_error *td_supplements_open(struct td_supplements *supplements, uint32_t number,
				     struct td_elf **ret)
{
	struct td_supplement *supplement = &supplements->all.items[number];
	if (!supplement->is_tried) {
		TD_AUTO_CLOSE int fd = -1;
		TD_TRY(supplements->open(supplements->context, supplement->key, &fd));
		TD_CLEANUP(td_error_freep) struct td_error *err = td_elf_open(fd, &supplement->elf);
		if (err && err->code != TD_INVALID && err->code != TD_UNRECOGNISED)
			return TD_TAKE(err);
		supplement->is_tried = true;
	}
	*ret = supplement->elf;
	return NULL;
}

static struct td_error *learn(struct td_supplements *supplements, uint32_t number)
{
	struct td_supplement_id *id = &supplements->all.items[number].id;
	struct td_elf *file = NULL;
	if (!*id->hex)
		TD_TRY(td_supplements_open(supplements, number, &file));
	if (file)
		TD_TRY(td_supplement_identify(file, id));
	if (strlen(id->hex) == PACKAGE_ID_DIGITS)
		TD_TRY(td_vec_push(&supplements->packages, number));
	return td_map_put(&supplements->by_id, td_map_hash(id->hex, strlen(id->hex)), number);
}

struct td_error *td_supplements_find(struct td_supplements *supplements, const char *id,
				     struct td_elf **ret)
{
	supplements->was_asked = true;
	for (; supplements->known_count < supplements->all.count; supplements->known_count++)
		TD_TRY(learn(supplements, (uint32_t)supplements->known_count));
	uint32_t number = td_map_get(&supplements->by_id, td_map_hash(id, strlen(id)));
	*ret = NULL;
	if (number == TD_NONE || !td_text_equal(supplements->all.items[number].id.hex, id))
		return NULL;
	return td_supplements_open(supplements, number, ret);
}

struct td_error *td_supplements_miss(struct td_supplements *supplements, const char *id,
				     const char *name)
{
	if (!supplements->missed)
		TD_TRY_ALLOC(supplements->missed, td_shortened(td_base_name(name), NAME_MAX));
	return td_names_intern(&supplements->wanted, id, &(uint32_t){ 0 });
}
