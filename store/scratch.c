#include "store/scratch.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "store/common/disk.h"
#include "store/core/state.h"

struct td_error *td_scratch_open(struct td_store *store, struct td_scratch *scratch)
{
	char name[17];
	TD_TRY(td_random_hex(sizeof(name) / 2, name));
	TD_TRY_ALLOC(scratch->path, td_format("%s/%s", store->spool_path, name));
	return td_disk_make_folder(store->spool_fd, name);
}

void td_scratch_deinit(struct td_scratch *scratch)
{
	if (scratch->path)
		td_log_failure("cannot clear the spool", td_disk_remove(AT_FDCWD, scratch->path));
	free(TD_TAKE(scratch->path));
}
