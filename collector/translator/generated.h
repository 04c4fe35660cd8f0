// Turns the instructions that ran in one address space, and are in no file, into what a decoder
// needs to see the same bytes.
//
// The first bytes at each address go into a module, which holds from the start. Only bytes that
// differ from what was there before become patches, which have a time.
#pragma once

#include "base/map.h"
#include "collector/translator/perf_map.h"
#include "trace/bundle/patch_file.h"

// All zeroes is an empty one. Tell it of events in the order of their times.
struct td_generated {
	struct td_patch_list patches; // without pids
	bool has_module;

	TD_VEC(struct td_code_page *) pages;
	struct td_map page_by_number;
};

// `code` has bytes, which must outlive the patches. `in_file` is what a mapped file has from its
// address on, and is empty where none lies.
TD_MUST_USE struct td_error *td_generated_add(struct td_generated *generated, struct td_patch code,
					      struct td_bytes in_file);
// Ends the patches in a range.
TD_MUST_USE struct td_error *td_generated_erase(struct td_generated *generated, uint64_t tsc,
						uint64_t address, uint64_t length);

// Writes the module as an ELF file, with those of the names whose code ran, and gives the address
// to place it at.
TD_MUST_USE struct td_error *td_generated_write(const struct td_generated *generated,
						struct td_perf_map *names, struct td_writer *out,
						uint64_t *ret_address);
void td_generated_deinit(struct td_generated *generated);
