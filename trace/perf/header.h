// What a perf.data says of the machine, the command and the build ids.
#pragma once

#include "base/names.h"
#include "trace/bundle/bundle.h"
#include "trace/perf/data_file.h"

// The kernel's image, in mappings and in the table of build ids.
#define TD_PERF_KERNEL_PATH "[kernel.kallsyms]"
#define TD_PERF_MAX_BUILD_IDS 100000

struct td_perf_build_id {
	char hex[2 * TD_PERF_BUILD_ID_BYTES + 1];
};

// All zeroes is an empty table.
struct td_perf_build_ids {
	struct td_names paths;
	TD_VEC(struct td_perf_build_id) ids; // one for each path
};

// Takes one entry, as a TD_PERF_BUILD_ID record or the header's table has it.
TD_MUST_USE struct td_error *td_perf_build_ids_add(struct td_perf_build_ids *table,
						   const struct td_perf_record *entry);
TD_MUST_USE struct td_error *td_perf_build_ids_read(struct td_perf_build_ids *table,
						    const struct td_perf_file *file);
// Gives a mapping the id of its path, unless it has its own.
void td_perf_build_ids_apply(const struct td_perf_build_ids *table, struct td_perf_mmap *mmap);
void td_perf_build_ids_deinit(struct td_perf_build_ids *table);

// Sets the bundle's processor, host and command, as far as the file has them.
TD_MUST_USE struct td_error *td_perf_header_export(const struct td_perf_file *file,
						   struct td_bundle *bundle);
// The kernel's release, or NULL. It lives as long as the file.
const char *td_perf_header_release(const struct td_perf_file *file);
