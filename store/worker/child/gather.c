#include "store/worker/child/gather.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "trace/bundle/description.h"
#include "trace/bundle/system_path.h"
#include "trace/replay/own/rule.h"

// Leaves *ret empty for a key that names nothing, as those of a description alone do.
static struct td_error *add_file(struct td_upload_facts *facts, int spool_fd, const char *key,
				 struct td_digest *ret)
{
	struct td_upload_file file = { 0 };
	if (!key || !td_digest_parse(key, &file.digest) || faccessat(spool_fd, key, F_OK, 0) < 0)
		return NULL;
	*ret = file.digest;
	return td_vec_push(&facts->files, file);
}

static struct td_error *add_stream(struct td_upload_facts *facts, int spool_fd, uint64_t pid,
				   uint64_t id, const struct td_stream *from)
{
	struct td_upload_stream stream = { .pid = pid, .id = id };
	TD_TRY(add_file(facts, spool_fd, from->file, &stream.file));
	return stream.file.hex[0] ? td_vec_push(&facts->streams, stream) : NULL;
}

static struct td_error *add_streams(struct td_upload_facts *facts, int spool_fd,
				    const struct td_bundle *bundle)
{
	td_vec_each (process, &bundle->processes)
		td_vec_each (thread, &process->threads)
			TD_TRY(add_stream(facts, spool_fd, process->pid, thread->tid,
					  &thread->stream));
	td_vec_each (cpu, &bundle->cpus) {
		TD_TRY(td_vec_push(&facts->cpus, cpu->id));
		TD_TRY(add_stream(facts, spool_fd, 0, cpu->id, &cpu->stream));
		TD_TRY(add_file(facts, spool_fd, cpu->switches_file, &(struct td_digest){ 0 }));
	}
	return NULL;
}

static struct td_error *describe_module(struct td_upload_facts *facts, int spool_fd,
					const struct td_module *from,
					struct td_upload_module *module)
{
	TD_TRY_ALLOC(module->system_path, strdup(from->system_path));
	if (from->build_id)
		TD_TRY_ALLOC(module->build_id, strdup(from->build_id));
	TD_TRY(add_file(facts, spool_fd, from->file, &module->file));
	TD_TRY(add_file(facts, spool_fd, from->debug_file, &module->debug_file));
	if (!module->file.hex[0])
		return NULL;

	TD_AUTO_CLOSE int fd = openat(spool_fd, module->file.hex, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return td_error_os("cannot open module %s", from->system_path);
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_elf_open(fd, &elf);
	// Whether a module has to be ELF is for the reader of the upload to say.
	if (err)
		return err->code == TD_UNRECOGNISED || err->code == TD_INVALID ? NULL :
										 TD_TAKE(err);
	module->has_gnu_build_id = elf->has_gnu_build_id;
	module->has_debug_info = elf->has_debug_info;
	return NULL;
}

static void note_load_addresses(struct td_upload_facts *facts, const struct td_space *space)
{
	td_vec_each (mapping, &space->mappings) {
		struct td_upload_module *module = &facts->modules.items[mapping->module];
		if (!module->has_load_address)
			module->load_address = mapping->address - mapping->file_offset;
		module->has_load_address = true;
	}
}

static struct td_error *add_modules(struct td_upload_facts *facts, int spool_fd,
				    const struct td_bundle *bundle)
{
	TD_TRY(td_vec_resize(&facts->modules, bundle->modules.count));
	struct td_own_rule rule = td_own_rule_for(bundle);
	for (size_t i = 0; i < bundle->modules.count; i++) {
		const struct td_module *module = &bundle->modules.items[i];
		TD_TRY(describe_module(facts, spool_fd, module, &facts->modules.items[i]));
		facts->modules.items[i].is_own =
			td_own_rule_module(&rule, module->system_path) != TD_FOREIGN;
	}
	td_vec_each (process, &bundle->processes)
		note_load_addresses(facts, &process->space);
	note_load_addresses(facts, &bundle->kernel);
	td_vec_each (supplement, &bundle->supplements) {
		struct td_module named = *supplement;
		named.system_path = (char[]){ "" };
		TD_TRY(td_vec_resize(&facts->modules, facts->modules.count + 1));
		TD_TRY(describe_module(facts, spool_fd, &named, td_vec_last(&facts->modules)));
	}
	return NULL;
}

static struct td_error *add_kernel(struct td_upload_facts *facts, int spool_fd,
				   const struct td_kernel_input *input)
{
	facts->kernel_format = input->format;
	facts->mode = TD_KERNEL;
	TD_TRY_ALLOC(facts->title,
		     td_format("%s%s%s", input->format == TD_KERNEL_DUMP ? "vmcore" : "ftrace",
			       input->release ? " " : "", input->release ?: ""));
	td_vec_each (entry, &input->files.entries)
		TD_TRY(add_file(facts, spool_fd, entry->key, &(struct td_digest){ 0 }));
	if (!input->vmlinux.system_path)
		return NULL;
	TD_TRY(td_vec_resize(&facts->modules, 1));
	facts->modules.items->is_own = !td_is_system_path(input->vmlinux.system_path);
	return describe_module(facts, spool_fd, &input->vmlinux, facts->modules.items);
}

struct td_error *td_upload_facts_gather(struct td_upload_facts *facts, struct td_upload *upload,
					const struct td_warnings *warnings, int spool_fd)
{
	struct td_bundle *bundle = &upload->bundle;
	TD_AUTO_WRITER struct td_writer description = { 0 };
	if (upload->kernel.format)
		td_kernel_input_write(&upload->kernel, &description);
	else
		td_description_write_stored(bundle, &description);
	TD_TRY(td_writer_finish(&description));
	facts->description = TD_TAKE(description.data);

	facts->mode = bundle->mode;
	facts->cpu_info = bundle->cpu_info;
	facts->recording = bundle->recording;
	bundle->recording = (struct td_recording){ 0 };
	facts->labels = bundle->labels;
	bundle->labels = (struct td_labels){ 0 };
	facts->warnings = bundle->warnings;
	bundle->warnings = (struct td_warnings){ 0 };
	td_vec_each (warning, &warnings->list)
		TD_TRY(td_warn(&facts->warnings, warning->code, "%s", warning->detail));
	if (upload->kernel.format)
		return add_kernel(facts, spool_fd, &upload->kernel);
	TD_TRY(add_modules(facts, spool_fd, bundle));
	TD_TRY(add_file(facts, spool_fd, bundle->patches_file, &(struct td_digest){ 0 }));
	TD_TRY(add_file(facts, spool_fd, bundle->attachments.output_file,
			&(struct td_digest){ 0 }));
	td_vec_each (core, &bundle->attachments.cores)
		TD_TRY(add_file(facts, spool_fd, core->file, &(struct td_digest){ 0 }));
	td_vec_each (source, &bundle->attachments.sources)
		TD_TRY(add_file(facts, spool_fd, source->file, &(struct td_digest){ 0 }));
	return add_streams(facts, spool_fd, bundle);
}
