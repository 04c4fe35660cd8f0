#include "trace/perf/upload.h"

#include "trace/perf/binaries.h"
#include "trace/perf/import.h"

struct td_error *td_perf_upload_read(const struct td_listing *listing,
				     const struct td_entry *perf_data, int spool_fd,
				     struct td_spool_limits limits, struct td_warnings *warnings,
				     struct td_bundle *ret)
{
	const struct td_files files = td_files_in_folder(&spool_fd);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files.open(files.context, perf_data->key, &fd));
	TD_CLEANUP(td_spool_deinit) struct td_spool spool = td_spool_init(spool_fd, limits);
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(td_perf_import(fd, &spool, &bundle));
	TD_TRY(td_perf_find_binaries(&bundle, listing, &files, perf_data->path, &spool, warnings));
	*ret = bundle;
	bundle = (struct td_bundle){ 0 };
	return NULL;
}
