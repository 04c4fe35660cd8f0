#include "trace/compare/suspects/sites.h"

#include "base/text.h"
#include "trace/compare/keys.h"
#include "trace/index/arrays.h"
#include "trace/replay/cursor.h"
#include "trace/replay/own.h"

enum key_kind { KEY_LINE, KEY_DELETED_LINE, KEY_DELETION, KEY_BLOCK, KEY_CALL };

static uint64_t make_key(enum key_kind kind, uint64_t first, uint64_t second)
{
	return td_map_hash((const uint64_t[]){ kind, first, second }, 3 * sizeof(uint64_t));
}

static struct td_error *add_site(struct td_own_sites *sites, uint64_t key, struct td_own_site site,
				 uint32_t *ret)
{
	*ret = td_map_get(&sites->by_key, key);
	if (*ret != TD_NONE)
		return NULL;
	*ret = (uint32_t)sites->list.count;
	TD_TRY(td_vec_push(&sites->list, site));
	return td_map_put(&sites->by_key, key, *ret);
}

static struct td_error *add_file(struct td_own_sites *sites, const char *path, uint32_t *ret)
{
	*ret = (uint32_t)sites->files.count;
	TD_TRY(td_vec_push(&sites->files, (struct td_site_file){ path }));
	struct td_site_file *file = td_vec_last(&sites->files);
	TD_TRY(td_map_put(&sites->runs[TD_FAILING_RUN].file_by_path, (uintptr_t)path, *ret));
	for (enum td_run_role role = TD_BASELINE; role < TD_RUN_ROLES; role++) {
		struct td_sited_run *run = &sites->runs[role];
		if (!run->trace)
			continue;
		TD_TRY(td_edits_find(sites->runs[TD_FAILING_RUN].trace, path, run->trace,
				     &file->edits[role]));
		if (file->edits[role].there.file)
			TD_TRY(td_map_put(&run->file_by_path,
					  (uintptr_t)file->edits[role].there.file, *ret));
	}
	return NULL;
}

// A file that only a baseline has gets a number too, but no edits.
static struct td_error *find_file(struct td_own_sites *sites, enum td_run_role role,
				  const char *path, uint32_t *ret)
{
	struct td_sited_run *run = &sites->runs[role];
	*ret = td_map_get(&run->file_by_path, (uintptr_t)path);
	if (*ret != TD_NONE)
		return NULL;
	const char *here = path;
	if (role != TD_FAILING_RUN)
		TD_TRY(td_edits_counterpart(run->trace, path, sites->runs[TD_FAILING_RUN].trace,
					    &here));
	if (here)
		*ret = td_map_get(&sites->runs[TD_FAILING_RUN].file_by_path, (uintptr_t)here);
	if (here && *ret == TD_NONE)
		TD_TRY(add_file(sites, here, ret));
	if (!here) {
		*ret = (uint32_t)sites->files.count;
		TD_TRY(td_vec_push(&sites->files, (struct td_site_file){ path }));
	}
	return td_map_put(&run->file_by_path, (uintptr_t)path, *ret);
}

static int compare_with_hunk(const void *key, const void *item)
{
	const struct td_hunk *hunk = item;
	uint32_t line = *(const uint32_t *)key;
	return line < hunk->there_start ? -1 : line >= hunk->there_start + hunk->there_count;
}

// The line of the failing run that took the place of a baseline's line, or 0 if none did. Of the
// lines of a hunk that have no twin, the first stands for the first, and so on.
static uint32_t find_heir(const struct td_edits *edits, const struct td_hunk *hunk, uint32_t line)
{
	uint32_t rank = 0;
	for (uint32_t at = hunk->there_start; at < line; at++)
		rank += td_edited_line(&edits->there, at).is_changed;
	for (uint32_t at = hunk->here_start; at < hunk->here_start + hunk->here_count; at++) {
		if (td_edited_line(&edits->here, at).is_changed && !rank--)
			return at;
	}
	return 0;
}

static struct td_error *add_failing_line(struct td_own_sites *sites, uint32_t file, uint32_t line,
					 uint32_t *ret)
{
	const struct td_edits *edits = &sites->files.items[file].edits[TD_BASELINE];
	struct td_own_site site = { .file = file,
				    .line = line,
				    .is_changed = td_edited_line(&edits->here, line).is_changed };
	return add_site(sites, make_key(KEY_LINE, file, line), site, ret);
}

// Matching lines one by one takes time that grows with the square of a hunk's size.
#define MAX_MATCHED_HUNK_LINES 200

static struct td_error *add_line(struct td_own_sites *sites, enum td_run_role role, uint32_t file,
				 uint32_t line, uint32_t *ret)
{
	const struct td_edits *edits = &sites->files.items[file].edits[role];
	if (!edits->is_known)
		return add_failing_line(sites, file, line, ret);
	uint32_t heir = td_edited_line(&edits->there, line).other;
	const struct td_hunk *hunk = heir || !edits->hunks.count ?
					     NULL :
					     bsearch(&line, edits->hunks.items, edits->hunks.count,
						     sizeof(*hunk), compare_with_hunk);
	if (hunk && hunk->here_count + hunk->there_count <= MAX_MATCHED_HUNK_LINES)
		heir = find_heir(edits, hunk, line);
	if (heir)
		return add_failing_line(sites, file, heir, ret);
	struct td_own_site site = { .file = file,
				    .line = hunk ? hunk->here_start + hunk->here_count : line,
				    .is_changed = hunk && hunk->changes_code && role == TD_BASELINE,
				    .is_deleted = true };
	TD_TRY(add_site(sites, make_key(KEY_DELETED_LINE, file, line), site, ret));
	return site.is_changed ?
		       td_map_put(&sites->by_key, make_key(KEY_DELETION, file, site.line), *ret) :
		       NULL;
}

// `file` is the run's own string, as in td_place.file.
static struct td_error *add_run_line(struct td_own_sites *sites, enum td_run_role role,
				     const char *file, uint32_t line, uint32_t *ret)
{
	uint32_t number;
	TD_TRY(find_file(sites, role, file, &number));
	TD_TRY(add_line(sites, role, number, line, ret));
	sites->list.items[*ret].has_code[role] = true;
	return NULL;
}

uint32_t td_own_sites_find_line(const struct td_own_sites *sites, uint32_t file, uint32_t line)
{
	return td_map_get(&sites->by_key, make_key(KEY_LINE, file, line));
}

uint32_t td_own_sites_find_deletion(const struct td_own_sites *sites, uint32_t file, uint32_t line)
{
	return td_map_get(&sites->by_key, make_key(KEY_DELETION, file, line));
}

static struct td_error *load_lines(struct td_own_sites *sites, enum td_run_role role)
{
	struct td_trace *trace = sites->runs[role].trace;
	TD_AUTO_VEC TD_VEC(struct td_covered_line) lines = { 0 };
	TD_TRY(td_trace_read_array(trace, "covered lines", &lines));
	td_vec_each (line, &lines) {
		const char *file;
		TD_TRY(td_place_file(trace, line->file, &file));
		if (!file || line->module >= trace->bundle.modules.count ||
		    !td_is_own_line(trace, (uint32_t)line->module, file))
			continue;
		uint32_t number;
		TD_TRY(add_run_line(sites, role, file, line->line, &number));
		struct td_own_site *site = &sites->list.items[number];
		site->hits[role] += line->count;
		if (!sites->is_same_build)
			sites->files.items[site->file].shape[role] +=
				make_key(KEY_LINE, 0, line->line);
	}
	return NULL;
}

// Changed lines that have no code in either run, such as a constant's, are sites too.
static struct td_error *load_changes(struct td_own_sites *sites, uint32_t file)
{
	const struct td_edits *edits = &sites->files.items[file].edits[TD_BASELINE];
	uint32_t site;
	td_vec_each (hunk, &edits->hunks) {
		for (uint32_t i = 0; i < hunk->here_count; i++) {
			if (td_edited_line(&edits->here, hunk->here_start + i).is_changed)
				TD_TRY(add_failing_line(sites, file, hunk->here_start + i, &site));
		}
		for (uint32_t i = 0; i < hunk->there_count; i++) {
			if (td_edited_line(&edits->there, hunk->there_start + i).is_changed)
				TD_TRY(add_line(sites, TD_BASELINE, file, hunk->there_start + i,
						&site));
		}
	}
	return NULL;
}

static bool has_module(const struct td_trace *trace, const struct td_module *wanted)
{
	td_vec_each (module, &trace->bundle.modules) {
		if (td_text_equal(module->file, wanted->file))
			return true;
	}
	return false;
}

struct td_error *td_own_sites_load(struct td_own_sites *sites)
{
	const struct td_trace *trace = sites->runs[TD_FAILING_RUN].trace;
	const struct td_trace *baseline = sites->runs[TD_BASELINE].trace;
	sites->is_same_build = baseline;
	for (uint32_t i = 0; baseline && i < trace->bundle.modules.count; i++) {
		if (td_is_own_module(trace, i) &&
		    !has_module(baseline, &trace->bundle.modules.items[i]))
			sites->is_same_build = false;
	}
	for (enum td_run_role role = 0; role < TD_RUN_ROLES && sites->runs[role].trace; role++)
		TD_TRY(load_lines(sites, role));
	for (uint32_t file = 0; file < sites->files.count; file++)
		TD_TRY(load_changes(sites, file));
	return NULL;
}

void td_own_sites_deinit(struct td_own_sites *sites)
{
	for (enum td_run_role role = 0; role < TD_RUN_ROLES; role++) {
		td_vec_free(&sites->runs[role].blocks);
		td_vec_free(&sites->runs[role].block_sites);
		td_map_free(&sites->runs[role].file_by_path);
		td_vec_each (file, &sites->files)
			td_edits_deinit(&file->edits[role]);
	}
	td_vec_free(&sites->list);
	td_vec_free(&sites->files);
	td_map_free(&sites->by_key);
}

// One block whose sites are being listed.
struct lesson {
	struct td_own_sites *sites;
	enum td_run_role role;
	uint32_t module;
	struct td_sited_block *known;
	uint32_t position;
	uint32_t latest; // the innermost site of the latest instruction that had one
};

static struct td_error *list_site(struct lesson *lesson, uint32_t number, const char *module,
				  const char *function)
{
	struct td_own_site *site = &lesson->sites->list.items[number];
	if (!site->module) {
		site->module = module;
		site->function = function;
	}
	lesson->latest = number;
	struct td_sited_run *run = &lesson->sites->runs[lesson->role];
	for (size_t i = lesson->known->first; i < run->block_sites.count; i++) {
		if (run->block_sites.items[i].site == number)
			return NULL;
	}
	lesson->known->count++;
	return td_vec_push(&run->block_sites, (struct td_block_site){ number, lesson->position });
}

// No deeper inlining is followed.
#define MAX_LEVELS 64

// An inlined instruction belongs to its own line, and to those of the calls that it stands for.
static struct td_error *list_lines(struct lesson *lesson, const struct td_place *place)
{
	struct td_trace *trace = lesson->sites->runs[lesson->role].trace;
	struct td_inlining levels[MAX_LEVELS + 1] = {
		{ .call_file = place->file, .call_line = place->line, .parent = place->inlining }
	};
	size_t count = 1;
	for (; levels[count - 1].parent && count < MAX_LEVELS; count++)
		TD_TRY(td_place_inlining(trace, levels[count - 1].parent, &levels[count]));
	levels[count].function = place->function;
	while (count--) {
		const struct td_inlining *level = &levels[count];
		const char *function = level[1].function;
		if (!level->call_file || !level->call_line ||
		    !td_is_own_frame(trace, lesson->module, level->call_file, function))
			continue;
		uint32_t site;
		TD_TRY(add_run_line(lesson->sites, lesson->role, level->call_file, level->call_line,
				    &site));
		TD_TRY(list_site(lesson, site, place->module, function));
	}
	return NULL;
}

static struct td_error *list_block(struct lesson *lesson, const struct td_block *block)
{
	struct td_trace *trace = lesson->sites->runs[lesson->role].trace;
	uint64_t address = block->address - td_trace_region(trace, block)->bias;
	struct td_place place, before = { 0 };
	for (; lesson->position < block->count; address += block->lengths[lesson->position++]) {
		TD_TRY(td_place_find(trace, lesson->module, address, &place));
		if (place.line != before.line || place.inlining != before.inlining ||
		    place.file != before.file)
			TD_TRY(list_lines(lesson, &place));
		before = place;
	}
	// The line of a branch comes last, even if it was listed before.
	struct td_sited_run *run = &lesson->sites->runs[lesson->role];
	if (block->exit != TD_EXIT_CONDITIONAL || !lesson->known->count ||
	    td_vec_last(&run->block_sites)->site == lesson->latest)
		return NULL;
	lesson->known->count++;
	return td_vec_push(&run->block_sites,
			   (struct td_block_site){ lesson->latest, block->count - 1U });
}

// When Go's run-time is called depends on its stacks and its collector, not on the program. The
// other calls are put in by a compiler or a linker, and say nothing of the source.
static bool is_incidental(const char *function)
{
	static const char *const prefixes[] = { "runtime.", "__asan_",	      "__tsan_",
						"__ubsan_", "__tls_get_addr", "__x86." };
	for (size_t i = 0; function && i < TD_COUNT(prefixes); i++) {
		if (td_starts_with(function, prefixes[i]))
			return true;
	}
	return !function;
}

struct td_error *td_own_sites_learn(struct td_own_sites *sites, enum td_run_role role,
				    uint32_t number)
{
	struct td_sited_run *run = &sites->runs[role];
	if (number >= run->blocks.count)
		TD_TRY(td_vec_resize(&run->blocks, number + 1));
	const struct td_block *block = td_trace_block(run->trace, number);
	const struct td_region *region = td_trace_region(run->trace, block);
	struct td_sited_block *known = &run->blocks.items[number];
	*known = (struct td_sited_block){ .first = (uint32_t)run->block_sites.count,
					  .call = TD_NONE,
					  .is_known = true };
	if (!td_is_own_module(run->trace, region->module))
		return NULL;

	struct td_place place;
	uint64_t address = block->address - region->bias;
	TD_TRY(td_place_find(run->trace, region->module, address, &place));
	struct td_own_site site = { place.module, place.function, TD_NONE, .is_call = true };
	if (!is_incidental(place.function))
		TD_TRY(add_site(sites, make_key(KEY_CALL, td_key_of(place.function), 0), site,
				&known->call));
	if (place.function && td_ends_with(place.function, "@plt"))
		return NULL;
	struct lesson lesson = { sites, role, region->module, known };
	TD_TRY(list_block(&lesson, block));
	TD_TRY(td_is_own_function(run->trace, region->module, place.entry, &known->is_own));
	known->is_own |= known->count > 0;
	if (!known->is_own || place.file || known->count)
		return NULL;

	// Without lines, blocks are alike only in one build.
	uint32_t unlined;
	site.is_call = false;
	site.entry = place.entry;
	uint64_t function = place.function ? td_key_of(place.function) : place.entry;
	TD_TRY(add_site(
		sites,
		make_key(KEY_BLOCK, function, sites->is_same_build ? address - place.entry : 0),
		site, &unlined));
	sites->list.items[unlined].has_code[role] = true;
	lesson.position = 0;
	return list_site(&lesson, unlined, place.module, place.function);
}
