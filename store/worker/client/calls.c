#include "store/worker/client/calls.h"

#include "store/worker/client/dialog.h"
#include "trace/symbols/atlas/atlas.h"

#define MAX_HELD_BYTES ((size_t)8 << 20)

struct td_answer {
	struct td_dialog dialog; // its message is the current piece
	size_t offset;		 // of the next byte in that
	bool failed;
	bool has_permit; // to hold all of it as one piece
};

struct td_error *td_call_inspect(const struct td_caller *caller, int fd,
				 struct td_module_facts *ret)
{
	TD_AUTO_EXCHANGE struct td_dialog dialog = { 0 };
	TD_TRY(td_dialog_begin(&dialog, caller, NULL));
	TD_TRY(td_dialog_send(&dialog, TD_REQUEST_INSPECT, &(struct td_fds){ { fd }, 1 }));
	struct td_wire result;
	TD_TRY(td_dialog_result(&dialog, &result));
	struct td_module_facts facts = { 0 };
	td_wire_module_facts(&result, &facts);
	TD_TRY(td_wire_finish(&result));
	*ret = facts;
	return NULL;
}

static struct td_error *send_bundle(struct td_dialog *dialog, enum td_message_type type,
				    const struct td_stored_bundle *bundle,
				    struct td_bundle_request request, const struct td_fds *fds)
{
	request.description = bundle->description;
	request.index = bundle->index;
	struct td_error *err = td_vec_resize(&request.fills, bundle->fill_count);
	for (size_t i = 0; i < request.fills.count; i++)
		request.fills.items[i] = bundle->fills[i];
	td_wire_bundle_request(&(struct td_wire){ .out = &dialog->message }, &request);
	td_vec_free(&request.fills);
	return err ? err : td_dialog_send(dialog, type, fds);
}

struct td_error *td_call_index(const struct td_caller *caller,
			       const struct td_stored_bundle *bundle, int folder_fd,
			       bool forces_libipt, struct td_index_summary *ret)
{
	TD_AUTO_EXCHANGE struct td_dialog dialog = { 0 };
	TD_TRY(td_dialog_begin(&dialog, caller, NULL));
	TD_TRY(send_bundle(&dialog, TD_REQUEST_INDEX, bundle,
			   (struct td_bundle_request){ .forces_libipt = forces_libipt },
			   &(struct td_fds){ { folder_fd }, 1 }));
	struct td_wire result;
	TD_TRY(td_dialog_result(&dialog, &result));
	struct td_index_summary summary = { 0 };
	td_wire_index_summary(&result, &summary);
	struct td_error *err = td_wire_finish(&result);
	if (err)
		td_index_summary_deinit(&summary);
	else
		*ret = summary;
	return err;
}

struct td_error *td_call_findings(const struct td_caller *caller, const struct td_digest *index,
				  struct td_findings *ret)
{
	TD_AUTO_EXCHANGE struct td_dialog dialog = { 0 };
	TD_TRY(td_dialog_begin(&dialog, caller, NULL));
	struct td_digest key = *index;
	td_wire_digest(&(struct td_wire){ .out = &dialog.message }, &key, TD_REQUIRED);
	TD_TRY(td_dialog_send(&dialog, TD_REQUEST_FINDINGS, NULL));
	struct td_wire result;
	TD_TRY(td_dialog_result(&dialog, &result));
	TD_CLEANUP(td_findings_deinit) struct td_findings findings = { 0 };
	td_wire_findings(&result, &findings);
	TD_TRY(td_wire_finish(&result));
	*ret = findings;
	findings = (struct td_findings){ 0 };
	return NULL;
}

struct td_error *td_call_atlas(const struct td_caller *caller, const struct td_module_key *key,
			       struct td_writer *ret)
{
	TD_AUTO_EXCHANGE struct td_dialog dialog = { 0 };
	TD_TRY(td_dialog_begin(&dialog, caller, NULL));
	struct td_module_key request = *key;
	struct td_wire wire = { .out = &dialog.message };
	td_wire_digest(&wire, &request.file, TD_REQUIRED);
	td_wire_digest(&wire, &request.debug_file, TD_OPTIONAL);
	TD_TRY(td_dialog_send(&dialog, TD_REQUEST_ATLAS, NULL));
	TD_TRY(td_dialog_result(&dialog, &wire));
	if (!dialog.message.size || dialog.message.size > TD_MAX_ATLAS_BYTES)
		return td_wire_nonsense();
	*ret = dialog.message;
	dialog.message = (struct td_writer){ 0 };
	return NULL;
}

static struct td_error *start_query(const struct td_caller *caller, enum td_lane lane,
				    struct td_query_request *request, struct td_answer **ret)
{
	TD_CLEANUP(td_answer_freep) struct td_answer *answer = NULL;
	TD_TRY_ALLOC(answer, calloc(1, sizeof(*answer)));
	answer->dialog.lane = lane;
	TD_TRY(td_dialog_begin(&answer->dialog, caller, request));
	td_wire_query_request(&(struct td_wire){ .out = &answer->dialog.message }, request);
	TD_TRY(td_dialog_send(&answer->dialog, TD_REQUEST_QUERY, NULL));
	TD_TRY(td_dialog_receive(&answer->dialog));
	*ret = TD_TAKE(answer);
	return NULL;
}

// Frees the worker by taking all of its reply, if there is room. If the worker is still there
// afterwards, the reply is of no use.
static struct td_error *try_to_hold(struct td_answer *answer)
{
	struct td_dialog *dialog = &answer->dialog;
	answer->has_permit = td_pool_take_permit(dialog->caller.pool);
	if (!answer->has_permit)
		return NULL;
	TD_AUTO_WRITER struct td_writer all = { 0 };
	td_write(&all, dialog->message.data, dialog->message.size);
	while (dialog->worker && !all.error && all.size < MAX_HELD_BYTES) {
		TD_TRY(td_dialog_receive(dialog));
		td_write(&all, dialog->message.data, dialog->message.size);
	}
	TD_TRY(td_writer_finish(&all));
	td_writer_deinit(&dialog->message);
	dialog->message = all;
	all = (struct td_writer){ 0 };
	return NULL;
}

struct td_error *td_call_query(const struct td_caller *caller, const struct td_query_call *query,
			       struct td_answer **ret)
{
	struct td_query_request request = {
		.trace.index = query->index,
		.against_count = query->against_count,
		.name = query->name,
		.args_json = "{}",
	};
	for (size_t i = 0; i < query->against_count; i++)
		request.against[i].index = query->against[i];
	if (query->args)
		TD_TRY_ALLOC(request.args_json,
			     json_object_to_json_string_ext(query->args, JSON_C_TO_STRING_PLAIN));

	TD_CLEANUP(td_answer_freep) struct td_answer *answer = NULL;
	TD_TRY(start_query(caller, TD_LANE_CALLS, &request, &answer));
	// Only its first piece shows that a reply is long.
	if (answer->dialog.worker &&
	    !td_pool_move_to_streams(caller->pool, answer->dialog.worker)) {
		TD_TRY(try_to_hold(answer));
		if (answer->dialog.worker) {
			// It queues without a worker, and starts again.
			td_answer_free(TD_TAKE(answer));
			TD_TRY(start_query(caller, TD_LANE_STREAMS, &request, &answer));
		}
	}
	*ret = TD_TAKE(answer);
	return NULL;
}

struct td_error *td_call_save(const struct td_caller *caller, const struct td_stored_bundle *bundle,
			      const struct td_save_options *options, struct td_answer **ret)
{
	TD_CLEANUP(td_answer_freep) struct td_answer *answer = NULL;
	TD_TRY_ALLOC(answer, calloc(1, sizeof(*answer)));
	TD_TRY(td_dialog_begin(&answer->dialog, caller, NULL));
	TD_TRY(send_bundle(&answer->dialog, TD_REQUEST_SAVE, bundle,
			   (struct td_bundle_request){ .save = *options }, NULL));
	TD_TRY(td_dialog_receive(&answer->dialog));
	*ret = TD_TAKE(answer);
	return NULL;
}

bool td_answer_whole(const struct td_answer *answer, struct td_bytes *ret)
{
	if (answer->dialog.worker || answer->has_permit)
		return false;
	*ret = td_message_bytes(&answer->dialog.message);
	return true;
}

struct td_error *td_answer_read(struct td_answer *answer, void *data, size_t size, size_t *ret_size)
{
	// A reply that was cut short must never seem to end.
	if (answer->failed)
		return td_error_new(TD_INTERNAL, "the reply has failed already");
	const struct td_writer *piece = &answer->dialog.message;
	if (answer->offset == piece->size && answer->dialog.worker) {
		struct td_error *err = td_dialog_receive(&answer->dialog);
		answer->failed = err != NULL;
		TD_TRY(err);
		answer->offset = 0;
	}
	*ret_size = TD_MIN(size, piece->size - answer->offset);
	memcpy(data, piece->data + answer->offset, *ret_size);
	answer->offset += *ret_size;
	return NULL;
}

void td_answer_free(struct td_answer *answer)
{
	if (!answer)
		return;
	td_dialog_deinit(&answer->dialog);
	if (answer->has_permit)
		td_pool_return_permit(answer->dialog.caller.pool);
	free(answer);
}
