#include "store/worker/protocol/messages.h"

#include "base/text.h"
#include <stdio.h>

void td_wire_upload_options(struct td_wire *wire, struct td_upload_options *options)
{
	td_wire_borrowed(wire, &options->description, TD_OPTIONAL);
	td_wire_flag(wire, &options->description_may_be_alone);
	td_wire_u64(wire, &options->max_unpacked_bytes);
	td_wire_u64(wire, &options->max_files);
	td_wire_u64(wire, &options->max_description_bytes);
}

static void wire_trace_ref(struct td_wire *wire, struct td_trace_ref *ref)
{
	td_wire_digest(wire, &ref->index, TD_REQUIRED);
	td_wire_number(wire, &ref->slot, TD_MAX_TRACE_SLOTS - 1);
}

void td_wire_query_request(struct td_wire *wire, struct td_query_request *request)
{
	wire_trace_ref(wire, &request->trace);
	td_wire_number(wire, &request->against_count, TD_MAX_AGAINST);
	for (size_t i = 0; i < request->against_count; i++)
		wire_trace_ref(wire, &request->against[i]);
	td_wire_borrowed(wire, &request->name, TD_REQUIRED);
	td_wire_borrowed(wire, &request->args_json, TD_REQUIRED);
}

void td_wire_bundle_request(struct td_wire *wire, struct td_bundle_request *request)
{
	td_wire_digest(wire, &request->description, TD_REQUIRED);
	td_wire_each (fill, wire, &request->fills) {
		td_wire_number(wire, &fill->module, UINT32_MAX);
		td_wire_digest(wire, &fill->file, TD_OPTIONAL);
		td_wire_digest(wire, &fill->debug_file, TD_OPTIONAL);
	}
	td_wire_flag(wire, &request->forces_libipt);
	td_wire_number(wire, &request->save.format, TD_ZIP);
	td_wire_flag(wire, &request->save.compact);
	td_wire_flag(wire, &request->save.has_memory);
	td_wire_borrowed(wire, &request->save.labels, TD_OPTIONAL);
	td_wire_borrowed(wire, &request->save.part.tid, TD_OPTIONAL);
	td_wire_number(wire, &request->save.part.start, UINT64_MAX);
	td_wire_u64(wire, &request->save.part.count);
	td_wire_digest(wire, &request->index, TD_OPTIONAL);
}

static bool is_build_id(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdef");
	return digits && digits <= (size_t)2 * TD_BUILD_ID_MAX_BYTES && !text[digits];
}

static void wire_warnings(struct td_wire *wire, struct td_warnings *warnings)
{
	td_wire_each (warning, wire, &warnings->list) {
		td_wire_text(wire, &warning->code, TD_REQUIRED);
		td_wire_text(wire, &warning->detail, TD_REQUIRED);
	}
}

static void wire_cpu_info(struct td_wire *wire, struct td_cpu_info *info)
{
	td_wire_flag(wire, &info->is_intel);
	td_wire_number(wire, &info->family, UINT16_MAX);
	td_wire_number(wire, &info->model, UINT8_MAX);
	td_wire_number(wire, &info->stepping, UINT8_MAX);
}

static void wire_recording(struct td_wire *wire, struct td_recording *recording)
{
	td_recording_each (fact, recording) {
		if (fact.is_known)
			td_wire_flag(wire, fact.is_known);
		if (fact.text)
			td_wire_text(wire, fact.text, TD_OPTIONAL);
		else if (fact.flag)
			td_wire_flag(wire, fact.flag);
		else if (fact.integer)
			*fact.integer =
				(int)td_wire_value(wire, (uint32_t)*fact.integer, UINT32_MAX);
		else if (fact.number)
			td_wire_u64(wire, fact.number);
		else
			td_wire_each (word, wire, fact.words)
				td_wire_text(wire, word, TD_REQUIRED);
	}
}

static void wire_module(struct td_wire *wire, struct td_upload_module *module)
{
	td_wire_text(wire, &module->system_path, TD_REQUIRED);
	td_wire_text(wire, &module->build_id, TD_OPTIONAL);
	td_wire_require(wire, !module->build_id || is_build_id(module->build_id));
	td_wire_digest(wire, &module->file, TD_OPTIONAL);
	td_wire_digest(wire, &module->debug_file, TD_OPTIONAL);
	td_wire_flag(wire, &module->has_gnu_build_id);
	td_wire_flag(wire, &module->has_debug_info);
	td_wire_flag(wire, &module->is_own);
	td_wire_flag(wire, &module->has_load_address);
	td_wire_u64(wire, &module->load_address);
}

void td_wire_upload_facts(struct td_wire *wire, struct td_upload_facts *facts)
{
	td_wire_text(wire, &facts->description, TD_REQUIRED);
	td_wire_number(wire, &facts->kernel_format, TD_KERNEL_DUMP);
	td_wire_text(wire, &facts->title, TD_OPTIONAL);
	td_wire_text(wire, &facts->labels.name, TD_OPTIONAL);
	td_wire_each (tag, wire, &facts->labels.tags) {
		td_wire_text(wire, &tag->key, TD_REQUIRED);
		td_wire_text(wire, &tag->value, TD_REQUIRED);
	}
	td_wire_number(wire, &facts->mode, TD_KERNEL);
	wire_cpu_info(wire, &facts->cpu_info);
	wire_recording(wire, &facts->recording);
	wire_warnings(wire, &facts->warnings);
	td_wire_each (module, wire, &facts->modules)
		wire_module(wire, module);
	td_wire_each (stream, wire, &facts->streams) {
		td_wire_u64(wire, &stream->pid);
		td_wire_u64(wire, &stream->id);
		td_wire_digest(wire, &stream->file, TD_REQUIRED);
	}
	td_wire_each (file, wire, &facts->files)
		td_wire_digest(wire, &file->digest, TD_REQUIRED);
	td_wire_each (cpu, wire, &facts->cpus)
		td_wire_number(wire, cpu, UINT32_MAX);
}

void td_wire_module_facts(struct td_wire *wire, struct td_module_facts *facts)
{
	const char *build_id = facts->build_id;
	td_wire_borrowed(wire, &build_id, TD_REQUIRED);
	if (!wire->out && build_id) {
		td_wire_require(wire, is_build_id(build_id));
		snprintf(facts->build_id, sizeof(facts->build_id), "%s", build_id);
	}
	td_wire_flag(wire, &facts->has_gnu_build_id);
	td_wire_flag(wire, &facts->has_code);
	td_wire_flag(wire, &facts->has_debug_info);
	td_wire_flag(wire, &facts->is_x86);
}

void td_wire_index_summary(struct td_wire *wire, struct td_index_summary *summary)
{
	td_wire_each (thread, wire, &summary->threads) {
		td_wire_u64(wire, &thread->pid);
		td_wire_u64(wire, &thread->tid);
		td_wire_text(wire, &thread->name, TD_OPTIONAL);
		td_wire_u64(wire, &thread->instructions);
		td_wire_u64(wire, &thread->errors);
	}
	td_wire_number(wire, &summary->main_thread, TD_MAX(summary->threads.count, 1) - 1);
	td_wire_u64(wire, &summary->instructions);
	td_wire_u64(wire, &summary->errors);
	td_wire_u64(wire, &summary->unattributed_bytes);
	td_wire_u64(wire, &summary->packet_bytes);
	td_wire_u64(wire, &summary->libipt_bytes);
	td_wire_each (name, wire, &summary->functions)
		td_wire_text(wire, name, TD_REQUIRED);
	wire_warnings(wire, &summary->warnings);
	td_wire_u64(wire, &summary->events);
	td_wire_text(wire, &summary->needed_module, TD_OPTIONAL);
	td_wire_each (module, wire, &summary->wanted) {
		td_wire_text(wire, &module->system_path, TD_REQUIRED);
		td_wire_text(wire, &module->build_id, TD_OPTIONAL);
		td_wire_require(wire, !module->build_id || is_build_id(module->build_id));
	}
	_Static_assert(TD_MAX_WANTED_SUPPLEMENTS <= TD_MAX_EXECUTABLES, "either may be wanted");
	td_wire_require(wire, summary->wanted.count <= TD_MAX_EXECUTABLES);
}

static void wire_finding_text(struct td_wire *wire, char **text, enum td_presence presence)
{
	td_wire_text(wire, text, presence);
	td_wire_require(wire,
			!*text || strlen(*text) <= TD_MAX_FINDING_TEXT_BYTES + strlen(TD_ELLIPSIS));
}

void td_wire_findings(struct td_wire *wire, struct td_findings *findings)
{
	td_wire_each (finding, wire, &findings->list) {
		td_wire_u64(wire, &finding->signature);
		td_wire_flag(wire, &finding->is_vague);
		wire_finding_text(wire, &finding->kind, TD_REQUIRED);
		wire_finding_text(wire, &finding->test, TD_OPTIONAL);
		wire_finding_text(wire, &finding->message, TD_OPTIONAL);
		wire_finding_text(wire, &finding->function, TD_OPTIONAL);
		wire_finding_text(wire, &finding->file, TD_OPTIONAL);
		td_wire_number(wire, &finding->line, UINT32_MAX);
		td_wire_require(wire, findings->list.count <= TD_MAX_FINDINGS);
	}
	td_wire_flag(wire, &findings->has_several_tests);
}
