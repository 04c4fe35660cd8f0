#include "service/client/payload.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "service/output/progress.h"
#include "trace/bundle/save.h"
#include "trace/perf/kernel.h"

#define PIECE_BYTES ((size_t)64 << 10)

// Counts the files' bytes on their way to an archive, since the total is only known uncompressed.
struct meter {
	const struct td_payload *payload;
	struct td_progress *progress;
	const struct td_pack_target *archive;
};

struct sending {
	const struct td_payload *payload;
	uint64_t size_bytes; // before compression; 0 if unknown
	off_t start;	     // of a file; negative for a pipe
};

// 0 for a file that cannot be read: packing reports that.
static uint64_t file_bytes(const struct td_files *files, const char *key)
{
	TD_AUTO_CLOSE int fd = -1;
	if (key)
		td_error_free(files->open(files->context, key, &fd));
	struct stat status;
	return fd >= 0 && fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static uint64_t bundle_bytes(const struct td_payload *payload)
{
	const struct td_bundle *bundle = payload->bundle;
	const struct td_files *files = payload->files;
	uint64_t bytes = file_bytes(files, bundle->patches_file) +
			 file_bytes(files, bundle->attachments.output_file);
	td_vec_each (core, &bundle->attachments.cores)
		bytes += file_bytes(files, core->file);
	td_vec_each (source, &bundle->attachments.sources)
		bytes += file_bytes(files, source->file);
	if (payload->loose_files)
		td_vec_each (entry, &payload->loose_files->entries)
			bytes += entry->size;
	td_vec_each (module, &bundle->modules)
		bytes += file_bytes(files, module->file) + file_bytes(files, module->debug_file);
	td_vec_each (supplement, &bundle->supplements)
		bytes += file_bytes(files, supplement->debug_file);
	td_vec_each (cpu, &bundle->cpus)
		bytes +=
			file_bytes(files, cpu->stream.file) + file_bytes(files, cpu->switches_file);
	td_vec_each (process, &bundle->processes)
		td_vec_each (thread, &process->threads)
			bytes += file_bytes(files, thread->stream.file);
	return bytes;
}

// Under the name that perf's build-id cache gives it or, without an id, as in a tree from the root.
static struct td_error *list_binary(struct td_listing *listing, const struct td_module *module,
				    const char *key, const char *role)
{
	if (!key)
		return NULL;
	TD_AUTO_FREE char *clean = NULL, *path = NULL;
	TD_TRY_ALLOC(clean, td_path_clean("", td_perf_file_name(module), NULL));
	TD_TRY_ALLOC(path, module->build_id ?
				   td_format("cache/%s/%s/%s", clean, module->build_id, role) :
				   td_format("%s/%s%s", role, clean,
					     key == module->file ? "" : ".debug"));
	return td_listing_add(listing, path, key, 0);
}

static struct td_error *add_payload(const struct td_pack_target *target, const void *context)
{
	const struct td_payload *payload = context;
	if (!payload->loose_files)
		return td_save_bundle(target, payload->bundle, payload->files);
	TD_CLEANUP(td_listing_deinit) struct td_listing listing = { 0 };
	td_vec_each (entry, &payload->loose_files->entries)
		TD_TRY(td_listing_add(&listing, entry->path, entry->key, entry->size));
	td_vec_each (module, &payload->bundle->modules) {
		TD_TRY(list_binary(&listing, module, module->file, "elf"));
		TD_TRY(list_binary(&listing, module, module->debug_file, "debug"));
	}
	td_vec_each (supplement, &payload->bundle->supplements) {
		TD_AUTO_FREE char *path = NULL;
		TD_TRY_ALLOC(path, td_format("supplements/%s.debug", supplement->build_id));
		TD_TRY(td_listing_add(&listing, path, supplement->debug_file, 0));
	}
	return td_save_listing(target, &listing, payload->files);
}

struct td_error *td_payload_pack(const struct td_payload *payload, struct td_writer *out)
{
	return td_pack(TD_TAR, add_payload, payload, out);
}

static struct td_error *begin_metered(void *context, const char *path, uint64_t size)
{
	const struct meter *meter = context;
	return meter->archive->begin(meter->archive->context, path, size);
}

static struct td_error *write_metered(void *context, const void *data, size_t size)
{
	const struct meter *meter = context;
	td_progress_add(meter->progress, size);
	return meter->archive->write(meter->archive->context, data, size);
}

static struct td_error *add_metered(const struct td_pack_target *archive, const void *context)
{
	struct meter meter = *(const struct meter *)context;
	meter.archive = archive;
	return add_payload(&(struct td_pack_target){ begin_metered, write_metered, &meter },
			   meter.payload);
}

static struct td_error *write_file(int fd, struct td_progress *progress, struct td_writer *out)
{
	for (size_t size = PIECE_BYTES; size == PIECE_BYTES && !out->error;) {
		char piece[PIECE_BYTES];
		TD_TRY(td_read_all(fd, piece, sizeof(piece), &size));
		td_write(out, piece, size);
		td_progress_add(progress, size);
	}
	return NULL;
}

static struct td_error *write_body(void *context, struct td_writer *out)
{
	const struct sending *sending = context;
	TD_CLEANUP(td_progress_end) struct td_progress progress = { 0 };
	progress = td_progress_begin("Uploading", sending->size_bytes);
	if (sending->payload->bundle)
		return td_pack(TD_TAR_ZST_FAST, add_metered,
			       &(struct meter){ sending->payload, &progress }, out);
	if (sending->start >= 0 && lseek(sending->payload->fd, sending->start, SEEK_SET) < 0)
		return td_error_os("cannot read the trace again");
	return write_file(sending->payload->fd, &progress, out);
}

struct td_error *td_payload_send(struct td_client *client, const char *target,
				 const struct td_payload *payload, unsigned retries,
				 struct json_object **ret)
{
	struct sending sending = { .payload = payload };
	struct stat status;
	if (payload->bundle) {
		sending.size_bytes = bundle_bytes(payload);
	} else if (fstat(payload->fd, &status) == 0 && S_ISREG(status.st_mode)) {
		sending.size_bytes = (uint64_t)status.st_size;
		sending.start = lseek(payload->fd, 0, SEEK_CUR);
	} else {
		sending.start = -1;
	}
	struct td_body body = { write_body, &sending };
	struct td_call call = { target, &body, sending.start < 0 ? 0 : retries };
	return td_client_json(client, &call, ret);
}
