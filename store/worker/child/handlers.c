#include "store/worker/child/handlers.h"

// What a worker does for each request.
#include <inttypes.h>
#include <locale.h>
#include <sys/stat.h>

#include "store/worker/child/gather.h"
#include "store/worker/child/sandbox.h"
#include "store/worker/child/serve.h"
#include "store/worker/protocol/messages.h"
#include "trace/bundle/description.h"
#include "trace/kernel/dump/dump.h"
#include "trace/kernel/export.h"
#include "trace/kernel/index/build.h"
#include "trace/pt/module_files.h"
#include "trace/questions/arguments.h"
#include "trace/replay/part.h"
#include "trace/symbols/supplements.h"

struct open_trace {
	struct td_digest index;
	struct td_subject subject;
};

static struct td_error *finish_request(struct td_task *task, size_t fd_count)
{
	td_wire_require(&task->request, task->fds.count == fd_count);
	return td_wire_finish(&task->request);
}

static struct td_error *handle_upload(struct td_task *task)
{
	struct td_upload_options options = { 0 };
	td_wire_upload_options(&task->request, &options);
	TD_TRY(finish_request(task, 2));
	int input_fd = task->fds.items[0], spool_fd = task->fds.items[1];

	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_upload_deinit) struct td_upload upload = { 0 };
	TD_TRY(td_upload_read(input_fd, spool_fd, &options, &warnings, &upload));
	TD_CLEANUP(td_upload_facts_deinit) struct td_upload_facts facts = { 0 };
	TD_TRY(td_upload_facts_gather(&facts, &upload, &warnings, spool_fd));
	td_wire_upload_facts(&task->result, &facts);
	return NULL;
}

static struct td_error *handle_inspect(struct td_task *task)
{
	TD_TRY(finish_request(task, 1));
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY(td_elf_open(task->fds.items[0], &elf));
	// Any reader may download a module.
	if (td_dump_recognise(elf->bytes))
		return td_error_new(
			TD_INVALID,
			"this is a memory dump, not a module; send a kernel's dump to POST /v1/traces");
	struct td_supplement_id id;
	TD_TRY(td_supplement_identify(elf, &id));
	struct td_module_facts facts = {
		.has_gnu_build_id = elf->has_gnu_build_id || *id.hex,
		.has_code = elf->has_code,
		.has_debug_info = elf->has_debug_info || *id.hex,
		.is_x86 = elf->is_x86,
	};
	memcpy(facts.build_id, *id.hex ? id.hex : elf->build_id, sizeof(facts.build_id));
	td_wire_module_facts(&task->result, &facts);
	return NULL;
}

static struct td_error *replace_key(char **key, const struct td_digest *digest)
{
	if (!digest->hex[0])
		return NULL;
	free(*key);
	TD_TRY_ALLOC(*key, strdup(digest->hex));
	return NULL;
}

static struct td_module *find_module(struct td_upload *upload, uint32_t place)
{
	struct td_kernel_input *kernel = &upload->kernel;
	struct td_bundle *bundle = &upload->bundle;
	if (!kernel->format)
		return place < bundle->modules.count ?
			       &bundle->modules.items[place] :
			       &bundle->supplements.items[place - bundle->modules.count];
	if (place < TD_FIRST_EXECUTABLE)
		return &kernel->vmlinux;
	place -= TD_FIRST_EXECUTABLE;
	return place < kernel->executables.count ? &kernel->executables.items[place] : NULL;
}

static struct td_error *load_upload(const struct td_files *blobs,
				    const struct td_bundle_request *request,
				    struct td_upload *upload)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(blobs, request->description.hex, &text));
	bool is_kernel = td_kernel_input_recognise(text);
	TD_TRY(is_kernel ? td_kernel_input_read(text, &upload->kernel) :
			   td_description_read_stored(text, &upload->bundle));
	if (is_kernel)
		TD_TRY(td_vec_resize(&upload->kernel.executables, TD_MAX_EXECUTABLES));
	td_vec_each (fill, &request->fills) {
		// Supplements follow the modules. The last may be those that an index asked for.
		struct td_bundle *bundle = &upload->bundle;
		if (!is_kernel && fill->module >= bundle->modules.count + bundle->supplements.count)
			TD_TRY(td_vec_resize(&bundle->supplements,
					     fill->module - bundle->modules.count + 1));
		struct td_module *module = find_module(upload, fill->module);
		if (!module)
			return td_error_new(TD_INTERNAL, "the trace has no module %" PRIu32,
					    fill->module);
		TD_TRY(replace_key(&module->file, &fill->file));
		TD_TRY(replace_key(&module->debug_file, &fill->debug_file));
	}
	return NULL;
}

static struct td_error *read_bundle_request(struct td_task *task, size_t fd_count,
					    struct td_bundle_request *request,
					    struct td_upload *upload)
{
	td_wire_bundle_request(&task->request, request);
	struct td_error *err = finish_request(task, fd_count);
	if (!err)
		err = load_upload(task->blobs, request, upload);
	td_vec_free(&request->fills);
	return err;
}

static struct td_error *handle_index(struct td_task *task)
{
	struct td_bundle_request request = { 0 };
	TD_CLEANUP(td_upload_deinit) struct td_upload upload = { 0 };
	TD_TRY(read_bundle_request(task, 1, &request, &upload));
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	const struct td_index_options options = { .forces_libipt = request.forces_libipt };
	if (upload.kernel.format)
		TD_TRY(td_kernel_index_build(&upload.kernel, task->blobs, TD_INDEX_FILE, &summary));
	else
		TD_TRY(td_index_build(&upload.bundle, task->blobs, &options, TD_INDEX_FILE,
				      &summary));
	td_wire_index_summary(&task->result, &summary);
	return NULL;
}

static struct td_error *handle_findings(struct td_task *task)
{
	struct td_digest index = { 0 };
	td_wire_digest(&task->request, &index, TD_REQUIRED);
	TD_TRY(finish_request(task, 0));
	TD_CLEANUP(td_subject_close) struct td_subject subject = { 0 };
	TD_TRY(td_subject_open(task->blobs, index.hex, &subject));
	if (!subject.trace)
		return td_error_not_pt();
	TD_CLEANUP(td_findings_deinit) struct td_findings findings = { 0 };
	TD_TRY(td_findings_read(subject.trace, &findings));
	td_wire_findings(&task->result, &findings);
	return NULL;
}

static struct td_error *handle_atlas(struct td_task *task)
{
	struct td_digest file = { 0 }, debug_file = { 0 };
	td_wire_digest(&task->request, &file, TD_REQUIRED);
	td_wire_digest(&task->request, &debug_file, TD_OPTIONAL);
	TD_TRY(finish_request(task, 0));
	return td_module_files_make_atlas(
		task->blobs, file.hex, debug_file.hex[0] ? debug_file.hex : NULL, task->result.out);
}

static struct td_error *save_part(struct td_task *task, const struct td_bundle_request *request,
				  const struct td_bundle *whole)
{
	TD_CLEANUP(td_subject_close) struct td_subject subject = { 0 };
	TD_TRY(td_subject_open(task->blobs, request->index.hex, &subject));
	const struct td_part_request *wanted = &request->save.part;
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(subject.trace, wanted->tid, &thread));
	TD_CLEANUP(td_part_deinit) struct td_part part = { 0 };
	TD_TRY(td_part_cut(&part, whole, &thread, wanted->start, wanted->count));
	return td_save_cut_archive(&part.bundle, &part.cuts, &subject.trace->flows.packets,
				   request->save.format, task->reply);
}

static struct td_error *handle_save(struct td_task *task)
{
	struct td_bundle_request request = { 0 };
	TD_CLEANUP(td_upload_deinit) struct td_upload upload = { 0 };
	TD_TRY(read_bundle_request(task, 0, &request, &upload));
	if (upload.kernel.format && request.save.part.count)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"\"tid\", \"start\" and \"count\" cut Intel PT traces; an ftrace recording or a kernel dump is saved whole");
	if (upload.kernel.format)
		return td_kernel_save(&upload.kernel, task->blobs, request.save.labels,
				      request.save.format, task->reply);
	struct td_bytes labels = { (const uint8_t *)request.save.labels,
				   strlen(request.save.labels) };
	TD_TRY(td_labels_parse(labels, &upload.bundle.labels));
	if (request.save.part.count)
		return save_part(task, &request, &upload.bundle);
	return td_save_archive(&upload.bundle, task->blobs, &request.save, task->reply);
}

static void close_trace(struct open_trace *slot)
{
	td_subject_close(&slot->subject);
	slot->index = (struct td_digest){ 0 };
}

static struct td_error *open_trace(struct td_task *task, const struct td_trace_ref *ref,
				   struct td_subject *ret)
{
	struct open_trace *slot = (struct open_trace *)task->context + ref->slot;
	if (strcmp(slot->index.hex, ref->index.hex) != 0) {
		close_trace(slot);
		TD_TRY(td_subject_open(task->blobs, ref->index.hex, &slot->subject));
		slot->index = ref->index;
	}
	*ret = slot->subject;
	return NULL;
}

static struct td_error *run_query(struct td_task *task, const struct td_query_request *request)
{
	TD_AUTO_JSON struct json_object *args = NULL;
	TD_TRY_ALLOC(args, json_tokener_parse(request->args_json));
	struct td_subject subjects[1 + TD_MAX_AGAINST];
	TD_TRY(open_trace(task, &request->trace, &subjects[0]));
	for (size_t i = 0; i < request->against_count; i++)
		TD_TRY(open_trace(task, &request->against[i], &subjects[1 + i]));
	return td_query_run(request->name, subjects, 1 + request->against_count, args, task->reply);
}

static struct td_error *handle_query(struct td_task *task)
{
	struct td_query_request request = { 0 };
	td_wire_query_request(&task->request, &request);
	TD_TRY(finish_request(task, 0));
	struct td_error *err = run_query(task, &request);
	for (size_t i = TD_TRACE_SLOTS; i < TD_MAX_TRACE_SLOTS; i++)
		close_trace((struct open_trace *)task->context + i);
	return err;
}

// A folder among the first request's descriptors is the only one that this process may ever use.
static struct td_error *confine(struct td_task *task)
{
	// Names in archives need this locale. While one use is held, its files are not opened
	// again.
	static locale_t utf8;
	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	struct stat st;
	for (size_t i = 0; i < task->fds.count; i++)
		if (fstat(task->fds.items[i], &st) == 0 && S_ISDIR(st.st_mode))
			return td_sandbox_enter(task->fds.items[i]);
	return td_sandbox_enter(-1);
}

int td_worker_main(void)
{
	static td_task_handler *const handlers[TD_REQUEST_COUNT] = {
		[TD_REQUEST_UPLOAD] = handle_upload, [TD_REQUEST_INSPECT] = handle_inspect,
		[TD_REQUEST_INDEX] = handle_index,   [TD_REQUEST_QUERY] = handle_query,
		[TD_REQUEST_SAVE] = handle_save,     [TD_REQUEST_FINDINGS] = handle_findings,
		[TD_REQUEST_ATLAS] = handle_atlas,
	};
	struct open_trace traces[TD_MAX_TRACE_SLOTS] = { 0 };
	return td_worker_serve(handlers, confine, traces);
}
