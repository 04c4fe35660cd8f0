// Blobs in a bucket, as "PREFIX/3f/3fa9...", and with ".1" and so on for a later generation.
// Whatever else it holds is left alone.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/number.h"
#include "base/text.h"
#include "store/blobs/cache.h"
#include "store/blobs/checks.h"
#include "store/blobs/s3/http.h"
#include "store/blobs/s3/put.h"
#include "store/blobs/s3/xml.h"

#define PAGE_KEYS 1000
#define PROBE_TIMEOUT_MS 3000
#define REMOVAL_TIMEOUT_MS 5000
// A blob up to this size comes whole as soon as it would in parts.
#define MAX_SMALL_BYTES (256 << 10)

struct bucket {
	struct td_blobs blobs;
	struct td_s3 *s3;
	struct td_cache *cache;	 // or NULL
	int scratch_fd;		 // the folder that has the cache, which is borrowed; or -1
	struct td_checks checks; // of the objects, by their ETags
};

static struct bucket *bucket_of(struct td_blobs *blobs)
{
	return (struct bucket *)blobs;
}

// The cache cannot say what is stored: another daemon may have removed the blob since.
static struct td_error *put(struct td_blobs *blobs, int folder_fd, const struct td_blob *list,
			    size_t count)
{
	struct bucket *bucket = bucket_of(blobs);
	TD_TRY(td_s3_put(bucket->s3, folder_fd, list, count));
	for (size_t i = 0; bucket->cache && i < count; i++)
		td_log_failure("cannot cache a blob",
			       td_cache_adopt(bucket->cache, folder_fd, &list[i]));
	return NULL;
}

// Of the keys that go on with `stem` after the prefix. `token` is NULL for the first page.
static struct td_error *get_page(struct td_s3 *s3, const char *stem, const char *token,
				 unsigned keys, bool is_probe, struct td_s3_reply *reply)
{
	TD_AUTO_WRITER struct td_writer query = { 0 };
	if (token) {
		td_write_text(&query, "continuation-token=");
		td_s3_write_escaped(&query, token);
		td_write_char(&query, '&');
	}
	td_writef(&query, "list-type=2&max-keys=%u&prefix=", keys);
	td_s3_write_escaped(&query, td_s3_get_config(s3)->prefix);
	td_s3_write_escaped(&query, stem);
	TD_TRY(td_writer_finish(&query));
	struct td_s3_request request = { "GET", .query = query.data, .expected = "ListBucketResult",
					 .timeout_ms = is_probe ? PROBE_TIMEOUT_MS : 0,
					 .is_probe = is_probe };
	return td_s3_call(s3, &request, reply);
}

struct listing {
	const char *prefix;
	td_blob_visitor *visit;
	void *context;
	struct td_blob blob;
	bool is_blob, is_truncated;
};

static bool parse_key(const char *key, const char *prefix, struct td_blob *ret)
{
	if (!td_starts_with(key, prefix))
		return false;
	key += strlen(prefix);
	const char *dot = strchrnul(key, '.');
	char hex[sizeof(ret->digest.hex)] = "";
	if (dot - key != sizeof("3f/") - 1 + sizeof(hex) - 1 || key[2] != '/')
		return false;
	memcpy(hex, key + 3, sizeof(hex) - 1);
	ret->generation = 0;
	return td_digest_parse(hex, &ret->digest) && strncmp(key, ret->digest.hex, 2) == 0 &&
	       (!*dot || (dot[1] != '0' && td_parse_u64(dot + 1, 10, &ret->generation) &&
			  ret->generation <= INT32_MAX));
}

static struct td_error *read_listed(void *context, const char *name, const char *text)
{
	struct listing *listing = context;
	if (td_text_equal(name, "Key"))
		listing->is_blob = parse_key(text, listing->prefix, &listing->blob);
	else if (td_text_equal(name, "Size") && !td_parse_u64(text, 10, &listing->blob.size_bytes))
		return td_error_new(TD_UNAVAILABLE,
				    "the object store lists a size that is no number");
	else if (td_text_equal(name, "IsTruncated"))
		listing->is_truncated = td_text_equal(text, "true");
	else if (td_text_equal(name, "Contents") && listing->is_blob)
		return listing->visit(listing->context, &listing->blob);
	return NULL;
}

static struct td_error *list_keys(struct td_s3 *s3, const char *stem, td_blob_visitor *visit,
				  void *context)
{
	TD_AUTO_FREE char *token = NULL;
	for (;;) {
		TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
		TD_TRY(get_page(s3, stem, token, PAGE_KEYS, false, &reply));
		struct listing listing = { td_s3_get_config(s3)->prefix, visit, context };
		TD_TRY(td_xml_read(&reply.text, read_listed, &listing));
		if (!listing.is_truncated)
			return NULL;
		TD_AUTO_FREE char *previous = token;
		token = td_xml_find(&reply.text, "NextContinuationToken");
		if (!token || td_text_equal(token, previous))
			return td_error_new(TD_UNAVAILABLE,
					    "the object store does not say where its list goes on: "
					    "it must support ListObjectsV2");
	}
}

static struct td_error *list_blobs(struct td_blobs *blobs, td_blob_visitor *visit, void *context)
{
	return list_keys(bucket_of(blobs)->s3, "", visit, context);
}

static struct td_error *list_later_copies(struct td_s3 *s3, const struct td_digest *digest,
					  td_blob_visitor *visit, void *context)
{
	char stem[sizeof("3f/.") + sizeof(digest->hex)];
	snprintf(stem, sizeof(stem), "%.2s/%s.", digest->hex, digest->hex);
	return list_keys(s3, stem, visit, context);
}

struct removal {
	struct td_s3 *s3;
	uint64_t last_generation;
	bool may_linger;
};

static struct td_error *remove_copy(void *context, const struct td_blob *copy)
{
	struct removal *removal = context;
	if (copy->generation > removal->last_generation)
		return NULL;
	struct td_s3_request request = { "DELETE", &copy->digest, .timeout_ms = REMOVAL_TIMEOUT_MS,
					 .generation = copy->generation };
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = td_s3_call(removal->s3, &request, &reply);
	removal->may_linger |= reply.was_repeated;
	return err && err->code != TD_NOT_FOUND ? TD_TAKE(err) : NULL;
}

static struct td_error *remove_blob(struct td_blobs *blobs, const struct td_blob *blob,
				    bool *may_linger)
{
	struct bucket *bucket = bucket_of(blobs);
	if (bucket->cache)
		td_cache_forget(bucket->cache, &blob->digest);
	struct removal removal = { bucket->s3, blob->generation };
	struct td_error *err = remove_copy(&removal, &(struct td_blob){ blob->digest });
	if (!err && blob->generation)
		err = list_later_copies(bucket->s3, &blob->digest, remove_copy, &removal);
	*may_linger |= removal.may_linger;
	return err;
}

static struct td_error *note_generation(void *latest, const struct td_blob *blob)
{
	*(uint64_t *)latest = TD_MAX(*(uint64_t *)latest, blob->generation);
	return NULL;
}

// Nearly every blob is of the first generation, so others are looked for only if that one fails.
static struct td_error *fetch(void *s3, const struct td_digest *digest, int fd)
{
	struct td_s3_request request = { "GET", digest, .target = &fd };
	TD_CLEANUP(td_error_freep) struct td_error *err = td_s3_call(s3, &request, NULL);
	if (!err || (err->code != TD_NOT_FOUND && err->code != TD_INTERNAL))
		return TD_TAKE(err);
	TD_TRY(list_later_copies(s3, digest, note_generation, &request.generation));
	return request.generation ? td_s3_call(s3, &request, NULL) : TD_TAKE(err);
}

// Without a name. The caller closes it, even after a failure.
static struct td_error *create_scratch(const struct bucket *bucket, int *ret_fd)
{
	if (bucket->scratch_fd >= 0) {
		*ret_fd = openat(bucket->scratch_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
		return *ret_fd < 0 ? td_error_os("cannot create a file for a blob") : NULL;
	}
	const char *folder = getenv("TMPDIR") ?: "/var/tmp";
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/tracedepot-XXXXXX", folder));
	*ret_fd = mkostemp(path, O_CLOEXEC);
	if (*ret_fd < 0 || unlink(path) < 0)
		return td_error_new(TD_UNAVAILABLE, "cannot create a file in '%s': %m; set TMPDIR",
				    folder);
	return NULL;
}

static struct td_error *open_uncached(const struct bucket *bucket, const struct td_digest *digest,
				      int *ret_fd)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(create_scratch(bucket, &fd));
	TD_TRY(fetch(bucket->s3, digest, fd));
	if (lseek(fd, 0, SEEK_SET) < 0)
		return td_error_os("cannot read the blob %s", digest->hex);
	*ret_fd = td_take_fd(&fd);
	return NULL;
}

static struct td_error *open_blob(struct td_blobs *blobs, const struct td_digest *digest,
				  int *ret_fd)
{
	struct bucket *bucket = bucket_of(blobs);
	return bucket->cache ? td_cache_get(bucket->cache, digest, ret_fd) :
			       open_uncached(bucket, digest, ret_fd);
}

// A blob of a later generation is rare, and comes whole.
static struct td_error *open_near(struct td_blobs *blobs, const struct td_digest *digest,
				  int *ret_fd, uint64_t *ret_far_bytes)
{
	struct bucket *bucket = bucket_of(blobs);
	if (bucket->cache && td_cache_has(bucket->cache, digest))
		return open_blob(blobs, digest, ret_fd);
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		td_s3_call(bucket->s3, &(struct td_s3_request){ "HEAD", digest }, &reply);
	if (err && err->code != TD_NOT_FOUND)
		return TD_TAKE(err);
	if (err || reply.size_bytes <= MAX_SMALL_BYTES)
		return open_blob(blobs, digest, ret_fd);
	*ret_fd = -1;
	*ret_far_bytes = reply.size_bytes;
	return NULL;
}

static struct td_error *read_far(struct td_blobs *blobs, const struct td_digest *digest,
				 uint64_t offset, void *data, size_t size)
{
	struct td_s3_request request = { "GET", digest, .range_offset = offset,
					 .range_bytes = size };
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_TRY(td_s3_call(bucket_of(blobs)->s3, &request, &reply));
	memcpy(data, reply.text.data, size);
	return NULL;
}

static struct td_error *read_mark(struct td_blobs *blobs, struct td_blobs_mark *ret)
{
	*ret = (struct td_blobs_mark){ 0 };
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	struct td_s3_request request = { "GET", .name = TD_BLOBS_MARK_NAME };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_s3_call(bucket_of(blobs)->s3, &request, &reply);
	if (err)
		return td_text_equal(reply.code, "NoSuchKey") ? NULL : TD_TAKE(err);
	if (reply.text.size)
		memcpy(ret->text, reply.text.data, TD_MIN(reply.text.size, sizeof(ret->text) - 1));
	return NULL;
}

static struct td_error *write_mark(struct td_blobs *blobs, const struct td_blobs_mark *mark)
{
	struct td_s3_body body;
	TD_TRY(td_s3_text_body(mark->text, &body));
	struct td_s3_request request = { "PUT", .name = TD_BLOBS_MARK_NAME, .body = &body };
	return td_s3_call(bucket_of(blobs)->s3, &request, NULL);
}

static struct td_error *open_and_check(struct td_blobs *blobs, const struct td_digest *digest,
				       int *fd)
{
	TD_TRY(open_blob(blobs, digest, fd));
	return td_blob_check_file(*fd, digest);
}

// A fetch checks what it gets, but a copy may have been damaged in the cache since.
static struct td_error *open_sound(struct td_blobs *blobs, const struct td_digest *digest,
				   int *ret_fd)
{
	struct td_cache *cache = bucket_of(blobs)->cache;
	TD_AUTO_CLOSE int fd = -1;
	struct td_error *err = open_and_check(blobs, digest, &fd);
	if (err && fd >= 0 && cache) {
		td_log_failure("a cached blob is damaged", err);
		td_closep(&fd);
		td_cache_forget(cache, digest);
		err = open_and_check(blobs, digest, &fd);
	}
	TD_TRY(err);
	*ret_fd = td_take_fd(&fd);
	return NULL;
}

static struct td_error *verify(struct td_blobs *blobs, const struct td_digest *digest)
{
	struct bucket *bucket = bucket_of(blobs);
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	struct td_error *err =
		td_s3_call(bucket->s3, &(struct td_s3_request){ "HEAD", digest }, &reply);
	if (err && err->code != TD_NOT_FOUND)
		return err;
	// A later generation gets no stamp, and is read each time.
	struct td_stamp stamp;
	snprintf(stamp.text, sizeof(stamp.text), "%.127s", err ? "" : reply.etag);
	td_error_free(err);
	if (td_checks_vouch(&bucket->checks, digest, &stamp))
		return NULL;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(open_uncached(bucket, digest, &fd));
	td_checks_note(&bucket->checks, digest, &stamp);
	return NULL;
}

static struct td_error *replace(struct td_blobs *blobs, int folder_fd, const struct td_blob *blob)
{
	return td_s3_send(bucket_of(blobs)->s3, folder_fd, blob);
}

static struct td_error *check(struct td_blobs *blobs)
{
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = get_page(bucket_of(blobs)->s3, "", NULL, 1, true, &reply);
	return reply.is_throttled ? NULL : TD_TAKE(err);
}

static struct td_error *try_write(struct td_blobs *blobs)
{
	return td_s3_try_write(bucket_of(blobs)->s3, PROBE_TIMEOUT_MS);
}

static void write_metrics(struct td_blobs *blobs, struct td_writer *out)
{
	td_s3_write_metrics(bucket_of(blobs)->s3, out);
	if (bucket_of(blobs)->cache)
		td_cache_write_metrics(bucket_of(blobs)->cache, out);
}

static void interrupt(struct td_blobs *blobs)
{
	td_s3_interrupt(bucket_of(blobs)->s3);
}

static void close_bucket(struct td_blobs *blobs)
{
	td_cache_closep(&bucket_of(blobs)->cache);
	td_s3_close(bucket_of(blobs)->s3);
	free(blobs);
}

static struct td_error *create_bucket(struct td_s3 *s3)
{
	const struct td_s3_config *config = td_s3_get_config(s3);
	// S3 refuses its first region as a constraint.
	char xml[256] = "";
	if (!td_text_equal(config->region, "us-east-1"))
		snprintf(xml, sizeof(xml),
			 "<CreateBucketConfiguration><LocationConstraint>%s</LocationConstraint>"
			 "</CreateBucketConfiguration>",
			 config->region);
	struct td_s3_body body;
	TD_TRY(td_s3_text_body(xml, &body));
	TD_TRY(td_s3_call(s3, &(struct td_s3_request){ "PUT", .body = &body }, NULL));
	td_log(TD_LOG_INFO, "bucket created", td_log_text("blobs", config->name));
	return NULL;
}

static struct td_error *reach_bucket(struct td_s3 *s3, const struct td_bucket_options *options)
{
	TD_AUTO_S3_REPLY struct td_s3_reply reply = { 0 };
	struct td_error *err = get_page(s3, "", NULL, 1, false, &reply);
	if (!options->may_create || !td_text_equal(reply.code, "NoSuchBucket"))
		return err;
	td_error_free(err);
	// Another daemon may be creating it too.
	TD_CLEANUP(td_error_freep) struct td_error *refusal = create_bucket(s3);
	err = get_page(s3, "", NULL, 1, false, &reply);
	if (!err || !refusal)
		return err;
	td_error_free(err);
	return td_error_wrap(TD_TAKE(refusal), "the bucket does not exist, and cannot be created");
}

struct td_error *td_blobs_open_s3(const struct td_bucket_options *options, struct td_blobs **ret)
{
	TD_CLEANUP(td_s3_closep) struct td_s3 *s3 = NULL;
	TD_TRY(td_s3_open(options->url, &s3));
	struct td_error *err = reach_bucket(s3, options);
	TD_TRY(td_error_wrap(err, "cannot use %s", td_s3_get_config(s3)->name));
	TD_CLEANUP(td_cache_closep) struct td_cache *cache = NULL;
	if (options->cache_bytes)
		TD_TRY(td_cache_open(options->cache_parent_fd, options->cache_name,
				     options->cache_bytes, fetch, s3, &cache));

	struct bucket *bucket;
	TD_TRY_ALLOC(bucket, malloc(sizeof(*bucket)));
	*bucket = (struct bucket){
		.blobs = { .put = put,
			   .open = open_blob,
			   .open_sound = open_sound,
			   .verify = verify,
			   .replace = replace,
			   .open_near = open_near,
			   .read_far = read_far,
			   .remove_remote = remove_blob,
			   .list = list_blobs,
			   .read_mark = read_mark,
			   .write_mark = write_mark,
			   .close = close_bucket,
			   .check = check,
			   .try_write = try_write,
			   .interrupt = interrupt,
			   .write_metrics = write_metrics },
		.s3 = TD_TAKE(s3),
		.scratch_fd = options->cache_bytes ? options->cache_parent_fd : -1,
		.cache = TD_TAKE(cache),
		.checks.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*ret = &bucket->blobs;
	return NULL;
}
