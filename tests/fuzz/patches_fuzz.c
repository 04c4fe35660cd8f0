// A file of patches, and their look-up against a plain search.
#include "tests/fuzz/fuzz.h"
#include "tests/sim/chance.h"
#include "trace/pt/patches.h"

#define MAX_PROBES 64

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const uint8_t bytes[16];
	TD_AUTO_VEC struct td_patch_list list = { 0 };
	for (int i = 0; i < 12; i++) {
		struct td_patch patch = { .pid = random_below(&number, 2) };
		patch.tsc = random_below(&number, 8);
		patch.address = random_below(&number, 32);
		patch.length = 1 + random_below(&number, sizeof(bytes));
		patch.bytes = one_in(&number, 4) ? NULL : bytes;
		TD_TRY(td_vec_push(&list, patch));
	}
	return td_patch_file_write(&list, out);
}

static const uint8_t *search(const struct td_patch_list *list, const struct td_patch *when,
			     uint64_t address)
{
	const uint8_t *bytes = NULL;
	td_vec_each (patch, list)
		if (patch->pid == when->pid && patch->tsc <= when->tsc &&
		    address - patch->address < patch->length)
			bytes = patch->bytes;
	return bytes;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_CLEANUP(td_patches_deinit) struct td_patches patches = { 0 };
	TD_TRY(td_patches_load(&patches, input));
	const struct td_patch *all = patches.list.items;
	for (size_t i = 0; i < patches.list.count && i < MAX_PROBES; i++) {
		struct td_patch_history history =
			td_patches_history(&patches, all[i].pid, all[i].tsc);
		for (size_t j = 0; j < patches.bounds.count && j < MAX_PROBES; j++) {
			uint64_t address = patches.bounds.items[j];
			uint32_t found = td_patches_find(&patches, history, address);
			FUZZ_CHECK((found == TD_NONE ? NULL : all[found].bytes) ==
				   search(&patches.list, &all[i], address));
		}
	}
	return NULL;
}
