#include "api/routes/collection_body.h"

#include <inttypes.h>

#include "api/http/parameter.h"
#include "base/number.h"
#include "store/model/labels.h"
#include "trace/bundle/fields.h"

#define MAX_COMMAND_WORDS 4096
#define MAX_COMMAND_BYTES ((size_t)128 << 10)
#define MAX_THREADS 4096
#define MAX_SIZE_BYTES (UINT64_C(1) << 40)
#define MAX_TIMEOUT_DAYS 365

// A fault in a member whose key is the user's, and so needs escaping. Takes `detail`.
static void fault_at_key(struct td_field object, const char *key, struct td_error *detail)
{
	TD_AUTO_WRITER struct td_writer pointer = { 0 };
	td_writef(&pointer, "%s/", object.pointer.text);
	for (; *key; key++) {
		if (*key == '~' || *key == '/')
			td_write_text(&pointer, *key == '~' ? "~0" : "~1");
		else
			td_write_char(&pointer, *key);
	}
	if (td_faults_ok(object.faults, td_writer_finish(&pointer)))
		td_faults_add(object.faults, pointer.data, "%s", detail->message);
	td_error_free(detail);
}

static void refuse_other_members(struct td_field object, const char *const *known)
{
	TD_AUTO_WRITER struct td_writer list = { 0 };
	for (const char *const *name = known; *name; name++)
		td_writef(&list, "%s%s", name == known ? "" : ", ", *name);
	if (!td_faults_ok(object.faults, td_writer_finish(&list)))
		return;
	json_object_object_foreach (object.value, key, value) {
		(void)value;
		if (!known[td_choice_index(known, key)])
			fault_at_key(object, key,
				     td_error_new(TD_BAD_ARGUMENT, "unknown member; there are %s",
						  list.data));
	}
}

// A number, or a string with a unit, as text. Other types give text that parses as neither.
static const char *quantity_text(struct td_field field)
{
	return json_object_get_string(field.value) ?: "";
}

static uint64_t read_size(struct td_field field)
{
	uint64_t bytes = 0;
	if (field.value &&
	    (json_object_is_type(field.value, json_type_double) ||
	     !td_parse_size(quantity_text(field), &bytes) || !bytes || bytes > MAX_SIZE_BYTES))
		td_field_fault(field, "expected a size from 1 byte to %s, such as 65536 or \"64K\"",
			       td_format_size(MAX_SIZE_BYTES).text);
	return bytes;
}

static uint64_t read_timeout(struct td_field field)
{
	uint64_t ms = 0;
	if (field.value && (!td_parse_duration(quantity_text(field), &ms) || !ms ||
			    ms > MAX_TIMEOUT_DAYS * UINT64_C(86400000)))
		td_field_fault(
			field,
			"expected a time from 1 ms to %d days, such as 90 (seconds) or \"10m\"",
			MAX_TIMEOUT_DAYS);
	return ms;
}

static uint64_t read_task_id(struct td_field field)
{
	uint64_t id = 0;
	td_field_integer(field, 1, INT32_MAX, &id);
	return id;
}

// 0 unless the array has from 1 to `max` items.
static size_t read_length(struct td_field array, size_t max, const char *example)
{
	size_t length = td_get_length(array.value);
	if (array.value && (!length || length > max))
		td_field_fault(array, "expected an array of 1 to %zu items, such as %s", max,
			       example);
	return length > max ? 0 : length;
}

static const char *read_filled_text(struct td_field field)
{
	const char *text = td_field_text(field);
	if (text && !*text)
		td_field_fault(field, "the string is empty");
	return text;
}

static void read_command(struct td_collect_plan *plan, struct td_field command)
{
	size_t count = read_length(command, MAX_COMMAND_WORDS, "[\"./my_test\", \"--fast\"]");
	if (!count || !td_faults_ok(command.faults, td_vec_resize(&plan->words, count + 1)))
		return;
	size_t bytes = 0;
	for (size_t i = 0; i < count; i++) {
		struct td_field item = td_field_item(command, i);
		const char *word = i ? td_field_text(item) : read_filled_text(item);
		bytes += word ? strlen(word) + 1 : 0;
		plan->words.items[i] = (char *)word;
	}
	if (bytes > MAX_COMMAND_BYTES)
		td_field_fault(command, "the command is over the limit of %s",
			       td_format_size(MAX_COMMAND_BYTES).text);
	plan->config.command = plan->words.items;
}

static struct td_thread_request read_thread(struct td_field field)
{
	if (!json_object_is_type(field.value, json_type_object))
		return (struct td_thread_request){ read_task_id(field) };
	refuse_other_members(field, TD_CHOICES("tid", "bufferSize"));
	uint64_t tid = read_task_id(td_field_required(field, "tid"));
	return (struct td_thread_request){ tid, read_size(td_field_optional(field, "bufferSize")) };
}

static void read_threads(struct td_collect_plan *plan, struct td_field tids)
{
	size_t count = read_length(tids, MAX_THREADS, "[4021, 4022]");
	if (!count || !td_faults_ok(tids.faults, td_vec_resize(&plan->threads, count)))
		return;
	struct td_thread_request *threads = plan->threads.items;
	for (size_t i = 0; i < count; i++) {
		struct td_field item = td_field_item(tids, i);
		threads[i] = read_thread(item);
		size_t first = 0;
		while (threads[first].tid != threads[i].tid)
			first++;
		if (first < i && threads[i].tid)
			td_field_fault(item, "thread %" PRIu64 " is listed twice", threads[i].tid);
	}
	plan->config.threads = threads;
	plan->config.thread_count = count;
}

static void read_target(struct td_collect_plan *plan, struct td_field body)
{
	struct td_field command = td_field_optional(body, "command");
	struct td_field directory = td_field_optional(body, "directory");
	struct td_field pid = td_field_optional(body, "pid");
	struct td_field tids = td_field_optional(body, "tids");
	read_command(plan, command);
	plan->config.directory = read_filled_text(directory);
	plan->config.pid = read_task_id(pid);
	read_threads(plan, tids);
	plan->config.kernel = td_field_bool(td_field_optional(body, "kernel"));

	if (!!command.value + !!pid.value + plan->config.kernel != 1)
		td_field_fault(body,
			       "give exactly one of \"command\", \"pid\" and \"kernel\": true");
	if (directory.value && !command.value)
		td_field_fault(directory, "\"directory\" goes only with \"command\"");
	if (tids.value && !pid.value)
		td_field_fault(tids, "\"tids\" goes only with \"pid\"");
}

static void read_settings(struct td_collect_config *config, struct td_field body)
{
	struct td_field backend = td_field_optional(body, "backend");
	if (!td_backend_find(td_field_text(backend) ?: "auto", &config->backend))
		td_field_fault(backend, "expected " TD_BACKEND_NAMES);
	config->buffer_bytes = read_size(td_field_optional(body, "bufferSize"));
	config->total_limit_bytes = read_size(td_field_optional(body, "totalSizeLimit"));
	config->psb_period_bytes = read_size(td_field_optional(body, "psbPeriod"));
	config->per_cpu = td_field_bool(td_field_optional(body, "perCpu"));
	struct td_field tsc = td_field_optional(body, "tsc");
	config->no_tsc = tsc.value && !td_field_bool(tsc);
	struct td_field output = td_field_optional(body, "output");
	config->no_output = output.value && !td_field_bool(output);
}

static struct td_error *add_tag(struct td_collect_plan *plan, const char *key,
				struct json_object *value)
{
	if (!json_object_is_type(value, json_type_string))
		return td_error_new(TD_BAD_ARGUMENT, "expected string");
	struct td_tag tag = { key, json_object_get_string(value) };
	TD_TRY(td_labels_check(NULL, &tag, 1));
	return td_vec_push(&plan->tags, tag);
}

// The store would refuse wrong labels too, but only once the recording is over.
static void read_labels(struct td_collect_plan *plan, struct td_field body)
{
	plan->name = td_field_text(td_field_optional(body, "name"));
	struct td_error *err = td_labels_check(plan->name, NULL, 0);
	if (err)
		fault_at_key(body, "name", err);

	struct td_field tags = td_field_object(td_field_optional(body, "tags"));
	if (!tags.value)
		return;
	err = td_tag_count_check((size_t)json_object_object_length(tags.value));
	if (err) {
		fault_at_key(body, "tags", err);
		return;
	}
	json_object_object_foreach (tags.value, key, value) {
		err = add_tag(plan, key, value);
		if (err)
			fault_at_key(tags, key, err);
	}
}

static struct td_error *finish(struct td_faults *faults)
{
	struct td_error *err = td_faults_finish(faults);
	if (err && err->code == TD_INVALID)
		err->code = TD_BAD_ARGUMENT;
	return err;
}

static void read_patterns(struct td_field array, struct td_pattern_list *patterns)
{
	size_t count = read_length(array, TD_MAX_PATTERNS, "[\"third_party\"]");
	for (size_t i = 0; i < count; i++) {
		struct td_field item = td_field_item(array, i);
		const char *pattern = td_field_text(item);
		TD_CLEANUP(td_error_freep)
		struct td_error *err = pattern ? td_project_check_pattern(pattern) : NULL;
		if (err)
			td_field_fault(item, "%s", err->message);
		td_faults_ok(array.faults, td_vec_push(patterns, pattern));
	}
}

static void read_project(struct td_project_options *project, struct td_field body)
{
	struct td_field source = td_field_optional(body, "source");
	struct td_field root = td_field_optional(body, "sourceRoot");
	project->omits_source = source.value && !td_field_bool(source);
	project->root = td_field_text(root);
	TD_CLEANUP(td_error_freep) struct td_error *err = td_project_check_root(project->root);
	if (err)
		td_field_fault(root, "%s", err->message);
	read_patterns(td_field_optional(body, "own"), &project->own);
	read_patterns(td_field_optional(body, "notOwn"), &project->not_own);
}

struct td_error *td_collect_plan_read(struct td_collect_plan *plan, struct json_object *body)
{
	plan->body = json_object_get(body);
	plan->config.detached = true;
	struct td_faults faults = { 0 };
	struct td_field root = { &faults, body };
	refuse_other_members(root, TD_CHOICES("command", "directory", "pid", "tids", "kernel",
					      "backend", "bufferSize", "totalSizeLimit", "perCpu",
					      "tsc", "psbPeriod", "timeout", "name", "tags",
					      "output", "source", "sourceRoot", "own", "notOwn"));
	read_target(plan, root);
	read_settings(&plan->config, root);
	plan->timeout_ms = read_timeout(td_field_optional(root, "timeout"));
	read_labels(plan, root);
	read_project(&plan->project, root);
	return finish(&faults);
}

struct td_error *td_thread_request_read(struct json_object *body, struct td_thread_request *ret)
{
	struct td_faults faults = { 0 };
	struct td_thread_request thread = read_thread((struct td_field){ &faults, body });
	TD_TRY(finish(&faults));
	*ret = thread;
	return NULL;
}
