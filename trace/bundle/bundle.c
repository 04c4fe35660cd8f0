#include "trace/bundle/bundle.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "trace/symbols/supplements.h"

static void stream_deinit(struct td_stream *stream)
{
	free(stream->file);
	td_vec_free(&stream->losses);
}

static void process_deinit(struct td_process *process)
{
	free(process->triple);
	td_vec_each (thread, &process->threads) {
		free(thread->name);
		stream_deinit(&thread->stream);
	}
	td_vec_free(&process->threads);
	td_vec_free(&process->space.mappings);
	td_vec_free(&process->exec_tscs);
}

void td_module_deinit(struct td_module *module)
{
	free(module->system_path);
	free(module->build_id);
	free(module->file);
	free(module->debug_file);
}

void td_bundle_deinit(struct td_bundle *bundle)
{
	td_vec_each (module, &bundle->modules)
		td_module_deinit(module);
	td_vec_free(&bundle->modules);
	td_vec_each (supplement, &bundle->supplements)
		td_module_deinit(supplement);
	td_vec_free(&bundle->supplements);
	td_vec_each (process, &bundle->processes)
		process_deinit(process);
	td_vec_free(&bundle->processes);
	td_vec_each (cpu, &bundle->cpus) {
		stream_deinit(&cpu->stream);
		free(cpu->switches_file);
	}
	td_vec_free(&bundle->cpus);
	td_vec_free(&bundle->kernel.mappings);
	td_vec_each (filter, &bundle->filters)
		free(filter->path);
	td_vec_free(&bundle->filters);
	free(bundle->patches_file);
	td_attachments_deinit(&bundle->attachments);
	td_recording_deinit(&bundle->recording);
	td_labels_deinit(&bundle->labels);
	td_warnings_deinit(&bundle->warnings);
	*bundle = (struct td_bundle){ 0 };
}

const struct td_process *td_bundle_process(const struct td_bundle *bundle, uint64_t pid)
{
	td_vec_each (process, &bundle->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

void td_bundle_drop_memory(struct td_bundle *bundle)
{
	td_vec_each (core, &bundle->attachments.cores)
		free(core->file);
	td_vec_free(&bundle->attachments.cores);
	bundle->recording.has_memory = false;
	size_t kept = 0;
	td_vec_each (warning, &bundle->warnings.list) {
		if (strcmp(warning->code, TD_MEMORY_WARNING) != 0) {
			bundle->warnings.list.items[kept++] = *warning;
		} else {
			free(warning->code);
			free(warning->detail);
		}
	}
	bundle->warnings.list.count = kept;
}

struct td_error *td_bundle_add_supplement(struct td_bundle *bundle, const char *id, const char *key)
{
	TD_TRY(td_vec_push(&bundle->supplements, (struct td_module){ 0 }));
	TD_TRY_ALLOC(td_vec_last(&bundle->supplements)->build_id, strdup(id));
	TD_TRY_ALLOC(td_vec_last(&bundle->supplements)->debug_file, strdup(key));
	return NULL;
}

struct td_error *td_bundle_open_supplements(const struct td_bundle *bundle,
					    const struct td_files *files,
					    struct td_supplements *ret)
{
	ret->open = files->open;
	ret->context = files->context;
	td_vec_each (supplement, &bundle->supplements)
		if (supplement->debug_file)
			TD_TRY(td_supplements_add(ret, supplement->build_id,
						  supplement->debug_file));
	return NULL;
}

const char *td_mode_name(enum td_mode mode)
{
	static const char *const names[] = {
		[TD_PER_THREAD] = "per-thread",
		[TD_PER_CPU] = "per-cpu",
		[TD_KERNEL] = "kernel",
	};
	return names[mode];
}

struct td_error *td_warn(struct td_warnings *warnings, const char *code, const char *format, ...)
{
	TD_TRY(td_vec_reserve(&warnings->list, 1));
	TD_AUTO_FREE char *code_copy = strdup(code);
	va_list args;
	va_start(args, format);
	char *detail;
	int length = code_copy ? vasprintf(&detail, format, args) : -1;
	va_end(args);
	if (length < 0)
		return td_error_no_memory();
	warnings->list.items[warnings->list.count++] =
		(struct td_warning){ TD_TAKE(code_copy), detail };
	return NULL;
}

void td_warnings_deinit(struct td_warnings *warnings)
{
	td_vec_each (warning, &warnings->list) {
		free(warning->code);
		free(warning->detail);
	}
	td_vec_free(&warnings->list);
}

uint64_t td_clock_to_ns(const struct td_clock *clock, uint64_t tsc)
{
	return clock->time_zero +
	       (uint64_t)((unsigned __int128)tsc * clock->time_mult >> clock->time_shift);
}

uint64_t td_clock_to_tsc(const struct td_clock *clock, uint64_t ns)
{
	return (uint64_t)(((unsigned __int128)(ns - clock->time_zero) << clock->time_shift) /
			  clock->time_mult);
}

void td_json_cpu_info(struct td_json *json, const char *key, const struct td_cpu_info *info)
{
	td_json_begin_object(json, key);
	td_json_string(json, "vendor", info->is_intel ? "GenuineIntel" : "unknown");
	td_json_u64(json, "family", info->family);
	td_json_u64(json, "model", info->model);
	td_json_u64(json, "stepping", info->stepping);
	td_json_end_object(json);
}

void td_json_warnings(struct td_json *json, const char *key, const struct td_warnings *warnings)
{
	td_json_begin_array(json, key);
	td_vec_each (warning, &warnings->list) {
		td_json_begin_object(json, NULL);
		td_json_string(json, "code", warning->code);
		td_json_string(json, "detail", warning->detail);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}
