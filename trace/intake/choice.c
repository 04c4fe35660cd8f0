#include "trace/intake/choice.h"

#include <elf.h>

#include "base/map.h"
#include "base/text.h"
#include "trace/bundle/find.h"
#include "trace/bundle/unpack/unpack.h"
#include "trace/kernel/dat/dat.h"
#include "trace/kernel/dump/dump.h"
#include "trace/kernel/flight/tracefs.h"
#include "trace/perf/data_file.h"

#define HEAD_BYTES 4096
#define MAX_NAMED 8 // recordings in a message

// Only those of the highest rank that is present count.
enum rank {
	DOUBTFUL_CORE,	      // a process's, or perf's kcore
	DOUBTFUL_DESCRIPTION, // such as another tool's trace.json
	OLD_PERF_DATA,
	RECORDING,
};

struct survey {
	const struct td_files *files;
	struct td_map seen; // hashes of the files' keys and of the folders' names
	enum rank rank;
	TD_VEC(struct td_choice) found;
};

static void survey_deinit(struct survey *survey)
{
	td_map_free(&survey->seen);
	td_vec_free(&survey->found);
}

static struct td_error *add(struct survey *survey, struct td_choice choice, enum rank rank)
{
	if (rank < survey->rank)
		return NULL;
	if (rank > survey->rank)
		survey->found.count = 0;
	survey->rank = rank;
	return td_vec_push(&survey->found, choice);
}

// A copy of a recording is the same recording.
static struct td_error *add_once(struct survey *survey, struct td_choice choice, enum rank rank)
{
	const struct td_entry *entry = choice.entry;
	uint64_t hash = choice.kind == TD_CHOICE_TRACEFS ?
				td_map_hash(entry->path, choice.name_length) :
				td_map_hash(entry->key, strlen(entry->key)) + rank;
	if (td_map_get(&survey->seen, hash) != TD_NONE)
		return NULL;
	TD_TRY(td_map_put(&survey->seen, hash, 0));
	return add(survey, choice, rank);
}

static bool is_kernels_dump(int fd, const struct td_entry *entry, struct td_bytes head)
{
	if (memcmp(head.data, ELFMAG, SELFMAG) != 0)
		return true;
	if (td_ends_with(entry->path, "kcore_dir/kcore"))
		return false;
	TD_CLEANUP(td_dump_closep) struct td_dump *dump = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_dump_open(fd, &dump);
	return !err;
}

static struct td_error *identify(const struct td_files *files, const struct td_entry *entry,
				 struct td_choice *ret, enum rank *ret_rank)
{
	*ret = (struct td_choice){ TD_CHOICE_BUNDLE, entry, entry->path_length };
	*ret_rank = RECORDING;
	// The files of a live tracefs have no size, and reading would empty them.
	if (!entry->size)
		return NULL;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, entry->key, &fd));
	uint8_t start[HEAD_BYTES];
	struct td_bytes head = { start };
	TD_TRY(td_read_all(fd, start, sizeof(start), &head.size));
	if (td_perf_file_recognise(head)) {
		ret->kind = TD_CHOICE_PERF_DATA;
		if (td_ends_with(entry->path, ".old") || td_ends_with(entry->path, ".old/data"))
			*ret_rank = OLD_PERF_DATA;
	} else if (td_dump_recognise(head)) {
		ret->kind = TD_CHOICE_DUMP;
		if (!is_kernels_dump(fd, entry, head))
			*ret_rank = DOUBTFUL_CORE;
	} else if (td_dat_recognise(head)) {
		ret->kind = TD_CHOICE_TRACE_DAT;
	}
	return NULL;
}

struct td_error *td_choose_file(const struct td_files *files, const struct td_entry *entry,
				struct td_choice *ret)
{
	return identify(files, entry, ret, &(enum rank){ 0 });
}

static bool is_in_tracefs(const struct td_entry *entry, struct td_choice *ret)
{
	if (!td_tracefs_is_buffer(entry->path) || td_path_is_metadata(entry->path))
		return false;
	*ret = (struct td_choice){ TD_CHOICE_TRACEFS, entry, td_tracefs_top_length(entry->path) };
	return true;
}

static struct td_error *survey_files(struct survey *survey, const struct td_listing *listing,
				     uint64_t max_description_bytes)
{
	TD_CLEANUP(td_descriptions_deinit) struct td_descriptions descriptions = { 0 };
	TD_TRY(td_descriptions_list(listing, survey->files, max_description_bytes, &descriptions));
	td_vec_each (entry, &descriptions.entries)
		TD_TRY(add(survey,
			   (struct td_choice){ TD_CHOICE_BUNDLE, *entry, (*entry)->path_length },
			   descriptions.are_certain ? RECORDING : DOUBTFUL_DESCRIPTION));
	td_vec_each (entry, &listing->entries) {
		struct td_choice choice;
		enum rank rank = RECORDING;
		if (!is_in_tracefs(entry, &choice))
			TD_TRY(identify(survey->files, entry, &choice, &rank));
		if (choice.kind != TD_CHOICE_BUNDLE)
			TD_TRY(add_once(survey, choice, rank));
	}
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct td_choice *)a)->entry->path,
		      ((const struct td_choice *)b)->entry->path);
}

static struct td_error *refuse(struct survey *survey, const char *wanted, bool is_ambiguous)
{
	size_t count = survey->found.count;
	TD_AUTO_WRITER struct td_writer text = { 0 };
	if (wanted)
		td_writef(&text, "the description \"%s\" names %s; ", wanted,
			  is_ambiguous ? "several files" : "none of the files");
	else if (count)
		td_write_text(&text, "there are several recordings, and a trace is one; ");
	td_write_text(
		&text,
		count ? "pick one with the \"description\" option: " :
			"no file is a trace description or a recording; add the bundle's trace.json, or send a perf.data, a vmcore, a trace.dat, or a copy of tracefs with its per_cpu/cpuN/trace_pipe_raw. For an archive or a compressed file in a local folder, name that file");
	td_vec_sort(&survey->found, compare_names);
	for (size_t i = 0; i < TD_MIN(count, MAX_NAMED); i++) {
		const struct td_choice *choice = &survey->found.items[i];
		td_writef(&text, "%s\"%.*s%s\"", i ? ", " : "", (int)choice->name_length,
			  choice->entry->path, choice->name_length ? "" : ".");
	}
	if (count > MAX_NAMED)
		td_writef(&text, " and %zu more", count - MAX_NAMED);
	TD_TRY(td_writer_finish(&text));
	struct td_error *err = td_error_new(count ? TD_NEEDS_CHOICE : TD_INVALID, "%s", text.data);
	td_error_add_fault(err, "", text.data);
	return err;
}

// `path` is clean, and may lack the top folders. Gives 0, 1, or 2 for several.
static unsigned match_tracefs(const struct td_listing *listing, const char *path,
			      struct td_choice *ret)
{
	size_t length = strlen(path);
	unsigned count = 0;
	td_vec_each (entry, &listing->entries) {
		struct td_choice choice;
		if (!is_in_tracefs(entry, &choice))
			continue;
		size_t end = choice.name_length - (choice.name_length > 0); // without the slash
		if (end < length || memcmp(entry->path + end - length, path, length) != 0)
			continue;
		if (end == length) {
			*ret = choice;
			return 1;
		}
		if (entry->path[end - length - 1] != '/')
			continue;
		bool is_another = count && (choice.name_length != ret->name_length ||
					    memcmp(entry->path, ret->entry->path, end) != 0);
		count = is_another ? 2 : TD_MAX(count, 1u);
		*ret = choice;
	}
	return count;
}

// Equal descriptions in two folders are two bundles, so equal content settles nothing here.
static bool has_namesake(const struct td_listing *listing, const struct td_entry *found,
			 size_t tail_length)
{
	const char *tail = found->path + found->path_length - tail_length;
	if (tail == found->path)
		return false;
	td_vec_each (entry, &listing->entries)
		if (td_ends_with(entry->path, tail - 1) && !td_text_equal(entry->path, found->path))
			return true;
	return false;
}

static struct td_error *match_wanted(const struct td_listing *listing, const struct td_files *files,
				     const char *path, struct td_choice *ret, unsigned *ret_count)
{
	*ret_count = match_tracefs(listing, path, ret);
	if (*ret_count)
		return NULL;
	struct td_match match;
	TD_TRY(td_listing_match(listing, "", path, &match));
	// The top folders may be left out, but a wrong one must not pick another recording.
	if (!match.entry || match.quality < strlen(path))
		return NULL;
	*ret_count = match.rival || has_namesake(listing, match.entry, strlen(path)) ? 2 : 1;
	return td_choose_file(files, match.entry, ret);
}

// `folder` is clean, and may lack the top folders.
static bool is_in_folder(const char *path, const char *folder)
{
	size_t length = strlen(folder);
	for (const char *at = path; *at; at++)
		if ((at == path || at[-1] == '/') && td_starts_with(at, folder) &&
		    at[length] == '/')
			return true;
	return false;
}

static unsigned match_folder(const struct survey *survey, const char *folder, struct td_choice *ret)
{
	unsigned count = 0;
	td_vec_each (choice, &survey->found) {
		if (is_in_folder(choice->entry->path, folder)) {
			*ret = *choice;
			count++;
		}
	}
	return count;
}

struct td_error *td_choice_is_in_sight(const struct td_listing *listing,
				       const struct td_files *files, const char *wanted,
				       uint64_t max_description_bytes, bool *ret)
{
	TD_AUTO_FREE char *clean = NULL;
	struct td_choice choice;
	unsigned matches = 0;
	if (wanted) {
		TD_TRY_ALLOC(clean, td_path_clean("", wanted, NULL));
		TD_TRY(match_wanted(listing, files, clean, &choice, &matches));
	}
	if (matches) {
		bool is_packed = false;
		if (choice.kind == TD_CHOICE_BUNDLE)
			TD_TRY(td_unpack_is_packed(files, choice.entry, &is_packed));
		*ret = !is_packed;
		return NULL;
	}
	TD_CLEANUP(survey_deinit) struct survey survey = { files };
	TD_TRY(survey_files(&survey, listing, max_description_bytes));
	*ret = survey.rank == RECORDING && (!clean || match_folder(&survey, clean, &choice));
	return NULL;
}

// A dump holds the flight recorder, of which the folder is most likely an export.
static struct td_error *prefer_dump_to_tracefs(struct survey *survey, struct td_warnings *warnings)
{
	struct td_choice *found = survey->found.items;
	if (survey->found.count != 2)
		return NULL;
	size_t dump = found[1].kind == TD_CHOICE_DUMP;
	if (found[dump].kind != TD_CHOICE_DUMP || found[!dump].kind != TD_CHOICE_TRACEFS)
		return NULL;
	found[0] = found[dump];
	survey->found.count = 1;
	return td_warn(
		warnings, "unused-tracefs",
		"the events are those of \"%s\"; for the copy of tracefs beside it, give its folder as the \"description\" option",
		found->entry->path);
}

struct td_error *td_choose(const struct td_listing *listing, const struct td_files *files,
			   const char *wanted, uint64_t max_description_bytes,
			   struct td_warnings *warnings, struct td_choice *ret)
{
	TD_AUTO_FREE char *clean = NULL;
	unsigned matches = 0;
	if (wanted) {
		TD_TRY_ALLOC(clean, td_path_clean("", wanted, NULL));
		TD_TRY(match_wanted(listing, files, clean, ret, &matches));
		if (matches == 1)
			return NULL;
	}
	TD_CLEANUP(survey_deinit) struct survey survey = { files };
	TD_TRY(survey_files(&survey, listing, max_description_bytes));
	if (wanted && !matches)
		matches = match_folder(&survey, clean, ret);
	if (matches == 1)
		return NULL;
	if (!wanted)
		TD_TRY(prefer_dump_to_tracefs(&survey, warnings));
	if (wanted || survey.found.count != 1)
		return refuse(&survey, clean, matches > 1);
	*ret = survey.found.items[0];
	return NULL;
}
