// Usage: index_pass FOLDER THREADS walker|libipt INDEX
// Indexes the bundle in FOLDER, whose trace.json is plain and has relative paths, as a worker does.
// Prints the instructions, the bytes of packets, and those of them that libipt decoded.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/bundle/description.h"
#include "trace/index/build.h"

static struct td_error *run(const char *folder, const struct td_index_options *options,
			    const char *index)
{
	TD_AUTO_CLOSE int folder_fd = open(folder, O_DIRECTORY | O_CLOEXEC);
	if (folder_fd < 0)
		return td_error_os("cannot open %s", folder);
	struct td_files files = td_files_in_folder(&folder_fd);
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(&files, "trace.json", &text));
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(td_description_read_stored(text, &bundle));
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	unlink(index);
	TD_TRY(td_index_build(&bundle, &files, options, index, &summary));
	printf("%lu %lu %lu\n", summary.instructions, summary.packet_bytes, summary.libipt_bytes);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 5) {
		fputs("Usage: index_pass FOLDER THREADS walker|libipt INDEX\n", stderr);
		return 2;
	}
	struct td_index_options options = { (unsigned)strtoul(argv[2], NULL, 10),
					    strcmp(argv[3], "libipt") == 0 };
	struct td_error *err = run(argv[1], &options, argv[4]);
	if (!err)
		return 0;
	fprintf(stderr, "index_pass: %s\n", err->message);
	td_error_free(err);
	return 1;
}
