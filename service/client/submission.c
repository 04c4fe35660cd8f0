#include "service/client/submission.h"

#include <fcntl.h>
#include <limits.h>

#include "api/http/timestamp.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "service/client/offer.h"
#include "service/output/print.h"
#include "store/model/baseline.h"
#include "store/model/labels.h"

#define GITHUB_EVENT "GITHUB_EVENT_PATH"

// The first variable that is set wins: GitHub Actions', then GitLab CI's. In a pull request,
// GITHUB_REF_NAME is "123/merge".
static const struct ci_tag {
	const char *key;
	const char *variables[6]; // ends with NULL
} ci_tags[] = {
	{ "commit", { "GITHUB_SHA", "CI_COMMIT_SHA" } },
	{ TD_TAG_BRANCH,
	  { "GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
	    "CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME" } },
	{ TD_TAG_TARGET_BRANCH, { "GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME" } },
	{ TD_TAG_DEFAULT_BRANCH, { "CI_DEFAULT_BRANCH" } },
	{ "job", { "GITHUB_JOB", "CI_JOB_NAME" } },
	{ "run", { "GITHUB_RUN_ID", "CI_PIPELINE_ID" } },
};

// A span of time counts from now.
static struct td_error *read_expiry(const char *text, struct td_timestamp *ret)
{
	uint64_t span_ms;
	int64_t time_ms;
	bool is_span = td_parse_lifetime(text, &span_ms) && span_ms && span_ms < INT64_MAX / 2;
	if (is_span)
		*ret = td_format_timestamp(td_wall_clock_ms() + (int64_t)span_ms);
	if (!td_parse_future(is_span ? ret->text : text, &time_ms))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--expires takes a time in d, h, min or s, such as 7d, or one to come such as 2999-01-31T09:30:00Z, not '%s'",
			text);
	*ret = td_format_timestamp(time_ms);
	return NULL;
}

struct td_error *td_submission_read(const struct td_arguments *arguments, struct td_submission *ret)
{
	ret->name = td_option_text(arguments, "name");
	ret->description = td_option_text(arguments, "description");
	ret->pinned = td_option_flag(arguments, "pin");
	ret->expires = td_option_text(arguments, "expires");
	if (ret->expires)
		TD_TRY(read_expiry(ret->expires, &(struct td_timestamp){ 0 }));
	ret->retries = (unsigned)TD_MIN(td_option_number(arguments, "attempts") - 1, UINT_MAX);
	for (size_t i = 0; td_option_item(arguments, "tag", i); i++)
		TD_TRY(td_tag_list_add(&ret->tags, td_option_item(arguments, "tag", i),
				       TD_TAGS_TO_SET));
	return td_labels_check(ret->name, ret->tags.items, ret->tags.count);
}

void td_submission_deinit(struct td_submission *submission)
{
	td_tag_list_deinit(&submission->tags);
	json_object_put(submission->ci_event);
}

static const char *find_tag(const struct td_tag_list *tags, const char *key)
{
	for (size_t i = 0; i < tags->count; i++)
		if (td_text_equal(tags->items[i].key, key))
			return tags->items[i].value;
	return NULL;
}

// Copies the key, and borrows the value.
static struct td_error *add_tag(struct td_tag_list *tags, struct td_tag tag)
{
	TD_TRY(td_tag_count_check(tags->count + 1));
	TD_TRY_ALLOC(tag.key, strdup(tag.key));
	tags->items[tags->count++] = tag;
	return NULL;
}

struct td_error *td_submission_add_labels(struct td_submission *submission,
					  const struct td_labels *labels)
{
	struct td_tag_list *tags = &submission->tags;
	submission->name = submission->name ?: labels->name;
	td_vec_each (label, &labels->tags)
		if (!find_tag(tags, label->key))
			TD_TRY(add_tag(tags, (struct td_tag){ label->key, label->value }));
	return td_labels_check(submission->name, tags->items, tags->count);
}

// A tag that nobody asked for must not cost the trace.
static struct td_error *offer_tag(struct td_tag_list *tags, struct td_tag tag, const char *variable)
{
	if (find_tag(tags, tag.key))
		return NULL;
	TD_CLEANUP(td_error_freep)
	struct td_error *unfit =
		td_tag_count_check(tags->count + 1) ?: td_labels_check(NULL, &tag, 1);
	if (!unfit)
		return add_tag(tags, tag);
	td_print(stderr, "tracedepot: warning: %s gives no tag: %s", variable, unfit->message);
	return NULL;
}

struct td_error *td_submission_offer_tag(struct td_submission *submission, const char *key,
					 const char *value)
{
	return offer_tag(&submission->tags, (struct td_tag){ key, value }, key);
}

const char *td_submission_tag(const struct td_submission *submission, const char *key)
{
	return find_tag(&submission->tags, key);
}

static struct td_error *add_ci_tag(struct td_tag_list *tags, const struct ci_tag *source)
{
	for (const char *const *variable = source->variables; *variable; variable++)
		if (*(getenv(*variable) ?: ""))
			return offer_tag(tags, (struct td_tag){ source->key, getenv(*variable) },
					 *variable);
	return NULL;
}

// GitHub has no variable for it. In a container, the file that the variable names may be absent.
static struct td_error *add_github_default_branch(struct td_submission *submission)
{
	TD_AUTO_CLOSE int fd = open(getenv(GITHUB_EVENT) ?: "", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	submission->ci_event = json_object_from_fd(fd);
	const char *name =
		td_get_string(td_get_member(submission->ci_event, "repository", json_type_object),
			      "default_branch");
	return name ? offer_tag(&submission->tags, (struct td_tag){ TD_TAG_DEFAULT_BRANCH, name },
				GITHUB_EVENT) :
		      NULL;
}

struct td_error *td_submission_add_ci_tags(struct td_submission *submission)
{
	for (size_t i = 0; i < TD_COUNT(ci_tags); i++)
		TD_TRY(add_ci_tag(&submission->tags, &ci_tags[i]));
	return add_github_default_branch(submission);
}

void td_submission_write_labels(const struct td_submission *submission, struct td_writer *target)
{
	td_target_add(target, "name", submission->name);
	for (size_t i = 0; i < submission->tags.count; i++) {
		td_target_add(target, "tag", submission->tags.items[i].key);
		td_target_escape(target, ":");
		td_target_escape(target, submission->tags.items[i].value);
	}
}

static struct td_error *post_trace(const struct td_submission *submission, struct td_client *client,
				   const struct td_payload *payload, struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_write_text(&target, TD_TRACES_PATH);
	td_submission_write_labels(submission, &target);
	td_target_add(&target, "pinned", submission->pinned ? "true" : NULL);
	if (submission->expires) {
		struct td_timestamp expiry;
		TD_TRY(read_expiry(submission->expires, &expiry));
		td_target_add(&target, "expiresAt", expiry.text);
	}
	if (!payload->bundle)
		td_target_add(&target, "description", submission->description);
	TD_TRY(td_writer_finish(&target));

	TD_AUTO_JSON struct json_object *stored = NULL;
	TD_TRY(td_payload_send(client, target.data, payload, submission->retries, &stored));
	if (!td_get_string(stored, "id"))
		return td_client_not_tracedepot(client, TD_INVALID, "no trace");
	*ret = TD_TAKE(stored);
	return NULL;
}

struct td_error *td_submission_send(const struct td_submission *submission,
				    struct td_client *client, const struct td_payload *payload,
				    struct json_object **ret)
{
	if (!payload->bundle)
		return post_trace(submission, client, payload, ret);
	TD_CLEANUP(td_offer_deinit) struct td_offer offer = { 0 };
	TD_TRY(td_offer_make(client, payload, &offer));
	TD_AUTO_JSON struct json_object *stored = NULL;
	TD_TRY(post_trace(submission, client, &offer.payload, &stored));
	TD_TRY(td_error_wrap(td_offer_complete(&offer, client, submission->retries),
			     "the trace %s is stored, but may lack modules",
			     td_get_string(stored, "id")));
	*ret = TD_TAKE(stored);
	return NULL;
}
