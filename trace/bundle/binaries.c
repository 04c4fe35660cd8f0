#include "trace/bundle/binaries.h"

#include <elf.h>
#include <string.h>

#include "base/text.h"
#include "trace/symbols/supplements.h"

static uint64_t hash_text(const char *text)
{
	return td_map_hash(text, strlen(text));
}

static struct td_error *read_binary(struct td_binaries *binaries, struct td_binary *binary)
{
	const struct td_files *files = binaries->files;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, binary->key, &fd));
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_elf_open(fd, &elf);
	if (err && err->code != TD_INVALID && err->code != TD_UNRECOGNISED)
		return TD_TAKE(err);
	if (err || !elf->is_x86) {
		TD_TRY_ALLOC(binary->problem,
			     strdup(err ? err->message : "the ELF file is not for x86 or x86-64"));
		return NULL;
	}
	// Any reader may download a module, but only an admin a machine's memory.
	if (((const Elf32_Ehdr *)elf->bytes.data)->e_type == ET_CORE) {
		TD_TRY_ALLOC(
			binary->problem,
			strdup("this is a memory dump, not a module; name the program or the vmlinux"));
		return NULL;
	}
	struct td_supplement_id id;
	TD_TRY(td_supplement_identify(elf, &id));
	binary->is_supplement = *id.hex;
	memcpy(binary->build_id, *id.hex ? id.hex : elf->build_id, sizeof(binary->build_id));
	binary->has_code = elf->has_code;
	binary->has_debug_info = elf->has_debug_info;
	binaries->may_need_supplements |= td_supplements_may_serve(elf);
	return NULL;
}

static struct td_error *inspect(struct td_binaries *binaries, const char *key, uint32_t *ret_index)
{
	*ret_index = td_map_get(&binaries->by_key, hash_text(key));
	if (*ret_index != TD_NONE && td_text_equal(binaries->all.items[*ret_index]->key, key))
		return NULL;
	*ret_index = (uint32_t)binaries->all.count;
	TD_AUTO_FREE struct td_binary *owned = NULL;
	TD_TRY_ALLOC(owned, calloc(1, sizeof(*owned)));
	TD_TRY(td_vec_push(&binaries->all, owned));
	struct td_binary *binary = TD_TAKE(owned);
	TD_TRY_ALLOC(binary->key, strdup(key));
	TD_TRY(read_binary(binaries, binary));
	return td_map_put(&binaries->by_key, hash_text(key), *ret_index);
}

struct td_error *td_binaries_inspect(struct td_binaries *binaries, const char *key,
				     const struct td_binary **ret)
{
	uint32_t index;
	TD_TRY(inspect(binaries, key, &index));
	*ret = binaries->all.items[index];
	return NULL;
}

static struct td_error *index_listing(struct td_binaries *binaries)
{
	td_vec_each (entry, &binaries->listing->entries) {
		uint32_t index;
		TD_TRY(inspect(binaries, entry->key, &index));
		const struct td_binary *binary = binaries->all.items[index];
		uint64_t id = hash_text(binary->build_id);
		if (binary->has_code)
			TD_TRY(td_map_put(&binaries->code_by_id, id, index));
		// A debug file without DWARF still has the symbols that its module was stripped of.
		bool has_only_symbols = !binary->problem && !binary->has_code &&
					td_map_get(&binaries->debug_by_id, id) == TD_NONE;
		if (binary->has_debug_info || has_only_symbols)
			TD_TRY(td_map_put(&binaries->debug_by_id, id, index));
	}
	binaries->is_indexed = true;
	return NULL;
}

struct td_error *td_binaries_find(struct td_binaries *binaries, const char *build_id,
				  enum td_binary_part part, const struct td_binary **ret)
{
	if (!binaries->is_indexed)
		TD_TRY(index_listing(binaries));
	uint32_t index =
		td_map_get(part == TD_BINARY_CODE ? &binaries->code_by_id : &binaries->debug_by_id,
			   hash_text(build_id));
	const struct td_binary *binary = index == TD_NONE ? NULL : binaries->all.items[index];
	*ret = binary && td_text_equal(binary->build_id, build_id) ? binary : NULL;
	return NULL;
}

struct td_error *td_binaries_add_supplements(struct td_binaries *binaries, struct td_bundle *bundle)
{
	if (!binaries->is_indexed && binaries->may_need_supplements)
		TD_TRY(index_listing(binaries));
	TD_CLEANUP(td_names_deinit) struct td_names taken = { 0 };
	td_vec_each (supplement, &bundle->supplements)
		TD_TRY(td_names_intern(&taken, supplement->build_id, &(uint32_t){ 0 }));
	td_vec_each (item, &binaries->all) {
		const struct td_binary *binary = *item;
		if (!binary->is_supplement || td_names_find(&taken, binary->build_id) != TD_NONE)
			continue;
		if (bundle->supplements.count >= TD_MAX_SUPPLEMENTS)
			return td_error_new(TD_TOO_LARGE,
					    "there are over %d .dwo files; pack them with dwp",
					    TD_MAX_SUPPLEMENTS);
		TD_TRY(td_names_intern(&taken, binary->build_id, &(uint32_t){ 0 }));
		TD_TRY(td_bundle_add_supplement(bundle, binary->build_id, binary->key));
	}
	return NULL;
}

void td_binaries_deinit(struct td_binaries *binaries)
{
	td_vec_each (binary, &binaries->all) {
		free((*binary)->key);
		free((*binary)->problem);
		free(*binary);
	}
	td_vec_free(&binaries->all);
	td_map_free(&binaries->by_key);
	td_map_free(&binaries->code_by_id);
	td_map_free(&binaries->debug_by_id);
}
