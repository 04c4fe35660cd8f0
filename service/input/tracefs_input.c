#include "service/input/tracefs_input.h"

#include <fts.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "service/input/folder.h"
#include "trace/kernel/flight/tracefs.h"

TD_DEFINE_CLEANUP(FTS, fts_close)

// `top` ends with a slash.
static struct td_error *list_files(char *top, struct td_listing *listing)
{
	TD_CLEANUP(fts_closep) FTS *walk = NULL;
	TD_TRY_ALLOC(walk, fts_open((char *[]){ top, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL));
	for (const FTSENT *file; (file = fts_read(walk));) {
		if (file->fts_info == FTS_DNR || file->fts_info == FTS_ERR)
			return td_error_new(TD_BAD_ARGUMENT, "cannot read '%s': %s", file->fts_path,
					    strerror(file->fts_errno));
		if (file->fts_info != FTS_F)
			continue;
		const char *name = file->fts_path + strlen(top);
		if (!td_tracefs_wants(name) && !td_text_equal(name, TD_LABELS_FILE))
			continue;
		TD_TRY(td_folder_check_holds(top, file->fts_path));
		TD_TRY(td_listing_add(listing, name, file->fts_path,
				      (uint64_t)file->fts_statp->st_size));
	}
	return NULL;
}

struct td_error *td_tracefs_input_open(const char *path, struct td_input *input)
{
	TD_AUTO_FREE char *top = NULL;
	TD_TRY_ALLOC(top, td_format("%sper_cpu", path));
	struct statfs system;
	if (statfs(top, &system) < 0)
		return td_error_os("cannot read '%s'", top);
	if (system.f_type == TRACEFS_MAGIC)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"'%s' is the live tracefs, which reading would empty; save it with \"trace-cmd extract -a\", and push the trace.dat",
			path);
	top[strlen(path)] = 0;
	TD_TRY(list_files(top, &input->loose_files));
	input->payload.bundle = &input->bundle;
	input->payload.loose_files = &input->loose_files;
	return td_scratch_new(&input->scratch);
}
