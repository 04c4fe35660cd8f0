#include "trace/bundle/layout.h"

#include <ctype.h>
#include <elf.h>
#include <inttypes.h>

#include "base/text.h"
#include "trace/bundle/description.h"
#include "trace/symbols/elf.h"

#define MAX_NAME_BYTES 200

struct opened_module {
	struct td_elf *elf; // NULL if it is not one
	bool is_tried;
};

struct planner {
	struct td_layout *layout;
	const struct td_files *files;
	struct td_bundle
		view; // shares all with the bundle but its list of CPUs, and perhaps its memory
	struct td_map by_slot; // from the address of a key in `view`, to a file of the layout
	struct td_map by_name, by_name_and_key;
	TD_VEC(struct opened_module) modules;
};

// An image with one segment and no code.
static const struct {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
} empty_kernel = {
	.header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
	},
	.segment = { .p_type = PT_LOAD, .p_flags = PF_R, .p_vaddr = TD_DEFAULT_KERNEL_ADDRESS },
};

static void planner_deinit(struct planner *planner)
{
	td_vec_each (module, &planner->modules)
		td_elf_closep(&module->elf);
	td_vec_free(&planner->modules);
	td_vec_free(&planner->view.cpus);
	td_map_free(&planner->by_slot);
	td_map_free(&planner->by_name);
	td_map_free(&planner->by_name_and_key);
}

// Takes `path` over; it is NULL if memory ran out. A slot without a key gives an empty file.
static struct td_error *add_file(struct planner *planner, char *const *slot, char *path)
{
	TD_AUTO_FREE char *owned = path;
	__auto_type files = &planner->layout->files;
	if (!owned)
		return td_error_no_memory();
	TD_TRY(td_map_put(&planner->by_slot, (uintptr_t)slot, (uint32_t)files->count));
	return td_vec_push(files, (struct td_layout_file){ TD_TAKE(owned), slot ? *slot : NULL });
}

static struct td_error *add_threads(struct planner *planner)
{
	td_vec_each (process, &planner->view.processes) {
		td_vec_each (thread, &process->threads) {
			if (thread->stream.file)
				TD_TRY(add_file(planner, &thread->stream.file,
						td_format("threads/%" PRIu64 ".intelpt_trace",
							  thread->tid)));
		}
	}
	return NULL;
}

static struct td_error *is_cpu_used(const struct planner *planner, const struct td_cpu *cpu,
				    bool *ret)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes switches = { 0 };
	if (cpu->switches_file)
		TD_TRY(td_files_map(planner->files, cpu->switches_file, &switches));
	size_t size;
	TD_TRY(td_error_wrap(
		td_compactor_filter(&planner->layout->compactor, switches, NULL, &size),
		"cannot compact the context switches of CPU %u", cpu->id));
	*ret = size > 0;
	return NULL;
}

static struct td_error *add_cpus(struct planner *planner, const struct td_bundle *bundle,
				 bool compact)
{
	td_vec_each (cpu, &bundle->cpus) {
		bool keep = true;
		if (compact)
			TD_TRY(is_cpu_used(planner, cpu, &keep));
		// A description with no CPU left would not be valid.
		if (keep || (!planner->view.cpus.count && cpu == td_vec_last(&bundle->cpus)))
			TD_TRY(td_vec_push(&planner->view.cpus, *cpu));
	}
	td_vec_each (cpu, &planner->view.cpus) {
		TD_TRY(add_file(planner, &cpu->stream.file,
				td_format("cpus/%u.intelpt_trace", cpu->id)));
		TD_TRY(add_file(planner, &cpu->switches_file,
				td_format("cpus/%u.perf_context_switch_trace", cpu->id)));
		td_vec_last(&planner->layout->files)->is_filtered = compact;
	}
	return NULL;
}

struct file_name {
	char text[MAX_NAME_BYTES + 1];
};

// A name that every archive format and file system can hold, and that is not hidden.
static struct file_name plain_name(const char *system_path)
{
	struct file_name name = { "_" };
	const char *from = td_base_name(system_path);
	for (size_t i = 0; from[i] && i < MAX_NAME_BYTES; i++) {
		uint8_t c = (uint8_t)from[i];
		bool is_plain = c < 0x80 && (isalnum(c) || (i && strchr(".+-@", c)));
		name.text[i] = (char)(is_plain ? c : '_');
	}
	return name;
}

// The same for names that a file system which ignores case takes to be one.
static uint64_t hash_name(struct file_name name, const char *suffix)
{
	size_t length = 0;
	for (; name.text[length]; length++)
		name.text[length] = (char)tolower((uint8_t)name.text[length]);
	return td_map_hash(name.text, length) + strlen(suffix);
}

// LLDB calls a module by its file's name, so namesakes get folders of their own, not new names.
static struct td_error *add_module_file(struct planner *planner, const struct td_module *module,
					char *const *slot, const char *folder, const char *suffix)
{
	if (!*slot)
		return NULL;
	__auto_type files = &planner->layout->files;
	struct file_name name = plain_name(module->system_path);
	uint64_t name_hash = hash_name(name, suffix);
	uint64_t file_hash = name_hash * 31 + td_map_hash(*slot, strlen(*slot));
	uint32_t same = td_map_get(&planner->by_name_and_key, file_hash);
	if (same != TD_NONE && td_text_equal(files->items[same].key, *slot))
		return td_map_put(&planner->by_slot, (uintptr_t)slot, same);
	TD_TRY(td_map_put(&planner->by_name_and_key, file_hash, (uint32_t)files->count));

	uint32_t earlier = td_map_get(&planner->by_name, name_hash);
	uint32_t nth = earlier == TD_NONE ? 1 : earlier + 1;
	TD_TRY(td_map_put(&planner->by_name, name_hash, nth));
	return add_file(planner, slot,
			nth == 1 ? td_format("%s/%s%s", folder, name.text, suffix) :
				   td_format("%s-%u/%s%s", folder, nth, name.text, suffix));
}

// A number keeps a source file's name from being taken for that of a module or a description.
static struct td_error *add_attachments(struct planner *planner)
{
	const struct td_attachments *attachments = &planner->view.attachments;
	if (attachments->output_file)
		TD_TRY(add_file(planner, &attachments->output_file, strdup("command.output")));
	td_vec_each (core, &attachments->cores) {
		TD_TRY(add_file(planner, &core->file,
				td_format("memory/%" PRIu64 ".core", core->pid)));
		td_vec_last(&planner->layout->files)->is_private = true;
	}
	size_t number = 0;
	td_vec_each (source, &attachments->sources)
		TD_TRY(add_file(
			planner, &source->file,
			td_format("sources/%zu-%s", ++number, plain_name(source->path).text)));
	return NULL;
}

static const char *find_path(void *context, char *const *slot)
{
	const struct planner *planner = context;
	uint32_t index = td_map_get(&planner->by_slot, (uintptr_t)slot);
	return index == TD_NONE ? NULL : planner->layout->files.items[index].path;
}

// A file that cannot be opened is reported when it is copied.
static const struct td_elf *open_module(struct planner *planner, uint32_t index)
{
	struct opened_module *module = &planner->modules.items[index];
	if (!module->is_tried) {
		TD_AUTO_CLOSE int fd = -1;
		struct td_error *err = planner->files->open(
			planner->files->context, planner->view.modules.items[index].file, &fd);
		td_error_free(err ? err : td_elf_open(fd, &module->elf));
		module->is_tried = true;
	}
	return module->elf;
}

static bool find_load_address(void *context, const struct td_mapping *mapping, uint64_t *ret)
{
	const struct td_elf *elf = open_module(context, mapping->module);
	for (size_t i = 0; elf && i < elf->segment_count; i++) {
		const struct td_code_segment *code = &elf->segments[i];
		if (code->file_offset >= mapping->file_offset + mapping->length ||
		    mapping->file_offset >= code->file_offset + code->size)
			continue;
		uint64_t code_address = mapping->address + code->file_offset - mapping->file_offset;
		*ret = code_address - code->address + elf->first_load_address;
		return true;
	}
	return false;
}

static struct td_error *add_description(struct planner *planner)
{
	TD_TRY(td_vec_resize(&planner->modules, planner->view.modules.count));
	const struct td_description_export export = { find_path, find_load_address, planner };
	if (td_description_lacks_kernel(&planner->view, &export)) {
		TD_TRY(add_file(planner, NULL, strdup(TD_KERNEL_PLACEHOLDER)));
		td_vec_last(&planner->layout->files)->bytes =
			(struct td_bytes){ (const uint8_t *)&empty_kernel, sizeof(empty_kernel) };
	}
	td_description_write_exported(&planner->view, &export, &planner->layout->description);
	return td_writer_finish(&planner->layout->description);
}

struct td_error *td_layout_init(struct td_layout *layout, const struct td_bundle *bundle,
				const struct td_files *files, bool compact)
{
	TD_CLEANUP(planner_deinit) struct planner planner = { layout, files, *bundle };
	planner.view.cpus = (__typeof__(bundle->cpus)){ 0 };
	if (!layout->has_memory) {
		planner.view.attachments.cores.count = 0;
		planner.view.recording.has_memory = false;
	}
	// A kernel bundle lists no process, and all of its CPUs are threads.
	compact = compact && bundle->mode == TD_PER_CPU;
	if (compact)
		TD_TRY(td_compactor_init(&layout->compactor, bundle));
	TD_TRY(add_threads(&planner));
	TD_TRY(add_cpus(&planner, bundle, compact));
	if (bundle->patches_file)
		TD_TRY(add_file(&planner, &planner.view.patches_file, strdup("code.patches")));
	td_vec_each (module, &bundle->modules) {
		TD_TRY(add_module_file(&planner, module, &module->file, "modules", ""));
		TD_TRY(add_module_file(&planner, module, &module->debug_file, "debug", ".debug"));
	}
	td_vec_each (supplement, &bundle->supplements)
		if (supplement->debug_file)
			TD_TRY(add_file(&planner, &supplement->debug_file,
					td_format("supplements/%td.debug",
						  supplement - bundle->supplements.items + 1)));
	TD_TRY(add_attachments(&planner));
	return add_description(&planner);
}

void td_layout_deinit(struct td_layout *layout)
{
	td_vec_each (file, &layout->files)
		free(file->path);
	td_vec_free(&layout->files);
	td_writer_deinit(&layout->description);
	td_compactor_deinit(&layout->compactor);
}
