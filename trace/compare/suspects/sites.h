// Places in own code, with numbers that hold in a failing run and in its baselines alike.
#pragma once

#include "trace/compare/edits.h"
#include "trace/replay/places.h"

// The failing run, the baseline that it is compared with, and one that shows what is noise.
enum td_run_role { TD_FAILING_RUN, TD_BASELINE, TD_SECOND_BASELINE };
#define TD_RUN_ROLES 3

// A source line, a block that has none, or the call of a function.
struct td_own_site {
	const char *module, *function; // NULL until one of the runs is seen there
	uint32_t file;		       // in `files`, or TD_NONE
	uint32_t line;		       // in the failing run; of a deleted one, the line after it
	uint64_t entry;		       // of a function without a name
	bool is_call;
	bool is_changed, is_deleted; // since the baseline
	bool has_code[TD_RUN_ROLES];
	uint64_t hits[TD_RUN_ROLES]; // in the whole run; 0 too if it holds only inlined calls
};

struct td_site_file {
	const char *path;		     // in the failing run
	struct td_edits edits[TD_RUN_ROLES]; // against each baseline
	uint64_t shape[TD_RUN_ROLES];	     // a sum over its lines that have code
};

// A site within a block, and the first of the block's instructions that belongs to it.
struct td_block_site {
	uint32_t site, position;
};

struct td_sited_block {
	uint32_t first, count; // in `block_sites`
	uint32_t call;	       // the site that stands for a call of its function, or TD_NONE
	bool is_known;
	bool is_own; // it has own lines, or is of an own function
};

struct td_sited_run {
	struct td_trace *trace;		      // or NULL
	TD_VEC(struct td_sited_block) blocks; // by number
	TD_VEC(struct td_block_site) block_sites;
	struct td_map file_by_path; // by the address of the trace's string
};

// Set the traces, and leave the rest zero.
struct td_own_sites {
	struct td_sited_run runs[TD_RUN_ROLES];
	TD_VEC(struct td_own_site) list;
	TD_VEC(struct td_site_file) files;
	struct td_map by_key;
	bool is_same_build; // the baseline has every own module of the failing run
};

// Adds the own lines of all runs, and marks those that changed.
TD_MUST_USE struct td_error *td_own_sites_load(struct td_own_sites *sites);
void td_own_sites_deinit(struct td_own_sites *sites);

// A line of the failing run, or TD_NONE.
uint32_t td_own_sites_find_line(const struct td_own_sites *sites, uint32_t file, uint32_t line);

// Deleted code that stood before that line, or TD_NONE.
uint32_t td_own_sites_find_deletion(const struct td_own_sites *sites, uint32_t file, uint32_t line);

// Fills in an item of the run's `blocks`.
TD_MUST_USE struct td_error *td_own_sites_learn(struct td_own_sites *sites, enum td_run_role role,
						uint32_t block);

// Whether the file has changed, and there is no source to say how. Its lines cannot be matched.
static inline bool td_site_file_is_unmatched(const struct td_site_file *file)
{
	return !file->edits[TD_BASELINE].is_known && file->shape[TD_BASELINE] &&
	       file->shape[TD_FAILING_RUN] &&
	       file->shape[TD_BASELINE] != file->shape[TD_FAILING_RUN];
}

static inline bool td_site_is_unmatched(const struct td_own_sites *sites,
					const struct td_own_site *site)
{
	return site->file != TD_NONE && td_site_file_is_unmatched(&sites->files.items[site->file]);
}
