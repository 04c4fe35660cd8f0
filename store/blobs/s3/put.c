#include "store/blobs/s3/put.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "store/blobs/s3/http.h"
#include "store/blobs/s3/xml.h"

#define BLOBS_AT_ONCE 8
#define PARTS_AT_ONCE 4
#define PART_BYTES (UINT64_C(16) << 20) // a larger blob goes in parts
#define MAX_PARTS 10000			// S3's limit
#define ABORT_TIMEOUT_MS 10000
#define TRIAL_NAME "tracedepot-trial"

static struct td_error *is_stored(struct td_s3 *s3, const struct td_blob *blob, bool *ret)
{
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	struct td_error *err = td_s3_call(
		s3,
		&(struct td_s3_request){ "HEAD", &blob->digest, .generation = blob->generation },
		&reply);
	*ret = !err && reply.size_bytes == blob->size_bytes;
	if (err && err->code != TD_NOT_FOUND)
		return err;
	td_error_free(err);
	return NULL;
}

struct multipart {
	struct td_s3 *s3;
	const struct td_blob *blob;
	int fd;
	uint64_t part_bytes;
	size_t part_count;
	const char *id_query;	     // "uploadId=..."
	struct td_s3_reply *replies; // one for each part
};

static struct td_error *send_part(void *context, unsigned thread, size_t index)
{
	(void)thread;
	const struct multipart *upload = context;
	uint64_t offset = index * upload->part_bytes;
	struct td_s3_body part;
	TD_TRY(td_s3_file_body(upload->fd, offset,
			       TD_MIN(upload->part_bytes, upload->blob->size_bytes - offset), NULL,
			       &part));
	TD_AUTO_FREE char *query = NULL;
	TD_TRY_ALLOC(query, td_format("partNumber=%zu&%s", index + 1, upload->id_query));
	return td_s3_call(upload->s3,
			  &(struct td_s3_request){ .method = "PUT",
						   .blob = &upload->blob->digest,
						   .query = query,
						   .body = &part,
						   .generation = upload->blob->generation },
			  &upload->replies[index]);
}

static struct td_error *complete(const struct multipart *upload)
{
	TD_AUTO_WRITER struct td_writer xml = { 0 };
	td_write_text(&xml, "<CompleteMultipartUpload>");
	for (size_t i = 0; i < upload->part_count; i++)
		td_writef(&xml, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", i + 1,
			  upload->replies[i].etag);
	td_write_text(&xml, "</CompleteMultipartUpload>");
	TD_TRY(td_writer_finish(&xml));
	struct td_s3_body body;
	TD_TRY(td_s3_text_body(xml.data, &body));
	struct td_s3_request request = { .method = "POST",
					 .blob = &upload->blob->digest,
					 .query = upload->id_query,
					 .body = &body,
					 .expected = "CompleteMultipartUploadResult",
					 .generation = upload->blob->generation };
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = td_s3_call(upload->s3, &request, &reply);
	// An earlier try may have worked, though its reply was lost.
	bool has_worked = false;
	if (td_text_equal(reply.code, "NoSuchUpload"))
		TD_TRY(is_stored(upload->s3, upload->blob, &has_worked));
	return has_worked ? NULL : TD_TAKE(err);
}

static struct td_error *send_parts(struct multipart *upload)
{
	uint64_t size = upload->blob->size_bytes;
	upload->part_bytes = TD_MAX(PART_BYTES, size / MAX_PARTS + 1);
	upload->part_count = (size + upload->part_bytes - 1) / upload->part_bytes;
	TD_TRY_ALLOC(upload->replies, calloc(upload->part_count, sizeof(*upload->replies)));
	struct td_error *err =
		td_parallel_for(upload->part_count, PARTS_AT_ONCE, send_part, upload) ?:
			complete(upload);
	for (size_t i = 0; i < upload->part_count; i++)
		td_s3_reply_deinit(&upload->replies[i]);
	free(upload->replies);
	return err;
}

// `object` names the key. Writes the query that names the upload.
static struct td_error *begin_parts(struct td_s3 *s3, struct td_s3_request object,
				    struct td_s3_reply *reply, struct td_writer *id_query)
{
	struct td_s3_body nothing;
	TD_TRY(td_s3_text_body("", &nothing));
	object.method = "POST";
	object.query = "uploads=";
	object.body = &nothing;
	object.expected = "UploadId";
	TD_TRY(td_s3_call(s3, &object, reply));
	TD_AUTO_FREE char *id = NULL;
	TD_TRY_ALLOC(id, td_xml_find(&reply->text, "UploadId"));
	td_write_text(id_query, "uploadId=");
	td_s3_write_escaped(id_query, id);
	return td_writer_finish(id_query);
}

static void abort_parts(struct td_s3 *s3, struct td_s3_request object, const char *id_query)
{
	object.method = "DELETE";
	object.query = id_query;
	object.timeout_ms = object.timeout_ms ?: ABORT_TIMEOUT_MS;
	td_log_failure("cannot abort a multipart upload", td_s3_call(s3, &object, NULL));
}

static struct td_error *put_in_parts(struct td_s3 *s3, const struct td_blob *blob, int fd)
{
	struct td_s3_request object = { .blob = &blob->digest, .generation = blob->generation };
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_AUTO_WRITER struct td_writer query = { 0 };
	TD_TRY(begin_parts(s3, object, &reply, &query));
	struct td_error *err =
		send_parts(&(struct multipart){ s3, blob, fd, .id_query = query.data });
	if (err)
		abort_parts(s3, object, query.data);
	return err;
}

static struct td_error *send_trial(struct td_s3 *s3, long timeout_ms, struct td_s3_reply *reply)
{
	struct td_s3_request object = { .name = TRIAL_NAME, .timeout_ms = timeout_ms };
	struct td_s3_body body;
	TD_TRY(td_s3_text_body(TRIAL_NAME, &body));
	TD_AUTO_WRITER struct td_writer id_query = { 0 };
	TD_TRY(begin_parts(s3, object, reply, &id_query));
	TD_AUTO_FREE char *query = td_format("partNumber=1&%s", id_query.data);
	struct td_s3_request part = { "PUT", .name = TRIAL_NAME, .query = query, .body = &body,
				      .timeout_ms = timeout_ms };
	struct td_error *err = query ? td_s3_call(s3, &part, reply) : td_error_no_memory();
	abort_parts(s3, object, id_query.data);
	return err;
}

struct td_error *td_s3_try_write(struct td_s3 *s3, long timeout_ms)
{
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = send_trial(s3, timeout_ms, &reply);
	return reply.is_throttled ? NULL : TD_TAKE(err);
}

struct td_error *td_s3_send(struct td_s3 *s3, int folder_fd, const struct td_blob *blob)
{
	TD_AUTO_CLOSE int fd =
		openat(folder_fd, blob->digest.hex, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0)
		return td_error_os("cannot open the blob %s", blob->digest.hex);
	struct stat st;
	if (fstat(fd, &st) < 0)
		return td_error_os("cannot read the blob %s", blob->digest.hex);
	struct td_blob object = *blob;
	object.size_bytes = (uint64_t)st.st_size;
	if (object.size_bytes > PART_BYTES)
		return put_in_parts(s3, &object, fd);
	struct td_s3_body body;
	// A packed file is smaller than its content, and has another hash.
	TD_TRY(td_s3_file_body(fd, 0, object.size_bytes,
			       object.size_bytes == blob->size_bytes ? &blob->digest : NULL,
			       &body));
	return td_s3_call(s3,
			  &(struct td_s3_request){ "PUT", &blob->digest, .body = &body,
						   .generation = blob->generation },
			  NULL);
}

struct batch {
	struct td_s3 *s3;
	int folder_fd;
	const struct td_blob *list;
};

static struct td_error *put_one(void *context, unsigned thread, size_t index)
{
	(void)thread;
	const struct batch *batch = context;
	const struct td_blob *blob = &batch->list[index];
	return blob->is_stored ? NULL : td_s3_send(batch->s3, batch->folder_fd, blob);
}

static int compare_blobs(const void *a, const void *b)
{
	return strcmp(((const struct td_blob *)a)->digest.hex,
		      ((const struct td_blob *)b)->digest.hex);
}

struct td_error *td_s3_put(struct td_s3 *s3, int folder_fd, const struct td_blob *list,
			   size_t count)
{
	if (!count)
		return NULL;
	// An upload may have one file under several names.
	TD_AUTO_FREE struct td_blob *distinct = NULL;
	TD_TRY_ALLOC(distinct, calloc(count, sizeof(*list)));
	memcpy(distinct, list, count * sizeof(*list));
	qsort(distinct, count, sizeof(*list), compare_blobs);
	size_t kept = 1;
	for (size_t i = 1; i < count; i++)
		if (compare_blobs(&distinct[i], &distinct[kept - 1]))
			distinct[kept++] = distinct[i];
	struct batch batch = { s3, folder_fd, distinct };
	return td_parallel_for(kept, BLOBS_AT_ONCE, put_one, &batch);
}
